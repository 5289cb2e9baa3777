"""Pauses, leases, budgets and history."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from agent_dispatch.core.attempt.record import Attempt
from agent_dispatch.core.model.stored import Stored
from agent_dispatch.core.spend.record import SpendEntry


@dataclass(frozen=True)
class Pause(Stored):
    """An operator's pause: of `all`, of `repository:ID`, of `repositories:PATTERN` or of `lane:ACCOUNT`."""

    scope: str
    #: What was paused, as people call it.
    subject: str
    by: str
    at: datetime
    note: str = ""
    #: A restore writes this pause first and removes it last. Only finishing the restore ends it.
    restoring: bool = False
    #: When it ends by itself.
    until: datetime | None = None

    def holds(self, now: datetime) -> bool:
        return self.until is None or now < self.until


@dataclass(frozen=True)
class PolicyRecord(Stored):
    """The policies of the last `sweep`, `serve` or deployment. None is the shipped default."""

    policy: str | None = None
    routing: str | None = None
    #: Why `serve` refuses a change to them, and as JSON the two that it goes on with.
    refused: str | None = None
    kept: str | None = None


@dataclass(frozen=True)
class WriteBudget(Stored):
    """Bulk label writes to GitHub in one window of time, across all repositories."""

    #: When the window began, and the writes made in it.
    window: datetime
    used: int
    #: Those of them that created a label.
    labels_created: int = 0


@dataclass(frozen=True)
class Lease(Stored):
    """The run (`holder`) that works on a repository. It deletes this when it ends, or else this lapses at `until`.

    It only keeps runs from contending, so a stale one does no harm.
    """

    repository_id: int
    holder: str
    until: datetime


@dataclass(frozen=True)
class Notification(Stored):
    """One message for one of `AGENT_DISPATCH_NOTIFY_URLS`, until it is sent. Backups leave these out.

    A corrected URL that keeps its place gets what waited. One that took a message and did not say so gets it twice.
    """

    id: str
    #: The URL's place in the list, from 1, or 0 for the machine that runs `serve`. The URL is never stored.
    destination: int
    title: str
    body: str
    #: When it was made, and when it is next tried.
    at: datetime
    due_at: datetime
    #: Why the last try failed.
    failure: str | None = None
    failed_tries: int = 0


@dataclass(frozen=True)
class AttemptRecord(Stored):
    """Every attempt as it last stood, for statistics."""

    repository_id: int
    repository: str
    number: int
    title: str
    attempt: Attempt
    #: Its entries in the ledger, written with them, so that a page of attempts costs one read for each.
    spend: tuple[SpendEntry, ...] = ()


@dataclass(frozen=True)
class Action(Stored):
    """Something that a person asked for."""

    id: str
    at: datetime
    by: str
    #: The command, the issue, repository or lane that it was about, and the answer that it got.
    verb: str
    subject: str
    outcome: str
    #: Whether GitHub gave the name or someone typed it, if that is known.
    identity: Literal["github", "typed"] | None = None
    #: Nothing was done.
    refused: bool = False
