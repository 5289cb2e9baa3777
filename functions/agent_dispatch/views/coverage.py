"""Which attempts `stats` covers, and what it could not cover."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from agent_dispatch.bootstrap.runtime import Runtime
from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.reasons import clock_time
from agent_dispatch.store import queries
from agent_dispatch.store.opening import store_url
from agent_dispatch.store.tables import ATTEMPTS, HISTORY_KEPT
from agent_dispatch.views.history import Past, issues_at, pasts_of, unended
from agent_dispatch.views.selection import selected

_LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Coverage:
    since: datetime
    #: None where the period goes on.
    until: datetime | None
    at: datetime
    #: The attempts that began in it, oldest first.
    pasts: list[Past]
    remarks: tuple[str, ...] = ()


def coverage(runtime: Runtime, since: datetime, until: datetime | None = None, only: str | None = None) -> Coverage:
    """Repositories that are archived, or no longer served, count like the rest."""
    records, unreadable = ATTEMPTS.decode_valid(runtime.store.query(queries.attempts_begun(since)))
    # Later attempts are read too, since they tell when an earlier one was replaced.
    pasts = pasts_of(runtime, records, issues_at(runtime.store, unended(records)))
    if until:
        pasts = [past for past in pasts if past.attempt.began_at < until]
    if only:
        names = {repository.name for repository in selected(runtime, only)}
        pasts = [past for past in pasts if past.repository in names]
    return Coverage(since, until, runtime.clock.now(), pasts, tuple(_gaps(runtime, since, len(unreadable))))


def of_parent(runtime: Runtime, parent: IssueRecord, since: datetime | None, until: datetime | None) -> Coverage:
    """Its own attempts, such as for a plan, and those of the steps that it has now. By default, all of them."""
    family, unread = {(parent.repository_id, parent.number): parent}, [parent]
    while unread:  # Steps can have steps.
        steps = {step.key for each in unread if each.as_parent for step in each.as_parent.steps}
        found = issues_at(runtime.store, steps - family.keys())
        family, unread = family | found, list(found.values())
    opened = (record.grounds.opened_at for record in family.values())
    covered = coverage(runtime, since or min(filter(None, opened), default=_LONG_AGO), until)
    names = {home.id: home.name for home in selected(runtime, None)}
    wanted = {(names.get(each.repository_id, each.repository), each.number) for each in family.values()}
    return replace(covered, pasts=[past for past in covered.pasts if (past.repository, past.number) in wanted])


def _gaps(runtime: Runtime, since: datetime, unreadable: int) -> Iterator[str]:
    oldest = runtime.clock.now() - HISTORY_KEPT
    if since.date() < oldest.date() and store_url(runtime.connections.settings).lower().startswith("firestore:"):
        yield (
            f"Firestore deletes attempts after {HISTORY_KEPT.days} days, so those begun before {clock_time(oldest)} "
            "may be missing. A backup from that time, restored to SQLite, has them."
        )
    if unreadable:
        yield f"{unreadable} stored attempt(s) cannot be read, and are left out. `agent-dispatch doctor` names them."
