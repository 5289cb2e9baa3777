"""Which of an issue's comments its agent may be sent."""

from collections.abc import Collection
from datetime import timedelta

from agent_dispatch.core.issue import commands
from agent_dispatch.core.issue.approval import approval_of
from agent_dispatch.core.issue.next_start import Approval
from agent_dispatch.core.issue.observed import Actor, Comment, Issue, Rights
from agent_dispatch.core.issue.prompt_comment import LeftOut, PromptComment
from agent_dispatch.core.policy.dispatch import Policy
from agent_dispatch.core.reasons import Condition
from agent_dispatch.core.text.sanitize import WITHHELD, visible_text

#: An approver's page may have been open this long, and so may not have shown a newer comment or edit.
_READING_TIME = timedelta(minutes=5)
#: Each costs a call to GitHub.
_MOST_PEOPLE = 30


def _never_sent(comment: Comment, policy: Policy, directions: Collection[int | None]) -> LeftOut | None:
    """What can be told without asking for anyone's rights."""
    if comment.is_dispatchers:
        return LeftOut.OURS
    if comment.id in directions:
        return LeftOut.DIRECTION
    if comment.author.bot or comment.hidden:
        return LeftOut.BOT if comment.author.bot else LeftOut.HIDDEN
    if (command := commands.read(comment, policy.lane_names)) and not commands.words_for_the_agent(command):
        return LeftOut.COMMAND
    return LeftOut.SWITCHED_OFF if policy.comments == "none" else None


def sent_otherwise(issue: Issue, policy: Policy, texts: Collection[str]) -> list[int]:
    """The commands whose words the prompt has already."""
    read = ((each.id, commands.read(each, policy.lane_names)) for each in issue.comments if texts)
    return [comment_id for comment_id, command in read if command and commands.words_for_the_agent(command) in texts]


def people_heard(issue: Issue, policy: Policy, directions: Collection[int | None]) -> list[Actor]:
    """Those whose rights decide. In a crowd the likeliest maintainers are asked about, and the rest count as others."""
    comments = [each for each in reversed(issue.comments) if not _never_sent(each, policy, directions)]
    authors = (each.author for each in sorted(comments, key=lambda each: not each.insider))
    return list(dict.fromkeys(authors))[:_MOST_PEOPLE]


def _unapproved(comment: Comment, approval: Approval | Condition, policy: Policy) -> LeftOut | None:
    if policy.comments == "maintainers":
        return LeftOut.MAINTAINERS_ONLY
    if not isinstance(approval, Approval) or approval.actor.bot:
        return LeftOut.UNAPPROVED
    return LeftOut.TOO_LATE if (comment.edited_at or comment.at) > approval.at - _READING_TIME else None


def remarks(
    issue: Issue, policy: Policy, start: Approval | None, directions: Collection[int | None]
) -> list[PromptComment]:
    """Every comment that was read, oldest first, with its text or why it is left out."""
    approval = approval_of(issue, policy, start)

    def judged(comment: Comment) -> PromptComment:
        trusted = issue.has_rights(comment.author, Rights.TRIAGE)
        why = _never_sent(comment, policy, directions) or (None if trusted else _unapproved(comment, approval, policy))
        if why:
            return PromptComment(comment, trusted, left_out=why)
        # A part of a comment can show what the whole hides, so anyone else's is cleaned whole.
        command = commands.read(comment, policy.lane_names) if trusted else None
        text = commands.words_for_the_agent(command) if command else visible_text(comment.body)
        if text in ("", WITHHELD):
            return PromptComment(comment, trusted, left_out=LeftOut.INTRICATE if text else LeftOut.EMPTY)
        return PromptComment(comment, trusted, text)

    return [judged(comment) for comment in issue.comments]
