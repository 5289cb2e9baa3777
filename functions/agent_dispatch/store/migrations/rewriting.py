"""Rewrites the documents of format 1 that cannot wait until their next change.

An older release may still be running. It never overwrites an issue, a repository or an account of format 2, because it
reads each in the transaction that writes it. That is the fence:

1. Accounts and repositories go first. Every reservation reads both, so from then on the older release starts nothing.
   It would otherwise check its budgets against documents that no longer hold the figures.
2. An attempt's history is rewritten in one transaction with its issue and its entries in the ledger. The older release
   writes the first two together, so either its write comes first and is converted, or it finds format 2 and stops, as
   if it had been killed. An entry's key follows from its attempt, so converting twice counts nothing twice.

What is left to do is whatever still has format 1. No progress is recorded, so a kill loses none.
"""

from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from functools import partial
from typing import Any

from agent_dispatch.core.spend.record import SpendRecord
from agent_dispatch.store import queries
from agent_dispatch.store.migrations import format1
from agent_dispatch.store.port import Document, Reader, Store, Transaction
from agent_dispatch.store.tables import ACCOUNTS, ATTEMPTS, ISSUES, REPOSITORIES, SPEND, Table, key

#: Documents in one transaction, which holds their locks meanwhile.
BATCH = 50


def has_history_to_rewrite(reader: Reader) -> bool:
    """History goes last, so an interrupted migration shows here."""
    return bool(reader.query(queries.in_format(ATTEMPTS.name, format1.OLD_FORMAT, 1)))


def needs_its_neighbours(table: Table[Any], document: Document) -> bool:
    """A restore cannot convert it alone. It writes it as it is, and calls `rewrite` at the end."""
    return table is ATTEMPTS and format1.is_old(document)


def rewrite(store: Store, now: datetime, issues: Iterable[str] = ()) -> None:
    """`issues` are the keys of any that were seen to need it, since an attempt may have outlived its history."""
    for table in (ACCOUNTS, REPOSITORIES):
        _in_batches(store, table, partial(_rewrite_plainly, table, now))
    _in_batches(store, ATTEMPTS, partial(_rewrite_attempts, now, []))
    for name in issues:
        store.transaction(partial(_rewrite_attempts, now, [name], []))


def _in_batches(store: Store, table: Table[Any], work: Callable[[list[str], Transaction], None]) -> None:
    """A damaged document stays as it is, and the next query reaches past it."""
    tried: dict[str, Document] = {}
    limit = BATCH
    while True:
        found = store.query(queries.in_format(table.name, format1.OLD_FORMAT, limit))
        untried = [name for name, document in found.items() if tried.get(name) != document]
        if untried:
            store.transaction(partial(work, untried))
        elif len(found) < limit:
            return
        tried, limit = found, BATCH + len(found) - len(untried)


def _old(reader: Reader, table: Table[Any], names: Iterable[str]) -> dict[str, Document]:
    found = reader.get(table.name, sorted(set(names)))
    return {name: document for name, document in found.items() if format1.is_old(document)}


def _put_converted(
    transaction: Transaction, table: Table[Any], documents: Mapping[str, Document], now: datetime
) -> None:
    converted = {name: format1.converted(table.name, document, now) for name, document in documents.items()}
    for record in table.decode_valid(converted)[0]:
        table.put(transaction, record)


def _rewrite_plainly(table: Table[Any], now: datetime, names: list[str], transaction: Transaction) -> None:
    _put_converted(transaction, table, _old(transaction, table, names), now)


def _rewrite_attempts(now: datetime, issue_names: list[str], names: list[str], transaction: Transaction) -> None:
    """Each attempt takes its issue along, and each issue its latest attempt."""
    issues = _old(transaction, ISSUES, [*issue_names, *(name.rpartition("~")[0] for name in names)])
    attempts = _old(transaction, ATTEMPTS, [*names, *_latest_attempts(issues)])
    made_up = {name: document for name, document in attempts.items() if format1.is_made_up(document)}
    real = {name: document for name, document in attempts.items() if name not in made_up}
    rounds, ledger = _ledger_of(made_up), _ledger_of(real)
    entered = transaction.get(SPEND.name, list(rounds))

    _put_converted(transaction, ISSUES, issues, now)
    _put_converted(transaction, ATTEMPTS, real, now)
    for name in made_up:
        transaction.delete(ATTEMPTS.name, name)
    # The real attempt knows what a round cost, so its entry wins in whichever batch it comes.
    for record in ({name: each for name, each in rounds.items() if name not in entered} | ledger).values():
        SPEND.put(transaction, record)


def _ledger_of(attempts: Mapping[str, Document]) -> dict[str, SpendRecord]:
    return {SPEND.key_of(record): record for document in attempts.values() for record in format1.ledger_of(document)}


def _latest_attempts(issues: Mapping[str, Document]) -> list[str]:
    attempts = {name: issue.get("attempt") for name, issue in issues.items()}
    return [f"{name}~{key(attempt.get('id'))}" for name, attempt in attempts.items() if isinstance(attempt, dict)]
