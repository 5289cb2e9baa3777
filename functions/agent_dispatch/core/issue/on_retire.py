"""What leaving a lane for good does to one issue."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Literal

from agent_dispatch.core.attempt import on_start
from agent_dispatch.core.attempt.record import Attempt, AttemptState, LaneRef
from agent_dispatch.core.attempt.transitions import Trigger, move, new_attempt, without_attempt
from agent_dispatch.core.issue import on_command
from agent_dispatch.core.issue.observed import Issue, Labels, PullRequest
from agent_dispatch.core.issue.record import Answer, IssueRecord
from agent_dispatch.core.lane.record import SessionRecord
from agent_dispatch.core.policy.dispatch import Policy
from agent_dispatch.core.pull_request import on_pull_request
from agent_dispatch.core.reasons import Condition, Reason, Trait
from agent_dispatch.core.render.labels import automatic_label_declined
from agent_dispatch.core.session.observed import OVER, Session
from agent_dispatch.core.session.record import SessionRef
from agent_dispatch.core.session.transitions import SessionTrigger, move_session, with_session, withdraw_stop

#: A create that was sent this recently may still be on its way, or its session not be listed yet.
_CREATE_SETTLES = timedelta(minutes=5)


@dataclass(frozen=True)
class OldLabels:
    """The labels of the provider's own shipped policy, and the one on which it starts sessions by itself."""

    state: tuple[str, ...] = ()
    automatic: str | None = None
    trigger: str | None = None
    completion: str | None = None

    @property
    def started(self) -> tuple[str, ...]:
        return tuple(filter(None, (*self.state, self.trigger, self.completion)))

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(filter(None, (*self.started, self.automatic)))


@dataclass(frozen=True)
class RetirementFacts:
    lane: LaneRef
    old: OldLabels
    record: IssueRecord
    issue: Issue | None
    #: On the lane, oldest first: the attempt's own, and those with the issue's marker that are alive or unknown.
    sessions: tuple[Session, ...] = ()
    pull_requests: tuple[PullRequest, ...] = ()
    can_cancel: bool = False
    #: Why the lane cannot be read.
    problem: str | None = None
    #: Sessions with the issue's marker on other lanes, and why one might have been missed.
    others: tuple[SessionRecord, ...] = ()
    doubt: str | None = None
    #: A maintainer put on the trigger label, and nobody else has edited the text since.
    trigger_approves: bool = False


RetirementOutcome = Literal["review", "queue", "done", "follow", "keep", "wait"]


@dataclass(frozen=True)
class RetirementStep:
    outcome: RetirementOutcome
    message: str
    #: Labels that take the place of old ones. The record's own labels follow from it and are not listed.
    add: tuple[str, ...] = ()
    remove: tuple[str, ...] = ()
    cancel: tuple[str, ...] = ()
    risk: str | None = None


def _reference(facts: RetirementFacts, session: Session) -> str:
    return f"{facts.lane.account}/{session.id}"


def _is_on_lane(attempt: Attempt | None, lane: LaneRef) -> bool:
    return attempt is not None and attempt.account == lane.account


def _successors(facts: RetirementFacts) -> list[SessionRecord]:
    """Sessions on other lanes that have taken the issue over, as after a lost store or an old backup."""
    newest = max((session.created_at for session in facts.sessions if session.created_at), default=None)
    unknown = (s for s in facts.others if s.reference not in facts.record.sessions.known)
    later = [session for session in unknown if newest is None or session.created_at > newest]
    return [session for session in facts.others if session.live or session in later]


def _belongs(facts: RetirementFacts, issue: Issue, policy: Policy) -> bool:
    """Whether the lane has the issue, by our record or, where there is none, by labels and markers."""
    record, attempt = facts.record, facts.record.current_attempt
    if attempt and attempt.lane:
        return _is_on_lane(attempt, facts.lane)
    unknown = [session for session in facts.sessions if _reference(facts, session) not in record.sessions.known]
    # Our own labels on an issue that no attempt claims are about to be cleared.
    labels = issue.labels if attempt else issue.labels.changed((), policy.state_labels)
    if labels.among(facts.old.started) or any(session.alive for session in unknown):
        return True
    if attempt:
        return bool(unknown) or (not attempt.why.reason.has(Trait.NEVER_STARTED) and not facts.others)
    barred = record.cooldown is not None and record.cooldown.lane.account == facts.lane.account
    return barred or any(pull.state != "closed" for pull in facts.pull_requests)


def decide(facts: RetirementFacts, policy: Policy, now: datetime) -> RetirementStep | None:
    """None for an issue that the lane has nothing to do with."""
    issue = facts.issue
    cancel = tuple(session.id for session in facts.sessions if session.holds_slot and facts.can_cancel)
    if issue is None or not issue.open:
        return RetirementStep("keep", "It is closed.", cancel=cancel) if cancel else None
    # With no completion label to take its place, the old one is all that would outlast a lost store.
    completion = policy.completion_label or facts.old.completion or ""
    current = Labels((policy.queue_label, policy.automatic_queue_label, completion, *policy.state_labels))
    remove = tuple(name for name in issue.labels.among(facts.old.names) if name not in current)
    queued = facts.old.automatic in Labels(remove) and not automatic_label_declined(issue, facts.record, policy)
    add = (policy.automatic_queue_label,) if queued and policy.automatic_queue_label not in issue.labels else ()
    if not _belongs(facts, issue, policy):
        return RetirementStep("keep", "The lane does not have it.", add, remove, cancel) if remove or cancel else None
    outcome, message = _outcome(facts, issue, now)
    if outcome == "wait":
        return RetirementStep(outcome, message)
    if outcome != "queue":
        return RetirementStep(outcome, message, add, remove, cancel)
    approval = [policy.queue_label] if facts.trigger_approves and policy.queue_label not in issue.labels else []
    return RetirementStep(outcome, message, (*add, *approval), remove, cancel, _risk(facts, issue))


def _outcome(facts: RetirementFacts, issue: Issue, now: datetime) -> tuple[RetirementOutcome, str]:
    attempt = facts.record.current_attempt
    if attempt and (attempt.state is AttemptState.DONE or attempt.why.reason.has(Trait.STOPPED_BY_PERSON)):
        return "keep", f"It stays as it is. {attempt.why.message}"
    if attempt is None and facts.old.completion in issue.labels and not _successors(facts):
        return "done", "It was completed, so it is not started again."
    delivered = [pull for pull in facts.pull_requests if pull.state != "closed"]
    if not delivered and (successors := _successors(facts)):
        return "follow", f"It has a session on lane {successors[0].lane.name}, which is followed."
    if facts.doubt and not _is_on_lane(attempt, facts.lane):
        return "wait", f"Another lane may have it. {facts.doubt}"
    if open_ones := [*(pull.url for pull in delivered if pull.state == "open"), *issue.open_pull_requests]:
        return "review", f"It stays in review: {open_ones[0]}"
    if delivered:
        return "review", f"Its pull request was merged, so it is not started again: {delivered[0].url}"
    if facts.doubt:
        return "wait", f"Another lane may have it. {facts.doubt}"
    searches = (search for search in facts.record.sessions.searches if search.lane.account == facts.lane.account)
    settled = [s.bars_until or (s.sent_at if s.refused else s.sent_at + _CREATE_SETTLES) for s in searches]
    if not facts.sessions and any(now < moment for moment in settled):
        return "wait", "A start was sent moments ago, and its session may still appear."
    return "queue", "It goes back to the queue."


def _risk(facts: RetirementFacts, issue: Issue) -> str | None:
    attempt = facts.record.current_attempt
    alive = [session for session in facts.sessions if session.holds_slot]
    if alive and not facts.can_cancel:
        return f"Its session is alive, and the lane cannot cancel it. Stop it at {alive[0].url or alive[0].id}"
    if facts.old.trigger in issue.labels:
        return f"A session that the label `{facts.old.trigger}` started cannot be found, so it may still be running."
    known_to_be_over = attempt and attempt.session and attempt.session.state in OVER
    if facts.problem and not known_to_be_over:
        return "The lane cannot be read, so its session may be alive or may have delivered."
    return None


def _attempt(facts: RetirementFacts, attempt_id: str, trigger: Trigger, why: Condition, now: datetime) -> Attempt:
    attempt = facts.record.current_attempt
    if attempt is None:
        return replace(new_attempt(facts.record, attempt_id, trigger, why, now), lane=facts.lane)
    started_at = None if attempt.state is AttemptState.RESERVED else attempt.started_at
    return move(replace(attempt, lane=attempt.lane or facts.lane, started_at=started_at), trigger, why, now)


def _with_sessions(facts: RetirementFacts, record: IssueRecord) -> IssueRecord:
    """The dispatcher never reads the lane again, so this is the last that the record hears of its sessions."""
    attempt = record.current_attempt
    own = attempt.session.id if attempt and attempt.session else None
    session = next((s for s in reversed(facts.sessions) if own in (None, s.id)), None)
    if attempt and session and _is_on_lane(attempt, facts.lane):
        attempt = withdraw_stop(with_session(attempt, SessionRef(session.id, session.url, session.state)))
        if session.alive != attempt.is_alive:
            attempt = move_session(attempt, SessionTrigger.SIGN_OF_LIFE if session.alive else SessionTrigger.ENDED)
        record = record.with_attempt(attempt)
    known = dict.fromkeys([*record.sessions.known, *(_reference(facts, session) for session in facts.sessions)])
    return record.with_sessions(known=tuple(known))


def held(facts: RetirementFacts, attempt_id: str, now: datetime) -> IssueRecord:
    """Keeps the issue from starting while its session is stopped and its labels change, however long that takes."""
    name = facts.lane.name
    why = Condition(
        Reason.LANE_RETIRED, f"Lane {name} is retired. `agent-dispatch retire {name}` returns it to the queue."
    )
    return facts.record.with_attempt(_attempt(facts, attempt_id, Trigger.RETIRED, why, now))


def settled(facts: RetirementFacts, step: RetirementStep, attempt_id: str, now: datetime) -> IssueRecord:
    """The record before the labels change. One that goes back to the queue is held until they have."""
    record = facts.record
    if step.outcome == "queue":
        return _with_sessions(facts, held(facts, attempt_id, now))
    if step.outcome == "follow":
        successors = _successors(facts)
        known = tuple(k for k in record.sessions.known if k not in {session.reference for session in successors})
        record = without_attempt(record.with_sessions(known=known), Trigger.SUPERSEDED)
        return on_start.adopt(record, successors, attempt_id, now)
    if step.outcome == "done":
        record = record.with_attempt(
            _attempt(facts, attempt_id, Trigger.COMPLETION_LABEL, Condition(Reason.COMPLETED, step.message), now)
        )
    if step.outcome == "review":
        assert facts.issue is not None
        pulls = {pull.url: pull for pull in facts.pull_requests}
        pulls |= {url: PullRequest(url, "open", ours=url in pulls) for url in facts.issue.open_pull_requests}
        reviewed = record.attempt is not None and record.attempt.state is AttemptState.IN_REVIEW
        why = record.why if reviewed else on_pull_request.IN_REVIEW
        attempt = _attempt(facts, attempt_id, Trigger.RETIRED_IN_REVIEW, why, now)
        record = record.with_attempt(replace(attempt, pull_requests=tuple(pulls.values())))
    return _with_sessions(facts, record)


def released(record: IssueRecord, lane: LaneRef, by: str, now: datetime) -> IssueRecord:
    """Ends the hold. A record that has moved on meanwhile is left as it is."""
    if not (record.current_attempt and record.current_attempt.why.reason is Reason.LANE_RETIRED):
        return record
    text = f"Lane {lane.name} is retired, so the issue may start again on another lane."
    answer = Answer("retry", by, now, True, text, typed=True)
    searches = tuple(search for search in record.sessions.searches if search.lane.account != lane.account)
    return on_command.with_answer(on_command.release(record.with_sessions(searches=searches)), answer)
