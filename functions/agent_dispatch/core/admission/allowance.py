"""What counts against a lane's daily limits. With `max_daily_rounds`, starts and rounds cannot use up each other's."""

from dataclasses import dataclass
from datetime import datetime

from agent_dispatch.core.policy.dispatch import LanePolicy
from agent_dispatch.core.reasons import Condition, Reason
from agent_dispatch.core.spend.record import LaunchKind, SpendEntry


@dataclass(frozen=True)
class Allowance:
    limit: int | None
    #: The one that it counts. None where rounds count as starts.
    kind: LaunchKind | None

    @staticmethod
    def of(lane: LanePolicy, kind: LaunchKind) -> "Allowance":
        if lane.max_daily_rounds is None:
            return Allowance(lane.max_daily_tasks, None)
        return Allowance(lane.max_daily_rounds if kind is LaunchKind.ROUND else lane.max_daily_tasks, kind)

    def counts(self, entry: SpendEntry) -> bool:
        return self.kind in (None, LaunchKind.START if entry.round is None else LaunchKind.ROUND)

    def is_used_up(self, used: int) -> bool:
        return self.limit is not None and used >= self.limit

    def closed(self, who: str, reason: Reason, used: int, until: datetime | None) -> Condition:
        what = "rounds" if self.kind is LaunchKind.ROUND else "starts"
        return Condition(reason, f"{who} has made {used} of {self.limit} {what} in 24 hours.", until)
