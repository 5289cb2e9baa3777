"""What an open pull request waits for, and whose turn it is. The first rule that applies speaks for it."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from agent_dispatch.core.attempt import on_limit, on_unpublished
from agent_dispatch.core.attempt.record import Attempt
from agent_dispatch.core.policy.dispatch import FollowUpPolicy
from agent_dispatch.core.pull_request import causes, next_round, on_pull_request, on_round
from agent_dispatch.core.pull_request.causes import checks_in, kind_of, named
from agent_dispatch.core.pull_request.next_round import Reading
from agent_dispatch.core.pull_request.observed import CheckState, PullStatus
from agent_dispatch.core.pull_request.record import RoundState
from agent_dispatch.core.pull_request.transitions import PullTrigger
from agent_dispatch.core.reasons import Condition, Reason
from agent_dispatch.core.session.on_session import awaits_result

#: A wait for a provider or a check that shows no progress for this long goes to a person.
_NO_PROGRESS = timedelta(hours=1)
_MERGEABILITY_WAIT = timedelta(minutes=1)
_REASONS = {"conflict": Reason.CONFLICTED, "ci": Reason.CHECKS_FAILING, "review": Reason.CHANGES_REQUESTED}
#: No agent can mend these, and no run is ever run again: that could release one that a person should approve.
_CHECKS_FOR_PEOPLE: tuple[tuple[CheckState, Reason, str], ...] = (
    ("needs_approval", Reason.CHECKS_NEED_APPROVAL, "These wait for someone to approve them on the pull request: {}."),
    ("billing_stop", Reason.CHECKS_FAILING, "GitHub did not run {}, because of the account's billing."),
    ("failed", Reason.CHECKS_FAILING, "These checks fail on the base branch too: {}. Mend them there."),
    ("cancelled", Reason.CHECKS_FAILING, "These checks were cancelled: {}. Run them again."),
)
_BEING_SENT_BACK = "The agent is being sent back."
_SENT_BACK_WHEN_IDLE = "The agent is sent back once its session is idle."


@dataclass(frozen=True)
class Standing:
    trigger: PullTrigger
    condition: Condition
    #: With `EXPECTED`: when it is judged again at the latest.
    until: datetime | None = None


def judge(attempt: Attempt, pull: PullStatus, reading: Reading) -> Standing:
    """For an attempt whose next round has been planned."""
    unmet = next_round.unmet_causes(attempt, pull, reading)
    if standing := _by_held_up_work(attempt) or _by_round(attempt, unmet, reading):
        return standing
    close_review_reason = causes.close_review(pull, reading.policy, approved=attempt.grounds.approved)
    if close_review_reason and not attempt.follow_up.due:
        return _stuck(Reason.NEEDS_CLOSE_REVIEW, f"{close_review_reason} Read it closely.")
    if reading.rules is None:
        return _by_failing_proof(attempt, pull) or Standing(PullTrigger.NOT_JUDGED, on_pull_request.IN_REVIEW)
    if unmet:
        return _by_causes(attempt, pull, unmet, reading.rules, reading)
    standing = _by_checks(attempt, pull, reading) or _by_mergeability(attempt, pull, reading) or _ready(attempt, pull)
    return _weighed_against_proof(standing, attempt, pull, reading)


def _stuck(reason: Reason, message: str) -> Standing:
    return Standing(PullTrigger.NEEDS_A_PERSON, Condition(reason, message))


def _waiting(reason: Reason, message: str, attempt: Attempt, now: datetime) -> Standing:
    patience_ends = (attempt.followed_pull.changed_at or now) + _NO_PROGRESS
    if now >= patience_ends:
        return _stuck(reason, f"{message} Nothing has moved for an hour.")
    return Standing(PullTrigger.EXPECTED, Condition(reason, message), patience_ends)


def _by_held_up_work(attempt: Attempt) -> Standing | None:
    if (resumption := on_limit.awaited(attempt)) and not attempt.follow_up.live:
        return Standing(PullTrigger.AGENTS_TURN, on_limit.waiting(resumption))
    if on_unpublished.has_kept_work(attempt):
        return Standing(PullTrigger.NEEDS_A_PERSON, on_unpublished.NOT_PUBLISHED)
    return None


def _by_round(attempt: Attempt, unmet: list[str], reading: Reading) -> Standing | None:
    """A live round, or one that is due for a command alone. Where a cause is unmet, `_by_causes` names that too."""
    follow_up = attempt.follow_up
    if follow_up.live and follow_up.live.state is RoundState.REFUSED:
        message = "Its lane refused the round. If it has not arrived, it is tried again shortly."
    elif follow_up.live:
        message = on_round.revising(follow_up.live).message
    elif unmet or not follow_up.due:
        return None
    elif follow_up.due_at:
        message = _BEING_SENT_BACK
    else:
        return _waiting(Reason.REVISING, _SENT_BACK_WHEN_IDLE, attempt, reading.now)
    reason = Reason.REVISING if reading.rules else Reason.IN_REVIEW
    return Standing(PullTrigger.AGENTS_TURN, Condition(reason, message))


def _by_causes(
    attempt: Attempt, pull: PullStatus, unmet: list[str], rules: FollowUpPolicy, reading: Reading
) -> Standing:
    follow_up = attempt.follow_up
    reason, problems = _REASONS[kind_of(unmet[0])], _in_words(unmet, pull, rules)
    if follow_up.due_at:
        return Standing(PullTrigger.AGENTS_TURN, Condition(reason, f"{problems} {_BEING_SENT_BACK}"))
    if follow_up.due:
        return _waiting(reason, f"{problems} {_SENT_BACK_WHEN_IDLE}", attempt, reading.now)
    left_to_provider = any(next_round.is_providers(cause, reading.observation) for cause in unmet)
    if left_to_provider and not follow_up.stopped:
        return _waiting(reason, f"{problems} Its provider sees to that by itself.", attempt, reading.now)
    return _stuck(reason, f"{problems} {_why_not_sent_back(attempt, pull, unmet, reading)}")


def _in_words(unmet: list[str], pull: PullStatus, rules: FollowUpPolicy) -> str:
    kinds = {kind_of(cause) for cause in unmet}
    reviews = [review for cause, review in causes.trusted_reviews(pull, rules).items() if cause in unmet]
    sentences = []
    if "conflict" in kinds:
        sentences.append(f"Its pull request conflicts with {named([pull.base])}.")
    if "ci" in kinds:
        sentences.append(f"These checks fail: {named(check.name for check in causes.failed_checks(pull))}.")
    if reviews:
        sentences.append(f"{' and '.join(review.author.login for review in reviews)} requested changes.")
    return " ".join(sentences)


def _why_not_sent_back(attempt: Attempt, pull: PullStatus, unmet: list[str], reading: Reading) -> str:
    if objections := [objection for cause, objection in causes.objections(pull).items() if cause in unmet]:
        return f"{' '.join(objections)} To send the agent back, an approver can comment `/agent revise TEXT`."
    if bound := next_round.why_no_automatic_round(attempt, reading):
        return bound
    if any(cause in attempt.follow_up.spent for cause in unmet):
        return "The agent has been sent back for that already."
    return "`follow_up` sends no round for that."


def _by_checks(attempt: Attempt, pull: PullStatus, reading: Reading) -> Standing | None:
    if pull.checks is None:
        unread = "Its pull request's checks cannot be read. `agent-dispatch doctor` names the permission."
        return _stuck(Reason.IN_REVIEW, unread)
    for state, reason, message in _CHECKS_FOR_PEOPLE:
        if found := [check for check in checks_in(pull, state) if state != "failed" or check.fails_on_base]:
            return _stuck(reason, message.format(named(check.name for check in found)))
    if checks_in(pull, "running"):
        return _waiting(Reason.CHECKS_RUNNING, "Its pull request's checks are running.", attempt, reading.now)
    grace = timedelta(minutes=reading.policy.pull_request_grace_minutes)
    grace_ends = (attempt.followed_pull.head_at or reading.now) + grace
    if not pull.checks and reading.now < grace_ends:
        unreported = Condition(Reason.CHECKS_RUNNING, "No check has reported on its pull request yet.")
        return Standing(PullTrigger.EXPECTED, unreported, grace_ends)
    return None


def _by_mergeability(attempt: Attempt, pull: PullStatus, reading: Reading) -> Standing | None:
    if pull.conflicts is not None:
        return None
    now = reading.now
    standing = _waiting(Reason.IN_REVIEW, "GitHub is working out whether its pull request conflicts.", attempt, now)
    if standing.trigger is PullTrigger.NEEDS_A_PERSON:
        return standing
    # Every push to the base makes it unknown for a moment, which is no news. So the last verdict on this head stands.
    had_verdict = attempt.why.reason is Reason.READY_FOR_REVIEW or attempt.why.reason is Reason.CONFLICTED
    if had_verdict and attempt.followed_pull.head_at != now:
        standing = replace(standing, condition=attempt.why)
    return replace(standing, until=now + _MERGEABILITY_WAIT)


def _ready(attempt: Attempt, pull: PullStatus) -> Standing:
    sentences = ["Its pull request is ready for review.", "Its checks pass." if pull.checks else "No checks ran."]
    if pull.checks_partial:
        sentences.append("Other apps' checks are not visible.")
    if pull.draft:
        sentences.append("It is a draft.")
    if failure := _failed_request(attempt, pull):
        return _stuck(Reason.READY_FOR_REVIEW, " ".join([*sentences, failure]))
    return Standing(PullTrigger.NOTHING_LEFT, Condition(Reason.READY_FOR_REVIEW, " ".join(sentences)))


def _failed_request(attempt: Attempt, pull: PullStatus) -> str | None:
    """Why something that was asked of the agent is not in this head."""
    if attempt.follow_up.waiting_instructions:
        return "The last command could not be sent to the agent."
    last = attempt.follow_up.last
    if last and last.state is not RoundState.PUSHED and last.head == pull.head:
        return attempt.follow_up.stopped
    return None


def _weighed_against_proof(standing: Standing, attempt: Attempt, pull: PullStatus, reading: Reading) -> Standing:
    """The proof speaks only where no check and no conflict has."""
    reason = standing.condition.reason
    if reason is Reason.READY_FOR_REVIEW and _awaits_proof(attempt, pull, reading):
        unreported = "The run that made it has not reported its result."
        return _waiting(Reason.CHECKS_RUNNING, unreported, attempt, reading.now)
    if reason is Reason.READY_FOR_REVIEW or reason is Reason.IN_REVIEW:
        return _by_failing_proof(attempt, pull) or standing
    return standing


def _awaits_proof(attempt: Attempt, pull: PullStatus, reading: Reading) -> bool:
    """A run opens its pull request before it leaves its result. A draft may well mean that the proof fails."""
    session = reading.observation.session
    if session is None or not reading.observation.capabilities.publishes_work:
        return False
    if session.is_working:
        return pull.draft or attempt.report.proof is None
    if pull.draft and session.ending not in (None, attempt.report.ending):
        return True
    return awaits_result(attempt, session, reading.policy, reading.now)


def _by_failing_proof(attempt: Attempt, pull: PullStatus) -> Standing | None:
    proof = attempt.report.proof
    if proof and proof.verdict == "fails" and proof.is_about(pull.head):
        message = "Its pull request is not ready: the project's tests or checks failed on it in the agent's run."
        return _stuck(Reason.PROOF_FAILS, message)
    return None
