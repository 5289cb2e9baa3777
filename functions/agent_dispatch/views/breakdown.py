"""The merge rate and the cost of a merged pull request, for each group of attempts."""

import math
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from agent_dispatch.core.attempt.record import Attempt
from agent_dispatch.views.coverage import Coverage
from agent_dispatch.views.history import PAID_FOR_MERGES, Past
from agent_dispatch.views.stats import Outcomes, outcomes_of

_UNKNOWN = "(unknown)"


class By(StrEnum):
    LANE = "lane"
    TIER = "tier"
    REPOSITORY = "repository"
    APPROVER = "approver"
    LABEL = "label"
    MODEL = "model"
    VERDICT = "verdict"


@dataclass(frozen=True, kw_only=True)
class Group(Outcomes):
    name: str
    #: By unit: what the ended attempts cost, merged or not, over those that merged. Only those with a figure count.
    cost_per_merge: dict[str, float]


@dataclass(frozen=True)
class Breakdown:
    since: datetime
    until: datetime | None
    at: datetime
    by: By
    groups: tuple[Group, ...]
    total: Group
    remarks: tuple[str, ...]


def breakdown(covered: Coverage, by: By) -> Breakdown:
    members, spellings = defaultdict(list), dict[str, str]()
    for past in covered.pasts:
        for name in _names(past, by):
            # Repositories spell one label in several ways, which GitHub takes for the same.
            members[spellings.setdefault(name.casefold(), name) if by is By.LABEL else name].append(past)
    groups = tuple(_group(name, members[name], by) for name in sorted(members, key=str.lower))
    total = _group("all", covered.pasts, None)
    return Breakdown(covered.since, covered.until, covered.at, by, groups, total, covered.remarks)


def _names(past: Past, by: By) -> tuple[str, ...]:
    """Of the groups that it belongs to. Brackets tell our words from a login, a label or a model."""
    attempt = past.attempt
    match by:
        case By.LANE:
            return (past.lane or "none",)
        case By.TIER:
            return (attempt.grounds.tier or "none",)
        case By.REPOSITORY:
            return (past.repository,)
        case By.APPROVER:
            return (_approver(attempt),)
        case By.LABEL:
            return (_UNKNOWN,) if attempt.grounds.labels is None else attempt.grounds.labels or ("(no label)",)
        case By.MODEL:
            return (_UNKNOWN if attempt.grounds.model is None else attempt.grounds.model or f"({past.lane}'s default)",)
        case By.VERDICT:
            return (_verdict(attempt),)


def _verdict(attempt: Attempt) -> str:
    """Attempts that opened nothing stand apart, or they would lower the merge rate of unproved pull requests."""
    proof = attempt.report.proof
    if attempt.is_planning:
        return "(plan)"
    if not attempt.pull_requests:
        return "(no pull request)"
    return proof.verdict if proof and proof.verdict else "(no proof)"


def _approver(attempt: Attempt) -> str:
    if attempt.grounds.approved:
        return attempt.grounds.approver or "(a bot)"
    if attempt.grounds.queued_at is None:
        return _UNKNOWN
    # Without `opened_at`, it is not known by which route it came.
    return "(automatic)" if attempt.grounds.opened_at or attempt.grounds.approver is None else attempt.grounds.approver


def spend_and_merges(pasts: list[Past]) -> dict[str, tuple[float, int]]:
    """By unit, of the ended attempts that reported a cost. Units are never added up or converted."""
    priced = defaultdict(list)
    for past in pasts:
        if past.result in PAID_FOR_MERGES and past.cost.amount is not None and past.cost.unit:
            priced[past.cost.unit].append(past)
    return {
        unit: (math.fsum(past.cost.amount or 0 for past in ended), sum(past.result == "merged" for past in ended))
        for unit, ended in sorted(priced.items())
    }


def _group(name: str, pasts: list[Past], by: By | None) -> Group:
    costs = {unit: spent / merges for unit, (spent, merges) in spend_and_merges(pasts).items() if merges}
    outcomes = outcomes_of(name if by is By.LANE else None, name if by is By.TIER else None, pasts)
    return Group(**vars(outcomes), name=name, cost_per_merge=costs)
