"""Where unreviewed code runs: the agent's commands, `setup`, `test` and `checks`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from agent_dispatch.runner.workspace import Workspace


@dataclass(frozen=True)
class Folders:
    """All that a command can write."""

    tree: Path
    home: Path
    scratch: Path


class Sandbox(Protocol):
    def enter(self, folders: Folders) -> Workspace:
        """Commands find the tree where the install steps ran, since what those installed may name that path."""
