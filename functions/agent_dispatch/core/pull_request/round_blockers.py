"""What the end of a round, the agent's question and a merge queue put between a pull request and its merge."""

from collections.abc import Iterator
from datetime import timedelta

from agent_dispatch.core.attempt.record import Attempt
from agent_dispatch.core.pull_request import checks, on_progress
from agent_dispatch.core.pull_request.blocker import Blocker, Party, expected
from agent_dispatch.core.pull_request.causes import named
from agent_dispatch.core.pull_request.next_round import Reading
from agent_dispatch.core.pull_request.observed import PullStatus
from agent_dispatch.core.pull_request.record import Round, RoundState
from agent_dispatch.core.reasons import Reason
from agent_dispatch.core.session.on_session import why_it_failed

#: By then GitHub shows the jobs as running, or has refused to run them.
_RERUN_WAIT = timedelta(minutes=2)
_WITHOUT_A_PUSH = {
    RoundState.UNCHANGED: "Round {} changed nothing.",
    RoundState.OVERTAKEN: "The branch moved during round {}, so its work was not pushed.",
}


def _is_left_as_it_was(attempt: Attempt) -> bool:
    """No round is on its way, and nobody has finished the work by hand."""
    return not (attempt.follow_up.live or attempt.follow_up.due or attempt.followed_pull.taken_over_by)


def fruitless_round(attempt: Attempt) -> Round | None:
    """The last one, if the agent has pushed nothing since it was sent."""
    last = attempt.follow_up.last
    if last is None or last.state is RoundState.PUSHED or not _is_left_as_it_was(attempt):
        return None
    known = attempt.followed_pull
    return last if last.head == (known.agents_head or known.head) else None


def why_fruitless(attempt: Attempt) -> str | None:
    if last := fruitless_round(attempt):
        words = _WITHOUT_A_PUSH.get(last.state)
        return words.format(last.number) if words else attempt.follow_up.stopped
    return None


def question_or_failure(attempt: Attempt, pull: PullStatus, reading: Reading) -> Iterator[Blocker]:
    last = fruitless_round(attempt)
    if _is_left_as_it_was(attempt) and on_progress.has_asked(attempt, reading.observation):
        yield Blocker(Reason.AWAITING_REPLY, "The agent has a question.", Party.PERSON)
    elif last and last.state is RoundState.FAILED:
        message = f"Round {last.number} pushed nothing. {why_it_failed(attempt.report.fault)}"
        yield Blocker(Reason.ROUND_FAILED, message, Party.PERSON)


def rerun(attempt: Attempt, pull: PullStatus, reading: Reading) -> Iterator[Blocker]:
    asked = attempt.follow_up.rerun
    if asked is None or reading.now >= asked.at + _RERUN_WAIT:
        return
    failed = (check for check in checks.failed(pull) if check.run_id in asked.runs)
    if names := [check.name for check in failed if check.ended_at is None or check.ended_at <= asked.at]:
        message = f"The agent changed nothing, so these checks are run again, once: {named(names)}."
        yield Blocker(Reason.CHECKS_RUNNING, message, Party.GITHUB, asked.at + _RERUN_WAIT)


def merge_queue(attempt: Attempt, pull: PullStatus, reading: Reading) -> Iterator[Blocker]:
    known, drop = attempt.followed_pull, pull.merging.dropped
    if pull.merging.in_queue:
        message = "Its pull request is in the merge queue."
        yield expected(Reason.IN_MERGE_QUEUE, message, Party.GITHUB, known.changed_at, reading.now)
    elif drop and drop.at >= min(pull.committed_at, known.head_at or pull.committed_at):
        why = f" GitHub's reason: {named([drop.reason])}." if drop.reason else ""
        yield Blocker(Reason.MERGE_QUEUE_DROPPED, f"The merge queue dropped its pull request.{why}", Party.PERSON)
