"""The records whose layout changed. Each function returns a new document, without the fields that were dropped."""

from collections.abc import Callable
from datetime import datetime

from agent_dispatch.store.port import Document


def attempt(document: Document, now: datetime) -> Document:
    return document


def issue(document: Document, now: datetime) -> Document:
    if document.get("attempt"):
        return document | {"attempt": attempt(document["attempt"], now)}
    return document


def past_attempt(document: Document, now: datetime) -> Document:
    return document | {"attempt": attempt(document["attempt"], now)}


def repository(document: Document, now: datetime) -> Document:
    return document


BY_COLLECTION: dict[str, Callable[[Document, datetime], Document]] = {
    "issues": issue,
    "attempts": past_attempt,
    "repositories": repository,
}
