"""The queue of one machine. What it loses in a restart, the next poll finds again."""

import heapq
import itertools
import threading

from agent_dispatch.base.clock import Clock
from agent_dispatch.queue.port import Task

#: When it is due, on the monotonic clock so that setting the machine's time delays nothing; then its order of coming.
_Entry = tuple[float, int, Task]
#: With more scheduled sweeps than this in line, every other task goes before them.
_CROWD = 20


class LocalQueue:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._scheduled: list[_Entry] = []
        self._others: list[_Entry] = []
        self._names: set[str] = set()
        self._order = itertools.count()
        self._lock = threading.Lock()

    def add(self, task: Task) -> None:
        due = (task.due - self._clock.now()).total_seconds() + self._clock.monotonic()
        with self._lock:
            if task.name not in self._names:
                self._names.add(task.name)
                line = self._scheduled if task.request.scheduled else self._others
                heapq.heappush(line, (due, next(self._order), task))

    def take(self) -> Task | None:
        """Removes and returns the task that has been due the longest. An approval does not wait behind a crowd."""
        with self._lock:
            now = self._clock.monotonic()
            lines = [line for line in (self._others, self._scheduled) if line and line[0][0] <= now]
            if not lines:
                return None
            line = lines[0] if len(self._scheduled) > _CROWD else min(lines, key=lambda each: each[0])
            _, _, task = heapq.heappop(line)
            self._names.remove(task.name)
            return task
