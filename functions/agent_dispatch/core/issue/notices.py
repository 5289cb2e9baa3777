"""Who must hear what about an issue. An edit of the status comment notifies nobody, so news gets a comment, once."""

from dataclasses import replace
from datetime import datetime, timedelta

from agent_dispatch.core.attempt.record import Attempt, AttemptState
from agent_dispatch.core.issue.approval import latest
from agent_dispatch.core.issue.observed import Issue
from agent_dispatch.core.issue.record import IssueRecord, Message
from agent_dispatch.core.lane import health
from agent_dispatch.core.lane.record import Health
from agent_dispatch.core.parent import campaign, telling
from agent_dispatch.core.plan.reading import waiting_plan
from agent_dispatch.core.policy.dispatch import LanePolicy, Policy
from agent_dispatch.core.reasons import Reason, Trait
from agent_dispatch.core.render import news
from agent_dispatch.core.render.comment import digest
from agent_dispatch.core.render.news import News
from agent_dispatch.core.session.observed import SessionState

_TOLD_KEPT = 50
_WAITING = (SessionState.AWAITING_PLAN_APPROVAL, SessionState.AWAITING_USER_FEEDBACK)
#: An attempt that was found and not started here, and is older than this, is history.
_HISTORY = timedelta(days=1)


def owner(record: IssueRecord, issue: Issue, policy: Policy) -> str | None:
    """Whoever approved it, or else its author. For a bot or an outsider, whose commands would not count, a contact."""
    trusted = not issue.author.bot and issue.association in policy.trusted_author_associations
    grounds = (record.current_attempt or record).grounds
    return grounds.approver or (issue.author.login if trusted else grounds.contact)


def was_told(record: IssueRecord, key: str) -> bool:
    return digest(key) in record.view.told


def _noted(record: IssueRecord, told: News) -> IssueRecord:
    keys = dict.fromkeys([*record.view.told, *map(digest, told.people)])
    return replace(record, view=replace(record.view, told=tuple(keys)[-_TOLD_KEPT:]))


def tell(record: IssueRecord, issue: Issue, told: News, now: datetime, *, lapses: bool = False) -> IssueRecord:
    """Puts news in the outbox, unless the record, or a comment that it has forgotten, shows that it was told."""
    if all(was_told(record, key) for key in told.people):
        return record
    record = _noted(record, told)
    if any(comment.ours and comment.body.startswith(told.mark) for comment in issue.comments):
        return record
    return record.with_message(Message("notice" if lapses else "mention", told.text, now, summary=told.summary))


def keep_current(record: IssueRecord, issue: Issue, policy: Policy, now: datetime) -> IssueRecord:
    """Tells what the issue waits for. A notice that stops being true leaves the outbox unsent."""
    current, attempt = _awaited(record, issue, policy, now), record.current_attempt
    for message in record.outbox:
        mark = message.text.partition("\n")[0]
        if message.kind == "notice" and (current is None or mark != current.mark):
            view = replace(record.view, told=tuple(key for key in record.view.told if key != digest(mark)))
            record = replace(record.without_messages(message), view=view)
    if current:
        return tell(record, issue, current, now, lapses=True)
    if about_steps := telling.news_of(record, owner(record, issue, policy)):
        return tell(record, issue, about_steps, now)
    if record.open and attempt and not _is_history(attempt, now):
        unfollowed = _unfollowed(attempt, owner(record, issue, policy), policy)
        return tell(record, issue, unfollowed, now) if unfollowed else record
    return record


def _unfollowed(attempt: Attempt, who: str | None, policy: Policy) -> News | None:
    """A pull request that will never be called ready: rounds are off, or its session has not named it."""
    pull = attempt.own_pull_request or next((each for each in attempt.pull_requests if each.state == "open"), None)
    if pull is None or attempt.lane is None or attempt.state is not AttemptState.IN_REVIEW:
        return None
    if not policy.follow_up_on(policy.lane_named(attempt.lane.name)):
        return news.delivery(attempt, pull.url, who) if pull.ours and not attempt.followed_pull.is_stuck else None
    if pull.ours:
        return None
    return news.pull_request(attempt, pull.url, {f"{attempt.id} {pull.number} linked": who})


def blame_lane(
    before: IssueRecord, record: IssueRecord, lane: LanePolicy, lanes: dict[str, Health], now: datetime
) -> IssueRecord:
    """The failure that pauses a lane, and each that follows, is told as the lane's incident and not by itself."""
    old, new = before.attempt, record.current_attempt
    if old is None or new is None:
        return record
    if old.why.reason is new.why.reason or not health.counts_as_failure(new):
        return record
    paused = health.is_failing(health.after_attempt(lanes.get(lane.account, Health()), lane, old, new, now))
    return _noted(record, _failure(new, None)) if paused else record


def _awaited(record: IssueRecord, issue: Issue, policy: Policy, now: datetime) -> News | None:
    attempt, who = record.current_attempt, owner(record, issue, policy)
    if not record.open or campaign.is_to_be_closed(record):
        return None
    if record.why.reason is Reason.STEPS_NOT_MADE:
        return news.voided_approval(record.standing, record.standing.message, who)
    if attempt is None:
        return _voided_approval(record, issue, policy)
    if plan := waiting_plan(attempt):
        return news.plan(attempt, plan, who)
    failed = attempt.is_quarantined and not attempt.why.reason.has(Trait.NO_FAILURE)
    is_news = not _is_history(attempt, now)
    return _question(attempt, who) or (_failure(attempt, who) if failed and is_news else None)


def _is_history(attempt: Attempt, now: datetime) -> bool:
    return attempt.started_at is None and now - attempt.began_at > _HISTORY


def _failure(attempt: Attempt, who: str | None) -> News:
    """A session that stalls again and again is told of once, until a person sends it back to work."""
    return news.failure(attempt, f"{attempt.why.reason} {attempt.tracking.resumed_at} {attempt.follow_up.sent}", who)


def _question(attempt: Attempt, who: str | None) -> News | None:
    if attempt.session is None or attempt.is_stopping or attempt.report.outcome == "declined":
        return None
    if attempt.follow_up.sending or attempt.follow_up.due:
        return None  # It is answered.
    if attempt.follow_up.rounds and attempt.own_pull_request:
        return None  # The end of its round is told with its pull request.
    if attempt.is_planning and attempt.why.reason is not Reason.AWAITING_REPLY:
        return None  # Some sessions wait whenever they have answered.
    # One that has delivered can look as if it waited, once it has fallen asleep.
    waits = attempt.session.state in _WAITING and (attempt.report.note or not attempt.pull_requests)
    if not waits and attempt.why.reason is not Reason.AWAITING_REPLY:
        return None
    # A question in the same words is a new one if the agent has worked in between.
    worked = [step.at for step in attempt.timeline if step.session_state not in (None, *_WAITING)]
    occasion = f"{worked[-1].timestamp() if worked else ''} {attempt.report.note or ''}"
    return news.question(attempt, occasion, who, plan=attempt.session.state is SessionState.AWAITING_PLAN_APPROVAL)


def _voided_approval(record: IssueRecord, issue: Issue, policy: Policy) -> News | None:
    approval = latest(issue, policy, record.next_start.approval)
    edited = max((edit.at for edit in issue.edits), default=None)
    if record.standing.reason is not Reason.EDITED_AFTER_APPROVAL or not (approval and edited):
        return None
    who = None if approval.actor.bot else approval.actor.login
    return news.voided_approval(record.standing, str(approval.at), who) if issue.read_at - edited < _HISTORY else None
