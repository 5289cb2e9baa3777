"""Whether a lane can take an issue from this repository now. The cheapest checks come first."""

from dataclasses import replace
from datetime import timedelta

from agent_dispatch.base.errors import ConfigError, ServiceError
from agent_dispatch.controller import persist
from agent_dispatch.controller.capacity import is_watcher, lane_usage, line
from agent_dispatch.controller.context import RepoContext
from agent_dispatch.controller.events import provider_words
from agent_dispatch.controller.spending import repository_gate
from agent_dispatch.core.admission import gates
from agent_dispatch.core.attempt.record import LaneRef
from agent_dispatch.core.lane import health
from agent_dispatch.core.lane.record import AccountRecord, Health
from agent_dispatch.core.model.control_records import Pause
from agent_dispatch.core.policy.dispatch import LanePolicy
from agent_dispatch.core.reasons import Condition, Reason
from agent_dispatch.lanes.errors import Backpressure, BadKey, NotConnected
from agent_dispatch.lanes.port import Lane, Target
from agent_dispatch.store.tables import ACCOUNTS, Unreadable

_CHECK_EVERY = timedelta(days=1)
#: After this anyone in line reads a session, in case those at its head are no longer served.
_LEFT_TO_WATCHERS = timedelta(hours=6)


class LaneGates:
    def __init__(self, ctx: RepoContext, pauses: list[Pause]) -> None:
        self._ctx = ctx
        self._pauses = pauses
        self._closed: dict[str, Condition] = {}
        self._revisions_read: set[str] = set()

    def why_closed(self, lane: LanePolicy, *, had_turn: bool) -> Condition | None:
        """A lane that is found closed is not asked again in this run."""
        try:
            if lane.name not in self._closed and (why := self._check(lane, had_turn)):
                self._closed[lane.name] = why
        except Unreadable as error:
            self._ctx.emit_error(error)
            self._closed[lane.name] = Condition(Reason.RECORD_UNREADABLE, f"Lane {lane.name} starts nothing. {error}")
        return self._closed.get(lane.name)

    def why_outdated(self, lane: LanePolicy, tier: str | None, target: Target | None = None) -> Condition | None:
        """The lane stays open to starts that need no input which its workflow lacks."""
        ctx, ref = self._ctx, LaneRef.of(lane)
        here = ctx.repository.lanes.get(ref.account, Health())
        why = gates.outdated_gate(here, ctx.lane(ref).optional_inputs(lane.model_for(tier), target), ctx.now())
        if why and here.outdated and ref.account not in self._revisions_read:
            self._revisions_read.add(ref.account)
            with ctx.isolate_errors():
                if ctx.lane(ref).revision(ctx.address) != here.outdated.revision:
                    current = {ref.account: replace(here, outdated=None)}
                    ctx.update_repository(lambda repository: replace(repository, lanes=repository.lanes | current))
                    return None
        return why

    def _check(self, policy: LanePolicy, had_turn: bool) -> Condition | None:
        ctx, ref = self._ctx, LaneRef.of(policy)
        account = ACCOUNTS.get(ctx.store, ref.account) or AccountRecord(ref.account)
        here = ctx.repository.lanes.get(ref.account, Health())
        lane = ctx.lane(ref)
        return (
            gates.pause_gate(self._pauses, f"lane:{ref.account}")
            or gates.health_gate(policy, account, here, ctx.now())
            or repository_gate(ctx.store, ctx.repository, ctx.policy, policy, ctx.now())
            or self._readable(lane, account, here)
            or self._has_room(lane, had_turn)
        )

    def _readable(self, lane: Lane, account: AccountRecord, here: Health) -> Condition | None:
        ctx, name = self._ctx, lane.policy.name
        checked_at, error = here.checked_at, None
        if checked_at is None or ctx.now() - checked_at >= _CHECK_EVERY:
            try:
                lane.check(ctx.address)
                checked_at = ctx.now()
            except ServiceError as failure:
                error = failure
            except ConfigError as failure:
                error = BadKey(str(failure))
        scan = None if error else ctx.sessions.scan(lane)
        error = error or (scan.error if scan else None)
        if isinstance(error, Unreadable):
            raise error
        why = _fault(name, error) if error else None
        if why is None or why.reason in (Reason.LANE_BAD_KEY, Reason.LANE_NOT_CONNECTED):
            self._note_health(account, replace(here, checked_at=checked_at), why)
        if why and not isinstance(error, Backpressure):
            ctx.emit("error", why, lane=name, said=provider_words(getattr(error, "said", None), 300))
        if scan and not why and not scan.complete:
            return scan_incomplete(name)
        return why

    def _note_health(self, account: AccountRecord, here: Health, fault: Condition | None) -> None:
        ctx, key = self._ctx, account.account

        def judged(was: Health, reason: Reason) -> Health:
            return health.after_read(was, reason, fault) if fault is None or fault.reason is reason else was

        if judged(account.health, Reason.LANE_BAD_KEY) != account.health:
            after = ACCOUNTS.update(
                ctx.store, account, lambda a: replace(a, health=judged(a.health, Reason.LANE_BAD_KEY))
            )
            persist.announce_pauses(ctx, {key: account.health}, {key: after.health})
        before = ctx.repository.lanes

        def checked(was: Health) -> Health:
            return replace(judged(was, Reason.LANE_NOT_CONNECTED), checked_at=here.checked_at)

        ctx.update_repository(lambda r: replace(r, lanes=r.lanes | {key: checked(r.lanes.get(key, Health()))}))
        persist.announce_pauses(ctx, before, ctx.repository.lanes)

    def _has_room(self, lane: Lane, had_turn: bool) -> Condition | None:
        ctx, policy = self._ctx, lane.policy
        account = policy.account
        usage = lane_usage(ctx.store, policy, ctx.policy.lanes, ctx.now())
        # A session that looks idle may have been working all along, and one that looks live may have ended.
        full = usage.occupied >= policy.max_concurrent_tasks
        # If all who wait for a full lane read its every session, they would spend the provider's quota on it.
        quiet_for = _LEFT_TO_WATCHERS if full and not is_watcher(ctx, account) else None
        doubtful = full or policy.idle_session_minutes is not None
        if doubtful and ctx.sessions.recheck_unlisted(lane, usage.occupied, quiet_for):
            usage = lane_usage(ctx.store, policy, ctx.policy.lanes, ctx.now())
        if why := gates.capacity_gate(policy, usage, ctx.now()):
            return why
        free = gates.free_slots(policy, usage, ctx.now())
        waiting = line(ctx, account, free + 1)
        if had_turn:
            waiting = [turn for turn in waiting if turn.repository_id != ctx.repository.id]
        return gates.turn_gate(policy, waiting, ctx.repository.id, free)


def scan_incomplete(lane: str) -> Condition:
    return Condition(
        Reason.SCAN_INCOMPLETE,
        f"Lane {lane} has more sessions than one run reads (`session_scan_max_pages`). The next run reads on.",
    )


def _fault(lane: str, error: ServiceError) -> Condition:
    if isinstance(error, BadKey):
        return Condition(Reason.LANE_BAD_KEY, f"Lane {lane} is paused. {error}")
    if isinstance(error, NotConnected):
        return Condition(Reason.LANE_NOT_CONNECTED, str(error))
    return Condition(Reason.LANE_UNREADABLE, f"Lane {lane} cannot be read, so nothing starts on it. {error}")
