"""Keeps what `status` says about a lane's set-up in a repository, such as an older workflow, in step with it."""

from contextlib import suppress
from dataclasses import replace

from agent_dispatch.base.errors import ServiceError
from agent_dispatch.controller.context import RepoContext
from agent_dispatch.core.attempt.record import LaneRef
from agent_dispatch.core.lane.record import Health
from agent_dispatch.core.model.repository_record import RepositoryRecord


def is_noted(repository: RepositoryRecord, ref: LaneRef) -> bool:
    return repository.lanes.get(ref.account, Health()).caution is not None


def refresh(ctx: RepoContext, ref: LaneRef) -> None:
    """It takes a permission that is optional, so a read that fails leaves what is known."""
    with suppress(ServiceError):
        caution = ctx.lane(ref).caution(ctx.address)

        def noted(repository: RepositoryRecord) -> RepositoryRecord:
            was = repository.lanes.get(ref.account, Health())
            changed = {} if was.caution == caution else {ref.account: replace(was, caution=caution)}
            return replace(repository, lanes=repository.lanes | changed)

        ctx.update_repository(noted)


def refresh_all(ctx: RepoContext, *, only_noted: bool) -> None:
    for ref in map(LaneRef.of, ctx.policy.lanes):
        if is_noted(ctx.repository, ref) or not only_noted:
            refresh(ctx, ref)
