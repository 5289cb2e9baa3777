"""Whose turn it is on an open pull request, and its one reason: both follow from what stands in its way."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from agent_dispatch.core.attempt import on_limit
from agent_dispatch.core.attempt.record import Attempt
from agent_dispatch.core.pull_request import causes, check_blockers, on_pull_request
from agent_dispatch.core.pull_request.blocker import Blocker, Party
from agent_dispatch.core.pull_request.blockers import MERGEABILITY_UNKNOWN, blockers
from agent_dispatch.core.pull_request.next_round import Reading
from agent_dispatch.core.pull_request.observed import PullStatus
from agent_dispatch.core.pull_request.transitions import PullTrigger
from agent_dispatch.core.reasons import Condition, Reason, Trait


@dataclass(frozen=True)
class Standing:
    trigger: PullTrigger
    condition: Condition
    blockers: tuple[Blocker, ...] = ()
    #: What a reviewer should know, though it stands in no way.
    notes: tuple[str, ...] = ()
    #: When it is judged again at the latest.
    until: datetime | None = None


def judge(attempt: Attempt, pull: PullStatus, reading: Reading) -> Standing:
    """For an attempt whose next round has been planned."""
    found = blockers(attempt, pull, reading)
    standing = replace(_summed_up(found, attempt, pull, reading), notes=tuple(check_blockers.notes(pull)))
    close_review = causes.close_review(pull, reading.policy, approved=attempt.grounds.approved)
    if close_review is None:
        return _with_last_verdict(standing, attempt, reading)
    note = f"{close_review} Read it closely."
    if _is_with_the_agent(attempt, found):
        return replace(standing, notes=(note, *standing.notes))
    return replace(standing, trigger=PullTrigger.NEEDS_A_PERSON, condition=Condition(Reason.NEEDS_CLOSE_REVIEW, note))


def _summed_up(found: Sequence[Blocker], attempt: Attempt, pull: PullStatus, reading: Reading) -> Standing:
    if found:
        first, until = found[0], min((each.until for each in found if each.until), default=None)
        trigger = _trigger(first)
        until = None if trigger is PullTrigger.AGENTS_TURN else until
        resumption = on_limit.awaited(attempt) if first.reason is Reason.USAGE_LIMIT else None
        condition = Condition(first.reason, first.message, resumption.at if resumption else None)
        return Standing(trigger, condition, tuple(found), until=until)
    if reading.rules is None:
        return Standing(PullTrigger.NOT_JUDGED, on_pull_request.IN_REVIEW)
    if pull.merging.approved:
        message = f"Its pull request is approved, and waits for a merge. {check_blockers.verdict(pull)}"
        return Standing(PullTrigger.NOTHING_LEFT, Condition(Reason.READY_TO_MERGE, message))
    message = f"Its pull request is ready for review. {check_blockers.verdict(pull)}"
    return Standing(PullTrigger.NOTHING_LEFT, Condition(Reason.READY_FOR_REVIEW, message))


def _trigger(first: Blocker) -> PullTrigger:
    if first.until:
        return PullTrigger.EXPECTED
    if first.acts_next is Party.AGENT:
        return PullTrigger.AGENTS_TURN
    return PullTrigger.NOTHING_LEFT if first.reason.has(Trait.AWAITS_REVIEW) else PullTrigger.NEEDS_A_PERSON


def _is_with_the_agent(attempt: Attempt, found: Sequence[Blocker]) -> bool:
    held_up = bool(found) and found[0].reason in (Reason.NOT_PUBLISHED, Reason.USAGE_LIMIT)
    return bool(attempt.follow_up.live or attempt.follow_up.due or held_up)


def _with_last_verdict(standing: Standing, attempt: Attempt, reading: Reading) -> Standing:
    """Every push to the base makes mergeability unknown for a moment. If that is all the news, it is none."""
    before, reason = attempt.followed_pull, attempt.why.reason
    had_verdict = (reason.has(Trait.AWAITS_REVIEW) or reason is Reason.CONFLICTED) and before.head_at != reading.now
    is_all = standing.condition.message == MERGEABILITY_UNKNOWN and set(standing.blockers[1:]) <= set(before.blockers)
    return replace(standing, condition=attempt.why, blockers=before.blockers) if had_verdict and is_all else standing
