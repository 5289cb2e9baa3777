from datetime import timedelta

import pytest

from agent_dispatch.core.attempt.record import Attempt, AttemptState, LaneRef
from agent_dispatch.core.model.control_records import AttemptRecord
from agent_dispatch.core.reasons import Condition, Reason
from agent_dispatch.store.tables import ATTEMPTS
from agent_dispatch.views import words
from agent_dispatch.views.stats import Spend, Times, times
from tests.support import jules
from tests.support.builders import entry
from tests.support.world import JULES_LANE
from tests.views.stories import merged, stats


def by_state(world):
    return {words.state(row): row for row in stats(world.runtime).states}


@jules.on_its_lane
def test_times_in_state_stand_beside_the_lanes_own_threshold(world):
    world.configure(lanes=[JULES_LANE | {"stale_session_minutes": {"IN_PROGRESS": 90}}])
    for minutes in (10, 20, 70):
        merged(world, work_minutes=minutes)
    world.started()
    rows = by_state(world)
    assert (rows["running: in progress"].times, rows["running: in progress"].stall_minutes) == (
        Times(3, 20 * 60, 70 * 60),
        (90,),
    )
    assert (rows["running: queued"].ongoing, rows["running: queued"].stall_minutes) == (1, (120,))
    assert rows["in review"].times == Times(3, 1800, 1800)
    lines = [" ".join(line.split()) for line in world.cli("stats").out.splitlines()]
    assert "running: in progress jules 3 0 20 min 1 h 10 min 1 h 30 min" in lines
    assert "jules all 4 3 100% 0 s 0 s unknown" in lines


@jules.on_its_lane
def test_the_wait_runs_from_the_queue_to_the_start_and_a_refusal_is_no_start(world):
    world.issue()
    world.sandbox.fail(*world.jules.create_call, status=429)
    world.sweep()
    world.wait(minutes=12)
    world.sweep()
    total = stats(world.runtime).total
    assert (total.not_started, total.open, total.merge_rate, total.wait) == (1, 1, None, Times(1, 720, 720))


def test_a_retry_ends_the_stay_of_the_attempt_that_it_replaces(world):
    issue, session = world.started()
    session.fail()
    world.reconcile()
    assert by_state(world)["needs attention"].ongoing == 1
    issue.comment("/agent retry", by="maintainer")
    world.wait(minutes=40)
    world.sweep()
    row = by_state(world)["needs attention"]
    assert (row.ongoing, row.times) == (0, Times(1, 2400, 2400))
    total = stats(world.runtime).total
    assert (total.unmerged, total.open, total.merge_rate) == (1, 1, 0)


@jules.on_its_lane
def test_days_bounds_the_history_and_a_renamed_lane_keeps_its_own(world):
    merged(world, work_minutes=5)
    world.wait(days=3)
    world.configure(lanes=[JULES_LANE | {"name": "google"}])
    merged(world, work_minutes=5)
    assert [(row.lane, row.tier, row.merged) for row in stats(world.runtime).outcomes] == [
        ("google", None, 2),
        ("google", "T1", 2),
        (None, "T1", 2),
    ]
    assert world.cli("stats", "--days", 2, "--json").json["total"]["merged"] == 1
    assert world.cli("stats", "--days", 0).code == 2


def test_unknown_spend_is_not_zero_and_units_stay_apart(world):
    now, why = world.clock.now(), Condition(Reason.ISSUE_CLOSED, "")
    spent = [("a", 1.5, "ACU"), ("a", 0, "ACU"), ("a", None, "ACU"), ("b", 40, "USD"), ("c", None, None)]
    for number, (lane, spend, unit) in enumerate(spent, 1):
        attempt = Attempt("x", AttemptState.DONE, why, now, LaneRef(lane, lane), started_at=now)
        its_entry = entry(attempt_id="x", began_at=now, amount=spend, unit=unit)
        ATTEMPTS.save(world.store, AttemptRecord(1, "acme/app", number, "", attempt, (its_entry,)))
    found = stats(world.runtime)
    assert (found.total.spend, found.total.unknown_spend) == ((Spend("ACU", 1.5, 2), Spend("USD", 40, 1)), 2)
    lanes = [words.spend(row) for row in found.outcomes if row.tier is None]
    assert lanes == ["1.5 ACU, 1 unknown", "$40", "unknown"]


@pytest.mark.parametrize(("count", "median", "p95"), [(0, None, None), (1, 1, 1), (20, 10, 19), (101, 51, 96)])
def test_percentiles_are_by_nearest_rank(count, median, p95):
    assert times([timedelta(seconds=n) for n in range(count, 0, -1)]) == Times(count, median, p95)


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(None, "-"), (-3, "0 s"), (59.6, "1 min"), (3599, "1 h"), (4200, "1 h 10 min"), (3 * 86400 + 7200, "3 d 2 h")],
)
def test_durations_in_words(seconds, text):
    assert words.duration(seconds) == text
