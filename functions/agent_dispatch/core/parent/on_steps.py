"""What its steps do to a parent's record, and which of them it calls.

A step decides for itself whether it starts. The parent only calls one whose record disagrees with what it sees.
"""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

from agent_dispatch.core.issue import approval
from agent_dispatch.core.issue.observed import Issue
from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.parent import campaign, order
from agent_dispatch.core.parent import mandate as mandates
from agent_dispatch.core.parent.observed import Mandate, Steps, SubIssue
from agent_dispatch.core.parent.record import IssueRef, Key, Parent, Progress, Step, StepState
from agent_dispatch.core.policy.dispatch import Policy
from agent_dispatch.core.reasons import Condition, Reason, Trait
from agent_dispatch.core.render.parent import summary

#: A step that has not answered a call is called again after this.
_CALL_PATIENCE = timedelta(minutes=5)
_UNSERVED = "The dispatcher does not serve its repository. Name that in the policy, or remove the step."
_NO_STEPS_YET = Condition(
    Reason.PARENT_STOPPED, "It is a campaign with no sub-issues. To make them, run `agent-dispatch campaign` again."
)
UNREAD = Condition(Reason.PARENT_STOPPED, "It has sub-issues, and is about to be read again with them.")


def _is_out_of_date(progress: Progress | None, wait: Condition | None, mandate: Mandate) -> bool:
    """A step that has to wait needs no record."""
    if progress is None:
        return wait is None
    if progress.has_attempt:
        return progress.approvals is None
    awaits_turn = progress.why.reason.has(Trait.AWAITS_TURN)
    if wait:
        return progress.state is StepState.QUEUED or (awaits_turn and progress.why != wait)
    approved_at = mandate.approval.at if mandate.approval else None
    return awaits_turn or progress.approvals is None or progress.approvals.parents != approved_at


class _Row(NamedTuple):
    state: StepState
    note: str = ""
    must_call: bool = False


def _row(step: SubIssue, steps: Steps, mandate: Mandate, in_turn: Condition | None) -> _Row:
    progress = steps.progress.get(step.key)
    if over := order.outcome(step, steps):
        return _Row(over)
    if step.repository_id in steps.unserved:
        return _Row(StepState.NEEDS_PERSON, _UNSERVED)
    wait = in_turn or order.held_by_parent(step, steps, mandate, progress.own_approval_at if progress else None)
    must_call = _is_out_of_date(progress, wait, mandate)
    if progress and progress.has_attempt:
        reported = _as_reported(progress)
        return reported._replace(must_call=must_call or reported.must_call)
    if wait:
        state = StepState.NEEDS_PERSON if wait.reason.has(Trait.NEEDS_PERSON) else StepState.WAITING
        return _Row(state, wait.message, must_call)
    if progress is None or must_call:
        return _Row(StepState.QUEUED, must_call=True)
    return _as_reported(progress)


def _as_reported(progress: Progress) -> _Row:
    if progress.state is StepState.DONE:  # GitHub shows it open.
        return _Row(StepState.WAITING, must_call=True)
    return _Row(progress.state, "" if progress.state.is_moving else progress.why.message)


def _steps(before: Parent, steps: Steps, mandate: Mandate, now: datetime) -> Iterator[Step]:
    turns, calls = order.turns(steps, mandate), {step.key: step.called_at for step in before.steps}
    for step in steps.listed:
        state, note, must_call = _row(step, steps, mandate, turns.get(step.key))
        last_call = calls.get(step.key)
        called_at = last_call if last_call and now - last_call < _CALL_PATIENCE else now
        named = (step.repository_id, step.repository, step.number, step.title, step.private)
        yield Step(*named, state, note, steps.progress.get(step.key), called_at if must_call else None)


def _standing(parent: Parent, steps: Steps, mandate: Mandate) -> Condition:
    if isinstance(mandate.verdict, Condition):
        return mandate.verdict
    if parent.is_finished:
        return Condition(Reason.STEPS_DONE, summary(parent))
    if mandate.hold:
        return mandate.hold
    needy = {step.key for step in parent.steps if step.state is StepState.NEEDS_PERSON}
    if any(canary.key in needy for canary in order.canaries(steps, mandate.canaries) or ()):
        return Condition(Reason.STEPS_STUCK, f"A canary has failed, and holds the rest. {summary(parent)}")
    only_unseen_are_left = all(step.state.is_over for step in parent.steps)
    if (needy or only_unseen_are_left) and not any(step.state.is_moving for step in parent.steps):
        return Condition(Reason.STEPS_STUCK, f"No step can go on without a person. {summary(parent)}")
    return Condition(Reason.STEPS_UNDER_WAY, summary(parent))


def _emptied(record: IssueRecord, issue: Issue, policy: Policy) -> IssueRecord:
    """An approval that was meant for its steps does not send it to an agent when they have been taken away."""
    before, given = record.as_parent, approval.latest(issue, policy, record.next_start.approval)
    if before is None:
        return record
    emptied_at = issue.read_at if before.steps or before.unseen else before.cancelled_at
    if given is None or emptied_at is None or given.at > emptied_at:
        return replace(record, as_parent=None)
    message = "Its sub-issues have been removed. To send it to an agent itself, comment `/agent start`."
    return _with(record, Parent(cancelled_at=emptied_at), Condition(Reason.PARENT_STOPPED, message))


def _with(record: IssueRecord, parent: Parent, why: Condition) -> IssueRecord:
    return replace(record, as_parent=parent, standing=why if record.open else record.standing)


def follow(record: IssueRecord, issue: Issue, policy: Policy, now: datetime) -> IssueRecord:
    """For any issue. Afterwards `as_parent` says whether it is a parent, whose standing is then set."""
    before, steps = record.as_parent or Parent(), issue.steps
    if not issue.sub_issue_count:
        is_campaign = not issue.is_step and campaign.canaries_in(issue.body) is not None
        return _with(record, Parent(), _NO_STEPS_YET) if is_campaign else _emptied(record, issue, policy)
    if steps is None:
        return _with(record, before, UNREAD)
    mandate = mandates.of(record, issue, policy)
    parent = Parent(
        private=steps.parent.private,
        approval=mandate.approval,
        cancelled_at=mandates.cancelled_at(record, issue, policy),
        canaries=mandate.canaries if mandate.approval else before.canaries,
        steps=tuple(_steps(before, steps, mandate, now)),
        unseen=steps.unseen,
    )
    record = _with(record, parent, _standing(parent, steps, mandate))
    if record.current_attempt or not record.open:
        return record
    given = mandate.approval
    approver = given.actor.login if given and not given.actor.bot else None
    return record.with_grounds(approved=given is not None, approver=approver)


def calls(before: IssueRecord, after: IssueRecord) -> Iterator[IssueRef]:
    """Those that this decision calls. One that has left the parent hears of that too."""
    earlier = {step.key: step for step in (before.as_parent.steps if before.as_parent else ())}
    for step in after.as_parent.steps if after.as_parent else ():
        known = earlier.pop(step.key, None)
        if step.called_at and (known is None or known.called_at != step.called_at):
            yield step
    yield from (step for step in earlier.values() if _still_waits(step))


def _still_waits(step: Step) -> bool:
    return step.progress is not None and not step.progress.has_attempt and not step.state.is_over


def hear(record: IssueRecord, key: Key, progress: Progress) -> IssueRecord:
    """Takes a step's report. The parent is marked for a look if that could move anything, or change its table."""
    parent = record.as_parent
    if parent and any(step.key == key and step.progress == progress for step in parent.steps):
        return record
    if parent:
        rows = (replace(step, progress=progress, called_at=None) if step.key == key else step for step in parent.steps)
        record = replace(record, as_parent=replace(parent, steps=tuple(rows)))
    if parent and record.view.comment_id is not None:
        record = record.mark_dirty()  # The look that follows finds the row changed already.
    is_shown = parent is not None and (parent.is_followed or record.view.comment_id is not None)
    return replace(record, todo="look") if is_shown or progress.waits_though_approved else record


def cancel(record: IssueRecord, now: datetime) -> IssueRecord:
    """For an operator's cancel. A comment's is read from the comment, which has GitHub's time."""
    return replace(record, as_parent=record.as_parent and replace(record.as_parent, cancelled_at=now))
