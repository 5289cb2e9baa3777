"""Waiting for a session. `wait` and `watch` are this one loop at two paces, so they cannot disagree."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace

from agent_dispatch.base.errors import QuotaSpent, ServiceError, in_words
from agent_dispatch.core.session.observed import SessionState as State
from agent_dispatch.lanes.errors import BadKey, NotFound
from agent_dispatch.lanes.jules.state import OVER
from agent_dispatch.toolbox.backend import SessionBackend, Snapshot
from agent_dispatch.toolbox.limits import Limits
from agent_dispatch.toolbox.results import Ending, LogEntry, Waited
from agent_dispatch.toolbox.session_state import arrivals, report_of, state_of

_ENDINGS: dict[State, Ending] = {
    State.COMPLETED: "completed",
    State.FAILED: "failed",
    State.AWAITING_PLAN_APPROVAL: "plan",
    State.AWAITING_USER_FEEDBACK: "question",
    State.PAUSED: "paused",
}
_WORDS: dict[Ending, str] = {
    "completed": "The session is complete.",
    "failed": "The session failed.",
    "plan": "A plan waits for approval.",
    "question": "The agent waits for an answer.",
    "message": "The agent posted a message.",
    "paused": "The session is paused.",
    "timeout": "The time ran out with nothing new to act on. Only the wait has ended, not the session.",
}


@dataclass(frozen=True)
class Polling:
    budget_seconds: float
    interval_seconds: float
    settle_on_message: bool


def wait_polling(limits: Limits, asked: float | None) -> Polling:
    budget = limits.wait_default_seconds if asked is None else limits.within(asked, "wait_max_seconds", "The timeout")
    return Polling(budget, limits.poll_interval_seconds, limits.watch_settle_on_message)


def watch_polling(limits: Limits, asked: float | None) -> Polling:
    budget = limits.watch_default_seconds if asked is None else limits.within(asked, "watch_max_seconds", "The timeout")
    return Polling(budget, limits.watch_poll_interval_seconds, limits.watch_settle_on_message)


def ending(start: Snapshot, previous: Snapshot, snapshot: Snapshot, *, settle_on_message: bool) -> Ending | None:
    """Only a final state, a state that was entered or an activity that arrived ends a wait; the old log never does."""
    state, reported = state_of(snapshot), snapshot.row.state
    kinds = {event.kind for event in arrivals(start, snapshot)}
    entered = reported is not previous.row.state or (snapshot.log == "not_offered" and snapshot.note != previous.note)
    # A message wakes a session before its state follows, and a failed read of the log must not undo what it showed.
    still_over = state is reported and (snapshot is start or snapshot.log != "unreadable")
    if reported in OVER and (entered or still_over):
        return _ENDINGS[reported]
    if state in OVER and kinds & {"completed", "failed"}:
        return _ENDINGS[state]
    if state is reported and state in _ENDINGS and entered:
        return _ENDINGS[state]
    # A revised plan or a second question may leave the state as it was.
    if state is State.AWAITING_PLAN_APPROVAL and "plan" in kinds:
        return "plan"
    if "agent_message" in kinds:
        return "question" if state is State.AWAITING_USER_FEEDBACK else "message" if settle_on_message else None
    return None


def follow(
    backend: SessionBackend,
    start: Snapshot,
    polling: Polling,
    on_event: Callable[[LogEntry], object] = lambda event: None,
    stop: threading.Event | None = None,
) -> Waited:
    """Outlasts an outage, but not a refused key or a deleted session. `stop` ends it as if the time had run out."""
    clock, began, snapshot = backend.clock, backend.clock.now(), start
    ended = ending(start, start, start, settle_on_message=polling.settle_on_message)
    pause = polling.interval_seconds
    while not ended and (left := polling.budget_seconds - (clock.now() - began).total_seconds()) >= 0.001:
        clock.sleep(min(pause, left))
        if stop and stop.is_set():
            break
        try:
            previous, snapshot = snapshot, backend.read(start.row.id, snapshot)
        except (BadKey, NotFound):
            raise
        except (ServiceError, QuotaSpent) as error:
            snapshot = replace(snapshot, warning=f"The last look failed, so this report is older. {in_words(error)}")
            pause = max(polling.interval_seconds, backend.limits.retry_max_delay_seconds)
            continue
        pause, told = polling.interval_seconds, {event.id for event in previous.events}
        for event in arrivals(start, snapshot):
            if event.id not in told:
                on_event(event)
        ended = ending(start, previous, snapshot, settle_on_message=polling.settle_on_message)
    return Waited(
        ended=ended or "timeout",
        message=_WORDS[ended or "timeout"],
        waited_seconds=round((clock.now() - began).total_seconds()),
        new_activities=arrivals(start, snapshot)[-backend.limits.max_page_size :],
        session=report_of(snapshot),
    )
