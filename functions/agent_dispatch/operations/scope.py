"""From what an operator names to repositories and lanes. The store may know some that the policy does not."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from agent_dispatch.base.errors import ConfigError
from agent_dispatch.bootstrap.runtime import Runtime, by_folded_name
from agent_dispatch.core.attempt.record import LaneRef
from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.model.repository_record import RepositoryRecord
from agent_dispatch.core.policy.dispatch import Policy
from agent_dispatch.lanes.registry import providers
from agent_dispatch.store import queries
from agent_dispatch.store.tables import ATTEMPTS, ISSUES, REPOSITORIES, SESSIONS

_BATCH = 200


def known_repositories(runtime: Runtime) -> list[RepositoryRecord]:
    """Without those whose name has passed to another repository."""
    return [repository for repository in REPOSITORIES.scan(runtime.store) if repository.served_as]


def known_repository(runtime: Runtime, name: str) -> RepositoryRecord | None:
    (folded,) = by_folded_name([name])
    if served := REPOSITORIES.find(runtime.store, queries.repository_served_as(folded)):
        return served[0]
    return next((r for r in known_repositories(runtime) if folded in map(str.lower, (r.name, *r.former_names))), None)


def serving(runtime: Runtime, name: str) -> tuple[Runtime, str]:
    """A runtime that serves the repository, and the name to ask for it by, which a rename does not change."""
    known = known_repository(runtime, name)
    name = known.served_as if known and known.served_as else name
    return replace(runtime, served=by_folded_name([name]) | runtime.served), name


def unsettled(runtime: Runtime, repository_id: int) -> Iterator[IssueRecord]:
    """Every record that reconciliation would visit."""
    after = 0
    while batch := ISSUES.readable(runtime.store, queries.watched(repository_id, queries.WATCH_LEVELS, after, _BATCH)):
        yield from batch
        after = batch[-1].number


def _former_lanes(runtime: Runtime) -> Iterator[LaneRef]:
    """Those with unsettled attempts come first, in case a name has stood for more than one account."""
    held = (record.attempt for r in known_repositories(runtime) for record in unsettled(runtime, r.id))
    ended = (record.attempt for record in ATTEMPTS.scan(runtime.store))
    yield from (attempt.lane for attempt in chain(held, ended) if attempt and attempt.lane)
    yield from (session.lane for session in SESSIONS.scan(runtime.store))


def find_lane(runtime: Runtime, name: str) -> LaneRef:
    """A lane of the policy, one that the store remembers, or a provider's account under its usual key."""
    policy, folded = runtime.policies.dispatch, name.strip().lower()
    if lane := policy.lane_named(folded):
        return LaneRef.of(lane)
    former = next((ref for ref in _former_lanes(runtime) if ref.name.lower() == folded), None)
    provider = providers().get(folded)
    if former is None and provider and not provider.requires:
        former = LaneRef(folded, folded, provider.key_env)
    if former is None:
        raise no_such_lane(name, policy)
    if heirs := lanes_on(runtime, former):
        raise ConfigError(f"The policy calls that lane {heirs[0]}. Use that name.")
    return former


def no_such_lane(name: str, policy: Policy) -> ConfigError:
    return ConfigError(f"There is no lane {name[:100]!r}. The lanes are {', '.join(x.name for x in policy.lanes)}.")


def lanes_on(runtime: Runtime, ref: LaneRef) -> list[str]:
    """The policy's lanes on the same account. Pauses and retirement hold for all of them."""
    return [lane.name for lane in runtime.policies.dispatch.lanes if lane.account == ref.account]
