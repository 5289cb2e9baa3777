"""`log`."""

from dataclasses import astuple, fields
from typing import Annotated

import typer

from agent_dispatch.cli.options import AsJson, GivenContext, Only
from agent_dispatch.cli.output import print_json, print_table, say
from agent_dispatch.cli.spreadsheet import AsCsv, print_csv, require_one_format
from agent_dispatch.cli.times import period
from agent_dispatch.core.reasons import clock_time
from agent_dispatch.core.render.amounts import cost
from agent_dispatch.core.spend.record import Cost
from agent_dispatch.views.log import Entry, entries

_DOUBTS = {"typed": " (typed)", "unknown": " (unverified)"}


def log(
    cli: GivenContext,
    repo: Only = None,
    since: Annotated[str, typer.Option(metavar="TIME", help="A date, a time, or how long ago.")] = "30d",
    as_csv: AsCsv = False,
    as_json: AsJson = False,
) -> None:
    """List who approved, started, revised, retried, cancelled and paused what, and its cost. Needs only the store.

    A start is put down to whoever retried the issue, or else approved it, or else wrote it. A round is put down to
    those whose commands or reviews it answers. Each has all that it has cost so far, even after the period.
    """
    require_one_format(as_json=as_json, as_csv=as_csv)
    runtime = cli.runtime_in_force(dry_run=True)
    start, _ = period(since, None, runtime.clock.now())
    found = entries(runtime, start, repo and cli.selection(repo))
    if as_json:
        print_json({"since": start, "entries": found})
    elif as_csv:
        print_csv([field.name for field in fields(Entry)], map(astuple, found))
    elif found:
        print_table(("When (UTC)", "Who", "Did", "What", "Cost", "Detail"), map(_row, found))
    else:
        say(f"Nothing was done since {clock_time(start)}.")


def _row(entry: Entry) -> tuple[object, ...]:
    who = entry.by + _DOUBTS.get(entry.identity or "", "") if entry.by else "the dispatcher"
    spent = cost(Cost(entry.spend, entry.spend_unit, entry.tokens)) or ("unknown" if entry.attempt else None)
    detail = " ".join(filter(None, (entry.title and f"{entry.title}:", entry.outcome)))
    did = f"{entry.action} (refused)" if entry.refused else entry.action
    return f"{entry.at:%Y-%m-%d %H:%M}", who, did, entry.subject, spent, detail
