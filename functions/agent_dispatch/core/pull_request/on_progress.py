"""What became of the live round, and whose push it was that moved the pull request."""

from dataclasses import replace
from datetime import datetime, timedelta

from agent_dispatch.core.attempt import on_limit
from agent_dispatch.core.attempt.record import Attempt
from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.model.result import ReportedProof
from agent_dispatch.core.policy.dispatch import Policy
from agent_dispatch.core.pull_request import on_round
from agent_dispatch.core.pull_request.observed import PullStatus
from agent_dispatch.core.pull_request.record import Round, RoundState
from agent_dispatch.core.session.observed import Session, SessionState
from agent_dispatch.core.session.on_session import SessionObservation, awaits_result, has_stalled

#: GitHub can show a push a little after the session has ended, and two clocks never quite agree.
_PUSH_LAG = timedelta(minutes=1)
_CLOCK_SLACK = timedelta(seconds=30)
_PUSHED_BY_A_PERSON = "A person has pushed to its branch."


def track(record: IssueRecord, seen: SessionObservation, policy: Policy, now: datetime) -> IssueRecord:
    attempt = record.current_attempt
    if attempt is None:
        return record
    if (live := attempt.follow_up.live) and live.state == "running":
        attempt = _running(_with_cost(attempt, live), live, seen, policy, now)
    elif live:
        attempt = _unconfirmed(record, attempt, live, seen, policy, now)
    if seen.pull and not attempt.follow_up.live:
        attempt = _with_head(attempt, seen.pull, seen.session, now)
        if attempt.proof and attempt.proof.verdict and attempt.proof.commit is None:
            attempt = replace(attempt, proof=replace(attempt.proof, commit=seen.pull.head))
    return record.with_attempt(attempt)


def _unconfirmed(
    record: IssueRecord, attempt: Attempt, live: Round, seen: SessionObservation, policy: Policy, now: datetime
) -> Attempt:
    looked = record.cooldown is None and seen.round_arrived is False and live.until and now >= live.until
    if live.state == "refused" and looked:
        return on_round.given_back(attempt)
    if now - (live.until or live.began_at) < timedelta(minutes=policy.stale_missing_session_minutes):
        return attempt
    return _ended(attempt, "lost", f"Round {live.number} may not have reached the agent, and is not sent again.")


def _with_cost(attempt: Attempt, live: Round) -> Attempt:
    spend = attempt.spend - (live.spend_before or 0) if attempt.spend and attempt.spend != live.spend_before else None
    tokens = (attempt.tokens or 0) - (live.tokens_before or 0)
    return on_round.with_last(attempt, spend=spend, tokens=tokens or None)


def _running(attempt: Attempt, live: Round, seen: SessionObservation, policy: Policy, now: datetime) -> Attempt:
    session, pull = seen.session, seen.pull
    unwanted = live.head is not None and attempt.own_pull_request is None
    if session is None:
        gone = now - (attempt.unreadable_since or live.began_at) >= timedelta(
            minutes=policy.stale_missing_session_minutes
        )
        return _ended(attempt, "lost", f"The session of round {live.number} cannot be read.") if gone else attempt
    if session.is_working:
        if has_stalled(attempt, seen, policy, now):
            return _ended(attempt, "lost", f"Round {live.number} has stalled.")
        return replace(attempt, cancelling=attempt.cancelling or (unwanted and seen.capabilities.cancel))
    if awaits_result(attempt, session, policy, now):
        return attempt
    if live.head is None:
        return _ended(attempt, "answered")
    if pull is None or unwanted:
        return _ended(attempt, "pushed" if pull and pull.head != live.head else "cancelled")
    if pull.head != live.head:
        # A workflow that finds the branch moved publishes nothing, and fails.
        kept_out = session.state is SessionState.FAILED or attempt.outcome not in (None, "changed")
        if kept_out or _after_its_end(pull, session):
            return _ended(attempt, "unchanged", _PUSHED_BY_A_PERSON).following(head=pull.head, head_at=now)
        if attempt.proof and attempt.proof.commit and attempt.proof.is_about(live.head):
            attempt = replace(attempt, proof=ReportedProof())  # The round brought none of its own.
        return _ended(attempt, "pushed").following(head=pull.head, head_at=now)
    if attempt.fault == "usage_limit":
        return _ended(attempt, "limited", None if on_limit.awaited(attempt) else on_limit.given_up(attempt).message)
    if attempt.fault == "not_published":
        return _ended(attempt, "unpublished", f"The work of round {live.number} was not published.")
    may_show = session.state is SessionState.COMPLETED and attempt.outcome in (None, "changed")
    if may_show and now - (session.updated_at or live.began_at) < _PUSH_LAG:
        return attempt
    if session.cancelled:
        return _ended(attempt, "cancelled", f"Round {live.number} was cancelled.")
    return _ended(attempt, "unchanged", f"Round {live.number} changed nothing.")


def _ended(attempt: Attempt, state: RoundState, stopped: str | None = None) -> Attempt:
    return on_round.with_last(attempt, state=state).following(stopped=stopped or attempt.follow_up.stopped)


def _after_its_end(pull: PullStatus, session: Session) -> bool:
    return not session.is_working and pull.committed_at > (session.updated_at or pull.committed_at) + _CLOCK_SLACK


def _with_head(attempt: Attempt, pull: PullStatus, session: Session | None, now: datetime) -> Attempt:
    """A push is the agent's only if its session was working then. Its login shows nothing."""
    was = attempt.follow_up
    session_at = session.updated_at if session else was.session_at
    if (was.fingerprint, was.session_at) != (pull.fingerprint, session_at):
        attempt = attempt.following(changed_at=now)
    if was.pull_number not in (None, pull.number):
        attempt = attempt.following(ready_at=None)
    if pull.head != was.head:
        worked = session is not None and (was.head is None or session.is_working or session_at != was.session_at)
        by_a_person = not worked or (session is not None and _after_its_end(pull, session))
        stopped = _PUSHED_BY_A_PERSON if by_a_person and (session or was.head) else was.stopped
        attempt = attempt.following(head=pull.head, head_at=now, stopped=stopped)
    return attempt.following(pull_number=pull.number, branch=pull.branch, session_at=session_at)
