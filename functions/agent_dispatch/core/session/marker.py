"""The marker that ties a provider's session to an issue, even when the store is lost."""

import re
from dataclasses import dataclass

# Anchored: a marker that is merely quoted inside someone's text claims nothing.
_MARKER = re.compile(
    r"\[(?:agent-dispatch|idkmesh) ([\w.-]{1,100}/[\w.-]{1,100})#([0-9]{1,10})(?: ([\w-]{1,64}))?\]", re.ASCII
)

_ROUND = re.compile(r" (round-[0-9]{1,4}-[0-9a-z]{1,20})(?![\w-])")


@dataclass(frozen=True)
class Marker:
    repository: str
    number: int
    attempt_id: str | None = None

    def __str__(self) -> str:
        words = ("agent-dispatch", f"{self.repository}#{self.number}", self.attempt_id)
        return f"[{' '.join(filter(None, words))}]"

    @property
    def subject(self) -> str:
        """The issue, spelt the one way that searches use."""
        return f"{self.repository.lower()}#{self.number}"

    @property
    def branch(self) -> str:
        """The branch for lanes that let us choose one."""
        return f"agent-dispatch/{self.number}-{self.attempt_id}"


def mentions_marker(text: str) -> bool:
    return bool(_MARKER.search(text))


def find_round(*texts: str | None) -> str | None:
    """The round's name, such as `round-2-a1b2c3`, which follows the marker in the first text that has a marker."""
    for text in texts:
        if marker := _MARKER.match(text or ""):
            name = _ROUND.match(text or "", marker.end())
            return name[1] if name else None
    return None


def find_marker(*texts: str | None) -> Marker | None:
    """The marker at the very start of the first text that has one."""
    for text in texts:
        if match := _MARKER.match(text or ""):
            return Marker(match[1], int(match[2]), match[3])
    return None
