"""The plan of a sweep: which rounds are sent, which issues start on which lane, and why the rest wait.

It is pure. `steps.py` lists what it can ask for, and `sweep/admission.py` carries that out.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from agent_dispatch.core.admission import gates, steps
from agent_dispatch.core.admission.candidates import Candidates, lanes_to_try
from agent_dispatch.core.admission.lane_gates import lane_gate, scan_incomplete
from agent_dispatch.core.admission.result import AdmissionResult, waiting
from agent_dispatch.core.admission.steps import Plan, StepFailed
from agent_dispatch.core.issue import approval
from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.issue.snapshots import IssueSnapshot, queued
from agent_dispatch.core.lane.lookup import lane_of
from agent_dispatch.core.model.control_records import Pause
from agent_dispatch.core.model.repository_record import ROUNDS, WHOLE_QUEUE, RepositoryRecord, alone
from agent_dispatch.core.policy.dispatch import LanePolicy, Policy
from agent_dispatch.core.reasons import Condition, Reason, Trait
from agent_dispatch.core.spend.record import LaunchKind

#: An issue that was read longer ago is read again before anything is sent for it.
_FRESH = timedelta(seconds=15)


@dataclass(frozen=True, kw_only=True)
class Sweep:
    """What is known before any step is taken."""

    repository: RepositoryRecord
    policy: Policy
    #: What is wrong with the repository's own file.
    config_fault: Condition | None
    #: A person ran it by hand, so what has failed is tried at once.
    attended: bool
    deadline: datetime
    #: The issue that is considered first.
    first: int | None
    #: The issues that this run has just read.
    synced: Sequence[IssueSnapshot]
    #: Those with a round that is due, in the order of sending.
    rounds: Sequence[IssueRecord]
    #: Consider every queued issue, and not only those just read.
    whole_queue: bool
    #: Set for `run`: the lane on which it starts its issue.
    run_lane: LanePolicy | None = None


def plan(sweep: Sweep) -> Plan[AdmissionResult]:
    found = [snapshot.record for snapshot in queued(sweep.synced).values()]
    found = [record for record in found if record.grounds.by_run == (sweep.run_lane is not None)]
    candidates = Candidates(sweep.policy, sweep.first, found, whole_queue=sweep.whole_queue)
    head = yield from candidates.next(())
    if head is None and not sweep.rounds:
        return AdmissionResult()
    pauses = yield from steps.ReadPauses()
    yield from _come_back_after(pauses)
    planner = _Planner(sweep, pauses)
    yield from planner.send_rounds()
    if head:
        yield from planner.start_issues(head, candidates)
    return planner.result


def _come_back_after(pauses: list[Pause]) -> Plan[None]:
    """No event tells of a pause's end. One that is more than a day off is left to a later sweep."""
    now = yield from steps.ReadClock()
    for end in sorted({pause.until for pause in pauses if pause.until}):
        if end - now <= gates.DAY:
            yield from steps.ScheduleSweep(end)


def _title_in_doubt(snapshot: IssueSnapshot, now: datetime) -> timedelta:
    """For how long. A round carries the title, so it waits until GitHub would show who has changed that."""
    if snapshot.issue and snapshot.record.round_is_due(now):
        return approval.timeline_lag(snapshot.issue)
    return timedelta()


class _Planner:
    def __init__(self, sweep: Sweep, pauses: list[Pause]) -> None:
        self._sweep, self._policy, self._pauses = sweep, sweep.policy, pauses
        self._paused = gates.public_pause_gate(pauses, "all", *gates.scopes_of(sweep.repository, pauses))
        self._latest = {snapshot.record.number: snapshot for snapshot in sweep.synced}
        self._ci_was_read = False
        self._ci_verdict: Condition | None = None
        self.result = AdmissionResult()

    def send_rounds(self) -> Plan[None]:
        for record in self._sweep.rounds:
            if why := self._paused or (yield from self._sweep_limit()):
                self._add(AdmissionResult(waits={ROUNDS: why}, reasons=frozenset([why.reason])))
            if why is None:
                yield from _isolated(record, self._send_round(record))
            elif self._paused and (yield from steps.ReadClock()) < self._sweep.deadline:
                yield from _isolated(record, _hold_round(record, why))

    def start_issues(self, head: IssueRecord, candidates: Candidates) -> Plan[None]:
        if why := (yield from self._queue_gate()):
            return self._hold_queue(why)
        record: IssueRecord | None = head
        while record:
            if limit := (yield from self._sweep_limit()):
                # A further sweep would start nothing while the review slots are full, so that is the truer reason.
                return self._hold_queue((yield from self._review_gate()) or limit)
            yield from _isolated(record, self._start_issue(record))
            if WHOLE_QUEUE in self.result.waits:
                break
            record = yield from candidates.next(self.result.waits)
        return None

    # Gates

    def _queue_gate(self) -> Plan[Condition | None]:
        sweep, now = self._sweep, (yield from steps.ReadClock())
        unwritable = None if sweep.attended else gates.write_gate(sweep.repository, now)
        if why := self._paused or sweep.config_fault or unwritable:
            return why
        if why := (yield from self._review_gate()):
            return why
        if sweep.repository.admission.in_line_for:
            return None  # It stands in line for a lane. Reading CI costs two calls, so that waits until there is room.
        return (yield from self._ci_gate())

    def _review_gate(self) -> Plan[Condition | None]:
        taken = yield from steps.CountReviewSlots()
        return gates.review_gate(taken, self._policy)

    def _sweep_limit(self) -> Plan[Condition | None]:
        limit = self._policy.max_dispatch_per_sweep
        if (yield from steps.ReadClock()) >= self._sweep.deadline:
            cause = "met its deadline"
        elif self.result.sent >= limit:
            cause = f"made its {limit} starts (`max_dispatch_per_sweep`)"
        else:
            return None
        return Condition(Reason.SWEEP_LIMIT, f"The last sweep {cause}. The next one goes on.")

    def _ci_gate(self) -> Plan[Condition | None]:
        """CI is read at most once in a run."""
        limits = self._policy.ci_backpressure
        if limits.enabled and not self._ci_was_read:
            self._ci_was_read = True
            try:
                load = yield from steps.ReadCi()
                self._ci_verdict = gates.ci_gate(load, limits)
            except StepFailed as failure:
                message = f"CI's load cannot be read, so nothing starts. {failure}"
                self._ci_verdict = Condition(Reason.CI_UNREADABLE, message)
                yield from steps.ReportFault(self._ci_verdict)
        return self._ci_verdict

    def _lane_gate(self, lane: LanePolicy, kind: LaunchKind = LaunchKind.START) -> Plan[Condition | None]:
        """A lane that is found closed is not asked again in this run. One closed to rounds may be open to starts."""
        has_own_allowance = kind is LaunchKind.ROUND and lane.max_daily_rounds is not None
        key = f"{lane.name} {ROUNDS}" if has_own_allowance else lane.name
        if why := self.result.closed.get(lane.name) or self.result.closed.get(key):
            return why
        had_turn, repository_id = lane.account in self.result.used, self._sweep.repository.id
        if why := (yield from lane_gate(lane, repository_id, self._pauses, had_turn=had_turn, kind=kind)):
            self._add(AdmissionResult(closed={key: why}))
        return why

    # Rounds

    def _send_round(self, record: IssueRecord) -> Plan[None]:
        """A round passes the gates of a start, but for the review slot, which it keeps."""
        assert record.current_attempt and record.current_attempt.lane
        lane = lane_of(record.current_attempt.lane, self._policy)
        if lane not in self._policy.lanes and record.current_attempt.grounds.by_run:
            message = f"Only `agent-dispatch run {record.number}` can send it, on the machine where the work began."
            yield from _hold_round(record, Condition(Reason.WAITING_FOR_RUN, message))
            return
        why = (yield from self._lane_gate(lane, LaunchKind.ROUND)) or (yield from self._ci_gate())
        if why is None and (snapshot := (yield from self._read_for_round(record))):
            why, sent = yield from steps.SendRound(snapshot, lane)
            self._add(sent)
        if why:
            self._note_refusal(lane, why)
            yield from steps.ReportWait(record.number, why)
            self._add(waiting(ROUNDS, [(lane, why)]))
            yield from _hold_round(record, why)

    def _read_for_round(self, record: IssueRecord) -> Plan[IssueSnapshot | None]:
        """None if the round is no longer due, or cannot be sent yet."""
        snapshot = yield from self._recent(record.number)
        has_earlier_sessions = len(record.sessions.known) > 1  # They are read only once the round is due.
        if snapshot is None or snapshot.session is None or has_earlier_sessions:
            snapshot = yield from steps.Sync(record.number)
        if wait := _title_in_doubt(snapshot, (yield from steps.ReadClock())):
            yield from steps.Sleep(wait)
            snapshot = yield from steps.Sync(record.number)
        self._add(AdmissionResult(synced=(snapshot,)))
        now = yield from steps.ReadClock()
        if _title_in_doubt(snapshot, now):
            self._add(AdmissionResult(again=True))
            return None
        return snapshot if snapshot.record.round_is_due(now) else None

    # Starts

    def _start_issue(self, record: IssueRecord) -> Plan[None]:
        """Offers the issue to each of its lanes in turn."""
        if record.cooldown:  # A lane refused it, and may have made a session all the same. A sync looks for that.
            record = (yield from self._sync(record.number)).record
        if record.queue is None:
            return
        if record.cooldown:
            yield from steps.ReportWait(record.number, record.standing)
            return
        refusals: list[tuple[LanePolicy, Condition]] = []
        run_lane = self._sweep.run_lane
        for lane in [run_lane] if run_lane else lanes_to_try(record, self._policy):
            why = yield from self._offer(record, lane)
            if why is None:
                return
            self._note_refusal(lane, why)
            refusals.append((lane, why))
        if refusals:
            yield from self._after_refusals(record, refusals)

    def _offer(self, record: IssueRecord, lane: LanePolicy) -> Plan[Condition | None]:
        """Why this lane did not take the issue, or None if the issue has been dealt with for this run."""
        if why := (yield from self._lane_gate(lane)):
            return why
        if unlisted := (yield from steps.FindUnlistedLane()):  # With a new store, its marker may be on any lane.
            return scan_incomplete(unlisted)
        if busy := (yield from self._ci_gate()):
            self._hold_queue(busy)
            return None
        snapshot = yield from self._read_for_start(record)
        if snapshot is None or (yield from self._adopt(snapshot.record)):
            return None
        why, started = yield from steps.StartIssue(snapshot, lane)
        self._add(started)
        closed = started.closed.get(lane.name)
        if closed and closed.reason is Reason.WORKFLOW_OUTDATED:  # No run was made, so the next lane may take it.
            return closed
        return why

    def _read_for_start(self, record: IssueRecord) -> Plan[IssueSnapshot | None]:
        """None if the issue cannot be read, or is no longer the one that passed the gates."""
        snapshot = yield from self._recent(record.number)
        had_sessions = bool(record.sessions.known)  # One may have come to life since the retry.
        is_recent = snapshot is not None and snapshot.record.revision == record.revision
        if not is_recent or had_sessions or record.as_step:  # What holds a step can change without touching it.
            snapshot = yield from steps.TrySync(record, follow=had_sessions)
        if snapshot is None:
            return None
        if snapshot.issue and snapshot.issue.transferred_from:  # It may have left a live session behind.
            snapshot = yield from steps.Sync(record.number)
        self._add(AdmissionResult(synced=(snapshot,)))
        if snapshot.record.queue == record.queue and not snapshot.record.cooldown:
            return snapshot
        self._add(AdmissionResult(again=snapshot.record.queue is not None))
        return None

    def _after_refusals(self, record: IssueRecord, refusals: list[tuple[LanePolicy, Condition]]) -> Plan[None]:
        closed = [(lane, why) for lane, why in refusals if not why.reason.has(Trait.NEVER_STARTED)]
        if not closed:  # No lane will ever take it.
            self._add((yield from steps.FlagUnstartable(self._latest[record.number], refusals[0][1])))
        elif not (yield from self._adopt(record)):
            yield from steps.ReportWait(record.number, closed[0][1])
            # A lane that only cannot take this issue is still open to the rest of the queue.
            queue = record.queue if record.queue and closed == refusals else alone(record.number)
            self._add(waiting(queue, closed))

    def _adopt(self, record: IssueRecord) -> Plan[bool]:
        """Follows a session that carries the issue's marker, if there is one that its record does not know."""
        found = yield from steps.HasUnknownSession(record)
        if found:
            yield from self._sync(record.number)
        return found

    # What this run has read and done

    def _recent(self, number: int) -> Plan[IssueSnapshot | None]:
        snapshot, now = self._latest.get(number), (yield from steps.ReadClock())
        return snapshot if snapshot and now - snapshot.at <= _FRESH else None

    def _sync(self, number: int) -> Plan[IssueSnapshot]:
        snapshot = yield from steps.Sync(number)
        self._add(AdmissionResult(synced=(snapshot,)))
        return snapshot

    def _note_refusal(self, lane: LanePolicy, why: Condition) -> None:
        if why.reason is Reason.WAITING_TURN:
            self._add(AdmissionResult(offered=frozenset([lane.account])))

    def _hold_queue(self, why: Condition) -> None:
        self._add(AdmissionResult(waits={WHOLE_QUEUE: why}))

    def _add(self, more: AdmissionResult) -> None:
        self.result |= more
        self._latest |= {snapshot.record.number: snapshot for snapshot in more.synced}


def _hold_round(record: IssueRecord, why: Condition) -> Plan[None]:
    """The figures in a gate's message change often, and are not worth a write each."""
    said = record.attempt.follow_up.held_by if record.attempt else None
    if said is None or (said.reason, said.until) != (why.reason, why.until):
        yield from steps.HoldRound(record.number, why)


def _isolated(record: IssueRecord, work: Plan[None]) -> Plan[None]:
    """One bad issue never stops the rest."""
    try:
        yield from work
    except StepFailed as failure:
        yield from steps.ReportFailure(failure, record.number)
