"""An issue as GitHub showed it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import IntEnum
from hashlib import sha256
from typing import TYPE_CHECKING, Literal

from agent_dispatch.core.reasons import Condition

if TYPE_CHECKING:
    from agent_dispatch.core.parent.observed import Family, Steps


class Rights(IntEnum):
    NONE = 0
    TRIAGE = 1
    WRITE = 2


@dataclass(frozen=True)
class Actor:
    #: Without the `[bot]` ending. A deleted account is `ghost`.
    login: str
    bot: bool = False


GHOST = Actor("ghost")


class Labels:
    """Label names, compared as GitHub compares them and remembered as GitHub spells them."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        self._spelling = {name.casefold(): name for name in names}

    def __contains__(self, name: str | None) -> bool:
        return name is not None and name.casefold() in self._spelling

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(sorted(self._spelling.values()))

    def among(self, names: Iterable[str]) -> list[str]:
        return [self._spelling[name.casefold()] for name in names if name in self]

    def changed(self, add: Iterable[str], remove: Iterable[str]) -> "Labels":
        removed = Labels(remove)
        return Labels([*add, *(name for name in self._spelling.values() if name not in removed)])


@dataclass(frozen=True)
class LabelEvent:
    id: str
    label: str
    added: bool
    actor: Actor
    at: datetime


@dataclass(frozen=True)
class Edit:
    part: Literal["title", "body"]
    actor: Actor
    at: datetime


@dataclass(frozen=True)
class Comment:
    id: int
    body: str
    author: Actor
    at: datetime
    edited: bool
    #: Written with our credentials. With a personal token, so is everything that its owner writes.
    ours: bool
    edited_at: datetime | None = None
    #: A maintainer folded it away, as spam or as outdated.
    hidden: bool = False
    #: GitHub calls its author an owner, member or collaborator. That is a hint at their rights, and no more.
    insider: bool = False
    #: Who made the last edit.
    editor: Actor | None = None

    @property
    def is_dispatchers(self) -> bool:
        """A personal token shares its owner's login, so only its mark tells a comment of ours from theirs."""
        return self.body.lstrip().startswith("<!-- agent-dispatch:")

    @property
    def edited_by_another(self) -> bool:
        """Anyone with write access can edit a comment, which keeps its author's name."""
        return self.edited and self.editor != self.author


@dataclass(frozen=True)
class PullRequest:
    url: str
    state: Literal["open", "merged", "closed"]
    #: Its session named it, or it comes from the attempt's branch. Otherwise it only says that it closes the issue.
    ours: bool = True
    merged_at: datetime | None = None

    @property
    def number(self) -> int:
        return int(self.url.rpartition("/")[2])


@dataclass(frozen=True)
class LinkedPull:
    """A pull request that says that it closes the issue, whoever made it."""

    #: None if the dispatcher may not read it.
    url: str | None
    state: Literal["open", "merged", "closed"]
    #: None if it comes from a fork or another repository, or cannot be read.
    branch: str | None = None
    author: Actor = GHOST
    created_at: datetime | None = None
    merged_at: datetime | None = None

    @property
    def named(self) -> str:
        return self.url or "one that the dispatcher may not read."


@dataclass(frozen=True)
class Origin:
    """A repository from which an issue was transferred."""

    id: int
    name: str


@dataclass(frozen=True)
class IssueSummary:
    """What a listing says of an issue. Enough to route it and to see that it changed; never enough to start it."""

    number: int
    title: str
    body: str
    open: bool
    labels: Labels
    created_at: datetime
    updated_at: datetime
    assigned: bool
    open_blockers: int
    comment_count: int

    @property
    def text_digest(self) -> str:
        """The same for issues whose titles and bodies differ only in letter case and spacing."""
        return sha256(repr([text.casefold().split() for text in (self.title, self.body)]).encode()).hexdigest()[:16]

    @property
    def exact_digest(self) -> str:
        return sha256(repr((self.title, self.body)).encode()).hexdigest()

    def digest(self, salt: str) -> str:
        # Times have one-second resolution, so the content is compared too.
        content = (self.title, self.body, self.open, self.labels.names, self.assigned, self.open_blockers)
        seen = (salt, self.updated_at.timestamp(), self.comment_count, content)
        return sha256(repr(seen).encode()).hexdigest()[:12]


@dataclass(frozen=True)
class Issue(IssueSummary):
    """Text, editors and approval from one query, so that the text that was judged is the text that is sent."""

    author: Actor
    association: str
    linked_pulls: tuple[LinkedPull, ...]
    #: Oldest first; only the newest hundred.
    label_events: tuple[LabelEvent, ...]
    edits: tuple[Edit, ...]
    #: Where the edit history was too long to read whole: the time from which it is complete.
    edits_known_from: datetime | None
    #: Oldest first; only the newest hundred.
    comments: tuple[Comment, ...]
    #: By GitHub's clock.
    read_at: datetime
    rights: Mapping[str, Rights] = field(default_factory=dict)
    #: Those in `rights` whom `approvers` leaves out, and why.
    outsiders: Mapping[str, Condition] = field(default_factory=dict)
    #: Recent comments that are commands, from before those hundred.
    earlier_commands: tuple[Comment, ...] = ()
    #: It kept changing while we waited for its timeline, which may therefore lack the latest events.
    in_flux: bool = False
    transferred_from: tuple[Origin, ...] = ()
    transferred_at: datetime | None = None
    #: The same read showed the repository's default branch, which takes the right to read contents.
    shows_default_branch: bool = True
    assignees: tuple[str, ...] = ()
    #: Opened with our credentials.
    ours: bool = False
    closed_at: datetime | None = None
    #: Closed ones included. A further query reads them, as `steps`.
    sub_issue_count: int = 0
    steps: "Steps | None" = None
    #: It is a sub-issue. Further queries read its parent, as `family`, if it could start.
    is_step: bool = False
    family: "Family | None" = None

    @property
    def open_pull_requests(self) -> tuple[str, ...]:
        """The addresses of those that can be read."""
        return tuple(pull.url for pull in self.linked_pulls if pull.state == "open" and pull.url)

    @property
    def first_open_pull(self) -> LinkedPull | None:
        return next((pull for pull in self.linked_pulls if pull.state == "open"), None)

    def was_elsewhere(self, at: datetime) -> bool:
        """Comments and events travel with an issue that is transferred."""
        return self.transferred_at is not None and at <= self.transferred_at

    def last_event(self, label: str) -> LabelEvent | None:
        return next(
            (event for event in reversed(self.label_events) if event.label.casefold() == label.casefold()), None
        )

    def applied(self, label: str) -> LabelEvent | None:
        """The event that put on a label which is there now, if GitHub shows it."""
        event = self.last_event(label) if label in self.labels else None
        return event if event and event.added else None

    def comment(self, comment_id: int) -> Comment | None:
        return next((each for each in self.comments if each.id == comment_id), None)

    def is_out_of_sight(self, comment_id: int) -> bool:
        """It is older than the comments that were read, so it may well be there."""
        return self.comment_count > len(self.comments) and all(comment_id < each.id for each in self.comments)

    def objection_to(self, actor: Actor) -> Condition | None:
        return None if actor.bot else self.outsiders.get(actor.login)

    def has_rights(self, actor: Actor, needed: Rights) -> bool:
        return not actor.bot and self.rights.get(actor.login, Rights.NONE) >= needed
