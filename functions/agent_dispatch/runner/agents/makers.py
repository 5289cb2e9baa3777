"""What the four makers' programs have in common: each reaches its model by our proxy, and prints events as JSON."""

import json
from abc import abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from agent_dispatch.runner.agents import model_proxy
from agent_dispatch.runner.agents.catalogue import Agent
from agent_dispatch.runner.agents.install import Installed
from agent_dispatch.runner.agents.login import Login
from agent_dispatch.runner.agents.model_proxy import ModelAccess
from agent_dispatch.runner.agents.program import Program, Report
from agent_dispatch.runner.process import Ran
from agent_dispatch.runner.workspace import Workspace

MAX_TURNS = 100


@dataclass(frozen=True)
class Options:
    agent: Agent
    installed: Installed
    login: Login
    model: str | None
    max_spend: float | None
    #: Files that the prompt refers to, outside the working tree.
    attachments: Path


class MakersProgram(Program):
    def __init__(self, options: Options, workspace: Workspace) -> None:
        super().__init__(options.agent.title, workspace)
        self.options, self.leaves_behind = options, options.agent.scratch
        #: For its settings and transcripts. It is new, so no link that unreviewed code has left leads out of it.
        self.folder = Path(mkdtemp(prefix="program-", dir=workspace.scratch))

    @abstractmethod
    def upstream(self) -> str:
        """The address of the model's service."""

    @abstractmethod
    def launch(self, access: ModelAccess) -> tuple[list[str], Mapping[str, str]]:
        """Its arguments and variables."""

    @abstractmethod
    def hear(self, event: dict[str, Any]) -> None:
        """Adds to the report and the totals. Setting the report's `limit` with no `error` stops the program."""

    def finish(self, ran: Ran) -> None:
        """Adds what is known only once it has ended."""

    def ask(self, prompt: str, seconds: float) -> Report:
        self.report = Report()
        unfinished = bytearray()

        def watch(chunk: bytes) -> bool:
            *lines, rest = chunk.split(b"\n")
            for line in lines:
                self._hear_line(unfinished + line)
                unfinished.clear()
            unfinished.extend(rest)
            return self.report.limit is None or self.report.error is not None

        with model_proxy.serving(self.upstream(), self.options.login.secret) as access:
            arguments, variables = self.launch(access)
            command = [*self.options.installed.command, *arguments]
            variables = {**variables, **not_proxied(self.workspace.env)}
            ran = self.run(self.workspace.with_model(access.port), command, prompt, seconds, variables, watch)
        self._hear_line(unfinished)
        self.finish(ran)
        return self.ended(ran)

    def _hear_line(self, line: bytearray) -> None:
        # The agent's commands can print here too.
        with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
            self.hear(json.loads(line))


def not_proxied(env: Mapping[str, str]) -> dict[str, str]:
    """A company's proxy cannot reach ours."""
    direct = ",".join(filter(None, (env.get("no_proxy") or env.get("NO_PROXY"), "127.0.0.1")))
    return {"no_proxy": direct, "NO_PROXY": direct}
