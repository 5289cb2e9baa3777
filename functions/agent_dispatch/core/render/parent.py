"""A parent's steps in words: its table, and how one issue is named on another."""

from collections import Counter

from agent_dispatch.core.parent.record import Parent, StepState

STATES = {
    StepState.MERGED: "merged",
    StepState.DONE: "closed as done",
    StepState.UNCHANGED: "with nothing to change",
    StepState.DROPPED: "not planned",
    StepState.IN_REVIEW: "in review",
    StepState.RUNNING: "running",
    StepState.QUEUED: "queued",
    StepState.WAITING: "waiting",
    StepState.NEEDS_PERSON: "waiting for a person",
}


def summary(parent: Parent) -> str:
    """It names no step, so it may stand anywhere."""
    counts = Counter(step.state for step in parent.steps)
    parts = [f"{counts[state]} {words}" for state, words in STATES.items() if counts[state]]
    parts += [f"{parent.unseen} that the dispatcher may not read"] if parent.unseen else []
    over, total = sum(step.state.is_over for step in parent.steps), len(parent.steps) + parent.unseen
    return f"{over} of {total} steps are done: {', '.join(parts)}." if parts else "It has no steps."
