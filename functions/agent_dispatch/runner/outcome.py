"""What a run comes to, from the agent's words and its work."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from agent_dispatch.core.model.result import Fault, Outcome, result_in, split_answers
from agent_dispatch.runner.agents.faults import fault_in, reset_time
from agent_dispatch.runner.agents.program import Report

#: With `merge` the agent edited nothing, and git's own merge is ready to publish.
Change = Literal["none", "merge", "edits"]
_MAX_MESSAGE = 100_000
#: More than the dispatcher takes for a plan, and less than it reads of a result even at six bytes each.
_MAX_PLAN = 40_000


@dataclass(frozen=True)
class Ending:
    outcome: Outcome
    summary: str
    fault: Fault | None = None
    resets_at: datetime | None = None


def judge(report: Report, change: Change, problems: list[str], now: datetime) -> Ending:
    """`problems` say why the work cannot be published. Answers to review threads decide nothing, and are left out."""
    if report.limit:
        return Ending("failed", "\n\n".join([report.limit, *problems]), "limit")
    if report.error:
        fault = fault_in(report.error, report.status)
        resets_at = reset_time(report.error, now) if fault == "usage_limit" else None
        return Ending("failed", "\n\n".join([report.error, *problems]), fault, resets_at)
    message, answers = split_answers((report.message or "").strip())
    message = message[:_MAX_MESSAGE]
    if objection := _objection(message, on_any_line=change != "edits"):
        return objection
    if problems:
        return Ending("failed", "\n\n".join([" ".join(problems), message]).strip())
    asks = message.rstrip("*_ ").endswith(("?", "\N{FULLWIDTH QUESTION MARK}"))
    if change == "edits" or (change == "merge" and not asks):
        return Ending("changed", message)
    unsaid = f"The agent changed nothing, and {'answered in the review threads' if answers else 'did not say why'}."
    return Ending("question" if asks else "declined", message or unsaid)


def judge_plan(report: Report, now: datetime) -> Ending:
    """The message stays whole: the dispatcher reads it, and tells a plan that is too long from one that was cut."""
    if report.limit or report.error:
        return judge(report, "none", [], now)
    message = (report.message or "").strip()[:_MAX_PLAN]
    objection = result_in(message)
    return Ending(objection.outcome if objection and objection.outcome else "planned", message)


def _objection(message: str, on_any_line: bool) -> Ending | None:
    """A question or a refusal. Beside finished work, one that comes later in the message is only a remark."""
    starts = [line.start() for line in re.finditer(r"(?m)^\S", message)] if on_any_line else [0]
    for start in starts:
        found = result_in(message[start:])
        if found and found.outcome:
            return Ending(found.outcome, message[:start] + (found.summary or ""))
    return None
