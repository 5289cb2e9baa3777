"""An issue's record as people see it."""

from dataclasses import dataclass, replace
from datetime import datetime

from agent_dispatch.base.logs import redact
from agent_dispatch.bootstrap.runtime import Runtime
from agent_dispatch.core.attempt.record import Attempt, AttemptState
from agent_dispatch.core.issue.observed import PullRequest
from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.lane.lookup import lane_of
from agent_dispatch.core.policy.dispatch import Policy
from agent_dispatch.core.pull_request.blocker import Blocker
from agent_dispatch.core.reasons import Condition, Reason, Trait
from agent_dispatch.core.render.amounts import cost
from agent_dispatch.core.render.blockers import line, shown_blockers, shown_notes
from agent_dispatch.core.render.comment import next_step, round_lines
from agent_dispatch.core.render.proof import ShownProof, shown_proof
from agent_dispatch.core.spend.record import Cost
from agent_dispatch.github.addresses import site_url
from agent_dispatch.lanes.registry import open_lane, providers
from agent_dispatch.views.remedies import REMEDIES


@dataclass(frozen=True, kw_only=True)
class IssueView:
    repository: str
    number: int
    title: str
    url: str
    #: The attempt's state, or `waiting`.
    state: str
    #: The issue's own reason; for one that is merely queued, the first closed gate.
    reason: Reason
    message: str
    #: What happens next or would change it, where the message does not say.
    next: str | None = None
    #: Since when it has been in this state, and when its reason ends by itself, if those are known.
    since: datetime | None = None
    until: datetime | None = None
    #: In its repository's queue, from 1.
    place: int | None = None
    tier: str | None = None
    lane: str | None = None
    session_url: str | None = None
    pull_requests: tuple[PullRequest, ...] = ()
    #: What stands between its pull request and a merge, and what else a reviewer should know.
    blockers: tuple[Blocker, ...] = ()
    review_notes: tuple[str, ...] = ()
    proof: ShownProof | None = None
    #: The provider's own words: the plan or question that waits, or why it failed.
    note: str | None = None
    #: What its attempt has cost, in words: money, or else tokens.
    cost: str | None = None
    #: One line for each of its latest rounds.
    rounds: tuple[str, ...] = ()
    author: str | None = None
    #: Who approved it, or wrote it if the router took it.
    approver: str | None = None
    #: Its session has been created, and the provider has not begun it.
    session_queued: bool = False
    #: What its session is doing now, where that can be read on this machine.
    activity: str | None = None
    #: Since when its pull request has waited for a person. None while it waits for checks or the agent.
    review_since: datetime | None = None

    @property
    def blocker_lines(self) -> list[str]:
        return [line(each) for each in self.blockers]

    @property
    def is_message_listed(self) -> bool:
        return any(each.message == self.message for each in self.blockers)


def issue_url(runtime: Runtime, repository: str, number: int) -> str:
    return f"{site_url(runtime.github.rest.base_url)}/{repository}/issues/{number}"


def view_of(runtime: Runtime, record: IssueRecord, policy: Policy, gate: Condition | None = None) -> IssueView:
    why, claim = record.why, record.current_attempt
    view = IssueView(
        repository=record.repository,
        number=record.number,
        title=redact(record.title),
        url=issue_url(runtime, record.repository, record.number),
        state=claim.state.shown.value if claim else "waiting",
        reason=why.reason,
        message=why.message,
        next=next_step(record, policy),
        since=_entered(claim) if claim else record.grounds.queued_at,
        until=why.until,
        tier=record.grounds.tier,
        note=record.attempt.report.note if record.attempt else None,
        author=record.grounds.author,
        approver=claim.grounds.approver if claim else record.grounds.approver,
    )
    if claim:
        lane, session_url = claim.lane.name if claim.lane else None, claim.session.url if claim.session else None
        spent = cost(Cost.of(record.spend))
        view = replace(view, lane=lane, session_url=session_url, pull_requests=claim.pull_requests, cost=spent)
        view = replace(view, review_since=_review_since(claim), proof=shown_proof(claim))
        view = replace(view, blockers=shown_blockers(claim), review_notes=shown_notes(claim))
        view = replace(view, activity=_activity(runtime, claim, policy))
        if claim.session_is_queued:
            view = replace(view, session_queued=True)
            if why.reason is Reason.STARTED:
                view = replace(view, message=f"Its session is queued on lane {lane}, and not yet seen at work.")
        if gate and claim.follow_up.due_at and gate.message not in view.message:
            view = replace(view, message=f"{view.message} {gate.message}", next=REMEDIES.get(gate.reason))
        return replace(view, rounds=tuple(round_lines(claim, record.spend)))
    if gate:
        view = replace(view, message=f"{view.message} {gate.message}")
    if gate and why.reason is Reason.QUEUED:
        view = replace(view, reason=gate.reason, until=gate.until, next=REMEDIES.get(gate.reason))
    if record.attempt and record.open:
        view = replace(view, message=f"{view.message} Last attempt: {record.attempt.why.message}")
    return view


def _activity(runtime: Runtime, attempt: Attempt, policy: Policy) -> str | None:
    if not (attempt.lane and attempt.session and attempt.is_alive):
        return None
    provider = providers().get(attempt.lane.provider)
    if provider is None or not provider.on_this_machine:
        return None
    return open_lane(lane_of(attempt.lane, policy), runtime.connections).activity(attempt.session.id)


def _review_since(attempt: Attempt) -> datetime | None:
    """A new commit needs a new look, so it starts the wait again."""
    pull, follow_up, reason = attempt.followed_pull, attempt.follow_up, attempt.why.reason
    unfollowed = reason is Reason.IN_REVIEW and not (pull.poll_soon or follow_up.live or follow_up.due)
    if attempt.state is AttemptState.IN_REVIEW and (pull.is_stuck or reason.has(Trait.AWAITS_REVIEW) or unfollowed):
        return max(filter(None, (_entered(attempt), pull.ready_at, pull.head_at)))
    return None


def _entered(attempt: Attempt) -> datetime:
    """A running attempt has a step for each state of its session, so this looks back past those."""
    since = None
    for step in reversed(attempt.timeline):
        if step.state is not attempt.state.shown:
            break
        since = step.at
    return since or attempt.began_at
