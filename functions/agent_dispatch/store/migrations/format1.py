"""One document of format 1, as commits 348609d and a20f3a7 wrote it, in format 2."""

from datetime import datetime

from agent_dispatch.store.migrations import format1_records
from agent_dispatch.store.port import Document
from agent_dispatch.store.tables import ACCOUNTS, ATTEMPTS, FORMAT, ISSUES, REPOSITORIES

OLD_FORMAT = 1
#: What a conversion raises on a document that lacks a field, or holds the wrong kind of value in one.
DAMAGE = (AttributeError, LookupError, TypeError, ValueError)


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
    convert = format1_records.BY_COLLECTION.get(collection)
    try:
        return (convert(document, now) if convert else document) | {"format": FORMAT}
    except DAMAGE:
        return document
