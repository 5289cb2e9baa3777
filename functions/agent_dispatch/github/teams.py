"""Who is in a team: its child teams too, but not people who are only invited.

It takes the organization's Members permission, which is optional.
"""

from urllib.parse import quote

from agent_dispatch.github.api import GitHubApi, checked
from agent_dispatch.github.auth import Repository
from agent_dispatch.transport.models import Wire, parse


class _Membership(Wire):
    state: str


def _path(team: str) -> str:
    organization, _, slug = team.partition("/")
    return f"/orgs/{organization}/teams/{slug}"


def is_readable(api: GitHubApi, repository: Repository, team: str) -> bool:
    reply = api.get(repository, _path(team))
    return reply.status not in (403, 404) and checked(reply, f"reading the team {team}").ok


def has_member(api: GitHubApi, repository: Repository, team: str, login: str) -> bool:
    """Ask `is_readable` first: GitHub gives the same 404 for an outsider as for a team that it does not show."""
    reply = api.get_optional(repository, f"{_path(team)}/memberships/{quote(login, safe='')}")
    return reply.status != 404 and parse(_Membership, checked(reply, f"reading the team {team}")).state == "active"
