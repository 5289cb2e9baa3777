"""The typed request that the parts send each other. Standard library only, as the webhook and the guard load it."""

import json
import re
from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any, Literal

from agent_dispatch.base.errors import ConfigError

Function = Literal["sweep", "reconcile"]


class Job(StrEnum):
    """What a request asks for. Its JSON has the value under the key `depth`."""

    #: Reconcile the attempts that are at work. It is also the value of an ordinary sweep.
    FOLLOW_ACTIVE = "active"
    #: Those, and the ones in review.
    FOLLOW_REVIEWS = "review"
    #: Every attempt. With no repository, it asks each for `FOLLOW_DAILY`.
    FOLLOW_ALL = "resting"
    #: As `FOLLOW_REVIEWS`, and once a day some attempts that are resting.
    FOLLOW_DAILY = "daily"
    #: The one issue that the request names.
    FOLLOW_ISSUE = "issue"
    #: The same, after a listing of the lanes' runs, since any of that issue's may be the one that was run again.
    FOLLOW_RERUN = "rerun"
    SEND_NOTIFICATIONS = "outbox"
    #: For a sweep, the same value has another meaning: without `fill_capacity`, it only sends the rounds that are due.
    SEND_ROUNDS = FOLLOW_REVIEWS


#: Intent is never inferred from the trigger, so these have no default.
REQUIRED = ("issue_number", "fill_capacity", "bootstrap_labels")
_TYPES: dict[str, tuple[type, ...]] = {
    "issue_number": (int, type(None)),
    "fill_capacity": (bool,),
    "bootstrap_labels": (bool,),
    "repository": (str, type(None)),
    "repository_id": (int, type(None)),
    "depth": (str,),
    "branch": (str, type(None)),
    "pull_number": (int, type(None)),
    "after": (int,),
    "scheduled": (bool,),
    "settled_at": (int,),
}


@dataclass(frozen=True, kw_only=True)
class Request:
    #: Considered first. It affects nothing but order, so requests that differ only in it can be merged.
    issue_number: int | None
    #: Sweep: consider the whole queue and not only what changed. Reconcile: ask for a sweep when a slot frees.
    fill_capacity: bool
    bootstrap_labels: bool
    #: None asks for one task for each repository.
    repository: str | None = None
    repository_id: int | None = None
    job: Job = Job.FOLLOW_ACTIVE
    #: With `FOLLOW_ISSUE`, the issue can also be named by its pull request's branch or number.
    branch: str | None = None
    pull_number: int | None = None
    #: Where a run that met its deadline goes on.
    after: int = 0
    #: Sweep: a schedule or a person asked for it, and no event. Only such a sweep shows that the schedule runs.
    scheduled: bool = False
    #: Sweep: at this Unix time none of the repository's issues was queued or owed a look. 0 is unknown.
    settled_at: int = 0

    def to_json(self) -> bytes:
        return json.dumps({"depth" if name == "job" else name: value for name, value in asdict(self).items()}).encode()

    @staticmethod
    def parse(data: Any) -> "Request":
        if not isinstance(data, dict):
            raise ConfigError(f"A request is a JSON object with {', '.join(REQUIRED)}.")
        if missing := [name for name in REQUIRED if name not in data]:
            raise ConfigError(f"The request lacks {', '.join(missing)}. Every request states all of them.")
        if unknown := data.keys() - _TYPES.keys():
            raise ConfigError(f"The request has the unknown key {min(unknown)[:50]!r}.")
        for name, value in data.items():
            if type(value) not in _TYPES[name] or (type(value) is int and not 0 <= value < 2**63):
                raise ConfigError(f"The request's {name} has the wrong type or range: {repr(value)[:50]}.")
        given = dict(data)
        depth = given.pop("depth", Job.FOLLOW_ACTIVE)
        if depth not in list(Job):
            raise ConfigError(f"The request's depth must be one of {', '.join(Job)}.")
        request = Request(**given, job=Job(depth))
        if request.repository is not None and not re.fullmatch(r"[\w.-]+/[\w.-]+", request.repository):
            raise ConfigError("The request's repository must be OWNER/NAME.")
        return request
