"""GitHub's site as it follows from its API, and a repository's address as people paste it."""

import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from agent_dispatch.base.errors import ConfigError
from agent_dispatch.base.settings import Settings
from agent_dispatch.core.policy.dispatch import repository_name

_HOST = r"(?P<host>\w[\w.-]*)"
_PATH = r"/*(?P<path>[^/?#]+/[^/?#]+)(?:[/?#].*)?"
_FORMS = [
    re.compile(form, re.ASCII | re.IGNORECASE)
    for form in (
        rf"(?P<scheme>https?|git|(?:git\+)?ssh|git\+https)://(?:[^/]*@)?{_HOST}(?::[0-9]+)?/{_PATH}",
        rf"(?P<scheme>)(?P<host>\w[\w-]*(?:\.[\w-]+)+)/{_PATH}",  # No owner has a dot.
        rf"(?:[^/@:]+@)?{_HOST}:(?!//){_PATH}",  # As scp writes it.
    )
]
_LONGEST = 2000


def api_url(settings: Settings) -> str:
    return settings.url("GITHUB_API_URL", "https://api.github.com")


def site_url(api: str) -> str:
    """Where people browse: github.com and ghe.com have an `api.` host, and Enterprise Server an `/api/v3` path."""
    if api.endswith("/api/v3"):
        return api.removesuffix("/api/v3")
    parts = urlsplit(api)
    return f"{parts.scheme}://{parts.netloc.removeprefix('api.')}"


def serves(api: str, host: str) -> bool:
    """Whether the API has that host's repositories. If it is no enterprise's, it is github.com's or its proxy."""
    own = urlsplit(site_url(api)).hostname or ""
    enterprise = api.endswith("/api/v3") or own.endswith(".ghe.com")
    return host == own or (not enterprise and host in ("github.com", "www.github.com", "ssh.github.com"))


@dataclass(frozen=True)
class Address:
    """It keeps no user name or password, so it is safe to show."""

    host: str
    repository: str
    over_ssh: bool


def parse_address(text: str) -> Address | None:
    match = next(filter(None, (form.fullmatch(text.strip()[:_LONGEST]) for form in _FORMS)), None)
    if match is None or (name := _name(match["path"])) is None:
        return None
    return Address(match["host"].lower(), name, match.groupdict().get("scheme", "ssh").lower().endswith("ssh"))


def repository_from(text: str, settings: Settings) -> str:
    """OWNER/NAME, from that or from an address. Another host's repository is not taken for its namesake."""
    if name := _name(text.strip().removesuffix("/")):
        return name
    address = parse_address(text)
    if address is None:
        raise ConfigError(
            f"{without_credentials(text)!r} is not a repository; write it as OWNER/NAME, or give its URL."
        )
    if not serves(api := api_url(settings), address.host):
        raise ConfigError(
            f"That repository is on {address.host}, but the GitHub in use is {site_url(api)}. "
            f"Set GITHUB_API_URL to that host's API, or write {address.repository} if they are the same."
        )
    return address.repository


def without_credentials(text: str) -> str:
    """The start of a mistyped address, fit for a message."""
    return text.rpartition("@")[2].partition("?")[0][:150]


def _name(path: str) -> str | None:
    try:
        return repository_name(path.removesuffix(".git"))
    except ValueError:
        return None
