"""What a sync returns, and what later steps ask of several."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from agent_dispatch.core.issue.observed import Issue
from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.session.on_session import SessionObservation
from agent_dispatch.core.spend.budgets import at_work_since


@dataclass(frozen=True)
class IssueSnapshot:
    """An issue and its record, in step with each other at one moment."""

    record: IssueRecord
    issue: Issue | None
    at: datetime
    #: The record as it was found.
    before: IssueRecord
    #: What the lanes and its pull request showed, if they were asked.
    session: SessionObservation | None = None


def queued(snapshots: Iterable[IssueSnapshot]) -> dict[int, IssueSnapshot]:
    """The latest snapshot of each issue, where that has it in the queue."""
    latest = {snapshot.record.number: snapshot for snapshot in snapshots}
    return {number: snapshot for number, snapshot in latest.items() if snapshot.record.queue}


def made_room(snapshots: Iterable[IssueSnapshot]) -> bool:
    """A review slot was freed, or an issue went back to the queue."""
    return any(_made_room(snapshot.before, snapshot.record) for snapshot in snapshots)


def _made_room(before: IssueRecord, after: IssueRecord) -> bool:
    if before.holds_review and not after.holds_review:
        return True
    was_kept_out = before.current_attempt or before.cooldown
    return bool(was_kept_out and after.queue and not after.cooldown)


def settled_spend(snapshots: Iterable[IssueSnapshot]) -> bool:
    """An attempt's figure has arrived or its work has ended, so that it may count as less than it did."""
    return any(
        before and after and not at_work_since(after) and (at_work_since(before) or before.spend != after.spend)
        for before, after in ((snapshot.before.attempt, snapshot.record.attempt) for snapshot in snapshots)
    )


def freed_lanes(snapshots: Iterable[IssueSnapshot]) -> set[str]:
    """The accounts on which a slot that was held for a start came to nothing."""
    freed = set()
    for snapshot in snapshots:
        held_on, after = snapshot.before.holds_lane, snapshot.record
        got_a_session = after.attempt and after.attempt.session
        if held_on and not after.holds_lane and not got_a_session:
            freed.add(held_on)
    return freed
