"""Loads the two policy files, or says what is wrong with them."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from agent_dispatch.base.errors import ConfigError
from agent_dispatch.base.settings import Settings, read_text
from agent_dispatch.core.model import settings_file
from agent_dispatch.core.model.patterns import matching
from agent_dispatch.core.model.repository_record import RepoConfigFile, RepositoryRecord
from agent_dispatch.core.model.strict import UnknownKey
from agent_dispatch.core.policy.dispatch import LanePolicy, Policy
from agent_dispatch.core.policy.overrides import Narrowed, narrow
from agent_dispatch.core.routing.policy import RoutingPolicy
from agent_dispatch.core.routing.router import ROUTER_VERSION
from agent_dispatch.guard.extending import SHIPPED, written_out
from agent_dispatch.guard.files import SHIPPED_ROUTING, is_shipped, read_providers
from agent_dispatch.guard.findings import read_json, refuse
from agent_dispatch.guard.policy import check_policy
from agent_dispatch.lanes.registry import capabilities_of, complete, cost_units

M = TypeVar("M", bound=BaseModel)


@dataclass(frozen=True)
class Policies:
    dispatch: Policy
    routing: RoutingPolicy
    #: By lower-case name or pattern, for those whose entries make a difference.
    _special: dict[str, Policy] = field(default_factory=dict)
    _by_name: dict[str, Policy] = field(default_factory=dict)
    _fingerprints: dict[int, str] = field(default_factory=dict)
    _narrowed: dict[tuple[int, RepoConfigFile | None], Narrowed] = field(default_factory=dict)
    #: What the two files held, if these were read from files.
    written: tuple[Any, Any] | None = None

    def for_repository(self, name: str) -> Policy:
        if name not in self._by_name:
            entries = matching(self._special, name)
            self._by_name[name] = self._special[entries[-1]] if entries else self.dispatch
        return self._by_name[name]

    def with_lane(self, lane: LanePolicy) -> "Policies":
        """With one more, which comes last."""
        lanes = {"lanes": (*self.dispatch.lanes, _inherit(lane, self.dispatch))}
        special = {name: policy.model_copy(update=lanes) for name, policy in self._special.items()}
        return Policies(self.dispatch.model_copy(update=lanes), self.routing, special, written=self.written)

    def narrowed(self, repository: RepositoryRecord) -> Narrowed:
        """Its policy, as its own file leaves it."""
        policy = self.for_repository(repository.policy_name)
        if (key := (id(policy), repository.repo_config)) not in self._narrowed:
            self._narrowed[key] = narrow(policy, repository.repo_config, cost_units(policy))
        return self._narrowed[key]

    def fingerprint(self, name: str) -> str:
        """Changes with anything that could change a decision about the repository, and not when another is added."""
        policy = self.for_repository(name)
        if id(policy) not in self._fingerprints:
            parts = (ROUTER_VERSION, self._routing_json, policy.model_dump_json(exclude={"repositories"}))
            self._fingerprints[id(policy)] = sha256(repr(parts).encode()).hexdigest()[:12]
        return self._fingerprints[id(policy)]

    @cached_property
    def _routing_json(self) -> str:
        return self.routing.model_dump_json()


def policy_paths(settings: Settings) -> tuple[Path, Path]:
    return (
        _path(settings.get("AGENT_DISPATCH_POLICY"), SHIPPED),
        _path(settings.get("AGENT_DISPATCH_ROUTING"), {"default": SHIPPED_ROUTING}),
    )


def _path(given: str | None, shipped: dict[str, Path]) -> Path:
    """A shipped policy goes by its name, unless a file has that name."""
    if given is None:
        return shipped["default"]
    path = Path(given).expanduser()
    return shipped[given.lower()] if given.lower() in shipped and not path.is_file() else path


def read_written(settings: Settings) -> tuple[Any, Any]:
    dispatch_path, routing_path = policy_paths(settings)
    return read_json(dispatch_path), read_json(routing_path)


def load_policies(settings: Settings) -> Policies:
    return policies_from(*read_written(settings), settings)


def policies_from(dispatch: Any, routing: Any, settings: Settings) -> Policies:
    """From what the two files that the settings name hold, or once held."""
    dispatch_path, routing_path = policy_paths(settings)
    router = _validated(RoutingPolicy, routing, str(routing_path))
    built = build_policies(dispatch, router, str(dispatch_path), shipped=is_shipped(dispatch_path), settings=settings)
    return replace(built, written=(dispatch, routing))


def build_policies(
    data: Any,
    routing: RoutingPolicy,
    source: str = "The policy",
    *,
    shipped: bool = False,
    settings: Settings | None = None,
) -> Policies:
    """The only way to a `Policies`, so nothing runs under a policy that the contract guard refuses."""
    policy = _validated(Policy, written_out(data, source), source)
    written = policy.model_dump(mode="json", exclude_unset=True)
    lanes = tuple(complete(_inherit(lane, policy), settings) for lane in _lanes(policy, source))
    policy = policy.model_copy(update={"lanes": lanes})
    special = {}
    for name in sorted(policy.repositories, key=lambda entry: len(matching(policy.repositories, entry))):
        try:
            if policy.repositories[name]:
                special[name.lower()] = policy.for_repository(name)
        except ValueError as error:
            raise ConfigError(
                f"{source}: repositories.{name}: {describe(error, source, 'repositories', name)}"
            ) from None
    for each in (policy, *special.values()):
        _check_units(each, source)
    _check_reminder(data, policy, source)
    routed = routing.model_dump(mode="json", include={"provider_examples"})
    refuse(check_policy(written, routed, read_providers(), source, shipped=shipped))
    return Policies(policy, routing, special)


def _lanes(policy: Policy, source: str) -> tuple[LanePolicy, ...]:
    if policy.lanes:
        return policy.lanes
    if policy.provider_concurrency is None:
        raise ConfigError(f'{source} has no lane, so nothing could start. Add "lanes".')
    limits = policy.provider_concurrency.model_dump(exclude={"session_state_source"})
    return (LanePolicy(name="jules", provider="jules", **limits),)


def _check_units(policy: Policy, source: str) -> None:
    charged = {unit for lane in policy.lanes if (unit := capabilities_of(lane).cost_unit)}
    if idle := policy.max_monthly_spend.keys() - charged:
        fix = f"Use {' or '.join(sorted(charged))}" if charged else "Use max_daily_tasks"
        raise ConfigError(f"{source}: max_monthly_spend is in {min(idle)}, in which no lane reports its cost. {fix}.")


def _check_reminder(data: dict[str, Any], policy: Policy, source: str) -> None:
    """Whoever writes `"follow_up": null` means the reminder to go too."""
    followed = any(map(policy.follow_up_on, policy.lanes)) or any(
        x.get("follow_up") for x in policy.repositories.values()
    )
    if data.get("review_reminder_hours") is not None and "follow_up" not in data and not followed:
        raise ConfigError(f'{source}: review_reminder_hours needs "follow_up". Add that, or remove the reminder.')


def _inherit(lane: LanePolicy, policy: Policy) -> LanePolicy:
    keys = ("max_consecutive_failures", "idle_session_minutes")
    return lane.model_copy(update={key: getattr(policy, key) for key in keys if getattr(lane, key) is None})


def _validated(model: type[M], data: Any, source: str) -> M:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        lacking = [str(e["loc"][0]) for e in error.errors() if e["type"] == "missing" and len(e["loc"]) == 1]
        if lacking and model is Policy:
            fix = 'Add "extends": "default", which takes every key that you leave out from the cautious default.'
            raise ConfigError(f"{source} lacks {', '.join(lacking)}. {fix}") from None
        raise ConfigError(f"{source}: {describe(error, source)}") from None


def describe(error: ValueError, source: str = "", *within: str) -> str:
    """Each mistake, with its line if `source` is a file. `within` are the keys that lead to what was validated."""
    if not isinstance(error, ValidationError):
        return str(error)
    lines, problems = _lines_of(source), []
    for problem in error.errors()[:5]:
        cause, place = problem.get("ctx", {}).get("error"), problem["loc"]
        where, what = ".".join(map(str, place)), problem["msg"].removeprefix("Value error, ")
        full = (*within, *place, cause.key) if isinstance(cause, UnknownKey) else (*within, *place)
        line = f" (line {settings_file.line_of(lines, full)})" if lines and full else ""
        problems.append(f"{where}: {what}{line}" if where else what + line)
    return "; ".join(problems)[:2000]


def _lines_of(source: str) -> dict[settings_file.Place, int]:
    """JSON is YAML, but for its tabs."""
    try:
        return settings_file.read(read_text(Path(source), "Policy").expandtabs())[1] if Path(source).is_file() else {}
    except (ConfigError, settings_file.InvalidFile):
        return {}
