"""A parent's sub-issues as GitHub showed them, and what that parent allows."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from agent_dispatch.core.issue.next_start import Approval, StartInstruction
from agent_dispatch.core.parent.record import IssueRef, Key, Progress
from agent_dispatch.core.reasons import Condition

#: `dropped` is closed as not planned, or as a duplicate.
State = Literal["open", "done", "dropped"]


@dataclass(frozen=True)
class Relative(IssueRef):
    private: bool = False
    state: State = "open"

    def may_show_in(self, other: "Relative") -> bool:
        """Nothing of a private repository, not even its name, is written to a public one."""
        return other.private or not self.private

    def name_in(self, other: "Relative") -> str:
        if self == UNSEEN:
            return "an issue that the dispatcher may not read"
        if not self.may_show_in(other):
            return "an issue in a private repository"
        return f"#{self.number}" if self.repository_id == other.repository_id else f"{self.repository}#{self.number}"


#: Stands for an issue that GitHub counts and does not show.
UNSEEN = Relative(0, "", 0, private=True)


@dataclass(frozen=True)
class SubIssue(Relative):
    title: str = ""
    #: GitHub calls its author an owner, member or collaborator, or it is ours, and nobody has renamed it.
    has_trusted_title: bool = False
    #: When it was last put under this parent, and by whom. None if its timeline does not show that.
    added_at: datetime | None = None
    added_by: str | None = None
    blockers: tuple[Relative, ...] = ()
    #: The open issues that it blocks.
    dependants: tuple[Key, ...] = ()
    merged_pull: str | None = None


@dataclass(frozen=True)
class Steps:
    parent: Relative
    #: In the parent's order, closed ones included.
    listed: tuple[SubIssue, ...] = ()
    #: How many more there are, which the dispatcher may not read.
    unseen: int = 0
    progress: Mapping[Key, Progress] = field(default_factory=dict)
    #: The ids of their repositories that the dispatcher does not serve.
    unserved: frozenset[int] = frozenset()
    #: Links beyond the steps' own that may close a circle: a blocker, and the open issue that it blocks.
    further_links: frozenset[tuple[Key, Key]] = frozenset()

    def find(self, key: Key) -> SubIssue | None:
        return next((step for step in self.listed if step.key == key), None)


@dataclass(frozen=True)
class Brief:
    """A parent's approved text."""

    title: str
    body: str
    directions: tuple[StartInstruction, ...] = ()


@dataclass(frozen=True)
class Mandate:
    """What a parent allows its steps."""

    #: Its approval, or why it has none.
    verdict: Approval | Condition
    #: What holds even the steps that have approvals of their own.
    hold: Condition | None = None
    #: When it was last cancelled or closed, or lost its label. That also stops steps that were approved before.
    stopped_at: datetime | None = None
    brief: Brief | None = None
    canaries: int | None = None
    #: As in `NextStart`.
    planned_steps: tuple[int, ...] = ()

    @property
    def approval(self) -> Approval | None:
        return self.verdict if isinstance(self.verdict, Approval) else None

    def has_planned(self, step: IssueRef, parent: IssueRef) -> bool:
        return step.repository_id == parent.repository_id and step.number in self.planned_steps


@dataclass(frozen=True)
class Family:
    """What an issue that is a step must know."""

    itself: SubIssue
    steps: Steps
    mandate: Mandate

    @property
    def brief(self) -> Brief | None:
        """What its agent is given of the parent."""
        return self.mandate.brief if self.steps.parent.may_show_in(self.itself) else None
