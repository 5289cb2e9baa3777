"""Keeps the stored copy of a repository's own file current.

Each read of an issue also names the file's present version, so the file itself is fetched only when that has changed.
A change raises `PolicyChanged`, on which the run starts again.
"""

from dataclasses import replace

from agent_dispatch.base.errors import ServiceError
from agent_dispatch.controller.context import RepoContext
from agent_dispatch.core.model.repository_record import RepoConfigFile, misnamed
from agent_dispatch.core.model.settings_file import MISNAMED, PATH, InvalidFile, decode
from agent_dispatch.core.policy.overrides import can_hold_queue
from agent_dispatch.core.policy.repo_config import parse
from agent_dispatch.github.contents import Blob, Forbidden, read_blob

_UNREAD = f"{PATH} is there, but GitHub has not yet let it be read. That is tried again."


def taken(blob: Blob | None, kept: RepoConfigFile | None) -> RepoConfigFile | None:
    if blob is None:
        return None
    try:
        parse(text := decode(blob.content, blob.size))
    except InvalidFile as error:
        return RepoConfigFile(blob.sha, kept.text if kept else "", str(error))
    return RepoConfigFile(blob.sha, text)


def under_wrong_name(blob: Blob | None, kept: RepoConfigFile | None) -> RepoConfigFile | None:
    fault = f"{MISNAMED} is not read. Rename it to {PATH}."
    return RepoConfigFile(misnamed(blob.sha), kept.text if kept else "", fault) if blob else None


def notice(ctx: RepoContext, sha: str | None, *, readable: bool) -> None:
    """`sha` is None if there is no such file."""
    kept = ctx.repository.repo_config
    if not readable:
        _keep(ctx, _without_fault(kept))
    elif sha != (kept.sha if kept else None):
        refresh(ctx, sha)
    ctx.require_same_policy()


def refresh_if_holding_queue(ctx: RepoContext) -> None:
    """A change is usually found by reading an issue, but behind a closed gate none is read."""
    if ctx.own_file_sought or not ctx.repository.admission.waits:
        return
    if ctx.repo_config_fault or can_hold_queue(ctx.repository.repo_config):
        refresh(ctx)


def refresh(ctx: RepoContext, sha: str | None = None) -> None:
    """At most once in a run for each version that is heard of."""
    if sha in ctx.own_file_sought:
        return
    ctx.own_file_sought.add(sha)
    kept = ctx.repository.repo_config
    try:
        file = taken(read_blob(ctx.runtime.github, ctx.address, PATH), kept)
        if file is None and (sha or kept):
            file = under_wrong_name(read_blob(ctx.runtime.github, ctx.address, MISNAMED), kept)
        _keep(ctx, file)
    except Forbidden:
        _keep(ctx, _without_fault(kept))
    except ServiceError as error:
        ctx.emit("warning", f"{PATH} could not be read, so its last good copy stays. {error}")
        _keep(ctx, kept or RepoConfigFile("", "", _UNREAD))
    ctx.require_same_policy()


def _without_fault(kept: RepoConfigFile | None) -> RepoConfigFile | None:
    """With no right to read the file, its mending would go unseen, and a fault would stop work for good."""
    if kept is None or not kept.text:
        return None
    return RepoConfigFile("", kept.text) if kept.fault else kept


def _keep(ctx: RepoContext, file: RepoConfigFile | None) -> None:
    if file != ctx.repository.repo_config:
        ctx.update_repository(lambda repository: replace(repository, repo_config=file))
        ctx.enqueue("sweep")
