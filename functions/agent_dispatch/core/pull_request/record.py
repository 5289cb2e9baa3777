"""What the store remembers about following an attempt's pull request."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

#: `sending` stays while the outcome is unknown, and `refused` until a later look has found nothing. `lost` is a round
#: that was never confirmed or that stalled. `answered` is one that came before any pull request. `limited` met a
#: subscription's limit, and `unpublished` finished work that could not be pushed.
RoundState = Literal[
    "sending", "refused", "running", "pushed", "unchanged", "answered", "lost", "cancelled", "limited", "unpublished"
]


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
    #: Such as `ci:SHA`, `conflict:SHA`, `review:ID`, `command:ID` and `limit:SESSION`.
    causes: tuple[str, ...]
    began_at: datetime
    #: The commit that it was given. None before any pull request.
    head: str | None = None
    #: The session's turn when it was sent, and the end of the cool-down after a refusal.
    turn_before: str | None = None
    until: datetime | None = None
    #: What the attempt had cost before it, and what it has cost itself. None is unknown.
    spend_before: float | None = None
    tokens_before: int | None = None
    spend: float | None = None
    tokens: int | None = None
    #: Whose commands and reviews it was sent for.
    by: tuple[str, ...] = ()

    @property
    def number(self) -> int:
        return int(self.id.split("-")[1])

    @property
    def is_automatic(self) -> bool:
        return not any(cause.startswith("command:") for cause in self.causes)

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
        return self.state in ("sending", "refused", "running")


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
class FollowUp:
    #: It began under a policy with `follow_up` and remembers its rounds, or a maintainer has given a command since.
    automatic: bool = False
    #: Why its automatic rounds have ended, until the next command.
    stopped: str | None = None
    #: The latest ones, and the causes of all of them.
    rounds: tuple[Round, ...] = ()
    spent: tuple[str, ...] = ()
    sent: int = 0
    automatic_sent: int = 0
    refusals: int = 0
    #: The latest commands' texts. Those that are not spent wait for a round.
    instructions: tuple[Instruction, ...] = ()
    #: The causes of the next round, and from when a sweep may send it.
    due: tuple[str, ...] = ()
    due_at: datetime | None = None
    #: What the lane's workflow lacks for it.
    outdated: str | None = None
    resumption: Resumption | None = None

    #: Its own pull request, as it was last read.
    pull_number: int | None = None
    branch: str | None = None
    head: str | None = None
    head_at: datetime | None = None
    fingerprint: str | None = None
    last_command_id: int = 0
    #: The session's update time then, and when either last changed.
    session_at: datetime | None = None
    changed_at: datetime | None = None
    #: When it must be read again even if nothing changes, and whether something is expected to happen before.
    look_at: datetime | None = None
    expectant: bool = False

    #: Nothing more happens until a person acts.
    stuck: bool = False
    ready_at: datetime | None = None
    #: Whether it became ready with no check having failed. None until either, and where there are no checks.
    green_at_once: bool | None = None

    @property
    def live(self) -> Round | None:
        return self.rounds[-1] if self.rounds and self.rounds[-1].is_live else None

    @property
    def sending(self) -> Round | None:
        return self.live if self.live and self.live.state == "sending" else None

    @property
    def waiting_instructions(self) -> tuple[Instruction, ...]:
        return tuple(instruction for instruction in self.instructions if instruction.id not in self.spent)
