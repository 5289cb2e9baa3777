"""The one decision about an issue: from its record and what was just observed, to a new record and its effects."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from agent_dispatch.core.attempt import on_start
from agent_dispatch.core.attempt.on_start import SessionSearch
from agent_dispatch.core.attempt.record import AttemptState
from agent_dispatch.core.issue import command_intake, eligibility, notices, on_command, on_issue, unattended
from agent_dispatch.core.issue.approval import is_unchanged_since
from agent_dispatch.core.issue.effects import (
    Acknowledge,
    CallStep,
    CloseUnchanged,
    ComeBack,
    Decision,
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
)
from agent_dispatch.core.issue.observed import Issue, Labels
from agent_dispatch.core.issue.record import LABEL_REMOVAL_DOUBT, POSTING_CLAIM, Command, IssueRecord, Merge, Message
from agent_dispatch.core.model.repository_record import ROUNDS, RepositoryRecord, gate_of
from agent_dispatch.core.parent import campaign, on_steps, progress
from agent_dispatch.core.plan import making, on_plan
from agent_dispatch.core.policy.dispatch import Policy
from agent_dispatch.core.pull_request import instructions, on_progress, on_review, on_round, replies
from agent_dispatch.core.pull_request.record import FollowedPull, FollowUp
from agent_dispatch.core.reasons import Reason
from agent_dispatch.core.render import comment
from agent_dispatch.core.render.labels import LabelChanges, state_changes
from agent_dispatch.core.routing.policy import RoutingPolicy
from agent_dispatch.core.session import on_session, stop_warnings
from agent_dispatch.core.session.on_other_sessions import apply_others, hold_for_origin
from agent_dispatch.core.session.on_session import SessionObservation
from agent_dispatch.core.spend import ledger, other_sessions
from agent_dispatch.core.spend.other_sessions import CostReading

_SHORT_WAIT = timedelta(minutes=1)


@dataclass(frozen=True)
class Observation:
    repository: RepositoryRecord
    routing: RoutingPolicy
    fingerprint: str
    #: None if GitHub shows no such issue.
    issue: Issue | None
    #: When it had been read. What else was read follows from the requests that were due then.
    at: datetime
    #: For an attempt that has to be made up, for a label or a session that no record explains.
    spare_id: str
    #: A pull request that it waited for, and that turned out to be merged when it was no longer linked.
    merged_pull: Merge | None = None
    #: The records with this issue's title and body, where the policy asks for them.
    twins: tuple[IssueRecord, ...] = ()
    #: None if the lanes were not asked.
    search: SessionSearch | None = None
    session: SessionObservation = SessionObservation()
    #: Of the sessions beside the attempt's own.
    costs: tuple[CostReading, ...] = ()


def decide(stored: IssueRecord, seen: Observation, policy: Policy, now: datetime) -> Decision:
    issue, repository = seen.issue, seen.repository
    record = take_in(stored, seen, policy)
    if issue and seen.session.pull:
        record = command_intake.accept_on_pull_request(
            record, issue, seen.session.pull, policy, repository.commands_since, now
        )
    command = record.inbox.command
    if seen.search:
        record = _follow(on_start.after_search(record, seen.search, seen.spare_id, now), seen, policy, now)
        record = replies.after_round(stored, record, seen.session.pull)
        record = hold_for_origin(record, seen.search.unconfirmed_elsewhere, seen.spare_id, now)
    record, routing = eligibility.reassess(record, issue, seen.routing, repository, policy, now)
    if record.request:
        record = _obey(record, seen, policy, now)
        record, routing = eligibility.reassess(record, issue, seen.routing, repository, policy, now)
    if seen.search and issue:
        record = on_review.review(record, issue, seen.session, policy, now)
    if seen.search:
        record = stop_warnings.note(record, issue, policy, can_cancel=seen.session.capabilities.cancel)
    if seen.session.lane:
        record = notices.blame_lane(stored, record, seen.session.lane, repository.lanes, now)
    has_changed = (record.standing, record.as_parent) != (stored.standing, stored.as_parent)
    if has_changed and comment.is_kept_current(record, issue):
        record = record.mark_dirty()
    if record.open and _follow_up(record).due_at:
        record = replace(record, todo="round")

    effects: list[Effect] = [SendToAgent()] if record.sending and not stored.sending else []
    effects += (*_stops(record, seen.session), *_reruns(stored, record), *_timers(stored, record, now))
    if record.why.reason is Reason.DELAYED and record.why.until and record.why != stored.why:
        effects.append(SweepAt(record.why.until))
    effects += _acknowledgements(command, stored)
    effects += map(CallStep, on_steps.calls(stored, record))
    record, claimed = replies.claim(record, issue, seen.session.pull, seen.at, now)
    effects += [PostReplies(claimed)] if claimed else []
    record, making_steps = _claim_sub_issues(record, now)
    record, shown = show(record, issue, policy, now, routing)
    shown += making_steps
    if not (effects or stored.view.pending) and _is_shown(record, shown, policy):
        record = replace(record, view=replace(record.view, pending=False))
    return Decision(record, (*effects, *shown))


def _claim_sub_issues(record: IssueRecord, now: datetime) -> Decision:
    """As for notices, the claim is committed first. The further look is for a run that fails or dies."""
    if not making.is_under_way(record):
        return Decision(record, ())
    if claimed := making.claim(record, now):
        return Decision(claimed.mark_dirty(), (MakeSubIssues(now), LookAgain(30)))
    return Decision(record.mark_dirty(), (LookAgain(30),))


def _acknowledgements(command: Command | None, stored: IssueRecord) -> Iterator[Acknowledge]:
    """For a command that this decision was the first to read."""
    if command and command.comment_id and command != stored.inbox.command:
        yield Acknowledge(command.comment_id, command.typed_in)


def _is_shown(record: IssueRecord, effects: tuple[Effect, ...], policy: Policy) -> bool:
    """A change that alters no label or comment leaves nothing pending, which spares the write that would clear that."""
    unchanged = (WriteLabels(LabelChanges(), LabelChanges()), WriteStatus())
    said = comment.digest(comment.status_comment(record, policy))
    return effects == unchanged and not record.backoffs and record.view.comment_digest == said


def _follow(record: IssueRecord, seen: Observation, policy: Policy, now: datetime) -> IssueRecord:
    live = _follow_up(record).live
    if live and seen.session.round_arrived:
        return on_round.arrived(record, live.id, None, now)  # The session was read before, so it may not show it.
    if session := seen.session.session:
        record = ledger.note_figures(record, session, seen.session.result, seen.session.capabilities.cost_unit, now)
    record = on_session.apply_observation(record, seen.issue, seen.session, policy, now)
    record = apply_others(record, seen.issue, seen.session.others, seen.spare_id, now)
    if not (record.attempt and record.attempt.state is AttemptState.RESERVED):  # No session is read for that.
        record = other_sessions.note(record, seen.costs, now)
    # A command may replace the attempt in this same decision, and its entries must have ended by then.
    return ledger.keep_up(on_progress.track(record, seen.session, policy, now))


def _obey(record: IssueRecord, seen: Observation, policy: Policy, now: datetime) -> IssueRecord:
    if seen.issue and (after := on_plan.carry_out(record, seen.issue, seen.session, policy, now)):
        return after
    waits, attempt, issue = seen.repository.admission.waits, record.current_attempt, seen.issue
    gate = gate_of(waits, record.queue, record.number)
    gate = waits.get(ROUNDS) if _follow_up(record).due_at else gate
    approved = bool(
        attempt and issue and is_unchanged_since(issue, attempt.began_at, policy, record.next_start.approval)
    )
    after = on_command.carry_out(record, seen.session, gate, policy, now, text_approved=approved)
    return _with_comments_left_out(record, after, seen)


def _with_comments_left_out(before: IssueRecord, after: IssueRecord, seen: Observation) -> IssueRecord:
    """If a command's text has just been taken for the agent."""
    command, attempt = before.inbox.command, after.current_attempt
    if not (command and attempt and seen.issue) or command.verb not in ("reply", "revise"):
        return after
    if not after.sending and attempt.follow_up.instructions == _follow_up(before).instructions:
        return after
    anew = not after.sending and not attempt.pull_requests
    noted = instructions.note_comments_left_out(attempt, command, seen.issue, seen.session.pull, starts_a_session=anew)
    return after.with_attempt(noted)


def _follow_up(record: IssueRecord) -> FollowUp:
    return record.current_attempt.follow_up if record.current_attempt else FollowUp()


def _followed_pull(record: IssueRecord) -> FollowedPull:
    return record.current_attempt.followed_pull if record.current_attempt else FollowedPull()


def _reruns(before: IssueRecord, after: IssueRecord) -> Iterator[RerunFailedJobs]:
    if (rerun := _follow_up(after).rerun) and rerun != _follow_up(before).rerun:
        yield from map(RerunFailedJobs, rerun.runs)


def _timers(before: IssueRecord, after: IssueRecord, now: datetime) -> Iterator[ComeBack]:
    """Longer waits are left to the schedule."""
    due_at, look_at = _follow_up(after).due_at, _followed_pull(after).look_at
    if due_at and due_at != _follow_up(before).due_at:
        yield ComeBack(due_at, to="send_round")
    if look_at and look_at != _followed_pull(before).look_at and look_at - now <= _SHORT_WAIT:
        yield ComeBack(look_at, to="look")


def _stops(record: IssueRecord, seen: SessionObservation) -> Iterator[StopSession]:
    """Closing the issue or cancelling its attempt stops every session that it has."""
    attempt = record.current_attempt
    cancelling = attempt is not None and attempt.is_stopping
    if attempt and cancelling and attempt.lane and seen.session:
        yield StopSession(attempt.lane, seen.session.id)
    if cancelling or not record.open:
        stoppable = (other for other in seen.others if other.session and other.at_work and other.can_cancel)
        yield from (StopSession(other.stored.lane, other.stored.id) for other in stoppable)


def take_in(record: IssueRecord, seen: Observation, policy: Policy) -> IssueRecord:
    """The part of the decision that needs only the issue."""
    record = on_issue.note_issue(record, seen.issue, policy, seen.spare_id, seen.at)
    if seen.issue is None:
        return record
    record = command_intake.accept(record, seen.issue, policy, seen.repository.commands_since, seen.at)
    text = seen.issue.text_digest
    first = (record.rivals.text_digest == text and record.rivals.duplicate_of) or unattended.original(
        record.number, seen.twins
    )
    record = record.with_rivals(text_digest=text, duplicate_of=first)
    return replace(record, digest=seen.issue.digest(seen.fingerprint)).with_rivals(
        merged_pull=seen.merged_pull or record.rivals.merged_pull
    )


def needs_sessions(stored: IssueRecord, record: IssueRecord, issue: Issue | None, policy: Policy) -> bool:
    """Whether what `take_in` found cannot be decided without asking the lanes."""
    attempt = record.current_attempt
    if attempt is None:
        return bool(record.sessions.others) and stored.open != record.open
    vetoed = issue is not None and attempt.state is AttemptState.RUNNING and on_issue.personal_veto(issue, policy)
    news = vetoed or stop_warnings.is_unnoted(record, issue, policy)
    return bool(record.request or record.replies or news or attempt.follow_up.due_at or stored.open != record.open)


def show(
    record: IssueRecord, issue: Issue | None, policy: Policy, now: datetime, routing: LabelChanges | None = None
) -> Decision:
    """The effects that bring the issue's labels and comments in line with its record."""
    if issue is None:
        return Decision(record.without_messages(*_notices(record)), ())
    if command_intake.awaits_timeline(record, issue, policy):
        return Decision(record.mark_dirty(), (LookAgain(30),))
    routing = routing or LabelChanges()
    labels = WriteLabels(state_changes(issue.labels, record, policy) | routing, routing)
    record = record.mark_dirty() if labels.changes else record  # No listing shows the difference a second time.
    if Labels(labels.changes.remove).among(filter(None, (policy.attention_label, policy.completion_label))):
        unsure = (begun for begun in record.view.pending_label_removals if now - begun < LABEL_REMOVAL_DOUBT)
        record, labels = record.mark_dirty(pending_label_removals=(*unsure, now)), replace(labels, removal_begun_at=now)
    if policy.automatic_queue_label in Labels(labels.changes.remove):
        record, labels = _with_withdrawal(record, labels, now)
    record = notices.keep_current(record, issue, policy, now)
    record, posts = _claim_notices(record, now)
    closing = [CloseUnchanged()] if campaign.is_to_be_closed(record) else []
    reports = [ReportToParent()] if progress.is_unreported(record) else []
    record = record.mark_dirty() if closing or reports else record
    return Decision(record, (*closing, labels, WriteStatus(), *posts, *reports))


def _with_withdrawal(record: IssueRecord, labels: WriteLabels, now: datetime) -> tuple[IssueRecord, WriteLabels]:
    """Each has a time of its own, by which its run confirms it."""
    unsure = [begun for begun in record.view.pending_withdrawals if now - begun < LABEL_REMOVAL_DOUBT]
    begun_at = max([now, *(begun + timedelta(microseconds=1) for begun in unsure)])
    return record.mark_dirty(pending_withdrawals=(*unsure, begun_at)), replace(labels, withdrawal_begun_at=begun_at)


def _claim_notices(record: IssueRecord, now: datetime) -> Decision:
    """The claim is committed before anything is posted, so of two runs that read the same outbox only one posts."""
    claimed_at = record.view.posting_since
    if not _notices(record):
        return Decision(record, ())
    if claimed_at and timedelta() <= now - claimed_at < POSTING_CLAIM:
        return Decision(record, (LookAgain(30),))
    return Decision(record.mark_dirty(posting_since=now), tuple(map(PostNotice, _notices(record))))


def _notices(record: IssueRecord) -> list[Message]:
    return [message for message in record.outbox if message.is_for_people]
