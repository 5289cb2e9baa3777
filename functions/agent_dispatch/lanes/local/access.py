"""The credentials with which the local lane fetches and pushes. An App's never can, so they are a person's."""

from pathlib import Path

import httpx

from agent_dispatch.base.errors import ConfigError
from agent_dispatch.base.settings import GITHUB_VARIABLES, Settings
from agent_dispatch.github.auth import PersonalToken, Repository
from agent_dispatch.lanes.errors import BadKey, NotConnected
from agent_dispatch.lanes.port import Connections
from agent_dispatch.runner.local.order import PUSH_TOKEN
from agent_dispatch.transport.client import NotSent

_NEEDED = f"Set {PUSH_TOKEN} to a token that can write contents and pull requests, or run `gh auth login`."
_TIMEOUT_SECONDS = 20


def push_credentials(connections: Connections, repository: Repository) -> dict[str, str]:
    """For `Handout.credentials`. Raises `BadKey` if there are none."""
    settings = connections.settings
    try:
        for name in (PUSH_TOKEN, "GITHUB_TOKEN"):
            if not settings.secret(name):
                continue
            token, file = settings.token(name, "a token"), settings.get(f"{name}_FILE")
            return {f"{PUSH_TOKEN}_FILE": str(Path(file).expanduser().absolute())} if file else {PUSH_TOKEN: token}
    except ConfigError as error:
        raise BadKey(str(error)) from None
    try:
        return {PUSH_TOKEN: (connections.login or PersonalToken(settings)).token(repository, "identify").value}
    except ConfigError:
        raise BadKey(f"The local lane has no token to push with, and an App's cannot push. {_NEEDED}") from None


def without_credentials(settings: Settings) -> dict[str, str]:
    return {name: value for name, value in settings.environment.items() if not name.startswith(GITHUB_VARIABLES)}


def check_push(connections: Connections, repository: Repository, clone_url: str) -> None:
    """Asks what git asks before a push. GitHub's API tells only what the token's owner may do."""
    token = Settings(push_credentials(connections, repository)).token(PUSH_TOKEN, "a token")
    address = f"{clone_url}/info/refs?service=git-receive-pack"
    try:
        with connections.client.stream(
            "GET", address, auth=("x-access-token", token), timeout=_TIMEOUT_SECONDS
        ) as reply:
            status = reply.status_code
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise NotSent(f"The git server of {repository.name} could not be reached ({type(error).__name__}).") from None
    if status == 401:
        raise BadKey(f"GitHub refuses the token that the local lane pushes with. {_NEEDED}")
    if status in (403, 404):
        raise NotConnected(f"The local lane's token cannot push to {repository.name}. {_NEEDED}")
    if status >= 500:
        raise NotSent(f"The git server of {repository.name} answered {status}.")
