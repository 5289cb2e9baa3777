"""The queue of one machine. What it loses in a restart, the next poll finds again."""

import threading
from datetime import datetime

from agent_dispatch.queue.port import Task


class LocalQueue:
    def __init__(self) -> None:
        self._tasks: dict[str, Task] = {}
        self._lock = threading.Lock()

    def add(self, task: Task) -> None:
        with self._lock:
            self._tasks.setdefault(task.name, task)

    def take(self, now: datetime) -> Task | None:
        """Removes and returns the task that has been due the longest."""
        with self._lock:
            first = min(self._tasks.values(), key=lambda task: task.due, default=None)
            return self._tasks.pop(first.name) if first and first.due <= now else None
