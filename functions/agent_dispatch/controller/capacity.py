"""A lane's usage, and the line of repositories that wait for it."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

from agent_dispatch.controller.context import FILL, RepoContext
from agent_dispatch.controller.spending import Spending, unit_of
from agent_dispatch.core.admission import gates
from agent_dispatch.core.admission.allowance import Allowance
from agent_dispatch.core.admission.gates import LaneUsage
from agent_dispatch.core.attempt.record import Attempt
from agent_dispatch.core.lane.record import LaneQueueEntry
from agent_dispatch.core.policy.dispatch import LanePolicy
from agent_dispatch.core.spend import budgets
from agent_dispatch.core.spend.record import LaunchKind
from agent_dispatch.store import queries
from agent_dispatch.store.port import Reader, Store, Transaction
from agent_dispatch.store.tables import ISSUES, TURNS

_WATCHERS = 2


def occupied_slots(reader: Reader, lane: LanePolicy, now: datetime) -> int:
    account = lane.account
    idle = lane.idle_session_minutes
    live = reader.count(queries.live_sessions(account, None if idle is None else now - timedelta(minutes=idle)))
    # A hold whose session is already in the snapshot is that session, and is not counted twice.
    holds, unreadable = ISSUES.decode_valid(reader.query(queries.lane_holds(account)))
    held = (x.attempt for x in holds if x.attempt and gates.still_holds(x.attempt, now))
    unlisted = (attempt for attempt in held if not _is_listed(reader, attempt))
    return live + len(unreadable) + len(list(unlisted))


def _is_listed(reader: Reader, attempt: Attempt) -> bool:
    """An attempt that is sending a round has its earlier sessions in the snapshot, so only a live one is that round."""
    sessions = reader.query(queries.sessions_of_attempt(attempt.id)).values()
    return any(session.get("live") or not attempt.follow_up.sending for session in sessions)


def lane_usage(
    reader: Reader, lane: LanePolicy, lanes: Sequence[LanePolicy], now: datetime, kind: LaunchKind = LaunchKind.START
) -> LaneUsage:
    """Reads no more than the lane's limits need."""
    usage = LaneUsage(occupied_slots(reader, lane, now), spend_unit=unit_of(lane), kind=kind)
    spending, allowance = Spending(reader, lanes, now), Allowance.of(lane, kind)
    if lane.max_daily_spend is not None or (allowance.limit is not None and gates.shares_account(lane, lanes)):
        usage = gates.usage_of(lane, usage.occupied, spending.recent(lane), usage.spend_unit, now, kind)
    elif allowance.limit is not None:
        started = queries.starts(lane.account, now - gates.DAY, allowance.kind)
        used = reader.count(started)
        room_at = spending.room_at(started, used, allowance) if kind is LaunchKind.ROUND else None
        usage = replace(usage, starts=used, room_at=room_at)
    return with_budgets(usage, lane, spending, now)


def with_budgets(usage: LaneUsage, lane: LanePolicy, spending: Spending, now: datetime) -> LaneUsage:
    """Adds work in flight and the month, where the lane limits its spend."""
    if not lane.has_spend_limit:
        return usage
    estimate = spending.estimate(lane)
    today = [each for each in spending.at_work(lane) if (each.at_work_since or now) > now - gates.DAY]
    unpriced = usage.unknown_spend if estimate else 0
    return replace(
        usage,
        unknown_spend=usage.unknown_spend - unpriced,
        in_flight=budgets.outstanding(today, unpriced, estimate),
        estimate=estimate,
        month=None if lane.max_monthly_spend is None else spending.of_lane(lane),
    )


def line(store: Store, repository_id: int, now: datetime, account: str, length: int) -> list[LaneQueueEntry]:
    """The head of the line. Repositories that were called and did not come lose their place here."""
    while True:
        turns = TURNS.readable(store, queries.line_for(account, length))
        lapsed = [turn for turn in turns if gates.has_lapsed(turn, now) and turn.repository_id != repository_id]
        if not lapsed:
            return turns
        remove_turns(store, lapsed)


def is_watcher(store: Store, repository_id: int, now: datetime, account: str) -> bool:
    """The first two in line watch the lane on behalf of all who wait. So does one that is about to join them."""
    head = line(store, repository_id, now, account, _WATCHERS)
    return len(head) < _WATCHERS or any(turn.repository_id == repository_id for turn in head)


def remove_turns(store: Store, turns: list[LaneQueueEntry]) -> None:
    def work(transaction: Transaction) -> None:
        for turn in turns:
            TURNS.delete(transaction, turn)

    if turns:
        store.transaction(work)


def leave_lines(ctx: RepoContext) -> None:
    """A repository that we have lost can neither watch a lane nor take its turn, so those behind it are called."""
    repository = ctx.repository
    for account in repository.admission.in_line_for:
        remove_turns(ctx.store, [LaneQueueEntry(account, repository.id, ctx.served_as, ctx.now())])
        for turn in line(ctx.store, repository.id, ctx.now(), account, _WATCHERS):
            ctx.enqueue("sweep", replace(FILL, repository=turn.repository, repository_id=turn.repository_id))
    ctx.update_repository(lambda stored: stored.with_admission(in_line_for=()))


def call_next(ctx: RepoContext, freed: set[str]) -> None:
    """Asks for a sweep of the repositories whose turn has come on lanes where this run saw room."""
    for lane in ctx.policy.lanes:
        if lane.account not in freed | ctx.sessions.freed:
            continue
        head_of_line = partial(line, ctx.store, ctx.repository.id, ctx.now(), lane.account)
        if not (first := head_of_line(1)):
            continue
        free = 0
        with ctx.isolate_errors():
            free = gates.free_slots(lane, lane_usage(ctx.store, lane, ctx.policy.lanes, ctx.now()), ctx.now())
        for turn in head_of_line(free) if free > 1 else first[:free]:
            if turn.called_at is None:
                TURNS.save(ctx.store, replace(turn, called_at=ctx.now()))
                ctx.enqueue("sweep", replace(FILL, repository=turn.repository, repository_id=turn.repository_id))
