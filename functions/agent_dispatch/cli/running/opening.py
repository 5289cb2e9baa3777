"""From the command's words to an issue, a lane and a store."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from zlib import crc32

from agent_dispatch.base import posix
from agent_dispatch.base.errors import Busy, ConfigError
from agent_dispatch.base.files import make_private_folder
from agent_dispatch.bootstrap.recorded_policy import require_same_kind
from agent_dispatch.bootstrap.runtime import Runtime
from agent_dispatch.cli.options import CliContext, issue_reference
from agent_dispatch.controller import persist
from agent_dispatch.core.attempt.record import Attempt
from agent_dispatch.core.claim.taking import begun_by_run
from agent_dispatch.core.policy.dispatch import LanePolicy
from agent_dispatch.github.addresses import without_credentials
from agent_dispatch.lanes.local.home import lane_home, sessions_home
from agent_dispatch.operations import scope
from agent_dispatch.operations.one_issue import OneIssue
from agent_dispatch.runner.agents.catalogue import AGENTS
from agent_dispatch.runner.local.folder import SessionFolder

#: For a policy with no local lane. It takes no tier, so only `run` starts anything on it.
OWN_LANE = LanePolicy(name="local", provider="local", tiers=())


def open_issue(cli: CliContext, typed: str, agent: str | None) -> OneIssue:
    """It makes no request."""
    name, number = _named(cli, typed.strip())
    agent = None if agent is None else _known_agent(agent)
    runtime, name = scope.serving(cli.runtime(), name)
    require_same_kind(runtime)
    runtime.github.auth.require()
    runtime = replace(runtime, only_issue=number, connections=replace(runtime.connections, asks_before_push=True))
    known = scope.known_repository(runtime, name)
    attempt = begun_by_run(persist.read(runtime.store, known, number)) if known else None
    lane = _policys_lane(runtime, name, agent, attempt)
    if lane is None:
        own = OWN_LANE.model_copy(update={"agent": agent or _agent_of(runtime, attempt)})
        runtime = replace(runtime, policies=runtime.policies.with_lane(own))
        lane = runtime.policies.dispatch.lanes[-1]
    return OneIssue(runtime, name, number, lane)


def _named(cli: CliContext, typed: str) -> tuple[str, int]:
    if number := re.fullmatch(r"#?([0-9]{1,10})", typed):
        return _repository_here(cli, int(number[1])), int(number[1])
    if re.match(r"https?://\S+/pull/[0-9]", typed):
        raise ConfigError("That is a pull request. Give the number or the address of an issue.")
    try:
        name, found = issue_reference(typed)
    except ConfigError:
        shown = without_credentials(typed)[:100]
        raise ConfigError(f"{shown!r} is not an issue. Give its number, OWNER/REPO#N, or its address.") from None
    # An address must be on the GitHub that is asked.
    return cli.repository(typed.partition("/issues/")[0] if "://" in typed else name), found


def _repository_here(cli: CliContext, number: int) -> str:
    if remote := cli.remote():
        return remote
    clone = cli.clone()
    if clone is None and len(named := cli.runtime(dry_run=True).served) == 1:
        return next(iter(named.values()))
    where = "This clone has no remote on GitHub" if clone else "This folder is not in a git clone"
    raise ConfigError(f"{where}, so the repository is not known. Run `agent-dispatch run OWNER/REPO#{number}`.")


def _known_agent(typed: str) -> str:
    if (name := typed.strip().lower()) not in AGENTS:
        raise ConfigError(f"There is no agent {typed[:40]!r}. --agent takes {', '.join(AGENTS)}.")
    return name


def _policys_lane(runtime: Runtime, repository: str, agent: str | None, attempt: Attempt | None) -> LanePolicy | None:
    policy = runtime.policies.for_repository(repository.lower())
    local = [lane for lane in policy.lanes if lane.provider == OWN_LANE.provider]
    if not local:
        return None
    begun_on = attempt.lane.name if attempt and attempt.lane else None
    fitting = [lane for lane in local if agent in (None, lane.agent)]
    if not fitting:
        raise ConfigError(f"No local lane of the policy has the agent {agent}. Add one, or leave --agent out.")
    return min(fitting, key=lambda lane: (lane.name != begun_on, not policy.allows(lane)))


def _agent_of(runtime: Runtime, attempt: Attempt | None) -> str | None:
    """A round goes to the agent that was chosen at the start."""
    if attempt is None or attempt.session is None:
        return None
    folder = SessionFolder(sessions_home(runtime.connections.settings) / attempt.session.id)
    return folder.order().choice.agent if folder.path.is_dir() else None


@contextmanager
def alone(job: OneIssue) -> Iterator[None]:
    """Each issue has a byte of one file to lock, which is let go however the process ends."""
    home, subject = lane_home(job.runtime.connections.settings), f"{job.repository}#{job.number}"
    make_private_folder(home)
    with (home / "runs.lock").open("ab") as file:
        if not posix.try_lock_byte(file, crc32(subject.lower().encode())):
            raise Busy(f"Another `agent-dispatch run` on this machine has {subject}. Use that, or stop it.")
        yield
