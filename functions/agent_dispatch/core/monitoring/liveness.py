"""When the heartbeat is written, and what it says about a dispatcher that cannot work."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from agent_dispatch.core.monitoring.record import (
    CREDENTIALS,
    FURTHER_SWEEPS,
    SILENCE_MINUTES,
    Failure,
    Heartbeat,
    Incident,
    sweep_scope,
)
from agent_dispatch.core.reasons import Condition, Reason, Trait, clock_time

BEAT_EVERY = timedelta(minutes=10)
#: The slowest schedule reconciles every three hours.
_RECONCILE_WITHIN = timedelta(hours=4)
#: The heartbeat names this many repositories for each kind of outage, so it is no larger with a thousand.
MOST_NAMED = 10
_FURTHER_FOR = timedelta(minutes=SILENCE_MINUTES)


def stopped(beat: Heartbeat, now: datetime) -> Condition | None:
    """Sweeps that run and fail have not stopped."""
    return None if stalled(beat, now) else _silence(beat, now)


def stalled(beat: Heartbeat, now: datetime) -> Condition | None:
    """Why sweeps run and none has finished for so long."""
    failure, silence = beat.failed_sweep, timedelta(minutes=beat.silence_minutes)
    if failure is None or now - failure.at >= silence:
        return None
    if beat.stopped_at and beat.stopped_at >= failure.at:
        return None
    has_finished = beat.swept_at and now - beat.swept_at < silence and not beat.stopped_at
    return None if has_finished else failure.why


def unfollowed(beat: Heartbeat) -> Condition | None:
    """Sweeps go on, and no reconciliation does."""
    if beat.reconcile_by is None or beat.scheduled_at is None or beat.scheduled_at <= beat.reconcile_by:
        return None
    since = clock_time(beat.reconcile_by - _RECONCILE_WITHIN)
    message = f"`reconcile` has not run since about {since}, so no session or pull request is followed."
    return Condition(Reason.RECONCILE_STOPPED, message)


def expecting_reconciliation(beat: Heartbeat, now: datetime) -> Heartbeat:
    return beat if beat.reconcile_by else replace(beat, reconcile_by=now + _RECONCILE_WITHIN)


def after_reconciliation(beat: Heartbeat, now: datetime, *, of_all: bool) -> Heartbeat:
    """The frequent schedule writes only if the slow one has not."""
    ahead = _RECONCILE_WITHIN / 2 if of_all else timedelta()
    if beat.reconcile_by and now + ahead < beat.reconcile_by:
        return beat
    return replace(beat, reconcile_by=now + _RECONCILE_WITHIN)


def after_failed_sweep(beat: Heartbeat, why: Condition, now: datetime) -> Heartbeat:
    last = beat.failed_sweep
    restarted = last and beat.stopped_at and last.at <= beat.stopped_at < now
    is_recorded = last and abs(now - last.at) < BEAT_EVERY and not restarted
    return beat if is_recorded else replace(beat, failed_sweep=Failure(now, why))


def _silence(beat: Heartbeat, now: datetime) -> Condition | None:
    """Sweeps that webhooks cause do not hide a schedule that has stopped."""
    last, silence = beat.scheduled_at or beat.swept_at, timedelta(minutes=beat.silence_minutes)
    if beat.stopped_at:
        message = f"`serve` was stopped at {clock_time(beat.stopped_at)}, so nothing starts or is followed."
    elif last is None or beat.swept_at is None or now - last < silence:
        return None
    elif now - beat.swept_at < silence and beat.swept_at > last:
        message = f"No scheduled sweep has finished since {clock_time(last)}. Work that waits may never start."
    else:
        message = f"No sweep has finished since {clock_time(beat.swept_at)}, so nothing starts."
    return Condition(Reason.DISPATCHER_STOPPED, message)


def after_sweep(beat: Heartbeat, now: datetime, *, scheduled: bool, silence_minutes: float) -> Heartbeat:
    """While a schedule runs, only its sweeps are recorded, so that the others cannot use up its writes."""
    due = beat.swept_at is None or abs(now - beat.swept_at) >= BEAT_EVERY or is_outage(beat)
    silent = beat.scheduled_at is None or _silence(beat, now) is not None
    if scheduled and (due or silent):
        return replace(beat, swept_at=now, scheduled_at=now, silence_minutes=silence_minutes, stopped_at=None)
    return replace(beat, swept_at=now) if due and silent else beat


def with_incidents(beat: Heartbeat, found: Mapping[str, Sequence[Incident]], now: datetime) -> Heartbeat:
    """`found` has all that is wrong in each of its scopes. An incident that goes on keeps its first words and time."""
    current = {incident.key: incident for troubles in found.values() for incident in troubles}
    kept = {
        incident.key: incident
        for incident in beat.incidents
        if (now < incident.lapses_at if incident.lapses_at else incident.scope not in found or incident.key in current)
    }
    further = next((each for each in kept.values() if each.scope == FURTHER_SWEEPS), None)
    known = (each for each in kept.values() if each.scope != FURTHER_SWEEPS)
    named, left_out = _named([*known, *(each for key, each in current.items() if key not in kept)])
    if unnamed := next(filter(_is_of_a_sweep, left_out), None):
        further = _further(further, unnamed, now)
    elif sum(map(_is_of_a_sweep, named)) < MOST_NAMED:  # Any that still fails takes the free place at its next sweep.
        further = None
    return replace(beat, incidents=(*named, further) if further else tuple(named))


def _is_of_a_sweep(incident: Incident) -> bool:
    return incident.scope.startswith(sweep_scope(""))


def _named(incidents: Iterable[Incident]) -> tuple[list[Incident], list[Incident]]:
    """The first of each outage, and the rest. People hear of an outage once, and each repository's record has it."""
    named: list[Incident] = []
    left_out: list[Incident] = []
    counts: Counter[tuple[str, Reason]] = Counter()
    for incident in incidents:
        kind = incident.scope.partition(":")[0], incident.reason
        counts[kind] += 1
        spreads = incident.reason.has(Trait.OUTAGE) and not incident.scope.startswith("lane:")
        (left_out if spreads and counts[kind] > MOST_NAMED else named).append(incident)
    return named, left_out


def _further(known: Incident | None, unnamed: Incident, now: datetime) -> Incident:
    if known is None:
        return replace(unnamed, scope=FURTHER_SWEEPS, subject="more repositories", lapses_at=now + _FURTHER_FOR)
    is_recent = known.lapses_at and now + _FURTHER_FOR - known.lapses_at < BEAT_EVERY
    return known if is_recent else replace(known, lapses_at=now + _FURTHER_FOR)


def is_outage(beat: Heartbeat) -> bool:
    """More sweeps have failed than are named, and none has finished since."""
    return any(beat.swept_at is None or beat.swept_at < each.since for each in beat.within(FURTHER_SWEEPS))


def failed_sweeps(beat: Heartbeat) -> list[Incident]:
    """Refused credentials explain every other failure."""
    return beat.within(CREDENTIALS) or [*filter(_is_of_a_sweep, beat.incidents), *beat.within(FURTHER_SWEEPS)]


def is_working(beat: Heartbeat, served: Collection[str], now: datetime) -> bool:
    """It sweeps on time, and at least one of its repositories with success."""
    failing = {incident.scope for incident in beat.incidents}
    reachable = CREDENTIALS not in failing and any(sweep_scope(name) not in failing for name in served)
    on_time = beat.swept_at is not None and _silence(beat, now) is None
    return reachable and on_time and not is_outage(beat)
