"""Figures in words, the same on the terminal and on the page."""

from datetime import datetime

from agent_dispatch.views.stats import Outcomes, StateTimes
from agent_dispatch.views.status import Budget, LaneStatus

NOTHING = "-"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return NOTHING
    if round(seconds) < 60:
        return f"{max(round(seconds), 0)} s"
    minutes = round(seconds / 60)
    if minutes < 60:
        return f"{minutes} min"
    if minutes < 48 * 60:
        return f"{minutes // 60} h {minutes % 60} min".removesuffix(" 0 min")
    days, hours = divmod(round(minutes / 60), 24)
    return f"{days} d {hours} h".removesuffix(" 0 h")


def age(since: datetime | None, now: datetime) -> str:
    return duration((now - since).total_seconds() if since else None)


def amount(number: float) -> str:
    if 0 < number < 0.01:
        return f"{number:.2g}"
    return f"{number:,.2f}".rstrip("0").rstrip(".")


def budget(of: Budget) -> str:
    return amount(of.used) if of.limit is None else f"{amount(of.used)} of {amount(of.limit)}"


def lane_spend(lane: LaneStatus) -> str:
    if lane.spend is None:
        return "not reported"
    if lane.unknown_spend and lane.unknown_spend == lane.starts.used:
        return "unknown" + ("" if lane.spend.limit is None else f" of {amount(lane.spend.limit)} {lane.spend_unit}")
    return f"{budget(lane.spend)} {lane.spend_unit}" + (f", {lane.unknown_spend} unknown" if lane.unknown_spend else "")


def spend(outcomes: Outcomes) -> str:
    known = [f"{amount(spent.amount)} {spent.unit or ''}".strip() for spent in outcomes.spend]
    if not outcomes.unknown_spend:
        return ", ".join(known) or NOTHING
    return ", ".join([*known, f"{outcomes.unknown_spend} unknown"]) if known else "unknown"


def percent(rate: float | None) -> str:
    return NOTHING if rate is None else f"{rate:.0%}"


def state(times: StateTimes) -> str:
    phase = f": {times.session_state.lower()}" if times.session_state else ""
    return f"{times.state}{phase}".replace("_", " ")


def thresholds(times: StateTimes) -> str:
    return ", ".join(duration(minutes * 60) for minutes in times.stall_minutes) or NOTHING
