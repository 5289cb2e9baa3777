"""A lane that has reached its subscription's limit rests, and that is no failure."""

import pytest

from agent_dispatch.core.lane import health
from agent_dispatch.core.lane.record import Health
from tests.support.builders import NOW, attempt, lane, later, why

LANE = lane(probe_minutes=30)


def limited(**facts):
    return attempt("needs_attention", **{"fault": "usage_limit", "ending": "1"} | facts)


def rest(hour, minute=0):
    message = f"Lane jules has reached its subscription's limit, and rests until 2026-10-01 {hour}:{minute:02} UTC."
    return why("lane_usage_limit", message, NOW.replace(hour=hour, minute=minute))


@pytest.mark.parametrize(
    ("before", "resets_at", "after"),
    [
        (None, later(hours=2), rest(14)),
        (None, None, rest(12, 30)),
        (None, NOW, None),
        (rest(13), later(hours=2), rest(14)),
        (rest(15), later(hours=2), rest(15)),
        (why("lane_resting", until=later(hours=2)), later(hours=2), why("lane_resting", until=later(hours=2))),
    ],
)
def test_it_rests_until_the_limit_resets_and_no_pause_is_cut_short(before, resets_at, after):
    found = health.after_attempt(Health(strikes=1, pause=before), LANE, attempt(), limited(resets_at=resets_at), NOW)
    assert found == Health(strikes=1, pause=after)


@pytest.mark.parametrize(("ending", "pause"), [("1", None), ("2", rest(12, 30))])
def test_each_ending_at_the_limit_counts_once(ending, pause):
    assert health.is_telling(limited(), limited(ending=ending)) is (pause is not None)
    assert health.after_attempt(Health(), LANE, limited(), limited(ending=ending), NOW) == Health(pause=pause)
