"""What the GitHub App needs, from `config/wiring.json`, and how a grant differs from that."""

from collections.abc import Mapping

from agent_dispatch.core.policy.dispatch import Policy
from agent_dispatch.guard.wiring import checked_wiring

_LEVELS = {"read": 1, "write": 2, "admin": 3}
_FOR_TEAMS = {"members": "read"}


def runs_workflows(policy: Policy) -> bool:
    return any(lane.provider == "actions" for lane in policy.lanes)


def follows_up(policy: Policy) -> bool:
    return any(policy.follow_up_on(lane) for lane in policy.lanes)


def required(*, with_actions_lane: bool) -> dict[str, str]:
    app = checked_wiring()["github_app"]
    return {**app["permissions"], **(app["permissions_with_actions_lane"] if with_actions_lane else {})}


def optional() -> dict[str, str]:
    """The dispatcher works without them, but sees less and answers reviewers on the issue."""
    return dict(checked_wiring()["github_app"]["optional_permissions"])


def for_pull_requests() -> dict[str, str]:
    return beyond(optional(), _FOR_TEAMS)


def events() -> list[str]:
    return list(checked_wiring()["github_app"]["events"])


def optional_events() -> list[str]:
    return list(checked_wiring()["github_app"]["optional_events"])


def wanted(policy: Policy) -> tuple[dict[str, str], list[str]]:
    """The permissions and events of a new App."""
    needed = required(with_actions_lane=runs_workflows(policy))
    if any(each.approver_teams for each in (policy, *map(policy.for_repository, policy.repositories))):
        needed |= _FOR_TEAMS
    return (needed | for_pull_requests(), events() + optional_events()) if follows_up(policy) else (needed, events())


def beyond(these: Mapping[str, str], those: Mapping[str, str]) -> dict[str, str]:
    """The permissions among `these` that `those` do not cover."""
    return {name: level for name, level in these.items() if _LEVELS.get(level, 0) > _LEVELS.get(those.get(name, ""), 0)}


def spelt(granted: Mapping[str, str]) -> str:
    return ", ".join(f"{name}: {level}" for name, level in granted.items())
