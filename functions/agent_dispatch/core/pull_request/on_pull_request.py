"""What its pull requests say about an attempt, whatever its session does."""

from agent_dispatch.core.attempt.record import Attempt, AttemptState
from agent_dispatch.core.attempt.transitions import Trigger, Verdict
from agent_dispatch.core.issue.observed import LinkedPull, PullRequest
from agent_dispatch.core.plan.rules import unasked_pull_request
from agent_dispatch.core.policy.dispatch import Policy
from agent_dispatch.core.reasons import Condition, Reason
from agent_dispatch.core.session.observed import Session

IN_REVIEW = Condition(Reason.IN_REVIEW, "Its pull request waits for review.")
_MERGED = Condition(Reason.IN_REVIEW, "Its pull request was merged. Close the issue to free its slot.")
_COMPLETED = Condition(Reason.COMPLETED, "Its pull request was merged.")
_CLOSED = Condition(Reason.PULL_REQUEST_CLOSED, "Its pull request was closed without merging.")


def judge(attempt: Attempt, policy: Policy) -> Verdict | None:
    states = {pull.state for pull in attempt.pull_requests}
    if attempt.is_planning and "merged" not in states:
        unasked = unasked_pull_request(attempt)
        return (Trigger.SESSION_STUCK, unasked) if unasked else None
    if "open" in states:
        # What its own pull request waits for is judged in `on_review`.
        judged = attempt.state is AttemptState.IN_REVIEW and attempt.own_pull_request and attempt.followed_pull.head
        return Trigger.PULL_REQUEST, attempt.why if judged else IN_REVIEW
    if "merged" in states:
        return (Trigger.COMPLETED, _COMPLETED) if policy.completion_label else (Trigger.PULL_REQUEST, _MERGED)
    return (Trigger.PULL_REQUEST_CLOSED, _CLOSED) if states else None


def unnamed(attempt: Attempt, session: Session | None, linked: list[LinkedPull]) -> tuple[PullRequest, ...]:
    """Some providers never name the pull request that they opened. A person's, or one from a fork, is never theirs."""

    def may_be_its_own(pull: LinkedPull) -> bool:
        if pull.state != "open" or pull.branch is None:
            return False
        if session and session.branch:
            return pull.branch == session.branch
        began = attempt.began_at.replace(microsecond=0)
        return pull.author.bot and pull.created_at is not None and pull.created_at >= began

    return tuple(PullRequest(pull.url, "open", ours=False) for pull in linked if pull.url and may_be_its_own(pull))
