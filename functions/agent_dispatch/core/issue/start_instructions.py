"""What maintainers have said for an issue's next start, and what an ended attempt hands on to it."""

from dataclasses import replace

from agent_dispatch.core.issue import commands
from agent_dispatch.core.issue.next_start import MAX_INSTRUCTION_CHARACTERS, Ending, StartInstruction
from agent_dispatch.core.issue.observed import Issue
from agent_dispatch.core.issue.record import Command, IssueRecord
from agent_dispatch.core.policy.dispatch import Policy

_WORDS_CHARACTERS = 3000


def with_more(record: IssueRecord, *given: StartInstruction) -> IssueRecord:
    """Words that are repeated are kept once, as the latest."""
    new = [each for each in given if each not in record.next_start.instructions]
    kept = (each for each in record.next_start.instructions if each.text not in (other.text for other in new))
    return record.with_next_start(instructions=(*kept, *new))


def keep(record: IssueRecord, command: Command) -> IssueRecord:
    """At once, whatever becomes of the command: one that waits may be replaced, and one that is refused repeated."""
    if not command.text:
        return record
    return with_more(
        record, StartInstruction(command.by, command.text, command.comment_id if command.typed_in == "issue" else None)
    )


def within_limit(record: IssueRecord) -> tuple[IssueRecord, str]:
    """Also returns a sentence on what had to make room."""
    kept = list(record.next_start.instructions)
    while sum(len(each.text) for each in kept) > MAX_INSTRUCTION_CHARACTERS and len(kept) > 1:
        del kept[0]
    if dropped := len(record.next_start.instructions) - len(kept):
        limit = f"a start takes {MAX_INSTRUCTION_CHARACTERS:,} characters of them"
        return record.with_next_start(
            instructions=tuple(kept)
        ), f"The oldest {dropped} instruction(s) are dropped: {limit}."
    return record, ""


def hand_on(record: IssueRecord) -> IssueRecord:
    """From the attempt that is about to end: why it did, its answered questions, and its open instructions."""
    attempt = record.current_attempt
    if attempt is None or attempt.session is None:
        return record
    follow_up = attempt.follow_up
    texts = [
        each for each in follow_up.instructions if each.text and (each.question or each in follow_up.open_instructions)
    ]
    record = with_more(record, *(StartInstruction(each.by, each.text, question=each.question) for each in texts))
    pulls = (f"Its pull request: {pull.url} ({pull.state})." for pull in attempt.pull_requests[:3])
    words = attempt.report.note
    if words and not attempt.is_planning:  # A plan that is to be corrected is needed whole.
        words = words[:_WORDS_CHARACTERS]
    return record.with_next_start(last_ending=Ending(" ".join([attempt.why.message, *pulls]), words))


def current(record: IssueRecord, issue: Issue, policy: Policy) -> list[StartInstruction]:
    """As their comments read now. Deleting or hiding a comment takes its text back."""
    found = []
    for direction in record.next_start.instructions:
        if direction.comment_id is None or issue.is_out_of_sight(direction.comment_id):
            found.append(direction)
        elif (comment := issue.comment(direction.comment_id)) and not comment.hidden:
            command = commands.read(comment, policy.lane_names) if comment.edited else None
            text = (commands.words_for_the_agent(command) if command else "") if comment.edited else direction.text
            found += [replace(direction, text=text)] if text else []
    return found
