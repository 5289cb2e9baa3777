"""Pull requests that may have done an issue's work already."""

from agent_dispatch.core.issue import approval
from agent_dispatch.core.issue.next_start import Approval
from agent_dispatch.core.issue.observed import Issue
from agent_dispatch.core.issue.record import IssueRecord, Merge
from agent_dispatch.core.policy.dispatch import Policy
from agent_dispatch.core.reasons import Condition, Reason


def still_open(issue: Issue) -> Condition | None:
    if rival := issue.first_open_pull:
        return Condition(Reason.HAS_PULL_REQUEST, f"An open pull request already closes it: {rival.named}")
    return None


def already_merged(record: IssueRecord, issue: Issue, policy: Policy) -> Condition | None:
    """A merge that leaves the issue open may have resolved it, so what was approved before it must be approved anew."""
    merges = [Merge(pull.url, pull.merged_at) for pull in issue.linked_pulls if pull.url and pull.merged_at]
    last = max(filter(None, (*merges, record.rivals.merged_pull)), key=lambda merge: merge.at, default=None)
    label = policy.queue_label
    found = approval.approval_of(issue, policy, record.next_start.approval)
    approved = found if isinstance(found, Approval) else None
    if last is None or any(at and at >= last.at for at in (approved and approved.at, record.next_start.retried_at)):
        return None
    how = f"remove `{label}` and add it again" if label in issue.labels else f"add `{label}`"
    return Condition(Reason.ALREADY_MERGED, f"A pull request for it was merged: {last.url} If work remains, {how}.")
