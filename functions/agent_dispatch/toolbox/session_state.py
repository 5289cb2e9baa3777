"""What a reading of a session shows."""

from collections.abc import Sequence
from datetime import timedelta

from agent_dispatch.core.session.observed import SessionState as State
from agent_dispatch.lanes.jules.state import Kind, plan_approved, true_state
from agent_dispatch.toolbox.backend import Snapshot
from agent_dispatch.toolbox.results import Known, LogEntry, SessionReport

#: Jules logs its own approval of a plan as the user's. Only one that came this late shows that it waited.
_HELD = timedelta(minutes=1)
#: A pull request may appear this long after the end of the work.
_PULL_REQUEST_LAG = timedelta(minutes=5)


def _last(events: Sequence[LogEntry], kind: Kind) -> LogEntry | None:
    return next((event for event in reversed(events) if event.kind == kind), None)


def state_of(snapshot: Snapshot) -> State:
    """A log without its end is not consulted: an old ending would pass for the latest."""
    log = ((event.kind, event.time) for event in snapshot.events if snapshot.log == "read")
    return true_state(snapshot.row.state, snapshot.row.updated_at, log)


def _approved(snapshot: Snapshot) -> Known:
    approved = plan_approved(event.kind for event in snapshot.events if snapshot.log == "read")
    if approved is None and snapshot.row.state is not State.AWAITING_PLAN_APPROVAL:
        return "unknown"
    return "yes" if approved else "no"


def _approval_required(snapshot: Snapshot, state: State) -> Known:
    """Jules never echoes this input, so only evidence settles it."""
    if snapshot.row.state is State.AWAITING_PLAN_APPROVAL:
        return "yes"
    proposed = None
    for event in snapshot.events:
        proposed = event.time if event.kind == "plan" else proposed
        was_held = proposed and event.time and event.time - proposed >= _HELD
        if event.kind == "plan_approved" and was_held:
            return "yes"
    worked = state is State.COMPLETED and any(event.files for event in snapshot.events)
    return "no" if snapshot.log == "read" and worked and not _last(snapshot.events, "plan_approved") else "unknown"


def _automatic_pull_request(snapshot: Snapshot, state: State, has_patch: bool, quiet: timedelta | None) -> Known:
    if snapshot.row.pull_request_urls:
        return "yes"
    if snapshot.log == "not_offered":
        return "unknown"
    waited_long_enough = quiet is not None and quiet >= _PULL_REQUEST_LAG
    left_a_patch = state is State.COMPLETED and has_patch and waited_long_enough
    return "no" if left_a_patch or not snapshot.row.repository else "unknown"


def report_of(snapshot: Snapshot) -> SessionReport:
    row, events, state = snapshot.row, snapshot.events, state_of(snapshot)

    def words(kind: Kind, noted: bool) -> str:
        event = _last(events, kind)
        return event.text if event else snapshot.note if noted else ""

    changed_at = max(filter(None, (row.created_at, row.updated_at, *(event.time for event in events))), default=None)
    quiet = max(snapshot.at - changed_at, timedelta()) if changed_at else None
    files = next((event.files for event in reversed(events) if event.files), snapshot.files)
    command = next((event.commands[-1].command for event in reversed(events) if event.commands), "")
    return SessionReport(
        **{**dict(row), "state": state},
        warning=snapshot.warning,
        log=snapshot.log,
        reported_state=row.state,
        prompt=snapshot.prompt,
        plan=words("plan", state is State.AWAITING_PLAN_APPROVAL),
        plan_approved=_approved(snapshot),
        plan_approval_required=_approval_required(snapshot, state),
        automatic_pull_request=_automatic_pull_request(snapshot, state, bool(files), quiet),
        progress=words("progress", False) or command,
        latest_command=command,
        last_message=words("agent_message", state not in (State.AWAITING_PLAN_APPROVAL, State.FAILED)),
        failure=words("failed", True) if state is State.FAILED else "",
        files=files,
        patch_help=snapshot.patch_help,
        spend=snapshot.spend,
        unchanged_seconds=None if quiet is None else int(quiet.total_seconds()),
    )


def arrivals(start: Snapshot, snapshot: Snapshot) -> list[LogEntry]:
    """What the log has gained since `start`. Where that reading missed part of the log, the times decide."""
    known = {event.id for event in start.events}
    fresh = [event for event in snapshot.events if event.id not in known]
    if start.log == "read":
        return fresh
    # The provider's clock is read from a header that leaves out the fraction of the second.
    return [event for event in fresh if event.time and event.time >= start.at + timedelta(seconds=1)]
