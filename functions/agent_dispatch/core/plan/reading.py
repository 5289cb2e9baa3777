"""What an agent that was asked for a plan has answered."""

import re
from dataclasses import dataclass
from itertools import pairwise

from agent_dispatch.core.attempt.record import Attempt
from agent_dispatch.core.reasons import Reason
from agent_dispatch.core.text.characters import visible_characters

#: It must fit one comment, and leave room for the issue in a workflow's input.
MAX_CHARACTERS = 30_000
#: GitHub's limit on the sub-issues of one issue, closed ones included.
MAX_STEPS = 100
MAX_TITLE_CHARACTERS = 200
END = "END OF PLAN"

#: Models like to set these words in bold, as a heading or in a list.
_BEFORE, _AFTER = r"^ {0,3}(?:#{1,6} +|[-*] +)?[*_`]{0,3}", r"[*_`]{0,3}"
_STEP = rf"{_BEFORE}STEP +([0-9]{{1,6}}){_AFTER} ?[-:.)\N{{EN DASH}}\N{{EM DASH}}](?:[*_]{{1,3}}(?=\s))?(.*)"
_END = re.compile(rf"{_BEFORE}{END}\.?{_AFTER}\.?$", re.IGNORECASE | re.MULTILINE)
_FINDING = re.compile(rf"{_BEFORE}(?:FINDING|DECLINED){_AFTER}(?::|$)", re.IGNORECASE | re.MULTILINE)
#: Such a comment marks what the dispatcher wrote, and which step a sub-issue is.
_OUR_MARK = re.compile(r"<!--(?=\s*agent-dispatch)", re.IGNORECASE)
#: A code block's fence is longer than any run of backticks in it.
_LONG_FENCE = re.compile("`{21,}")


@dataclass(frozen=True)
class Step:
    title: str
    text: str


@dataclass(frozen=True)
class Plan:
    #: The whole answer, which is what a maintainer is shown.
    text: str
    #: What comes before the first step.
    overview: str
    steps: tuple[Step, ...]


@dataclass(frozen=True)
class Finding:
    """There is nothing to do, or it should not be done."""


@dataclass(frozen=True)
class Unreadable:
    #: A sentence.
    cause: str


NO_STEPS = Unreadable('It has no line that starts with "STEP 1:" or "FINDING:".')


def cleaned(words: str) -> str:
    """The answer as it is stored, shown and sent on. One that is too long stays too long."""
    lines = (visible_characters(line).rstrip() for line in words.splitlines())
    text = _OUR_MARK.sub("<! --", "\n".join(lines).strip())
    return _LONG_FENCE.sub("`" * 20, text)[: MAX_CHARACTERS + 1]


def read(text: str) -> Plan | Finding | Unreadable:
    """For `cleaned` text. Without its last line a plan may have been cut on its way, so it is not taken."""
    # A step may well have a "Step 1:" of its own, so other spellings count only where the right one is missing.
    headings = list(re.finditer(_STEP, text, re.MULTILINE)) or list(re.finditer(_STEP, text, re.MULTILINE | re.I))
    if not headings:
        return Finding() if _FINDING.search(text) else NO_STEPS
    end = _END.search(text, headings[-1].end())
    if end is None and _FINDING.match(text):
        return Finding()
    if len(headings) > MAX_STEPS:
        return Unreadable(f"It has more than {MAX_STEPS} steps, and an issue holds no more sub-issues than that.")
    if len(text) > MAX_CHARACTERS:
        return Unreadable(f"It is longer than {MAX_CHARACTERS:,} characters.")
    if end is None:
        return Unreadable(f'It does not end with the line "{END}", so it may have been cut short.')
    steps = []
    for number, (heading, following) in enumerate(pairwise([*headings, end]), 1):
        title = " ".join(heading[2].split()).removeprefix("**").removesuffix("**").strip()
        if int(heading[1]) != number:
            return Unreadable(f"It has step {int(heading[1])} where step {number} belongs.")
        if not 0 < len(title) <= MAX_TITLE_CHARACTERS:
            return Unreadable(f"Step {number} needs a title of 1 to {MAX_TITLE_CHARACTERS} characters.")
        steps.append(Step(title, text[heading.end() : following.start()].strip("\n")))
    return Plan(text, text[: headings[0].start()].strip(), tuple(steps))


def plan_in(text: str | None) -> Plan | None:
    answer = read(text or "")
    return answer if isinstance(answer, Plan) else None


def waiting_plan(attempt: Attempt | None) -> Plan | None:
    """Not one that a provider keeps, and approves by its own means."""
    if attempt is None or not attempt.is_planning or attempt.why.reason is not Reason.AWAITING_PLAN_APPROVAL:
        return None
    return plan_in(attempt.report.note)
