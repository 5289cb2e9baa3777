"""What the store remembers of this dispatcher's claim to a repository."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum


class ClaimState(StrEnum):
    UNCLAIMED = "unclaimed"
    #: Only `run` has worked here, which claims single issues and never the repository.
    VISITED = "visited"
    HELD = "held"
    #: GitHub refused to create the label, so the repository is served without one.
    UNMARKED = "unmarked"
    #: The label names another dispatcher, which has been asked whether it still runs.
    ASKING = "asking"
    #: That one answered, or took over while this one was away.
    STOOD_DOWN = "stood_down"


@dataclass(frozen=True)
class Claim:
    state: ClaimState = ClaimState.UNCLAIMED
    #: The name under which it is held. A store that is moved brings it along, and so takes over at once.
    held_as: str | None = None
    asked_at: datetime | None = None
