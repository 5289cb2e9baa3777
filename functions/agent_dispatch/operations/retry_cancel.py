"""An operator's retry or cancel: the same request as `/agent retry`, carried out by the same sync."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from typing import Literal

from agent_dispatch.base.errors import Busy, DispatchError
from agent_dispatch.bootstrap.runtime import Runtime
from agent_dispatch.controller import persist
from agent_dispatch.controller.context import RepoContext, operating
from agent_dispatch.controller.events import Report
from agent_dispatch.controller.lease import when_free
from agent_dispatch.controller.observe import find_sessions, observe_session
from agent_dispatch.controller.persist import record_action
from agent_dispatch.controller.sync import sync_issue
from agent_dispatch.core.attempt.record import AttemptState, LaneRef
from agent_dispatch.core.issue.command_intake import gives_way
from agent_dispatch.core.issue.record import Command, IssueRecord
from agent_dispatch.operations import scope

#: How long the command stays to see a cancelled session stop. After that the dispatcher carries on alone.
STOPPING_TIME = timedelta(seconds=60)
POLL_SECONDS = 5
_CARRIES_ON = "The request is saved, and the dispatcher carries on with it."


@dataclass(frozen=True)
class Target:
    repository: str
    issue: int
    #: The record that the operator was shown, if any. The request does not apply to a later attempt.
    shown: IssueRecord | None = None


@dataclass(frozen=True)
class RequestResult:
    repository: str
    issue: int
    #: `pending` is a session that was told to stop and has not yet. `failed` is a service that could not be reached.
    outcome: Literal["done", "pending", "refused", "failed"]
    message: str


def _is_subject(verb: str, record: IssueRecord) -> bool:
    attempt = record.current_attempt
    if attempt is None or not record.open:
        return False
    if verb == "retry":
        return attempt.is_quarantined
    undelivered = attempt.state is AttemptState.RUNNING or attempt.is_quarantined
    return attempt.is_starting or (undelivered and attempt.is_alive)


def select(runtime: Runtime, verb: str, repository: str | None, lane: LaneRef | None) -> list[Target]:
    """A bulk retry takes what needs attention. A bulk cancel takes live sessions that have not delivered."""
    named = [scope.known_repository(runtime, repository)] if repository else scope.known_repositories(runtime)
    records = (record for known in named if known for record in scope.unsettled(runtime, known.id))
    return [
        Target(record.repository, record.number, record)
        for record in records
        if _is_subject(verb, record) and (lane is None or _is_on(lane, record))
    ]


def _is_on(lane: LaneRef, record: IssueRecord) -> bool:
    attempt = record.current_attempt
    return attempt is not None and attempt.account == lane.account


def carry_out(runtime: Runtime, targets: Sequence[Target], command: Command) -> Iterator[RequestResult]:
    """Every session is told to stop before any is waited for."""
    waiting: list[tuple[Target, Command]] = []
    for target in targets:
        placed = replace(command, at=runtime.clock.now(), typed=True)
        # Placing is a step of its own, since a step that met another run is done again, and a request must not be.
        result = _step(runtime, target, placed, _place) or _step(runtime, target, placed, _progress)
        assert result is not None
        if result.outcome == "pending":
            waiting.append((target, placed))
        else:
            yield result
    give_up = runtime.clock.now() + STOPPING_TIME
    while waiting:
        runtime.clock.sleep(POLL_SECONDS)
        last_round = runtime.clock.now() >= give_up
        for target, placed in tuple(waiting):
            result = _step(runtime, target, placed, _progress)
            if result and (last_round or result.outcome != "pending"):
                waiting.remove((target, placed))
                yield result


def _step(
    runtime: Runtime,
    target: Target,
    command: Command,
    step: Callable[[RepoContext, Target, Command], RequestResult | None],
) -> RequestResult | None:
    runtime, name = scope.serving(runtime, target.repository)

    def work() -> RequestResult | None:
        with operating(runtime, name, Report()) as ctx:
            return ctx.run(lambda ctx: step(ctx, target, command))

    try:
        return when_free(runtime, work)
    except DispatchError as error:
        if step is _place and target.shown is None:
            raise
        more = "" if step is _place else f" {_CARRIES_ON}"
        return RequestResult(target.repository, target.issue, "failed", f"{error}{more}")


def _place(ctx: RepoContext, target: Target, command: Command) -> RequestResult | None:
    """Puts the request on the record, or returns why it cannot go there."""
    record = sync_issue(ctx, target.issue).record
    if objection := _objection(record, target.shown, command):
        subject = f"{ctx.repository.name}#{target.issue}"
        record_action(ctx.runtime, command.by, command.verb, subject, objection, refused=True)
        return RequestResult(ctx.repository.name, target.issue, "refused", objection)
    try:
        persist.commit(ctx, record, record.with_inbox(command=command))
    except persist.Stale:
        raise Busy("Another run keeps changing this issue.") from None
    return None


def _objection(record: IssueRecord, shown: IssueRecord | None, command: Command) -> str | None:
    if record.revision == 0:
        return "There is no such open issue."
    listed, current = shown and shown.current_attempt, record.current_attempt
    if listed and (current is None or current.id != listed.id):
        return "Its attempt has ended since it was listed, so it is left alone."
    if shown and not _is_subject(command.verb, record):
        return f"It has moved on since it was listed, so it is left alone. {record.why.message}"
    if record.request and not gives_way(record, command):
        return "{} asked for {}, which is still under way. Try again after that.".format(*record.request)
    return None


def _progress(ctx: RepoContext, target: Target, command: Command) -> RequestResult:
    record = sync_issue(ctx, target.issue, follow=True).record
    result = partial(RequestResult, ctx.repository.name, target.issue)
    stopping = record.current_attempt is not None and record.current_attempt.is_stopping
    answers = [a for a in record.inbox.answers if (a.verb, a.by) == (command.verb, command.by) and a.at >= command.at]
    if record.inbox.command != command:
        if not answers:
            return result("refused", "A newer request took its place.")
        if not answers[-1].done:
            return result("refused", answers[-1].text)
        if command.verb == "retry":
            return result("done", f"{answers[-1].text.removesuffix(record.why.message).strip()} {record.why.message}")
        if not stopping:
            return result("done", "Its session has stopped.")
    errors = [event.message for event in ctx.report.events if event.event == "error"]
    if problem := next(iter(errors), None) or observe_session(ctx, record, find_sessions(ctx, record)).problem:
        force = " `--force` retries without waiting, at the risk of two agents." if command.verb == "retry" else ""
        return result("failed", f"Its session may be alive. {problem} {_CARRIES_ON}{force}")
    doing = (
        "Its session was told to stop, and has not yet."
        if stopping
        else "The dispatcher is still looking for its session."
    )
    return result("pending", f"{doing} {_CARRIES_ON}")
