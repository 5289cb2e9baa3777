"""What every lane reports, in words that belong to no provider."""

import json
import re
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Literal

from agent_dispatch.core.session.marker import Marker


class SessionState(StrEnum):
    """The policy names these states. Each adapter maps its provider's onto them."""

    QUEUED = "QUEUED"
    PLANNING = "PLANNING"
    IN_PROGRESS = "IN_PROGRESS"
    AWAITING_PLAN_APPROVAL = "AWAITING_PLAN_APPROVAL"
    AWAITING_USER_FEEDBACK = "AWAITING_USER_FEEDBACK"
    PAUSED = "PAUSED"
    FAILED = "FAILED"
    COMPLETED = "COMPLETED"
    STATE_UNSPECIFIED = "STATE_UNSPECIFIED"


WORKING = (SessionState.QUEUED, SessionState.PLANNING, SessionState.IN_PROGRESS)
OVER = (SessionState.COMPLETED, SessionState.FAILED)


def is_question(words: str) -> bool:
    return words.lstrip("*_# ").upper().startswith("QUESTION") or re.search(r"\?(?!\w)", words) is not None


@dataclass(frozen=True)
class Capabilities:
    cancel: bool = False
    message: bool = False
    #: The provider has one of its own.
    plan_approval: bool = False
    #: It passes on the agent's last message, which is where a plan comes from.
    last_words: bool = True
    #: A repeated create with the same marker makes no second session, so a lost one may be sent again.
    deduplicated_create: bool = False
    #: `Session.updated_at` moves while the agent works. Without this, a stall is judged by age.
    progress: bool = False
    #: The unit of `Session.spend`, where the provider reports any.
    cost_unit: str | None = None
    #: A lane can choose a model for each tier.
    model: bool = False
    #: Listings promise the newest session first. The order is still verified as it is read.
    newest_first: bool = True
    #: Listings cover one repository and not the whole account.
    lists_per_repository: bool = False
    #: A listing says as much of a completed session as a read by id.
    lists_in_full: bool = False
    #: A round is a new session on the same branch, and not a further turn of the same one.
    session_per_round: bool = False
    #: What runs the agent may publish its work, and then tells it so. The prompt says only where the work belongs.
    publishes_work: bool = False
    #: A session that has done its work shows as waiting too, so only its words show that it has asked.
    idles_as_waiting: bool = False
    #: Whether it is handed screenshots' content, or only their ids because it fetches them from GitHub itself.
    screenshots: Literal["content", "ids"] | None = None
    max_prompt_characters: int = 200_000
    #: As it is sent, in JSON, where a character outside ASCII takes six bytes and an emoji twelve.
    max_prompt_bytes: int | None = None

    def excess(self, prompt: str) -> tuple[int, int, str] | None:
        """The prompt's length, the limit that it passes, and their unit."""
        for length, limit, unit in (
            (len(prompt), self.max_prompt_characters, "characters"),
            (len(json.dumps(prompt)), self.max_prompt_bytes, "bytes as JSON"),
        ):
            if limit and length > limit:
                return length, limit, unit
        return None


@dataclass(frozen=True)
class Session:
    id: str
    state: SessionState
    #: The agent may still do work. The adapter decides, and says yes to any state that it does not know.
    alive: bool
    url: str | None = None
    marker: Marker | None = None
    #: A listing could not tell whose session this is; only a read by id, perhaps a later one, can.
    marker_unknown: bool = False
    created_at: datetime | None = None
    updated_at: datetime | None = None
    pull_request_urls: tuple[str, ...] = ()
    #: Where to look for a pull request when the provider names none.
    branch: str | None = None
    #: The provider's own words: the plan or question that waits, its last message, or why it failed.
    note: str | None = None
    #: How to get the patch that it left, if it left one.
    patch_help: str | None = None
    #: None is unknown, which is not zero.
    spend: float | None = None
    title: str = ""
    #: Set once it has ended, where `Lane.result` can tell more. A session that runs and ends again has another.
    ending: str | None = None
    #: It had ended, and was run again.
    rerun: bool = False
    #: The round that it was made for, where each round has a session of its own.
    round: str | None = None
    #: Its latest turn, where only a new one shows that a round has arrived.
    turn: str | None = None
    #: It was sent a message, and is taken to be at work until its provider catches up.
    waking: bool = False
    #: Somebody stopped it, which says nothing against the lane. A session that ran out of time has failed.
    cancelled: bool = False
    #: Its process is gone, and it counts as alive until `Lane.recover` has ended it.
    interrupted: bool = False

    @property
    def is_working(self) -> bool:
        return self.alive and self.state in WORKING

    @property
    def holds_slot(self) -> bool:
        """A delivered session is over, whatever its state says."""
        return self.alive and not self.pull_request_urls
