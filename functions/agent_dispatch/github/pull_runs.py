"""Checks for a token that may not read check runs: Actions' runs and jobs, and commit statuses, by REST."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any, TypeVar
from urllib.parse import quote

from agent_dispatch.core.pull_request.observed import Check, CheckState
from agent_dispatch.github.api import GitHubApi, GitHubError, checked
from agent_dispatch.github.auth import Repository
from agent_dispatch.github.pull_checks import ACTIONS, Report, is_an_agents, notes_of, state_of
from agent_dispatch.transport.client import BadReply, Reply
from agent_dispatch.transport.models import Time, Wire, parse

MAX_PAGES = 30
T = TypeVar("T")


class Run(Wire):
    id: int
    name: str | None = None
    path: str = ""
    html_url: str
    head_sha: str
    head_branch: str | None = None
    status: str | None = None
    conclusion: str | None = None
    run_attempt: int = 1
    event: str
    created_at: Time
    updated_at: Time

    @property
    def file(self) -> str:
        return self.path.partition("@")[0].rpartition("/")[2]

    @property
    def state(self) -> CheckState:
        return state_of(self.conclusion or self.status or "queued")

    @property
    def progress(self) -> str:
        return f"{self.id} {self.run_attempt} {self.status} {self.conclusion} {self.updated_at}"

    @property
    def title(self) -> str:
        return self.name or self.file

    def tests_changes_to(self, base: str) -> bool:
        if self.state == "skipped":
            return False
        return self.event == "pull_request" or (self.event == "push" and self.head_branch == base)

    def report(self, check: Check, id: int) -> Report:
        return Report(replace(check, workflow=self.title, run_id=self.id), id, ACTIONS, self.file, self.event)

    def to_report(self) -> Report:
        return self.report(Check(self.title, self.state, self.html_url, ended_at=self.updated_at), self.id)


class _Runs(Wire):
    workflow_runs: list[Run]


class _Job(Wire):
    id: int
    name: str
    html_url: str | None = None
    status: str
    conclusion: str | None = None
    completed_at: Time | None = None
    steps: list[Wire] = []

    def to_check(self) -> Check:
        """The annotation that would confirm a billing stop cannot be read here."""
        stopped = self.conclusion == "failure" and not self.steps
        state = "billing_stop" if stopped else state_of(self.conclusion or self.status)
        return Check(
            self.name, state, self.html_url, job_id=self.id if self.steps else None, ended_at=self.completed_at
        )


class _Jobs(Wire):
    jobs: list[_Job]


class _Status(Wire):
    context: str
    state: str = ""
    description: str | None = None
    target_url: str | None = None
    updated_at: Time | None = None

    def to_check(self) -> Check:
        notes = notes_of([self.description])
        return Check(self.context, state_of(self.state), self.target_url, ended_at=self.updated_at, notes=notes)


class _Statuses(Wire):
    statuses: list[_Status]


class _Parameters(Wire):
    required_status_checks: list[_Status] = []


class _Rule(Wire):
    parameters: _Parameters | None = None


def is_refusal(error: GitHubError) -> bool:
    return error.status in (403, 404)


def pages(api: GitHubApi, repository: Repository, kind: type[T], path: str, doing: str, **params: Any) -> Iterator[T]:
    reply: Reply = api.get(repository, f"/repos/{repository.name}{path}", params | {"per_page": 100})
    for _ in range(MAX_PAGES):
        yield parse(kind, checked(reply, doing))
        if not reply.next_url:
            return
        reply = api.get(repository, reply.next_url)
    raise BadReply(f"GitHub gave more than {MAX_PAGES} pages when {doing}.")


class RunReader:
    def __init__(self, api: GitHubApi, repository: Repository, own_workflows: Collection[str]) -> None:
        self._api, self._repository, self._own_workflows = api, repository, own_workflows

    def _pages(self, kind: type[T], path: str, **params: Any) -> Iterator[T]:
        return pages(self._api, self._repository, kind, path, "reading a pull request's checks", **params)

    def _if_permitted(self, kind: type[T], path: str) -> list[T]:
        try:
            return list(self._pages(kind, path))
        except GitHubError as error:
            if is_refusal(error):
                return []
            raise

    def _others(self, page: _Runs) -> list[Run]:
        return [run for run in page.workflow_runs if not is_an_agents(run.file, run.event, self._own_workflows)]

    def recent(self, **filters: str) -> list[Run]:
        """Among the newest hundred, newest first."""
        return self._others(next(self._pages(_Runs, "/actions/runs", **filters)))

    def newest_of_commit(self, sha: str) -> list[Run]:
        """Of each workflow and event."""
        runs = [run for page in self._pages(_Runs, "/actions/runs", head_sha=sha) for run in self._others(page)]
        return list({(run.file, run.event): run for run in sorted(runs, key=lambda run: run.id)}.values())

    def jobs(self, runs: Collection[Run]) -> list[Report]:
        return [
            run.report(job.to_check(), job.id)
            for run in runs
            if run.conclusion not in ("action_required", "startup_failure")
            for page in self._pages(_Jobs, f"/actions/runs/{run.id}/jobs")
            for job in page.jobs
        ]

    def statuses(self, ref: str) -> list[Report]:
        """The combined state is no use: it says `pending` where there are no statuses."""
        return [
            Report(each.to_check())
            for page in self._if_permitted(_Statuses, f"/commits/{quote(ref, safe='')}/status")
            for each in page.statuses
        ]

    def required(self, branch: str) -> set[str]:
        """By rulesets. A private repository on the free plan has none, and answers 403."""
        rules = (
            rule
            for page in self._if_permitted(list[_Rule], f"/rules/branches/{quote(branch, safe='')}")
            for rule in page
        )
        return {each.context for rule in rules if rule.parameters for each in rule.parameters.required_status_checks}
