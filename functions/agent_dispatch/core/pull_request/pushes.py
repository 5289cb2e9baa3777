"""Whose commit is whose.

The agent's are known by what its run reported, or else by when its session worked. A login never shows that a commit is
the agent's, since `AGENT_PR_TOKEN` pushes as a person. But one session commits under one name.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta

from agent_dispatch.core.pull_request.observed import PullCommit, PullStatus

#: Two clocks never quite agree.
_CLOCK_SLACK = timedelta(seconds=30)


@dataclass(frozen=True)
class Work:
    """What is known of the agent's work since the last head that was seen."""

    #: None while it goes on.
    ended_at: datetime | None = None
    #: The start of the commit's hash, where its run names the one that it pushed.
    reported: str | None = None
    #: It may have been asked to merge the base.
    may_merge: bool = True


@dataclass(frozen=True)
class Pushes:
    """The newest of each. A merge of the base and a bot's commit are neither."""

    agents: PullCommit | None
    persons: PullCommit | None


def since(head: str | None, pull: PullStatus, work: Work | None) -> Pushes:
    """Without `work`, the agent has pushed nothing."""
    new = _after(head, pull)
    agents = _made_in(work, new, pull) if work else []
    persons = [each for each in new if each not in agents and not (each.by_bot or each.merges_base)]
    return Pushes(agents[-1] if agents else None, persons[-1] if persons else None)


def is_agents_on_top(pushed: Pushes, pull: PullStatus) -> bool:
    in_order = [each for each in pull.commits if each in (pushed.agents, pushed.persons)]
    return in_order[-1:] == [pushed.agents]


def _after(head: str | None, pull: PullStatus) -> list[PullCommit]:
    """All of them after a force-push. Where the list lacks the head, only its time is known."""
    if head == pull.head:
        return []
    hashes = [commit.sha for commit in pull.commits]
    if pull.head not in hashes:
        return [PullCommit(pull.head, pull.committed_at)]
    first = hashes.index(head) + 1 if head in hashes else 0
    return list(pull.commits[first : hashes.index(pull.head) + 1] or [pull.commits[hashes.index(pull.head)]])


def _made_in(work: Work, new: list[PullCommit], pull: PullStatus) -> list[PullCommit]:
    for place, commit in enumerate(new):
        if work.reported and commit.sha.startswith(work.reported):
            return [each for each in new[: place + 1] if each.maker == commit.maker]
    in_time = [each for each in new if work.ended_at is None or each.at <= work.ended_at + _CLOCK_SLACK]
    possible = [each for each in in_time if work.may_merge or not each.merges_base]
    if not possible:
        return []
    makers = [each.maker for each in possible]
    opener = pull.commits[0].maker if pull.commits else None
    if work.reported and opener and opener not in makers:
        return []  # A run that names its commits always makes them under one name.
    maker = opener if opener in makers else makers[0]
    return [each for each in in_time if each.maker == maker]
