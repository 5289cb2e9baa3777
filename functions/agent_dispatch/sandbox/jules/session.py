"""A Jules session and its activity log."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from agent_dispatch.sandbox.agents import AgentSession, FakeAgent
from agent_dispatch.sandbox.github.issues import PullRequest
from agent_dispatch.sandbox.github.repository import Repository
from agent_dispatch.sandbox.google import timestamp
from agent_dispatch.sandbox.wire import Json
from agent_dispatch.sandbox.world import atomic

_PATCH = """\
diff --git a/CHANGES.txt b/CHANGES.txt
new file mode 100644
--- /dev/null
+++ b/CHANGES.txt
@@ -0,0 +1 @@
+Changed by the agent.
"""


@dataclass(slots=True)
class LoggedActivity:
    time: datetime
    json: Json


class FakeJulesSession(AgentSession):
    bot = "google-labs-jules[bot]"
    can_ask = True
    can_plan = True

    def __init__(self, agent: FakeAgent, repo: Repository | None, given: Json, created_at: datetime) -> None:
        self.given = given  # the body of the create call
        self.title: str = given.get("title", "")
        self.prompt: str = given["prompt"]
        # Past int64, and in no order that tells a client anything.
        id = str(10**19 + agent.world.serial() * 5_700_357_409_661_599_243 % (8 * 10**18))
        super().__init__(agent, id, repo, f"{self.title}\n{self.prompt}" if self.title else self.prompt, created_at)
        self.state: str | None = "QUEUED"
        self.updated_at = created_at
        self.archived = False
        self.deleted = False
        self.outputs: list[Json] = []
        self.activities: list[LoggedActivity] = []
        self.messages: list[str] = []  # from the user
        self._plan_id: str | None = None
        self._stuck = False

    @property
    def alive(self) -> bool:
        return not (self.deleted or self._stuck or self.state in ("COMPLETED", "FAILED"))

    @property
    def starting_branch(self) -> str | None:
        branch: str | None = self.given.get("sourceContext", {}).get("githubRepoContext", {}).get("startingBranch")
        return branch or (self.repo.default_branch if self.repo else None)

    @atomic
    def set_state(self, state: str | None) -> None:
        """Report any state, known or not; None leaves the field out."""
        self.state, self.updated_at, self._stuck = state, self.world.clock.now(), False

    @atomic
    def work(
        self, title: str = "Working", *, command: str | None = None, patch: str | None = None, quietly: bool = False
    ) -> None:
        """Log progress; `quietly` leaves the state and the update time behind, as Jules sometimes does."""
        artifacts = [{"bashOutput": {"command": command, "output": "ok"}}] if command else []
        self._log("agent", "progressUpdated", {"title": title} if title else {}, [*artifacts, *self._changes(patch)])
        if not quietly:
            self.set_state("IN_PROGRESS")

    @atomic
    def deliver(self, *, stuck: bool = False) -> PullRequest | None:
        """With `stuck`, the state stays IN_PROGRESS although the work is done."""
        working = self.given.get("sourceContext", {}).get("workingBranch")
        self.finish(_PATCH)
        if stuck:
            self.state, self._stuck = "IN_PROGRESS", True
        if not self.repo or self.given.get("automationMode") != "AUTO_CREATE_PR" or working == self.starting_branch:
            return None
        pull = self._open_pull_request(working or f"jules-{self.id}")
        described = {"url": pull.url, "title": pull.title, "description": pull.body or ""}
        self.outputs.append({"pullRequest": {**described, "baseRef": pull.base, "headRef": pull.head}})
        return pull

    @atomic
    def finish(self, patch: str | None = None) -> None:
        if self.last_words:
            self.say(self.last_words)
        changes = self._changes(patch)
        self.outputs += changes
        self._log("agent", "sessionCompleted", {}, changes)
        self.set_state("COMPLETED")

    @atomic
    def fail(self, reason: str = "The agent ran into an error.") -> None:
        self._log("agent", "sessionFailed", {"reason": reason} if reason else {})
        self.set_state("FAILED")

    @atomic
    def say(self, text: str) -> None:
        """A message that waits for no answer, and leaves the state as it is."""
        self._log("agent", "agentMessaged", {"agentMessage": text})

    @atomic
    def ask(self, question: str) -> None:
        self.say(question)
        self.set_state("AWAITING_USER_FEEDBACK")

    @atomic
    def propose_plan(self, steps: Sequence[str], *, wait: bool = True) -> None:
        """Wait for approval, or with `wait=False` go on at once, as when none was required."""
        self._plan_id = self._new_id()
        listed = [
            {"id": self._new_id(), "title": title, **({"index": index} if index else {})}
            for index, title in enumerate(steps)
        ]
        self._log("agent", "planGenerated", {"plan": {"id": self._plan_id, "steps": listed}})
        self.set_state("AWAITING_PLAN_APPROVAL")
        if not wait:
            self.approve_plan()

    @atomic
    def approve_plan(self) -> None:
        self._log("user", "planApproved", {"planId": self._plan_id} if self._plan_id else {})
        self.set_state("IN_PROGRESS")

    @atomic
    def message(self, text: str) -> None:
        """A message from the user, which wakes even a finished session."""
        self.messages.append(text)
        self._receive(text)
        self._log("user", "userMessaged", {"userMessage": text})
        self.set_state("IN_PROGRESS")

    @atomic
    def archive(self) -> None:
        self.archived = True
        if self.alive:
            self.set_state("PAUSED")

    def delete(self) -> None:
        self.deleted = True

    def _changes(self, patch: str | None) -> list[Json]:
        git_patch = {"unidiffPatch": patch, "baseCommitId": "a" * 40, "suggestedCommitMessage": "Make the change"}
        source = self.given.get("sourceContext", {}).get("source")
        return [{"changeSet": {**({"source": source} if source else {}), "gitPatch": git_patch}}] if patch else []

    def _new_id(self) -> str:
        return f"{self.world.serial():032x}"

    def _log(self, originator: str, kind: str, detail: Json, artifacts: Sequence[Json] = ()) -> None:
        id, now = self._new_id(), self.world.clock.now()
        entry = {
            "name": f"sessions/{self.id}/activities/{id}",
            "createTime": timestamp(now),
            "originator": originator,
            kind: detail,
            **({"artifacts": list(artifacts)} if artifacts else {}),
            "id": id,
        }
        self.activities.append(LoggedActivity(now, entry))

    def render(self) -> Json:
        fields = {
            "name": f"sessions/{self.id}",
            "id": self.id,
            "title": self.title,
            "createTime": timestamp(self.created_at, nanos=True),
            "updateTime": timestamp(self.updated_at),
            "state": None if self.state == "STATE_UNSPECIFIED" else self.state,
            "sourceContext": self.given.get("sourceContext"),
            "prompt": self.prompt,
            "url": f"https://jules.google.com/session/{self.id}",
            "outputs": self.outputs,
            "archived": self.archived,
        }
        return {name: value for name, value in fields.items() if value}
