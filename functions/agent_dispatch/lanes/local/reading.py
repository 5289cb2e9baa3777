"""A session's folder, in the words of the lane port."""

from dataclasses import replace
from datetime import datetime, timedelta

from agent_dispatch.core.session.marker import find_marker, find_round
from agent_dispatch.core.session.observed import Session, SessionState
from agent_dispatch.runner.local.folder import SessionFolder, Stage
from agent_dispatch.runner.local.order import Order

_INTERRUPTED = "Its process was stopped. The dispatcher keeps or publishes its work when it next looks."


def activity_of(folder: SessionFolder, stage: Stage) -> str | None:
    if stage is Stage.ENDED:
        return None
    return _INTERRUPTED if stage is Stage.INTERRUPTED else folder.activity()


def to_session(folder: SessionFolder, order: Order, now: datetime) -> Session:
    """It is alive until it has an ending, since only then is it known that none of its processes is left."""
    stage = folder.stage()
    age = timedelta(microseconds=(folder.changed_ns - folder.created_ns) // 1000)
    session = Session(
        folder.id,
        SessionState.IN_PROGRESS,
        alive=True,
        marker=find_marker(order.title),
        created_at=order.created_at,
        updated_at=order.created_at + age,
        branch=order.branch,
        title=order.title,
        round=find_round(order.title),
    )
    if stage is Stage.INTERRUPTED:
        return replace(session, interrupted=True)
    if stage is Stage.HELD:  # To wait for a person is no stall.
        return replace(session, updated_at=now)
    ending = folder.ending() if stage is Stage.ENDED else None
    if ending is None:
        return session
    has_failed = ending.result.outcome == "failed"
    command = f"agent-dispatch sessions patch {folder.id}"
    return replace(
        session,
        state=SessionState.FAILED if has_failed else SessionState.COMPLETED,
        alive=False,
        note=ending.result.summary if has_failed else None,
        patch_help=f"On the machine that ran it, `{command}` prints its patch." if folder.has_patch else None,
        ending=ending.name,
        cancelled=ending.cancelled,
    )
