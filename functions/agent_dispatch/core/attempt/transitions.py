"""The lifecycle of an attempt, as one table. Nothing changes an attempt's state but the functions here."""

from dataclasses import replace
from datetime import datetime
from enum import StrEnum
from typing import Final, Literal

from agent_dispatch.core.attempt.record import Attempt, AttemptState, Transition
from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.reasons import Condition
from agent_dispatch.core.state_table import IllegalTransition, StateTable

_TIMELINE_LENGTH = 50
#: The issue has no attempt, or only one that was rolled back.
WAITING: Final = "waiting"
Phase = AttemptState | Literal["waiting"]


class Trigger(StrEnum):
    ADMITTED = "its turn comes"
    SENDING = "request about to be sent"
    NOT_SENT = "request not sent"
    REFUSED = "request refused"
    REFUSED_REPEATEDLY = "third refusal"
    UNCONFIRMED = "outcome unknown"
    UNSTARTABLE = "no lane can take it"
    SESSION_FOUND = "session confirmed or found"
    SESSION_WORKS = "session works"
    SESSION_STUCK = "session asks, fails, stalls or is missing"
    LIMIT_REACHED = "session waits out a subscription's limit"
    DUPLICATE = "second session found"
    TRANSFERRED = "transferred while an agent had it"
    REVIVED = "cancelled session runs again"
    PULL_REQUEST = "pull request opened"
    PULL_REQUEST_CLOSED = "pull request closed"
    ROUND = "round sent"
    ANSWER = "question answered by a round"
    COMPLETED = "merged, under a completion label"
    CANCELLED = "cancelled or vetoed"
    UNFLAGGED = "label removed from live work"
    RETRIED = "retried"
    ISSUE_CLOSED = "issue closed"
    ISSUE_REOPENED = "issue reopened"
    DISPATCH_LABEL = "dispatch label imported"
    ATTENTION_LABEL = "attention label imported"
    COMPLETION_LABEL = "completion label imported"
    RETIRED = "lane retired"
    RETIRED_IN_REVIEW = "lane retired after delivery"
    SUPERSEDED = "lane retired, and another has the issue"
    RESTORED = "restored from a backup"


_S, _T = AttemptState, Trigger
FOLLOWED = (_S.RUNNING, _S.IN_REVIEW, _S.NEEDS_ATTENTION)
_UNENDED = (_S.RESERVED, _S.STARTING, *FOLLOWED, _S.HELD)

ATTEMPT_TABLE: StateTable[Phase, Trigger] = StateTable(
    "attempt",
    # on_start.py
    ((WAITING,), _T.ADMITTED, _S.RESERVED),
    ((_S.RESERVED,), _T.SENDING, _S.STARTING),
    ((_S.RESERVED, _S.STARTING), _T.NOT_SENT, _S.REJECTED),
    ((_S.STARTING,), _T.REFUSED, _S.REJECTED),
    ((_S.STARTING,), _T.REFUSED_REPEATEDLY, _S.NEEDS_ATTENTION),
    ((_S.STARTING,), _T.UNCONFIRMED, _S.STARTING),
    ((WAITING,), _T.UNSTARTABLE, _S.HELD),
    ((WAITING, _S.RESERVED, _S.STARTING, _S.REJECTED), _T.SESSION_FOUND, _S.RUNNING),
    # on_other_sessions.py
    ((*FOLLOWED, _S.HELD, _S.DONE), _T.DUPLICATE, _S.HELD),
    ((WAITING, _S.RUNNING), _T.TRANSFERRED, _S.HELD),
    # on_session.py, on_pull_request.py
    (FOLLOWED, _T.SESSION_WORKS, _S.RUNNING),
    (FOLLOWED, _T.LIMIT_REACHED, _S.RUNNING),
    ((_S.HELD,), _T.REVIVED, _S.RUNNING),
    ((_S.STARTING, *FOLLOWED), _T.SESSION_STUCK, _S.NEEDS_ATTENTION),
    ((_S.STARTING, *FOLLOWED), _T.PULL_REQUEST, _S.IN_REVIEW),
    (FOLLOWED, _T.PULL_REQUEST_CLOSED, _S.NEEDS_ATTENTION),
    (FOLLOWED, _T.COMPLETED, _S.DONE),
    # on_round.py
    ((_S.IN_REVIEW, _S.NEEDS_ATTENTION, _S.HELD), _T.ROUND, _S.IN_REVIEW),
    ((_S.RUNNING, _S.NEEDS_ATTENTION, _S.HELD), _T.ANSWER, _S.RUNNING),
    # on_command.py
    ((*FOLLOWED, _S.HELD, _S.DONE), _T.CANCELLED, _S.HELD),
    ((_S.NEEDS_ATTENTION, _S.HELD, _S.DONE), _T.UNFLAGGED, _S.RUNNING),
    ((*FOLLOWED, _S.HELD, _S.DONE), _T.RETRIED, WAITING),
    # on_issue.py
    ((*_UNENDED, _S.REJECTED, _S.DONE), _T.ISSUE_CLOSED, _S.DONE),
    ((_S.DONE,), _T.ISSUE_REOPENED, _S.HELD),
    ((WAITING,), _T.DISPATCH_LABEL, _S.RUNNING),
    ((WAITING,), _T.ATTENTION_LABEL, _S.HELD),
    ((WAITING,), _T.COMPLETION_LABEL, _S.DONE),
    # on_retire.py, on_restore.py
    ((WAITING, *_UNENDED), _T.RETIRED, _S.NEEDS_ATTENTION),
    ((WAITING, *_UNENDED), _T.RETIRED_IN_REVIEW, _S.IN_REVIEW),
    ((WAITING, *_UNENDED), _T.SUPERSEDED, WAITING),
    ((_S.RESERVED,), _T.RESTORED, _S.STARTING),
)

Verdict = tuple[Trigger, Condition]


def noted(attempt: Attempt, now: datetime) -> Attempt:
    """Adds its state to its timeline, if that or the state of its running session has changed."""
    running = attempt.session if attempt.state is AttemptState.RUNNING else None
    step = Transition(attempt.state.shown, now, running.state if running else None)
    if attempt.timeline and replace(attempt.timeline[-1], at=now) == step:
        return attempt
    return replace(attempt, timeline=(*attempt.timeline[1 - _TIMELINE_LENGTH :], step))


def _state_after(phase: Phase, trigger: Trigger) -> AttemptState:
    target = ATTEMPT_TABLE.target(phase, trigger)
    if not isinstance(target, AttemptState):
        raise IllegalTransition(f"The lifecycle leaves no attempt on '{trigger}'. This is a bug.")
    return target


def _phase_of(record: IssueRecord) -> Phase:
    return record.current_attempt.state if record.current_attempt else WAITING


def move(attempt: Attempt, trigger: Trigger, why: Condition, now: datetime) -> Attempt:
    return noted(replace(attempt, state=_state_after(attempt.state, trigger), why=why), now)


def new_attempt(record: IssueRecord, attempt_id: str, trigger: Trigger, why: Condition, now: datetime) -> Attempt:
    return noted(Attempt(attempt_id, _state_after(_phase_of(record), trigger), why, now, grounds=record.grounds), now)


def without_attempt(record: IssueRecord, trigger: Trigger) -> IssueRecord:
    if ATTEMPT_TABLE.target(_phase_of(record), trigger) != WAITING:
        raise IllegalTransition(f"The lifecycle ends no attempt on '{trigger}'. This is a bug.")
    return replace(record, attempt=None)
