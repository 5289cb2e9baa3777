"""From a name to the repository's record. Records are keyed on the id, so a rename changes nothing."""

from dataclasses import replace
from datetime import datetime

from agent_dispatch.bootstrap.runtime import Runtime
from agent_dispatch.controller.discovery import listed
from agent_dispatch.core.claim.record import Claim, ClaimState
from agent_dispatch.core.model.patterns import owner_of
from agent_dispatch.core.model.repository_record import RepositoryRecord
from agent_dispatch.github.auth import Repository
from agent_dispatch.github.client import identify
from agent_dispatch.store import queries
from agent_dispatch.store.tables import REPOSITORIES

#: A query takes at most 30 alternatives.
_FORMER_NAMES = 20


def resolve(runtime: Runtime, name: str, repository_id: int | None = None) -> RepositoryRecord | None:
    """None for a repository that is not served."""
    if repository_id is not None:
        known = REPOSITORIES.get(runtime.store, repository_id)
    else:
        known = next(iter(REPOSITORIES.find(runtime.store, queries.repository_served_as(name))), None)
    if known and known.served_as in runtime.served:
        names = (known.served_as, known.name, *known.former_names)
        familiar = name.lower() in (known_name.lower() for known_name in names)
        return known if familiar else register(runtime, known.served_as)
    for candidate in (name, *([known.name] if known else [])):
        if candidate.lower() in runtime.served:
            return register(runtime, candidate.lower())
    return _by_pattern(runtime, name.lower(), known, repository_id)


def _by_pattern(
    runtime: Runtime, name: str, known: RepositoryRecord | None, repository_id: int | None
) -> RepositoryRecord | None:
    """A pattern serves only what is within reach, and follows a repository to its new name."""
    if known and known.served_as == known.name.lower() == name and runtime.serves(name):
        return known
    names = (name, *([known.name, known.policy_name] if known else []))
    for owner in dict.fromkeys(owner_of(each) for each in names if runtime.serves(each)):
        found = None if known else _among(listed(runtime, owner), name, repository_id)
        found = found or _among(listed(runtime, owner, kept_seconds=0), name, known.id if known else repository_id)
        if found and runtime.serves(found.name):
            record = REPOSITORIES.get(runtime.store, found.id)
            # One that the policy names by a former name stays under that name's entry.
            return record if record and record.served_as in runtime.served else register(runtime, found.name.lower())
    return None


def _among(listing: list[Repository], name: str, repository_id: int | None) -> Repository | None:
    return next((x for x in listing if (x.id == repository_id if repository_id else x.name.lower() == name)), None)


def note_unserved(runtime: Runtime, repository_id: int) -> None:
    """So that `status` does not show its attempts as followed."""
    known = REPOSITORIES.get(runtime.store, repository_id)
    if known and known.service.unserved_since is None:
        REPOSITORIES.update(
            runtime.store, known, lambda stored: stored.with_service(unserved_since=runtime.clock.now())
        )


def first_served(record: RepositoryRecord, now: datetime) -> RepositoryRecord:
    """Issues and commands count as new from the first sweep, and not from an earlier `run`."""
    if record.claim.state is not ClaimState.VISITED:
        return record
    return replace(record, claim=Claim(), first_seen_at=now, commands_since=now)


def renamed(record: RepositoryRecord, name: str) -> RepositoryRecord:
    former = dict.fromkeys(old for old in (record.name, *record.former_names) if old.lower() != name.lower())
    return replace(record, name=name, former_names=tuple(former)[:_FORMER_NAMES])


def register(runtime: Runtime, served_as: str) -> RepositoryRecord:
    """Asks GitHub which repository the name stands for now. A name that was reused leaves its old record."""
    asked = runtime.served.get(served_as, served_as)
    found, now = identify(runtime.github, asked)
    assert found.id is not None
    fresh = RepositoryRecord(found.id, found.name, served_as, found.default_branch, now, commands_since=now)
    if runtime.only_issue:
        fresh = replace(fresh, claim=Claim(ClaimState.VISITED))
    if found.name.lower() != served_as:
        fresh = replace(fresh, former_names=(asked,))

    for other in REPOSITORIES.find(runtime.store, queries.repository_served_as(served_as)):
        if other.id != fresh.id:
            REPOSITORIES.update(runtime.store, other, lambda stored: replace(stored, served_as=None))
    return REPOSITORIES.update(
        runtime.store,
        fresh,
        lambda stored: replace(renamed(stored, found.name), served_as=served_as, default_branch=found.default_branch),
    )
