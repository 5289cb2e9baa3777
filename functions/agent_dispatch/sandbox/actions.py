"""A dispatched workflow run, seen as an agent's session."""

from datetime import timedelta

from agent_dispatch.sandbox.agents import BY_HAND, Agent, AgentSession
from agent_dispatch.sandbox.github.issues import PullRequest
from agent_dispatch.sandbox.github.repository import AGENT_INPUTS, Repository
from agent_dispatch.sandbox.github.runs import Run
from agent_dispatch.sandbox.github.site import GitHub
from agent_dispatch.sandbox.world import NO_TIME, atomic


class RunSession(AgentSession):
    def __init__(self, agent: Agent, run: Run, age: timedelta = NO_TIME) -> None:
        text = f"{run.display_title}\n{run.inputs.get('prompt', '')}"
        super().__init__(agent, str(run.id), run.repo, text, agent.world.clock.now() - age)
        self.run = run
        self.model = run.inputs.get("model")
        self.patch: str | None = None  # the API reports neither this nor the reason for a failure
        self.failure: str | None = None

    @property
    def issue_number(self) -> int | None:
        given = self.run.inputs.get("issue_number", "")
        return int(given) if given.isdecimal() else super().issue_number

    @property
    def alive(self) -> bool:
        return self.run.status != "completed"

    def work(self) -> None:
        self.run.start()

    @atomic
    def deliver(self) -> PullRequest:
        pull = self._open_pull_request(self.run.inputs.get("branch") or f"run-{self.id}", "github-actions[bot]")
        self.run.complete("success")
        return pull

    def finish(self, patch: str | None = None) -> None:
        self.patch = patch
        self.run.complete("success")

    def fail(self, reason: str = "The agent ran into an error.") -> None:
        self.failure = reason
        self.run.complete("failure")


class Actions(Agent):
    provider = "actions"
    create_call = ("github", "POST", r"/actions/workflows/[^/]+/dispatches$")

    def __init__(self, github: GitHub) -> None:
        super().__init__(github)
        github.on_dispatch.append(lambda run: self.sessions.append(RunSession(self, run)))

    @property
    def listing_lag(self) -> timedelta:
        return self.github.dispatched_run_lag

    @listing_lag.setter
    def listing_lag(self, lag: timedelta) -> None:
        self.github.dispatched_run_lag = lag

    def connect(self, repo: Repository) -> None:
        super().connect(repo)
        if "agent.yml" not in repo.workflows:
            repo.add_workflow("agent.yml", inputs=(*AGENT_INPUTS, "model"))
        elif repo.workflows["agent.yml"].state == "disabled_manually":
            repo.workflows["agent.yml"].state = "active"

    def disconnect(self, repo: Repository) -> None:
        super().disconnect(repo)
        repo.workflows["agent.yml"].state = "disabled_manually"

    @atomic
    def add_session(
        self, prompt: str = BY_HAND, *, repo: Repository | None = None, age: timedelta = NO_TIME
    ) -> RunSession:
        repo = repo or self._some_repository()
        run = repo.add_run("in_progress", age=age, workflow="agent.yml", event="workflow_dispatch", title=prompt)
        session = RunSession(self, run, age)
        self.sessions.append(session)
        return session
