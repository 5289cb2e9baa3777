"""Makes the sub-issues of an approved plan."""

from dataclasses import replace
from datetime import datetime
from functools import partial

from agent_dispatch.base.errors import DispatchError, ServiceError
from agent_dispatch.controller import persist
from agent_dispatch.controller.context import FILL, RepoContext
from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.plan import making


def make(ctx: RepoContext, record: IssueRecord, claimed_at: datetime) -> None:
    """Each is stored as soon as it is made, and the writer finds one that was made and not stored."""
    number, refusal = record.number, None
    try:
        while new := making.next_sub_issue(record, claimed_at, ctx.now()):
            made = ctx.writer.make_sub_issue(number, new, send_by=claimed_at + making.SEND_WITHIN)
            if made is None:
                return
            record = persist.change(ctx, number, partial(making.made, claimed_at=claimed_at, number=made.number))
    except DispatchError as error:
        if not (isinstance(error, ServiceError) and error.permanent):
            persist.change(ctx, number, partial(making.failed, claimed_at=claimed_at, now=ctx.now()))
            raise
        refusal = str(error)
    persist.change(ctx, number, partial(making.released, claimed_at=claimed_at, refusal=refusal))
    ctx.enqueue("sweep", replace(FILL, issue_number=number))
