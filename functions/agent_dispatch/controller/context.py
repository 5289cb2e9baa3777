"""One run of the sweep or the reconciliation over one repository."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime
from typing import Any, TypeVar

from agent_dispatch.base.errors import Busy, ConfigError, DispatchError, QuotaSpent, ServiceError
from agent_dispatch.base.logs import emit
from agent_dispatch.bootstrap.runtime import RUN_TIME, Runtime
from agent_dispatch.controller.approvers import Approvers
from agent_dispatch.controller.events import Event, Report, provider_words
from agent_dispatch.controller.lease import RepositoryLease
from agent_dispatch.controller.repositories import first_served, note_unserved, resolve
from agent_dispatch.controller.session_cache import SessionCache
from agent_dispatch.core.attempt.record import LaneRef
from agent_dispatch.core.issue.backoff import set_back
from agent_dispatch.core.issue.eligibility import route_of
from agent_dispatch.core.issue.observed import GHOST, Actor, IssueSummary, Rights
from agent_dispatch.core.issue.record import READ
from agent_dispatch.core.lane.lookup import lane_of
from agent_dispatch.core.model.patterns import matches
from agent_dispatch.core.model.repository_record import WHOLE_QUEUE, RepositoryRecord
from agent_dispatch.core.reasons import Condition, Reason
from agent_dispatch.core.render.comment import digest
from agent_dispatch.core.routing.router import Route
from agent_dispatch.core.state_table import IllegalTransition
from agent_dispatch.github.auth import Repository
from agent_dispatch.github.client import GitHubReader
from agent_dispatch.github.pulls import PullReader
from agent_dispatch.lanes.port import Lane
from agent_dispatch.queue.port import BUCKET_SECONDS, task_for
from agent_dispatch.queue.request import Function, Job, Request
from agent_dispatch.store.tables import REPOSITORIES, Unreadable, is_retired

FILL = Request(issue_number=None, fill_capacity=True, bootstrap_labels=False)
#: A run starts again this often for a changed policy. After that its task is retried.
_MOST_RESTARTS = 3
T = TypeVar("T")


class PolicyChanged(Busy):
    """The repository's own file is no longer the one from which the run's policy was made."""


class ServedByAnother(DispatchError):
    """Another dispatcher has the repository, so the run does nothing there."""

    def __init__(self, why: Condition) -> None:
        super().__init__(why.message)
        self.why = why


class RepoContext:
    """What a run's steps work with. It caches what was read; their results are returned, and never kept here."""

    def __init__(self, runtime: Runtime, repository: RepositoryRecord, report: Report) -> None:
        self.runtime, self.store, self.report = runtime, runtime.store, report
        self.repository = repository
        self.served_as = repository.policy_name
        #: The versions of its own file that this run has asked GitHub for.
        self.own_file_sought: set[str | None] = set()
        self._backfilled = repository.scope.backfilled and not repository.scope.passed_over
        self._fix_policy()
        self.deadline = self.now() + RUN_TIME
        self.lease = RepositoryLease(runtime, repository.id)
        self.writer = runtime.outlets.writer(runtime.github, self.address, self.lease.hold)
        self.sessions = SessionCache(runtime, repository, self.policy.session_scan_max_pages, self.deadline)
        self._rights: dict[str, Rights] = {}
        self._approvers = Approvers(runtime.github)
        self._retired: dict[str, bool] = {}

    def run(self, steps: Callable[["RepoContext"], T]) -> T:
        """Runs the steps under one policy. If they find that it has changed, they begin again under the new one."""
        for _ in range(_MOST_RESTARTS):
            self._fix_policy()
            with suppress(PolicyChanged):
                return steps(self)
        raise Busy(f"The policy of {self.repository.name} keeps changing.")

    def require_same_policy(self) -> None:
        """Nothing is decided or sent under a policy that is known to be out of date."""
        if _config_of(self.repository) != self._config:
            raise PolicyChanged(f"The policy of {self.repository.name} has changed; the run starts again.")

    def _fix_policy(self) -> None:
        policies = self.runtime.policies
        narrowed = policies.narrowed(self.repository)
        self.policy, self.repo_config_fault = narrowed.policy, narrowed.fault
        self._config = text, _ = _config_of(self.repository)
        # A backfill and the repository's own file are taken up like any change of policy.
        self.fingerprint = policies.fingerprint(self.served_as)
        if self._backfilled:
            self.fingerprint += "+all"
        if text:
            self.fingerprint += f"+{digest(text)}"

    def now(self) -> datetime:
        return self.runtime.clock.now()

    @property
    def out_of_time(self) -> bool:
        return self.now() >= self.deadline

    @property
    def attended(self) -> bool:
        """A person ran this by hand, so what has failed is tried at once."""
        return self.runtime.attended

    @property
    def address(self) -> Repository:
        return Repository(self.repository.name, self.repository.id, self.repository.default_branch)

    @property
    def github(self) -> GitHubReader:
        return GitHubReader(self.runtime.github, self.address)

    @property
    def pulls(self) -> PullReader:
        return PullReader(self.runtime.github, self.address, {x.workflow for x in self.policy.lanes if x.workflow})

    def rights_of(self, who: Actor) -> Rights:
        if who.bot or who == GHOST:
            return Rights.NONE
        if who.login not in self._rights:
            self._rights[who.login] = self.github.rights(who.login)
        return self._rights[who.login]

    def objection_to(self, who: Actor) -> Condition | None:
        """Why `approvers` keeps this person from spending."""
        return self._approvers.objection(who.login, self.address, self.policy)

    def route(self, issue: IssueSummary) -> Route:
        return route_of(issue, self.runtime.policies.routing, self.repository)

    def lane(self, ref: LaneRef) -> Lane:
        return self.runtime.outlets.lane(lane_of(ref, self.policy), self.runtime.connections)

    def is_retired(self, ref: LaneRef) -> bool:
        """A retired lane is never called: its provider may be gone."""
        if ref.account in self.repository.admission.accounts_in_use:
            return False
        if ref.account not in self._retired:
            self._retired[ref.account] = is_retired(self.store, ref.account)
        return self._retired[ref.account]

    def update_repository(self, change: Callable[[RepositoryRecord], RepositoryRecord]) -> None:
        """Touches the store only if the change makes a difference to what this run knows."""
        if change(self.repository) != self.repository:
            self.repository = REPOSITORIES.update(self.store, self.repository, change)

    def set_back(self, name: str, error: Exception | None) -> None:
        """Records a failure that concerns the whole repository, or its end. The wait never passes 15 minutes."""

        def change(repository: RepositoryRecord) -> RepositoryRecord:
            backoffs = dict(repository.backoffs)
            earlier = backoffs.pop(name, None)
            if error:
                backoffs[name] = set_back(earlier, "", str(error), self.now(), permanent=False, at_once=name == READ)
            return replace(repository, backoffs=backoffs)

        self.update_repository(change)

    def follow_woken(self) -> None:
        """Asks for a look at each issue whose session a listing has shown to be alive again."""
        for session in (each for scan in self.sessions.scans.values() for each in scan.woken):
            self.enqueue("reconcile", replace(FILL, issue_number=session.issue_number, job=Job.FOLLOW_ISSUE))

    def emit(self, event: str, why: Condition | str, **fields: Any) -> None:
        reason, message = (why.reason, why.message) if isinstance(why, Condition) else (None, why)
        self.report.add(Event(event, self.repository.name, message, reason=reason, **fields))

    def emit_error(self, error: Exception, number: int | None = None) -> None:
        self.emit("error", str(error), issue=number, said=provider_words(getattr(error, "said", None), 300))
        if isinstance(error, Unreadable) and error.collection != REPOSITORIES.name:
            name = f"{error.collection}/{error.name}"
            self.update_repository(lambda r: replace(r, unreadable=tuple(dict.fromkeys([*r.unreadable, name]))[-20:]))

    @contextmanager
    def isolate_errors(self, number: int | None = None) -> Iterator[None]:
        """One bad item never stops the rest. A store that fails stops everything."""
        try:
            yield
        except (ServiceError, IllegalTransition) as error:
            self.emit_error(error, number)

    def enqueue(
        self,
        function: Function,
        request: Request = FILL,
        at: datetime | None = None,
        bucket_seconds: int = BUCKET_SECONDS,
    ) -> None:
        """Enqueues a run, by default for this repository. The schedule makes up for one that is lost."""
        if request.repository is None:
            request = replace(request, repository=self.served_as, repository_id=self.repository.id)
        with self.isolate_errors():
            self.runtime.queue.add(task_for(function, request, at or self.now(), bucket_seconds))


def _config_of(repository: RepositoryRecord) -> tuple[str, str | None]:
    """The text in force of the repository's own file, and its fault."""
    file = repository.repo_config
    return (file.text, file.fault) if file else ("", None)


def run_steps(
    runtime: Runtime, function: Function, request: Request, report: Report, steps: Callable[[RepoContext], None]
) -> None:
    """Runs the steps for the request's repository, if it is served and GitHub's quota allows."""
    if request.repository is None:
        raise ConfigError("The request names no repository.")
    ctx = None
    try:
        repository = resolve(runtime, request.repository, request.repository_id)
        if repository is None:
            emit("ignored", "The policy does not name this repository.", repository=request.repository)
            if function == "reconcile" and request.repository_id:
                note_unserved(runtime, request.repository_id)
            return
        ctx = RepoContext(runtime, repository, report)
        ctx.update_repository(lambda stored: first_served(stored, runtime.clock.now().replace(microsecond=0)))
        entries = runtime.policies.dispatch.repositories
        in_policy = runtime.served.get(ctx.served_as) in entries or any(
            matches(entry, ctx.served_as) for entry in entries
        )
        ctx.update_repository(lambda stored: stored.with_service(in_policy=in_policy, unserved_since=None))
        if repository.deferred_until and ctx.now() < repository.deferred_until:
            raise QuotaSpent(repository.deferred_until)
        ctx.run(steps)
        ctx.follow_woken()
    except Unreadable as error:  # Running it again would not help.
        report.add(Event("error", request.repository, str(error), reason=Reason.RECORD_UNREADABLE))
    except ServedByAnother as other:
        assert ctx is not None
        _stand_down(ctx, other.why)
    except QuotaSpent as spent:
        report.add(Event("deferred", request.repository, str(spent), reason=Reason.GITHUB_QUOTA))
        if ctx:
            until = spent.until
            ctx.update_repository(lambda repository: replace(repository, deferred_until=until))
            ctx.enqueue(function, replace(request, fill_capacity=True), until, bucket_seconds=60)
    finally:
        if ctx:
            ctx.lease.release()


def _stand_down(ctx: RepoContext, why: Condition) -> None:
    ctx.emit("waiting", why)
    ctx.update_repository(lambda repository: repository.with_admission(waits={WHOLE_QUEUE: why}))
    if why.until and why.until > ctx.now():
        ctx.enqueue("sweep", at=why.until)


@contextmanager
def operating(runtime: Runtime, name: str, report: Report) -> Iterator[RepoContext]:
    """A run for an operator's command on one repository. Steps that read an issue go through its `run`."""
    repository = resolve(runtime, name)
    if repository is None:
        raise ConfigError(f'{name} is not served. Name it with --repo, or under "repositories" in the policy.')
    ctx = RepoContext(runtime, repository, report)
    try:
        yield ctx
    finally:
        ctx.lease.release()
