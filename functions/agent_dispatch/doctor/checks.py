"""Every check, in order. Each only reads, and one that fails stops only those that depend on it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

from agent_dispatch.base.errors import ConfigError
from agent_dispatch.base.settings import Settings
from agent_dispatch.bootstrap.policies import Policies, load_policies, policy_paths
from agent_dispatch.core.admission import gates
from agent_dispatch.core.attempt.record import LaneRef
from agent_dispatch.core.lane.record import Health
from agent_dispatch.core.model.patterns import is_pattern, matches, owner_of
from agent_dispatch.core.model.repository_record import RepositoryRecord
from agent_dispatch.doctor import access, lanes
from agent_dispatch.doctor.access import TRY_AGAIN, AsApp, AsToken
from agent_dispatch.doctor.approvers import check_teams
from agent_dispatch.doctor.deliveries import check_webhook
from agent_dispatch.doctor.findings import Check, CheckResult
from agent_dispatch.doctor.liveness import check_sweeps
from agent_dispatch.doctor.notifications import check_notifications
from agent_dispatch.doctor.repo_config import check_repo_config
from agent_dispatch.doctor.repository import check_ci, check_labels, check_repository
from agent_dispatch.doctor.store import StoredState, check_store
from agent_dispatch.doctor.workflow import check_workflow
from agent_dispatch.github.auth import Repository
from agent_dispatch.github.client import GitHubReader
from agent_dispatch.github.reach import nothing_matches, within_reach
from agent_dispatch.guard.wiring import checked_wiring
from agent_dispatch.lanes.port import Connections, Lane
from agent_dispatch.lanes.registry import open_lane


def examine(
    settings: Settings, connect: Callable[[], Connections], names: Sequence[str], *, notify: bool = False
) -> Iterator[list[CheckResult]]:
    """Yields the general findings, then those of each repository: the named ones, or else the policy's."""
    check = Check("policy")
    policies = _check_policies(check, settings, names)
    stored = check_store(check.about("store"), settings)
    connections, who = None, None
    with check.about("credentials").trying("Check GITHUB_API_URL."):
        connections = connect()
        stored = replace(stored, pauses=[pause for pause in stored.pauses if pause.holds(connections.clock.now())])
        if stored.heartbeat:
            check_sweeps(check.about("sweeps"), stored.heartbeat, connections.clock.now())
        who = access.check_credentials(check.about("credentials"), connections.github)
    lanes.check_pause(check.about("store"), stored.pauses, "all")
    if isinstance(who, AsApp) and policies:
        access.check_app_permissions(check.about("permissions"), who.app, policies.dispatch)
    if who is None:
        check.about("webhook").skip("It cannot be checked without GitHub.")
    else:
        with check.about("webhook").trying(TRY_AGAIN):
            check_webhook(check.about("webhook"), who, settings, policies.dispatch if policies else None)
    token_owner = who.login if isinstance(who, AsToken) else None
    check_notifications(check.about("notifications"), settings, token_owner, send=notify)
    if policies is None or connections is None:
        check.about("repository").skip("Repositories and lanes can be checked once the failure above is mended.")
        yield check.findings
        return
    examination = _Examination(policies, connections, stored, who)
    usable = examination.usable_lanes(check)
    found = examination.expanded(check.about("repository"), names or list(policies.dispatch.repositories))
    yield check.findings
    for name in found:
        yield examination.of_repository(name, usable)


def _check_policies(check: Check, settings: Settings, names: Sequence[str]) -> Policies | None:
    try:
        checked_wiring()
        policies = load_policies(settings)
    except ConfigError as error:
        check.fail(str(error), "Correct the file. `agent-dispatch check` validates it offline.")
        return None
    check.ok(f"{policy_paths(settings)[0]} and the routing policy are valid.")
    if not (names or policies.dispatch.repositories):
        fix = 'Pass --repo OWNER/NAME, run this in its clone, or add "repositories" to the policy.'
        check.fail("No repository is named.", fix)
    return policies


@dataclass(frozen=True)
class _Examination:
    policies: Policies
    connections: Connections
    stored: StoredState
    who: AsApp | AsToken | None

    def usable_lanes(self, general: Check) -> list[Lane]:
        """Checks what holds for a lane in every repository, and returns those worth asking."""
        usable, now = [], self.connections.clock.now()
        for policy in self.policies.dispatch.lanes:
            check, key = general.about("lane", lane=policy.name), LaneRef.of(policy).account
            account = self.stored.accounts.get(key)
            if account and account.retired:
                check.skip("It is retired, so its provider is not asked.")
                continue
            lane = open_lane(policy, self.connections)
            lanes.check_dates(check, lane, now.date())
            lanes.check_pause(check, self.stored.pauses, f"lane:{key}")
            lanes.check_health(check, account.health if account else Health(), now)
            with check.trying(f"Set {lane.key_env}."):
                if policy.api_key_env:
                    lane.key()
                usable.append(lane)
        return usable

    def expanded(self, check: Check, asked: Sequence[str]) -> list[str]:
        found = {name.lower(): name for name in asked if not is_pattern(name)}
        listing = cache(partial(within_reach, self.connections.github))
        for pattern in filter(is_pattern, asked):
            if self.who is None:
                check.skip(f"{pattern} cannot be listed without GitHub.")
                continue
            with check.trying(TRY_AGAIN):
                names = [each.name for each in listing(owner_of(pattern)) if matches(pattern, each.name)]
                if not names:
                    raise ConfigError(nothing_matches(pattern))
                check.ok(f"{pattern} matches {len(names)} within reach.")
                found |= {name.lower(): name for name in names}
        return list(found.values())

    def of_repository(self, name: str, usable: list[Lane]) -> list[CheckResult]:
        check, now = Check("repository", repository=name), self.connections.clock.now()
        repository = self._reach(check, name)
        record = self._record(name, repository)
        if record:
            for scope in gates.scopes_of(record, self.stored.pauses):
                lanes.check_pause(check, self.stored.pauses, scope)
        if repository:
            self._look_inside(check, name, repository, record)
        else:
            check.skip("Its labels and CI cannot be checked until it can be read.")
        for lane in (each for each in usable if self.policies.for_repository(name).allows(each.policy)):
            here = check.about("lane", name, lane.policy.name)
            if repository or lane.policy.api_key_env:
                connected = lanes.check_connection(here, lane, repository or Repository(name), now.date())
                if connected and repository and lane.policy.workflow:
                    check_workflow(here, self.connections.github, repository, lane.policy.workflow)
            else:
                here.skip("It cannot be checked until the repository can be read.")
            if record:
                lanes.check_health(here, record.lanes.get(LaneRef.of(lane.policy).account, Health()), now)
        return check.findings

    def _reach(self, check: Check, name: str) -> Repository | None:
        who, policy = self.who, self.policies.for_repository(name)
        if isinstance(who, AsApp) and not access.check_installation(
            check.about("permissions", name), who, name, policy
        ):
            return None
        with check.trying("Check that the token may read the repository."):
            if who:
                return check_repository(check, self.connections.github, name, policy, as_app=isinstance(who, AsApp))
        return None

    def _record(self, name: str, repository: Repository | None) -> RepositoryRecord | None:
        if repository and repository.id is not None:
            return self.stored.repositories.get(repository.id)
        return next((each for each in self.stored.repositories.values() if each.served_as == name.lower()), None)

    def _look_inside(self, check: Check, name: str, repository: Repository, record: RepositoryRecord | None) -> None:
        github, policy = self.connections.github, self.policies.for_repository(name)
        reader = GitHubReader(github, repository)
        permissions, labels, ci = (check.about(topic, name) for topic in ("permissions", "labels", "ci"))
        if isinstance(self.who, AsToken):
            with permissions.trying("Check that the token has access to the repository, and run doctor again."):
                access.check_token(permissions, github, self.who, repository, policy)
        with check.about("file", name).trying(TRY_AGAIN):
            had_one = bool(record and record.repo_config and record.repo_config.text)
            check_repo_config(check.about("file", name), github, repository, policy, had_one=had_one)
        with permissions.trying(TRY_AGAIN):
            check_teams(permissions, github, repository, policy)
        with labels.trying("Check that the token may read Issues, and run doctor again."):
            check_labels(labels, reader, policy, record)
        with ci.trying("Check that the token may read Actions. Nothing starts while CI's load cannot be read."):
            check_ci(ci, reader, policy)
