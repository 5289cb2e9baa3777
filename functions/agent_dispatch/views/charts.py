"""The page's charts as numbers. Every position and length is a percentage."""

import math
from collections import Counter
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from agent_dispatch.core.attempt.record import AttemptState
from agent_dispatch.views import words
from agent_dispatch.views.history import Past, Result

_ROWS = 15
_TICKS = 4
_TICK_MINUTES = (1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440, 2880, 7 * 1440, 14 * 1440, 28 * 1440, 112 * 1440)
#: The scale of times in state is logarithmic: a start takes seconds and a review takes days.
_LONGEST_SECONDS = 7 * 86400
TIME_MARKS = (("1 min", 60), ("1 h", 3600), ("1 d", 86400))
RESULTS: tuple[Result, ...] = ("merged", "unmerged", "open")


@dataclass(frozen=True)
class Segment:
    kind: str
    left: float
    width: float
    caption: str


@dataclass(frozen=True)
class Timeline:
    rows: list[tuple[Past, list[Segment]]]
    ticks: list[tuple[float, str]]


@dataclass(frozen=True)
class Day:
    day: date
    results: Counter[Result]


def timeline(pasts: list[Past], now: datetime) -> Timeline | None:
    """The newest attempts, newest first. A long wait in the queue is cut at the left, so that work stays legible."""
    shown = pasts[::-1][:_ROWS]
    if not shown:
        return None
    span = max(now - min(past.attempt.began_at for past in shown), timedelta(minutes=4)) * 1.04
    start = now - span

    def position(moment: datetime) -> float:
        return round(min(max((moment - start) / span, 0), 1) * 100, 2)

    def segment(kind: str, since: datetime, until: datetime) -> Segment:
        caption = f"{kind.replace('_', ' ')}: {words.age(since, until)} from {since:%Y-%m-%d %H:%M} UTC"
        return Segment(kind, position(since), round(position(until) - position(since), 2), caption)

    def segments(past: Past) -> list[Segment]:
        attempt = past.attempt
        found = [segment("waiting", attempt.grounds.queued_at, attempt.began_at)] if attempt.grounds.queued_at else []
        for stay in past.stays:
            kind: str = AttemptState.STARTING if stay.step.state is AttemptState.RESERVED else stay.step.state
            kind = "waiting" if stay.until is None and attempt.session_is_queued else kind
            found.append(segment(kind, stay.step.at, stay.until or (now if past.current else stay.step.at)))
        return found

    step = timedelta(minutes=next((m for m in _TICK_MINUTES if span / timedelta(minutes=m) <= _TICKS), 365 * 1440))
    first = start + -(start - datetime.fromtimestamp(0, start.tzinfo)) % step
    moments = (first + step * count for count in range(_TICKS + 1))
    pattern = "%b %d" if step >= timedelta(days=1) else "%a %H:%M" if span > timedelta(hours=20) else "%H:%M"
    ticks = [(position(moment), f"{moment:{pattern}}") for moment in moments if 4 < position(moment) < 96]
    return Timeline([(past, segments(past)) for past in shown], ticks)


def log_position(seconds: float | None) -> float:
    return round(min(math.log1p(seconds or 0) / math.log1p(_LONGEST_SECONDS), 1) * 100, 2)


def days(pasts: list[Past], now: datetime) -> list[Day]:
    """From the first start to today. Empty if that is one day, which makes no chart."""
    started = [past for past in pasts if past.result in RESULTS]
    first = min([now.date(), *(past.attempt.began_at.date() for past in started)])
    found = {day: Day(day, Counter()) for day in (first + timedelta(n) for n in range((now.date() - first).days + 1))}
    for past in started:
        found[min(past.attempt.began_at.date(), now.date())].results[past.result] += 1
    return list(found.values()) if len(found) > 1 else []
