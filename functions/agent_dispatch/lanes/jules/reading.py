"""Jules's replies as the lane port's values."""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta

from agent_dispatch.core.session.marker import find_marker
from agent_dispatch.core.session.observed import Session, SessionState
from agent_dispatch.lanes.jules.models import Activity, JulesSession, Plan
from agent_dispatch.lanes.jules.state import Kind, true_state

#: Jules leaves the state out while a session is being set up.
_SETTING_UP = timedelta(minutes=5)


def stated(session: JulesSession, now: datetime) -> SessionState:
    if session.state is None and now - (session.create_time or now) < _SETTING_UP:
        return SessionState.QUEUED
    return SessionState.__members__.get(session.state or "", SessionState.STATE_UNSPECIFIED)


def _plan_text(plan: Plan) -> str:
    steps = (" - ".join(filter(None, (step.title, step.description))) for step in plan.steps)
    return "\n".join(f"{number}. {step}" for number, step in enumerate(steps, 1))


def kind_and_text(activity: Activity) -> tuple[Kind, str]:
    if activity.agent_messaged:
        return "agent_message", activity.agent_messaged.agent_message
    if activity.user_messaged:
        return "user_message", activity.user_messaged.user_message
    if activity.plan_generated:
        return "plan", _plan_text(activity.plan_generated.plan)
    if progress := activity.progress_updated:
        return "progress", " - ".join(filter(None, (progress.title.strip(), progress.description.strip())))
    if activity.session_failed:
        return "failed", activity.session_failed.reason
    if activity.plan_approved:
        return "plan_approved", ""
    return "completed" if activity.session_completed else "other", activity.description


def _note(state: SessionState, log: Sequence[Activity]) -> str | None:
    for activity in reversed(log):
        if state is SessionState.AWAITING_PLAN_APPROVAL and activity.plan_generated:
            return _plan_text(activity.plan_generated.plan)
        if state is SessionState.FAILED and activity.session_failed:
            return activity.session_failed.reason or None
        if state in (SessionState.AWAITING_USER_FEEDBACK, SessionState.COMPLETED) and activity.agent_messaged:
            return activity.agent_messaged.agent_message
        if state is SessionState.COMPLETED and activity.user_messaged:
            break  # What it said before has been answered.
    return None


def to_session(
    session: JulesSession, log: Sequence[Activity], terminal: Collection[SessionState], now: datetime
) -> Session:
    entries = ((kind_and_text(activity)[0], activity.create_time) for activity in log)
    state = true_state(stated(session, now), session.update_time, entries)
    times = filter(None, (session.update_time, *(activity.create_time for activity in log)))
    changes = [output.change_set for output in session.outputs] + [a.change_set for x in log for a in x.artifacts]
    has_patch = any(change and change.git_patch.unidiff_patch for change in changes)
    help_ = f"It left a patch: `agent-dispatch sessions patch {session.id} | git apply`."
    return Session(
        session.id,
        state,
        alive=state not in terminal,
        url=session.address,
        marker=find_marker(session.title, session.prompt),
        created_at=session.create_time,
        updated_at=max(times, default=None),
        pull_request_urls=session.pull_request_urls,
        note=_note(state, log),
        patch_help=help_ if has_patch and state in terminal else None,
        title=session.title,
    )
