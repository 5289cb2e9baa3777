"""The order in which issues, and each issue's lanes, are tried."""

from collections import deque
from collections.abc import Collection, Iterable

from agent_dispatch.core.admission import steps
from agent_dispatch.core.admission.steps import Plan
from agent_dispatch.core.issue import eligibility
from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.policy.dispatch import LanePolicy, Policy

#: Usually the first issue starts or finds a gate closed, so batches begin with one and double up to this.
_LARGEST_BATCH = 32


class Candidates:
    """The event's issue, then by rank: those that this run found queued, or with `whole_queue` all that are stored."""

    def __init__(self, policy: Policy, first: int | None, found: Iterable[IssueRecord], *, whole_queue: bool) -> None:
        self._policy, self._first = policy, first
        at_hand = [record for record in found if record.number == first or not whole_queue]
        self._batch = deque(sorted(at_hand, key=lambda record: (record.number != first, record.rank)))
        self._more_are_stored = whole_queue
        self._last_rank: int | None = None
        self._batch_size = 1

    def next(self, closed_queues: Collection[str]) -> Plan[IssueRecord | None]:
        """Queues that have closed are passed over unread."""
        open_queues = tuple(queue for queue in eligibility.queues(self._policy) if queue not in closed_queues)
        while True:
            while self._batch:
                record = self._batch.popleft()
                if record.queue not in closed_queues:
                    return record
            if not (self._more_are_stored and open_queues):
                return None
            yield from self._read_batch(open_queues)

    def _read_batch(self, queues: tuple[str, ...]) -> Plan[None]:
        stored = yield from steps.ReadQueue(queues, self._last_rank, self._batch_size)
        self._batch.extend(record for record in stored if record.number != self._first)
        self._more_are_stored = len(stored) >= self._batch_size
        if self._more_are_stored:
            self._last_rank = stored[-1].rank
            self._batch_size = min(self._batch_size * 2, _LARGEST_BATCH)


def lanes_to_try(record: IssueRecord, policy: Policy) -> list[LanePolicy]:
    """In the policy's order, but those that refused the issue come last."""
    assert record.queue is not None
    refusals = {account: place for place, account in enumerate(record.next_start.refused_by)}
    return sorted(eligibility.lanes_for(record.queue, policy), key=lambda lane: refusals.get(lane.account, -1))
