"""A store that keeps its writes in memory and leaves the one beneath it alone. Dry runs use it."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace

from agent_dispatch.store.port import Document, Query, Store, T, Transaction
from agent_dispatch.store.sqlite import SqliteStore, sortable
from agent_dispatch.store.tables import LEASES


class OverlayStore:
    def __init__(self, base: Store) -> None:
        self._base = base
        self._written = SqliteStore(None)
        self._hidden: defaultdict[str, set[str]] = defaultdict(set)

    def get(self, collection: str, keys: Sequence[str]) -> dict[str, Document]:
        if collection == LEASES.name:  # Those beneath guard writes that this store never makes.
            return self._written.get(collection, keys)
        untouched = [key for key in keys if key not in self._hidden[collection]]
        return self._base.get(collection, untouched) | self._written.get(collection, keys)

    def query(self, query: Query) -> dict[str, Document]:
        hidden = self._hidden[query.collection]
        wider = query if query.limit is None else replace(query, limit=query.limit + len(hidden))
        found = {key: document for key, document in self._base.query(wider).items() if key not in hidden}
        found |= self._written.query(query)
        # One back end gives times as text and the other as times.
        keys = sorted(found, key=lambda key: [*(sortable(found[key][name]) for name in query.order_by), key])
        return {key: found[key] for key in keys[: query.limit]}

    def count(self, query: Query) -> int:
        return len(self.query(query)) if self._hidden[query.collection] else self._base.count(query)

    def sum(self, query: Query) -> float:
        replaced = SqliteStore(None)
        for key, document in self._base.get(query.collection, sorted(self._hidden[query.collection])).items():
            replaced.put(query.collection, key, document)
        with closing(replaced):
            return self._base.sum(query) - replaced.sum(query) + self._written.sum(query)

    def transaction(self, work: Callable[[Transaction], T]) -> T:
        def atomically(written: Transaction) -> T:
            touched: list[tuple[str, str]] = []
            result = work(_Transaction(self, written, touched))
            for collection, key in touched:
                self._hidden[collection].add(key)
            return result

        return self._written.transaction(atomically)

    def swap(self, collection: str, key: str, change: Callable[[Document | None], Document | None]) -> bool:
        document = change(self.get(collection, [key]).get(key))
        if document is not None:
            self.transaction(lambda transaction: transaction.put(collection, key, document))
        return document is not None

    def insert(self, collection: str, key: str, document: Document) -> bool:
        return self.swap(collection, key, lambda held: document if held is None else None)

    def patch(self, collection: str, key: str, fields: Document) -> bool:
        return self.swap(collection, key, lambda held: None if held is None else held | fields)

    def scan(self, collection: str) -> Iterator[Document]:
        return iter(self.query(Query(collection)).values())


class _Transaction:
    def __init__(self, store: OverlayStore, written: Transaction, touched: list[tuple[str, str]]) -> None:
        self.get, self.query, self.count, self.sum = store.get, store.query, store.count, store.sum
        self._written = written
        self._touched = touched

    def put(self, collection: str, key: str, document: Document) -> None:
        self._written.put(collection, key, document)
        self._touched.append((collection, key))

    def merge(self, collection: str, key: str, document: Document) -> None:
        self.put(collection, key, self.get(collection, [key]).get(key, {}) | document)

    def delete(self, collection: str, key: str) -> None:
        self._written.delete(collection, key)
        self._touched.append((collection, key))
