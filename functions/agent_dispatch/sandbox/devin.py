"""Devin's API, v3, from the field names and types in its documentation. No real reply was available.

These are guesses: that replies leave out the `devin-` that paths need, the characters and length that a tag may have,
the replies at a quota, and that an empty `secret_ids` means none, as it did in v1.
"""

import email
from bisect import bisect_right, insort
from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from http import HTTPStatus
from itertools import islice
from typing import TypeVar

from agent_dispatch.sandbox.agents import BY_HAND, AgentSession, FakeAgent, scrambled
from agent_dispatch.sandbox.github.issues import PullRequest
from agent_dispatch.sandbox.github.repository import Repository
from agent_dispatch.sandbox.github.site import GitHub
from agent_dispatch.sandbox.wire import FakeService, HttpError, HttpReply, HttpRequest, Json, Routes, reply
from agent_dispatch.sandbox.world import NO_TIME, atomic

_SESSIONS = "/v3/organizations/{organization}/sessions"
_TITLES = {status.value: status.phrase for status in HTTPStatus}
_Item = TypeVar("_Item")
_routes: Routes[Callable[..., Json]] = Routes()


def _problem(status: int, detail: str) -> Json:
    return {"type": "about:blank", "title": _TITLES.get(status, "Error"), "status": status, "detail": detail}


def _error(status: int, detail: str) -> HttpError:
    return HttpError(status, _problem(status, detail), {"content-type": "application/problem+json"})


class DevinSession(AgentSession):
    bot = "devin-ai-integration[bot]"
    can_ask = True

    def __init__(self, agent: "Devin", repo: Repository | None, given: Json, created_at: datetime) -> None:
        super().__init__(agent, scrambled(agent.world.serial()), repo, given["prompt"], created_at)
        self.agent = agent
        self.screenshots = [agent.attachments[url] for url in given.get("attachment_urls", ())]
        self.given = given  # the body of the create call
        self.title: str | None = given.get("title")
        self.tags: list[str] = list(given.get("tags") or ()) if agent.keeps_tags else []
        self.status = "new"
        self.detail: str | None = None
        self.updated_at = created_at
        self.archived = False
        self.acus = 0.0
        self.messages: list[str] = []  # from the user
        self.log: list[Json] = []
        self._reported: list[PullRequest] = []
        self._done = False

    @property
    def alive(self) -> bool:
        return not self._done and self.status not in ("exit", "error")

    @atomic
    def set_state(self, status: str, detail: str | None = None) -> None:
        """Report any status and detail, known or not."""
        self.status, self.detail, self.updated_at = status, detail, self.world.clock.now()
        self._done = detail == "finished" or (self._done and status == "suspended")
        if status != "new":
            self.acus = self.acus or 1.5

    @atomic
    def work(self, *, quietly: bool = False) -> None:
        """With `quietly`, only a message shows it."""
        self.say("Working on it.")
        if not quietly:
            self.set_state("running", "working")

    @atomic
    def deliver(self, *, in_message_only: bool = False) -> PullRequest | None:
        """The status stays `running`. With no access to the repository, Devin finds that out only now."""
        if self.repo is None or self.repo.id not in self.agent.connected:
            self.ask("I cannot reach the repository. Can you give me access?")
            return None
        pull = self._open_pull_request(f"devin/{self.serial}-change")
        self._reported += [] if in_message_only else [pull]
        self.say(f"The pull request is ready: {pull.url}")
        self.set_state("running", "finished")
        return pull

    @atomic
    def finish(self, patch: str | None = None) -> None:
        self.say(self.last_words or "I have finished.")
        self.set_state("running", "finished")

    @atomic
    def fail(self, reason: str = "The agent ran into an error.") -> None:
        self.say(reason)
        self.set_state("error")

    @atomic
    def ask(self, question: str) -> None:
        self.say(question)
        self.set_state("running", "waiting_for_user")

    def sleep(self, why: str = "inactivity") -> None:
        """What becomes of a waiting or finished session within minutes, and of any whose quota runs out."""
        self.set_state("suspended", why)

    @atomic
    def message(self, text: str) -> None:
        """A message from the user, which wakes a sleeping session."""
        self.messages.append(text)
        self._receive(text)
        self.say(text, source="user")
        self.set_state("running", "working")

    def say(self, text: str, *, source: str = "devin") -> None:
        now = int(self.world.clock.now().timestamp())
        self.log.append({"event_id": f"event-{len(self.log)}", "source": source, "message": text, "created_at": now})

    def charge(self, amount: float) -> None:
        self.acus = amount

    @atomic
    def archive(self) -> None:
        self.archived = True
        if self.status not in ("exit", "error"):
            self.sleep("user_request")

    def render(self) -> Json:
        return {
            "session_id": f"devin-{self.id}" if self.agent.prefixes_ids else self.id,
            "url": f"https://app.devin.ai/sessions/{self.id}",
            "status": self.status,
            "status_detail": self.detail,
            "title": self.title,
            "tags": self.tags,
            "org_id": self.agent.organization,
            "origin": "api",
            "created_at": int(self.created_at.timestamp()),
            "updated_at": int(self.updated_at.timestamp()),
            "is_archived": self.archived,
            "acus_consumed": self.acus if self.agent.reports_spend else 0,
            "pull_requests": [{"pr_url": pull.url, "pr_state": pull.state} for pull in self._reported],
        }


class Devin(FakeAgent, FakeService):
    name = provider = "devin"
    create_call = ("devin", "POST", r"/sessions$")
    round_call = ("devin", "POST", r"/sessions/[^/]+/messages$")
    api_key = "cog_sandbox-devin-key"
    organization = "org-sandbox"

    max_concurrent: int | None = None
    keeps_tags = True  # an enterprise can restrict them
    prefixes_ids = False  # documented ids start with `devin-`; replies are reported to lack that, and paths to need it

    def __init__(self, github: GitHub) -> None:
        super().__init__(github)
        self.by_id: dict[str, DevinSession] = {}
        self.attachments: dict[str, bytes] = {}  # by address
        self._order: list[str] = []  # by id: no order is promised

    def env(self) -> dict[str, str]:
        return {"DEVIN_API_URL": self.url, "DEVIN_API_KEY": self.api_key}

    def error_body(self, status: int) -> Json:
        return _problem(status, "The request failed.")

    @atomic
    def add_session(
        self, prompt: str = BY_HAND, *, repo: Repository | None = None, age: timedelta = NO_TIME
    ) -> DevinSession:
        given = {"prompt": prompt, "title": prompt[:200]}
        session = self._keep(DevinSession(self, repo, given, self.world.clock.now() - age))
        session.status, session.detail = "running", "working"
        return session

    def _keep(self, session: DevinSession) -> DevinSession:
        self.sessions.append(session)
        self.by_id[session.id] = session
        insort(self._order, session.id)
        return session

    def handle(self, request: HttpRequest) -> HttpReply:
        if request.bearer != self.api_key:
            raise _error(401, "Invalid API key.")
        found = _routes.find(request.method, request.path)
        if found is None:
            raise _error(404, "Not Found")
        handler, (organization, *rest) = found
        if organization != self.organization:
            raise _error(403, "The key does not belong to this organization.")
        return reply(handler(self, request, *rest))

    def _session(self, id: str) -> DevinSession:
        session = self.by_id.get(id.removeprefix("devin-"))
        if session is None or not id.startswith("devin-"):
            raise _error(404, "Session not found.")
        return session

    @_routes.on("POST", "/v3/organizations/{organization}/attachments")
    def _upload(self, request: HttpRequest) -> Json:
        head = f"Content-Type: {request.headers.get('content-type', '')}\r\n\r\n".encode()
        parts = email.message_from_bytes(head + request.body).walk()
        file = next((part for part in parts if part.get_param("name", header="content-disposition") == "file"), None)
        if file is None or not isinstance(content := file.get_payload(decode=True), bytes):
            raise _error(422, "file: Field required")
        id = scrambled(self.world.serial())
        self.attachments[url := f"https://app.devin.ai/attachments/{id}/{file.get_filename()}"] = content
        return {"attachment_id": id, "name": file.get_filename(), "url": url}

    @_routes.on("POST", _SESSIONS)
    def _create(self, request: HttpRequest) -> Json:
        given = _body_with(request, "prompt")
        if not self.attachments.keys() >= set(given.get("attachment_urls", ())):
            raise _error(422, "An attachment was not uploaded.")
        if len(given.get("tags") or ()) > 50:
            raise _error(422, "A session has at most 50 tags.")
        awake = (each.alive and each.status != "suspended" for each in self.by_id.values())
        if self.max_concurrent is not None and sum(awake) >= self.max_concurrent:
            raise _error(429, "The limit of concurrent sessions is reached.")
        repo = self.github.find(given["repos"][0]) if given.get("repos") else None
        return self._keep(DevinSession(self, repo, given, self.world.clock.now())).render()

    @_routes.on("GET", _SESSIONS)
    def _list(self, request: HttpRequest) -> Json:
        """Of several `tags`, one is enough to match. Unknown parameters, `qs` among them, are ignored."""
        query, newest = request.query, self.world.clock.now() - self.listing_lag
        if "after" in query and query["after"] not in self.by_id:
            raise _error(422, "Invalid cursor.")
        archived, tag, id = query.get("is_archived") == "true", query.get("tags"), query.get("session_ids")
        rest = map(self.by_id.__getitem__, self._order[bisect_right(self._order, query.get("after", "")) :])
        shown = (each for each in rest if each.created_at <= newest and each.archived == archived)
        rows = ((each.id, each) for each in shown if tag in (None, *each.tags) and id in (None, f"devin-{each.id}"))
        return _page(request, rows, DevinSession.render)

    @_routes.on("GET", _SESSIONS + "/{session}")
    def _get(self, request: HttpRequest, id: str) -> Json:
        return self._session(id).render()

    @_routes.on("DELETE", _SESSIONS + "/{session}")
    def _terminate(self, request: HttpRequest, id: str) -> Json:
        session = self._session(id)
        if session.status in ("exit", "error"):
            raise _error(400, "Devin session already exited")
        session.set_state("exit")
        session.archived = session.archived or request.query.get("archive") == "true"
        return session.render()

    @_routes.on("GET", _SESSIONS + "/{session}/messages")
    def _messages(self, request: HttpRequest, id: str) -> Json:
        after = request.query.get("after", "0")
        if not after.isdecimal():
            raise _error(422, "Invalid cursor.")
        rows = ((str(place), each) for place, each in enumerate(self._session(id).log, 1))
        return _page(request, islice(rows, int(after), None), lambda each: each)

    @_routes.on("POST", _SESSIONS + "/{session}/messages")
    def _send_message(self, request: HttpRequest, id: str) -> Json:
        session, given = self._session(id), _body_with(request, "message")
        if session.status in ("exit", "error"):
            raise _error(409, "The session has ended and cannot be resumed.")  # the status is a guess
        session.message(given["message"])
        return session.render()


def _body_with(request: HttpRequest, field: str) -> Json:
    given = request.json()
    if not isinstance(given, dict) or not isinstance(given.get(field), str):
        raise _error(422, f"{field} is required.")
    return given


def _page(request: HttpRequest, rows: Iterable[tuple[str, _Item]], render: Callable[[_Item], Json]) -> Json:
    """One page of `rows`, each of which comes with the cursor that goes on after it."""
    first = request.query.get("first", "100")
    if not first.isdecimal() or not 1 <= int(first) <= 200:
        raise _error(422, "first must be between 1 and 200.")
    size = int(first)
    taken = list(islice(rows, size + 1))
    more = len(taken) > size
    items = [render(item) for _, item in taken[:size]]
    return {"items": items, "has_next_page": more, "end_cursor": taken[size - 1][0] if more else None}
