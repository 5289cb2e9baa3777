"""Writes to an issue's record, together with what must change in the same transaction."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from agent_dispatch.base.logs import redact
from agent_dispatch.bootstrap.runtime import Runtime
from agent_dispatch.controller import notifications
from agent_dispatch.controller.context import RepoContext
from agent_dispatch.controller.events import provider_words
from agent_dispatch.core.attempt.record import AttemptState
from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.lane import health
from agent_dispatch.core.lane.record import Health
from agent_dispatch.core.model.control_records import Action, AttemptRecord
from agent_dispatch.core.model.repository_record import RepositoryRecord
from agent_dispatch.core.spend import ledger
from agent_dispatch.core.spend.record import SpendRecord
from agent_dispatch.store.port import Reader, Transaction
from agent_dispatch.store.tables import ACTIONS, ATTEMPTS, ISSUES, REPOSITORIES, SPEND


class Stale(Exception):
    """The record changed after it was read, so the decision must be taken again."""


def blank(repository: RepositoryRecord, number: int) -> IssueRecord:
    return IssueRecord(repository.id, repository.name, number)


def read(reader: Reader, repository: RepositoryRecord, number: int) -> IssueRecord:
    return ISSUES.get(reader, repository.id, number) or blank(repository, number)


def _storable(repository: RepositoryRecord, record: IssueRecord) -> IssueRecord:
    command = record.inbox.command and replace(
        record.inbox.command, argument=redact(record.inbox.command.argument), text=redact(record.inbox.command.text)
    )
    record = record.with_next_start(
        instructions=tuple(replace(each, text=redact(each.text)) for each in record.next_start.instructions)
    )
    if record.attempt and (texts := record.attempt.follow_up.instructions):
        blanked = tuple(replace(each, text=redact(each.text)) for each in texts)
        record = replace(record, attempt=record.attempt.following(instructions=blanked))
    outbox = tuple(
        replace(message, text=redact(message.text), summary=redact(message.summary)) for message in record.outbox
    )
    return replace(record, repository=repository.name, title=redact(record.title), outbox=outbox).with_inbox(
        command=command
    )


def write(
    transaction: Transaction, repository: RepositoryRecord, before: IssueRecord, after: IssueRecord
) -> IssueRecord:
    after = _storable(repository, after)
    if after == before:
        return before
    after = ledger.keep_up(after)
    _write_history(transaction, before, after)
    after = replace(ledger.without_copied(after), revision=before.revision + 1)
    ISSUES.put(transaction, after)
    if (
        after.inbox.answers
        and after.inbox.answers != before.inbox.answers
        and after.inbox.answers[-1].verb not in ("status", "help")
    ):
        ACTIONS.put(transaction, _answered(after))
    return after


def _write_history(transaction: Transaction, before: IssueRecord, after: IssueRecord) -> None:
    """Copies what changed to the ledger and to `attempts`. A retry may replace an attempt just as its cost arrives."""
    issue = (after.repository_id, after.repository, after.number)
    entries = ledger.to_copy(before, after)
    for entry in entries:
        SPEND.merge(transaction, SpendRecord(*issue, entry))
    unknown = tuple(each for each in after.unknown_fields if each.path[:1] == ("attempt",))
    for attempt in {each.id: each for each in (before.attempt, after.attempt) if each}.values():
        if attempt != before.attempt or any(entry.attempt_id == attempt.id for entry in entries):
            spend = ledger.entries_of(after, attempt)
            ATTEMPTS.merge(transaction, AttemptRecord(*issue, after.title, attempt, spend, unknown=unknown))


def _with_late_costs(reader: Reader, before: IssueRecord, after: IssueRecord) -> Iterator[AttemptRecord]:
    """The history of earlier attempts whose sessions have reported more."""
    changed = ledger.to_copy(before, after)
    recent = {attempt.id for attempt in (before.attempt, after.attempt) if attempt}
    earlier = sorted({entry.attempt_id for entry in changed} - recent)
    documents = ATTEMPTS.documents(reader, [(after.repository_id, after.number, name) for name in earlier])
    for past in ATTEMPTS.decode_valid(documents)[0]:
        late = (entry for entry in changed if entry.attempt_id == past.attempt.id)
        yield replace(past, spend=tuple({entry.key: entry for entry in (*past.spend, *late)}.values()))


def _answered(record: IssueRecord) -> Action:
    """It is written with the answer, so that nothing is carried out and missing from the history."""
    answer, subject = record.inbox.answers[-1], f"{record.repository}#{record.number}"
    name = f"{answer.at:%Y%m%dT%H%M%S}-{record.repository_id}-{record.number}-{record.revision:06}"
    action = Action(name, answer.at, answer.by, answer.verb, subject, answer.text, refused=not answer.done)
    return replace(action, identity="typed" if answer.typed else "github")


def change(ctx: RepoContext, number: int, step: Callable[[IssueRecord], IssueRecord]) -> IssueRecord:
    """Applies a step that is safe on any record. It needs no lease, so an outcome is never lost for want of one."""

    def work(transaction: Transaction) -> IssueRecord:
        before = read(transaction, ctx.repository, number)
        return write(transaction, ctx.repository, before, step(before))

    return ctx.store.transaction(work)


def commit(ctx: RepoContext, before: IssueRecord, after: IssueRecord) -> IssueRecord:
    """Stores a decision that was taken on `before`, or raises `Stale`.

    A new digest alone is not worth a write: it only spares a later listing one read of the issue.
    """
    if replace(_storable(ctx.repository, after), digest=before.digest) == before:
        return before
    ctx.lease.hold()
    for_chats = notifications.about_issue(ctx.runtime, before, _storable(ctx.repository, after))

    def work(transaction: Transaction) -> tuple[IssueRecord, RepositoryRecord | None]:
        if read(transaction, ctx.repository, before.number).revision != before.revision:
            raise Stale
        earlier_attempts = list(_with_late_costs(transaction, before, after))
        repository = _count_outcome(ctx, transaction, before, after)
        for each in earlier_attempts:
            ATTEMPTS.put(transaction, each)
        notifications.put(transaction, for_chats)
        return write(transaction, ctx.repository, before, after), repository

    stored, repository = ctx.store.transaction(work)
    if for_chats:
        notifications.ask_for_delivery(ctx.runtime)
    if repository:
        announce_pauses(ctx, ctx.repository.lanes, repository.lanes)
        ctx.repository = repository
    announce(ctx, before, stored)
    return stored


def _count_outcome(
    ctx: RepoContext, transaction: Transaction, before: IssueRecord, after: IssueRecord
) -> RepositoryRecord | None:
    """Keeps each lane's health in step with its attempts here."""
    old, new = before.attempt, after.attempt

    def judged(lanes: dict[str, Health]) -> dict[str, Health]:
        if old and new and new.lane:
            was = lanes.get(new.lane.account, Health())
            now = health.after_attempt(was, ctx.lane(new.lane).policy, old, new, ctx.now())
            lanes = lanes if now == was else lanes | {new.lane.account: now}
        return lanes

    if not (old and new and health.is_telling(old, new)) and judged(ctx.repository.lanes) == ctx.repository.lanes:
        return None
    stored = REPOSITORIES.get(transaction, ctx.repository.id) or ctx.repository
    repository = replace(stored, lanes=judged(stored.lanes))
    if repository == stored:
        return None
    REPOSITORIES.put(transaction, repository)
    return repository


def announce_pauses(ctx: RepoContext, before: dict[str, Health], after: dict[str, Health]) -> None:
    for account, now in after.items():
        was = before.get(account, Health()).pause
        if now.pause and health.is_fault(now.pause) and (was is None or was.reason is not now.pause.reason):
            ctx.emit("lane_paused", now.pause, lane=account)


def announce(ctx: RepoContext, before: IssueRecord, after: IssueRecord) -> None:
    """Reports a change from the very decision that was stored."""
    old, new = before.attempt, after.attempt
    if new and (old is None or (old.id, old.state, old.why) != (new.id, new.state, new.why)):
        url = new.pull_requests[0].url if new.pull_requests else new.session.url if new.session else None
        said = (
            provider_words(new.report.note, 300)
            if new.state.shown in (AttemptState.NEEDS_ATTENTION, AttemptState.REJECTED)
            else None
        )
        lane = new.lane.name if new.lane else None
        ctx.emit(new.state.shown, new.why, issue=after.number, attempt=new.id, lane=lane, url=url, said=said)
    if after.open and not after.current_attempt and not after.queue and after.standing != before.standing:
        ctx.emit("waiting", after.standing, issue=after.number)
    if after.inbox.answers and (after.inbox.answers != before.inbox.answers):
        answer = after.inbox.answers[-1]
        ctx.emit("answered", f"{answer.by} asked for {answer.verb}. {answer.text}", issue=after.number)


def record_action(runtime: Runtime, by: str, verb: str, subject: str, outcome: str, *, refused: bool = False) -> None:
    """What an operator did from the command line."""
    now = runtime.clock.now()
    name = f"{now:%Y%m%dT%H%M%S}-{runtime.new_id()}"
    ACTIONS.save(runtime.store, Action(name, now, by, verb, subject, outcome, "typed", refused))
