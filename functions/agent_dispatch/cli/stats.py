"""`stats`. It changes nothing, and does not create a store that is missing."""

from datetime import datetime
from typing import Annotated

import typer

from agent_dispatch.base.errors import ConfigError
from agent_dispatch.cli.breakdown import export_breakdown, print_breakdown
from agent_dispatch.cli.options import AsJson, GivenContext, Only
from agent_dispatch.cli.output import print_json, print_table, say, tell
from agent_dispatch.cli.parents import ParentName, given_parent
from agent_dispatch.cli.spreadsheet import AsCsv, require_one_format
from agent_dispatch.cli.times import period
from agent_dispatch.core.reasons import clock_time
from agent_dispatch.core.routing.labels import tier_in_words
from agent_dispatch.store.tables import HISTORY_KEPT
from agent_dispatch.views import words
from agent_dispatch.views.breakdown import By, breakdown
from agent_dispatch.views.coverage import Coverage, coverage, of_parent
from agent_dispatch.views.stats import DAYS, Outcomes, StateTimes, Stats, Times, measure

_DAYS_HELP = f"Cover the attempts begun in this many days. Default: {DAYS}, and for a parent all."
_SINCE_HELP = "In place of --days: a day, a month, a time, or how long ago, such as 2026-03-01, 2026-03 or 2w. In UTC."
_UNTIL_HELP = "Where the period ends. A day or a month is included. Default: now."


def stats(
    cli: GivenContext,
    parent: ParentName = None,
    repo: Only = None,
    days: Annotated[int | None, typer.Option(min=1, max=HISTORY_KEPT.days, help=_DAYS_HELP)] = None,
    since: Annotated[str | None, typer.Option(metavar="TIME", help=_SINCE_HELP)] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help=_UNTIL_HELP)] = None,
    by: Annotated[
        By | None, typer.Option(case_sensitive=False, help="Give the merge rate and the cost of a merge for each.")
    ] = None,
    as_csv: AsCsv = False,
    as_json: AsJson = False,
) -> None:
    """Show waits, time in each state, merge rate and spend, by lane and tier. Needs only the store.

    The median and the 95th percentile are times that were measured. If the 95th is far below the time at which a
    session stalls, a lower `stale_session_minutes` would catch stalls sooner. With --by label, an attempt counts under
    each of its issue's labels.
    """
    require_one_format(as_json=as_json, as_csv=as_csv)
    runtime = cli.runtime(dry_run=True)
    start, end = _period(days, since, until, runtime.clock.now())
    if parent is None:
        covered = coverage(runtime, start, end, repo and cli.selection(repo))
    else:
        covered = of_parent(runtime, given_parent(runtime, parent, repo), start if days or since else None, end)
    if as_json:
        return print_json(breakdown(covered, by) if by else measure(covered))
    if as_csv:
        export_breakdown(breakdown(covered, by or By.LANE))
    elif not covered.pasts:
        say(f"No attempt has begun {_when(covered)}.")
    elif by:
        say(f"Attempts begun {_when(covered)}.\n")
        print_breakdown(breakdown(covered, by))
    else:
        _print_stats(measure(covered), _when(covered))
    for remark in covered.remarks:
        tell(f"Note: {remark}")
    return None


def _period(days: int | None, since: str | None, until: str | None, now: datetime) -> tuple[datetime, datetime | None]:
    if days and since is not None:
        raise ConfigError("--days and --since both say where the period begins. Choose one.")
    if until is not None and since is None:
        raise ConfigError("--until needs --since, which says where the period begins.")
    return period(f"{days or DAYS}d" if since is None else since, until, now)


def _when(covered: Coverage) -> str:
    start = clock_time(covered.since)
    return f"between {start} and {clock_time(covered.until)}" if covered.until else f"since {start}"


def _print_stats(found: Stats, when: str) -> None:
    total = found.total
    planned = f" {total.planned} asked only for a plan." if total.planned else ""
    unchanged = f" {total.unchanged} found nothing to change." if total.unchanged else ""
    say(
        f"{when[0].upper()}{when[1:]}: {total.started} started, of which {total.merged} merged, {total.unmerged} "
        f"ended unmerged and {total.open} open.{planned}{unchanged} "
        f"{total.not_started} refused or never sent.\n"
    )
    print_table(
        ("Lane", "Tier", "Started", "Merged", "Rate", "Median wait", "95th", "Spend"),
        map(_outcomes_row, (*found.outcomes, total)),
    )
    say()
    for label, text in words.delivery(found.delivery):
        say(f"{label}: {text}")
    say()
    print_table(("State", "Lane", "Ended", "Ongoing", "Median", "95th", "Stalls at"), map(_state_row, found.states))


def _times(times: Times) -> tuple[str, str]:
    return words.duration(times.median_seconds), words.duration(times.p95_seconds)


def _outcomes_row(row: Outcomes) -> tuple[object, ...]:
    group = row.lane or "all", tier_in_words(row.tier or "all")
    return *group, row.started, row.merged, words.percent(row.merge_rate), *_times(row.wait), words.spend(row)


def _state_row(row: StateTimes) -> tuple[object, ...]:
    return words.state(row), row.lane, row.times.count, row.ongoing, *_times(row.times), words.thresholds(row)
