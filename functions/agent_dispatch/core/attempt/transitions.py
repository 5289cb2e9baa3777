"""The lifecycle of an attempt, as one table. Nothing changes an attempt's state but the functions here."""

from dataclasses import replace
from datetime import datetime
from enum import StrEnum

from agent_dispatch.core.attempt.record import Attempt, AttemptState, Transition
from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.reasons import Condition, Reason

_TIMELINE_LENGTH = 50


class Phase(StrEnum):
    """The stored states, and two that are not stored as such."""

    #: The issue has no attempt, or only one that was rolled back.
    WAITING = "waiting"
    RESERVED = "reserved"
    STARTING = "starting"
    RUNNING = "running"
    IN_REVIEW = "in_review"
    #: Still followed, so it ends by itself if the session goes on or delivers.
    NEEDS_ATTENTION = "needs_attention"
    #: Stored as `needs_attention`. Only a person ends it.
    HELD = "held"
    REJECTED = "rejected"
    DONE = "done"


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


_P, _T = Phase, Trigger
FOLLOWED = (_P.RUNNING, _P.IN_REVIEW, _P.NEEDS_ATTENTION)
_UNENDED = (_P.RESERVED, _P.STARTING, *FOLLOWED, _P.HELD)

#: From any of these phases, on this trigger, to that phase.
TABLE: tuple[tuple[tuple[Phase, ...], Trigger, Phase], ...] = (
    # on_start.py
    ((_P.WAITING,), _T.ADMITTED, _P.RESERVED),
    ((_P.RESERVED,), _T.SENDING, _P.STARTING),
    ((_P.RESERVED, _P.STARTING), _T.NOT_SENT, _P.REJECTED),
    ((_P.STARTING,), _T.REFUSED, _P.REJECTED),
    ((_P.STARTING,), _T.REFUSED_REPEATEDLY, _P.NEEDS_ATTENTION),
    ((_P.STARTING,), _T.UNCONFIRMED, _P.STARTING),
    ((_P.WAITING,), _T.UNSTARTABLE, _P.HELD),
    ((_P.WAITING, _P.RESERVED, _P.STARTING, _P.REJECTED), _T.SESSION_FOUND, _P.RUNNING),
    # on_other_sessions.py
    ((*FOLLOWED, _P.HELD, _P.DONE), _T.DUPLICATE, _P.HELD),
    ((_P.WAITING, _P.RUNNING), _T.TRANSFERRED, _P.HELD),
    # on_session.py, on_pull_request.py
    (FOLLOWED, _T.SESSION_WORKS, _P.RUNNING),
    (FOLLOWED, _T.LIMIT_REACHED, _P.RUNNING),
    ((_P.HELD,), _T.REVIVED, _P.RUNNING),
    ((_P.STARTING, *FOLLOWED), _T.SESSION_STUCK, _P.NEEDS_ATTENTION),
    ((_P.STARTING, *FOLLOWED), _T.PULL_REQUEST, _P.IN_REVIEW),
    (FOLLOWED, _T.PULL_REQUEST_CLOSED, _P.NEEDS_ATTENTION),
    (FOLLOWED, _T.COMPLETED, _P.DONE),
    # on_round.py
    ((_P.IN_REVIEW, _P.NEEDS_ATTENTION, _P.HELD), _T.ROUND, _P.IN_REVIEW),
    ((_P.RUNNING, _P.NEEDS_ATTENTION, _P.HELD), _T.ANSWER, _P.RUNNING),
    # on_command.py
    ((*FOLLOWED, _P.HELD, _P.DONE), _T.CANCELLED, _P.HELD),
    ((_P.NEEDS_ATTENTION, _P.HELD, _P.DONE), _T.UNFLAGGED, _P.RUNNING),
    ((*FOLLOWED, _P.HELD, _P.DONE), _T.RETRIED, _P.WAITING),
    # on_issue.py
    ((*_UNENDED, _P.REJECTED, _P.DONE), _T.ISSUE_CLOSED, _P.DONE),
    ((_P.DONE,), _T.ISSUE_REOPENED, _P.HELD),
    ((_P.WAITING,), _T.DISPATCH_LABEL, _P.RUNNING),
    ((_P.WAITING,), _T.ATTENTION_LABEL, _P.HELD),
    ((_P.WAITING,), _T.COMPLETION_LABEL, _P.DONE),
    # on_retire.py, on_restore.py
    ((_P.WAITING, *_UNENDED), _T.RETIRED, _P.NEEDS_ATTENTION),
    ((_P.WAITING, *_UNENDED), _T.RETIRED_IN_REVIEW, _P.IN_REVIEW),
    ((_P.WAITING, *_UNENDED), _T.SUPERSEDED, _P.WAITING),
    ((_P.RESERVED,), _T.RESTORED, _P.STARTING),
)
_TARGETS = {(source, trigger): target for sources, trigger, target in TABLE for source in sources}
#: The reasons by which `HELD` is stored.
_HOLDING = (
    Reason.DUPLICATE_SESSION,
    Reason.REOPENED,
    Reason.CANCELLED,
    Reason.FLAGGED,
    Reason.PROMPT_TOO_LONG,
    Reason.TRANSFERRED,
)

Verdict = tuple[Trigger, Condition]


class IllegalTransition(Exception):
    """A bug. The issue's record is left as it was."""


def phase_of(attempt: Attempt | None) -> Phase:
    if attempt is None:
        return Phase.WAITING
    held = attempt.state is AttemptState.NEEDS_ATTENTION and attempt.why.reason in _HOLDING
    return Phase.HELD if held else Phase(attempt.state)


def _target(attempt: Attempt | None, trigger: Trigger) -> Phase:
    if (target := _TARGETS.get((phase_of(attempt), trigger))) is None:
        raise IllegalTransition(f"The lifecycle has no way from {phase_of(attempt)} on '{trigger}'. This is a bug.")
    return target


def _entering(attempt: Attempt, target: Phase, why: Condition, now: datetime) -> Attempt:
    state = AttemptState.NEEDS_ATTENTION if target is Phase.HELD else AttemptState(target)
    changed = (attempt.state, attempt.why.reason) != (state, why.reason)
    attempt = replace(attempt, state=state, why=why, newsworthy=attempt.newsworthy or changed)
    if phase_of(attempt) is not target:
        raise IllegalTransition(f"The lifecycle cannot store {target} with the reason {why.reason}. This is a bug.")
    return noted(attempt, now)


def noted(attempt: Attempt, now: datetime) -> Attempt:
    """Adds its state to its timeline, if that or the state of its running session has changed."""
    running = attempt.session if attempt.state is AttemptState.RUNNING else None
    step = Transition(attempt.state, now, running.state if running else None)
    if attempt.timeline and replace(attempt.timeline[-1], at=now) == step:
        return attempt
    return replace(attempt, timeline=(*attempt.timeline[1 - _TIMELINE_LENGTH :], step))


def move(attempt: Attempt, trigger: Trigger, why: Condition, now: datetime) -> Attempt:
    return _entering(attempt, _target(attempt, trigger), why, now)


def new_attempt(record: IssueRecord, attempt_id: str, trigger: Trigger, why: Condition, now: datetime) -> Attempt:
    target = _target(record.current_attempt, trigger)
    grounds = Attempt(attempt_id, AttemptState.REJECTED, why, now, None, record.tier, record.approver, record.queued_at)
    grounds = replace(grounds, retried_by=record.retried_by, retry_typed=record.retry_typed)
    return _entering(replace(grounds, approved=record.approved, opened_at=record.opened_at), target, why, now)


def without_attempt(record: IssueRecord, trigger: Trigger) -> IssueRecord:
    if _target(record.current_attempt, trigger) is not Phase.WAITING:
        raise IllegalTransition(f"The lifecycle ends no attempt on '{trigger}'. This is a bug.")
    return replace(record, attempt=None)
