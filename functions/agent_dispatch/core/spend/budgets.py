"""What counts against a cap on spend, and the limits of one repository."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from agent_dispatch.core.attempt.record import Attempt, AttemptState
from agent_dispatch.core.policy.dispatch import LanePolicy, Policy
from agent_dispatch.core.reasons import Condition, Reason
from agent_dispatch.core.render.amounts import money
from agent_dispatch.core.session.observed import WORKING

_BEFORE_DELIVERY = (AttemptState.RESERVED, AttemptState.STARTING, AttemptState.RUNNING)


@dataclass(frozen=True)
class Spend:
    reported: float = 0
    #: For sessions and rounds that have no final figure: those at work, and those that ended without one.
    expected: float = 0
    #: How many of those there are on a lane that has neither `max_task_spend` nor a usual cost.
    unknown: int = 0

    def __add__(self, more: "Spend") -> "Spend":
        return Spend(self.reported + more.reported, self.expected + more.expected, self.unknown + more.unknown)

    @property
    def total(self) -> float:
        return round(self.reported + self.expected, 6)  # Or ten times $0.10 would leave room under $1.


def month_of(moment: datetime) -> datetime:
    # Firestore's own kind of time cannot be written back after `replace`.
    return datetime(*moment.utctimetuple()[:2], 1, tzinfo=UTC)


def charged_month(attempt: Attempt) -> datetime:
    """The month in which it last cost something."""
    return month_of(attempt.charges[-1].at if attempt.charges else attempt.began_at)


def at_work_since(attempt: Attempt) -> datetime | None:
    """When its session or round began, while that may still cost something."""
    if live := attempt.follow_up.live:
        return live.began_at
    if attempt.session is None:
        return attempt.started_at if attempt.state in _BEFORE_DELIVERY else None
    # Some sessions stay alive, and idle, after they have delivered.
    idle = attempt.pull_requests and attempt.spend is not None and attempt.session.state not in WORKING
    return attempt.started_at if attempt.is_alive and not idle else None


def lacks_figure(attempt: Attempt) -> bool:
    """Its first session has ended, and no cost was reported."""
    first_at_work = at_work_since(attempt) and not attempt.follow_up.live
    return attempt.started_at is not None and attempt.is_unpriced and not first_at_work


def outstanding(at_work: Collection[Attempt], without_figure: int, estimate: float | None) -> Spend:
    """Each counts as `estimate`, less what it has reported so far."""
    if estimate is None:
        return Spend(unknown=len(at_work) + without_figure)
    so_far = ((attempt.follow_up.live or attempt).spend or 0 for attempt in at_work)
    return Spend(expected=math.fsum(max(estimate - each, 0) for each in so_far) + without_figure * estimate)


def over_limit(who: str, spend: Spend, limit: float, unit: str | None, period: str) -> str | None:
    if spend.total < limit:
        return None
    more = f", work with no final cost counts as {money(spend.expected, unit)} more" if spend.expected else ""
    return f"{who} has spent {money(spend.reported, unit)} {period}{more}, and its limit is {money(limit, unit)}."


def monthly_gate(
    who: str, reason: Reason, spend: Spend, limit: float, unit: str | None, now: datetime
) -> Condition | None:
    if message := over_limit(who, spend, limit, unit, "this month"):
        spent = Spend(spend.reported).total >= limit > 0
        return Condition(reason, message, month_of(month_of(now) + timedelta(days=31)) if spent else None)
    if not spend.unknown:
        return None
    return Condition(
        reason,
        f"{who} has a monthly limit of {money(limit, unit)}, and {spend.unknown} task(s) whose cost is not known. "
        "The next waits for that figure. Or set the lane's `max_task_spend`, which then counts in its place.",
    )


def allowed_gate(lane: LanePolicy, policy: Policy) -> Condition | None:
    if policy.allows(lane):
        return None
    allowed = ", ".join(policy.allowed_lanes or ())
    return Condition(
        Reason.LANE_NOT_ALLOWED, f"This repository may not use lane {lane.name}. Its `allowed_lanes` are {allowed}."
    )


def starts_gate(repository: str, starts: int, limit: int) -> Condition | None:
    if starts < limit:
        return None
    return Condition(Reason.REPOSITORY_DAILY_LIMIT, f"{repository} has made {starts} of {limit} starts in 24 hours.")
