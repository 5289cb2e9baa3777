"""The tag by which a session that was started by hand is found again. It never reads as an issue's marker."""

import re
import secrets
from dataclasses import dataclass
from typing import Self

from agent_dispatch.core.session.marker import Marker, find_marker

_OURS = re.compile(r"\[toolbox [0-9a-f]{10}\]")


@dataclass(frozen=True)
class ToolboxMarker(Marker):
    """Adapters derive ids, tags and branches from it as from any marker."""

    @classmethod
    def new(cls, issue: int | None) -> Self:
        # Adapters also spell a marker from its parts. With no repository's name among them, that claims no issue.
        return cls("toolbox", issue or 0, secrets.token_hex(5))

    def __str__(self) -> str:
        return f"[toolbox {self.attempt_id}]"


def marker_in(*texts: str) -> str:
    ours = next((match[0] for text in texts if (match := _OURS.match(text))), None)
    return ours or str(find_marker(*texts) or "")


def unmarked(text: str) -> str:
    match = _OURS.match(text)
    return text[match.end() :].lstrip() if match else text


def first_line(text: str) -> str:
    return text.strip().partition("\n")[0].strip()[:80]
