"""The guard, run over files."""

from pathlib import Path
from typing import Any

from agent_dispatch.base.errors import ConfigError
from agent_dispatch.base.shipped import CONFIG
from agent_dispatch.guard.extending import SHIPPED, written_out
from agent_dispatch.guard.findings import Finding, read_json
from agent_dispatch.guard.policy import check_policy
from agent_dispatch.guard.wiring import WIRING, check_wiring

PROVIDERS = CONFIG / "providers.json"
SHIPPED_ROUTING = CONFIG / "routing.json"
SHIPPED_POLICIES = tuple(SHIPPED.values())


def refuse_local_lanes(policy: Any) -> None:
    """For a cloud deployment, whose functions have no disk that lasts and can leave no process running."""
    local = {name for name, provider in read_providers().items() if provider.get("on_this_machine")}
    lanes = policy.get("lanes") if isinstance(policy, dict) else None
    for lane in lanes if isinstance(lanes, list) else ():
        if isinstance(lane, dict) and str(lane.get("provider")).strip().lower() in local:
            raise ConfigError(
                f"Lane {lane.get('name')} runs its agent on the dispatcher's own machine, which a cloud deployment "
                "cannot do. Remove it from the deployed policy, or use `agent-dispatch serve`."
            )


def read_providers() -> Any:
    return read_json(PROVIDERS, "Providers")


def is_shipped(policy: Path) -> bool:
    return policy.resolve() in SHIPPED_POLICIES


def check_files(policy: Path, routing: Path) -> list[Finding]:
    try:
        parts = written_out(read_json(policy), str(policy)), read_json(routing), read_providers()
    except ConfigError as error:
        return [Finding("shape", "", str(error))]
    return check_policy(*parts, str(policy), shipped=is_shipped(policy))


def check_shipped() -> list[Finding]:
    """Everything in `config/`."""
    try:
        findings = check_wiring(read_json(WIRING, "Wiring"))
    except ConfigError as error:
        findings = [Finding("shape", "", str(error))]
    for policy in SHIPPED_POLICIES:
        findings += check_files(policy, SHIPPED_ROUTING)
    return list(dict.fromkeys(findings))
