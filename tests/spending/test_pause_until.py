"""A pause that ends by itself."""

from datetime import UTC, datetime, timedelta

import pytest

from agent_dispatch.cli.times import moment
from agent_dispatch.core.reasons import clock_time
from tests.spending.stories import wait_of
from tests.support import jules


@jules.on_its_lane
@pytest.mark.parametrize("target", [[], ["acme/app"], ["acme/*"], ["jules"]])
def test_it_holds_until_its_time_and_is_then_gone(world, target):
    world.sweep()
    end = clock_time(world.clock.now() + timedelta(hours=2))
    assert f"until {end}" in world.cli("pause", *target, "--until", "2h", "--by", "ada").out
    issue = world.approved()
    world.wait(minutes=119)
    world.sweep()
    reason, message = wait_of(world, issue)
    assert (reason, world.starts) == ("paused", []) and f"It ends at {end}" in message

    world.wait(minutes=1)
    assert "paused" not in world.cli("status").out + world.cli("doctor").out
    assert "There is no pause" in world.cli("resume", *target).out
    world.sweep()
    assert world.starts == [issue.number]


def test_work_starts_at_its_end_without_waiting_for_the_schedule(world_on_each_store):
    world = world_on_each_store
    world.cli("pause", "--until", "3m")
    world.approved()
    world.serve(minutes=2.5, step_seconds=10)
    assert world.starts == []
    world.serve(minutes=1, step_seconds=10)
    assert world.starts == [1]


def test_it_can_be_ended_early_or_made_lasting(world):
    world.cli("pause", "--until", "1h")
    world.cli("pause")
    world.wait(hours=2)
    world.approved()
    world.sweep()
    assert world.starts == []
    world.cli("pause", "--until", "1h")
    world.cli("resume")
    world.sweep()
    assert world.starts == [1]


@pytest.mark.parametrize("text", ["2001-01-01", "0m", "soon", "2", "", "9" * 30 + "d", "0001-01-01T00:00+09:00"])
def test_a_time_that_is_past_or_is_none_pauses_nothing(world, text):
    result = world.cli("pause", "--until", text)
    assert result.code == 2 and "--until" in result.err
    assert world.cli("resume", "--json").json["ended"]["pauses"] == []


@pytest.mark.parametrize(
    "text", ["1d9h", " 33H ", "1d 9h", "1980min", "2030-01-06T09:00", "2030-01-06 09:00 utc", "2030-01-06t10:00+01:00"]
)
def test_a_time_is_read_as_people_write_it(text):
    now = datetime(2030, 1, 5, tzinfo=UTC)
    assert moment(text, "--until", now, ahead=True).isoformat() == "2030-01-06T09:00:00+00:00"
