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
from agent_dispatch.core.pull_request.record import FollowedPull, Round, RoundState
from agent_dispatch.core.pull_request.transitions import RoundTrigger, move_round
from agent_dispatch.core.session.observed import Session, SessionState
from agent_dispatch.core.session.on_session import SessionObservation, awaits_result, has_stalled
from agent_dispatch.core.session.transitions import stop_if_alive

#: GitHub can show a push a little after the session has ended, and two clocks never quite agree.
_PUSH_LAG = timedelta(minutes=1)
_CLOCK_SLACK = timedelta(seconds=30)
_PUSHED_BY_A_PERSON = "A person has pushed to its branch."


def track(record: IssueRecord, observation: SessionObservation, policy: Policy, now: datetime) -> IssueRecord:
    attempt = record.current_attempt
    if attempt is None:
        return record
    if (live := attempt.follow_up.live) and live.state is RoundState.RUNNING:
        attempt = _running(attempt, live, observation, policy, now)
    elif live:
        attempt = _unconfirmed(record, attempt, live, observation, policy, now)
    if observation.pull and not attempt.follow_up.live:
        attempt = _with_head(attempt, observation.pull, observation.session, now)
        proof = attempt.report.proof
        if proof and proof.verdict and proof.commit is None:
            attempt = attempt.with_report(proof=replace(proof, commit=observation.pull.head))
    return record.with_attempt(attempt)


def _unconfirmed(
    record: IssueRecord, attempt: Attempt, live: Round, observation: SessionObservation, policy: Policy, now: datetime
) -> Attempt:
    cooled_down = record.cooldown is None and live.until is not None and now >= live.until
    if cooled_down and observation.round_arrived is False:
        return on_round.given_back(attempt)
    if now - (live.until or live.began_at) < timedelta(minutes=policy.stale_missing_session_minutes):
        return attempt
    stopped = f"Round {live.number} may not have reached the agent, and is not sent again."
    return _ended(attempt, RoundTrigger.UNCONFIRMED, stopped)


def _running(attempt: Attempt, live: Round, observation: SessionObservation, policy: Policy, now: datetime) -> Attempt:
    session, pull = observation.session, observation.pull
    unwanted = live.head is not None and attempt.own_pull_request is None
    if session is None:
        unseen_for = now - (attempt.tracking.unreadable_since or live.began_at)
        if unseen_for < timedelta(minutes=policy.stale_missing_session_minutes):
            return attempt
        return _ended(attempt, RoundTrigger.STALLED, f"The session of round {live.number} cannot be read.")
    if session.is_working:
        if has_stalled(attempt, observation, policy, now):
            return _ended(attempt, RoundTrigger.STALLED, f"Round {live.number} has stalled.")
        return stop_if_alive(attempt) if unwanted and observation.capabilities.cancel else attempt
    if awaits_result(attempt, session, policy, now):
        return attempt
    if live.head is None:
        return _ended(attempt, RoundTrigger.ANSWERED)
    if pull is None or unwanted:
        return _ended(attempt, RoundTrigger.PUSHED if pull and pull.head != live.head else RoundTrigger.CANCELLED)
    if pull.head != live.head:
        return _ended_on_new_head(attempt, live, pull, session).with_followed_pull(head=pull.head, head_at=now)
    return _ended_on_same_head(attempt, live, session, now)


def _ended_on_new_head(attempt: Attempt, live: Round, pull: PullStatus, session: Session) -> Attempt:
    # A workflow that finds the branch moved publishes nothing, and fails.
    kept_out = session.state is SessionState.FAILED or attempt.report.outcome not in (None, "changed")
    if kept_out or _after_its_end(pull, session):
        return _ended(attempt, RoundTrigger.NO_PUSH, _PUSHED_BY_A_PERSON)
    proof = attempt.report.proof
    if proof and proof.commit and proof.is_about(live.head):
        attempt = attempt.with_report(proof=ReportedProof())  # The round brought none of its own.
    return _ended(attempt, RoundTrigger.PUSHED)


def _ended_on_same_head(attempt: Attempt, live: Round, session: Session, now: datetime) -> Attempt:
    if attempt.report.fault == "usage_limit":
        return _ended(
            attempt,
            RoundTrigger.LIMIT_REACHED,
            None if on_limit.awaited(attempt) else on_limit.given_up(attempt).message,
        )
    if attempt.report.fault == "not_published":
        return _ended(attempt, RoundTrigger.NOT_PUBLISHED, f"The work of round {live.number} was not published.")
    may_show = session.state is SessionState.COMPLETED and attempt.report.outcome in (None, "changed")
    if may_show and now - (session.updated_at or live.began_at) < _PUSH_LAG:
        return attempt
    if session.cancelled:
        return _ended(attempt, RoundTrigger.CANCELLED, f"Round {live.number} was cancelled.")
    return _ended(attempt, RoundTrigger.NO_PUSH, f"Round {live.number} changed nothing.")


def _ended(attempt: Attempt, trigger: RoundTrigger, stopped: str | None = None) -> Attempt:
    return move_round(attempt, trigger).following(stopped=stopped or attempt.follow_up.stopped)


def _after_its_end(pull: PullStatus, session: Session) -> bool:
    return not session.is_working and pull.committed_at > (session.updated_at or pull.committed_at) + _CLOCK_SLACK


def _with_head(attempt: Attempt, pull: PullStatus, session: Session | None, now: datetime) -> Attempt:
    known = attempt.followed_pull
    session_at = session.updated_at if session else known.session_at
    if (known.fingerprint, known.session_at) != (pull.fingerprint, session_at):
        attempt = attempt.with_followed_pull(changed_at=now)
    if known.number not in (None, pull.number):
        attempt = attempt.with_followed_pull(ready_at=None)
    if pull.head != known.head:
        attempt = attempt.with_followed_pull(head=pull.head, head_at=now)
        if _is_a_persons_push(known, pull, session):
            attempt = attempt.following(stopped=_PUSHED_BY_A_PERSON)
    return attempt.with_followed_pull(number=pull.number, branch=pull.branch, session_at=session_at)


def _is_a_persons_push(known: FollowedPull, pull: PullStatus, session: Session | None) -> bool:
    """A push is the agent's only if its session was working then. Its login shows nothing."""
    first_sight = known.head is None
    if session is None:
        return not first_sight
    has_worked = first_sight or session.is_working or session.updated_at != known.session_at
    return not has_worked or _after_its_end(pull, session)
