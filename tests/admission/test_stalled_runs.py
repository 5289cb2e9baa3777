"""Sweeps that run and fail, reconciliations that do not run, and outages too wide to name."""

from dataclasses import replace

import pytest

from agent_dispatch.core.monitoring import liveness
from agent_dispatch.core.monitoring.record import FURTHER_SWEEPS, Failure, Heartbeat, Incident
from agent_dispatch.core.reasons import Reason
from tests.support.builders import NOW, ago, later, why

FAILING = why("sweep_failing")


def failed(minutes, **facts):
    return Heartbeat(failed_sweep=Failure(ago(minutes=minutes), FAILING), **facts)


@pytest.mark.parametrize(
    ("beat", "is_stalled"),
    [
        (Heartbeat(), False),
        (failed(89), True),
        (failed(90), False),
        (failed(30, silence_minutes=30), False),
        (failed(5, swept_at=ago(minutes=89)), False),
        (failed(5, swept_at=ago(minutes=90)), True),
        (failed(5, stopped_at=ago(minutes=5)), False),
        (failed(5, stopped_at=ago(minutes=6), swept_at=ago(minutes=7)), True),
    ],
)
def test_sweeps_have_stalled_if_they_run_and_none_finishes(beat, is_stalled):
    assert liveness.stalled(beat, NOW) == (FAILING if is_stalled else None)


def test_sweeps_that_fail_have_not_stopped():
    assert liveness.stopped(failed(5, swept_at=ago(hours=2)), NOW) is None


@pytest.mark.parametrize(
    ("before", "written"),
    [
        (Heartbeat(), True),
        (failed(9), False),
        (failed(10), True),
        (failed(-10), True),
        (failed(5, stopped_at=ago(minutes=6)), False),
        (failed(5, stopped_at=ago(minutes=5)), True),
        (failed(5, stopped_at=NOW), False),
    ],
)
def test_a_failed_sweep_is_recorded_every_ten_minutes_or_after_a_restart(before, written):
    expected = replace(before, failed_sweep=Failure(NOW, FAILING)) if written else before
    assert liveness.after_failed_sweep(before, FAILING, NOW) == expected


@pytest.mark.parametrize(
    ("reconcile_by", "scheduled_at", "overdue"),
    [(None, NOW, False), (NOW, None, False), (NOW, NOW, False), (NOW, later(seconds=1), True)],
)
def test_a_sweep_after_a_reconciliation_was_due_shows_that_none_runs(reconcile_by, scheduled_at, overdue):
    message = "`reconcile` has not run since about 2026-10-01 08:00 UTC, so no session or pull request is followed."
    beat = Heartbeat(reconcile_by=reconcile_by, scheduled_at=scheduled_at)
    assert liveness.unfollowed(beat) == (why("reconcile_stopped", message) if overdue else None)


@pytest.mark.parametrize(("before", "after"), [(None, later(hours=4)), (ago(hours=1), ago(hours=1))])
def test_the_first_reconciliation_is_expected_within_four_hours(before, after):
    assert liveness.expecting_reconciliation(Heartbeat(reconcile_by=before), NOW) == Heartbeat(reconcile_by=after)


@pytest.mark.parametrize(
    ("before", "of_all", "written"),
    [
        (None, False, True),
        (NOW, False, True),
        (later(seconds=1), False, False),
        (later(hours=2), True, True),
        (later(hours=2, seconds=1), True, False),
    ],
)
def test_the_frequent_reconciliation_writes_only_if_the_slow_one_has_not(before, of_all, written):
    after = liveness.after_reconciliation(Heartbeat(reconcile_by=before), NOW, of_all=of_all)
    assert after == Heartbeat(reconcile_by=later(hours=4) if written else before)


def troubles(count, kind="sweep"):
    return tuple(Incident(f"{kind}:acme/{n}", f"acme/{n}", Reason.SWEEP_FAILING, "No.", NOW) for n in range(count))


def further(minutes):
    return Incident(
        FURTHER_SWEEPS, "more repositories", Reason.SWEEP_FAILING, "No.", NOW, lapses_at=later(minutes=minutes)
    )


TEN, ELEVENTH = troubles(10), troubles(11)[10:]


@pytest.mark.parametrize(
    ("before", "found", "after"),
    [
        ((), TEN, TEN),
        ((), troubles(12), (*TEN, further(90))),
        ((*TEN, further(81)), ELEVENTH, (*TEN, further(81))),
        ((*TEN, further(80)), ELEVENTH, (*TEN, further(90))),
        ((*TEN, further(1)), (), (*TEN, further(1))),
        ((*TEN[:9], further(1)), (), TEN[:9]),
        (TEN, troubles(11, "repository"), (*TEN, *troubles(10, "repository"))),
        ((), troubles(11, "lane"), troubles(11, "lane")),
    ],
)
def test_an_outage_names_ten_repositories_and_one_incident_stands_for_the_rest(before, found, after):
    beat = liveness.with_incidents(Heartbeat(incidents=before), {each.scope: [each] for each in found}, NOW)
    assert beat.incidents == after


@pytest.mark.parametrize(("swept_at", "is_outage"), [(None, True), (ago(seconds=1), True), (NOW, False)])
def test_a_wide_outage_lasts_until_a_sweep_finishes(swept_at, is_outage):
    beat = Heartbeat(swept_at=swept_at, incidents=(*TEN, further(90)))
    assert (liveness.is_outage(beat), liveness.is_working(beat, ["acme/10"], NOW)) == (is_outage, not is_outage)
    assert liveness.failed_sweeps(beat) == [*TEN, further(90)]
