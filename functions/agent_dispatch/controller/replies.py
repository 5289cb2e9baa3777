"""Posts the replies that a decision has claimed: on the pull request if GitHub lets us, and otherwise on the issue."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from agent_dispatch.base.errors import ServiceError
from agent_dispatch.controller.context import RepoContext
from agent_dispatch.core.issue.record import IssueRecord, Reply
from agent_dispatch.core.pull_request import replies
from agent_dispatch.transport.client import NotSent


def post(ctx: RepoContext, record: IssueRecord, claimed: tuple[Reply, ...]) -> IssueRecord:
    """Stops at the first failure. What was not tried is free for the next sync; what failed keeps its claim."""
    done: set[Reply] = set()
    failed: set[Reply] = set()

    def has_time(reply: Reply) -> bool:
        return reply.claimed_at is not None and ctx.now() - reply.claimed_at < replies.POSTING_TIME

    def send(these: list[Reply], write: Callable[[], object]) -> bool:
        try:
            return bool(write())
        except ServiceError as error:
            if not isinstance(error, NotSent):
                failed.update(these)
            raise

    refused: list[Reply] = []
    try:
        for reply in filter(has_time, claimed):
            write = partial(ctx.writer.reply, reply.pull_number, reply.thread_id, f"{reply.mark}\n{reply.text}")
            if send([reply], write) or not reply.on_the_issue:
                done.add(reply)
            else:
                refused.append(reply)
        for batch, text in replies.for_the_issue(refused):
            if has_time(batch[0]):
                send(batch, partial(ctx.writer.post_comment, record.number, text))
                done.update(batch)
    except ServiceError as error:
        ctx.emit_error(error, record.number)
    untried = set(claimed) - failed
    left = (replace(each, claimed_at=None) if each in untried else each for each in record.replies if each not in done)
    return replace(record, replies=tuple(left))
