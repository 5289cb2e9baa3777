"""Judges an open pull request: what it waits for, whether a round is due, and who must be told."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from agent_dispatch.core.attempt import on_limit, on_unpublished
from agent_dispatch.core.attempt.record import Attempt, AttemptState
from agent_dispatch.core.attempt.transitions import Phase, Trigger, move, phase_of
from agent_dispatch.core.issue import notices
from agent_dispatch.core.issue.approval import is_unchanged_since
from agent_dispatch.core.issue.observed import Issue
from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.policy.dispatch import FollowUpPolicy, Policy
from agent_dispatch.core.pull_request import causes, on_pull_request, on_round
from agent_dispatch.core.pull_request.causes import checks_in, kind_of, named
from agent_dispatch.core.pull_request.observed import CheckState, PullStatus
from agent_dispatch.core.reasons import Condition, Reason
from agent_dispatch.core.render.news import pull_request
from agent_dispatch.core.session.observed import WORKING
from agent_dispatch.core.session.on_session import SessionObservation, awaits_result

#: A wait for a provider or a check that shows no progress for this long goes to a person.
_NO_PROGRESS = timedelta(hours=1)
_MERGEABILITY_WAIT = timedelta(minutes=1)
_REASONS = {"conflict": Reason.CONFLICTED, "ci": Reason.CHECKS_FAILING, "review": Reason.CHANGES_REQUESTED}


@dataclass(frozen=True)
class _Standing:
    why: Condition
    stuck: bool = False
    #: Something is expected to happen without a person, at the latest then.
    until: datetime | None = None


def can_take_round(attempt: Attempt, seen: SessionObservation, policy: Policy) -> bool:
    """Whether there is anything to send the agent back to, on a lane that is still in use."""
    held = phase_of(attempt) is Phase.HELD and attempt.why.reason is not Reason.CANCELLED
    if held or attempt.state is AttemptState.DONE or attempt.session is None or seen.lane not in policy.lanes:
        return False
    if attempt.pull_requests:
        return bool(attempt.own_pull_request and seen.pull and not seen.pull.from_fork)
    return seen.capabilities.session_per_round


def only_waits(record: IssueRecord, policy: Policy, now: datetime) -> bool:
    """Nothing can have changed for it unless its pull request has."""
    attempt = record.current_attempt
    if not (attempt and attempt.state is AttemptState.IN_REVIEW and attempt.own_pull_request and attempt.lane):
        return False
    was, working = attempt.follow_up, attempt.is_alive and attempt.session and attempt.session.state in WORKING
    unsettled = record.view.pending or record.request or record.searches or record.others or record.setbacks
    timed = was.look_at is not None and now >= was.look_at
    followed = policy.follow_up_on(policy.lane_named(attempt.lane.name)) and was.fingerprint
    # An earlier attempt's session can wake at any time, and no pull request shows that.
    restless = unsettled or working or timed or record.retried_at
    return bool(followed and not (restless or was.live or (was.due and not was.due_at)))


def review(record: IssueRecord, issue: Issue, seen: SessionObservation, policy: Policy, now: datetime) -> IssueRecord:
    attempt, pull, rules = record.current_attempt, seen.pull, policy.follow_up_on(seen.lane)
    if attempt is None:
        return record
    busy = _is_busy(record, seen)
    attempt = _without_barred_resumption(record, attempt, issue, seen, policy, now)
    if not (record.open and pull and attempt.own_pull_request and attempt.state is AttemptState.IN_REVIEW):
        attempt = _with_due(attempt, _commands(record, attempt, issue, seen, policy), timedelta(), now, busy=busy)
        return record.with_attempt(attempt.following(stuck=False, expectant=False, look_at=None))
    if vetoes := issue.labels.among(policy.vetoes):
        attempt = attempt.following(stopped=f"It was given the label `{vetoes[0]}`.")
    close = causes.close_review(pull, policy, approved=attempt.approved)
    unmet = _unmet(attempt, pull, rules, seen) if rules else []
    ours = [x for x in unmet if rules and kind_of(x) in rules.on and not _is_providers(x, seen)]
    unsent = [cause for cause in ours if cause not in (*attempt.follow_up.spent, *causes.objections(pull))]
    commands, bound = _commands(record, attempt, issue, seen, policy), _bound(attempt, seen, rules, policy)
    due = [*commands, *unsent] if commands or not (bound or close) else []
    quiet = timedelta(minutes=rules.quiet_minutes if rules and not commands else 0)
    attempt = _with_due(attempt, due, quiet, now, busy=busy)
    standing = _standing(attempt, pull, seen, policy, unmet, close, bound, now)
    attempt = move(_noting(attempt, pull, standing, policy, now), Trigger.PULL_REQUEST, standing.why, now)
    return _telling(record.with_attempt(attempt), attempt, issue, pull, policy, rules, now)


def _may_go_back(record: IssueRecord, attempt: Attempt, issue: Issue, seen: SessionObservation, policy: Policy) -> bool:
    """A round before any pull request carries the issue's text again, so that must still be the approved one."""
    if not (issue.open and can_take_round(attempt, seen, policy)):
        return False
    if attempt.follow_up.refusals >= on_round.REFUSALS_BEFORE_A_PERSON:
        return False
    return bool(attempt.pull_requests) or is_unchanged_since(issue, attempt.began_at, policy, record.start)


def _commands(
    record: IssueRecord, attempt: Attempt, issue: Issue, seen: SessionObservation, policy: Policy
) -> list[str]:
    """The causes that no bound on automatic rounds holds back: commands, and work that a limit has stopped."""
    if not _may_go_back(record, attempt, issue, seen, policy):
        return []
    was, resumption = attempt.follow_up, on_limit.awaited(attempt)
    resumed = [resumption.cause, *resumption.carried] if resumption and resumption.cause not in was.spent else []
    return [*resumed, *(instruction.id for instruction in was.waiting_instructions)]


def _without_barred_resumption(
    record: IssueRecord, attempt: Attempt, issue: Issue, seen: SessionObservation, policy: Policy, now: datetime
) -> Attempt:
    """Work that may no longer go on by itself goes to a person."""
    was = attempt.follow_up
    if on_limit.awaited(attempt) is None or was.live:
        return attempt
    unwanted = was.stopped or issue.labels.among(policy.vetoes)
    if not unwanted and _may_go_back(record, attempt, issue, seen, policy):
        return attempt
    why = on_limit.given_up(attempt)
    attempt = attempt.following(resumption=None, stopped=was.stopped or why.message)
    return move(attempt, Trigger.SESSION_STUCK, why, now) if attempt.state is AttemptState.RUNNING else attempt


def _is_providers(cause: str, seen: SessionObservation) -> bool:
    """Each cause has one owner. A lane's own `follow_up` makes it ours whatever the provider does."""
    return kind_of(cause) in seen.answers_itself and not (seen.lane and seen.lane.follow_up)


def _unmet(attempt: Attempt, pull: PullStatus, rules: FollowUpPolicy, seen: SessionObservation) -> list[str]:
    """A request for changes outlives pushes, so it is met once its owner has pushed for it."""
    was = attempt.follow_up
    met = {cause for round_ in was.rounds if round_.state == "pushed" for cause in round_.causes}
    for cause, each in causes.trusted_reviews(pull, rules).items():
        if _is_providers(cause, seen) and pull.committed_at > each.at:
            met.add(cause)
        # An approver takes up another's request by commanding a round.
        if each.objection and any(
            x.state == "pushed" and not x.is_automatic and x.began_at > each.at for x in was.rounds
        ):
            met.add(cause)
    return [cause for cause in causes.present(pull, rules) if cause not in met]


def _bound(attempt: Attempt, seen: SessionObservation, rules: FollowUpPolicy | None, policy: Policy) -> str | None:
    """Why it gets no automatic round."""
    was = attempt.follow_up
    if was.stopped:
        return was.stopped
    if was.refusals >= on_round.REFUSALS_BEFORE_A_PERSON:
        return f"Its lane has refused {was.refusals} rounds."
    if not can_take_round(attempt, seen, policy):
        return "Its lane cannot be sent back to it."
    if rules is None or not was.automatic:
        return "Its attempt began without rounds, or was restored or imported, so none is sent unasked."
    if was.automatic_sent >= rules.max_rounds:
        return f"It has had its {rules.max_rounds} automatic rounds."
    return None


def _is_busy(record: IssueRecord, seen: SessionObservation) -> bool:
    """A reply that is on its way will wake the session, though that was idle when it was read."""
    working = seen.session is None or seen.session.is_working or any(other.at_work for other in seen.others)
    return working or record.sending is not None


def _with_due(attempt: Attempt, due: list[str], quiet: timedelta, now: datetime, *, busy: bool) -> Attempt:
    """Causes that arrive close together make one round. None is sent beside a session that is at work."""
    was = attempt.follow_up
    due = [] if was.live else list(dict.fromkeys(due))
    if resumption := on_limit.awaited(attempt):
        quiet = max(quiet, resumption.at - now)
    due_at = was.due_at if was.due_at and set(due) <= set(was.due) else now + quiet
    return attempt.following(
        due=tuple(due), due_at=due_at if due and not busy else None, outdated=was.outdated if due else None
    )


def _standing(
    attempt: Attempt,
    pull: PullStatus,
    seen: SessionObservation,
    policy: Policy,
    unmet: list[str],
    close: str | None,
    bound: str | None,
    now: datetime,
) -> _Standing:
    was, rules = attempt.follow_up, policy.follow_up_on(seen.lane)
    patience = (was.changed_at or now) + _NO_PROGRESS
    if was.outdated:
        return _Standing(Condition(Reason.WORKFLOW_OUTDATED, was.outdated), stuck=True)
    if (resumption := on_limit.awaited(attempt)) and not was.live:
        return _Standing(on_limit.waiting(resumption))
    if on_unpublished.has_kept_work(attempt):
        return _Standing(on_unpublished.NOT_PUBLISHED, stuck=True)
    if was.live or (was.due and not unmet):
        why = on_round.revising(was.live) if was.live else Condition(Reason.REVISING, "The agent is being sent back.")
        if was.live and was.live.state == "refused":
            why = replace(why, message="Its lane refused the round. If it has not arrived, it is tried again shortly.")
        if not was.live and was.due_at is None:
            return _waiting(why.reason, "The agent is sent back once its session is idle.", patience, now)
        return _Standing(why if rules else replace(why, reason=Reason.IN_REVIEW))
    if close and not was.due:
        return _Standing(Condition(Reason.NEEDS_CLOSE_REVIEW, f"{close} Read it closely."), stuck=True)
    if rules is None:
        return _failing_proof(attempt, pull) or _Standing(on_pull_request.IN_REVIEW)
    if not unmet:
        standing = _without_causes(attempt, pull, policy, patience, now)
        if standing.why.reason not in (Reason.READY_FOR_REVIEW, Reason.IN_REVIEW):
            return standing
        if standing.why.reason is Reason.READY_FOR_REVIEW and _awaits_proof(attempt, pull, seen, policy, now):
            return _waiting(Reason.CHECKS_RUNNING, "The run that made it has not reported its result.", patience, now)
        return _failing_proof(attempt, pull) or standing
    reason, incident = _REASONS[kind_of(unmet[0])], " ".join(_troubles(pull, rules, unmet))
    if was.due and was.due_at:
        return _Standing(Condition(reason, f"{incident} The agent is being sent back."))
    if was.due:
        return _waiting(reason, f"{incident} The agent is sent back once its session is idle.", patience, now)
    if not was.stopped and any(_is_providers(cause, seen) for cause in unmet):
        return _waiting(reason, f"{incident} Its provider sees to that by itself.", patience, now)
    if barred := [why for cause, why in causes.objections(pull).items() if cause in unmet]:
        bound = f"{' '.join(barred)} To send the agent back, an approver can comment `/agent revise TEXT`."
    sent = any(cause in was.spent for cause in unmet)
    bound = bound or (
        "The agent has been sent back for that already." if sent else "`follow_up` sends no round for that."
    )
    return _Standing(Condition(reason, f"{incident} {bound}"), stuck=True)


def _awaits_proof(attempt: Attempt, pull: PullStatus, seen: SessionObservation, policy: Policy, now: datetime) -> bool:
    """A run opens its pull request before it leaves its result. A draft may well mean that the proof fails."""
    session = seen.session
    if session is None or not seen.capabilities.publishes_work:
        return False
    if session.is_working:
        return pull.draft or attempt.proof is None
    unread = session.ending not in (None, attempt.ending)
    return (unread and pull.draft) or awaits_result(attempt, session, policy, now)


def _failing_proof(attempt: Attempt, pull: PullStatus) -> _Standing | None:
    if not (attempt.proof and attempt.proof.verdict == "fails" and attempt.proof.is_about(pull.head)):
        return None
    message = "Its pull request is not ready: the project's tests or checks failed on it in the agent's run."
    return _Standing(Condition(Reason.PROOF_FAILS, message), stuck=True)


def _troubles(pull: PullStatus, rules: FollowUpPolicy, unmet: list[str]) -> list[str]:
    kinds = {kind_of(cause) for cause in unmet}
    reviewers = [each.author.login for cause, each in causes.trusted_reviews(pull, rules).items() if cause in unmet]
    return [
        *[f"Its pull request conflicts with {named([pull.base])}."] * ("conflict" in kinds),
        *[f"These checks fail: {named(x.name for x in causes.failed_checks(pull))}."] * ("ci" in kinds),
        *[f"{' and '.join(reviewers)} requested changes."] * bool(reviewers),
    ]


def _waiting(reason: Reason, message: str, patience: datetime, now: datetime) -> _Standing:
    if now >= patience:
        return _Standing(Condition(reason, f"{message} Nothing has moved for an hour."), stuck=True)
    return _Standing(Condition(reason, message), until=patience)


def _without_causes(attempt: Attempt, pull: PullStatus, policy: Policy, patience: datetime, now: datetime) -> _Standing:
    """No agent can mend these, and no run is ever run again: that could release one that a person should approve."""
    if pull.checks is None:
        unread = "Its pull request's checks cannot be read. `agent-dispatch doctor` names the permission."
        return _Standing(Condition(Reason.IN_REVIEW, unread), stuck=True)
    for state, reason, message in _FOR_PEOPLE:
        if found := [x for x in checks_in(pull, state) if state != "failed" or x.fails_on_base]:
            return _Standing(Condition(reason, message.format(named(x.name for x in found))), stuck=True)
    if checks_in(pull, "running"):
        return _waiting(Reason.CHECKS_RUNNING, "Its pull request's checks are running.", patience, now)
    grace_ends = (attempt.follow_up.head_at or now) + timedelta(minutes=policy.pull_request_grace_minutes)
    if not pull.checks and now < grace_ends:
        return _Standing(
            Condition(Reason.CHECKS_RUNNING, "No check has reported on its pull request yet."), until=grace_ends
        )
    if pull.conflicts is None:
        # Every push to the base makes it unknown for a moment, which is no news.
        unknown = _waiting(Reason.IN_REVIEW, "GitHub is working out whether its pull request conflicts.", patience, now)
        known = attempt.why.reason in (Reason.READY_FOR_REVIEW, Reason.CONFLICTED) and attempt.follow_up.head_at != now
        return (
            unknown
            if unknown.stuck
            else _Standing(attempt.why if known else unknown.why, until=now + _MERGEABILITY_WAIT)
        )
    checked = "Its checks pass." if pull.checks else "No checks ran."
    last = attempt.follow_up.rounds[-1] if attempt.follow_up.rounds else None
    failed = attempt.follow_up.stopped if last and last.state != "pushed" and last.head == pull.head else None
    if attempt.follow_up.waiting_instructions:
        failed = "The last command could not be sent to the agent."
    notes = (
        checked,
        "Other apps' checks are not visible." * pull.checks_partial,
        "It is a draft." * pull.draft,
        failed,
    )
    why = Condition(Reason.READY_FOR_REVIEW, " ".join(["Its pull request is ready for review.", *filter(None, notes)]))
    return _Standing(why, stuck=failed is not None)


_FOR_PEOPLE: tuple[tuple[CheckState, Reason, str], ...] = (
    ("needs_approval", Reason.CHECKS_NEED_APPROVAL, "These wait for someone to approve them on the pull request: {}."),
    ("billing_stop", Reason.CHECKS_FAILING, "GitHub did not run {}, because of the account's billing."),
    ("failed", Reason.CHECKS_FAILING, "These checks fail on the base branch too: {}. Mend them there."),
    ("cancelled", Reason.CHECKS_FAILING, "These checks were cancelled: {}. Run them again."),
)


def _reminder_at(attempt: Attempt, policy: Policy) -> datetime | None:
    ready_at, hours = attempt.follow_up.ready_at, policy.review_reminder_hours
    return ready_at + timedelta(hours=hours) if ready_at and hours is not None else None


def _noting(attempt: Attempt, pull: PullStatus, standing: _Standing, policy: Policy, now: datetime) -> Attempt:
    was, ready = attempt.follow_up, standing.why.reason is Reason.READY_FOR_REVIEW
    green = was.green_at_once
    if green is None and (causes.failed_checks(pull) or (ready and pull.checks)):
        green = not causes.failed_checks(pull)
    attempt = attempt.following(ready_at=was.ready_at or (now if ready else None), green_at_once=green)
    reminder = _reminder_at(attempt, policy) if ready else None
    return attempt.following(
        fingerprint=pull.fingerprint,
        stuck=standing.stuck,
        expectant=standing.until is not None,
        look_at=standing.until or (reminder if reminder and now < reminder else None),
    )


def _telling(
    record: IssueRecord,
    attempt: Attempt,
    issue: Issue,
    pull: PullStatus,
    policy: Policy,
    rules: FollowUpPolicy | None,
    now: datetime,
) -> IssueRecord:
    was, why = attempt.follow_up, attempt.why
    owner = notices.owner(record, issue, policy)
    news: dict[str, str | None] = {}
    if was.stuck:
        news[f"{why.reason}:{'' if why.reason is Reason.NEEDS_CLOSE_REVIEW else pull.head}:{was.sent}"] = owner
    if rules and why.reason is Reason.READY_FOR_REVIEW:
        news["ready"] = owner
        news |= {
            cause: each.author.login
            for cause, each in causes.trusted_reviews(pull, rules).items()
            if not each.author.bot
        }
        if (reminder := _reminder_at(attempt, policy)) and now >= reminder:
            news["reminder"] = owner
    about = f"{attempt.id} {pull.number}"  # An agent can open another after its first was closed.
    keyed = {f"{about} {key}": who for key, who in news.items()}
    untold = {key: who for key, who in keyed.items() if not notices.was_told(record, key)}
    told = pull_request(attempt, pull.url, untold, reminder=f"{about} reminder" in untold)
    return notices.tell(record, issue, told, now)
