"""The records whose layout changed. Each function returns a new document, without the fields that were dropped."""

from collections.abc import Callable
from datetime import datetime

from agent_dispatch.store.migrations.format1_attempt import attempt, old_news
from agent_dispatch.store.migrations.format1_repository import lane_health, repository
from agent_dispatch.store.migrations.format1_values import take
from agent_dispatch.store.port import Document


def issue(old: Document, now: datetime) -> Document:
    new, view = dict(old), dict(old.get("view") or {})
    view.pop("notice_digest", None)  # Of 348609d's one notice, whose comment shows that it was given.
    if old.get("attempt"):
        new["attempt"] = attempt(old["attempt"], now)
        view["told"] = [*view.get("told", ()), *old_news(old["attempt"])]
    if old.get("command"):
        new |= _command(old)
    view |= take(view, pending_label_removals="unflagging")
    new |= take(new, backoffs="setbacks")
    new["grounds"] = take(new, "tier", "approver", "approved", "opened_at", "queued_at", "retried_by", "retry_typed")
    new["rivals"] = take(new, "text_digest", "duplicate_of", "awaited_pulls", "merged_pull")
    new["next_start"] = take(new, "last_ending", "place", "retried_at", "retry_lane", "refusals", "refused_by")
    new["next_start"] |= take(new, approval="start", instructions="directions")
    new["sessions"] = take(new, "others", "searches", known="known_sessions")
    new["inbox"] = take(new, "command", "last_command_id", "answers")
    queried = {name: old.get(name) for name in ("opened_at", "queued_at", "text_digest")}
    return new | queried | {"view": view}


def _command(old: Document) -> Document:
    """348609d had no outbox. It marked the command itself as sent, and that must not be sent again."""
    command = dict(old["command"])
    command["typed_in"] = "pull_request" if command.pop("on_pull_request", False) else "issue"
    sent_at = command.pop("sent_at", None)
    if sent_at is None:
        return {"command": command}
    message = {"kind": command["verb"], "text": command["argument"], "at": sent_at, "by": command["by"]}
    return {"command": None, "outbox": [*old.get("outbox", ()), message]}


def past_attempt(document: Document, now: datetime) -> Document:
    return document | {"attempt": attempt(document["attempt"], now)}


def account(old: Document, now: datetime) -> Document:
    return old | {"health": lane_health(old.get("health") or {})}


def heartbeat(old: Document, now: datetime) -> Document:
    new = dict(old)
    renamed = take(new, incidents="troubles")
    return new | renamed


def action(old: Document, now: datetime) -> Document:
    """348609d did not say whether GitHub gave a name. Most verbs show it, but a retry or a cancel could be either."""
    by_verb = dict.fromkeys(("approve", "reply", "release"), "github")
    by_verb |= dict.fromkeys(("pause", "resume", "retire", "restore"), "typed")
    return old | {"identity": old.get("identity") or by_verb.get(old["verb"])}


BY_COLLECTION: dict[str, Callable[[Document, datetime], Document]] = {
    "issues": issue,
    "attempts": past_attempt,
    "repositories": repository,
    "accounts": account,
    "heartbeats": heartbeat,
    "actions": action,
}
