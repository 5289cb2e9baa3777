"""Everything that a handler needs, put together once for a process."""

import secrets
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cached_property

import httpx

from agent_dispatch.base.clock import Clock, SystemClock
from agent_dispatch.base.errors import ConfigError
from agent_dispatch.base.settings import Settings
from agent_dispatch.bootstrap.outlets import PRETENDED, REAL, Outlets
from agent_dispatch.bootstrap.policies import Policies, load_policies
from agent_dispatch.core.attempt.record import LaneRef
from agent_dispatch.core.model.patterns import is_pattern, matches, owner_of
from agent_dispatch.core.monitoring.record import SILENCE_MINUTES, Remembered
from agent_dispatch.core.policy.dispatch import repository_pattern
from agent_dispatch.github.api import GitHubApi
from agent_dispatch.github.auth import Repository
from agent_dispatch.lanes.port import Connections
from agent_dispatch.lanes.registry import open_lane
from agent_dispatch.queue.port import NoQueue, Queue
from agent_dispatch.store.opening import open_store, store_name, store_url
from agent_dispatch.store.overlay import OverlayStore
from agent_dispatch.store.port import Store
from agent_dispatch.store.tables import is_retired

#: Below the functions' timeout of 300 seconds by more than a create can take.
RUN_TIME = timedelta(seconds=180)


@dataclass(frozen=True)
class Runtime:
    policies: Policies
    store: Store
    connections: Connections
    queue: Queue
    #: The repositories that are served, by lower-case name.
    served: dict[str, str]
    outlets: Outlets = REAL
    new_id: Callable[[], str] = field(default=lambda: secrets.token_hex(5))
    #: These serve whatever the credentials reach, too.
    patterns: tuple[str, ...] = ()
    #: The names and patterns that were given beside the policy.
    named: tuple[str, ...] = ()
    #: By owner: when, on the monotonic clock, its repositories were last listed, and what was found.
    listings: dict[str, tuple[float, list[Repository]]] = field(default_factory=dict)
    #: After this long with no scheduled sweep, the dispatcher counts as stopped.
    silence_minutes: float = SILENCE_MINUTES
    remembered: Remembered = field(default_factory=Remembered)
    #: Set for `run`, which works on this issue alone and does not serve its repository.
    only_issue: int | None = None
    #: By repository id: the `since` of its latest listing of changes, and that listing's ETag.
    etags: dict[int, tuple[datetime, str | None]] = field(default_factory=dict)

    @property
    def dry_run(self) -> bool:
        """For a command's output. No step asks."""
        return self.outlets is PRETENDED

    @property
    def attended(self) -> bool:
        """A person ran this by hand, and nothing runs after it."""
        return isinstance(self.queue, NoQueue)

    @cached_property
    def name(self) -> str:
        """Tells this dispatcher from one that has another store."""
        return store_name(store_url(self.connections.settings))

    @property
    def clock(self) -> Clock:
        return self.connections.clock

    @property
    def github(self) -> GitHubApi:
        return self.connections.github

    @property
    def asked_for(self) -> list[str]:
        return [*self.served.values(), *self.patterns]

    @property
    def last_listed(self) -> set[str]:
        """The lower-case names that are served, as far as this process has listed them."""
        listed = (each.name.lower() for _, found in list(self.listings.values()) for each in found)
        return {*self.served, *filter(self.serves, listed)}

    def has_dropped(self, name: str) -> bool:
        unlisted = owner_of(name) in self.listings and not is_pattern(name) and name not in self.last_listed
        return unlisted or not self.serves(name)

    def serves(self, name: str) -> bool:
        return name.lower() in self.served or self.serves_by_pattern(name)

    def serves_by_pattern(self, name: str) -> bool:
        """And not by its own name."""
        return name.lower() not in self.served and any(matches(pattern, name) for pattern in self.patterns)

    def under(self, policies: Policies) -> "Runtime":
        asked = by_folded_name([*policies.dispatch.repositories, *self.named])
        served = {key: name for key, name in asked.items() if not is_pattern(key)}
        return replace(self, policies=policies, served=served, patterns=tuple(filter(is_pattern, asked.values())))

    def rehearsal(self) -> "Runtime":
        """A dry run. What it writes to the store or learns is its own, and is forgotten with it."""
        return replace(
            self, store=OverlayStore(self.store), outlets=PRETENDED, remembered=Remembered(), etags=dict(self.etags)
        )


def connect(settings: Settings, client: httpx.Client | None = None, clock: Clock | None = None) -> Connections:
    client, clock = client or httpx.Client(), clock or SystemClock()
    return Connections(settings, client, clock, GitHubApi(settings, client, clock))


def by_folded_name(names: Iterable[str]) -> dict[str, str]:
    try:
        return {name.lower(): name for name in map(repository_pattern, names)}
    except ValueError as error:
        raise ConfigError(f"{error}.") from None


def open_runtime(
    connections: Connections,
    repositories: Iterable[str] = (),
    queue: Queue | None = None,
    *,
    dry_run: bool = False,
    policies: Policies | None = None,
) -> Runtime:
    settings = connections.settings
    policies = policies or load_policies(settings)
    named = tuple(by_folded_name(repositories).values())
    store = open_store(store_url(settings), read_only=dry_run, clock=connections.clock)
    outlets = PRETENDED if dry_run else REAL
    return Runtime(policies, store, connections, queue or NoQueue(), {}, outlets, named=named).under(policies)


def require_lane_keys(runtime: Runtime) -> None:
    for lane in runtime.policies.dispatch.lanes:
        if lane.api_key_env and not is_retired(runtime.store, LaneRef.of(lane).account):
            open_lane(lane, runtime.connections).key()
