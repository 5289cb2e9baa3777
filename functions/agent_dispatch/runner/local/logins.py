"""Finds the key or subscription that the user's agent would itself use. It is sent to that agent's model alone."""

import base64
import json
import math
import re
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from agent_dispatch.runner.agents.catalogue import Agent
from agent_dispatch.runner.agents.install import Installed
from agent_dispatch.runner.agents.login import Login, key_for
from agent_dispatch.runner.agents.makers import not_proxied
from agent_dispatch.runner.errors import RunFailed
from agent_dispatch.runner.local.renewal import Subscription, Token

_BY_CONSENT = (
    "Another kind of login, such as Bedrock's, cannot be kept from the agent's commands. To use one all the same, "
    "give the lane a `command`, and name the login's variables in `expose`."
)
#: The program's arguments and variables, given the address to use as its model's.
_Renewal = Callable[[str], tuple[list[str], dict[str, str]]]


@dataclass(frozen=True)
class _User:
    agent: Agent
    installed: Installed
    env: Mapping[str, str]
    model: str | None

    def folder(self, variable: str, in_home: str) -> Path:
        return Path(self.env.get(variable) or Path(self.env["HOME"], in_home))

    def key(self, *variables: str) -> Login | None:
        return key_for(self.agent, self.env, "variable", variables)

    def stored_key(self, value: object) -> Login | None:
        if not isinstance(value, str):
            return None
        return key_for(self.agent, {**self.env, self.agent.secrets[0]: value}, "stored key", self.agent.secrets[:1])

    def subscription(self, read: Callable[[], Token | None], renewal: _Renewal, folder: Path) -> Subscription:
        def command(address: str) -> tuple[Sequence[str], Mapping[str, str]]:
            arguments, variables = renewal(address)
            env = {name: value for name, value in self.env.items() if name not in self.agent.secrets}
            return [*self.installed.command, *arguments], {**env, **not_proxied(env), **variables}

        expired = f"{self.agent.title}'s login has expired, and could not be renewed. Run `{self.agent.log_in}`."
        return Subscription(read, command, folder, expired)


def find(agent: Agent, installed: Installed, env: Mapping[str, str], model: str | None) -> Login:
    """Raises `RunFailed` with the command that mends it."""
    login = _FINDERS[agent.name](_User(agent, installed, env, model))
    if login is None:
        raise RunFailed(
            f"{agent.title} is not logged in. Run `{agent.log_in}`, or set {agent.secrets[0]}. {_BY_CONSENT}", "bad_key"
        )
    login.secret()  # One that has expired for good is found before anything is claimed.
    return login


def _claude(user: _User) -> Login | None:
    folder, variable = user.folder("CLAUDE_CONFIG_DIR", ".claude"), "CLAUDE_CODE_OAUTH_TOKEN"

    def read() -> Token | None:
        stored = _json(_text(folder / ".credentials.json") or _keychain("Claude Code-credentials"))
        return _token(_at(stored, "claudeAiOauth", "accessToken"), _at(stored, "claudeAiOauth", "expiresAt"))

    def renewal(address: str) -> tuple[list[str], dict[str, str]]:
        nothing_of_the_users = ["--setting-sources=", "--strict-mcp-config", "--tools=", "--no-session-persistence"]
        variables = {"ANTHROPIC_BASE_URL": address, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
        return ["--print", *nothing_of_the_users, "ok"], variables

    if login := user.key("ANTHROPIC_AUTH_TOKEN", *user.agent.secrets):
        return replace(login, kind="subscription") if login.variable == variable else login
    if read():
        token = user.subscription(read, renewal, folder).token
        return Login("subscription", token, variable, user.env.get(user.agent.address))
    return user.stored_key(_stored(user.folder("CLAUDE_CONFIG_DIR", "") / ".claude.json", "primaryApiKey"))


def _codex(user: _User) -> Login | None:
    file = user.folder("CODEX_HOME", ".codex") / "auth.json"

    def read() -> Token | None:
        value = _stored(file, "tokens", "access_token")
        return Token(value, _expiry_in(value)) if value else None

    def renewal(address: str) -> tuple[list[str], dict[str, str]]:
        provider = f'model_providers.none={{name="none",base_url="{address}",requires_openai_auth=true}}'
        settings = (provider, 'model_provider="none"', "features={plugins=false,apps=false}", "analytics.enabled=false")
        options = ["--ephemeral", "--skip-git-repo-check", "--ignore-user-config"]
        return ["exec", *options, *(f"--config={setting}" for setting in settings), "ok"], {}

    if login := user.key("CODEX_API_KEY"):
        return login
    # It prefers its stored login to OPENAI_API_KEY, which a subscriber may have set for other programs.
    if read():
        token = user.subscription(read, renewal, file.parent).token
        return Login("subscription", token, user.agent.secrets[0], account=_stored(file, "tokens", "account_id"))
    return user.stored_key(_stored(file, "OPENAI_API_KEY")) or user.key()


def _gemini(user: _User) -> Login | None:
    folder = user.folder("GEMINI_CLI_HOME", "") / ".gemini"

    def read() -> Token | None:
        stored = _stored(folder / "oauth_creds.json")
        return _token(_at(stored, "access_token"), _at(stored, "expiry_date"))

    def renewal(address: str) -> tuple[list[str], dict[str, str]]:
        variables = {"CODE_ASSIST_ENDPOINT": address, "GOOGLE_GENAI_USE_GCA": "true", "NO_BROWSER": "true"}
        return ["--extensions", "none", "--prompt", "ok"], variables | {"GEMINI_CLI_TRUST_WORKSPACE": "true"}

    in_its_file = re.search(r"(?m)^(?:export )?GEMINI_API_KEY\s*=\s*[\"']?([^\s\"']+)", _text(folder / ".env"))
    key = user.key() or user.stored_key(in_its_file and in_its_file[1])
    chose_google = _stored(folder / "settings.json", "security", "auth", "selectedType") == "oauth-personal"
    if read() and (chose_google or key is None):
        token = user.subscription(read, renewal, folder).token
        return Login("subscription", token, "GOOGLE_CLOUD_ACCESS_TOKEN", account=user.env.get("GOOGLE_CLOUD_PROJECT"))
    return key


def _opencode(user: _User) -> Login | None:
    file, model = user.folder("XDG_DATA_HOME", ".local/share") / "opencode/auth.json", _opencodes_model(user)
    provider, _, name = model.partition("/")

    def read() -> Token | None:
        stored = _stored(file, provider)
        return _token(_at(stored, "access"), _at(stored, "expires"))

    def renewal(address: str) -> tuple[list[str], dict[str, str]]:
        settings = {
            "provider": {provider: {"options": {"baseURL": address}, "models": {name: {}}}},
            "share": "disabled",
        }
        arguments = ["run", "--pure", "--model", model, "--title", "Renew the login", "ok"]
        return arguments, {"OPENCODE_CONFIG_CONTENT": json.dumps(settings), "OPENCODE_DISABLE_AUTOUPDATE": "1"}

    login = user.key() or user.stored_key(_stored(file, provider, "key"))
    if login is None and provider == "openai" and read():
        token = replace(user.subscription(read, renewal, file.parent), early_seconds=0).token
        login = Login("subscription", token, account=_stored(file, provider, "accountId"))
    usual = "GEMINI_API_KEY" if provider == "google" else f"{provider.upper().replace('-', '_')}_API_KEY"
    login = login or user.key(usual)
    return login and replace(login, model=model)


def _opencodes_model(user: _User) -> str:
    """The lane's, or else the one that OpenCode itself would take."""
    model = user.model or _stored(user.folder("XDG_CONFIG_HOME", ".config") / "opencode/opencode.json", "model")
    recent = _stored(user.folder("XDG_STATE_HOME", ".local/state") / "opencode/model.json", "recent", 0)
    if not model and recent:
        model = f"{_at(recent, 'providerID')}/{_at(recent, 'modelID')}"
    if not (isinstance(model, str) and all(model.partition("/"))):
        raise RunFailed(
            "OpenCode needs a model, as provider/model. Run `opencode` and choose one, or name it on the lane."
        )
    return model


_FINDERS = {"claude": _claude, "codex": _codex, "gemini": _gemini, "opencode": _opencode}


def _token(value: object, expires_in_milliseconds: object) -> Token | None:
    if not (value and isinstance(value, str)):
        return None
    return Token(
        value, expires_in_milliseconds / 1000 if isinstance(expires_in_milliseconds, int | float) else math.inf
    )


def _expiry_in(web_token: str) -> float:
    with suppress(ValueError, LookupError, TypeError):
        return float(json.loads(base64.urlsafe_b64decode(web_token.split(".")[1] + "=="))["exp"])
    return math.inf


def _keychain(service: str) -> str:
    if sys.platform != "darwin":
        return ""
    asked = ["/usr/bin/security", "find-generic-password", "-s", service, "-w"]
    return subprocess.run(asked, capture_output=True, text=True, errors="replace").stdout


def _stored(file: Path, *keys: str | int) -> Any:
    """None if the file is missing or damaged, or has no such value."""
    return _at(_json(_text(file)), *keys)


def _text(file: Path) -> str:
    with suppress(OSError):
        return file.read_text(encoding="utf-8-sig", errors="replace")
    return ""


def _json(text: str) -> Any:
    with suppress(ValueError):
        return json.loads(text)
    return None


def _at(value: Any, *keys: str | int) -> Any:
    with suppress(LookupError, TypeError):
        for key in keys:
            value = value[key]
        return value
    return None
