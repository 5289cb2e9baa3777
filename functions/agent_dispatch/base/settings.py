"""Settings and secrets, read from the environment."""

import sys
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from urllib.parse import urlsplit

from agent_dispatch.base.errors import ConfigError
from agent_dispatch.base.logs import remember_secret

#: How the names begin of the variables that may hold a credential for GitHub. No agent is given one.
GITHUB_VARIABLES = ("GITHUB_", "GH_", "AGENT_PR_TOKEN")
_QUOTES = ('""', "''", "\u201c\u201d", "\u2018\u2019")


def is_web_address(text: str) -> bool:
    """An absolute http(s) URL with no credentials in it."""
    try:
        parts = urlsplit(text)
        has_host = bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    return parts.scheme in ("http", "https") and has_host and not parts.username


class Settings:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self.environment = environment

    def get(self, name: str) -> str | None:
        """Without the quotes that a shell would have taken off, and `docker --env-file` leaves on."""
        value = self.environment.get(name, "").strip()
        is_quoted = len(value) > 1 and value[0] + value[-1] in _QUOTES
        return (value[1:-1].strip() if is_quoted else value) or None

    def require(self, name: str) -> str:
        if value := self.get(name):
            return value
        raise ConfigError(f"{name} is not set. Set it; docs/configuration.md says what it takes.")

    def url(self, name: str, default: str | None = None) -> str:
        value = (self.get(name) or default or self.require(name)).rstrip("/")
        if not is_web_address(value):
            raise ConfigError(f"{name} must be an absolute http(s) URL with no credentials in it.")
        return value

    def secret(self, name: str) -> str | None:
        """NAME, or the content of the file NAME_FILE, which is read each time so that it can be rotated."""
        value, path = self.get(name), self.get(f"{name}_FILE")
        if value and path:
            raise ConfigError(f"Both {name} and {name}_FILE are set. Unset one of them.")
        if path:
            # The message may reach an issue, and what was given as a path may be the secret itself.
            value = read_text(Path(path).expanduser(), f"{name}_FILE", called="its file").strip()
        if value:
            remember_secret(value)
        return value or None

    def token(self, name: str, purpose: str) -> str:
        """A secret that must be there, and must fit in an HTTP header."""
        value = self.secret(name)
        if not value:
            raise ConfigError(f"{name} is not set. Set it, or {name}_FILE, to {purpose}.")
        if not (value.isascii() and value.isprintable()):
            raise ConfigError(f"{name} holds a line break or a character that no key has. Copy the key again.")
        return value


def read_text(path: Path | None, role: str, limit_bytes: int = 4 * 2**20, *, called: str | None = None) -> str:
    """A file that a person saved, or standard input."""
    name = called or path or "standard input"
    try:
        with path.open("rb") if path else nullcontext(sys.stdin.buffer) as file:
            content = file.read(limit_bytes + 1)
        if len(content) > limit_bytes:
            raise ConfigError(f"{role}: {name} is larger than the limit of {limit_bytes // 2**20} MiB.")
        return content.decode("utf-8-sig")
    except OSError as error:
        raise ConfigError(f"{role}: cannot read {name} ({error.strerror}). Check the path.") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{role}: {name} is not UTF-8 text. Save it as UTF-8.") from None
