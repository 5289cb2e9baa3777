"""Narrows a view to one repository, or to those that a pattern matches."""

from agent_dispatch.base.errors import ConfigError
from agent_dispatch.bootstrap.runtime import Runtime
from agent_dispatch.core.model.patterns import matches
from agent_dispatch.core.model.repository_record import RepositoryRecord
from agent_dispatch.store.tables import REPOSITORIES


def selected(runtime: Runtime, only: str | None) -> list[RepositoryRecord]:
    """By name. A mistyped name is refused, since an empty answer would look like good news."""
    records = [record for record in REPOSITORIES.scan(runtime.store) if only is None or record.is_among(only)]
    if only and not records and not _is_served(runtime, only):
        raise ConfigError(f"Neither the store nor the policy knows {only}. Check the name, and AGENT_DISPATCH_STORE.")
    return sorted(records, key=lambda record: record.name.lower())


def _is_served(runtime: Runtime, only: str) -> bool:
    return runtime.serves(only) or any(matches(only, name) for name in runtime.asked_for)


def concerns(subject: str, only: str | None) -> bool:
    """A pause or an action names an issue, a repository or a pattern, or else it concerns them all."""
    name = subject.partition("#")[0]
    if only is None or "/" not in name:
        return True
    return matches(only, name) or matches(name, only)
