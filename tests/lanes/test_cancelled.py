"""A session that somebody stopped, and one that ran out of time."""

import pytest

from agent_dispatch.base.errors import ServiceError
from agent_dispatch.core.session.observed import SessionState
from agent_dispatch.lanes.run_cancellation import AGENT_LIMIT, PUBLISH_JOB, PUBLISH_LIMIT
from tests.app.helpers import WITH_ACTIONS_LANE, use_app
from tests.lanes.driver import Driver
from tests.sandbox.contract import assert_valid_reply


@pytest.fixture
def actions(world):
    return Driver(world, "actions")


def without_checks(world):
    world.env["GITHUB_TOKEN"] = world.github.add_token("dispatcher", WITH_ACTIONS_LANE).value
    world.restart()


@pytest.mark.parametrize("provider", ["actions", "copilot", "cursor"])
@pytest.mark.parametrize("ending", ["cancel", "time_out", "fail"])
def test_only_a_session_that_somebody_stopped_is_cancelled(driver, ending):
    _, session = driver.start()
    session.work()
    assert not driver.get(session).cancelled
    getattr(session, ending)()
    seen = driver.get(session)
    assert (seen.state, seen.alive, seen.cancelled) == (SessionState.FAILED, False, ending == "cancel")


@pytest.mark.parametrize("credentials", ["classic token", "App"])
def test_with_checks_the_annotations_outrank_the_duration(world, actions, credentials):
    if credentials == "App":
        use_app(world, WITH_ACTIONS_LANE | {"checks": "read"})
    (_, slow), (_, hurried) = actions.start(), actions.start()
    slow.work()
    world.wait(minutes=90)
    slow.cancel()
    hurried.run.time_out(minutes=20)
    assert (actions.get(slow).cancelled, actions.get(hurried).cancelled) == (True, False)
    assert "time limit" in actions.get(hurried).note


def test_a_run_that_no_runner_took_was_not_stopped_by_anybody(actions):
    _, session = actions.start()
    session.run.jobs[0].annotations.append("The job was not acquired by Runner of type hosted")
    session.run.complete("cancelled")
    assert not actions.get(session).cancelled


@pytest.mark.parametrize("credentials", ["fine-grained token", "App"])
def test_without_checks_the_durations_decide(world, actions, credentials):
    use_app(world, WITH_ACTIONS_LANE) if credentials == "App" else without_checks(world)
    runs = stopped, queued, late, unpublished = [actions.start()[1] for _ in range(4)]
    world.wait(hours=2)
    stopped.work()
    world.wait(minutes=45)
    stopped.cancel(), queued.cancel(), late.time_out()
    unpublished.run.next_job(f"Claude Code / {PUBLISH_JOB}")
    unpublished.run.time_out(minutes=10)
    assert [actions.get(run).cancelled for run in runs] == [True, True, False, False]
    assert {call.status for call in world.calls(path="/annotations")} == {403}


def test_only_a_cancelled_run_read_by_id_costs_more_calls_and_only_once(world, actions):
    (_, failed), (_, stopped) = actions.start(), actions.start()
    failed.fail(), stopped.cancel()
    world.forget_calls()
    actions.listed(), actions.get(failed)
    assert len(world.calls()) == 2
    actions.get(stopped), actions.get(stopped)
    assert len(world.calls()) == 6
    stopped.time_out()  # It is run again.
    assert not actions.get(stopped).cancelled


def test_jobs_that_cannot_be_read_now_decide_nothing(world, actions):
    _, session = actions.start()
    session.cancel()
    world.sandbox.fail("github", "GET", "/jobs$", status=502, times=None)
    with pytest.raises(ServiceError):
        actions.get(session)
    world.sandbox.heal()
    assert actions.get(session).cancelled


def test_the_limits_are_those_of_the_shipped_workflow(world):
    text = world.cli("template", "claude").out
    agent, publish = text.split(f"name: {PUBLISH_JOB}\n")[:2]
    assert f"\n    timeout-minutes: {AGENT_LIMIT.seconds // 60}\n" in agent
    assert f"\n    timeout-minutes: {PUBLISH_LIMIT.seconds // 60}\n" in publish


@pytest.mark.parametrize("ending", ["cancel", "time_out"])
def test_the_fakes_jobs_and_annotations_are_as_github_describes_them(world, actions, ending):
    _, session = actions.start()
    getattr(session, ending)()
    headers = {"Authorization": f"Bearer {world.env['GITHUB_TOKEN']}"}
    for path in (f"actions/runs/{session.id}/jobs", f"check-runs/{session.run.jobs[0].id}/annotations"):
        assert_valid_reply(world.client.get(f"{world.github.url}/repos/acme/app/{path}", headers=headers))
