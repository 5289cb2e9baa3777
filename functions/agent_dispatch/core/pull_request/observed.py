"""An attempt's pull request as GitHub shows it: its checks, its reviews and whether it can be merged."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from agent_dispatch.core.issue.observed import Actor, Comment

#: Why a round is sent, besides a maintainer's command.
Cause = Literal["ci", "review", "threads", "conflict"]
CheckState = Literal[
    "passed",
    "skipped",
    "running",
    "failed",
    "cancelled",  # It has ended without a verdict.
    "needs_approval",
    "action_required",  # An App asks for something in its own words.
    "billing_stop",
    "missing",  # It is required, and has not reported.
    "absent",  # It is part of the repository's CI, and has left no trace on this commit.
    "not_started",  # It is absent, and the way in which the commit was pushed could not start it.
]
#: The same job failed at the base's last verdict, or did so until a commit that the head was not tested with.
OnBase = Literal["fails", "mended"]


@dataclass(frozen=True)
class Check:
    """The latest run of a check on one commit. Superseded runs and those of our own lanes are never among them."""

    name: str
    state: CheckState
    url: str | None = None
    required: bool = False
    #: `follow_up.ignore_checks` names it.
    ignored: bool = False
    #: Only for a failure.
    on_base: OnBase | None = None
    ended_at: datetime | None = None
    #: Set for an Actions job or run: the name of its workflow, and the run.
    workflow: str | None = None
    run_id: int | None = None
    #: Set for an Actions job, whose log can be fetched.
    job_id: int | None = None
    #: What the check itself says: its annotations as `path:line: message`, and its output or description. Untrusted.
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class ReviewComment(Comment):
    """The body of a submitted review, or one of its inline comments. Its time is when the review was submitted."""

    review_id: int
    verdict: Literal["approved", "changes_requested", "commented", "dismissed"] = "commented"
    #: As in `Review`.
    can_push: bool = True
    objection: str | None = None


@dataclass(frozen=True)
class Thread:
    #: Of its first comment, to which a reply is addressed.
    id: int
    path: str
    #: The last of its lines, and the first if it spans several. None for a whole file.
    line: int | None
    #: Oldest first, without hidden ones.
    comments: tuple[ReviewComment, ...]
    start_line: int | None = None
    #: The diff up to its last line, as its first comment's author saw it.
    hunk: str = ""
    #: Its lines are those of the file before the change.
    on_old_side: bool = False
    outdated: bool = False
    resolved: bool = False


@dataclass(frozen=True)
class Review:
    """A request for changes that stands: it is submitted, and its author has no later approval or dismissal."""

    id: int
    author: Actor
    #: Its author has write access.
    can_push: bool
    at: datetime
    body: str = ""
    #: Why it sends no round, if `approvers` leaves its author out.
    objection: str | None = None


@dataclass(frozen=True)
class PullCommit:
    sha: str
    at: datetime
    #: The same for all that one account or address made, and that account's login.
    maker: str = ""
    login: str | None = None
    by_bot: bool = False
    merges_base: bool = False


@dataclass(frozen=True)
class QueueDrop:
    at: datetime
    #: In GitHub's words, which may be none.
    reason: str


@dataclass(frozen=True)
class Merging:
    approved: bool = False
    in_queue: bool = False
    #: The last time that the merge queue gave it up, unless it is back there.
    dropped: QueueDrop | None = None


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
    #: What could not be read, each in words that follow "Not seen:".
    unseen: tuple[str, ...] = ()
    #: Rules of the base branch that it does not meet: to be up to date, and to have only signed commits.
    behind: bool = False
    lacks_signatures: bool = False
    reviews: tuple[Review, ...] = ()
    threads: tuple[Thread, ...] = ()
    #: The bodies of all submitted reviews that have one, and the plain comments. Oldest first, without hidden ones.
    review_bodies: tuple[ReviewComment, ...] = ()
    comments: tuple[Comment, ...] = ()
    #: What there is more of than could be read, as noun phrases.
    unread_discussion: tuple[str, ...] = ()
    changed_lines: int = 0
    #: Oldest first. They are read only when the head has moved.
    commits: tuple[PullCommit, ...] = ()
    merging: Merging = Merging()
    #: Only if they were asked for. With `files_partial`, there are more than could be read.
    files: tuple[str, ...] = ()
    files_partial: bool = False
    #: Changes whenever anything above does. A poll of many pull requests gives the same value.
    fingerprint: str = ""
