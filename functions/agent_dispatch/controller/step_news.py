"""A parent calls a step, and a step reports to its parent. Each marks the other's record and asks for a sweep there.

The mark is what counts: sweeps of one repository merge, and a command that is run by hand has no queue.
"""

from collections.abc import Callable
from dataclasses import replace

from agent_dispatch.base.errors import ConfigError
from agent_dispatch.controller import persist
from agent_dispatch.controller.context import RepoContext
from agent_dispatch.controller.repositories import resolve
from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.parent import on_steps, progress, step
from agent_dispatch.core.parent.record import IssueRef
from agent_dispatch.github.step_query import read_siblings
from agent_dispatch.store import queries
from agent_dispatch.store.port import Transaction
from agent_dispatch.store.tables import SPEND


def context_of(ctx: RepoContext, issue: IssueRef) -> RepoContext | None:
    """None if its repository is not served. It is not for writing to GitHub, so it takes no lease."""
    if issue.repository_id == ctx.repository.id:
        return ctx
    try:
        repository = resolve(ctx.runtime, issue.repository, issue.repository_id)
    except ConfigError:  # Its own sweep reports that.
        return None
    return RepoContext(ctx.runtime, repository, ctx.report) if repository else None


def _change(ctx: RepoContext, issue: IssueRef, change: Callable[[Transaction, IssueRecord], IssueRecord]) -> None:
    there = context_of(ctx, issue)
    if there is None:
        return

    def work(transaction: Transaction) -> IssueRecord:
        before = persist.read(transaction, there.repository, issue.number)
        return persist.write(transaction, there.repository, before, change(transaction, before))

    if ctx.store.transaction(work).todo == "look":
        there.enqueue("sweep")


def call(ctx: RepoContext, parent_number: int, called: IssueRef) -> None:
    parent = IssueRef(ctx.repository.id, ctx.repository.name, parent_number)
    _change(ctx, called, lambda _, record: step.called(record, parent))


def report(ctx: RepoContext, record: IssueRecord) -> None:
    """What is stored by then is reported, so that a run which has stalled brings no old news."""
    assert record.as_step is not None
    key = (record.repository_id, record.number)

    def hear(transaction: Transaction, parent: IssueRecord) -> IssueRecord:
        latest = persist.read(transaction, ctx.repository, record.number)
        spend = SPEND.readable(transaction, queries.spend_of_issue(*key)) if latest.sessions.known else []
        return on_steps.hear(parent, key, progress.of(latest, [each.entry for each in spend]))

    _change(ctx, record.as_step, hear)


def report_closing(ctx: RepoContext, number: int) -> None:
    """For a step that was closed before it had a record."""
    if steps := read_siblings(ctx.runtime.github, ctx.address, number):
        _change(ctx, steps.parent, lambda _, parent: replace(parent, todo="look") if parent.as_parent else parent)
