"""Issues, pull requests and comments, and what people do to them. `by=None` is an actor that GitHub cannot name."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any, NamedTuple

from agent_dispatch.sandbox.github.people import Person
from agent_dispatch.sandbox.world import World, atomic

if TYPE_CHECKING:
    from agent_dispatch.sandbox.github.repository import Repository


class Label(NamedTuple):
    id: int
    name: str
    color: str = "ededed"
    description: str | None = None


class Version(NamedTuple):
    """An issue at one moment. Lagging lists and late webhooks show old ones."""

    updated_at: datetime
    title: str
    body: str | None
    labels: tuple[Label, ...] = ()
    assignees: tuple[Person, ...] = ()
    comments: int = 0
    state: str = "open"
    state_reason: str | None = None
    closed_at: datetime | None = None
    merged: bool = False


@dataclass(frozen=True, slots=True)
class Change:
    """One entry of an issue's history."""

    serial: int
    time: datetime
    kind: str  # opened, labeled, unlabeled, renamed, edited (the body), closed, reopened, assigned, unassigned
    actor: Person | None
    after: Version
    label: Label | None = None
    detail: Any = None  # the earlier title or body, or the assignee

    @property
    def by(self) -> str | None:
        return self.actor.login if self.actor else None


@dataclass(eq=False)
class Comment:
    issue: Issue = field(repr=False)
    id: int
    body: str
    person: Person | None
    created_at: datetime
    edited_at: datetime | None = None
    editor: Person | None = None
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
        self.issue.repo.github.webhooks.comment("edited", self, self.editor, {"body": {"from": earlier}})

    @atomic
    def delete(self, *, by: str | None = "maintainer") -> None:
        repo = self.issue.repo
        self.issue.comments.remove(self)
        del repo.comments[self.id]
        self.issue.revise(comments=len(self.issue.comments))
        repo.github.webhooks.comment("deleted", self, repo.github.actor(by))


class Issue:
    def __init__(self, repo: Repository, number: int, author: Person | None, first: Version) -> None:
        self.world: World = repo.world
        self.repo = repo
        self.id = 3_000_000_000 + self.world.serial()
        self.number = number
        self.person = author
        self.created_at = first.updated_at
        self.now = first
        self.versions = [first]
        self.history = [Change(self.world.serial(), first.updated_at, "opened", author, first)]
        self.comments: list[Comment] = []
        self.blockers: list[Issue] = []
        self.blocking: list[Issue] = []
        self.closed_by: list[PullRequest] = []
        self.deleted = False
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
        return sum(blocker.state == "open" and not blocker.gone for blocker in self.blockers)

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
        github = self.repo.github
        comment = Comment(self, 4_000_000_000 + self.world.serial(), body, github.actor(by), self.world.second())
        self.revise(comments=len(self.comments) + 1)
        self.comments.append(comment)
        self.repo.comments[comment.id] = comment
        github.webhooks.comment("created", comment, comment.person)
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
    def block_on(self, other: Issue, *, by: str | None = "maintainer") -> None:
        """Closing `other` later sends no event for this issue and does not move its update time."""
        self.revise()
        self.blockers.append(other)
        other.blocking.append(self)
        self.repo.github.webhooks.blocked(self, other, self.repo.github.actor(by))

    @atomic
    def delete(self, *, by: str | None = "owner") -> None:
        self.repo.unlist(self)
        self.deleted = True
        self.repo.github.webhooks.issue("deleted", self, self.repo.github.actor(by))

    @atomic
    def transfer(self, target: Repository, *, by: str | None = "maintainer") -> Issue:
        """Move it, with its comments and the labels that exist there, to a new id and the target's next number."""
        self.repo.unlist(self)
        kept = tuple(target.labels[key] for label in self.now.labels if (key := label.name.casefold()) in target.labels)
        first = self.now._replace(updated_at=self.world.second(), labels=kept)
        moved = self.moved_to = Issue(target, target.next_number(), self.person, first)
        moved.created_at, moved.history = self.created_at, list(self.history)
        moved.comments, self.comments = self.comments, []
        for comment in moved.comments:
            comment.issue = moved
            target.comments[comment.id] = self.repo.comments.pop(comment.id)
        target.enlist(moved)
        self.repo.github.webhooks.transferred(self, moved, self.repo.github.actor(by))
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
        self.repo.github.webhooks.changed(self, self.history[-1])


class PullRequest(Issue):
    head: str
    base: str
    closes: Issue | None = None
    draft = False

    @property
    def url(self) -> str:
        return f"{self.repo.url}/pull/{self.number}"

    @property
    def merged(self) -> bool:
        return self.now.merged

    @atomic
    def merge(self, *, by: str | None = "maintainer") -> None:
        """Merge it, which closes the issue that it names."""
        if self.state != "open":
            raise ValueError(f"{self.url} is closed and cannot be merged")
        self._change("closed", by, state="closed", merged=True, closed_at=self.world.second())
        if self.closes and not self.closes.gone:
            self.closes.close(by=by)
