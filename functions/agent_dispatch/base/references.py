"""What in a pull request, a workflow run or a comment points at an issue. That is only a hint to look at it."""

import re

#: Opens the comment with which one dispatcher asks another whether it still serves the repository.
CLAIM_MARK = "<!-- agent-dispatch:claim -->"
_BRANCH = re.compile(r"agent-dispatch/([0-9]{1,9})-")
_CLOSES = re.compile(r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? {1,3}#([0-9]{1,9})\b", re.IGNORECASE)
_MARKER = re.compile(r"\[agent-dispatch [\w./-]{1,201}#([0-9]{1,9})\b")


def _number(match: re.Match[str] | None) -> int | None:
    return int(match[1]) if match else None


def issue_of_pull_request(branch: str, body: str) -> int | None:
    return _number(_BRANCH.match(branch) or _CLOSES.search(body))


def issue_of_run(title: str) -> int | None:
    return _number(_MARKER.match(title))
