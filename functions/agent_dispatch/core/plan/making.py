"""From an approved plan of several steps to its sub-issues, which one run at a time makes, in order."""

from dataclasses import replace
from datetime import datetime, timedelta

from agent_dispatch.core.issue import approval
from agent_dispatch.core.issue.next_start import ApprovedPlan
from agent_dispatch.core.issue.observed import Issue
from agent_dispatch.core.issue.record import POSTING_WINDOW, IssueRecord
from agent_dispatch.core.parent.new_issue import NewIssue
from agent_dispatch.core.plan.reading import plan_in
from agent_dispatch.core.policy.dispatch import Policy
from agent_dispatch.core.reasons import Condition, Reason
from agent_dispatch.core.render.plan import step_body, step_title

#: No request is sent later than this after its claim.
SEND_WITHIN = timedelta(minutes=2)
#: A request whose reply was lost may take effect for this long.
_LANDS_WITHIN = timedelta(minutes=1)
#: Far longer than a function can live, so a run that was frozen between its look and its request is gone by then.
_SILENT_CLAIM = timedelta(minutes=15)
_NO_SUB_ISSUES = Condition(
    Reason.NOT_QUEUED,
    "GitHub shows none of its plan's sub-issues. Comment `/agent plan` for a new plan, or `/agent start` for none.",
)


def sub_issue_count(approved: ApprovedPlan | None) -> int:
    """A plan of one step has none."""
    plan = plan_in(approved.text) if approved else None
    return len(plan.steps) if plan and len(plan.steps) > 1 else 0


def with_plan_in_force(record: IssueRecord, issue: Issue, policy: Policy) -> IssueRecord:
    """A plan goes with its approval. A later `/agent start` gives up the sub-issues that are not made yet."""
    plan = record.next_start.plan
    if plan is None:
        return record
    overruled = sub_issue_count(plan) > 0 and record.next_start.approval != plan.approval
    if overruled or not approval.stands(plan.approval, issue, policy):
        return record.with_next_start(plan=None)
    return record


def hold(record: IssueRecord, issue: Issue, policy: Policy) -> Condition | None:
    """While the sub-issues of its plan are not all made."""
    approved = record.next_start.plan
    wanted = sub_issue_count(approved)
    if approved is None or len(approved.made) == wanted or issue.labels.among(policy.vetoes):
        return None
    if isinstance(voided := approval.approval_of(issue, policy, approved.approval), Condition):
        return voided
    so_far = f"{len(approved.made)} of the plan's {wanted} sub-issues"
    if approved.refusal:
        message = f"Only {so_far} could be made, so none starts. {approved.refusal}"
        return Condition(Reason.STEPS_NOT_MADE, f"{message} Mend that, then comment `/agent approve` again.")
    return Condition(Reason.MAKING_STEPS, f"Its plan is approved, and {so_far} are made.")


def bar_to_its_own_start(record: IssueRecord) -> Condition | None:
    """The approval of several steps never starts the issue itself."""
    return _NO_SUB_ISSUES if sub_issue_count(record.next_start.plan) else None


def is_under_way(record: IssueRecord) -> bool:
    return record.open and record.why.reason is Reason.MAKING_STEPS


def _is_held(plan: ApprovedPlan, now: datetime) -> bool:
    if plan.claimed_at is None:
        return False
    return now - plan.failed_at < _LANDS_WITHIN if plan.failed_at else now - plan.claimed_at < _SILENT_CLAIM


def claim(record: IssueRecord, now: datetime) -> IssueRecord | None:
    """None while another run's claim holds."""
    plan = record.next_start.plan
    if plan is None or _is_held(plan, now):
        return None
    return record.with_next_start(plan=replace(plan, claimed_at=now, failed_at=None))


def _claimed(record: IssueRecord, claimed_at: datetime) -> ApprovedPlan | None:
    plan = record.next_start.plan
    return plan if plan and plan.claimed_at == claimed_at else None


def next_sub_issue(record: IssueRecord, claimed_at: datetime, now: datetime) -> NewIssue | None:
    """None once all are made, or the run that claimed them then must leave the rest to the next."""
    approved = _claimed(record, claimed_at)
    if approved is None or not is_under_way(record) or now - claimed_at > POSTING_WINDOW:
        return None
    plan, place = plan_in(approved.text), len(approved.made)
    if plan is None or place == len(plan.steps):
        return None
    body = step_body(plan, place, record.number, approved.approval.actor.login)
    return NewIssue(f"plan-{approved.approval.comment_id}-{place + 1}", step_title(plan, place), body)


def made(record: IssueRecord, claimed_at: datetime, number: int) -> IssueRecord:
    """The last one hands them all to the parent's rules, as approved."""
    plan = _claimed(record, claimed_at)
    if plan is None or number in plan.made:
        return record
    plan = replace(plan, made=(*plan.made, number))
    if len(plan.made) == sub_issue_count(plan):
        record = record.with_next_start(planned_steps=plan.made)
    return record.with_next_start(plan=plan).mark_dirty()


def failed(record: IssueRecord, claimed_at: datetime, now: datetime) -> IssueRecord:
    """That run sends no more, but its last request may still take effect."""
    plan = _claimed(record, claimed_at)
    return record.with_next_start(plan=replace(plan, failed_at=now)).mark_dirty() if plan else record


def released(record: IssueRecord, claimed_at: datetime, refusal: str | None = None) -> IssueRecord:
    """No request of that run is still on its way."""
    plan = _claimed(record, claimed_at)
    if plan is None:
        return record
    return record.with_next_start(plan=replace(plan, claimed_at=None, refusal=refusal)).mark_dirty()
