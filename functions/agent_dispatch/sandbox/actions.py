"""A dispatched workflow run, seen as an agent's session."""

import io
import zipfile
from datetime import datetime, timedelta

from agent_dispatch.sandbox.agents import BY_HAND, AgentSession, FakeAgent
from agent_dispatch.sandbox.github.issues import PullRequest
from agent_dispatch.sandbox.github.repository import Repository
from agent_dispatch.sandbox.github.runs import AGENT_INPUTS, Run
from agent_dispatch.sandbox.github.site import GitHub
from agent_dispatch.sandbox.wire import encode
from agent_dispatch.sandbox.world import NO_TIME, atomic

_OPTIONAL_INPUTS = ("model", "max_task_spend", "head_sha", "merge_base", "screenshots", "resume_run")


def _zipped(name: str, text: str) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, text)
    return packed.getvalue()


class RunSession(AgentSession):
    bot = "github-actions[bot]"

    def __init__(self, agent: FakeAgent, run: Run, age: timedelta = NO_TIME) -> None:
        text = f"{run.display_title}\n{run.inputs.get('prompt', '')}"
        super().__init__(
            agent, str(run.id), agent.github.repositories[run.repo.id], text, agent.world.clock.now() - age
        )
        self.agent, self.run = agent, run
        self.model = run.inputs.get("model")
        self.patch: str | None = None
        self.cost: float | None = None
        #: What proving finds in the work that it publishes. None is a workflow that proves nothing.
        self.proof: dict[str, object] | None = {"verdict": "proved", "weakened": []}
        files, named = agent.github.attachments.files, run.inputs.get("screenshots", "").split()
        self.screenshots = [files[id] for each in named if (id := each.partition(":")[2]) in files]
        self._receive(run.inputs.get("prompt", ""))
        if run.inputs.get("head_sha") and self.repo:
            pulls = reversed(self.repo.pull_requests)
            self.target = next((p for p in pulls if p.head == run.inputs.get("branch") and not p.from_fork), None)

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
        pull = self._open_pull_request(self.run.inputs.get("branch") or f"run-{self.id}")
        self._publish(pull, "Made the change, and the tests pass.")
        return pull

    def _publish(self, pull: PullRequest, summary: str) -> None:
        if self.proof:
            pull.draft = self.proof.get("verdict") == "fails"
        self.end("success", outcome="changed", summary=summary, proof=self.proof and {"commit": pull.sha} | self.proof)

    @atomic
    def reach_limit(self, resets_at: datetime | None, *, with_work: bool = True) -> None:
        """Its subscription's limit stops it."""
        if with_work:
            self._keep_work()
        said, time = "You've hit your weekly limit", resets_at and resets_at.isoformat()
        self.end("failure", outcome="failed", summary=said, fault="usage_limit", resets_at=time)

    @atomic
    def fail_to_publish(self) -> None:
        """Once its failed job is run again, `deliver` or `revise` ends it."""
        self._keep_work()
        self.fail("GitHub Actions is not permitted to create pull requests.", "not_published")

    def _keep_work(self) -> None:
        self.run.upload("agent-patch", _zipped("agent.patch", self.patch or ""))

    @atomic
    def revise(self) -> None:
        pull = self.target
        if pull is None or pull.state != "open" or pull.sha != self.run.inputs["head_sha"]:
            # The agent did its work, and publishing refused it.
            self.end("failure", outcome="changed", summary="Revised the change, and the tests pass.")
            return
        pull.push(by=self.bot)
        self._publish(pull, self.last_words or "Revised the change, and the tests pass.")

    def finish(self, patch: str | None = None) -> None:
        self.patch = patch
        self.end("success", outcome="declined" if self.last_words else "changed", summary=self.last_words or "")

    def answer(self, words: str) -> None:
        if words.startswith("QUESTION:"):
            return self.ask(words.removeprefix("QUESTION:").strip())
        return self.end("success", outcome="planned" if self.is_planning else "declined", summary=words)

    def fail(self, reason: str = "The agent ran into an error.", fault: str | None = None) -> None:
        self.end("failure", outcome="failed", summary=reason, fault=fault)

    def cancel(self) -> None:
        self.run.cancel()

    def time_out(self) -> None:
        self.run.time_out()

    def ask(self, question: str) -> None:
        self.end("success", outcome="question", summary=question)

    def decline(self, reason: str) -> None:
        self.end("success", outcome="declined", summary=reason)

    def charge(self, amount: float) -> None:
        """It is reported when the run ends."""
        self.cost = amount

    @atomic
    def end(self, /, conclusion: str, **result: object) -> None:
        """Leave `agent-result` with these fields, as the shipped workflows do, and end the run."""
        fields = {"cost_usd": self.cost if self.agent.reports_spend else None} | result
        given = {key: value for key, value in fields.items() if value is not None}
        self.run.upload("agent-result", _zipped("result.json", encode(given)))
        self.run.complete(conclusion)


class Actions(FakeAgent):
    provider = "actions"
    create_call = round_call = ("github", "POST", r"/actions/workflows/[^/]+/dispatches$")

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
            repo.add_workflow("agent.yml", inputs=(*AGENT_INPUTS, *_OPTIONAL_INPUTS))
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
