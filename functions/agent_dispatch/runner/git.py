"""Calls git."""

import os
import subprocess
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from agent_dispatch.runner.errors import RunFailed

_TIMEOUT_SECONDS = 600
_QUIET_DEFAULTS = {"GIT_TERMINAL_PROMPT": "0", "GIT_LFS_SKIP_SMUDGE": "1", "LC_ALL": "C"}
#: Git runs whatever these settings name.
_NO_PROGRAMS = ("-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "-c", "gc.auto=0")
#: For commits that are never published.
NOBODY = {f"GIT_{role}_{part}": "agent-dispatch" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}


class GitFailed(RunFailed):
    def __init__(self, arguments: Sequence[str], said: str) -> None:
        super().__init__(f"git {arguments[0]} failed: {said.strip()[-500:]}")
        self.said = said


@dataclass(frozen=True)
class Git:
    """Paths and contents are text in which `os.fsencode` finds the original bytes."""

    folder: Path
    env: Mapping[str, str] = field(repr=False)
    #: Puts a command into a sandbox. A git folder that unreviewed code could write is only ever read through one.
    inside: Callable[[Sequence[str]], Sequence[str]] = list

    def __call__(self, *arguments: str, stdin: str = "", ok: Sequence[int] = (0,)) -> str:
        """What it printed, whole. Raises `GitFailed` on any exit code but those in `ok`."""
        done = self._run(arguments, stdin)
        if done.returncode not in ok:
            raise GitFailed(arguments, done.stderr.decode(errors="replace"))
        return os.fsdecode(done.stdout)

    def line(self, *arguments: str, stdin: str = "") -> str:
        return self(*arguments, stdin=stdin).strip()

    def paths(self, *arguments: str, stdin: str = "", ok: Sequence[int] = (0,)) -> list[str]:
        """For a command that is given `-z`."""
        return self(*arguments, stdin=stdin, ok=ok).split("\0")[:-1]

    def succeeds(self, *arguments: str) -> bool:
        return self._run(arguments, "").returncode == 0

    def with_env(self, **variables: str) -> "Git":
        return replace(self, env={**self.env, **variables})

    def file(self, commit: str, path: str) -> bytes | None:
        done = self._run(("cat-file", "blob", f"{commit}:{path}"), "")
        return done.stdout if done.returncode == 0 else None

    def scratch_commit(self, tree: str, *parents: str) -> str:
        options = [word for parent in parents for word in ("-p", parent)]
        return self.with_env(**NOBODY).line("commit-tree", "--no-gpg-sign", tree, *options, "-m", "Work in progress")

    def _run(self, arguments: Sequence[str], stdin: str) -> subprocess.CompletedProcess[bytes]:
        try:
            return subprocess.run(
                self.inside(["git", *_NO_PROGRAMS, *arguments]),
                cwd=self.folder,
                env={**_QUIET_DEFAULTS, **self.env},
                input=os.fsencode(stdin),
                capture_output=True,
                timeout=_TIMEOUT_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise GitFailed(arguments, f"it took over {_TIMEOUT_SECONDS // 60} minutes") from None
