"""What people ask of an issue: `/agent` commands, and taking off the attention or completion label."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from agent_dispatch.core.attempt.record import IN_FLIGHT, Attempt
from agent_dispatch.core.issue import commands
from agent_dispatch.core.issue.approval import is_maintainer, may_approve
from agent_dispatch.core.issue.next_start import MAX_INSTRUCTION_CHARACTERS, START_GRACE, Approval
from agent_dispatch.core.issue.observed import Actor, Comment, Issue, LabelEvent, Rights
from agent_dispatch.core.issue.record import LABEL_REMOVAL_DOUBT, STARTING, Command, IssueRecord, TypedIn
from agent_dispatch.core.policy.dispatch import Policy
from agent_dispatch.core.pull_request.observed import PullStatus
from agent_dispatch.core.pull_request.record import FollowedPull
from agent_dispatch.core.render.labels import flag_label
from agent_dispatch.core.text.sanitize import WITHHELD

_SPENDING = (*STARTING, "approve", "reply", "revise", "retry")
_EDITED = "Nothing was done or sent: someone else edited its comment before it was read. Write it in a new comment."
_TIMELINE_LAG = timedelta(minutes=2)


def parse(comment: Comment, lanes: Sequence[str] = ()) -> Command | None:
    """One that someone else edited before it was read is not carried out. It is answered if that loses something."""
    command = commands.read(comment, lanes)
    if command is None:
        return None
    words = commands.words_for_the_agent(command)
    if comment.edited_by_another:
        return _refused(command, _EDITED) if words or command.verb in STARTING else None
    if command.verb in (*STARTING, "retry") and words == WITHHELD:
        return _refused(command, "Nothing was done: its Markdown is too intricate to check. Write it more plainly.")
    if command.verb in (*STARTING, "retry") and len(words) > MAX_INSTRUCTION_CHARACTERS:
        return _refused(command, f"Nothing was done: its text passes {MAX_INSTRUCTION_CHARACTERS:,} characters.")
    return command


def _refused(command: Command, objection: str) -> Command:
    return replace(command, objection=objection, argument="", text="")


def _heeded_from(record: IssueRecord, since: datetime) -> datetime:
    """`run` may have begun its attempt before the repository was served, and its commands were nobody else's."""
    attempt = record.current_attempt
    return min(since, attempt.began_at.replace(microsecond=0)) if attempt and attempt.grounds.by_run else since


def _unread_commands(
    record: IssueRecord, issue: Issue, since: datetime, lanes: Sequence[str] = ()
) -> list[tuple[Actor, Command]]:
    since = _heeded_from(record, since)

    def counts(comment: Comment) -> bool:
        if issue.was_elsewhere(comment.at) or comment.at < since - START_GRACE:
            return False
        if comment.at >= since:
            return True
        later = (each for each in issue.comments if each.id > comment.id and each.at < since)
        return commands.verb_of(comment) in STARTING and "cancel" not in map(commands.verb_of, later)

    written = (*issue.earlier_commands, *issue.comments)
    unread = (comment for comment in written if comment.id > record.inbox.last_command_id and counts(comment))
    return [(comment.author, command) for comment in unread if (command := parse(comment, lanes))]


def unread_starts(record: IssueRecord, issue: Issue, since: datetime) -> list[Approval]:
    unread = _unread_commands(record, issue, since)
    return [_approval(who, what) for who, what in unread if what.verb in STARTING]


def _approval(who: Actor, command: Command) -> Approval:
    return Approval(who, command.at, command.comment_id, verb="plan" if command.verb == "plan" else "start")


def _may_command(who: Actor, command: Command, record: IssueRecord, issue: Issue, policy: Policy) -> bool:
    """Whoever may start work may cancel it. On the automatic route, that is also the issue's author."""
    if command.verb in STARTING:
        return may_approve(who, issue, policy)
    attempt = record.current_attempt
    its_author = attempt is not None and not attempt.grounds.approved and Actor(attempt.grounds.approver or "") == who
    may_cancel = command.verb == "cancel" and (its_author or is_maintainer(who, issue, policy))
    return may_cancel or issue.has_rights(who, Rights.WRITE)


def _heard(who: Actor, command: Command, record: IssueRecord, issue: Issue, policy: Policy) -> Command | None:
    """The command as it is taken, if it is. A maintainer who lacks the right is told, if words would be lost."""
    if command.verb in _SPENDING and (why := issue.objection_to(who)):
        return _refused(command, f"Nothing was done or sent. {why.message}")
    if not _may_command(who, command, record, issue, policy):
        loses_words = commands.words_for_the_agent(command) or command.verb in STARTING
        needs = "may approve work" if command.verb in STARTING else "has write access"
        refusal = _refused(command, f"Nothing was done or sent: that takes someone who {needs}.")
        return refusal if loses_words and issue.has_rights(who, Rights.TRIAGE) else None
    if command.verb in STARTING and command.typed_in != "issue":
        return _refused(command, "Nothing was done. On a pull request, write `/agent revise TEXT`.")
    if command.verb in STARTING and not issue.open:
        return _refused(command, "The issue is closed. Reopen it, and repeat the command.")
    if command.verb == "plan" and issue.sub_issue_count:
        return _refused(command, "Nothing was done: it has sub-issues, so it goes to no agent. Ask on one of those.")
    if command.verb == "plan" and record.current_attempt and record.current_attempt.state in IN_FLIGHT:
        return _refused(command, "Nothing was done: an agent has it already. Ask once that attempt has ended.")
    return command


def _missing_flag(record: IssueRecord, issue: Issue, policy: Policy) -> str | None:
    """The label that we put on an open issue, if it is no longer there."""
    if not issue.open or record.view.flagged_at is None:
        return None
    label = flag_label(record, policy)
    return label if label is not None and label not in issue.labels else None


def _removal_shown(record: IssueRecord, issue: Issue, label: str) -> LabelEvent | None:
    event, flagged_at = issue.last_event(label), record.view.flagged_at
    if event is None or event.added or flagged_at is None:
        return None
    return event if event.at >= flagged_at else None


def _label_removal(record: IssueRecord, issue: Issue, policy: Policy, now: datetime) -> LabelEvent | None:
    """A removal of our label that is newer than the label, is not our own, and has not been acted on."""
    label = _missing_flag(record, issue, policy)
    if label is None:
        return None
    if any(now - begun < LABEL_REMOVAL_DOUBT for begun in record.view.pending_label_removals):
        return None
    event = _removal_shown(record, issue, label)
    return event if event and event.id != record.view.spent_event_id else None


def awaits_timeline(record: IssueRecord, issue: Issue, policy: Policy) -> bool:
    """Our label has just gone and GitHub does not yet show who took it. Putting it back would hide a request."""
    label = _missing_flag(record, issue, policy)
    if label is None or _removal_shown(record, issue, label):
        return False
    return issue.read_at - issue.updated_at < _TIMELINE_LAG


def people_asking(record: IssueRecord, issue: Issue, policy: Policy, since: datetime, now: datetime) -> list[Actor]:
    event = _label_removal(record, issue, policy, now)
    return [author for author, _ in _unread_commands(record, issue, since)] + ([event.actor] if event else [])


def accept(record: IssueRecord, issue: Issue, policy: Policy, since: datetime, now: datetime) -> IssueRecord:
    """Takes the next request into the record. The same write consumes it, so it is carried out once."""
    event = _label_removal(record, issue, policy, now)
    if record.request is None and event and issue.has_rights(event.actor, Rights.TRIAGE):
        view = replace(record.view, spent_event_id=event.id)
        command = Command("release", event.actor.login, now)
        if why := issue.objection_to(event.actor):
            command = _refused(command, f"Nothing starts, and the label is put back. {why.message}")
        return replace(record, view=view).with_inbox(command=command)
    written = _unread_commands(record, issue, since, policy.lane_names)
    unread = [(who, what, _heard(who, what, record, issue, policy)) for who, what in written]
    # Commands are taken in order, so one that ends the wait must not be stuck behind one that does not.
    free = record.request is None or any(taken and gives_way(record, taken) for _, _, taken in unread)
    for who, command, taken in unread:
        if taken and not free:
            break
        # Someone else's command is consumed too, so that it does not come to life if they gain access later.
        record = record.with_inbox(last_command_id=command.comment_id or 0)
        if taken and taken.verb in STARTING and not taken.objection:
            record = record.with_next_start(approval=_approval(who, taken))
        if taken and taken.verb == "plan" and not taken.objection:
            record = record.with_next_start(plan=None)
        if taken:
            return record.with_inbox(command=replace(taken, at=now))
    return record


def unread_on_pull_request(
    record: IssueRecord, pull: PullStatus, since: datetime, lanes: Sequence[str] = ()
) -> list[tuple[Actor, Command]]:
    """In its comments, its reviews and their threads, oldest first."""
    followed = record.attempt.followed_pull if record.attempt else FollowedPull()
    since = _heeded_from(record, since)
    since = max(since, followed.commands_since or since)

    def is_unread(comment: Comment, place: TypedIn) -> bool:
        if place == "pull_request":
            return comment.id > followed.last_command_id
        return comment.at >= (followed.review_commands_at or since) and comment.id not in followed.review_command_ids

    written: list[tuple[Comment, TypedIn, int | None]] = [(each, "pull_request", None) for each in pull.comments]
    written += ((each, "review", None) for each in pull.review_bodies)
    written += ((each, "thread", thread.id) for thread in pull.threads for each in thread.comments)
    found = []
    for comment, place, thread_id in sorted(written if pull.state == "open" else (), key=lambda each: each[0].at):
        if comment.at >= since and is_unread(comment, place) and (command := parse(comment, lanes)):
            found.append((comment.author, replace(command, typed_in=place, thread_id=thread_id)))
    return found


def _having_read(attempt: Attempt, command: Command) -> Attempt:
    followed = attempt.followed_pull
    if command.typed_in == "pull_request":
        return attempt.with_followed_pull(last_command_id=command.comment_id)
    beside = followed.review_command_ids if command.at == followed.review_commands_at else ()
    return attempt.with_followed_pull(review_commands_at=command.at, review_command_ids=(*beside, command.comment_id))


def accept_on_pull_request(
    record: IssueRecord, issue: Issue, pull: PullStatus, policy: Policy, since: datetime, now: datetime
) -> IssueRecord:
    """As `accept`."""
    attempt = record.current_attempt
    if attempt is None or record.request:
        return record
    for who, command in unread_on_pull_request(record, pull, since, policy.lane_names):
        attempt = _having_read(attempt, command)
        record = replace(record, attempt=attempt)
        if taken := _heard(who, command, record, issue, policy):
            return record.with_inbox(command=replace(taken, at=now))
    return record


def gives_way(record: IssueRecord, newer: Command) -> bool:
    """A retry that waits for a session to stop is replaced by a newer retry or by a cancel."""
    waits = record.inbox.command is not None and record.inbox.command.verb in ("retry", "release")
    return waits and newer.verb in ("retry", "cancel") and not newer.objection


def has_unread(record: IssueRecord, issue: Issue, since: datetime, pull: PullStatus | None = None) -> bool:
    on_pull = pull and record.current_attempt and unread_on_pull_request(record, pull, since)
    return record.request is None and bool(_unread_commands(record, issue, since) or on_pull)
