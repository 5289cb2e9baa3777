"""A pull request's reviews, their threads and the comments in those."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING

from agent_dispatch.sandbox.github.people import Person
from agent_dispatch.sandbox.world import atomic

if TYPE_CHECKING:
    from agent_dispatch.sandbox.github.pulls import Proposal

#: A path; a line, a first and a last line, or None for the whole file; and the text.
InlineComment = tuple[str, int | tuple[int, int] | None, str]


class Review:
    def __init__(self, pull: Proposal, state: str, body: str, by: str | None) -> None:
        if state not in ("APPROVED", "CHANGES_REQUESTED", "COMMENTED", "PENDING"):
            raise ValueError(f"a review cannot be {state!r}")
        self.pull, self.world = pull, pull.world
        self.serial, self.time, self.commit = self.world.serial(), self.world.second(), pull.commits[-1]
        self.id, self.created_at = 5_000_000_000 + self.serial, self.time
        self.state, self.body, self.by, self.person = state, body, by, self.commit.repo.github.actor(by)
        self.minimized = False
        self.edited_at: datetime | None = None
        self.editor: Person | None = None
        self.remarks: list[Remark] = []

    @atomic
    def submit(self, state: str = "COMMENTED") -> None:
        """A draft keeps its ids, which are then lower than those of reviews that were submitted before it."""
        self.state, self.time = state, self.world.second()
        self.pull.announce_review("submitted", self, self.person)
        for remark in self.remarks:
            self.pull.announce_remark("pull_request_review_comment", "created", remark, self.person)

    @atomic
    def dismiss(self, *, by: str | None = "maintainer") -> None:
        self.state = "DISMISSED"
        self.pull.announce_review("dismissed", self, self.commit.repo.github.actor(by))


class Remark:
    """A comment in a thread."""

    def __init__(self, thread: Thread, review: Review, body: str) -> None:
        self.thread, self.review, self.body, self.world = thread, review, body, review.world
        self.serial, self.created_at, self.person = self.world.serial(), self.world.second(), review.person
        self.id = 6_000_000_000 + self.serial
        self.minimized = False
        self.edited_at: datetime | None = None
        self.editor: Person | None = None
        self.reactions: dict[tuple[str, str], tuple[int, datetime]] = {}  # by login and content
        thread.remarks.append(self)
        review.remarks.append(self)

    @atomic
    def edit(self, body: str, *, by: str | None = "") -> None:
        """Edit it, by default as its author."""
        self.body, self.edited_at = body, self.world.second()
        self.editor = self.person if by == "" else self.review.commit.repo.github.actor(by)
        self.thread.pull.announce_remark("pull_request_review_comment", "edited", self, self.editor)


@dataclass(eq=False)
class Thread:
    pull: Proposal = field(repr=False)
    path: str
    line: int | None
    start_line: int | None = None
    remarks: list[Remark] = field(default_factory=list, repr=False)
    resolved: bool = False
    outdated: bool = False

    def __post_init__(self) -> None:
        self.world = self.pull.world

    @property
    def hunk(self) -> str:
        """From the start of the hunk to the thread's last line, as if the file were new."""
        lines = [f"+line {number} of {self.path}" for number in range(1, (self.line or 0) + 1)]
        return "\n".join([f"@@ -0,0 +1,{len(lines)} @@", *lines]) if lines else ""

    @atomic
    def reply(self, text: str, *, by: str | None = "maintainer") -> Remark:
        """A reply is one more review, with no body."""
        review = self.pull.review("PENDING", by=by)
        remark = Remark(self, review, text)
        review.submit()
        return remark

    @atomic
    def resolve(self, *, by: str | None = "maintainer") -> None:
        self.resolved = True
        sender = self.pull.commits[-1].repo.github.actor(by)
        self.pull.announce_remark("pull_request_review_thread", "resolved", self.remarks[0], sender)
