"""Pausing and resuming starts. Attempts that are under way are followed as before."""

from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial

from agent_dispatch.base.errors import DispatchError
from agent_dispatch.bootstrap.runtime import Runtime
from agent_dispatch.controller import heartbeat
from agent_dispatch.controller.persist import record_action
from agent_dispatch.core.attempt.record import LaneRef
from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.lane.health import lost_to_lanes
from agent_dispatch.core.lane.record import AccountRecord, Health
from agent_dispatch.core.model.control_records import Pause
from agent_dispatch.core.model.patterns import is_pattern, matches
from agent_dispatch.core.model.repository_record import RepositoryRecord
from agent_dispatch.core.monitoring.incidents import lane_scope, repository_scope
from agent_dispatch.core.monitoring.liveness import with_incidents
from agent_dispatch.core.reasons import Trait, clock_time
from agent_dispatch.github.client import identify
from agent_dispatch.operations.scope import known_repositories, known_repository, lanes_on, unsettled
from agent_dispatch.store.port import Query, Transaction
from agent_dispatch.store.tables import ACCOUNTS, PAUSES, REPOSITORIES, is_retired, read_pauses


@dataclass(frozen=True)
class Scope:
    """Everything, unless it has a repository, a pattern or an account."""

    subject: str = "everything"
    repository_id: int | None = None
    account: str | None = None
    pattern: str | None = None

    @property
    def key(self) -> str:
        if self.repository_id is not None:
            return f"repository:{self.repository_id}"
        if self.pattern:
            return f"repositories:{self.pattern.lower()}"
        return f"lane:{self.account}" if self.account else "all"

    def covers(self, repository: RepositoryRecord) -> bool:
        return repository.is_among(self.pattern) if self.pattern else self.repository_id in (None, repository.id)

    def ends(self, paused: Pause) -> bool:
        within = self.pattern and paused.scope.startswith("repositor") and matches(self.pattern, paused.subject)
        return bool(within) or self.key in ("all", paused.scope)


def of_repository(runtime: Runtime, name: str) -> Scope:
    """One that the store does not know is only looked up: a pause must not count as its first run."""
    if is_pattern(name):
        return Scope(name, pattern=name)
    found = known_repository(runtime, name) or identify(runtime.github, name.strip())[0]
    return Scope(found.name, found.id)


def of_lane(runtime: Runtime, lane: LaneRef) -> Scope:
    if is_retired(runtime.store, lane.account):
        raise DispatchError(f"Lane {lane.name} is retired, which is for good. Nothing starts on it.")
    return Scope(f"lane {' and '.join(lanes_on(runtime, lane)) or lane.name}", account=lane.account)


def pause(runtime: Runtime, scope: Scope, by: str, note: str, until: datetime | None = None) -> Pause:
    paused = Pause(scope.key, scope.subject, by, runtime.clock.now(), note, until=until)
    PAUSES.update(runtime.store, paused, lambda _: paused)
    outcome = f"Paused until {clock_time(until)}." if until else "Paused."
    record_action(runtime, by, "pause", scope.subject, f"{outcome} {note}".strip())
    return paused


@dataclass(frozen=True)
class Ailment:
    """What the dispatcher holds against a lane: on its whole account, or in one repository."""

    lane: str
    account: str
    repository: str | None
    strikes: int
    #: Why it is paused, if it is.
    message: str | None


@dataclass(frozen=True)
class Resumption:
    scope: Scope
    pauses: list[Pause]
    lanes: list[Ailment]
    #: Operators' pauses outside the scope.
    remaining: list[Pause]


def _is_ailing(scope: Scope, account: str, health: Health) -> bool:
    return scope.account in (None, account) and bool(health.strikes or health.pause)


def _complaint(health: Health) -> str | None:
    return health.pause.message if health.pause else None


def lost_issues(runtime: Runtime, scope: Scope) -> list[IssueRecord]:
    """Issues that wait for a person only because their lane was at fault."""
    return [
        record
        for repository in known_repositories(runtime)
        if scope.covers(repository)
        for record in lost_to_lanes(list(unsettled(runtime, repository.id)), repository.lanes)
        if record.current_attempt
        and record.current_attempt.lane
        and scope.account in (None, record.current_attempt.lane.account)
    ]


def plan_resume(runtime: Runtime, scope: Scope) -> Resumption:
    healths: list[tuple[str, str | None, Health]] = []
    if scope.repository_id is None and scope.pattern is None:
        healths += [(record.account, None, record.health) for record in ACCOUNTS.scan(runtime.store)]
    for repository in known_repositories(runtime):
        if scope.covers(repository):
            healths += [(account, repository.name, health) for account, health in repository.lanes.items()]
    names = {lane.account: lane.name for lane in reversed(runtime.policies.dispatch.lanes)}
    lanes = [
        Ailment(names.get(account, account), account, where, was.strikes, _complaint(was))
        for account, where, was in healths
        if _is_ailing(scope, account, was)
    ]
    pauses = read_pauses(runtime.store, runtime.clock.now())
    readable = [paused for paused in PAUSES.readable(runtime.store, Query(PAUSES.name)) if paused in pauses]
    ending = [paused for paused in readable if scope.ends(paused)]
    return Resumption(scope, ending, lanes, [paused for paused in pauses if paused not in ending])


def resume(runtime: Runtime, plan: Resumption, by: str) -> None:
    def end_pauses(transaction: Transaction) -> None:
        # A pause that someone set after the plan was shown stays.
        for paused in PAUSES.readable(transaction, Query(PAUSES.name)):
            if paused in plan.pauses:
                PAUSES.delete(transaction, paused)

    runtime.store.transaction(end_pauses)
    for ailment in plan.lanes:
        if ailment.repository is None:
            ACCOUNTS.update(runtime.store, AccountRecord(ailment.account), partial(replace, health=Health()))
    for repository in known_repositories(runtime):
        if _resumed(plan, repository) != repository:
            REPOSITORIES.update(runtime.store, repository, partial(_resumed, plan))
    # A lane that breaks again after this is news again.
    scopes = {lane_scope(ailment.account) for ailment in plan.lanes if ailment.repository is None}
    names = {ailment.repository for ailment in plan.lanes}
    scopes |= {repository_scope(each.id) for each in known_repositories(runtime) if each.name in names}
    now = runtime.clock.now()
    heartbeat.change(runtime, lambda beat: with_incidents(beat, dict.fromkeys(scopes, ()), now), look=bool(scopes))
    outcome = f"Ended {len(plan.pauses)} pause(s), and cleared {len(plan.lanes)} record(s) of a lane's failures."
    record_action(runtime, by, "resume", plan.scope.subject, outcome)


def _resumed(plan: Resumption, repository: RepositoryRecord) -> RepositoryRecord:
    """Stored waits that name a pause go too, or they would be shown until the next sweep decides again."""
    if not plan.scope.covers(repository):
        return repository
    lanes = {key: was for key, was in repository.lanes.items() if not _is_ailing(plan.scope, key, was)}
    waits = {queue: why for queue, why in repository.admission.waits.items() if not why.reason.has(Trait.RESUMABLE)}
    return replace(repository, lanes=lanes).with_admission(waits=waits)
