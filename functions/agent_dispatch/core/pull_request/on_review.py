"""What a reading of its open pull request does to an attempt: the next round, its standing, and who is told."""

from dataclasses import replace
from datetime import datetime, timedelta

from agent_dispatch.core.attempt.record import Attempt, AttemptState
from agent_dispatch.core.attempt.transitions import Trigger, move
from agent_dispatch.core.issue.observed import Issue
from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.policy.dispatch import Policy
from agent_dispatch.core.pull_request import checks, next_round, telling
from agent_dispatch.core.pull_request.next_round import Reading
from agent_dispatch.core.pull_request.observed import PullStatus
from agent_dispatch.core.pull_request.standing import Standing, judge
from agent_dispatch.core.pull_request.transitions import PullTrigger, move_pull
from agent_dispatch.core.reasons import Trait
from agent_dispatch.core.session.observed import WORKING
from agent_dispatch.core.session.on_session import SessionObservation

_LISTENING = timedelta(hours=1)


def review(
    record: IssueRecord, issue: Issue, observation: SessionObservation, policy: Policy, now: datetime
) -> IssueRecord:
    attempt = record.current_attempt
    if attempt is None:
        return record
    reading = Reading(record, issue, observation, policy, now)
    attempt = next_round.without_barred_resumption(attempt, reading)
    pull = observation.pull if record.open and _is_in_review(attempt) else None
    if pull is None:
        attempt = move_pull(next_round.plan_outside_review(attempt, reading), PullTrigger.LEFT_REVIEW)
        return record.with_attempt(attempt.with_followed_pull(look_at=None, blockers=(), notes=()))
    if vetoes := issue.labels.among(policy.vetoes):
        attempt = attempt.following(stopped=f"It was given the label `{vetoes[0]}`.")
    attempt = next_round.plan(attempt, pull, reading)
    attempt = _with_standing(attempt, judge(attempt, pull, reading), pull, reading)
    return telling.tell_people(attempt, pull, replace(reading, record=record.with_attempt(attempt)))


def _is_in_review(attempt: Attempt) -> bool:
    return attempt.state is AttemptState.IN_REVIEW and attempt.own_pull_request is not None


def _with_standing(attempt: Attempt, standing: Standing, pull: PullStatus, reading: Reading) -> Attempt:
    attempt = move(move_pull(attempt, standing.trigger), Trigger.PULL_REQUEST, standing.condition, reading.now)
    attempt = attempt.with_followed_pull(blockers=standing.blockers, notes=standing.notes)
    ready = standing.condition.reason.has(Trait.AWAITS_REVIEW)
    if attempt.followed_pull.green_at_once is None:
        attempt = attempt.with_followed_pull(green_at_once=_verdict_of_checks(pull, ready=ready))
    if ready and attempt.followed_pull.ready_at is None:
        attempt = attempt.with_followed_pull(ready_at=reading.now)
    look_at, reminder_at = standing.until, telling.reminder_at(attempt, reading.policy)
    if look_at is None and reminder_at and reading.now < reminder_at:
        look_at = reminder_at
    attempt = attempt.with_followed_pull(listen_until=_listen_until(attempt, reading))
    return attempt.with_followed_pull(fingerprint=pull.fingerprint, look_at=look_at)


def _verdict_of_checks(pull: PullStatus, *, ready: bool) -> bool | None:
    if any(check.on_base is None for check in checks.in_state(pull, "failed")):
        return False
    return True if ready and checks.in_state(pull, "passed") else None


def _listen_until(attempt: Attempt, reading: Reading) -> datetime | None:
    """A session that can be talked to may ask a question after it has delivered, which no pull request shows."""
    until = (attempt.followed_pull.changed_at or reading.now) + _LISTENING
    return until if reading.observation.capabilities.message and reading.now < until else None


def only_waits(record: IssueRecord, policy: Policy, now: datetime) -> bool:
    """Nothing can have changed for it unless its pull request has, so a poll of that is look enough."""
    attempt = record.current_attempt
    if attempt is None or attempt.lane is None or not _is_in_review(attempt):
        return False
    if not policy.follow_up_on(policy.lane_named(attempt.lane.name)):
        return False
    pull = attempt.followed_pull
    if not pull.fingerprint or (pull.look_at and now >= pull.look_at):
        return False
    return not (_has_loose_ends(record) or _depends_on_a_session(record, attempt))


def _has_loose_ends(record: IssueRecord) -> bool:
    return bool(record.view.pending or record.request or record.replies or record.backoffs)


def _depends_on_a_session(record: IssueRecord, attempt: Attempt) -> bool:
    """No pull request shows what these do."""
    if attempt.is_alive and attempt.session and attempt.session.state in WORKING:
        return True
    if attempt.follow_up.live or attempt.followed_pull.listen_until:
        return True
    if attempt.follow_up.due and not attempt.follow_up.due_at:  # The round waits for its session to be idle.
        return True
    if record.next_start.retried_at:  # An earlier attempt's session can wake at any time.
        return True
    return bool(record.sessions.searches or record.sessions.others)
