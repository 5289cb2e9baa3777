"""What every adapter owes the port, against the fake of its provider."""

from contextlib import suppress
from datetime import timedelta

import httpx
import pytest

from agent_dispatch.base.errors import ConfigError, DispatchError, ServiceError
from agent_dispatch.core.session.observed import SessionState
from agent_dispatch.lanes import launch
from agent_dispatch.lanes.errors import Backpressure, BadKey, Broken, NotConnected, Refusal, Unsupported
from agent_dispatch.lanes.registry import providers
from agent_dispatch.transport.client import BadReply, NoReply, NotSent
from tests.lanes.catalogue import BACKPRESSURE, BLIND_TO_ACCESS, LANES, refuse
from tests.lanes.driver import having

JUNK = [b"", b"<html>Welcome to the hotel</html>", b"[]", b"null", b'{"id": ', b"\xff\xfe"]


def test_every_provider_has_an_adapter_a_fake_and_a_place_in_this_suite(world):
    assert set(providers()) - {"local"} == set(world.sandbox.agents) == set(LANES)  # That one has a file of its own.


def test_create_makes_one_session_with_the_prompt(driver):
    work = driver.work("Réparer « ça » 🙂")
    session = driver.lane.create(work)
    (made,) = driver.agent.sessions
    assert (session.id, session.marker) == (made.id, work.marker)
    is_local = driver.lane.provider.on_this_machine
    assert (session.state, session.holds_slot) == (SessionState.IN_PROGRESS if is_local else SessionState.QUEUED, True)
    assert work.prompt in made.text and made.repo is driver.world.repo
    assert session.url is None if is_local else session.url.startswith("https://")


def test_the_marker_is_read_back_from_a_listing_and_by_id(driver):
    stranger = driver.agent.add_session("Not like [agent-dispatch acme/app#1 a000000001] at all")
    marker, session = driver.start()
    assert {each.id: each.marker for each in driver.listed()} == {session.id: marker, stranger.id: None}
    assert driver.get(session).marker == marker and driver.get(session).title.startswith(str(marker))


def test_find_gives_no_other_attempts_session(driver):
    marker, session = driver.start()
    driver.start()
    found = [each.id for each in driver.lane.find(driver.repository, marker)]
    assert found == [session.id] or (found == [] and not driver.can.deduplicated_create)
    assert driver.lane.find(driver.repository, driver.work().marker) == []


def test_a_session_that_is_not_listed_yet_can_be_read_by_id(driver):
    driver.agent.listing_lag = timedelta(minutes=3)
    _, session = driver.start()
    assert driver.listed() == [] and driver.get(session).alive
    driver.world.wait(minutes=3)
    assert [each.id for each in driver.listed()] == [session.id]


def test_a_finished_and_archived_session_is_still_listed(driver):
    marker, session = driver.start()
    session.finish()
    if hasattr(session, "archive"):
        session.archive()
    assert [(each.marker, each.holds_slot) for each in driver.listed()] == [(marker, False)]


def test_pages_hold_every_session_once_and_in_the_declared_order(driver):
    made = [driver.agent.add_session(age=timedelta(minutes=2 * n)) for n in range(230)]
    pages = driver.pages()
    rows = [row for page in pages for row in page.sessions]
    assert len(pages) > 1 and all(page.read_at == driver.world.clock.now() for page in pages)
    assert sorted(row.id for row in rows) == sorted(each.id for each in made)
    assert all(row.holds_slot for row in rows)
    assert ([row.id for row in rows] == [each.id for each in made]) is driver.can.newest_first


def test_a_listing_covers_the_account_or_the_repository_as_declared(driver):
    driver.agent.add_session(repo=driver.world.add_repository("acme/other"))
    assert len(driver.listed()) == (0 if driver.can.lists_per_repository else 1)


@pytest.mark.parametrize(
    ("verb", "state", "alive"),
    [("work", "IN_PROGRESS", True), ("finish", "COMPLETED", False), ("fail", "FAILED", False)],
)
def test_states(driver, verb, state, alive):
    _, session = driver.start()
    getattr(session, verb)()
    seen, (listed,) = driver.get(session), driver.listed()
    assert (seen.state, seen.alive, listed.alive, seen.pull_request_urls) == (state, alive, alive, ())
    assert seen.created_at.replace(microsecond=0) == session.created_at.replace(microsecond=0)
    assert seen.note or verb != "fail"


def test_a_state_that_nobody_has_heard_of_is_alive(driver):
    _, session = driver.start()
    if hasattr(session, "set_state"):
        session.set_state("MEDITATING")
    else:
        session.run.status = "meditating"
    seen = driver.get(session)
    assert (seen.state, seen.alive) == (SessionState.STATE_UNSPECIFIED, True)


def test_a_delivery_names_its_pull_request_or_its_branch(driver):
    _, session = driver.start()
    pull = session.deliver()
    seen = driver.get(session)
    assert not seen.holds_slot
    assert seen.pull_request_urls == (pull.url,) or (seen.pull_request_urls, seen.branch) == ((), pull.head)


def test_a_session_that_does_not_exist_is_none(driver):
    assert driver.lane.get(driver.repository, "404") is None


def test_a_session_is_still_read_and_found_after_the_repository_is_renamed(driver):
    marker, session = driver.start()
    lane, before = driver.lane, driver.repository
    driver.world.repo.rename("web")
    assert lane.get(before, session.id).marker == lane.get(driver.repository, session.id).marker == marker
    assert [each.marker for each in driver.listed()] == [marker]


def test_cancel_works_exactly_where_it_is_declared(driver):
    _, session = driver.start()
    session.work()
    if not driver.can.cancel:
        with pytest.raises(Unsupported):
            driver.lane.cancel(driver.repository, session.id)
        return
    for session_id in (session.id, session.id, "404"):
        driver.lane.cancel(driver.repository, session_id)
    assert not session.alive and not driver.get(session).alive


def test_a_message_arrives_exactly_where_it_is_declared(driver):
    _, session = driver.start()
    session.ask("Which file?") if session.can_ask else session.finish()
    if not driver.can.message:
        with pytest.raises(Unsupported):
            driver.lane.message(driver.repository, session.id, "README.md")
        return
    driver.lane.message(driver.repository, session.id, "README.md")
    assert session.messages == ["README.md"] and driver.get(session).alive


@pytest.mark.parametrize("provider", having("message"))
def test_a_proxys_page_is_not_taken_for_a_delivered_message(driver):
    _, session = driver.start()
    session.ask("Which file?") if session.can_ask else session.finish()
    driver.sandbox.fail(*driver.agent.round_call, status=200, json=b"<html>Welcome to the hotel</html>")
    with pytest.raises(BadReply):
        driver.lane.message(driver.repository, session.id, "README.md")


def test_a_plan_is_approved_exactly_where_it_is_declared(driver):
    _, session = driver.start()
    assert session.can_plan is driver.can.plan_approval
    if not driver.can.plan_approval:
        with pytest.raises(Unsupported):
            driver.lane.approve(driver.repository, session.id)
        return
    session.propose_plan(["Fix it"])
    assert driver.get(session).state is SessionState.AWAITING_PLAN_APPROVAL
    driver.lane.approve(driver.repository, session.id)
    assert driver.get(session).state is SessionState.IN_PROGRESS


def test_a_repeated_create_is_harmless_exactly_where_it_is_declared(driver):
    work = driver.work()
    ids = {driver.lane.create(work).id, driver.lane.create(work).id}
    assert len(ids) == len(driver.agent.sessions) == (1 if driver.can.deduplicated_create else 2)


def test_work_moves_the_update_time_exactly_where_progress_is_declared(driver):
    _, session = driver.start()
    session.work()
    before = driver.get(session).updated_at
    driver.world.wait(hours=1)
    session.work()
    assert (driver.get(session).updated_at > before) is driver.can.progress


def test_spend_is_reported_exactly_where_it_is_declared(driver):
    def spend(session):
        seen = driver.get(session)
        return driver.lane.result(driver.repository, seen).spend if seen.ending else seen.spend

    _, session = driver.start()
    if driver.can.cost_unit:
        session.charge(3.25)
    session.deliver()
    assert spend(session) == (3.25 if driver.can.cost_unit else None)
    driver.agent.reports_spend = False
    _, session = driver.start()
    session.deliver()
    assert spend(session) is None


@pytest.mark.parametrize("provider", having("model"))
def test_the_model_is_asked_for_only_when_one_is_named(driver):
    assert [driver.start(model=model)[1].model for model in ("big-1", None)] == ["big-1", None]


def test_the_providers_own_way_of_saying_full_is_backpressure(driver):
    refuse(driver.sandbox, driver.provider)
    with pytest.raises(Backpressure) as raised:
        driver.lane.create(driver.work())
    assert raised.value.said and len(driver.creates) == 1


@pytest.mark.parametrize(
    ("fault", "outcome"),
    [
        ({"status": 429}, Backpressure),
        ({"status": 429, "json": b"Too Many Requests"}, Backpressure),
        ({"status": 402}, Backpressure),
        ({"status": 401}, BadKey),
        ({"status": 400}, Refusal),
        ({"status": 422, "json": {"error": 5, "message": None, "detail": [{"loc": []}]}}, Refusal),
        ({"refuse": True}, NotSent),
        *(({"status": status}, Broken) for status in (302, 408, 499, 500, 502, 503, 504)),
        ({"drop": True}, NoReply),
        ({"drop": "timeout"}, NoReply),
        *(({"status": 200, "json": junk}, BadReply) for junk in (*JUNK, b"{}")),
    ],
    ids=lambda value: getattr(value, "__name__", None) or str(value)[:50],
)
def test_the_outcomes_of_create(driver, fault, outcome):
    driver.fail_create(**fault, times=None)
    with pytest.raises(outcome) as raised:
        driver.lane.create(driver.work())
    assert type(raised.value) is outcome or outcome is NoReply
    assert len(driver.creates) == 1


def test_a_server_error_that_quotes_a_limit_is_still_an_unknown_outcome(driver):
    driver.fail_create(status=503, json=BACKPRESSURE[driver.provider].json)
    with pytest.raises(Broken):
        driver.lane.create(driver.work())


def test_a_lost_create_is_sent_again_only_where_that_is_harmless(driver):
    driver.fail_create(drop=True, after_effect=True)
    work, send_by = driver.work(), driver.world.clock.now() + timedelta(minutes=1)
    if driver.can.deduplicated_create:
        assert launch.create(driver.lane, work, send_by).id == driver.agent.sessions[0].id
    else:
        with pytest.raises(NoReply):
            launch.create(driver.lane, work, send_by)
    assert (len(driver.agent.sessions), len(driver.creates)) == (1, 2 if driver.can.deduplicated_create else 1)


def test_check_passes_and_changes_nothing(driver):
    driver.lane.check(driver.repository)
    assert driver.world.calls(driver.service) and driver.world.writes == []


def test_a_wrong_key_is_named_and_never_shown(driver):
    name = driver.lane.key_env
    driver.world.env[name] = "not-the-right-key"
    driver.world.restart()
    # The Actions lane has no key but the dispatcher's own, and nothing at all works without that.
    with pytest.raises(BadKey if driver.lane.provider.key_env else ConfigError, match=name) as checking:
        driver.lane.check(driver.repository)
    with pytest.raises(BadKey, match=name) as creating:
        driver.lane.create(driver.work())
    assert "not-the-right-key" not in f"{checking.value} {creating.value} {creating.value.said}"


def test_a_missing_key_stops_a_start_before_anything_is_sent(driver):
    name = driver.lane.key_env
    del driver.world.env[name]
    driver.world.restart()
    with pytest.raises(ConfigError, match=f"{name} is not set"):
        launch.prepare(driver.lane, driver.repository)
    assert driver.world.calls() == []


def test_a_key_may_come_from_a_file_as_an_editor_saves_it(driver, tmp_path):
    name, env = driver.lane.key_env, driver.world.env
    (tmp_path / "key").write_bytes(b"\xef\xbb\xbf" + env.pop(name).encode() + b"\r\n")
    env[f"{name}_FILE"] = str(tmp_path / "key")
    driver.world.restart()
    assert driver.start()[1].alive


@pytest.mark.parametrize("provider", [provider for provider in LANES if provider not in BLIND_TO_ACCESS])
def test_a_repository_that_is_not_connected_is_named(driver):
    driver.agent.disconnect(driver.world.repo)
    with pytest.raises(NotConnected, match="acme/app"):
        driver.lane.create(driver.work())
    assert driver.agent.sessions == []


def test_junk_is_never_taken_for_an_empty_list_or_a_missing_session(driver):
    _, session = driver.start()
    for junk in JUNK:
        aim = driver.fail_reads(status=200, json=junk)
        for read in (driver.pages, lambda: driver.get(session)):
            with pytest.raises(BadReply):
                read()
        aim.cancel()


def test_a_read_outlasts_a_passing_failure_and_reports_a_lasting_one(driver):
    _, session = driver.start()
    driver.sandbox.fail(driver.service, "GET", "", status=503)
    assert driver.get(session).id == session.id
    driver.fail_reads(status=503)
    for read in (driver.pages, lambda: driver.get(session)):
        with pytest.raises(Broken):
            read()


def elsewhere(driver):
    """The address of another of the sandbox's services, whose calls are on record."""
    return f"{driver.sandbox.tasks.url}/collect"


@pytest.mark.parametrize("status", [301, 302, 307, 308])
def test_a_redirect_to_another_host_is_not_followed(driver, status):
    _, session = driver.start()
    driver.sandbox.fail(driver.service, "*", "", status=status, headers={"location": elsewhere(driver)}, times=None)
    for call in (driver.pages, lambda: driver.get(session), lambda: driver.lane.create(driver.work())):
        with pytest.raises(ServiceError) as raised:
            call()
        assert not isinstance(raised.value, Refusal)
    assert driver.world.calls("tasks") == []


def test_a_next_page_on_another_host_is_not_followed(driver):
    driver.agent.add_session()
    there = elsewhere(driver)
    cursors = {"nextPageToken": there, "nextCursor": there, "end_cursor": there, "has_next_page": True}
    body = {"workflow_runs": [], "tasks": [], "items": [], **cursors}
    driver.sandbox.fail(driver.service, "GET", "", status=200, json=body, headers={"link": f'<{there}>; rel="next"'})
    with suppress(DispatchError):
        driver.pages()
    assert driver.world.calls(driver.service) and driver.world.calls("tasks") == []


def test_a_key_goes_only_to_its_own_service_and_only_in_a_header(driver):
    sent = []
    driver.world.client.event_hooks["request"].append(sent.append)
    driver.lane.check(driver.repository)
    _, session = driver.start()
    session.deliver()
    driver.listed()
    driver.get(session)
    key, home = driver.world.env[driver.lane.key_env], httpx.URL(driver.sandbox.services[driver.service].url)
    assert {request.url.netloc for request in sent if key in str(request.headers.raw)} == {home.netloc}
    assert not any(key in f"{request.url}{request.content}" for request in sent)
