"""A parent's approver is told once when all its steps are done, and once for each step on which it gets stuck."""

from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.parent.record import StepState
from agent_dispatch.core.reasons import Reason
from agent_dispatch.core.render import news
from agent_dispatch.core.render.news import News


def news_of(record: IssueRecord, who: str | None) -> News | None:
    parent, why = record.as_parent, record.standing
    if parent is None or parent.approval is None or why.reason not in (Reason.STEPS_DONE, Reason.STEPS_STUCK):
        return None
    first_stuck = next((step.key for step in parent.steps if step.state is StepState.NEEDS_PERSON), None)
    return news.about_steps(why, f"{parent.approval.at.timestamp()} {first_stuck}", who)
