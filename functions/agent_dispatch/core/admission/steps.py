"""What a plan can ask for: a fact to be read, or an action to be taken.

A plan is a generator. It yields a step and is sent the answer, so it does no I/O itself, and a fact that no decision
needs is never read. `load = yield from ReadCi()` has the type that the step declares.
"""

from collections.abc import Generator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Generic, TypeVar

from agent_dispatch.core.admission.gates import CiLoad, LaneUsage
from agent_dispatch.core.admission.result import AdmissionResult
from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.issue.snapshots import IssueSnapshot
from agent_dispatch.core.lane.record import AccountRecord, Health, LaneQueueEntry
from agent_dispatch.core.model.control_records import Pause
from agent_dispatch.core.policy.dispatch import LanePolicy
from agent_dispatch.core.reasons import Condition
from agent_dispatch.core.spend.record import LaunchKind

T = TypeVar("T")
Plan = Generator["Step[Any]", Any, T]


class Step(Generic[T]):
    def __iter__(self) -> Plan[T]:
        answer: T = yield self
        return answer


class StepFailed(Exception):
    """Thrown into a plan in place of an answer. If the plan does not catch it, its cause ends the run."""

    def __init__(self, cause: Exception) -> None:
        super().__init__(str(cause))
        self.cause = cause


class RecordUnreadable(StepFailed):
    """The step needed a stored document that cannot be read."""


@dataclass(frozen=True)
class LaneProbe:
    """What came of asking a lane's provider."""

    #: When it last confirmed that it can work in the repository.
    checked_at: datetime | None
    fault: Condition | None = None
    #: The provider's own words about the fault.
    said: str | None = None
    #: The fault is only a request to slow down.
    backpressure: bool = False
    #: Its list of sessions was read to the end.
    complete: bool = True


# Facts


@dataclass(frozen=True)
class ReadClock(Step[datetime]):
    pass


@dataclass(frozen=True)
class ReadQueue(Step[list[IssueRecord]]):
    """The issues in these queues that rank after `after`, in order."""

    queues: tuple[str, ...]
    #: None is the head of the queue.
    after: int | None
    limit: int


@dataclass(frozen=True)
class ReadPauses(Step[list[Pause]]):
    pass


@dataclass(frozen=True)
class CountReviewSlots(Step[int]):
    """Those that are taken."""


@dataclass(frozen=True)
class ReadCi(Step[CiLoad]):
    pass


@dataclass(frozen=True)
class ReadHealth(Step[tuple[AccountRecord, Health]]):
    """The lane's account, and the lane's health in this repository."""

    lane: LanePolicy


@dataclass(frozen=True)
class ReadRepositoryLimits(Step[Condition | None]):
    """Which of the repository's own limits closes the lane to it."""

    lane: LanePolicy
    kind: LaunchKind = LaunchKind.START


@dataclass(frozen=True)
class ProbeLane(Step[LaneProbe]):
    """Lists its sessions. With `check`, first asks whether it can work in the repository."""

    lane: LanePolicy
    check: bool


@dataclass(frozen=True)
class ReadUsage(Step[LaneUsage]):
    lane: LanePolicy
    kind: LaunchKind = LaunchKind.START


@dataclass(frozen=True)
class IsWatcher(Step[bool]):
    """Whether this repository watches the lane on behalf of all who wait for it."""

    lane: LanePolicy


@dataclass(frozen=True)
class RecheckSessions(Step[bool]):
    """Reads the live sessions that no listing showed, and says whether that may have changed the lane's usage."""

    lane: LanePolicy
    occupied: int
    #: Only those that have been quiet for this long.
    quiet_for: timedelta | None


@dataclass(frozen=True)
class ReadLine(Step[list[LaneQueueEntry]]):
    """The first repositories that wait for the lane."""

    lane: LanePolicy
    length: int


@dataclass(frozen=True)
class FindUnlistedLane(Step[LanePolicy | None]):
    """A lane whose sessions have never been listed to the end. One that cannot be read is passed over."""


@dataclass(frozen=True)
class HasUnknownSession(Step[bool]):
    """Whether a session carries the issue's marker and is not in its record."""

    record: IssueRecord


# Actions


@dataclass(frozen=True)
class Sync(Step[IssueSnapshot]):
    """Reads the issue and its sessions afresh, and acts on what they show."""

    number: int


@dataclass(frozen=True)
class TrySync(Step[IssueSnapshot | None]):
    """The same, unless the issue cannot be read or has lately failed. Only with `follow` is a lane asked."""

    record: IssueRecord
    follow: bool


@dataclass(frozen=True)
class StartIssue(Step[tuple[Condition | None, AdmissionResult]]):
    """Also says why the lane did not take it. The transaction that reserves the slots may still find a gate closed."""

    snapshot: IssueSnapshot
    lane: LanePolicy


@dataclass(frozen=True)
class SendRound(Step[tuple[Condition | None, AdmissionResult]]):
    """Like `StartIssue`."""

    snapshot: IssueSnapshot
    lane: LanePolicy


@dataclass(frozen=True)
class FlagUnstartable(Step[AdmissionResult]):
    snapshot: IssueSnapshot
    why: Condition


@dataclass(frozen=True)
class RecordProbe(Step[None]):
    """Pauses the lane for a bad key or a missing connection, or ends such a pause."""

    account: AccountRecord
    probe: LaneProbe


@dataclass(frozen=True)
class Sleep(Step[None]):
    duration: timedelta


@dataclass(frozen=True)
class ScheduleSweep(Step[None]):
    at: datetime


@dataclass(frozen=True)
class HoldRound(Step[None]):
    """Has the issue say what its round waits for."""

    number: int
    why: Condition


@dataclass(frozen=True)
class ReportWait(Step[None]):
    number: int
    why: Condition


@dataclass(frozen=True)
class ReportFault(Step[None]):
    why: Condition
    lane: str | None = None
    said: str | None = None


@dataclass(frozen=True)
class ReportFailure(Step[None]):
    failure: StepFailed
    number: int | None = None
