"""What proving found. It is written as JSON, and every text in it may come from unreviewed code."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from agent_dispatch.core.model.result import Verdict

#: Whose code and whose tests a command ran on: the change's, or the base's.
Tree = Literal["change", "base", "new_tests_on_base", "old_tests_on_change"]
Ending = Literal["passed", "failed", "flaky", "no_tests", "stopped", "could_not_run"]


class CommandRun(BaseModel):
    model_config = ConfigDict(frozen=True)

    key: Literal["setup", "test", "checks"]
    command: str
    tree: Tree
    ending: Ending
    seconds: float
    #: A few words, such as "2 of 140 tests failed" or "left `node` running".
    note: str = ""


class Proof(BaseModel):
    model_config = ConfigDict(frozen=True)

    verdict: Verdict
    #: The verdict and its reason, in a sentence or two of plain text.
    summary: str
    #: The commit that was judged.
    commit: str
    #: A sentence of plain text for each.
    weakened: tuple[str, ...] = ()
    #: The tests that pass with the change and fail without it, or their files where the command names no tests.
    proving_tests: tuple[str, ...] = ()
    runs: tuple[CommandRun, ...] = ()
    #: With `fails`: the command and its output, for the agent.
    failure: str = ""
