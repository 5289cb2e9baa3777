"""What the store remembers about lane accounts and their sessions."""

from dataclasses import dataclass
from datetime import datetime

from agent_dispatch.core.attempt.record import LaneRef
from agent_dispatch.core.model.stored import Stored
from agent_dispatch.core.reasons import Condition
from agent_dispatch.core.session.observed import SessionState


@dataclass(frozen=True)
class Health:
    """Of a lane account, or of a lane in one repository."""

    #: Refusals, or attempts with no pull request, in a row.
    strikes: int = 0
    #: Nothing starts before `pause.until`; then one start is let through as a probe.
    pause: Condition | None = None
    #: Issues that were started as probes while its attempts kept failing.
    probes: int = 0
    #: When the provider last confirmed that it can work in the repository.
    checked_at: datetime | None = None
    #: What its owner should mend, though it works.
    caution: str | None = None


@dataclass(frozen=True)
class ScanCursor:
    """A listing that has been begun and not finished."""

    began_at: datetime
    cursor: str | None = None
    ordered: bool = True


@dataclass(frozen=True)
class AccountRecord(Stored):
    account: str
    health: Health = Health()
    retired: bool = False
    last_reserved_at: datetime | None = None


@dataclass(frozen=True)
class SessionScan(Stored):
    account: str
    #: Set where the lane lists one repository at a time.
    repository_id: int | None = None
    #: By the provider's clock: sessions created before this have all been seen.
    watermark: datetime | None = None
    needed: ScanCursor | None = None
    full: ScanCursor | None = None
    full_at: datetime | None = None


@dataclass(frozen=True)
class SessionRecord(Stored):
    """A session that holds a slot or carries a marker."""

    account: str
    lane: LaneRef
    id: str
    state: SessionState
    live: bool
    created_at: datetime
    active_at: datetime
    url: str | None = None
    #: From its marker.
    subject: str | None = None
    attempt_id: str | None = None
    round: str | None = None
    #: The repository that it was started in or listed under, where that is known.
    repository: str | None = None
    repository_id: int | None = None
    #: We sent it a message then, and it has not yet been seen at work.
    woken_at: datetime | None = None
    #: It had ended or delivered, and is at work again.
    revived: bool = False
    unreadable_since: datetime | None = None
    #: Its last `Session.ending`. A run can be run again, and end, between two listings.
    ending: str | None = None

    @property
    def issue_number(self) -> int | None:
        return int(self.subject.rpartition("#")[2]) if self.subject else None

    @property
    def reference(self) -> str:
        return f"{self.account}/{self.id}"


@dataclass(frozen=True)
class LaneQueueEntry(Stored):
    """A repository's place in the line for a shared lane."""

    account: str
    repository_id: int
    repository: str
    since: datetime
    called_at: datetime | None = None
