"""Cursor's Cloud Agents API, v1.

Its replies have the shapes of the documentation's examples, and of errors that users reported. These are guesses: the
reply at the concurrency limit, the body of the 409, and that a UUIDv5 is accepted as an id.
"""

import base64
import re
import uuid
from bisect import bisect_left, insort
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import islice

from agent_dispatch.sandbox.agents import BY_HAND, AgentSession, FakeAgent, scrambled
from agent_dispatch.sandbox.github.issues import PullRequest
from agent_dispatch.sandbox.github.repository import Repository
from agent_dispatch.sandbox.github.site import GitHub
from agent_dispatch.sandbox.wire import FakeService, HttpError, HttpReply, HttpRequest, Json, Routes, reply
from agent_dispatch.sandbox.world import NO_TIME, atomic

_ENDED = ("FINISHED", "ERROR", "CANCELLED", "EXPIRED")
_CREATE_KEYS = {
    *("agentId", "name", "prompt", "repos", "model", "mode", "env", "envVars"),
    *("autoCreatePR", "workOnCurrentBranch", "skipReviewerRequest"),
}
_AGENT_ID = re.compile(r"bc-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_CODES = {400: "validation_error", 401: "unauthorized", 403: "role_forbidden", 429: "rate_limit_exceeded"}
_routes: Routes[Callable[..., HttpReply]] = Routes()


def _error(status: int, code: str, message: str) -> HttpError:
    return HttpError(status, {"error": {"code": code, "message": message}})


def _invalid(message: str) -> HttpError:
    return _error(400, "validation_error", message)


def _time(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="milliseconds")[:23] + "Z"


@dataclass(slots=True)
class CursorRun:
    id: str
    created_at: datetime
    updated_at: datetime
    status: str = "CREATING"
    result: str | None = None
    cancelled_from: datetime | None = None


class CursorAgent(AgentSession):
    """A question has no state of its own here: it is `finish(result=...)`."""

    bot = "cursor[bot]"

    def __init__(self, agent: "Cursor", repo: Repository | None, given: Json, created_at: datetime) -> None:
        id = given.get("agentId", f"bc-{uuid.UUID(scrambled(agent.world.serial()))}").lower()
        super().__init__(agent, id, repo, given["prompt"]["text"], created_at)
        self.agent = agent
        self.screenshots = [base64.b64decode(each["data"]) for each in given["prompt"].get("images", ())]
        self.given = given  # the body of the create call
        self.model: str | None = given.get("model", {}).get("id")
        self.name: str = given.get("name", "Working on the request")
        self.messages: list[str] = []  # from the user
        self.runs: list[CursorRun] = []
        self.branch: str | None = None
        self.archived = False
        self.stays_active = False  # it reports ACTIVE after its run has ended
        self.cents = 125.0
        self._begin_run(created_at)

    @property
    def run(self) -> CursorRun:
        """The latest."""
        run = self.runs[-1]
        if run.cancelled_from and run.status not in _ENDED and self.world.clock.now() >= run.cancelled_from:
            run.status, run.updated_at = "CANCELLED", run.cancelled_from
        return run

    @property
    def alive(self) -> bool:
        return self.run.status not in _ENDED

    @atomic
    def set_state(self, status: str) -> None:
        """Report any status of the run, known or not. `updatedAt` moves only when the run ends."""
        run = self.run
        run.status = status
        if status in _ENDED:
            run.updated_at, run.cancelled_from = self.world.clock.now(), None

    def work(self) -> None:
        self.set_state("RUNNING")

    @atomic
    def deliver(self) -> PullRequest | None:
        self.finish("pushed")
        if not self.branch or not self.given.get("autoCreatePR") or self.given.get("workOnCurrentBranch"):
            return None
        return self._open_pull_request(self.branch)

    @atomic
    def finish(self, patch: str | None = None, *, result: str = "The work is done.") -> None:
        if patch and self.repo:
            self.branch = f"cursor/change-{self.serial:04x}"
            self.repo.branches.add(self.branch)
        self.run.result = self.last_words or result
        self.set_state("FINISHED")

    def fail(self, reason: str = "The agent ran into an error.") -> None:
        """The API gives no reason."""
        self.set_state("ERROR")

    def cancel(self) -> None:
        self.set_state("CANCELLED")

    def time_out(self) -> None:
        self.set_state("EXPIRED")

    @atomic
    def message(self, text: str) -> None:
        self.messages.append(text)
        self._receive(text)
        self._begin_run(self.world.clock.now())

    def charge(self, amount: float) -> None:
        self.cents = amount * 100

    def archive(self) -> None:
        self.archived = True

    def _begin_run(self, now: datetime) -> None:
        self.runs.append(CursorRun(f"run-{uuid.UUID(scrambled(self.world.serial()))}", now, now))

    def render(self, *, whole: bool = True) -> Json:
        fields = {
            "id": self.id,
            "name": self.name,
            "status": "ARCHIVED" if self.archived else "ACTIVE" if self.alive or self.stays_active else "IDLE",
            "env": {"type": "cloud"},
            "url": f"https://cursor.com/agents/{self.id}",
            "createdAt": _time(self.created_at),
            "updatedAt": _time(self.run.updated_at),
            "latestRunId": self.run.id,
        }
        options = {name: self.given.get(name, False) for name in ("workOnCurrentBranch", "autoCreatePR")}
        return {**fields, "repos": self.given.get("repos", []), **options} if whole else fields

    def render_run(self, run: CursorRun) -> Json:
        times = {"createdAt": _time(run.created_at), "updatedAt": _time(run.updated_at)}
        fields: Json = {"id": run.id, "agentId": self.id, "status": run.status, **times}
        if run.status in _ENDED:
            fields["durationMs"] = (run.updated_at - run.created_at) // timedelta(milliseconds=1)
        if run.result:
            fields["result"] = run.result
        if self.branch:  # the agent's, and so the same on all its runs
            pushed = {"repoUrl": f"github.com/{self.repository}", "branch": self.branch}
            named = self.pull_requests and self.agent.names_pull_requests
            fields["git"] = {"branches": [pushed | ({"prUrl": self.pull_requests[-1].url} if named else {})]}
        return fields


class Cursor(FakeAgent, FakeService):
    name = provider = "cursor"
    create_call = ("cursor", "POST", r"/v1/agents$")
    round_call = ("cursor", "POST", r"/v1/agents/[^/]+/runs$")
    api_key = "crsr_sandbox-cursor-key"

    max_concurrent: int | None = None
    spend_cap_reached = False
    names_pull_requests = True  # otherwise a run gives only the branch
    cancel_lag = NO_TIME  # a cancelled run goes on for this long
    session_lag = NO_TIME  # a new agent answers 404 for this long, though its id is taken

    def __init__(self, github: GitHub) -> None:
        super().__init__(github)
        self.by_id: dict[str, CursorAgent] = {}
        self._order: list[str] = []  # by id: said to be newest first, and seen not to be
        self._repositories_read_at: datetime | None = None

    def env(self) -> dict[str, str]:
        return {"CURSOR_API_URL": self.url, "CURSOR_API_KEY": self.api_key}

    def error_body(self, status: int) -> Json:
        return {"error": {"code": _CODES.get(status, "internal_error"), "message": "The request failed."}}

    @atomic
    def add_session(
        self, prompt: str = BY_HAND, *, repo: Repository | None = None, age: timedelta = NO_TIME
    ) -> CursorAgent:
        given = {"prompt": {"text": prompt}, "name": prompt[:100], "autoCreatePR": True}
        agent = self._keep(CursorAgent(self, repo, given, self.world.clock.now() - age))
        agent.work()
        return agent

    def _keep(self, agent: CursorAgent) -> CursorAgent:
        self.sessions.append(agent)
        self.by_id[agent.id] = agent
        insort(self._order, agent.id)
        return agent

    def handle(self, request: HttpRequest) -> HttpReply:
        if request.bearer != self.api_key:
            raise _error(401, "unauthorized", "Invalid API key.")
        found = _routes.find(request.method, request.path)
        if found is None:
            raise HttpError(404, {"error": "Not Found", "message": f"Route {request.method}:{request.path} not found"})
        return found[0](self, request, *found[1])

    def _agent(self, id: str) -> CursorAgent:
        agent = self.by_id.get(id.lower())
        if agent is None or self.world.clock.now() < agent.created_at + self.session_lag:
            raise _error(404, "agent_not_found", "Agent not found.")
        return agent

    def _run(self, agent: CursorAgent, id: str) -> CursorRun:
        for run in (agent.run, *agent.runs):
            if run.id == id:
                return run
        raise _error(404, "run_not_found", "Run not found.")

    def _repository(self, given: Json) -> Repository:
        repo = self.github.find(given.get("url", "").removeprefix("https://github.com/"))
        if repo is None or repo.id not in self.connected:
            raise _error(400, "repository_access", "Cursor has no access to this repository.")  # the status is a guess
        if (branch := given.get("startingRef", repo.default_branch)) not in repo.branches:
            raise _invalid(f"Failed to verify existence of branch '{branch}' in repository {repo.full_name}.")
        return repo

    @_routes.on("GET", "/v1/me")
    def _me(self, request: HttpRequest) -> HttpReply:
        return reply({"apiKeyName": "sandbox", "createdAt": "2026-01-01T00:00:00.000Z"})

    @_routes.on("GET", "/v1/repositories")
    def _repositories(self, request: HttpRequest) -> HttpReply:
        now, last = self.world.clock.now(), self._repositories_read_at
        if last and now - last < timedelta(minutes=1):
            raise _error(429, "rate_limit_exceeded", "This list can be read once a minute.")
        self._repositories_read_at = now
        return reply({"items": [{"url": repo.url} for repo in self.connected.values()]})

    @_routes.on("POST", "/v1/agents")
    def _create(self, request: HttpRequest) -> HttpReply:
        given = _prompted(request, _CREATE_KEYS)
        if len(given.get("name", "").encode("utf-16-le", "replace")) > 200:
            raise _invalid("name must contain at most 100 characters.")
        if "agentId" in given and ("envVars" in given or not _AGENT_ID.fullmatch(given["agentId"].lower())):
            raise _invalid("agentId must be bc- and a UUID, and excludes envVars.")
        if given.get("agentId", "").lower() in self.by_id:
            raise _error(409, "agent_id_conflict", "An agent with this id exists.")
        repo = self._repository(given["repos"][0]) if given.get("repos") else None
        if self.spend_cap_reached:
            raise _error(400, "usage_limit_exceeded", "You need to increase your hard limit.")
        if self.max_concurrent is not None and sum(each.alive for each in self.sessions) >= self.max_concurrent:
            raise _error(429, "rate_limit_exceeded", "Too many agents are running.")  # a guess
        agent = self._keep(CursorAgent(self, repo, given, self.world.clock.now()))
        return reply({"agent": agent.render(), "run": agent.render_run(agent.run)}, 201)

    @_routes.on("GET", "/v1/agents")
    def _list(self, request: HttpRequest) -> HttpReply:
        query, limit = request.query, request.query.get("limit", "20")
        if query.keys() - {"limit", "cursor", "includeArchived", "prUrl"}:
            raise _invalid("Unrecognized query parameter.")
        if not limit.isdecimal() or not 1 <= int(limit) <= 100:
            raise _invalid("limit must be between 1 and 100.")
        if "cursor" in query and query["cursor"] not in self.by_id:
            raise _invalid("Invalid cursor.")
        newest, hides = self.world.clock.now() - self.listing_lag, query.get("includeArchived") == "false"
        rest = map(self.by_id.__getitem__, self._order[bisect_left(self._order, query.get("cursor", "")) :])
        size = int(limit)
        taken = list(islice((a for a in rest if a.created_at <= newest and not (hides and a.archived)), size + 1))
        more = {"nextCursor": taken[size].id} if len(taken) > size else {}
        return reply({"items": [agent.render(whole=False) for agent in taken[:size]], **more})

    @_routes.on("GET", "/v1/agents/{agent}")
    def _get(self, request: HttpRequest, id: str) -> HttpReply:
        return reply(self._agent(id).render())

    @_routes.on("GET", "/v1/agents/{agent}/runs/{run}")
    def _get_run(self, request: HttpRequest, id: str, run_id: str) -> HttpReply:
        agent = self._agent(id)
        return reply(agent.render_run(self._run(agent, run_id)))

    @_routes.on("POST", "/v1/agents/{agent}/runs")
    def _follow_up(self, request: HttpRequest, id: str) -> HttpReply:
        agent, given = self._agent(id), _prompted(request, {"prompt", "mode"})
        if agent.archived:
            raise _error(409, "agent_archived", "The agent is archived.")
        if agent.alive:
            raise _error(409, "agent_busy", "The agent has an active run.")
        agent.message(given["prompt"]["text"])
        return reply({"run": agent.render_run(agent.run)}, 201)

    @_routes.on("POST", "/v1/agents/{agent}/runs/{run}/cancel")
    def _cancel(self, request: HttpRequest, id: str, run_id: str) -> HttpReply:
        run = self._run(self._agent(id), run_id)
        if run.status in _ENDED:
            raise _error(409, "run_not_cancellable", "The run has ended.")
        run.cancelled_from = run.cancelled_from or self.world.clock.now() + self.cancel_lag
        return reply({"id": run.id})

    @_routes.on("GET", "/v1/agents/{agent}/usage")
    def _usage(self, request: HttpRequest, id: str) -> HttpReply:
        agent = self._agent(id)
        if not self.reports_spend:
            raise _error(403, "feature_unavailable", "Usage is not available for this account.")
        tokens = dict.fromkeys(("inputTokens", "outputTokens", "cacheWriteTokens", "cacheReadTokens"), 1000)
        each = {**tokens, "totalTokens": 4000}
        return reply(
            {
                "totalUsage": {name: count * len(agent.runs) for name, count in each.items()},
                "runs": [{"id": run.id, "usage": each} for run in reversed(agent.runs)],
                "cost": {"rawCostCents": agent.cents * 0.8, "chargedCents": agent.cents},
            }
        )


def _prompted(request: HttpRequest, known: set[str]) -> Json:
    given = request.json()
    if not isinstance(given, dict) or not isinstance(given.get("prompt"), dict) or not given["prompt"].get("text"):
        raise _invalid("prompt.text is required.")
    if any(each.keys() != {"data", "mimeType"} for each in given["prompt"].get("images", ())):
        raise _invalid("An image has data and a mimeType.")
    if unknown := given.keys() - known:
        raise _invalid(f"Unrecognized key in object: '{min(unknown)}'")
    return given
