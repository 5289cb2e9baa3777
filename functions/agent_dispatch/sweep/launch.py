"""What a start and a round share: taking a lane's slot, sending once, and recording what came of it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial

from agent_dispatch.base.errors import DispatchError
from agent_dispatch.controller import persist
from agent_dispatch.controller.capacity import lane_usage
from agent_dispatch.controller.context import RepoContext
from agent_dispatch.controller.events import provider_words
from agent_dispatch.controller.spending import repository_gate
from agent_dispatch.controller.sync import publish
from agent_dispatch.core.admission import gates
from agent_dispatch.core.admission.result import AdmissionResult
from agent_dispatch.core.attempt import on_start
from agent_dispatch.core.attempt.record import LaneRef
from agent_dispatch.core.issue import eligibility
from agent_dispatch.core.issue.observed import Issue
from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.issue.snapshots import IssueSnapshot
from agent_dispatch.core.lane import health
from agent_dispatch.core.lane.record import AccountRecord, Health, SessionRecord
from agent_dispatch.core.model.repository_record import RepositoryRecord
from agent_dispatch.core.plan.rules import purpose_on
from agent_dispatch.core.policy.dispatch import LanePolicy
from agent_dispatch.core.reasons import Condition, Reason
from agent_dispatch.core.session.marker import Marker
from agent_dispatch.core.session.observed import Session
from agent_dispatch.core.spend.record import LaunchKind
from agent_dispatch.core.text.sanitize import visible_line
from agent_dispatch.lanes.errors import Backpressure, BadKey, NoScreenshots, NotConnected, Outdated, Refusal
from agent_dispatch.lanes.port import Work
from agent_dispatch.store import queries
from agent_dispatch.store.port import Transaction
from agent_dispatch.store.tables import ACCOUNTS, REPOSITORIES, SESSIONS
from agent_dispatch.sweep.briefing import Briefing
from agent_dispatch.transport.client import NotSent

#: The title is only a caption. The prompt holds it whole.
_TITLE_CHARACTERS = 80
_REFUSALS = {
    Backpressure: Reason.BACKPRESSURE,
    BadKey: Reason.LANE_BAD_KEY,
    NotConnected: Reason.LANE_NOT_CONNECTED,
    Outdated: Reason.WORKFLOW_OUTDATED,
}
Healths = tuple[Health, Health]
Step = Callable[[IssueRecord], IssueRecord]


@dataclass(frozen=True)
class Outcome:
    """What a create, or the failure to send one, does to the issue's record and to the lane's two healths."""

    step: Step
    judge: Callable[[Health, Health], Healths] = lambda account, here: (account, here)
    session: SessionRecord | None = None
    #: Create was sent and not refused.
    started: bool = False
    #: The lane must get no further create in this run, though it is not paused.
    closes: Condition | None = None


class Launch(ABC):
    """No call is made in a transaction. The hooks give each outcome's change to the issue's record."""

    _kind = LaunchKind.START

    def __init__(self, ctx: RepoContext, fresh: IssueSnapshot, lane: LanePolicy, attempt_id: str) -> None:
        assert fresh.issue is not None
        self._ctx, self._fresh, self._issue, self._policy = ctx, fresh, fresh.issue, lane
        self._lane = ctx.lane(LaneRef.of(lane))
        self._id, self._number = attempt_id, fresh.issue.number
        self._marker = Marker(ctx.repository.name, self._number, attempt_id)
        self._purpose = purpose_on(lane, self._lane.capabilities, fresh.record, fresh.issue)
        #: For a session that has not seen the issue.
        self._briefing: Briefing | None = None

    @abstractmethod
    def _is_reserved(self, record: IssueRecord) -> bool: ...

    @abstractmethod
    def _reserved(self, record: IssueRecord, now: datetime) -> IssueRecord: ...

    @abstractmethod
    def _send(self, send_by: datetime) -> Session: ...

    @abstractmethod
    def _arrived(self, session: SessionRecord) -> Step: ...

    @abstractmethod
    def _never_sent(self, why: Condition) -> Step: ...

    @abstractmethod
    def _refused(self, error: Refusal, why: Condition, said: str | None) -> Step: ...

    @abstractmethod
    def _unconfirmed(self, why: Condition) -> Step: ...

    def _brief(self, opening: str, rest: str = "") -> Briefing:
        self._briefing = Briefing(self._ctx, self._fresh.record, self._issue, self._lane, opening, rest)
        return self._briefing

    def _work_for(self, opening: str, prompt: str) -> Work:
        title = f"{opening} {visible_line(self._issue.title)[:_TITLE_CHARACTERS]}"
        model = self._policy.model_for(self._fresh.record.grounds.tier)
        screenshots = self._briefing.screenshots if self._briefing else ()
        return Work(self._ctx.address, self._marker, title, prompt, model, screenshots, self._purpose)

    def _take_slots(self, transaction: Transaction) -> tuple[IssueRecord, RepositoryRecord] | Condition | None:
        """The reservation, or the gate that has closed meanwhile, or None if the record has changed."""
        ctx, lane, now = self._ctx, self._policy, self._ctx.now()
        before = persist.read(transaction, ctx.repository, self._number)
        account, repository, here = self._read_health(transaction)
        if self._is_reserved(before):  # An earlier try was applied, though it reported failure.
            return before, repository
        if before.revision != self._fresh.record.revision:
            return None
        keeps_its_slot = before.holds_review and before.current_attempt
        if not keeps_its_slot:
            held = transaction.count(queries.review_holds(repository.id))
            if full := gates.review_gate(held, ctx.policy):
                return full
        why = (
            gates.health_gate(lane, account, here, now)
            or repository_gate(transaction, repository, ctx.policy, lane, now, self._kind)
            or gates.capacity_gate(lane, lane_usage(transaction, lane, ctx.policy.lanes, now, self._kind), now)
        )
        if why:
            return why
        # Every reservation writes these two, so that two which count the same free slot cannot both commit.
        probed = health.probing(account.health, lane, now)
        ACCOUNTS.put(transaction, replace(account, health=probed, last_reserved_at=now))
        lanes = repository.lanes | {account.account: health.probing(here, lane, now)}
        in_use = tuple(sorted({*repository.admission.accounts_in_use, account.account}))
        repository = replace(repository, lanes=lanes).with_admission(last_reserved_at=now, accounts_in_use=in_use)
        REPOSITORIES.put(transaction, repository)
        return persist.write(transaction, ctx.repository, before, self._reserved(before, now)), repository

    def _read_health(self, transaction: Transaction) -> tuple[AccountRecord, RepositoryRecord, Health]:
        account = ACCOUNTS.get(transaction, self._policy.account) or AccountRecord(self._policy.account)
        repository = REPOSITORIES.get(transaction, self._ctx.repository.id) or self._ctx.repository
        return account, repository, repository.lanes.get(account.account, Health())

    def _hand_over(self, reserved: IssueRecord, issue: Issue, send_by: datetime) -> AdmissionResult:
        """Sends it, once. Then records the outcome and shows it."""
        ctx, lane = self._ctx, self._policy
        outcome = self._outcome(send_by)
        record, closes = self._settle(outcome)
        if outcome.started and outcome.session is None:
            ctx.enqueue("reconcile", bucket_seconds=10)
        settled = IssueSnapshot(record, issue, self._fresh.at, reserved)
        with suppress(persist.Stale):  # Whoever changed the record shows it.
            settled = publish(ctx, settled, record)
        started = frozenset([lane.account] if outcome.started else [])
        return AdmissionResult(closed={lane.name: closes} if closes else {}, started=started, synced=(settled,))

    def _outcome(self, send_by: datetime) -> Outcome:
        ctx, lane = self._ctx, self._policy
        try:
            session = self._send_with_what_it_takes(send_by)
        except NotSent as error:
            rest = partial(health.after_refusal, lane=lane, now=ctx.now(), backpressure=True, reached=False)
            return Outcome(
                self._never_sent(Condition(Reason.NEVER_SENT, str(error))), lambda account, here: (rest(account), here)
            )
        except Refusal as error:
            return self._after_refusal(error)
        except DispatchError as error:
            message = f"The request to start it was sent, and its outcome is unknown. {error} It keeps its slot."
            self._report(why := Condition(Reason.CREATE_UNCONFIRMED, message))
            closes = Condition(Reason.LANE_UNREADABLE, f"Lane {lane.name} left a start unconfirmed. {error}")
            return Outcome(self._unconfirmed(why), started=True, closes=closes)
        seen = ctx.sessions.record_of(self._lane, replace(session, marker=self._marker))
        seen = replace(seen, repository=ctx.repository.name, repository_id=ctx.repository.id)
        return Outcome(
            self._arrived(seen),
            lambda account, here: (Health(), health.without(here, Reason.LANE_NOT_CONNECTED, Reason.WORKFLOW_OUTDATED)),
            seen,
            started=True,
        )

    def _send_with_what_it_takes(self, send_by: datetime) -> Session:
        try:
            return self._send(send_by)
        except NoScreenshots as error:
            assert self._briefing is not None
            self._briefing.drop_screenshots(str(error))
        if self._ctx.now() > send_by:
            raise NotSent("No time was left to send it without its screenshots.")
        return self._send(send_by)

    def _after_refusal(self, error: Refusal) -> Outcome:
        lane, now, reason = self._policy, self._ctx.now(), _REFUSALS.get(type(error), Reason.CREATE_REFUSED)
        why, said = Condition(reason, str(error)), provider_words(error.said, 1000)

        def judge(account: Health, here: Health) -> Healths:
            if self._spares_the_lane(reason):
                return account, here
            if reason is Reason.LANE_NOT_CONNECTED or reason is Reason.WORKFLOW_OUTDATED:
                return account, health.misconfigured(here, why, lane, now)
            if reason is Reason.LANE_BAD_KEY:
                return health.misconfigured(account, why, lane, now), here
            return health.after_refusal(account, lane, now, backpressure=reason is Reason.BACKPRESSURE), here

        if reason is not Reason.BACKPRESSURE:
            self._report(why, said)
        return Outcome(self._refused(error, why, said), judge)

    def _spares_the_lane(self, reason: Reason) -> bool:
        """Whether such a refusal says nothing about the lane's other work."""
        return False

    def _report(self, why: Condition, said: str | None = None) -> None:
        self._ctx.emit("error", why, issue=self._number, attempt=self._id, lane=self._policy.name, said=said)

    def _kept(self, session: SessionRecord, known: SessionRecord | None) -> SessionRecord:
        """A listing may have shown the session already, and even its end."""
        return replace(session, live=known.live, unknown=known.unknown_fields) if known else session

    def _settle(self, outcome: Outcome) -> tuple[IssueRecord, Condition | None]:
        """Records an outcome, and says why it closes the lane, if it does. It needs no lease and is never refused."""
        ctx, key, session = self._ctx, self._policy.account, outcome.session

        def work(transaction: Transaction) -> tuple[IssueRecord, IssueRecord, Healths, Healths, RepositoryRecord]:
            before = persist.read(transaction, ctx.repository, self._number)
            account, repository, here = self._read_health(transaction)
            known = SESSIONS.get(transaction, key, session.id) if session else None
            was, now = (account.health, here), outcome.judge(account.health, here)
            if now[0] != was[0]:
                ACCOUNTS.put(transaction, replace(account, health=now[0]))
            if now[1] != was[1]:
                repository = replace(repository, lanes=repository.lanes | {key: now[1]})
                REPOSITORIES.put(transaction, repository)
            if session:
                SESSIONS.put(transaction, self._kept(session, known))
            after = outcome.step(before)
            if outcome.started and self._briefing:
                after = on_start.with_left_out(after, self._id, self._briefing.left_out)
            if after.attempt != before.attempt:
                routing = ctx.runtime.policies.routing
                after, _ = eligibility.reassess(after, self._issue, routing, repository, ctx.policy, ctx.now())
            return before, persist.write(transaction, ctx.repository, before, after), was, now, repository

        before, record, was, now, ctx.repository = ctx.store.transaction(work)
        persist.announce(ctx, before, record)
        closes = outcome.closes
        for old, new in zip(was, now, strict=True):
            persist.announce_pauses(ctx, {key: old}, {key: new})
            closes = new.pause if new.pause and new.pause != old.pause else closes
        return record, closes
