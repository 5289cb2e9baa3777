"""A repository that we can no longer read keeps no other from a lane that they share."""

import pytest

from agent_dispatch import sweep
from agent_dispatch.base.errors import ServiceError
from agent_dispatch.controller.events import Report
from tests.spending.stories import burst, lane, team


def run_tasks(world, repo, minutes):
    """No schedule runs: only the sweeps that this repository has asked for."""
    for _ in range(minutes):
        world.wait(minutes=1)
        while task := world.queue.take():
            if (task.function, task.request.repository_id) == ("sweep", repo.id):
                sweep.handle(world.runtime, task.request, Report())


def test_the_lane_is_free_within_the_hour_though_the_lost_one_has_its_slot_and_heads_the_line(world):
    docs = team(world, lane("copilot", max_concurrent_tasks=1))
    burst(world, 2)
    world.sandbox.fail("github", "*", "/repos/acme/app/", status=403, times=None)
    (waiting,) = burst(world, 1, docs)
    run_tasks(world, docs, minutes=40)
    assert world.sessions(waiting) == []
    run_tasks(world, docs, minutes=10)
    assert len(world.sessions(waiting)) == 1


def test_lost_repositories_at_the_head_of_the_line_leave_the_watch_to_those_behind(world):
    docs, web = team(world, lane("copilot", max_concurrent_tasks=1)), world.add_repository("acme/web")
    world.configure(repositories={"acme/*": {}})
    burst(world, 2)
    burst(world, 1, web)
    (waiting,) = burst(world, 1, docs)
    world.sandbox.fail("github", "*", "/repos/acme/(app|web)/", status=403, times=None)
    for lost in (world.repo, web):
        with pytest.raises(ServiceError):
            world.sweep(repo=lost)
    run_tasks(world, docs, minutes=50)
    assert len(world.sessions(waiting)) == 1
