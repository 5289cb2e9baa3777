"""What a repository's own file makes of the operator's policy. It can only add restraint."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from agent_dispatch.core.issue.observed import IssueSummary
from agent_dispatch.core.model.repository_record import RepoConfigFile
from agent_dispatch.core.model.settings_file import PATH, InvalidFile
from agent_dispatch.core.policy.dispatch import FollowUpPolicy, Policy
from agent_dispatch.core.policy.repo_config import OwnFollowUp, OwnRules, Parsed, parse
from agent_dispatch.core.reasons import Condition, Reason
from agent_dispatch.core.routing.labels import ROUTER_LABELS
from agent_dispatch.core.routing.phrases import words
from agent_dispatch.core.routing.router import Route
from agent_dispatch.core.text.sanitize import visible_line, visible_text

_LIMITS = ("max_in_flight", "max_dispatch_per_sweep", "max_daily_tasks", "max_changed_lines")
N = TypeVar("N", int, float)


@dataclass(frozen=True)
class Narrowed:
    policy: Policy
    #: Why nothing new starts in the repository.
    fault: Condition | None = None
    #: Where the file asks for more than the operator gives, and gets only that.
    overruled: tuple[str, ...] = ()


def narrow(policy: Policy, file: RepoConfigFile | None, units: Collection[str] | None = None) -> Narrowed:
    """Under a file that is invalid, what is under way keeps to the last good copy.

    `units` are those in which its lanes report their cost.
    """
    if file is None:
        return Narrowed(policy)
    try:
        parsed = parse(file.text)
    except InvalidFile as error:  # Another release took it.
        return Narrowed(policy, _invalid(str(error)))
    fault = file.fault or next(map(str, _refusals(policy, parsed, units)), None)
    changed = {name: getattr(policy, name) for name in Policy.model_fields} | _changes(policy, parsed.rules)
    return Narrowed(Policy.model_construct(**changed), _invalid(fault), tuple(_overruled(policy, parsed)))


def _invalid(fault: str | None) -> Condition | None:
    return Condition(Reason.OWN_FILE_INVALID, f"Nothing new starts in this repository. {fault}") if fault else None


def _lower(operators: N | None, own: N | None) -> N | None:
    return min((limit for limit in (operators, own) if limit is not None), default=None)


def _changes(policy: Policy, own: OwnRules) -> dict[str, Any]:
    spend, wanted = policy.max_monthly_spend, {name.lower() for name in own.allowed_lanes or ()}
    lanes = [lane for lane in policy.lanes if policy.allows(lane) and lane.name.lower() in wanted]
    tiers = [tier for tier in policy.automatic_tiers if own.automatic_tiers is None or tier in own.automatic_tiers]
    # Or unattended work would fall to a lane that the operator keeps for other tiers.
    tiers = [tier for tier in tiers if not lanes or any(tier in lane.tiers for lane in lanes)]
    return {
        **{key: _lower(getattr(policy, key), getattr(own, key)) for key in _LIMITS},
        "max_monthly_spend": spend | {x: _lower(spend.get(x), limit) for x, limit in own.max_monthly_spend.items()},
        "instructions": "\n\n".join(filter(None, (policy.instructions, own.instructions))),
        "blocked_labels": (*policy.blocked_labels, *(x for x in own.blocked_labels if not _queues(x, policy))),
        "protected_paths": (*policy.protected_paths, *own.protected_paths),
        "automatic_tiers": tuple(tiers),
        "allowed_lanes": tuple(lane.name for lane in lanes) or policy.allowed_lanes,
        "follow_up": _follow_up(policy.follow_up, own.follow_up),
        "lanes": tuple(
            x.model_copy(update={"follow_up": _follow_up(x.follow_up, own.follow_up)}) for x in policy.lanes
        ),
    }


def _follow_up(operators: FollowUpPolicy | None, own: OwnFollowUp) -> FollowUpPolicy | None:
    if operators is None:
        return None
    causes = tuple(cause for cause in operators.on if own.on is None or cause in own.on)
    return operators.model_copy(update={"on": causes, "max_rounds": _lower(operators.max_rounds, own.max_rounds)})


def _queues(label: str, policy: Policy) -> bool:
    ours = (policy.queue_label, policy.automatic_queue_label, *(ROUTER_LABELS if policy.routing_labels else ()))
    return label.casefold() in map(str.casefold, ours)


def _refusals(policy: Policy, parsed: Parsed, units: Collection[str] | None) -> Iterator[InvalidFile]:
    limited = parsed.rules.max_monthly_spend
    if limited and units is not None and not any(unit in units for unit in limited):
        fix = f"Use {' or '.join(sorted(units))}" if units else "Use max_daily_tasks"
        what = f"max_monthly_spend is in {min(limited)}, in which no lane here reports its cost. {fix}"
        yield InvalidFile(parsed.line_of("max_monthly_spend"), what)
    allowed = [lane.name for lane in policy.lanes if policy.allows(lane)]
    for place, name in enumerate(parsed.rules.allowed_lanes or ()):
        if name.lower() not in map(str.lower, allowed):
            what = f'the operator allows this repository no lane "{name}". Choose among {", ".join(allowed)}'
            yield InvalidFile(parsed.line_of("allowed_lanes", place), what)
    for place, label in enumerate(parsed.rules.blocked_labels):
        if _queues(label, policy):
            what = f'"{label}" is a label that queues or routes work, so it cannot be a veto. Remove it'
            yield InvalidFile(parsed.line_of("blocked_labels", place), what)


def _overruled(policy: Policy, parsed: Parsed) -> Iterator[str]:
    """No fault, or an operator who lowered a limit would stop every team that had set its own."""

    def at(place: tuple[str, ...], what: str) -> str:
        return f"{PATH}, line {parsed.line_of(*place)}: {what}"

    own = parsed.rules
    given = list(filter(None, map(policy.follow_up_on, policy.lanes)))
    limits: list[tuple[tuple[str, ...], float | None, float | None]] = [
        *(((key,), getattr(own, key), getattr(policy, key)) for key in _LIMITS),
        *((("max_monthly_spend", x), limit, policy.monthly_limit(x)) for x, limit in own.max_monthly_spend.items()),
        (("follow_up", "max_rounds"), own.follow_up.max_rounds, max((x.max_rounds for x in given), default=0)),
    ]
    for place, asked, most in limits:
        if asked is not None and most is not None and asked > most:
            yield at(place, f"{'.'.join(place)} is above the operator's {most:g}, which applies.")
    for place, wanted, granted in (
        (("automatic_tiers",), own.automatic_tiers, set[str](policy.automatic_tiers)),
        (("follow_up", "on"), own.follow_up.on, {cause for each in given for cause in each.on}),
    ):
        if beyond := [each for each in wanted or () if each not in granted]:
            yield at(place, f"the operator does not allow {', '.join(beyond)}, so that is ignored.")


def _rules(file: RepoConfigFile | None) -> OwnRules:
    with suppress(InvalidFile):
        return parse(file.text if file else "").rules
    return OwnRules()


def can_hold_queue(file: RepoConfigFile | None) -> bool:
    """Whether it sets a limit that queued work could be waiting for."""
    keys = {*_LIMITS, "max_monthly_spend", "allowed_lanes"} - {"max_changed_lines"}
    return file is not None and bool(keys & _rules(file).model_fields_set)


def held_by_phrase(route: Route, issue: IssueSummary, file: RepoConfigFile | None) -> Route:
    """It keeps its tier, so that a phrase cannot move it to a dearer lane."""
    if file is None or route.authority != "agent-candidate" or not (own := _rules(file)).hold_phrases:
        return route
    for text in (issue.title, issue.body, visible_line(issue.title), visible_text(issue.body)):
        if found := next(own.held.find(words(text)), None):
            return replace(route, authority="human-gate", reason=f'{PATH} holds back "{found.phrase}".')
    return route
