"""Shows what a run did."""

from collections.abc import Iterable
from dataclasses import replace

from rich.text import Text

from agent_dispatch.base.logs import detail
from agent_dispatch.cli.output import print_table
from agent_dispatch.controller.events import Event
from agent_dispatch.core.reasons import Reason

_STYLES = {
    **dict.fromkeys(("running", "would_start", "in_review", "done"), "green"),
    **dict.fromkeys(("needs_attention", "lane_paused", "warning", "rejected", "starting"), "yellow"),
    "error": "red",
}


def pretended(event: Event) -> Event:
    """A dry run goes through a whole start in memory, and must not report that as done."""
    if event.reason is not Reason.STARTED:
        return event
    return replace(event, event="would_start", message=f"It would start on lane {event.lane}.", attempt=None, url=None)


def print_events(events: Iterable[Event]) -> None:
    print_table(("Issue", "Event", "Reason", "Detail"), map(_row, events))


def _row(event: Event) -> tuple[object, ...]:
    subject = event.repository + (f"#{event.issue}" if event.issue else "")
    kind = Text(event.event, _STYLES.get(event.event, ""))
    return subject, kind, event.reason, detail(event.message, event.said, event.url)
