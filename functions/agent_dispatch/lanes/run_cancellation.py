"""Whether somebody stopped a workflow run. One that timed out or lost its runner concludes `cancelled` too.

Without the Checks permission, a job with a shorter `timeout-minutes` than the shipped one passes for cancelled.
"""

import re
from datetime import timedelta

from agent_dispatch.github.api import GitHubApi, checked
from agent_dispatch.github.auth import Repository
from agent_dispatch.transport.models import Time, Wire, parse

_BY_SOMEBODY = re.compile(r"The run was cancell?ed by @")
_BY_GITHUB = re.compile(
    "exceeded the maximum execution time|not acquired by Runner|shutdown signal|lost communication|higher priority"
)
#: The time limits of the shipped workflows' jobs, and GitHub's own on waiting for a runner.
AGENT_LIMIT, PUBLISH_LIMIT, _QUEUE_LIMIT = timedelta(minutes=60), timedelta(minutes=10), timedelta(hours=24)
PUBLISH_JOB = "Publish the work"
_JOBS_ASKED_ABOUT = 3


class _Job(Wire):
    id: int
    name: str
    conclusion: str | None = None
    started_at: Time | None = None
    completed_at: Time | None = None
    steps: list[Wire] = []

    @property
    def lasted_to_its_limit(self) -> bool:
        limit = PUBLISH_LIMIT if self.name.endswith(PUBLISH_JOB) else AGENT_LIMIT
        if self.started_at is None or self.completed_at is None:
            return False
        return self.completed_at - self.started_at >= (limit if self.steps else _QUEUE_LIMIT)


class _Jobs(Wire):
    jobs: list[_Job]


class _Annotation(Wire):
    message: str | None = None


def was_stopped(github: GitHubApi, repository: Repository, run_id: str, lasted: timedelta) -> bool:
    """By the annotations, which need the Checks permission, and failing those by how long the jobs lasted."""
    reply = github.get(repository, f"/repos/{repository.name}/actions/runs/{run_id}/jobs", {"per_page": 100})
    if reply.status in (404, 410):
        return lasted < AGENT_LIMIT
    jobs = parse(_Jobs, checked(reply, "reading a cancelled run's jobs")).jobs
    cancelled = [job for job in jobs if job.conclusion == "cancelled"]
    said = [line for job in cancelled[:_JOBS_ASKED_ABOUT] for line in _annotations(github, repository, job)]
    if any(map(_BY_GITHUB.search, said)):
        return False
    return any(map(_BY_SOMEBODY.match, said)) or not any(job.lasted_to_its_limit for job in cancelled)


def _annotations(github: GitHubApi, repository: Repository, job: _Job) -> list[str]:
    path = f"/repos/{repository.name}/check-runs/{job.id}/annotations"
    reply = github.get_optional(repository, path, per_page=100)
    return [each.message or "" for each in parse(list[_Annotation], reply)] if reply.ok else []
