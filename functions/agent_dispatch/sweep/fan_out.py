"""A schedule's sweep becomes one task for each repository, which is told if it has nothing outstanding."""

from contextlib import suppress
from dataclasses import replace

from agent_dispatch.base.errors import StoreError
from agent_dispatch.bootstrap.runtime import RUN_TIME, Runtime
from agent_dispatch.controller import heartbeat, incidents
from agent_dispatch.controller.discovery import expand
from agent_dispatch.core.model.repository_record import IssueScan
from agent_dispatch.core.monitoring.record import CREDENTIALS, sweep_scope
from agent_dispatch.queue.port import task_for
from agent_dispatch.queue.request import Request
from agent_dispatch.store import queries
from agent_dispatch.store.tables import ISSUES, REPOSITORIES, Unreadable

_CLOCK_SKEW_SECONDS = 60


def fan_out(runtime: Runtime, request: Request) -> None:
    began = runtime.clock.now()
    served, failures = expand(runtime, runtime.asked_for)
    heartbeat.listed(runtime, failures)
    incidents.tell_chat(runtime, [CREDENTIALS, *map(sweep_scope, failures)])
    settled = _settled(runtime, {repository.name.lower() for repository in served})
    for place, repository in list(enumerate(served))[request.after :]:
        now, name = runtime.clock.now(), repository.name.lower()
        if now >= began + RUN_TIME:
            return runtime.queue.add(task_for("sweep", replace(request, after=place), now))
        one = replace(request, repository=name, repository_id=repository.id, after=0, scheduled=True)
        one = replace(one, settled_at=int(began.timestamp()) if name in settled else 0)
        runtime.queue.add(task_for("sweep", one, now))
    return None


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
