"""Issues and attempts as the page lists them."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from agent_dispatch.bootstrap.runtime import Runtime
from agent_dispatch.core.admission.gates import DAY
from agent_dispatch.core.attempt.record import AttemptState
from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.render.amounts import cost
from agent_dispatch.core.render.comment import round_lines
from agent_dispatch.core.render.proof import shown_proof
from agent_dispatch.store import queries
from agent_dispatch.store.tables import ATTEMPTS, ISSUES, REPOSITORIES, read_pauses
from agent_dispatch.views.history import Past, pasts_of
from agent_dispatch.views.issues import IssueView, issue_url
from agent_dispatch.views.status import Status, stored_view

#: Of the attempts in the page's period. The figures cover them all.
MOST_ATTEMPTS = 5000


@dataclass(frozen=True, kw_only=True)
class AttemptView(IssueView):
    """Its `state` is how it turned out, once it is over."""

    began_at: datetime
    #: None for the attempt that its issue has now, which is the same thing as that issue's own row.
    id: str | None


@dataclass(frozen=True)
class Board:
    """Each issue of a `Status`, in just one list."""

    #: The newest first. One whose age is not known comes after those of the last day.
    attention: list[IssueView]
    #: Pull requests that wait for a person, the longest first; and those that wait for checks or the agent.
    to_review: list[IssueView]
    not_ready: list[IssueView]
    running: list[IssueView]
    queue: list[IssueView]


def board(status: Status) -> Board:
    under_way = [issue for each in status.repositories for issue in each.under_way]
    under_way.sort(key=lambda issue: issue.review_since or issue.since or status.at)
    pulls = [issue for issue in under_way if issue.state == AttemptState.IN_REVIEW]
    attention = [issue for issue in status.attention if issue.state != AttemptState.IN_REVIEW]
    return Board(
        attention=sorted(attention, key=lambda issue: issue.since or status.at - DAY, reverse=True),
        to_review=[issue for issue in pulls if issue.review_since],
        not_ready=[issue for issue in pulls if not issue.review_since],
        running=[issue for issue in under_way if issue.state != AttemptState.IN_REVIEW],
        queue=sorted((issue for each in status.repositories for issue in each.queue), key=lambda x: x.place or 0),
    )


def issue_views(runtime: Runtime, records: Iterable[IssueRecord]) -> list[IssueView]:
    homes = {home.id: home for home in REPOSITORIES.scan(runtime.store)}
    pauses = read_pauses(runtime.store, runtime.clock.now())
    return [stored_view(runtime, x, homes[x.repository_id], pauses) for x in records if x.repository_id in homes]


def attempt_view(runtime: Runtime, past: Past) -> AttemptView:
    attempt = past.attempt
    return AttemptView(
        repository=past.repository,
        number=past.number,
        title=past.title,
        url=issue_url(runtime, past.repository, past.number),
        state=attempt.state.shown if past.current and past.result != "merged" else past.result,
        reason=attempt.why.reason,
        message=attempt.why.message,
        tier=attempt.grounds.tier,
        lane=past.lane,
        session_url=attempt.session.url if attempt.session else None,
        session_queued=past.current and attempt.session_is_queued,
        pull_requests=attempt.pull_requests,
        proof=shown_proof(attempt),
        cost=cost(past.cost),
        rounds=tuple(round_lines(attempt, past.spend)),
        author=attempt.grounds.author,
        approver=attempt.grounds.approver,
        began_at=attempt.began_at,
        id=None if past.current else attempt.id,
    )


def numbered(runtime: Runtime, number: int) -> tuple[list[IssueView], list[AttemptView]]:
    """All that the store has on issues and pull requests with this number, however old."""
    store = runtime.store
    issues = {
        (record.repository_id, record.number): record
        for field in ("number", "pull_number")
        for record in ISSUES.readable(store, queries.with_number(ISSUES.name, field, number))
    }
    attempts = [
        record
        for each in {number for _, number in issues}
        for record in ATTEMPTS.readable(store, queries.with_number(ATTEMPTS.name, "number", each))
        if (record.repository_id, record.number) in issues
    ]
    pasts = pasts_of(runtime, sorted(attempts, key=lambda record: record.attempt.began_at), issues)
    # An attempt that is done says all that its issue's row would.
    done = {record.attempt.id for record in attempts if record.attempt.state is AttemptState.DONE}
    unsettled = (record for record in issues.values() if not (record.attempt and record.attempt.id in done))
    return issue_views(runtime, unsettled), [attempt_view(runtime, past) for past in reversed(pasts)]
