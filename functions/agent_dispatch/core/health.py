"""When a lane rests, is paused, is probed, and recovers."""

from dataclasses import replace
from datetime import datetime, timedelta

from agent_dispatch.core.accounts import Health
from agent_dispatch.core.policy import LanePolicy
from agent_dispatch.core.reasons import Reason, Why
from agent_dispatch.core.records import Attempt, State

#: More than one issue's three refusals, so that a single bad issue cannot pause a lane.
REFUSALS_BEFORE_PAUSE = 5
_FAILURES = (Reason.SESSION_FAILED, Reason.NO_PULL_REQUEST, Reason.SESSION_STALLED, Reason.SESSION_MISSING)


def paused(health: Health, reason: Reason, message: str, now: datetime, minutes: float) -> Health:
    return replace(health, pause=Why(reason, message, now + timedelta(minutes=minutes)))


def after_refusal(health: Health, lane: LanePolicy, now: datetime, *, backpressure: bool) -> Health:
    health = replace(health, strikes=health.strikes + 1)
    if health.strikes >= REFUSALS_BEFORE_PAUSE:
        message = (
            f"Lane {lane.name} is paused: it refused {health.strikes} starts in a row. "
            f"It is probed every {lane.probe_minutes:g} minutes, or at once after `agent-dispatch resume`."
        )
        return paused(health, Reason.LANE_REFUSING, message, now, lane.probe_minutes)
    if backpressure:
        message = f"Lane {lane.name} asked us to slow down, and rests for {lane.cooldown_minutes:g} minutes."
        return paused(health, Reason.LANE_RESTING, message, now, lane.cooldown_minutes)
    return health


def misconfigured(health: Health, why: Why, lane: LanePolicy, now: datetime) -> Health:
    """After a create that showed a bad key or a missing connection. The first pause is short, for a quick fix."""
    again = health.pause is not None and health.pause.reason is why.reason
    return paused(health, why.reason, why.message, now, lane.probe_minutes if again else lane.cooldown_minutes)


def after_read(health: Health, reason: Reason, fault: Why | None) -> Health:
    """A fault that a read showed has no end time: reading is harmless, so every run probes, and a success ends it."""
    if fault:
        return replace(health, pause=fault)
    return without(health, reason) if health.pause and health.pause.until is None else health


def probing(health: Health, lane: LanePolicy, now: datetime) -> Health:
    """A start on a paused lane is its probe, and the only one until the next is due."""
    pause = health.pause
    if pause is None or pause.reason not in (Reason.LANE_REFUSING, Reason.LANE_FAILING):
        return health
    return paused(health, pause.reason, pause.message, now, lane.probe_minutes)


def without(health: Health, reason: Reason) -> Health:
    return replace(health, pause=None) if health.pause and health.pause.reason is reason else health


def counts_as_failure(attempt: Attempt) -> bool:
    return attempt.state is State.NEEDS_ATTENTION and attempt.why.reason in _FAILURES and attempt.started_at is not None


def after_outcome(health: Health, lane: LanePolicy, now: datetime, *, delivered: bool) -> Health:
    if delivered:
        return replace(without(health, Reason.LANE_FAILING), strikes=0)
    health = replace(health, strikes=health.strikes + 1)
    if not lane.max_consecutive_failures or health.strikes < lane.max_consecutive_failures:
        return health
    message = (
        f"Lane {lane.name} is paused for this repository: {health.strikes} attempts in a row gave no pull request. "
        f"It is probed every {lane.probe_minutes:g} minutes, or at once after `agent-dispatch resume`."
    )
    return paused(health, Reason.LANE_FAILING, message, now, lane.probe_minutes)


def is_fault(pause: Why) -> bool:
    """A rest is routine. Any other pause should reach a person."""
    return pause.reason is not Reason.LANE_RESTING
