"""The gates between a candidate and a start. Each returns why it is closed, or None."""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from agent_dispatch.core.admission.allowance import Allowance
from agent_dispatch.core.attempt.record import Attempt
from agent_dispatch.core.issue.record import START
from agent_dispatch.core.lane.record import AccountRecord, Health, LaneQueueEntry
from agent_dispatch.core.model.control_records import Pause
from agent_dispatch.core.model.repository_record import RepositoryRecord
from agent_dispatch.core.policy.dispatch import CiBackpressure, LanePolicy, Policy
from agent_dispatch.core.reasons import Condition, Reason, clock_time
from agent_dispatch.core.spend import budgets
from agent_dispatch.core.spend.budgets import Spend
from agent_dispatch.core.spend.record import LaunchKind, SpendEntry

DAY = timedelta(hours=24)
#: A repository that was called for its turn and did not come within this time loses its place.
TURN_PATIENCE = timedelta(minutes=3)
#: A start whose session is unknown holds its lane's slot no longer, even if its repository is never looked at again.
LONGEST_HOLD = timedelta(minutes=56)


@dataclass(frozen=True)
class CiLoad:
    queued: int
    running: int


@dataclass(frozen=True)
class LaneUsage:
    #: The union of our holds and the account's live sessions.
    occupied: int
    #: What counts against the allowance, in the last 24 hours. Counted only where the lane limits it.
    starts: int = 0
    spend: float = 0
    spend_unit: str | None = None
    #: Ended entries for which the provider reported no spend, and for which no `max_task_spend` stands in.
    unknown_spend: int = 0
    #: What work in flight adds to `spend`, and what a further task would, on a lane that limits its spend.
    in_flight: Spend = Spend()
    estimate: float | None = None
    #: Counted only where the lane limits it.
    month: Spend | None = None
    #: What it was read for. A round is also told when an allowance that is used up has room again.
    kind: LaunchKind = LaunchKind.START
    room_at: datetime | None = None

    @property
    def day(self) -> Spend:
        return Spend(self.spend) + self.in_flight


def shares_account(lane: LanePolicy, lanes: Iterable[LanePolicy]) -> set[str]:
    """The names of the other lanes on its account. Each has daily limits of its own."""
    return {other.name for other in lanes if other.account == lane.account and other.name != lane.name}


def own_entries(lane: LanePolicy, lanes: Iterable[LanePolicy], entries: Iterable[SpendEntry]) -> list[SpendEntry]:
    """Of those on its account. One of a lane that was since renamed or dropped counts for all that remain."""
    others = shares_account(lane, lanes)
    return [entry for entry in entries if entry.lane.name not in others]


def usage_of(
    lane: LanePolicy,
    occupied: int,
    entries: Collection[SpendEntry],
    spend_unit: str | None,
    now: datetime,
    kind: LaunchKind = LaunchKind.START,
) -> LaneUsage:
    """From the lane's entries that started or cost something in the last 24 hours."""
    started = [entry for entry in entries if entry.started_after(now - DAY)]
    unpriced = sum(entry.ended_unpriced for entry in started)
    spend = math.fsum(entry.spent_after(now - DAY) for entry in entries) + unpriced * (lane.max_task_spend or 0)
    allowance = Allowance.of(lane, kind)
    counted = sorted(entry.started_at for entry in started if entry.started_at and allowance.counts(entry))
    usage = LaneUsage(occupied, len(counted), spend, spend_unit, 0 if lane.max_task_spend else unpriced)
    if kind is LaunchKind.ROUND and allowance.limit and allowance.is_used_up(len(counted)):
        usage = replace(usage, room_at=counted[-allowance.limit] + DAY)
    return replace(usage, kind=kind)


def still_holds(attempt: Attempt, now: datetime) -> bool:
    return now - (attempt.follow_up.sending or attempt).began_at < LONGEST_HOLD


def unfinished_restore(pauses: Iterable[Pause]) -> Condition | None:
    if not any(pause.restoring for pause in pauses):
        return None
    return Condition(
        Reason.PAUSED,
        "The store holds part of a restore, so nothing starts and records may be missing. "
        "Run `agent-dispatch restore` again to finish it.",
    )


def scopes_of(repository: RepositoryRecord, pauses: Collection[Pause]) -> list[str]:
    """Its own, and those of the paused patterns that match it."""
    patterns = (pause.scope.partition(":") for pause in pauses)
    matched = (f"{kind}:{name}" for kind, _, name in patterns if kind == "repositories" and repository.is_among(name))
    return [f"repository:{repository.id}", *matched]


def public_pause_gate(pauses: Collection[Pause], *scopes: str) -> Condition | None:
    """For a sweep, whose reasons reach GitHub. It has nothing that the operator typed."""
    why = pause_gate(pauses, *scopes)
    if why is None or unfinished_restore(pauses):
        return why
    return Condition(Reason.PAUSED, "An operator has paused this work. `agent-dispatch status` says more.", why.until)


def pause_gate(pauses: Collection[Pause], *scopes: str) -> Condition | None:
    """For those who can read the store: with who paused it, and their note."""
    if restoring := unfinished_restore(pauses):
        return restoring
    for pause in pauses:
        if pause.scope in scopes:
            note = f" ({pause.note})" if pause.note else ""
            end = "`agent-dispatch resume` ends it."
            end = f"It ends at {clock_time(pause.until)}, or on `agent-dispatch resume`." if pause.until else end
            message = f"{pause.by} paused {pause.subject} at {clock_time(pause.at)}{note}. {end}"
            return Condition(Reason.PAUSED, message, pause.until)
    return None


def write_gate(repository: RepositoryRecord, now: datetime) -> Condition | None:
    backoff = repository.backoffs.get(START)
    if backoff is None or now >= backoff.until:
        return None
    return Condition(Reason.REPOSITORY_UNAVAILABLE, f"Nothing can start here. {backoff.message}", backoff.until)


def ci_gate(load: CiLoad, limits: CiBackpressure) -> Condition | None:
    for count, ceiling, kind in (
        (load.queued, limits.max_queued_runs, "queued"),
        (load.running, limits.max_in_progress_runs, "running"),
    ):
        if count > ceiling:
            return Condition(Reason.CI_BUSY, f"CI has {count} {kind} workflow runs, above the limit of {ceiling}.")
    return None


def review_gate(held: int, policy: Policy) -> Condition | None:
    if held < policy.max_in_flight:
        return None
    excess = held - policy.max_in_flight
    outlook = (
        f"Nothing starts until {excess + 1} of their issues close." if excess else "One frees when its issue closes."
    )
    return Condition(
        Reason.REVIEW_FULL, f"{held} of {policy.max_in_flight} review slots (`max_in_flight`) are taken. {outlook}"
    )


def health_gate(lane: LanePolicy, account: AccountRecord, here: Health, now: datetime) -> Condition | None:
    if account.retired:
        return Condition(
            Reason.LANE_RETIRED, f"Lane {lane.name} is retired. Give its tiers to another lane in the policy."
        )
    pauses = (account.health.pause, here.pause)
    return next((pause for pause in pauses if pause and pause.until and now < pause.until), None)


def capacity_gate(lane: LanePolicy, usage: LaneUsage, now: datetime) -> Condition | None:
    name = f"Lane {lane.name}"
    if usage.occupied >= lane.max_concurrent_tasks:
        return Condition(
            Reason.LANE_FULL, f"{name} has {usage.occupied} of {lane.max_concurrent_tasks} sessions running."
        )
    allowance = Allowance.of(lane, usage.kind)
    if allowance.is_used_up(usage.starts):
        reason = Reason.DAILY_ROUND_LIMIT if allowance.kind is LaunchKind.ROUND else Reason.DAILY_LIMIT
        return allowance.closed(name, reason, usage.starts, usage.room_at)
    if usage.month and (limit := lane.max_monthly_spend) is not None:
        why = budgets.monthly_gate(name, Reason.MONTHLY_SPEND_LIMIT, usage.month, limit, usage.spend_unit, now)
        if why:
            return why
    if lane.max_daily_spend is None:
        return None
    if message := budgets.over_limit(name, usage.day, lane.max_daily_spend, usage.spend_unit, "in 24 hours"):
        return Condition(Reason.SPEND_LIMIT, message)
    if usage.unknown_spend:
        return Condition(
            Reason.SPEND_UNKNOWN,
            f"{name} reported no spend for {usage.unknown_spend} attempt(s) of the last 24 hours, so "
            "`max_daily_spend` cannot be checked. Set `max_task_spend`, which then counts in its place.",
        )
    return budgets.unknown_gate(name, Reason.SPEND_LIMIT, usage.day, "daily", lane.max_daily_spend, usage.spend_unit)


def free_slots(lane: LanePolicy, usage: LaneUsage, now: datetime) -> int:
    if capacity_gate(lane, usage, now):
        return 0
    free = [lane.max_concurrent_tasks - usage.occupied]
    if lane.max_daily_tasks is not None:
        free.append(lane.max_daily_tasks - usage.starts)
    for spend, limit in ((usage.day, lane.max_daily_spend), (usage.month, lane.max_monthly_spend)):
        if spend and limit is not None:
            free.append(math.ceil((limit - spend.total) / usage.estimate) if usage.estimate else 1)
    return min(free)


def has_lapsed(turn: LaneQueueEntry, now: datetime) -> bool:
    return turn.called_at is not None and now - turn.called_at > TURN_PATIENCE


def turn_gate(lane: LanePolicy, line: list[LaneQueueEntry], repository_id: int, free: int) -> Condition | None:
    """The free slots belong to the repositories that have waited longest."""
    ahead = next((place for place, turn in enumerate(line) if turn.repository_id == repository_id), len(line))
    if ahead < free:
        return None
    return Condition(
        Reason.WAITING_TURN, f"Lane {lane.name} has room, but other repositories have waited for it longer."
    )
