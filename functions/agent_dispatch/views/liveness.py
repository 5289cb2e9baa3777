"""Whether the dispatcher itself works, from its heartbeat."""

from collections.abc import Iterator
from datetime import datetime

from agent_dispatch.core.monitoring import liveness
from agent_dispatch.core.monitoring.record import Heartbeat
from agent_dispatch.core.reasons import Condition
from agent_dispatch.store.port import Reader
from agent_dispatch.store.tables import DISPATCHER, HEARTBEATS


def read_heartbeat(reader: Reader) -> Heartbeat:
    """One that cannot be read is listed with the other damaged documents."""
    readable, _ = HEARTBEATS.decode_valid(reader.get(HEARTBEATS.name, [DISPATCHER]))
    return next(iter(readable), Heartbeat())


def faults(beat: Heartbeat, now: datetime) -> Iterator[tuple[str, Condition]]:
    """Each with its subject."""
    failed = liveness.failed_sweeps(beat)
    if why := liveness.stopped(beat, now):
        yield "the dispatcher", why
    yield from ((trouble.subject, Condition(trouble.reason, trouble.message)) for trouble in failed)
