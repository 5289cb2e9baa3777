"""An attempt's pull request as GitHub shows it: its checks, its reviews and whether it can be merged."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from agent_dispatch.core.issue.observed import Actor, Comment

#: Why a round is sent, besides a maintainer's command.
Cause = Literal["ci", "review", "conflict"]
#: `running` includes a required check that has not reported. `cancelled` has ended without a verdict.
CheckState = Literal["passed", "running", "failed", "cancelled", "needs_approval", "billing_stop"]


@dataclass(frozen=True)
class Check:
    """The latest run of a check on one commit. Superseded runs and those of our own lanes are never among them."""

    name: str
    state: CheckState
    url: str | None = None
    #: It counts: it is required, or the branch requires none.
    counts: bool = True
    #: A check of this name fails on the base as well.
    fails_on_base: bool = False
    #: Set for an Actions job, whose log can be fetched.
    job_id: int | None = None
    #: What the check itself says: its annotations as `path:line: message`, and its output or description. Untrusted.
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class ReviewComment:
    author: Actor
    body: str


@dataclass(frozen=True)
class Thread:
    """An unresolved review thread, oldest remark first."""

    path: str
    line: int | None
    remarks: tuple[ReviewComment, ...]
    outdated: bool = False


@dataclass(frozen=True)
class Review:
    """A request for changes that stands: its author's latest verdict, submitted and not dismissed."""

    id: int
    author: Actor
    #: Its author has write access.
    can_push: bool
    at: datetime
    body: str = ""
    #: Why it sends no round, if `approvers` leaves its author out.
    objection: str | None = None


@dataclass(frozen=True)
class PullStatus:
    url: str
    number: int
    state: Literal["open", "merged", "closed"]
    branch: str
    base: str
    #: The head commit, and the time at which it says that it was committed.
    head: str
    committed_at: datetime
    from_fork: bool = False
    draft: bool = False
    merged_at: datetime | None = None
    #: None while GitHub works it out.
    conflicts: bool | None = None
    #: None if they were not asked for or cannot be read, which is never green.
    checks: tuple[Check, ...] | None = None
    #: Other Apps' checks are hidden from this token.
    checks_partial: bool = False
    reviews: tuple[Review, ...] = ()
    threads: tuple[Thread, ...] = ()
    #: Oldest first; only the newest few.
    comments: tuple[Comment, ...] = ()
    changed_lines: int = 0
    #: Only if they were asked for. With `files_partial`, there are more than could be read.
    files: tuple[str, ...] = ()
    files_partial: bool = False
    #: Changes whenever anything above does. A poll of many pull requests gives the same value.
    fingerprint: str = ""
