"""From the settings and a lane's name to its backend."""

from copy import copy
from dataclasses import replace

from agent_dispatch.base.errors import ConfigError
from agent_dispatch.bootstrap.policies import load_policies
from agent_dispatch.core.policy.dispatch import LanePolicy
from agent_dispatch.lanes.jules import JulesLane
from agent_dispatch.lanes.local.home import sessions_home
from agent_dispatch.lanes.local.lane import LocalLane
from agent_dispatch.lanes.port import Adapter, Connections
from agent_dispatch.lanes.registry import complete, open_lane, providers
from agent_dispatch.toolbox.backend import SessionBackend
from agent_dispatch.toolbox.generic_backend import GenericBackend
from agent_dispatch.toolbox.jules_backend import JulesBackend
from agent_dispatch.toolbox.limits import load_limits
from agent_dispatch.toolbox.local_backend import LocalBackend
from agent_dispatch.toolbox.references import repository_of, session_of

_BACKENDS: dict[type[Adapter], type[SessionBackend]] = {JulesLane: JulesBackend, LocalLane: LocalBackend}
ABOUT_THE_DEFAULT = "Default: jules if JULES_API_KEY is set, or else the policy's first lane."


class Toolbox:
    """Wrong settings fail here, and not at the first call. Keys are read at each request, so they can be rotated."""

    def __init__(self, connections: Connections) -> None:
        self.settings = connections.settings
        self.limits = load_limits(self.settings)
        for provider in providers().values():
            if provider.url_env:
                self.settings.url(provider.url_env, provider.url)
        self._lanes = load_policies(self.settings).dispatch.lanes
        github = copy(connections.github)
        github.rest = replace(github.rest, retry_policy=self.limits.retry_policy)
        self.connections = replace(connections, github=github, retry_policy=self.limits.retry_policy)

    def backend(self, lane: str | None = None, source: str | None = None) -> SessionBackend:
        """`lane` is a lane of the policy, or a provider: the policy's first lane on it, or else a bare one."""
        opened = open_lane(self._policy_of((lane or self._default_lane()).strip().lower()), self.connections)
        assert isinstance(opened, Adapter)
        if source is None:
            source = self.limits.default_source or self.settings.get("GITHUB_REPOSITORY")
        kind = _BACKENDS.get(type(opened), GenericBackend)
        return kind(opened, self.limits, None if source is None else repository_of(source))

    def session(self, reference: str, lane: str | None = None, source: str | None = None) -> tuple[SessionBackend, str]:
        """The backend and the bare id."""
        session = session_of(reference)
        if lane is None and (sessions_home(self.settings) / session.id).is_dir():
            lane = "local"
        backend = self.backend(lane, session.repository or source)
        return backend, backend.id_from_address(session.id) if session.from_address else session.id

    def _default_lane(self) -> str:
        key_name = self._policy_of("jules").api_key_env
        return "jules" if key_name and self.settings.secret(key_name) else self._lanes[0].name

    def _policy_of(self, name: str) -> LanePolicy:
        named = [lane for lane in self._lanes if lane.name.lower() == name]
        if matching := named or [lane for lane in self._lanes if lane.provider == name]:
            return matching[0]
        if name not in providers():
            choices = ", ".join(dict.fromkeys([*(lane.name for lane in self._lanes), *providers()]))
            raise ConfigError(f"{name[:50]!r} is neither a lane of the policy nor a provider. Use one of {choices}.")
        if needed := providers()[name].requires:
            raise ConfigError(
                f'A {name} lane needs "{needed[0]}", so it must be in the policy. Add it to "lanes" in the file that '
                "AGENT_DISPATCH_POLICY names."
            )
        return complete(LanePolicy(name=name, provider=name), self.settings)
