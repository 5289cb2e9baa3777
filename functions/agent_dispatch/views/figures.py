"""The three figures at the top of the page, each with the words that explain it."""

from dataclasses import dataclass

from agent_dispatch.core.render.amounts import money
from agent_dispatch.views import words
from agent_dispatch.views.breakdown import spend_and_merges
from agent_dispatch.views.history import PAID_FOR_MERGES, Past
from agent_dispatch.views.stats import Stats


@dataclass(frozen=True)
class Figure:
    label: str
    #: None where nothing has been measured.
    value: str | None
    basis: str


def figures(stats: Stats, pasts: list[Past]) -> list[Figure]:
    total, to_merge = stats.total, stats.delivery.to_merge
    ended = total.merged + total.unmerged
    rate = f"{total.merged:,} of {words.count(ended, 'finished attempt')} got a pull request merged."
    slowest = f" 1 in 20 takes {words.duration(to_merge.p95_seconds)} or more." if to_merge.count >= 20 else ""
    untimed = "the merged issues' opening times are not known." if total.merged else "nothing is merged yet."
    return [
        Figure("Merge rate", words.percent(total.merge_rate), rate)
        if ended
        else Figure("Merge rate", None, "no attempt has finished yet."),
        Figure("Cost of a merged pull request", *_cost(pasts)),
        Figure(
            "Time from issue to merge",
            words.duration(to_merge.median_seconds) if to_merge.count else None,
            f"the median of {words.count(to_merge.count, 'merge')}.{slowest}" if to_merge.count else untimed,
        ),
    ]


def _cost(pasts: list[Past]) -> tuple[str | None, str]:
    ended = [past for past in pasts if past.result in PAID_FOR_MERGES]
    units = sorted(spend_and_merges(ended).items(), key=lambda item: item[0] != "USD")
    if not units:
        return None, "no finished attempt has reported a cost." if ended else "nothing is merged yet."
    each = " or ".join(money(spent / merges, unit) for unit, (spent, merges) in units if merges)
    sums = " and ".join(f"{money(spent, unit)} for {words.count(merges, 'merge')}" for unit, (spent, merges) in units)
    unknown = sum(past.cost.amount is None for past in ended)
    left_out = f" Left out: {words.count(unknown, 'attempt')} with no reported cost." if unknown else ""
    return each or None, f"{sums}, failed attempts included.{left_out}"
