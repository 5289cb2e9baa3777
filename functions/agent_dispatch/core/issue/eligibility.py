"""Whether an issue is a candidate, for which lanes, and in what order."""

from dataclasses import dataclass, replace
from datetime import datetime

from agent_dispatch.core.issue import approval, rival_pulls, unattended
from agent_dispatch.core.issue.backoff import must_wait
from agent_dispatch.core.issue.next_start import Approval
from agent_dispatch.core.issue.observed import Actor, Issue, IssueSummary, Labels
from agent_dispatch.core.issue.record import START, IssueRecord, Todo
from agent_dispatch.core.model.repository_record import RepositoryRecord
from agent_dispatch.core.parent import on_steps, step
from agent_dispatch.core.parent.new_issue import was_made_as_a_step
from agent_dispatch.core.plan import making
from agent_dispatch.core.policy.dispatch import TIERS, LanePolicy, Policy
from agent_dispatch.core.policy.overrides import held_by_phrase
from agent_dispatch.core.reasons import Condition, Reason, Trait, clock_time
from agent_dispatch.core.render.comment import digest
from agent_dispatch.core.render.labels import LabelChanges, automatic_label_declined, router_changes
from agent_dispatch.core.routing import router
from agent_dispatch.core.routing.labels import tier_in_words
from agent_dispatch.core.routing.policy import RoutingPolicy
from agent_dispatch.core.routing.router import Route
from agent_dispatch.core.spend import budgets

#: The queue of approved work that no lane's tiers cover.
APPROVED = "approved"
#: The queue of what `run` has approved. No sweep reads it.
RUN = "run"
_NUMBERS = 10**10


@dataclass(frozen=True)
class Candidate:
    approver: Actor
    manual: bool


def _pin(lane: LanePolicy) -> str:
    return f"lane:{lane.name}"


def queues(policy: Policy) -> list[str]:
    return [*TIERS, APPROVED, *map(_pin, policy.lanes)]


def lanes_for(queue: str, policy: Policy) -> list[LanePolicy]:
    allowed = [lane for lane in policy.lanes if policy.allows(lane)]
    if queue == APPROVED:
        return allowed[:1]
    return [lane for lane in allowed if queue in lane.tiers or queue == _pin(lane)]


def rank(issue: IssueSummary, policy: Policy) -> int:
    """The highest sum of label weights first, then the lowest number."""
    tables = (policy.priority_weights, policy.size_weights, policy.bonus_weights)
    weight = sum(weight for table in tables for label, weight in table.items() if label in issue.labels)
    return issue.number - weight * _NUMBERS


def in_scope(issue: IssueSummary, repository: RepositoryRecord, policy: Policy) -> bool:
    return _out_of_scope(issue, repository, policy) is None


def _out_of_scope(issue: IssueSummary, repository: RepositoryRecord, policy: Policy) -> str | None:
    if (
        policy.automatic_scope == "new"
        and not repository.scope.backfilled
        and issue.created_at < repository.first_seen_at
    ):
        return "It was opened before the dispatcher's first run"
    return "It was not taken before the last upgrade" if unattended.is_passed_over(issue, repository, policy) else None


def _obstruction(issue: Issue) -> Condition | None:
    if issue.open_blockers:
        return Condition(Reason.BLOCKED, f"It waits for {issue.open_blockers} open issue(s) that block it to close.")
    return rival_pulls.still_open(issue)


def _automatic(issue: Issue, route: Route, policy: Policy, too_old: str | None) -> Candidate | Condition:
    approve = approval.how_to_approve(policy)
    if was_made_as_a_step(issue.body):
        return Condition(Reason.NOT_ELIGIBLE, f"It was made as a step of other work, so it needs approval. {approve}.")
    if not route.automatic(policy.automatic_tiers):
        return Condition(Reason.NOT_ELIGIBLE, f"{route.reason_under(policy.automatic_tiers)} {approve}.")
    if skipped := issue.labels.among(policy.automatic_skip_labels):
        return Condition(Reason.LEFT_FOR_PEOPLE, f"The label `{skipped[0]}` leaves it for people. {approve}.")
    if policy.automatic_queue_label not in issue.labels:
        if not too_old:
            return Condition(
                Reason.NOT_QUEUED, f"The label `{policy.automatic_queue_label}` was taken off it. {approve}."
            )
        return Condition(Reason.NOT_QUEUED, f"{too_old}. {approve}, or run `agent-dispatch sweep --backfill`.")
    if too_old and (by_hand := approval.hand_label_objection(issue, policy)):
        return by_hand
    return approval.automatic_objection(issue, policy) or Candidate(issue.author, manual=False)


def start_digest(labels: Labels, policy: Policy) -> str:
    """A change of labels may end GitHub's refusal to add one."""
    return digest(repr(labels.changed((), policy.state_labels).names))


def _refused_start(record: IssueRecord, issue: Issue, policy: Policy, now: datetime) -> Condition | None:
    backoff = record.backoffs.get(START)
    if backoff is None or not must_wait(backoff, start_digest(issue.labels, policy), now):
        return None
    message = f"It cannot start without its label. {backoff.message} It is tried again when its labels change."
    return Condition(Reason.CALL_FAILING, message, backoff.until)


def _admit(
    issue: Issue, route: Route, policy: Policy, too_old: str | None, start: Approval | None
) -> Candidate | Condition:
    if veto := approval.veto(issue.labels, policy):
        return veto
    if issue.is_step:  # It never takes the automatic route.
        given = step.verdict(issue, approval.claim_of(issue, policy, start), policy)
        return given if isinstance(given, Condition) else _obstruction(issue) or Candidate(given.actor, manual=True)
    manual = approval.approver(issue, policy, start) if approval.is_claimed(issue, policy, start) else None
    verdict = Candidate(manual, manual=True) if isinstance(manual, Actor) else _automatic(issue, route, policy, too_old)
    if isinstance(verdict, Condition):
        return manual if isinstance(manual, Condition) else verdict
    return _obstruction(issue) or verdict


def _still_owed(issue: Issue, why: Condition) -> Todo | None:
    """What can end this wait without a listing showing any change."""
    # An approval given again within the second of this read leaves the same labels and the same update time.
    if why.reason.has(Trait.REFUSES_APPROVAL) and (issue.in_flux or issue.updated_at >= issue.read_at):
        return "look"
    if why in (step.UNREAD, on_steps.UNREAD):
        return "look"
    return "recheck" if why.reason.has(Trait.RECHECKED) else None


def _pinned(record: IssueRecord, issue: Issue, policy: Policy) -> LanePolicy | None:
    asked = policy.lane_named(record.next_start.retry_lane or "")
    return asked if asked and policy.allows(asked) else approval.pinned_lane(issue, policy)


def _barred_pin(pinned: LanePolicy | None, policy: Policy) -> Condition | None:
    if pinned and (why := budgets.allowed_gate(pinned, policy)):
        return replace(why, message=f"{why.message} Remove the label `{pinned.pin_label}`.")
    return None


def _queue(pinned: LanePolicy | None, tier: str | None, policy: Policy) -> str:
    """The contract guard sees to it that some lane takes every automatic tier."""
    if pinned:
        return _pin(pinned)
    return tier if tier and lanes_for(tier, policy) else APPROVED


def _awaits_us(record: IssueRecord, issue: Issue, held_by: Condition, policy: Policy) -> bool:
    """A maintainer has approved it, and must be able to see why it does not start."""
    start = record.next_start.approval
    if held_by.reason is Reason.LEGACY_LABEL or not approval.is_claimed(issue, policy, start):
        return False
    return isinstance(approval.approval_of(issue, policy, start), Approval)


def assess(
    record: IssueRecord, issue: Issue, route: Route, repository: RepositoryRecord, policy: Policy, now: datetime
) -> tuple[IssueRecord, LabelChanges]:
    """The standing of an open issue that no attempt claims, and the router's labels that it needs."""
    record = making.with_plan_in_force(record, issue, policy)
    too_old = _out_of_scope(issue, repository, policy)
    labels = issue.labels.changed((), policy.state_labels)  # Whatever is left of these is about to be cleared.
    is_step = issue.is_step or was_made_as_a_step(issue.body)
    declined = is_step or record.as_parent is not None or automatic_label_declined(issue, record, policy)
    by_run = approval.is_by_run(issue, policy, record.next_start.approval)
    changes = LabelChanges() if too_old or by_run else router_changes(labels, route, policy, declined=declined)
    routed = replace(issue, labels=labels.changed(changes.add, changes.remove))
    start = record.next_start.approval
    verdict = record.standing if record.as_parent else _admit(routed, route, policy, too_old, start)
    verdict = making.hold(record, issue, policy) or verdict
    if isinstance(verdict, Candidate):
        verdict = making.bar_to_its_own_start(record) or verdict
    if isinstance(verdict, Candidate) and not verdict.manual:
        verdict = unattended.hold(record, issue, policy, now) or verdict
    pinned = _pinned(record, issue, policy)
    if isinstance(verdict, Candidate):
        verdict = _barred_pin(pinned, policy) or verdict
    if isinstance(verdict, Candidate):
        merged = rival_pulls.already_merged(record, issue, policy)
        verdict = merged or _refused_start(record, issue, policy, now) or verdict
    else:
        record = record.with_backoff(START, None)
    waits_on_pulls = isinstance(verdict, Condition) and verdict.reason is Reason.HAS_PULL_REQUEST
    record = record.with_rivals(awaited_pulls=issue.open_pull_requests if waits_on_pulls else ())

    purpose = approval.purpose_of(issue, policy, record.next_start.approval)
    withdrawing = policy.automatic_queue_label in Labels(changes.remove)
    withdrew = withdrawing or (record.view.withdrew_automatic and policy.automatic_queue_label not in issue.labels)
    record = replace(record, queue=None, view=replace(record.view, withdrew_automatic=withdrew)).with_grounds(
        tier=route.tier, purpose=purpose
    )
    if isinstance(verdict, Condition) and verdict.reason.has(Trait.HOLDS_BACK):
        record = record.with_grounds(approved=_awaits_us(record, issue, verdict, policy))
    if isinstance(verdict, Condition):
        return replace(record, standing=verdict, todo=_still_owed(issue, verdict)).with_grounds(
            queued_at=None
        ).with_next_start(place=None), changes

    queue = RUN if by_run else _queue(pinned, route.tier, policy)
    if record.cooldown:
        why = cooling_down(record)
    elif by_run:
        why = Condition(Reason.WAITING_FOR_RUN, f"It waits for `agent-dispatch run {issue.number}` to start it.")
    else:
        unasked = f"work of tier {tier_in_words(route.tier or '')} needs no approval"
        how = f"{verdict.approver.login} approved it" if verdict.manual else unasked
        why = Condition(Reason.QUEUED, f"It is queued{' for a plan' if purpose == 'plan' else ''}: {how}.")
    approver = None if verdict.approver.bot else verdict.approver.login
    return replace(record, standing=why, queue=queue).with_grounds(
        queued_at=record.grounds.queued_at or now, approver=approver, approved=verdict.manual, by_run=by_run
    ), changes


def route_of(issue: IssueSummary, routing: RoutingPolicy, repository: RepositoryRecord) -> Route:
    name, number, labels = repository.policy_name, issue.number, issue.labels.names
    route = router.route(routing, repository=name, number=number, title=issue.title, body=issue.body, labels=labels)
    return held_by_phrase(route, issue, repository.repo_config)


def reassess(
    record: IssueRecord,
    issue: Issue | None,
    routing: RoutingPolicy,
    repository: RepositoryRecord,
    policy: Policy,
    now: datetime,
) -> tuple[IssueRecord, LabelChanges]:
    """`assess`, for any issue. One that is closed or has an attempt keeps its standing."""
    if issue:
        record = on_steps.follow(step.noted(record, issue, policy), issue, policy, now)
    if issue is None or not record.open or record.current_attempt:
        return record, LabelChanges()
    route = route_of(step.as_asked(issue), routing, repository)
    return assess(record, issue, route, repository, policy, now)


def cooling_down(record: IssueRecord) -> Condition:
    bar = record.cooldown
    assert bar is not None and bar.bars_until is not None
    return Condition(
        Reason.COOLING_DOWN,
        f"Lane {bar.lane.name} refused it, but may have started a session anyway. You need do nothing: after "
        f"{clock_time(bar.bars_until)} the dispatcher checks, and follows that session or tries again.",
        bar.bars_until,
    )
