"""Whether a lane can take work from this repository now. The cheapest facts are asked for first."""

from datetime import timedelta

from agent_dispatch.core.admission import gates, steps
from agent_dispatch.core.admission.gates import LaneUsage
from agent_dispatch.core.admission.steps import Plan, RecordUnreadable
from agent_dispatch.core.lane.record import AccountRecord, Health
from agent_dispatch.core.model.control_records import Pause
from agent_dispatch.core.policy.dispatch import LanePolicy
from agent_dispatch.core.reasons import Condition, Reason
from agent_dispatch.core.spend.record import LaunchKind

#: Those who are ahead in line are called at the end of the run, well within this.
_CALLING = timedelta(minutes=1)
_CHECK_EVERY = timedelta(days=1)
#: After this anyone in line reads a session, in case those at its head are no longer served.
_LEFT_TO_WATCHERS = timedelta(hours=6)


def lane_gate(
    lane: LanePolicy, repository_id: int, pauses: list[Pause], *, had_turn: bool, kind: LaunchKind = LaunchKind.START
) -> Plan[Condition | None]:
    """With `had_turn`, the repository has just used the lane, and so has lost its place in the line."""
    try:
        account, here = yield from steps.ReadHealth(lane)
        now = yield from steps.ReadClock()
        return (
            gates.public_pause_gate(pauses, f"lane:{lane.account}")
            or gates.health_gate(lane, account, here, now)
            or (yield from steps.ReadRepositoryLimits(lane, kind))
            or (yield from _provider_gate(lane, account, here))
            or (yield from _room_gate(lane, repository_id, had_turn, kind))
        )
    except RecordUnreadable as failure:
        yield from steps.ReportFailure(failure)
        return Condition(Reason.RECORD_UNREADABLE, f"Lane {lane.name} starts nothing. {failure}")


def scan_incomplete(lane: LanePolicy) -> Condition:
    return Condition(
        Reason.SCAN_INCOMPLETE,
        f"Lane {lane.name} has more sessions than one run reads (`session_scan_max_pages`). The next run reads on.",
    )


def _provider_gate(lane: LanePolicy, account: AccountRecord, here: Health) -> Plan[Condition | None]:
    now = yield from steps.ReadClock()
    check_is_due = here.checked_at is None or now - here.checked_at >= _CHECK_EVERY
    probe = yield from steps.ProbeLane(lane, check=check_is_due)
    if probe.fault is None:
        yield from steps.RecordProbe(account, probe)
        return None if probe.complete else scan_incomplete(lane)
    if probe.fault.reason is not Reason.LANE_UNREADABLE:  # An outage says nothing about the key or the connection.
        yield from steps.RecordProbe(account, probe)
    if not probe.backpressure:
        yield from steps.ReportFault(probe.fault, lane.name, probe.said)
    return probe.fault


def _room_gate(lane: LanePolicy, repository_id: int, had_turn: bool, kind: LaunchKind) -> Plan[Condition | None]:
    usage = yield from _confirmed_usage(lane, kind)
    now = yield from steps.ReadClock()
    if why := gates.capacity_gate(lane, usage, now):
        return why
    if kind is LaunchKind.ROUND and lane.max_daily_rounds is not None:
        return None  # Those in line may wait a day for the allowance of starts, which is not the round's.
    free = gates.free_slots(lane, usage, now)
    line = yield from steps.ReadLine(lane, free + 1)
    if had_turn:
        line = [entry for entry in line if entry.repository_id != repository_id]
    why = gates.turn_gate(lane, line, repository_id, free)
    if why and not had_turn:  # One that is ahead may never come, and no event tells when it loses its place.
        yield from steps.ScheduleSweep(now + gates.TURN_PATIENCE + _CALLING)
    return why


def _confirmed_usage(lane: LanePolicy, kind: LaunchKind) -> Plan[LaneUsage]:
    """A session that looks live may have ended, and one that looks idle may have been working all along."""
    usage = yield from steps.ReadUsage(lane, kind)
    full = usage.occupied >= lane.max_concurrent_tasks
    if not full and lane.idle_session_minutes is None:
        return usage
    quiet_for = None
    # If all who wait for a full lane read its every session, they would spend the provider's quota on it.
    if full and not (yield from steps.IsWatcher(lane)):
        quiet_for = _LEFT_TO_WATCHERS
    if (yield from steps.RecheckSessions(lane, usage.occupied, quiet_for)):
        usage = yield from steps.ReadUsage(lane, kind)
    return usage
