"""What holds back an issue that the router would start without approval. Approval overrules each of these."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from agent_dispatch.core.issue.approval import how_to_approve
from agent_dispatch.core.issue.observed import Issue, IssueSummary
from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.model.repository_record import RepositoryRecord
from agent_dispatch.core.policy.dispatch import Policy
from agent_dispatch.core.reasons import Condition, Reason, clock_time


def is_passed_over(issue: IssueSummary, repository: RepositoryRecord, policy: Policy) -> bool:
    passed_over = repository.scope.passed_over
    if passed_over is None or policy.automatic_queue_label in issue.labels:
        return False
    return issue.created_at < passed_over.before or issue.number <= passed_over.up_to


def original(number: int, twins: Iterable[IssueRecord]) -> int | None:
    """Among the open issues with one text, the one that an agent has, or else an older one."""
    others = [twin for twin in twins if twin.number != number and twin.open]
    started = (twin.number for twin in others if twin.current_attempt)
    older = (twin.number for twin in others if twin.number < number and twin.rivals.duplicate_of is None)
    return min(started, default=None) or min(older, default=None)


def hold(record: IssueRecord, issue: Issue, policy: Policy, now: datetime) -> Condition | None:
    approve = how_to_approve(policy)
    if record.rivals.duplicate_of and policy.automatic_skip_duplicates:
        return Condition(
            Reason.DUPLICATE_ISSUE, f"It has the same title and body as #{record.rivals.duplicate_of}. {approve}."
        )
    changed = max((issue.created_at, *(edit.at for edit in issue.edits)))
    until = changed + timedelta(minutes=policy.automatic_delay_minutes)
    asked_for = record.next_start.retried_at is not None and record.next_start.retried_at >= changed
    if policy.automatic_delay_minutes and now < until and not asked_for:
        message = f"It waits until {clock_time(until)}, in case its author is still writing. {approve} to start it now."
        return Condition(Reason.DELAYED, message, until)
    return None
