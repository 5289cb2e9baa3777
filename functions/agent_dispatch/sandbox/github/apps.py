"""GitHub Apps: registration, installations, JWTs and installation tokens."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cache

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from agent_dispatch.sandbox.github.base_repository import BaseRepository
from agent_dispatch.sandbox.github.errors import error
from agent_dispatch.sandbox.github.host import Host
from agent_dispatch.sandbox.github.people import Token
from agent_dispatch.sandbox.github.repository import Repository
from agent_dispatch.sandbox.wire import Json
from agent_dispatch.sandbox.world import NO_TIME, atomic

PERMISSIONS = {"metadata": "read", "issues": "write", "pull_requests": "read", "actions": "write"}
EVENTS = ("issues", "issue_comment", "issue_dependencies", "sub_issues", "pull_request", "repository", "workflow_run")


@cache
def _key(ordinal: int) -> tuple[str, rsa.RSAPublicKey]:
    """Each sandbox's nth key. Making one is slow, so a process makes it once."""
    key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
    pem = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    )
    return pem.decode(), key.public_key()


def _is_signed(bearer: str, ordinal: int) -> bool:
    try:
        jwt.PyJWS().decode(bearer, _key(ordinal)[1], algorithms=["RS256"])
    except jwt.InvalidSignatureError:
        return False
    return True


@dataclass(eq=False)
class App:
    apps: Apps = field(repr=False)
    id: int
    slug: str
    permissions: dict[str, str]
    events: list[str]
    hook_url: str  # empty: it has no webhook
    created_at: datetime
    organization: str | None = None  # None: it is `owner`'s own
    keys: list[int] = field(default_factory=list)  # the ordinals of those that are accepted, oldest first

    @property
    def client_id(self) -> str:
        return f"Iv23li{self.id:014d}"

    @property
    def login(self) -> str:
        return f"{self.slug}[bot]"

    @property
    def private_key(self) -> str:
        """The newest."""
        return _key(self.keys[-1])[0]

    def generate_key(self) -> str:
        """Earlier keys stay valid until they are deleted."""
        self.keys.append(next(self.apps.key_ordinals))
        return self.private_key

    def delete_old_keys(self) -> None:
        """Installation tokens that they got live out their hour."""
        del self.keys[:-1]

    @property
    def env(self) -> dict[str, str]:
        return {"GITHUB_APP_ID": str(self.id), "GITHUB_APP_PRIVATE_KEY": self.private_key}

    def install(self, *repos: Repository) -> Installation:
        """Install it on repositories of one owner, or add them to that owner's installation."""
        return self.apps.install(self, repos)


@dataclass(eq=False)
class Installation:
    app: App
    id: int
    account: str
    permissions: dict[str, str]
    created_at: datetime
    repositories: dict[int, Repository] = field(default_factory=dict)
    suspended: bool = False
    removed: bool = False


class Apps:
    fresh_token_lag = NO_TIME  # a new token is refused for this long
    fresh_token_status = 401  # or 403, or 404

    def __init__(self, github: Host) -> None:
        self.github = github
        self.world = github.world
        self.registered: list[App] = []
        self.installations: dict[int, Installation] = {}
        self.issued: list[Token] = []  # with the permissions and repositories each was scoped to
        self.manifests: dict[str, tuple[Json, str | None, datetime]] = {}  # with the organization and the expiry
        self.on_install: list[Callable[[Installation, Sequence[Repository], bool], object]] = []
        self.key_ordinals = itertools.count()

    @atomic
    def add(
        self,
        slug: str = "agent-dispatch",
        *,
        permissions: Mapping[str, str] = PERMISSIONS,
        events: Sequence[str] = EVENTS,
        hook_url: str = "http://127.0.0.1/webhook",
        organization: str | None = None,
    ) -> App:
        id, granted = 100_000 + self.world.serial(), {"metadata": "read", **permissions}
        app = App(self, id, slug, granted, list(events), hook_url, self.world.second(), organization)
        app.generate_key()
        self.registered.append(app)
        return app

    @atomic
    def install(self, app: App, repos: Sequence[Repository]) -> Installation:
        if len({repo.owner for repo in repos}) != 1:
            raise ValueError("an installation takes one or more repositories of a single owner")
        owner = repos[0].owner
        present = (each for each in self.installations.values() if not each.removed)
        installation = next((each for each in present if each.app is app and each.account == owner), None)
        is_new = installation is None
        if installation is None:
            id = 60_000_000 + self.world.serial()
            installation = self.installations[id] = Installation(
                app, id, owner, {**app.permissions}, self.world.second()
            )
        installation.repositories.update({repo.id: repo for repo in repos})
        for listener in self.on_install:
            listener(installation, repos, is_new)
        return installation

    @atomic
    def submit_manifest(self, manifest: Json, organization: str | None = None) -> str:
        """Confirm a manifest, as a person does in the browser, and give the code for its conversion."""
        code = f"{self.world.serial():040x}"
        self.manifests[code] = (manifest, organization, self.world.clock.now() + timedelta(hours=1))
        return code

    def installation_on(self, repo: BaseRepository, app: App | None = None) -> Installation | None:
        found = (each for each in self.installations.values() if repo.id in each.repositories and not each.removed)
        return next((each for each in found if app in (None, each.app)), None)

    def covers(self, token: Token, repo: BaseRepository) -> bool:
        installed = repo.id in self.installations[token.installation_id or 0].repositories
        return installed and (token.repository_ids is None or repo.id in token.repository_ids)

    def issue_token(self, installation: Installation, permissions: dict[str, str], ids: frozenset[int] | None) -> Token:
        value = f"ghs_{installation.app.id}_{'eyJ-sandbox_' * 20}.{self.world.serial():0240d}.signature-x_y"
        usable, expires = self.world.clock.now() + self.fresh_token_lag, self.world.second() + timedelta(hours=1)
        bot = self.github.person(installation.app.login)
        token = self.github.tokens[value] = Token(value, bot, permissions, ids, installation.id, usable, expires)
        self.issued.append(token)
        return token

    def authenticate(self, bearer: str) -> App:
        """The App that signed a JWT, whose times are judged by the sandbox's clock."""
        try:
            claims = jwt.decode(bearer, options={"verify_signature": False})
            issuer = str(claims.get("iss"))
            app = next((each for each in self.registered if issuer in (str(each.id), each.client_id)), None)
            if app is None:
                raise error(401, "'Issuer' claim ('iss') must be an Integer or the client ID of an App")
            if not any(_is_signed(bearer, ordinal) for ordinal in app.keys):
                raise jwt.InvalidSignatureError
        except jwt.PyJWTError:
            raise error(401, "A JSON web token could not be decoded") from None
        now, issued, expires = self.world.clock.now().timestamp(), claims.get("iat"), claims.get("exp")
        if not isinstance(issued, int) or issued > now:
            raise error(401, "'Issued at' claim ('iat') must be an Integer representing a time in the past")
        if not isinstance(expires, int) or expires <= now:
            raise error(401, "'Expiration time' claim ('exp') must be a numeric value representing a future time")
        if expires > now + 600:
            raise error(401, "'Expiration time' claim ('exp') is too far in the future")
        return app
