"""Whether `run` may take an issue, what it must show first, and when its work is over."""

from collections.abc import Sequence
from dataclasses import replace
from enum import Enum, auto
from typing import NamedTuple

from agent_dispatch.core.attempt.record import Attempt, AttemptState
from agent_dispatch.core.claim import issue_claims
from agent_dispatch.core.issue.next_start import Approval
from agent_dispatch.core.issue.observed import Actor, Issue, Rights
from agent_dispatch.core.issue.prompt_comment import PromptComment
from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.policy.dispatch import Policy
from agent_dispatch.core.pull_request.record import PullState
from agent_dispatch.core.reasons import Condition, Reason
from agent_dispatch.core.text.sanitize import visible_line, visible_text


class OutsidersText(NamedTuple):
    #: Such as "mona wrote the issue".
    origin: str
    #: As the agent is sent it.
    text: str


class Outlook(Enum):
    UNDER_WAY = auto()
    READY = auto()
    NEEDS_A_PERSON = auto()


def begun_by_run(record: IssueRecord) -> Attempt | None:
    attempt = record.current_attempt
    return attempt if attempt and attempt.grounds.by_run and attempt.lane else None


def _writers(issue: Issue) -> list[Actor]:
    return list(dict.fromkeys([issue.author, *(edit.actor for edit in issue.edits)]))


def people_involved(issue: Issue) -> list[Actor]:
    """Those whose rights the decisions in this module depend on."""
    return _writers(issue) + issue_claims.people_claiming(issue)


def objection(record: IssueRecord, issue: Issue, name: str, policy: Policy) -> Condition | None:
    """What must be ruled out before the issue is synced. `name` is our store's."""
    if attempt := begun_by_run(record):
        was_handed_on = attempt.is_quarantined and not issue_claims.own(issue, name)
        return _taken_elsewhere(issue, name, [policy.dispatch_label]) if was_handed_on else None
    if not issue.open:
        return Condition(Reason.ISSUE_CLOSED, "The issue is closed. Reopen it first.")
    if record.current_attempt:
        return _with_the_dispatcher(record)
    return _taken_elsewhere(issue, name, () if record.view.clearing else policy.state_labels)


def _with_the_dispatcher(record: IssueRecord) -> Condition:
    message = f"The dispatcher has it already. {record.why.message}"
    if not record.holds_review:
        message += f" To start afresh, first run `agent-dispatch retry {record.repository}#{record.number}`."
    return replace(record.why, message=message)


def _taken_elsewhere(issue: Issue, name: str, state_labels: Sequence[str]) -> Condition | None:
    if why := issue_claims.by_another(issue, name):
        return why
    if labels := issue.labels.among(state_labels):
        message = f"It carries `{labels[0]}`, so another dispatcher has it. If that work is over, remove the label."
        return Condition(Reason.OTHER_DISPATCHER, message)
    return None


def outsiders_texts(issue: Issue, remarks: Sequence[PromptComment]) -> list[OutsidersText]:
    texts = []
    outsiders = [who.login for who in _writers(issue) if not issue.has_rights(who, Rights.TRIAGE)]
    if outsiders or issue.edits_known_from:
        origin = f"{', '.join(outsiders) or 'Many people'} wrote or edited the issue"
        texts.append(OutsidersText(origin, f"{visible_line(issue.title)}\n\n{visible_text(issue.body)}"))
    sent = (remark for remark in remarks if remark.left_out is None and not remark.by_maintainer)
    return texts + [OutsidersText(f"{remark.comment.author.login} commented", remark.text) for remark in sent]


def approved(record: IssueRecord, approval: Approval) -> IssueRecord:
    return record if record.current_attempt else record.with_next_start(approval=approval)


def withdrawn(record: IssueRecord, approval: Approval) -> IssueRecord:
    """A sweep then judges the issue afresh."""
    if record.current_attempt or record.next_start.approval != approval:
        return record
    standing = Condition(Reason.NOT_QUEUED, "`agent-dispatch run` did not start it.")
    record = record.with_next_start(approval=None).with_grounds(by_run=False, approved=False)
    return replace(record, standing=standing, queue=None, todo="look")


def why_not_started(record: IssueRecord, verdict: Approval | Condition, obstacles: Sequence[Condition]) -> Condition:
    """`verdict` is on the issue's approval, and `obstacles` are what admission met."""
    if record.current_attempt:
        return _with_the_dispatcher(record)
    if record.as_parent:
        steps = [f"{step.repository}#{step.number}" for step in record.as_parent.steps if not step.state.is_over]
        advice = f" Run one of them, such as {steps[0]}." if steps else ""
        return replace(record.standing, message=f"It has sub-issues, and they are the work.{advice}")
    if isinstance(verdict, Condition):
        return verdict
    if record.queue and not record.grounds.by_run:
        return replace(record.standing, message=f"The dispatcher has it now. {record.standing.message}")
    return obstacles[0] if record.queue and obstacles else record.standing


def is_over(issue: Issue | None) -> bool:
    return issue is None or not issue.open or any(pull.state == "merged" for pull in issue.linked_pulls)


def outlook(record: IssueRecord) -> Outlook:
    attempt = begun_by_run(record)
    if attempt is None:
        return Outlook.NEEDS_A_PERSON
    if attempt.state is AttemptState.DONE:
        was_merged = any(pull.state == "merged" for pull in attempt.pull_requests)
        return Outlook.READY if was_merged else Outlook.NEEDS_A_PERSON
    if record.request or attempt.follow_up.live or attempt.follow_up.due_at:
        return Outlook.UNDER_WAY
    if attempt.why.reason is Reason.SESSION_STALLED:  # As after the machine has slept. It has a time limit of its own.
        return Outlook.UNDER_WAY
    if attempt.is_quarantined or attempt.followed_pull.state is PullState.STUCK:
        return Outlook.NEEDS_A_PERSON
    is_ready = attempt.followed_pull.state in (PullState.READY, PullState.UNCHECKED)
    return Outlook.READY if is_ready else Outlook.UNDER_WAY
