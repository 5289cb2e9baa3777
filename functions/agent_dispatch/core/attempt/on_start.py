"""The steps of a start, as changes to an issue's record. An attempt sends create at most once."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from agent_dispatch.core.attempt.record import Attempt, AttemptState, LaneRef
from agent_dispatch.core.attempt.transitions import Trigger, move, new_attempt
from agent_dispatch.core.issue.record import START, IssueRecord, PendingCreate
from agent_dispatch.core.lane.record import SessionRecord
from agent_dispatch.core.policy.dispatch import LanePolicy
from agent_dispatch.core.pull_request import on_round
from agent_dispatch.core.reasons import Condition, Reason
from agent_dispatch.core.session.record import SessionRef
from agent_dispatch.core.session.transitions import stop_if_alive, with_session

RESERVATION_LIFETIME = timedelta(minutes=5)
#: A worker that was frozen for longer after committing `starting` must not send create.
CREATE_WINDOW = timedelta(seconds=60)
SEARCH_UNCONFIRMED_FOR = timedelta(days=7)
SEARCH_REFUSED_FOR = timedelta(days=1)
REFUSALS_BEFORE_QUARANTINE = 3
INTERRUPTED = Condition(Reason.NEVER_SENT, "The start was interrupted before anything was sent.")


@dataclass(frozen=True)
class SessionSearch:
    """The sessions that carry an issue's marker."""

    marked: list[SessionRecord]
    #: Why one might have been missed, by account.
    doubts: dict[str, str]
    #: Live sessions that it had in a repository from which it was transferred.
    left_behind: tuple[SessionRecord, ...] = ()
    #: Its records in such repositories, where a start or a round may have made a session that is not known.
    unconfirmed_elsewhere: tuple[IssueRecord, ...] = ()


def _mine(record: IssueRecord, attempt_id: str, *states: AttemptState) -> Attempt | None:
    attempt = record.attempt
    return attempt if attempt and attempt.id == attempt_id and attempt.state in states else None


def _without_search(record: IssueRecord, attempt_id: str | None) -> IssueRecord:
    return record.with_sessions(
        searches=tuple(search for search in record.sessions.searches if search.attempt_id != attempt_id)
    )


def reserve(
    record: IssueRecord,
    attempt_id: str,
    lane: LanePolicy,
    now: datetime,
    *,
    follow_up: bool = False,
    assignees: tuple[str, ...] | None = None,
) -> IssueRecord:
    why = Condition(Reason.STARTING, f"It is being started on lane {lane.name}.")
    attempt = replace(new_attempt(record, attempt_id, Trigger.ADMITTED, why, now), assignees=assignees)
    return record.with_next_start(place=None).with_attempt(
        replace(attempt.following(automatic=follow_up), lane=LaneRef.of(lane), started_at=now)
    )


def with_left_out(record: IssueRecord, attempt_id: str, left_out: tuple[str, ...]) -> IssueRecord:
    attempt = record.attempt
    return record.with_attempt(attempt.leaving_out(*left_out)) if attempt and attempt.id == attempt_id else record


def unstartable(record: IssueRecord, attempt_id: str, why: Condition, now: datetime) -> IssueRecord:
    return record.with_attempt(new_attempt(record, attempt_id, Trigger.UNSTARTABLE, why, now))


def has_expired(attempt: Attempt, now: datetime) -> bool:
    return attempt.state is AttemptState.RESERVED and now - attempt.began_at >= RESERVATION_LIFETIME


def begin(record: IssueRecord, attempt_id: str, now: datetime) -> IssueRecord:
    """Only the holder of the reservation knows its id. A lost reservation leaves the record as it is."""
    attempt = _mine(record, attempt_id, AttemptState.RESERVED)
    if attempt is None or attempt.lane is None or has_expired(attempt, now):
        return record
    search = PendingCreate(attempt.lane, attempt_id, now, now + SEARCH_UNCONFIRMED_FOR)
    record = record.with_sessions(searches=(*record.sessions.searches, search)).with_backoff(START, None)
    return record.with_attempt(move(replace(attempt, started_at=now), Trigger.SENDING, attempt.why, now))


def may_create(record: IssueRecord, attempt_id: str, send_by: datetime, now: datetime) -> bool:
    return _mine(record, attempt_id, AttemptState.STARTING) is not None and now <= send_by


def never_sent(record: IssueRecord, attempt_id: str, why: Condition, now: datetime) -> IssueRecord:
    record = _without_search(record, attempt_id)
    if attempt := _mine(record, attempt_id, AttemptState.RESERVED, AttemptState.STARTING):
        return record.with_attempt(move(replace(attempt, started_at=None), Trigger.NOT_SENT, why, now))
    if (ended := _mine(record, attempt_id, AttemptState.DONE)) and ended.session is None:
        return record.with_attempt(replace(ended, started_at=None))  # Its issue has closed meanwhile.
    # The reservation was lost meanwhile, and its dispatch label may have gone on after that was cleared.
    return record.mark_dirty(clearing=record.current_attempt is None)


def refused(
    record: IssueRecord, attempt_id: str, lane: LanePolicy, why: Condition, note: str | None, now: datetime
) -> IssueRecord:
    """A refusal can still have made a session, so the issue cools down until a later search has found none."""
    attempt = _mine(record, attempt_id, AttemptState.STARTING)
    if attempt is None:
        return record
    ref, bars_until = LaneRef.of(lane), now + timedelta(minutes=lane.cooldown_minutes)
    search = PendingCreate(ref, attempt_id, attempt.began_at, now + SEARCH_REFUSED_FOR, bars_until, refused=True)
    others = (s for s in _without_search(record, attempt_id).sessions.searches if not (s.refused and s.lane == ref))
    record = record.with_sessions(searches=(*others, search)).with_next_start(
        refusals=record.next_start.refusals + (why.reason is Reason.CREATE_REFUSED),
        refused_by=(*(account for account in record.next_start.refused_by if account != ref.account), ref.account),
    )
    attempt = replace(attempt, started_at=None).with_report(note=note)
    if record.next_start.refusals >= REFUSALS_BEFORE_QUARANTINE:
        why = Condition(
            Reason.REFUSED_REPEATEDLY, f"Starting it was refused {record.next_start.refusals} times. {why.message}"
        )
        return record.with_attempt(move(attempt, Trigger.REFUSED_REPEATEDLY, why, now))
    return record.with_attempt(move(attempt, Trigger.REFUSED, why, now))


def unconfirmed(record: IssueRecord, attempt_id: str, why: Condition, now: datetime) -> IssueRecord:
    attempt = _mine(record, attempt_id, AttemptState.STARTING)
    return record.with_attempt(move(attempt, Trigger.UNCONFIRMED, why, now)) if attempt else record


def end_cooldown(record: IssueRecord) -> IssueRecord:
    return record.with_sessions(searches=tuple(replace(search, bars_until=None) for search in record.sessions.searches))


def _attach(
    record: IssueRecord, attempt: Attempt, session: SessionRecord, why: Condition, now: datetime
) -> IssueRecord:
    """Gives a session to an attempt that has none. One that has ended keeps its state."""
    attempt = replace(
        attempt,
        lane=attempt.lane if attempt.account == session.account else session.lane,
        started_at=max(attempt.started_at or session.created_at, session.created_at),
    )
    attempt = with_session(attempt, SessionRef(session.id, session.url, session.state)).with_report(note=None)
    if not record.open:
        attempt = move(stop_if_alive(attempt), Trigger.ISSUE_CLOSED, record.standing, now)
    elif attempt.is_starting or attempt.state is AttemptState.REJECTED:
        attempt = move(attempt, Trigger.SESSION_FOUND, why, now)
    record = end_cooldown(_without_search(record, session.attempt_id))
    known = (*record.sessions.known, session.reference)
    return (
        record.with_sessions(known=known)
        .with_next_start(refusals=0, refused_by=(), retry_lane=None)
        .with_attempt(attempt)
    )


def created(record: IssueRecord, attempt_id: str, session: SessionRecord, now: datetime) -> IssueRecord:
    attempt = record.attempt
    if attempt and attempt.id == attempt_id and attempt.session is None:
        # The sentence stays while the session is queued and while it works, so it must be true of both.
        why = Condition(Reason.STARTED, f"It was handed to an agent on lane {session.lane.name}.")
        return _attach(record, attempt, session, why, now)
    # Already found by its marker, or overtaken by a retry. In that case the next sync adopts or flags it.
    return record.mark_dirty()


def after_search(record: IssueRecord, search: SessionSearch, attempt_id: str, now: datetime) -> IssueRecord:
    record = adopt(on_round.take_found(record, search.marked, now), search.marked, attempt_id, now)
    return end_cooldown(record) if record.cooldown and record.cooldown.lane.account not in search.doubts else record


def adopt(record: IssueRecord, marked: list[SessionRecord], attempt_id: str, now: datetime) -> IssueRecord:
    """Adopts a session that carries the issue's marker and that no attempt has had. A second one is flagged."""
    found = [session for session in marked if session.reference not in record.sessions.known]
    if not found:
        return record
    attempt, duplicates = record.attempt, found
    if attempt is None or attempt.session is None:
        own_id = attempt.id if attempt else None
        best = max(found, key=lambda s: (own_id is not None and s.attempt_id == own_id, s.live, s.created_at))
        message = f"Its session was found on lane {best.lane.name}, and is followed."
        why = Condition(Reason.ADOPTED, message)
        attempt = attempt or new_attempt(record, attempt_id, Trigger.SESSION_FOUND, why, now)
        # With no record of our own, finished sessions are the issue's earlier attempts and not duplicates.
        has_history = bool(record.sessions.known or record.sessions.searches)
        duplicates = [session for session in found if session is not best and (session.live or has_history)]
        record = _attach(record, attempt, best, why, now)
    known = dict.fromkeys([*record.sessions.known, *(session.reference for session in found)])
    record = record.with_sessions(known=tuple(known))
    return flag_duplicates(record, duplicates, now) if duplicates else record


def flag_duplicates(record: IssueRecord, duplicates: list[SessionRecord], now: datetime) -> IssueRecord:
    attempt = record.attempt
    assert attempt is not None
    named = ", ".join(f"{each.url or each.id} on lane {each.lane.name}" for each in duplicates[:5])
    why = Condition(Reason.DUPLICATE_SESSION, f"It has more than one session: also {named}. Stop all but one.")
    return record.with_attempt(move(attempt, Trigger.DUPLICATE if record.open else Trigger.ISSUE_CLOSED, why, now))
