"""`init --local`: a policy under which `serve` runs the agent on this machine."""

import json
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

from agent_dispatch.base.errors import ConfigError
from agent_dispatch.base.files import make_private_folder, write_whole
from agent_dispatch.bootstrap.policies import Policies, build_policies, load_policies, policy_paths
from agent_dispatch.cli.options import CliContext
from agent_dispatch.cli.output import print_json, say, tell
from agent_dispatch.core.model import settings_file
from agent_dispatch.core.model.patterns import matching
from agent_dispatch.core.policy.dispatch import LanePolicy
from agent_dispatch.github.client import identify
from agent_dispatch.guard.extending import written_out
from agent_dispatch.guard.files import is_shipped
from agent_dispatch.guard.findings import read_json
from agent_dispatch.lanes.local.home import lane_home
from agent_dispatch.lanes.local.lane import LocalLane
from agent_dispatch.lanes.registry import complete, provider_of
from agent_dispatch.onboarding import files, settings_plan, summary
from agent_dispatch.onboarding.project import detect

_LIMITS = {"max_concurrent_tasks": 2, "max_daily_tasks": 5, "max_daily_rounds": 10}
_QUESTION = (
    "`serve` will push the agent's work to {name} without asking, and its CI will then run that code, with its "
    "secrets, before anyone has read it. Allow that?"
)


def set_up_local_lane(
    cli: CliContext, agent: str | None, repo: str | None, agrees: Callable[[str], bool], *, as_json: bool
) -> None:
    """It writes nothing in the repository and changes nothing on GitHub."""
    name = cli.repository(repo) if repo is not None else cli.remote() or next(iter(cli.named([])), None)
    if name is None:
        raise ConfigError("No remote names a repository on GitHub. Run this in a clone, or pass --repo OWNER/NAME.")
    show, policies, path = tell if as_json else say, load_policies(cli.settings), _policy_file(cli)
    before: dict[str, Any] = read_json(path) if path.exists() else {"extends": "default", "lanes": []}
    lane = _lane_in(before, agent) or {"name": "local", "provider": "local", "agent": agent, **_LIMITS}
    checked, connections = complete(LanePolicy(**lane), cli.settings), cli.connect()
    local = LocalLane(checked, provider_of(checked), connections)
    local.check(identify(connections.github, name)[0])
    ready = local.describe()
    show(f"The agent: {ready.summary}")
    for line in _commands(cli, name):
        show(line)

    after = before if _lane_in(before, agent) else _with_lane(before, lane | {"agent": ready.agent}, path)
    if not matching(list(after.get("repositories", {})), name):
        after = after | {"repositories": after.get("repositories", {}) | {name: {}}}
    if after == before:
        done = f"{path} is left as it is."
    elif agrees(_QUESTION.format(name=name)):
        _write(path, after, policies)
        done = f"Wrote the lane and {name} to {path}."
    else:
        raise ConfigError(
            "Unattended pushes were not allowed, so nothing was written. --yes allows them without a terminal. "
            "`agent-dispatch run NUMBER` needs no set-up, and asks before each push."
        )
    left = f"Start the dispatcher: `agent-dispatch serve --policy {shlex.quote(str(path))}`"
    show(done)
    if as_json:
        print_json({"repository": name, "agent": ready.agent, "policy": str(path), "done": [done], "left": [left]})
    else:
        say(f"\n{left}")


def _policy_file(cli: CliContext) -> Path:
    """The user's own, or else one beside the store. In a clone, a pull request could change what it runs."""
    named = policy_paths(cli.settings)[0]
    return lane_home(cli.settings).with_name("policy.json") if is_shipped(named) else named.resolve()


def _lane_in(policy: dict[str, Any], agent: str | None) -> dict[str, Any] | None:
    for written in policy.get("lanes") or ():
        lane = LanePolicy(**written)
        if lane.provider == "local" and agent in (None, lane.agent):
            return dict(written)
    return None


def _with_lane(policy: dict[str, Any], lane: dict[str, Any], path: Path) -> dict[str, Any]:
    """It comes first, and the other lanes take what it cannot."""
    whole = written_out(policy, str(path))
    if "provider_concurrency" in whole and not whole.get("lanes"):
        raise ConfigError(f'{path} has no "lanes". Write its Jules lane there, and run this again.')
    others = whole.get("lanes") or []
    is_taken = any(other["name"].lower() == lane["name"] for other in others)
    return policy | {"lanes": [lane | {"name": f"local-{lane['agent']}"} if is_taken else lane, *others]}


def _write(path: Path, policy: dict[str, Any], policies: Policies) -> None:
    build_policies(policy, policies.routing, str(path))
    make_private_folder(path.parent)
    write_whole(path, json.dumps(policy, indent=2, ensure_ascii=False).encode() + b"\n")


def _commands(cli: CliContext, name: str) -> list[str]:
    clone = cli.clone()
    if clone is None or (cli.remote() or "").lower() != name.lower():
        return []
    project = detect(clone.files(), clone.read)
    planned = settings_plan.plan(files.content_of(clone.root, settings_file.PATH), project)
    lines = list(summary.of_commands(project, planned))
    return [f"What it runs, which {settings_file.PATH} on the default branch can change:", *lines] if lines else []
