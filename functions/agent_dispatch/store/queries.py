"""Every query that is made, in one place, so that a test can tie each to an index."""

from collections.abc import Sequence
from datetime import datetime

from agent_dispatch.core.spend.record import LaunchKind
from agent_dispatch.store.port import Filter, Query
from agent_dispatch.store.tables import ACTIONS, ATTEMPTS, ISSUES, NOTIFICATIONS, REPOSITORIES, SESSIONS, SPEND, TURNS

#: Below every rank.
FIRST = -(2**62)


def in_format(collection: str, version: int, limit: int) -> Query:
    return Query(collection, (("format", "==", version),), limit=limit)


def repository_served_as(name: str) -> Query:
    return Query(REPOSITORIES.name, (("served_as", "==", name.lower()),))


def any_outstanding(repository_id: int) -> Query:
    """Empty only if `to_do` and `queued` both are, which it shows in one read."""
    return Query(ISSUES.name, (("repository_id", "==", repository_id), ("outstanding", "==", True)), limit=1)


def all_outstanding(limit: int) -> Query:
    return Query(ISSUES.name, (("outstanding", "==", True),), limit=limit)


def to_do(repository_id: int, kinds: Sequence[str], limit: int) -> Query:
    return Query(ISSUES.name, (("repository_id", "==", repository_id), ("todo", "in", kinds)), ("todo_rank",), limit)


def queued(repository_id: int, queues: Sequence[str], after_rank: int = FIRST, limit: int | None = None) -> Query:
    return Query(
        ISSUES.name,
        (("repository_id", "==", repository_id), ("queue", "in", queues), ("rank", ">", after_rank)),
        ("rank",),
        limit,
    )


#: How closely an issue can be watched, as its document's `watch` has it.
WATCH_LEVELS = ("active", "review", "resting")


def watched(repository_id: int, levels: Sequence[str], after_number: int, limit: int) -> Query:
    return Query(
        ISSUES.name,
        (("repository_id", "==", repository_id), ("watch", "in", levels), ("number", ">", after_number)),
        ("number",),
        limit,
    )


def next_watched_repository(levels: Sequence[str], after_id: int) -> Query:
    """One read for each repository with unsettled attempts, however many it has."""
    return Query(ISSUES.name, (("watch", "in", levels), ("repository_id", ">", after_id)), ("repository_id",), 1)


def open_with_text(repository_id: int, text_digest: str) -> Query:
    return Query(
        ISSUES.name, (("repository_id", "==", repository_id), ("text_digest", "==", text_digest), ("open", "==", True))
    )


def with_closed_pull(repository_id: int) -> Query:
    return Query(
        ISSUES.name, (("repository_id", "==", repository_id), ("reason", "==", "pull_request_closed")), limit=10
    )


def opened_together(repository_id: int, at: datetime) -> Query:
    return Query(ISSUES.name, (("repository_id", "==", repository_id), ("opened_at", "==", at)))


def by_branch(repository_id: int, branch: str) -> Query:
    return Query(ISSUES.name, (("repository_id", "==", repository_id), ("branch", "==", branch)))


def by_pull_request(repository_id: int, number: int) -> Query:
    return Query(ISSUES.name, (("repository_id", "==", repository_id), ("pull_number", "==", number)))


def review_holds(repository_id: int) -> Query:
    return Query(ISSUES.name, (("repository_id", "==", repository_id), ("holds_review", "==", True)))


def lane_holds(account: str) -> Query:
    return Query(ISSUES.name, (("holds_lane", "==", account),))


def live_sessions(account: str, active_since: datetime | None = None) -> Query:
    if active_since is None:
        return Query(SESSIONS.name, (("account", "==", account), ("live", "==", True)))
    return Query(SESSIONS.name, (("account", "==", account), ("live", "==", True), ("active_at", ">", active_since)))


def live_sessions_in(repository_id: int) -> Query:
    return Query(SESSIONS.name, (("repository_id", "==", repository_id), ("live", "==", True)))


def sessions_of_attempt(attempt_id: str) -> Query:
    return Query(SESSIONS.name, (("attempt_id", "==", attempt_id),))


def sessions_marked(subjects: Sequence[str]) -> Query:
    return Query(SESSIONS.name, (("subject", "in", subjects),))


def spend_of_issue(repository_id: int, number: int) -> Query:
    return Query(SPEND.name, (("repository_id", "==", repository_id), ("number", "==", number)))


def _started(scope: Filter, since: datetime, kind: LaunchKind | None) -> Query:
    of_kind: tuple[Filter, ...] = () if kind is None else (("is_round", "==", kind is LaunchKind.ROUND),)
    return Query(SPEND.name, (scope, *of_kind, ("started_at", ">", since)))


def starts(account: str, since: datetime, kind: LaunchKind | None = None) -> Query:
    return _started(("account", "==", account), since, kind)


def charged(account: str, since: datetime) -> Query:
    return Query(SPEND.name, (("account", "==", account), ("charged_at", ">", since)))


def all_starts(since: datetime) -> Query:
    """Attempts that started since then, or had a round."""
    return Query(ATTEMPTS.name, (("last_started_at", ">=", since),))


def starts_in_repository(repository_id: int, since: datetime, kind: LaunchKind | None = None) -> Query:
    return _started(("repository_id", "==", repository_id), since, kind)


def _on(account: str, lane: str | None) -> tuple[Filter, ...]:
    return (("account", "==", account),) if lane is None else (*_on(account, None), ("entry.lane.name", "==", lane))


def spend_on_account(account: str, begun_since: datetime, lane: str | None) -> Query:
    return Query(SPEND.name, (*_on(account, lane), ("began_at", ">=", begun_since)), summed="entry.amount")


def spend_in_repository(repository_id: int, unit: str, begun_since: datetime) -> Query:
    return Query(
        SPEND.name,
        (("repository_id", "==", repository_id), ("entry.unit", "==", unit), ("began_at", ">=", begun_since)),
        summed="entry.amount",
    )


def carried_on_account(account: str, month: datetime) -> Query:
    """The few that began before the month and have cost something in it."""
    return Query(SPEND.name, (("account", "==", account), ("carried_into", "==", month)))


def carried_in_repository(repository_id: int, month: datetime) -> Query:
    return Query(SPEND.name, (("repository_id", "==", repository_id), ("carried_into", "==", month)))


def unpriced(account: str, month: datetime, repository_id: int | None, lane: str | None) -> Query:
    here: tuple[Filter, ...] = () if repository_id is None else (("repository_id", "==", repository_id),)
    return Query(SPEND.name, (*_on(account, lane), *here, ("unpriced_in", "==", month)))


def at_work(account: str, since: datetime) -> Query:
    return Query(SPEND.name, (("account", "==", account), ("at_work_since", ">=", since)))


def latest_priced(account: str, limit: int) -> Query:
    return Query(SPEND.name, (("account", "==", account), ("priced_rank", ">", FIRST)), ("priced_rank",), limit)


def attempts_begun(since: datetime) -> Query:
    return Query(ATTEMPTS.name, (("began_at", ">=", since),), ("began_at",))


def issues_with(field: str, values: Sequence[str]) -> Query:
    return Query(ISSUES.name, ((field, "in", [str(value) for value in values]),))


def issues_opened(since: datetime) -> Query:
    return Query(ISSUES.name, (("opened_at", ">=", since),))


def with_number(collection: str, field: str, number: int) -> Query:
    return Query(collection, ((field, "==", number),))


def actions_taken(since: datetime) -> Query:
    return Query(ACTIONS.name, (("at", ">=", since),), ("at",))


def next_notifications(limit: int) -> Query:
    return Query(NOTIFICATIONS.name, (), ("due_at",), limit)


def line_for(account: str, limit: int) -> Query:
    return Query(TURNS.name, (("account", "==", account),), ("since",), limit)
