"""Workflows and their runs."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING

from agent_dispatch.sandbox.github.people import Person
from agent_dispatch.sandbox.world import atomic

if TYPE_CHECKING:
    from agent_dispatch.sandbox.github.repository import Repository

UNFINISHED = ("requested", "queued", "pending", "waiting", "in_progress")


@dataclass(eq=False)
class Workflow:
    id: int
    file: str
    name: str
    inputs: tuple[str, ...] | None  # None: it has no `workflow_dispatch` trigger
    required: tuple[str, ...]
    run_name: str  # a format string over the inputs
    created_at: datetime
    state: str = "active"
    runs: list[Run] = field(default_factory=list, repr=False)  # oldest first

    @property
    def path(self) -> str:
        return f".github/workflows/{self.file}"


@dataclass(eq=False)
class Run:
    repo: Repository = field(repr=False)
    workflow: Workflow = field(repr=False)
    id: int
    number: int
    event: str
    display_title: str
    branch: str
    actor: Person
    created_at: datetime
    updated_at: datetime
    status: str = "queued"
    conclusion: str | None = None
    inputs: dict[str, str] = field(default_factory=dict)  # never shown by the API
    ignores_cancel: bool = False  # only a forced cancel ends it
    ghost: bool = False  # it refuses both kinds

    def __post_init__(self) -> None:
        self.world = self.repo.world

    @atomic
    def start(self) -> None:
        """Begin running. A finished run is run again, and keeps its `created_at`."""
        if self.status != "in_progress":
            self.repo.unfinished_runs[self.id] = self
            self._move("in_progress", None)

    @atomic
    def complete(self, conclusion: str = "success") -> None:
        self.repo.unfinished_runs.pop(self.id, None)
        self._move("completed", conclusion)

    def _move(self, status: str, conclusion: str | None) -> None:
        self.status, self.conclusion, self.updated_at = status, conclusion, self.world.second()
        self.repo.github.webhooks.run(status, self)
