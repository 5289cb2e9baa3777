"""Performs a decision's effects. Each fails by itself and backs off."""

from dataclasses import replace
from datetime import datetime

from agent_dispatch.base.errors import ConfigError, ServiceError
from agent_dispatch.controller import persist, plan_steps, replies, step_news
from agent_dispatch.controller.context import FILL, RepoContext
from agent_dispatch.core.attempt import on_unpublished
from agent_dispatch.core.issue import on_command
from agent_dispatch.core.issue.backoff import must_wait, set_back
from agent_dispatch.core.issue.effects import (
    BACKOFF_NAMES,
    Acknowledge,
    CallStep,
    CloseUnchanged,
    ComeBack,
    Effect,
    LookAgain,
    MakeSubIssues,
    PostNotice,
    PostReplies,
    ReportToParent,
    RerunFailedJobs,
    SendToAgent,
    StopSession,
    SweepAt,
    WriteLabels,
    WriteStatus,
    confirm,
)
from agent_dispatch.core.issue.observed import Issue
from agent_dispatch.core.issue.record import POSTING_WINDOW, START, IssueRecord, PublishedState
from agent_dispatch.core.issue.snapshots import IssueSnapshot
from agent_dispatch.core.parent import progress
from agent_dispatch.core.policy.dispatch import Policy
from agent_dispatch.core.render import comment
from agent_dispatch.core.render.labels import flag_label
from agent_dispatch.github.writer import GitHubWriter
from agent_dispatch.lanes.errors import CannotPublish, Refusal
from agent_dispatch.queue.request import Job
from agent_dispatch.transport.client import NotSent


def perform(ctx: RepoContext, snapshot: IssueSnapshot, effects: tuple[Effect, ...]) -> IssueSnapshot:
    """Writes only what differs. If it is interrupted the record stays pending, and the next sync finishes it."""
    committed = _send(ctx, snapshot.record) if SendToAgent() in effects else snapshot.record
    record, issue = committed, snapshot.issue
    backoffs = {name: backoff for name, backoff in committed.backoffs.items() if name == START}
    for effect in effects:
        name, digest = BACKOFF_NAMES.get(type(effect)), _digest(ctx.policy, committed, effect)
        earlier = committed.backoffs.get(name) if name else None
        if name and earlier and must_wait(earlier, digest, ctx.now()):
            backoffs[name] = earlier
            continue
        try:
            record, issue = _perform(ctx, record, issue, effect)
        except ServiceError as error:
            ctx.emit_error(error, record.number)
            if name:
                backoffs[name] = set_back(earlier, digest, str(error), ctx.now(), permanent=error.permanent)
    waiting = any(isinstance(effect, LookAgain) for effect in effects)
    retried = {name for name, backoff in backoffs.items() if not backoff.parked}
    if record.queue:
        retried.discard(START)  # The next start tries that again.
    labels_unfinished = not record.open or waiting or BACKOFF_NAMES[WriteLabels] in backoffs
    view = replace(record.view, pending=waiting or bool(retried), clearing=record.view.clearing and labels_unfinished)
    if any(isinstance(effect, PostNotice) for effect in effects):
        too_late = bool(record.outbox) and not _may_post(record, ctx.now())
        view = replace(view, posting_since=None, pending=view.pending or too_late)
    performed = replace(record, view=view, backoffs=backoffs)
    if performed != committed:
        performed = persist.change(ctx, record.number, lambda stored: confirm(stored, committed, performed))
    return replace(snapshot, record=performed, issue=issue)


def _may_post(record: IssueRecord, now: datetime) -> bool:
    """A run that has stalled leaves its notices to the next."""
    return record.view.posting_since is not None and now - record.view.posting_since <= POSTING_WINDOW


def _digest(policy: Policy, record: IssueRecord, effect: Effect) -> str:
    if isinstance(effect, WriteStatus):
        return comment.digest(comment.status_comment(record, policy))
    return comment.digest(repr(effect.changes if isinstance(effect, WriteLabels) else effect))


def _perform(
    ctx: RepoContext, record: IssueRecord, issue: Issue | None, effect: Effect
) -> tuple[IssueRecord, Issue | None]:
    match effect:
        case StopSession(lane, session_id):
            ctx.lane(lane).cancel(ctx.address, session_id)
        case Acknowledge(comment_id, "issue"):
            ctx.writer.acknowledge(comment_id)
        case Acknowledge(comment_id, "pull_request" | "thread" as place):
            ctx.writer.acknowledge_on_pull_request(comment_id, inline=place == "thread")
        case PostReplies(claimed):
            record = replies.post(ctx, record, claimed)
        case MakeSubIssues(claimed_at):
            plan_steps.make(ctx, record, claimed_at)
        case LookAgain(bucket_seconds):
            ctx.enqueue("reconcile", bucket_seconds=bucket_seconds)
        case ComeBack(at, to="send_round"):
            # One that needs a review slot needs the listing too, which shows who else holds one.
            request = replace(FILL, fill_capacity=False)
            if record.holds_review:
                request = replace(request, job=Job.SEND_ROUNDS)
            ctx.enqueue("sweep", request, at=max(at, ctx.now()))
        case RerunFailedJobs(run_id):
            ctx.writer.rerun_failed_jobs(run_id)
        case SweepAt(at):
            ctx.enqueue("sweep", at=at, bucket_seconds=30)
        case ComeBack(at):
            ctx.enqueue("reconcile", replace(FILL, issue_number=record.number, job=Job.FOLLOW_ISSUE), at=at)
        case CallStep(step):
            step_news.call(ctx, record.number, step)
        case ReportToParent():
            step_news.report(ctx, record)
            record = progress.reported(record)
        case CloseUnchanged():
            ctx.writer.close_issue(record.number, "completed")
            ctx.enqueue("sweep")
            issue = None  # It is not flagged now. The listing shows it closed, and the rest is written then.
        case WriteLabels(changes) if issue:
            record = replace(record, view=_write_labels(ctx, record, issue, effect))
            issue = replace(issue, labels=issue.labels.changed(changes.add, changes.remove))
        case WriteStatus() if issue:
            record = replace(record, view=_write_status(ctx.writer, ctx.policy, record, issue, record.view))
        case PostNotice(message) if issue and _may_post(record, ctx.now()):
            if message.text and not any(c.ours and c.body.split() == message.text.split() for c in issue.comments):
                ctx.writer.post_comment(record.number, message.text)
            record = record.without_messages(message)
    return record, issue


def _send(ctx: RepoContext, record: IssueRecord) -> IssueRecord:
    """Its outcome is stored before anything else is done."""
    attempt, message, problem, woke = record.current_attempt, record.sending, None, True
    assert attempt and attempt.lane and attempt.session and message
    lane = ctx.lane(attempt.lane)
    try:
        if message.kind == "approve":
            lane.approve(ctx.address, attempt.session.id)
        elif message.kind == "publish":
            lane.publish_again(ctx.address, attempt.session.id)
        else:
            lane.message(ctx.address, attempt.session.id, message.text)
    except CannotPublish:
        return persist.change(ctx, record.number, lambda r: on_unpublished.impossible(r, message))
    except (Refusal, NotSent, ConfigError) as error:
        problem, woke = f"It was not delivered. {error}", False
    except ServiceError as error:
        problem = f"It may not have arrived, and is not sent again. {error}"
    if woke:
        ctx.sessions.wake(lane, attempt.session.id)
    after = persist.change(ctx, record.number, lambda r: on_command.sent(r, message, problem, ctx.now(), woke=woke))
    persist.announce(ctx, record, after)
    if not problem:
        ctx.enqueue("reconcile", bucket_seconds=10)
    return after


def _write_labels(ctx: RepoContext, record: IssueRecord, issue: Issue, effect: WriteLabels) -> PublishedState:
    changes, routing = effect.changes, effect.routing
    added_at = ctx.writer.add_labels(record.number, changes.add) if changes.add else None
    for name in changes.remove:
        ctx.writer.remove_label(record.number, name)
    if routing:
        described = [*(f"+{name}" for name in routing.add), *(f"-{name}" for name in routing.remove)]
        ctx.emit("labelled", " ".join(described), issue=record.number)
    view = replace(
        record.view,
        pending_label_removals=tuple(at for at in record.view.pending_label_removals if at != effect.removal_begun_at),
        pending_withdrawals=tuple(at for at in record.view.pending_withdrawals if at != effect.withdrawal_begun_at),
    )
    if ctx.policy.automatic_queue_label in changes.add:  # It is back, so the next removal is not ours.
        view = replace(view, withdrew_automatic=False)
    flag = flag_label(record, ctx.policy)
    if flag is None or not record.open:
        return view
    return replace(view, flagged_at=added_at if flag in changes.add else view.flagged_at or issue.read_at)


def _write_status(
    writer: GitHubWriter, policy: Policy, record: IssueRecord, issue: Issue, view: PublishedState
) -> PublishedState:
    if not comment.is_kept_current(record, issue):
        return view
    ours = comment.ours_on(issue)
    body = comment.status_comment(record, policy)
    kept = min([c.id for c in ours] + ([view.comment_id] if view.comment_id else []), default=None)
    shown = next((c.body for c in ours if c.id == kept), None)
    out_of_sight = shown is None and issue.comment_count > len(issue.comments)
    current = view.comment_digest == comment.digest(body) if out_of_sight else (shown or "").split() == body.split()
    if kept and not current and not writer.edit_comment(kept, body):
        if ours and kept != ours[0].id:
            return _write_status(writer, policy, record, issue, replace(view, comment_id=None))
        kept = None
    for duplicate in ours:
        if duplicate.id != kept:
            writer.delete_comment(duplicate.id)
    comment_id = kept or writer.post_comment(record.number, body)
    return replace(view, comment_id=comment_id, comment_digest=comment.digest(body))
