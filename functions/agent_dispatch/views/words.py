"""Figures in words, the same on the terminal and on the page."""

from datetime import datetime

from agent_dispatch.core.render.amounts import amount, money
from agent_dispatch.views.stats import Delivery, Outcomes, StateTimes, Tokens
from agent_dispatch.views.status import Budget, LaneStatus, MonthlySpend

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


def count(number: int, noun: str = "") -> str:
    return f"{number:,} {noun}{'s' if noun and number != 1 else ''}".rstrip()


def budget(of: Budget) -> str:
    return amount(of.used) if of.limit is None else f"{amount(of.used)} of {amount(of.limit)}"


def lane_starts(lane: LaneStatus) -> str:
    return (
        f"{budget(lane.starts)}, rounds {budget(lane.rounds)}"
        if lane.rounds and lane.rounds.used
        else budget(lane.starts)
    )


def lane_spend(lane: LaneStatus) -> str:
    if lane.spend is None:
        return "not reported"
    sent = lane.starts.used + (lane.rounds.used if lane.rounds else 0)
    nothing_known = lane.unknown_spend and lane.unknown_spend == sent and not lane.spend.used
    known = [] if nothing_known else [money(lane.spend.used, lane.spend_unit)]
    first, *rest = _with_unpriced(known, lane.tokens, lane.unknown_spend - lane.tokens.attempts)
    limit = "" if lane.spend.limit is None else f" of {money(lane.spend.limit, lane.spend_unit)}"
    return ", ".join([first + limit, *rest])


def month(of: MonthlySpend) -> str:
    limit = "" if of.limit is None else f" of {money(of.limit, of.unit)}"
    expected = f", and {money(of.expected, of.unit)} expected" if of.expected else ""
    unpriced = f", with {count(of.unpriced, 'run')} unpriced" if of.unpriced else ""
    return money(of.used, of.unit) + limit + expected + unpriced


def spend(outcomes: Outcomes) -> str:
    known = [money(spent.amount, spent.unit) for spent in outcomes.spend]
    parts = _with_unpriced(known, outcomes.tokens, outcomes.unknown_spend)
    if outcomes.unpriced_runs:
        parts.append(f"{count(outcomes.unpriced_runs, 'run')} unpriced")
    return ", ".join(parts) or NOTHING


def _with_unpriced(known: list[str], tokens: Tokens, unknown: int) -> list[str]:
    known = [*known, f"{tokens.amount:,} tokens"] if tokens.attempts else known
    return [*known, f"{unknown} unknown" if known else "unknown"] if unknown else known


def delivery(of: Delivery) -> list[tuple[str, str]]:
    return [
        ("From issue to ready, median", duration(of.to_ready.median_seconds)),
        ("From issue to merge, median", duration(of.to_merge.median_seconds)),
        ("Rounds for each merge", NOTHING if of.rounds_per_merge is None else amount(of.rounds_per_merge)),
        ("Green at once", percent(of.green_at_once)),
    ]


def percent(rate: float | None) -> str:
    return NOTHING if rate is None else f"{rate:.0%}"


def state(times: StateTimes) -> str:
    phase = f": {times.session_state.lower()}" if times.session_state else ""
    return f"{times.state}{phase}".replace("_", " ")


def thresholds(times: StateTimes) -> str:
    return ", ".join(duration(minutes * 60) for minutes in times.stall_minutes) or NOTHING
