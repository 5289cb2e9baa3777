"""What a run concludes from the issues that it has synced."""

import pytest

from agent_dispatch.core.issue import snapshots
from tests.support.builders import attempt, entry, later, record, search
from tests.support.planning import queued, snapshot

COOLING = queued(searches=(search(bars_until=later(minutes=1)),))


def changed(before, after):
    return [snapshot(record()), snapshot(after, before=before)]


def test_an_issue_is_queued_by_its_latest_snapshot():
    left, stays = snapshot(queued(1)), snapshot(queued(2))
    assert snapshots.queued([left, snapshot(queued(2)), stays, snapshot(queued(1, queue=None))]) == {2: stays}


@pytest.mark.parametrize(
    ("before", "after", "room"),
    [
        (record(attempt("running")), record(attempt("needs_attention")), True),
        (record(attempt("running")), record(attempt("in_review")), False),
        (record(attempt("needs_attention")), queued(), True),
        (record(attempt("needs_attention")), record(), False),
        (COOLING, queued(), True),
        (COOLING, COOLING, False),
        (record(), queued(), False),
    ],
)
def test_room_is_made_by_a_freed_review_slot_or_a_return_to_the_queue(before, after, room):
    assert snapshots.made_room(changed(before, after)) is room


@pytest.mark.parametrize(
    ("before", "after", "freed"),
    [
        (attempt("reserved"), attempt("rejected"), {"jules"}),
        (attempt("reserved"), None, {"jules"}),
        (attempt("reserved"), attempt("starting"), set()),
        (attempt("starting"), attempt("running"), set()),
        (attempt("running"), None, set()),
    ],
)
def test_a_lane_is_freed_by_a_hold_that_came_to_nothing(before, after, freed):
    assert snapshots.freed_lanes(changed(record(before), record(after))) == freed


AT_WORK, ENDED = entry(state="at_work"), entry()


@pytest.mark.parametrize(
    ("before", "after", "settled"),
    [
        ((AT_WORK,), (ENDED,), True),
        ((ENDED,), (ENDED,), False),
        ((), (ENDED,), False),
        ((ENDED,), (ENDED, entry("r1", "at_work")), False),
    ],
)
def test_spend_is_settled_when_it_has_changed_and_nothing_is_at_work(before, after, settled):
    assert snapshots.settled_spend(changed(record(spend=before), record(spend=after))) is settled
