"""What a Jules session is really doing. Its state and update time are advisory; the activity log is not."""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal

from agent_dispatch.core.session.observed import SessionState as State

Kind = Literal["agent_message", "user_message", "plan", "plan_approved", "progress", "completed", "failed", "other"]
OVER = (State.COMPLETED, State.FAILED)
AWAITING = (State.AWAITING_PLAN_APPROVAL, State.AWAITING_USER_FEEDBACK)


def true_state(reported: State, updated_at: datetime | None, log: Iterable[tuple[Kind, datetime | None]]) -> State:
    """A state can stick after the end, and lag behind a message. `log` is oldest first, and must have its end."""
    entries = [(kind, time) for kind, time in log if kind != "other"]
    if not entries:
        return reported
    kinds, latest = [kind for kind, _ in entries], dict(entries)
    if kinds[-1] == "user_message" and reported in (*OVER, State.AWAITING_USER_FEEDBACK):
        return State.IN_PROGRESS
    messaged_at = latest.get("user_message")
    state_predates_message = messaged_at and updated_at and updated_at < messaged_at
    if kinds[-1] == "progress" and reported in OVER and state_predates_message:
        return State.IN_PROGRESS
    # Parting words may follow the end, and say nothing about it.
    match next((kind for kind in reversed(kinds) if kind != "agent_message"), None):
        case "completed" if reported not in OVER and not (reported in AWAITING and kinds[-1] == "agent_message"):
            return State.COMPLETED
        case "failed" if reported not in OVER:
            return State.FAILED
        case "plan_approved" | "progress" if reported is State.AWAITING_PLAN_APPROVAL and plan_approved(kinds):
            return State.IN_PROGRESS
    return reported


def plan_approved(kinds: Iterable[Kind]) -> bool | None:
    """Of the latest plan. None if the log shows no plan."""
    plans = [kind for kind in kinds if kind in ("plan", "plan_approved")]
    return plans[-1] == "plan_approved" if plans else None
