"""What counts against a cap on spend, and the limits of one repository."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta

from agent_dispatch.core.policy.dispatch import LanePolicy, Policy
from agent_dispatch.core.reasons import Condition, Reason
from agent_dispatch.core.render.amounts import money
from agent_dispatch.core.spend.record import SpendEntry, month_of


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


def outstanding(at_work: Collection[SpendEntry], unpriced: int, estimate: float | None) -> Spend:
    """Each counts as `estimate`, less what it has reported so far."""
    if estimate is None:
        return Spend(unknown=len(at_work) + unpriced)
    so_far = (entry.amount or 0 for entry in at_work)
    return Spend(expected=math.fsum(max(estimate - each, 0) for each in so_far) + unpriced * estimate)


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
    return unknown_gate(who, reason, spend, "monthly", limit, unit)


def unknown_gate(
    who: str, reason: Reason, spend: Spend, period: str, limit: float, unit: str | None
) -> Condition | None:
    """With nothing to estimate by, any further task could be the one that passes the limit."""
    if not spend.unknown:
        return None
    return Condition(
        reason,
        f"{who} has a {period} limit of {money(limit, unit)}, and {spend.unknown} task(s) whose cost is not known. "
        "The next waits for that figure. Or set the lane's `max_task_spend`, which then counts in its place.",
    )


def allowed_gate(lane: LanePolicy, policy: Policy) -> Condition | None:
    if policy.allows(lane):
        return None
    allowed = ", ".join(policy.allowed_lanes or ())
    return Condition(
        Reason.LANE_NOT_ALLOWED, f"This repository may not use lane {lane.name}. Its `allowed_lanes` are {allowed}."
    )
