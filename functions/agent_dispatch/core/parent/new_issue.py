"""An issue that we make. It begins with a hidden key, by which we know it again."""

import re
from dataclasses import dataclass

#: Begins the key of a campaign's parent. Every other issue that we make is a step.
CAMPAIGN = "campaign:"
_KEY = r"[A-Za-z0-9._/:-]+"
#: Only at the very start, since the rest may be an agent's words.
_MARK = re.compile(rf"<!-- agent-dispatch:issue ({_KEY}) -->")


@dataclass(frozen=True)
class NewIssue:
    #: Unique among the sub-issues of one parent.
    key: str
    title: str
    body: str

    def __post_init__(self) -> None:
        if not re.fullmatch(_KEY, self.key):
            raise ValueError(f"{self.key!r} cannot be read back as a key")

    @property
    def marked_body(self) -> str:
        return f"<!-- agent-dispatch:issue {self.key} -->\n\n{self.body}"


def key_of(body: str) -> str | None:
    """Anybody can write one, so it counts only in an issue that we wrote."""
    found = _MARK.match(body)
    return found[1] if found else None


def was_made_as_a_step(body: str) -> bool:
    """Whoever wrote it, since this only holds an issue back."""
    key = key_of(body)
    return key is not None and not key.startswith(CAMPAIGN)
