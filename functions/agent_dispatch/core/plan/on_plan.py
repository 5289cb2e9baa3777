"""Commands that end a planning attempt or ask for one. Whatever follows is a new attempt, under every gate."""

from dataclasses import replace
from datetime import datetime

from agent_dispatch.core.attempt.record import Attempt, AttemptState
from agent_dispatch.core.issue import approval, start_instructions
from agent_dispatch.core.issue.next_start import MAX_INSTRUCTION_CHARACTERS, Approval, ApprovedPlan, StartInstruction
from agent_dispatch.core.issue.notices import was_told
from agent_dispatch.core.issue.observed import Comment, Issue, Rights
from agent_dispatch.core.issue.on_command import answer, release, unfit, wait
from agent_dispatch.core.issue.record import Command, IssueRecord, Message, OtherSession
from agent_dispatch.core.plan import rules
from agent_dispatch.core.plan.reading import Plan, waiting_plan
from agent_dispatch.core.policy.dispatch import Policy
from agent_dispatch.core.render import news
from agent_dispatch.core.session.observed import WORKING
from agent_dispatch.core.session.on_session import SessionObservation
from agent_dispatch.core.session.transitions import stop_if_alive

_EDITED = (
    "Nothing was done: someone has edited the issue since the planning began. "
    "Read it, then comment `/agent plan` for a new plan, or `/agent start` to go without one."
)
_HAS_SUB_ISSUES = (
    "Nothing was approved: it has been given sub-issues that are not in the plan. "
    "Remove them and approve again, or comment `/agent start` to run those instead."
)
_PLAN_IS_REQUIRED = (
    "Nothing was started: its lane has `require_plan_approval`, and a plan waits. "
    "Comment `/agent approve` to start with it, or `/agent reply TEXT` for another."
)
_NOT_SHOWN = "Nothing was approved: the plan that waits was not shown above your comment. Read it, then approve again."


def carry_out(
    record: IssueRecord, issue: Issue, seen: SessionObservation, policy: Policy, now: datetime
) -> IssueRecord | None:
    """None for a request that is carried out as on any other issue."""
    command, attempt = record.inbox.command, record.current_attempt
    if command is None or command.objection or record.sending or not record.open:
        return None
    if attempt is None:
        return _go_on_making(record, now) if command.verb == "approve" else None
    if command.verb == "approve" and attempt.is_planning:
        return _approve(record, attempt, command, issue, seen, policy, now)
    if command.verb in ("reply", "revise") and attempt.is_planning and attempt.own_pull_request:
        return answer(record, "Nothing was sent. Close its pull request first, which nobody asked for.", now)
    comment = issue.comment(command.comment_id or 0)
    if comment is None or not _is_at_rest(record, attempt, seen):
        return None
    if command.verb in ("reply", "revise") and attempt.is_planning:
        return _correct(record, attempt, command, comment, issue, seen, policy, now)
    if command.verb == "start" and _must_approve_instead(attempt, issue, seen):
        return answer(start_instructions.keep(record, command), _PLAN_IS_REQUIRED, now)
    if command.verb in ("start", "plan") and attempt.is_planning:
        return _start_afresh(record, attempt, command, seen, now)
    if command.verb == "plan" and issue.has_rights(comment.author, Rights.WRITE) and not attempt.is_alive:
        return _start_afresh(record, attempt, command, seen, now)  # They could retry it.
    return None


def _needs_a_plan(seen: SessionObservation) -> bool:
    return seen.lane is not None and rules.plans_first(seen.lane, seen.capabilities)


def _must_approve_instead(attempt: Attempt, issue: Issue, seen: SessionObservation) -> bool:
    """Starting would only pay for another plan. With sub-issues it starts those."""
    return _needs_a_plan(seen) and waiting_plan(attempt) is not None and not issue.sub_issue_count


def _is_at_rest(record: IssueRecord, attempt: Attempt, seen: SessionObservation) -> bool:
    if attempt.state.shown not in (AttemptState.NEEDS_ATTENTION, AttemptState.DONE) or record.awaits_session:
        return False
    if attempt.is_alive and attempt.session and attempt.session.state in WORKING:
        return False
    if any(pull.state == "open" for pull in attempt.pull_requests):
        return False
    return not (seen.problem or seen.doubt or any(other.at_work for other in seen.others if _is_new(record, other.ref)))


def _is_new(record: IssueRecord, other: OtherSession) -> bool:
    return other not in record.sessions.others


def _until_stopped(
    record: IssueRecord, attempt: Attempt, command: Command, seen: SessionObservation, now: datetime
) -> IssueRecord | None:
    """A session that has answered may only be idle, and could be woken beside the next one."""
    if not (attempt.is_alive and seen.capabilities.cancel):
        return None
    stopping = record.with_attempt(stop_if_alive(attempt))
    return wait(stopping, command, "Nothing was done: the planning session has not stopped. Repeat the command.", now)


def _ended(record: IssueRecord, attempt: Attempt, now: datetime) -> IssueRecord:
    if attempt.is_alive and attempt.lane and attempt.session:  # Its lane cannot stop it, and it is no duplicate.
        record = record.with_sessions(others=(*record.sessions.others, OtherSession(attempt.lane, attempt.session.id)))
    return release(record).with_next_start(retried_at=now)


def _start_afresh(
    record: IssueRecord, attempt: Attempt, command: Command, seen: SessionObservation, now: datetime
) -> IssueRecord:
    """Its approval was noted with the command."""
    record = start_instructions.keep(record, command)
    if waiting := _until_stopped(record, attempt, command, seen, now):
        return waiting
    if command.verb == "plan":
        text = "The agent will be asked for a plan."
    elif _needs_a_plan(seen):
        text = "It is approved. Its lane has `require_plan_approval`, so a new plan comes first."
    else:
        text = "It is approved, without the plan."
    return answer(_ended(record, attempt, now), text, now, done=True)


def _correct(
    record: IssueRecord,
    attempt: Attempt,
    command: Command,
    comment: Comment,
    issue: Issue,
    seen: SessionObservation,
    policy: Policy,
    now: datetime,
) -> IssueRecord:
    """Like `/agent plan`, it approves one more planning, which stays on the same lane."""
    if why := unfit(command):
        return answer(record, why, now)
    if len(command.argument) > MAX_INSTRUCTION_CHARACTERS:
        return answer(record, f"Nothing was sent: its text passes {MAX_INSTRUCTION_CHARACTERS:,} characters.", now)
    if not approval.is_unchanged_since(issue, attempt.began_at, policy, record.next_start.approval):
        return answer(record, _EDITED, now)
    if waiting := _until_stopped(record, attempt, command, seen, now):
        return waiting
    correction = StartInstruction(command.by, command.argument, comment.id)
    record = start_instructions.with_more(_ended(record, attempt, now), correction).with_next_start(
        approval=Approval(comment.author, comment.at, comment.id, verb="plan"),
        retry_lane=attempt.lane.name if attempt.lane and attempt.session else None,
    )
    return answer(record, "The agent will plan again, with that and its last answer.", now, done=True)


def _approve(
    record: IssueRecord,
    attempt: Attempt,
    command: Command,
    issue: Issue,
    seen: SessionObservation,
    policy: Policy,
    now: datetime,
) -> IssueRecord:
    plan, comment = waiting_plan(attempt), issue.comment(command.comment_id or 0)
    if plan is None:
        return answer(record, f"No plan is waiting for approval. {attempt.why.message}", now)
    if comment is None:
        return answer(record, "Nothing was approved: write `/agent approve` in a new comment on the issue.", now)
    if issue.sub_issue_count:
        return answer(record, _HAS_SUB_ISSUES, now)
    # Comments are numbered in the order of their writing, so no clock decides what an approver could have seen.
    shown = _comment_showing(plan, attempt, issue)
    if shown is None or comment.id < shown.id:
        return answer(record if shown else _show_again(record, plan, attempt, command, now), _NOT_SHOWN, now)
    if not approval.is_unchanged_since(issue, attempt.began_at, policy, record.next_start.approval):
        return answer(record, _EDITED, now)
    if not _is_at_rest(record, attempt, seen):
        return wait(record, command, f"Nothing was approved: its session may be at work. {seen.problem or ''}", now)
    if waiting := _until_stopped(record, attempt, command, seen, now):
        return waiting
    given = Approval(comment.author, comment.at, comment.id, verb="approve")
    record = _ended(record, attempt, now)
    record = record.with_next_start(approval=given, plan=ApprovedPlan(given, plan.text), last_ending=None)
    follows = "It starts with the plan." if len(plan.steps) == 1 else "Its steps become sub-issues."
    return answer(record, f"The plan is approved. {follows}", now, done=True)


def _comment_showing(plan: Plan, attempt: Attempt, issue: Issue) -> Comment | None:
    """Anyone with write access can edit a comment of ours, which then shows another plan than the one that waits."""
    mark = news.plan(attempt, plan, None).mark
    intact = (each for each in issue.comments if each.ours and not each.edited)
    return next((each for each in intact if each.body.startswith(mark)), None)


def _show_again(record: IssueRecord, plan: Plan, attempt: Attempt, command: Command, now: datetime) -> IssueRecord:
    """If its comment was posted, and has since been edited, deleted or buried."""
    told = news.plan(attempt, plan, command.by)
    is_on_its_way = any(message.text.startswith(told.mark) for message in record.outbox)
    if is_on_its_way or not was_told(record, told.mark):
        return record
    return record.with_message(Message("notice", told.text, now, summary=told.summary))


def _go_on_making(record: IssueRecord, now: datetime) -> IssueRecord | None:
    plan = record.next_start.plan
    if plan is None or plan.refusal is None:
        return None
    record = record.with_next_start(plan=replace(plan, refusal=None, claimed_at=None))
    return answer(record, "The remaining sub-issues are made.", now, done=True)
