"""A session is two processes, a worker and its keeper. Whichever outlives the other ends all that they started.

Both hold the session's lock, so it is free only once nothing of the session runs. The keeper stays small: this module
imports little, and is loaded before the fork.
"""

import os
import select
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

#: The file by which a session is told to stop. Nobody outside the session knows its process ids.
CANCEL = "cancel"
#: Every process of a session has the session's folder in this variable.
MARK = "AGENT_DISPATCH_SESSION"
_LOOK_SECONDS = 0.1
#: What a worker that was told to stop gets, to keep the agent's work.
_GRACE_SECONDS = 60
_PR_SET_CHILD_SUBREAPER = 36


def detach(folder: Path, work: Callable[[Callable[[], None]], None]) -> None:
    """Returns at once. `work` is given a function to call when it is ready to be stopped by SIGTERM."""
    if os.fork():
        return
    _adopt_orphans()
    keeper_is_gone, keeper_lives = os.pipe()
    if worker := os.fork():
        _keep(folder, worker)
        return
    os.close(keeper_lives)
    watcher = threading.Thread(target=_watch, args=(folder, keeper_is_gone), daemon=True)
    try:
        work(watcher.start)
    finally:
        end_processes(folder)


def _adopt_orphans() -> None:
    """Elsewhere they are found by `MARK` alone."""
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def _keep(folder: Path, worker: int) -> None:
    told_at = None
    while (ended := os.waitpid(-1, os.WNOHANG)[0]) != worker:
        if ended:
            continue
        if told_at is None and (folder / CANCEL).exists():
            told_at = time.monotonic()
        if told_at is not None and time.monotonic() - told_at > _GRACE_SECONDS:
            os.kill(worker, signal.SIGKILL)
        time.sleep(_LOOK_SECONDS / 4)
    end_processes(folder)


def _watch(folder: Path, keeper_is_gone: int) -> None:
    while not (folder / CANCEL).exists():
        if select.select([keeper_is_gone], [], [], _LOOK_SECONDS)[0]:
            break
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


def end_processes(folder: Path) -> None:
    """This process's descendants, and whatever an earlier process of the session left running."""
    while found := _running(folder):
        for process in found:
            with suppress(psutil.Error):
                process.kill()
        time.sleep(0.005)


def _running(folder: Path) -> list[psutil.Process]:
    descendants, found = set(psutil.Process().children(recursive=True)), []
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            is_ours = process in descendants or process.environ().get(MARK) == str(folder)
            if is_ours and process.status() != psutil.STATUS_ZOMBIE:
                process.send_signal(0)  # One that may not be killed would be waited for without end.
                found.append(process)
    return found
