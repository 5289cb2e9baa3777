"""One thing that stands between a pull request and its merge. `blockers.py` lists them."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from agent_dispatch.core.reasons import Reason


class Party(StrEnum):
    AGENT = "agent"
    PERSON = "person"
    GITHUB = "github"


@dataclass(frozen=True)
class Blocker:
    reason: Reason
    #: What is wrong, and then what happens or what to do.
    message: str
    acts_next: Party
    #: Set while it is expected to go away by itself: when it is judged again at the latest.
    until: datetime | None = None
