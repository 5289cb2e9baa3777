"""The rules that hold the two policies and `config/providers.json` to each other."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from functools import cache
from typing import Any

from agent_dispatch.base.settings import GITHUB_VARIABLES
from agent_dispatch.base.shipped import CONFIG
from agent_dispatch.core.policy.overlay import of_repository
from agent_dispatch.core.routing.labels import MODEL_LABELS, ROUTER_LABELS
from agent_dispatch.guard.findings import Breach, Finding, Json, quoted, read_json
from agent_dispatch.guard.shapes import OTHERS, misfits
from agent_dispatch.guard.wiring import SECRETS

#: The guard cannot import the models, so it reads their defaults from the schema that is generated from them.
SCHEMA = CONFIG / "dispatch.schema.json"
#: The ceiling, whatever the default is.
TRUSTED = ["OWNER", "MEMBER", "COLLABORATOR"]
_CANDIDATE = "authority:agent-candidate"

_QUEUE_KEYS = ("queue_label", "automatic_queue_label")
_STATE_KEYS = (*_QUEUE_KEYS, "dispatch_label", "attention_label", "completion_label")
_BARRING_KEYS = ("blocked_labels", "legacy_dispatch_labels")
_LIMIT_KEYS = ("max_concurrent_tasks", "max_daily_tasks", "max_daily_rounds", "max_daily_spend")
_SOURCED = {"plan?": str, "source?": str, "checked_at?": str, OTHERS: object}
_LANE = {
    "name": str,
    "provider": str,
    "tiers?": [str],
    "label?": str,
    "api_key_env?": str,
    "expose?": [str],
    **_SOURCED,
}
_POLICY = {
    **dict.fromkeys(_STATE_KEYS[:-1], str),
    "completion_label?": str,
    "blocked_labels": [str],
    "legacy_dispatch_labels?": [str],
    "automatic_tiers?": [str],
    "trusted_author_associations?": [str],
    "lanes?": [_LANE],
    "allowed_lanes?": [str],
    "provider_concurrency?": _SOURCED,
    "repositories?": {OTHERS: {OTHERS: object}},
    OTHERS: object,
}
_ROUTING = {"provider_examples?": {OTHERS: {"queue_label?": str, OTHERS: object}}, OTHERS: object}
_PROVIDERS = {
    OTHERS: {"requires?": [str], "key_env?": str, "trigger_label?": str, "create?": {OTHERS: object}, OTHERS: object}
}


@dataclass(frozen=True)
class _Parts:
    policy: Json
    routing: Json
    providers: Json

    def labels(self, key: str) -> set[str]:
        return {_fold(label) for label in self.policy.get(key, ())}

    @property
    def lanes(self) -> list[Json]:
        limits = self.policy.get("provider_concurrency")
        implied = [] if limits is None else [limits | {"name": "jules", "provider": "jules"}]
        return [_stated(lane) for lane in self.policy.get("lanes") or implied]

    @property
    def allowed_lanes(self) -> list[Json]:
        allowed = self.labels("allowed_lanes")
        return [lane for lane in self.lanes if not allowed or _fold(lane["name"]) in allowed]

    @property
    def automatic_tiers(self) -> list[str]:
        return [tier.strip().upper() for tier in self.policy["automatic_tiers"]]

    @property
    def meanings(self) -> Iterator[tuple[str, str]]:
        """Each label that means one thing to the dispatcher, and the key that names it."""
        yield from ((key, _fold(self.policy[key])) for key in _STATE_KEYS if key in self.policy)
        for lane in self.lanes:
            yield f"the label of lane {lane['name']}", _fold(lane.get("label") or f"lane:{lane['name']}")


@cache
def _defaults(part: str | None = None) -> Json:
    schema = read_json(SCHEMA, "Schema")
    keys = (schema["$defs"][part] if part else schema)["properties"]
    return _stated({key: about.get("default") for key, about in keys.items()})


def _fold(label: str) -> str:
    return label.strip().casefold()


def _stated(data: Json) -> Json:
    return {key: value for key, value in data.items() if value is not None}


def check_policy(policy: Any, routing: Any, providers: Any, source: str, *, shipped: bool = False) -> list[Finding]:
    """The policy as it is written, and as each repository's differences leave it."""
    others = (("The routing policy", routing, _ROUTING), ("providers.json", providers, _PROVIDERS))
    if unreadable := [Finding("shape", name, m) for name, data, shape in others for m in misfits(data, shape)]:
        return unreadable
    general = _breaches(policy, routing, providers, shipped)
    findings = [Finding(rule, source, message) for rule, message in general]
    if any(rule == "shape" for rule, _ in general):
        return findings
    common = {key: value for key, value in policy.items() if key != "repositories"}
    entries = policy.get("repositories") or {}
    for name in (name for name, differences in entries.items() if differences):
        own = _breaches(of_repository(common, entries, name), routing, providers, shipped)
        findings += [Finding(b[0], f"{source}: repositories.{name}", b[1]) for b in own if b not in general]
    return findings


def _breaches(policy: Any, routing: Json, providers: Json, shipped: bool) -> list[Breach]:
    if unreadable := [("shape", misfit) for misfit in misfits(policy, _POLICY)]:
        return unreadable
    parts = _Parts(_defaults() | _stated(policy), _stated(routing), providers)
    rules = [_router_label, _distinct_labels, _attention, _trigger_label, _trust, _providers, _pull_request, _tiers]
    return [breach for rule in (*rules, _allowed_lanes, *([_sources] if shipped else [])) for breach in rule(parts)]


def _router_label(parts: _Parts) -> Iterator[Breach]:
    accepted = parts.policy["automatic_queue_label"]
    for example in parts.routing.get("provider_examples", {}).values():
        if (named := example.get("queue_label")) and _fold(named) != _fold(accepted):
            names = f"The routing policy names the queue label {quoted(named)}"
            yield "router_label", f"{names}, but this policy accepts {quoted(accepted)}. Make them the same."
    queueing = {_fold(parts.policy[key]): f"the {key}" for key in _QUEUE_KEYS}
    if parts.policy["routing_labels"] and parts.automatic_tiers:
        written = [_CANDIDATE, *(MODEL_LABELS[tier] for tier in parts.automatic_tiers if tier in MODEL_LABELS)]
        queueing |= dict.fromkeys(written, "what the router puts on automatic work")
    for key in _BARRING_KEYS:
        for label in sorted(parts.labels(key) & queueing.keys()):
            yield "router_label", f"{quoted(label)} is {queueing[label]}, and {key} bars it. Take it out of {key}."


def _distinct_labels(parts: _Parts) -> Iterator[Breach]:
    taken = dict.fromkeys(ROUTER_LABELS if parts.policy["routing_labels"] else (), "a label of the router")
    for key, label in parts.meanings:
        if label in taken:
            yield "same_label", f"{taken[label]} and {key} are both {quoted(label)}. Give each its own label."
        taken.setdefault(label, key)


def _attention(parts: _Parts) -> Iterator[Breach]:
    label = parts.policy["attention_label"]
    if _fold(label) not in parts.labels("blocked_labels"):
        yield "attention_veto", f"The attention_label {quoted(label)} is not a veto. Add it to blocked_labels."


def _trigger_label(parts: _Parts) -> Iterator[Breach]:
    """For every provider, in use or not: its GitHub App may be installed whatever the policy says."""
    triggers = {_fold(p["trigger_label"]): name for name, p in parts.providers.items() if p.get("trigger_label")}
    if "jules" in parts.providers and "jules" not in triggers:
        yield "trigger_label", 'providers.json does not say that "jules" starts Jules. Set its trigger_label to that.'
    for key, label in parts.meanings:
        if label in triggers:
            starts = f"on which {triggers[label]} starts a session of its own"
            yield "trigger_label", f"{key} is {quoted(label)}, {starts}. Choose another label."


def _trust(parts: _Parts) -> Iterator[Breach]:
    for association in parts.policy["trusted_author_associations"]:
        if association.strip().upper() not in TRUSTED:
            beyond = f"{quoted(association)}, and only {', '.join(TRUSTED)} may be trusted"
            yield "trust", f"trusted_author_associations has {beyond}. Remove it."


def _providers(parts: _Parts) -> Iterator[Breach]:
    if not parts.lanes:
        yield "provider", 'There is no lane, so nothing could start. Add "lanes".'
    for lane in parts.lanes:
        name, provider = lane["name"], parts.providers.get(_fold(lane["provider"]))
        if provider is None:
            known = ", ".join(parts.providers)
            yield "provider", f"Lane {name} has the provider {quoted(lane['provider'])}. Use one of {known}."
            continue
        for key in provider.get("requires") or ():
            if not lane.get(key):
                yield "provider", f"Lane {name} needs {quoted(key)}. Add it."
        if lane.get("agent") and lane.get("command"):
            yield "provider", f'Lane {name} has both "agent" and "command". Keep one.'
        for exposed in lane.get("expose", ()):
            if exposed.strip().startswith(GITHUB_VARIABLES):
                yield "secret", f"Lane {name} would give {exposed} to its agent. Take it out of expose."
        key = lane.get("api_key_env", provider.get("key_env") or "").strip()
        if any(key in secrets for secrets in SECRETS.values()):
            yield "secret", f"Lane {name} would send {key} to its provider. Give api_key_env a variable of its own."


def _pull_request(parts: _Parts) -> Iterator[Breach]:
    create = parts.providers.get("jules", {}).get("create") or {}
    for lane in parts.lanes:
        if _fold(lane["provider"]) == "jules" and create.get("automationMode") != "AUTO_CREATE_PR":
            fix = 'Set jules.create.automationMode in providers.json to "AUTO_CREATE_PR".'
            yield "auto_create_pr", f"Lane {lane['name']} would not ask for a pull request. {fix}"


def _allowed_lanes(parts: _Parts) -> Iterator[Breach]:
    names = [lane["name"] for lane in parts.lanes]
    for name in parts.policy.get("allowed_lanes", ()):
        if _fold(name) not in map(_fold, names):
            yield "lane", f"allowed_lanes has {quoted(name)}, which is no lane. The lanes are {', '.join(names)}."


def _tiers(parts: _Parts) -> Iterator[Breach]:
    every: list[str] = _defaults("LanePolicy")["tiers"]
    taken = {tier.strip().upper() for lane in parts.allowed_lanes for tier in lane.get("tiers", every)}
    which = "lane in allowed_lanes" if "allowed_lanes" in parts.policy else "lane"
    for tier in parts.automatic_tiers:
        if parts.allowed_lanes and tier not in taken:
            fix = "Add it to a lane's tiers, or take it out of automatic_tiers."
            yield (
                "tier",
                f"No {which} takes the automatic tier {quoted(tier)}, so its issues would wait for ever. {fix}",
            )


def _sources(parts: _Parts) -> Iterator[Breach]:
    for lane in parts.lanes:
        lacking = [key for key in ("plan", "source") if not lane.get(key, "").strip()]
        try:
            date.fromisoformat(lane.get("checked_at", "").strip())
        except ValueError:
            lacking.append("checked_at (YYYY-MM-DD)")
        if lacking and any(key in lane for key in _LIMIT_KEYS):
            limit = f"Lane {lane['name']} has a provider's limit with no {', '.join(lacking)}"
            yield "limit_source", f"{limit}. A shipped policy says where and when its limits were read."
