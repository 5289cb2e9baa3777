"""The first line of a generated workflow, which says what it is."""

import re
from dataclasses import dataclass
from typing import Literal

from agent_dispatch.runner.agents.catalogue import AGENTS

#: Raise it with every change to the generated text, so that `init` and `doctor` see that a copy is out of date.
#: A test holds each version's digest.
VERSION = 3

Form = Literal["standalone", "reusable", "caller"]

_FORMS: dict[str | None, Form] = {None: "standalone", "reusable": "reusable", "caller": "caller"}
_HEADING = re.compile(r"^# agent-dispatch workflow: (\w+), version (\d{1,6})(?:, (reusable|caller))?[ \t]*$", re.M)


@dataclass(frozen=True)
class Identity:
    agent: str
    version: int
    form: Form

    @property
    def heading(self) -> str:
        form = "" if self.form == "standalone" else f", {self.form}"
        return f"# agent-dispatch workflow: {self.agent}, version {self.version}{form}"


def identify(text: str) -> Identity | None:
    """None for a workflow that is not one of ours."""
    found = _HEADING.search("\n".join(text.removeprefix("\ufeff").splitlines()))
    if found is None or found[1] not in AGENTS:
        return None
    return Identity(found[1], int(found[2]), _FORMS[found[3]])
