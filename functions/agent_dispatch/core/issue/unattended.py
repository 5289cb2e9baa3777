"""What holds back an issue that the router would start without approval. Approval overrules each of these."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timedelta

from agent_dispatch.core.issue.approval import how_to_approve
from agent_dispatch.core.issue.observed import Issue, IssueSummary
from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.model.repository_record import JudgedEarlier, RepositoryRecord
from agent_dispatch.core.policy.dispatch import Policy
from agent_dispatch.core.reasons import Condition, Reason, clock_time
from agent_dispatch.core.routing.router import ROUTER_VERSION

#: From so many on, `IssueScan.recent` may be only the first page of what was listed.
_MANY_RECENT = 50


def with_this_router(repository: RepositoryRecord, now: datetime) -> RepositoryRecord:
    """Notes how far the last router had read, so that an upgrade starts nothing that it declined."""
    scan = repository.scan
    if repository.router_version == ROUTER_VERSION:
        return repository
    unknown = scan.since is None or scan.changes or scan.full or len(scan.recent) > _MANY_RECENT
    listed = max(filter(None, (scan.since, scan.full_at, repository.first_seen_at)))
    before = now if unknown else listed + timedelta(seconds=1)  # GitHub's times have no fraction.
    judged = JudgedEarlier(before, max(map(int, scan.recent), default=0))
    return replace(repository, router_version=ROUTER_VERSION, judged_earlier=judged)


def declined_earlier(issue: IssueSummary, repository: RepositoryRecord, policy: Policy) -> bool:
    judged = repository.judged_earlier
    if judged is None or policy.automatic_queue_label in issue.labels:
        return False
    return issue.created_at < judged.before or issue.number <= judged.up_to


def original(number: int, twins: Iterable[IssueRecord]) -> int | None:
    """Among the open issues with one text, the one that an agent has, or else an older one."""
    others = [twin for twin in twins if twin.number != number and twin.open]
    started = (twin.number for twin in others if twin.current_attempt)
    older = (twin.number for twin in others if twin.number < number and twin.duplicate_of is None)
    return min(started, default=None) or min(older, default=None)


def hold(record: IssueRecord, issue: Issue, policy: Policy, now: datetime) -> Condition | None:
    approve = how_to_approve(policy)
    if record.duplicate_of and policy.automatic_skip_duplicates:
        return Condition(
            Reason.DUPLICATE_ISSUE, f"It has the same title and body as #{record.duplicate_of}. {approve}."
        )
    changed = max((issue.created_at, *(edit.at for edit in issue.edits)))
    until = changed + timedelta(minutes=policy.automatic_delay_minutes)
    asked_for = record.retried_at is not None and record.retried_at >= changed
    if policy.automatic_delay_minutes and now < until and not asked_for:
        message = f"It waits until {clock_time(until)}, in case its author is still writing. {approve} to start it now."
        return Condition(Reason.DELAYED, message, until)
    return None
