"""What an agent would be sent. It comes from the code that sends it, run on a copy of the store."""

from dataclasses import dataclass, replace

from agent_dispatch.base.errors import ConfigError
from agent_dispatch.bootstrap.runtime import Runtime
from agent_dispatch.controller.context import RepoContext
from agent_dispatch.controller.sync import sync_issue
from agent_dispatch.core.attempt.record import IN_FLIGHT, Attempt, LaneRef
from agent_dispatch.core.issue import eligibility, start_instructions
from agent_dispatch.core.issue.next_start import Approval, ApprovedPlan
from agent_dispatch.core.issue.observed import GHOST
from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.issue.snapshots import IssueSnapshot
from agent_dispatch.core.lane.lookup import lane_of
from agent_dispatch.core.plan.reading import waiting_plan
from agent_dispatch.core.plan.rules import cannot_plan
from agent_dispatch.core.policy.dispatch import LanePolicy, Policy
from agent_dispatch.core.session.marker import Marker
from agent_dispatch.sweep.briefing import Briefing
from agent_dispatch.sweep.round_start import RoundStart
from agent_dispatch.sweep.start import too_long
from agent_dispatch.views.explain import rehearse


@dataclass(frozen=True)
class CommentLeftOut:
    id: int
    author: str
    why: str


@dataclass(frozen=True)
class Preview:
    repository: str
    number: int
    lane: str
    prompt: str
    #: Their ids on GitHub.
    screenshots: tuple[str, ...] = ()
    comments_left_out: tuple[CommentLeftOut, ...] = ()
    remarks: tuple[str, ...] = ()


def preview(runtime: Runtime, repository: str, number: int, lane_name: str | None) -> Preview:
    """Changes nothing. A lane is read only if a round is due on it."""
    return rehearse(runtime, repository, number, lambda ctx: _preview(ctx, number, lane_name))


def _preview(ctx: RepoContext, number: int, lane_name: str | None) -> Preview:
    fresh = sync_issue(ctx, number)
    if fresh.issue is None:
        raise ConfigError(f"GitHub shows no issue {number} in {ctx.repository.name}.")
    attempt = fresh.record.current_attempt
    if attempt and attempt.lane and attempt.follow_up.due and fresh.session and fresh.session.session:
        lane = ctx.lane(attempt.lane).policy
        due = ("This is the round that is due. Its name in the first line is made when it is sent.",)
        return Preview(ctx.repository.name, number, lane.name, RoundStart(ctx, fresh, lane).prompt, remarks=due)
    return _start(ctx, fresh, _lane(ctx.policy, fresh.record, lane_name))


def _lane(policy: Policy, record: IssueRecord, name: str | None) -> LanePolicy:
    attempt = record.current_attempt
    if name is not None:
        if named := policy.lane_named(name):
            return named
        raise ConfigError(f"There is no such lane. The lanes are {', '.join(policy.lane_names)}.")
    if attempt and attempt.lane and attempt.state in IN_FLIGHT:
        return lane_of(attempt.lane, policy)
    return next(iter(eligibility.lanes_for(record.queue or record.grounds.tier or "", policy)), policy.lanes[0])


def _after(record: IssueRecord, attempt: Attempt) -> tuple[IssueRecord, str]:
    """The record once its attempt has been ended, and a sentence on the command that would do so."""
    plan, ended = waiting_plan(attempt), replace(start_instructions.hand_on(record), attempt=None)
    if plan is None:
        return ended, "This is what a retry would send."
    if len(plan.steps) > 1:
        return ended.with_grounds(purpose="plan"), "A plan waits. This is what `/agent reply` would add its text to."
    approved = ApprovedPlan(Approval(GHOST, attempt.began_at), plan.text)
    ended = ended.with_next_start(plan=approved, last_ending=None).with_grounds(purpose="change")
    return ended, "A plan waits. This is what `/agent approve` would send."


def _start(ctx: RepoContext, fresh: IssueSnapshot, policy: LanePolicy) -> Preview:
    record, issue, attempt = fresh.record, fresh.issue, fresh.record.current_attempt
    assert issue is not None
    attempt_id, about = ctx.runtime.new_id(), "The attempt's id in the first line is made at the start."
    if attempt and attempt.state in IN_FLIGHT:
        attempt_id, about = attempt.id, "It has started. This is made from the issue and its comments as they are now."
    elif attempt:
        record, what = _after(record, attempt)
        about = f"{what} {about}"
    elif not record.queue:
        about = f"It is not queued. {record.standing.message} {about}"
    lane = ctx.lane(LaneRef.of(policy))
    briefing = Briefing(ctx, record, issue, lane, str(Marker(ctx.repository.name, issue.number, attempt_id)))
    briefing.fetch_screenshots()
    found = Preview(ctx.repository.name, issue.number, policy.name, briefing.prompt)
    refusal = cannot_plan(policy, lane.capabilities, briefing.task.purpose) or too_long(issue, lane, found.prompt)
    unread = briefing.task.unread and f"Left out: {briefing.task.unread} comment(s) older than the last hundred."
    remarks = [about, refusal and refusal.message, unread, *(f"Left out: {x}" for x in briefing.pictures_left_out)]
    return replace(
        found,
        screenshots=tuple(each.id for each in briefing.screenshots),
        comments_left_out=tuple(
            CommentLeftOut(each.comment.id, each.comment.author.login, each.left_out)
            for each in briefing.task.remarks
            if each.left_out
        ),
        remarks=tuple(each for each in remarks if each),
    )
