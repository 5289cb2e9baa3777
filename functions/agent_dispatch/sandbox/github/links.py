"""Sub-issues and blockers. No link moves an issue's update time, and neither does closing the issue at its far end."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Self

from agent_dispatch.sandbox.github.base_repository import BaseRepository
from agent_dispatch.sandbox.github.people import ROLES
from agent_dispatch.sandbox.world import World, atomic

MAX_SUB_ISSUES = 100
MAX_LEVELS = 8
#: The kinds of timeline events, each with what GitHub calls the issue at the far end.
FAR_ENDS = {
    "sub_issue_added": "sub_issue",
    "sub_issue_removed": "sub_issue",
    "parent_issue_added": "parent_issue",
    "parent_issue_removed": "parent_issue",
    "blocked_by_added": "blocking_issue",
    "blocked_by_removed": "blocking_issue",
    "blocking_added": "blocked_issue",
    "blocking_removed": "blocked_issue",
}


class LinkRefused(ValueError):
    """GitHub would not make the link."""


class Linked(ABC):
    world: World
    repo: BaseRepository

    def __init__(self) -> None:
        self.parent: Self | None = None
        self.sub_issues: list[Self] = []  # in the parent's order
        self.blockers: list[Self] = []
        self.blocking: list[Self] = []

    @abstractmethod
    def note_link(self, kind: str, other: Self, by: str | None) -> None:
        """Put one of `FAR_ENDS` in the history, and tell the webhooks."""

    @abstractmethod
    def note_order(self, by: str | None) -> None: ...

    @property
    def has_links(self) -> bool:
        return any((self.parent, self.sub_issues, self.blockers, self.blocking))

    @property
    def ancestors(self) -> list[Self]:
        return [self.parent, *self.parent.ancestors] if self.parent else []

    @property
    def levels(self) -> int:
        """Its own, and those below it."""
        return 1 + max((each.levels for each in self.sub_issues), default=0)

    def check_room(self, home: BaseRepository, by: str | None, levels: int = 1) -> None:
        """Raise unless `by` may add a sub-issue that lives in `home`."""
        person = self.repo.github.actor(by)
        if person and not person.is_bot and ROLES.index(self.repo.role(person)) < ROLES.index("triage"):
            raise LinkRefused(f"{by} does not have the correct permissions to add a sub-issue")
        if home.owner.casefold() != self.repo.owner.casefold():
            raise LinkRefused("Sub issue must have the same owner as the parent")
        if len(self.sub_issues) >= MAX_SUB_ISSUES:
            raise LinkRefused(f"Parent cannot have more than {MAX_SUB_ISSUES} sub-issues")
        if len(self.ancestors) + 1 + levels > MAX_LEVELS:
            raise LinkRefused(f"Sub-issues cannot be nested more than {MAX_LEVELS} levels deep")

    @atomic
    def add_sub_issue(self, other: Self, *, by: str | None = "maintainer") -> None:
        if other.parent:
            raise LinkRefused("Sub issue may only have one parent")
        if other is self or other in self.ancestors:
            raise LinkRefused("Sub issue may not create a circular relationship")
        self.check_room(other.repo, by, other.levels)
        self.sub_issues.append(other)
        other.parent = self
        self.note_link("sub_issue_added", other, by)
        other.note_link("parent_issue_added", self, by)

    @atomic
    def remove_sub_issue(self, other: Self, *, by: str | None = "maintainer") -> None:
        self.sub_issues.remove(other)
        other.parent = None
        self.note_link("sub_issue_removed", other, by)
        other.note_link("parent_issue_removed", self, by)

    @atomic
    def move_sub_issue(self, other: Self, place: int, *, by: str | None = "maintainer") -> None:
        """Drag it to a place, from 0. Neither the timeline nor a webhook tells of that."""
        self.sub_issues.remove(other)
        self.sub_issues.insert(place, other)
        self.note_order(by)

    @atomic
    def block_on(self, other: Self, *, by: str | None = "maintainer") -> None:
        """It may close a circle. Closing `other` later sends no event for this issue."""
        if other is self or other in self.blockers:
            raise LinkRefused("Target issue has already been taken")
        self.blockers.append(other)
        other.blocking.append(self)
        self.note_link("blocked_by_added", other, by)
        other.note_link("blocking_added", self, by)

    @atomic
    def unblock(self, other: Self, *, by: str | None = "maintainer") -> None:
        self.blockers.remove(other)
        other.blocking.remove(self)
        self.note_link("blocked_by_removed", other, by)
        other.note_link("blocking_removed", self, by)

    def hand_links_to(self, heir: Self | None) -> None:
        """Silently: to what a transfer made of it, or to nobody when it is deleted."""
        lists = [each.blocking for each in self.blockers] + [each.blockers for each in self.blocking]
        if self.parent:
            lists.append(self.parent.sub_issues)
        for linked in lists:
            place = linked.index(self)
            linked[place : place + 1] = [heir] if heir else []
        for each in self.sub_issues:
            each.parent = heir
        if heir:
            heir.parent, heir.sub_issues = self.parent, self.sub_issues
            heir.blockers, heir.blocking = self.blockers, self.blocking
        Linked.__init__(self)
