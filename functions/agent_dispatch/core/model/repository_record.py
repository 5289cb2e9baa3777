"""What the store remembers about a repository."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from agent_dispatch.core.claim.record import Claim
from agent_dispatch.core.issue.record import Backoff
from agent_dispatch.core.lane.record import Health, ScanCursor
from agent_dispatch.core.model.patterns import matches
from agent_dispatch.core.model.stored import Stored
from agent_dispatch.core.reasons import Condition

#: In `AdmissionStatus.waits`: a gate that holds back the whole queue.
WHOLE_QUEUE = "all"
#: And one that holds back the rounds that are due.
ROUNDS = "rounds"


@dataclass(frozen=True)
class IssueScan:
    #: Issues changed from here on are listed by every sweep.
    since: datetime | None = None
    etag: str | None = None
    #: Digests of the newest issues in that listing, by number, so that unchanged ones cost no read.
    recent: dict[str, str] = field(default_factory=dict)
    changes: ScanCursor | None = None
    full: ScanCursor | None = None
    full_at: datetime | None = None
    #: Every issue that holds a review slot has been seen, so the review gate can be trusted.
    primed: bool = False
    #: When a listing last had news, which may have left work outstanding.
    saved_at: datetime | None = None


def misnamed(sha: str) -> str:
    """The version of a file under the wrong name. A rename keeps its hash, and must count as a change."""
    return f"misnamed:{sha}"


@dataclass(frozen=True)
class RepoConfigFile:
    #: Of the version last read, good or not. Empty if the file is still to be read.
    sha: str
    #: The last good copy.
    text: str
    #: What is wrong with the version last read.
    fault: str | None = None


@dataclass(frozen=True)
class IssueRange:
    """The issues that were opened before a time, or have a number up to one."""

    before: datetime
    up_to: int


@dataclass(frozen=True)
class RoutingScope:
    """Which of its older issues the router may take."""

    #: Those from before the first run, too.
    backfilled: bool = False
    #: Of these, only those that carry the automatic label already. The rest wait for a backfill.
    passed_over: IssueRange | None = None


def alone(number: int) -> str:
    """In `AdmissionStatus.waits`: an issue that waits although a lane is open to the rest of its queue."""
    return f"#{number}"


def gate_of(waits: Mapping[str, Condition], queue: str | None, number: int) -> Condition | None:
    if queue is None:
        return None
    return waits.get(WHOLE_QUEUE) or waits.get(queue) or waits.get(alone(number))


@dataclass(frozen=True)
class AdmissionStatus:
    #: What the last admission decided, by `IssueRecord.queue`.
    waits: dict[str, Condition] = field(default_factory=dict)
    #: Since when work has been waiting with nothing started.
    waiting_since: datetime | None = None
    last_reserved_at: datetime | None = None
    #: Accounts on which it has reserved a slot. Retiring one takes it out, so those here need no read to rule that out.
    accounts_in_use: tuple[str, ...] = ()
    #: The accounts for which it holds a `LaneQueueEntry`.
    in_line_for: tuple[str, ...] = ()


@dataclass(frozen=True)
class Service:
    #: The policy named it at its last run.
    in_policy: bool = False
    #: Since when the scheduled runs have no longer served it.
    unserved_since: datetime | None = None


@dataclass(frozen=True)
class DailyPass:
    """The last one over its resting issues, and the number after which the next goes on."""

    at: datetime | None = None
    after: int = 0


@dataclass(frozen=True)
class RepositoryRecord(Stored):
    id: int
    name: str
    #: The name, in lower case, under which the policy or `--repo` asks for it.
    served_as: str | None
    default_branch: str
    first_seen_at: datetime
    #: Commands written earlier are not carried out.
    commands_since: datetime
    former_names: tuple[str, ...] = ()
    scope: RoutingScope = RoutingScope()
    fingerprint: str | None = None
    labels_due: bool = False
    scan: IssueScan = IssueScan()
    deferred_until: datetime | None = None
    admission: AdmissionStatus = field(default_factory=AdmissionStatus)
    #: By account.
    lanes: dict[str, Health] = field(default_factory=dict)
    #: By `READ`, for its listing, and `START`, for a refusal of every write.
    backoffs: dict[str, Backoff] = field(default_factory=dict)
    service: Service = Service()
    claim: Claim = Claim()
    daily_pass: DailyPass = DailyPass()
    #: The last few documents that its runs could not read, as `COLLECTION/ID`. `status` reads them again.
    unreadable: tuple[str, ...] = ()
    repo_config: RepoConfigFile | None = None

    @property
    def policy_name(self) -> str:
        return self.served_as or self.name.lower()

    @property
    def names(self) -> tuple[str, ...]:
        return self.name, *self.former_names

    def with_admission(self, **changes: Any) -> "RepositoryRecord":
        return replace(self, admission=replace(self.admission, **changes))

    def with_service(self, **changes: Any) -> "RepositoryRecord":
        return replace(self, service=replace(self.service, **changes))

    def is_among(self, pattern: str) -> bool:
        return matches(pattern, self.name) or matches(pattern, self.policy_name)

    def subjects(self, number: int) -> list[str]:
        """Every way in which a marker may name one of its issues."""
        return [f"{name.lower()}#{number}" for name in self.names]
