"""Why an issue is or is not running. The answer comes from a rehearsal of the sweep, so it restates no rule."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal, TypeVar

from agent_dispatch.base.errors import ConfigError, DispatchError, QuotaSpent, StoreError
from agent_dispatch.bootstrap.runtime import Runtime, by_folded_name
from agent_dispatch.controller import persist
from agent_dispatch.controller.context import RepoContext, operating
from agent_dispatch.controller.events import Event, Report
from agent_dispatch.controller.sync import sync_issue
from agent_dispatch.core.admission import gates
from agent_dispatch.core.attempt.record import LaneRef
from agent_dispatch.core.issue import eligibility
from agent_dispatch.core.issue.record import START, IssueRecord
from agent_dispatch.core.issue.snapshots import IssueSnapshot
from agent_dispatch.core.model.repository_record import WHOLE_QUEUE, RepositoryRecord, gate_of
from agent_dispatch.core.policy.dispatch import Policy
from agent_dispatch.core.reasons import Condition, Reason
from agent_dispatch.queue.port import NoQueue
from agent_dispatch.store import queries
from agent_dispatch.store.port import Store
from agent_dispatch.store.tables import ISSUES, REPOSITORIES, Unreadable, read_pauses
from agent_dispatch.sweep import listing, maintenance
from agent_dispatch.sweep.acknowledge import place_in_queue
from agent_dispatch.sweep.admission import admit
from agent_dispatch.sweep.backlog import Backlog
from agent_dispatch.views import stored
from agent_dispatch.views.issues import IssueView, view_of

_UNKNOWN = Condition(Reason.NOT_QUEUED, "The store has no record of it, so no sweep has queued or started it.")
T = TypeVar("T")
_LARGEST_NUMBER = 2**31 - 1  # GraphQL's Int.


@dataclass(frozen=True, kw_only=True)
class Explanation(IssueView):
    #: `github` if the issue was read just now, and `store` if this is what the last run decided.
    source: Literal["github", "store"]
    queue_length: int | None = None
    #: What limits the answer.
    remarks: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Finding:
    record: IssueRecord
    policy: Policy
    gate: Condition | None = None
    #: Its place in the queue, and the queue's length.
    place: tuple[int, int] | None = None
    #: The lane that would take it now.
    open_lane: str | None = None
    remarks: tuple[str, ...] = ()


class _Unlogged(Report):
    """Alerts match on log entries, and a rehearsal must raise none."""

    def add(self, event: Event) -> None:
        self.events.append(event)


def explain(runtime: Runtime, repository: str, number: int) -> Explanation:
    """Changes nothing, whatever runtime it is given. Without GitHub it answers from the store, and says so."""
    known, name = _subject(runtime, repository, number)
    source: Literal["github", "store"] = "github"
    try:
        found = _ask_github(runtime, known, name, number)
    except (StoreError, Unreadable):
        raise
    except DispatchError as error:
        if known is None and isinstance(error, ConfigError) and _has_credentials(runtime):
            raise  # Neither GitHub nor the store knows the repository.
        found, source = _recall(runtime, known, name, number, error), "store"
    if unfinished := gates.unfinished_restore(read_pauses(runtime.store, None)):
        found = (
            replace(found, gate=unfinished)
            if found.gate
            else replace(found, remarks=(unfinished.message, *found.remarks))
        )
    remarks = (*found.remarks, stored.policy_remark(runtime, [known]) if known else _unswept(runtime, name))
    return Explanation(
        **vars(_view(runtime, found)),
        source=source,
        queue_length=found.place[1] if found.place else None,
        remarks=tuple(dict.fromkeys(filter(None, remarks))),
    )


def rehearse(runtime: Runtime, repository: str, number: int, steps: Callable[[RepoContext], T]) -> T:
    """A run about one issue that leaves no trace."""
    known, name = _subject(runtime, repository, number)
    runtime.github.auth.require()
    name = known.policy_name if known else name
    with operating(_forgetful(runtime, name), name, _Unlogged()) as ctx:
        return ctx.run(steps)


def _subject(runtime: Runtime, repository: str, number: int) -> tuple[RepositoryRecord | None, str]:
    ((folded, name),) = by_folded_name([repository]).items()
    if not 1 <= number <= _LARGEST_NUMBER:
        raise ConfigError(f"{number} is not an issue's number.")
    return _known(runtime.store, folded), name


def _known(store: Store, folded: str) -> RepositoryRecord | None:
    """By the name under which it is served, or else by the name that it has now."""
    served = REPOSITORIES.find(store, queries.repository_served_as(folded))
    renamed = (record for record in REPOSITORIES.scan(store) if record.served_as and record.name.lower() == folded)
    return served[0] if served else next(renamed, None)


def _has_credentials(runtime: Runtime) -> bool:
    try:
        runtime.github.auth.require()
    except ConfigError:
        return False
    return True


def _unswept(runtime: Runtime, name: str) -> str:
    how = "" if runtime.serves(name) else " The policy does not name it, so `--repo` or its clone must."
    return f"No sweep of {name} is in this store.{how}"


def _view(runtime: Runtime, found: _Finding) -> IssueView:
    view = view_of(runtime, found.record, found.policy, found.gate)
    if found.place is None:
        return view
    place, length = found.place
    view = replace(view, place=place, message=f"{view.message} It is number {place} of {length} in the queue.")
    if found.open_lane is None or found.gate:
        return view
    ahead = f"CI, reviewers and lane {found.open_lane} have room. The {place - 1} ahead of it go first."
    return replace(view, next=ahead if place > 1 else f"The next sweep starts it on lane {found.open_lane}.")


def _stored_gate(
    runtime: Runtime, repository: RepositoryRecord, record: IssueRecord, policy: Policy
) -> Condition | None:
    if record.queue is None:
        return None
    pauses = read_pauses(runtime.store, runtime.clock.now())
    return stored.queue_wait(repository, record, policy, pauses, runtime.clock.now())


def _recall(runtime: Runtime, known: RepositoryRecord | None, name: str, number: int, error: DispatchError) -> _Finding:
    remarks = (f"GitHub was not read, so this is what the store last recorded. {error}",)
    policy = stored.policy_of(runtime, known) if known else runtime.policies.for_repository(name)
    record = ISSUES.get(runtime.store, known.id, number) if known else None
    if known is None or record is None:
        quota = stored.quota_gate(error.until, runtime.clock.now()) if isinstance(error, QuotaSpent) else None
        return _Finding(IssueRecord(0, name, number, standing=quota or _UNKNOWN), policy, remarks=remarks)
    gate = _stored_gate(runtime, known, record, policy)
    paused = gate is not None and gate.reason is Reason.PAUSED
    if record.queue and isinstance(error, QuotaSpent) and not paused:
        gate = stored.quota_gate(error.until, runtime.clock.now())
    return _Finding(record, policy, gate, place_in_queue(runtime.store, record, policy), remarks=remarks)


def _ask_github(runtime: Runtime, known: RepositoryRecord | None, name: str, number: int) -> _Finding:
    if known and known.deferred_until and runtime.clock.now() < known.deferred_until:
        raise QuotaSpent(known.deferred_until)
    return rehearse(runtime, name, number, lambda ctx: _find(ctx, number))


def _find(ctx: RepoContext, number: int) -> _Finding:
    before = persist.read(ctx.store, ctx.repository, number)
    lanes = [before.current_attempt.lane] if before.current_attempt and before.current_attempt.lane else []
    keyless = _missing_key(ctx, lanes + [search.lane for search in before.sessions.searches])
    synced = sync_issue(ctx, number, follow=keyless is None)
    if synced.record.queue:
        found = _admission(ctx, before, synced)
    else:
        found = _Finding(synced.record, ctx.policy, _round_gate(ctx.store, ctx.repository, ctx.now(), synced.record))
    errors = [event.message for event in ctx.report.events if event.event == "error"]
    # A gate that could not be read is the reason itself, and needs no remark.
    problems = found.remarks or [error for error in errors if not (found.gate and error in found.gate.message)]
    problems = [*problems, *(backoff.message for name, backoff in before.backoffs.items() if name != START)]
    return replace(found, remarks=(*problems, *filter(None, [keyless]), *_news(before, found.record)))


def _round_gate(store: Store, repository: RepositoryRecord, now: datetime, record: IssueRecord) -> Condition | None:
    return stored.round_wait(repository, read_pauses(store, now)) if record.todo == "round" else None


def _forgetful(runtime: Runtime, name: str) -> Runtime:
    """Serves the repository, and leaves no trace in the store, the queue or this process."""
    return replace(runtime.rehearsal(), queue=NoQueue(), served={name.lower(): name} | runtime.served)


def _missing_key(ctx: RepoContext, lanes: list[LaneRef]) -> str | None:
    """A key that the operator lacks says nothing about the deployed lane, and must not be taken for its fault."""
    for ref in lanes:
        try:
            if ref.api_key_env and not ctx.is_retired(ref):
                ctx.lane(ref).key()
        except ConfigError as error:
            return f"Lane {ref.name} was not read, so what concerns it is what the store last recorded. {error}"
    return None


def _admission(ctx: RepoContext, before: IssueRecord, snapshot: IssueSnapshot) -> _Finding:
    """Catches up with GitHub as a sweep does, and then puts this one issue before the gates."""
    decided = ctx.repository
    changes = listing.refresh(ctx, everything=maintenance.notice_policy(ctx, False))
    synced = [snapshot, *Backlog(ctx, changes.marked, bulk=True).sync_pressing(None, recheck=True)]
    record = persist.read(ctx.store, ctx.repository, before.number)
    found = _Finding(record, ctx.policy, place=place_in_queue(ctx.store, record, ctx.policy))
    if record.queue is None:
        return found
    lanes = eligibility.lanes_for(record.queue, ctx.policy)
    keyless = _missing_key(ctx, [LaneRef.of(lane) for lane in lanes])
    last = _stored_gate(ctx.runtime, decided, record, ctx.policy)
    if record.cooldown:
        return replace(found, gate=last)

    alone = [each for each in synced if each.record.number == record.number]
    waits = admit(ctx, record.number, alone, (), whole_queue=False).waits
    after = persist.read(ctx.store, ctx.repository, record.number)
    if last and last.reason is Reason.PAUSED:  # A sweep's own words leave out who paused it, and why.
        waits = {queue: last if why.reason is Reason.PAUSED else why for queue, why in waits.items()}
    if gate := waits.get(WHOLE_QUEUE):
        return replace(found, gate=gate)
    if after.current_attempt and after.current_attempt.why.reason is not Reason.STARTED:
        return _Finding(after, ctx.policy)  # It has a session already, or a prompt that no lane takes.
    if keyless:
        return replace(found, gate=last, remarks=(keyless,))
    if after.current_attempt and after.current_attempt.lane:
        passed_over = last if before.queue and last and last.reason is Reason.SWEEP_LIMIT else None
        return replace(found, gate=passed_over, open_lane=after.current_attempt.lane.name)
    return replace(found, gate=gate_of(waits, record.queue, record.number))


def _news(before: IssueRecord, record: IssueRecord) -> list[str]:
    """What the rehearsal saw that no real run has acted on."""
    asked = [(answer.by, answer.verb) for answer in record.inbox.answers if answer not in before.inbox.answers]
    asked += [record.request] if record.request else []
    news = [f"{by} asked for `{verb}`, which no run has finished yet." for by, verb in asked]
    was, now = (
        side.current_attempt.state.shown.value if side.current_attempt else "waiting" for side in (before, record)
    )
    if was != now:
        news.append(f"The store still has it as {was}. The next run records the change and shows it on the issue.")
    return news
