"""`extends`: a policy that states only where it differs from a shipped one."""

from typing import Any

from agent_dispatch.base.errors import ConfigError
from agent_dispatch.base.shipped import CONFIG
from agent_dispatch.core.policy.overlay import overlaid
from agent_dispatch.guard.findings import quoted, read_json

#: The shipped policies, by the names that `extends` and `--policy` take.
SHIPPED = {"default": CONFIG / "dispatch.json", "jules": CONFIG / "jules.json"}
#: Two ways to say one thing, so a policy that uses either inherits neither.
_LANE_KEYS = {"lanes", "provider_concurrency"}


def written_out(policy: Any, source: str) -> Any:
    """The same policy with no `extends`."""
    if not isinstance(policy, dict) or policy.get("extends") is None:
        return policy
    name = str(policy["extends"]).strip().lower()
    if name not in SHIPPED:
        raise ConfigError(f'{source}: "extends" takes "default" or "jules", not {quoted(policy["extends"])}.')
    left_out = {"$schema", "version", *(_LANE_KEYS if _LANE_KEYS & policy.keys() else ())}
    base = {key: value for key, value in read_json(SHIPPED[name]).items() if key not in left_out}
    return overlaid(base, {key: value for key, value in policy.items() if key != "extends"})
