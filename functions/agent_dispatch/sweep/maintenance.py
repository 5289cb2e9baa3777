"""What a sweep does now and then, and never on the way to a start."""

from dataclasses import replace
from datetime import timedelta

from agent_dispatch.base.errors import ServiceError
from agent_dispatch.controller import cautions, claim, repo_config
from agent_dispatch.controller.context import RepoContext
from agent_dispatch.controller.repositories import register
from agent_dispatch.core.attempt.record import LaneRef
from agent_dispatch.core.claim.record import ClaimState
from agent_dispatch.core.claim.rules import LABEL as CLAIM_LABEL
from agent_dispatch.core.lane.record import ScanCursor
from agent_dispatch.core.model.repository_record import RepositoryRecord
from agent_dispatch.core.routing.router import ROUTER_LABELS
from agent_dispatch.github.writer import MAX_LABEL_DESCRIPTION
from agent_dispatch.store.port import Transaction
from agent_dispatch.store.tables import REPOSITORIES
from agent_dispatch.sweep import listing
from agent_dispatch.sweep.ration import WriteRation

_DAY = timedelta(days=1)


def _with_full_pass(repository: RepositoryRecord, begun: ScanCursor) -> RepositoryRecord:
    return replace(repository, scan=replace(repository.scan, full=begun))


def notice_policy(ctx: RepoContext, bootstrap_labels: bool) -> bool:
    """True for exactly one run after the policy or the router has changed. What it owes is stored, not remembered."""
    if bootstrap_labels:
        ctx.update_repository(lambda repository: replace(repository, labels_due=True))
    if ctx.repository.fingerprint == ctx.fingerprint:
        return False
    ctx.lease.hold()

    def work(transaction: Transaction) -> tuple[RepositoryRecord, bool]:
        stored = REPOSITORIES.get(transaction, ctx.repository.id) or ctx.repository
        if stored.fingerprint == ctx.fingerprint:
            return stored, False
        claimed = replace(stored, fingerprint=ctx.fingerprint, labels_due=True)
        claimed = _with_full_pass(claimed, ScanCursor(ctx.now()))
        REPOSITORIES.put(transaction, claimed)
        return claimed, True

    ctx.repository, changed = ctx.store.transaction(work)
    return changed


def create_missing_labels(ctx: RepoContext, ration: WriteRation) -> None:
    """GitHub creates a missing label when it is first added, so a failure or a wait here costs only a colour."""
    if not ctx.repository.labels_due or ctx.out_of_time:
        return None
    # The claim's label and the approval's are made first. Hundreds of repositories may wait for the others, and would
    # each spend a call on a listing.
    is_first_turn = ctx.repository.claim.state is ClaimState.UNCLAIMED
    if not ration.has_room_for_a_label(essential=is_first_turn):
        return _leave_labels(ctx)
    wanted = dict(ROUTER_LABELS) if ctx.policy.routing_labels else {}
    wanted |= {name: (label.color, label.description) for name, label in ctx.policy.label_definitions.items()}
    try:
        present = ctx.github.label_names()
        if CLAIM_LABEL not in present:
            if not ration.take_label(essential=True):
                return _leave_labels(ctx)
            claim.create(ctx)
    except ServiceError as error:
        return ctx.emit("warning", f"Missing labels are left to the next sweep. {error}")
    approval = ctx.policy.queue_label
    for name in sorted((each for each in wanted if each not in present), key=lambda each: each != approval):
        if not ration.take_label(essential=name == approval):
            return _leave_labels(ctx)
        color, description = wanted[name]
        if len(description) > MAX_LABEL_DESCRIPTION:
            ctx.emit("warning", f"The description of {name} is past GitHub's 100 characters, and is shortened.")
        try:
            ctx.writer.create_label(name, color, description)
        except ServiceError as error:
            ctx.emit("warning", str(error))
    return ctx.update_repository(lambda repository: replace(repository, labels_due=False))


def _leave_labels(ctx: RepoContext) -> None:
    """Hundreds of repositories may wait their turn, so only a person who is watching is told."""
    if ctx.attended:
        ctx.emit("deferred", "Later sweeps create its other labels, which are rationed to spare GitHub's quota.")


def daily_passes(ctx: RepoContext, *, begun_earlier: bool) -> None:
    """Catches what the incremental listings missed, and a new name or default branch."""
    scan = ctx.repository.scan
    is_due = scan.full is None and scan.full_at is not None and ctx.now() - scan.full_at >= _DAY
    if is_due and not ctx.out_of_time:
        ctx.lease.hold()
        if (current := register(ctx.runtime, ctx.served_as)).id != ctx.repository.id:
            return ctx.enqueue("sweep")
        ctx.repository = current
        cautions.refresh_all(ctx, only_noted=False)
        for lane in ctx.policy.lanes:
            ctx.lane(LaneRef.of(lane)).tidy()
        if current.repo_config:
            repo_config.refresh(ctx)
        ctx.update_repository(lambda repository: _with_full_pass(repository, ScanCursor(ctx.now())))
    if begun_earlier:
        listing.list_open(ctx)
    for lane in ctx.policy.lanes:
        with ctx.isolate_errors():
            ctx.sessions.daily_pass(ctx.lane(LaneRef.of(lane)))
    return None
