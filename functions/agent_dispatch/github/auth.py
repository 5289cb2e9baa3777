"""A personal token, or a GitHub App whose installation tokens are scoped down for each use."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol

from agent_dispatch.base.errors import ConfigError, CredentialsRefused, QuotaSpent, ServiceError
from agent_dispatch.base.settings import Settings, read_text
from agent_dispatch.core.model.patterns import is_pattern, owner_of
from agent_dispatch.github.quota import is_rate_limited, quota_resets
from agent_dispatch.transport.client import Reply, Service
from agent_dispatch.transport.models import Time, Wire, parse

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey

HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}

Use = Literal["identify", "read", "read_across", "write_issues", "write_across", "write_pulls", "run_workflows"]
#: What the token for each use may do. None of them can write contents or merge.
PERMISSIONS: dict[Use, dict[str, str]] = {
    "identify": {"metadata": "read"},
    "read": {"metadata": "read", "issues": "read", "pull_requests": "read", "actions": "read"},
    "write_issues": {"metadata": "read", "issues": "write"},
    # A parent and its sub-issues may be in any of an owner's repositories, so these two are not held to one.
    "read_across": {"metadata": "read", "issues": "read", "pull_requests": "read"},
    "write_across": {"metadata": "read", "issues": "write"},
    # Optional. GitHub would let it approve, so only `GitHubWriter` uses it, for comments and reactions.
    "write_pulls": {"metadata": "read", "pull_requests": "write"},
    "run_workflows": {"metadata": "read", "actions": "write"},
}
#: The token for reading also has those of these that were granted. Asking for one that was not would fail it.
OPTIONAL_PERMISSIONS = {"checks": "read", "statuses": "read", "contents": "read", "members": "read"}
#: While one of those is missing, a new token for reading is preceded by a look at the grant, if that is this old.
_GRANT_KEPT = timedelta(minutes=30)
_RENEW_EARLY = timedelta(minutes=5)
#: For this long a new token may be refused by a replica that has not heard of it.
_REPLICATION_LAG = timedelta(seconds=15)
#: GitHub takes the App's number or its client id.
_APP_ID = re.compile(r"[0-9]{1,20}|Iv[A-Za-z0-9.]{10,40}")


@dataclass(frozen=True)
class Repository:
    name: str
    #: None until it has been looked up by name.
    id: int | None = None
    default_branch: str = ""


@dataclass(frozen=True)
class Token:
    value: str
    doubtful_until: datetime | None = None
    expires_at: datetime | None = None

    def __repr__(self) -> str:
        return "Token()"


class Auth(Protocol):
    #: Where the credentials come from, for messages.
    source: str

    def token(self, repository: Repository, use: Use) -> Token: ...

    def may_write_pulls(self, repository: Repository) -> bool:
        """False if that is known not to be granted."""

    def forget(self, repository: Repository) -> bool:
        """Called when GitHub has refused a token. Says whether the next will be another."""

    def require(self) -> None:
        """Raises `ConfigError` if the credentials are missing or malformed. It makes no request."""


class PersonalToken:
    source = "GITHUB_TOKEN"

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def token(self, repository: Repository, use: Use) -> Token:
        purpose = "a token with write access to issues (or set GITHUB_APP_ID and GITHUB_APP_PRIVATE_KEY)"
        try:
            return Token(self._settings.token("GITHUB_TOKEN", purpose))
        except ConfigError as error:
            raise CredentialsRefused(str(error)) from None

    def may_write_pulls(self, repository: Repository) -> bool:
        return True  # GitHub shows that only when it is tried.

    def forget(self, repository: Repository) -> bool:
        return False

    def require(self) -> None:
        self.token(Repository(""), "identify")


class _Account(Wire):
    login: str = ""


class Installation(Wire):
    id: int
    account: _Account | None = None
    permissions: dict[str, str] = {}
    html_url: str = ""
    suspended_at: Time | None = None


class _Grant(Wire):
    token: str
    expires_at: Time


def _app_id(settings: Settings) -> str:
    """Given as a secret is, but not redacted: the same digits turn up in numbers and addresses."""
    value, path = settings.get("GITHUB_APP_ID"), settings.get("GITHUB_APP_ID_FILE")
    if value and path:
        raise ConfigError("Both GITHUB_APP_ID and GITHUB_APP_ID_FILE are set. Unset one of them.")
    if path:
        value = read_text(Path(path).expanduser(), "GITHUB_APP_ID_FILE").strip()
    if not (value and _APP_ID.fullmatch(value)):
        name = "GITHUB_APP_ID_FILE" if path else "GITHUB_APP_ID"
        raise ConfigError(f"{name} does not hold an App's id. Use the App ID on the App's settings page.")
    return value


@lru_cache(maxsize=2)  # Checking a key takes far longer than signing with it.
def _signing_key(pem: str) -> "RSAPrivateKey":
    # Imported late, like PyJWT: a noticeable part of start-up for those who use a token.
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
    from cryptography.hazmat.primitives.serialization import load_pem_private_key

    try:
        key = load_pem_private_key(pem.replace("\\n", "\n").encode(), password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, RSAPrivateKey):
        raise ConfigError(
            "GITHUB_APP_PRIVATE_KEY is not an RSA private key. "
            "Give it the whole text of the App's .pem file, or give that file's path as GITHUB_APP_PRIVATE_KEY_FILE."
        )
    return key


def _scopes(repository: Repository, use: Use) -> list[dict[str, Any]]:
    """The ways to hold a token to one repository, in the order in which they are tried."""
    if is_pattern(repository.name) or use in ("read_across", "write_across"):
        return [{}]
    by_name = {"repositories": [repository.name.partition("/")[2]]}
    if repository.id is None:
        # GitHub scopes by no former name. Learning the new one takes the metadata of the whole installation.
        return [by_name, {}] if use == "identify" else [by_name]
    by_id = {"repository_ids": [repository.id]}
    # A read must see that the name has passed to another repository, and a write must not land there.
    return [by_name, by_id] if use in ("identify", "read") else [by_id]


class App:
    """Shared by threads with no lock: at worst two of them each get a token."""

    source = "the GitHub App"

    def __init__(self, settings: Settings, service: Service) -> None:
        self._settings = settings
        self._service = service
        #: By name, with the time when each was read.
        self._installations: dict[str, tuple[Installation, datetime]] = {}
        #: By name, then by id and use.
        self._tokens: dict[str, dict[tuple[int | None, Use], Token]] = {}

    def _jwt(self) -> str:
        import jwt

        issuer, pem = _app_id(self._settings), self._settings.secret("GITHUB_APP_PRIVATE_KEY")
        if pem is None:
            raise ConfigError("GITHUB_APP_PRIVATE_KEY is not set. Set it, or its _FILE form, to the App's .pem key.")
        now = int(self._service.clock.now().timestamp())
        return jwt.encode({"iat": now - 60, "exp": now + 9 * 60, "iss": issuer}, _signing_key(pem), algorithm="RS256")

    def require(self) -> None:
        self._jwt()

    def call(self, method: str, path: str, body: Any = None) -> Reply:
        """As the App itself. Everything asked this way is safe to repeat."""
        service, headers = self._service, HEADERS | {"Authorization": f"Bearer {self._jwt()}"}
        reply = service.repeat(lambda: service.send(method, path, headers, body=body), lambda r: r.status >= 500)
        if reply.status in (301, 307) and "location" in reply.headers:
            reply = service.send(method, reply.headers["location"], headers, body=body)
        if is_rate_limited(reply):
            raise QuotaSpent(quota_resets(reply, service.clock.now()))
        if reply.status == 401:
            raise self._refused(reply)
        return reply

    def _refused(self, reply: Reply) -> CredentialsRefused:
        drift_seconds = abs((self._service.clock.now() - reply.at).total_seconds())
        if drift_seconds > 60:
            return CredentialsRefused(
                f"GitHub refused the App's signature, and this clock is {drift_seconds:.0f} seconds from GitHub's. "
                "Set the clock."
            )
        return CredentialsRefused(
            f"GitHub refused the key of App {_app_id(self._settings)}. "
            "Check GITHUB_APP_ID, and that GITHUB_APP_PRIVATE_KEY is one of the keys on that App's settings page."
        )

    def installation(self, repository: str) -> Installation | None:
        if is_pattern(repository):
            return self._installation_of(owner_of(repository))
        reply = self.call("GET", f"/repos/{repository}/installation")
        if reply.status == 404:
            return None
        if not reply.ok:
            raise ServiceError(f"GitHub answered {reply.status} when asked for the App's installation.")
        return parse(Installation, reply)

    def _installation_of(self, owner: str) -> Installation | None:
        """One listing covers organizations and people alike."""
        address: str | None = "/app/installations?per_page=100"
        while address:
            reply = self.call("GET", address)
            if not reply.ok:
                raise ServiceError(f"GitHub answered {reply.status} when asked for the App's installations.")
            for installation in parse(list[Installation], reply):
                if installation.account and installation.account.login.lower() == owner:
                    return installation
            address = reply.next_url
        return None

    def token(self, repository: Repository, use: Use) -> Token:
        token, now = self._tokens.get(repository.name, {}).get((repository.id, use)), self._service.clock.now()
        if token is None or (token.expires_at and token.expires_at - _RENEW_EARLY <= now):
            token = self._mint(repository, use)
            self._tokens.setdefault(repository.name, {})[repository.id, use] = token
        return token

    def may_write_pulls(self, repository: Repository) -> bool:
        known, now = self._installations.get(repository.name), self._service.clock.now()
        if known is None or now - known[1] >= _GRANT_KEPT:
            if (installation := self.installation(repository.name)) is None:
                return False
            known = self._installations[repository.name] = installation, now
        return known[0].permissions.get("pull_requests") == "write"

    def forget(self, repository: Repository) -> bool:
        """Whatever ended one token, such as a new installation, has ended the repository's others too."""
        self._tokens.pop(repository.name, None)
        self._installations.pop(repository.name, None)
        return True

    def _mint(self, repository: Repository, use: Use) -> Token:
        known = self._known_installation(repository, use)
        reply = None if known is None else self._ask_for_token(known, repository, use)
        if reply is None or reply.status in (404, 422):  # The App may have been installed anew, or lost a right.
            self.forget(repository)
            installation = self.installation(repository.name)
            if installation is None:
                raise ConfigError(f"The GitHub App is not installed on {repository.name}. Install it there.")
            self._installations[repository.name] = installation, self._service.clock.now()
            reply = self._ask_for_token(installation, repository, use)
        if reply.status in (403, 404, 422):
            needed = ", ".join(f"{name}: {level}" for name, level in PERMISSIONS[use].items())
            raise ConfigError(
                f"GitHub gave the App no token for {repository.name} ({reply.status}). "
                f"Check that it is installed there, is not suspended, and has {needed}."
            )
        if not reply.ok:
            raise ServiceError(f"GitHub answered {reply.status} when asked for an installation token.")
        # Logs redact it by its shape. Remembering each hour's tokens would grow without end.
        grant, now = parse(_Grant, reply), self._service.clock.now()
        return Token(grant.token, now + _REPLICATION_LAG, now + (grant.expires_at - reply.at))

    def _known_installation(self, repository: Repository, use: Use) -> Installation | None:
        if (known := self._installations.get(repository.name)) is None:
            return None
        installation, read_at = known
        lacking = use == "read" and not OPTIONAL_PERMISSIONS.keys() <= installation.permissions.keys()
        return None if lacking and self._service.clock.now() - read_at >= _GRANT_KEPT else installation

    def _ask_for_token(self, installation: Installation, repository: Repository, use: Use) -> Reply:
        granted = {name: level for name, level in OPTIONAL_PERMISSIONS.items() if name in installation.permissions}
        for scope in _scopes(repository, use):
            body = {"permissions": PERMISSIONS[use] | (granted if use == "read" else {}), **scope}
            reply = self.call("POST", f"/app/installations/{installation.id}/access_tokens", body)
            if reply.status != 422:
                break
        return reply


def choose_auth(settings: Settings, service: Service) -> Auth:
    """The App wins, since a shell often has a GITHUB_TOKEN that is meant for something else."""
    has_app = settings.get("GITHUB_APP_ID") or settings.get("GITHUB_APP_ID_FILE")
    return App(settings, service) if has_app else PersonalToken(settings)
