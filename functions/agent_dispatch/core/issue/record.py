"""What the store remembers about an issue."""

from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any, Literal

from agent_dispatch.core.attempt.record import (
    IN_FLIGHT,
    Attempt,
    AttemptState,
    Grounds,
    LaneRef,
)
from agent_dispatch.core.issue.next_start import NextStart
from agent_dispatch.core.model.stored import Stored
from agent_dispatch.core.parent.record import Parent, StepOf
from agent_dispatch.core.reasons import Condition, Reason
from agent_dispatch.core.session.record import SessionPhase
from agent_dispatch.core.spend.record import SpendEntry

_OUTBOX_LENGTH = 10
#: Far longer than a function can live, so a worker that was frozen in the middle of a removal is gone by then.
LABEL_REMOVAL_DOUBT = timedelta(minutes=30)
#: The run that claimed the notices posts them within the first. After the second, it is taken for dead.
POSTING_WINDOW, POSTING_CLAIM = timedelta(minutes=1), timedelta(minutes=2)
#: The backoffs that belong to no effect: reading the issue, and labelling it for a start.
READ, START = "Read", "Start"


@dataclass(frozen=True)
class OtherSession:
    """A session of the issue that is not its attempt's own."""

    lane: LaneRef
    id: str


@dataclass(frozen=True)
class Merge:
    url: str
    at: datetime


@dataclass(frozen=True)
class PendingCreate:
    """A create that was sent and named no session. One may yet turn up."""

    lane: LaneRef
    attempt_id: str
    sent_at: datetime
    until: datetime
    #: Set after a refusal: no lane may take the issue until a look begun after this time has found nothing.
    bars_until: datetime | None = None
    refused: bool = False
    #: The round that it was for, if any.
    round: str | None = None


#: `release` is the removal of the attention or completion label: a retry that never cancels anything.
Verb = Literal["start", "plan", "status", "approve", "reply", "revise", "retry", "release", "cancel", "help"]
#: Each approves something, as the label does: the work, or only its planning.
STARTING: tuple[Verb, ...] = ("start", "plan")
TypedIn = Literal["issue", "pull_request", "review", "thread"]
_ASKED_WITH: dict[str, Verb] = {"approve": "approve", "reply": "reply", "publish": "retry"}


def public_name(asker: "Command | Message | Answer") -> str:
    """A name that was typed, or taken from a shell, stays in the store."""
    return "an operator" if asker.typed else asker.by


@dataclass(frozen=True)
class Command:
    verb: Verb
    by: str
    at: datetime
    #: The text of a reply, or the lane of a retry.
    argument: str = ""
    force: bool = False
    comment_id: int | None = None
    typed_in: TypedIn = "issue"
    thread_id: int | None = None
    #: It came from the command line, so GitHub does not vouch for the name.
    typed: bool = False
    #: What was written after any other verb than `reply` and `revise`.
    text: str = ""
    #: Why it is only answered, and not carried out.
    objection: str | None = None


@dataclass(frozen=True)
class Message:
    """In the outbox. One to the agent was sent, or is never sent. A notice to a person is retried until it arrives."""

    #: A `notice` is dropped if it stops being true before it is posted, and a `mention` is not.
    kind: Literal["approve", "reply", "publish", "notice", "mention"]
    text: str
    at: datetime
    by: str = ""
    #: The same news for a chat. A message with no text goes only there.
    summary: str = ""
    #: As in `Command`.
    typed: bool = False

    @property
    def is_for_people(self) -> bool:
        return self.kind in ("notice", "mention")


@dataclass(frozen=True)
class Reply:
    """One that is owed on a pull request: in a thread, or else below its description."""

    #: What it answers.
    key: str
    pull_number: int
    thread_id: int | None
    text: str
    #: Its heading on the issue, where it goes if it cannot go there. With none, the status comment says the same.
    on_the_issue: str | None = None
    #: When a run took it on.
    claimed_at: datetime | None = None

    @property
    def mark(self) -> str:
        return f"<!-- agent-dispatch:{self.key} -->"


@dataclass(frozen=True)
class Backoff:
    """An effect that failed. It is not tried again before `until`, unless what it would write has changed."""

    digest: str
    failures: int
    until: datetime
    #: Refused for good, time after time, so the issue is no longer read just to try again.
    parked: bool
    message: str


@dataclass(frozen=True)
class Answer:
    verb: Verb
    by: str
    at: datetime
    done: bool
    text: str
    typed: bool = False


@dataclass(frozen=True)
class PublishedState:
    """What we know of our own marks on GitHub."""

    #: The labels or the comment may lag behind the record.
    pending: bool = False
    #: State labels left by an ended attempt are ours to remove. Otherwise such a label is imported.
    clearing: bool = False
    #: When the attention or completion label went on, by GitHub's clock. Only a later removal asks for a retry.
    flagged_at: datetime | None = None
    #: Removals of that label that we have begun and not confirmed. With a personal token they look like a person's.
    pending_label_removals: tuple[datetime, ...] = ()
    spent_event_id: str | None = None
    #: We took the automatic label off, so we may put it back.
    withdrew_automatic: bool = False
    #: Removals of that label that we have begun and not confirmed. A worker that stalled can still make one.
    pending_withdrawals: tuple[datetime, ...] = ()
    #: A run has claimed the outbox's notices then, and no other posts them meanwhile.
    posting_since: datetime | None = None
    comment_id: int | None = None
    comment_digest: str | None = None
    #: Digests of what people have been told, so that each thing is said once.
    told: tuple[str, ...] = ()


@dataclass(frozen=True)
class Rivals:
    """Other work on the same thing."""

    #: Of its title and body; and the issue that had the same first. That stands until its own text changes.
    text_digest: str | None = None
    duplicate_of: int | None = None
    #: Other people's pull requests that it waits for, and the last of them that was merged.
    awaited_pulls: tuple[str, ...] = ()
    merged_pull: Merge | None = None


@dataclass(frozen=True)
class IssueSessions:
    """Those that it has had or may have, whatever became of their attempts."""

    #: Those that an attempt has had, as `account/id`. None of them is ever adopted again.
    known: tuple[str, ...] = ()
    #: Those that are at work beside the attempt, and have been flagged or accepted as such.
    others: tuple[OtherSession, ...] = ()
    searches: tuple[PendingCreate, ...] = ()


@dataclass(frozen=True)
class Inbox:
    #: The one that is being carried out, and the last comment that was read as one.
    command: Command | None = None
    last_command_id: int = 0
    answers: tuple[Answer, ...] = ()


#: What a sweep still owes an issue: a round, a fresh read, a check of what obstructs it, or its routing labels.
Todo = Literal["round", "look", "recheck", "route"]


@dataclass(frozen=True)
class IssueRecord(Stored):
    repository_id: int
    repository: str
    number: int
    title: str = ""
    open: bool = True
    #: The issue's own standing. An attempt that has not been rolled back speaks for it instead.
    standing: Condition = Condition(Reason.NOT_QUEUED, "The issue has not been read yet.")
    #: While it is a candidate: its tier, `approved` or `lane:NAME`, which decides the lanes that may take it.
    queue: str | None = None
    #: Lowest first.
    rank: int = 0
    grounds: Grounds = Grounds()
    #: Carries a label that holds a review slot and that no attempt of ours accounts for.
    held_by_label: bool = False
    todo: Todo | None = None
    digest: str | None = None
    rivals: Rivals = Rivals()
    next_start: NextStart = NextStart()
    #: Set while it has sub-issues, and while it is one.
    as_parent: Parent | None = None
    as_step: StepOf | None = None

    attempt: Attempt | None = None
    #: Its entries in the ledger, oldest first, after any earlier attempt's that is at work. `core/spend/` keeps them.
    spend: tuple[SpendEntry, ...] = ()
    sessions: IssueSessions = IssueSessions()

    inbox: Inbox = Inbox()
    outbox: tuple[Message, ...] = ()
    replies: tuple[Reply, ...] = ()
    #: By the effect's name, or `READ` or `START`.
    backoffs: dict[str, Backoff] = field(default_factory=dict)
    view: PublishedState = PublishedState()
    #: Counts writes, so that a decision taken on an older record cannot be committed.
    revision: int = 0

    @property
    def current_attempt(self) -> Attempt | None:
        """The attempt that keeps the issue from being started."""
        return self.attempt if self.attempt and self.attempt.state is not AttemptState.REJECTED else None

    @property
    def attempt_spend(self) -> tuple[SpendEntry, ...]:
        """Without those of attempts that a retry has replaced."""
        return tuple(entry for entry in self.spend if self.attempt and entry.attempt_id == self.attempt.id)

    @property
    def why(self) -> Condition:
        return self.current_attempt.why if self.current_attempt else self.standing

    @property
    def cooldown(self) -> PendingCreate | None:
        return next((search for search in self.sessions.searches if search.bars_until), None)

    @property
    def holds_review(self) -> bool:
        return self.open and (
            self.held_by_label or (self.current_attempt is not None and self.current_attempt.state in IN_FLIGHT)
        )

    @property
    def sending(self) -> Message | None:
        """The message that is on its way to the agent. No other request is taken until its outcome is known."""
        return next((message for message in self.outbox if not message.is_for_people), None)

    @property
    def request(self) -> tuple[str, Verb] | None:
        """Who asked for what, while that is under way."""
        if message := self.sending:
            return message.by, _ASKED_WITH[message.kind]
        return (self.inbox.command.by, self.inbox.command.verb) if self.inbox.command else None

    @property
    def unconfirmed(self) -> bool:
        """Create was sent not long ago and its outcome is unknown, even if the issue has closed since."""
        attempt = self.attempt
        if attempt is None or attempt.tracking.phase is not SessionPhase.SOUGHT:
            return False
        return any(search.attempt_id == attempt.id and not search.refused for search in self.sessions.searches)

    @property
    def awaits_session(self) -> bool:
        """A start or a round is under way whose session is not known yet."""
        attempt = self.attempt
        return attempt is not None and (attempt.is_starting or self.unconfirmed or bool(attempt.follow_up.sending))

    @property
    def may_have_unknown_session(self) -> bool:
        """Also while a refusal cools down, and after the wait for a session has been given up."""
        return self.awaits_session or any(each.bars_until or not each.refused for each in self.sessions.searches)

    @property
    def holds_lane(self) -> str | None:
        """The account on which a slot is held for that session."""
        return self.attempt.account if self.attempt and self.awaits_session else None

    @property
    def is_stuck(self) -> bool:
        """Its pull request is in review, and needs more of a person than that."""
        attempt = self.current_attempt
        return attempt is not None and attempt.state is AttemptState.IN_REVIEW and attempt.followed_pull.is_stuck

    def round_is_due(self, now: datetime) -> bool:
        due_at = self.current_attempt.follow_up.due_at if self.current_attempt and self.open else None
        return due_at is not None and due_at <= now

    def with_grounds(self, **changes: Any) -> "IssueRecord":
        return replace(self, grounds=replace(self.grounds, **changes))

    def with_rivals(self, **changes: Any) -> "IssueRecord":
        return replace(self, rivals=replace(self.rivals, **changes))

    def with_next_start(self, **changes: Any) -> "IssueRecord":
        return replace(self, next_start=replace(self.next_start, **changes))

    def with_sessions(self, **changes: Any) -> "IssueRecord":
        return replace(self, sessions=replace(self.sessions, **changes))

    def with_inbox(self, **changes: Any) -> "IssueRecord":
        return replace(self, inbox=replace(self.inbox, **changes))

    def mark_dirty(self, **view: Any) -> "IssueRecord":
        """Marks the labels and the comment as possibly behind, with any other change to what we know of them."""
        return replace(self, view=replace(self.view, pending=True, **view))

    def with_backoff(self, name: str, backoff: Backoff | None) -> "IssueRecord":
        kept = {other: each for other, each in self.backoffs.items() if other != name}
        return replace(self, backoffs=kept | {name: backoff}).mark_dirty() if backoff else replace(self, backoffs=kept)

    def with_message(self, message: Message) -> "IssueRecord":
        """A full outbox loses its oldest notice."""
        notices = [each for each in self.outbox if each.is_for_people]
        record = self.without_messages(*notices[: max(len(self.outbox) + 1 - _OUTBOX_LENGTH, 0)])
        return replace(record, outbox=(*record.outbox, message)).mark_dirty()

    def without_messages(self, *messages: Message) -> "IssueRecord":
        return replace(self, outbox=tuple(message for message in self.outbox if message not in messages))

    def with_attempt(self, attempt: Attempt) -> "IssueRecord":
        """Keeps what depends on the attempt in step with it."""
        if attempt == self.attempt:
            return self
        rejected = attempt.state is AttemptState.REJECTED
        before = self.attempt
        moved = before is None or (before.id, before.state.shown) != (attempt.id, attempt.state.shown)
        record = self.mark_dirty(flagged_at=None, clearing=rejected) if moved else self.mark_dirty()
        return replace(record, attempt=attempt, queue=self.queue if rejected else None)
