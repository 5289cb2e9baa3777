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
    """What a lane's repositories share. `account` is `LanePolicy.account`, so it outlives a renaming."""

    account: str
    health: Health = Health()
    #: `retire` has been run, and the provider is never called again.
    retired: bool = False
    #: Every reservation writes this, which keeps two from taking one slot. So an account takes about one a second.
    last_reserved_at: datetime | None = None


@dataclass(frozen=True)
class SessionScan(Stored):
    """How far the listing of an account's sessions has come."""

    account: str
    #: Set where the lane lists one repository at a time.
    repository_id: int | None = None
    #: By the provider's clock: sessions created before this have all been seen.
    watermark: datetime | None = None
    #: Listings in progress: the one that a start must wait for, and one of all sessions.
    needed: ScanCursor | None = None
    full: ScanCursor | None = None
    #: The last complete listing of all sessions.
    full_at: datetime | None = None


@dataclass(frozen=True)
class SessionRecord(Stored):
    """A session that holds a slot or carries a marker."""

    account: str
    lane: LaneRef
    id: str
    state: SessionState
    #: It holds a slot.
    live: bool
    #: When it began, and when it last showed activity.
    created_at: datetime
    active_at: datetime
    url: str | None = None
    #: From its marker: the issue as OWNER/REPO#N, the attempt and the round. None for someone else's session.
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
    #: Since when its repository has refused us. It keeps its slot for a while, since it may still be at work.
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
    #: Since when it has waited, and when it was last called to take a slot.
    since: datetime
    called_at: datetime | None = None
