"""What its session and pull requests, as they were just read, do to an attempt."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from agent_dispatch.core.attempt import on_limit, on_unpublished
from agent_dispatch.core.attempt.record import Attempt, AttemptState
from agent_dispatch.core.attempt.transitions import Trigger, Verdict, move, noted
from agent_dispatch.core.issue.observed import Issue, PullRequest
from agent_dispatch.core.issue.on_issue import personal_veto
from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.lane.health import KEY_FAULTS, counts_as_failure
from agent_dispatch.core.model.result import AgentResult, Fault, ReportedProof, result_in, split_answers
from agent_dispatch.core.plan import rules as plan_rules
from agent_dispatch.core.plan.reading import cleaned
from agent_dispatch.core.policy.dispatch import LanePolicy, Policy
from agent_dispatch.core.pull_request import on_pull_request
from agent_dispatch.core.pull_request.observed import PullStatus
from agent_dispatch.core.reasons import Condition, Reason, Trait
from agent_dispatch.core.session.observed import Capabilities, Session, SessionState
from agent_dispatch.core.session.on_other_sessions import OtherObservation
from agent_dispatch.core.session.record import SessionPhase, SessionRef
from agent_dispatch.core.session.transitions import (
    SessionTrigger,
    move_session,
    stop_if_alive,
    with_session,
    withdraw_stop,
)

_NOTE_CHARACTERS = 20_000
_SILENT_AFTER = timedelta(days=1)
_ATTENTION = {
    SessionState.FAILED: Condition(Reason.SESSION_FAILED, "Its session failed."),
    SessionState.PAUSED: Condition(Reason.SESSION_PAUSED, "Its session is paused."),
    SessionState.AWAITING_PLAN_APPROVAL: Condition(
        Reason.AWAITING_PLAN_APPROVAL, "The agent's plan waits for approval."
    ),
    SessionState.AWAITING_USER_FEEDBACK: Condition(Reason.AWAITING_REPLY, "The agent waits for an answer."),
}
_FAULTS: dict[Fault | None, str] = {
    "bad_key": "Its session failed, because the model's key is missing or was refused.",
    "no_credit": "Its session failed, because the model's account has no credit.",
    "overloaded": "Its session failed, because the model was overloaded.",
    "limit": "Its session was stopped at a limit on its turns, tokens, time or cost.",
}
_RESUMED = Condition(Reason.RESUMED, "Its session has resumed.")
_DECLINED = Condition(Reason.DECLINED, "The agent declined it, and changed nothing.")


@dataclass(frozen=True)
class SessionObservation:
    session: Session | None = None
    #: Of an ending that the attempt has not recorded yet, if it could be read.
    result: AgentResult | None = None
    pull_requests: tuple[PullRequest, ...] = ()
    #: Set if the lane could not be read, in which case a session that was not seen may well exist.
    problem: str | None = None
    lane: LanePolicy | None = None
    capabilities: Capabilities = Capabilities()
    others: tuple[OtherObservation, ...] = ()
    #: Why another session of the issue might be alive unseen.
    doubt: str | None = None
    #: Its own pull request in full, and the causes that its provider answers unasked.
    pull: PullStatus | None = None
    answers_itself: frozenset[str] = frozenset()
    #: Whether an unconfirmed round has reached the attempt's session. None if that is not known.
    round_arrived: bool | None = None


def apply_observation(
    record: IssueRecord, issue: Issue | None, seen: SessionObservation, policy: Policy, now: datetime
) -> IssueRecord:
    attempt = record.current_attempt
    if attempt is None or attempt.state is AttemptState.RESERVED:
        return record
    before, attempt = attempt, _refresh(attempt, seen, policy, now)
    if _runs_again(before, attempt):
        attempt = move(attempt, Trigger.REVIVED, _RESUMED, now)
    if attempt.state in (AttemptState.DONE, AttemptState.HELD) or issue is None:
        return record.with_attempt(attempt)
    if vetoed := _cancelled_by_veto(attempt, issue, seen, policy):
        return record.with_attempt(move(stop_if_alive(attempt), Trigger.CANCELLED, vetoed, now))
    # While a round is on its way, the session still shows its last ending.
    by_session = None if attempt.follow_up.sending else _by_session(attempt, seen, policy, now)
    verdict = _weigh(attempt, on_pull_request.judge(attempt, policy), by_session)
    if verdict and verdict[1].reason.has(Trait.EMPTY_HANDED) and (rival := issue.first_open_pull):
        unclaimed = [pull for pull in issue.linked_pulls if not any(other.opened(pull) for other in seen.others)]
        attempt = replace(attempt, pull_requests=on_pull_request.unnamed(attempt, seen.session, unclaimed))
        named = f"{verdict[1].message} Another pull request says that it closes it: {rival.named}"
        verdict = on_pull_request.judge(attempt, policy) or (verdict[0], replace(verdict[1], message=named))
    attempt = move(attempt, *verdict, now) if verdict else noted(attempt, now)
    return record.with_attempt(replace(attempt, failed=attempt.failed or counts_as_failure(attempt)))


def _runs_again(before: Attempt, after: Attempt) -> bool:
    """A cancelled session that had stopped, and that a person has set going again."""
    cancelled = before.state is AttemptState.HELD and before.why.reason is Reason.CANCELLED
    if not cancelled or before.is_alive:
        return False
    ended_again = before.report.ending is not None and after.report.ending != before.report.ending
    return after.is_alive or ended_again


def _weigh(attempt: Attempt, by_pull_requests: Verdict | None, by_session: Verdict | None) -> Verdict | None:
    """A pull request outranks the session, unless it was closed and a person has since asked the agent to go on."""
    closed = by_pull_requests is not None and by_pull_requests[0] is Trigger.PULL_REQUEST_CLOSED
    # A session that has fallen asleep after its work looks like one that waits, but has asked nothing.
    asleep = by_session is not None and by_session[1].reason is Reason.AWAITING_REPLY and not attempt.report.note
    asked_to_go_on = attempt.tracking.phase is SessionPhase.WORKING and attempt.tracking.resumed_at is not None
    if closed and asked_to_go_on and not asleep:
        return by_session
    return by_pull_requests or by_session


def _overdue(since: datetime, minutes: float, now: datetime) -> bool:
    return now - since >= timedelta(minutes=minutes)


def _last_sign_of_life(attempt: Attempt, session: Session, capabilities: Capabilities) -> datetime:
    shown = (session.updated_at if capabilities.progress else None) or session.created_at or attempt.began_at
    return max(shown, attempt.tracking.resumed_at or shown, attempt.tracking.revived_at or shown)


def _refresh(attempt: Attempt, seen: SessionObservation, policy: Policy, now: datetime) -> Attempt:
    # Closing a pull request overrides what was asked of the agent before.
    if any(pull.state == "closed" and pull not in attempt.pull_requests for pull in seen.pull_requests):
        attempt = attempt.with_tracking(resumed_at=None)
    unreadable_since = (attempt.tracking.unreadable_since or now) if seen.problem else None
    attempt = replace(attempt, pull_requests=seen.pull_requests).with_tracking(unreadable_since=unreadable_since)
    if session := seen.session:
        attempt = _with_result(attempt, session, seen, now)
        takes_replies = seen.capabilities.message or policy.follow_up_on(seen.lane) is not None
        attempt = _track_seen(attempt.with_tracking(takes_replies=takes_replies), session, seen.capabilities, now)
    else:
        attempt = _track_unseen(attempt, policy, now)
    return attempt if seen.capabilities.cancel else withdraw_stop(attempt)


def _track_seen(attempt: Attempt, session: Session, capabilities: Capabilities, now: datetime) -> Attempt:
    url = session.url or (attempt.session.url if attempt.session else None)
    attempt = with_session(attempt, SessionRef(session.id, url, session.state))
    if not session.alive:
        finished_at = attempt.tracking.finished_at or min(session.updated_at or now, now)
        return move_session(attempt, SessionTrigger.ENDED, finished_at=finished_at)
    if attempt.tracking.phase is SessionPhase.ENDED:
        attempt = attempt.with_tracking(revived_at=now)
    silent = now - _last_sign_of_life(attempt, session, capabilities) > _SILENT_AFTER
    trigger = SessionTrigger.FELL_SILENT if silent else SessionTrigger.SIGN_OF_LIFE
    return move_session(attempt, trigger, finished_at=None)


def _track_unseen(attempt: Attempt, policy: Policy, now: datetime) -> Attempt:
    """A session that cannot be read may well be alive. One that a readable lane does not show is gone."""
    grace = policy.stale_missing_session_minutes
    if attempt.session is None:
        late = _overdue(attempt.began_at, grace, now)
        return move_session(attempt, SessionTrigger.NOT_FOUND_IN_TIME if late else SessionTrigger.NOT_FOUND_YET)
    if unreadable_since := attempt.tracking.unreadable_since:
        silent = attempt.is_alive and now - unreadable_since > _SILENT_AFTER
        return move_session(attempt, SessionTrigger.FELL_SILENT) if silent else attempt
    gone = _overdue((attempt.follow_up.live or attempt).began_at, grace, now)
    return move_session(attempt, SessionTrigger.ENDED) if gone else attempt


def _with_result(attempt: Attempt, session: Session, seen: SessionObservation, now: datetime) -> Attempt:
    if session.ending is not None and session.ending == attempt.report.ending:
        return attempt
    result = seen.result or result_in(session.note) or AgentResult()
    if result.fault == "not_published":  # A run that was run again may still hold its first result.
        result = replace(result, outcome="failed" if session.state is SessionState.FAILED else "changed")
    if seen.result is not None:
        proof = _newest_proof(attempt, session, result, seen.pull)
        attempt = attempt.with_report(ending=session.ending, proof=proof)
    fault = result.fault if result.outcome == "failed" else None
    words, answers = split_answers(result.summary or session.note or "")
    words = words[:_NOTE_CHARACTERS]
    if result.outcome == "planned" and not attempt.pull_requests:  # A new store does not know what it was asked.
        attempt = replace(attempt, grounds=replace(attempt.grounds, purpose="plan"))
    if attempt.is_planning:  # Whole, and with the word that it opens with.
        words, answers = cleaned((seen.result and seen.result.summary) or session.note or ""), {}
    attempt = attempt.with_report(
        note=words or None, answers=answers, outcome=result.outcome, fault=fault, resets_at=None
    )
    if fault == "usage_limit":
        return on_limit.reached(attempt, session.id, result.resets_at, min(session.updated_at or now, now))
    return attempt


def _newest_proof(attempt: Attempt, session: Session, result: AgentResult, pull: PullStatus | None) -> ReportedProof:
    """A round that published nothing leaves the earlier proof."""
    proof, earlier = result.proof, attempt.report.proof or ReportedProof()
    if proof is None:
        return earlier
    names_the_head = pull is not None and proof.commit is not None and proof.is_about(pull.head)
    published = session.state is SessionState.COMPLETED and result.outcome in (None, "changed")
    return proof if names_the_head or published or session.round is None else earlier


def _cancelled_by_veto(attempt: Attempt, issue: Issue, seen: SessionObservation, policy: Policy) -> Condition | None:
    working = seen.session is not None and seen.session.holds_slot and not attempt.pull_requests
    if working and seen.capabilities.cancel and (veto := personal_veto(issue, policy)):
        return Condition(Reason.CANCELLED, f"Its session was cancelled because {veto}.")
    return None


def _by_session(attempt: Attempt, seen: SessionObservation, policy: Policy, now: datetime) -> Verdict | None:
    session = seen.session
    if session is None:
        return _unseen(attempt, seen, policy, now)
    if session.cancelled:
        return Trigger.CANCELLED, Condition(Reason.CANCELLED, "Someone cancelled its session.")
    if resumption := on_limit.awaited(attempt):
        return Trigger.LIMIT_REACHED, on_limit.waiting(resumption)
    is_unread = awaits_result(attempt, session, policy, now)
    answered = None if is_unread else plan_rules.by_answer(attempt, session)
    if why := answered or _by_outcome(attempt, session):
        return Trigger.SESSION_STUCK, why
    if is_unread:
        return None
    if session.state in policy.attention_session_states:
        unusable = Condition(Reason.SESSION_STATE_UNUSABLE, f"Its session is in the state {session.state}.")
        why = _ATTENTION.get(session.state, unusable)
        return Trigger.SESSION_STUCK, replace(why, message=f"{why.message} {session.patch_help or ''}".strip())
    if not session.alive:
        if not _overdue(attempt.tracking.finished_at or now, policy.pull_request_grace_minutes, now):
            return None
        message = f"Its session finished without a pull request. {session.patch_help or ''}".strip()
        return Trigger.SESSION_STUCK, Condition(Reason.NO_PULL_REQUEST, message)
    if has_stalled(attempt, seen, policy, now):
        limit = policy.stall_minutes(seen.lane, session.state)
        how = "has shown no progress for" if seen.capabilities.progress else "is older than"
        return Trigger.SESSION_STUCK, Condition(
            Reason.SESSION_STALLED, f"Its session is {session.state} and {how} {limit:g} minutes."
        )
    if attempt.why.reason is Reason.USAGE_LIMIT:
        return Trigger.SESSION_WORKS, _RESUMED
    if attempt.state is AttemptState.RUNNING and attempt.why.reason is not Reason.IMPORTED:
        return None
    if attempt.state is AttemptState.RUNNING:
        return Trigger.SESSION_WORKS, Condition(Reason.ADOPTED, "Its session was found, and is followed.")
    return Trigger.SESSION_WORKS, _RESUMED


def why_it_failed(fault: Fault | None) -> str:
    return _FAULTS.get(fault, _ATTENTION[SessionState.FAILED].message)


def awaits_result(attempt: Attempt, session: Session, policy: Policy, now: datetime) -> bool:
    unread = session.ending not in (None, attempt.report.ending)
    return unread and not _overdue(attempt.tracking.finished_at or now, policy.pull_request_grace_minutes, now)


def has_stalled(attempt: Attempt, seen: SessionObservation, policy: Policy, now: datetime) -> bool:
    session = seen.session
    limit = policy.stall_minutes(seen.lane, session.state) if session else None
    if session is None or limit is None:
        return False
    return _overdue(_last_sign_of_life(attempt, session, seen.capabilities), limit, now)


def _by_outcome(attempt: Attempt, session: Session) -> Condition | None:
    """The agent's word that it changed something counts for nothing: only a pull request shows that."""
    if attempt.report.fault == "not_published":
        return on_unpublished.NOT_PUBLISHED
    if attempt.report.outcome == "failed":
        failed = (
            on_limit.given_up(attempt) if attempt.report.fault == "usage_limit" else _ATTENTION[SessionState.FAILED]
        )
        patch_help = None if attempt.report.fault in KEY_FAULTS else session.patch_help
        return replace(
            failed, message=f"{_FAULTS.get(attempt.report.fault, failed.message)} {patch_help or ''}".strip()
        )
    if attempt.report.outcome in (None, "changed") or session.state is SessionState.FAILED:
        return None
    return _DECLINED if attempt.report.outcome == "declined" else _ATTENTION[SessionState.AWAITING_USER_FEEDBACK]


def _unseen(attempt: Attempt, seen: SessionObservation, policy: Policy, now: datetime) -> Verdict | None:
    grace = policy.stale_missing_session_minutes
    if attempt.state is AttemptState.NEEDS_ATTENTION:
        return None
    if attempt.tracking.unreadable_since and attempt.state is not AttemptState.STARTING:
        if not _overdue(attempt.tracking.unreadable_since, grace, now):
            return None
        return Trigger.SESSION_STUCK, Condition(
            Reason.LANE_UNREADABLE, f"Its session could not be read for {grace:g} minutes. {seen.problem}"
        )
    if not _overdue((attempt.follow_up.live or attempt).began_at, grace, now):
        return None
    return Trigger.SESSION_STUCK, Condition(
        Reason.SESSION_MISSING,
        f"No session can be found {grace:g} minutes after the attempt began. Check the provider before you retry.",
    )
