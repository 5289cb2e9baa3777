"""What an issue was at each moment, and what changed it."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from agent_dispatch.sandbox.github.people import Person


class Label(NamedTuple):
    id: int
    name: str
    color: str = "ededed"
    description: str | None = None


class Version(NamedTuple):
    """An issue at one moment. Lagging lists and late webhooks show old ones."""

    updated_at: datetime
    title: str
    body: str | None
    labels: tuple[Label, ...] = ()
    assignees: tuple[Person, ...] = ()
    comments: int = 0
    state: str = "open"
    state_reason: str | None = None
    closed_at: datetime | None = None
    merged: bool = False


@dataclass(frozen=True, slots=True)
class Change:
    """One entry of an issue's history."""

    serial: int
    time: datetime
    kind: str  # opened, labeled, unlabeled, renamed, edited (the body), closed, reopened, assigned, unassigned,
    # transferred, reordered (its sub-issues), or one of `links.FAR_ENDS`
    actor: Person | None
    after: Version
    label: Label | None = None
    detail: Any = None  # the earlier title, body or repository, the assignee, the linked issue, or the new order

    @property
    def by(self) -> str | None:
        return self.actor.login if self.actor else None
