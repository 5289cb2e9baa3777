"""Whether someone is among the policy's `approvers`. Answers are kept for one run."""

from functools import cache, partial

from agent_dispatch.core.issue.approval import outsider
from agent_dispatch.core.policy.dispatch import Policy
from agent_dispatch.core.reasons import Condition
from agent_dispatch.github import teams
from agent_dispatch.github.api import GitHubApi
from agent_dispatch.github.auth import Repository


class Approvers:
    def __init__(self, api: GitHubApi) -> None:
        self._is_readable = cache(partial(teams.is_readable, api))
        self._has_member = cache(partial(teams.has_member, api))

    def objection(self, login: str, repository: Repository, policy: Policy) -> Condition | None:
        """None if they may spend. When GitHub fails this raises, so that nobody is refused for an outage."""
        if policy.approvers is None or login.lower() in policy.approvers:
            return None
        unreadable = []
        for team in policy.approver_teams:
            if not self._is_readable(repository, team):
                unreadable.append(team)
            elif self._has_member(repository, team, login):
                return None
        return outsider(login, policy, unreadable)
