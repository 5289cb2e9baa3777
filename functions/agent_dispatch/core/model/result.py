"""How a session ended, by the agent's own account. The agent can write anything here, so none of it starts work."""

import re
from dataclasses import dataclass
from typing import Literal

Outcome = Literal["changed", "question", "declined", "failed"]
Fault = Literal["bad_key", "no_credit", "overloaded", "limit", "usage_limit", "not_published"]
Verdict = Literal["proved", "passes", "fails", "unknown"]

#: The prompt asks for these openings. Models like to set them in bold or as a heading.
_OPENING = re.compile(r"[\s*_#`>]{0,20}(?:(question)|declined)[*_`]{0,3}:[*_`]{0,3}\s*", re.IGNORECASE)


@dataclass(frozen=True)
class AgentResult:
    """Empty where the agent left none, or none that can be read."""

    outcome: Outcome | None = None
    summary: str | None = None
    #: In the lane's unit. None is unknown, which is not zero.
    spend: float | None = None
    tokens: int | None = None
    fault: Fault | None = None


def result_in(message: str | None) -> AgentResult | None:
    """The question or refusal in an agent's last message, on lanes that report nothing else."""
    if message and (opening := _OPENING.match(message)):
        return AgentResult("question" if opening[1] else "declined", message[opening.end() :] or None)
    return None
