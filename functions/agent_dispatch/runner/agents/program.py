"""The agent's program, as a session sees it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from tempfile import NamedTemporaryFile

from agent_dispatch.core.model.runner_settings import JUNIT_FILE
from agent_dispatch.runner.process import Ran, Stop
from agent_dispatch.runner.workspace import Workspace

#: Names the file that has the prompt.
PROMPT_FILE = "AGENT_DISPATCH_PROMPT"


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


class Program(ABC):
    """One session. Each prompt goes on from the last, and the totals are those of them all."""

    #: Otherwise it is to read the file that `PROMPT_FILE` names.
    takes_prompt_as_input = True
    #: Patterns of the files that it leaves in the working tree for itself.
    leaves_behind: Sequence[str] = ()

    def __init__(self, title: str, workspace: Workspace) -> None:
        self.title, self.workspace = title, workspace
        #: What it goes on from. Without one it cannot be asked again.
        self.session: str | None = None
        self.cost_usd: float | None = None
        self.tokens: int | None = None
        self.report = Report()

    @abstractmethod
    def ask(self, prompt: str, seconds: float) -> Report: ...

    def run(
        self,
        workspace: Workspace,
        command: Sequence[str],
        prompt: str,
        seconds: float,
        variables: Mapping[str, str],
        watch: Callable[[bytes], bool],
    ) -> Ran:
        with NamedTemporaryFile(prefix="prompt-", dir=workspace.scratch, delete=False) as file:
            file.write(prompt.encode(errors="replace"))
            file.seek(0)
            # The agent runs the project's `test` command too, which may write its report.
            variables = {**variables, PROMPT_FILE: file.name, JUNIT_FILE: f"{file.name}.xml"}
            return workspace.run(command, seconds, variables, file.file if self.takes_prompt_as_input else None, watch)

    def ended(self, ran: Ran) -> Report:
        """The report, with what the process's end adds to it."""
        report = self.report
        if ran.left_behind:
            report.notes.append(f"The agent left {', '.join(ran.left_behind)} running, which was stopped.")
        if ran.stopped is Stop.TIME:
            report.limit = "The agent ran out of time."
        elif ran.stopped is Stop.OUTPUT:
            report.error = f"The agent's program {ran.stopped}, and was stopped."
        elif not (report.error or report.limit) and (not ran.ok or report.message is None):
            report.error = f"The agent's program stopped without a result.\n\n{ran.output.strip()[-2000:]}".strip()
        return report
