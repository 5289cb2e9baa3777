"""The records whose layout changed. Each function returns a new document, without the fields that were dropped."""

from collections.abc import Callable
from datetime import datetime

from agent_dispatch.store.migrations.format1_attempt import attempt, old_news
from agent_dispatch.store.port import Document


def issue(old: Document, now: datetime) -> Document:
    new, view = dict(old), dict(old.get("view") or {})
    view.pop("notice_digest", None)  # Of 348609d's one notice, whose comment shows that it was given.
    if old.get("attempt"):
        new["attempt"] = attempt(old["attempt"], now)
        view["told"] = [*view.get("told", ()), *old_news(old["attempt"])]
    if old.get("command"):
        new |= _command(old)
    return new | {"view": view}


def _command(old: Document) -> Document:
    """348609d had no outbox. It marked the command itself as sent, and that must not be sent again."""
    command = dict(old["command"])
    sent_at = command.pop("sent_at", None)
    if sent_at is None:
        return {"command": command}
    message = {"kind": command["verb"], "text": command["argument"], "at": sent_at, "by": command["by"]}
    return {"command": None, "outbox": [*old.get("outbox", ()), message]}


def past_attempt(document: Document, now: datetime) -> Document:
    return document | {"attempt": attempt(document["attempt"], now)}


def repository(document: Document, now: datetime) -> Document:
    return document


BY_COLLECTION: dict[str, Callable[[Document, datetime], Document]] = {
    "issues": issue,
    "attempts": past_attempt,
    "repositories": repository,
}
