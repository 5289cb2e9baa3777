"""The steps of a round, as changes to a record. A cause is sent at most once, and an attempt has one live round."""

from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from agent_dispatch.core.attempt.record import Attempt
from agent_dispatch.core.attempt.transitions import Trigger, move
from agent_dispatch.core.issue.record import IssueRecord, PendingCreate
from agent_dispatch.core.lane.record import SessionRecord
from agent_dispatch.core.policy.dispatch import LanePolicy
from agent_dispatch.core.pull_request.record import CAUSES_KEPT, Round, RoundState
from agent_dispatch.core.pull_request.transitions import (
    PullTrigger,
    RoundTrigger,
    can_move_round,
    move_pull,
    move_round,
)
from agent_dispatch.core.reasons import Condition, Reason
from agent_dispatch.core.session.observed import WORKING, SessionState
from agent_dispatch.core.session.record import SessionRef
from agent_dispatch.core.session.transitions import (
    SessionTrigger,
    move_session,
    stop_if_alive,
    withdraw_stop,
)

REFUSALS_BEFORE_A_PERSON = 3
_ROUNDS_KEPT = 20
_SEARCH_FOR = timedelta(days=1)


def next_name(attempt: Attempt, unique: str) -> str:
    return f"round-{attempt.follow_up.sent + 1}-{unique}"


def revising(round_: Round) -> Condition:
    return Condition(Reason.REVISING, f"The agent is revising its pull request, in round {round_.number}.")


def with_last(attempt: Attempt, **changes: Any) -> Attempt:
    *earlier, last = attempt.follow_up.rounds
    return attempt.following(rounds=(*earlier, replace(last, **changes)))


def _mine(record: IssueRecord, name: str, trigger: RoundTrigger) -> Attempt | None:
    """The attempt, if its last round is the named one and has not moved beyond such news."""
    attempt = record.attempt
    if attempt is None or attempt.follow_up.last is None or attempt.follow_up.last.id != name:
        return None
    return attempt if can_move_round(attempt, trigger) else None


def _without_search(record: IssueRecord, name: str | None) -> IssueRecord:
    return record.with_sessions(
        searches=tuple(search for search in record.sessions.searches if not name or search.round != name)
    )


def held(record: IssueRecord, why: Condition) -> IssueRecord:
    attempt = record.current_attempt
    if attempt is None or attempt.follow_up.due_at is None:
        return record
    return record.with_attempt(attempt.following(held_by=why)).mark_dirty()


def reserve(
    record: IssueRecord, name: str, turn: str | None, now: datetime, *, own_session: bool, by: tuple[str, ...] = ()
) -> IssueRecord:
    """Spends the causes that are due. It is committed just before the round is sent."""
    attempt = record.current_attempt
    assert attempt and attempt.lane and attempt.follow_up.due and not attempt.follow_up.live
    follow_up, head = attempt.follow_up, attempt.followed_pull.head if attempt.own_pull_request else None
    round_ = Round(
        name,
        RoundState.SENDING,
        follow_up.due,
        now,
        head,
        turn,
    )
    round_ = replace(round_, by=by)
    if own_session:
        search = PendingCreate(attempt.lane, attempt.id, now, now + _SEARCH_FOR, round=name)
        record = record.with_sessions(searches=(*record.sessions.searches, search))
    attempt = attempt.following(
        rounds=(*follow_up.rounds, round_)[-_ROUNDS_KEPT:],
        spent=tuple(dict.fromkeys([*follow_up.spent, *follow_up.due]))[-CAUSES_KEPT:],
        sent=follow_up.sent + 1,
        automatic_sent=follow_up.automatic_sent + round_.is_counted,
        due=(),
        due_at=None,
        held_by=None,
    )
    if head is None:
        message = (
            "The limit has reset, and the agent goes on."
            if round_.resumes
            else "The agent has the answer, and goes on."
        )
        attempt = move(
            move_pull(attempt, PullTrigger.LEFT_REVIEW), Trigger.ANSWER, Condition(Reason.RESUMED, message), now
        )
    else:
        attempt = attempt.with_followed_pull(agents_head=head, taken_over_by=None)
        attempt = move(move_pull(attempt, PullTrigger.AGENTS_TURN), Trigger.ROUND, revising(round_), now)
    return replace(record, todo=None).with_attempt(attempt)


def arrived(record: IssueRecord, name: str, session: SessionRecord | None, now: datetime) -> IssueRecord:
    """The round is with the agent: in this session, or with None in the one that the attempt has."""
    if (attempt := _mine(record, name, RoundTrigger.ARRIVED)) is None:
        return record.mark_dirty()  # It has been found by its marker already.
    attempt = move_round(attempt, RoundTrigger.ARRIVED).following(refusals=0)
    return _at_work(_without_search(record, name), attempt, session, now)


def _at_work(record: IssueRecord, attempt: Attempt, session: SessionRecord | None, now: datetime) -> IssueRecord:
    assert attempt.session is not None
    awake = replace(attempt.session, state=SessionState.IN_PROGRESS)
    if session and session.id != awake.id:
        awake = SessionRef(session.id, session.url, session.state)
        attempt = attempt.with_report(ending=None)
        record = record.with_sessions(known=(*record.sessions.known, session.reference))
    unwanted = not record.open or (bool(attempt.pull_requests) and attempt.own_pull_request is None)
    attempt = move_session(attempt, SessionTrigger.SIGN_OF_LIFE, session=awake, resumed_at=now, finished_at=None)
    attempt = stop_if_alive(attempt) if unwanted else withdraw_stop(attempt)
    return record.with_attempt(attempt.with_report(note=None, answers={}, outcome=None, fault=None, resets_at=None))


def take_found(record: IssueRecord, marked: list[SessionRecord], now: datetime) -> IssueRecord:
    """Sessions that were made for the attempt's rounds are its own, and no duplicates."""
    attempt = record.attempt
    if attempt is None or attempt.session is None:
        return record
    found = [s for s in marked if s.round and s.attempt_id == attempt.id and s.reference not in record.sessions.known]
    for session in list(found):
        if session.round and _mine(record, session.round, RoundTrigger.ARRIVED):
            record = arrived(record, session.round, session, now)
            return take_found(record, [each for each in found if each is not session], now)
        overtaken = any(search.round == session.round for search in record.sessions.searches)
        record = _without_search(record, session.round)
        if overtaken and not (session.live or session.state in WORKING):
            record = record.with_sessions(known=(*record.sessions.known, session.reference))
            found.remove(session)
    if not found or attempt.follow_up.live or attempt.is_alive:
        return record
    # Rounds that the record has forgotten, as after a restore.
    *earlier, newest = sorted(found, key=lambda session: session.created_at)
    record = record.with_sessions(known=(*record.sessions.known, *(each.reference for each in earlier)))
    return _at_work(record, attempt.following(automatic=False), newest, now)


def refused(record: IssueRecord, name: str, lane: LanePolicy, note: str | None, now: datetime) -> IssueRecord:
    """A refusal can still have reached the agent, so the causes stay spent until a later look has found nothing."""
    if (attempt := _mine(record, name, RoundTrigger.REFUSED)) is None:
        return record
    until = now + timedelta(minutes=lane.cooldown_minutes)
    searches = (replace(s, bars_until=until, refused=True) if s.round == name else s for s in record.sessions.searches)
    attempt = move_round(attempt, RoundTrigger.REFUSED, until=until).following(refusals=attempt.follow_up.refusals + 1)
    return record.with_sessions(searches=tuple(searches)).with_attempt(
        attempt.with_report(note=note or attempt.report.note)
    )


def refused_as_busy(record: IssueRecord, name: str, lane: LanePolicy, note: str | None, now: datetime) -> IssueRecord:
    """The session's new turn is someone else's, so it must not pass for this round."""
    if (attempt := _mine(record, name, RoundTrigger.REFUSED)) is None:
        return record
    return refused(record.with_attempt(with_last(attempt, turn_before=None)), name, lane, note, now)


def never_sent(record: IssueRecord, name: str) -> IssueRecord:
    attempt = record.attempt
    if attempt is None or attempt.follow_up.sending is None or attempt.follow_up.sending.id != name:
        return record
    return _without_search(record, name).with_attempt(given_back(attempt))


def given_back(attempt: Attempt) -> Attempt:
    """Forgets the last round, which did not happen. Its causes are judged afresh."""
    follow_up = attempt.follow_up
    *earlier, last = follow_up.rounds
    unsent = set(last.causes).difference(*(each.causes for each in earlier))  # A command carries some a second time.
    attempt = move_pull(attempt, PullTrigger.ROUND_GIVEN_BACK).with_followed_pull(fingerprint=None)
    return attempt.following(
        rounds=tuple(earlier),
        spent=tuple(cause for cause in follow_up.spent if cause not in unsent),
        sent=follow_up.sent - 1,
        automatic_sent=follow_up.automatic_sent - last.is_counted,
    )
