"""The embedded back end: JSON documents in one SQLite table."""

import json
import sqlite3
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from tenacity import Retrying, retry_if_exception_message, stop_after_delay, wait_random

from agent_dispatch.base.errors import StoreError
from agent_dispatch.store.port import Document, Query, T, Transaction

_BUSY_SECONDS = 60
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


class SqliteStore:
    """Safe across threads, and across processes on one machine. Times come back as ISO 8601 text."""

    def __init__(self, path: Path | None, *, prepare: bool = True) -> None:
        self._path = path or ":memory:"
        self._lock = threading.RLock()
        with self._guard():
            if path:
                path.parent.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(self._path, _BUSY_SECONDS, isolation_level=None, check_same_thread=False)
            # Switching a new file to WAL ignores the busy timeout, so processes that start together must retry.
            locked = retry_if_exception_message(match=".*locked")
            retry = Retrying(retry=locked, wait=wait_random(0, 0.1), stop=stop_after_delay(_BUSY_SECONDS), reraise=True)
            if prepare:
                retry(self._prepare)
            # A store that is only read may be as an earlier release left it.
            self._indexes = {name for (name,) in self._db.execute("SELECT name FROM sqlite_master")}

    def _prepare(self) -> None:
        self._db.execute("PRAGMA journal_mode = WAL")
        self._db.execute(
            "CREATE TABLE IF NOT EXISTS documents (collection TEXT, key TEXT, body TEXT, PRIMARY KEY (collection, key))"
        )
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
            raise StoreError(f"The store {self._path} failed: {error}. Check AGENT_DISPATCH_STORE.") from error

    def _rows(self, sql: str, values: Sequence[Any]) -> dict[str, Document]:
        with self._guard():
            return {key: json.loads(body) for key, body in self._db.execute(sql, values)}

    def get(self, collection: str, keys: Sequence[str]) -> dict[str, Document]:
        sql = f"SELECT key, body FROM documents WHERE collection = ? AND key IN ({', '.join('?' * len(keys))})"
        return self._rows(sql, [collection, *keys])

    def query(self, query: Query) -> dict[str, Document]:
        return self._rows(*_select("key, body", query, _source(query, self._indexes)))

    def count(self, query: Query) -> int:
        sql, values = _select("1", query)
        with self._guard():
            return int(self._db.execute(f"SELECT count(*) FROM ({sql})", values).fetchone()[0])

    def sum(self, query: Query) -> float:
        sql, values = _select(f"{_field(query.summed)} AS n", query)
        with self._guard():
            total = self._db.execute(f"SELECT total(n) FROM ({sql}) WHERE typeof(n) IN ('integer', 'real')", values)
            return float(total.fetchone()[0])

    def put(self, collection: str, key: str, document: Document) -> None:
        body = json.dumps(document, default=sortable)
        self._db.execute("INSERT OR REPLACE INTO documents VALUES (?, ?, ?)", (collection, key, body))

    def merge(self, collection: str, key: str, document: Document) -> None:
        self.put(collection, key, self.get(collection, [key]).get(key, {}) | document)

    def delete(self, collection: str, key: str) -> None:
        self._db.execute("DELETE FROM documents WHERE collection = ? AND key = ?", (collection, key))

    def transaction(self, work: Callable[[Transaction], T]) -> T:
        with self._guard(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            return work(self)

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
        sql, after = "SELECT key, body FROM documents WHERE collection = ? AND key > ? ORDER BY key LIMIT 500", ""
        while page := self._rows(sql, [collection, after]):
            yield from page.values()
            after = next(reversed(page))

    def close(self) -> None:
        self._db.close()
