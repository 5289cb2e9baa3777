"""The dispatcher that the label names serves the repository. Another takes over only if that one does not answer."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from agent_dispatch.core.claim.record import Claim, ClaimState
from agent_dispatch.core.reasons import Condition, Reason, clock_time

LABEL, COLOR = "agent-dispatch:claim", "ededed"
#: Longer than the schedule that follows work under way, in case the question's webhook is lost.
TIME_TO_ANSWER = timedelta(minutes=10)
#: A read that comes sooner may not show the question yet.
_LAG = timedelta(minutes=1)
_DESCRIPTION = re.compile(r"Served by dispatcher (\w+)\.(?: (\w+) asks to take over\.)?")
QUESTION = (
    "A new agent-dispatch has started, and another has been serving this repository. If that one "
    "still runs, the new one stands down. If not, the new one takes over in ten minutes. Then repeat any command "
    "from before this comment that got no answer."
)


@dataclass(frozen=True)
class Sign:
    """What the label's description says."""

    holder: str | None
    asker: str | None = None

    @staticmethod
    def read(description: str) -> "Sign":
        found = _DESCRIPTION.match(description)
        return Sign(found[1], found[2]) if found else Sign(None)

    def __str__(self) -> str:
        return f"Served by dispatcher {self.holder}." + (f" {self.asker} asks to take over." if self.asker else "")


class Verdict(NamedTuple):
    claim: Claim
    #: To be written before the claim is stored.
    sign: Sign | None = None


def held(name: str) -> Claim:
    return Claim(ClaimState.HELD, name)


def judge(claim: Claim, sign: Sign | None, name: str, now: datetime) -> Verdict:
    """`sign` is None if there is no label. A first one is created with the other labels, and holds up no start."""
    if sign is None and claim.state in (ClaimState.UNCLAIMED, ClaimState.UNMARKED):
        return Verdict(claim)
    if sign is None or sign.holder in (None, name, claim.held_as):
        return Verdict(held(name), None if sign == Sign(name) else Sign(name))  # That also answers a question.
    if claim.state in (ClaimState.UNCLAIMED, ClaimState.UNMARKED):
        return Verdict(Claim(ClaimState.ASKING, asked_at=now), Sign(sign.holder, name))
    if claim.asked_at is None:
        return Verdict(Claim(ClaimState.STOOD_DOWN))
    waited = now - claim.asked_at
    if sign.asker != name:
        return Verdict(claim if waited < _LAG else Claim(ClaimState.STOOD_DOWN))
    return Verdict(claim) if waited < TIME_TO_ANSWER else Verdict(held(name), Sign(name))


def commands_since(before: Claim, after: Claim, since: datetime, now: datetime) -> datetime:
    """What was written while the other dispatcher served the repository may have been carried out."""
    if after.state is not ClaimState.HELD or why_not(before) is None:
        return since
    return max(since, before.asked_at or now)


def why_not(claim: Claim) -> Condition | None:
    """Why this dispatcher must leave the repository alone."""
    if claim.asked_at:
        until = claim.asked_at + TIME_TO_ANSWER
        message = (
            f"Another dispatcher has been serving this repository. Unless it answers by {clock_time(until)}, this one "
            f"takes over. If it has stopped for good, delete the label `{LABEL}` on GitHub to end the wait."
        )
        return Condition(Reason.OTHER_DISPATCHER, message, until)
    if claim.state is ClaimState.STOOD_DOWN:
        message = (
            "Another dispatcher, with a store of its own, serves this repository, so this one has stood down. "
            f"Stop one of them. To keep this one, then delete the label `{LABEL}` on GitHub."
        )
        return Condition(Reason.OTHER_DISPATCHER, message)
    return None
