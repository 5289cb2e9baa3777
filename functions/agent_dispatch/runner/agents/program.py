"""What the four programs have in common: each is given a prompt and prints its events as lines of JSON."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import NamedTemporaryFile, mkdtemp
from typing import Any

from agent_dispatch.runner.agents.install import Installed
from agent_dispatch.runner.agents.model_proxy import ModelAccess
from agent_dispatch.runner.process import Ran, Stop
from agent_dispatch.runner.workspace import Workspace

MAX_TURNS = 100
#: Names the file that has the prompt.
PROMPT_FILE = "AGENT_DISPATCH_PROMPT"
#: The agent runs the project's `test` command too, which may write there.
JUNIT_FILE = "AGENT_DISPATCH_JUNIT"


@dataclass
class Report:
    """How one prompt ended, by the program's own account."""

    #: Its last words.
    message: str | None = None
    error: str | None = None
    #: Of the model's HTTP reply.
    status: int | None = None
    #: The limit of this run that stopped it, as a sentence.
    limit: str | None = None
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Options:
    model: str | None
    max_spend: float | None
    #: The name of the secret that holds the key.
    secret: str
    #: Files that the prompt refers to, outside the working tree.
    attachments: Path


class Program(ABC):
    """One session. Each prompt goes on from the last, and the totals are those of them all."""

    #: Otherwise it is to read the file that `PROMPT_FILE` names.
    takes_prompt_as_input = True

    def __init__(self, installed: Installed, workspace: Workspace, options: Options) -> None:
        self.installed, self.workspace, self.options = installed, workspace, options
        #: For its settings and transcripts. It is new, so no link that unreviewed code has left leads out of it.
        self.folder = Path(mkdtemp(prefix="program-", dir=workspace.scratch))
        self.session: str | None = None
        self.cost_usd: float | None = None
        self.tokens: int | None = None
        self.report = Report()

    @abstractmethod
    def upstream(self) -> str:
        """The address of the model's service."""

    @abstractmethod
    def launch(self, access: ModelAccess) -> tuple[list[str], Mapping[str, str]]:
        """Its arguments and variables."""

    @abstractmethod
    def hear(self, event: dict[str, Any]) -> None:
        """Adds to the report and the totals. Setting the report's `limit` with no `error` stops the program."""

    def finish(self, ran: Ran) -> None:  # noqa: B027
        """Adds what is known only once it has ended."""

    def ask(self, prompt: str, access: ModelAccess, seconds: float) -> Report:
        self.report = Report()
        arguments, variables = self.launch(access)
        unfinished = bytearray()

        def watch(chunk: bytes) -> bool:
            *lines, rest = chunk.split(b"\n")
            for line in lines:
                self._hear_line(unfinished + line)
                unfinished.clear()
            unfinished.extend(rest)
            return self.report.limit is None or self.report.error is not None

        with NamedTemporaryFile(prefix="prompt-", dir=self.workspace.scratch, delete=False) as file:
            file.write(prompt.encode(errors="replace"))
            file.seek(0)
            variables = {**variables, **_not_proxied(self.workspace.env), PROMPT_FILE: file.name}
            variables[JUNIT_FILE] = f"{file.name}.xml"
            stdin = file.file if self.takes_prompt_as_input else None
            ran = self.workspace.run([*self.installed.command, *arguments], seconds, variables, stdin, watch)
        self._hear_line(unfinished)
        self.finish(ran)
        self._add_ending(ran)
        return self.report

    def _hear_line(self, line: bytearray) -> None:
        # The agent's commands can print here too.
        with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
            self.hear(json.loads(line))

    def _add_ending(self, ran: Ran) -> None:
        report = self.report
        if ran.left_behind:
            report.notes.append(f"The agent left {', '.join(ran.left_behind)} running, which was stopped.")
        if ran.stopped is Stop.TIME:
            report.limit = "The agent ran out of time."
        elif ran.stopped is Stop.OUTPUT:
            report.error = f"The agent's program {ran.stopped}, and was stopped."
        elif not (report.error or report.limit) and (not ran.ok or report.message is None):
            report.error = f"The agent's program stopped without a result.\n\n{ran.output.strip()[-2000:]}".strip()


def _not_proxied(env: Mapping[str, str]) -> dict[str, str]:
    """A company's proxy cannot reach ours."""
    direct = ",".join(filter(None, (env.get("no_proxy") or env.get("NO_PROXY"), "127.0.0.1")))
    return {"no_proxy": direct, "NO_PROXY": direct}
