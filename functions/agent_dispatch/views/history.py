"""Attempts over time: the stays in each state, and how each attempt turned out."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from typing import Literal

from agent_dispatch.bootstrap.runtime import Runtime
from agent_dispatch.core.attempt.record import IN_FLIGHT, Attempt, AttemptState, LaneRef, Transition
from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.model.control_records import AttemptRecord
from agent_dispatch.core.parent.campaign import nothing_to_change
from agent_dispatch.core.policy.dispatch import Policy
from agent_dispatch.core.reasons import Reason, Trait
from agent_dispatch.core.spend.record import Cost, SpendEntry
from agent_dispatch.store.port import Reader
from agent_dispatch.store.tables import ISSUES, REPOSITORIES
from agent_dispatch.views import stored

_BATCH = 300
_ENDED = (AttemptState.DONE, AttemptState.REJECTED)

#: The repository's id and the issue's number.
IssueKey = tuple[int, int]
#: `unmerged` ended without a merged pull request. `not_started` has no session and was refused, or never sent.
#: `planned` was asked only for a plan, so it has a cost and no part in the merge rate. Nor has `unchanged`, whose
#: agent found nothing to change.
Result = Literal["merged", "unmerged", "open", "planned", "unchanged", "not_started"]
#: The attempts whose cost is shared among the merges.
PAID_FOR_MERGES: tuple[Result, ...] = ("merged", "unmerged", "planned", "unchanged")


@dataclass(frozen=True)
class Stay:
    step: Transition
    #: None if it goes on, or if its end was not recorded.
    until: datetime | None


@dataclass(frozen=True)
class Past:
    """One attempt, with what its own record does not say."""

    repository: str
    number: int
    title: str
    attempt: Attempt
    policy: Policy
    #: The name that its lane has now.
    lane: str | None
    #: It has not ended, and no retry has replaced it.
    current: bool
    stays: tuple[Stay, ...]
    spend: tuple[SpendEntry, ...]

    @property
    def cost(self) -> Cost:
        return Cost.of(self.spend)

    @property
    def result(self) -> Result:
        attempt = self.attempt
        if any(pull.state == "merged" for pull in attempt.pull_requests):
            return "merged"
        if attempt.is_planning and (attempt.started_at or attempt.session):
            return "planned"
        if self.current and (attempt.state in IN_FLIGHT or attempt.is_alive or _can_go_on(attempt)):
            return "open"
        if attempt.state is AttemptState.DONE and nothing_to_change(attempt):
            return "unchanged"
        return "unmerged" if attempt.started_at or attempt.session else "not_started"


def _can_go_on(attempt: Attempt) -> bool:
    """Its session is over, and has not failed: it waits for an answer, for a limit to reset, or to be published."""
    reason = attempt.why.reason
    return reason.has(Trait.ASKS) or reason in (Reason.USAGE_LIMIT, Reason.NOT_PUBLISHED)


def unended(records: Iterable[AttemptRecord]) -> set[IssueKey]:
    """A retry leaves the old attempt's record as it stood, so only its issue can tell that it is over."""
    return {(record.repository_id, record.number) for record in records if record.attempt.state not in _ENDED}


def issues_at(reader: Reader, keys: Iterable[IssueKey]) -> dict[IssueKey, IssueRecord]:
    wanted = list(keys)
    batches = (wanted[start : start + _BATCH] for start in range(0, len(wanted), _BATCH))
    found = (issue for batch in batches for issue in ISSUES.decode_valid(ISSUES.documents(reader, batch))[0])
    return {(issue.repository_id, issue.number): issue for issue in found}


def pasts_of(runtime: Runtime, records: list[AttemptRecord], issues: Mapping[IssueKey, IssueRecord]) -> list[Past]:
    """`records` are oldest first, and `issues` has at least those of the unended."""
    repositories = {repository.id: repository for repository in REPOSITORIES.scan(runtime.store)}
    pasts, requeued = [], {key: issue.grounds.queued_at for key, issue in issues.items()}
    for record in reversed(records):
        key, attempt = (record.repository_id, record.number), record.attempt
        home = repositories.get(record.repository_id)
        current = is_current(record, issues)
        pasts.append(
            Past(
                home.name if home else record.repository,
                record.number,
                record.title,
                attempt,
                stored.policy_of(runtime, home) if home else runtime.policies.dispatch,
                _name_now(attempt.lane, runtime.policies.dispatch) if attempt.lane else None,
                current,
                _stays(attempt, None if current else requeued.get(key)),
                record.spend,
            )
        )
        requeued[key] = attempt.grounds.queued_at or attempt.began_at
    return pasts[::-1]


def _name_now(lane: LaneRef, policy: Policy) -> str:
    names = [other.name for other in policy.lanes if other.account == lane.account]
    return names[0] if names and lane.name not in names else lane.name


def is_current(record: AttemptRecord, issues: Mapping[IssueKey, IssueRecord]) -> bool:
    issue = issues.get((record.repository_id, record.number))
    claim = issue.current_attempt if issue else None
    return claim is not None and claim.id == record.attempt.id and claim.state not in _ENDED


def _stays(attempt: Attempt, replaced_at: datetime | None) -> tuple[Stay, ...]:
    stays = [Stay(step, following.at) for step, following in pairwise(attempt.timeline)]
    for last in attempt.timeline[-1:]:
        stays.append(Stay(last, replaced_at if replaced_at and replaced_at >= last.at else None))
    return tuple(stay for stay in stays if stay.step.state not in _ENDED)
