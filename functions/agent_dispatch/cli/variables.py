"""Refuses a misspelt environment variable, which would leave its default in force."""

from collections.abc import Mapping

from agent_dispatch.base.errors import ConfigError
from agent_dispatch.core.model.strict import misspelling_of

_PREFIX = "AGENT_DISPATCH_"
_SETTINGS = ["STORE", "POLICY", "ROUTING", "NOTIFY_URLS", "NOTIFY_URLS_FILE"]
#: What people add to a name that takes none.
_ENDINGS = ("_FILE", "_PATH", "_URL")


def refuse_misspelt(environment: Mapping[str, str]) -> None:
    """Only what is close to a setting: a user's own variables may have our prefix too."""
    ours = {_PREFIX + name for name in _SETTINGS}
    for given in environment.keys() - ours:
        meant = _meant_by(given)
        if meant and _PREFIX + meant not in environment:
            raise ConfigError(f"{given} is not a setting. Did you mean {_PREFIX}{meant}?")


def _meant_by(given: str) -> str | None:
    name = given.upper().replace("-", "_")
    if not name.startswith(_PREFIX):
        return None
    name = name.removeprefix(_PREFIX)
    guesses = (misspelling_of(name.removesuffix(ending), _SETTINGS) for ending in ("", *_ENDINGS))
    return next(filter(None, guesses), None)
