"""Tells on each newly approved issue that has to wait what it waits for, and its place in the queue."""

from collections.abc import Callable, Iterable
from contextlib import suppress

from agent_dispatch.controller import persist
from agent_dispatch.controller.context import RepoContext
from agent_dispatch.controller.sync import publish
from agent_dispatch.core.issue import eligibility
from agent_dispatch.core.issue.next_start import Place
from agent_dispatch.core.issue.record import START, IssueRecord
from agent_dispatch.core.issue.snapshots import IssueSnapshot, queued
from agent_dispatch.core.model.repository_record import gate_of
from agent_dispatch.core.policy.dispatch import Policy
from agent_dispatch.store import queries
from agent_dispatch.store.port import Store


def place_in_queue(store: Store, record: IssueRecord, policy: Policy) -> tuple[int, int] | None:
    """Its place, and the queue's length."""
    if record.queue is None:
        return None
    queues = list(dict.fromkeys([*eligibility.queues(policy), record.queue]))
    length = store.count(queries.queued(record.repository_id, queues))
    return length - store.count(queries.queued(record.repository_id, queues, record.rank)), length


def acknowledge(ctx: RepoContext, synced: Iterable[IssueSnapshot], may_write: Callable[[], bool]) -> None:
    """Once for each approval: keeping every place true would cost a write for each waiting issue at each start."""
    if START in ctx.repository.backoffs:  # GitHub refuses every write there.
        return
    waits = ctx.repository.admission.waits
    for snapshot in sorted(queued(list(synced)).values(), key=lambda each: each.record.rank):
        record = snapshot.record
        gate = gate_of(waits, record.queue, record.number)
        has_heard = record.next_start.place or record.attempt
        if gate is None or not record.grounds.approved:
            continue
        if has_heard or record.backoffs:
            continue
        if ctx.out_of_time or not may_write():
            return
        with ctx.isolate_errors(record.number), suppress(persist.Stale):
            if place := place_in_queue(ctx.store, record, ctx.policy):
                publish(
                    ctx, snapshot, record.with_next_start(place=Place(*place, ctx.now(), gate.message)).mark_dirty()
                )
