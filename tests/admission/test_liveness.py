"""A dispatcher that cannot work never looks healthy, and its heartbeat costs few writes."""

from dataclasses import replace

import pytest

from agent_dispatch.core.monitoring import liveness
from agent_dispatch.core.monitoring.record import Heartbeat, Incident
from agent_dispatch.core.reasons import Reason
from tests.support.builders import NOW, ago, later, why


def beat(swept=None, scheduled=None, **facts):
    """Its last sweep and its last scheduled one were so many minutes ago."""
    swept_at, scheduled_at = (None if minutes is None else ago(minutes=minutes) for minutes in (swept, scheduled))
    return Heartbeat(swept_at=swept_at, scheduled_at=scheduled_at, **facts)


def trouble(scope, **facts):
    return replace(Incident(scope, "acme/app", Reason.SWEEP_FAILING, "No.", ago(hours=1)), **facts)


APP, DOCS, REFUSED = trouble("sweep:acme/app"), trouble("sweep:acme/docs"), trouble("credentials")
LANE = trouble("lane:jules")


@pytest.mark.parametrize(
    ("last", "message"),
    [
        *((last, None) for last in (beat(), beat(89), beat(89, 89), beat(None, 90))),
        (beat(90), "No sweep has finished since 2026-10-01 10:30 UTC, so nothing starts."),
        (beat(90, 120), "No sweep has finished since 2026-10-01 10:30 UTC, so nothing starts."),
        (beat(30, 30, silence_minutes=30), "No sweep has finished since 2026-10-01 11:30 UTC, so nothing starts."),
        (beat(89, 90), "No scheduled sweep has finished since 2026-10-01 10:30 UTC. Work that waits may never start."),
        (
            beat(2, 2, stopped_at=ago(minutes=1)),
            "`serve` was stopped at 2026-10-01 11:59 UTC, so nothing starts or is followed.",
        ),
    ],
)
def test_silence_or_a_stop_is_a_problem(last, message):
    assert liveness.stopped(last, NOW) == (message and why("dispatcher_stopped", message))


@pytest.mark.parametrize(
    ("before", "scheduled", "after"),
    [
        *(
            (before, True, beat(0, 0, silence_minutes=30))
            for before in (beat(), beat(10, 10), beat(-10, -10), beat(1), beat(1, 90), beat(1, 1, stopped_at=NOW))
        ),
        (beat(9, 9), True, beat(9, 9)),
        (beat(), False, beat(0)),
        (beat(10, 10), False, beat(10, 10)),
        (beat(10, 90), False, beat(0, 90)),
        (beat(9, 90), False, beat(9, 90)),
    ],
)
def test_a_sweep_is_recorded_every_ten_minutes_or_when_the_schedule_is_back(before, scheduled, after):
    assert liveness.after_sweep(before, NOW, scheduled=scheduled, silence_minutes=30) == after


@pytest.mark.parametrize(
    ("before", "found", "after"),
    [
        ((APP,), {DOCS.scope: [DOCS]}, (APP, DOCS)),
        ((APP, DOCS), {APP.scope: []}, (DOCS,)),
        ((APP,), {APP.scope: [replace(APP, message="Still no.", since=NOW)]}, (APP,)),
        ((APP,), {APP.scope: [replace(APP, subject="other")]}, (replace(APP, subject="other"),)),
        ((replace(LANE, lapses_at=later(seconds=1)),), {LANE.scope: []}, (replace(LANE, lapses_at=later(seconds=1)),)),
        ((replace(LANE, lapses_at=NOW),), {}, ()),
    ],
)
def test_a_trouble_keeps_its_first_words_until_it_is_seen_to_end_or_lapses(before, found, after):
    assert liveness.with_incidents(beat(1, incidents=before), found, NOW) == beat(1, incidents=after)


@pytest.mark.parametrize(("troubles", "failed"), [((APP, LANE, DOCS), [APP, DOCS]), ((APP, REFUSED), [REFUSED])])
def test_refused_credentials_stand_for_every_failed_sweep(troubles, failed):
    assert liveness.failed_sweeps(beat(incidents=troubles)) == failed


@pytest.mark.parametrize(
    ("last", "working"),
    [
        (beat(89), True),
        (beat(1, incidents=(APP, LANE)), True),
        (beat(1, incidents=(APP, DOCS)), False),
        (beat(1, incidents=(REFUSED,)), False),
        (beat(90), False),
        (beat(), False),
    ],
)
def test_it_works_while_it_sweeps_one_repository_on_time(last, working):
    assert liveness.is_working(last, ["Acme/App", "acme/docs"], NOW) is working
