"""Whether the dispatcher itself works, from its heartbeat."""

from collections.abc import Iterator
from datetime import datetime

from agent_dispatch.bootstrap.runtime import Runtime
from agent_dispatch.core.monitoring import liveness
from agent_dispatch.core.monitoring.record import CREDENTIALS, Heartbeat, Incident
from agent_dispatch.core.reasons import Condition, Reason
from agent_dispatch.store.opening import store_url
from agent_dispatch.store.port import Reader
from agent_dispatch.store.space import full_disk
from agent_dispatch.store.tables import DISPATCHER, HEARTBEATS


def read_heartbeat(reader: Reader) -> Heartbeat:
    """One that cannot be read is listed with the other damaged documents."""
    readable, _ = HEARTBEATS.decode_valid(reader.get(HEARTBEATS.name, [DISPATCHER]))
    return next(iter(readable), Heartbeat())


def store_fault(runtime: Runtime) -> Condition | None:
    if path := full_disk(store_url(runtime.connections.settings)):
        return Condition(Reason.STORE_UNAVAILABLE, f"The disk that holds {path} is full.")
    failure = runtime.remembered.store_failure
    return failure.why if failure else None


def faults(beat: Heartbeat, now: datetime) -> Iterator[tuple[str, Condition]]:
    """Each with its subject, and a cause before what follows from it."""
    failed = liveness.failed_sweeps(beat)
    refused, others = (failed, []) if beat.within(CREDENTIALS) else ([], failed)
    yield from map(_with_subject, refused)
    stalled = liveness.stalled(beat, now)
    if stalled and stalled.reason in (Reason.GITHUB_QUOTA, Reason.RECORD_UNREADABLE):  # No incident tells of these.
        yield "the dispatcher", stalled
    if why := liveness.stopped(beat, now) or liveness.unfollowed(beat):
        yield "the dispatcher", why
    yield from map(_with_subject, others)


def _with_subject(incident: Incident) -> tuple[str, Condition]:
    return incident.subject, Condition(incident.reason, incident.message)
