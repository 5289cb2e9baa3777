"""Jules's REST API."""

from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from typing import Any, TypeVar
from urllib.parse import quote

from agent_dispatch.lanes.errors import Backpressure, NotConnected, NotFound, Refusal, by_status
from agent_dispatch.lanes.jules.models import Activities, JulesSession, Page
from agent_dispatch.lanes.port import CREATE_TIMEOUT_SECONDS
from agent_dispatch.transport.client import Reply, Service
from agent_dispatch.transport.models import parse

#: Archived sessions are hidden unless asked for, and there is no other way to ask for both kinds.
ALL_SESSIONS = "archived = true OR archived = false"
#: At its concurrency cap, create gives a generic 400 FAILED_PRECONDITION.
_BACKPRESSURE = ("RESOURCE_EXHAUSTED", "FAILED_PRECONDITION")
LISTING_TIMEOUT_SECONDS = 180
P = TypeVar("P", bound=Page)


def session_path(session_id: str) -> str:
    return f"/sessions/{quote(session_id, safe='')}"


def source_context(source: str, branch: str) -> dict[str, Any]:
    """No `workingBranch`: one equal to the starting branch would push straight to it."""
    return {"source": source, "githubRepoContext": {"startingBranch": branch}}


def not_connected(repository: str, said: str | None) -> NotConnected:
    fix = "Connect the repository at https://jules.google.com."
    return NotConnected(f"{repository} is not one of this Jules account's sources. {fix}", said)


class JulesClient:
    def __init__(self, service: Service, key: Callable[[], str], key_env: str) -> None:
        self._service = service
        self._key = key
        self._key_env = key_env

    def _checked(self, reply: Reply) -> Reply:
        """By code and status, never by text: a revoked key's text is about something else."""
        if reply.ok:
            return reply
        error = reply.error_body().get("error")
        status, said = (error.get("status"), str(error.get("message", ""))) if isinstance(error, dict) else (None, None)
        failure = by_status(reply, self._key_env, said)
        if status in _BACKPRESSURE and isinstance(failure, Refusal):
            raise Backpressure(f"Jules answered {reply.status} {status}: it is at a limit.", said)
        raise failure

    def read(self, path: str, params: Mapping[str, Any] | None = None, timeout_seconds: float | None = None) -> Reply:
        headers = {"X-Goog-Api-Key": self._key()}
        given = {name: value for name, value in (params or {}).items() if value is not None}
        return self._checked(
            self._service.repeat(
                lambda: self._service.send("GET", path, headers, params=given, timeout_seconds=timeout_seconds)
            )
        )

    def read_narrowed(
        self, path: str, params: Mapping[str, Any], narrowing: Mapping[str, Any], timeout_seconds: float | None = None
    ) -> Reply:
        """With a filter or mask that only saves bandwidth, and without it if Jules refuses that."""
        try:
            return self.read(path, {**params, **narrowing}, timeout_seconds)
        except Refusal as refusal:
            if type(refusal) is not Refusal or not narrowing:
                raise
        return self.read(path, params, timeout_seconds)

    def write(self, method: str, path: str, body: Any = None, timeout_seconds: float | None = None) -> Reply:
        headers = {"X-Goog-Api-Key": self._key()}
        reply = self._checked(self._service.send(method, path, headers, body=body, timeout_seconds=timeout_seconds))
        reply.require_acknowledgement()
        return reply

    def source(self, repository: str) -> Reply:
        try:
            return self.read(f"/sources/github/{repository}")
        except NotFound as error:
            raise not_connected(repository, error.said) from None

    def session(self, session_id: str) -> JulesSession:
        return parse(JulesSession, self.read(session_path(session_id)))

    def create(self, body: Mapping[str, Any]) -> JulesSession:
        """The body is flat, and there is no idempotency key."""
        return parse(JulesSession, self.write("POST", "/sessions", body, CREATE_TIMEOUT_SECONDS))

    def pages(
        self,
        kind: type[P],
        path: str,
        params: Mapping[str, Any],
        narrowing: Mapping[str, Any] | None = None,
        timeout_seconds: float | None = None,
    ) -> Iterator[tuple[P, Reply]]:
        """Each page of a listing, with the reply that it came in. A page is fetched only when it is asked for."""
        token = None
        while True:
            reply = self.read_narrowed(path, {**params, "pageToken": token}, narrowing or {}, timeout_seconds)
            page = parse(kind, reply)
            yield page, reply
            if not (token := page.next_page_token):
                return

    def activity_pages(self, session_id: str, after: datetime | None = None) -> Iterator[tuple[Activities, Reply]]:
        """Oldest first. `after` is a hint: earlier activities may come too."""
        narrowing = {"filter": f'create_time > "{after:%Y-%m-%dT%H:%M:%S.%fZ}"'} if after else {}
        return self.pages(Activities, f"{session_path(session_id)}/activities", {"pageSize": 100}, narrowing)
