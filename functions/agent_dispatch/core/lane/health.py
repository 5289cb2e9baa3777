"""When a lane rests, is paused, is probed, and recovers."""

from dataclasses import replace
from datetime import datetime, timedelta

from agent_dispatch.core.attempt.record import Attempt, AttemptState
from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.lane.record import Health
from agent_dispatch.core.model.result import Fault
from agent_dispatch.core.policy.dispatch import LanePolicy
from agent_dispatch.core.reasons import Condition, Reason, Trait, clock_time

#: More than one issue's three refusals, so that a single bad issue cannot pause a lane.
REFUSALS_BEFORE_PAUSE = 5
#: Faults that every further start would meet too, and the pause that each brings.
KEY_FAULTS: dict[Fault | None, tuple[Reason, str]] = {
    "bad_key": (Reason.LANE_BAD_KEY, "the model's key is missing or was refused. Set it in the repository's secrets"),
    "no_credit": (Reason.LANE_NO_CREDIT, "the model's account has no credit. Add credit"),
}
_KEY_PAUSES = tuple(reason for reason, _ in KEY_FAULTS.values())
_ANSWERS = (Reason.AWAITING_REPLY, Reason.DECLINED, Reason.AWAITING_PLAN_APPROVAL, Reason.FINDING)
#: Each probe of a failing lane costs an issue its attempt, so the time between them grows fast.
_PROBE_BACKOFF = 4
_LONGEST_PROBE_MINUTES = 7 * 24 * 60


def paused(health: Health, reason: Reason, message: str, now: datetime, minutes: float) -> Health:
    return replace(health, pause=Condition(reason, message, now + timedelta(minutes=minutes)))


def after_refusal(
    health: Health, lane: LanePolicy, now: datetime, *, backpressure: bool, reached: bool = True
) -> Health:
    health = replace(health, strikes=health.strikes + 1)
    if health.strikes >= REFUSALS_BEFORE_PAUSE:
        incident = "it refused" if reached else "it could not be reached for"
        message = (
            f"Lane {lane.name} is paused: {incident} {health.strikes} starts in a row. "
            f"It tries one issue every {lane.probe_minutes:g} minutes, or at once after `agent-dispatch resume`."
        )
        return paused(health, Reason.LANE_REFUSING, message, now, lane.probe_minutes)
    if backpressure:
        incident = "asked us to slow down" if reached else "cannot be reached"
        message = f"Lane {lane.name} {incident}, and rests for {lane.cooldown_minutes:g} minutes."
        return paused(health, Reason.LANE_RESTING, message, now, lane.cooldown_minutes)
    return health


def misconfigured(health: Health, why: Condition, lane: LanePolicy, now: datetime) -> Health:
    """After a create that showed a bad key, connection or workflow. The first pause is short, for a quick fix."""
    again = health.pause is not None and health.pause.reason is why.reason
    return paused(health, why.reason, why.message, now, lane.probe_minutes if again else lane.cooldown_minutes)


def after_read(health: Health, reason: Reason, fault: Condition | None) -> Health:
    """A fault that a read showed has no end time: reading is harmless, so every run probes, and a success ends it."""
    if fault:
        return replace(health, pause=fault)
    return without(health, reason) if health.pause and health.pause.until is None else health


def probing(health: Health, lane: LanePolicy, now: datetime) -> Health:
    """A start on a paused lane is its probe, and the only one until the next is due."""
    pause = health.pause
    if pause is None or not (pause.reason is Reason.LANE_REFUSING or is_failing(health)):
        return health
    health = replace(health, probes=health.probes + is_failing(health))
    return paused(health, pause.reason, pause.message, now, _probe_minutes(health, lane))


def is_failing(health: Health) -> bool:
    """Paused because its attempts failed, and not because it refused to start them."""
    return (
        health.pause is not None and health.pause.reason in (Reason.LANE_FAILING, *_KEY_PAUSES) and health.strikes > 0
    )


def _probe_minutes(health: Health, lane: LanePolicy) -> float:
    longest = max(lane.probe_minutes, _LONGEST_PROBE_MINUTES)
    return min(lane.probe_minutes * float(_PROBE_BACKOFF) ** min(health.probes, 20), longest)


def without(health: Health, *reasons: Reason) -> Health:
    return replace(health, pause=None) if health.pause and health.pause.reason in reasons else health


def counts_as_failure(attempt: Attempt) -> bool:
    return (
        attempt.state is AttemptState.NEEDS_ATTENTION
        and attempt.why.reason.has(Trait.STRIKE)
        and attempt.started_at is not None
        and attempt.report.fault != "usage_limit"
    )


def is_telling(before: Attempt, after: Attempt) -> bool:
    """Whether `after_attempt` may depend on what other runs have counted meanwhile."""
    delivered = bool(after.pull_requests and not before.pull_requests)
    return delivered or after.failed != before.failed or _met_limit(before, after)


def _met_limit(before: Attempt, after: Attempt) -> bool:
    return after.report.fault == "usage_limit" and (before.report.fault, before.report.ending) != (
        after.report.fault,
        after.report.ending,
    )


def _at_limit(health: Health, lane: LanePolicy, resets_at: datetime | None, now: datetime) -> Health:
    """With no time given it rests all the same, or the whole queue would run into the limit."""
    until = resets_at or now + timedelta(minutes=lane.probe_minutes)
    paused_until = health.pause.until if health.pause else None
    if until <= now or (paused_until and paused_until >= until):
        return health
    message = f"Lane {lane.name} has reached its subscription's limit, and rests until {clock_time(until)}."
    return replace(health, pause=Condition(Reason.LANE_USAGE_LIMIT, message, until))


def after_attempt(health: Health, lane: LanePolicy, before: Attempt, after: Attempt, now: datetime) -> Health:
    """What a change to one of its attempts says about a lane in one repository."""
    if _met_limit(before, after):
        return _at_limit(health, lane, after.report.resets_at, now)
    if after.pull_requests and not before.pull_requests:
        return replace(_recovered(health, Reason.LANE_FAILING, *_KEY_PAUSES), strikes=0)
    if after.report.outcome != before.report.outcome and after.why.reason in _ANSWERS:
        return _recovered(health, *_KEY_PAUSES)  # The model answered. That is no failure, and no delivery.
    struck = after.failed and not before.failed
    if struck:
        health = replace(health, strikes=health.strikes + 1)
    is_news = struck or after.report.fault != before.report.fault
    if after.failed and after.report.fault in KEY_FAULTS and is_news:
        reason, cause = KEY_FAULTS[after.report.fault]
    elif struck and lane.max_consecutive_failures and health.strikes >= lane.max_consecutive_failures:
        reason = Reason.LANE_FAILING
        cause = f"{health.strikes} attempts in a row gave no pull request. Mend the cause"
    else:
        return health
    message = (
        f"Lane {lane.name} is paused for this repository: {cause}, then run `agent-dispatch resume`. "
        "Until then it tries one issue now and then."
    )
    return paused(health, reason, message, now, _probe_minutes(health, lane))


def _recovered(health: Health, *reasons: Reason) -> Health:
    return replace(health, pause=None, probes=0) if health.pause and health.pause.reason in reasons else health


def lost_to_lanes(records: list[IssueRecord], lanes: dict[str, Health]) -> list[IssueRecord]:
    """Those that failed on a bad key or an empty account, or in the run of failures that paused their lane."""
    failed = [
        (record, record.current_attempt)
        for record in records
        if record.current_attempt and counts_as_failure(record.current_attempt)
    ]
    failed.sort(key=lambda pair: pair[1].timeline[-1].at if pair[1].timeline else pair[1].began_at, reverse=True)
    lost = {record.number: record for record, attempt in failed if attempt.report.fault in KEY_FAULTS}
    for account, health in lanes.items():
        if health.pause and health.pause.reason is Reason.LANE_FAILING:
            on_lane = [record for record, attempt in failed if attempt.lane and attempt.lane.account == account]
            lost |= {record.number: record for record in on_lane[: health.strikes]}
    return [lost[number] for number in sorted(lost)]


def is_fault(pause: Condition) -> bool:
    """A rest is routine. Any other pause should reach a person."""
    return not pause.reason.has(Trait.ROUTINE)
