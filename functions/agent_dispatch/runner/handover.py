"""What the agent's job leaves for the publishing job and for the dispatcher."""

import os
import shutil
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Literal
from urllib.parse import quote

from pydantic import BaseModel, ConfigDict

from agent_dispatch.core.model.result import Fault, Outcome
from agent_dispatch.runner.proof import Proof

#: The files of the artifact `agent-patch`. The patch applies to the commit that the run began from.
PATCH, BASE_COMMIT, WORK, RESULT = "agent.patch", "base-commit", "work.json", "result.json"
WITHHELD = "withheld"

WhyWithheld = Literal["secret", "install_step", "ignored"]


class _Written(BaseModel):
    model_config = ConfigDict(frozen=True)


class Withheld(_Written):
    """A file of the agent's that is not in the patch. The artifact has it under `withheld/`, with secrets blanked."""

    path: str
    why: WhyWithheld


class Work(_Written):
    """`work.json`. The publishing job trusts none of it."""

    #: Such as "Claude Code".
    agent: str
    #: The agent's last message, whole.
    message: str
    proof: Proof
    #: The tree that the proof judged.
    tree: str
    withheld: tuple[Withheld, ...] = ()
    #: Sentences of plain text that the reviewer should read, such as an edit that the agent's program denied.
    notes: tuple[str, ...] = ()
    #: How often a failure went back to the agent.
    repairs: int = 0


class Result(_Written):
    """`result.json`, as the manual describes it."""

    outcome: Outcome
    summary: str
    cost_usd: float | None = None
    tokens: int | None = None
    fault: Fault | None = None
    resets_at: datetime | None = None
    proof: Proof | None = None

    def as_json(self) -> str:
        return self.model_dump_json(exclude_none=True, exclude={"proof": {"failure"}})


def keep(folder: Path, files: Mapping[str, str]) -> None:
    """Replaces the folder's files, once all of the new ones are written."""
    new = folder.with_name(f"{folder.name}.new")
    shutil.rmtree(new, ignore_errors=True)
    try:
        for name, text in files.items():
            file = new.joinpath(*_harmless_parts(name))
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(os.fsencode(text))
        shutil.rmtree(folder, ignore_errors=True)
        if files:
            new.rename(folder)
    finally:
        shutil.rmtree(new, ignore_errors=True)


def _harmless_parts(name: str) -> list[str]:
    """Names come from the agent, and one that an artifact cannot have fails its upload."""
    return [quote(os.fsencode(part), safe=" +@,=")[:200] for part in name.split("/") if part not in ("", ".", "..")]
