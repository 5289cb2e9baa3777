"""The ledger: one entry for each session or round. Every budget, and every cost that is shown, adds these up."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum

from agent_dispatch.core.attempt.record import LaneRef
from agent_dispatch.core.model.stored import Stored


def month_of(moment: datetime) -> datetime:
    # Firestore's own kind of time cannot be written back after `replace`.
    return datetime(*moment.utctimetuple()[:2], 1, tzinfo=UTC)


class LaunchKind(StrEnum):
    """What an agent is sent: an issue's start, or a round on work that it has begun."""

    START = "start"
    ROUND = "round"


class EntryState(StrEnum):
    #: It may still cost more, so budgets count it as at least its lane's estimate.
    AT_WORK = "at_work"
    #: The same, for a session that the issue's attempt does not follow.
    BESIDE = "beside"
    #: A session that is woken goes back to work.
    ENDED = "ended"


@dataclass(frozen=True)
class Charge:
    at: datetime
    amount: float


@dataclass(frozen=True)
class SpendEntry:
    attempt_id: str
    #: None for the attempt's start.
    round: str | None
    lane: LaneRef
    began_at: datetime
    #: When it counted as a start against the daily limits. None if it was refused or never sent.
    started_at: datetime | None
    state: EntryState
    #: Where rounds continue one session, their entries share it.
    session_id: str | None = None
    #: None is unknown, which is not zero.
    amount: float | None = None
    unit: str | None = None
    tokens: int | None = None
    #: When `amount` was incurred, oldest first: by the hour, and after two days by the month.
    charges: tuple[Charge, ...] = ()
    #: The amount and tokens that its last result added.
    last_figures: str | None = None
    #: The `Session.ending` whose result has been entered.
    ending: str | None = None
    #: What earlier attempts have counted of its session's running total.
    carried: float = 0

    @property
    def key(self) -> tuple[str, str | None]:
        return self.attempt_id, self.round

    @property
    def is_at_work(self) -> bool:
        return self.state is not EntryState.ENDED

    @property
    def at_work_since(self) -> datetime | None:
        return (self.started_at or self.began_at) if self.is_at_work else None

    @property
    def is_unpriced(self) -> bool:
        """It started, and has reported no cost."""
        return self.started_at is not None and self.amount is None

    @property
    def ended_unpriced(self) -> bool:
        return self.is_unpriced and not self.is_at_work

    @property
    def is_void(self) -> bool:
        """It was rolled back, and counts for nothing."""
        return self.started_at is None and not self.is_at_work and self.amount is None

    @property
    def charged_month(self) -> datetime:
        """The month in which it last cost something."""
        return month_of(self.charges[-1].at if self.charges else self.began_at)

    def started_after(self, moment: datetime) -> bool:
        return self.started_at is not None and self.started_at > moment

    def spent_after(self, moment: datetime) -> float:
        if self.started_after(moment):
            return self.amount or 0
        return math.fsum(charge.amount for charge in self.charges if charge.at > moment)

    def spent_in(self, month: datetime) -> float:
        return math.fsum(charge.amount for charge in self.charges if month_of(charge.at) == month)


@dataclass(frozen=True)
class Cost:
    """What some entries of one lane add up to."""

    #: None if none of them has reported one.
    amount: float | None = None
    unit: str | None = None
    tokens: int | None = None
    #: How many ended with no cost reported, so that `amount` leaves them out.
    unpriced: int = 0

    @staticmethod
    def of(entries: Iterable[SpendEntry]) -> "Cost":
        entries = list(entries)
        amounts = [entry.amount for entry in entries if entry.amount is not None]
        tokens = [entry.tokens for entry in entries if entry.tokens is not None]
        return Cost(
            amount=round(math.fsum(amounts), 9) if amounts else None,
            unit=next((entry.unit for entry in entries if entry.unit), None),
            tokens=sum(tokens) if tokens else None,
            unpriced=sum(entry.ended_unpriced for entry in entries),
        )


@dataclass(frozen=True)
class SpendRecord(Stored):
    """An entry as it last stood. It is kept whatever becomes of its attempt."""

    repository_id: int
    repository: str
    number: int
    entry: SpendEntry
