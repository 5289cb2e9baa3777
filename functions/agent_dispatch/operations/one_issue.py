"""The steps of `run`: the sync and the admission of a sweep, for one issue and with no listing."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import TypeVar

from agent_dispatch.base.errors import Busy, ConfigError, DispatchError, ServiceError
from agent_dispatch.bootstrap.runtime import Runtime
from agent_dispatch.controller import persist, repo_config
from agent_dispatch.controller.context import RepoContext, operating
from agent_dispatch.controller.events import Report
from agent_dispatch.controller.lease import when_free
from agent_dispatch.controller.observe import with_rights
from agent_dispatch.controller.sync import sync_issue
from agent_dispatch.core.attempt import on_start
from agent_dispatch.core.attempt.record import LaneRef
from agent_dispatch.core.claim import issue_claims, taking
from agent_dispatch.core.claim.rules import Sign
from agent_dispatch.core.claim.taking import OutsidersText
from agent_dispatch.core.issue.approval import approval_of
from agent_dispatch.core.issue.next_start import Approval
from agent_dispatch.core.issue.observed import Actor, Issue
from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.policy.dispatch import LanePolicy
from agent_dispatch.core.reasons import Condition, Reason
from agent_dispatch.github.auth import Repository
from agent_dispatch.store import queries
from agent_dispatch.store.tables import ISSUES
from agent_dispatch.sweep.admission import admit
from agent_dispatch.sweep.briefing import Briefing

#: A dispatcher starts an issue up to 15 seconds after it has read it, and only then does its label show.
NOTICE = timedelta(seconds=20)
_MOST_TRIES = 5
T = TypeVar("T")


class NotStarted(DispatchError):
    def __init__(self, why: Condition) -> None:
        super().__init__(f"It was not started. {why.message}")
        self.why = why


@dataclass(frozen=True)
class Look:
    """The issue, before anything is written."""

    repository: Repository
    record: IssueRecord
    issue: Issue
    #: A dispatcher with another store has claimed the repository.
    is_served_elsewhere: bool

    def approval_by(self, login: str) -> Approval:
        """Of the text as it was read then, whatever has been written since."""
        return Approval(Actor(login), self.issue.read_at, shown=self.issue.exact_digest)


@dataclass(frozen=True)
class OneIssue:
    runtime: Runtime
    repository: str
    number: int
    lane: LanePolicy

    def _step(self, work: Callable[[RepoContext], T], runtime: Runtime | None = None) -> T:
        runtime = runtime or self.runtime

        def once() -> T:
            with operating(runtime, self.repository, Report()) as ctx:
                return ctx.run(work)

        return when_free(runtime, once)

    def look(self) -> Look:
        """Raises `NotStarted` if the issue is closed or is someone else's. A sync would take it over."""
        return self._step(self._look)

    def _look(self, ctx: RepoContext) -> Look:
        record, found = persist.read(ctx.store, ctx.repository, self.number), ctx.github.read_issue(self.number)
        if found.issue is None:
            raise ConfigError(self._why_no_issue(ctx))
        repo_config.notice(ctx, found.repo_config_sha, readable=found.shows_repo_config)
        issue = with_rights(ctx, found.issue, taking.people_involved(found.issue))
        if why := taking.objection(record, issue, ctx.runtime.name, ctx.policy):
            raise NotStarted(why)
        holder = Sign.read(found.claim or "").holder
        return Look(ctx.address, record, issue, is_served_elsewhere=holder not in (None, ctx.runtime.name))

    def stored(self) -> IssueRecord:
        return self._step(lambda ctx: persist.read(ctx.store, ctx.repository, self.number))

    def _why_no_issue(self, ctx: RepoContext) -> str:
        name = ctx.repository.name
        if ctx.runtime.github.get(ctx.address, f"/repos/{name}/pulls/{self.number}").ok:
            return f"{name}#{self.number} is a pull request. Give the number of an issue."
        return f"{name} has no issue {self.number}. Check the number."

    def rehearse(self, approval: Approval) -> list[OutsidersText]:
        """What the agent would be sent that no maintainer wrote. Raises `NotStarted` if it would not start."""
        try:
            return self._step(lambda ctx: self._rehearse(ctx, approval), self.runtime.rehearsal())
        except NotStarted as refusal:
            if refusal.why.reason not in (Reason.REVIEW_FULL, Reason.LANE_FULL):
                raise
        self._step(self._free_slots)
        return self._step(lambda ctx: self._rehearse(ctx, approval), self.runtime.rehearsal())

    def _rehearse(self, ctx: RepoContext, approval: Approval) -> list[OutsidersText]:
        record, issue = self._admit(ctx, approval)
        issue = with_rights(ctx, issue, taking.people_involved(issue))
        remarks = Briefing(ctx, record, issue, ctx.lane(LaneRef.of(self.lane)), "").task.remarks
        return taking.outsiders_texts(issue, remarks)

    def _free_slots(self, ctx: RepoContext) -> None:
        """With no `serve`, nothing else notices that the work of an earlier `run` is over."""
        for record in ISSUES.readable(ctx.store, queries.review_holds(ctx.repository.id)):
            if taking.begun_by_run(record) and taking.is_over(ctx.github.read_issue(record.number).issue):
                sync_issue(ctx, record.number, follow=True)

    def claim(self, look: Look) -> None:
        name = self.runtime.name
        if not issue_claims.own(look.issue, name):
            self._step(lambda ctx: ctx.writer.post_comment(self.number, issue_claims.text(name)))

    def start(self, approval: Approval) -> None:
        """Reads it again, and raises `NotStarted` unless the first claim is ours and all else is as it was."""

        def start(ctx: RepoContext) -> None:
            if not taking.begun_by_run(self._look(ctx).record):
                self._admit(ctx, approval)

        self._step(start)

    def _admit(self, ctx: RepoContext, approval: Approval) -> tuple[IssueRecord, Issue]:
        for _ in range(_MOST_TRIES):
            persist.change(ctx, self.number, lambda record: taking.approved(record, approval))
            fresh = sync_issue(ctx, self.number)
            result = admit(ctx, self.number, [fresh], (), whole_queue=False, run_lane=self.lane)
            record = persist.read(ctx.store, ctx.repository, self.number)
            if fresh.issue and taking.begun_by_run(record):
                return record, fresh.issue
            if not result.again:
                errors = (Condition(Reason.CALL_FAILING, x.message) for x in ctx.report.events if x.event == "error")
                verdict = approval_of(fresh.issue, ctx.policy, approval) if fresh.issue else record.standing
                raise NotStarted(taking.why_not_started(record, verdict, [*errors, *result.waits.values()]))
        raise Busy("Another run keeps changing this issue.")

    def withdraw_unless_started(self, approval: Approval) -> None:
        def withdraw(ctx: RepoContext) -> None:
            if taking.begun_by_run(persist.read(ctx.store, ctx.repository, self.number)):
                return
            persist.change(ctx, self.number, lambda record: taking.withdrawn(record, approval))
            issue = ctx.github.read_issue(self.number).issue
            for comment in issue_claims.own(issue, ctx.runtime.name) if issue else ():
                ctx.writer.delete_comment(comment.id)

        with suppress(ServiceError):  # The next `run` takes the claim up again.
            self._step(withdraw)

    def forget_unsent_start(self, attempt_id: str) -> None:
        """For a caller who knows that the process which was starting it is dead, and made no session."""

        def forgotten(record: IssueRecord) -> IssueRecord:
            return on_start.never_sent(record, attempt_id, on_start.INTERRUPTED, self.runtime.clock.now())

        self._step(lambda ctx: persist.change(ctx, self.number, forgotten))

    def follow(self) -> IssueRecord:
        """Syncs it, and sends a round that is due."""

        def follow(ctx: RepoContext) -> IssueRecord:
            record = sync_issue(ctx, self.number, follow=True).record
            if not record.round_is_due(ctx.now()):
                return record
            admit(ctx, None, (), [record], whole_queue=False)
            return persist.read(ctx.store, ctx.repository, self.number)

        return self._step(follow)
