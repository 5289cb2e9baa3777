"""What the store remembers about an attempt's session."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from agent_dispatch.core.model.result import Fault, Outcome, ReportedProof
from agent_dispatch.core.session.observed import SessionState


class SessionPhase(StrEnum):
    """Where an attempt stands with its session, whatever its own state. `transitions.py` has the moves."""

    #: None is known yet, and each sync looks for it.
    SOUGHT = "sought"
    #: None was found within an hour, so it is looked for less often.
    LOST = "lost"
    WORKING = "working"
    #: Alive, and silent or unreadable for a day.
    SILENT = "silent"
    #: It was told to stop, and has not yet been seen to.
    STOPPING = "stopping"
    #: Both: it is told to stop whenever it is read, and is read as seldom as a silent one.
    UNRESPONSIVE = "unresponsive"
    ENDED = "ended"


UNKNOWN = (SessionPhase.SOUGHT, SessionPhase.LOST)
TOLD_TO_STOP = (SessionPhase.STOPPING, SessionPhase.UNRESPONSIVE)
ALIVE = (SessionPhase.WORKING, SessionPhase.SILENT, *TOLD_TO_STOP)


@dataclass(frozen=True)
class SessionRef:
    id: str
    url: str | None
    #: As its provider last showed it.
    state: SessionState


@dataclass(frozen=True)
class SessionTracking:
    phase: SessionPhase = SessionPhase.SOUGHT
    session: SessionRef | None = None
    #: Its lane can pass on `/agent reply`.
    takes_replies: bool = True
    #: When a person asked it to go on, and when it was seen alive after its end. Stalls are timed from these.
    resumed_at: datetime | None = None
    revived_at: datetime | None = None
    #: When it was first seen finished, or first could not be read.
    finished_at: datetime | None = None
    unreadable_since: datetime | None = None

    def __post_init__(self) -> None:
        if (self.session is None) != (self.phase in UNKNOWN):
            raise ValueError(f"The phase {self.phase} does not fit the session {self.session}.")


@dataclass(frozen=True)
class AgentReport:
    """What the agent or its provider last said."""

    #: Their own words: the plan or question that waits, or why it failed.
    note: str | None = None
    #: What those said to each review thread, by its id.
    answers: dict[str, str] = field(default_factory=dict)
    outcome: Outcome | None = None
    fault: Fault | None = None
    #: When the limit of `usage_limit` resets, if that can be believed.
    resets_at: datetime | None = None
    #: Of the latest work that was published. None until a result has been read.
    proof: ReportedProof | None = None
    #: The `Session.ending` whose result has been read.
    ending: str | None = None
