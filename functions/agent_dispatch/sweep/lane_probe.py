"""Asks a lane's provider whether it can work, and records what that shows of the lane's health."""

from dataclasses import replace
from datetime import datetime

from agent_dispatch.base.errors import ConfigError, ServiceError
from agent_dispatch.controller import persist
from agent_dispatch.controller.context import RepoContext
from agent_dispatch.controller.events import provider_words
from agent_dispatch.core.admission.steps import LaneProbe
from agent_dispatch.core.attempt.record import LaneRef
from agent_dispatch.core.lane import health
from agent_dispatch.core.lane.record import AccountRecord, Health
from agent_dispatch.core.model.repository_record import RepositoryRecord
from agent_dispatch.core.policy.dispatch import LanePolicy
from agent_dispatch.core.reasons import Condition, Reason
from agent_dispatch.lanes.errors import Backpressure, BadKey, NotConnected
from agent_dispatch.store.tables import ACCOUNTS, Unreadable


def probe(ctx: RepoContext, policy: LanePolicy, *, check: bool) -> LaneProbe:
    lane = ctx.lane(LaneRef.of(policy))
    checked_at = ctx.repository.lanes.get(policy.account, Health()).checked_at
    if check:
        try:
            lane.check(ctx.address)
        except ServiceError as error:
            return _failed(policy.name, error, checked_at)
        except ConfigError as error:
            return _failed(policy.name, BadKey(str(error)), checked_at)
        checked_at = ctx.now()
    scan = ctx.sessions.scan(lane)
    if scan.error:
        return _failed(policy.name, scan.error, checked_at)
    return LaneProbe(checked_at, complete=scan.complete)


def _failed(lane: str, error: ServiceError, checked_at: datetime | None) -> LaneProbe:
    match error:
        case Unreadable():
            raise error
        case BadKey():
            fault = Condition(Reason.LANE_BAD_KEY, f"Lane {lane} is paused. {error}")
        case NotConnected():
            fault = Condition(Reason.LANE_NOT_CONNECTED, str(error))
        case _:
            fault = Condition(Reason.LANE_UNREADABLE, f"Lane {lane} cannot be read, so nothing starts on it. {error}")
    said = provider_words(getattr(error, "said", None), 300)
    return LaneProbe(checked_at, fault, said, backpressure=isinstance(error, Backpressure))


def record(ctx: RepoContext, account: AccountRecord, found: LaneProbe) -> None:
    """A bad key belongs to the account, and a missing connection to the repository."""
    key = account.account

    def judged(before: Health, reason: Reason) -> Health:
        if found.fault and found.fault.reason is not reason:
            return before
        return health.after_read(before, reason, found.fault)

    def with_key_judged(stored: AccountRecord) -> AccountRecord:
        return replace(stored, health=judged(stored.health, Reason.LANE_BAD_KEY))

    def with_connection_judged(stored: RepositoryRecord) -> RepositoryRecord:
        here = judged(stored.lanes.get(key, Health()), Reason.LANE_NOT_CONNECTED)
        return replace(stored, lanes=stored.lanes | {key: replace(here, checked_at=found.checked_at)})

    if with_key_judged(account) != account:
        after = ACCOUNTS.update(ctx.store, account, with_key_judged)
        persist.announce_pauses(ctx, {key: account.health}, {key: after.health})
    lanes_before = ctx.repository.lanes
    ctx.update_repository(with_connection_judged)
    persist.announce_pauses(ctx, lanes_before, ctx.repository.lanes)


def find_unlisted(ctx: RepoContext) -> LanePolicy | None:
    for policy in ctx.policy.lanes:
        ref = LaneRef.of(policy)
        lane = ctx.lane(ref)
        if ctx.sessions.was_never_scanned(lane) and not ctx.is_retired(ref):
            ctx.sessions.scan(lane)
        scan = ctx.sessions.scans.get(ref.account)
        if scan and scan.state.watermark is None and not scan.error:
            return policy
    return None
