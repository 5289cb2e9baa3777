"""What admission did, and why the rest waits."""

from dataclasses import dataclass, field, replace
from datetime import datetime

from agent_dispatch.core.issue.snapshots import IssueSnapshot
from agent_dispatch.core.model.repository_record import ROUNDS, WHOLE_QUEUE, AdmissionStatus
from agent_dispatch.core.policy.dispatch import LanePolicy
from agent_dispatch.core.reasons import Condition, Reason, Trait


@dataclass(frozen=True)
class AdmissionResult:
    """`|` adds what admission did next."""

    #: The first closed gate, by queue.
    waits: dict[str, Condition] = field(default_factory=dict)
    #: Lanes that get no further create in this run, by name.
    closed: dict[str, Condition] = field(default_factory=dict)
    #: Accounts that work is waiting for.
    wanted: frozenset[str] = frozenset()
    #: Accounts that have room for another repository.
    offered: frozenset[str] = frozenset()
    #: Accounts on which this repository has had its turn.
    used: frozenset[str] = frozenset()
    #: Accounts on which something started.
    started: frozenset[str] = frozenset()
    reasons: frozenset[Reason] = frozenset()
    #: Starts and rounds, and of those the starts.
    sent: int = 0
    starts: int = 0
    synced: tuple[IssueSnapshot, ...] = ()
    #: A candidate changed under this run's hands and has not been decided.
    again: bool = False

    def __or__(self, more: "AdmissionResult") -> "AdmissionResult":
        return AdmissionResult(
            waits=self.waits | more.waits,
            closed=self.closed | more.closed,
            wanted=self.wanted | more.wanted,
            offered=self.offered | more.offered,
            used=self.used | more.used,
            started=self.started | more.started,
            reasons=self.reasons | more.reasons,
            sent=self.sent + more.sent,
            starts=self.starts + more.starts,
            synced=self.synced + more.synced,
            again=self.again or more.again,
        )


def waiting(queue: str, closed: list[tuple[LanePolicy, Condition]]) -> AdmissionResult:
    """An issue found these lanes closed. So will all the others in `queue`, unless that names it `alone`."""
    why = replace(closed[0][1], message=" ".join(dict.fromkeys(why.message for _, why in closed)))
    return AdmissionResult(
        waits={queue: why},
        wanted=frozenset(lane.account for lane, why in closed if why.reason.has(Trait.SHARED)),
        reasons=frozenset(why.reason for _, why in closed),
    )


def with_waits(
    status: AdmissionStatus, result: AdmissionResult, now: datetime, *, whole_queue: bool
) -> AdmissionStatus:
    """A run that saw only part of the queue keeps what is known of the rest."""
    waits = {} if whole_queue else dict(status.waits)
    waits.pop(ROUNDS, None)  # Every run considers all the rounds that are due.
    if result.starts or result.waits.keys() - {ROUNDS}:  # An issue has met the queue's gates. A round does not.
        waits.pop(WHOLE_QUEUE, None)
    waits |= result.waits
    if not waits:
        return replace(status, waits={}, waiting_since=None)
    if result.started or status.waiting_since is None:
        return replace(status, waits=waits, waiting_since=now)
    return replace(status, waits=waits)
