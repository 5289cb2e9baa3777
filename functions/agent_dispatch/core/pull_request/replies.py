"""Answers on a pull request: the agent's to each thread, and ours to a command. Each is posted once.

A decision claims a reply before it is posted. If that run does not confirm it, it is claimed again only when a much
later reading of GitHub does not show it.
"""

from dataclasses import replace
from datetime import datetime, timedelta

from agent_dispatch.core.attempt.record import Attempt
from agent_dispatch.core.issue.observed import Issue
from agent_dispatch.core.issue.record import Command, IssueRecord, Reply
from agent_dispatch.core.pull_request import review_threads
from agent_dispatch.core.pull_request.causes import named
from agent_dispatch.core.pull_request.observed import PullStatus, Thread
from agent_dispatch.core.pull_request.record import CAUSES_KEPT, Round, RoundState
from agent_dispatch.core.render.comment import inert, quoted

#: No reply is begun later than this after its claim.
POSTING_TIME = timedelta(minutes=2)
#: Longer than a function can live.
_CLAIM_LASTS = timedelta(minutes=15)
#: After any other ending, the agent's words may tell of work that is not on the branch.
_SPOKEN = (RoundState.PUSHED, RoundState.UNCHANGED, RoundState.ASKED)
#: GitHub takes 65,536.
_COMMENT_CHARACTERS = 60_000


def after_round(before: IssueRecord, record: IssueRecord, pull: PullStatus | None) -> IssueRecord:
    """If the live round has just ended, each thread that it was sent gets its answer."""
    attempt, was_live = record.current_attempt, before.attempt and before.attempt.follow_up.live
    ended = attempt.follow_up.last if attempt else None
    if not (attempt and pull and was_live and ended) or ended.state not in _SPOKEN:
        return record
    replies: list[Reply] = []
    answered: list[str] = []
    for thread in pull.threads:
        asked = [each for each in thread.comments if {f"threads:{each.id}", f"command:{each.id}"} & {*ended.causes}]
        asked = [each for each in asked if review_threads.cause_of(each) not in attempt.follow_up.answered]
        if asked and (text := _answer(attempt, ended, thread)):
            last = max(asked, key=lambda each: (each.at, each.id))
            link = f"On {named([review_threads.place_of(thread)])} ({pull.url}#discussion_r{thread.id}):"
            replies.append(Reply(f"answer {last.id}", pull.number, thread.id, text, on_the_issue=link))
            answered += map(review_threads.cause_of, asked)
    attempt = attempt.following(answered=(*attempt.follow_up.answered, *answered)[-CAUSES_KEPT:])
    return replace(record.with_attempt(attempt), replies=(*record.replies, *replies))


def _answer(attempt: Attempt, ended: Round, thread: Thread) -> str | None:
    """With no push and no words there is none, and the thread stays open."""
    words = attempt.report.answers.get(str(thread.id))
    if ended.state is RoundState.PUSHED:
        did = f"The agent pushed {ended.commit} in round {ended.number}"
        return f"{did}, and answers:\n\n{quoted(words)}" if words else f"{did}. It wrote no answer to this thread."
    did = f"The agent changed nothing on {ended.head} in round {ended.number}"
    return f"{did}, and answers:\n\n{quoted(words)}" if words else None


def to_command(record: IssueRecord, command: Command, text: str, *, done: bool) -> IssueRecord:
    """A reaction is enough for one that is carried out. A review's body can be given none."""
    pull = record.attempt.own_pull_request if record.attempt else None
    has_its_reaction = done and command.verb != "status" and command.typed_in != "review"
    if pull is None or command.typed_in == "issue" or has_its_reaction:
        return record
    said = inert(f"{command.by} asked for `{command.verb}`: {text}")
    reply = Reply(f"command {command.comment_id}", pull.number, command.thread_id, said)
    return replace(record, replies=(*record.replies, reply))


def claim(
    record: IssueRecord, issue: Issue | None, pull: PullStatus | None, read_at: datetime, now: datetime
) -> tuple[IssueRecord, tuple[Reply, ...]]:
    """Also returns those that the caller is to post. `read_at` is no later than the reading of `pull`."""
    if not record.replies:
        return record, ()
    written = [*(issue.comments if issue else ()), *(pull.comments if pull else ())]
    written += review_threads.all_comments(pull) if pull else ()
    posted = {line.strip() for each in written if each.ours for line in each.body.split("\n")}
    kept, claimed = [], []
    for reply in (each for each in record.replies if each.mark not in posted):
        if reply.claimed_at and read_at - reply.claimed_at < _CLAIM_LASTS:
            kept.append(reply)
        elif reply.claimed_at is None or (pull and pull.number == reply.pull_number):
            claimed.append(replace(reply, claimed_at=now))
        # Otherwise its pull request is no longer read, so nothing can show that it was not posted.
    return replace(record, replies=(*kept, *claimed)), tuple(claimed)


def for_the_issue(replies: list[Reply]) -> list[tuple[list[Reply], str]]:
    """Those that could not go on the pull request, in as few comments as hold them."""
    batches: list[tuple[list[Reply], str]] = []
    for reply in replies:
        text = f"{reply.mark}\n{reply.on_the_issue}\n\n{reply.text}"
        if batches and len(batches[-1][1]) + len(text) < _COMMENT_CHARACTERS:
            batches[-1] = ([*batches[-1][0], reply], f"{batches[-1][1]}\n\n{text}")
        else:
            batches.append(([reply], text))
    return batches
