"""What the store remembers about following an attempt's pull request."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from agent_dispatch.core.pull_request.blocker import Blocker
from agent_dispatch.core.reasons import Condition


class PullState(StrEnum):
    """Whose turn it is on an attempt's own pull request. `transitions.py` has the moves."""

    #: It has no open one, or its attempt is not in review.
    NOT_IN_REVIEW = "not_in_review"
    #: Something is expected to happen without a person, so it is read again soon.
    WAITING = "waiting"
    #: The agent's turn: a round is due or live.
    REVISING = "revising"
    READY = "ready"
    #: Rounds are off, so it goes to its reviewers as it is.
    UNCHECKED = "unchecked"
    #: Nothing more happens until a person acts.
    STUCK = "stuck"


class RoundState(StrEnum):
    #: Committed just before it is sent, and kept while the outcome is unknown.
    SENDING = "sending"
    #: Kept until a later look has found nothing.
    REFUSED = "refused"
    RUNNING = "running"
    PUSHED = "pushed"
    UNCHANGED = "unchanged"
    #: It came before any pull request.
    ANSWERED = "answered"
    #: It was never confirmed, or it stalled.
    LOST = "lost"
    CANCELLED = "cancelled"
    #: It met a subscription's limit.
    LIMITED = "limited"
    #: It finished work that could not be pushed.
    UNPUBLISHED = "unpublished"
    ASKED = "asked"
    FAILED = "failed"
    #: Another's push kept its work out.
    OVERTAKEN = "overtaken"


#: Room for every thread that can be read, and its replies.
CAUSES_KEPT = 2000
_ANSWERING = (RoundState.PUSHED, RoundState.UNCHANGED, RoundState.ANSWERED)
_LIVE = (RoundState.SENDING, RoundState.REFUSED, RoundState.RUNNING)


@dataclass(frozen=True)
class Instruction:
    """The text of `/agent revise` or `/agent reply`."""

    #: As a cause: `command:ID`.
    id: str
    by: str
    text: str
    #: What the agent had asked.
    question: str | None = None


@dataclass(frozen=True)
class Round:
    #: It follows the marker in the round's title and prompt.
    id: str
    state: RoundState
    #: Such as `ci:SHA`, `conflict:SHA`, `review:ID`, `threads:ID`, `command:ID` and `limit:SESSION`.
    causes: tuple[str, ...]
    began_at: datetime
    #: The commit that it was given. None before any pull request.
    head: str | None = None
    #: The session's turn when it was sent, and the end of the cool-down after a refusal.
    turn_before: str | None = None
    until: datetime | None = None
    #: Whose commands, reviews and threads it was sent for.
    by: tuple[str, ...] = ()
    #: The last that it pushed.
    commit: str | None = None

    def __post_init__(self) -> None:
        if self.until and self.state != RoundState.REFUSED:
            raise ValueError(f"A round that is {self.state} has no cool-down.")

    @property
    def number(self) -> int:
        return int(self.id.split("-")[1])

    @property
    def is_automatic(self) -> bool:
        return not any(cause.startswith("command:") for cause in self.causes)

    @property
    def carries_reviews(self) -> bool:
        return any(cause.startswith(("review:", "threads:", "command:")) for cause in self.causes)

    @property
    def asked_for(self) -> tuple[str, ...]:
        return tuple(cause for cause in self.causes if not cause.startswith("limit:"))

    @property
    def resumes(self) -> bool:
        return self.asked_for != self.causes

    @property
    def is_counted(self) -> bool:
        """Towards `max_rounds`."""
        return self.is_automatic and not self.resumes

    @property
    def is_live(self) -> bool:
        return self.state in _LIVE


@dataclass(frozen=True)
class Resumption:
    """The round that goes on with work that a subscription's limit stopped."""

    at: datetime
    #: Those that the limit has stopped in a row, oldest first.
    sessions: tuple[str, ...]
    #: What the stopped round was sent for.
    carried: tuple[str, ...] = ()

    @property
    def cause(self) -> str:
        return f"limit:{self.sessions[-1]}"


@dataclass(frozen=True)
class Rerun:
    """The workflow runs whose failed jobs were to be run again, after a round for them had changed nothing."""

    runs: tuple[int, ...]
    at: datetime


@dataclass(frozen=True)
class FollowUp:
    """An attempt's rounds: those that it has had, and the next."""

    #: It began under a policy with `follow_up` and remembers its rounds, or a maintainer has given a command since.
    automatic: bool = False
    #: Why its automatic rounds have ended, until the next command.
    stopped: str | None = None
    #: The latest ones, and the causes of all of them.
    rounds: tuple[Round, ...] = ()
    spent: tuple[str, ...] = ()
    #: As causes: the comments in review threads that the agent has answered.
    answered: tuple[str, ...] = ()
    sent: int = 0
    automatic_sent: int = 0
    refusals: int = 0
    #: The latest commands' texts. Those that are not spent wait for a round.
    instructions: tuple[Instruction, ...] = ()
    #: The causes of the next round, and from when a sweep may send it.
    due: tuple[str, ...] = ()
    due_at: datetime | None = None
    #: The gate at which a sweep last left it.
    held_by: Condition | None = None
    resumption: Resumption | None = None
    rerun: Rerun | None = None

    def __post_init__(self) -> None:
        if self.due_at and not self.due:
            raise ValueError("A round with no cause cannot be due.")

    @property
    def last(self) -> Round | None:
        return self.rounds[-1] if self.rounds else None

    @property
    def live(self) -> Round | None:
        return self.last if self.last and self.last.is_live else None

    @property
    def sending(self) -> Round | None:
        return self.live if self.live and self.live.state is RoundState.SENDING else None

    @property
    def waiting_instructions(self) -> tuple[Instruction, ...]:
        return tuple(instruction for instruction in self.instructions if instruction.id not in self.spent)

    @property
    def unanswered(self) -> set[str]:
        """The causes whose last round failed, asked a question or was stopped."""
        last_state = {cause: each.state for each in self.rounds for cause in each.causes}
        return {cause for cause, state in last_state.items() if state not in (*_LIVE, *_ANSWERING)}

    @property
    def open_instructions(self) -> tuple[Instruction, ...]:
        """Those that wait, and those that the next command sends again."""
        return tuple(each for each in self.instructions if each.id not in self.spent or each.id in self.unanswered)


@dataclass(frozen=True)
class FollowedPull:
    """The attempt's own pull request, as it was last read and judged."""

    state: PullState = PullState.NOT_IN_REVIEW
    number: int | None = None
    branch: str | None = None
    head: str | None = None
    head_at: datetime | None = None
    #: The commit that the agent last pushed or was given, and whose own commit has followed that.
    agents_head: str | None = None
    taken_over_by: str | None = None
    fingerprint: str | None = None
    #: The last comment on it that was read as a command, and the time before which none is carried out.
    last_command_id: int = 0
    commands_since: datetime | None = None
    #: For commands in reviews, whose ids are in no order: the time of the last that was read, and all of that time.
    review_commands_at: datetime | None = None
    review_command_ids: tuple[int, ...] = ()
    #: The session's update time when it was read, and when either last changed.
    session_at: datetime | None = None
    changed_at: datetime | None = None
    #: When it must be read again even if nothing changes.
    look_at: datetime | None = None
    #: While it is set, a poll of the pull request is not look enough.
    listen_until: datetime | None = None
    ready_at: datetime | None = None
    #: Whether it became ready with no check having failed. None until either, and where there are no checks.
    green_at_once: bool | None = None
    #: What stands between it and its merge, the most pressing first; and what else its reviewer should know.
    blockers: tuple[Blocker, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def is_stuck(self) -> bool:
        return self.state is PullState.STUCK

    @property
    def poll_soon(self) -> bool:
        return self.state is PullState.WAITING
