"""Whose turn it is. The parent and each step work that out with these same rules.

A message says only what stays true until the wait ends, so a waiting step need not be read again before that.
"""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime

from agent_dispatch.core.issue.next_start import Approval
from agent_dispatch.core.parent.observed import Mandate, Steps, SubIssue
from agent_dispatch.core.parent.record import Key, StepState
from agent_dispatch.core.reasons import Condition, Reason
from agent_dispatch.core.render.amounts import some_of

_NAMED = 3
#: For each issue, those that wait for it.
_Dependants = dict[Key, set[Key]]


def outcome(step: SubIssue, steps: Steps) -> StepState | None:
    """None until it is over. A merge counts even if it has left the issue open."""
    progress = steps.progress.get(step.key)
    merged = progress is not None and progress.state is StepState.MERGED
    if step.state == "dropped":
        return StepState.DROPPED
    if merged or (step.state == "done" and step.merged_pull):
        return StepState.MERGED
    if step.state == "done":
        return StepState.UNCHANGED if progress and progress.words else StepState.DONE
    return None


def _all_waiting_for(key: Key, dependants: _Dependants) -> set[Key]:
    found: set[Key] = set()
    unvisited = [key]
    while unvisited:
        new = dependants[unvisited.pop()] - found
        found |= new
        unvisited += new
    return found


def _by_blockers(unfinished: list[SubIssue], steps: Steps) -> _Dependants:
    dependants: _Dependants = defaultdict(set)
    for blocking, blocked in steps.further_links:
        dependants[blocking].add(blocked)
    for step in unfinished:
        dependants[step.key] |= {*step.dependants, steps.parent.key}
        for blocker in step.blockers:
            if blocker.state == "open":
                dependants[blocker.key].add(step.key)
    return dependants


def _blocked(step: SubIssue, dependants: _Dependants) -> Condition | None:
    waiting_for_it = _all_waiting_for(step.key, dependants)
    for blocker in step.blockers:
        name = blocker.name_in(step)
        if blocker.state == "dropped":
            message = f"Its blocker, {name}, was closed as not planned. Remove the blocker, or close that as completed."
            return Condition(Reason.BLOCKER_DROPPED, message)
        if blocker.state == "open" and blocker.key in waiting_for_it:
            message = f"It and its blocker, {name}, wait for each other. Remove a blocker from that circle."
            return Condition(Reason.BLOCKER_CIRCLE, message)
    names = [blocker.name_in(step) for blocker in step.blockers if blocker.state == "open"]
    return Condition(Reason.AWAITS_STEP, f"It is blocked by {some_of(names, _NAMED)}.") if names else None


def _behind(step: SubIssue, earlier: list[SubIssue], steps: Steps) -> Condition | None:
    """`earlier` are the steps that come before it in its repository."""
    if unfinished := [each for each in earlier if outcome(each, steps) is None]:
        return Condition(Reason.AWAITS_STEP, f"It comes after {unfinished[-1].name_in(step)}.")
    if earlier and earlier[-1].state == "dropped":
        return Condition(
            Reason.BLOCKER_DROPPED,
            f"It comes after {earlier[-1].name_in(step)}, which was closed as not planned. "
            "Remove that from the parent, or close it as completed.",
        )
    return None


def _beside(step: SubIssue, unfinished: list[SubIssue], steps: Steps) -> Condition | None:
    """A step that has been moved ahead of one that is under way still waits for it."""
    for other in unfinished:
        progress = steps.progress.get(other.key)
        is_neighbour = other is not step and other.repository_id == step.repository_id
        if is_neighbour and progress and progress.holds_review:
            return Condition(Reason.AWAITS_STEP, f"It comes after {other.name_in(step)}.")
    return None


def _in_order(steps: Steps) -> Iterator[tuple[SubIssue, Condition | None]]:
    """Each unfinished step. One that names another step as a blocker goes by its blockers alone."""
    unfinished = [step for step in steps.listed if outcome(step, steps) is None]
    siblings, dependants = {step.key for step in steps.listed}, _by_blockers(unfinished, steps)
    blocked = {step.key: _blocked(step, dependants) for step in unfinished}
    for place, step in enumerate(steps.listed):
        if step.key not in blocked:
            continue
        if any(blocker.key in siblings for blocker in step.blockers):
            yield step, blocked[step.key]
            continue
        # Blockers outrank the order, which therefore never closes a circle.
        waiting_for_it = _all_waiting_for(step.key, dependants)
        here = (each for each in steps.listed[:place] if each.repository_id == step.repository_id)
        earlier = [each for each in here if each.key not in waiting_for_it]
        for each in earlier:
            if each.key in blocked:  # One that is over waits for nothing, whatever its blockers.
                dependants[each.key].add(step.key)
        yield step, blocked[step.key] or _behind(step, earlier, steps) or _beside(step, unfinished, steps)


def canaries(steps: Steps, wanted: int | None) -> list[SubIssue] | None:
    """The steps that may go while the rest wait, or None if none need wait. One that fails keeps its place."""
    places = (wanted or 0) - sum(outcome(step, steps) is StepState.MERGED for step in steps.listed)
    if places <= 0:
        return None
    begun, ready = [], []
    for step, wait in _in_order(steps):
        if (progress := steps.progress.get(step.key)) and progress.has_attempt:
            begun.append(step)
        elif wait is None and step.repository_id not in steps.unserved:
            ready.append(step)
    return begun + ready[: max(places - len(begun), 0)]


def turns(steps: Steps, mandate: Mandate) -> dict[Key, Condition]:
    """Why each step waits for others. It is the turn of any that is not named."""
    waits = {step.key: wait for step, wait in _in_order(steps) if wait}
    if (chosen := canaries(steps, mandate.canaries)) is None:
        return waits
    why = Condition(Reason.AWAITS_CANARIES, f"It waits until the first {mandate.canaries} step(s) have merged.")
    return {step.key: why for step in steps.listed if step not in chosen} | waits


def _came_later(step: SubIssue, approval: Approval, parent: str) -> Condition | None:
    if step.added_at is None:  # Its timeline may lag.
        message = f"GitHub does not yet show when it was added to its parent, {parent}. It can be approved by itself."
        return Condition(Reason.AWAITS_PARENT, message)
    # Times have one-second resolution, so another's link in the same second may have come after.
    if step.added_at < approval.at or (step.added_at, step.added_by) == (approval.at, approval.actor.login):
        return None
    message = f"It was added after its parent, {parent}, was approved. Approve it by itself, or the parent anew."
    return Condition(Reason.ADDED_AFTER_APPROVAL, message)


def held_by_parent(step: SubIssue, steps: Steps, mandate: Mandate, own_at: datetime | None) -> Condition | None:
    """`own_at` is the time of the step's own approval. The reasons stay on the parent, which may be private."""
    parent, approval = steps.parent.name_in(step), mandate.approval
    if mandate.hold:
        return Condition(Reason.AWAITS_PARENT, f"Its parent, {parent}, is held back, and so are all its steps.")
    if approval is None and own_at and (mandate.stopped_at is None or own_at > mandate.stopped_at):
        return None
    if approval is None:
        how = "approve that, or this issue anew" if own_at else "approve that, or this issue by itself"
        message = f"Its parent, {parent}, is not approved, or has been stopped. A maintainer can {how}."
        return Condition(Reason.AWAITS_PARENT, message)
    return None if own_at or mandate.has_planned(step, steps.parent) else _came_later(step, approval, parent)
