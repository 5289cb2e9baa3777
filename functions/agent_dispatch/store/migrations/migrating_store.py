"""A store that shows only format 2, whatever lies beneath it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime

from agent_dispatch.store.migrations import format1, rewriting
from agent_dispatch.store.port import Document, Query, Reader, Store, T, Transaction
from agent_dispatch.store.tables import ATTEMPTS, ISSUES, SPEND

Documents = dict[str, Document]


class _NotRewritten(Exception):
    """A read met documents that must be rewritten before anything is decided on them."""

    def __init__(self, collection: str, documents: Documents) -> None:
        self.collection, self.documents = collection, documents


class MigratingStore:
    """It migrates when it meets format 1, which an older release that is still running may write at any time.

    Over a store that forgets its writes, the migration happens in memory. Where there is nothing to migrate, it costs
    a process one read.
    """

    def __init__(self, base: Store, now: Callable[[], datetime]) -> None:
        self._base, self._now = base, now
        self._history_checked = False
        #: By collection and key: documents that a rewriting has been tried on. One that is met again is damaged.
        self._tried: dict[tuple[str, str], Document] = {}

    def get(self, collection: str, keys: Sequence[str]) -> Documents:
        return self._migrated(lambda: self._shown(collection, self._base.get(collection, keys)))

    def query(self, query: Query) -> Documents:
        return self._migrated(lambda: self._shown(query.collection, self._ready_for(query).query(query)))

    def count(self, query: Query) -> int:
        return self._ready_for(query).count(query)

    def sum(self, query: Query) -> float:
        return self._ready_for(query).sum(query)

    def transaction(self, work: Callable[[Transaction], T]) -> T:
        self._check_history()
        return self._migrated(lambda: self._base.transaction(lambda base: work(_Transaction(base, self._shown))))

    def swap(self, collection: str, key: str, change: Callable[[Document | None], Document | None]) -> bool:
        def change_shown(document: Document | None) -> Document | None:
            return change(None if document is None else self._shown(collection, {key: document})[key])

        return self._migrated(lambda: self._base.swap(collection, key, change_shown))

    def insert(self, collection: str, key: str, document: Document) -> bool:
        return self._base.insert(collection, key, document)

    def patch(self, collection: str, key: str, fields: Document) -> bool:
        return self._base.patch(collection, key, fields)

    def scan(self, collection: str) -> Iterator[Document]:
        self._ready_for(Query(collection))
        return (format1.converted(collection, document, self._now()) for document in self._base.scan(collection))

    def _ready_for(self, query: Query) -> Reader:
        """A query on history or the ledger would miss what is not rewritten yet, and so could not meet it."""
        if query.collection in (ATTEMPTS.name, SPEND.name):
            self._check_history()
        return self._base

    def _check_history(self) -> None:
        if not self._history_checked and rewriting.has_history_to_rewrite(self._base):
            rewriting.rewrite(self._base, self._now())
        self._history_checked = True

    def _shown(self, collection: str, documents: Documents) -> Documents:
        if not any(map(format1.is_old, documents.values())):
            return documents
        pressing = {
            name: document
            for name, document in documents.items()
            if format1.must_be_rewritten(collection, document) and self._tried.get((collection, name)) != document
        }
        if pressing:
            raise _NotRewritten(collection, pressing)
        now = self._now()
        return {name: format1.converted(collection, document, now) for name, document in documents.items()}

    def _migrated(self, work: Callable[[], T]) -> T:
        while True:
            try:
                return work()
            except _NotRewritten as met:
                self._rewrite(met.collection, met.documents)

    def _rewrite(self, collection: str, documents: Mapping[str, Document]) -> None:
        rewriting.rewrite(self._base, self._now(), documents if collection == ISSUES.name else ())
        self._history_checked = True
        self._tried.update({(collection, name): document for name, document in documents.items()})


class _Transaction:
    def __init__(self, base: Transaction, shown: Callable[[str, Documents], Documents]) -> None:
        self._base, self._shown = base, shown
        self.count, self.sum = base.count, base.sum
        self.put, self.merge, self.delete = base.put, base.merge, base.delete

    def get(self, collection: str, keys: Sequence[str]) -> Documents:
        return self._shown(collection, self._base.get(collection, keys))

    def query(self, query: Query) -> Documents:
        return self._shown(query.collection, self._base.query(query))
