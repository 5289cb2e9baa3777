"""Which review threads are open, and which of their comments wait for the agent."""

import re
from collections.abc import Iterator
from dataclasses import replace

from agent_dispatch.core.issue.commands import verb_of
from agent_dispatch.core.issue.observed import Actor
from agent_dispatch.core.policy.dispatch import FollowUpPolicy
from agent_dispatch.core.pull_request.observed import PullStatus, ReviewComment, Thread

_ANSWER_MARK = re.compile(r"<!-- agent-dispatch:answer ([0-9]+) -->")


def is_review_bot(actor: Actor, rules: FollowUpPolicy) -> bool:
    return actor.bot and actor.login.lower() in (name.lower().removesuffix("[bot]") for name in rules.review_bots)


def is_trusted(comment: ReviewComment, rules: FollowUpPolicy) -> bool:
    if comment.is_dispatchers or comment.verdict == "dismissed":
        return False
    return is_review_bot(comment.author, rules) if comment.author.bot else comment.can_push


def cause_of(comment: ReviewComment) -> str:
    return f"threads:{comment.id}"


def is_open(thread: Thread, rules: FollowUpPolicy) -> bool:
    return not thread.resolved and any(_is_request(each, rules) for each in thread.comments)


def _is_request(comment: ReviewComment, rules: FollowUpPolicy) -> bool:
    """A command is a cause in its own right, unless it was refused."""
    return is_trusted(comment, rules) and verb_of(comment) is None


def requests_in(thread: Thread, rules: FollowUpPolicy) -> list[ReviewComment]:
    """Those that no reply of ours covers. Each reply names the last comment that it answers."""
    marks = (_ANSWER_MARK.match(each.body) for each in thread.comments if each.ours)
    named = {int(mark[1]) for mark in marks if mark}
    in_order = sorted(thread.comments, key=lambda each: (each.at, each.id))
    covered = max((place + 1 for place, each in enumerate(in_order) if each.id in named), default=0)
    return [] if thread.resolved else [each for each in in_order[covered:] if _is_request(each, rules)]


def requests(pull: PullStatus, rules: FollowUpPolicy) -> dict[str, ReviewComment]:
    """By cause."""
    return {cause_of(each): each for thread in pull.threads for each in requests_in(thread, rules)}


def all_comments(pull: PullStatus) -> Iterator[ReviewComment]:
    return (comment for thread in pull.threads for comment in thread.comments)


def in_approvals(pull: PullStatus) -> set[str]:
    """As causes. They need not be met, so they cause no round. As open threads, they go with one for a review."""
    return {cause_of(each) for each in all_comments(pull) if each.verdict == "approved"}


def lines_of(thread: Thread) -> str:
    if thread.line is None:
        return "the whole file"
    return f"lines {thread.start_line} to {thread.line}" if thread.start_line else f"line {thread.line}"


def place_of(thread: Thread) -> str:
    lines = "-".join(str(line) for line in (thread.start_line, thread.line) if line)
    return f"{thread.path}:{lines}" if lines else thread.path


def with_objections(pull: PullStatus, objections: dict[Actor, str]) -> PullStatus:
    """Marks all that those whom `approvers` leaves out have written in reviews."""

    def marked(comments: tuple[ReviewComment, ...]) -> tuple[ReviewComment, ...]:
        return tuple(replace(each, objection=objections.get(each.author)) for each in comments)

    return replace(
        pull,
        reviews=tuple(replace(each, objection=objections.get(each.author)) for each in pull.reviews),
        review_bodies=marked(pull.review_bodies),
        threads=tuple(replace(each, comments=marked(each.comments)) for each in pull.threads),
    )


def reviewers(pull: PullStatus) -> set[Actor]:
    """The people with write access who have written in a review."""
    written = (each for each in (*pull.review_bodies, *all_comments(pull)) if not each.is_dispatchers)
    authors = {each.author for each in written if each.can_push} | {x.author for x in pull.reviews if x.can_push}
    return {who for who in authors if not who.bot}
