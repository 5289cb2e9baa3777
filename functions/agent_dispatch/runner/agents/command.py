"""Any program: it gets the task on its standard input, and its standard output is its last words."""

from collections.abc import Sequence
from pathlib import Path

from agent_dispatch.runner.agents.program import Program, Report
from agent_dispatch.runner.process import Ends
from agent_dispatch.runner.workspace import Workspace


class Command(Program):
    def __init__(self, words: Sequence[str], workspace: Workspace) -> None:
        super().__init__(Path(words[0]).name, workspace)
        self.words = words

    def ask(self, prompt: str, seconds: float) -> Report:
        self.report, printed = Report(), Ends()
        # It remembers nothing, so its session is the task, which it is told again with each failure.
        told = f"{self.session}\nYour edits are in this working tree. {prompt}" if self.session else prompt
        self.session = self.session or prompt
        ran = self.run(self.workspace, self.words, told, seconds, {}, printed.add)
        self.report.message = printed.text()
        if ran.exit_code:
            said = f"{printed.text().strip()[-1000:]}\n{ran.output.strip()[-1000:]}".strip()
            self.report.error = f"{self.title} exited with {ran.exit_code}.\n\n{said}".strip()
        return self.ended(ran)
