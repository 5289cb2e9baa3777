"""The labels that an issue should carry. They are a view of the store and the router, never a lock."""

from dataclasses import dataclass

from agent_dispatch.core.attempt.record import IN_FLIGHT, AttemptState
from agent_dispatch.core.issue.observed import Issue, LabelEvent, Labels
from agent_dispatch.core.issue.record import LABEL_REMOVAL_DOUBT, IssueRecord
from agent_dispatch.core.policy.dispatch import Policy
from agent_dispatch.core.routing.router import ROUTER_LABELS, Route


@dataclass(frozen=True)
class LabelChanges:
    """Additions are made first, so an issue is never without a label that keeps it from starting."""

    add: tuple[str, ...] = ()
    remove: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.add or self.remove)

    def __or__(self, other: "LabelChanges") -> "LabelChanges":
        return LabelChanges(self.add + other.add, self.remove + other.remove)


def people_labels(labels: Labels, policy: Policy) -> tuple[str, ...]:
    """Without those that show an approval, a state or the router's verdict."""
    ours = (policy.queue_label, policy.automatic_queue_label, *policy.state_labels, *ROUTER_LABELS)
    return labels.changed((), ours).names


def _towards(labels: Labels, wanted: list[str], managed: list[str]) -> LabelChanges:
    keep = Labels(wanted)
    unwanted = (name for name in labels.among(managed) if name not in keep)
    return LabelChanges(tuple(name for name in wanted if name not in labels), tuple(unwanted))


def _barring(policy: Policy) -> tuple[str, ...]:
    return (*policy.blocked_labels, *policy.automatic_skip_labels)


def is_automatic(labels: Labels, route: Route, policy: Policy) -> bool:
    return route.automatic(policy.automatic_tiers) and not labels.among(_barring(policy))


def router_changes(labels: Labels, route: Route, policy: Policy, *, declined: bool = False) -> LabelChanges:
    wanted = list(route.labels) if policy.routing_labels else []
    managed = list(ROUTER_LABELS) if policy.routing_labels else []
    if is_automatic(labels, route, policy) and not declined:
        wanted.append(policy.automatic_queue_label)
    return _towards(labels, wanted, [*managed, policy.automatic_queue_label])


def _withdrawn_elsewhere(removal: LabelEvent, issue: Issue, policy: Policy) -> bool:
    """Our record does not follow a transfer, and a personal token's removal looks like its owner's. So a removal from
    before one is taken for ours if we had cause: a label that bars the issue, or an edit that was later revised."""
    if not issue.was_elsewhere(removal.at):
        return False
    additions = [event for event in issue.label_events if event.added and event.at <= removal.at]
    since = max((event.at for event in additions if event.label in Labels([removal.label])), default=removal.at)
    barred = any(event.at >= since and event.label in Labels(_barring(policy)) for event in additions)
    edits = [edit.at for edit in issue.edits if edit.at >= since]
    return barred or (len(edits) > 1 and min(edits) <= removal.at <= max(edits))


def automatic_label_declined(issue: Issue, record: IssueRecord, policy: Policy) -> bool:
    """A person took the automatic label off, so it stays off."""
    event = issue.last_event(policy.automatic_queue_label)
    if event is None or policy.automatic_queue_label in issue.labels or record.view.withdrew_automatic:
        return False
    removed_at = issue.updated_at if event.added else event.at
    if any(removed_at - begun < LABEL_REMOVAL_DOUBT for begun in record.view.pending_withdrawals):
        return False
    if event.added:  # The timeline is lagging behind its removal, or a transfer dropped it.
        return not issue.was_elsewhere(event.at)
    return not event.actor.bot and not _withdrawn_elsewhere(event, issue, policy)


def flag_label(record: IssueRecord, policy: Policy) -> str | None:
    """The label whose removal by a maintainer asks for another attempt."""
    state = record.attempt.state.shown if record.attempt else None
    return {AttemptState.NEEDS_ATTENTION: policy.attention_label, AttemptState.DONE: policy.completion_label}.get(
        state or AttemptState.RUNNING
    )


def state_changes(labels: Labels, record: IssueRecord, policy: Policy) -> LabelChanges:
    """A closed issue keeps its labels, which still prevent a second start if the store is lost."""
    attempt = record.current_attempt
    if not record.open or (attempt is None and not record.view.clearing):
        return LabelChanges()
    wanted = policy.dispatch_label if attempt and attempt.state in IN_FLIGHT else flag_label(record, policy)
    return _towards(labels, [wanted] if wanted else [], list(policy.state_labels))
