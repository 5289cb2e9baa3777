"""One document of format 1, as commits 348609d and a20f3a7 wrote it, in format 2."""

from datetime import datetime

from agent_dispatch.core.spend.record import SpendRecord
from agent_dispatch.store.migrations import format1_records, format1_spend
from agent_dispatch.store.port import Document
from agent_dispatch.store.tables import ACCOUNTS, ATTEMPTS, FORMAT, ISSUES, REPOSITORIES, SPEND, Unreadable

OLD_FORMAT = 1
#: What a conversion raises on a document that lacks a field, or holds the wrong kind of value in one.
_DAMAGE = (AttributeError, LookupError, TypeError, ValueError)
_WITH_COSTS = {ISSUES.name: format1_spend.issue, ATTEMPTS.name: format1_spend.past_attempt}


def is_old(document: Document) -> bool:
    return document.get("format") == OLD_FORMAT


def must_be_rewritten(collection: str, document: Document) -> bool:
    """Any other document answers every query as it stands, so it is only converted as it is read."""
    if not is_old(document):
        return False
    if collection == ISSUES.name:
        return bool(document.get("attempt"))
    return collection in (ACCOUNTS.name, REPOSITORIES.name, ATTEMPTS.name)


def converted(collection: str, document: Document, now: datetime) -> Document:
    """One of another format is returned as it is. So is a damaged one, which its table then sets aside."""
    if not is_old(document):
        return document
    new = document
    try:
        if take_costs_out := _WITH_COSTS.get(collection):
            new = take_costs_out(new)
        if reshape := format1_records.BY_COLLECTION.get(collection):
            new = reshape(new, now)
    except _DAMAGE:
        return document
    return new | {"format": FORMAT}


def is_made_up(past_attempt: Document) -> bool:
    """It only counted a round against the daily limits."""
    return bool(past_attempt.get("round"))


def ledger_of(past_attempt: Document) -> list[SpendRecord]:
    """The entries for a document in `attempts`. Damage to its other fields does not keep them from being counted."""
    try:
        if is_made_up(past_attempt):
            entries = format1_spend.entries_of_made_up(past_attempt)
        else:
            entries = format1_spend.entries(past_attempt["attempt"])
        issue = {name: past_attempt[name] for name in ("repository_id", "repository", "number")}
        return [SPEND.decode(issue | {"format": FORMAT, "entry": entry}) for entry in entries]
    except (*_DAMAGE, Unreadable):
        return []
