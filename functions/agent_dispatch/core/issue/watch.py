"""How often reconciliation visits an issue. An event or a listing can still ask for a look at any time."""

from typing import Literal

from agent_dispatch.core.attempt.record import IN_FLIGHT, Attempt, AttemptState
from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.parent.record import Parent, ParentKind
from agent_dispatch.core.reasons import Reason, Trait
from agent_dispatch.core.session.observed import WORKING
from agent_dispatch.core.session.record import SessionPhase
from agent_dispatch.core.spend.record import EntryState

#: Each time; less often; in its daily pass.
Watch = Literal["active", "review", "resting"]


def watch_of(record: IssueRecord) -> Watch | None:
    """None once nothing can happen to it that a listing would not show."""
    attempt = record.current_attempt
    if _is_owed_something(record):
        return "active"
    if attempt and _expects_news_soon(record, attempt):
        return "active"
    if record.as_parent and record.as_parent.is_followed:
        return "active" if _may_get_no_report(record, record.as_parent) else "review"
    if record.as_step and record.as_step.kind is ParentKind.UNSERVED and _awaits_its_turn(record):
        return "review"
    if attempt and attempt.state in IN_FLIGHT:
        return "review"
    if record.sessions.searches:  # The session of an old or a refused start may yet turn up.
        return "review"
    if _is_still_costing(record):
        return "review"
    return "resting" if _may_change_unseen(record) else None


def _may_get_no_report(record: IssueRecord, parent: Parent) -> bool:
    """A call may have been lost, or all its steps wait for blockers, whose closing only a read shows."""
    if any(step.called_at for step in parent.steps):
        return True
    return record.why.reason is Reason.STEPS_UNDER_WAY and not any(step.state.is_moving for step in parent.steps)


def _awaits_its_turn(record: IssueRecord) -> bool:
    """It is a step with an approval of its own."""
    is_approved = record.as_step is not None and record.as_step.approvals.own is not None
    return is_approved and record.why.reason.has(Trait.AWAITS_TURN)


def _is_owed_something(record: IssueRecord) -> bool:
    if record.view.pending or record.request or record.replies:
        return True
    if record.unconfirmed:
        return True
    if record.cooldown and record.queue:  # Only a look at the lane that refused it lets it start again.
        return True
    return bool(record.sessions.others) and not record.open  # Closing an issue stops all its sessions.


def _expects_news_soon(record: IssueRecord, attempt: Attempt) -> bool:
    if attempt.follow_up.live or attempt.tracking.phase is SessionPhase.STOPPING:
        return True
    if attempt.followed_pull.poll_soon and record.holds_review:
        return True
    if attempt.is_quarantined:
        return attempt.tracking.phase is SessionPhase.WORKING
    if attempt.state is AttemptState.IN_REVIEW or attempt.why.reason is Reason.USAGE_LIMIT:
        return False
    return attempt.state in IN_FLIGHT


def _is_still_costing(record: IssueRecord) -> bool:
    """A session that could not be stopped is read until it has its final cost."""
    if any(entry.state is EntryState.BESIDE for entry in record.spend):
        return True
    attempt = record.current_attempt
    if attempt is None or attempt.session is None or record.open:
        return False
    return attempt.tracking.phase is SessionPhase.WORKING and attempt.session.state in WORKING


def _may_change_unseen(record: IssueRecord) -> bool:
    if record.backoffs or record.holds_review or _awaits_its_turn(record):
        return True
    if attempt := record.current_attempt:
        return attempt.is_quarantined
    return record.open and bool(record.sessions.known)  # A session from before a retry can wake.
