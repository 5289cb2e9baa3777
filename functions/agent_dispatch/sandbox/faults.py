"""The record of calls, and the ways to interfere with one."""

import json
import re
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from agent_dispatch.sandbox.wire import FakeService, HttpReply, reply


@dataclass(frozen=True, slots=True)
class Fault:
    status: int = 500
    json: object = None  # bytes are sent as they are; None gives the service's usual body for the status
    headers: Mapping[str, str] | None = None
    drop: bool | Literal["timeout"] = False
    refuse: bool = False
    after_effect: bool = False

    def __post_init__(self) -> None:
        if self.refuse and (self.after_effect or self.drop):
            raise ValueError("a refused connection carries no request, so it excludes drop and after_effect")

    def reply(self, service: FakeService) -> HttpReply:
        if isinstance(self.json, bytes):
            return HttpReply(self.status, self.json, dict(self.headers or {}))
        return reply(service.error_body(self.status) if self.json is None else self.json, self.status, self.headers)


@dataclass(slots=True)
class Call:
    service: str
    method: str
    path: str  # decoded
    query: dict[str, str]
    writes: bool
    time: datetime
    body: bytes = field(default=b"", repr=False)
    status: int | None = None  # what the client got; None if it got nothing
    performed: bool = False  # whether the request reached the fake
    fault: Fault | None = None  # a hook may set this before the call

    @property
    def json(self) -> Any:
        return json.loads(self.body) if self.body else None


Hook = Callable[[Call], AbstractContextManager[object]]


class Aim:
    """Picks out the next `times` calls that match; every one if `times` is None."""

    def __init__(self, service: str, method: str, path_regex: str, times: int | None, writes: bool = False) -> None:
        self._service, self._method, self._path = service, method.upper(), re.compile(path_regex)
        self._times, self._only_writes = times, writes
        self.hits = 0

    def end(self) -> None:
        self._times = self.hits

    def takes(self, call: Call) -> bool:
        if self.hits == self._times or call.service != self._service or self._method not in ("*", call.method):
            return False
        if not self._path.search(call.path) or (self._only_writes and not call.writes):
            return False
        self.hits += 1
        return True

    def cancel(self) -> None:
        self._times = self.hits
