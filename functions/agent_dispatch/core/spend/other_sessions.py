"""Counts the sessions that an issue's attempt does not follow: overtaken, run again, woken, late or duplicate."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.lane.record import SessionRecord
from agent_dispatch.core.model.result import AgentResult
from agent_dispatch.core.session.observed import Session
from agent_dispatch.core.spend import ledger
from agent_dispatch.core.spend.record import EntryState, SpendEntry

#: Opens the name of an entry for a session that was neither a start nor a round of ours.
FURTHER = "session-"
#: A working state can stick, and a session can stay unreadable.
_LONGEST_SILENCE = timedelta(days=2)


@dataclass(frozen=True)
class CostReading:
    stored: SessionRecord
    #: As the ledger has them, oldest first.
    entries: tuple[SpendEntry, ...]
    #: None if it could not be read.
    session: Session | None
    #: Of an ending that has not been entered yet.
    result: AgentResult | None = None
    unit: str | None = None


def entries_for(session: SessionRecord, record: IssueRecord, entries: Iterable[SpendEntry]) -> tuple[SpendEntry, ...]:
    """Those of the last attempt that had the session, or else the one that was opened when it was asked for."""
    on_account = sorted((x for x in entries if x.lane.account == session.account), key=lambda entry: entry.began_at)
    if own := [entry for entry in on_account if entry.session_id == session.id]:
        return tuple(entry for entry in own if entry.attempt_id == own[-1].attempt_id)
    unclaimed = (x for x in on_account if f"{session.account}/{x.session_id}" not in record.sessions.known)
    return tuple(entry for entry in unclaimed if entry.key == (session.attempt_id, session.round))


def is_owed_a_look(session: SessionRecord, record: IssueRecord) -> bool:
    """It may have cost more than the ledger has. Closing the issue is the last chance to find that out."""
    entries = [entry for entry in record.spend if entry.session_id == session.id]
    if not record.open or any(entry.is_at_work for entry in entries):
        return True
    if entries:
        return session.ending not in (None, entries[-1].ending)
    return record.attempt is not None and session.attempt_id == record.attempt.id


def note(record: IssueRecord, readings: Sequence[CostReading], now: datetime) -> IssueRecord:
    """One that has no reading is gone, or is out of reach for good."""
    record, read = ledger.keep_up(record), {reading.stored.id for reading in readings}
    gone = (entry for entry in record.spend if entry.state is EntryState.BESIDE and entry.session_id not in read)
    record = _with(record, [replace(entry, state=EntryState.ENDED) for entry in gone])
    for reading in readings:
        followed = record.attempt.session if record.attempt else None
        if followed and followed.id == reading.stored.id:
            record = _with(record, _handed_over(record, reading))
        else:
            record = _with(record, [entry for entry in _counted(record, reading, now) if entry not in reading.entries])
    return record


def _counted(record: IssueRecord, reading: CostReading, now: datetime) -> list[SpendEntry]:
    session, stored = reading.session, reading.stored
    if session is None:
        given_up = (entry for entry in reading.entries if now - entry.began_at > _LONGEST_SILENCE)
        return [replace(entry, state=EntryState.ENDED) for entry in given_up]
    *earlier, last = reading.entries or (_opened(record, stored),)
    working = session.is_working and now - (session.updated_at or stored.created_at) < _LONGEST_SILENCE
    last = replace(
        last,
        session_id=stored.id,
        started_at=last.started_at or stored.created_at,
        state=EntryState.BESIDE if working else EntryState.ENDED,
    )
    if _has_it_already(last, reading.result):
        return [replace(last, ending=session.ending)]
    return ledger.with_report([*earlier, last], session, reading.result, reading.unit, now)


def _has_it_already(entry: SpendEntry, result: AgentResult | None) -> bool:
    """Format 1 did not record which result an earlier session's figures came from."""
    if result is None or entry.last_figures is not None:
        return False
    if entry.amount is None:
        return entry.tokens is not None
    return round(entry.amount - (result.spend or 0), 6) >= 0


def _opened(record: IssueRecord, session: SessionRecord) -> SpendEntry:
    """It is shown with the issue's attempt, unless that is on another account, whose unit may differ."""
    attempt, at = record.attempt, session.created_at
    attempt_id = attempt.id if attempt and attempt.account == session.account else session.id
    return SpendEntry(attempt_id, f"{FURTHER}{session.id}", session.lane, at, at, EntryState.ENDED)


def _handed_over(record: IssueRecord, reading: CostReading) -> list[SpendEntry]:
    """The attempt has just adopted the session, and counts only what that costs from here on."""
    earlier = [entry for entry in reading.entries if entry.key not in {each.key for each in record.attempt_spend}]
    if not earlier:
        return []
    carried = math.fsum((entry.amount or 0) + entry.carried for entry in earlier)
    adopted = replace(record.attempt_spend[0], carried=carried, last_figures=earlier[-1].last_figures)
    return [*(replace(entry, state=EntryState.ENDED) for entry in earlier), adopted]


def _with(record: IssueRecord, changed: list[SpendEntry]) -> IssueRecord:
    entries = {entry.key: entry for entry in (*record.spend, *changed)}
    return replace(record, spend=tuple(entries.values()))
