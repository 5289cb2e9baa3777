"""The merge rate and the cost of a merged pull request, by lane, tier, repository or approver."""

import math
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

from agent_dispatch.bootstrap.runtime import Runtime
from agent_dispatch.views.history import Past, history
from agent_dispatch.views.stats import Outcomes, among, outcomes_of


class By(StrEnum):
    LANE = "lane"
    TIER = "tier"
    REPOSITORY = "repository"
    APPROVER = "approver"


@dataclass(frozen=True, kw_only=True)
class Group(Outcomes):
    name: str
    #: By unit: what the ended attempts cost, merged or not, over those that merged. Only those with a figure count.
    cost_per_merge: dict[str, float]


@dataclass(frozen=True)
class Breakdown:
    since: datetime
    at: datetime
    by: By
    groups: tuple[Group, ...]
    total: Group


def breakdown(runtime: Runtime, by: By, days: int, only: str | None = None) -> Breakdown:
    now = runtime.clock.now()
    since = now - timedelta(days=days)
    pasts = among(runtime, history(runtime, since), only)
    members = defaultdict(list)
    for past in pasts:
        members[_name(past, by)].append(past)
    groups = tuple(_group(name, members[name], by) for name in sorted(members, key=str.lower))
    return Breakdown(since, now, by, groups, _group("all", pasts, None))


def _name(past: Past, by: By) -> str:
    """No login has brackets."""
    attempt = past.attempt
    if by is not By.APPROVER:
        return {By.LANE: past.lane, By.TIER: attempt.grounds.tier, By.REPOSITORY: past.repository}[by] or "none"
    if attempt.grounds.approved:
        return attempt.grounds.approver or "(a bot)"
    if attempt.grounds.queued_at is None:
        return "(unknown)"
    # Without `opened_at`, it is not known by which route it came.
    return "(automatic)" if attempt.grounds.opened_at or attempt.grounds.approver is None else attempt.grounds.approver


def spend_and_merges(pasts: list[Past]) -> dict[str, tuple[float, int]]:
    """By unit, of the ended attempts that reported a cost. Units are never added up or converted."""
    priced = defaultdict(list)
    for past in pasts:
        if past.result in ("merged", "unmerged") and past.cost.amount is not None and past.cost.unit:
            priced[past.cost.unit].append(past)
    return {
        unit: (math.fsum(past.cost.amount or 0 for past in ended), sum(past.result == "merged" for past in ended))
        for unit, ended in sorted(priced.items())
    }


def _group(name: str, pasts: list[Past], by: By | None) -> Group:
    costs = {unit: spent / merges for unit, (spent, merges) in spend_and_merges(pasts).items() if merges}
    outcomes = outcomes_of(name if by is By.LANE else None, name if by is By.TIER else None, pasts)
    return Group(**vars(outcomes), name=name, cost_per_merge=costs)
