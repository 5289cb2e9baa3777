"""Reads what an issue's other sessions have cost."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

from agent_dispatch.base.errors import ServiceError
from agent_dispatch.controller.context import RepoContext
from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.session.on_other_sessions import OtherObservation
from agent_dispatch.core.spend.other_sessions import CostReading, entries_for, is_owed_a_look
from agent_dispatch.core.spend.record import SpendEntry
from agent_dispatch.store import queries
from agent_dispatch.store.tables import SPEND


def observe_costs(ctx: RepoContext, record: IssueRecord, others: Sequence[OtherObservation]) -> Iterator[CostReading]:
    """The ledger is read only for a session of an earlier attempt that may have cost more."""

    @cache
    def whole_ledger() -> list[SpendEntry]:
        return [each.entry for each in SPEND.find(ctx.store, queries.spend_of_issue(ctx.repository.id, record.number))]

    for other in others:
        if _may_have_cost_more(record, other):
            entries = entries_for(other.stored, record, record.attempt_spend)
            entries = entries or entries_for(other.stored, record, whole_ledger())
            yield _with_result(ctx, record.number, CostReading(other.stored, entries, other.session))


def _may_have_cost_more(record: IssueRecord, other: OtherObservation) -> bool:
    if other.left_behind:  # The repository that it is in counts it.
        return False
    if other.session is None:
        return other.problem is not None
    if other.at_work or is_owed_a_look(other.stored, record):
        return True
    active_at = other.session.updated_at
    return record.attempt is None or active_at is None or active_at >= record.attempt.began_at


def _with_result(ctx: RepoContext, number: int, reading: CostReading) -> CostReading:
    lane, session = ctx.lane(reading.stored.lane), reading.session
    reading = replace(reading, unit=lane.capabilities.cost_unit)
    entered = reading.entries[-1].ending if reading.entries else None
    if session is None or session.ending in (None, entered):
        return reading
    try:
        return replace(reading, result=lane.result(ctx.address, session))
    except ServiceError as error:  # As if it could not be read, so that it is asked for again.
        ctx.emit("warning", f"The cost of one of its sessions could not be read. {error}", issue=number)
        return replace(reading, session=None)
