"""The words of a plan: what the agent is asked for, and how its answer is shown. The answer is always a code block."""

import re
import textwrap

from agent_dispatch.core.plan.reading import END, MAX_CHARACTERS, MAX_STEPS, MAX_TITLE_CHARACTERS, Plan
from agent_dispatch.core.reasons import Reason
from agent_dispatch.core.text.fences import fenced

#: A code block does not wrap, so the end of a longer line would be out of sight.
_COLUMNS = 100
_MENTION_OR_REFERENCE = re.compile(r"(?<=@)|(?<=#)(?=[0-9])|(?<=GH-)(?=[0-9])|(?<=://)", re.IGNORECASE)

NEXT_STEPS = {
    Reason.FINDING: "Close the issue if that settles it. `/agent reply TEXT` asks again; `/agent start` starts work.",
    Reason.PLAN_UNREADABLE: "To ask for another, comment `/agent reply TEXT` on the issue.",
    Reason.UNASKED_PULL_REQUEST: "Review it yourself, or close it and comment `/agent plan` on the issue.",
    Reason.CANNOT_PLAN: "Comment `/agent retry LANE` to ask another lane, or `/agent start` to go without a plan.",
}
HOW_TO_ANSWER = f"""\
Edit no file, and make no commit, branch or pull request. A maintainer reads your answer and decides what happens. Put \
all of it in your last message, as plain text of at most {MAX_CHARACTERS:,} characters, in this form:

PLAN: the cause or the approach, and any risk, in a few sentences
STEP 1: a title of at most {MAX_TITLE_CHARACTERS} characters
What to change and where, and how to tell that it works.
STEP 2: and so on
{END}

Each step becomes one pull request, by an agent that has not seen your work, once the step before is merged. So give \
one step if one pull request can do it all, and never more than {MAX_STEPS}. If nothing needs changing, or you were \
asked only for a diagnosis, give no steps and start your message with "FINDING:". If you cannot plan without an \
answer, start it with "QUESTION:"."""


def how_to_approve(plan: Plan) -> str:
    does = "starts it" if len(plan.steps) == 1 else f"makes its {len(plan.steps)} steps sub-issues, which run in order"
    return f"`/agent approve` {does}; `/agent reply TEXT` asks for changes."


def block(text: str) -> str:
    """Whole. It mentions nobody, closes nothing and carries no markup."""
    return fenced("\n".join(part for line in text.split("\n") for part in _wrapped(line)))


def _wrapped(line: str) -> list[str]:
    return textwrap.wrap(line, _COLUMNS, expand_tabs=False, break_on_hyphens=False) or [""]


def step_title(plan: Plan, place: int) -> str:
    """A title finds its way into commit messages, where it could mention someone or close an issue."""
    return _MENTION_OR_REFERENCE.sub("\N{WORD JOINER}", plan.steps[place].title)


def step_body(plan: Plan, place: int, parent_number: int, approver: str) -> str:
    step = plan.steps[place]
    parts = [
        f"Step {place + 1} of {len(plan.steps)} of the plan for #{parent_number}, which an agent wrote and "
        f"`{approver}` approved.",
        block(step.text or step.title),
    ]
    if plan.overview:
        parts += ["The plan as a whole:", block(plan.overview)]
    return "\n\n".join(parts)
