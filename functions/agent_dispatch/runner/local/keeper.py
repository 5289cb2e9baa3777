"""A session is two processes, a worker and its keeper. Whichever outlives the other ends all that they started.

Both hold the session's lock, so it is free only once nothing of the session runs. The keeper stays small: this module
imports little, and is loaded before the fork.
"""

import math
import os
import select
import signal
import socket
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
    # Nothing is ever sent: an end becomes readable when the process at the other has died.
    keepers_end, workers_end = socket.socketpair()
    if os.fork():
        workers_end.close()
        _keep(folder, keepers_end)
        return
    keepers_end.close()
    watcher = threading.Thread(target=_watch, args=(folder, workers_end), daemon=True)
    try:
        work(watcher.start)
    finally:
        end_processes(folder)


def _adopt_orphans() -> None:
    """Elsewhere they are found by `MARK` alone."""
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def _keep(folder: Path, line: socket.socket) -> None:
    deadline = math.inf
    while not _has_died(line) and time.monotonic() < deadline:
        if (folder / CANCEL).exists():
            deadline = min(deadline, time.monotonic() + _GRACE_SECONDS)
        _reap()
    end_processes(folder)
    _reap()


def _reap() -> None:
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def _watch(folder: Path, line: socket.socket) -> None:
    while not (folder / CANCEL).exists() and not _has_died(line):
        pass
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


def _has_died(other: socket.socket) -> bool:
    """It waits a moment for that."""
    return bool(select.select([other], [], [], _LOOK_SECONDS)[0])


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
