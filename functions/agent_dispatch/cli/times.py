"""A time as people give it in an option."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from agent_dispatch.base.errors import ConfigError
from agent_dispatch.core.reasons import clock_time

_LENGTH = re.compile(
    r"(?:([0-9]+) ?w(?:eeks?)? ?)?(?:([0-9]+) ?d(?:ays?)? ?)?(?:([0-9]+) ?h(?:ours?)? ?)?"
    r"(?:([0-9]+) ?m(?:in(?:ute)?s?)? ?)?"
)
_YEAR_LAST = re.compile(r"[0-9]{1,2}[./-][0-9]{1,2}[./-](?:[0-9]{2}){1,2}")
_DAYS = ("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y")
_MONTHS = ("%Y-%m", "%Y/%m", "%B %Y", "%b %Y")
_DAYS_AWAY = {"yesterday": -1, "today": 0, "tomorrow": 1}
_DAY = timedelta(days=1)


def moment(text: str, option: str, now: datetime, *, ahead: bool) -> datetime:
    """A date or a time, in UTC unless it names its zone; or else how far it is from now."""
    return _span(text, option, now, ahead)[0]


def period(since: str, until: str | None, now: datetime) -> tuple[datetime, datetime | None]:
    """A day or a month in `until` is included. The end is None where the period goes on."""
    start = moment(since, "--since", now, ahead=False)
    if start > now:
        raise ConfigError(f"--since is in the future. It is now {clock_time(now)}.")
    end = None if until is None else _span(until, "--until", now, ahead=False)[1]
    if end and end <= start:
        raise ConfigError(f"The period would end at {clock_time(end)}, but begin at {clock_time(start)}. Swap them.")
    return start, end if end and end < now else None


def _span(text: str, option: str, now: datetime, ahead: bool) -> tuple[datetime, datetime]:
    """Where it begins and ends. Those differ for a day or a month."""
    text = " ".join(text.lower().replace(",", " ").split()).removesuffix(" utc")
    if _YEAR_LAST.fullmatch(text):
        raise ConfigError(f"{option} {text} can be read in two ways. Put the year first, as in {now:%Y-%m-%d}.")
    try:
        if whole := _day_or_month(text, now):
            return whole
        instant = _instant(text, now, ahead)
    except (ValueError, OverflowError):
        raise ConfigError(
            f"{option} takes a length such as 90m, 2h or 7d, or a date or a time such as {now:%Y-%m-%dT%H:%M}Z."
        ) from None
    return instant, instant


def _day_or_month(text: str, now: datetime) -> tuple[datetime, datetime] | None:
    if text in _DAYS_AWAY:
        day = datetime(*now.utctimetuple()[:3], tzinfo=UTC) + _DAYS_AWAY[text] * _DAY
        return day, day + _DAY
    for form in (*_DAYS, *_MONTHS):
        with suppress(ValueError):
            first = datetime.strptime(text, form).replace(tzinfo=UTC)
            return first, first + _DAY if form in _DAYS else (first + 31 * _DAY).replace(day=1)
    return None


def _instant(text: str, now: datetime, ahead: bool) -> datetime:
    if text == "now":
        return now
    if text and (length := _LENGTH.fullmatch(text if ahead else text.removesuffix(" ago"))):
        weeks, days, hours, minutes = map(int, length.groups("0"))
        away = timedelta(weeks=weeks, days=days, hours=hours, minutes=minutes)
        return now + away if ahead else now - away
    found = datetime.fromisoformat(text.upper())
    return found.astimezone(UTC) if found.tzinfo else found.replace(tzinfo=UTC)
