"""Follows attempts, repairs labels and comments, and asks for a sweep when a slot frees. It cannot create."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile

from agent_dispatch.bootstrap.runtime import RUN_TIME, Runtime
from agent_dispatch.controller import cautions, heartbeat, incidents, notifications, persist, repo_config
from agent_dispatch.controller.capacity import call_next
from agent_dispatch.controller.context import RepoContext, run_steps
from agent_dispatch.controller.events import Report
from agent_dispatch.controller.observe_pull import fingerprint
from agent_dispatch.controller.sync import try_sync
from agent_dispatch.core.admission.gates import DAY
from agent_dispatch.core.attempt.record import LaneRef
from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.issue.snapshots import IssueSnapshot, freed_lanes, made_room, queued, settled_spend
from agent_dispatch.core.model.repository_record import DailyPass, RepositoryRecord
from agent_dispatch.core.policy.dispatch import Policy
from agent_dispatch.core.pull_request.on_review import only_waits
from agent_dispatch.queue.port import task_for
from agent_dispatch.queue.request import Job, Request
from agent_dispatch.store import queries
from agent_dispatch.store.tables import ISSUES

_BATCH = 100
_RESTING_A_DAY = 100
#: The values of an issue's `watch` that a job goes through, or by which it finds its repositories.
_WATCHED = {
    Job.FOLLOW_ACTIVE: ("active",),
    Job.FOLLOW_REVIEWS: ("active", "review"),
    Job.FOLLOW_DAILY: ("active", "review"),
    Job.FOLLOW_ISSUE: ("active", "review"),
    Job.FOLLOW_RERUN: ("active", "review"),
    Job.FOLLOW_ALL: queries.WATCH_LEVELS,
}


def handle(runtime: Runtime, request: Request, report: Report) -> None:
    if request.job == Job.SEND_NOTIFICATIONS:
        notifications.deliver(runtime)
    elif request.repository is None:
        _fan_out(runtime, request)
        heartbeat.reconciled(runtime, of_all=request.job == Job.FOLLOW_ALL)
        _look_after_notifications(runtime)
    else:
        with incidents.reporting_failure(runtime, "reconcile", request.repository):
            run_steps(runtime, "reconcile", request, report, lambda ctx: _reconcile(ctx, request))


def _reconcile(ctx: RepoContext, request: Request) -> None:
    synced = _follow(ctx, request)
    call_next(ctx, freed_lanes(synced))
    if request.fill_capacity and _sweep_could_start(synced, ctx.policy, ctx.repository):
        ctx.enqueue("sweep")
    incidents.review(ctx)


def _follow(ctx: RepoContext, request: Request) -> list[IssueSnapshot]:
    match request.job:
        case Job.FOLLOW_ISSUE:
            return _follow_named(ctx, request)
        case Job.FOLLOW_RERUN:
            for lane in (LaneRef.of(each) for each in ctx.policy.lanes if each.workflow):
                if not ctx.is_retired(lane):
                    ctx.sessions.scan(ctx.lane(lane))
            return _follow_named(ctx, request)
        case Job.FOLLOW_DAILY:
            return [*_follow_all(ctx, request), *_daily_pass(ctx)]
        case Job.FOLLOW_REVIEWS:  # A push to the default branch asks for this, and may have changed these files.
            if ctx.repository.repo_config:
                repo_config.refresh(ctx)
            cautions.refresh_all(ctx, only_noted=True)
    return list(_follow_all(ctx, request))


def _look_after_notifications(runtime: Runtime) -> None:
    if notifications.destinations(runtime):
        incidents.watch_schedule(runtime)
        if notifications.due(runtime):
            notifications.ask_for_delivery(runtime)


def _sweep_could_start(synced: list[IssueSnapshot], policy: Policy, repository: RepositoryRecord) -> bool:
    if made_room(synced):
        return True
    if any(snapshot.record.cooldown is None for snapshot in queued(synced).values()):
        return True
    spend_is_capped = policy.max_monthly_spend or any(lane.has_spend_limit for lane in policy.lanes)
    return bool(spend_is_capped and repository.admission.waits) and settled_spend(synced)


def _follow_named(ctx: RepoContext, request: Request) -> list[IssueSnapshot]:
    """Anyone can name an issue in a pull request, or push a branch, so one that is none of ours costs no call."""
    records, repository_id = [], ctx.repository.id
    if request.issue_number:
        record = persist.read(ctx.store, ctx.repository, request.issue_number)
        records = [record] if record.attempt or record.sessions.known or record.rivals.awaited_pulls else []
    if not records and request.pull_number:
        records = ISSUES.readable(ctx.store, queries.by_pull_request(repository_id, request.pull_number))
    if not records and request.branch:
        records = ISSUES.readable(ctx.store, queries.by_branch(repository_id, request.branch))
    return [each for record in records for each in try_sync(ctx, record, follow=True, prefetched=True)]


def _unchanged(ctx: RepoContext, records: list[IssueRecord]) -> set[int]:
    """The issues whose pull requests have not changed and need no look. One poll covers them all."""
    idle = {x.number: x.attempt.followed_pull for x in records if x.attempt and only_waits(x, ctx.policy, ctx.now())}
    pulls = {each.number: number for number, each in idle.items() if each.number}
    with ctx.isolate_errors():
        seen = ctx.pulls.fingerprints(pulls) if pulls else {}
        return {
            pulls[pull]
            for pull, value in seen.items()
            if fingerprint(ctx.fingerprint, value) == idle[pulls[pull]].fingerprint
        }
    return set()


def _daily_pass(ctx: RepoContext) -> list[IssueSnapshot]:
    """A listing or an event shows most of what can happen to a resting issue. This finds the rest, in rotation."""
    repository, began = ctx.repository, ctx.now()
    if began - (repository.daily_pass.at or repository.first_seen_at) < DAY:
        return []
    query = queries.watched(repository.id, ["resting"], repository.daily_pass.after, _RESTING_A_DAY)
    batch, synced, after = ISSUES.readable(ctx.store, query), [], repository.daily_pass.after
    for record in takewhile(lambda _: not ctx.out_of_time, batch):
        synced += try_sync(ctx, record, follow=True)
        after = record.number
    after = 0 if len(batch) < _RESTING_A_DAY and not ctx.out_of_time else after
    ctx.update_repository(lambda stored: replace(stored, daily_pass=DailyPass(began, after)))
    return synced


def _follow_all(ctx: RepoContext, request: Request) -> Iterator[IssueSnapshot]:
    after = request.after
    while True:
        batch = ISSUES.readable(ctx.store, queries.watched(ctx.repository.id, _WATCHED[request.job], after, _BATCH))
        unchanged = _unchanged(ctx, batch)
        for record in batch:
            if ctx.out_of_time:
                ctx.emit("deferred", "The run met its deadline; the next one goes on from here.")
                return ctx.enqueue("reconcile", replace(request, after=after))
            if record.number not in unchanged:  # All but the first are old by their turn.
                yield from try_sync(ctx, record, follow=True, prefetched=record is batch[0])
            after = record.number
        if len(batch) < _BATCH:
            return None


def _fan_out(runtime: Runtime, request: Request) -> None:
    """One task for each repository that has unsettled attempts. The schedule reads resting ones only once a day."""
    after, deadline = request.after, runtime.clock.now() + RUN_TIME
    while found := ISSUES.readable(runtime.store, queries.next_watched_repository(_WATCHED[request.job], after)):
        now = runtime.clock.now()
        if now >= deadline:
            return runtime.queue.add(task_for("reconcile", replace(request, after=after), now))
        after = found[0].repository_id
        job = Job.FOLLOW_DAILY if request.job == Job.FOLLOW_ALL else request.job
        one = replace(request, repository=found[0].repository, repository_id=after, after=0, job=job)
        runtime.queue.add(task_for("reconcile", one, now))
    return None
