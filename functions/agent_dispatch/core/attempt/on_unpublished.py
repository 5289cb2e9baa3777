"""Work that was finished and could not be published. A retry publishes it, and does not pay the agent again."""

from datetime import datetime

from agent_dispatch.core.attempt.record import Attempt, AttemptState
from agent_dispatch.core.attempt.transitions import Trigger, move
from agent_dispatch.core.issue.record import Command, IssueRecord, Message
from agent_dispatch.core.pull_request.record import Round, RoundState
from agent_dispatch.core.pull_request.transitions import RoundTrigger, can_move_round, move_round
from agent_dispatch.core.reasons import Condition, Reason

NOT_PUBLISHED = Condition(Reason.NOT_PUBLISHED, "The agent finished, and its work is kept but could not be published.")
PUBLISHING = Condition(Reason.RESUMED, "The kept work is being published. The agent does not run again.")


def _unpublished_round(attempt: Attempt) -> Round | None:
    last = attempt.follow_up.last
    return last if last and last.state is RoundState.UNPUBLISHED and attempt.own_pull_request else None


def has_kept_work(attempt: Attempt) -> bool:
    """A round's work fits only the commit that it was given."""
    if attempt.report.fault != "not_published" or attempt.is_alive:
        return False
    if attempt.follow_up.live or attempt.follow_up.due:
        return False
    if attempt.state is AttemptState.NEEDS_ATTENTION:
        return attempt.why.reason is Reason.NOT_PUBLISHED
    unpublished = _unpublished_round(attempt) if attempt.state is AttemptState.IN_REVIEW else None
    return unpublished is not None and unpublished.head == attempt.followed_pull.head


def publish(record: IssueRecord, attempt: Attempt, command: Command, now: datetime) -> IssueRecord:
    """Moves the retry to the outbox, for the caller to send once."""
    if not attempt.pull_requests:
        record = record.with_attempt(move(attempt, Trigger.UNFLAGGED, PUBLISHING, now))
    return record.with_inbox(command=None).with_message(Message("publish", "", now, command.by, typed=command.typed))


def under_way(attempt: Attempt) -> Attempt:
    """Its result is read anew, whether or not the request arrived. The same figures are not counted again."""
    attempt = attempt.with_report(ending=None, outcome=None, fault=None, note=None)
    if not can_move_round(attempt, RoundTrigger.PUBLISHING):
        return attempt
    return move_round(attempt, RoundTrigger.PUBLISHING).following(stopped=None)


def impossible(record: IssueRecord, message: Message) -> IssueRecord:
    """The retry is taken up again, and now starts afresh."""
    if record.sending != message or record.attempt is None:
        return record
    retry = Command("retry", message.by, message.at, typed=message.typed)
    record = record.with_attempt(record.attempt.with_report(fault=None))
    return record.without_messages(message).with_inbox(command=retry)


def has_round_to_repeat(attempt: Attempt) -> bool:
    return _unpublished_round(attempt) is not None and not attempt.is_alive


def repeat_round(attempt: Attempt) -> Attempt:
    """Gives up the kept work. The round's causes are judged afresh."""
    follow_up, last = attempt.follow_up, attempt.follow_up.rounds[-1]
    attempt = move_round(attempt.with_report(fault=None), RoundTrigger.WORK_GIVEN_UP)
    return attempt.following(
        spent=tuple(cause for cause in follow_up.spent if cause not in last.causes),
        automatic_sent=follow_up.automatic_sent - last.is_counted,
        stopped=None,
    )
