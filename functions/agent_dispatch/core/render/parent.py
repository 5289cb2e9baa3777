"""A parent's steps in words, and the table in its status comment."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from agent_dispatch.core.parent.record import Parent, Step, StepState
from agent_dispatch.core.reasons import Reason
from agent_dispatch.core.render.amounts import cost
from agent_dispatch.core.spend.record import Cost
from agent_dispatch.core.text.sanitize import visible_line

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
HEADINGS = {Reason.STEPS_UNDER_WAY: "Running", Reason.STEPS_STUCK: "Needs attention", Reason.STEPS_DONE: "Done"}
NEXT_STEPS = {
    Reason.STEPS_UNDER_WAY: "Review each pull request as it comes. To start no more steps, comment `/agent cancel`.",
    Reason.STEPS_STUCK: "See to the steps that wait for a person. The rest then go on by themselves.",
    Reason.STEPS_DONE: "Close this issue, unless work remains.",
}
PARENTS_ATTEMPT = "It has sub-issues now. Comment `/agent retry` to end its own attempt, so that they can start."
_TITLE_CHARACTERS, _NOTE_CHARACTERS = 80, 250
#: A comment takes 65,536 characters. A table that would come near that goes without titles and notes.
_TABLE_CHARACTERS = 50_000
_BAR = "\N{FULLWIDTH VERTICAL LINE}"
_IN_CODE = str.maketrans({"|": _BAR, "`": "'"})
_IN_A_SENTENCE = str.maketrans({"|": _BAR, "<": "&lt;", "@": "@\N{WORD JOINER}", "[": "&#91;"})
_BARE_NUMBER = re.compile(r"(?<= )#[0-9]+")


def summary(parent: Parent) -> str:
    """It names no step, so it may stand anywhere."""
    counts = Counter(step.state for step in parent.steps)
    parts = [f"{counts[state]} {words}" for state, words in STATES.items() if counts[state]]
    parts += [f"{parent.unseen} that the dispatcher may not read"] if parent.unseen else []
    over, total = sum(step.state.is_over for step in parent.steps), len(parent.steps) + parent.unseen
    return f"{over} of {total} steps are done: {', '.join(parts)}." if parts else "It has no steps."


def state_in_words(state: StepState) -> str:
    return STATES[state].removeprefix("with ")


def costs(spent: Sequence[Cost]) -> str:
    return " and ".join(filter(None, map(cost, spent)))


def _code(text: str, most: int) -> str:
    """Someone else's words in a cell, where they mention nobody, carry no markup and end neither cell nor row."""
    line = visible_line(text).translate(_IN_CODE)
    shown = line if len(line) <= most else f"{line[:most]}..."
    return f"`{shown}`" if shown else ""


def _note(step: Step) -> str:
    """Our sentence names issues as the step's own repository does, and may quote names from elsewhere."""
    if step.state is StepState.UNCHANGED and step.progress and step.progress.words:
        return _code(step.progress.words, _NOTE_CHARACTERS)
    sentence = " ".join(step.note.split()).translate(_IN_A_SENTENCE)
    return _BARE_NUMBER.sub(lambda number: f"{step.repository}{number[0]}", sentence)


def _cells(step: Step, parent: Parent) -> list[str]:
    state, progress = state_in_words(step.state).capitalize(), step.progress
    if step.private and not parent.private:
        return ["A step in a private repository", state, "", ""]
    title, note = _code(step.title, _TITLE_CHARACTERS), _note(step)
    return [
        f"{step.repository}#{step.number} {title}".rstrip(),
        f"{state}: {note}" if note else state,
        (progress.pull_request or "") if progress else "",
        costs(progress.costs if progress else ()).translate(_IN_A_SENTENCE),
    ]


def _table(parent: Parent) -> str:
    head = [["Step", "State", "Pull request", "Cost"], ["---"] * 4]
    rows = [*head, *(_cells(step, parent) for step in parent.steps)]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _without_words(step: Step) -> Step:
    return replace(step, title="", note="", progress=step.progress and replace(step.progress, words=None))


def table(parent: Parent) -> str:
    whole = _table(parent) if parent.steps else ""
    if len(whole) <= _TABLE_CHARACTERS:
        return whole
    return _table(replace(parent, steps=tuple(map(_without_words, parent.steps))))
