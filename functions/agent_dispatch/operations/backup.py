"""The whole store, to and from a backup or another store. Nothing holds it in memory."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from itertools import islice
from tempfile import TemporaryFile
from typing import IO, Any

from agent_dispatch.base.errors import ConfigError, DispatchError
from agent_dispatch.base.settings import Settings
from agent_dispatch.core.attempt.record import LaneRef
from agent_dispatch.core.issue.on_restore import revive_issue, revive_repository
from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.lane.record import AccountRecord
from agent_dispatch.core.model.control_records import Action, Pause, PolicyRecord
from agent_dispatch.core.model.repository_record import RepositoryRecord
from agent_dispatch.operations import archive, backup_targets
from agent_dispatch.operations.archive import CARRIED, Line, Row
from agent_dispatch.store.migrations import rewriting
from agent_dispatch.store.migrations.migrating_store import MigratingStore
from agent_dispatch.store.opening import open_unmigrated
from agent_dispatch.store.port import Query, Reader, Store, Transaction
from agent_dispatch.store.tables import (
    ACCOUNTS,
    ACTIONS,
    PAUSES,
    POLICIES,
    SESSION_SCANS,
    Table,
    is_retired,
    read_pauses,
)

#: Wraps rows in a progress bar, given what is being done and how many there are, if that is known.
Track = Callable[[Iterable[Any], str, int | None], Iterable[Any]]
#: Keeps a commit well inside Firestore's 10 MiB.
_BATCH = 200
#: What a restore replaces. The other collections hold operators' decisions, which may be newer than the backup.
_WORK = [name for name in CARRIED if name not in (PAUSES.name, POLICIES.name, ACCOUNTS.name, ACTIONS.name)]
#: Where a pause of everything waits while the restore's own takes its place.
_SET_ASIDE = "all:after-restore"


def _is_unfinished(reader: Reader) -> bool:
    return any(pause.restoring for pause in read_pauses(reader, None))


def require_whole(store: Store) -> None:
    if _is_unfinished(store):
        raise ConfigError("The store holds part of a restore. Run `agent-dispatch restore` again to finish it.")


def _is_empty(reader: Reader, collections: Iterable[str] = CARRIED) -> bool:
    return not any(reader.query(Query(name, limit=1)) for name in collections)


def _require_room(reader: Reader, replacing: bool) -> None:
    if not replacing and not _is_empty(reader, _WORK) and not _is_unfinished(reader):
        raise ConfigError(
            "The store to be filled is not empty, so nothing was written. Name a new SQLite file or Firestore "
            "database; `restore` fills the one in AGENT_DISPATCH_STORE. To take this one back to the backup, use "
            "`restore --replace`, which keeps its pauses and retired lanes."
        )


@dataclass(frozen=True)
class Mover:
    settings: Settings
    now: Callable[[], datetime]
    by: str
    #: The lanes on which an issue may have been started since a backup.
    lanes: Callable[[], list[LaneRef]]
    track: Track

    def backup(self, store_url: str, destination: str) -> Counter[str]:
        """Returns the number of records in each collection."""
        if backup_targets.is_store(destination):
            return self.restore(destination, store_url)
        with _local_files(), backup_targets.writing(destination, self.settings) as file:
            return self._dump(store_url, file)

    def restore(self, store_url: str, source: str, *, replacing: bool = False) -> Counter[str]:
        """The source is checked to its end before the store is touched."""
        lanes = self.lanes()
        _require_room(self._migrating(open_unmigrated(store_url, read_only=True)), replacing)
        with _local_files(), self._opened(source) as file:
            checked = self.track(archive.read(file, source, self.now()), "Checking", None)
            counts = Counter(row.line.table.name for row in checked)
            file.seek(0)
            rows = self.track(archive.read(file, source, self.now()), "Restoring", counts.total())
            outcome = f"Restored {counts.total()} records from {source}."
            self._fill(open_unmigrated(store_url), rows, lanes, outcome, replacing)
        return counts

    def _migrating(self, store: Store) -> Store:
        return MigratingStore(store, self.now)

    @contextmanager
    def _opened(self, source: str) -> Iterator[IO[bytes]]:
        if not backup_targets.is_store(source):
            with backup_targets.reading(source, self.settings) as file:
                yield file
            return
        with TemporaryFile() as file:
            self._dump(source, file)
            file.seek(0)
            yield file

    def _dump(self, store_url: str, file: IO[bytes]) -> Counter[str]:
        # A mistyped address names an empty store, and a backup of that would replace a good one.
        if _is_empty(open_unmigrated(store_url, read_only=True)):
            raise ConfigError(f"The store {store_url} is empty, so there is nothing to copy. Check its address.")
        store, counts = open_unmigrated(store_url), Counter[str]()
        require_whole(self._migrating(store))

        def lines() -> Iterator[Line]:
            for table in CARRIED.values():
                for line in _lines_of(store, table, totals[table.name], self.now()):
                    counts[table.name] += 1
                    yield line

        totals = Counter({name: store.count(Query(name)) for name in CARRIED})
        archive.write(file, self.track(lines(), "Reading", totals.total()), self.now())
        return counts

    def _fill(self, base: Store, rows: Iterable[Row], lanes: list[LaneRef], outcome: str, replacing: bool) -> None:
        now, store = self.now(), self._migrating(base)
        mark = Pause("all", "everything", self.by, now, "a restore is unfinished", restoring=True)

        def begin(transaction: Transaction) -> None:
            _require_room(transaction, replacing)
            if (standing := PAUSES.get(transaction, mark.scope)) and not standing.restoring and standing.holds(now):
                PAUSES.put(transaction, replace(standing, scope=_SET_ASIDE))
            PAUSES.put(transaction, mark)

        def finish(transaction: Transaction) -> None:
            if standing := PAUSES.get(transaction, _SET_ASIDE):
                PAUSES.delete(transaction, standing)
                PAUSES.put(transaction, replace(standing, scope=mark.scope))
            else:
                PAUSES.put(transaction, paused[0]) if paused else PAUSES.delete(transaction, mark)
            done = Action(f"{now:%Y%m%dT%H%M%S}-restore", now, self.by, "restore", "store", outcome, "typed")
            ACTIONS.put(transaction, done)

        store.transaction(begin)
        _clear(store, mark)
        paused: list[Pause] = []  # The backup's own pause of everything takes the mark's place at the end.
        standing = {pause.scope for pause in read_pauses(store, now)} - {mark.scope}
        remaining = (row for row in rows if not _is_overruled(row.record, store, standing))
        while batch := list(islice(remaining, _BATCH)):
            paused += (record for _, record in batch if isinstance(record, Pause) and record.scope == mark.scope)
            kept = [row for row in batch if row.line.table is not SESSION_SCANS and row.record not in paused]
            revived = [Row(line, _revived(record, lanes, now)) for line, record in kept]
            _while_marked(store, mark, partial(_put, revived))
        rewriting.rewrite(base, now)
        _while_marked(store, mark, finish)


def _lines_of(store: Store, table: Table[Any], total: int, now: datetime) -> Iterator[Line]:
    """A scan gives no keys, so the collection is read a second time if any of it cannot be read."""
    readable = 0
    for document in store.scan(table.name):
        if archive.record_in(line := Line(table, document), now):
            readable += 1
            yield line
    if readable < total:
        keyed = (Line(table, document, key) for key, document in store.query(Query(table.name)).items())
        yield from (line for line in keyed if archive.record_in(line, now) is None)


def _is_overruled(record: Any, store: Store, paused: set[str]) -> bool:
    if isinstance(record, AccountRecord):
        return is_retired(store, record.account)
    if isinstance(record, PolicyRecord):
        return not _is_empty(store, [POLICIES.name])
    return isinstance(record, Pause) and record.scope in paused


def _revived(record: Any, lanes: list[LaneRef], now: datetime) -> Any:
    if isinstance(record, IssueRecord):
        return revive_issue(record, lanes, now)
    return revive_repository(record, now) if isinstance(record, RepositoryRecord) else record


def _put(rows: list[Row], transaction: Transaction) -> None:
    for (table, document, key), record in rows:
        if record is None:
            transaction.put(table.name, key or "", document)
        elif rewriting.needs_its_neighbours(table, document):
            transaction.put(table.name, table.key_of(record), document)
        else:
            table.put(transaction, record)


def _delete(collection: str, keys: list[str], transaction: Transaction) -> None:
    for key in keys:
        transaction.delete(collection, key)


def _clear(store: Store, mark: Pause) -> None:
    """Takes out all but the pauses, the retired lanes and the history of what people asked for."""
    for name in _WORK:
        while keys := list(store.query(Query(name, limit=_BATCH))):
            _while_marked(store, mark, partial(_delete, name, keys))
    if keys := [ACCOUNTS.key_of(account) for account in ACCOUNTS.scan(store) if not account.retired]:
        _while_marked(store, mark, partial(_delete, ACCOUNTS.name, keys))


def _while_marked(store: Store, mark: Pause, work: Callable[[Transaction], None]) -> None:
    def guarded(transaction: Transaction) -> None:
        if PAUSES.get(transaction, mark.scope) != mark:
            raise DispatchError("Another restore has taken this store over, so this one stops.")
        work(transaction)

    store.transaction(guarded)


@contextmanager
def _local_files() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DispatchError(f"A file failed ({error.strerror}). Check the disk, and run the command again.") from None
