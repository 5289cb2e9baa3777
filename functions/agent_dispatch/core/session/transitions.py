"""The phases of an attempt's session, as one table. Nothing changes a phase but the functions here."""

from enum import StrEnum
from typing import Any

from agent_dispatch.core.attempt.record import Attempt
from agent_dispatch.core.session.record import ALIVE, TOLD_TO_STOP, UNKNOWN, SessionPhase, SessionRef
from agent_dispatch.core.state_table import StateTable


class SessionTrigger(StrEnum):
    NOT_FOUND_YET = "not found yet"
    NOT_FOUND_IN_TIME = "not found in time"
    FOUND = "confirmed or found"
    SIGN_OF_LIFE = "shows life, or is sent a message or a round"
    FELL_SILENT = "silent or unreadable for a day"
    STOP = "cancelled, vetoed, or its issue or pull request closed"
    STOP_WITHDRAWN = "wanted again, or its lane cannot stop it"
    ENDED = "ended or gone"


_P, _T = SessionPhase, SessionTrigger
SESSION_TABLE: StateTable[SessionPhase, SessionTrigger] = StateTable(
    "session",
    (UNKNOWN, _T.NOT_FOUND_YET, _P.SOUGHT),
    (UNKNOWN, _T.NOT_FOUND_IN_TIME, _P.LOST),
    (UNKNOWN, _T.FOUND, _P.WORKING),
    ((_P.WORKING, _P.SILENT, _P.ENDED), _T.SIGN_OF_LIFE, _P.WORKING),
    (TOLD_TO_STOP, _T.SIGN_OF_LIFE, _P.STOPPING),
    ((_P.WORKING, _P.SILENT), _T.FELL_SILENT, _P.SILENT),
    (TOLD_TO_STOP, _T.FELL_SILENT, _P.UNRESPONSIVE),
    ((_P.WORKING, _P.STOPPING), _T.STOP, _P.STOPPING),
    ((_P.SILENT, _P.UNRESPONSIVE), _T.STOP, _P.UNRESPONSIVE),
    ((_P.STOPPING,), _T.STOP_WITHDRAWN, _P.WORKING),
    ((_P.UNRESPONSIVE,), _T.STOP_WITHDRAWN, _P.SILENT),
    ((*ALIVE, _P.ENDED), _T.ENDED, _P.ENDED),
)


def move_session(attempt: Attempt, trigger: SessionTrigger, **changes: Any) -> Attempt:
    return attempt.with_tracking(phase=SESSION_TABLE.target(attempt.tracking.phase, trigger), **changes)


def with_session(attempt: Attempt, session: SessionRef) -> Attempt:
    """Notes which session it has. The first is taken to work until it is read."""
    if attempt.session is None:
        return move_session(attempt, SessionTrigger.FOUND, session=session)
    return attempt.with_tracking(session=session)


def stop_if_alive(attempt: Attempt) -> Attempt:
    return move_session(attempt, SessionTrigger.STOP) if attempt.is_alive else attempt


def withdraw_stop(attempt: Attempt) -> Attempt:
    return move_session(attempt, SessionTrigger.STOP_WITHDRAWN) if attempt.is_stopping else attempt
