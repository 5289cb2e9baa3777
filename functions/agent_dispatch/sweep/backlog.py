"""Syncs the issues that the listings marked: the most pressing before admission, the rest with the time left."""

from collections.abc import Mapping, Set
from dataclasses import replace

from agent_dispatch.controller.context import FILL, PolicyChanged, RepoContext
from agent_dispatch.controller.sync import sync_issue, try_sync
from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.issue.snapshots import IssueSnapshot, queued
from agent_dispatch.core.issue.watch import watch_of
from agent_dispatch.queue.request import Job
from agent_dispatch.store import queries
from agent_dispatch.store.tables import ISSUES
from agent_dispatch.sweep import listing
from agent_dispatch.sweep.ration import NoRation, WriteRation

_BEFORE_ADMISSION = 20
_BATCH = 50
#: Each sweep asks whether these are still blocked, at one call a batch. Any more wait until they change.
_MOST_RECHECKS = 2000


def follow_linked(ctx: RepoContext, numbers: Set[int], known: Mapping[int, IssueRecord]) -> list[IssueSnapshot]:
    """Reconciliation reads a resting issue only once a day, so its pull request's news would wait that long."""
    unread = [(ctx.repository.id, number) for number in sorted(numbers) if number not in known]
    records = ISSUES.decode_valid(ISSUES.documents(ctx.store, unread))[0] + [
        known[n] for n in sorted(numbers & known.keys())
    ]
    resting = [record for record in records if watch_of(record) == "resting"]
    try:
        return [each for record in resting for each in try_sync(ctx, record, follow=True)]
    except PolicyChanged:  # The run starts again, and its listing will not show this news a second time.
        for record in resting:
            ctx.enqueue("reconcile", replace(FILL, issue_number=record.number, job=Job.FOLLOW_ISSUE))
        raise


class Backlog:
    def __init__(self, ctx: RepoContext, prefetched: Mapping[int, IssueRecord], *, bulk: bool) -> None:
        """Only a `bulk` run routes the backlog, so that an event costs the same however long that is."""
        self._ctx, self._prefetched = ctx, dict(prefetched)
        self._kinds = ["look", "route"] if bulk else ["look"]
        self._tried: set[int] = set()
        self._failed = 0
        self.ration = (WriteRation if ctx.writer.spends_quota else NoRation)(ctx.store, ctx.runtime.clock)
        self._rounds: list[IssueRecord] = []
        self._more = False
        self._scan_seen = ctx.repository.scan

    def sync_listed(self, listed: listing.Unsaved | None, first: int | None) -> list[IssueSnapshot]:
        """Syncs the one issue that a listing left unmarked, and then saves that listing."""
        if listed is None:
            return []
        synced = []
        if record := listed.record:
            self._prefetched[record.number] = record
            synced = self._sync_first(first) if record.number == first else self._sync(record)
        listing.save(self._ctx, listed, synced=bool(synced))
        self._scan_seen = self._ctx.repository.scan
        return synced

    def _sync_first(self, number: int | None) -> list[IssueSnapshot]:
        """An event's own issue is read even if that has lately failed."""
        if number is None or number in self._tried:
            return []
        self._tried.add(number)
        self._failed += 1  # Room in each batch, in case it keeps its mark.
        with self._ctx.isolate_errors(number):
            return [sync_issue(self._ctx, number, prefetched=self._prefetched.pop(number, None))]
        return []

    def sync_pressing(self, first: int | None, *, recheck: bool) -> list[IssueSnapshot]:
        synced = self._sync_first(first)
        kinds = ["round", *self._kinds]
        if recheck:
            kinds.append("recheck")
        batch = self._batch(kinds)
        self._rounds = [record for record in batch if record.todo == "round"]
        if recheck:
            synced += self._recheck(batch)
        marked = [record for record in batch if record.todo in self._kinds]
        self._more = len(marked) > _BEFORE_ADMISSION or len(batch) >= _BATCH
        return synced + self._work_through(marked[:_BEFORE_ADMISSION])

    def _recheck(self, batch: list[IssueRecord]) -> list[IssueSnapshot]:
        """Syncs the obstructed issues that GitHub now shows to be free."""
        ctx, synced = self._ctx, []
        obstructed = [record for record in batch if record.todo == "recheck"]
        if len(batch) + len(self._tried) >= _BATCH:  # There may be more than one batch shows.
            obstructed = ISSUES.readable(ctx.store, queries.to_do(ctx.repository.id, ["recheck"], _MOST_RECHECKS))
        due = [record for record in obstructed if not record.why.until or record.why.until <= ctx.now()]
        for start in range(0, len(due), _BATCH):
            by_number = {record.number: record for record in due[start : start + _BATCH]}
            with ctx.isolate_errors():
                for number in ctx.github.unobstructed(list(by_number)):
                    synced += self._sync(by_number[number])
        return synced

    def stored_rounds(self) -> list[IssueRecord]:
        self._rounds = self._batch(["round"])
        return self.due_rounds([])

    def due_rounds(self, synced: list[IssueSnapshot]) -> list[IssueRecord]:
        """Those that have waited longest first. They are read afresh only once the gates are open."""
        latest = {record.number: record for record in (*self._rounds, *(each.record for each in synced))}
        due = [record for record in latest.values() if record.round_is_due(self._ctx.now())]
        return sorted(due, key=lambda record: (record.attempt and record.attempt.follow_up.due_at, record.number))

    def sync_rest(self, considered: Set[int]) -> list[IssueSnapshot]:
        """Asks for another sweep if that puts an issue in the queue which admission has not considered."""
        ctx = self._ctx
        synced: list[IssueSnapshot] = []
        more = self._more or ctx.repository.scan != self._scan_seen
        while more and not ctx.out_of_time and (batch := self._batch(self._kinds)):
            synced += queued(self._work_through(batch)).values()
        if (more and ctx.out_of_time) or queued(synced).keys() - considered:
            ctx.enqueue("sweep")
        return synced

    def _batch(self, kinds: list[str]) -> list[IssueRecord]:
        found = ISSUES.readable(self._ctx.store, queries.to_do(self._ctx.repository.id, kinds, _BATCH + self._failed))
        return [record for record in found if record.number not in self._tried]

    def _work_through(self, records: list[IssueRecord]) -> list[IssueSnapshot]:
        synced = []
        for record in records:
            if self._ctx.out_of_time:
                self._more = True
            elif record.todo == "look":
                synced += self._sync(record)
            elif "route" in self._kinds:
                with self._ctx.isolate_errors():
                    synced += self._route(record)
        return synced

    def _sync(self, record: IssueRecord) -> list[IssueSnapshot]:
        self._tried.add(record.number)
        marked = self._prefetched.pop(record.number, None)
        synced = try_sync(self._ctx, marked or record, prefetched=marked is not None)
        self._failed += not synced
        return synced

    def _route(self, record: IssueRecord) -> list[IssueSnapshot]:
        ctx = self._ctx
        self._tried.add(record.number)
        ctx.lease.hold()
        if not self.ration.take_issue():
            self._kinds = ["look"]
            ctx.emit(
                "deferred", "More issues wait for their routing labels, which are rationed to spare GitHub's quota."
            )
            ctx.enqueue("sweep", at=self.ration.renewed_at)
            return []
        writes_before = ctx.writer.count
        synced = self._sync(record)
        self.ration.settle_issue(ctx.writer.count - writes_before)
        return synced
