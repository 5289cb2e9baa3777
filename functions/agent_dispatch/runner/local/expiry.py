"""Removes what old sessions left."""

import time
from contextlib import suppress
from pathlib import Path

from agent_dispatch.runner import checkouts
from agent_dispatch.runner.handover import Result
from agent_dispatch.runner.local.cache import remove_if_unused
from agent_dispatch.runner.local.folder import DRAFT, SessionFolder, sessions_in
from agent_dispatch.runner.local.order import REPOSITORIES, SESSIONS

KEPT_DAYS = 30
#: A pull request that is still open needs its session's ending.
_REMEMBERED_DAYS = 400
_DAY_SECONDS = 86_400


def expire(home: Path) -> None:
    """It is safe beside running sessions, and beside itself."""
    now, sessions = time.time(), home / SESSIONS
    for copy in (home / REPOSITORIES).glob("*.git"):
        with suppress(OSError):
            remove_if_unused(copy, now - KEPT_DAYS * _DAY_SECONDS)
    for draft in sessions.glob(f"{DRAFT}*"):
        with suppress(OSError):
            if now - draft.stat().st_mtime > _DAY_SECONDS:
                checkouts.remove(draft)
    for folder in sessions_in(sessions):
        with suppress(OSError):
            idle_days = (now - folder.changed_ns / 1e9) / _DAY_SECONDS
            if idle_days > _REMEMBERED_DAYS or (idle_days > KEPT_DAYS and folder.log.exists()):
                _expire(folder, idle_days)


def _expire(folder: SessionFolder, idle_days: float) -> None:
    with folder.locked() as lock:
        if lock is None:
            return
        if folder.ending() is None:
            folder.end(Result(outcome="failed", summary=f"Nobody came back to this session for {KEPT_DAYS} days."))
        folder.forget_work()
        for path in (folder.path,) if idle_days > _REMEMBERED_DAYS else (folder.scratch, folder.clone):
            checkouts.remove(path)
