"""Measured waits, times in each state, outcomes and spend, from the store alone."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from statistics import fmean

from agent_dispatch.core.attempt.record import Attempt, AttemptState
from agent_dispatch.core.session.observed import SessionState
from agent_dispatch.core.spend.record import Cost
from agent_dispatch.views.coverage import Coverage
from agent_dispatch.views.history import Past

DAYS = 30
_NONE = "none"


@dataclass(frozen=True)
class Times:
    count: int
    median_seconds: float | None
    p95_seconds: float | None


@dataclass(frozen=True)
class StateTimes:
    state: AttemptState
    #: Both are set for `running` alone, where the stall thresholds depend on them.
    session_state: SessionState | None
    lane: str | None
    #: Of the stays that have ended.
    times: Times
    ongoing: int
    #: More than one where repositories differ.
    stall_minutes: tuple[float, ...]


@dataclass(frozen=True)
class Spend:
    unit: str | None
    amount: float
    attempts: int


@dataclass(frozen=True)
class Tokens:
    """Of the attempts that reported tokens and no price."""

    amount: int
    attempts: int

    @staticmethod
    def of(costs: Iterable[Cost]) -> "Tokens":
        counts = [cost.tokens for cost in costs if cost.amount is None and cost.tokens is not None]
        return Tokens(sum(counts), len(counts))


@dataclass(frozen=True)
class Outcomes:
    #: None stands for all of them, and `none` for attempts that have no lane or no tier.
    lane: str | None
    tier: str | None
    merged: int
    unmerged: int
    open: int
    #: Attempts that were asked only for a plan.
    planned: int
    unchanged: int
    not_started: int
    #: Of the attempts that started and have ended.
    merge_rate: float | None
    #: From entering the queue to the start.
    wait: Times
    spend: tuple[Spend, ...]
    #: Started attempts for which the provider has reported neither spend nor tokens.
    unknown_spend: int
    tokens: Tokens
    #: The starts and rounds that `spend` leaves out of the attempts that it covers.
    unpriced_runs: int

    @property
    def started(self) -> int:
        return self.merged + self.unmerged + self.open + self.planned + self.unchanged


@dataclass(frozen=True)
class Delivery:
    #: From the issue's opening.
    to_ready: Times
    to_merge: Times
    rounds_per_merge: float | None
    #: Of the pull requests whose checks have given a verdict: the share that became ready with none failing.
    green_at_once: float | None


@dataclass(frozen=True)
class Stats:
    since: datetime
    until: datetime | None
    at: datetime
    total: Outcomes
    #: Each lane followed by its tiers, and then each tier across all lanes.
    outcomes: tuple[Outcomes, ...]
    states: tuple[StateTimes, ...]
    delivery: Delivery
    remarks: tuple[str, ...]


def measure(covered: Coverage) -> Stats:
    pasts = covered.pasts
    groups: defaultdict[tuple[str | None, str | None], list[Past]] = defaultdict(list)
    for past in pasts:
        lane, tier = past.lane or _NONE, past.attempt.grounds.tier or _NONE
        for key in ((lane, None), (lane, tier), (None, tier)):
            groups[key].append(past)
    keys = sorted(groups, key=lambda key: (key[0] is None, key[0] or "", key[1] or ""))
    outcomes = tuple(outcomes_of(*key, groups[key]) for key in keys)
    return Stats(
        since=covered.since,
        until=covered.until,
        at=covered.at,
        total=outcomes_of(None, None, pasts),
        outcomes=outcomes,
        states=_states(pasts),
        delivery=_delivery([past.attempt for past in pasts]),
        remarks=covered.remarks,
    )


def _delivery(attempts: list[Attempt]) -> Delivery:
    def since_opened(moments: Iterable[tuple[Attempt, datetime | None]]) -> Times:
        return times(
            [moment - attempt.grounds.opened_at for attempt, moment in moments if moment and attempt.grounds.opened_at]
        )

    merges = [(a, pull) for a in attempts for pull in [x for x in a.pull_requests if x.state == "merged"][:1]]
    verdicts = [a.followed_pull.green_at_once for a in attempts if a.followed_pull.green_at_once is not None]
    return Delivery(
        to_ready=since_opened((attempt, attempt.followed_pull.ready_at) for attempt in attempts),
        to_merge=since_opened((attempt, pull.merged_at) for attempt, pull in merges),
        rounds_per_merge=fmean(attempt.follow_up.sent for attempt, _ in merges) if merges else None,
        green_at_once=fmean(verdicts) if verdicts else None,
    )


def times(durations: list[timedelta]) -> Times:
    """By nearest rank, so that each figure is a time that was measured."""
    seconds = sorted(max(duration.total_seconds(), 0) for duration in durations)
    if not seconds:
        return Times(0, None, None)
    return Times(len(seconds), *(seconds[math.ceil(len(seconds) * percent / 100) - 1] for percent in (50, 95)))


def outcomes_of(lane: str | None, tier: str | None, pasts: list[Past]) -> Outcomes:
    results = Counter(past.result for past in pasts)
    started = [past.attempt for past in pasts if past.result != "not_started"]
    ended = results["merged"] + results["unmerged"]
    spends = defaultdict(list)
    costs = [past.cost for past in pasts if past.result != "not_started"]
    for cost in costs:
        if cost.amount is not None:
            spends[cost.unit].append(cost.amount)
    return Outcomes(
        lane=lane,
        tier=tier,
        merged=results["merged"],
        unmerged=results["unmerged"],
        open=results["open"],
        planned=results["planned"],
        unchanged=results["unchanged"],
        not_started=results["not_started"],
        merge_rate=results["merged"] / ended if ended else None,
        wait=times([attempt.began_at - attempt.grounds.queued_at for attempt in started if attempt.grounds.queued_at]),
        spend=tuple(Spend(unit, math.fsum(spends[unit]), len(spends[unit])) for unit in sorted(spends, key=str)),
        unknown_spend=sum(cost.amount is None and cost.tokens is None for cost in costs),
        unpriced_runs=sum(cost.unpriced for cost in costs if cost.amount is not None),
        tokens=Tokens.of(costs),
    )


def _stall_minutes(past: Past, state: AttemptState, session_state: SessionState | None) -> float | None:
    if state is AttemptState.STARTING:
        return past.policy.stale_missing_session_minutes
    lane = past.policy.lane_named(past.lane or "")
    return past.policy.stall_minutes(lane, session_state) if session_state else None


def _states(pasts: list[Past]) -> tuple[StateTimes, ...]:
    Key = tuple[AttemptState, SessionState | None, str | None]
    ended: defaultdict[Key, list[timedelta]] = defaultdict(list)
    limits: defaultdict[Key, set[float]] = defaultdict(set)
    ongoing: Counter[Key] = Counter()
    for past in pasts:
        for stay in past.stays:
            step = stay.step
            key = step.state, step.session_state, past.lane if step.state is AttemptState.RUNNING else None
            limit = _stall_minutes(past, step.state, step.session_state)
            limits[key] |= set() if limit is None else {limit}
            if stay.until:
                ended[key].append(stay.until - step.at)
            elif past.current:
                ongoing[key] += 1

    def order(key: Key) -> tuple[int, str, int]:
        return list(AttemptState).index(key[0]), key[2] or "", [None, *SessionState].index(key[1])

    keys = sorted({*ended, *ongoing}, key=order)
    return tuple(StateTimes(*key, times(ended[key]), ongoing[key], tuple(sorted(limits[key]))) for key in keys)
