"""One thing that stands between a pull request and its merge. `blockers.py` lists them."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

from agent_dispatch.core.reasons import Reason

#: A wait for a provider or a check that shows no progress for this long goes to a person.
_NO_PROGRESS = timedelta(hours=1)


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


def expected(reason: Reason, message: str, acts_next: Party, changed_at: datetime | None, now: datetime) -> Blocker:
    """One that should go away by itself. `changed_at` is when its pull request or its session last moved."""
    patience_ends = (changed_at or now) + _NO_PROGRESS
    if now >= patience_ends:
        return Blocker(reason, f"{message} Nothing has moved for an hour.", Party.PERSON)
    return Blocker(reason, message, acts_next, patience_ends)
