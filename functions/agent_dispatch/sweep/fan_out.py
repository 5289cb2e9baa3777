"""A schedule's sweep becomes one task for each repository, which is told if it has nothing outstanding."""

import logging
import random
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from agent_dispatch.base.errors import DispatchError, ServiceError, StoreError
from agent_dispatch.base.logs import emit
from agent_dispatch.bootstrap.runtime import RUN_TIME, Runtime
from agent_dispatch.controller import heartbeat, incidents
from agent_dispatch.controller.discovery import expand
from agent_dispatch.core.model.repository_record import IssueScan
from agent_dispatch.core.monitoring import liveness
from agent_dispatch.core.monitoring.record import CREDENTIALS, sweep_scope
from agent_dispatch.github.auth import Repository
from agent_dispatch.github.client import identify
from agent_dispatch.queue.port import task_for
from agent_dispatch.queue.request import Request
from agent_dispatch.store import queries
from agent_dispatch.store.tables import ISSUES, REPOSITORIES, Unreadable

_CLOCK_SKEW_SECONDS = 60
_PROBES = 3


def fan_out(runtime: Runtime, request: Request) -> None:
    began = runtime.clock.now()
    served, failures = expand(runtime, runtime.asked_for)
    heartbeat.listed(runtime, failures)
    incidents.tell_chat(runtime, [CREDENTIALS, *map(sweep_scope, failures)])
    if _is_still_down(runtime, served):
        return None
    settled = _settled(runtime, {repository.name.lower() for repository in served})
    for place, repository in list(enumerate(served))[request.after :]:
        now, name = runtime.clock.now(), repository.name.lower()
        if now >= began + RUN_TIME:
            return runtime.queue.add(task_for("sweep", replace(request, after=place), now))
        one = replace(request, repository=name, repository_id=repository.id, after=0, scheduled=True)
        one = replace(one, settled_at=int(began.timestamp()) if name in settled else 0)
        runtime.queue.add(task_for("sweep", one, now))
    return None


@contextmanager
def unretried_in_outage(runtime: Runtime, request: Request) -> Iterator[None]:
    """A scheduled sweep that fails along with all the others is left to the next schedule, which probes first."""
    try:
        yield
    except ServiceError as error:
        if runtime.attended or not request.scheduled or not liveness.is_outage(runtime.remembered.heartbeat):
            raise
        emit("error", str(error), logging.ERROR, repository=request.repository)


def _is_still_down(runtime: Runtime, served: list[Repository]) -> bool:
    """In an outage a few repositories are asked in place of all, and other ones each time."""
    if not served or not liveness.is_outage(runtime.remembered.heartbeat):
        return False
    chance = random.Random(runtime.clock.now().timestamp())
    return all(_is_down(runtime, each.name) for each in chance.sample(served, min(_PROBES, len(served))))


def _is_down(runtime: Runtime, name: str) -> bool:
    try:
        with incidents.reporting_failure(runtime, "sweep", name):
            identify(runtime.github, name)
    except DispatchError as error:
        emit("error", str(error), logging.ERROR, repository=name)
        return isinstance(error, ServiceError) and not error.permanent
    return False


def _settled(runtime: Runtime, names: set[str]) -> set[str]:
    """Those with nothing outstanding, where finding that out for all takes fewer reads than each would make.

    With 100 repositories, that spares a tenth of a day's reads.
    """
    too_many = len(names) // 3
    query = queries.all_outstanding(too_many)
    with suppress(StoreError, Unreadable):
        if too_many and (count := runtime.store.count(query)) < too_many:
            issues = ISSUES.find(runtime.store, query) if count else []
            busy = REPOSITORIES.get_all(runtime.store, list({(issue.repository_id,) for issue in issues}))
            if len(issues) < too_many:
                return names - {name.lower() for each in busy for name in (each.policy_name, *each.names)}
    return set()


def is_still_settled(scan: IssueScan, settled_at: int) -> bool:
    """The fan-out's word holds unless a listing has had news since. Any other news asks for a sweep of its own."""
    return scan.saved_at is not None and scan.saved_at.timestamp() < settled_at - _CLOCK_SKEW_SECONDS
