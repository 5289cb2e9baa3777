"""All that stands between an open pull request and its merge, and who acts next on each."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import timedelta

from agent_dispatch.core.attempt import on_limit, on_unpublished
from agent_dispatch.core.attempt.record import Attempt
from agent_dispatch.core.policy.dispatch import FollowUpPolicy
from agent_dispatch.core.pull_request import (
    causes,
    check_blockers,
    checks,
    next_round,
    on_round,
    review_blockers,
    review_threads,
    round_blockers,
)
from agent_dispatch.core.pull_request.blocker import Blocker, Party, expected
from agent_dispatch.core.pull_request.causes import kind_of, named
from agent_dispatch.core.pull_request.next_round import Reading
from agent_dispatch.core.pull_request.observed import PullStatus
from agent_dispatch.core.pull_request.record import RoundState
from agent_dispatch.core.reasons import Reason, clock_time
from agent_dispatch.core.session.on_session import awaits_result

Source = Callable[[Attempt, PullStatus, Reading], Iterator[Blocker]]

MERGEABILITY_UNKNOWN = "GitHub is working out whether its pull request conflicts."
_MERGEABILITY_WAIT = timedelta(minutes=1)
_BEING_SENT_BACK = "The agent is being sent back."
_SENT_BACK_WHEN_IDLE = "The agent is sent back once its session is idle."


def blockers(attempt: Attempt, pull: PullStatus, reading: Reading) -> list[Blocker]:
    """For an attempt whose next round has been planned. The most pressing comes first, and speaks for the rest."""
    sources = _SOURCES if reading.rules else _SOURCES_WITHOUT_ROUNDS
    return [blocker for source in sources for blocker in source(attempt, pull, reading)]


def _held_up_work(attempt: Attempt, pull: PullStatus, reading: Reading) -> Iterator[Blocker]:
    if (resumption := on_limit.awaited(attempt)) and not attempt.follow_up.live:
        wait = on_limit.waiting(resumption)
        yield Blocker(wait.reason, wait.message, Party.AGENT)
    elif on_unpublished.has_kept_work(attempt):
        yield Blocker(Reason.NOT_PUBLISHED, on_unpublished.NOT_PUBLISHED.message, Party.PERSON)


def _round(attempt: Attempt, pull: PullStatus, reading: Reading) -> Iterator[Blocker]:
    """A live round, or one that is due for a command alone."""
    follow_up, reason = attempt.follow_up, Reason.REVISING if reading.rules else Reason.IN_REVIEW
    if follow_up.live and follow_up.live.state is RoundState.REFUSED:
        message = "Its lane refused the round. If it has not arrived, it is tried again shortly."
        yield Blocker(reason, message, Party.AGENT)
    elif follow_up.live:
        yield Blocker(reason, on_round.revising(follow_up.live).message, Party.AGENT)
    elif not follow_up.due or on_limit.awaited(attempt):
        return
    elif not set(follow_up.due).intersection(next_round.unmet_causes(attempt, pull, reading)):
        yield _due(reason, "", attempt, reading)


def _due(reason: Reason, problem: str, attempt: Attempt, reading: Reading) -> Blocker:
    if attempt.follow_up.due_at and (gate := attempt.follow_up.held_by):
        when = f"It waits until {clock_time(gate.until)}." if gate.until else "It is sent as soon as that changes."
        return Blocker(reason, f"{problem} A round is due, but waits. {gate.message} {when}".strip(), Party.AGENT)
    if attempt.follow_up.due_at:
        return Blocker(reason, f"{problem} {_BEING_SENT_BACK}".strip(), Party.AGENT)
    message = f"{problem} {_SENT_BACK_WHEN_IDLE}".strip()
    return expected(reason, message, Party.AGENT, attempt.followed_pull.changed_at, reading.now)


def _conflict_in_words(found: list[str], pull: PullStatus, rules: FollowUpPolicy) -> str:
    return f"Its pull request conflicts with {named([pull.base])}."


def _failures_in_words(found: list[str], pull: PullStatus, rules: FollowUpPolicy) -> str:
    return f"These checks fail: {named(check.name for check in checks.failed(pull))}."


def _mended_in_words(found: list[str], pull: PullStatus, rules: FollowUpPolicy) -> str:
    names = named(check.name for check in checks.mended_on_base(pull))
    return f"These checks failed on {named([pull.base])} too, which is now mended and must be merged in: {names}."


def _reviews_in_words(found: list[str], pull: PullStatus, rules: FollowUpPolicy) -> str:
    reviews = [review for cause, review in causes.trusted_reviews(pull, rules).items() if cause in found]
    return f"{' and '.join(dict.fromkeys(review.author.login for review in reviews))} requested changes."


#: By kind of cause.
_CAUSES: dict[str, tuple[Reason, Callable[[list[str], PullStatus, FollowUpPolicy], str]]] = {
    "conflict": (Reason.CONFLICTED, _conflict_in_words),
    "ci": (Reason.CHECKS_FAILING, _failures_in_words),
    "base": (Reason.CHECKS_FAILING, _mended_in_words),
    "review": (Reason.CHANGES_REQUESTED, _reviews_in_words),
    "threads": (Reason.CHANGES_REQUESTED, review_blockers.threads_in_words),
}


def _causes(attempt: Attempt, pull: PullStatus, reading: Reading) -> Iterator[Blocker]:
    """One entry for each kind. Those that the agent is being sent back for come first."""
    assert reading.rules
    unmet, entries = next_round.unmet_causes(attempt, pull, reading), []
    for kind, (reason, in_words) in _CAUSES.items():
        if found := [cause for cause in unmet if kind_of(cause) == kind]:
            entry = _whose_turn(reason, in_words(found, pull, reading.rules), found, attempt, pull, reading)
            entries.append((set(found).isdisjoint(attempt.follow_up.due), entry))
    yield from (entry for _, entry in sorted(entries, key=lambda each: each[0]))


def _whose_turn(
    reason: Reason, problem: str, found: list[str], attempt: Attempt, pull: PullStatus, reading: Reading
) -> Blocker:
    follow_up = attempt.follow_up
    if follow_up.live:
        return Blocker(reason, problem, Party.AGENT)
    if set(found).intersection(follow_up.due):
        return _due(reason, problem, attempt, reading)
    if until := next_round.held_until(found[0], pull, reading):
        message = f"{problem} The other checks are awaited until {clock_time(until)}."
        return Blocker(Reason.CHECKS_RUNNING, message, Party.GITHUB, until)
    if any(next_round.is_providers(cause, reading.observation) for cause in found) and not follow_up.stopped:
        message = f"{problem} Its provider sees to that by itself."
        return expected(reason, message, Party.AGENT, attempt.followed_pull.changed_at, reading.now)
    return Blocker(reason, f"{problem} {_why_not_sent_back(attempt, pull, found, reading)}", Party.PERSON)


def _why_not_sent_back(attempt: Attempt, pull: PullStatus, found: list[str], reading: Reading) -> str:
    if objections := [objection for cause, objection in causes.objections(pull).items() if cause in found]:
        said = " ".join(dict.fromkeys(objections))
        return f"{said} To send the agent back, an approver can comment `/agent revise TEXT`."
    if review_threads.in_approvals(pull).issuperset(found):
        return review_blockers.IN_AN_APPROVAL
    if causes.close_review(pull, reading.policy, approved=attempt.grounds.approved):
        return "It needs a close review, so no round is sent unasked."
    if bound := next_round.why_no_automatic_round(attempt, reading):
        return bound
    if any(cause in attempt.follow_up.spent for cause in found):
        return round_blockers.why_fruitless(attempt) or "The agent has been sent back for that already."
    return "`follow_up` sends no round for that."


def _proof(attempt: Attempt, pull: PullStatus, reading: Reading) -> Iterator[Blocker]:
    proof = attempt.report.proof
    if reading.rules and not attempt.follow_up.live and _awaits_proof(attempt, pull, reading):
        message = "The run that made it has not reported its result."
        yield expected(Reason.CHECKS_RUNNING, message, Party.AGENT, attempt.followed_pull.changed_at, reading.now)
    elif proof and proof.verdict == "fails" and proof.is_about(pull.head):
        message = "Its pull request is not ready: the project's tests or checks failed on it in the agent's run."
        is_revised = attempt.follow_up.live or attempt.follow_up.due
        yield Blocker(Reason.PROOF_FAILS, message, Party.AGENT if is_revised else Party.PERSON)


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


def _failed_request(attempt: Attempt, pull: PullStatus, reading: Reading) -> Iterator[Blocker]:
    """A command's round ended well, and changed nothing."""
    last = round_blockers.fruitless_round(attempt)
    if last and not last.is_automatic and last.state is RoundState.UNCHANGED:
        message = f"What was asked for is not done. {round_blockers.why_fruitless(attempt) or ''}".strip()
        yield Blocker(Reason.CHANGES_REQUESTED, message, Party.PERSON)


def _signatures(attempt: Attempt, pull: PullStatus, reading: Reading) -> Iterator[Blocker]:
    if pull.lacks_signatures:
        message = (
            f"{named([pull.base])} takes only signed commits, and not all of these are. Sign them, and push again."
        )
        yield Blocker(Reason.UNSIGNED_COMMITS, message, Party.PERSON)


def _mergeability(attempt: Attempt, pull: PullStatus, reading: Reading) -> Iterator[Blocker]:
    if pull.conflicts is None:
        changed_at, now = attempt.followed_pull.changed_at, reading.now
        wait = expected(Reason.IN_REVIEW, MERGEABILITY_UNKNOWN, Party.GITHUB, changed_at, now)
        yield replace(wait, until=now + _MERGEABILITY_WAIT) if wait.until else wait


def _for_its_reviewer(attempt: Attempt, pull: PullStatus, reading: Reading) -> Iterator[Blocker]:
    """Each takes one click, and need not delay the review."""
    if pull.draft:
        yield Blocker(Reason.DRAFT, "Its pull request is a draft. Mark it as ready for review.", Party.PERSON)
    if pull.behind:
        message = (
            f"It is behind {named([pull.base])}, which takes only branches that are up to date. Update the branch."
        )
        yield Blocker(Reason.BEHIND_BASE, message, Party.PERSON)


_SOURCES: tuple[Source, ...] = (
    _held_up_work,
    _round,
    round_blockers.question_or_failure,
    round_blockers.rerun,
    _causes,
    round_blockers.merge_queue,
    check_blockers.for_people,
    check_blockers.unfinished,
    _proof,
    review_blockers.open_instructions,
    _failed_request,
    _signatures,
    _mergeability,
    check_blockers.unseen,
    review_blockers.unread,
    _for_its_reviewer,
)
_SOURCES_WITHOUT_ROUNDS: tuple[Source, ...] = (
    _held_up_work,
    _round,
    round_blockers.question_or_failure,
    _proof,
    review_blockers.open_instructions,
)
