"""Issues, pull requests and comments, and what people do to them. `by=None` is an actor that GitHub cannot name."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, Protocol

from agent_dispatch.sandbox.github.checks import CheckEvents, CheckRunner
from agent_dispatch.sandbox.github.history import Change, Label, Version
from agent_dispatch.sandbox.github.links import Linked
from agent_dispatch.sandbox.github.people import Person
from agent_dispatch.sandbox.github.pulls import Proposal
from agent_dispatch.sandbox.github.reviews import Remark, Review
from agent_dispatch.sandbox.wire import Json
from agent_dispatch.sandbox.world import NO_TIME, atomic

Key = tuple[datetime, int]  # a time and an issue's number


@dataclass(eq=False)
class Comment:
    issue: Issue = field(repr=False)
    id: int
    body: str
    person: Person | None
    created_at: datetime
    edited_at: datetime | None = None
    editor: Person | None = None
    minimized: bool = False
    reactions: dict[tuple[str, str], tuple[int, datetime]] = field(default_factory=dict)  # by login and content

    def __post_init__(self) -> None:
        self.world = self.issue.world

    @property
    def author(self) -> str | None:
        return self.person.login if self.person else None

    @atomic
    def edit(self, body: str, *, by: str | None = "") -> None:
        """Edit it, by default as its author."""
        earlier, self.body, self.edited_at = self.body, body, self.world.second()
        self.editor = self.person if by == "" else self.issue.repo.github.actor(by)
        self.issue.revise()
        self.issue.repo.events.comment("edited", self, self.editor, {"body": {"from": earlier}})

    @atomic
    def delete(self, *, by: str | None = "maintainer") -> None:
        repo = self.issue.repo
        self.issue.comments.remove(self)
        del repo.comments[self.id]
        self.issue.revise(comments=len(self.issue.comments))
        repo.events.comment("deleted", self, repo.github.actor(by))


class Issue(Linked):
    repo: IssueTracker

    def __init__(self, repo: IssueTracker, number: int, author: Person | None, first: Version) -> None:
        Linked.__init__(self)
        self.world = repo.world
        self.repo = repo
        self.id = 3_000_000_000 + self.world.serial()
        self.number = number
        self.person = author
        self.created_at = first.updated_at
        self.now = first
        self.versions = [first]
        self.history = [Change(self.world.serial(), first.updated_at, "opened", author, first)]
        self.comments: list[Comment] = []
        self.closed_by: list[PullRequest] = []
        self.deleted = False
        self.locked = False  # comments are then refused
        self.moved_to: Issue | None = None
        self.rendered: tuple[object, str] | None = None

    def __repr__(self) -> str:
        return f"<{self.repo.full_name}#{self.number} {self.state} {self.labels}>"

    @property
    def title(self) -> str:
        return self.now.title

    @property
    def body(self) -> str | None:
        return self.now.body

    @property
    def state(self) -> str:
        return self.now.state

    @property
    def updated_at(self) -> datetime:
        return self.now.updated_at

    @property
    def labels(self) -> list[str]:
        return [label.name for label in self.now.labels]

    @property
    def url(self) -> str:
        return f"{self.repo.url}/issues/{self.number}"

    @property
    def gone(self) -> bool:
        return self.deleted or self.moved_to is not None

    @property
    def open_blockers(self) -> int:
        return sum(blocker.state == "open" for blocker in self.blockers)

    @property
    def label_changes(self) -> list[tuple[str, str, str | None]]:
        """(`labeled` or `unlabeled`, name, login), oldest first."""
        return [(change.kind, change.label.name, change.by) for change in self.history if change.label]

    @property
    def revisions(self) -> list[Change]:
        """Every wording it has had, oldest first; the text is in `after.title` and `after.body`."""
        return [change for change in self.history if change.kind in ("opened", "renamed", "edited")]

    def find_label(self, name: str) -> Label | None:
        return next((label for label in self.now.labels if label.name.casefold() == name.casefold()), None)

    @atomic
    def label(self, name: str, *, by: str | None = "maintainer") -> None:
        if not self.find_label(name):
            label = self.repo.add_label(name)
            self._change("labeled", by, label, labels=(*self.now.labels, label))

    @atomic
    def unlabel(self, name: str, *, by: str | None = "maintainer") -> None:
        if label := self.find_label(name):
            self._change("unlabeled", by, label, labels=tuple(kept for kept in self.now.labels if kept != label))

    @atomic
    def edit(self, *, title: str | None = None, body: str | None = None, by: str | None = "") -> None:
        """Edit it, by default as its author."""
        if by == "":
            by = self.history[0].by
        if title is not None and title != self.title:
            self._change("renamed", by, detail=self.title, title=title)
        if body is not None and (body or None) != self.body:
            self._change("edited", by, detail=self.body, body=body or None)

    @atomic
    def comment(self, body: str, *, by: str | None = "maintainer") -> Comment:
        id, author = 4_000_000_000 + self.world.serial(), self.repo.github.actor(by)
        comment = Comment(self, id, body, author, self.world.second())
        self.revise(comments=len(self.comments) + 1)
        self.comments.append(comment)
        self.repo.comments[comment.id] = comment
        self.repo.events.comment("created", comment, comment.person)
        return comment

    @atomic
    def close(self, *, by: str | None = "maintainer", reason: str = "completed") -> None:
        if self.state == "open":
            self._change("closed", by, state="closed", state_reason=reason, closed_at=self.world.second())

    @atomic
    def reopen(self, *, by: str | None = "maintainer") -> None:
        if self.state == "closed" and not self.now.merged:
            self._change("reopened", by, state="open", state_reason="reopened", closed_at=None)

    @atomic
    def assign(self, login: str = "maintainer", *, by: str | None = "maintainer") -> None:
        person = self.repo.github.person(login)
        if person not in self.now.assignees:
            self._change("assigned", by, detail=person, assignees=(*self.now.assignees, person))

    @atomic
    def unassign(self, login: str = "maintainer", *, by: str | None = "maintainer") -> None:
        person = self.repo.github.person(login)
        if person in self.now.assignees:
            rest = tuple(kept for kept in self.now.assignees if kept is not person)
            self._change("unassigned", by, detail=person, assignees=rest)

    @atomic
    def open_sub_issue(
        self,
        title: str,
        body: str | None = None,
        *,
        repo: IssueTracker | None = None,
        author: str | None = "owner",
        by: str | None = "maintainer",
    ) -> Issue:
        """`author` writes it, and `by` links it."""
        home = repo or self.repo
        self.check_room(home, by)
        issue = home.open_issue(title, body, author=author)
        self.add_sub_issue(issue, by=by)
        return issue

    def note_link(self, kind: str, other: Issue, by: str | None) -> None:
        self._note(kind, by, other)
        self.repo.events.linked(self, self.history[-1])

    def note_order(self, by: str | None) -> None:
        self._note("reordered", by, tuple(self.sub_issues))

    def _note(self, kind: str, by: str | None, detail: object) -> None:
        actor = self.repo.github.actor(by)
        self.history.append(Change(self.world.serial(), self.world.second(), kind, actor, self.now, None, detail))

    @atomic
    def delete(self, *, by: str | None = "owner") -> None:
        self.repo.unlist(self)
        self.deleted = True
        self.hand_links_to(None)
        self.repo.events.issue("deleted", self, self.repo.github.actor(by))

    @atomic
    def transfer(self, target: IssueTracker, *, by: str | None = "maintainer") -> Issue:
        """Move it, with its comments and the labels that exist there, to a new id and the target's next number."""
        self.repo.unlist(self)
        kept = tuple(target.labels[key] for label in self.now.labels if (key := label.name.casefold()) in target.labels)
        first = self.now._replace(updated_at=self.world.second(), labels=kept)
        moved = self.moved_to = Issue(target, target.next_number(), self.person, first)
        moved.created_at, moved.history = self.created_at, list(self.history)
        moved.history.append(
            Change(
                self.world.serial(), first.updated_at, "transferred", self.repo.github.actor(by), first, None, self.repo
            )
        )
        moved.comments, self.comments = self.comments, []
        for comment in moved.comments:
            comment.issue = moved
            target.comments[comment.id] = self.repo.comments.pop(comment.id)
        self.hand_links_to(moved)
        target.enlist(moved)
        self.repo.events.transferred(self, moved, self.repo.github.actor(by))
        return moved

    def revise(self, **fields: Any) -> None:
        self.repo.unlist(self)
        self.now = self.now._replace(updated_at=self.world.second(), **fields)
        self.versions.append(self.now)
        self.repo.enlist(self)

    def _change(self, kind: str, by: str | None, label: Label | None = None, detail: Any = None, **fields: Any) -> None:
        actor = self.repo.github.actor(by)
        self.revise(**fields)
        self.history.append(Change(self.world.serial(), self.updated_at, kind, actor, self.now, label, detail))
        self.repo.events.changed(self, self.history[-1])


class PullRequest(Issue, Proposal):
    closes: Issue | None = None
    draft = False
    hidden = False  # from the dispatcher, as one in a repository that it may not read is

    @property
    def url(self) -> str:
        return f"{self.repo.url}/pull/{self.number}"

    @property
    def merged(self) -> bool:
        return self.now.merged

    def announce(self, action: str, sender: Person | None, **detail: object) -> None:
        if self.state == "open":
            self.revise()
            self.repo.events.issue(action, self, sender, lambda: detail)

    def announce_review(self, action: str, review: Review, sender: Person | None) -> None:
        self.revise()
        self.repo.events.review(action, self, review, sender)

    def announce_remark(self, event: str, action: str, remark: Remark, sender: Person | None) -> None:
        self.repo.events.remark(event, action, self, remark, sender)

    @atomic
    def merge(self, *, by: str | None = "maintainer") -> None:
        """Merge it, which closes the issue that it names."""
        if self.state != "open":
            raise ValueError(f"{self.url} is closed and cannot be merged")
        self._change("closed", by, state="closed", merged=True, closed_at=self.world.second())
        if self.closes and not self.closes.gone:
            self.closes.close(by=by)


class IssueEvents(CheckEvents, Protocol):
    """Whoever is told of changes: the webhooks."""

    def issue(self, action: str, issue: Issue, sender: Person | None, extra: Callable[[], Json] = ...) -> None: ...
    def review(self, action: str, pull: PullRequest, review: Review, sender: Person | None) -> None: ...
    def remark(self, event: str, action: str, pull: PullRequest, remark: Remark, sender: Person | None) -> None: ...
    def changed(self, issue: Issue, change: Change) -> None: ...
    def transferred(self, old: Issue, new: Issue, sender: Person | None) -> None: ...
    def linked(self, issue: Issue, change: Change) -> None: ...
    def comment(self, action: str, comment: Comment, sender: Person | None, changes: Json | None = None) -> None: ...


class IssueTracker(CheckRunner):
    """A repository's issues, with the indexes that let a page of a long list be read without sorting it."""

    events: IssueEvents

    def __init__(self, events: IssueEvents) -> None:
        CheckRunner.__init__(self, events)
        self.issues: dict[int, Issue] = {}  # pull requests, deleted and transferred issues too
        self.pull_requests: list[PullRequest] = []
        self.comments: dict[int, Comment] = {}
        self.labels: dict[str, Label] = {}  # by case-folded name
        self.by_created: list[Key] = []
        self.by_updated: list[Key] = []

    @atomic
    def add_label(self, name: str, color: str = "ededed", description: str | None = None) -> Label:
        """The label of that name in any letter case, created if there is none."""
        if name.casefold() not in self.labels:
            self.labels[name.casefold()] = Label(7_000_000_000 + self.world.serial(), name, color, description)
        return self.labels[name.casefold()]

    @atomic
    def open_issue(
        self,
        title: str,
        body: str | None = None,
        *,
        author: str | None = "owner",
        labels: Iterable[str] = (),
        age: timedelta = NO_TIME,
    ) -> Issue:
        """`labels` are applied as a template applies them: in the author's name, whatever the author's rights."""
        first = Version((self.world.second() - age).replace(microsecond=0), title, body or None)
        issue = Issue(self, self.next_number(), self.github.actor(author), first)
        self.events.issue("opened", issue, issue.person)
        for label in dict.fromkeys(map(self.add_label, labels)):
            issue.now = issue.versions[0] = issue.now._replace(labels=(*issue.now.labels, label))
            issue.history.append(
                Change(self.world.serial(), issue.created_at, "labeled", issue.person, issue.now, label)
            )
            self.events.changed(issue, issue.history[-1])
        self.enlist(issue)
        return issue

    @atomic
    def open_pull_request(
        self,
        title: str = "A change",
        *,
        closes: Issue | int | None = None,
        head: str | None = None,
        author: str | None = "maintainer",
        draft: bool = False,
        from_fork: bool = False,
    ) -> PullRequest:
        issue = self.issues[closes] if isinstance(closes, int) else closes
        first = Version(self.world.second(), title, f"Closes #{issue.number}" if issue else None)
        pull = PullRequest(self, self.next_number(), self.github.actor(author), first)
        pull.head, pull.base = head or f"patch-{pull.number}", self.default_branch
        pull.closes, pull.draft, pull.from_fork = issue, draft, from_fork
        pull.begin(self, pull.number, author, pull.history[0].serial)
        if earlier := [each for each in self.pull_requests if each.head == pull.head and each.state == "closed"]:
            pull.take_over_branch(earlier[-1])
        if issue:
            issue.closed_by.append(pull)
        self.branches.add(pull.head)
        self.pull_requests.append(pull)
        self.enlist(pull)
        self.events.issue("opened", pull, pull.person)
        return pull

    def next_number(self) -> int:
        return len(self.issues) + 1

    def enlist(self, issue: Issue) -> None:
        self.issues[issue.number] = issue
        self.open_count += issue.state == "open"
        insort(self.by_created, (issue.created_at, issue.number))
        insort(self.by_updated, (issue.updated_at, issue.number))

    def unlist(self, issue: Issue) -> None:
        if issue.gone:
            raise ValueError(f"{issue.url} was deleted or transferred")
        self.open_count -= issue.state == "open"
        del self.by_created[bisect_left(self.by_created, (issue.created_at, issue.number))]
        del self.by_updated[bisect_left(self.by_updated, (issue.updated_at, issue.number))]
