"""The sandbox itself: the fakes, and the one path that every call takes to them."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from email.utils import format_datetime
from functools import lru_cache
from typing import Literal, Self, cast
from urllib.parse import unquote

import httpx

from agent_dispatch.base.clock import Clock, SystemClock
from agent_dispatch.sandbox.actions import Actions
from agent_dispatch.sandbox.agents import AgentSession, FakeAgent
from agent_dispatch.sandbox.copilot import Copilot
from agent_dispatch.sandbox.cursor import Cursor
from agent_dispatch.sandbox.devin import Devin
from agent_dispatch.sandbox.faults import Aim, Call, Fault, Hook
from agent_dispatch.sandbox.github.api import FakeGitHubApi, Guest
from agent_dispatch.sandbox.github.site import GitHub
from agent_dispatch.sandbox.jules.api import Jules
from agent_dispatch.sandbox.tasks import FakeCloudTasks
from agent_dispatch.sandbox.transports import LOOPBACK, InProcess, Listener
from agent_dispatch.sandbox.wire import FakeService, HttpError, HttpReply, HttpRequest
from agent_dispatch.sandbox.world import World

# One line for each agent. One that is also a `FakeService` gets an address, and a `Guest` is served by GitHub.
AGENTS: list[type[FakeAgent]] = [
    Jules,
    Actions,
    Copilot,
    Cursor,
    Devin,
]


@lru_cache(maxsize=64)
def _http_date(second: datetime) -> str:
    return format_datetime(second.astimezone(UTC), usegmt=True)


class Sandbox:
    def __init__(self, clock: Clock | None = None) -> None:
        self.clock = clock or SystemClock()
        self.world = World(self.clock)
        self.github = GitHub(self.world)
        self.tasks = FakeCloudTasks(self.world)
        self.agents = {agent.provider: agent(self.github) for agent in AGENTS}
        self.jules = cast(Jules, self.agents["jules"])
        self.actions = cast(Actions, self.agents["actions"])
        self.copilot = cast(Copilot, self.agents["copilot"])
        self.cursor = cast(Cursor, self.agents["cursor"])
        self.devin = cast(Devin, self.agents["devin"])
        self.calls: list[Call] = []
        self.hooks: list[Hook] = []
        self._faults: list[tuple[Aim, Fault]] = []
        hosted = [agent for agent in self.agents.values() if isinstance(agent, FakeService)]
        api = FakeGitHubApi(self.github, [agent for agent in self.agents.values() if isinstance(agent, Guest)])
        self.services: dict[str, FakeService] = {
            each.name: each for each in (api, self.tasks, *hosted, self.github.storage)
        }
        self._addresses: dict[str, FakeService] = {}
        # Privileged ports that nothing uses: a client that was not given the transport fails at once.
        for port, service in enumerate(self.services.values(), start=2):
            self._place(service, f"http://{LOOPBACK}:{port}")

    @property
    def env(self) -> dict[str, str]:
        fakes: list[FakeService | FakeAgent] = [*self.services.values(), *self.agents.values()]
        return {name: value for fake in fakes for name, value in fake.env().items()}

    @property
    def sessions(self) -> list[AgentSession]:
        """Every session that any agent ever started, deleted ones too, in the order of their making."""
        with self.world.lock:
            return sorted((each for agent in self.agents.values() for each in agent.sessions), key=lambda s: s.serial)

    def transport(self) -> httpx.BaseTransport:
        return InProcess(self._addresses, self._exchange)

    @contextmanager
    def serve(self) -> Iterator[Self]:
        """Serve over HTTP, a port for each service; `env` names those ports meanwhile."""
        with ExitStack() as stack:
            for service in self.services.values():
                listener = Listener(service, self._exchange)
                stack.callback(self._place, service, service.url)
                stack.callback(listener.close)
                self._place(service, listener.url)
            yield self

    def fail(
        self,
        service: str,
        method: str,
        path_regex: str,
        *,
        status: int = 500,
        json: object = None,
        headers: Mapping[str, str] | None = None,
        drop: bool | Literal["timeout"] = False,
        refuse: bool = False,
        after_effect: bool = False,
        times: int | None = 1,
        writes: bool = False,
    ) -> Aim:
        """Spoil the next `times` calls (None: all) whose decoded path contains a match. `method` may be `*`.

        With `writes` it spares reads, which tells GraphQL's mutations from its queries.
        """
        aim = self._aim(service, method, path_regex, times, writes)
        self._faults.append((aim, Fault(status, json, headers, drop, refuse, after_effect)))
        return aim

    def heal(self) -> None:
        """Forget the faults that `fail` has left."""
        self._faults.clear()

    def around(self, hook: Callable[[Call], Iterator[None]]) -> Hook:
        """Run a generator around every call, outside the lock; it yields once, for the call itself."""
        self.hooks.append(contextmanager(hook))
        return self.hooks[-1]

    def before(
        self, service: str, method: str, path_regex: str, act: Callable[[], object], *, times: int | None = 1
    ) -> Aim:
        """Act when a matching call has been sent and has not yet arrived."""
        return self._interpose(self._aim(service, method, path_regex, times), act, early=True)

    def after(
        self, service: str, method: str, path_regex: str, act: Callable[[], object], *, times: int | None = 1
    ) -> Aim:
        """Act when a matching call has been answered and the client does not yet know."""
        return self._interpose(self._aim(service, method, path_regex, times), act, early=False)

    def _interpose(self, aim: Aim, act: Callable[[], object], *, early: bool) -> Aim:
        def hook(call: Call) -> Iterator[None]:
            with self.world.lock:
                taken = aim.takes(call)
            if taken and early:
                act()
            yield
            if taken and not early:
                act()

        self.around(hook)
        return aim

    def _aim(self, service: str, method: str, path_regex: str, times: int | None, writes: bool = False) -> Aim:
        if service not in self.services:
            raise ValueError(f"no service {service!r}; there are {', '.join(self.services)}")
        return Aim(service, method, path_regex, times, writes)

    def _place(self, service: FakeService, url: str) -> None:
        service.url = url
        self._addresses[url] = service

    def _exchange(self, service: FakeService, request: HttpRequest) -> HttpReply | Fault:
        path, writes = unquote(request.path), service.writes(request)
        call = Call(service.name, request.method, path, request.query, writes, self.clock.now(), request.body)
        with ExitStack() as stack:
            for hook in tuple(self.hooks):
                stack.enter_context(hook(call))
            with self.world.lock:
                outcome = self._perform(service, request, call)
        return outcome

    def _perform(self, service: FakeService, request: HttpRequest, call: Call) -> HttpReply | Fault:
        call.time = self.clock.now()  # a hook may have held the call up
        self.calls.append(call)
        fault = call.fault = call.fault or next((fault for aim, fault in self._faults if aim.takes(call)), None)
        if fault is None or fault.after_effect:
            call.performed = True
            try:
                answer = service.handle(request)
            except HttpError as refusal:
                answer = refusal.reply
        if fault is not None:
            if fault.drop or fault.refuse:
                return fault
            answer = fault.reply(service)
        if answer.status in (204, 304):
            answer.body = b""
        call.status = answer.status
        answer.headers = {
            "date": _http_date(call.time.replace(microsecond=0)),
            "content-type": "application/json; charset=utf-8",
            "content-length": str(len(answer.body)),
            **{name.lower(): value for name, value in answer.headers.items()},
        }
        return answer
