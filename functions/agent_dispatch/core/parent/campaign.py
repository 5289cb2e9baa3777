"""A campaign is a parent whose approved text says so, in a line that also gives the number of its canaries."""

import re

from agent_dispatch.core.attempt.record import Attempt
from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.parent.record import ParentKind
from agent_dispatch.core.reasons import Reason
from agent_dispatch.core.text.sanitize import visible_text

#: An agent also declines what is too risky, and that is a failure. So the prompt asks for these words.
NOTHING_TO_CHANGE = "Nothing to change"
_LINE = re.compile(r"^[ \t*_]*campaign canaries:[ \t*_]*([0-9]{1,9})[ \t*_.]*$", re.IGNORECASE | re.MULTILINE)


def line(canaries: int) -> str:
    return f"Campaign canaries: {canaries}"


def canaries_in(body: str) -> int | None:
    """None if it is no campaign. The last line counts, so the change's own description cannot overrule it."""
    if "canaries" not in body.lower():  # Every issue is asked, and rendering one is slow.
        return None
    found = _LINE.findall(visible_text(body))
    return int(found[-1]) if found else None


def finding(record: IssueRecord) -> str | None:
    """The words of an agent that found nothing to change in a campaign's step."""
    attempt = record.current_attempt
    if attempt is None or record.as_step is None or record.as_step.kind is not ParentKind.CAMPAIGN:
        return None
    return nothing_to_change(attempt)


def nothing_to_change(attempt: Attempt) -> str | None:
    """Its agent's words, if they say so."""
    if attempt.report.outcome != "declined" or attempt.pull_requests:
        return None
    words = attempt.report.note or ""
    first_line = words.strip().partition("\n")[0]
    return words if NOTHING_TO_CHANGE.casefold() in first_line.casefold() else None


def is_to_be_closed(record: IssueRecord) -> bool:
    """Not if a person has reopened it, or has answered the agent."""
    attempt = record.current_attempt
    if attempt is None or attempt.why.reason is not Reason.DECLINED or attempt.follow_up.due:
        return False
    return finding(record) is not None
