"""A checkout in which unreviewed code runs."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from agent_dispatch.runner import process
from agent_dispatch.runner.git import Git
from agent_dispatch.runner.process import Ran


@dataclass(frozen=True)
class Workspace:
    #: The files. Commands may see them at another path, and may have made any of them a link to anywhere.
    tree: Path
    #: A folder outside the tree, which commands can write and see at this very path.
    scratch: Path
    env: Mapping[str, str] = field(repr=False)
    #: The sandbox's command line, which starts a command in the tree.
    inside: Sequence[str] = ()

    @property
    def git(self) -> Git:
        return Git(self.tree, self.env, self.inside)

    def shell(self, script: str, seconds: float, env: Mapping[str, str] | None = None) -> Ran:
        """As a workflow's step does, it stops at the first command that fails."""
        return self.run(["bash", "--norc", "-eo", "pipefail", "-c", script], seconds, env)

    def run(
        self,
        command: Sequence[str],
        seconds: float,
        env: Mapping[str, str] | None = None,
        stdin: IO[bytes] | None = None,
        watch: Callable[[bytes], bool] | None = None,
    ) -> Ran:
        variables = {**self.env, **(env or {})}
        return process.run(
            command, cwd=self.tree, env=variables, seconds=seconds, inside=self.inside, stdin=stdin, watch=watch
        )


#: Opens a clean checkout of a commit, on which `setup` has not run, and removes it afterwards.
Checkout = Callable[[str], AbstractContextManager[Workspace]]
