"""What a decision asks to be done outside the store."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal, NamedTuple

from agent_dispatch.core.attempt.record import LaneRef
from agent_dispatch.core.issue.record import IssueRecord, Message, Reply, TypedIn
from agent_dispatch.core.parent.record import IssueRef
from agent_dispatch.core.render.labels import LabelChanges


@dataclass(frozen=True)
class SendToAgent:
    """Only the decision that put the message in the outbox has this effect, so it is sent at most once."""


@dataclass(frozen=True)
class StopSession:
    lane: LaneRef
    session_id: str


@dataclass(frozen=True)
class Acknowledge:
    comment_id: int
    typed_in: TypedIn = "issue"


@dataclass(frozen=True)
class PostReplies:
    """Only the decision that claimed them has this effect."""

    replies: tuple[Reply, ...]


@dataclass(frozen=True)
class RerunFailedJobs:
    """Only the decision that stored the re-run has this effect, so it is asked for at most once."""

    run_id: int


@dataclass(frozen=True)
class MakeSubIssues:
    """Of an approved plan. Only the decision that claimed them has this effect."""

    claimed_at: datetime


@dataclass(frozen=True)
class WriteLabels:
    changes: LabelChanges
    #: Those of the changes that are the router's.
    routing: LabelChanges
    #: The entry in `PublishedState.pending_label_removals` that success takes out.
    removal_begun_at: datetime | None = None
    #: The same, in `PublishedState.pending_withdrawals`.
    withdrawal_begun_at: datetime | None = None


@dataclass(frozen=True)
class WriteStatus:
    """Makes the status comment say what the record says by then."""


@dataclass(frozen=True)
class PostNotice:
    message: Message


@dataclass(frozen=True)
class LookAgain:
    bucket_seconds: int


@dataclass(frozen=True)
class ComeBack:
    """Asks for a sweep that sends a round, or else for another look at this issue."""

    at: datetime
    to: Literal["send_round", "look"]


@dataclass(frozen=True)
class SweepAt:
    """Asks for a sweep of the whole queue, when an issue's delay is over."""

    at: datetime


@dataclass(frozen=True)
class CallStep:
    """Asks for a look at one of the issue's steps. The parent calls again if that has come to nothing."""

    step: IssueRef


@dataclass(frozen=True)
class ReportToParent:
    """Makes the parent's record say what the step's says by then."""


@dataclass(frozen=True)
class CloseUnchanged:
    """Closes a campaign's step in which there was nothing to change."""


Effect = (
    RerunFailedJobs
    | ComeBack
    | SweepAt
    | SendToAgent
    | StopSession
    | Acknowledge
    | PostReplies
    | MakeSubIssues
    | WriteLabels
    | WriteStatus
    | PostNotice
    | LookAgain
    | CallStep
    | ReportToParent
    | CloseUnchanged
)

#: The name under which each effect's backoff is stored. One that has none is a courtesy, and is not tried again.
BACKOFF_NAMES: dict[type[Effect], str] = {
    ComeBack: "ComeBack",
    SweepAt: "SweepAt",
    SendToAgent: "SendToAgent",
    StopSession: "StopSession",
    WriteLabels: "WriteLabels",
    WriteStatus: "WriteStatus",
    PostNotice: "PostNotice",
    LookAgain: "LookAgain",
    ReportToParent: "ReportToParent",
    CloseUnchanged: "CloseUnchanged",
}


class Decision(NamedTuple):
    """The record is committed first, and then the effects are performed in order."""

    record: IssueRecord
    effects: tuple[Effect, ...]


def confirm(stored: IssueRecord, before: IssueRecord, after: IssueRecord) -> IssueRecord:
    """Carries what effects made of the record, from `before` to `after`, into the one that is stored now."""
    if stored.revision == before.revision:
        return after
    # Another run decided something meanwhile, so what was just written may be out of date. If that was the
    # removal of a newer attention label, it must be put back and not be taken for a person's request.
    removed = set(before.view.pending_label_removals) - set(after.view.pending_label_removals)
    stored = stored.without_messages(*(message for message in before.outbox if message not in after.outbox))
    withdrawn = set(before.view.pending_withdrawals) - set(after.view.pending_withdrawals)
    claim_is_ours = stored.view.posting_since == before.view.posting_since
    unsettled = {reply.key: reply for reply in after.replies}
    replies = (unsettled.get(each.key) if each in before.replies else each for each in stored.replies)
    return replace(stored, backoffs=after.backoffs, replies=tuple(filter(None, replies))).mark_dirty(
        pending_withdrawals=tuple(begun for begun in stored.view.pending_withdrawals if begun not in withdrawn),
        withdrew_automatic=stored.view.withdrew_automatic or bool(withdrawn),
        posting_since=after.view.posting_since if claim_is_ours else stored.view.posting_since,
        pending_label_removals=tuple(begun for begun in stored.view.pending_label_removals if begun not in removed),
        flagged_at=None if removed else stored.view.flagged_at,
    )
