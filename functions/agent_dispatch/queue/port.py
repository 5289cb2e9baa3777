"""Tasks, named so that a burst becomes one run."""

from dataclasses import dataclass
from datetime import UTC, datetime
from hashlib import sha256
from typing import Protocol

from agent_dispatch.queue.request import Function, Job, Request

BUCKET_SECONDS = 2
#: A task runs this long after its bucket ends, so every event that was merged into it has happened by then.
SETTLE_SECONDS = 1


@dataclass(frozen=True)
class Task:
    name: str
    function: Function
    request: Request
    due: datetime


def task_for(function: Function, request: Request, moment: datetime, bucket_seconds: int = BUCKET_SECONDS) -> Task:
    """The task for the bucket that holds `moment`. A wider bucket merges follow-ups that many runs ask for."""
    end = (int(moment.timestamp()) // bucket_seconds + 1) * bucket_seconds
    flags = (request.fill_capacity, request.bootstrap_labels, str(request.job), request.after, request.scheduled)
    names_one = request.job in (Job.FOLLOW_ISSUE, Job.FOLLOW_RERUN)
    alone = (request.issue_number, request.branch, request.pull_number) if names_one else None
    identity = (function, request.repository_id or request.repository, alone, flags, end)
    due = datetime.fromtimestamp(end + SETTLE_SECONDS, UTC)
    return Task(sha256(repr(identity).encode()).hexdigest(), function, request, due)


class Queue(Protocol):
    def add(self, task: Task) -> None:
        """A name that is already taken is a success. Raises `ServiceError` otherwise."""


class NoQueue:
    """For a single command, after which nothing runs."""

    def add(self, task: Task) -> None:
        return None
