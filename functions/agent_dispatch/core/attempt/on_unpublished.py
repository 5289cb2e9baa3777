"""Work that was finished and could not be published. A retry publishes it, and does not pay the agent again."""

from dataclasses import replace
from datetime import datetime

from agent_dispatch.core.attempt.record import Attempt
from agent_dispatch.core.attempt.transitions import Phase, Trigger, move, phase_of
from agent_dispatch.core.issue.record import Command, IssueRecord, Message
from agent_dispatch.core.pull_request import on_round
from agent_dispatch.core.reasons import Condition, Reason

NOT_PUBLISHED = Condition(Reason.NOT_PUBLISHED, "The agent finished, and its work is kept but could not be published.")
PUBLISHING = Condition(Reason.RESUMED, "The kept work is being published. The agent does not run again.")


def has_kept_work(attempt: Attempt) -> bool:
    """A round's work fits only the commit that it was given."""
    was = attempt.follow_up
    if attempt.fault != "not_published" or attempt.is_alive or was.live or was.due:
        return False
    if phase_of(attempt) is Phase.NEEDS_ATTENTION:
        return attempt.why.reason is Reason.NOT_PUBLISHED
    if phase_of(attempt) is not Phase.IN_REVIEW or not (attempt.own_pull_request and was.rounds):
        return False
    return was.rounds[-1].state == "unpublished" and was.rounds[-1].head == was.head


def publish(record: IssueRecord, attempt: Attempt, command: Command, now: datetime) -> IssueRecord:
    """Moves the retry to the outbox, for the caller to send once."""
    if not attempt.pull_requests:
        record = record.with_attempt(move(attempt, Trigger.UNFLAGGED, PUBLISHING, now))
    return replace(record, command=None).with_message(Message("publish", "", now, command.by, typed=command.typed))


def under_way(attempt: Attempt) -> Attempt:
    """Its result is read anew, whether or not the request arrived. The same figures are not counted again."""
    attempt = replace(attempt, ending=None, outcome=None, fault=None, note=None)
    if not attempt.pull_requests:
        return attempt
    return on_round.with_last(attempt, state="running").following(stopped=None)


def impossible(record: IssueRecord, message: Message) -> IssueRecord:
    """The retry is taken up again, and now starts afresh."""
    if record.sending != message or record.attempt is None:
        return record
    retry = Command("retry", message.by, message.at, typed=message.typed)
    record = record.with_attempt(replace(record.attempt, fault=None))
    return replace(record.without_messages(message), command=retry)


def has_round_to_repeat(attempt: Attempt) -> bool:
    was = attempt.follow_up
    unpublished = bool(was.rounds) and was.rounds[-1].state == "unpublished"
    return unpublished and attempt.own_pull_request is not None and not attempt.is_alive


def repeat_round(attempt: Attempt) -> Attempt:
    """Gives up the kept work. The round's causes are judged afresh."""
    was, last = attempt.follow_up, attempt.follow_up.rounds[-1]
    return on_round.with_last(replace(attempt, fault=None), state="unchanged").following(
        spent=tuple(cause for cause in was.spent if cause not in last.causes),
        automatic_sent=was.automatic_sent - last.is_counted,
        stopped=None,
    )
