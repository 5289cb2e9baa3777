"""A checkout in which unreviewed code runs."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Literal

from agent_dispatch.runner import process
from agent_dispatch.runner.git import Git
from agent_dispatch.runner.process import Ran


@dataclass(frozen=True)
class Purpose:
    """Why a command runs, from which a sandbox tells what it may reach."""

    #: `work` is the agent and the tests, and `git` the runner's own reading of the tree.
    kind: Literal["work", "setup", "git"] = "work"
    #: Where the model's proxy listens, on this machine's loopback.
    model_port: int | None = None


#: Gives the command line that runs a command in the sandbox, in the tree.
Confine = Callable[[Purpose, Sequence[str]], Sequence[str]]


def behind(words: Sequence[str]) -> Confine:
    """For a sandbox that treats all commands alike."""
    return lambda _, command: [*words, *command]


@dataclass(frozen=True)
class Workspace:
    #: The files. Commands may see them at another path, and may have made any of them a link to anywhere.
    tree: Path
    #: A folder outside the tree, which commands can write and see at this very path.
    scratch: Path
    env: Mapping[str, str] = field(repr=False)
    confine: Confine = field(default=behind(()))
    purpose: Purpose = field(default_factory=Purpose)

    @property
    def git(self) -> Git:
        return Git(self.tree, self.env, lambda command: self.confine(Purpose("git"), command))

    @property
    def for_setup(self) -> "Workspace":
        return replace(self, purpose=Purpose("setup"))

    def with_model(self, port: int) -> "Workspace":
        return replace(self, purpose=Purpose("work", port))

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
        return process.run(
            command,
            cwd=self.tree,
            env={**self.env, **(env or {})},
            seconds=seconds,
            inside=lambda held: self.confine(self.purpose, held),
            stdin=stdin,
            watch=watch,
        )


#: Opens a clean checkout of a commit, on which `setup` has not run, and removes it afterwards.
Checkout = Callable[[str], AbstractContextManager[Workspace]]
