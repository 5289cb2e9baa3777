"""The embedded back end: JSON documents in one SQLite table."""

import json
import sqlite3
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from tenacity import Retrying, retry_if_exception_message, stop_after_delay, wait_random

from agent_dispatch.base.errors import StoreError
from agent_dispatch.base.files import close_to_others, make_private_folder
from agent_dispatch.store import damage
from agent_dispatch.store.port import Document, Query, T, Transaction

_BUSY_SECONDS = 60
#: A damaged text need not even be UTF-8.
_BYTES = "CAST(body AS BLOB)"
#: One that serves an order ends in `key`, as the order does. SQLite then stops at the limit, and sorts no more.
_INDEXED = (
    ("format",),
    ("served_as",),
    ("repository_id", "queue", "rank", "key"),
    ("repository_id", "todo", "todo_rank", "key"),
    ("outstanding", "repository_id"),
    ("watch", "repository_id", "number", "key"),
    ("watch", "repository_id", "key"),
    ("repository_id", "holds_review"),
    ("repository_id", "branch"),
    ("repository_id", "pull_number"),
    ("holds_lane",),
    ("account", "live"),
    ("account", "started_at"),
    ("account", "charged_at"),
    ("account", "began_at"),
    ("account", "at_work_since"),
    ("account", "priced_rank"),
    ("account", "unpriced_in"),
    ("carried_into",),
    ("repository_id", "began_at"),
    ("repository_id", "started_at"),
    ("subject",),
    ("attempt_id",),
    ("account", "since", "key"),
)
#: Of the first release.
_SUPERSEDED = (
    "by_repository_id_queue_rank",
    "by_repository_id_todo_todo_rank",
    "by_repository_id_outstanding",
    "by_watch_repository_id_number",
    "by_account_since",
)


def _field(name: str) -> str:
    return f"json_extract(body, '$.{name}')"


def _index_name(fields: Sequence[str]) -> str:
    return f"by_{'_'.join(fields)}"


def _source(query: Query, present: Collection[str]) -> str:
    """Left to itself, SQLite prefers any index with the right order, and reads through a repository's every issue."""
    named = (*(name for name, _, _ in query.where), *query.order_by, "key")
    fitting = (x for x in _INDEXED if query.order_by and set(x) == set(named) and _index_name(x) in present)
    return next((f"documents INDEXED BY {_index_name(x)}" for x in fitting), "documents")


def sortable(value: Any) -> Any:
    # A fixed width makes times sort as text.
    return value.astimezone(UTC).isoformat(timespec="microseconds") if isinstance(value, datetime) else value


def _select(columns: str, query: Query, source: str = "documents") -> tuple[str, list[Any]]:
    sql, values = f"SELECT {columns} FROM {source} WHERE collection = ?", [query.collection]
    for name, operator, value in query.where:
        operands = list(value) if operator == "in" else [value]
        sql += f" AND {_field(name)} {operator} ({', '.join('?' * len(operands))})"
        values += map(sortable, operands)
    if query.order_by:
        sql += f" ORDER BY {', '.join(map(_field, query.order_by))}, key"
    return sql + (f" LIMIT {query.limit:d}" if query.limit is not None else ""), values


def _make_private(path: Path) -> None:
    """SQLite gives a new journal the rights of its database."""
    make_private_folder(path.parent)
    with suppress(FileExistsError):
        path.touch(0o600, exist_ok=False)
    real = path.resolve()
    if real.is_file():
        for ending in ("", "-wal", "-shm"):
            close_to_others(real.with_name(real.name + ending))


class _Malformed(StoreError):
    """A document is not JSON, or an index no longer agrees with it."""


class SqliteStore:
    """Safe across threads, and across processes on one machine. Times come back as ISO 8601 text."""

    def __init__(self, path: Path | None, *, prepare: bool = True) -> None:
        self._path = path or ":memory:"
        self._lock = threading.RLock()
        self._writable = prepare
        with self._guard():
            if path and prepare:
                _make_private(path)
            self._db = sqlite3.connect(self._path, _BUSY_SECONDS, isolation_level=None, check_same_thread=False)
            self._db.create_function("is_damaged", 1, lambda body: damage.parsed(body) is None)
            self._db.create_function("stand_in", 1, lambda body: json.dumps(damage.stand_in(body)))
            # Switching a new file to WAL ignores the busy timeout, so processes that start together must retry.
            locked = retry_if_exception_message(match=".*locked")
            retry = Retrying(retry=locked, wait=wait_random(0, 0.1), stop=stop_after_delay(_BUSY_SECONDS), reraise=True)
            if prepare:
                self._despite_damage(lambda: retry(self._prepare))
            # A store that is only read may be as an earlier release left it.
            self._indexes = {name for (name,) in self._db.execute("SELECT name FROM sqlite_master")}

    def _prepare(self) -> None:
        self._db.execute("PRAGMA journal_mode = WAL")
        self._db.execute(
            "CREATE TABLE IF NOT EXISTS documents (collection TEXT, key TEXT, body TEXT, PRIMARY KEY (collection, key))"
        )
        self._create_indexes()

    def _create_indexes(self) -> None:
        for names in _INDEXED:
            columns = ", ".join(name if name == "key" else _field(name) for name in names)
            self._db.execute(f"CREATE INDEX IF NOT EXISTS {_index_name(names)} ON documents (collection, {columns})")
        for name in _SUPERSEDED:
            self._db.execute(f"DROP INDEX IF EXISTS {name}")

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except (sqlite3.Error, OSError) as error:
            kind = _Malformed if "malformed" in str(error) else StoreError
            raise kind(f"The store {self._path} failed: {error}. Check AGENT_DISPATCH_STORE.") from error

    def _despite_damage(self, work: Callable[[], T]) -> T:
        """One text that is not JSON fails every statement that looks into it. A transaction is begun again whole."""
        with self._guard():
            try:
                with self._guard():
                    return work()
            except _Malformed:
                if self._db.in_transaction:
                    raise
            if self._writable:
                self._set_damage_aside()
            else:
                self._look_past_damage()
            return work()

    def _set_damage_aside(self) -> None:
        """Nothing can change or delete such a text while an index is computed from it."""
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")
            for name in (*map(_index_name, _INDEXED), *_SUPERSEDED):
                self._db.execute(f"DROP INDEX IF EXISTS {name}")
            self._db.execute(f"UPDATE documents SET body = stand_in({_BYTES}) WHERE is_damaged({_BYTES})")
            self._create_indexes()

    def _look_past_damage(self) -> None:
        """For this connection alone, a view takes the table's name."""
        body = f"CASE WHEN is_damaged({_BYTES}) THEN stand_in({_BYTES}) ELSE body END AS body"
        self._db.execute(
            f"CREATE TEMP VIEW IF NOT EXISTS documents AS SELECT collection, key, {body} FROM main.documents"
        )
        self._indexes = set()

    def _read(self, sql: str, values: Sequence[Any]) -> dict[str, Document]:
        documents = {}
        for key, body in self._db.execute(sql, values).fetchall():
            if (document := damage.parsed(body)) is None:
                raise sqlite3.DataError(f"the document {key} is malformed")
            documents[key] = document
        return documents

    def _rows(self, sql: str, values: Sequence[Any]) -> dict[str, Document]:
        return self._despite_damage(lambda: self._read(sql, values))

    def _number(self, sql: str, values: Sequence[Any]) -> float:
        return float(self._despite_damage(lambda: self._db.execute(sql, values).fetchone()[0]))

    def get(self, collection: str, keys: Sequence[str]) -> dict[str, Document]:
        sql = f"SELECT key, {_BYTES} FROM documents WHERE collection = ? AND key IN ({', '.join('?' * len(keys))})"
        return self._rows(sql, [collection, *keys])

    def query(self, query: Query) -> dict[str, Document]:
        return self._despite_damage(
            lambda: self._read(*_select(f"key, {_BYTES}", query, _source(query, self._indexes)))
        )

    def count(self, query: Query) -> int:
        sql, values = _select("1", query)
        return int(self._number(f"SELECT count(*) FROM ({sql})", values))

    def sum(self, query: Query) -> float:
        sql, values = _select(f"{_field(query.summed)} AS n", query)
        return self._number(f"SELECT total(n) FROM ({sql}) WHERE typeof(n) IN ('integer', 'real')", values)

    def put(self, collection: str, key: str, document: Document) -> None:
        body = json.dumps(document, default=sortable)
        self._db.execute("INSERT OR REPLACE INTO documents VALUES (?, ?, ?)", (collection, key, body))

    def merge(self, collection: str, key: str, document: Document) -> None:
        self.put(collection, key, self.get(collection, [key]).get(key, {}) | document)

    def delete(self, collection: str, key: str) -> None:
        self._db.execute("DELETE FROM documents WHERE collection = ? AND key = ?", (collection, key))

    def transaction(self, work: Callable[[Transaction], T]) -> T:
        def run() -> T:
            with self._db:
                self._db.execute("BEGIN IMMEDIATE")
                return work(self)

        return self._despite_damage(run)

    def swap(self, collection: str, key: str, change: Callable[[Document | None], Document | None]) -> bool:
        def work(transaction: Transaction) -> bool:
            document = change(transaction.get(collection, [key]).get(key))
            if document is not None:
                transaction.put(collection, key, document)
            return document is not None

        return self.transaction(work)

    def insert(self, collection: str, key: str, document: Document) -> bool:
        return self.swap(collection, key, lambda held: document if held is None else None)

    def patch(self, collection: str, key: str, fields: Document) -> bool:
        return self.swap(collection, key, lambda held: None if held is None else held | fields)

    def scan(self, collection: str) -> Iterator[Document]:
        sql, after = f"SELECT key, {_BYTES} FROM documents WHERE collection = ? AND key > ? ORDER BY key LIMIT 500", ""
        while page := self._rows(sql, [collection, after]):
            yield from page.values()
            after = next(reversed(page))

    def close(self) -> None:
        self._db.close()
