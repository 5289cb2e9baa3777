"""Every budget, queue and lane, from the store alone."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import islice

from agent_dispatch.bootstrap.runtime import Runtime
from agent_dispatch.controller.capacity import occupied_slots, with_budgets
from agent_dispatch.controller.spending import Spending
from agent_dispatch.core.admission import gates
from agent_dispatch.core.attempt.record import IN_FLIGHT, AttemptState
from agent_dispatch.core.issue import eligibility
from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.lane.record import AccountRecord, Health
from agent_dispatch.core.model.control_records import Action, Pause
from agent_dispatch.core.model.repository_record import WHOLE_QUEUE, RepositoryRecord
from agent_dispatch.core.monitoring import liveness
from agent_dispatch.core.parent.record import Step
from agent_dispatch.core.policy.dispatch import LanePolicy
from agent_dispatch.core.reasons import Condition, Reason, Trait
from agent_dispatch.core.spend.budgets import Spend
from agent_dispatch.core.spend.record import Cost
from agent_dispatch.lanes.registry import capabilities_of
from agent_dispatch.store import queries
from agent_dispatch.store.port import Store
from agent_dispatch.store.tables import ACCOUNTS, ACTIONS, ISSUES, read_pauses
from agent_dispatch.views import holders, stored
from agent_dispatch.views.holders import Holder
from agent_dispatch.views.issues import IssueView, view_of
from agent_dispatch.views.liveness import read_heartbeat, store_fault
from agent_dispatch.views.parents import ParentView, listed_parents, parent_view
from agent_dispatch.views.problems import Problem, lane_fault, problems
from agent_dispatch.views.remedies import REMEDIES
from agent_dispatch.views.selection import concerns, selected
from agent_dispatch.views.stats import Tokens

#: Of each repository's queue, and of the issues held back in all of them. Their totals are always whole.
LISTED = 50
_NOTHING_QUEUED = "Nothing. No issue is queued."
_ACTIONS_LISTED = 10
_ACTIONS_SINCE = timedelta(days=7)


@dataclass(frozen=True)
class Budget:
    used: float
    #: None where the policy sets none.
    limit: float | None


@dataclass(frozen=True)
class MonthlySpend(Budget):
    unit: str
    #: What work with no final cost counts as, on top of `used`.
    expected: float
    #: The starts and rounds that both leave out, since there is nothing to estimate them by.
    unpriced: int


@dataclass(frozen=True)
class LaneStatus:
    name: str
    provider: str
    tiers: tuple[str, ...]
    sessions: Budget
    #: Starts and spend are those of the last 24 hours. Spend is None where the provider reports none.
    starts: Budget
    #: None where they count as starts.
    rounds: Budget | None
    spend: Budget | None
    spend_unit: str | None
    #: Starts and rounds of those hours whose spend has not been reported. In `spend`, each that has ended counts as
    #: `max_task_spend`, if that is set.
    unknown_spend: int
    tokens: Tokens
    closed: Condition | None
    #: Given while every session is taken.
    filled_by: tuple[Holder, ...] = ()
    #: Given where the policy limits it.
    month: MonthlySpend | None = None


@dataclass(frozen=True)
class RepositoryStatus:
    name: str
    review: Budget
    queued: int = 0
    #: The gate that holds back its whole queue.
    closed: Condition | None = None
    #: Since when work has been waiting with nothing started.
    waiting_since: datetime | None = None
    queue: tuple[IssueView, ...] = ()
    under_way: tuple[IssueView, ...] = ()
    #: Given while every review slot is taken.
    filled_by: tuple[Holder, ...] = ()
    #: Why nothing more starts, whichever gate that is.
    held_up_by: str = "No sweep has run yet."
    #: In the last 24 hours, and this month by unit. Only what the policy limits is given.
    starts: Budget | None = None
    month: tuple[MonthlySpend, ...] = ()

    @property
    def is_idle(self) -> bool:
        return not self.review.used and self.held_up_by == _NOTHING_QUEUED


@dataclass(frozen=True)
class Status:
    at: datetime
    #: The last good sweep, which may lag by ten minutes. None until there has been one.
    last_sweep: datetime | None
    #: It sweeps on time, and with success. If not, `problems` says why, unless it has never run.
    working: bool
    problems: tuple[Problem, ...]
    #: Issues that need a person: plans and questions first, and then the oldest.
    attention: tuple[IssueView, ...]
    lanes: tuple[LaneStatus, ...]
    repositories: tuple[RepositoryStatus, ...]
    #: Issues that a label, a blocker, an assignee or their author keeps out of the queue.
    held_back: tuple[IssueView, ...]
    held_back_total: int
    #: What people asked for in the last week, newest first.
    actions: tuple[Action, ...]
    remarks: tuple[str, ...]
    #: The open ones that have been approved. They stand for their waiting steps, which `held_back` leaves out.
    parents: tuple[ParentView, ...]


def status(runtime: Runtime, only: str | None = None) -> Status:
    """Covers every repository that the store knows or the runtime serves, or those that match `only`.

    It writes nothing and calls no service. Lanes are shared, so they are shown whole.
    """
    store, now = runtime.store, runtime.clock.now()
    pauses, beat = read_pauses(store, now), read_heartbeat(store)
    known = {record.id: record for record in selected(runtime, only)}
    runtime = replace(runtime, served={key: name for key, name in runtime.served.items() if concerns(name, only)})
    accounts = {record.account: record for record in ACCOUNTS.scan(store)}
    parents = [each for each in listed_parents(store) if _touches(each, known)]

    def views(records: Iterable[IssueRecord]) -> list[IssueView]:
        homes = ((record, known[record.repository_id]) for record in records if record.repository_id in known)
        return [stored_view(runtime, record, home, pauses) for record, home in homes]

    flagged = ISSUES.readable(store, queries.issues_with("state", [AttemptState.NEEDS_ATTENTION]))
    in_flight = sorted(
        ISSUES.readable(store, queries.issues_with("state", IN_FLIGHT)), key=lambda record: record.number
    )
    flagged += (record for record in in_flight if _holds_things_up(record, known.get(record.repository_id)))
    attention = views([*flagged, *ISSUES.readable(store, queries.issues_with("reason", Reason.having(Trait.STUCK)))])
    under_way: defaultdict[int, list[IssueView]] = defaultdict(list)
    for record in in_flight:
        under_way[record.repository_id] += views([record])
    unswept = [name for key, name in runtime.served.items() if all(r.served_as != key for r in known.values())]
    held, held_total = _held_back(store, known if only else None, parents)
    actions = ACTIONS.readable(store, queries.actions_taken(now - _ACTIONS_SINCE))[::-1]
    scopes = {scope for record in known.values() for scope in gates.scopes_of(record, pauses)}
    felt = [pause for pause in pauses if pause.scope in scopes or concerns(pause.subject, only)]
    troubles = tuple(trouble for trouble in beat.incidents if concerns(trouble.subject, only))
    found = problems(runtime, list(known.values()), accounts, felt, replace(beat, incidents=troubles))
    served = {*runtime.served, *(each.served_as for each in known.values() if each.served_as)}
    working = liveness.is_working(beat, served, now) and not store_fault(runtime)
    return Status(
        at=now,
        last_sweep=beat.swept_at,
        working=working,
        problems=found,
        attention=tuple(sorted(attention, key=lambda v: (not v.reason.has(Trait.ASKS), v.since or now, v.number))),
        lanes=tuple(
            _lane(runtime, lane, accounts, pauses, found, known.values()) for lane in runtime.policies.dispatch.lanes
        ),
        repositories=(
            *(_repository(runtime, record, pauses, under_way[record.id], found) for record in known.values()),
            *(RepositoryStatus(n, Budget(0, runtime.policies.for_repository(n).max_in_flight)) for n in unswept),
        ),
        held_back=tuple(sorted(views(held), key=lambda view: (view.repository, view.number))),
        held_back_total=held_total,
        actions=tuple(action for action in actions if concerns(action.subject, only))[:_ACTIONS_LISTED],
        remarks=_remarks(runtime, list(known.values()), unswept),
        parents=tuple(parent_view(runtime, each) for each in parents),
    )


def _steps(record: IssueRecord) -> tuple[Step, ...]:
    return record.as_parent.steps if record.as_parent else ()


def _touches(parent: IssueRecord, repository_ids: Collection[int]) -> bool:
    return parent.repository_id in repository_ids or any(x.repository_id in repository_ids for x in _steps(parent))


def _held_back(
    store: Store, repository_ids: Collection[int] | None, parents: list[IssueRecord]
) -> tuple[list[IssueRecord], int]:
    """The first of them and their number, without the steps that only wait for their turn under those parents."""
    query = queries.issues_with("reason", Reason.having(Trait.HOLDS_BACK))
    holding = [query]
    waiting = [step for parent in parents for step in _steps(parent) if _awaits_turn(step)]
    if repository_ids is not None:
        holding = [replace(query, where=(*query.where, ("repository_id", "==", each))) for each in repository_ids]
        waiting = [step for step in waiting if step.repository_id in repository_ids]
    shown_above = {step.key for step in waiting}
    found = (each for query in holding for each in ISSUES.readable(store, replace(query, limit=LISTED + len(waiting))))
    held = list(islice((each for each in found if (each.repository_id, each.number) not in shown_above), LISTED))
    return held, max(sum(map(store.count, holding)) - len(waiting), len(held))


def _awaits_turn(step: Step) -> bool:
    """By its own record, which a step need not have."""
    reason = step.progress.why.reason if step.progress else None
    return reason is not None and reason.has(Trait.AWAITS_TURN) and not reason.has(Trait.NEEDS_PERSON)


def stored_view(runtime: Runtime, record: IssueRecord, home: RepositoryRecord, pauses: list[Pause]) -> IssueView:
    policy = stored.policy_of(runtime, home)
    gate = stored.round_wait(home, pauses) if record.current_attempt else None
    if record.queue:
        gate = stored.queue_wait(home, record, policy, pauses, runtime.clock.now())
    view = view_of(runtime, replace(record, repository=home.name), policy, gate)
    why = stored.not_served(runtime, home)
    return replace(view, reason=why.reason, message=why.message, next=REMEDIES[why.reason]) if why else view


def _holds_things_up(record: IssueRecord, home: RepositoryRecord | None) -> bool:
    """A pull request that is stuck, or that is unreviewed while the queue waits for its slot."""
    wait = home.admission.waits.get(WHOLE_QUEUE) if home else None
    in_the_way = wait is not None and wait.reason is Reason.REVIEW_FULL and record.why.reason.has(Trait.AWAITS_REVIEW)
    return record.is_stuck or in_the_way


def _remarks(runtime: Runtime, known: list[RepositoryRecord], unswept: list[str]) -> tuple[str, ...]:
    if not known:
        return (
            "No sweep is in this store yet. Run `agent-dispatch serve` or `agent-dispatch sweep`, or name another "
            "store in `AGENT_DISPATCH_STORE`.",
        )
    missing = f"No sweep of {', '.join(unswept)} is in this store yet." if unswept else None
    return tuple(filter(None, (missing, stored.policy_remark(runtime, known))))


def _repository(
    runtime: Runtime,
    repository: RepositoryRecord,
    pauses: list[Pause],
    under_way: list[IssueView],
    found: tuple[Problem, ...],
) -> RepositoryStatus:
    store, now, policy = runtime.store, runtime.clock.now(), stored.policy_of(runtime, repository)
    queued = queries.queued(repository.id, eligibility.queues(policy))
    head = ISSUES.readable(store, replace(queued, limit=LISTED))
    queue, waits = [], []
    for place, record in enumerate(head, 1):
        gate = stored.queue_wait(repository, record, policy, pauses, now)
        queue.append(replace(view_of(runtime, replace(record, repository=repository.name), policy, gate), place=place))
        waits.append(gate.message if gate else None)
    review = Budget(store.count(queries.review_holds(repository.id)), policy.max_in_flight)
    closed = stored.not_served(runtime, repository) or stored.repository_wait(repository, pauses, now)
    unhindered = "Nothing. The queue waits for the next sweep." if head else _NOTHING_QUEUED
    if stopped := next((each for each in found if each.reason is Reason.DISPATCHER_STOPPED), None):
        unhindered = stopped.message
    gates_closed = closed.message if closed else " ".join(dict.fromkeys(filter(None, waits)))
    stoppage = next((each.message for each in found if each.stops(repository)), None)
    spending, daily = Spending(store, policy.lanes, now, lenient=True), policy.max_daily_tasks
    return RepositoryStatus(
        name=repository.name,
        review=review,
        queued=len(head) if len(head) < LISTED else store.count(queued),
        closed=closed,
        waiting_since=repository.admission.waiting_since if head else None,
        queue=tuple(queue),
        under_way=tuple(under_way),
        filled_by=holders.of_review(runtime, repository) if review.used >= policy.max_in_flight else (),
        held_up_by=stoppage or gates_closed or unhindered,
        starts=None if daily is None else Budget(spending.starts_in(repository.id), daily),
        month=tuple(
            _month(spending.of_repository(repository.id, unit), limit, unit)
            for unit, limit in policy.max_monthly_spend.items()
        ),
    )


def _month(spend: Spend, limit: float | None, unit: str) -> MonthlySpend:
    return MonthlySpend(spend.reported, limit, unit, spend.expected, spend.unknown)


def _usage_limit(account: str, repositories: Iterable[RepositoryRecord], now: datetime) -> Condition | None:
    rests = (each.lanes.get(account, Health()).pause for each in repositories)
    return next((x for x in rests if x and x.reason is Reason.LANE_USAGE_LIMIT and x.until and now < x.until), None)


def _lane(
    runtime: Runtime,
    lane: LanePolicy,
    accounts: dict[str, AccountRecord],
    pauses: list[Pause],
    found: Iterable[Problem],
    repositories: Iterable[RepositoryRecord],
) -> LaneStatus:
    key, now, unit = lane.account, runtime.clock.now(), capabilities_of(lane).cost_unit
    account = accounts.get(key, AccountRecord(key))
    occupied = occupied_slots(runtime.store, lane, now)
    # A sweep counts starts and spend only where they are limited. People want them either way.
    spending = Spending(runtime.store, runtime.policies.dispatch.lanes, now, lenient=True)
    recent = spending.recent(lane)
    usage = gates.usage_of(lane, occupied, recent, unit, now)
    today = [entry for entry in recent if entry.started_after(now - gates.DAY)]
    closed = gates.pause_gate(pauses, "all", f"lane:{key}") or gates.health_gate(lane, account, Health(), now)
    closed = closed or _usage_limit(key, repositories, now)
    budgeted = with_budgets(usage, lane, spending, now)
    return LaneStatus(
        name=lane.name,
        provider=lane.provider,
        tiers=lane.tiers,
        sessions=Budget(usage.occupied, lane.max_concurrent_tasks),
        starts=Budget(usage.starts, lane.max_daily_tasks),
        rounds=None if lane.max_daily_rounds is None else Budget(len(today) - usage.starts, lane.max_daily_rounds),
        spend=Budget(usage.spend, lane.max_daily_spend) if unit else None,
        spend_unit=unit,
        unknown_spend=sum(entry.is_unpriced for entry in today),
        tokens=Tokens.of(Cost.of([entry]) for entry in today),
        closed=closed or lane_fault(lane, found) or gates.capacity_gate(lane, budgeted, now),
        filled_by=holders.of_lane(runtime, lane) if occupied >= lane.max_concurrent_tasks else (),
        month=_month(budgeted.month, lane.max_monthly_spend, unit) if budgeted.month and unit else None,
    )
