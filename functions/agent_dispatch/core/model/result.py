"""How a session ended, by the agent's own account. The agent can write anything here, so none of it starts work."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

Outcome = Literal["changed", "planned", "question", "declined", "failed"]
Fault = Literal["bad_key", "no_credit", "overloaded", "limit", "usage_limit", "not_published"]
Verdict = Literal["proved", "passes", "fails", "unknown"]

#: The third line of a prompt that asks for a plan. The marker comes before it, and nobody else's text does.
PLAN_ONLY = "Plan only: read the code, and change nothing."

#: The prompt asks for these openings. Models like to set them in bold or as a heading.
_OPENING = re.compile(r"[\s*_#`>]{0,20}(?:(question)|declined)[*_`]{0,3}:[*_`]{0,3}\s*", re.IGNORECASE)
#: A round's prompt asks for `THREAD 123: ...`. In lower case, only a long number tells it from a stack trace's line.
_ANSWER = re.compile(
    r" {0,3}(?:#{1,6} +|[-*] +|\d{1,3}[.)] +)?[*_`]{0,3}(?:THREAD|(?i:thread)(?= #?\d{6})) #?(?P<id>\d{1,18})"
    r"[*_`]{0,3}(?: \([^)]{0,300}\))?[*_`]{0,3}(?: ?:(?:[*_`]{1,3}(?=\s|$))?| [-\N{EN DASH}\N{EM DASH}] |\s*$)"
)
#: The other parts of a last message, each of which ends an answer.
_OTHER_PART = re.compile(
    r" {0,3}(?:(?:#{1,6} +)?[*_`]{0,3}(?:(?:PR )?TITLE|COMMIT MESSAGE|(?:PR )?DESCRIPTION|QUESTION|DECLINED)\b"
    r"|(?:#{1,6} +|\*\*)?(?:Title|Commit [Mm]essage|Description)(?:\*\*)?(?::|\s*$))"
)
_FENCE = re.compile(r"\s*(?:```[^`]*|~~~.*)$")
_ANSWERS_CHARACTERS = 50_000


@dataclass(frozen=True)
class ReportedProof:
    """What a run says that proving found. Without a verdict, the run reported none."""

    verdict: Verdict | None = None
    #: The commit that was judged. One that names none is taken to be about the head that is next read.
    commit: str | None = None
    summary: str | None = None
    #: The first few, and how many more there were.
    weakened: tuple[str, ...] = ()
    more_weakened: int = 0

    def is_about(self, head: str | None) -> bool:
        return self.commit is None or head is None or head.startswith(self.commit)


@dataclass(frozen=True)
class AgentResult:
    """Empty where the agent left none, or none that can be read."""

    outcome: Outcome | None = None
    summary: str | None = None
    #: In the lane's unit. None is unknown, which is not zero.
    spend: float | None = None
    tokens: int | None = None
    fault: Fault | None = None
    #: With `usage_limit`.
    resets_at: datetime | None = None
    proof: ReportedProof | None = None


def asks_for_a_plan(prompt: str) -> bool:
    """The runner goes by the prompt, since a workflow of the user's own would refuse a further input."""
    return prompt.splitlines()[2:3] == [PLAN_ONLY]


def result_in(message: str | None) -> AgentResult | None:
    """The question or refusal in an agent's last message, on lanes that report nothing else."""
    if message and (opening := _OPENING.match(message)):
        return AgentResult("question" if opening[1] else "declined", message[opening.end() :] or None)
    return None


def split_answers(message: str) -> tuple[str, dict[str, str]]:
    """A last message without its answers to review threads, and those answers by the thread's id."""
    rest: list[str] = []
    answers: dict[str, list[str]] = {}
    current, in_code = rest, False
    for line in re.split(r"\r\n?|\n", message):
        # Even in a code block: the agent may have put its whole message in one, or left one open.
        if opening := _ANSWER.match(line):
            current = answers[opening["id"]] = []
            line, in_code = line[opening.end() :], False
        elif not in_code and _OTHER_PART.match(line):
            current = rest
        in_code ^= bool(_FENCE.match(line))
        current.append(line)
    if not answers:
        return message, {}
    texts = {thread: "\n".join(lines).strip() for thread, lines in answers.items()}
    return "\n".join(rest).strip(), _within_limit({thread: text for thread, text in texts.items() if text})


def with_answers(message: str, answers: dict[str, str]) -> str:
    parts = (f"THREAD {thread}: {text}" for thread, text in _within_limit(answers).items())
    return "\n\n".join(filter(None, (message, *parts)))


def _within_limit(answers: dict[str, str]) -> dict[str, str]:
    """Past the limit each gets an equal share. A round asks for a hundred answers at most."""
    kept, cut = dict(list(answers.items())[:200]), " [The rest is left out.]"
    if sum(map(len, kept.values())) <= _ANSWERS_CHARACTERS:
        return kept
    share = _ANSWERS_CHARACTERS // len(kept)
    return {thread: text if len(text) <= share else text[: share - len(cut)] + cut for thread, text in kept.items()}
