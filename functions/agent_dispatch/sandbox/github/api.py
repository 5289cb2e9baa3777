"""GitHub's front door: credentials, rate limits, redirects, permissions and ETags."""

import hashlib
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from http import HTTPStatus
from urllib.parse import urlencode

from agent_dispatch.sandbox.github import (
    attachments,
    graphql_executor,
    hosted_git,
    render,
    rest_actions,
    rest_checks,
    rest_git,
    rest_issues,
    rest_pulls,
    rest_reviews,
    rest_settings,
)
from agent_dispatch.sandbox.github.errors import error, error_body, moved, not_found
from agent_dispatch.sandbox.github.issues import PullRequest
from agent_dispatch.sandbox.github.limits import RateBudget
from agent_dispatch.sandbox.github.people import ROLES, Token
from agent_dispatch.sandbox.github.repository import Repository
from agent_dispatch.sandbox.github.rest import REPOSITORY_ROUTES, Endpoint, RestCall, body_of, numbered_page
from agent_dispatch.sandbox.github.rest_apps import APP_ROUTES
from agent_dispatch.sandbox.github.site import GitHub
from agent_dispatch.sandbox.github.teams import TEAM_PATH, answer_about_team
from agent_dispatch.sandbox.wire import FakeService, HttpError, HttpReply, HttpRequest, Json, reply

# Importing them fills REPOSITORY_ROUTES.
_REGISTERED = (rest_actions, rest_checks, rest_git, rest_issues, rest_pulls, rest_reviews, rest_settings)
_REPOSITORY = re.compile(r"/(?:repos/([^/]+/[^/]+)|repositories/([0-9]+))(.*)")
_MUTATION = re.compile(rb'"query":\s*"(?:\s|\\n)*mutation\b')
_MESSAGES = {
    **{status.value: status.phrase for status in HTTPStatus},
    401: "Bad credentials",
    403: "Resource not accessible by integration",
    422: "Validation Failed",
    429: "You have exceeded a secondary rate limit.",
    500: "Server Error",
}


class Guest(ABC):
    """An API of its own that GitHub serves below one path, with GitHub's tokens and rate limits."""

    prefix: str

    @abstractmethod
    def answer(self, request: HttpRequest, token: Token) -> HttpReply: ...


class FakeGitHubApi(FakeService):
    name = "github"

    def __init__(self, github: GitHub, guests: Sequence[Guest] = ()) -> None:
        self.github = github
        self._guests = guests

    @property
    def url(self) -> str:
        return self.github.url

    @url.setter
    def url(self, url: str) -> None:
        self.github.url = url

    def env(self) -> dict[str, str]:
        return {
            "GITHUB_API_URL": self.url,
            "GITHUB_GRAPHQL_URL": f"{self.url}/graphql",
            "GITHUB_TOKEN": self.github.token.value,
        }

    def error_body(self, status: int) -> Json:
        return error_body(status, _MESSAGES.get(status, "Error"))

    def writes(self, request: HttpRequest) -> bool:
        """A new token changes nothing that a person would see."""
        if request.path == "/graphql":
            return _MUTATION.search(request.body) is not None
        return super().writes(request) and not request.path.endswith(("/access_tokens", "/git-upload-pack"))

    def handle(self, request: HttpRequest) -> HttpReply:
        if not request.headers.get("user-agent"):
            raise error(403, "Request forbidden by administrative rules. Please send a User-Agent header.")
        if request.path.startswith(attachments.PATH):
            return self.github.attachments.download(request)
        if path := hosted_git.PATH.fullmatch(request.path):
            return hosted_git.answer(self.github, request, path)
        api = request.headers.get("x-github-api-version", render.OLD_API)
        if api not in (render.OLD_API, render.NEW_API):
            raise error(400, f"API version {api} is not supported.")
        if found := APP_ROUTES.find(request.method, request.path):
            return found[0](self.github, request, *found[1])
        token = self._authenticate(request)
        budget = self.github.limits.budget(token.account, "graphql" if request.path == "/graphql" else "core")
        try:
            answer = self._metered(request, token, api, budget)
        except HttpError as refusal:
            answer = refusal.reply
        answer.headers |= budget.headers()
        answer.headers["x-github-api-version-selected"] = api
        if self.github.enterprise_version:
            answer.headers["x-github-enterprise-version"] = self.github.enterprise_version
        return answer

    def _authenticate(self, request: HttpRequest) -> Token:
        if not request.bearer:
            raise error(401, "Requires authentication")
        token, now, apps = self.github.tokens.get(request.bearer), self.github.world.clock.now(), self.github.apps
        if token is None or token.revoked or (token.expires_at and now >= token.expires_at):
            raise error(401, "Bad credentials")
        if token.usable_from and now < token.usable_from:
            raise HttpError(apps.fresh_token_status, self.error_body(apps.fresh_token_status))
        if installation := apps.installations.get(token.installation_id or 0):
            if installation.removed:
                raise error(401, "Bad credentials")
            if installation.suspended:
                raise error(403, "This installation has been suspended")
        return token

    def _metered(self, request: HttpRequest, token: Token, api: str, budget: RateBudget) -> HttpReply:
        limits = self.github.limits
        if request.path == "/rate_limit":  # free, and answered even when nothing is left
            return self._rate_limit(token)
        if not budget.remaining:
            limits.refusals += 1
            message = f"API rate limit exceeded for {token.account}."
            if budget.resource == "graphql":
                return reply({"errors": [{"type": "RATE_LIMITED", "message": message}]})
            raise error(limits.status, message)
        limits.check_secondary(token.account, self.writes(request))
        budget.used += 1
        if (request.method, request.path) == ("POST", "/graphql"):
            return reply(graphql_executor.execute(self.github, token, budget, body_of(request)))
        answer = self._rest(request, token, api)
        if request.method == "GET" and answer.status == 200:
            digest = hashlib.sha1(token.value.encode() + answer.body, usedforsecurity=False).hexdigest()
            answer.headers["etag"] = f'W/"{digest}"'
            if f'"{digest}"' in request.headers.get("if-none-match", ""):
                budget.used -= 1
                return HttpReply(304, headers={"etag": answer.headers["etag"]})
        return answer

    def _rest(self, request: HttpRequest, token: Token, api: str) -> HttpReply:
        if request.method == "GET" and (team := TEAM_PATH.fullmatch(request.path)):
            installation = self.github.apps.installations.get(token.installation_id or 0)
            return answer_about_team(self.github.teams, team, token, installation.account if installation else None)
        match = _REPOSITORY.fullmatch(request.path)
        if match is None:
            guest = next((each for each in self._guests if request.path.startswith(each.prefix)), None)
            return guest.answer(request, token) if guest else self._about_token(request, token)
        name, id, below = match.groups()
        repo = self.github.find(name) if name else self.github.repositories.get(int(id))
        found = REPOSITORY_ROUTES.find(request.method, below)
        if repo is None or found is None or not self.github.visible(repo, token):
            raise not_found()
        if name and name.casefold() != repo.full_name.casefold():
            query = f"?{urlencode(request.query)}" if request.query else ""
            raise moved(request.method, f"{self.url}/repositories/{repo.id}{below}{query}")
        endpoint = found[0]._replace(scope="pull_requests") if _is_on_a_pull_request(repo, below) else found[0]
        self._authorize(token, repo, endpoint, "write" if self.writes(request) else "read")
        return found[0].handler(RestCall(self.github, request, token, repo, below, api), *found[1])

    def _authorize(self, token: Token, repo: Repository, endpoint: Endpoint, level: str) -> None:
        """Permissions bind reads of public repositories too, which is stricter than GitHub and shows a missing one."""
        outside = token.installation_id and level == "write" and not self.github.apps.covers(token, repo)
        if outside or not token.allows(endpoint.scope, level):
            holder = "integration" if token.installation_id else "personal access token"
            needed = {"x-accepted-github-permissions": f"{endpoint.scope}={level}"}
            raise error(403, f"Resource not accessible by {holder}", needed)
        if not token.installation_id and ROLES.index(repo.role(token.person)) < ROLES.index(endpoint.role):
            raise error(403, "Must have admin rights to Repository.")
        if repo.archived and level == "write":
            raise error(403, "Repository was archived so is read-only.")

    def _about_token(self, request: HttpRequest, token: Token) -> HttpReply:
        apps = self.github.apps
        match request.method, request.path, token.installation_id:
            case "GET", "/user", None:
                return reply(render.user(self.url, token.person))
            case "GET", "/user/repos", None:
                return self._repositories_of(request, token)
            case "GET", "/installation/repositories", int(id):
                every = [repo for repo in apps.installations[id].repositories.values() if apps.covers(token, repo)]
                repos, headers = numbered_page(
                    request,
                    every,
                    lambda page: f"{self.url}{request.path}?{urlencode({**request.query, 'page': page})}",
                )
                listed = [render.repository(repo) for repo in repos]
                return reply({"total_count": len(every), "repositories": listed}, headers=headers)
            case "GET", "/user" | "/user/repos" | "/installation/repositories", _:
                raise error(403, "Resource not accessible by integration")
        raise not_found()

    def _repositories_of(self, request: HttpRequest, token: Token) -> HttpReply:
        """With the person's rights, whatever the token's are. Archived ones are listed like the rest."""
        every = [repo for repo in self.github.repositories.values() if repo.role(token.person) != "none"]
        repos, headers = numbered_page(
            request,
            sorted(every, key=lambda repo: repo.full_name.casefold()),
            lambda page: f"{self.url}{request.path}?{urlencode({**request.query, 'page': page})}",
        )

        def rights(repo: Repository) -> Json:
            names = ("pull", "triage", "push", "maintain", "admin")
            return {name: place < ROLES.index(repo.role(token.person)) for place, name in enumerate(names)}

        return reply([render.repository(repo) | {"permissions": rights(repo)} for repo in repos], headers=headers)

    def _rate_limit(self, token: Token) -> HttpReply:
        resources = {}
        for name in ("core", "graphql"):
            budget = self.github.limits.budget(token.account, name)
            reset = int(budget.reset_at.timestamp())
            resources[name] = {
                "limit": budget.limit,
                "used": budget.used,
                "remaining": budget.remaining,
                "reset": reset,
            }
        return reply({"resources": resources, "rate": resources["core"]})


def _is_on_a_pull_request(repo: Repository, path: str) -> bool:
    """Its comments share the paths of an issue's, but not the permission."""
    if found := re.fullmatch("/issues/([0-9]+)/comments", path):
        return isinstance(repo.issues.get(int(found[1])), PullRequest)
    found = re.fullmatch("/issues/comments/([0-9]+)(?:/reactions)?", path)
    comment = repo.comments.get(int(found[1])) if found else None
    return comment is not None and isinstance(comment.issue, PullRequest)
