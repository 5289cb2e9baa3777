"""Leaving a lane for good. The plan and the act take the same decisions, each on facts of its own."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeVar

from agent_dispatch.base.errors import Busy, ConfigError, DispatchError, QuotaSpent, ServiceError, StoreError
from agent_dispatch.base.shipped import CONFIG
from agent_dispatch.bootstrap.runtime import Runtime
from agent_dispatch.controller import persist
from agent_dispatch.controller.context import RepoContext, operating
from agent_dispatch.controller.discovery import expand
from agent_dispatch.controller.events import Report
from agent_dispatch.controller.lease import when_free
from agent_dispatch.controller.observe import find_sessions, read_issue
from agent_dispatch.controller.persist import record_action
from agent_dispatch.controller.sync import sync_issue
from agent_dispatch.core.attempt.record import LaneRef
from agent_dispatch.core.issue import approval, on_issue, on_retire
from agent_dispatch.core.issue.observed import GHOST, Actor, Issue, PullRequest
from agent_dispatch.core.issue.on_retire import OldLabels, RetirementFacts, RetirementStep
from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.lane.record import AccountRecord
from agent_dispatch.core.model.repository_record import RepositoryRecord
from agent_dispatch.core.policy.dispatch import Policy
from agent_dispatch.core.session.observed import Session
from agent_dispatch.github.auth import Repository
from agent_dispatch.github.client import GitHubReader
from agent_dispatch.lanes.errors import NotConnected
from agent_dispatch.lanes.port import Lane
from agent_dispatch.lanes.registry import providers
from agent_dispatch.operations import scope
from agent_dispatch.operations.retry_cancel import POLL_SECONDS, STOPPING_TIME
from agent_dispatch.store.tables import ACCOUNTS, REPOSITORIES, is_retired

T = TypeVar("T")
#: 50,000 sessions. A list that goes on past this is taken for one that cannot be read.
_PAGES = 500
#: The original dispatcher has a completion label, which the policy that we ship for its provider does not use.
_COMPLETED = {"jules": "agent:jules-completed"}


@dataclass(frozen=True)
class Entry:
    repository: str
    #: None where the whole repository could not be read.
    issue: int | None
    step: RetirementStep


def _old_labels(runtime: Runtime, ref: LaneRef) -> OldLabels:
    """None are old while the policy keeps another account of the same provider."""
    for lane in runtime.policies.dispatch.lanes:
        account = lane.account
        if lane.provider == ref.provider and account != ref.account and not is_retired(runtime.store, account):
            return OldLabels()
    provider, path = providers().get(ref.provider), CONFIG / f"{ref.provider}.json"
    trigger = provider.trigger_label if provider else None
    if not path.exists():
        return OldLabels(trigger=trigger)
    shipped = Policy.model_validate(json.loads(path.read_bytes()))
    return OldLabels(shipped.state_labels, shipped.automatic_queue_label, trigger, _COMPLETED.get(ref.provider))


@dataclass
class _Lists:
    """What the lane has listed. By repository id, or under None where one list serves the whole account."""

    marked: dict[int | None, dict[str, list[Session]]] = field(default_factory=dict)
    problems: dict[int | None, str] = field(default_factory=dict)


class _LastReading:
    """The lane's sessions. After one failure it is not asked again: a provider that is gone fails slowly."""

    def __init__(self, lane: Lane, repository: RepositoryRecord, kept: _Lists) -> None:
        self._lane, self._repository, self._kept = lane, repository, kept
        self._address = Repository(repository.name, repository.id, repository.default_branch)
        self._which = repository.id if lane.capabilities.lists_per_repository else None

    def problem(self) -> str | None:
        return self._kept.problems.get(self._which)

    def _asked(self, question: Callable[[], T]) -> T | None:
        if self.problem():
            return None
        try:
            return question()
        except (ServiceError, ConfigError) as error:
            self._kept.problems[self._which] = str(error)
            return None

    def _list(self) -> dict[str, list[Session]]:
        lane, cursor = self._lane, None
        marked: dict[str, list[Session]] = defaultdict(list)
        for _ in range(_PAGES):
            try:
                page = lane.page(self._address, cursor)
            except NotConnected:  # There is no such list, so there is no session on it.
                return marked
            for session in page.sessions:
                if session.marker_unknown and session.alive:
                    session = lane.get(self._address, session.id) or session
                if session.marker:
                    marked[session.marker.subject].append(session)
            if not (cursor := page.next_cursor):
                return marked
        raise ServiceError(f"Its list of sessions goes on past {_PAGES} pages.")

    def marked(self, number: int) -> list[Session]:
        if self._which not in self._kept.marked:
            self._kept.marked[self._which] = self._asked(self._list) or {}
        by_subject = self._kept.marked[self._which]
        return [session for subject in self._repository.subjects(number) for session in by_subject.get(subject, ())]

    def of_interest(self, record: IssueRecord) -> list[str]:
        known, prefix = record.sessions.known, f"{self._lane.policy.account}/"
        ids = [s.id for s in self.marked(record.number) if s.holds_slot or prefix + s.id not in known]
        attempt = record.current_attempt
        if attempt and attempt.session and attempt.lane and attempt.lane.account == self._lane.policy.account:
            ids.append(attempt.session.id)
        return list(dict.fromkeys(ids))

    def sessions(self, record: IssueRecord) -> tuple[Session, ...]:
        """Read by id, which outranks the listing."""
        lane, now = self._lane, self._lane.connections.clock.now()
        found = [self._asked(partial(lane.get, self._address, each)) for each in self.of_interest(record)]
        return tuple(sorted(filter(None, found), key=lambda session: session.created_at or now))


def _served(runtime: Runtime) -> list[str]:
    found, failures = expand(runtime, runtime.asked_for)
    if failures:  # A repository that is left out would keep the old labels.
        raise next(iter(failures.values()))
    return [repository.name for repository in found]


class Retirement:
    def __init__(self, runtime: Runtime, lane: LaneRef) -> None:
        self._runtime, self._lane = runtime, lane
        self._old = _old_labels(runtime, lane)
        self._lists = _Lists()
        known = [repository.served_as or "" for repository in scope.known_repositories(runtime)]
        named = [scope.serving(runtime, name)[1] for name in _served(runtime)]
        self.repositories = list({name.lower(): name for name in (*known, *named)}.values())

    @property
    def problems(self) -> list[str]:
        """Why the lane could not be read."""
        return list(dict.fromkeys(self._lists.problems.values()))

    def plan(self) -> list[Entry]:
        """Changes nothing."""
        looking = self._runtime.rehearsal()
        self._retire_account(looking)
        return list(self._each_issue(looking, lambda ctx, number: self._decide(ctx, number)[1]))

    def carry_out(self, shown: Sequence[Entry], by: str) -> Iterator[Entry]:
        """The account is retired first, so nothing starts on the lane behind this command's back."""
        self._retire_account(self._runtime)
        record_action(self._runtime, by, "retire", f"lane {self._lane.name}", "Retired.")
        accepted = {(entry.repository, entry.issue) for entry in shown if entry.step.risk}

        def act(ctx: RepoContext, number: int) -> RetirementStep | None:
            try:
                return self._act(ctx, number, by, may_risk=(ctx.repository.name, number) in accepted)
            except persist.Stale:
                raise Busy("Another run keeps changing this issue.") from None

        yield from self._each_issue(self._runtime, act)

    def _retire_account(self, runtime: Runtime) -> None:
        """In this order, since a reservation that still finds the account open would name it again."""
        account = self._lane.account
        ACCOUNTS.update(runtime.store, AccountRecord(account), partial(replace, retired=True))

        def without(stored: RepositoryRecord) -> RepositoryRecord:
            return stored.with_admission(
                accounts_in_use=tuple(each for each in stored.admission.accounts_in_use if each != account)
            )

        for repository in [
            each for each in REPOSITORIES.scan(runtime.store) if account in each.admission.accounts_in_use
        ]:
            REPOSITORIES.update(runtime.store, repository, without)

    def _each_issue(
        self, runtime: Runtime, work: Callable[[RepoContext, int], RetirementStep | None]
    ) -> Iterator[Entry]:
        """One bad issue or repository never stops the rest."""
        for name in self.repositories:
            try:
                with operating(scope.serving(runtime, name)[0], name, Report()) as ctx:
                    for number in self._concerned(ctx):
                        try:
                            step = when_free(runtime, partial(_run_step, ctx, work, number))
                        except (ServiceError, Busy) as error:
                            step = RetirementStep("wait", str(error))
                        if step:
                            yield Entry(ctx.repository.name, number, step)
            except (StoreError, QuotaSpent):
                raise
            except DispatchError as error:
                yield Entry(name, None, RetirementStep("wait", str(error)))

    def _concerned(self, ctx: RepoContext) -> list[int]:
        numbers = set()
        for record in scope.unsettled(ctx.runtime, ctx.repository.id):
            lanes = [holder.lane for holder in (record.current_attempt, record.cooldown) if holder]
            if any(lane is None or lane.account == self._lane.account for lane in lanes):
                numbers.add(record.number)
        labels = (*self._old.names, ctx.policy.dispatch_label, ctx.policy.attention_label)
        reading = _LastReading(ctx.lane(self._lane), ctx.repository, self._lists)
        for issues in ctx.github.open_issues():
            numbers |= {i.number for i in issues if i.labels.among(labels) or reading.marked(i.number)}
        return sorted(numbers)

    def _decide(self, ctx: RepoContext, number: int) -> tuple[RetirementFacts, RetirementStep | None, IssueRecord]:
        """Also returns the record as it is stored."""
        stored = persist.read(ctx.store, ctx.repository, number)
        issue = read_issue(ctx, stored)
        record = on_issue.note_issue(stored, issue, ctx.policy, ctx.runtime.new_id(), ctx.now())
        reading = _LastReading(ctx.lane(self._lane), ctx.repository, self._lists)
        sessions, others = reading.sessions(record), find_sessions(ctx, record)
        facts = RetirementFacts(
            self._lane,
            self._old,
            record,
            issue,
            sessions,
            self._pull_requests(ctx.github, ctx.repository.names, record, sessions),
            ctx.lane(self._lane).capabilities.cancel,
            reading.problem(),
            tuple(others.marked),
            next(iter(others.doubts.values()), None),
            self._trigger_approves(ctx.github, ctx.policy, issue),
        )
        return facts, on_retire.decide(facts, ctx.policy, ctx.now()), stored

    def _pull_requests(
        self, github: GitHubReader, names: tuple[str, ...], record: IssueRecord, sessions: Sequence[Session]
    ) -> tuple[PullRequest, ...]:
        urls = [pull.url for pull in (record.current_attempt.pull_requests if record.current_attempt else ())]
        urls += (url for session in sessions for url in session.pull_request_urls)
        pulls = [github.pull_request(url, names) for url in dict.fromkeys(urls)]
        pulls += (pull for session in sessions if session.branch for pull in github.pull_requests_from(session.branch))
        return tuple({pull.url: pull for pull in pulls if pull}.values())

    def _trigger_approves(self, github: GitHubReader, policy: Policy, issue: Issue | None) -> bool:
        """The label that we add counts as an approval, so the one that it replaces must pass for one too."""
        if issue is None or self._old.trigger not in issue.labels:
            return False
        policy = policy.model_copy(update={"queue_label": self._old.trigger})
        people = {who.login for who in approval.people_involved(issue, policy) if not who.bot and who != GHOST}
        rights = {login: github.rights(login) for login in sorted(people)}
        return isinstance(approval.approver(replace(issue, rights=rights), policy), Actor)

    def _act(self, ctx: RepoContext, number: int, by: str, *, may_risk: bool) -> RetirementStep | None:
        facts, step, stored = self._decide(ctx, number)
        cancelled = step.cancel if step else ()
        if step and cancelled:
            if step.outcome == "queue":
                self._hold(ctx, stored, facts)
            self._cancel(ctx.lane(self._lane), ctx.address, cancelled)
            facts, after, stored = self._decide(ctx, number)  # It may have delivered in its last moments.
            step = after or replace(step, cancel=())
        if step is None:
            return None
        if step.cancel:
            step = RetirementStep("wait", "Its session was told to stop, and has not yet.")
        elif step.risk and not may_risk:
            step = RetirementStep("wait", f"The plan did not show this risk. {step.risk}")
        if step.outcome == "wait":
            if facts.record.current_attempt is None and facts.record.open:
                self._hold(ctx, stored, facts)
            return step
        persist.commit(ctx, stored, on_retire.settled(facts, step, ctx.runtime.new_id(), ctx.now()))
        if step.outcome != "queue":
            sync_issue(ctx, number, follow=step.outcome != "keep")  # Shows the new state label before an old one goes.
        self._map_labels(ctx, number, step)
        if step.outcome == "queue":
            persist.change(ctx, number, lambda record: on_retire.released(record, self._lane, by, ctx.now()))
        standing = sync_issue(ctx, number).record.why.message
        return replace(step, message=standing, cancel=cancelled)

    def _hold(self, ctx: RepoContext, stored: IssueRecord, facts: RetirementFacts) -> None:
        persist.commit(ctx, stored, on_retire.held(facts, ctx.runtime.new_id(), ctx.now()))

    def _cancel(self, lane: Lane, address: Repository, session_ids: Sequence[str]) -> None:
        clock = self._runtime.clock
        give_up = clock.now() + STOPPING_TIME
        for session_id in session_ids:
            lane.cancel(address, session_id)
        for session_id in session_ids:
            while (session := lane.get(address, session_id)) and session.holds_slot and clock.now() < give_up:
                clock.sleep(POLL_SECONDS)

    def _map_labels(self, ctx: RepoContext, number: int, step: RetirementStep) -> None:
        if step.add:
            ctx.writer.add_labels(number, step.add)
        # An edit between our read and our label would otherwise pass for approved.
        approving = ctx.policy.queue_label in step.add
        if approving and not self._trigger_approves(ctx.github, ctx.policy, ctx.github.read_issue(number).issue):
            ctx.writer.remove_label(number, ctx.policy.queue_label)
        for name in step.remove:
            ctx.writer.remove_label(number, name)


def _run_step(
    ctx: RepoContext, work: Callable[[RepoContext, int], RetirementStep | None], number: int
) -> RetirementStep | None:
    return ctx.run(lambda ctx: work(ctx, number))
