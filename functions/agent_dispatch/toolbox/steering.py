"""Approving a plan and sending a message. Each is sent once, and confirmed by its event rather than by the reply."""

from collections.abc import Callable
from functools import partial
from typing import Literal

from agent_dispatch.base.errors import ConfigError, DispatchError, in_words
from agent_dispatch.core.session.observed import SessionState as State
from agent_dispatch.lanes.errors import Backpressure, Broken, Refusal
from agent_dispatch.lanes.jules.state import AWAITING, OVER
from agent_dispatch.toolbox.backend import SessionBackend, Snapshot
from agent_dispatch.toolbox.creating import Unconfirmed
from agent_dispatch.toolbox.results import LogEntry, Receipt
from agent_dispatch.toolbox.session_state import arrivals, state_of
from agent_dispatch.transport.client import NoReply

_Outcome = Literal["confirmed", "not_yet_visible", "unverifiable"]
#: The pause before each look. Jules is only eventually consistent about its own writes.
_PAUSES = (0, 1, 2, 4)
_WORDS: dict[_Outcome, str] = {
    "confirmed": "{title} shows the {what}.",
    "not_yet_visible": "{title} accepted the {what} but does not show it yet. Do not send it again.",
    "unverifiable": "{title} accepted the {what}; whether it took effect could not be checked. Do not send it again.",
}


def approve(backend: SessionBackend, session_id: str) -> Receipt:
    if not backend.lane.capabilities.plan_approval:
        raise backend.cannot("approve a plan")
    before, send = backend.read(session_id), partial(backend.send_approval, session_id)
    try:
        return _deliver(backend, before, "approval", send, lambda event: event.kind == "plan_approved")
    except Backpressure as refusal:
        # Jules gives the same status for being full and for having no plan that waits.
        if (state := state_of(before)) is State.AWAITING_PLAN_APPROVAL:
            raise
        raise Refusal(
            f"Session {session_id} has no plan that waits for approval: it is {state}.", refusal.said
        ) from None


def message(backend: SessionBackend, session_id: str, text: str) -> Receipt:
    if not backend.lane.capabilities.message:
        raise backend.cannot("take a message")
    most = backend.lane.capabilities.max_prompt_characters
    if not text.strip() or len(text) > most:
        raise ConfigError(f"A message must have between 1 and {most:,} characters.")
    before, send = backend.read(session_id), partial(backend.send_message, session_id, text)
    return _deliver(
        backend,
        before,
        "message",
        send,
        lambda event: event.kind == "user_message" and event.text.split() == text.split(),
    )


def _deliver(
    backend: SessionBackend, before: Snapshot, what: str, send: Callable[[], None], proof: Callable[[LogEntry], bool]
) -> Receipt:
    lost = None
    try:
        send()
    except (NoReply, Broken) as error:
        lost = error
    outcome = _confirm(backend, before, proof)
    if lost and outcome != "confirmed":
        raise Unconfirmed(f"{in_words(lost)} The {what} may have arrived. Look at the session before sending it again.")
    return Receipt(id=before.row.id, outcome=outcome, message=_WORDS[outcome].format(title=backend.title, what=what))


def _confirm(backend: SessionBackend, before: Snapshot, proof: Callable[[LogEntry], bool]) -> _Outcome:
    has_log, snapshot = before.log != "not_offered", before
    if not has_log and before.row.state not in (*OVER, *AWAITING, State.PAUSED):
        return "unverifiable"  # With no log, only a resting session that wakes would show it.
    outcome: _Outcome = "unverifiable"
    for seconds in _PAUSES:
        backend.clock.sleep(seconds)
        try:
            snapshot = backend.read(before.row.id, snapshot)
        except DispatchError:
            break
        if any(map(proof, arrivals(before, snapshot))) if has_log else snapshot.row.state is not before.row.state:
            return "confirmed"
        if snapshot.log == "unreadable":
            break  # Its reads have been retried already.
        if not has_log or snapshot.log == before.log == "read":
            outcome = "not_yet_visible"
    return outcome
