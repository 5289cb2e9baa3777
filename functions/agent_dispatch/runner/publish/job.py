"""What each step of publishing is given."""

from dataclasses import dataclass
from pathlib import Path

from agent_dispatch.runner.account import Account
from agent_dispatch.runner.git import Git
from agent_dispatch.runner.github import GitHub, GitHubFailed
from agent_dispatch.runner.handover import Work
from agent_dispatch.runner.publish import wording
from agent_dispatch.runner.publish.evidence import Cost, Evidence
from agent_dispatch.runner.publish.remote import Remote
from agent_dispatch.runner.task import Task


@dataclass(frozen=True)
class Job:
    task: Task
    kept: Path
    work: Work
    account: Account
    cost: Cost
    run_url: str | None
    sign_off: bool
    #: It has an index of its own, and never touches the working tree.
    git: Git
    #: With the job's own token, which reads and signs.
    github: GitHub
    #: With the token that pushes and writes the pull request: AGENT_PR_TOKEN, or else the same.
    writer: GitHub

    @property
    def reader(self) -> Remote:
        return Remote.of(self.git, self.github.token)

    @property
    def pusher(self) -> Remote:
        return Remote.of(self.git, self.writer.token)

    @property
    def title(self) -> str:
        """The agent's, made safe. Empty if it gave none."""
        return wording.title(self.account.title or "", self.task.issue)

    @property
    def commit_message(self) -> str:
        """The agent's, made safe. Empty if it gave none."""
        return wording.commit_message(self.account.commit_message or "", self.task.issue)

    def title_of_issue(self) -> str:
        """Empty if it cannot be read."""
        try:
            return str(self.github.get(f"issues/{self.task.issue}")["title"])
        except GitHubFailed:
            return ""

    def tree_of(self, commit: str) -> str:
        return self.git.line("rev-parse", f"{commit}^{{tree}}")

    def parents_of(self, commit: str) -> list[str]:
        return self.git("rev-parse", f"{commit}^@").split()

    def workflows_differ(self, one: str, other: str) -> bool:
        return bool(self.git("diff-tree", "-r", "--name-only", one, other, "--", ".github/workflows"))

    def evidence(self, commit: str) -> Evidence:
        return Evidence(self.work, commit, self.tree_of(commit) == self.work.tree, self.cost, self.run_url)
