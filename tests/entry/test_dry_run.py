"""A dry run takes the steps of a real one, through outlets that change nothing."""

from datetime import timedelta

import pytest

from agent_dispatch.core.model.control_records import Lease
from agent_dispatch.store.tables import HEARTBEATS, LEASES
from tests.lanes.catalogue import LANES
from tests.rounds.story import Story


def dry(world, command):
    """Its events. It must leave GitHub, the lanes and the heartbeat as they were."""
    heartbeat = list(HEARTBEATS.scan(world.store))
    world.forget_calls()
    result = world.cli(command, "--dry-run", "--json")
    assert (result.code, world.writes, list(HEARTBEATS.scan(world.store))) == (0, [], heartbeat)
    return [(each["event"], each["reason"]) for each in result.json["events"]]


@pytest.mark.parametrize("provider", LANES)
def test_it_starts_nothing_on_any_lane(world, provider):
    world.configure(base="dispatch", lanes=[LANES[provider]])
    world.approved()
    assert dry(world, "sweep") == [("would_start", "started")]


@pytest.mark.parametrize("provider", ["actions", "cursor"])
def test_it_sends_no_round(world, provider):
    story = Story(world, provider)
    story.pull.check("test", "failure")
    world.wait(minutes=1)
    world.reconcile()
    world.wait(minutes=1)
    assert dry(world, "sweep") and story.rounds == []
    world.sweep()
    assert len(story.rounds) == 1


@pytest.mark.parametrize("command", ["/agent cancel", "/agent reply Use tabs."])
def test_it_passes_no_command_to_the_agent(world, command):
    story = Story(world, "devin", deliver=False)
    story.issue.comment(command, by="maintainer")
    world.wait(minutes=1)
    dry(world, "sweep")
    world.sweep()
    assert [call for call in world.writes if call.service == "devin"]


def test_it_does_not_wait_for_a_real_run(world):
    world.configure(base="dispatch")
    world.approved()
    began = world.clock.now()
    LEASES.save(world.store, Lease(world.repo.id, "another", began + timedelta(seconds=50)))
    assert dry(world, "sweep") == [("would_start", "started")]
    assert world.clock.now() - began < timedelta(seconds=50)
