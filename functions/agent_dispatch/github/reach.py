"""The repositories of one owner in which our credentials can work."""

from agent_dispatch.base.errors import ConfigError, ServiceError
from agent_dispatch.core.model.patterns import is_pattern, matches, owner_of
from agent_dispatch.github.api import GitHubApi, checked
from agent_dispatch.github.auth import App, Repository
from agent_dispatch.github.client import RepositoryInfo
from agent_dispatch.transport.client import Reply
from agent_dispatch.transport.models import Wire, parse

_MOST_PAGES = 50


class Listed(RepositoryInfo):
    private: bool = True
    disabled: bool = False
    #: A person's. An installation's are those of its token, whatever the listing says.
    permissions: dict[str, bool] | None = None

    @property
    def obstacle(self) -> str | None:
        """Why no work can be done in it."""
        if self.archived or self.disabled:
            return f"It is {'archived' if self.archived else 'disabled'}."
        if not self.has_issues:
            return "Its issues are turned off."
        if self.permissions is not None and not self.permissions.get("push"):
            return "You have no write access to it."
        return None


class _Installed(Wire):
    repositories: list[Listed]


def within_reach(api: GitHubApi, owner: str) -> list[Repository]:
    """Without those that are archived or have no issues, and those that a person's token may only read."""
    return [row.repository for row in _owned_by(api, owner) if not row.obstacle]


def matching_repositories(api: GitHubApi, pattern: str) -> list[Listed]:
    """By name, with those in which no work can be done."""
    if is_pattern(pattern):
        return [row for row in _owned_by(api, owner_of(pattern)) if matches(pattern, row.full_name)]
    reply = api.get(Repository(pattern), f"/repos/{pattern}", use="identify")
    if reply.status == 404:
        raise ConfigError(f"GitHub shows no repository {pattern}. Check the name, and that the token may read it.")
    return [parse(Listed, checked(reply, f"reading {pattern}"))]


def _owned_by(api: GitHubApi, owner: str) -> list[Listed]:
    everything, rows = Repository(f"{owner}/*"), list[Listed]()

    def first_page(path: str) -> Reply:
        return api.get(everything, path, {"per_page": 100}, use="identify")

    own = None if isinstance(api.auth, App) else first_page("/user/repos")
    personal = own is not None and own.status != 403  # A workflow's token is an installation's.
    reply = own if own and personal else first_page("/installation/repositories")
    for _ in range(_MOST_PAGES):
        checked(reply, f"listing the repositories of {owner}")
        if personal:
            rows += parse(list[Listed], reply)
        else:
            rows += (row.model_copy(update={"permissions": None}) for row in parse(_Installed, reply).repositories)
        if reply.next_url is None:
            theirs = {row.id: row for row in rows if owner_of(row.full_name) == owner}
            return sorted(theirs.values(), key=lambda row: row.full_name.lower())
        reply = api.get(everything, reply.next_url, use="identify")
    raise ServiceError(
        f"The credentials reach over {100 * _MOST_PAGES:,} repositories. Name those of {owner} one by one."
    )


def nothing_matches(pattern: str) -> str:
    return (
        f"{pattern} matches no repository in which the credentials can write. "
        "Check its spelling, and where the App is installed or what the token may reach."
    )
