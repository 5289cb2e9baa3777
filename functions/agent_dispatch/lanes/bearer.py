"""What the adapters of JSON services with a bearer key have in common."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar
from urllib.parse import quote

from pydantic import Field

from agent_dispatch.github.auth import Repository
from agent_dispatch.lanes.errors import LaneError
from agent_dispatch.lanes.port import CREATE_TIMEOUT_SECONDS, Adapter
from agent_dispatch.transport.client import Reply

#: A reply with an empty id names no session, and so is unreadable.
Id = Annotated[str, Field(min_length=1, max_length=200)]


def segment(text: str) -> str:
    """Text as one part of a path."""
    return quote(text, safe="")


class BearerAdapter(Adapter):
    headers: ClassVar[Mapping[str, str]] = {}

    @abstractmethod
    def failure(self, repository: Repository, reply: Reply) -> LaneError:
        """What a reply other than 2xx means."""

    def checked(self, repository: Repository, reply: Reply) -> Reply:
        if not reply.ok:
            raise self.failure(repository, reply)
        return reply

    def send(self, method: str, path: str, **request: Any) -> Reply:
        """One request, whatever its status."""
        return self.service.send(method, path, {**self.headers, "Authorization": f"Bearer {self.key()}"}, **request)

    def read(self, path: str, **params: Any) -> Reply:
        """Repeated after a passing failure. Parameters that are None are left out."""
        given = {name: value for name, value in params.items() if value is not None}
        return self.service.repeat(lambda: self.send("GET", path, params=given))

    def send_create(self, path: str, body: Mapping[str, Any]) -> Reply:
        return self.send("POST", path, body={**self.provider.create, **body}, timeout_seconds=CREATE_TIMEOUT_SECONDS)
