"""What stops a lane or a repository until a person acts, and when that is worth a message."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from datetime import datetime, timedelta

from agent_dispatch.core.issue.record import START
from agent_dispatch.core.lane import health
from agent_dispatch.core.lane.record import AccountRecord
from agent_dispatch.core.model.repository_record import RepositoryRecord
from agent_dispatch.core.monitoring.record import Heartbeat, Incident
from agent_dispatch.core.policy.dispatch import LanePolicy, Policy
from agent_dispatch.core.reasons import Reason, Trait

_PATIENCE = timedelta(minutes=15)
_SAME_OUTAGE = timedelta(hours=3)
_UNREAD_SESSIONS_FOR = timedelta(days=1)


def repository_scope(repository_id: int) -> str:
    return f"repository:{repository_id}"


def lane_scope(account: str) -> str:
    return f"lane:{account}"


def of_repository(repository: RepositoryRecord, policy: Policy, now: datetime) -> Iterator[Incident]:
    scope, name = repository_scope(repository.id), repository.name
    for account, lane in {lane.account: lane.name for lane in reversed(policy.lanes)}.items():
        if account in repository.lanes and (why := repository.lanes[account].pause) and health.is_fault(why):
            yield Incident(scope, f"lane {lane} in {name}", why.reason, why.message, now)
    for why in repository.admission.waits.values():
        if why.reason.has(Trait.INCIDENT):
            yield Incident(scope, name, why.reason, why.message, now)
    if refusal := repository.backoffs.get(START):
        yield Incident(scope, name, Reason.REPOSITORY_UNAVAILABLE, f"Nothing starts in it. {refusal.message}", now)


def of_account(account: AccountRecord, lane: LanePolicy, now: datetime) -> Iterator[Incident]:
    if (why := account.health.pause) and health.is_fault(why) and not account.retired:
        yield Incident(lane_scope(account.account), f"lane {lane.name}", why.reason, why.message, now)


def unread_sessions(lane: LanePolicy, message: str, now: datetime) -> Incident:
    """For attempts that were quarantined because their lane cannot be read, which has had its time to pass."""
    scope, lapses_at = lane_scope(lane.account), now + _UNREAD_SESSIONS_FOR
    message = f"Lane {lane.name} does not show its sessions. {message}"
    return Incident(scope, f"lane {lane.name}", Reason.LANE_UNREADABLE, message, now - _PATIENCE, lapses_at=lapses_at)


def next_message(beat: Heartbeat, scopes: Collection[str], now: datetime) -> tuple[Heartbeat, list[Incident]]:
    """The incidents for one message, the first of them in these scopes, and the heartbeat with them marked as told."""
    untold = [incident for incident in beat.incidents if not incident.told]
    first = next((each for each in untold if each.scope in scopes and _is_ripe(each, now)), None)
    if first is None:
        return beat, []
    group = [first, *(x for x in untold if x != first and _is_same_outage(first, x))]
    covered = any(_covers(each, first) for each in beat.incidents if each.told)
    marked = tuple(replace(x, told=True) if x in group else x for x in beat.incidents)
    return replace(beat, incidents=marked), [] if covered else group


def _is_ripe(incident: Incident, now: datetime) -> bool:
    """An outage is given time to pass by itself."""
    return not incident.reason.has(Trait.OUTAGE) or now - incident.since >= _PATIENCE


def _covers(told: Incident, new: Incident) -> bool:
    """Whether people have in effect heard of the new one."""
    if _is_same_outage(new, told):
        return True
    return new.lapses_at is not None and told.scope == new.scope


def _is_same_outage(one: Incident, other: Incident) -> bool:
    return one.reason.has(Trait.OUTAGE) and one.reason is other.reason and abs(one.since - other.since) < _SAME_OUTAGE
