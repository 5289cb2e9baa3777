"""What a step tells its parent."""

from collections.abc import Sequence
from dataclasses import replace

from agent_dispatch.core.attempt.record import Attempt, AttemptState
from agent_dispatch.core.issue.approval import IN_FLUX
from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.parent import campaign, step
from agent_dispatch.core.parent.record import IssueRef, ParentKind, Progress, StepState
from agent_dispatch.core.reasons import Condition, Reason, Trait
from agent_dispatch.core.render.comment import digest
from agent_dispatch.core.spend.record import Cost, SpendEntry

#: A hundred of each must fit in one document, and in one comment.
_CHARACTERS = 250
_WAITS = (Trait.AWAITS_TURN, Trait.RECHECKED)


def _state_of_attempt(record: IssueRecord, attempt: Attempt) -> StepState:
    if attempt.state is AttemptState.DONE or not record.open:
        unmerged = StepState.NEEDS_PERSON if record.open else StepState.DONE
        return StepState.MERGED if _has_merged(attempt) else unmerged
    if campaign.is_to_be_closed(record) and not record.backoffs:
        return StepState.RUNNING
    if attempt.is_quarantined or record.is_stuck:
        return StepState.NEEDS_PERSON
    if attempt.state is not AttemptState.IN_REVIEW:
        return StepState.RUNNING
    return StepState.MERGED if _has_merged(attempt) else StepState.IN_REVIEW


def _has_merged(attempt: Attempt) -> bool:
    states = {pull.state for pull in attempt.pull_requests}
    return "merged" in states and "open" not in states


def _state(record: IssueRecord) -> StepState:
    reason = record.standing.reason
    if record.current_attempt:
        return _state_of_attempt(record, record.current_attempt)
    if not record.open:
        return StepState.DONE
    if record.queue:
        return StepState.QUEUED
    if reason in (Reason.STEPS_UNDER_WAY, Reason.MAKING_STEPS):
        return StepState.RUNNING
    ends_by_itself = record.standing == IN_FLUX or any(map(reason.has, _WAITS))
    return StepState.WAITING if ends_by_itself else StepState.NEEDS_PERSON


def _short(text: str) -> str:
    return text if len(text) <= _CHARACTERS else f"{text[:_CHARACTERS]}..."


def of(record: IssueRecord, spend: Sequence[SpendEntry]) -> Progress:
    attempt, words = record.current_attempt, campaign.finding(record)
    pulls = sorted(attempt.pull_requests if attempt else (), key=lambda pull: pull.state == "closed")
    providers = dict.fromkeys(entry.lane.provider for entry in spend)
    costs = (Cost.of(entry for entry in spend if entry.lane.provider == provider) for provider in providers)
    return Progress(
        _state(record),
        Condition(record.why.reason, _short(record.why.message)),
        approvals=record.as_step.approvals if record.as_step else None,
        has_attempt=attempt is not None,
        holds_review=record.holds_review,
        pull_request=pulls[0].url if pulls else None,
        costs=tuple(cost for cost in costs if cost.amount is not None or cost.tokens is not None),
        words=words and _short(words),
    )


def as_read_by(parent: IssueRef, record: IssueRecord) -> Progress:
    return of(replace(record, as_step=step.under(record, parent)), record.spend)


def _digest(record: IssueRecord) -> str:
    """Of what the table shows. While an agent is at work, its reason changes often and is left out."""
    progress = of(record, record.spend)
    return digest(repr(replace(progress, why=Condition(Reason.STARTED, "")) if progress.state.is_moving else progress))


def is_unreported(record: IssueRecord) -> bool:
    known = record.as_step
    return known is not None and known.kind is not ParentKind.UNSERVED and known.reported != _digest(record)


def reported(record: IssueRecord) -> IssueRecord:
    return replace(record, as_step=record.as_step and replace(record.as_step, reported=_digest(record)))
