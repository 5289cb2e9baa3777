"""An issue that we make. It begins with a hidden key, by which we know it again."""

import re
from dataclasses import dataclass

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
