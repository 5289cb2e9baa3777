"""What a parent allows its steps: whether it is approved, and whether something has stopped it since."""

from dataclasses import replace
from datetime import datetime

from agent_dispatch.core.issue import approval, commands, rival_pulls, start_instructions
from agent_dispatch.core.issue.next_start import Approval
from agent_dispatch.core.issue.observed import Actor, Comment, Issue
from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.parent import campaign, step
from agent_dispatch.core.parent.observed import Brief, Mandate
from agent_dispatch.core.plan import making
from agent_dispatch.core.policy.dispatch import Policy
from agent_dispatch.core.reasons import Condition, Reason
from agent_dispatch.core.render.parent import PARENTS_ATTEMPT
from agent_dispatch.core.text.sanitize import WITHHELD, visible_text

UNSERVED = Mandate(Condition(Reason.NOT_SERVED, "The dispatcher does not serve its repository."))
_UNCONFIRMED = Condition(Reason.PARENT_NOT_APPROVED, "It has just changed, and is read again.")
_CLOSED = Condition(Reason.PARENT_STOPPED, "It is closed, so no more of its steps start.")
_BLOCKED = Condition(Reason.BLOCKED, "It has open blockers, so its steps wait for those to close.")
_HAS_ATTEMPT = Condition(Reason.PARENT_STOPPED, PARENTS_ATTEMPT)
_INTRICATE = Condition(Reason.PARENT_STOPPED, "Its Markdown is too intricate to check for hidden text. Simplify it.")


def _cancels(record: IssueRecord, issue: Issue) -> list[Comment]:
    """Read from the comments, so that one counts before the parent's own sync, and after the loss of the store."""
    # GitHub may call a private member an outsider. Their cancel is stored by the sync that takes it as a command.
    heard = (each for each in issue.comments if each.insider or each.id >= record.inbox.last_command_id)
    return [each for each in heard if commands.verb_of(each) == "cancel" and not issue.was_elsewhere(each.at)]


def people_involved(record: IssueRecord, issue: Issue, policy: Policy) -> list[Actor]:
    cancelling = [each.author for each in _cancels(record, issue)]
    return cancelling + approval.people_involved(issue, policy, record.next_start.approval)


def cancelled_at(record: IssueRecord, issue: Issue, policy: Policy) -> datetime | None:
    times = [each.at for each in _cancels(record, issue) if approval.is_maintainer(each.author, issue, policy)]
    stored = record.as_parent.cancelled_at if record.as_parent else None
    return max(filter(None, (*times, stored)), default=None)


def _stopped_at(record: IssueRecord, issue: Issue, policy: Policy) -> datetime | None:
    event = issue.last_event(policy.queue_label)
    unlabelled_at = event.at if event and not event.added else None
    closed_at = None if issue.open else issue.closed_at
    return max(filter(None, (cancelled_at(record, issue, policy), unlabelled_at, closed_at)), default=None)


def _own_work(record: IssueRecord, issue: Issue, policy: Policy) -> Condition | None:
    """A pull request for the whole of it, such as one from before it was split. Its steps would do that work again."""
    steps = record.as_parent.steps if record.as_parent else ()
    of_steps = {each.progress.pull_request for each in steps if each.progress}
    own = tuple(pull for pull in issue.linked_pulls if pull.url and pull.url not in of_steps)
    issue = replace(issue, linked_pulls=own)
    return rival_pulls.still_open(issue) or rival_pulls.already_merged(record, issue, policy)


def _verdict(record: IssueRecord, issue: Issue, policy: Policy) -> Approval | Condition:
    start = record.next_start.approval
    if not issue.open:
        return _CLOSED
    if record.current_attempt:
        return _HAS_ATTEMPT
    if unmade := making.hold(making.with_plan_in_force(record, issue, policy), issue, policy):
        return unmade
    if start and start.shown:  # `run` approves the one issue that it showed.
        start = None
    if not approval.is_claimed(issue, policy, start) or approval.purpose_of(issue, policy, start) == "plan":
        return Condition(
            Reason.PARENT_NOT_APPROVED,
            f"It has sub-issues, so it goes to no agent itself. {approval.how_to_approve(policy)} to start them.",
        )
    found = approval.approval_of(issue, policy, start)
    if isinstance(found, Condition):
        return found
    if (cancelled := cancelled_at(record, issue, policy)) and found.at <= cancelled:
        message = "It was cancelled, so no more of its steps start. To go on, comment `/agent start`."
        return Condition(Reason.PARENT_STOPPED, message)
    if visible_text(issue.body) == WITHHELD:
        return _INTRICATE
    return _own_work(record, issue, policy) or found


def _hold(issue: Issue, verdict: Approval | Condition, policy: Policy) -> Condition | None:
    if veto := approval.veto(issue.labels, policy):
        return veto
    if issue.open and issue.open_blockers:
        return _BLOCKED
    # Under a parent of its own it keeps its turn. That parent's approval does not reach its steps.
    is_nested = issue.is_step and isinstance(verdict, Approval)
    return step.wait_of(issue, verdict) if is_nested else None


def of(record: IssueRecord, issue: Issue, policy: Policy) -> Mandate:
    verdict = _verdict(record, issue, policy)
    mandate = Mandate(verdict, _hold(issue, verdict, policy), _stopped_at(record, issue, policy))
    if isinstance(verdict, Condition):
        return mandate
    return replace(
        mandate,
        brief=Brief(issue.title, issue.body, tuple(start_instructions.current(record, issue, policy))),
        canaries=campaign.canaries_in(issue.body),
        planned_steps=record.next_start.planned_steps,
    )


def for_steps(record: IssueRecord, issue: Issue, policy: Policy) -> Mandate:
    """The approval must hold now, and the parent's own sync, which waits for its timeline, must have found the same."""
    mandate = of(record, issue, policy)
    confirmed = record.as_parent.approval if record.as_parent else None
    if mandate.approval is None or (confirmed, record.rivals.text_digest) == (mandate.approval, issue.text_digest):
        return mandate
    return replace(mandate, verdict=_UNCONFIRMED, brief=None)
