"""A session that a person watches is pushed only once they agree."""

from dataclasses import replace

import pytest

from agent_dispatch.runner.local.folder import Stage
from tests.local_lane.world import FIX


@pytest.fixture
def watched(world):
    """Begun as `run` begins it, and followed by a dispatcher that knows nothing of that."""
    world.runtime = replace(world.runtime, connections=replace(world.runtime.connections, asks_before_push=True))
    started = world.started()
    world.restart()
    return started


def test_it_waits_for_days_without_a_process_and_its_rounds_wait_too(world, watched):
    issue, session = watched
    session.ends_with(FIX)
    world.go_on(minutes=3 * 24 * 60)
    assert (session.folder.stage(), session.processes(), world.git.pushes) == (Stage.HELD, [], [])
    assert world.state(issue) == ("running", "started") and session.folder.work().proof.verdict == "proved"

    for _ in range(2):
        world.lane.push(session.id)
        session.settles()
    (pull,) = world.repo.pull_requests
    world.go_on()
    pull.comment("/agent revise Add a note.", by="maintainer")
    world.serve(minutes=3)
    _, second = world.sessions(issue)
    second.revise()
    assert second.folder.stage() is Stage.HELD and len(world.git.pushes) == 1


def test_consent_can_be_given_beforehand(world, watched):
    _, session = watched
    world.lane.push(session.id)
    assert session.deliver().title == "Fix the app"


def test_declined_work_is_kept_and_can_still_be_pushed(world, watched):
    issue, session = watched
    session.ends_with(FIX)
    world.lane.cancel(None, session.id)
    world.settle()
    assert world.state(issue) == ("needs_attention", "cancelled") and world.git.pushes == []

    world.lane.publish_again(None, session.id)
    session.settles()
    assert session.folder.stage() is Stage.HELD
    world.lane.push(session.id)
    world.settle()
    assert world.state(issue)[0] == "in_review" and len(world.agents_run) == 1
