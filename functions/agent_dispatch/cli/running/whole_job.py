"""One issue, from wherever an earlier `run` left it."""

import typer

from agent_dispatch.base.errors import DispatchError
from agent_dispatch.cli.output import confirm, say, tell
from agent_dispatch.cli.running.following import Follower
from agent_dispatch.cli.running.starting import login_of, require_answers, start
from agent_dispatch.core.attempt.on_unpublished import has_kept_work
from agent_dispatch.core.attempt.record import Attempt
from agent_dispatch.core.claim.taking import Outlook, begun_by_run, outlook
from agent_dispatch.core.issue.record import Command, IssueRecord
from agent_dispatch.core.reasons import Trait
from agent_dispatch.core.session.marker import Marker
from agent_dispatch.lanes.local.lane import LocalLane
from agent_dispatch.lanes.registry import open_lane
from agent_dispatch.operations import retry_cancel
from agent_dispatch.operations.one_issue import Look, OneIssue
from agent_dispatch.store.opening import store_file, store_url

_INTERRUPTED = 130


def carry_through(job: OneIssue, *, yes: bool) -> Outlook:
    lane = open_lane(job.lane, job.runtime.connections)
    assert isinstance(lane, LocalLane)
    look, follower = job.look(), Follower(job, lane, yes)
    say(f"{look.repository.name}#{job.number}: {' '.join(look.issue.title.split())}", "bold")
    try:
        record = _returned_to(job, follower, look) if begun_by_run(look.record) else look.record
        if not begun_by_run(record):
            start(job, lane, look if record is look.record else job.look(), yes=yes)
            record = job.stored()
        record = follower.follow(record)
    except KeyboardInterrupt:
        going_on = "Stopped watching. The work goes on, and the same command returns to it."
        tell(f"\n{going_on if begun_by_run(job.stored()) else 'Nothing was started.'}")
        raise typer.Exit(_INTERRUPTED) from None
    follower.conclude(record)
    if _has_failed(record):
        say(_how_to_retry(record))
    return outlook(record)


def _returned_to(job: OneIssue, follower: Follower, look: Look) -> IssueRecord:
    """The record has no attempt if the issue is to be started afresh."""
    require_answers(yes=follower.yes)
    attempt = begun_by_run(look.record)
    if attempt and _was_never_sent(job, follower.lane, look, attempt):
        job.forget_unsent_start(attempt.id)
    record = job.follow()
    attempt = begun_by_run(record)
    if attempt is None or not (_has_failed(record) or has_kept_work(attempt)):
        return record
    is_free = has_kept_work(attempt)
    if follower.yes and not is_free:  # A script that is run again must not pay again.
        return record
    follower.conclude(record)
    question = "Publish the kept work? The agent does not run again." if is_free else "Start the agent afresh?"
    if not confirm(question, yes=follower.yes):
        raise typer.Exit(1)
    retry = Command("retry", login_of(job, look), job.runtime.clock.now())
    (result,) = retry_cancel.carry_out(job.runtime, [retry_cancel.Target(job.repository, job.number)], retry)
    if result.outcome != "done":
        raise DispatchError(result.message)
    return job.follow()


def _was_never_sent(job: OneIssue, lane: LocalLane, look: Look, attempt: Attempt) -> bool:
    """Only `run` was starting it, and we hold its lock. But a store that is no file may be another machine's too."""
    if not attempt.is_starting or store_file(store_url(job.runtime.connections.settings)) is None:
        return False
    return not lane.find(look.repository, Marker(look.repository.name, job.number, attempt.id))


def _has_failed(record: IssueRecord) -> bool:
    attempt = begun_by_run(record)
    if attempt is None or not attempt.is_quarantined or attempt.is_alive:
        return False
    return outlook(record) is Outlook.NEEDS_A_PERSON and not attempt.why.reason.has(Trait.ASKS)


def _how_to_retry(record: IssueRecord) -> str:
    if record.attempt and has_kept_work(record.attempt):
        return "Once that is mended, the same command publishes the work, and pays for no new run."
    return f"To try again, run `agent-dispatch run {record.repository}#{record.number}` without --yes."
