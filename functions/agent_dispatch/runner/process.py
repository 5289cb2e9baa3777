"""Runs a command that may hang, print without end or leave processes behind."""

import os
import selectors
import socket
import subprocess
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import IO, Any

import psutil

MAX_OUTPUT_BYTES = 256 * 2**20
#: Of each stream's start, and of its end.
_KEPT_BYTES = 512 * 2**10
#: Every process of a command inherits this variable, by which it is found after it has left its parent.
_MARK = "AGENT_DISPATCH_COMMAND"
#: Reports the exit code and stays, so that a sandbox is still there when we look for what was left running in it. If
#: we are killed the line closes, and it takes the command with it. macOS has bash 3.2, hence the `eval`.
_HOLDER = (
    'line=$1; shift; { read -ru "$line"; kill -KILL 0; } >/dev/null 2>&1 & '
    'eval "\\"\\$@\\" $line>&-"; echo $? >&"$line"; wait'
)
#: In the command lines of the holder, of the sandbox around it, and of srt's relays to its proxy.
_PLUMBING = (_HOLDER, "UNIX-CONNECT:", "PROXY:localhost:")


class Stop(StrEnum):
    TIME = "ran out of time"
    OUTPUT = f"printed more than {MAX_OUTPUT_BYTES // 2**20} MiB"
    WATCHER = "was stopped"


@dataclass(frozen=True)
class Ran:
    #: None if it was stopped.
    exit_code: int | None
    #: The start and the end of what it printed.
    output: str
    seconds: float
    stopped: Stop | None = None
    #: The names of the processes that outlived it. They have been ended.
    left_behind: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        return self.exit_code == 0


class Ends:
    """Keeps both ends of a stream, in constant memory."""

    def __init__(self) -> None:
        self.start, self.end, self.size = bytearray(), bytearray(), 0

    def add(self, chunk: bytes) -> bool:
        """As a watcher, it never stops the command."""
        self.size += len(chunk)
        room = _KEPT_BYTES - len(self.start)
        self.start += chunk[:room]
        self.end += chunk[room:]
        del self.end[:-_KEPT_BYTES]
        return True

    def text(self) -> str:
        left_out = self.size - len(self.start) - len(self.end)
        gap = f"\n[{left_out:,} bytes are left out.]\n".encode() if left_out else b""
        return (self.start + gap + self.end).decode(errors="replace")


def run(
    command: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    seconds: float,
    inside: Callable[[Sequence[str]], Sequence[str]] = list,
    stdin: IO[bytes] | None = None,
    watch: Callable[[bytes], bool] | None = None,
) -> Ran:
    """No process of the command outlives this call.

    `inside` puts a command into the sandbox. `watch` is given the standard output as it comes, and stops the command
    by returning False; `Ran.output` is then the standard error alone.
    """
    began, mark, kept = time.monotonic(), uuid.uuid4().hex, Ends()
    ours, theirs = socket.socketpair()
    with theirs:
        child = subprocess.Popen(
            inside(["bash", "--norc", "-c", _HOLDER, "agent-dispatch", str(theirs.fileno()), *command]),
            cwd=cwd,
            env={**env, _MARK: mark},
            stdin=stdin or subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE if watch else subprocess.STDOUT,
            pass_fds=[theirs.fileno()],
            start_new_session=True,
        )
    readers = {child.stdout: watch, child.stderr: kept.add} if watch else {child.stdout: kept.add}
    with ours, child:
        try:
            ending = _follow(ours, readers, began + seconds)
        finally:
            survivors = _end_all(child.pid, mark)
    took = time.monotonic() - began
    if isinstance(ending, Stop):
        return Ran(None, kept.text(), took, stopped=ending)
    return Ran(ending, kept.text(), took, left_behind=survivors)


def _follow(holder: socket.socket, readers: Mapping[Any, Callable[[bytes], bool]], deadline: float) -> int | Stop:
    """Feeds the readers until the command has ended and what it printed has been read."""
    exit_code, printed = None, 0
    with selectors.DefaultSelector() as streams:
        for stream in (holder, *readers):
            streams.register(stream, selectors.EVENT_READ)
        while (remaining := deadline - time.monotonic()) > 0:
            ready = streams.select(remaining if exit_code is None else 0)
            if exit_code is not None and not ready:
                return exit_code
            for key, _ in ready:
                chunk = os.read(key.fd, 2**20)
                printed += len(chunk)
                if key.fileobj is holder:
                    # With no code, the holder was killed or the sandbox never started it.
                    exit_code = int(chunk) if chunk.strip().isdigit() else 126
                    streams.unregister(holder)
                elif not chunk:
                    streams.unregister(key.fileobj)
                elif not readers[key.fileobj](chunk):
                    return Stop.WATCHER
            if printed > MAX_OUTPUT_BYTES:
                return Stop.OUTPUT
    return Stop.TIME


def _end_all(leader: int, mark: str) -> tuple[str, ...]:
    """Kills the command's processes, and names those that were not our own holder or its sandbox."""
    names: set[str] = set()
    while found := _processes_of(leader, mark):
        for process in found:
            with suppress(psutil.Error):
                line = " ".join(process.cmdline())
                if line and not any(sign in line for sign in _PLUMBING):
                    names.add(process.name())
        for process in found:
            with suppress(psutil.Error):
                process.kill()
        time.sleep(0.005)
    return tuple(sorted(names))


def _processes_of(leader: int, mark: str) -> list[psutil.Process]:
    found = []
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            is_ours = os.getsid(pid) == leader or process.environ().get(_MARK) == mark
            if is_ours and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found
