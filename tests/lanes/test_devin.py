"""Devin's quirks, and the adapter and the fake against the documented shape of a session."""

import json
from dataclasses import replace
from datetime import timedelta

import pytest

from agent_dispatch.lanes.errors import BadKey
from agent_dispatch.store.tables import SESSIONS
from tests.lanes.driver import Driver
from tests.operations.stories import say, settle
from tests.support import jules
from tests.support.shared import shared


@pytest.fixture
def provider():
    return "devin"


@pytest.fixture
def documented():
    return json.loads(shared("data/cursor-devin/devin-list-sessions-shape.json").read_bytes())


def test_the_documented_shape_is_read(world, driver, documented):
    world.sandbox.fail("devin", "GET", "/sessions$", status=200, json=documented)
    (session,) = driver.listed()
    assert (session.state, session.spend, session.pull_request_urls) == ("QUEUED", 123, ("<string>",))
    assert session.created_at.timestamp() == 123


def test_the_fake_has_only_documented_fields_of_the_documented_types(driver, documented):
    _, session = driver.start()
    session.deliver()
    session.charge(2)
    (theirs,), ours = documented["items"], session.render()
    assert {name: type(value) for name, value in ours.items()} == {name: type(theirs[name]) for name in ours}
    assert ours["pull_requests"][0].keys() == theirs["pull_requests"][0].keys()


def test_a_session_is_given_none_of_the_organizations_secrets(driver):
    _, session = driver.start()
    assert (session.given["secret_ids"], session.given["repos"]) == ([], ["acme/app"])


def test_a_wrong_organization_is_named(world):
    driver = Driver(world, "devin", organization="org-other")
    for call in (driver.pages, driver.start, lambda: driver.lane.get(driver.repository, "devin-1")):
        with pytest.raises(BadKey, match="organization org-other"):
            call()


@pytest.mark.parametrize(
    ("status", "detail", "state", "alive"),
    [
        ("claimed", None, "QUEUED", True),
        ("resuming", None, "IN_PROGRESS", True),
        ("running", "something_new", "IN_PROGRESS", True),
        ("running", "finished", "COMPLETED", False),
        ("running", "waiting_for_user", "AWAITING_USER_FEEDBACK", True),
        ("running", "waiting_for_approval", "PAUSED", True),
        ("suspended", "inactivity", "AWAITING_USER_FEEDBACK", True),
        ("suspended", "out_of_credits", "PAUSED", True),
        ("suspended", "contract_expired", "PAUSED", True),
        ("suspended", "error", "FAILED", True),
        ("exit", None, "COMPLETED", False),
    ],
)
def test_states(driver, status, detail, state, alive):
    _, session = driver.start()
    session.set_state(status, detail)
    assert (driver.get(session).state, driver.get(session).alive) == (state, alive)


def test_other_peoples_sleeping_sessions_do_not_fill_the_lane(world, driver):
    for _ in range(10):
        driver.agent.add_session().sleep()
    assert world.started()[1].alive


@pytest.mark.parametrize("closed", [True, False])
def test_a_session_of_ours_that_sleeps_with_no_pull_request_does_not_fill_the_lane(world, closed):
    Driver(world, "devin", max_concurrent_tasks=1)
    issue, session = world.started()
    session.finish()
    if closed:
        issue.close()
    world.reconcile()
    world.wait(minutes=10)
    session.sleep()
    world.reconcile()
    assert world.started()[1].alive


@jules.under_its_policy
def test_a_delivered_session_that_falls_asleep_stays_in_review_and_frees_its_slot(world):
    Driver(world, "devin", max_concurrent_tasks=1)
    issue, session = world.started()
    session.deliver()
    session.sleep()
    world.reconcile()
    assert world.state(issue) == ("in_review", "in_review") and world.started()[1].alive


def test_a_question_outlasts_the_sessions_sleep_and_a_retry_ends_the_sleeper(world, driver):
    issue, session = world.started()
    session.ask("Which file?")
    session.sleep()
    world.reconcile()
    assert world.state(issue)[1] == "awaiting_reply" and "Which file?" in world.status_comment(issue)
    issue.comment("/agent retry", by="maintainer")
    world.reconcile()
    world.sweep()
    assert [each.status for each in world.sessions(issue)] == ["exit", "new"]


def test_a_quota_that_runs_out_after_the_start_is_shown(world, driver):
    issue, session = world.started()
    session.sleep("out_of_credits")
    world.reconcile()
    assert world.state(issue)[1] == "session_paused" and "Devin reports: out_of_credits" in world.status_comment(issue)


def test_a_pull_request_that_only_a_message_links_is_a_delivery(driver):
    _, session = driver.start()
    pull = session.deliver(in_message_only=True)
    session.sleep()
    assert driver.get(session).pull_request_urls == (pull.url,)


def test_a_link_to_someone_elses_pull_request_is_no_delivery(world, driver):
    earlier = world.repo.open_pull_request(closes=world.issue())
    world.wait(minutes=1)
    session = driver.agent.add_session(f"[agent-dispatch acme/app#{earlier.closes.number} 0123456789]", repo=world.repo)
    unrelated = world.repo.open_pull_request()
    session.ask(f"Like {earlier.url}, {unrelated.url} or {world.repo.url}/pull/999?")
    assert (driver.get(session).state, driver.get(session).pull_request_urls) == ("AWAITING_USER_FEEDBACK", ())


def test_messages_count_as_progress_however_many_there_are(world, driver):
    _, session = driver.start()
    session.work()
    for _ in range(450):
        world.wait(seconds=10)
        session.work(quietly=True)
    assert driver.get(session).updated_at == world.clock.now()


def test_the_marker_survives_the_loss_of_the_title_or_of_the_tags(driver):
    first, renamed = driver.start()
    renamed.title = "My session"
    driver.agent.keeps_tags = False
    second, untagged = driver.start()
    assert {row.id: row.marker for row in driver.listed()} == {renamed.id: first, untagged.id: second}


def test_a_session_whose_title_claims_no_issue_claims_none_by_its_tags(driver):
    work = replace(driver.work(), title="[toolbox 0123456789] By hand")
    driver.lane.create(work)
    assert [session.marker for session in driver.lane.find(driver.repository, work.marker)] == [None]


def test_find_sees_an_archived_session_and_checks_the_tag_itself(world, driver):
    marker, session = driver.start()
    _, other = driver.start()
    session.archive()
    world.sandbox.fail("devin", "GET", "/sessions$", status=200, json={"items": [other.render()]})
    assert [found.id for found in driver.lane.find(driver.repository, marker)] == [session.id]


def test_both_lists_are_read_to_their_ends(driver):
    sessions = [driver.agent.add_session(age=timedelta(minutes=n)) for n in range(900)]
    for session in sessions[::2]:
        session.archive()
    assert sorted(row.id for row in driver.listed()) == sorted(session.id for session in sessions)


@pytest.mark.parametrize("status", [403, 404])
def test_a_session_that_a_read_by_id_denies_is_taken_from_the_list(world, driver, status):
    _, session = driver.start()
    world.sandbox.fail("devin", "GET", session.id, status=status, times=None)
    assert driver.get(session).id == session.id


@pytest.mark.parametrize("stored_with_prefix", [False, True])
@pytest.mark.parametrize("listed_with_prefix", [False, True])
def test_either_form_of_an_id_is_one_session_that_can_be_steered(world, driver, stored_with_prefix, listed_with_prefix):
    driver.agent.prefixes_ids = stored_with_prefix
    issue, session = world.started()
    driver.agent.prefixes_ids = listed_with_prefix
    session.ask("Which README?")
    world.started()
    world.reconcile()
    assert (world.state(issue)[1], "Which README?" in world.status_comment(issue)) == ("awaiting_reply", True)
    assert len(list(SESSIONS.scan(world.store))) == 2
    say(world, issue, "/agent reply The first.")
    say(world, issue, "/agent cancel")
    assert (len(session.messages), session.alive) == (1, False)
    settle(world)
    world.started()
    say(world, issue, "/agent retry")
    settle(world)
    assert (len(world.sessions(issue)), world.state(issue)[0]) == (2, "running")
