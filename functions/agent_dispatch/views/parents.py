"""A parent and its steps as people see them, from the parent's record alone."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from agent_dispatch.base.errors import ConfigError
from agent_dispatch.base.logs import redact
from agent_dispatch.bootstrap.runtime import Runtime
from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.parent.record import Parent, Step, StepState
from agent_dispatch.core.reasons import Reason
from agent_dispatch.core.render.amounts import cost
from agent_dispatch.core.render.comment import next_step
from agent_dispatch.core.render.parent import STATES, state_in_words, summary
from agent_dispatch.core.spend.record import Cost
from agent_dispatch.store import queries
from agent_dispatch.store.port import Reader
from agent_dispatch.store.tables import ISSUES
from agent_dispatch.views.issues import issue_url
from agent_dispatch.views.selection import selected

#: Those of an open parent that has been approved, in the order in which they are listed.
_LISTED = (Reason.STEPS_STUCK, Reason.STEPS_UNDER_WAY, Reason.PARENT_STOPPED, Reason.STEPS_DONE)


@dataclass(frozen=True)
class StepView:
    repository: str
    number: int
    title: str
    url: str
    state: StepState
    #: Ours: why it waits, or what it needs of a person.
    message: str
    #: The words of an agent that found nothing to change.
    note: str | None
    pull_request: str | None
    #: Over all its attempts.
    cost: str | None

    @property
    def state_in_words(self) -> str:
        return state_in_words(self.state)


@dataclass(frozen=True)
class ParentView:
    repository: str
    number: int
    title: str
    url: str
    reason: Reason
    #: It ends with how far the steps have come.
    message: str
    next: str | None
    #: None unless it is a campaign.
    canaries: int | None
    done: int
    #: With the steps that the dispatcher may not read, which `steps` lacks.
    total: int
    #: Only the states that occur.
    counts: dict[StepState, int]
    cost: str | None
    steps: tuple[StepView, ...]

    def having(self, *states: str) -> list[StepView]:
        return [step for step in self.steps if step.state in states]


def listed_parents(reader: Reader) -> list[IssueRecord]:
    found = (record for record in ISSUES.readable(reader, queries.issues_with("reason", _LISTED)) if record.as_parent)
    return sorted(found, key=lambda record: (_LISTED.index(record.why.reason), -record.number))


def parent_named(runtime: Runtime, repository: str, number: int) -> IssueRecord:
    """Open or closed."""
    records = (ISSUES.get(runtime.store, home.id, number) for home in selected(runtime, repository))
    record = next(filter(None, records), None)
    if record is None or record.as_parent is None:
        name = f"{repository}#{number}"
        raise ConfigError(
            f"The store knows no sub-issues of {name}. If it is new, wait for the next sweep. "
            f"`agent-dispatch explain {name}` answers for any issue."
        )
    return record


def parent_view(runtime: Runtime, record: IssueRecord) -> ParentView:
    parent = record.as_parent or Parent()
    states, said, progress = [step.state for step in parent.steps], record.why.message, summary(parent)
    return ParentView(
        repository=record.repository,
        number=record.number,
        title=redact(record.title),
        url=issue_url(runtime, record.repository, record.number),
        reason=record.why.reason,
        message=said if said.endswith(progress) else f"{said} {progress}",
        next=next_step(record, runtime.policies.for_repository(record.repository)),
        canaries=parent.canaries,
        done=sum(state.is_over for state in states),
        total=len(states) + parent.unseen,
        counts={state: states.count(state) for state in STATES if state in states},
        cost=_cost_of(parent.steps),
        steps=tuple(_step_view(runtime, step) for step in parent.steps),
    )


def _step_view(runtime: Runtime, step: Step) -> StepView:
    progress = step.progress
    return StepView(
        repository=step.repository,
        number=step.number,
        title=redact(step.title),
        url=issue_url(runtime, step.repository, step.number),
        state=step.state,
        message=step.note,
        note=progress.words if progress else None,
        pull_request=progress.pull_request if progress else None,
        cost=_cost_of([step]),
    )


def _cost_of(steps: Iterable[Step]) -> str | None:
    """Units are never added up, and tokens stand in only where there is no price."""
    alike = defaultdict(list)
    for step in steps:
        for each in step.progress.costs if step.progress else ():
            alike[None if each.amount is None else each.unit or ""].append(each)
    totals = (
        Cost(
            amount=None if unit is None else sum(each.amount or 0 for each in costs),
            unit=unit,
            tokens=sum(each.tokens or 0 for each in costs),
            unpriced=sum(each.unpriced for each in costs),
        )
        for unit, costs in alike.items()
    )
    return " and ".join(filter(None, map(cost, totals))) or None
