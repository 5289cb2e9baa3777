"""The GitHub CLI's login, for a command that was given no credentials. The cloud functions do not hold this file."""

import re
from urllib.parse import urlsplit

from agent_dispatch.base.errors import CredentialsRefused
from agent_dispatch.base.logs import remember_secret
from agent_dispatch.base.settings import Settings
from agent_dispatch.cli.programs import output_of
from agent_dispatch.github.addresses import api_url
from agent_dispatch.github.auth import Auth, PersonalToken, Repository, Token, Use
from agent_dispatch.views.access import is_local_name

_HOSTED_API = re.compile(r"api\.(github\.com|[\w-]+\.ghe\.com)")
#: gh hands these out for any host of their kind. They are meant for GH_HOST, or else for github.com.
_GH_TOKENS = ("GH_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")


def _is_set(settings: Settings, *names: str) -> bool:
    return any(settings.get(name) or settings.get(f"{name}_FILE") for name in names)


def has_credentials(settings: Settings) -> bool:
    """Half an App counts: its owner should hear what is missing, and not start to act under their own name."""
    return _is_set(settings, "GITHUB_TOKEN", "GITHUB_APP_ID", "GITHUB_APP_PRIVATE_KEY")


def personal_auth(settings: Settings) -> Auth:
    """A person's credentials, even where an App is set."""
    return PersonalToken(settings) if _is_set(settings, "GITHUB_TOKEN") else CliLogin(settings)


def _missing(remedy: str) -> CredentialsRefused:
    return CredentialsRefused(
        f"GITHUB_TOKEN is not set, and {remedy} set GITHUB_TOKEN or GITHUB_TOKEN_FILE; "
        "docs/credentials.md says what a token or an App needs."
    )


def login_host(settings: Settings) -> str:
    """gh's name for the one host that will be sent the token."""
    url = api_url(settings)
    api, graphql = urlsplit(url.lower()), urlsplit(settings.url("GITHUB_GRAPHQL_URL", url).lower())
    if (api.scheme, api.netloc) != (graphql.scheme, graphql.netloc):
        raise _missing("the GitHub CLI's login is for one host. Put GITHUB_GRAPHQL_URL on GITHUB_API_URL's host, or")
    if api.scheme != "https" and not is_local_name(api.hostname or ""):
        raise _missing("the GitHub CLI's login is not sent unencrypted. Use https in GITHUB_API_URL, or")
    hosted = _HOSTED_API.fullmatch(api.netloc)
    return hosted[1] if hosted else api.netloc


class CliLogin:
    """gh is asked when a token is first needed, and again after GitHub has refused it."""

    source = "the GitHub CLI's login"

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._token: Token | None = None
        self._refused: Token | None = None

    def token(self, repository: Repository, use: Use) -> Token:
        if token := self._token:
            return token
        host = login_host(self._settings)
        log_in = "`gh auth login`" if host == "github.com" else f"`gh auth login --hostname {host}`"
        token, refused, self._refused = self._ask(host), self._refused, None
        if token is None:
            raise _missing(f"the GitHub CLI has no login for {host}. Run {log_in}, or")
        if token == refused:
            raise CredentialsRefused(f"GitHub refused the GitHub CLI's login. Run {log_in}, or set GITHUB_TOKEN.")
        self._token = token
        return token

    def may_write_pulls(self, repository: Repository) -> bool:
        return True

    def forget(self, repository: Repository) -> bool:
        self._token, self._refused = None, self._token
        return True

    def require(self) -> None:
        self.token(Repository(""), "identify")

    def _ask(self, host: str) -> Token | None:
        meant_for_it = host == (self._settings.get("GH_HOST") or "github.com").lower()
        environment = {k: v for k, v in self._settings.environment.items() if meant_for_it or k not in _GH_TOKENS}
        value = (output_of("gh", "auth", "token", "--hostname", host, environment=environment) or "").strip()
        if not re.fullmatch(r"[!-~]+", value):
            return None
        remember_secret(value)
        return Token(value)
