"""What a sync returns, and what later steps ask of several."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from agent_dispatch.core.issue.observed import Issue
from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.session.on_session import SessionObservation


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
    """An entry's figure has arrived or its work has ended, so that it may count as less than it did."""
    changed = (each.record for each in snapshots if each.before.spend and each.record.spend != each.before.spend)
    return any(not any(entry.is_at_work for entry in record.spend) for record in changed)


def freed_lanes(snapshots: Iterable[IssueSnapshot]) -> set[str]:
    """The accounts on which a slot that was held for a start came to nothing."""
    freed = set()
    for snapshot in snapshots:
        held_on, after = snapshot.before.holds_lane, snapshot.record
        got_a_session = after.attempt and after.attempt.session
        if held_on and not after.holds_lane and not got_a_session:
            freed.add(held_on)
    return freed
