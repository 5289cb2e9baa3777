"""What a step of a job is given, and how it reports."""

import json
import secrets
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from agent_dispatch.base.logs import printable
from agent_dispatch.runner import handover
from agent_dispatch.runner.github import GitHub
from agent_dispatch.runner.handover import Result


@dataclass(frozen=True)
class Step:
    env: Mapping[str, str] = field(repr=False)

    @cached_property
    def event(self) -> dict[str, Any]:
        event: dict[str, Any] = json.loads(Path(self.env["GITHUB_EVENT_PATH"]).read_bytes())
        return event

    @property
    def temp(self) -> Path:
        return Path(self.env["RUNNER_TEMP"])

    @property
    def project(self) -> Path:
        return Path(self.env["GITHUB_WORKSPACE"])

    @property
    def kept(self) -> Path:
        return self.temp / "agent-patch"

    @property
    def github(self) -> GitHub:
        return GitHub(self.env["GITHUB_API_URL"], self.env["GITHUB_REPOSITORY"], self.env["JOB_TOKEN"])

    def log(self, text: str) -> None:
        """The text may be the agent's, and the job would obey a workflow command in it."""
        token = secrets.token_hex(16)
        print(f"::stop-commands::{token}\n{printable(text)}\n::{token}::", flush=True)

    def save(self, result: Result) -> None:
        handover.keep(self.temp / "agent-result", {handover.RESULT: result.as_json()})

    def report(self, result: Result, commands: Sequence[str] = ()) -> int:
        """Returns the step's exit code. `commands` are those that recover the work."""
        self.save(result)
        usage = result.model_dump_json(include={"cost_usd", "tokens"})
        with Path(self.env["GITHUB_OUTPUT"]).open("a", encoding="utf-8") as outputs:
            print(f"outcome={result.outcome}\nusage={usage}", file=outputs)
        page = [f"Outcome: {result.outcome}", _as_code(result.summary)]
        if commands:
            page += ["To apply the work yourself, read it and run:", _as_code("\n".join(commands))]
        with Path(self.env["GITHUB_STEP_SUMMARY"]).open("a", encoding="utf-8") as summary:
            print("\n\n".join(page), file=summary)
        self.log(result.summary)
        if result.outcome == "failed":
            print("::error::The run failed. Its summary says why.")
            return 1
        return 0


def _as_code(text: str) -> str:
    return textwrap.indent(printable(text), "    ")
