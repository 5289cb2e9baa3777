"""Which attempts only plan, and where one stands once its agent has answered."""

from agent_dispatch.core.attempt.record import Attempt, Purpose
from agent_dispatch.core.issue.observed import Issue
from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.plan import reading
from agent_dispatch.core.plan.reading import Finding, Plan
from agent_dispatch.core.policy.dispatch import LanePolicy
from agent_dispatch.core.reasons import Condition, Reason
from agent_dispatch.core.session.observed import Capabilities, Session, SessionState

_ANSWERED = (SessionState.COMPLETED, SessionState.AWAITING_USER_FEEDBACK)


def plans_first(lane: LanePolicy, can: Capabilities) -> bool:
    """A provider with a plan approval of its own is left to use that."""
    return lane.require_plan_approval and not can.plan_approval


def purpose_on(lane: LanePolicy, can: Capabilities, record: IssueRecord, issue: Issue) -> Purpose:
    """Of what is sent to that lane next."""
    if record.current_attempt:
        return record.current_attempt.grounds.purpose
    return "plan" if plans_first(lane, can) and not _has_a_plan(record, issue) else record.grounds.purpose


def _has_a_plan(record: IssueRecord, issue: Issue) -> bool:
    """Its own, or the one of which it is a step."""
    if record.next_start.plan:
        return True
    family = issue.family
    return family is not None and family.mandate.has_planned(family.itself, family.steps.parent)


def cannot_plan(lane: LanePolicy, can: Capabilities, purpose: Purpose) -> Condition | None:
    if purpose != "plan" or can.last_words:
        return None
    message = f"Lane {lane.name} cannot give a plan, because its provider does not pass on what the agent says."
    return Condition(Reason.CANNOT_PLAN, message)


def by_answer(attempt: Attempt, session: Session) -> Condition | None:
    """None while it works, and for a failure or a question, which are like any other attempt's."""
    if not attempt.is_planning or session.state not in _ANSWERED or attempt.report.outcome == "failed":
        return None
    answer = reading.read(attempt.report.note or "")
    if isinstance(answer, Plan):
        steps = f"{len(answer.steps)} steps" if len(answer.steps) > 1 else "one step"
        return Condition(Reason.AWAITING_PLAN_APPROVAL, f"The agent's plan has {steps}, and waits for approval.")
    if isinstance(answer, Finding):
        return Condition(Reason.FINDING, "The agent has a finding for you, and no plan.")
    asks = attempt.report.outcome == "question" or session.state is SessionState.AWAITING_USER_FEEDBACK
    if answer is reading.NO_STEPS and asks:
        return None
    cause = answer.cause if attempt.report.note else "Its session left no words."
    return Condition(Reason.PLAN_UNREADABLE, f"The agent's answer cannot be used as a plan. {cause} Nothing starts.")


def unasked_pull_request(attempt: Attempt) -> Condition | None:
    """Only our own runner can keep an agent from opening one. It gets no rounds, and is never called ready."""
    pull = next((each for each in attempt.pull_requests if each.state == "open"), None)
    if pull is None:
        return None
    message = f"The agent was asked only for a plan, and opened {pull.url}. Nobody approved that work."
    return Condition(Reason.UNASKED_PULL_REQUEST, message)
