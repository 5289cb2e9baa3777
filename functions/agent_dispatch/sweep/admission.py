"""Carries out the plan of `core/admission/plan.py`, step by step. It decides nothing."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any

from agent_dispatch.base.errors import ServiceError
from agent_dispatch.controller import persist
from agent_dispatch.controller.capacity import is_watcher, lane_usage, line
from agent_dispatch.controller.context import RepoContext
from agent_dispatch.controller.observe import marked_sessions
from agent_dispatch.controller.spending import repository_gate
from agent_dispatch.controller.sync import publish, sync_issue, try_sync
from agent_dispatch.core.admission import steps
from agent_dispatch.core.admission.plan import Sweep, plan
from agent_dispatch.core.admission.result import AdmissionResult
from agent_dispatch.core.admission.steps import RecordUnreadable, Step, StepFailed
from agent_dispatch.core.attempt import on_start
from agent_dispatch.core.attempt.record import LaneRef
from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.issue.snapshots import IssueSnapshot
from agent_dispatch.core.lane.record import AccountRecord, Health
from agent_dispatch.core.policy.dispatch import LanePolicy
from agent_dispatch.core.pull_request import on_round
from agent_dispatch.core.reasons import Condition
from agent_dispatch.core.state_table import IllegalTransition
from agent_dispatch.github.client import identify
from agent_dispatch.store import queries
from agent_dispatch.store.tables import ACCOUNTS, ISSUES, Unreadable, read_pauses
from agent_dispatch.sweep import lane_probe
from agent_dispatch.sweep.round_start import RoundStart
from agent_dispatch.sweep.start import Start


def admit(
    ctx: RepoContext,
    first: int | None,
    synced: Sequence[IssueSnapshot],
    rounds: Sequence[IssueRecord],
    *,
    whole_queue: bool,
    run_lane: LanePolicy | None = None,
) -> AdmissionResult:
    """Sends the rounds that are due. Then considers the issues just found in the queue, or all that are in it."""
    planning = plan(
        Sweep(
            repository=ctx.repository,
            policy=ctx.policy,
            config_fault=ctx.repo_config_fault,
            attended=ctx.attended,
            deadline=ctx.deadline,
            first=first,
            synced=synced,
            rounds=rounds,
            whole_queue=whole_queue,
            run_lane=run_lane,
        )
    )
    try:
        step = next(planning)
        while True:
            try:
                answer = _carry_out(ctx, step)
            except (ServiceError, IllegalTransition) as error:
                failure = RecordUnreadable if isinstance(error, Unreadable) else StepFailed
                step = planning.throw(failure(error))
            else:
                step = planning.send(answer)
    except StopIteration as finished:
        result: AdmissionResult = finished.value
        return result
    except StepFailed as uncaught:
        raise uncaught.cause from None


def _carry_out(ctx: RepoContext, step: Step[Any]) -> object:
    store, repository = ctx.store, ctx.repository
    match step:
        case steps.ReadClock():
            return ctx.now()
        case steps.ReadQueue(queues, after, limit):
            after = queries.FIRST if after is None else after
            return ISSUES.readable(store, queries.queued(repository.id, list(queues), after, limit))
        case steps.ReadPauses():
            return read_pauses(store, ctx.now())
        case steps.CountReviewSlots():
            return store.count(queries.review_holds(repository.id))
        case steps.ReadCi():
            return ctx.github.ci_load({lane.workflow for lane in ctx.policy.lanes if lane.workflow})
        case steps.ReadHealth(lane):
            account = ACCOUNTS.get(store, lane.account) or AccountRecord(lane.account)
            return account, repository.lanes.get(lane.account, Health())
        case steps.ReadRepositoryLimits(lane, kind):
            return repository_gate(store, repository, ctx.policy, lane, ctx.now(), kind)
        case steps.ProbeLane(lane, check):
            return lane_probe.probe(ctx, lane, check=check)
        case steps.ReadUsage(lane, kind):
            return lane_usage(store, lane, ctx.policy.lanes, ctx.now(), kind)
        case steps.IsWatcher(lane):
            return is_watcher(store, repository.id, ctx.now(), lane.account)
        case steps.RecheckSessions(lane, occupied, quiet_for):
            return _recheck_sessions(ctx, lane, occupied, quiet_for)
        case steps.ReadLine(lane, length):
            return line(store, repository.id, ctx.now(), lane.account, length)
        case steps.FindUnlistedLane():
            return lane_probe.find_unlisted(ctx)
        case steps.HasUnknownSession(record):
            return any(each.reference not in record.sessions.known for each in marked_sessions(ctx, record.number))
        case steps.Sync(number):
            return sync_issue(ctx, number, follow=True)
        case steps.TrySync(record, follow):
            return next(iter(try_sync(ctx, record, follow=follow)), None)
        case steps.StartIssue(snapshot, lane):
            _know_default_branch(ctx, snapshot)
            ctx.require_same_policy()
            return Start(ctx, snapshot, lane).run()
        case steps.SendRound(snapshot, lane):
            ctx.require_same_policy()
            return RoundStart(ctx, snapshot, lane).run()
        case steps.FlagUnstartable(snapshot, why):
            return _flag(ctx, snapshot, why)
        case steps.RecordProbe(account, probe):
            lane_probe.record(ctx, account, probe)
        case steps.Sleep(duration):
            ctx.runtime.clock.sleep(duration.total_seconds())
        case steps.ScheduleSweep(at):
            ctx.enqueue("sweep", at=at)
        case steps.HoldRound(number, why):
            persist.change(ctx, number, lambda record: on_round.held(record, why))
            sync_issue(ctx, number, follow=True)
        case steps.ReportWait(number, why):
            ctx.emit("waiting", why, issue=number)
        case steps.ReportFault(why, name, said):
            ctx.emit("error", why, lane=name, said=said)
        case steps.ReportFailure(failure, number):
            ctx.emit_error(failure.cause, number)
        case _:
            raise NotImplementedError(step)
    return None


def _recheck_sessions(ctx: RepoContext, lane: LanePolicy, occupied: int, quiet_for: timedelta | None) -> bool:
    rechecked = ctx.sessions.recheck_unlisted(ctx.lane(LaneRef.of(lane)), occupied, quiet_for)
    while ctx.sessions.slots_free_at:
        ctx.enqueue("sweep", at=ctx.sessions.slots_free_at.pop())
    return rechecked


def _know_default_branch(ctx: RepoContext, snapshot: IssueSnapshot) -> None:
    """The read of an issue shows it too, but only to credentials that may read the repository's contents."""
    if snapshot.issue and not snapshot.issue.shows_default_branch:
        branch = identify(ctx.runtime.github, ctx.repository.name)[0].default_branch
        ctx.update_repository(lambda repository: replace(repository, default_branch=branch))


def _flag(ctx: RepoContext, snapshot: IssueSnapshot, why: Condition) -> AdmissionResult:
    flagged = on_start.unstartable(snapshot.record, ctx.runtime.new_id(), why, ctx.now())
    try:
        return AdmissionResult(synced=(publish(ctx, snapshot, flagged),))
    except persist.Stale:
        return AdmissionResult(again=True)
