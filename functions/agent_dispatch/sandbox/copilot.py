"""Copilot's agent tasks API, which GitHub's own host serves.

Its replies are validated against GitHub's OpenAPI description. These are guesses: the replies when credits run out,
when Copilot is off and after a rename; what `idle` means; Agent Merge's reply; and that a task with `head_ref` and
`create_pull_request: false` pushes to that pull request.
"""

import uuid
from bisect import insort
from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from urllib.parse import urlencode

from agent_dispatch.sandbox.agents import BY_HAND, AgentSession, FakeAgent
from agent_dispatch.sandbox.github import render
from agent_dispatch.sandbox.github.api import Guest
from agent_dispatch.sandbox.github.errors import error, invalid, moved, not_found
from agent_dispatch.sandbox.github.issues import PullRequest
from agent_dispatch.sandbox.github.people import ROLES, Token
from agent_dispatch.sandbox.github.repository import Repository
from agent_dispatch.sandbox.github.rest import body_of, numbered_page
from agent_dispatch.sandbox.github.site import GitHub
from agent_dispatch.sandbox.wire import HttpReply, HttpRequest, Json, Routes, parse_time, reply
from agent_dispatch.sandbox.world import NO_TIME, atomic

_OVER = ("completed", "failed", "timed_out", "cancelled")
_routes: Routes[Callable[..., HttpReply]] = Routes()


@dataclass(slots=True)
class TaskSession:
    """What GitHub calls a session."""

    prompt: str
    created_at: datetime
    state: str = "queued"
    usage: Json | None = None
    error: str | None = None


class CopilotTask(AgentSession):
    bot = "copilot-swe-agent[bot]"

    def __init__(self, agent: "Copilot", repo: Repository, given: Json, created_at: datetime) -> None:
        super().__init__(agent, str(uuid.UUID(int=agent.world.serial(), version=4)), repo, given["prompt"], created_at)
        self.agent, self.home = agent, repo
        self.given = given  # the body of the create call
        self.model: str | None = given.get("model")
        self.turns = [TaskSession(self.text, created_at)]
        self.updated_at = created_at
        self.archived_at: datetime | None = None
        self._receive(self.text)
        # A `head_ref` with no open pull request is ignored without a word.
        refs = (given.get("head_ref"), given.get("base_ref"))
        self.target = next((p for p in repo.pull_requests if p.state == "open" and (p.head, p.base) == refs), None)
        self.head: str | None = self.target.head if self.target else None

    @property
    def state(self) -> str:
        return self.turns[-1].state

    @property
    def alive(self) -> bool:
        return self.state not in _OVER

    @atomic
    def set_state(self, state: str) -> None:
        """Report any state, known or not."""
        if state != self.state:
            self.turns[-1].state, self.updated_at = state, self.world.clock.now()
        if not self.alive and self.turns[-1].usage is None and self.agent.reports_spend:
            self.charge(12.5)

    @atomic
    def work(self, *, draft: bool = False) -> None:
        """With `draft`, open the pull request now, long before the work is done."""
        self.set_state("in_progress")
        if draft:
            self._pull_request().draft = True

    @atomic
    def deliver(self) -> PullRequest | None:
        # Leaving the field out opens one, although its default is said to be false.
        pull = self._pull_request() if self.given.get("create_pull_request", True) else None
        self.finish("pushed")
        return pull

    @atomic
    def finish(self, patch: str | None = None) -> None:
        if patch:
            self._push()
        self.set_state("completed")

    @atomic
    def fail(self, reason: str = "The agent ran into an error.") -> None:
        self.turns[-1].error = reason
        self.set_state("failed")

    def cancel(self) -> None:
        self.set_state("cancelled")

    def time_out(self) -> None:
        self.set_state("timed_out")

    @atomic
    def follow_up(self, prompt: str) -> None:
        """Someone mentions @copilot on the pull request, which reopens even a completed task."""
        self.updated_at = self.world.clock.now()
        self.turns.append(TaskSession(prompt, self.updated_at, "in_progress"))

    def charge(self, amount: float) -> None:
        self.turns[-1].usage = {"type": "ai_credits", "amount": round(amount * 1e9)}

    def archive(self) -> None:
        self.archived_at = self.world.clock.now()

    def _push(self) -> str:
        self.head = self.head or f"copilot/task-{self.serial}"
        self.home.branches.add(self.head)
        return self.head

    def _pull_request(self) -> PullRequest:
        if self.target:
            return self.target
        return self.pull_requests[-1] if self.pull_requests else self._open_pull_request(self._push())

    def _artifacts(self) -> list[Json]:
        found: list[tuple[str, Json]] = [
            ("pull", {"id": pull.id, **({"global_id": render.node_id(pull)} if self.agent.global_ids else {})})
            for pull in ([self.target] if self.target else self.pull_requests)
        ]
        if self.head:
            found.append(("branch", {"head_ref": self.head, "base_ref": self.home.default_branch}))
        return [{"provider": "github", "type": kind, "data": data} for kind, data in found]

    def _turn(self, place: int, turn: TaskSession) -> Json:
        fields = {
            "id": f"{place:08x}{self.id[8:]}",
            "task_id": self.id,
            "state": turn.state,
            "created_at": render.time(turn.created_at),
            "prompt": turn.prompt,
            "head_ref": self.head,
            "base_ref": self.given.get("base_ref", self.home.default_branch),
            "model": f"sweagent-capi:{self.model}" if self.model else "auto",
            "usage": turn.usage,
            "error": turn.error and {"message": turn.error},
        }
        return {name: value for name, value in fields.items() if value}

    def render(self, *, whole: bool = False) -> Json:
        unborn = self.state == "queued" and self.world.clock.now() < self.created_at + self.agent.session_lag
        turns = [] if unborn else self.turns
        fields = {
            "id": self.id,
            "url": f"{self.agent.github.url}/agents/repos/{self.home.full_name}/tasks/{self.id}",
            "html_url": f"{self.home.url}/copilot/tasks/{self.id}",
            "name": "Working on the request",  # rewritten, so it holds nothing of the prompt
            "creator": {"id": self.agent.token.person.id},
            "creator_type": "user",
            "repository": {"id": self.home.id},
            "state": self.state,
            "session_count": len(turns),
            "artifacts": self._artifacts(),
            "archived_at": render.time(self.archived_at),
            "created_at": render.time(self.created_at),
            "updated_at": render.time(self.updated_at),
        }
        return fields | ({"sessions": [self._turn(*each) for each in enumerate(turns, 1)]} if whole else {})


class Copilot(FakeAgent, Guest):
    provider = "copilot"
    create_call = round_call = ("github", "POST", r"^/agents/repos/[^/]+/[^/]+/tasks$")
    prefix = "/agents/"

    session_lag = timedelta(seconds=5)  # a queued task shows no session, and so no prompt, for this long
    global_ids = True  # without them, a pull request is named by its database id alone

    def __init__(self, github: GitHub) -> None:
        super().__init__(github)
        self.token = github.add_token(github.add_person("copilot-user", "write").login, {"agent_tasks": "write"})
        self.by_id: dict[str, CopilotTask] = {}
        # What it does unasked on every pull request: `fix_ci`, `resolve_merge_conflicts`. Empty is off.
        self.agent_merge: Collection[str] = ()
        self._by_repository: dict[int, list[CopilotTask]] = {}  # oldest first

    def env(self) -> dict[str, str]:
        return {"COPILOT_GITHUB_TOKEN": self.token.value}

    @atomic
    def add_session(
        self, prompt: str = BY_HAND, *, repo: Repository | None = None, age: timedelta = NO_TIME
    ) -> CopilotTask:
        task = self._keep(repo or self._some_repository(), {"prompt": prompt}, self.world.clock.now() - age)
        task.turns[0].state = "in_progress"
        return task

    def _keep(self, repo: Repository, given: Json, created_at: datetime) -> CopilotTask:
        task = CopilotTask(self, repo, given, created_at)
        self.sessions.append(task)
        self.by_id[task.id] = task
        insort(self._by_repository.setdefault(repo.id, []), task, key=lambda each: each.created_at)
        return task

    def answer(self, request: HttpRequest, token: Token) -> HttpReply:
        found = _routes.find(request.method, request.path)
        if found is None:
            raise not_found()
        if token.installation_id:
            raise error(403, "Resource not accessible by integration")
        handler, (owner, name, *rest) = found
        repo, level = self.github.find(f"{owner}/{name}"), "read" if request.method == "GET" else "write"
        if repo is None or not self.github.visible(repo, token):
            raise not_found()
        if f"{owner}/{name}".casefold() != repo.full_name.casefold():  # a guess, from the rest of GitHub's API
            path = "/".join(("/agents/repos", repo.full_name, *request.path.split("/")[5:]))
            raise moved(request.method, f"{self.github.url}{path}?{urlencode(request.query)}")
        if not token.allows("agent_tasks", level) or ROLES.index(repo.role(token.person)) < ROLES.index(level):
            raise error(403, "Resource not accessible by personal access token")
        return handler(self, request, repo, *rest)

    @_routes.on("POST", "/agents/repos/{owner}/{repo}/tasks")
    def _create(self, request: HttpRequest, repo: Repository) -> HttpReply:
        given = body_of(request)
        if repo.id not in self.connected or repo.archived:  # the status and the words are guesses
            raise error(403, "Copilot cloud agent is not enabled for this repository.")
        if not given.get("prompt") or not isinstance(given["prompt"], str):
            raise invalid("Task", "prompt", "missing_field")
        if given.get("base_ref", repo.default_branch) not in repo.branches:
            raise invalid("Task", "base_ref")
        return reply(self._keep(repo, given, self.world.clock.now()).render(), 201)

    @_routes.on("GET", "/agents/repos/{owner}/{repo}/tasks")
    def _list(self, request: HttpRequest, repo: Repository) -> HttpReply:
        query, newest = request.query, self.world.clock.now() - self.listing_lag
        every = [task for task in self._by_repository.get(repo.id, ()) if task.created_at <= newest]
        archived = [task for task in every if task.archived_at]
        tasks = archived if query.get("is_archived") == "true" else [task for task in every if not task.archived_at]
        if "state" in query:
            tasks = [task for task in tasks if task.state in query["state"].split(",")]
        if since := parse_time(query.get("since")):
            tasks = [task for task in tasks if task.updated_at >= since]
        if query.get("sort") != "created_at":
            tasks = sorted(tasks, key=lambda task: task.updated_at)
        shown, headers = numbered_page(
            request,
            tasks,
            lambda page: f"{self.github.url}{request.path}?{urlencode({**query, 'page': page})}",
            backwards=query.get("direction") != "asc",
        )
        counts = {"total_active_count": len(every) - len(archived), "total_archived_count": len(archived)}
        return reply({"tasks": [task.render() for task in shown], **counts}, headers=headers)

    @_routes.on("GET", "/agents/repos/{owner}/{repo}/tasks/{task}")
    def _get(self, request: HttpRequest, repo: Repository, id: str) -> HttpReply:
        task = self.by_id.get(id)
        if task is None or task.home is not repo:
            raise not_found()
        return reply(task.render(whole=True))

    @_routes.on("GET", "/agents/repos/{owner}/{repo}/pulls/{number}/agent-merge")
    def _agent_merge(self, request: HttpRequest, repo: Repository, number: str) -> HttpReply:
        if not self.agent_merge or not any(str(pull.number) == number for pull in repo.pull_requests):
            raise not_found()
        return reply({"allowed_actions": list(self.agent_merge)})
