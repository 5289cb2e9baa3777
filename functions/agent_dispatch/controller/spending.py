"""What lanes and repositories have spent. The store adds up a month, so that its entries need not be read."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from statistics import fmean

from agent_dispatch.core.admission import gates
from agent_dispatch.core.admission.allowance import Allowance
from agent_dispatch.core.model.repository_record import RepositoryRecord
from agent_dispatch.core.policy.dispatch import LanePolicy, Policy
from agent_dispatch.core.reasons import Condition, Reason
from agent_dispatch.core.spend import budgets
from agent_dispatch.core.spend.budgets import Spend
from agent_dispatch.core.spend.record import LaunchKind, SpendEntry, SpendRecord, month_of
from agent_dispatch.lanes.registry import capabilities_of
from agent_dispatch.store import queries
from agent_dispatch.store.port import Query, Reader
from agent_dispatch.store.tables import SPEND

#: A lane's usual cost is the mean of this many of its latest starts.
_USUAL_OF = 10
#: An entry that a forced retry overtook stays at work in the ledger, so the past has to end somewhere.
_LONGEST_WORK = timedelta(days=2)


def unit_of(lane: LanePolicy) -> str | None:
    return capabilities_of(lane).cost_unit


class Spending:
    """At one moment. With `lenient`, for display, a record that cannot be read is passed over."""

    def __init__(self, reader: Reader, lanes: Sequence[LanePolicy], now: datetime, *, lenient: bool = False) -> None:
        self._reader, self._lanes, self._now, self._month = reader, lanes, now, month_of(now)
        self._find: Callable[[Query], list[SpendRecord]]
        self._find = partial(SPEND.readable if lenient else SPEND.find, reader)
        self._at_work: dict[str, list[SpendRecord]] = {}
        self._usual: dict[str, float | None] = {}

    def recent(self, lane: LanePolicy) -> list[SpendEntry]:
        """The lane's entries that started or cost something in the last 24 hours."""
        found = (query(lane.account, self._now - gates.DAY) for query in (queries.starts, queries.charged))
        return self._own(lane, {SPEND.key_of(x): x for query in found for x in self._find(query)}.values())

    def estimate(self, lane: LanePolicy) -> float | None:
        """What a task on the lane counts as until its figure is known."""
        if lane.max_task_spend:
            return lane.max_task_spend
        if lane.name not in self._usual:
            limit = _USUAL_OF * (1 + len(gates.shares_account(lane, self._lanes)))
            latest = self._own(lane, self._find(queries.latest_priced(lane.account, limit)))[:_USUAL_OF]
            self._usual[lane.name] = fmean(entry.amount or 0 for entry in latest) if latest else None
        return self._usual[lane.name]

    def at_work(self, lane: LanePolicy, repository_id: int | None = None) -> list[SpendEntry]:
        if lane.account not in self._at_work:
            since = min(self._month, self._now - _LONGEST_WORK)
            self._at_work[lane.account] = self._find(queries.at_work(lane.account, since))
        return self._own(lane, (x for x in self._at_work[lane.account] if repository_id in (None, x.repository_id)))

    def of_lane(self, lane: LanePolicy) -> Spend:
        """This month."""
        begun = partial(queries.spend_on_account, lane.account, self._month)
        others = (self._reader.sum(begun(name)) for name in gates.shares_account(lane, self._lanes))
        carried = self._own(lane, self._find(queries.carried_on_account(lane.account, self._month)))
        reported = max(self._reader.sum(begun(None)) - math.fsum(others), 0) + self._in_this_month(carried)
        return Spend(round(reported, 6)) + self._outstanding(lane, None)

    def of_repository(self, repository_id: int, unit: str) -> Spend:
        """This month, on all lanes that charge in the unit. That includes lanes that have left the policy."""
        carried = (record.entry for record in self._find(queries.carried_in_repository(repository_id, self._month)))
        reported = self._reader.sum(queries.spend_in_repository(repository_id, unit, self._month))
        reported += self._in_this_month(entry for entry in carried if entry.unit == unit)
        lanes = (lane for lane in self._lanes if unit_of(lane) == unit)
        return sum((self._outstanding(lane, repository_id) for lane in lanes), Spend(round(reported, 6)))

    def starts_in(self, repository_id: int) -> int:
        return self._reader.count(queries.starts_in_repository(repository_id, self._now - gates.DAY))

    def room_at(self, started: Query, used: int, allowance: Allowance) -> datetime | None:
        """When enough of these are a day old. None if there is room now, or never."""
        if not allowance.limit or used < allowance.limit:
            return None
        oldest = self._find(replace(started, order_by=("started_at",), limit=used - allowance.limit + 1))
        return max((each.entry.started_at + gates.DAY for each in oldest if each.entry.started_at), default=None)

    def _outstanding(self, lane: LanePolicy, repository_id: int | None) -> Spend:
        def unpriced(name: str | None) -> int:
            return self._reader.count(queries.unpriced(lane.account, self._month, repository_id, name))

        ended, at_work = unpriced(None), self.at_work(lane, repository_id)
        ended -= sum(map(unpriced, gates.shares_account(lane, self._lanes))) if ended else 0
        return budgets.outstanding(at_work, ended, self.estimate(lane)) if at_work or ended else Spend()

    def _own(self, lane: LanePolicy, records: Iterable[SpendRecord]) -> list[SpendEntry]:
        return gates.own_entries(lane, self._lanes, (record.entry for record in records))

    def _in_this_month(self, entries: Iterable[SpendEntry]) -> float:
        return math.fsum(entry.spent_in(self._month) for entry in entries)


def repository_gate(
    reader: Reader,
    repository: RepositoryRecord,
    policy: Policy,
    lane: LanePolicy,
    now: datetime,
    kind: LaunchKind = LaunchKind.START,
) -> Condition | None:
    """Whether the repository's own limits close this lane to it. One that has none costs no read."""
    spending, unit, name = Spending(reader, policy.lanes, now), unit_of(lane), repository.name
    why = budgets.allowed_gate(lane, policy)
    if why is None and policy.max_daily_tasks is not None:
        # Where the lane keeps starts and rounds apart, the repository may have this many of each.
        allowance = replace(Allowance.of(lane, kind), limit=policy.max_daily_tasks)
        started = queries.starts_in_repository(repository.id, now - gates.DAY, allowance.kind)
        if allowance.is_used_up(used := reader.count(started)):
            until = spending.room_at(started, used, allowance) if kind is LaunchKind.ROUND else None
            why = allowance.closed(name, Reason.REPOSITORY_DAILY_LIMIT, used, until)
    if why is None and unit and (limit := policy.monthly_limit(unit)) is not None:
        spend = spending.of_repository(repository.id, unit)
        why = budgets.monthly_gate(name, Reason.REPOSITORY_SPEND_LIMIT, spend, limit, unit, now)
    return why
