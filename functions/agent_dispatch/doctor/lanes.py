"""The checks of a lane. They know a remote provider only by `config/providers.json` and by `Lane.check`."""

from datetime import date, datetime

from agent_dispatch.base.errors import DispatchError
from agent_dispatch.core.admission import gates
from agent_dispatch.core.lane import health
from agent_dispatch.core.lane.record import Health
from agent_dispatch.core.model.control_records import Pause
from agent_dispatch.core.reasons import Reason, clock_time
from agent_dispatch.doctor.findings import Check, cause_and_fix
from agent_dispatch.github.auth import Repository
from agent_dispatch.lanes.errors import Backpressure
from agent_dispatch.lanes.local.lane import LocalLane
from agent_dispatch.lanes.port import Lane, Provider


def _leave(lane: str) -> str:
    return f"Give its tiers to another lane in the policy, and run `agent-dispatch retire {lane}`."


def _has_ended(provider: Provider, today: date) -> bool:
    return provider.ends_on is not None and today > provider.ends_on


def check_dates(check: Check, lane: Lane, today: date) -> None:
    """Never a failure: the dates are an announcement, and the provider's answer decides."""
    provider, parts = lane.provider, []
    if since := provider.read_only_since:
        parts.append(f"has been read-only since {since}" if today > since else f"becomes read-only after {since}")
    if _has_ended(provider, today):
        parts = [f"ended on {provider.ends_on}"]
    elif provider.ends_on:
        days = (provider.ends_on - today).days
        parts.append(f"ends on {provider.ends_on}, {f'in {days} day(s)' if days else 'today'}")
    if parts:
        doubt = " It may answer reads and still refuse every start." if since and today > since else ""
        check.warn(f"By its announcement, {provider.title} {' and '.join(parts)}.{doubt}", _leave(lane.policy.name))


def check_pause(check: Check, pauses: list[Pause], scope: str) -> None:
    if why := gates.pause_gate(pauses, scope):
        check.warn(why.message)


def check_health(check: Check, recorded: Health, now: datetime) -> None:
    """What earlier runs learnt, which includes refusals that no read would show."""
    pause, resume = recorded.pause, f"`agent-dispatch resume {check.lane}`"
    if pause is None:
        return
    if pause.until is None:
        check.warn(f"An earlier run paused it, until a sweep finds it working. That run said: {pause.message}")
    elif now < pause.until and health.is_fault(pause):
        read = "Read the failed attempts" if pause.reason is Reason.LANE_FAILING else "Read the provider's answer"
        check.fail(
            f"Paused until {clock_time(pause.until)}. {pause.message}",
            f"{read} in `agent-dispatch status` or the log, mend the cause, and run {resume}.",
        )
    elif now < pause.until:
        check.warn(f"{pause.message} That ends at {clock_time(pause.until)}.")
    elif health.is_fault(pause):
        check.warn(f"Its next start tests whether it works again. An earlier run said: {pause.message}")


def check_connection(check: Check, lane: Lane, repository: Repository, today: date) -> bool:
    """Whether the lane answered and found no fault."""
    title = lane.provider.title
    try:
        lane.check(repository)
    except Backpressure as error:
        check.cannot_verify(f"{error} Run doctor again later.")
    except DispatchError as error:
        cause, fix = cause_and_fix(error, f"Check that {title} is up, and run doctor again.")
        check.fail(cause, _leave(lane.policy.name) if _has_ended(lane.provider, today) else fix)
    else:
        if isinstance(lane, LocalLane):
            _describe_local(check, lane, repository)
        elif lane.policy.workflow:
            check.ok(f"The workflow {lane.policy.workflow} is present and enabled.")
            check.cannot_verify("Whether it has its model's secret, and may open pull requests, shows only in a run.")
        else:
            check.ok(f"{title} accepts {lane.key_env}, and reports no fault for this repository.")
            check.cannot_verify(
                "Whether it can push here, and its plan and quota allow a session, shows only in a start."
            )
        if lane.provider.unverifiable:
            check.cannot_verify(lane.provider.unverifiable)
        return True
    return False


def _describe_local(check: Check, lane: LocalLane, repository: Repository) -> None:
    check.ok(f"{lane.describe().summary.rstrip('.')}. Its token can push here.")
    if caution := lane.caution(repository):
        check.warn(caution)
