"""Where unreviewed code runs: the agent's commands, `setup`, `test` and `checks`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

from agent_dispatch.runner.workspace import Workspace


@dataclass(frozen=True)
class Folders:
    """All that a command can write."""

    tree: Path
    home: Path
    scratch: Path


class Sandbox(ABC):
    @abstractmethod
    def enter(self, folders: Folders) -> Workspace:
        """On Actions, commands find the tree where the install steps ran, since what those installed may name it."""

    @property
    def briefing(self) -> str:
        """What the agent should know of its limits."""
        return ""

    def remarks(self) -> list[str]:
        """What the reviewer should know of the run so far, in sentences."""
        return []
