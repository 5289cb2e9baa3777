"""Tells people of a lane's, a repository's or the dispatcher's incident: one message, however many issues it stops."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

from agent_dispatch.base.errors import DispatchError
from agent_dispatch.bootstrap.runtime import Runtime
from agent_dispatch.controller import heartbeat, notifications, persist
from agent_dispatch.controller.context import RepoContext
from agent_dispatch.controller.observe import read_issue
from agent_dispatch.controller.sync import try_sync
from agent_dispatch.core.attempt.record import AttemptState
from agent_dispatch.core.issue import eligibility, notices
from agent_dispatch.core.issue.observed import Issue
from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.model.repository_record import RepositoryRecord
from agent_dispatch.core.monitoring import incidents, liveness
from agent_dispatch.core.monitoring.record import (
    CREDENTIALS,
    FOLLOWING,
    FURTHER_SWEEPS,
    Heartbeat,
    Incident,
    sweep_scope,
)
from agent_dispatch.core.policy.dispatch import LanePolicy
from agent_dispatch.core.reasons import Reason, Trait
from agent_dispatch.core.render import news
from agent_dispatch.queue.request import Function
from agent_dispatch.store import queries
from agent_dispatch.store.port import Transaction
from agent_dispatch.store.tables import ACCOUNTS, DISPATCHER, HEARTBEATS, ISSUES, REPOSITORIES

_SCHEDULE = "schedule"


@contextmanager
def reporting_failure(runtime: Runtime, function: Function, name: str) -> Iterator[None]:
    """A run that fails cannot write to GitHub, so only a chat hears of it."""
    try:
        with heartbeat.recording_failure(runtime, function, name):
            yield
    except Exception:
        with suppress(DispatchError):  # The run's own error matters more, and the next run tries again.
            tell_chat(runtime, [CREDENTIALS, sweep_scope(name), FURTHER_SWEEPS])
        raise


def watch_schedule(runtime: Runtime) -> None:
    """For the reconciliation, which may outlive the sweep's schedule."""
    now = runtime.clock.now()

    def step(beat: Heartbeat) -> Heartbeat:
        why = None if liveness.failed_sweeps(beat) else liveness.stopped(beat, now)
        found = [Incident(_SCHEDULE, "the dispatcher", why.reason, why.message, now)] if why else []
        return liveness.with_incidents(beat, {_SCHEDULE: found}, now)

    heartbeat.change(runtime, step, look=True)
    tell_chat(runtime, [_SCHEDULE])


def watch_reconciliation(runtime: Runtime) -> None:
    """For the sweep, which has just brought the heartbeat up to date."""
    now = runtime.clock.now()

    def step(beat: Heartbeat) -> Heartbeat:
        why = liveness.unfollowed(beat)
        found = [Incident(FOLLOWING, "the dispatcher", why.reason, why.message, now)] if why else []
        return liveness.with_incidents(beat, {FOLLOWING: found}, now)

    heartbeat.change(runtime, step, look=False)
    tell_chat(runtime, [FOLLOWING])


def review(ctx: RepoContext) -> None:
    """At the end of a run. While nothing is wrong, it reads nothing."""
    runtime, scope, now = ctx.runtime, incidents.repository_scope(ctx.repository.id), ctx.now()
    events = [event for event in ctx.report.events if event.repository == ctx.repository.name]
    with ctx.isolate_errors():
        found = {scope: list(incidents.of_repository(ctx.repository, ctx.policy, now))}
        if {x.key for x in found[scope]} != {x.key for x in runtime.remembered.heartbeat.within(scope)}:
            stored = REPOSITORIES.get(ctx.store, ctx.repository.id) or ctx.repository  # Another run may know more.
            found[scope] = list(incidents.of_repository(stored, ctx.policy, now))
        paused = {event.lane for event in events if event.event == "lane_paused"}
        for lane in reversed(ctx.policy.lanes):
            quarantined = [x for x in events if (x.event, x.lane) == (AttemptState.NEEDS_ATTENTION, lane.name)]
            unread = [x.message for x in quarantined if x.reason is Reason.LANE_UNREADABLE]
            if unread or lane.account in paused or _is_suspect(runtime.remembered.heartbeat, ctx.repository, lane):
                account = ACCOUNTS.get(ctx.store, lane.account)
                found[incidents.lane_scope(lane.account)] = [
                    *(incidents.of_account(account, lane, now) if account else ()),
                    *(incidents.unread_sessions(lane, message, now) for message in unread[:1]),
                ]
        heartbeat.change(
            runtime, lambda x: liveness.with_incidents(x, found, now), look=any(found.values()), afresh=bool(paused)
        )
        while _is_due(runtime, found):
            _tell(runtime, found, _stopped_issue(ctx))


def _is_suspect(beat: Heartbeat, repository: RepositoryRecord, lane: LanePolicy) -> bool:
    remembered = beat.within(incidents.lane_scope(lane.account))
    return bool(remembered) or any(why.reason.has(Trait.ACCOUNT_FAULT) for why in repository.admission.waits.values())


def _is_due(runtime: Runtime, scopes: Collection[str]) -> bool:
    beat = runtime.remembered.heartbeat
    return incidents.next_message(beat, scopes, runtime.clock.now())[0] != beat


def _stopped_issue(ctx: RepoContext) -> tuple[RepoContext, IssueRecord, Issue] | None:
    """The issue that this run quarantined last, or else the head of the queue."""
    flagged = [
        event.issue
        for event in ctx.report.events
        if event.issue and (event.repository, event.event) == (ctx.repository.name, AttemptState.NEEDS_ATTENTION)
    ]
    head = queries.queued(ctx.repository.id, eligibility.queues(ctx.policy), limit=1)
    if flagged:
        record: IssueRecord | None = persist.read(ctx.store, ctx.repository, flagged[-1])
    else:
        record = next(iter(ISSUES.readable(ctx.store, head)), None)
    issue = read_issue(ctx, record) if record else None
    return (ctx, record, issue) if record and issue and issue.open else None


def tell_chat(runtime: Runtime, scopes: Collection[str]) -> None:
    if _is_due(runtime, scopes) and notifications.destinations(runtime):
        _tell(runtime, scopes, None)


def _tell(runtime: Runtime, scopes: Collection[str], on: tuple[RepoContext, IssueRecord, Issue] | None) -> None:
    """The mark that it was told is stored together with its messages, so that they are neither lost nor repeated."""
    now, destinations = runtime.clock.now(), notifications.destinations(runtime)

    def work(transaction: Transaction) -> tuple[Heartbeat, list[Incident]]:
        stored = HEARTBEATS.get(transaction, DISPATCHER) or Heartbeat()
        beat, group = incidents.next_message(stored, scopes, now)
        if group and on and group[0].reason is not Reason.REPOSITORY_UNAVAILABLE:  # That takes no comment.
            ctx, record, issue = on
            before = persist.read(transaction, ctx.repository, record.number)
            told = news.incident(group, notices.owner(before, issue, ctx.policy))
            persist.write(transaction, ctx.repository, before, notices.tell(before, issue, told, now))
        if group:
            title, body = f"agent-dispatch: {group[0].subject} needs attention", news.incident(group, None).summary
            notifications.put(transaction, notifications.addressed(runtime, destinations, title, body))
        if beat != stored:
            HEARTBEATS.put(transaction, beat)
        return beat, group

    runtime.remembered.heartbeat, group = runtime.store.transaction(work)
    if group and destinations:
        notifications.ask_for_delivery(runtime)
    if group and on:
        try_sync(on[0], on[1])
