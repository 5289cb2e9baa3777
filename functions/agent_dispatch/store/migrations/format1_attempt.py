"""An attempt of format 1, whose flags become the states of its session, its pull request and itself."""

from datetime import datetime, timedelta
from hashlib import sha256

from agent_dispatch.store.migrations.format1_values import moment, take
from agent_dispatch.store.port import Document

#: Format 1 stored `held` as `needs_attention` with one of these reasons.
_HOLDING = ("duplicate_session", "reopened", "cancelled", "flagged", "prompt_too_long", "transferred")
#: 348609d answered no command on a pull request. Those older than this must not come to life.
_OLDEST_COMMAND = timedelta(hours=4)


def attempt(old: Document, now: datetime) -> Document:
    new = dict(old)
    if old["state"] == "needs_attention" and old["why"]["reason"] in _HOLDING:
        new["state"] = "held"
    if old.get("warning"):
        news, _, advice = old["warning"].partition(" The agent still has it.")
        new["warning"] = {"news": news, "can_cancel": "/agent cancel" in advice}
    new["grounds"] = take(new, "tier", "approver", "approved", "opened_at", "queued_at", "retried_by", "retry_typed")
    new["report"] = take(new, "note", "outcome", "fault", "resets_at", "proof", "ending")

    take(new, "session", "cancelling", "dormant", "newsworthy")
    new["tracking"] = take(new, "takes_replies", "resumed_at", "revived_at", "finished_at", "unreadable_since")
    new["tracking"] |= {"phase": _session_phase(old), "session": _without(old.get("session"), "alive")}

    follow_up = _without(old.get("follow_up"), "stuck", "expectant", "outdated") or {}
    pull = take(follow_up, "branch", "head", "head_at", "fingerprint", "last_command_id", number="pull_number")
    pull |= take(follow_up, "session_at", "changed_at", "look_at", "ready_at", "green_at_once")
    if not old.get("newsworthy") and pull.get("number") is None:
        pull["commands_since"] = now - _OLDEST_COMMAND
    new["followed_pull"] = pull | {"state": _pull_state(old)}
    new["follow_up"] = follow_up | {"rounds": [_round(each) for each in follow_up.get("rounds", ())]}
    return new


def _without(document: Document | None, *names: str) -> Document | None:
    return document and {name: value for name, value in document.items() if name not in names}


def _session_phase(old: Document) -> str:
    dormant = old.get("dormant")
    if not old.get("session"):
        return "lost" if dormant else "sought"
    if not old["session"]["alive"]:
        return "ended"
    if old.get("cancelling"):
        return "unresponsive" if dormant else "stopping"
    return "silent" if dormant else "working"


def _pull_state(old: Document) -> str:
    follow_up = old.get("follow_up") or {}
    for last in follow_up.get("rounds", ())[-1:]:
        if last["state"] in ("sending", "refused", "running"):
            return "revising" if last["head"] else "not_in_review"
    if follow_up.get("stuck"):
        return "stuck"
    if follow_up.get("expectant"):
        return "waiting"
    if old["state"] != "in_review" or not follow_up.get("pull_number"):
        return "not_in_review"
    if follow_up.get("due"):
        return "revising"
    return "ready" if old["why"]["reason"] == "ready_for_review" else "unchecked"


def _round(old: Document) -> Document:
    """One that was refused and then lost kept the end of its cool-down."""
    return old if old["state"] == "refused" else old | {"until": None}


def old_news(old: Document) -> list[str]:
    """For `view.told`, so that nobody hears now of a failure or a pull request from 348609d, which told of neither.

    These are the keys of `core/issue/notices.py`. They are stored, so they cannot change there without a migration.
    """
    if old.get("newsworthy"):
        return []
    if old["state"] == "needs_attention":
        resumed_at = old.get("resumed_at") and moment(old["resumed_at"])
        occasion = f"{old['why']['reason']} {resumed_at} {(old.get('follow_up') or {}).get('sent', 0)}"
        return [_digest(f"<!-- agent-dispatch:attention {old['id']} {_digest(occasion)} -->")]
    told = []
    for pull in old.get("pull_requests", ()) if old["state"] == "in_review" else ():
        if pull.get("ours", True):
            told.append(_digest(f"<!-- agent-dispatch:mention {old['id']} {_digest(pull['url'])} -->"))
        else:
            told.append(_digest(f"{old['id']} {pull['url'].rpartition('/')[2]} linked"))
    return told


def _digest(text: str) -> str:
    return sha256(text.encode(errors="replace")).hexdigest()[:12]
