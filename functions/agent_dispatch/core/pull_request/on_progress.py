"""What became of the live round, and whose push it was that moved the pull request."""

from dataclasses import replace
from datetime import datetime, timedelta

from agent_dispatch.core.attempt import on_limit
from agent_dispatch.core.attempt.record import Attempt
from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.model.result import ReportedProof
from agent_dispatch.core.policy.dispatch import Policy
from agent_dispatch.core.pull_request import checks, on_round, pushes
from agent_dispatch.core.pull_request.causes import kind_of
from agent_dispatch.core.pull_request.observed import PullStatus
from agent_dispatch.core.pull_request.pushes import Pushes, Work
from agent_dispatch.core.pull_request.record import FollowedPull, Rerun, Round, RoundState
from agent_dispatch.core.pull_request.transitions import RoundTrigger, move_round
from agent_dispatch.core.session.observed import Session, SessionState, is_question
from agent_dispatch.core.session.on_session import SessionObservation, awaits_result, has_stalled
from agent_dispatch.core.session.transitions import stop_if_alive

#: GitHub can show a push a little after the session has ended.
_PUSH_LAG = timedelta(minutes=1)
_PUSHED_BY_A_PERSON = "A person has pushed to its branch."
#: In place of a login, which has no spaces.
_NO_ACCOUNT = "a person"
_MAY_ASK_FOR_A_MERGE = ("conflict", "base", "command", "limit")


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
    pushed = pushes.since(live.head, pull, _work_of_round(attempt, live, session, observation))
    if pushed.agents:
        attempt = _ended_with_push(attempt, live, pushed.agents.sha)
    else:
        attempt = _ended_without_push(attempt, live, session, pull, observation, now)
    if attempt.follow_up.live or pull.head == live.head:
        return attempt
    return _with_pushes(attempt, pull, pushed, now)


def has_asked(attempt: Attempt, observation: SessionObservation) -> bool:
    session, words = observation.session, attempt.report.note
    if session is None or session.is_working:
        return False
    if attempt.report.outcome == "question":
        return True
    if session.state is not SessionState.AWAITING_USER_FEEDBACK or not words:
        return False
    return is_question(words) or not observation.capabilities.idles_as_waiting


def _work_of_round(attempt: Attempt, live: Round, session: Session, observation: SessionObservation) -> Work | None:
    # A workflow that finds the branch moved publishes nothing, and fails.
    ended_well = session.state is not SessionState.FAILED and attempt.report.outcome in (None, "changed")
    if observation.capabilities.publishes_work and not ended_well:
        return None
    may_merge = any(kind_of(cause) in _MAY_ASK_FOR_A_MERGE for cause in live.causes)
    reported = None if _has_earlier_proof(attempt, live) else _reported_commit(attempt)
    return Work(session.updated_at, reported, may_merge or observation.capabilities.publishes_work)


def _reported_commit(attempt: Attempt) -> str | None:
    return attempt.report.proof.commit if attempt.report.proof else None


def _has_earlier_proof(attempt: Attempt, live: Round) -> bool:
    """The round brought none of its own, so the one on record is of the head that it began from."""
    commit = _reported_commit(attempt)
    return commit is not None and (live.head or commit).startswith(commit)


def _ended_with_push(attempt: Attempt, live: Round, commit: str) -> Attempt:
    if _has_earlier_proof(attempt, live):
        attempt = attempt.with_report(proof=ReportedProof())
    return on_round.with_last(_ended(attempt, RoundTrigger.PUSHED), commit=commit)


def _ended_without_push(
    attempt: Attempt, live: Round, session: Session, pull: PullStatus, observation: SessionObservation, now: datetime
) -> Attempt:
    report, has_moved = attempt.report, pull.head != live.head
    if report.fault == "usage_limit":
        stopped = None if on_limit.awaited(attempt) else on_limit.given_up(attempt).message
        return _ended(attempt, RoundTrigger.LIMIT_REACHED, stopped)
    if report.fault == "not_published" and not has_moved:
        return _ended(attempt, RoundTrigger.NOT_PUBLISHED, f"The work of round {live.number} was not published.")
    may_show = session.state is SessionState.COMPLETED and report.outcome in (None, "changed")
    if may_show and now - (session.updated_at or live.began_at) < _PUSH_LAG:
        return attempt
    if session.cancelled:
        return _ended(attempt, RoundTrigger.CANCELLED, f"Round {live.number} was cancelled.")
    if has_asked(attempt, observation):
        return _ended(attempt, RoundTrigger.ASKED, f"Round {live.number} ended with a question.")
    if report.outcome != "failed" and session.state not in (SessionState.FAILED, SessionState.PAUSED):
        return _with_rerun(_ended(attempt, RoundTrigger.NO_PUSH), live, pull, now)
    if has_moved and observation.capabilities.publishes_work and report.fault in (None, "not_published"):
        return _ended(attempt, RoundTrigger.OVERTAKEN)
    return _ended(attempt, RoundTrigger.FAILED, f"Round {live.number} failed.")


def _with_rerun(attempt: Attempt, live: Round, pull: PullStatus, now: datetime) -> Attempt:
    """The failure may be a flake. Only a job that had begun counts: to re-run one that is held would release it."""
    if f"ci:{pull.head}" not in live.causes:
        return attempt
    held = {check.run_id for check in pull.checks or () if check.state == "needs_approval"}
    runs = {check.run_id for check in checks.failed(pull) if check.run_id and check.job_id and check.run_id not in held}
    return attempt.following(rerun=Rerun(tuple(sorted(runs)), now)) if runs else attempt


def _ended(attempt: Attempt, trigger: RoundTrigger, stopped: str | None = None) -> Attempt:
    return move_round(attempt, trigger).following(stopped=stopped or attempt.follow_up.stopped)


def _with_head(attempt: Attempt, pull: PullStatus, session: Session | None, now: datetime) -> Attempt:
    known = attempt.followed_pull
    session_at = session.updated_at if session else known.session_at
    if (known.fingerprint, known.session_at) != (pull.fingerprint, session_at):
        attempt = attempt.with_followed_pull(changed_at=now)
    if known.number not in (None, pull.number):
        attempt = attempt.with_followed_pull(ready_at=None)
    if pull.head != known.head:
        pushed = pushes.since(known.head, pull, _work_between_rounds(attempt, known, session))
        attempt = _with_pushes(attempt, pull, pushed, now)
    agents_head = attempt.followed_pull.agents_head or pull.head
    return attempt.with_followed_pull(
        number=pull.number, branch=pull.branch, session_at=session_at, agents_head=agents_head
    )


def _work_between_rounds(attempt: Attempt, known: FollowedPull, session: Session | None) -> Work | None:
    """Its first session, or one that goes on by itself."""
    first_sight = known.head is None
    if session is None:
        return Work() if first_sight else None
    if session.is_working:
        return Work()
    has_worked = first_sight or session.updated_at != known.session_at
    return Work(session.updated_at, _reported_commit(attempt)) if has_worked else None


def _with_pushes(attempt: Attempt, pull: PullStatus, pushed: Pushes, now: datetime) -> Attempt:
    attempt = attempt.with_followed_pull(head=pull.head, head_at=now)
    if pushed.agents:
        attempt = attempt.with_followed_pull(agents_head=pushed.agents.sha, taken_over_by=None)
    if pushed.persons is None:
        return attempt
    if not pushes.is_agents_on_top(pushed, pull):
        attempt = attempt.with_followed_pull(taken_over_by=pushed.persons.login or _NO_ACCOUNT)
    return attempt.following(stopped=_PUSHED_BY_A_PERSON)
