"""The words for what stands between a pull request and its merge. Every view shows these same lines."""

from agent_dispatch.core.attempt.record import Attempt, AttemptState
from agent_dispatch.core.pull_request.blocker import Blocker, Party

HEADING = "Before it can merge"
_PARTIES = {Party.AGENT: "The agent", Party.PERSON: "A person", Party.GITHUB: "GitHub"}


def line(blocker: Blocker) -> str:
    return f"{_PARTIES[blocker.acts_next]}: {blocker.message}"


def shown_blockers(attempt: Attempt) -> tuple[Blocker, ...]:
    return attempt.followed_pull.blockers if attempt.state is AttemptState.IN_REVIEW else ()


def shown_notes(attempt: Attempt) -> tuple[str, ...]:
    return attempt.followed_pull.notes if attempt.state is AttemptState.IN_REVIEW else ()
