"""Whether the agent is sent back, for which causes, and from when."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from agent_dispatch.core.attempt import on_limit
from agent_dispatch.core.attempt.record import Attempt, AttemptState
from agent_dispatch.core.attempt.transitions import Trigger, move
from agent_dispatch.core.issue.approval import is_unchanged_since
from agent_dispatch.core.issue.observed import Issue
from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.policy.dispatch import FollowUpPolicy, Policy
from agent_dispatch.core.pull_request import causes, checks, on_round, review_threads
from agent_dispatch.core.pull_request.causes import kind_of, setting_of
from agent_dispatch.core.pull_request.observed import PullStatus, Review, ReviewComment
from agent_dispatch.core.pull_request.record import RoundState
from agent_dispatch.core.reasons import Reason
from agent_dispatch.core.session.on_session import SessionObservation


@dataclass(frozen=True)
class Reading:
    """What one sync has read, and the policy and the time by which that is judged."""

    record: IssueRecord
    issue: Issue
    observation: SessionObservation
    policy: Policy
    now: datetime

    @property
    def rules(self) -> FollowUpPolicy | None:
        """None where rounds are off."""
        return self.policy.follow_up_on(self.observation.lane)


def can_take_round(attempt: Attempt, observation: SessionObservation, policy: Policy) -> bool:
    """Whether there is anything to send the agent back to, on a lane that is still in use."""
    if attempt.state is AttemptState.HELD and attempt.why.reason is not Reason.CANCELLED:
        return False
    if attempt.state is AttemptState.DONE or attempt.session is None:
        return False
    # `run` brings its own lane, and sends the round.
    if observation.lane not in policy.lanes and not attempt.grounds.by_run:
        return False
    if attempt.pull_requests:
        return bool(attempt.own_pull_request and observation.pull and not observation.pull.from_fork)
    return observation.capabilities.session_per_round


def _may_go_back(attempt: Attempt, reading: Reading) -> bool:
    """A round before any pull request carries the issue's text again, so that must still be the approved one."""
    if not (reading.issue.open and can_take_round(attempt, reading.observation, reading.policy)):
        return False
    if attempt.follow_up.refusals >= on_round.REFUSALS_BEFORE_A_PERSON:
        return False
    if attempt.pull_requests:
        return True
    return is_unchanged_since(reading.issue, attempt.began_at, reading.policy, reading.record.next_start.approval)


def without_barred_resumption(attempt: Attempt, reading: Reading) -> Attempt:
    """Work that a limit has stopped, and that may no longer go on by itself, goes to a person."""
    follow_up = attempt.follow_up
    if on_limit.awaited(attempt) is None or follow_up.live:
        return attempt
    unwanted = follow_up.stopped or reading.issue.labels.among(reading.policy.vetoes)
    if not unwanted and _may_go_back(attempt, reading):
        return attempt
    condition = on_limit.given_up(attempt)
    attempt = attempt.following(resumption=None, stopped=follow_up.stopped or condition.message)
    if attempt.state is AttemptState.RUNNING:
        return move(attempt, Trigger.SESSION_STUCK, condition, reading.now)
    return attempt


def is_providers(cause: str, observation: SessionObservation) -> bool:
    """Each cause has one owner. A lane's own `follow_up` makes it ours whatever the provider does."""
    if observation.lane and observation.lane.follow_up:
        return False
    return setting_of(cause) in observation.answers_itself


def unmet_causes(attempt: Attempt, pull: PullStatus, reading: Reading) -> list[str]:
    """A request for changes outlives pushes, so it is met once its owner has pushed for it."""
    if reading.rules is None:
        return []
    pushed = [round_ for round_ in attempt.follow_up.rounds if round_.state is RoundState.PUSHED]
    met = {cause for round_ in pushed for cause in round_.causes if kind_of(cause) == "review"}

    met.update(attempt.follow_up.answered)

    def was_taken_up(review: Review | ReviewComment) -> bool:
        """An approver takes up another's request by commanding a round."""
        return any(not round_.is_automatic and round_.began_at > review.at for round_ in pushed)

    written: dict[str, Review | ReviewComment] = {**causes.trusted_reviews(pull, reading.rules)}
    for cause, review in (written | review_threads.requests(pull, reading.rules)).items():
        if is_providers(cause, reading.observation) and pull.committed_at > review.at:
            met.add(cause)
        if review.objection and was_taken_up(review):
            met.add(cause)
    return [cause for cause in causes.present(pull, reading.rules) if cause not in met]


def held_until(cause: str, pull: PullStatus, reading: Reading) -> datetime | None:
    return checks.awaited_until(pull, reading.now) if setting_of(cause) == "ci" else None


def why_no_automatic_round(attempt: Attempt, reading: Reading) -> str | None:
    follow_up, rules = attempt.follow_up, reading.rules
    if follow_up.stopped:
        return follow_up.stopped
    if follow_up.refusals >= on_round.REFUSALS_BEFORE_A_PERSON:
        return f"Its lane has refused {follow_up.refusals} rounds."
    if not can_take_round(attempt, reading.observation, reading.policy):
        return "Its lane cannot be sent back to it."
    if rules is None or not follow_up.automatic:
        return "Its attempt began without rounds, or was restored or imported, so none is sent unasked."
    if follow_up.automatic_sent >= rules.max_rounds:
        return f"It has had its {rules.max_rounds} automatic rounds."
    return None


def _commanded_causes(attempt: Attempt, reading: Reading) -> list[str]:
    """Those that no bound on automatic rounds holds back: commands, and work that a limit has stopped."""
    if not _may_go_back(attempt, reading):
        return []
    follow_up = attempt.follow_up
    commands = [each.id for each in follow_up.open_instructions] if follow_up.waiting_instructions else []
    resumption = on_limit.awaited(attempt)
    if resumption and resumption.cause not in attempt.follow_up.spent:
        return [resumption.cause, *resumption.carried, *commands]
    return commands


def _sendable_causes(attempt: Attempt, pull: PullStatus, reading: Reading) -> list[str]:
    """The unmet ones that are ours to answer, and that no round has had."""
    kinds = reading.rules.on if reading.rules else ()
    unmet = [cause for cause in unmet_causes(attempt, pull, reading) if not held_until(cause, pull, reading)]
    ours = [cause for cause in unmet if setting_of(cause) in kinds and not is_providers(cause, reading.observation)]
    barred = {*attempt.follow_up.spent, *causes.objections(pull), *review_threads.in_approvals(pull)}
    return [cause for cause in ours if cause not in barred]


def plan_outside_review(attempt: Attempt, reading: Reading) -> Attempt:
    return _with_due(attempt, _commanded_causes(attempt, reading), reading)


def plan(attempt: Attempt, pull: PullStatus, reading: Reading) -> Attempt:
    """A command sends a round at once, with whatever else is due. Other causes wait out a quiet time."""
    sendable = _sendable_causes(attempt, pull, reading)
    if commanded := _commanded_causes(attempt, reading):
        return _with_due(attempt, [*commanded, *sendable], reading)
    needs_close_review = causes.close_review(pull, reading.policy, approved=attempt.grounds.approved)
    if reading.rules is None or needs_close_review or why_no_automatic_round(attempt, reading):
        return _with_due(attempt, [], reading)
    return _with_due(attempt, sendable, reading, quiet=timedelta(minutes=reading.rules.quiet_minutes))


def _is_busy(reading: Reading) -> bool:
    session = reading.observation.session
    if session is None or session.is_working:
        return True
    if reading.record.sending:  # A reply that is on its way will wake the session, though that was idle when read.
        return True
    return any(other.at_work for other in reading.observation.others)


def _with_due(attempt: Attempt, due: list[str], reading: Reading, quiet: timedelta = timedelta()) -> Attempt:
    """A new cause starts the quiet time again. No round is sent beside a live one, or beside a session at work."""
    follow_up = attempt.follow_up
    if follow_up.live or not due:
        return attempt.following(due=(), due_at=None, held_by=None)
    due_at = reading.now + quiet
    if resumption := on_limit.awaited(attempt):
        due_at = max(due_at, resumption.at)
    if follow_up.due_at and set(due) <= set(follow_up.due):
        due_at = follow_up.due_at
    return attempt.following(due=tuple(dict.fromkeys(due)), due_at=None if _is_busy(reading) else due_at)
