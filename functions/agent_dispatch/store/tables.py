"""The collections: how each record is keyed, written as a document and read back."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any, Generic, TypeVar, get_args
from urllib.parse import quote, unquote

from pydantic import TypeAdapter, ValidationError

from agent_dispatch.base.errors import Busy, ServiceError
from agent_dispatch.core.issue.record import IssueRecord, Todo
from agent_dispatch.core.issue.watch import watch_of
from agent_dispatch.core.lane.record import AccountRecord, LaneQueueEntry, SessionRecord, SessionScan
from agent_dispatch.core.model.control_records import (
    Action,
    AttemptRecord,
    Lease,
    Notification,
    Pause,
    PolicyRecord,
    WriteBudget,
)
from agent_dispatch.core.model.repository_record import RepositoryRecord
from agent_dispatch.core.model.stored import Stored
from agent_dispatch.core.monitoring.record import Heartbeat
from agent_dispatch.core.spend.record import SpendRecord, month_of
from agent_dispatch.store import unknown_fields
from agent_dispatch.store.damage import DAMAGED
from agent_dispatch.store.port import Document, Query, Reader, Store, Transaction

FORMAT = 2
#: Firestore deletes history after this. Nothing that keeps an issue from starting twice has an expiry.
HISTORY_KEPT = timedelta(days=400)

#: The id of the one heartbeat.
DISPATCHER = "dispatcher"

_MOST_TRIES = 20

R = TypeVar("R", bound=Stored)


class Unreadable(ServiceError):
    """One document. It is not absent: what it governs starts nothing, and it is never overwritten."""

    permanent = True

    def __init__(self, collection: str, name: str, document: Document, trouble: str) -> None:
        super().__init__(f"The stored document {collection}/{name} {trouble}")
        self.collection, self.name, self.document = collection, name, document


def key(*parts: object) -> str:
    """A readable document id. Firestore allows no slash in one."""
    return "~".join(quote(str(part), safe=":") for part in parts if part is not None)


class Table(Generic[R]):
    def __init__(
        self,
        name: str,
        kind: type[R],
        identity: Callable[[R], tuple[object, ...]],
        derived: Callable[[R], Document] = lambda record: {},
    ) -> None:
        self.name = name
        self._adapter = TypeAdapter(kind)
        self._identity = identity
        self._derived = derived

    def key_of(self, record: R) -> str:
        return key(*self._identity(record))

    def encode(self, record: R) -> Document:
        """Derived fields are for queries and for people. They are written with the record, so they cannot drift."""
        document = {"format": FORMAT, **self._adapter.dump_python(record), **self._derived(record)}
        return unknown_fields.restore(document, record.unknown_fields)

    def decode(self, document: Document, name: str = "") -> R:
        version = document.get("format")
        if version == DAMAGED:
            fix = "Mend it by hand, or go back to a backup with `agent-dispatch restore --replace`."
            raise Unreadable(self.name, name, document, f"is damaged, and is no longer JSON. {fix}")
        if version in range(1, FORMAT):
            raise Unreadable(self.name, name, document, "has a damaged field, so it was not migrated. Mend it by hand.")
        if version != FORMAT:
            trouble = f"has store format {version!r:.20}, and this release reads {FORMAT}. Upgrade agent-dispatch."
            raise Unreadable(self.name, name, document, trouble)
        try:
            record = self._adapter.validate_python(document | {"unknown": ()})
        except ValidationError as error:
            field = ".".join(map(str, error.errors()[0]["loc"]))
            raise Unreadable(self.name, name, document, f"has a damaged field, {field}. Mend it by hand.") from None
        unknown = tuple(unknown_fields.find(document, self.encode(record)))
        return replace(record, unknown=unknown) if unknown else record

    def decode_valid(self, documents: Mapping[str, Document]) -> tuple[list[R], list[Unreadable]]:
        records, set_aside = [], []
        for name, document in documents.items():
            try:
                records.append(self.decode(document, name))
            except Unreadable as error:
                set_aside.append(error)
        return records, set_aside

    def get(self, reader: Reader, *identity: object) -> R | None:
        return next(iter(self.get_all(reader, [identity])), None)

    def documents(self, reader: Reader, identities: Sequence[tuple[object, ...]]) -> dict[str, Document]:
        return reader.get(self.name, [key(*identity) for identity in identities]) if identities else {}

    def get_all(self, reader: Reader, identities: Sequence[tuple[object, ...]]) -> list[R]:
        return [self.decode(document, name) for name, document in self.documents(reader, identities).items()]

    def find(self, reader: Reader, query: Query) -> list[R]:
        """Like `get`, it raises `Unreadable`. Use it where a record that was left out could allow a start."""
        return [self.decode(document, name) for name, document in reader.query(query).items()]

    def readable(self, reader: Reader, query: Query) -> list[R]:
        """Passes over what cannot be read, which does not count towards the query's limit."""
        spare = 0
        while True:
            records, set_aside = self.decode_valid(
                reader.query(replace(query, limit=query.limit and query.limit + spare))
            )
            if query.limit is None or len(set_aside) <= spare:
                return records[: query.limit]
            spare = len(set_aside)

    def scan(self, store: Store) -> Iterator[R]:
        """All that can be read."""
        for document in store.scan(self.name):
            yield from self.decode_valid({"": document})[0]

    def put(self, transaction: Transaction, record: R) -> None:
        transaction.put(self.name, self.key_of(record), self.encode(record))

    def merge(self, transaction: Transaction, record: R) -> None:
        """For a copy that is written without being read. Top-level fields that this release does not know stay."""
        transaction.merge(self.name, self.key_of(record), self.encode(record))

    def delete(self, transaction: Transaction, record: R) -> None:
        transaction.delete(self.name, self.key_of(record))

    def save(self, store: Store, *records: R) -> None:
        """Writes records that depend on nothing stored."""

        def work(transaction: Transaction) -> None:
            for record in records:
                self.put(transaction, record)

        if records:
            store.transaction(work)

    def patch(self, store: Store, record: R, field: str) -> bool:
        """Writes one field of a stored record without a read. No derived field may depend on it."""
        return store.patch(self.name, self.key_of(record), {field: self.encode(record)[field]})

    def update(self, store: Store, default: R, change: Callable[[R], R]) -> R:
        """Applies `change` to the stored record with the key of `default`, and writes only a difference.

        It takes no lock, since runs without the lease come here too. A try fails only when another has succeeded.
        """
        tries: list[tuple[R | None, R]] = []

        def changed(document: Document | None) -> Document | None:
            stored = None if document is None else self.decode(document, self.key_of(default))
            tries.append((stored, after := change(stored or default)))
            return None if after == stored else self.encode(after)

        while len(tries) < _MOST_TRIES:
            if store.swap(self.name, self.key_of(default), changed) or tries[-1][0] == tries[-1][1]:
                return tries[-1][1]
        raise Busy(f"Other runs keep changing a document in {self.name}.")


def _about_issue(record: IssueRecord) -> Document:
    return {
        "state": record.attempt.state.shown if record.attempt else "waiting",
        "reason": record.why.reason,
        "message": record.why.message,
        "link": f"https://github.com/{record.repository}/issues/{record.number}",
        "holds_review": record.holds_review,
        "holds_lane": record.holds_lane,
        "watch": watch_of(record),
        "opened_at": record.grounds.opened_at,
        "queued_at": record.grounds.queued_at,
        "text_digest": record.rivals.text_digest,
        "troubled": bool(
            record.backoffs or (record.attempt and record.attempt.tracking.unreadable_since and record.open)
        ),
        "branch": record.attempt and record.attempt.followed_pull.branch,
        "pull_number": record.attempt and record.attempt.followed_pull.number,
        "outstanding": bool(record.todo or record.queue),
        # The kind and then the rank, in one field: Firestore has refused to order by a field that `in` filters.
        "todo_rank": record.todo and get_args(Todo).index(record.todo) * 2**61 + record.rank,
    }


def _about_attempt(record: AttemptRecord) -> Document:
    return {
        "began_at": record.attempt.began_at,
        # Of its start or its latest round, so that `log` finds an old attempt that was sent back lately.
        "last_started_at": max((entry.started_at for entry in record.spend if entry.started_at), default=None),
        "expire_at": record.attempt.began_at + HISTORY_KEPT,
    }


def _about_spend(record: SpendRecord) -> Document:
    entry, month = record.entry, month_of(record.entry.began_at)
    is_priced_start = entry.round is None and entry.amount and not entry.is_at_work
    return {
        "account": entry.lane.account,
        "began_at": entry.began_at,
        "started_at": entry.started_at,
        "is_round": entry.round is not None,
        "charged_at": entry.charges[-1].at if entry.charges else None,
        "at_work_since": entry.at_work_since,
        # The month in which it began, if it ended with no cost reported.
        "unpriced_in": month if entry.ended_unpriced else None,
        # The month of its latest charge, if it began in an earlier one.
        "carried_into": entry.charged_month if entry.charged_month > month else None,
        # Set on a start once it has a final cost. The latest has the lowest, since queries only ascend.
        "priced_rank": -entry.began_at.timestamp() if is_priced_start else None,
        "expire_at": entry.began_at + HISTORY_KEPT,
    }


REPOSITORIES = Table("repositories", RepositoryRecord, lambda r: (r.id,))
ISSUES = Table("issues", IssueRecord, lambda r: (r.repository_id, r.number), _about_issue)
ACCOUNTS = Table("accounts", AccountRecord, lambda r: (r.account,))
SESSIONS = Table("sessions", SessionRecord, lambda r: (r.account, r.id))
SESSION_SCANS = Table("session_scans", SessionScan, lambda r: (r.account, r.repository_id))
TURNS = Table("turns", LaneQueueEntry, lambda r: (r.account, r.repository_id))
PAUSES = Table("pauses", Pause, lambda r: (r.scope,))
POLICIES = Table("policies", PolicyRecord, lambda r: ("current",))
BUDGETS = Table("budgets", WriteBudget, lambda r: ("github",))
LEASES = Table("leases", Lease, lambda r: (r.repository_id,))
HEARTBEATS = Table("heartbeats", Heartbeat, lambda r: (DISPATCHER,))
NOTIFICATIONS = Table("notifications", Notification, lambda r: (r.id,))
ATTEMPTS = Table("attempts", AttemptRecord, lambda r: (r.repository_id, r.number, r.attempt.id), _about_attempt)
SPEND = Table(
    "spend", SpendRecord, lambda r: (r.repository_id, r.number, r.entry.attempt_id, r.entry.round), _about_spend
)
ACTIONS = Table("actions", Action, lambda r: (r.id,), lambda r: {"expire_at": r.at + HISTORY_KEPT})

TABLES: tuple[Table[Any], ...] = (
    REPOSITORIES,
    ISSUES,
    ACCOUNTS,
    SESSIONS,
    SESSION_SCANS,
    TURNS,
    PAUSES,
    POLICIES,
    BUDGETS,
    LEASES,
    HEARTBEATS,
    NOTIFICATIONS,
    ATTEMPTS,
    # After the attempts, so that a backup made during a migration has each cost in one form or the other.
    SPEND,
    ACTIONS,
)


def is_retired(reader: Reader, account: str) -> bool:
    """One whose record cannot be read is still followed. Its gate is closed all the same."""
    return any(record.retired for record in ACCOUNTS.decode_valid(ACCOUNTS.documents(reader, [(account,)]))[0])


def read_pauses(reader: Reader, now: datetime | None) -> list[Pause]:
    """Those in force, or with None all. A pause that cannot be read still holds what its id names."""
    pauses, set_aside = PAUSES.decode_valid(reader.query(Query(PAUSES.name)))
    pauses = [pause for pause in pauses if now is None or pause.holds(now)]
    long_ago = datetime.fromtimestamp(0, UTC)
    return pauses + [Pause(unquote(x.name), unquote(x.name), "Someone", long_ago, str(x)) for x in set_aside]
