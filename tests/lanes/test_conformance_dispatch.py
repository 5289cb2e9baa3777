"""The same stories on every lane, through the real sweep and reconciliation."""

from datetime import timedelta

import pytest

from tests.lanes.catalogue import BLIND_TO_ACCESS, LANES, refuse
from tests.lanes.driver import Driver, having
from tests.support import jules
from tests.support.world import ATTN, DISP, reasons


def go_on(world, minutes=0):
    world.wait(minutes=minutes)
    world.reconcile()
    world.sweep()


@jules.under_its_policy
def test_from_start_to_pull_request_to_close(world, driver):
    issue, session = world.started()
    session.work()
    go_on(world)
    assert world.state(issue) == ("running", "started") and jules.DISP in issue.labels
    link = "" if driver.lane.provider.on_this_machine else "\n- Session: https://"
    assert f"- Lane: {driver.provider}{link}" in world.status_comment(issue)

    pull = session.deliver()
    go_on(world)
    assert world.state(issue) == ("in_review", "in_review")
    assert f"- Pull request: {pull.url} (open)" in world.status_comment(issue)

    pull.merge()
    go_on(world)
    assert world.state(issue) == ("done", "issue_closed")
    assert world.starts == [issue.number]


@pytest.mark.parametrize("fault", [{"drop": "timeout"}, {"status": 502}, {"status": 200, "json": b"<html>"}], ids=str)
def test_a_session_whose_reply_was_lost_is_adopted(world, driver, fault):
    driver.agent.listing_lag = timedelta(minutes=8)
    driver.fail_create(**fault, after_effect=True, times=None)
    issue = world.approved()
    assert world.sweep().needs_look
    assert world.state(issue) == ("starting", "create_unconfirmed")
    driver.sandbox.heal()
    for _ in range(3):
        go_on(world, minutes=4)
    (session,) = world.sessions(issue)
    assert world.state(issue) == ("running", "adopted")
    assert world.record(issue).attempt.session.id == session.id


def test_an_unknown_outcome_with_no_session_is_quarantined_and_not_resent(world, driver):
    driver.fail_create(status=500, times=None)
    issue = world.approved()
    world.sweep()
    driver.sandbox.heal()
    go_on(world, minutes=30)
    assert world.state(issue) == ("starting", "create_unconfirmed")
    go_on(world, minutes=31)
    assert world.state(issue) == ("needs_attention", "session_missing") and world.starts == []


def test_backpressure_leaves_the_issue_queued_until_the_cool_down_has_passed(world, driver):
    refuse(driver.sandbox, driver.provider)
    issue = world.approved()
    assert not world.sweep().needs_look
    go_on(world, minutes=4)
    assert world.state(issue) == ("waiting", "cooling_down") and DISP not in issue.labels
    go_on(world, minutes=2)
    assert world.state(issue) == ("running", "started") and world.starts == [issue.number]


def test_a_refusal_that_made_a_session_is_followed_and_not_repeated(world, driver):
    driver.agent.listing_lag = timedelta(minutes=4)
    refuse(driver.sandbox, driver.provider, after_effect=True)
    issue = world.approved()
    world.sweep()
    for _ in range(3):
        go_on(world, minutes=3)
    assert world.state(issue) == ("running", "adopted") and DISP in issue.labels
    assert world.starts == [issue.number]


def test_a_failure_is_quarantined_until_a_maintainer_retries(world, driver):
    issue, session = world.started()
    session.fail()
    go_on(world)
    go_on(world, minutes=600)
    assert world.state(issue) == ("needs_attention", "session_failed")
    assert ATTN in issue.labels and DISP not in issue.labels and world.starts == [issue.number]

    issue.comment("/agent retry", by="maintainer")
    go_on(world, minutes=1)
    assert world.state(issue) == ("running", "started") and world.starts == [issue.number] * 2


def test_finishing_with_no_pull_request_is_quarantined_after_the_grace(world, driver):
    issue, session = world.started()
    session.finish()
    go_on(world)
    assert world.state(issue) == ("running", "started")
    go_on(world, minutes=6)
    assert world.state(issue) == ("needs_attention", "no_pull_request")


@jules.under_its_policy
def test_the_stall_rule_fits_the_signal(world, driver):
    issue, session = world.started()
    for _ in range(2):
        session.work()
        go_on(world, minutes=200)
    if driver.can.progress:
        assert world.state(issue) == ("running", "started")
        go_on(world, minutes=200)
    how = "has shown no progress for" if driver.can.progress else "is older than"
    assert world.state(issue) == ("needs_attention", "session_stalled")
    assert f"Its session is IN_PROGRESS and {how} 360 minutes." in world.status_comment(issue)

    session.deliver()
    go_on(world)
    assert world.state(issue) == ("in_review", "in_review")


@pytest.mark.parametrize("label_too", [False, True])
def test_a_lost_store_starts_nothing_twice(world, driver, label_too):
    issue, session = world.started()
    session.work()
    if label_too:
        issue.unlabel(DISP, by="maintainer")
    world.lose_store()
    world.sweep()
    go_on(world, minutes=1)
    assert world.state(issue) == ("running", "adopted") and DISP in issue.labels
    assert world.starts == [issue.number]


def test_closing_the_issue_cancels_where_the_lane_can(world, driver):
    issue, session = world.started()
    session.work()
    issue.close()
    assert not world.reconcile().needs_look
    assert world.state(issue) == ("done", "issue_closed")
    assert session.alive is not driver.can.cancel


def test_a_retry_never_runs_beside_a_live_session(world, driver):
    issue, session = world.started()
    session.work()
    issue.comment("/agent retry", by="maintainer")
    go_on(world, minutes=1)
    go_on(world, minutes=1)
    assert [each.alive for each in world.sessions(issue)] == ([False, True] if driver.can.cancel else [True])


def test_other_peoples_sessions_fill_the_lane_until_they_end(world, provider):
    driver = Driver(world, provider, max_concurrent_tasks=2)
    strangers = [driver.agent.add_session(age=timedelta(hours=3)) for _ in range(2)]
    issue = world.approved()
    assert "lane_full" in reasons(world.sweep()) and world.starts == []
    strangers[0].finish()
    go_on(world, minutes=1)
    assert world.starts == [issue.number]


@pytest.mark.parametrize("provider", [provider for provider in LANES if provider not in BLIND_TO_ACCESS])
def test_a_missing_connection_blames_no_issue_and_stops_no_other_repository(world, driver):
    other = world.add_repository("acme/other")
    world.configure(repositories={"acme/app": {}, "acme/other": {}})
    driver.agent.disconnect(world.repo)
    issue, elsewhere = world.approved(), world.approved(repo=other)
    assert "lane_not_connected" in reasons(world.sweep())
    world.sweep(repo=other)
    assert len(world.sessions(elsewhere)) == 1
    for _ in range(4):
        go_on(world, minutes=61)
    assert world.sessions(issue) == [] and ATTN not in issue.labels

    driver.agent.connect(world.repo)
    go_on(world, minutes=61)
    assert world.state(issue) == ("running", "started")


def test_a_key_that_is_refused_pauses_the_lane_and_blames_no_issue(world, driver):
    driver.fail_create(status=401, times=None)
    issue = world.approved()
    assert "lane_bad_key" in reasons(world.sweep())
    for _ in range(4):
        go_on(world, minutes=61)
    assert ATTN not in issue.labels
    driver.sandbox.heal()
    go_on(world, minutes=61)
    assert world.starts == [issue.number]


@pytest.mark.parametrize("provider", having("message"))
def test_a_reply_on_the_issue_reaches_the_agent(world, driver):
    issue, session = world.started()
    session.ask("Which file?") if session.can_ask else session.finish(result="Which file?")
    go_on(world, minutes=6)
    assert ATTN in issue.labels and "Which file?" in world.status_comment(issue)
    issue.comment("/agent reply README.md", by="maintainer")
    go_on(world, minutes=1)
    go_on(world, minutes=1)
    assert session.messages == ["README.md"]
    assert world.state(issue) == ("running", "resumed") and world.starts == [issue.number]
