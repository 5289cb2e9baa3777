"""The providers of `config/providers.json`, which Terraform and the contract guard read too."""

import json
from functools import cache
from pkgutil import resolve_name

from pydantic import TypeAdapter

from agent_dispatch.base.errors import ConfigError
from agent_dispatch.base.settings import Settings
from agent_dispatch.base.shipped import CONFIG
from agent_dispatch.core.policy.dispatch import LanePolicy, Policy
from agent_dispatch.core.session.observed import Capabilities
from agent_dispatch.lanes.machines import LOCAL_CAPABILITIES, LaneElsewhere, is_elsewhere, usual_machine
from agent_dispatch.lanes.port import Connections, Lane, Provider

_LOCAL_KEYS = ("agent", "command", "allowed_hosts", "expose", "sandbox", "machine")


@cache
def providers() -> dict[str, Provider]:
    entries = json.loads((CONFIG / "providers.json").read_bytes())
    return TypeAdapter(dict[str, Provider]).validate_python({k: {"name": k, **entry} for k, entry in entries.items()})


def provider_of(lane: LanePolicy) -> Provider:
    if lane.provider not in providers():
        raise ConfigError(f'Lane {lane.name} has the provider "{lane.provider}". Use one of {", ".join(providers())}.')
    return providers()[lane.provider]


def adapter_of(lane: LanePolicy) -> type[Lane]:
    adapter: type[Lane] = resolve_name(provider_of(lane).adapter)
    return adapter


def capabilities_of(lane: LanePolicy) -> Capabilities:
    """A cloud function has no local lane to import, and may yet find one's sessions in its store."""
    return LOCAL_CAPABILITIES if provider_of(lane).on_this_machine else adapter_of(lane).capabilities


def cost_units(policy: Policy) -> set[str]:
    """Those in which the lanes that it allows report their cost."""
    return {unit for lane in policy.lanes if policy.allows(lane) and (unit := capabilities_of(lane).cost_unit)}


def adapter_here(lane: LanePolicy, settings: Settings) -> type[Lane]:
    return LaneElsewhere if is_elsewhere(lane, settings) else adapter_of(lane)


def open_lane(lane: LanePolicy, connections: Connections) -> Lane:
    return adapter_here(lane, connections.settings)(lane, provider_of(lane), connections)


def complete(lane: LanePolicy, settings: Settings | None = None) -> LanePolicy:
    """Checks a lane against its provider, and names its key and its machine so that the account is spelt one way."""
    provider, can = provider_of(lane), capabilities_of(lane)
    for key in provider.requires:
        if not getattr(lane, key):
            raise ConfigError(f'Lane {lane.name} needs "{key}", as every {provider.name} lane does. Add it.')
    usual_ends = LanePolicy.model_fields["terminal_session_states"].default
    for key, asked, possible in (
        ("require_plan_approval", lane.require_plan_approval, can.plan_approval or can.last_words),
        ("max_daily_spend", lane.max_daily_spend is not None, can.cost_unit),
        ("max_monthly_spend", lane.max_monthly_spend is not None, can.cost_unit),
        ("max_task_spend", lane.max_task_spend, can.cost_unit),
        ("models", lane.models, can.model),
        ("api_key_env", lane.api_key_env, provider.key_env),
        ("terminal_session_states", set(lane.terminal_session_states) != set(usual_ends), provider.name == "jules"),
        ("workflow", lane.workflow, "workflow" in provider.requires),
        ("organization", lane.organization, "organization" in provider.requires),
        *(
            (key, getattr(lane, key) != LanePolicy.model_fields[key].default, provider.on_this_machine)
            for key in _LOCAL_KEYS
        ),
    ):
        if asked and not possible:
            raise ConfigError(f'Lane {lane.name} sets "{key}", which {provider.title} does not support. Remove it.')
    machine = lane.machine or (usual_machine(settings) if settings and provider.on_this_machine else None)
    return lane.model_copy(update={"api_key_env": lane.api_key_env or provider.key_env, "machine": machine})
