"""Syncing one issue: observe, decide, commit, perform."""

from contextlib import suppress
from dataclasses import replace

from agent_dispatch.base.errors import Busy, ServiceError
from agent_dispatch.controller import family, persist, step_news
from agent_dispatch.controller.context import RepoContext
from agent_dispatch.controller.observe import observe, read_issue
from agent_dispatch.controller.perform import perform
from agent_dispatch.core.issue import command_intake, on_issue
from agent_dispatch.core.issue.backoff import must_wait, set_back
from agent_dispatch.core.issue.decide import decide, show
from agent_dispatch.core.issue.effects import BACKOFF_NAMES, Decision, SendToAgent, StopSession
from agent_dispatch.core.issue.record import READ, IssueRecord
from agent_dispatch.core.issue.snapshots import IssueSnapshot
from agent_dispatch.core.state_table import IllegalTransition

_MOST_PASSES = 8


def sync_issue(
    ctx: RepoContext, number: int, *, follow: bool = False, prefetched: IssueRecord | None = None
) -> IssueSnapshot:
    """With `follow`, the lane is asked about the session even if nothing on the issue calls for that.

    A further pass follows if another run changed the record, if a session was told to stop, or if more commands wait.
    """
    result: IssueSnapshot | None = None
    stopped = False
    for _ in range(_MOST_PASSES):
        # The record is read first: facts that are older than it could undo a newer decision.
        stored, prefetched = prefetched or persist.read(ctx.store, ctx.repository, number), None
        at, issue = ctx.now(), read_issue(ctx, stored)
        if stored.revision == 0 and not (issue and issue.open):
            if issue and issue.is_step:
                step_news.report_closing(ctx, number)
            return IssueSnapshot(on_issue.note_issue(stored, issue, ctx.policy, "", at), issue, at, stored)
        if issue and (left := on_issue.left_to_a_claim(stored, issue, ctx.runtime.name, ctx.policy, at)):
            with suppress(persist.Stale):
                left = persist.commit(ctx, stored, replace(left, digest=issue.digest(ctx.fingerprint)))
                return IssueSnapshot(left, issue, at, stored)
            continue
        issue = issue and family.with_relatives(ctx, stored, issue)
        seen = observe(ctx, stored, issue, follow=follow or stopped)
        record, effects = decide(stored, seen, ctx.policy, ctx.now())
        effects = tuple(effect for effect in effects if not (stopped and isinstance(effect, StopSession)))
        read = IssueSnapshot(stored, seen.issue, at, stored, seen.session if seen.search else None)
        try:
            synced = _carry_out(ctx, read, Decision(record, effects))
        except persist.Stale:
            continue
        result = replace(synced, before=result.before) if result else synced
        stopping = any(isinstance(effect, StopSession) for effect in effects)
        stopped = stopped or stopping
        unread = issue and command_intake.has_unread(
            result.record, issue, ctx.repository.commands_since, seen.session.pull
        )
        follow = follow or seen.session.pull is not None
        handed_back = SendToAgent() in effects and result.record.inbox.command is not None
        has_stopped = stopping and BACKOFF_NAMES[StopSession] not in result.record.backoffs
        if not (has_stopped or unread or handed_back):
            break
    if result is None:
        raise Busy("Another run keeps changing this issue.")
    return result


def try_sync(
    ctx: RepoContext, record: IssueRecord, *, follow: bool = False, prefetched: bool = False
) -> list[IssueSnapshot]:
    """For a worker's routine. An issue that cannot be read stops no other, and is left alone for a growing time."""
    if not ctx.attended and must_wait(record.backoffs.get(READ), "", ctx.now()):
        return []
    try:
        return [sync_issue(ctx, record.number, follow=follow, prefetched=record if prefetched else None)]
    except (ServiceError, IllegalTransition) as error:
        ctx.emit_error(error, record.number)
        backoff = set_back(record.backoffs.get(READ), "", str(error), ctx.now(), permanent=False)
    with ctx.isolate_errors(record.number):
        persist.change(ctx, record.number, lambda stored: on_issue.note_unreadable(stored, backoff, ctx.now()))
    return []


def publish(ctx: RepoContext, read: IssueSnapshot, record: IssueRecord) -> IssueSnapshot:
    """Commits and shows a record that the caller made from one just read, or raises `Stale`."""
    return _carry_out(ctx, read, show(record, read.issue, ctx.policy, ctx.now()))


def _carry_out(ctx: RepoContext, read: IssueSnapshot, decision: Decision) -> IssueSnapshot:
    committed = persist.commit(ctx, read.record, decision.record)
    return perform(ctx, replace(read, record=committed), decision.effects)
