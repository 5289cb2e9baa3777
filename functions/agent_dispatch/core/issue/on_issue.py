"""What the issue itself, without a word from the lane, does to its record."""

from dataclasses import replace
from datetime import datetime

from agent_dispatch.core.attempt import on_start
from agent_dispatch.core.attempt.record import AttemptState
from agent_dispatch.core.attempt.transitions import Trigger, move, new_attempt
from agent_dispatch.core.claim import issue_claims
from agent_dispatch.core.issue.eligibility import rank
from agent_dispatch.core.issue.observed import Issue
from agent_dispatch.core.issue.record import READ, START, Backoff, IssueRecord
from agent_dispatch.core.policy.dispatch import Policy
from agent_dispatch.core.reasons import Condition, Reason
from agent_dispatch.core.render.labels import people_labels
from agent_dispatch.core.session.transitions import stop_if_alive

_CLOSED = Condition(Reason.ISSUE_CLOSED, "The issue is closed.")
_GONE = Condition(Reason.ISSUE_CLOSED, "GitHub shows no such issue. It may be deleted, transferred or a pull request.")
_REOPENED = Condition(Reason.REOPENED, "The issue was reopened after its attempt had ended.")


def note_issue(record: IssueRecord, issue: Issue | None, policy: Policy, attempt_id: str, now: datetime) -> IssueRecord:
    searches = tuple(search for search in record.sessions.searches if search.bars_until or now < search.until)
    record = replace(record, todo=None).with_sessions(searches=searches)
    attempt = record.attempt
    is_open = issue is not None and issue.open
    reserved = attempt if attempt and attempt.state is AttemptState.RESERVED else None
    if reserved and (on_start.has_expired(reserved, now) or not is_open):
        record = on_start.never_sent(record, reserved.id, on_start.INTERRUPTED, now)
    if issue is not None:
        legacy = bool(issue.labels.among(policy.legacy_dispatch_labels))
        record = replace(record, title=issue.title, rank=rank(issue, policy), held_by_label=legacy).with_grounds(
            opened_at=issue.created_at, author=issue.author.login
        )
        record = _relabelled(record, people_labels(issue.labels, policy))
    if issue is None or not issue.open:
        return _closed(record, _GONE if issue is None else _CLOSED, now)
    if record.current_attempt and not record.open:
        record = record.with_attempt(move(record.current_attempt, Trigger.ISSUE_REOPENED, _REOPENED, now))
    record = replace(record, open=True)
    return record if record.current_attempt or record.view.clearing else _import(record, issue, policy, attempt_id, now)


def _relabelled(record: IssueRecord, labels: tuple[str, ...]) -> IssueRecord:
    """People also label work after it has started, and `stats` should count it there."""
    attempt = record.attempt
    if attempt is None or attempt.grounds.labels is None:
        return record
    return replace(record, attempt=replace(attempt, grounds=replace(attempt.grounds, labels=labels)))


def left_to_a_claim(record: IssueRecord, issue: Issue, name: str, policy: Policy, now: datetime) -> IssueRecord | None:
    """The record, if `run` has the issue with another store, whose labels, comments and commands it then carries."""
    attempt, why = record.current_attempt, issue_claims.by_another(issue, name)
    if why is None or (attempt and not on_start.has_expired(attempt, now)):
        return None
    unlabelled = replace(issue, labels=issue.labels.changed((), policy.state_labels))
    record = note_issue(record, unlabelled, policy, "", now).with_inbox(last_command_id=issue.comments[-1].id)
    record = replace(record, queue=None, view=replace(record.view, pending=False, clearing=False))
    if not issue.open:
        return record
    return replace(record, standing=why, held_by_label=record.held_by_label or policy.dispatch_label in issue.labels)


def note_unreadable(record: IssueRecord, backoff: Backoff, now: datetime) -> IssueRecord:
    """It keeps its review slot, since its pull request may be open, unless it only had a reservation."""
    if record.attempt and on_start.has_expired(record.attempt, now):
        record = on_start.never_sent(record, record.attempt.id, on_start.INTERRUPTED, now)
    return replace(record, backoffs=record.backoffs | {READ: backoff})


def _closed(record: IssueRecord, why: Condition, now: datetime) -> IssueRecord:
    if (attempt := record.current_attempt) and record.open:
        record = record.with_attempt(move(stop_if_alive(attempt), Trigger.ISSUE_CLOSED, why, now))
    # A cool-down on a closed issue would never be ended, so its search ends with its time like any other.
    searches = tuple(search for search in record.sessions.searches if now < search.until)
    return (
        replace(record, open=False, standing=why, queue=None)
        .with_grounds(queued_at=None)
        .with_sessions(searches=searches)
        .with_backoff(START, None)
    )


def _import(record: IssueRecord, issue: Issue, policy: Policy, attempt_id: str, now: datetime) -> IssueRecord:
    """A state label with no attempt behind it means that someone started the issue: us, before the store was lost."""
    for label, trigger, reason in (
        (policy.attention_label, Trigger.ATTENTION_LABEL, Reason.FLAGGED),
        (policy.dispatch_label, Trigger.DISPATCH_LABEL, Reason.IMPORTED),
        (policy.completion_label, Trigger.COMPLETION_LABEL, Reason.COMPLETED),
    ):
        if label is not None and label in issue.labels:
            why = Condition(reason, f"It carried `{label}` from an attempt that this store does not know.")
            event = issue.applied(label)
            attempt = new_attempt(record, attempt_id, trigger, why, now)
            return record.with_attempt(replace(attempt, began_at=min(event.at, now) if event else now))
    return record


def personal_veto(issue: Issue, policy: Policy) -> str | None:
    """Says who vetoed the issue, if a person did."""
    for label in issue.labels.among(policy.vetoes):
        if (event := issue.applied(label)) and not event.actor.bot:
            return f"{event.actor.login} added `{label}`"
    return None
