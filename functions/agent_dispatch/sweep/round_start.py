"""One round: gather its evidence, spend its causes in a transaction, send it once, record."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from agent_dispatch.base.errors import ServiceError
from agent_dispatch.base.logs import redact
from agent_dispatch.controller import persist
from agent_dispatch.controller.context import RepoContext
from agent_dispatch.core.admission.result import AdmissionResult
from agent_dispatch.core.attempt import on_limit, on_start
from agent_dispatch.core.attempt.record import Attempt
from agent_dispatch.core.issue import start_instructions
from agent_dispatch.core.issue.approval import is_unchanged_since
from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.issue.snapshots import IssueSnapshot
from agent_dispatch.core.lane.record import SessionRecord
from agent_dispatch.core.policy.dispatch import FollowUpPolicy, LanePolicy
from agent_dispatch.core.pull_request import causes, checks, instructions, on_round, review_prompt
from agent_dispatch.core.pull_request.observed import PullStatus
from agent_dispatch.core.pull_request.review_prompt import Feedback
from agent_dispatch.core.reasons import Condition, Reason
from agent_dispatch.core.render.prompt import issue_text
from agent_dispatch.core.render.round_prompt import Evidence, answer_prompt, revision_prompt
from agent_dispatch.core.session import snapshot
from agent_dispatch.core.session.observed import Session
from agent_dispatch.core.spend.record import LaunchKind
from agent_dispatch.github.log_excerpt import TOO_LONG
from agent_dispatch.lanes import launch
from agent_dispatch.lanes.errors import Busy, Refusal
from agent_dispatch.lanes.port import RoundWork, Target
from agent_dispatch.sweep.launch import Launch, Outcome, Step

_LOGS = 3
#: Reviews leave this much of a prompt free.
_ROOM_FOR_CHECKS, _ROOM_FOR_NOTES = 20_000, 2000


def target_of(attempt: Attempt, base: str = "") -> Target | None:
    pull = attempt.followed_pull
    if not (pull.number and pull.branch and pull.head):
        return None
    merge_base = any(causes.kind_of(cause) in ("conflict", "base") for cause in attempt.follow_up.due)
    return Target(pull.number, pull.branch, base, pull.head, merge_base=merge_base)


class RoundStart(Launch):
    _kind = LaunchKind.ROUND

    def __init__(self, ctx: RepoContext, fresh: IssueSnapshot, lane: LanePolicy) -> None:
        attempt, seen = fresh.record.current_attempt, fresh.session
        assert attempt and seen and seen.session
        super().__init__(ctx, fresh, lane, attempt.id)
        self._attempt, self._session = attempt, seen.session
        self._name = on_round.next_name(attempt, ctx.runtime.new_id()[:6])
        self._opening, self._pull = f"{self._marker} {self._name}", seen.pull
        self._gathered = self._evidence(seen.pull)
        self._feedback = self._fitting_feedback(seen.pull) if seen.pull else Feedback(attempt.follow_up.due)
        self._gathered = replace(
            self._gathered, reviews=self._feedback.asked, earlier_threads=self._feedback.background
        )
        self._resume_from = self._kept_work()
        if seen.pull is None:
            self._brief(self._opening, rest=answer_prompt("", self._gathered, lambda _: True))

        commands = (*self._gathered.repeated, *self._gathered.instructions)
        self._by = tuple(dict.fromkeys([*(each.by for each in commands), *self._feedback.by]))

    @property
    def prompt(self) -> str:
        def fits(prompt: str) -> bool:
            return self._lane.capabilities.excess(prompt) is None

        ctx, issue = self._ctx, self._issue
        if self._briefing:
            return redact(answer_prompt(self._briefing.prompt, self._gathered, fits))
        assert self._pull is not None
        approved = is_unchanged_since(issue, self._attempt.began_at, ctx.policy, self._fresh.record.next_start.approval)
        text = issue_text(issue.title, issue.body) if approved else None
        return redact(revision_prompt(self._opening, self._subject, self._pull, self._gathered, text, fits))

    def run(self) -> tuple[Condition | None, AdmissionResult]:
        """Also returns the gate that has closed meanwhile, if one has."""
        ctx, lane = self._ctx, self._policy
        launch.prepare(self._lane, ctx.address)
        ctx.lease.hold()
        # Counted from the read, since what it showed of the pull request is what the round is sent for.
        send_by = self._fresh.at + on_start.CREATE_WINDOW
        taken = ctx.store.transaction(self._take_slots)
        if not isinstance(taken, tuple):
            return taken, AdmissionResult(again=taken is None)
        reserved, ctx.repository = taken
        persist.announce(ctx, self._fresh.record, reserved)
        if ctx.now() > send_by:
            self._settle(Outcome(self._never_sent(on_start.INTERRUPTED)))
            ctx.enqueue("reconcile", bucket_seconds=10)
            return None, AdmissionResult()
        return None, AdmissionResult(used=frozenset([lane.account]), sent=1) | self._hand_over(
            reserved, self._issue, send_by
        )

    def _kept_work(self) -> str | None:
        """The newest of the sessions that a limit stopped and that left work."""
        resumption = on_limit.awaited(self._attempt)
        stopped = reversed(resumption.sessions) if resumption else ()
        return next((each for each in stopped if self._lane.has_kept_work(self._ctx.address, each)), None)

    def _evidence(self, pull: PullStatus | None) -> Evidence:
        was = self._attempt.follow_up
        due = instructions.as_they_read_now((x for x in was.instructions if x.id in was.due), self._issue, pull)
        repeated = tuple(each for each in due if each.id in was.spent and was.waiting_instructions)
        evidence = Evidence(
            instructions=tuple(each for each in due if each not in repeated),
            repeated=repeated,
            conversation=tuple(each for each in was.instructions if each.id in was.spent and each.id not in was.due),
            lane_publishes=self._lane.capabilities.publishes_work,
            rules=self._ctx.policy.instructions,
            directions=tuple(start_instructions.current(self._fresh.record, self._issue, self._ctx.policy)),
        )
        rules = self._ctx.policy.follow_up_on(self._policy)
        if pull is None or rules is None:
            return evidence
        failed = checks.failed(pull) if f"ci:{pull.head}" in was.due else []
        jobs = [check.job_id for check in failed if check.job_id][:_LOGS]
        return replace(
            evidence,
            conflict=f"conflict:{pull.head}" in was.due,
            mended_base=f"base:{pull.head}" in was.due,
            checks=tuple(failed),
            logs={job: log for job in jobs if (log := self._log(job))},
        )

    def _logs_left_out(self) -> Iterator[str]:
        logs = self._gathered.logs or {}
        jobs = {check.job_id: check.name for check in self._gathered.checks if check.job_id}
        if unread := [name for job, name in jobs.items() if job not in logs]:
            yield f"the log of {causes.named(unread)}: a round takes {_LOGS} logs, if GitHub gives them."
        if too_long := [jobs[job] for job, log in logs.items() if log.endswith(TOO_LONG)]:
            yield f"the end of the log of {causes.named(too_long)}: it is too long to read."

    def _log(self, job_id: int) -> str | None:
        try:
            return self._ctx.pulls.log_excerpt(job_id)
        except ServiceError:
            return None  # The check's name and annotations still say much.

    def _fitting_feedback(self, pull: PullStatus) -> Feedback:
        gathered = self._gathered
        bare = replace(gathered, checks=(), conversation=(), directions=())
        rest = revision_prompt(self._opening, self._subject, pull, bare, None, lambda _: True)
        rest += " " * (_ROOM_FOR_CHECKS if gathered.checks else _ROOM_FOR_NOTES)

        def fits(text: str) -> bool:
            return self._lane.capabilities.excess(rest + text) is None

        rules = self._ctx.policy.follow_up_on(self._policy) or FollowUpPolicy()
        return review_prompt.gather(self._attempt.follow_up, pull, rules, fits)

    @property
    def _subject(self) -> str:
        return f"issue #{self._number} of {self._ctx.repository.name}"

    def _is_reserved(self, record: IssueRecord) -> bool:
        sending = record.attempt and record.attempt.follow_up.sending
        return sending is not None and sending.id == self._name

    def _reserved(self, record: IssueRecord, now: datetime) -> IssueRecord:
        own_session = self._lane.capabilities.session_per_round
        assert record.attempt is not None
        attempt = record.attempt.following(due=self._feedback.causes).leaving_out(*map(redact, self._feedback.left_out))
        attempt = attempt.leaving_out(*self._logs_left_out())
        record = record.with_attempt(attempt)
        return on_round.reserve(record, self._name, self._session.turn, now, own_session=own_session, by=self._by)

    def _send(self, send_by: datetime) -> Session:
        target = target_of(self._attempt, self._pull.base) if self._pull else None
        work = self._work_for(self._opening, self.prompt)
        return launch.send_round(self._lane, RoundWork(work, self._name, self._session.id, target, self._resume_from))

    def _kept(self, session: SessionRecord, known: SessionRecord | None) -> SessionRecord:
        if known and session.id == self._session.id:
            return snapshot.woken(known, self._ctx.now())
        return replace(super()._kept(session, known), round=self._name)

    def _arrived(self, session: SessionRecord) -> Step:
        return lambda record: on_round.arrived(record, self._name, session, self._ctx.now())

    def _never_sent(self, why: Condition) -> Step:
        self._ctx.enqueue("reconcile", bucket_seconds=10)
        return lambda record: on_round.never_sent(record, self._name)

    def _refused(self, error: Refusal, why: Condition, said: str | None) -> Step:
        note = why.message if why.reason is Reason.WORKFLOW_OUTDATED else said
        refused = on_round.refused_as_busy if isinstance(error, Busy) else on_round.refused
        return lambda record: refused(record, self._name, self._policy, note, self._ctx.now())

    def _spares_the_lane(self, reason: Reason) -> bool:
        if reason is Reason.WORKFLOW_OUTDATED:  # Starts need fewer inputs.
            return True
        # The one session that takes the rounds may have ended for good.
        return reason is Reason.CREATE_REFUSED and not self._lane.capabilities.session_per_round

    def _unconfirmed(self, why: Condition) -> Step:
        return lambda record: record
