"""A comment on an issue, as its agent is sent it or is not."""

from dataclasses import dataclass
from enum import StrEnum

from agent_dispatch.core.issue.observed import Comment


class LeftOut(StrEnum):
    OURS = "it is the dispatcher's own"
    BOT = "a bot wrote it"
    HIDDEN = "it is hidden"
    COMMAND = "it is a command with no text for the agent"
    DIRECTION = "its text is sent as a maintainer's instruction"
    SWITCHED_OFF = 'the policy\'s "comments" is "none", or is not set'
    MAINTAINERS_ONLY = 'its author has no triage rights, and the policy\'s "comments" is "maintainers"'
    UNAPPROVED = "its author has no triage rights, and no person has approved the issue"
    TOO_LATE = "its author has no triage rights, and it did not stand unchanged five minutes before the approval"
    EMPTY = "it shows no text"
    INTRICATE = "its Markdown is too intricate to check for hidden text"
    LENGTH = "the lane's limit on a prompt leaves no room for it"


@dataclass(frozen=True)
class PromptComment:
    comment: Comment
    by_maintainer: bool = False
    #: As the page shows it.
    text: str = ""
    left_out: LeftOut | None = None
