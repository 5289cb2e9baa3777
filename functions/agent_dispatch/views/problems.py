"""What a person must mend or resume, with its fix: in the dispatcher, a lane, a repository, an issue or the store."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from agent_dispatch.bootstrap.recorded_policy import recorded
from agent_dispatch.bootstrap.runtime import Runtime
from agent_dispatch.core.admission import gates
from agent_dispatch.core.attempt.record import AttemptState
from agent_dispatch.core.claim.rules import why_not
from agent_dispatch.core.issue.record import READ
from agent_dispatch.core.lane import health
from agent_dispatch.core.lane.record import AccountRecord
from agent_dispatch.core.model.control_records import Pause
from agent_dispatch.core.model.repository_record import RepositoryRecord
from agent_dispatch.core.monitoring.record import CREDENTIALS, Heartbeat, sweep_scope
from agent_dispatch.core.policy.dispatch import LanePolicy
from agent_dispatch.core.reasons import Condition, Reason, Trait
from agent_dispatch.store import queries
from agent_dispatch.store.port import Query
from agent_dispatch.store.tables import ISSUES, NOTIFICATIONS
from agent_dispatch.views import liveness, stored
from agent_dispatch.views.remedies import REMEDIES
from agent_dispatch.views.unreadable import unreadable

_ISSUES_LISTED = 20


@dataclass(frozen=True)
class _OnLane:
    name: str
    repository: str | None = None

    def __str__(self) -> str:
        return f"lane {self.name} in {self.repository}" if self.repository else f"lane {self.name}"


Found = tuple[str | _OnLane, Condition | None]


@dataclass(frozen=True)
class Problem:
    subject: str
    reason: Reason
    message: str
    next: str | None
    #: The lane at fault, if one is, and its repository unless it is at fault in all.
    lane: str | None = None
    lane_repository: str | None = None

    def stops(self, repository: RepositoryRecord) -> bool:
        """No sweep finishes there, so what the last one decided may no longer be why work waits."""
        if self.reason in (Reason.CREDENTIALS_REFUSED, Reason.STORE_UNAVAILABLE):
            return True
        failing = self.reason in (Reason.REPOSITORY_UNAVAILABLE, Reason.SWEEP_FAILING)
        return failing and self.subject.lower() in (repository.name.lower(), repository.policy_name)


def problems(
    runtime: Runtime,
    known: list[RepositoryRecord],
    accounts: dict[str, AccountRecord],
    pauses: list[Pause],
    beat: Heartbeat,
) -> tuple[Problem, ...]:
    names = {lane.account: lane.name for lane in runtime.policies.dispatch.lanes}
    in_use = {key: name for key, name in names.items() if not (key in accounts and accounts[key].retired)}
    found: list[Found] = [("the store", liveness.store_fault(runtime)), *liveness.faults(beat, runtime.clock.now())]
    found += [(pause.subject, gates.pause_gate([pause], pause.scope)) for pause in pauses]
    found += [(_OnLane(name), accounts[key].health.pause) for key, name in in_use.items() if key in accounts]
    if refused := recorded(runtime.store).refused:
        found.append(("policy", Condition(Reason.POLICY_INVALID, f"`serve` keeps the last good policy. {refused}")))
    for repository in known:
        found += _of_repository(runtime, repository, in_use, beat)
    found += _of_issues(runtime, {x.id: x for x in known if not (stored.not_served(runtime, x) or READ in x.backoffs)})
    unsent = NOTIFICATIONS.readable(runtime.store, queries.next_notifications(_ISSUES_LISTED))
    found += [("notifications", Condition(Reason.NOTIFICATION_FAILING, x.failure)) for x in unsent if x.failure]
    damaged = unreadable(runtime.store, known, runtime.clock.now())
    found += [(f"{x.collection}/{x.name}", Condition(Reason.RECORD_UNREADABLE, str(x))) for x in damaged]
    faults = ((subject, why) for subject, why in found if why and health.is_fault(why))
    return tuple(dict.fromkeys(_problem(subject, why) for subject, why in faults))


def _problem(subject: str | _OnLane, why: Condition) -> Problem:
    problem = Problem(str(subject), why.reason, why.message, REMEDIES.get(why.reason))
    if isinstance(subject, _OnLane):
        return replace(problem, lane=subject.name, lane_repository=subject.repository)
    return problem


def lane_fault(lane: LanePolicy, found: Iterable[Problem]) -> Condition | None:
    """A lane that is broken in any repository is not shown as open, even when its next probe is due."""
    for problem in found:
        if problem.lane == lane.name:
            where = f"In {problem.lane_repository}: " if problem.lane_repository else ""
            return Condition(problem.reason, where + problem.message)
    return None


def _of_repository(
    runtime: Runtime, repository: RepositoryRecord, lanes: dict[str, str], beat: Heartbeat
) -> Iterator[Found]:
    if why := stored.not_served(runtime, repository):
        if runtime.store.count(queries.review_holds(repository.id)):
            yield repository.name, why
        return
    listed = beat.within(CREDENTIALS) or beat.within(sweep_scope(repository.policy_name))
    if (backoff := repository.backoffs.get(READ)) and not listed:
        yield repository.name, Condition(Reason.REPOSITORY_UNAVAILABLE, f"It cannot be read. {backoff.message}")
    yield repository.name, why_not(repository.claim)
    yield repository.name, runtime.policies.narrowed(repository).fault
    here = repository.lanes
    yield from ((_OnLane(name, repository.name), here[key].pause) for key, name in lanes.items() if key in here)
    for key in lanes:
        if key in here and (caution := here[key].caution):
            yield repository.name, Condition(Reason.WORKFLOW_UNSAFE, caution)
    for why in repository.admission.waits.values():
        if why.reason.has(Trait.PROBLEM):
            yield repository.name, why


def _of_issues(runtime: Runtime, repositories: dict[int, RepositoryRecord]) -> Iterator[Found]:
    troubled = ISSUES.readable(
        runtime.store, Query(ISSUES.name, (("troubled", "==", True),), limit=10 * _ISSUES_LISTED)
    )
    for record in [each for each in troubled if each.repository_id in repositories][:_ISSUES_LISTED]:
        subject, attempt = f"{repositories[record.repository_id].name}#{record.number}", record.current_attempt
        yield from ((subject, Condition(Reason.CALL_FAILING, each.message)) for each in record.backoffs.values())
        if attempt and attempt.lane and attempt.tracking.unreadable_since and attempt.state is AttemptState.RUNNING:
            name = attempt.lane.name
            yield _OnLane(name), Condition(Reason.LANE_UNREADABLE, f"Lane {name} does not show its running sessions.")
