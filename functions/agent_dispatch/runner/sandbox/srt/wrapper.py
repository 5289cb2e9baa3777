"""Talks to `wrapper.mjs`, the one Node.js process in which srt runs for a session."""

import json
import os
import shutil
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from agent_dispatch.runner.errors import RunFailed
from agent_dispatch.runner.sandbox.srt.install import Runtime

_SCRIPT = Path(__file__).with_name("wrapper.mjs")
_SECONDS_TO_END = 3


@dataclass
class Wrapper:
    process: subprocess.Popen[str]
    #: What srt's own parts read inside the sandbox.
    needs: Sequence[Path]
    _requests: int = 0

    def wrap(self, script: str, filesystem: Mapping[str, object], hosts: Sequence[str], internet: bool) -> str:
        """The shell command that runs the script in the sandbox. Its hosts are in force until the next is wrapped."""
        reply = self._ask(command=script, filesystem=filesystem, hosts=hosts, internet=internet)
        if "error" in reply:
            raise RunFailed(f"The sandbox cannot start: {reply['error']}")
        return str(reply["wrapped"])

    def refused_hosts(self) -> list[str]:
        """Each with its port."""
        with suppress(RunFailed):
            return list(self._ask()["refused"])
        return []

    def _ask(self, **request: object) -> dict[str, Any]:
        assert self.process.stdin and self.process.stdout
        self._requests += 1
        with suppress(OSError):  # It has ended, and its output says why.
            print(json.dumps({"id": self._requests, **request}, default=str), file=self.process.stdin, flush=True)
        other_output = ""
        for line in self.process.stdout:
            # A cancel may have left an earlier reply unread.
            if line.startswith(f'{{"id":{self._requests},'):
                return dict(json.loads(line))
            other_output += line
        raise RunFailed(f"The sandbox has stopped. {other_output.strip()[-1000:]}".strip())


@contextmanager
def running(runtime: Runtime, env: Mapping[str, str]) -> Iterator[Wrapper]:
    """It ends with its input, so also when we are killed."""
    # A socket's path must be short. And srt puts its placeholders for files such as .bashrc in the folder that it runs
    # in, where commands may write that. They cannot write this one, so there are none to publish by mistake.
    folder = Path(mkdtemp(prefix="agent-dispatch-srt-", dir="/tmp")).resolve()
    process = subprocess.Popen(
        [runtime.node, _SCRIPT, runtime.package / "dist/index.js"],
        cwd=folder,
        env={**env, "TMPDIR": str(folder)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        start_new_session=True,
    )
    try:
        yield Wrapper(process, [folder, runtime.package])
    finally:
        with suppress(subprocess.TimeoutExpired, OSError):
            process.communicate(timeout=_SECONDS_TO_END)
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        shutil.rmtree(folder, ignore_errors=True)
