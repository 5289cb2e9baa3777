"""Sessions and repositories, as people paste them."""

import re
from dataclasses import dataclass

from agent_dispatch.base.errors import ConfigError
from agent_dispatch.core.policy.dispatch import repository_name

_ID = r"(?P<id>[A-Za-z0-9][\w-]{0,199})"
_REST = r"(?:[/?#].*)?"
_HOST = r"(?:https?://[^/\s]+|[\w-]+(?:\.[\w-]+)+)"
_SESSION_FORMS = [
    re.compile(form, re.ASCII | re.IGNORECASE)
    for form in (
        rf"(?:/?sessions/)?{_ID}",
        rf"{_HOST}/(?P<repository>[\w-]+/[\w.-]+)/(?:actions/runs|(?:copilot/)?tasks)/{_ID}{_REST}",
        rf"{_HOST}/(?:u/\d+/|v1alpha/|copilot/)?(?:sessions?|tasks?|agents)(?:/|\?id=){_ID}{_REST}",
    )
]
_SOURCE = re.compile(r"(?:(?:sources/)?github/|https://github\.com/)?([^/]+/[^/]+?)(?:\.git)?/?", re.IGNORECASE)


@dataclass(frozen=True)
class Reference:
    id: str
    #: Where the address names one.
    repository: str | None = None
    from_address: bool = False


def session_of(text: str) -> Reference:
    """An address is only read, never fetched."""
    for form in _SESSION_FORMS:
        if match := form.fullmatch(text.strip()):
            return Reference(match["id"], match.groupdict().get("repository"), form is not _SESSION_FORMS[0])
    raise ConfigError(f"{text[:150]!r} is not a session. Give its id, sessions/ID or its URL.")


def repository_of(source: str) -> str:
    """OWNER/REPO. In `github/docs`, `github` is the owner."""
    match = _SOURCE.fullmatch(source.strip())
    try:
        return repository_name(match[1] if match else "")
    except ValueError:
        raise ConfigError(
            f"{source[:150]!r} is not a source. Write OWNER/REPO, github/OWNER/REPO or sources/github/OWNER/REPO."
        ) from None
