"""What a run is asked to do."""

from dataclasses import dataclass

from agent_dispatch.core.model.result import asks_for_a_plan


@dataclass(frozen=True)
class Task:
    #: As OWNER/NAME.
    repository: str
    issue: int
    #: The pull request's branch.
    branch: str
    default_branch: str
    #: The default branch's commit at the start of the run. The settings are read from it.
    default_commit: str
    prompt: str = ""
    model: str | None = None
    #: In US dollars.
    max_spend: float | None = None
    #: In a round: the head of the open pull request, and the branch to merge into it if they conflict.
    head: str | None = None
    merge_base: str | None = None

    @property
    def is_planning(self) -> bool:
        """Only the agent's words leave such a run, whatever it edits."""
        return asks_for_a_plan(self.prompt)

    @property
    def start(self) -> str:
        """The commit that the agent begins from."""
        return self.head or self.default_commit
