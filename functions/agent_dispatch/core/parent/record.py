"""What the store remembers about a parent, and about an issue that is one of its steps."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from agent_dispatch.core.issue.next_start import Approval
from agent_dispatch.core.reasons import Condition, Trait
from agent_dispatch.core.spend.record import Cost

#: An issue's repository id and number.
Key = tuple[int, int]


class StepState(StrEnum):
    WAITING = "waiting"
    QUEUED = "queued"
    RUNNING = "running"
    IN_REVIEW = "in_review"
    NEEDS_PERSON = "needs_person"
    MERGED = "merged"
    #: Closed as completed, with no merge.
    DONE = "done"
    #: Closed because its agent found nothing to change.
    UNCHANGED = "unchanged"
    #: Closed as not planned, or as a duplicate.
    DROPPED = "dropped"

    @property
    def is_over(self) -> bool:
        return self in (StepState.MERGED, StepState.DONE, StepState.UNCHANGED, StepState.DROPPED)

    @property
    def is_moving(self) -> bool:
        return self in (StepState.QUEUED, StepState.RUNNING, StepState.IN_REVIEW)


@dataclass(frozen=True)
class IssueRef:
    repository_id: int
    repository: str
    number: int

    @property
    def key(self) -> Key:
        return self.repository_id, self.number


@dataclass(frozen=True)
class Approvals:
    """When the approvals were given by which a step was last judged."""

    own: datetime | None = None
    parents: datetime | None = None


@dataclass(frozen=True)
class Progress:
    """What a step's record says. The step copies it to its parent's, so that a waiting parent reads no other."""

    state: StepState
    why: Condition
    #: None until it has learnt that it is a step.
    approvals: Approvals | None = None
    has_attempt: bool = False
    holds_review: bool = False
    pull_request: str | None = None
    #: Over all its attempts, one for each provider, since their units differ.
    costs: tuple[Cost, ...] = ()
    #: Its agent's, if that found nothing to change.
    words: str | None = None

    @property
    def own_approval_at(self) -> datetime | None:
        return self.approvals.own if self.approvals else None

    @property
    def waits_though_approved(self) -> bool:
        """It has an approval of its own, so it must hear of its turn even if the parent has none."""
        return self.own_approval_at is not None and self.why.reason.has(Trait.AWAITS_TURN)


@dataclass(frozen=True)
class Step(IssueRef):
    title: str
    private: bool
    state: StepState
    #: Why it waits, or what it needs of a person.
    note: str = ""
    #: None while it has no record.
    progress: Progress | None = None
    #: When a sweep of its repository was asked to look at it, if nothing has been heard since.
    called_at: datetime | None = None


@dataclass(frozen=True)
class Parent:
    private: bool = False
    #: The one that is in force.
    approval: Approval | None = None
    #: No approval from before this counts.
    cancelled_at: datetime | None = None
    #: None unless it is a campaign.
    canaries: int | None = None
    #: In the parent's order.
    steps: tuple[Step, ...] = ()
    #: How many more there are, which the dispatcher may not read.
    unseen: int = 0

    @property
    def is_finished(self) -> bool:
        return not self.unseen and all(step.state.is_over for step in self.steps)

    @property
    def is_followed(self) -> bool:
        """No listing shows a new order, link or blocker, so reconciliation reads it while a step may yet start."""
        if self.approval and not self.is_finished:
            return True
        unfinished = (step.progress for step in self.steps if step.progress and not step.state.is_over)
        return any(progress.waits_though_approved for progress in unfinished)


class ParentKind(StrEnum):
    PLAIN = "plain"
    CAMPAIGN = "campaign"
    #: In a repository that the dispatcher does not serve, so nobody calls its steps.
    UNSERVED = "unserved"


@dataclass(frozen=True)
class StepOf(IssueRef):
    """Names the parent."""

    kind: ParentKind = ParentKind.PLAIN
    approvals: Approvals = Approvals()
    #: A digest of the `Progress` that the parent was last given.
    reported: str | None = None
