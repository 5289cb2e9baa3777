"""Keeps this dispatcher's claim to a repository. The label comes with each read of an issue, so that costs no call."""

from dataclasses import replace

from agent_dispatch.base.errors import ServiceError
from agent_dispatch.base.references import CLAIM_MARK
from agent_dispatch.controller.context import RepoContext, ServedByAnother
from agent_dispatch.core.claim import rules
from agent_dispatch.core.claim.record import Claim, ClaimState
from agent_dispatch.core.claim.rules import Sign
from agent_dispatch.core.model.repository_record import RepositoryRecord
from agent_dispatch.github.client import IssueRead


def check(ctx: RepoContext, found: IssueRead) -> bool:
    """Raises `ServedByAnother`. True if the label was written, so that only a further read shows who has it."""
    if ctx.runtime.only_issue or ctx.repository.claim.state is ClaimState.VISITED:
        return False
    # A dry run can ask nobody, and goes by what is stored.
    wrote = ctx.writer.spends_quota and _keep_up(ctx, found)
    if why := rules.why_not(ctx.repository.claim):
        raise ServedByAnother(why)
    return wrote


def _keep_up(ctx: RepoContext, found: IssueRead) -> bool:
    before, sign = ctx.repository.claim, None if found.claim is None else Sign.read(found.claim)
    after, to_write = rules.judge(before, sign, ctx.runtime.name, ctx.now())
    if after.state is ClaimState.UNCLAIMED:
        ctx.update_repository(lambda repository: replace(repository, labels_due=True))
    elif to_write and sign is None:
        create(ctx)
        return True
    elif to_write and to_write.asker:
        if found.issue is None or not found.issue.open:  # Nothing is spent on it, and the other would not read it.
            return False
        ctx.writer.describe_label(rules.LABEL, str(to_write))
        # So that the other reads the issue, and the label.
        ctx.writer.post_comment(found.issue.number, f"{CLAIM_MARK}\n{rules.QUESTION}")
    elif to_write:
        ctx.writer.describe_label(rules.LABEL, str(to_write))
    _store(ctx, after)
    return to_write is not None


def create(ctx: RepoContext) -> None:
    """Of two that create it at once, one finds the other's name there at its next read."""
    try:
        ctx.writer.create_label(rules.LABEL, rules.COLOR, str(Sign(ctx.runtime.name)))
    except ServiceError as error:
        if not error.permanent:
            raise
        ctx.emit("warning", f"A second dispatcher on this repository would not be noticed. {error}")
        return _store(ctx, Claim(ClaimState.UNMARKED))
    return _store(ctx, rules.held(ctx.runtime.name))


def _store(ctx: RepoContext, claim: Claim) -> None:
    def change(stored: RepositoryRecord) -> RepositoryRecord:
        since = rules.commands_since(stored.claim, claim, stored.commands_since, ctx.now())
        return replace(stored, claim=claim, commands_since=since)

    ctx.update_repository(change)
