"""When the heartbeat is written, and what it says about a dispatcher that cannot work."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from agent_dispatch.core.monitoring.record import CREDENTIALS, Heartbeat, Incident, sweep_scope
from agent_dispatch.core.reasons import Condition, Reason, clock_time

BEAT_EVERY = timedelta(minutes=10)


def stopped(beat: Heartbeat, now: datetime) -> Condition | None:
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
    due = beat.swept_at is None or abs(now - beat.swept_at) >= BEAT_EVERY
    silent = beat.scheduled_at is None or stopped(beat, now) is not None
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
    return replace(beat, incidents=(*kept.values(), *(each for key, each in current.items() if key not in kept)))


def failed_sweeps(beat: Heartbeat) -> list[Incident]:
    """Refused credentials explain every other failure."""
    return beat.within(CREDENTIALS) or [each for each in beat.incidents if each.scope.startswith(sweep_scope(""))]


def is_working(beat: Heartbeat, served: Collection[str], now: datetime) -> bool:
    """It sweeps on time, and at least one of its repositories with success."""
    failing = {incident.scope for incident in beat.incidents}
    reachable = CREDENTIALS not in failing and any(sweep_scope(name) not in failing for name in served)
    return reachable and beat.swept_at is not None and stopped(beat, now) is None
