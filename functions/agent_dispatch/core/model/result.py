"""How a session ended, by the agent's own account. The agent can write anything here, so none of it starts work."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

Outcome = Literal["changed", "question", "declined", "failed"]
Fault = Literal["bad_key", "no_credit", "overloaded", "limit", "usage_limit", "not_published"]
Verdict = Literal["proved", "passes", "fails", "unknown"]

#: The prompt asks for these openings. Models like to set them in bold or as a heading.
_OPENING = re.compile(r"[\s*_#`>]{0,20}(?:(question)|declined)[*_`]{0,3}:[*_`]{0,3}\s*", re.IGNORECASE)


@dataclass(frozen=True)
class ReportedProof:
    """What a run says that proving found. Without a verdict, the run reported none."""

    verdict: Verdict | None = None
    #: The commit that was judged. One that names none is taken to be about the head that is next read.
    commit: str | None = None
    summary: str | None = None
    #: The first few, and how many more there were.
    weakened: tuple[str, ...] = ()
    more_weakened: int = 0

    def is_about(self, head: str | None) -> bool:
        return self.commit is None or head is None or head.startswith(self.commit)


@dataclass(frozen=True)
class AgentResult:
    """Empty where the agent left none, or none that can be read."""

    outcome: Outcome | None = None
    summary: str | None = None
    #: In the lane's unit. None is unknown, which is not zero.
    spend: float | None = None
    tokens: int | None = None
    fault: Fault | None = None
    #: With `usage_limit`.
    resets_at: datetime | None = None
    proof: ReportedProof | None = None


def result_in(message: str | None) -> AgentResult | None:
    """The question or refusal in an agent's last message, on lanes that report nothing else."""
    if message and (opening := _OPENING.match(message)):
        return AgentResult("question" if opening[1] else "declined", message[opening.end() :] or None)
    return None
