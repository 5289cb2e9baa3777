"""Takes candidates in order, past the gates, to a lane."""

from collections import deque
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import timedelta
from functools import cached_property

from agent_dispatch.base.errors import ServiceError
from agent_dispatch.controller import persist
from agent_dispatch.controller.context import RepoContext
from agent_dispatch.controller.observe import marked_sessions
from agent_dispatch.controller.snapshots import IssueSnapshot, queued
from agent_dispatch.controller.sync import publish, sync_issue, try_sync
from agent_dispatch.core.admission import gates
from agent_dispatch.core.attempt import on_start
from agent_dispatch.core.attempt.record import LaneRef
from agent_dispatch.core.issue import approval, eligibility
from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.model.control_records import Pause
from agent_dispatch.core.model.repository_record import ROUNDS, WHOLE_QUEUE
from agent_dispatch.core.policy.dispatch import LanePolicy
from agent_dispatch.core.reasons import Condition, Reason
from agent_dispatch.github.client import identify
from agent_dispatch.store import queries
from agent_dispatch.store.tables import ISSUES, read_pauses
from agent_dispatch.sweep.lane_gate import LaneGates, scan_incomplete
from agent_dispatch.sweep.requeue import AdmissionResult, waiting
from agent_dispatch.sweep.round_start import RoundStart, target_of
from agent_dispatch.sweep.start import Start

#: An issue that was read longer ago is read again before it starts.
_FRESH = timedelta(seconds=15)


def admit(
    ctx: RepoContext,
    first: int | None,
    synced: Sequence[IssueSnapshot],
    rounds: Sequence[IssueRecord],
    *,
    whole_queue: bool,
) -> AdmissionResult:
    """Sends the rounds that are due. Then considers the issues just found in the queue, or all that are in it."""
    candidates = _Candidates(ctx, first, queued(synced), whole_queue=whole_queue)
    record = candidates.next(())
    if record is None and not rounds:
        return AdmissionResult()
    pauses = read_pauses(ctx.store, ctx.now())
    _come_back_after(ctx, pauses)
    admission, done = _Admission(ctx, LaneGates(ctx, pauses), synced), AdmissionResult()
    why = gates.pause_gate(pauses, "all", *gates.scopes_of(ctx.repository, pauses))
    for due in rounds:
        if held := why or _sweep_limit(ctx, done, review=False):
            done |= AdmissionResult(waits={ROUNDS: held}, reasons=frozenset([held.reason]))
            break
        with ctx.isolate_errors(due.number):
            done |= admission.send_round(due, done)
    if record is None:
        return done
    why = why or ctx.repo_config_fault
    why = why or (None if ctx.attended else gates.write_gate(ctx.repository, ctx.now())) or _review_gate(ctx)
    # Reading CI costs two calls, so a repository that stands in line for a lane waits until the lane has room.
    why = why or (None if ctx.repository.turns else admission.ci_gate)
    while record and not (why := why or _sweep_limit(ctx, done)):
        with ctx.isolate_errors(record.number):
            done |= admission.consider(record, done)
        record = None if WHOLE_QUEUE in done.waits else candidates.next(done.waits)
    return done | AdmissionResult(waits={WHOLE_QUEUE: why}) if why else done


class _Candidates:
    """The event's issue, then by rank."""

    def __init__(
        self, ctx: RepoContext, first: int | None, changed: dict[int, IssueSnapshot], *, whole_queue: bool
    ) -> None:
        known = (each.record for number, each in changed.items() if number == first or not whole_queue)
        self._ctx, self._first = ctx, first
        self._ready = deque(sorted(known, key=lambda record: (record.number != first, record.rank)))
        self._after, self._limit = queries.FIRST if whole_queue else None, 1

    def next(self, closed: Collection[str]) -> IssueRecord | None:
        """Queues whose lanes have closed are passed over unread."""
        while True:
            while self._ready:
                if (record := self._ready.popleft()).queue not in closed:
                    return record
            open_queues = [queue for queue in eligibility.queues(self._ctx.policy) if queue not in closed]
            if self._after is None or not open_queues:
                return None
            query = queries.queued(self._ctx.repository.id, open_queues, self._after, self._limit)
            batch = ISSUES.readable(self._ctx.store, query)
            self._ready += (record for record in batch if record.number != self._first)
            self._after, self._limit = batch[-1].rank if len(batch) >= self._limit else None, min(self._limit * 2, 32)


def _come_back_after(ctx: RepoContext, pauses: list[Pause]) -> None:
    """No event tells of a pause's end. One that is further off is left to a later sweep."""
    for end in {pause.until for pause in pauses if pause.until and pause.until - ctx.now() <= gates.DAY}:
        ctx.enqueue("sweep", at=end)


def _review_gate(ctx: RepoContext) -> Condition | None:
    return gates.review_gate(ctx.store.count(queries.review_holds(ctx.repository.id)), ctx.policy)


def _sweep_limit(ctx: RepoContext, done: AdmissionResult, *, review: bool = True) -> Condition | None:
    limit = ctx.policy.max_dispatch_per_sweep
    if done.sent < limit and not ctx.out_of_time:
        return None
    cause = "met its deadline" if ctx.out_of_time else f"made its {limit} starts (`max_dispatch_per_sweep`)"
    return (_review_gate(ctx) if review else None) or Condition(
        Reason.SWEEP_LIMIT, f"The last sweep {cause}. The next one goes on."
    )


def _title_in_doubt(ctx: RepoContext, fresh: IssueSnapshot) -> timedelta:
    """For how long. A round carries the title, so it waits until GitHub would show who has changed that."""
    return approval.timeline_lag(fresh.issue) if fresh.issue and fresh.record.round_is_due(ctx.now()) else timedelta()


class _Admission:
    def __init__(self, ctx: RepoContext, lanes: LaneGates, synced: Sequence[IssueSnapshot]) -> None:
        self._ctx, self._lanes = ctx, lanes
        self._changed = {snapshot.record.number: snapshot for snapshot in synced}

    @cached_property
    def ci_gate(self) -> Condition | None:
        ctx = self._ctx
        if not ctx.policy.ci_backpressure.enabled:
            return None
        try:
            load = ctx.github.ci_load({lane.workflow for lane in ctx.policy.lanes if lane.workflow})
        except ServiceError as error:
            why = Condition(Reason.CI_UNREADABLE, f"CI's load cannot be read, so nothing starts. {error}")
            ctx.emit("error", why)
            return why
        return gates.ci_gate(load, ctx.policy.ci_backpressure)

    def send_round(self, record: IssueRecord, earlier: AdmissionResult) -> AdmissionResult:
        """Passes the gates of a start, but for the review slot that it keeps."""
        ctx, attempt, done = self._ctx, record.current_attempt, AdmissionResult()
        assert attempt and attempt.lane
        lane = ctx.lane(attempt.lane).policy
        why = (
            earlier.closed.get(lane.name)
            or self._lanes.why_closed(lane, had_turn=lane.account in earlier.used)
            or self._lanes.why_outdated(lane, record.tier, target_of(attempt.follow_up))
            or self.ci_gate
        )
        if why is None:
            fresh, gated_under = self._changed.get(record.number), ctx.fingerprint
            has_earlier = len(record.known_sessions) > 1  # They are read only once the round is due.
            if fresh is None or fresh.session is None or has_earlier or ctx.now() - fresh.at > _FRESH:
                fresh = sync_issue(ctx, record.number, follow=True)
            if wait := _title_in_doubt(ctx, fresh):
                ctx.runtime.clock.sleep(wait.total_seconds())
                fresh = sync_issue(ctx, record.number, follow=True)
            done = AdmissionResult(synced=(fresh,), again=bool(_title_in_doubt(ctx, fresh)))
            # That read may have found the repository's own file changed, which asks for another sweep.
            if done.again or not fresh.record.round_is_due(ctx.now()) or ctx.fingerprint != gated_under:
                return done
            why, sent = RoundStart(ctx, fresh, lane).run()
            done |= sent
        if why is None:
            return done
        ctx.emit("waiting", why, issue=record.number)
        offered = frozenset([lane.account] if why.reason is Reason.WAITING_TURN else [])
        return done | waiting(ROUNDS, [(lane, why)]) | AdmissionResult(offered=offered)

    def consider(self, record: IssueRecord, earlier: AdmissionResult) -> AdmissionResult:
        """Offers one issue to each of its lanes in turn."""
        ctx, done = self._ctx, AdmissionResult()
        if record.cooldown:
            done = AdmissionResult(synced=(sync_issue(ctx, record.number, follow=True),))
            record = done.synced[0].record
            if record.cooldown and record.queue:
                ctx.emit("waiting", record.standing, issue=record.number)
        if record.cooldown or record.queue is None:
            return done
        refusals: list[tuple[LanePolicy, Condition]] = []
        for lane in _preferred(eligibility.lanes_for(record.queue, ctx.policy), record):
            if (why := self._why_closed(lane, record, earlier | done)) is None:
                why, offered = self._offer(record, lane, queued([*self._changed.values(), *done.synced]))
                done |= offered
            if why is None:
                return done
            refusals.append((lane, why))
            done |= AdmissionResult(offered=frozenset([lane.account] if why.reason is Reason.WAITING_TURN else []))
        closed = [(lane, why) for lane, why in refusals if why.reason is not Reason.PROMPT_TOO_LONG]
        if not closed:
            return done | self._flag(done.synced[-1], refusals[0][1]) if refusals else done
        if adopted := self._adopt(record):
            return done | adopted
        ctx.emit("waiting", closed[0][1], issue=record.number)
        return done | waiting(record.queue if closed == refusals else None, closed)

    def _why_closed(self, lane: LanePolicy, record: IssueRecord, earlier: AdmissionResult) -> Condition | None:
        return (
            earlier.closed.get(lane.name)
            or self._lanes.why_closed(lane, had_turn=lane.account in earlier.used)
            or self._lanes.why_outdated(lane, record.tier)
            or self._unread_lane()
        )

    def _unread_lane(self) -> Condition | None:
        """With a new store, the issue's marker may be on any lane. One that cannot be read does not stop the rest."""
        ctx = self._ctx
        for policy in ctx.policy.lanes:
            ref = LaneRef.of(policy)
            lane = ctx.lane(ref)
            if ctx.sessions.was_never_scanned(lane) and not ctx.is_retired(ref):
                ctx.sessions.scan(lane)
            scan = ctx.sessions.scans.get(ref.account)
            if scan and scan.state.watermark is None and not scan.error:
                return scan_incomplete(policy.name)
        return None

    def _offer(
        self, record: IssueRecord, lane: LanePolicy, known: dict[int, IssueSnapshot]
    ) -> tuple[Condition | None, AdmissionResult]:
        """Why this lane did not take the issue, or None if the issue has been dealt with for this run."""
        ctx = self._ctx
        if self.ci_gate:
            return None, AdmissionResult(waits={WHOLE_QUEUE: self.ci_gate})
        fresh = known.get(record.number)
        stale = fresh is None or ctx.now() - fresh.at > _FRESH or fresh.record.revision != record.revision
        if fresh is None or stale or record.known_sessions:
            # A session that it has had may have come to life since the retry.
            read = try_sync(ctx, record, follow=bool(record.known_sessions))
            if not read:
                return None, AdmissionResult()
            fresh = read[0]
        if fresh.issue and fresh.issue.transferred_from:
            fresh = sync_issue(ctx, record.number, follow=True)
        done = AdmissionResult(synced=(fresh,))
        # That read may have found the repository's own file changed.
        if fault := ctx.repo_config_fault:
            return None, done | AdmissionResult(waits={WHOLE_QUEUE: fault})
        if not ctx.policy.allows(lane):
            return None, done | AdmissionResult(again=True)
        if fresh.record.queue != record.queue or fresh.record.cooldown:
            return None, done | AdmissionResult(again=fresh.record.queue is not None)
        if adopted := self._adopt(fresh.record):
            return None, done | adopted
        if fresh.issue and not fresh.issue.shows_default_branch:
            self._read_default_branch()
        why, started = Start(ctx, fresh, lane).run()
        if started.sent and not started.started:
            why = self._lanes.why_outdated(lane, fresh.record.tier)
        return why, done | started

    def _read_default_branch(self) -> None:
        branch = identify(self._ctx.runtime.github, self._ctx.repository.name)[0].default_branch
        self._ctx.update_repository(lambda repository: replace(repository, default_branch=branch))

    def _adopt(self, record: IssueRecord) -> AdmissionResult | None:
        """Follows a session that carries the issue's marker and that its record does not know."""
        if all(session.reference in record.known_sessions for session in marked_sessions(self._ctx, record.number)):
            return None
        return AdmissionResult(synced=(sync_issue(self._ctx, record.number, follow=True),))

    def _flag(self, fresh: IssueSnapshot, why: Condition) -> AdmissionResult:
        ctx = self._ctx
        try:
            flagged = on_start.unstartable(fresh.record, ctx.runtime.new_id(), why, ctx.now())
            return AdmissionResult(synced=(publish(ctx, fresh, flagged),))
        except persist.Stale:
            return AdmissionResult(again=True)


def _preferred(lanes: list[LanePolicy], record: IssueRecord) -> list[LanePolicy]:
    """In the policy's order, but those that refused the issue last."""
    places = {account: place for place, account in enumerate(record.refused_by, 1)}
    return sorted(lanes, key=lambda lane: places.get(lane.account, 0))
