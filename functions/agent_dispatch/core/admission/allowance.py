"""What counts against a lane's daily limits. With `max_daily_rounds`, starts and rounds cannot use up each other's."""

from dataclasses import dataclass
from datetime import datetime

from agent_dispatch.core.policy.dispatch import LanePolicy
from agent_dispatch.core.reasons import Condition, Reason
from agent_dispatch.core.spend.record import SpendEntry


@dataclass(frozen=True)
class Allowance:
    limit: int | None
    #: Whether it counts only rounds, or only starts. None where rounds count as starts.
    is_round: bool | None

    @staticmethod
    def of(lane: LanePolicy, *, for_round: bool) -> "Allowance":
        if lane.max_daily_rounds is None:
            return Allowance(lane.max_daily_tasks, None)
        return Allowance(lane.max_daily_rounds if for_round else lane.max_daily_tasks, for_round)

    def counts(self, entry: SpendEntry) -> bool:
        return self.is_round in (None, entry.round is not None)

    def is_used_up(self, used: int) -> bool:
        return self.limit is not None and used >= self.limit

    def closed(self, who: str, reason: Reason, used: int, until: datetime | None) -> Condition:
        what = "rounds" if self.is_round else "starts"
        return Condition(reason, f"{who} has made {used} of {self.limit} {what} in 24 hours.", until)
