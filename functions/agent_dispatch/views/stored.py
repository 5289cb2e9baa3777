"""What the store alone can say about a repository's policy and gates."""

from datetime import datetime

from agent_dispatch.base.errors import QuotaSpent
from agent_dispatch.bootstrap.runtime import Runtime
from agent_dispatch.core.admission import gates
from agent_dispatch.core.issue import eligibility
from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.model.control_records import Pause
from agent_dispatch.core.model.repository_record import ROUNDS, WHOLE_QUEUE, RepositoryRecord, alone
from agent_dispatch.core.policy.dispatch import Policy
from agent_dispatch.core.reasons import Condition, Reason
from agent_dispatch.core.render.amounts import some_of


def policy_of(runtime: Runtime, repository: RepositoryRecord) -> Policy:
    return runtime.policies.narrowed(repository).policy


def policy_remark(runtime: Runtime, repositories: list[RepositoryRecord]) -> str | None:
    """An operator who looks at a deployed store can easily have another policy at hand than the deployed one."""
    names = [
        repository.name
        for repository in repositories
        if repository.served_as
        and repository.fingerprint
        and not repository.fingerprint.startswith(runtime.policies.fingerprint(repository.served_as))
    ]
    if not names:
        return None
    subject = some_of(names, 1)
    return (
        f"The last sweep of {subject} ran under another policy or release. Lanes and limits here are those of the "
        "policy at hand; `--policy` and `--routing` name others."
    )


def not_served(runtime: Runtime, repository: RepositoryRecord) -> Condition | None:
    """A repository that `--repo` serves is unknown to the policy at hand, which then says nothing about it."""
    named = runtime.policies.dispatch.repositories
    dropped = repository.service.in_policy and named and not runtime.serves(repository.policy_name)
    if not (dropped or repository.service.unserved_since or repository.served_as is None):
        return None
    return Condition(Reason.NOT_SERVED, f"{repository.name} is no longer served, so its issues are not followed.")


def quota_gate(until: datetime | None, now: datetime) -> Condition | None:
    return Condition(Reason.GITHUB_QUOTA, str(QuotaSpent(until)), until) if until and now < until else None


def repository_wait(repository: RepositoryRecord, pauses: list[Pause], now: datetime) -> Condition | None:
    """The gate that holds back the whole queue. Pauses come and go between sweeps, so they are read afresh."""
    return (
        gates.pause_gate(pauses, "all", *gates.scopes_of(repository, pauses))
        or quota_gate(repository.deferred_until, now)
        or _unless_paused(repository.admission.waits.get(WHOLE_QUEUE))
    )


def round_wait(repository: RepositoryRecord, pauses: list[Pause]) -> Condition | None:
    decided = repository.admission.waits.get(ROUNDS)
    return gates.pause_gate(pauses, "all", *gates.scopes_of(repository, pauses)) or (
        decided if pauses else _unless_paused(decided)
    )


def queue_wait(
    repository: RepositoryRecord, record: IssueRecord, policy: Policy, pauses: list[Pause], now: datetime
) -> Condition | None:
    """The first closed gate for a queued issue."""
    queue, waits = record.queue or "", repository.admission.waits
    lanes = eligibility.lanes_for(queue, policy)
    paused = [gates.pause_gate(pauses, f"lane:{lane.account}") for lane in lanes]
    decided = waits.get(queue) or waits.get(alone(record.number))
    return (
        repository_wait(repository, pauses, now)
        or (paused[0] if paused and all(paused) else None)
        or (decided if any(paused) else _unless_paused(decided))
    )


def _unless_paused(why: Condition | None) -> Condition | None:
    return None if why and why.reason is Reason.PAUSED else why
