"""The output of `stats --by`."""

from collections.abc import Iterator
from typing import get_args

from agent_dispatch.cli.output import print_table, say
from agent_dispatch.cli.spreadsheet import print_csv
from agent_dispatch.core.policy.dispatch import Unit
from agent_dispatch.core.render.amounts import money
from agent_dispatch.core.routing.labels import tier_in_words
from agent_dispatch.views import words
from agent_dispatch.views.breakdown import Breakdown, By, Group

_COUNTS = ("started", "merged", "unmerged", "open", "merge_rate", "unknown_spend")


def print_breakdown(found: Breakdown) -> None:
    headings = (found.by.capitalize(), "Started", "Merged", "Rate", "Spend", "Cost of a merge")
    print_table(headings, (_row(group, found.by) for group in (*found.groups, found.total)))
    if found.by is By.LABEL:
        say("\nAn attempt counts under each of its issue's labels, and once in `all`.")


def _row(group: Group, by: By) -> tuple[object, ...]:
    each = ", ".join(money(cost, unit) for unit, cost in group.cost_per_merge.items()) or words.NOTHING
    if group.cost_per_merge and group.unpriced_runs:
        each = f"at least {each}"
    name = tier_in_words(group.name) if by == By.TIER else group.name
    return name, group.started, group.merged, words.percent(group.merge_rate), words.spend(group), each


def export_breakdown(found: Breakdown) -> None:
    """Each unit has columns of its own, so that none is added to another. There is no row for the total."""
    units = [unit.lower().replace(" ", "_") for unit in get_args(Unit)]
    costs = [f"{figure}_{unit}" for unit in units for figure in ("spend", "cost_per_merge")]
    print_csv([found.by, *_COUNTS, *costs, "tokens", "unpriced_runs"], map(_cells, found.groups))


def _cells(group: Group) -> Iterator[object]:
    yield from (group.name, *(getattr(group, name) for name in _COUNTS))
    spend = {each.unit: each.amount for each in group.spend}
    for unit in get_args(Unit):
        yield from (spend.get(unit), group.cost_per_merge.get(unit))
    yield from (group.tokens.amount if group.tokens.attempts else None, group.unpriced_runs)
