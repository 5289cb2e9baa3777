"""What a restore does to a record. Anything may have happened since the backup, so what could act twice is reset."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from agent_dispatch.core.attempt.on_start import SEARCH_UNCONFIRMED_FOR
from agent_dispatch.core.attempt.record import AttemptState, LaneRef
from agent_dispatch.core.attempt.transitions import Trigger, move
from agent_dispatch.core.issue import on_command
from agent_dispatch.core.issue.record import IssueRecord, PendingCreate, PublishedState
from agent_dispatch.core.model.repository_record import IssueScan, RepositoryRecord
from agent_dispatch.core.reasons import Condition, Reason

#: Stands for the attempts, unknown to the backup, that may have been made since.
_LATER_ATTEMPT = "restored"
_MAY_BE_SENT = Condition(Reason.CREATE_UNCONFIRMED, "It was being started when the backup was made. It keeps its slot.")
_DROPPED = "The store was restored from a backup, so this is not carried out now. Ask again if it is still needed."


def revive_repository(record: RepositoryRecord, now: datetime) -> RepositoryRecord:
    # GitHub's times have no fraction, so a command from this very second may have been carried out too.
    since = now.replace(microsecond=0) + timedelta(seconds=1)
    return replace(record, commands_since=since, fingerprint=None, scan=IssueScan()).with_admission(accounts_in_use=())


def revive_issue(record: IssueRecord, lanes: Sequence[LaneRef], now: datetime) -> IssueRecord:
    # Without `clearing`, a state label is a later attempt's and is imported. Without `flagged_at`, a removal that
    # has been acted on is no request, and the label is put back.
    view = record.view
    kept = PublishedState(view.pending, spent_event_id=view.spent_event_id, comment_id=view.comment_id, told=view.told)
    record = replace(record, view=kept, digest=None)
    if record.as_step:  # Its parent may have been copied before its last report.
        record = replace(record, as_step=replace(record.as_step, reported=None))
    if record.request:
        record = on_command.answer(record, _DROPPED, now)
    if not record.open:
        return record
    if record.current_attempt:  # It has forgotten any rounds since.
        forgetful = record.current_attempt.following(automatic=False, due=(), due_at=None, instructions=())
        record = replace(record, attempt=forgetful.with_followed_pull(fingerprint=None))
    attempt, until = record.current_attempt, now + SEARCH_UNCONFIRMED_FOR
    searches = [replace(s, until=until) for s in record.sessions.searches if s.attempt_id != _LATER_ATTEMPT]
    if attempt and attempt.lane:
        if attempt.state is AttemptState.RESERVED:  # Left as it is, it would expire as never sent, and start again.
            record = record.with_attempt(move(attempt, Trigger.RESTORED, _MAY_BE_SENT, now))
            searches.append(PendingCreate(attempt.lane, attempt.id, attempt.began_at, until))
        # It may have been retried on any lane. As after a refusal, a lane with no list at all has no session.
        searches += (PendingCreate(lane, _LATER_ATTEMPT, now, until, refused=True) for lane in lanes)
    unsettled = attempt or record.queue or record.held_by_label
    return replace(record, todo="look" if unsettled else record.todo).with_sessions(searches=tuple(searches))
