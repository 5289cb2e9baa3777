"""Who did what, and what it cost: the history of requests, and the attempts and rounds that followed them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from agent_dispatch.bootstrap.runtime import Runtime
from agent_dispatch.core.attempt.record import Attempt, Grounds
from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.model.control_records import Action, AttemptRecord
from agent_dispatch.core.model.repository_record import RepositoryRecord
from agent_dispatch.core.render.comment import round_causes
from agent_dispatch.core.spend.other_sessions import FURTHER
from agent_dispatch.core.spend.record import SpendEntry
from agent_dispatch.store import queries
from agent_dispatch.store.port import Query, Store
from agent_dispatch.store.tables import ACTIONS, ATTEMPTS, ISSUES
from agent_dispatch.views.selection import concerns, selected

#: `github` is a login that GitHub gave, and `typed` a name from the command line, which anyone can choose.
Identity = Literal["github", "typed", "unknown"]
#: The log's word for a request, where the stored one would mislead.
_ACTIONS = {"start": "approve", "plan": "ask_for_plan", "approve": "approve_plan", "release": "retry"}
_APPROVING = ("approve", "ask_for_plan", "approve_plan")
_BATCH = 300


@dataclass(frozen=True)
class Entry:
    at: datetime
    #: None, and no identity, where the dispatcher acted by itself.
    by: str | None
    identity: Identity | None
    action: str
    subject: str
    repository: str | None = None
    issue: int | None = None
    title: str | None = None
    #: These five are set on a `start` or a `round`. No cost is given twice, so the column can be added up.
    lane: str | None = None
    attempt: str | None = None
    spend: float | None = None
    spend_unit: str | None = None
    tokens: int | None = None
    refused: bool = False
    outcome: str = ""


def entries(runtime: Runtime, since: datetime, only: str | None = None) -> list[Entry]:
    """Oldest first. It writes nothing and calls no service."""
    store, homes = runtime.store, {record.id: record for record in selected(runtime, only)}
    attempts = [x for x in ATTEMPTS.readable(store, queries.all_starts(since)) if x.repository_id in homes]
    queued = [x for x in ISSUES.readable(store, Query(ISSUES.name, (("queued_at", ">=", since),))) if x.queue]
    asked = _requests(store, ACTIONS.readable(store, queries.actions_taken(since)), homes.values(), only)
    approvals = [_approval(homes[x.repository_id], x, x.attempt.grounds) for x in attempts]
    approvals += [_approval(homes[x.repository_id], x, x.grounds) for x in queued if x.repository_id in homes]
    work = [_work(homes[x.repository_id], x, spent) for x in attempts for spent in x.spend]
    # A retry stands on the approval that came before it, and `/agent start` is among the requests already.
    first = {(x.subject, x.by): x for x in sorted(filter(None, approvals), key=lambda x: x.at, reverse=True)}
    by_command = {(x.subject, x.by) for x in asked if x.action in _APPROVING and not x.refused}
    found = [*(entry for key, entry in first.items() if key not in by_command), *asked, *work]
    return sorted((entry for entry in found if entry.at >= since), key=lambda entry: entry.at)


def _on_issue(entry: Entry, home: RepositoryRecord, number: int, title: str | None) -> Entry:
    return replace(entry, subject=f"{home.name}#{number}", repository=home.name, issue=number, title=title)


def _approval(home: RepositoryRecord, record: AttemptRecord | IssueRecord, of: Grounds) -> Entry | None:
    if not (of.approved and of.queued_at) or of.retried_by:
        return None
    entry = Entry(of.queued_at, of.approver, "github" if of.approver else None, "approve", "")
    outcome = "It was queued." if of.approver else "A trusted bot approved it."
    return _on_issue(replace(entry, outcome=outcome), home, record.number, record.title)


def _work(home: RepositoryRecord, record: AttemptRecord, spent: SpendEntry) -> Entry:
    entry = Entry(spent.started_at or spent.began_at, None, None, "start", "", lane=spent.lane.name)
    entry = replace(entry, attempt=spent.attempt_id, spend_unit=spent.unit, tokens=spent.tokens)
    entry = _on_issue(replace(entry, spend=spent.amount and round(spent.amount, 6)), home, record.number, record.title)
    if spent.round and spent.round.startswith(FURTHER):
        return replace(entry, outcome="A further session of the issue, beside its attempt's own.")
    return _round(entry, record.attempt, spent.round) if spent.round else _start(entry, record.attempt)


def _start(entry: Entry, attempt: Attempt) -> Entry:
    grounds = attempt.grounds
    by = grounds.retried_by or grounds.approver
    identity: Identity | None = "typed" if grounds.retry_typed else "github" if by else None
    merged = any(pull.state == "merged" for pull in attempt.pull_requests)
    outcome = "Its pull request was merged." if merged else attempt.why.message
    # Without `opened_at`, it is not known by which route it came.
    if grounds.opened_at and not (grounds.approved or grounds.retried_by):
        outcome = f"It started unattended, for its author. {outcome}"
    return replace(entry, by=by, identity=identity, outcome=outcome)


def _round(entry: Entry, attempt: Attempt, name: str) -> Entry:
    round_ = next((each for each in attempt.follow_up.rounds if each.id == name), None)
    if round_ is None:
        return replace(entry, action="round", outcome="An earlier round. Only its cost is kept.")
    outcome = f"Round {round_.number}, for {round_causes(round_)}: {round_.state}."
    by = ", ".join(round_.by) or None
    return replace(entry, action="round", by=by, identity="github" if by else None, outcome=outcome)


def _requests(store: Store, actions: list[Action], homes: Iterable[RepositoryRecord], only: str | None) -> list[Entry]:
    homes = list(homes)
    named = {name.lower(): x for x in homes for name in x.names} | {x.name.lower(): x for x in homes}
    placed = [(action, *action.subject.lower().partition("#")[::2]) for action in actions]
    issues = sorted({(named[name].id, int(number)) for _, name, number in placed if name in named and number})
    batches = (ISSUES.documents(store, issues[at : at + _BATCH]) for at in range(0, len(issues), _BATCH))
    titles = {(x.repository_id, x.number): x.title for batch in batches for x in ISSUES.decode_valid(batch)[0]}
    found = []
    for action, name, number in placed:
        entry, home = _request(action), named.get(name)
        if home and number:
            found.append(_on_issue(entry, home, int(number), titles.get((home.id, int(number)))))
        elif home or concerns(action.subject, only):
            found.append(replace(entry, repository=home.name if home else None))
    return found


def _request(action: Action) -> Entry:
    identity: Identity = action.identity or "unknown"
    outcome = f"By removing the label. {action.outcome}" if action.verb == "release" else action.outcome
    verb = _ACTIONS.get(action.verb, action.verb)
    return Entry(action.at, action.by, identity, verb, action.subject, refused=action.refused, outcome=outcome)
