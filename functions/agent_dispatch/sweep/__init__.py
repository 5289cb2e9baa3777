"""Refreshes the snapshot, routes, admits and starts."""

from dataclasses import replace
from datetime import datetime

from agent_dispatch.base.logs import emit
from agent_dispatch.bootstrap.runtime import Runtime
from agent_dispatch.controller import heartbeat, incidents, repo_config
from agent_dispatch.controller.capacity import call_next
from agent_dispatch.controller.context import RepoContext, run_steps
from agent_dispatch.controller.events import Report
from agent_dispatch.core.admission.result import AdmissionResult
from agent_dispatch.core.issue.backoff import must_wait
from agent_dispatch.core.issue.record import READ
from agent_dispatch.core.issue.snapshots import IssueSnapshot, freed_lanes, made_room, queued
from agent_dispatch.core.model.repository_record import RepositoryRecord
from agent_dispatch.core.reasons import Condition, Reason
from agent_dispatch.queue.request import Job, Request
from agent_dispatch.store import queries
from agent_dispatch.store.port import Store
from agent_dispatch.store.tables import ISSUES
from agent_dispatch.sweep import listing, maintenance, requeue
from agent_dispatch.sweep.acknowledge import acknowledge
from agent_dispatch.sweep.admission import admit
from agent_dispatch.sweep.backlog import Backlog, follow_linked
from agent_dispatch.sweep.fan_out import fan_out, is_still_settled, unretried_in_outage


def handle(runtime: Runtime, request: Request, report: Report) -> None:
    if request.repository is None:
        return fan_out(runtime, request)
    only_rounds = request.job == Job.SEND_ROUNDS and not request.fill_capacity
    reported_before = len(report.events)
    with unretried_in_outage(runtime, request), incidents.reporting_failure(runtime, "sweep", request.repository):
        run_steps(runtime, "sweep", request, report, _send_rounds if only_rounds else lambda ctx: _sweep(ctx, request))
    if any(event.reason is Reason.OTHER_DISPATCHER for event in report.events):  # It has not stopped.
        heartbeat.swept(runtime, request.repository.lower(), scheduled=request.scheduled, recovered=False)
    for last in report.events[reported_before:][-1:]:
        if last.reason in (Reason.GITHUB_QUOTA, Reason.RECORD_UNREADABLE):  # These end a run without an error.
            heartbeat.sweep_failed(runtime, Condition(Reason(last.reason), last.message))
    return None


def _sweep(ctx: RepoContext, request: Request) -> None:
    listing_backoff = ctx.repository.backoffs.get(READ)
    if request.fill_capacity and not ctx.attended and must_wait(listing_backoff, "", ctx.now()):
        return
    policy_changed = maintenance.notice_policy(ctx, request.bootstrap_labels)
    if policy_changed:
        request = replace(request, fill_capacity=True)
    changes = listing.refresh(ctx, everything=policy_changed)
    backlog = Backlog(ctx, changes.marked, bulk=request.fill_capacity)
    synced = _sync_and_admit(ctx, request, changes, backlog)
    # Nothing below holds up a start.
    if request.fill_capacity or request.bootstrap_labels:
        maintenance.create_missing_labels(ctx, backlog.ration)
    if request.fill_capacity:
        maintenance.daily_passes(ctx, begun_earlier=not policy_changed)
    synced += backlog.sync_rest(queued(synced).keys())
    acknowledge(ctx, synced, backlog.ration.take_write)
    incidents.review(ctx)
    heartbeat.swept(ctx.runtime, ctx.served_as, scheduled=request.scheduled, recovered=listing_backoff is not None)
    incidents.watch_reconciliation(ctx.runtime)
    _log_heartbeat(ctx.repository, ctx.now())


def _sync_and_admit(
    ctx: RepoContext, request: Request, changes: listing.Changes, backlog: Backlog
) -> list[IssueSnapshot]:
    first, fill = request.issue_number, request.fill_capacity
    settled = is_still_settled(ctx.repository.scan, request.settled_at)
    synced = backlog.sync_listed(changes.unsaved, first)
    at_hand = {**changes.marked, **{each.record.number: each.record for each in synced}}
    closed = ISSUES.readable(ctx.store, queries.with_closed_pull(ctx.repository.id)) if changes.unlinked else []
    at_hand = {record.number: record for record in closed} | at_hand
    synced += follow_linked(ctx, changes.linked | {record.number for record in closed}, at_hand)
    idle = fill and first is None and _is_idle(ctx.store, ctx.repository.id, changes, synced, settled=settled)
    if not idle:
        synced += backlog.sync_pressing(first, recheck=fill or changes.closures)
    if fill:
        repo_config.refresh_if_holding_queue(ctx)
    whole_queue = fill or made_room(synced)
    result = AdmissionResult(synced=tuple(synced))
    if not idle:
        result |= admit(ctx, first, synced, backlog.due_rounds(synced), whole_queue=whole_queue)
    _conclude(ctx, result, whole_queue=whole_queue)
    return list(result.synced)


def _send_rounds(ctx: RepoContext) -> None:
    """A round reads its own issue afresh, so it needs no listing."""
    result = admit(ctx, None, [], Backlog(ctx, {}, bulk=False).stored_rounds(), whole_queue=False)
    _conclude(ctx, result, whole_queue=False)
    if made_room(result.synced):
        ctx.enqueue("sweep")
    incidents.review(ctx)


def _conclude(ctx: RepoContext, result: AdmissionResult, *, whole_queue: bool) -> None:
    """Stores why work waits, and calls the repositories that are next in line for any room that is left."""
    turns_given_up = requeue.conclude(ctx, result, whole_queue=whole_queue)
    call_next(ctx, freed_lanes(result.synced) | result.offered | turns_given_up)


def _is_idle(
    store: Store, repository_id: int, changes: listing.Changes, synced: list[IssueSnapshot], *, settled: bool
) -> bool:
    """No issue is queued or owed a look."""
    if changes.marked:
        return False
    if changes.unsaved and changes.unsaved.issue and not synced:  # Its sync has failed.
        return False
    if any(each.record.todo or each.record.queue for each in synced):
        return False
    return settled or not store.count(queries.any_outstanding(repository_id))


def _log_heartbeat(repository: RepositoryRecord, now: datetime) -> None:
    since, waits = repository.admission.waiting_since, list(repository.admission.waits.values())
    emit(
        "heartbeat",
        "Swept.",
        repository=repository.name,
        reason=waits[0].reason if waits else None,
        waiting_minutes=round((now - since).total_seconds() / 60) if since else 0,
    )
