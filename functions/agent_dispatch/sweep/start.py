"""One start: reserve, add the dispatch label, commit `starting`, create, record. No call is made in a transaction."""

from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from agent_dispatch.base.errors import DispatchError, ServiceError
from agent_dispatch.controller import persist
from agent_dispatch.controller.context import RepoContext
from agent_dispatch.controller.sync import sync_issue
from agent_dispatch.core.admission import gates
from agent_dispatch.core.admission.result import AdmissionResult
from agent_dispatch.core.attempt import on_start
from agent_dispatch.core.issue import eligibility, notices
from agent_dispatch.core.issue.backoff import set_back
from agent_dispatch.core.issue.observed import Issue
from agent_dispatch.core.issue.record import START, Backoff, IssueRecord
from agent_dispatch.core.issue.snapshots import IssueSnapshot
from agent_dispatch.core.lane.record import SessionRecord
from agent_dispatch.core.model.repository_record import WHOLE_QUEUE
from agent_dispatch.core.plan.rules import cannot_plan
from agent_dispatch.core.policy.dispatch import LanePolicy
from agent_dispatch.core.reasons import Condition, Reason
from agent_dispatch.core.render.labels import people_labels
from agent_dispatch.core.session.observed import Session
from agent_dispatch.core.text.sanitize import WITHHELD, visible_text
from agent_dispatch.github.api import GitHubError
from agent_dispatch.lanes import launch
from agent_dispatch.lanes.errors import Refusal
from agent_dispatch.lanes.port import Lane
from agent_dispatch.sweep.launch import Launch, Outcome, Step

_INTERRUPTED = Condition(Reason.SWEEP_LIMIT, "The last start was interrupted. The next sweep tries again.")


def too_long(issue: Issue, lane: Lane, prompt: str) -> Condition | None:
    if visible_text(issue.body) == WITHHELD:
        return Condition(Reason.PROMPT_TOO_LONG, "Its Markdown is too intricate to check for hidden text. Simplify it.")
    if excess := lane.capabilities.excess(prompt):
        length, limit, unit = excess
        message = f"Its prompt has {length:,} {unit} and lane {lane.policy.name} takes {limit:,}."
        return Condition(Reason.PROMPT_TOO_LONG, f"{message} Shorten or split it.")
    return None


class Start(Launch):
    def __init__(self, ctx: RepoContext, fresh: IssueSnapshot, lane: LanePolicy) -> None:
        super().__init__(ctx, fresh, lane, ctx.runtime.new_id())
        self._start_briefing = self._brief(str(self._marker))
        self._contact: str | None = None

    def run(self) -> tuple[Condition | None, AdmissionResult]:
        """Also returns why the lane did not take the issue, if another lane still might."""
        ctx, lane = self._ctx, self._policy
        if why := cannot_plan(lane, self._lane.capabilities, self._purpose):
            return why, AdmissionResult()
        if why := too_long(self._issue, self._lane, self._start_briefing.prompt):
            return why, AdmissionResult()
        self._contact = self._find_contact()
        ctx.lease.hold()
        taken = ctx.store.transaction(self._take_slots)
        if taken is None:
            return None, AdmissionResult(again=True)
        if isinstance(taken, Condition) and taken.reason is Reason.REVIEW_FULL:
            return None, AdmissionResult(waits={WHOLE_QUEUE: taken})
        if isinstance(taken, Condition):
            return taken, AdmissionResult(closed={lane.name: taken})
        reserved, ctx.repository = taken
        try:
            ctx.writer.add_labels(self._number, [ctx.policy.dispatch_label])
        except DispatchError as error:
            return None, self._unlabelled(reserved, error)
        return None, AdmissionResult(used=frozenset([lane.account]), sent=1, starts=1) | self._carry_out(reserved)

    def _find_contact(self) -> str | None:
        """A person who can hear of an issue that a bot approved: one of `approvers`, or else an administrator."""
        ctx = self._ctx
        if notices.owner(self._fresh.record, self._issue, ctx.policy):
            return self._fresh.record.grounds.contact
        people = [name for name in ctx.policy.approvers or () if "/" not in name]
        with suppress(ServiceError):  # The start matters more.
            people = people or ctx.github.administrators()
        return next(iter(people), None)

    def _carry_out(self, reserved: IssueRecord) -> AdmissionResult:
        ctx, lane, label = self._ctx, self._policy, self._ctx.policy.dispatch_label
        try:
            ctx.set_back(START, None)
            launch.prepare(self._lane, ctx.address)
            self._start_briefing.fetch_screenshots()
            send_by = ctx.now() + on_start.CREATE_WINDOW
            record = persist.change(ctx, self._number, lambda record: on_start.begin(record, self._id, ctx.now()))
        except DispatchError as error:
            return self._interrupted(reserved, error) | AdmissionResult(closed={lane.name: _INTERRUPTED})
        if not on_start.may_create(record, self._id, send_by, ctx.now()):
            return self._give_up(reserved)
        return self._hand_over(reserved, replace(self._issue, labels=self._issue.labels.changed([label], [])), send_by)

    def _unlabelled(self, reserved: IssueRecord, error: DispatchError) -> AdmissionResult:
        """A refusal stops only what it belongs to: this issue, or the repository."""
        ctx, permanent = self._ctx, isinstance(error, ServiceError) and error.permanent
        if isinstance(error, GitHubError) and error.spans_repository:
            ctx.set_back(START, error)
            why = gates.write_gate(ctx.repository, ctx.now())
            return self._interrupted(reserved, error) | AdmissionResult(waits={WHOLE_QUEUE: why} if why else {})
        digest, earlier = eligibility.start_digest(self._issue.labels, ctx.policy), reserved.backoffs.get(START)
        backoff = set_back(earlier, digest, str(error), ctx.now(), permanent=permanent, at_once=not permanent)
        given_up = self._interrupted(reserved, error, backoff if isinstance(error, ServiceError) else None)
        return given_up if permanent else given_up | AdmissionResult(closed={self._policy.name: _INTERRUPTED}, sent=1)

    def _interrupted(
        self, reserved: IssueRecord, error: DispatchError, backoff: Backoff | None = None
    ) -> AdmissionResult:
        given_up = AdmissionResult()
        with suppress(DispatchError):  # Otherwise the reservation expires.
            given_up = self._give_up(reserved, backoff)
        if not isinstance(error, ServiceError):
            raise error
        self._ctx.emit_error(error, self._number)
        return given_up

    def _give_up(self, reserved: IssueRecord, backoff: Backoff | None = None) -> AdmissionResult:
        ctx = self._ctx

        def step(record: IssueRecord) -> IssueRecord:
            record = on_start.never_sent(record, self._id, on_start.INTERRUPTED, ctx.now())
            return record.with_backoff(START, backoff) if backoff else record

        self._settle(Outcome(step))
        with ctx.isolate_errors(self._number):
            return AdmissionResult(synced=(replace(sync_issue(ctx, self._number), before=reserved),))
        return AdmissionResult()

    def _is_reserved(self, record: IssueRecord) -> bool:
        return record.attempt is not None and record.attempt.id == self._id

    def _reserved(self, record: IssueRecord, now: datetime) -> IssueRecord:
        follow_up = self._ctx.policy.follow_up_on(self._policy) is not None
        labels, model = people_labels(self._issue.labels, self._ctx.policy), self._policy.model_for(record.grounds.tier)
        record = record.with_grounds(purpose=self._purpose, contact=self._contact, labels=labels, model=model or "")
        return on_start.reserve(
            record, self._id, self._policy, now, follow_up=follow_up, assignees=self._issue.assignees
        )

    def _send(self, send_by: datetime) -> Session:
        return launch.create(self._lane, self._work_for(str(self._marker), self._start_briefing.prompt), send_by)

    def _arrived(self, session: SessionRecord) -> Step:
        return lambda record: on_start.created(record, self._id, session, self._ctx.now())

    def _never_sent(self, why: Condition) -> Step:
        return lambda record: on_start.never_sent(record, self._id, why, self._ctx.now())

    def _refused(self, error: Refusal, why: Condition, said: str | None) -> Step:
        if why.reason is Reason.WORKFLOW_OUTDATED:  # No run was made, so the issue need not cool down.
            return self._never_sent(why)
        return lambda record: on_start.refused(record, self._id, self._policy, why, said, self._ctx.now())

    def _unconfirmed(self, why: Condition) -> Step:
        return lambda record: on_start.unconfirmed(record, self._id, why, self._ctx.now())
