"""What every fake agent and its sessions have in common."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import ClassVar

from agent_dispatch.sandbox.github.issues import PullRequest
from agent_dispatch.sandbox.github.repository import Repository
from agent_dispatch.sandbox.github.site import GitHub
from agent_dispatch.sandbox.world import NO_TIME, atomic

BY_HAND = "Work that someone started by hand"
_ROUND = re.compile(r"\[[^\]\n]+\] round-[0-9]")


def scrambled(serial: int) -> str:
    """32 hexadecimal digits that differ for each serial number and tell nothing of its order."""
    return f"{serial * 0x9E3779B97F4A7C15F39CC0605CEDC835 % 2**128:032x}"


class AgentSession(ABC):
    """One piece of work as the agent itself knows it, whatever its API reports."""

    bot: ClassVar[str]  # who opens its pull requests and pushes to them
    can_ask: ClassVar[bool] = False
    can_plan: ClassVar[bool] = False
    model: str | None = None  # the one that was asked for
    last_words: str | None = None  # for when it finishes, where its provider passes any on

    def __init__(self, agent: "FakeAgent", id: str, repo: Repository | None, text: str, created_at: datetime) -> None:
        self.world = agent.world
        self.serial = self.world.serial()
        self.provider = agent.provider
        self.id = id
        self.repo = repo
        self.text = text
        self.created_at = created_at
        self.pull_requests: list[PullRequest] = []  # those that it opened
        self.target: PullRequest | None = None  # another session's, which it was made to revise
        self.screenshots: list[bytes] = []  # those that it was started with
        self.rounds: list[str] = []  # the text of each round that it received, or was made for

    def __repr__(self) -> str:
        return f"<{self.provider} session {self.id} {self.text[:60]!r}>"

    @property
    def repository(self) -> str | None:
        """The repository's name today."""
        return self.repo.full_name if self.repo else None

    @property
    def issue_number(self) -> int | None:
        """The first issue that the text names."""
        match = re.search(r"#([0-9]+)", self.text)
        return int(match[1]) if match else None

    @property
    def is_planning(self) -> bool:
        """Its prompt asks only for a plan."""
        return "\n\nPlan only: read the code, and change nothing.\n" in self.text

    @property
    @abstractmethod
    def alive(self) -> bool: ...

    @abstractmethod
    def work(self) -> None:
        """Start, or show progress."""

    @abstractmethod
    def deliver(self) -> PullRequest | None:
        """Finish with a pull request; None if the way the session was created rules one out."""

    @abstractmethod
    def finish(self, patch: str | None = None) -> None:
        """Finish with no pull request, or with no push to the one that it has."""

    @atomic
    def answer(self, words: str) -> None:
        """Finish with this last message, and change nothing."""
        self.last_words = words
        self.finish()

    def answer_with_plan(self, *titles: str) -> None:
        steps = (f"STEP {number}: {title}\nThe details of step {number}." for number, title in enumerate(titles, 1))
        self.answer("\n".join(["PLAN: This is the approach.", *steps, "END OF PLAN"]))

    @atomic
    def revise(self) -> None:
        """Push one commit to its pull request, and finish."""
        pull = self.target or (self.pull_requests[-1] if self.pull_requests else None)
        if pull is None:
            raise ValueError(f"{self!r} has no pull request to revise")
        pull.push(by=self.bot)
        self.finish()

    @abstractmethod
    def fail(self, reason: str = "The agent ran into an error.") -> None: ...

    def cancel(self) -> None:
        """A person stops it on the provider's page."""
        raise TypeError(f"{self.provider} does not say that a session was cancelled")

    def time_out(self) -> None:
        """The provider stops it at a time limit."""
        raise TypeError(f"{self.provider} has no time limit")

    def ask(self, question: str) -> None:
        raise TypeError(f"{self.provider} sessions cannot ask questions; see can_ask")

    def propose_plan(self, steps: Sequence[str]) -> None:
        raise TypeError(f"{self.provider} sessions have no plans; see can_plan")

    def charge(self, amount: float) -> None:
        """Set what it has cost, in the provider's unit."""
        raise TypeError(f"{self.provider} reports no spend")

    def _receive(self, text: str) -> None:
        if _ROUND.match(text):
            self.rounds.append(text)

    def _open_pull_request(self, head: str) -> PullRequest:
        if self.repo is None:
            raise ValueError("a session with no repository cannot open a pull request")
        issue = self.repo.issues.get(self.issue_number or 0)
        title = issue.title if issue else "Changes by an agent"
        self.pull_requests.append(self.repo.open_pull_request(title, closes=issue, head=head, author=self.bot))
        return self.pull_requests[-1]


class FakeAgent(ABC):
    provider: ClassVar[str]
    create_call: ClassVar[tuple[str, str, str]]  # service, method, path: `sandbox.fail(*agent.create_call, ...)`
    round_call: ClassVar[tuple[str, str, str]]
    listing_lag: timedelta = NO_TIME  # how long a new session stays out of listings
    reports_spend = True  # where the provider does so at all, some plans and accounts are not told

    def __init__(self, github: GitHub) -> None:
        self.github = github
        self.world = github.world
        self.sessions: list[AgentSession] = []
        self.connected: dict[int, Repository] = {}

    def env(self) -> dict[str, str]:
        """The settings that a lane of this provider needs."""
        return {}

    @atomic
    def connect(self, repo: Repository) -> None:
        """Do what a user must do before this agent can work on the repository."""
        self.connected[repo.id] = repo

    @atomic
    def disconnect(self, repo: Repository) -> None:
        del self.connected[repo.id]

    @abstractmethod
    def add_session(
        self, prompt: str = BY_HAND, *, repo: Repository | None = None, age: timedelta = NO_TIME
    ) -> AgentSession:
        """A working session that someone else started on the account, created and last updated `age` ago."""

    def _some_repository(self) -> Repository:
        """For a provider whose sessions cannot do without one."""
        if not self.connected:
            raise ValueError(f"{self.provider} needs a repository; give `repo`, or connect one first")
        return next(iter(self.connected.values()))
