"""What the store remembers about the dispatcher itself: one document for the whole deployment."""

from dataclasses import dataclass
from datetime import datetime

from agent_dispatch.core.model.stored import Stored
from agent_dispatch.core.reasons import Condition, Reason

#: Three of the slowest schedule's sweeps, and longer than GitHub's rate limit can defer them.
SILENCE_MINUTES = 90
#: The scope of an incident that stops every repository.
CREDENTIALS = "credentials"
#: Of the one that stands for the repositories whose sweeps fail, past those that are named.
FURTHER_SWEEPS = "further sweeps"
#: Of a reconciliation that nothing runs.
FOLLOWING = "following"


def sweep_scope(served_as: str) -> str:
    return f"sweep:{served_as.lower()}"


@dataclass(frozen=True)
class Incident:
    """Something that stops more than one issue, and that a person must mend."""

    #: What ends it: `credentials`, `sweep:NAME`, `repository:ID`, `lane:ACCOUNT`, `schedule`, or a scope above.
    scope: str
    subject: str
    reason: Reason
    message: str
    since: datetime
    told: bool = False
    #: Set where no run would see it end.
    lapses_at: datetime | None = None

    @property
    def key(self) -> tuple[str, str, Reason]:
        return self.scope, self.subject, self.reason


@dataclass(frozen=True)
class Failure:
    at: datetime
    why: Condition


@dataclass(frozen=True)
class Heartbeat(Stored):
    #: The last good sweep, and the last that a schedule or a person asked for. Each may lag by ten minutes.
    swept_at: datetime | None = None
    scheduled_at: datetime | None = None
    #: With no scheduled sweep for this long, it has stopped.
    silence_minutes: float = SILENCE_MINUTES
    #: When `serve` was told to stop.
    stopped_at: datetime | None = None
    incidents: tuple[Incident, ...] = ()
    #: A sweep that ran and could not finish, which shows that they have not stopped. It may lag by ten minutes.
    failed_sweep: Failure | None = None
    #: By when the next reconciliation must have begun.
    reconcile_by: datetime | None = None

    def within(self, scope: str) -> list[Incident]:
        return [incident for incident in self.incidents if incident.scope == scope]


@dataclass
class Remembered:
    """The heartbeat as one process last read it, which spares most runs the read."""

    heartbeat: Heartbeat = Heartbeat()
    #: On the monotonic clock.
    read_at: float | None = None
    #: The store cannot hold news of its own failure.
    store_failure: Failure | None = None
