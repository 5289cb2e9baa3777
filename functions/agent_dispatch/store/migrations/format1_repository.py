"""A repository of format 1, in parts."""

from datetime import datetime, timedelta

from agent_dispatch.store.migrations.format1_values import moment, take
from agent_dispatch.store.port import Document

#: The router of a20f3a7. 348609d had an earlier one, and stored no version.
LAST_ROUTER = 4
#: From so many on, `scan.recent` may be only the first page of what was listed.
_MANY_RECENT = 50


def repository(old: Document, now: datetime) -> Document:
    new = dict(old)
    new |= take(new, backoffs="setbacks", repo_config="own_file")
    new["admission"] = take(new, "waits", "waiting_since", "last_reserved_at", "accounts_in_use", in_line_for="turns")
    new["lanes"] = {account: lane_health(health) for account, health in old.get("lanes", {}).items()}
    new["service"] = take(new, "in_policy", "unserved_since")
    new["daily_pass"] = take(new, at="rested_at", after="rested_after")
    new["scope"] = take(new, "backfilled", passed_over="judged_earlier")
    if new.pop("router_version", None) != LAST_ROUTER:
        new["scope"]["passed_over"] = _judged_by_an_earlier_router(old, now)
    return new


def lane_health(old: Document) -> Document:
    """An input that a workflow lacked is found again by the next start that needs it."""
    return {name: value for name, value in old.items() if name != "outdated"}


def _judged_by_an_earlier_router(old: Document, now: datetime) -> Document:
    """How far it may have read, so that the upgrade starts nothing that it declined."""
    scan = old.get("scan") or {}
    numbers = [int(number) for number in scan.get("recent", ())]
    under_way = scan.get("changes") or scan.get("full")
    if under_way or not scan.get("since") or len(numbers) > _MANY_RECENT:
        before = now
    else:
        listed_at = max(moment(each) for each in (scan["since"], scan.get("full_at"), old["first_seen_at"]) if each)
        before = listed_at + timedelta(seconds=1)  # GitHub's times have no fraction.
    return {"before": before, "up_to": max(numbers, default=0)}
