"""Names the cause in a model's error, and the time at which a subscription's limit ends."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from agent_dispatch.core.model.result import Fault

#: The first that matches the status and the error. Google words a rate limit like an empty account.
_SIGNS: dict[Fault, str] = {
    "usage_limit": r"hit your (?!.{0,30}(spend|fast|rate) limit).{0,30}limit|usage.limit.(has been )?reached"
    r"|(hour|weekly|session) limit reached|out of extra usage|exhausted your (capacity|daily quota)",
    "no_credit": r"^402 |^(?!.*retry in).*(credit balance|credits are depleted|insufficient.(quota|credit|funds|bal)"
    r"|plan and billing|billing.(hard.limit|not.active)|reached your specified .*usage limits"
    r"|no credits remaining|out of credits|hit your .{0,30}spend limit)",
    "bad_key": r"^401 |status 401|api.key.(not valid|invalid|expired)|(invalid|incorrect) (x-)?api.key"
    r"|disabled .{0,30}subscription access|organization has been disabled|token (has )?(expired|(been )?revoked)",
    "overloaded": r"^(429|5\d\d) |status:? (429|5\d\d)|overloaded|high demand|at capacity|rate.limit",
}
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_LEAD = r"(?:resets?|try again)"
_UNIX_TIME = re.compile(r'(?:limit reached\||resets_at"?: ?)(\d{10})\b')
_WAIT = re.compile(rf"{_LEAD} (?:in|after) ((?:\d{{1,4}} ?(?:d|h|m|s)[a-z]*(?:,| and)? ?)+)", re.I)
_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_MOMENT = re.compile(
    rf"{_LEAD}(?: on| at)? "
    rf"(?:(?P<month>{'|'.join(_MONTHS)})[a-z]* (?P<day>\d\d?)(?:st|nd|rd|th)?(?:,? (?P<year>\d{{4}}))?,?(?: at)? ?)?"
    r"(?:(?P<hour>\d\d?)(?::(?P<minute>\d\d))?\s?(?P<half>[ap]m))? ?(?:\((?P<zone>[\w/+-]+)\))?",
    re.I,
)


def fault_in(error: str, status: int | None) -> Fault | None:
    said = f"{status} {error[:4000]}"
    return next((fault for fault, signs in _SIGNS.items() if re.search(signs, said, re.I | re.S)), None)


def reset_time(error: str, now: datetime) -> datetime | None:
    """A time with no zone is in that of `now`, which is the machine's."""
    if found := _UNIX_TIME.search(error):
        return datetime.fromtimestamp(int(found[1]), UTC)
    if found := _WAIT.search(error):
        amounts = re.findall(r"(\d+) ?([dhms])", found[1].lower())
        return (now + timedelta(seconds=sum(int(count) * _SECONDS[unit] for count, unit in amounts))).astimezone(UTC)
    for found in _MOMENT.finditer(error):
        if found["month"] or found["hour"]:
            with suppress(ValueError, OSError, ZoneInfoNotFoundError):
                zone: tzinfo | None = ZoneInfo(found["zone"]) if found["zone"] else now.tzinfo
                return _next_moment(found, now.astimezone(zone)).astimezone(UTC)
    return None


def _next_moment(found: re.Match[str], now: datetime) -> datetime:
    hour = int(found["hour"] or 0) % 12 + (12 if (found["half"] or "").lower() == "pm" else 0)
    moment = now.replace(hour=hour, minute=int(found["minute"] or 0), second=0, microsecond=0)
    if not found["month"]:
        return moment if moment > now else moment + timedelta(days=1)
    month, day = _MONTHS.index(found["month"].lower()) + 1, int(found["day"])
    year = now.year if (month, day) >= (now.month, now.day) else now.year + 1
    return moment.replace(year=int(found["year"] or year), month=month, day=day)
