"""What a pull request has that an issue lacks: commits, changed files, reviews and their threads."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from agent_dispatch.sandbox.github.checks import ACTIONS, Annotations, Check, CheckRunner, Commit, CommitStatus
from agent_dispatch.sandbox.github.people import Person
from agent_dispatch.sandbox.github.reviews import InlineComment, Remark, Review, Thread
from agent_dispatch.sandbox.world import World, atomic

_VERDICTS = ("APPROVED", "CHANGES_REQUESTED", "DISMISSED")


@dataclass(frozen=True)
class RemovedFromMergeQueueEvent:
    time: datetime
    reason: str


class Proposal(ABC):
    world: World
    head: str
    base: str
    from_fork = False
    in_merge_queue = False
    lines = 10
    conflicts: bool | None = False  # None while GitHub works it out

    def begin(self, repo: CheckRunner, number: int, by: str | None, serial: int) -> None:
        sha = repo.bare.tip(self.head) if repo.bare else None
        self.commits = [Commit(repo, self.head, by, serial, self.world.second(), sha)]
        self.commits[0].pull_number, self.commits[0].from_fork = number, self.from_fork
        self.files = ["src/app.py"]
        self.renamed: dict[str, str] = {}  # a path in `files`, and what it was
        self.queue_removals: list[RemovedFromMergeQueueEvent] = []
        self.reviews: list[Review] = []
        self.threads: list[Thread] = []

    def take_over_branch(self, closed: Proposal) -> None:
        """Commits, and their checks, belong to the branch and not to the pull request."""
        number, self.commits = self.commits[0].pull_number, list(closed.commits)
        for commit in self.commits:
            commit.pull_number = number

    @abstractmethod
    def announce(self, action: str, sender: Person | None, **detail: object) -> None: ...

    @abstractmethod
    def announce_review(self, action: str, review: Review, sender: Person | None) -> None: ...

    @abstractmethod
    def announce_remark(self, event: str, action: str, remark: Remark, sender: Person | None) -> None: ...

    @property
    def sha(self) -> str:
        return self.commits[-1].sha

    @property
    def verdicts(self) -> list[Review]:
        """Each person's latest review that approves or requests changes, or did until it was dismissed."""
        return list({review.person: review for review in self.reviews if review.state in _VERDICTS}.values())

    @atomic
    def push(
        self,
        by: str | None = "maintainer",
        files: Iterable[str] | None = None,
        lines: int | None = None,
        sha: str | None = None,
    ) -> Commit:
        """`files` and `lines` are those of the whole pull request afterwards."""
        before = self.commits[-1]
        sender = before.repo.github.actor(by)
        commit = Commit(before.repo, self.head, by, self.world.serial(), self.world.second(), sha)
        commit.pull_number, commit.from_fork = before.pull_number, self.from_fork
        commit.parents.append(before)
        self.commits.append(commit)
        self.files = self.files if files is None else list(files)
        self.lines, self.conflicts = self.lines if lines is None else lines, False
        if not self.from_fork:
            before.repo.events.pushed(before, commit, sender)
        self.announce("synchronize", sender, before=before.sha, after=commit.sha)
        return commit

    def measure(self) -> None:
        """Takes its files, its size and whether it conflicts from the real repository, if there is one."""
        if bare := self.commits[-1].repo.bare:
            changes = bare.changes(self.base, self.head)
            self.files, self.lines = list(changes), sum(changes.values())
            self.conflicts = bare.conflict(self.base, self.head)

    @atomic
    def update_branch(self, by: str | None = "maintainer") -> Commit:
        """Merge the base in, as the button does."""
        commit = self.push(by)
        commit.parents.append(commit.repo.tip)
        return commit

    @atomic
    def change_base(self, base: str, by: str | None = "maintainer") -> None:
        repo, before, self.base = self.commits[-1].repo, self.base, base
        changes = {"base": {"ref": {"from": before}, "sha": {"from": repo.tip.sha}}}
        self.announce("edited", repo.github.actor(by), changes=changes)

    @atomic
    def enqueue(self, by: str | None = "maintainer") -> None:
        self.in_merge_queue = True
        self.announce("enqueued", self.commits[-1].repo.github.actor(by))

    @atomic
    def dequeue(self, reason: str = "failed_checks", by: str | None = "github-merge-queue[bot]") -> None:
        self.in_merge_queue = False
        self.queue_removals.append(RemovedFromMergeQueueEvent(self.world.second(), reason))
        self.announce("dequeued", self.commits[-1].repo.github.actor(by), reason=reason.upper())

    def check(
        self,
        name: str = "test",
        conclusion: str | None = "failure",
        log: str = "",
        annotations: Annotations = (),
        app: str = ACTIONS,
        workflow: str = "ci.yml",
        event: str | None = None,
    ) -> Check:
        return self.commits[-1].check(name, conclusion, log, annotations, app, workflow, event)

    def status(self, context: str, state: str, description: str | None = None) -> CommitStatus:
        return self.commits[-1].status(context, state, description)

    @atomic
    def review(
        self,
        state: str = "CHANGES_REQUESTED",
        body: str = "",
        by: str | None = "maintainer",
        comments: Iterable[InlineComment] = (),
    ) -> Review:
        review = Review(self, state, body, by)
        self.reviews.append(review)
        for path, lines, text in comments:
            start, end = lines if isinstance(lines, tuple) else (None, lines)
            self.threads.append(Thread(self, path, end, start))
            Remark(self.threads[-1], review, text)
        if state != "PENDING":
            review.submit(state)
        return review
