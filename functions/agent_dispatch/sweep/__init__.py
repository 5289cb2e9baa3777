"""Refreshes the snapshot, routes, admits and starts."""

from agent_dispatch.base.logs import emit
from agent_dispatch.bootstrap.runtime import Runtime
from agent_dispatch.controller import heartbeat, incidents, repo_config
from agent_dispatch.controller.capacity import call_next
from agent_dispatch.controller.context import RepoContext, run_steps
from agent_dispatch.controller.events import Report
from agent_dispatch.controller.snapshots import IssueSnapshot, freed_lanes, made_room, queued
from agent_dispatch.core.issue.backoff import must_wait
from agent_dispatch.core.issue.record import READ
from agent_dispatch.core.policy.overrides import can_hold_queue
from agent_dispatch.queue.request import Request
from agent_dispatch.store import queries
from agent_dispatch.sweep import listing, maintenance, requeue
from agent_dispatch.sweep.acknowledge import acknowledge
from agent_dispatch.sweep.admission import admit
from agent_dispatch.sweep.backlog import Backlog, follow_linked
from agent_dispatch.sweep.fan_out import fan_out, is_still_settled
from agent_dispatch.sweep.requeue import AdmissionResult


def handle(runtime: Runtime, request: Request, report: Report) -> None:
    if request.repository is None:
        return fan_out(runtime, request)
    only_rounds = request.depth == "review" and not request.fill_capacity
    with incidents.reporting_failure(runtime, "sweep", request.repository):
        run_steps(runtime, "sweep", request, report, _send_rounds if only_rounds else lambda ctx: _sweep(ctx, request))
    return None


def _sweep(ctx: RepoContext, request: Request, *, again: bool = False) -> None:
    first, was_unreadable = request.issue_number, READ in ctx.repository.setbacks
    if request.fill_capacity and not ctx.attended and must_wait(ctx.repository.setbacks.get(READ), "", ctx.now()):
        return None
    policy_changed = maintenance.notice_policy(ctx, request.bootstrap_labels)
    fill = request.fill_capacity or policy_changed
    changes = listing.refresh(ctx, everything=policy_changed)
    settled = is_still_settled(ctx, request.settled_at)
    backlog = Backlog(ctx, changes.marked, bulk=fill)
    woken = backlog.sync_listed(changes.unsaved, first)
    woken += follow_linked(ctx, changes.linked, {**changes.marked, **{x.record.number: x.record for x in woken}})
    idle = fill and first is None and _is_idle(ctx, changes, woken, settled=settled)
    synced = woken if idle else woken + backlog.sync_pressing(first, recheck=fill or changes.closures)
    could_be_held = ctx.repo_config_fault or can_hold_queue(ctx.repository.own_file)
    if fill and ctx.repository.waits and could_be_held and not ctx.own_file_sought:
        repo_config.refresh(ctx)  # A closed gate reads no issue, which is how a change is usually found.
    if ctx.own_file_sought and ctx.fingerprint != ctx.repository.fingerprint and not again:
        call_next(ctx, freed_lanes(synced))
        return _sweep(ctx, request, again=True)
    whole_queue = fill or made_room(synced)
    rounds = backlog.due_rounds(synced)
    admitted = AdmissionResult() if idle else admit(ctx, first, synced, rounds, whole_queue=whole_queue)
    turns_given_up = requeue.conclude(ctx, admitted, whole_queue=whole_queue)
    synced += admitted.synced
    call_next(ctx, freed_lanes(synced) | admitted.offered | turns_given_up)
    # Nothing below holds up a start.
    maintenance.create_missing_labels(ctx, due=fill or request.bootstrap_labels)
    if fill:
        maintenance.daily_passes(ctx, begun_earlier=not policy_changed)
    synced += backlog.sync_rest(queued(synced).keys())
    acknowledge(ctx, synced, backlog.take_write)
    incidents.review(ctx)
    heartbeat.swept(ctx.runtime, ctx.served_as, scheduled=request.scheduled, recovered=was_unreadable)
    return _log_heartbeat(ctx)


def _send_rounds(ctx: RepoContext) -> None:
    """A round reads its own issue afresh, so it needs no listing."""
    admitted = admit(ctx, None, [], Backlog(ctx, {}, bulk=False).stored_rounds(), whole_queue=False)
    turns_given_up = requeue.conclude(ctx, admitted, whole_queue=False)
    call_next(ctx, freed_lanes(admitted.synced) | admitted.offered | turns_given_up)
    if made_room(admitted.synced):
        ctx.enqueue("sweep")
    incidents.review(ctx)


def _is_idle(ctx: RepoContext, changes: listing.Changes, synced: list[IssueSnapshot], *, settled: bool) -> bool:
    unsynced = changes.unsaved and changes.unsaved.issue and not synced
    if changes.marked or unsynced or any(each.record.todo or each.record.queue for each in synced):
        return False
    return settled or not ctx.store.count(queries.any_outstanding(ctx.repository.id))


def _log_heartbeat(ctx: RepoContext) -> None:
    since, waits = ctx.repository.waiting_since, list(ctx.repository.waits.values())
    emit(
        "heartbeat",
        "Swept.",
        repository=ctx.repository.name,
        reason=waits[0].reason if waits else None,
        waiting_minutes=round((ctx.now() - since).total_seconds() / 60) if since else 0,
    )
