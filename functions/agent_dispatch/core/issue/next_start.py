"""What the store remembers for an issue's next start. It outlasts the attempts."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from agent_dispatch.core.issue.observed import Actor

#: Of all the text that maintainers have given for one start, or for one round.
MAX_INSTRUCTION_CHARACTERS = 20_000
#: `/agent start` counts from this long before a first run, since people write it and then run the dispatcher.
START_GRACE = timedelta(minutes=10)


@dataclass(frozen=True)
class Approval:
    actor: Actor
    #: By GitHub's clock.
    at: datetime
    #: Of the command. None for the label.
    comment_id: int | None = None
    #: Set where it was given by `run`: the digest of the title and body that the person was shown.
    shown: str | None = None
    #: `plan` approves only the planning, and `approve` the plan that came of it.
    verb: Literal["start", "plan", "approve"] = "start"


@dataclass(frozen=True)
class ApprovedPlan:
    #: The plan counts for as long as this comment stands.
    approval: Approval
    text: str
    #: If it has several steps: the sub-issues so far, when a run took on the rest, and why GitHub will not have them.
    made: tuple[int, ...] = ()
    claimed_at: datetime | None = None
    refusal: str | None = None
    #: When the run with that claim failed.
    failed_at: datetime | None = None


@dataclass(frozen=True)
class StartInstruction:
    """The text of `/agent start` or `/agent retry`, or a text that a round of an earlier attempt had."""

    by: str
    text: str
    #: Set if it stands in a comment on the issue, whose edits it then follows.
    comment_id: int | None = None
    #: What the agent had asked.
    question: str | None = None


@dataclass(frozen=True)
class Ending:
    """Why the last attempt ended, and its agent's last words."""

    message: str
    words: str | None = None


@dataclass(frozen=True)
class Place:
    """Where an approved issue stood in the queue when its approval was acknowledged, and what it waited for."""

    number: int
    of: int
    at: datetime
    gate: str


@dataclass(frozen=True)
class NextStart:
    #: The latest that a command gave.
    approval: Approval | None = None
    plan: ApprovedPlan | None = None
    #: The sub-issues that were made from the plan which that approved. It covers them, though they came after it.
    planned_steps: tuple[int, ...] = ()
    instructions: tuple[StartInstruction, ...] = ()
    last_ending: Ending | None = None
    place: Place | None = None
    #: The last retry, and the lane that it asked for.
    retried_at: datetime | None = None
    retry_lane: str | None = None
    refusals: int = 0
    #: Accounts that refused it, oldest first. Other lanes are tried before them.
    refused_by: tuple[str, ...] = ()
