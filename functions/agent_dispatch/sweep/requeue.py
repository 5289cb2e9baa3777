"""After admission: store why work waits, keep the repository's place in line, and come back when it is worth it."""

from dataclasses import replace
from datetime import timedelta

from agent_dispatch.controller.capacity import is_watcher, remove_turns
from agent_dispatch.controller.context import RepoContext
from agent_dispatch.core.admission.result import AdmissionResult, with_waits
from agent_dispatch.core.lane.record import LaneQueueEntry
from agent_dispatch.core.model.repository_record import ROUNDS, WHOLE_QUEUE, RepositoryRecord
from agent_dispatch.core.reasons import Reason, Trait
from agent_dispatch.store.tables import TURNS

_POLL_SECONDS = 300
#: Long enough for the starts just made to show in CI's load.
_PAUSE_BETWEEN_BATCHES = timedelta(seconds=30)


def conclude(ctx: RepoContext, outcome: AdmissionResult, *, whole_queue: bool) -> set[str]:
    """Returns the accounts on which the repository's turn has passed to the next."""
    if why := outcome.waits.get(WHOLE_QUEUE):
        ctx.emit("waiting", why)
        outcome |= AdmissionResult(reasons=frozenset([why.reason]))
    held = set(ctx.repository.admission.in_line_for)
    wanted = outcome.wanted if whole_queue else outcome.wanted | held
    watches_a_lane = _keep_turns(ctx, outcome, held, wanted)
    now = ctx.now()

    def decided(repository: RepositoryRecord) -> RepositoryRecord:
        status = with_waits(repository.admission, outcome, now, whole_queue=whole_queue)
        return replace(repository, admission=replace(status, in_line_for=tuple(sorted(wanted))))

    ctx.update_repository(decided)
    _come_back(ctx, outcome, watches_a_lane=watches_a_lane)
    return (held - wanted) | (held & outcome.started)


def _come_back(ctx: RepoContext, outcome: AdmissionResult, *, watches_a_lane: bool) -> None:
    """Asks for another sweep where no event will."""
    for queue, why in outcome.waits.items():
        ends_for_a_round = queue == ROUNDS and why.reason in (Reason.DAILY_ROUND_LIMIT, Reason.DAILY_LIMIT)
        if why.until and (ends_for_a_round or why.reason is Reason.LANE_USAGE_LIMIT):
            ctx.enqueue("sweep", at=why.until)
    if outcome.again or Reason.SCAN_INCOMPLETE in outcome.reasons:
        ctx.enqueue("sweep")
    elif Reason.SWEEP_LIMIT in outcome.reasons and ctx.policy.max_dispatch_per_sweep:
        ctx.enqueue("sweep", at=ctx.now() + _PAUSE_BETWEEN_BATCHES, bucket_seconds=30)
    elif watches_a_lane or any(reason.has(Trait.POLLED) for reason in outcome.reasons):
        ctx.enqueue("sweep", bucket_seconds=_POLL_SECONDS)


def _keep_turns(ctx: RepoContext, outcome: AdmissionResult, held: set[str], wanted: frozenset[str]) -> bool:
    """Returns whether the repository now watches a lane."""
    repository_id = ctx.repository.id
    left = sorted(held - wanted)
    remove_turns(ctx.store, [LaneQueueEntry(account, repository_id, ctx.served_as, ctx.now()) for account in left])
    watching = False
    for account in sorted(outcome.wanted | (wanted & outcome.started)):
        with ctx.isolate_errors():
            stored = TURNS.get(ctx.store, account, repository_id)
            turn = stored or LaneQueueEntry(account, repository_id, ctx.served_as, ctx.now())
            since = ctx.now() if account in outcome.started else turn.since
            if (turn := replace(turn, repository=ctx.served_as, since=since, called_at=None)) != stored:
                TURNS.save(ctx.store, turn)
        watching = watching or is_watcher(ctx.store, ctx.repository.id, ctx.now(), account)
    return watching
