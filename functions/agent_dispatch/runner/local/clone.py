"""Checkouts of a session's trusted clone."""

import os
import re
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from agent_dispatch.runner.checkouts import borrow_objects
from agent_dispatch.runner.git import Git
from agent_dispatch.runner.sandbox.reach import absolute_only

#: The user's settings could name filters, or change line ends.
_NO_SETTINGS = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


@dataclass(frozen=True)
class Clone:
    """A `checkouts.Source`. It needs no working tree, and a checkout gets none of its settings or hooks."""

    git: Git

    @classmethod
    def at(cls, folder: Path, env: Mapping[str, str]) -> "Clone":
        return cls(Git(folder, {"PATH": absolute_only(env.get("PATH", os.defpath)), **_NO_SETTINGS}))

    @cached_property
    def objects(self) -> list[Path]:
        """Its own folder of them, and then those that it borrows from."""
        counted = self.git("-c", "core.quotePath=false", "count-objects", "--verbose")
        return [self._folder / "objects", *map(Path, re.findall("(?m)^alternate: (.*)", counted))]

    def check_out(self, commit: str, tree: Path) -> None:
        tree.mkdir()
        git = Git(tree, self.git.env)
        git("init", "--quiet", "--template=")
        borrow_objects(tree, self.objects[0])
        (tree / ".git/hooks").mkdir()
        (tree / ".git/packed-refs").write_bytes(os.fsencode(self._refs))
        if (self._folder / "shallow").exists():
            shutil.copyfile(self._folder / "shallow", tree / ".git/shallow")
        if self._origin:
            git("config", "remote.origin.url", self._origin)  # A submodule's address may be relative to it.
        git("-c", "checkout.workers=0", "checkout", "--quiet", "--detach", commit)

    def install_steps_own(self, still_changed: Iterable[str]) -> frozenset[str]:
        return frozenset()

    @cached_property
    def _folder(self) -> Path:
        return Path(self.git.line("rev-parse", "--absolute-git-dir"))

    @cached_property
    def _refs(self) -> str:
        """Builds take their version from tags."""
        return self.git("for-each-ref", "--format=%(objectname) %(refname)", "refs/remotes/origin", "refs/tags")

    @cached_property
    def _origin(self) -> str:
        return re.sub(r"(?<=://)[^/]*@", "", self.git("config", "remote.origin.url", ok=(0, 1)).strip())
