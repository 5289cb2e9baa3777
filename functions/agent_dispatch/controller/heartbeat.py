"""Records that sweeps succeed, and why they do not."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta

from agent_dispatch.base.errors import (
    Busy,
    ConfigError,
    CredentialsRefused,
    DispatchError,
    QuotaSpent,
    ServiceError,
    StoreError,
)
from agent_dispatch.base.logs import emit, redact
from agent_dispatch.bootstrap.runtime import Runtime
from agent_dispatch.core.monitoring import liveness
from agent_dispatch.core.monitoring.record import CREDENTIALS, FURTHER_SWEEPS, Failure, Heartbeat, Incident, sweep_scope
from agent_dispatch.core.reasons import Condition, Reason
from agent_dispatch.queue.request import Function
from agent_dispatch.store.tables import HEARTBEATS, Unreadable

#: Longer than `serve` waits to run a failed task again.
_STORE_DOUBTED_FOR = timedelta(minutes=2)


def change(runtime: Runtime, step: Callable[[Heartbeat], Heartbeat], *, look: bool, afresh: bool = False) -> None:
    """Touches the store if `step` changes the remembered copy, or if that is ten minutes old and `look` is set.

    The work that is being recorded is done, so a failure here is only logged.
    """
    memory, now = runtime.remembered, runtime.clock.monotonic()
    old = memory.read_at is None or now - memory.read_at >= liveness.BEAT_EVERY.total_seconds()
    due_for_a_read = afresh or (look and old)
    if not due_for_a_read and step(memory.heartbeat) == memory.heartbeat:
        return
    try:
        memory.heartbeat, memory.read_at = HEARTBEATS.update(runtime.store, Heartbeat(), step), now
    except (StoreError, Busy, Unreadable) as error:
        emit("warning", f"The heartbeat was not recorded. {error}", logging.WARNING)
        if isinstance(error, StoreError):
            store_failed(runtime, error)


def store_failed(runtime: Runtime, error: StoreError) -> None:
    why = Condition(Reason.STORE_UNAVAILABLE, redact(str(error)))
    runtime.remembered.store_failure = Failure(runtime.clock.now(), why)


def recheck_store(runtime: Runtime) -> None:
    """A full disk can still be read, so only a write shows that a failure is over."""
    failure = runtime.remembered.store_failure
    if failure is None or runtime.clock.now() - failure.at < _STORE_DOUBTED_FOR:
        return
    runtime.remembered.store_failure = None
    # The smallest change that is a write.
    change(runtime, lambda x: replace(x, reconcile_by=(x.reconcile_by or failure.at) + timedelta(seconds=1)), look=True)


def reconciled(runtime: Runtime, *, of_all: bool) -> None:
    now = runtime.clock.now()
    change(runtime, lambda beat: liveness.after_reconciliation(beat, now, of_all=of_all), look=False)


def sweep_failed(runtime: Runtime, why: Condition) -> None:
    change(runtime, lambda beat: liveness.after_failed_sweep(beat, why, runtime.clock.now()), look=False)


def swept(runtime: Runtime, served_as: str, *, scheduled: bool, recovered: bool) -> None:
    now = runtime.clock.now()

    def step(beat: Heartbeat) -> Heartbeat:
        beat = liveness.after_sweep(beat, now, scheduled=scheduled, silence_minutes=runtime.silence_minutes)
        beat = liveness.expecting_reconciliation(beat, now) if scheduled else beat
        # A person's sweep may serve fewer repositories than the deployment does.
        failed = [] if runtime.attended else [incident.scope for incident in liveness.failed_sweeps(beat)]
        names = (scope.removeprefix(sweep_scope("")) for scope in failed if scope != FURTHER_SWEEPS)
        dropped = [sweep_scope(name) for name in names if runtime.has_dropped(name)]
        return liveness.with_incidents(beat, dict.fromkeys([CREDENTIALS, sweep_scope(served_as), *dropped], ()), now)

    change(runtime, step, look=scheduled, afresh=recovered)


def listed(runtime: Runtime, failures: Mapping[str, DispatchError]) -> None:
    """Records which patterns could not be listed, and that the others could."""
    found: dict[str, list[Incident]] = {sweep_scope(pattern): [] for pattern in runtime.patterns}
    for pattern, error in failures.items():
        emit("error", str(error), logging.ERROR, repository=pattern)
        if not isinstance(error, QuotaSpent):
            incident = _trouble(runtime, pattern, error)
            found[incident.scope] = [incident]
            sweep_failed(runtime, Condition(incident.reason, incident.message))
    if found:
        change(runtime, lambda beat: liveness.with_incidents(beat, found, runtime.clock.now()), look=True)


def stopping(runtime: Runtime) -> None:
    now = runtime.clock.now()
    change(runtime, lambda beat: replace(beat, stopped_at=now), look=True)


@contextmanager
def recording_failure(runtime: Runtime, function: Function, name: str) -> Iterator[None]:
    """A repository that was never reached has no record of its own, so a failure is kept in the heartbeat."""
    try:
        yield
    except (Busy, QuotaSpent, StoreError, Unreadable):
        raise
    except Exception as error:
        if function == "sweep" or isinstance(error, CredentialsRefused):
            incident = _trouble(runtime, name, error)
            change(
                runtime, lambda x: liveness.with_incidents(x, {incident.scope: [incident]}, incident.since), look=True
            )
            if function == "sweep":
                sweep_failed(runtime, Condition(incident.reason, incident.message))
        raise


def _trouble(runtime: Runtime, name: str, error: Exception) -> Incident:
    now, said = runtime.clock.now(), redact(str(error))[:500]
    if isinstance(error, CredentialsRefused):
        return Incident(CREDENTIALS, "the dispatcher", Reason.CREDENTIALS_REFUSED, said, now)
    name = runtime.served.get(name.lower(), name)
    if isinstance(error, ServiceError | ConfigError):
        return Incident(sweep_scope(name), name, Reason.REPOSITORY_UNAVAILABLE, f"It cannot be swept. {said}", now)
    cause = said if isinstance(error, DispatchError) else f"That is a bug ({type(error).__name__})."
    return Incident(sweep_scope(name), name, Reason.SWEEP_FAILING, f"Its last sweep failed. {cause}", now)
