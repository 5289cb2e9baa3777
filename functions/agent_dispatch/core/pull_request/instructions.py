"""The texts of `/agent revise` and `/agent reply`, from the command to the round that carries them."""

from collections.abc import Iterable
from dataclasses import replace

from agent_dispatch.core.attempt.record import Attempt
from agent_dispatch.core.issue import commands
from agent_dispatch.core.issue.next_start import MAX_INSTRUCTION_CHARACTERS
from agent_dispatch.core.issue.observed import Comment, Issue
from agent_dispatch.core.issue.record import Command
from agent_dispatch.core.policy.dispatch import FollowUpPolicy
from agent_dispatch.core.pull_request import causes, review_threads
from agent_dispatch.core.pull_request.observed import PullStatus
from agent_dispatch.core.pull_request.record import Instruction
from agent_dispatch.core.reasons import Reason
from agent_dispatch.core.text.sanitize import WITHHELD

_CONVERSATION_KEPT = 5
_QUESTION_CHARACTERS = 2000


def has_room_for(attempt: Attempt, command: Command) -> bool:
    kept = sum(len(each.text) for each in attempt.follow_up.open_instructions)
    return kept + len(command.argument) <= MAX_INSTRUCTION_CHARACTERS


def is_anything_open(attempt: Attempt, pull: PullStatus | None, rules: FollowUpPolicy | None) -> bool:
    """Whether `/agent revise` has something to send without any text."""
    if pull is None:
        return False
    rules = rules or FollowUpPolicy()
    if attempt.follow_up.open_instructions or any(review_threads.is_open(each, rules) for each in pull.threads):
        return True
    had = {*attempt.follow_up.spent, *causes.objections(pull)} - attempt.follow_up.unanswered
    return any(cause not in had for cause in causes.present(pull, rules))


def keep(attempt: Attempt, command: Command) -> Attempt:
    follow_up = attempt.follow_up
    has_asked = attempt.report.outcome == "question" or attempt.why.reason is Reason.AWAITING_REPLY
    question = attempt.report.note[:_QUESTION_CHARACTERS] if has_asked and attempt.report.note else None
    key = command.comment_id or int(command.at.timestamp())  # One from the command line has no comment.
    given = Instruction(f"command:{key}", command.by, command.argument, question)
    in_hand = {*(each.id for each in follow_up.open_instructions), *(follow_up.live.causes if follow_up.live else ())}
    done = [each for each in follow_up.instructions if each.id not in in_hand][-_CONVERSATION_KEPT:]
    kept = (each for each in follow_up.instructions if each.id in in_hand or each in done)
    return attempt.following(instructions=(*kept, given))


def _written(issue: Issue, pull: PullStatus | None) -> list[Comment]:
    on_pull = (*pull.comments, *pull.review_bodies, *review_threads.all_comments(pull)) if pull else ()
    return [*issue.comments, *on_pull]


def as_they_read_now(given: Iterable[Instruction], issue: Issue, pull: PullStatus | None) -> tuple[Instruction, ...]:
    """An author's own edit counts until the round is sent."""
    mended = {}
    for comment in (each for each in _written(issue, pull) if each.edited and not each.edited_by_another):
        command = commands.read(comment)
        text = command.argument if command and command.verb in ("reply", "revise") else ""
        if text not in ("", WITHHELD) and len(text) <= MAX_INSTRUCTION_CHARACTERS:
            mended[f"command:{comment.id}"] = text
    return tuple(replace(each, text=mended.get(each.id, each.text)) for each in given)


def note_comments_left_out(
    attempt: Attempt, command: Command, issue: Issue, pull: PullStatus | None, *, starts_a_session: bool
) -> Attempt:
    """A command may say no more than "see above". A new session is sent maintainers' comments, and no other is."""
    last = attempt.follow_up.last
    since = max(attempt.tracking.resumed_at or attempt.began_at, (last or attempt).began_at).replace(microsecond=0)

    def is_left_out(comment: Comment) -> bool:
        if comment.author.bot or comment.is_dispatchers or commands.verb_of(comment):
            return False
        return comment.at >= since and not comment.hidden and not (starts_a_session and comment.insider)

    authors = [each.author.login for each in (*issue.comments, *(pull.comments if pull else ())) if is_left_out(each)]
    if not authors:
        return attempt
    return attempt.leaving_out(
        f"what {causes.named(authors)} wrote before the `{command.verb}` of {command.by}. "
        "To pass it on, quote it after the command."
    )
