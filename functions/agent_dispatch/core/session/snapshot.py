"""The session snapshot: what is kept of a session, and how far a listing must be read."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from agent_dispatch.core.attempt.record import LaneRef
from agent_dispatch.core.lane.record import SessionRecord
from agent_dispatch.core.session.observed import WORKING, Session, SessionState

#: Listings lag, so each scan goes back past the last one: by this long, or by this many rows if that is less.
OVERLAP = timedelta(minutes=10)
_OVERLAP_ROWS = 50
#: Sessions created at nearly the same moment need not be listed in exact order.
_ORDER_SLACK = timedelta(minutes=1)
#: The watermark comes from a `Date` header, which has no fraction.
_SECOND = timedelta(seconds=1)
#: How long a provider may take to show that a message has woken a session.
_WAKING = timedelta(minutes=15)
_CLOCK_SLACK = timedelta(seconds=5)
#: A working state can stick on a session that has delivered, so it is believed for only so long without activity.
_LONGEST_REVIVAL = timedelta(hours=6)
_UNREADABLE_FOR = timedelta(minutes=45)


def to_record(session: Session, lane: LaneRef, now: datetime) -> SessionRecord:
    created_at = session.created_at or now
    return SessionRecord(
        lane.account,
        lane,
        session.id,
        session.state,
        session.holds_slot,
        created_at,
        active_at=session.updated_at or created_at,
        url=session.url,
        subject=session.marker.subject if session.marker else None,
        attempt_id=session.marker.attempt_id if session.marker else None,
        round=session.round,
        ending=session.ending,
    )


def as_woken(stored: SessionRecord | None, session: Session, now: datetime) -> Session:
    """A session that was just sent a message is at work, though its provider may still show its last ending."""
    woken_at = stored.woken_at if stored else None
    if woken_at is None or session.alive or now - woken_at > _WAKING:
        return session
    if session.updated_at and session.updated_at > woken_at + _CLOCK_SLACK:
        return session
    return replace(session, state=SessionState.IN_PROGRESS, alive=True, note=None, ending=None, waking=True)


def merge(
    stored: SessionRecord | None,
    seen: SessionRecord,
    idle_minutes: float | None,
    now: datetime,
    *,
    by_id: bool,
    waking: bool = False,
) -> SessionRecord:
    """The record to keep. It differs from the stored one only where a budget or a search depends on that."""
    if stored is None:
        return seen
    # A listed state can stick after the end that a read by id has shown, so only news revives a session.
    news = seen.active_at > stored.active_at
    working = waking or (seen.state in WORKING and now - seen.active_at < _LONGEST_REVIVAL)
    came_back = news and not stored.live and (by_id or seen.live)
    revived = working and (stored.revived or came_back)
    believed = stored.live or by_id or news
    live = revived or (seen.live and believed)
    stored = replace(stored, revived=revived, woken_at=stored.woken_at if waking else None, unreadable_since=None)
    stored = replace(stored, ending=seen.ending or stored.ending)
    fading = idle_minutes is not None and seen.active_at - stored.active_at > timedelta(minutes=idle_minutes / 10)
    activity_is_stale = live and fading
    gained_a_marker = seen.subject and not stored.subject
    if live == stored.live and not activity_is_stale and not gained_a_marker:
        return stored
    marked = stored if stored.subject else seen
    return replace(
        stored,
        live=live,
        state=seen.state,
        active_at=seen.active_at,
        subject=marked.subject,
        attempt_id=marked.attempt_id,
        round=marked.round,
    )


def is_fresh(session: Session, stored: SessionRecord, now: datetime) -> bool:
    """It shows activity since the snapshot's, and not long ago."""
    return session.updated_at is not None and session.updated_at > max(stored.active_at, now - _LONGEST_REVIVAL)


def woken(stored: SessionRecord, now: datetime) -> SessionRecord:
    return replace(stored, live=True, revived=True, woken_at=now, active_at=now)


def unreadable(stored: SessionRecord, now: datetime) -> SessionRecord:
    """A session in a repository that we have lost must not keep the other repositories from the lane."""
    since = stored.unreadable_since or now
    return replace(stored, unreadable_since=since, live=now - since < _UNREADABLE_FOR)


def given_up_at(stored: SessionRecord) -> datetime | None:
    """When one that cannot be read loses its slot."""
    return stored.unreadable_since + _UNREADABLE_FOR if stored.live and stored.unreadable_since else None


def is_new(session: Session, watermark: datetime | None) -> bool:
    return watermark is None or (session.created_at is not None and session.created_at >= watermark + _SECOND)


@dataclass(frozen=True)
class Depth:
    """How far back a listing has been read."""

    ordered: bool
    oldest: datetime | None = None
    rows_seen_before: int = 0

    def after(self, sessions: list[Session], watermark: datetime | None) -> "Depth":
        ordered, oldest, seen_before = self.ordered, self.oldest, self.rows_seen_before
        for session in sessions:
            if session.created_at is not None:
                ordered = ordered and (oldest is None or session.created_at <= oldest + _ORDER_SLACK)
                oldest = min(oldest or session.created_at, session.created_at)
                seen_before += not is_new(session, watermark)
        return Depth(ordered, oldest, seen_before)

    def reaches(self, moment: datetime) -> bool:
        return self.ordered and self.oldest is not None and self.oldest < moment - OVERLAP

    def covers(self, watermark: datetime | None) -> bool:
        """Nothing further down can be new. Out of order, only the end of the list shows that."""
        if watermark is None or not self.ordered:
            return False
        return self.reaches(watermark) or self.rows_seen_before >= _OVERLAP_ROWS
