"""Whether the teams among `approvers` can be read."""

from agent_dispatch.core.policy.dispatch import Policy
from agent_dispatch.doctor.findings import Check
from agent_dispatch.github import teams
from agent_dispatch.github.api import GitHubApi
from agent_dispatch.github.auth import App, Repository

_AS_APP = "give the App the organization permission Members: read, and accept that on the installation"
_AS_TOKEN = "give the token the organization permission Members: read, or `read:org` if it is a classic token"


def check_teams(check: Check, github: GitHubApi, repository: Repository, policy: Policy) -> None:
    for team in policy.approver_teams:
        if teams.is_readable(github, repository, team):
            check.ok(f"It can read who is in the team {team}.")
        else:
            grant = _AS_APP if isinstance(github.auth, App) else _AS_TOKEN
            check.fail(
                f"The team {team} cannot be read, so it approves nobody.",
                f"Spell it as in the address of the team's page, and {grant}.",
            )
