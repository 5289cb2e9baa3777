"""Keeps an issue's entries: which there are, which are at work, and to which a reported figure belongs.

The issue's record holds those of its latest attempt, and any earlier one that is still at work. Each change
is copied to the ledger in the same transaction.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from agent_dispatch.core.attempt.record import Attempt, AttemptState, LaneRef
from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.model.result import AgentResult
from agent_dispatch.core.pull_request.record import RoundState
from agent_dispatch.core.session.observed import WORKING, Session
from agent_dispatch.core.spend.record import Charge, Cost, EntryState, SpendEntry

_BEFORE_DELIVERY = (AttemptState.RESERVED, AttemptState.STARTING, AttemptState.RUNNING)
#: Longer than the day that a daily budget looks back.
_KEPT_BY_THE_HOUR = timedelta(days=2)


def keep_up(record: IssueRecord) -> IssueRecord:
    """Opens an entry for a new start or round, and brings the others in step with the attempt."""
    attempt = record.attempt
    if attempt is None or attempt.lane is None:
        return record
    entries = [_in_step(entry, attempt) for entry in _with_new(record.attempt_spend, attempt, attempt.lane)]
    at_work = _at_work(entries, attempt)
    return _with_entries(record, [replace(entry, state=_state_of(entry, at_work)) for entry in entries])


def _state_of(entry: SpendEntry, at_work: SpendEntry | None) -> EntryState:
    if entry is at_work:
        return EntryState.AT_WORK
    return EntryState.BESIDE if entry.state is EntryState.BESIDE else EntryState.ENDED


def _with_entries(record: IssueRecord, entries: list[SpendEntry]) -> IssueRecord:
    """Those of an attempt that has just been replaced stay until they have been copied to the ledger."""
    latest = record.attempt.id if record.attempt else None
    replaced = (entry for entry in record.spend if entry.attempt_id != latest)
    return replace(record, spend=(*replaced, *entries))


def _with_new(entries: tuple[SpendEntry, ...], attempt: Attempt, lane: LaneRef) -> tuple[SpendEntry, ...]:
    opened, live = {entry.round for entry in entries}, attempt.follow_up.live
    if attempt.started_at and None not in opened:
        entries = (SpendEntry(attempt.id, None, lane, attempt.began_at, None, EntryState.AT_WORK), *entries)
    if live and live.id not in opened:
        entries = (*entries, SpendEntry(attempt.id, live.id, lane, live.began_at, None, EntryState.AT_WORK))
    return entries


def _in_step(entry: SpendEntry, attempt: Attempt) -> SpendEntry:
    session_id = entry.session_id or (attempt.session.id if attempt.session else None)
    if entry.round is None:
        return replace(entry, lane=attempt.lane or entry.lane, started_at=attempt.started_at, session_id=session_id)
    round_ = next((each for each in attempt.follow_up.rounds if each.id == entry.round), None)
    if round_ is None:
        # An attempt lists only its latest rounds, and forgets one that turned out not to have happened.
        given_back = entry.is_at_work and entry.session_id is None
        return replace(entry, started_at=None) if given_back else entry
    if round_.state is RoundState.RUNNING:
        entry = replace(entry, session_id=session_id)
    return replace(entry, started_at=None if round_.state is RoundState.REFUSED else round_.began_at)


def _at_work(entries: list[SpendEntry], attempt: Attempt) -> SpendEntry | None:
    """The one entry that may still cost something."""
    if live := attempt.follow_up.live:
        return next(entry for entry in entries if entry.round == live.id)
    if attempt.session is None:
        is_coming = attempt.started_at is not None and attempt.state in _BEFORE_DELIVERY
        return entries[0] if is_coming else None
    # Some sessions stay alive, and idle, after they have delivered.
    priced = any(entry.amount is not None for entry in entries)
    idle = bool(attempt.pull_requests) and priced and attempt.session.state not in WORKING
    if idle or not attempt.is_alive:
        return None
    return next((entry for entry in reversed(entries) if entry.session_id == attempt.session.id), None)


def note_figures(
    record: IssueRecord, session: Session, result: AgentResult | None, unit: str | None, now: datetime
) -> IssueRecord:
    """Enters what the attempt's session, and the result of its latest ending, have reported."""
    record, attempt = keep_up(record), record.current_attempt
    if attempt is None or attempt.lane is None:
        return record
    entries = _with_entry_for(session, list(record.attempt_spend), attempt.id, attempt.lane, now)
    own = [entry for entry in entries if entry.session_id == session.id]
    reported = {entry.key: entry for entry in with_report(own, session, result, unit, now)}
    record = _with_entries(record, [reported.get(entry.key, entry) for entry in entries])
    return record if Cost.of(own) == Cost.of(reported.values()) else record.mark_dirty()


def with_report(
    entries: Sequence[SpendEntry], session: Session, result: AgentResult | None, unit: str | None, now: datetime
) -> list[SpendEntry]:
    """The entries of one session, oldest first, with what it has reported."""
    *earlier, before = entries
    after = _with_result(_with_running_total(before, earlier, session.spend), result)
    if after != before:
        at = now if session.alive else min(session.updated_at or now, now)
        after = _with_charge(replace(after, unit=unit), before, at)
        if session.spend is not None:  # The running total covers the session's earlier turns too.
            earlier = [replace(entry, amount=0, unit=unit) if entry.amount is None else entry for entry in earlier]
    return [*earlier, replace(after, ending=session.ending) if result else after]


def _with_entry_for(
    session: Session, entries: list[SpendEntry], attempt_id: str, lane: LaneRef, now: datetime
) -> list[SpendEntry]:
    """A session has none where the attempt has forgotten its round, as after a restore, or had given that up."""
    if any(entry.session_id == session.id for entry in entries):
        return entries
    name, began_at = session.round or session.id, session.created_at or now
    opened = SpendEntry(attempt_id, name, lane, began_at, began_at, EntryState.AT_WORK)
    known = next((entry for entry in entries if entry.round == name), opened)
    return [*(entry for entry in entries if entry is not known), replace(known, session_id=session.id)]


def _with_running_total(entry: SpendEntry, earlier: list[SpendEntry], total: float | None) -> SpendEntry:
    """A round that continues a session has no figure of its own until the session's total has risen."""
    if total is None:
        return entry
    known = [each.amount for each in earlier if each.amount is not None]
    own = round(total - math.fsum([*known, *(each.carried for each in (*earlier, entry))]), 9)
    if known and own <= 0 and entry.amount is None:
        return entry
    return replace(entry, amount=max(own, 0))


def _with_result(entry: SpendEntry, result: AgentResult | None) -> SpendEntry:
    """A run that is run again costs again. If only its publishing is repeated, it reports the same figures."""
    if result is None or (result.spend is None and result.tokens is None):
        return entry
    figures = f"{result.spend} {result.tokens}"
    if figures == entry.last_figures:
        return entry
    return replace(
        entry,
        amount=entry.amount if result.spend is None else (entry.amount or 0) + result.spend,
        tokens=entry.tokens if result.tokens is None else (entry.tokens or 0) + result.tokens,
        last_figures=figures,
    )


def _with_charge(entry: SpendEntry, before: SpendEntry, at: datetime) -> SpendEntry:
    """Dates what it has cost since it was last read."""
    rise = (entry.amount or 0) - (before.amount or 0)
    if rise <= 0:
        return entry
    at = max([at, *(charge.at for charge in entry.charges)])
    by_period: dict[tuple[int, ...], Charge] = {}
    for charge in (*entry.charges, Charge(at, rise)):
        year, month, day, hour = charge.at.utctimetuple()[:4]
        period = (year, month, day, hour) if at - charge.at < _KEPT_BY_THE_HOUR else (year, month)
        so_far = by_period[period].amount if period in by_period else 0
        by_period[period] = Charge(charge.at, so_far + charge.amount)
    return replace(entry, charges=tuple(by_period.values()))


def to_copy(before: IssueRecord, after: IssueRecord) -> list[SpendEntry]:
    """The entries that a write must copy to the ledger."""
    unchanged = set(before.spend)
    return [entry for entry in after.spend if entry not in unchanged]


def entries_of(record: IssueRecord, attempt: Attempt) -> tuple[SpendEntry, ...]:
    return tuple(entry for entry in record.spend if entry.attempt_id == attempt.id and not entry.is_void)


def without_copied(record: IssueRecord) -> IssueRecord:
    """From here on only the ledger has those that were rolled back, and those of earlier attempts that have ended."""
    earlier = (entry for entry in record.spend if entry not in record.attempt_spend)
    unfinished = (replace(entry, state=EntryState.BESIDE) for entry in earlier if entry.is_at_work and entry.session_id)
    return replace(record, spend=(*unfinished, *(entries_of(record, record.attempt) if record.attempt else ())))
