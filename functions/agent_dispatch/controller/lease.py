"""Keeps contenders for one repository away from each other's transactions. Safety never rests on it."""

import random
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta

from agent_dispatch.base.errors import Busy, StoreError
from agent_dispatch.bootstrap.runtime import Runtime
from agent_dispatch.core.model.control_records import Lease
from agent_dispatch.store.port import Document, T
from agent_dispatch.store.tables import LEASES, key

LEASE_TIME = timedelta(seconds=60)
_COMMAND_PATIENCE = timedelta(minutes=10)


def when_free(runtime: Runtime, work: Callable[[], T]) -> T:
    """For commands, which wait where a task is retried. The work starts again, as what it had read is old by then."""
    clock = runtime.clock
    give_up = clock.now() + _COMMAND_PATIENCE
    while True:
        try:
            return work()
        except Busy as busy:
            if clock.now() >= give_up:
                raise
            clock.sleep(random.uniform(0.1, 1))
            while busy.repository_id and clock.now() < give_up and _is_held(runtime, busy.repository_id):
                clock.sleep(random.uniform(0.1, 1))


def _is_held(runtime: Runtime, repository_id: int) -> bool:
    lease = LEASES.get(runtime.store, repository_id)
    return lease is not None and runtime.clock.now() < lease.until


class RepositoryLease:
    """Taken just before the first write, so that an idle run writes nothing."""

    def __init__(self, runtime: Runtime, repository_id: int) -> None:
        self._runtime = runtime
        self._repository_id = repository_id
        # One `run` at a time works on an issue, so it need not wait out the lease of one that was killed.
        self._holder = f"run-{runtime.only_issue}" if runtime.only_issue else runtime.new_id()
        self._until: datetime | None = None

    def hold(self) -> None:
        """Takes or renews it, or raises `Busy`."""
        now = self._runtime.clock.now()
        if self._until and self._until - now > LEASE_TIME / 2:
            return
        if not self._claim(now):
            self._until = None
            raise Busy("Another run is working on this repository.", self._repository_id)
        self._until = now + LEASE_TIME

    def release(self) -> None:
        """Without a read: until it expires, nobody else can have taken it."""
        if self._until and self._runtime.clock.now() < self._until:
            lease, self._until = Lease(self._repository_id, self._holder, self._until), None
            with suppress(StoreError):  # It expires by itself.
                self._runtime.store.transaction(lambda transaction: LEASES.delete(transaction, lease))

    def _claim(self, now: datetime) -> bool:
        store, name = self._runtime.store, key(self._repository_id)
        ours = LEASES.encode(Lease(self._repository_id, self._holder, now + LEASE_TIME))

        def claim(document: Document | None) -> Document | None:
            current = None if document is None else LEASES.decode(document, name)
            return None if current and current.holder != self._holder and now < current.until else ours

        # Nearly always there is none, and then it takes no read.
        return (self._until is None and store.insert(LEASES.name, name, ours)) or store.swap(LEASES.name, name, claim)
