"""Reads all of a pull request's checks: by GraphQL where the token may, and otherwise what REST shows of them."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

from agent_dispatch.core.pull_request.observed import Check, CheckState, PullStatus
from agent_dispatch.github import base_checks
from agent_dispatch.github.api import GitHubApi
from agent_dispatch.github.auth import Repository
from agent_dispatch.github.base_checks import BaseCommit
from agent_dispatch.github.check_query import (
    HISTORY_QUERY,
    MORE_CHECKS_QUERY,
    Checked,
    Commit,
    CommitRead,
    Tip,
    is_about_rules,
    is_withheld,
)
from agent_dispatch.github.issue_query import QueryError, QueryResult
from agent_dispatch.github.pull_checks import ACTIONS, Report, is_an_agents, standing, with_required
from agent_dispatch.github.pull_runs import MAX_PAGES, RunReader
from agent_dispatch.github.queries import ask
from agent_dispatch.transport.client import BadReply

_WITHHELD = "checks from outside Actions, which this token may not read"
_TOO_MANY = f"checks past the first {MAX_PAGES * 100:,}"
#: Where each of the base's runs costs a call.
_BASE_RUNS = 5


@dataclass(frozen=True)
class _Listing:
    reports: list[Report]
    runs: list[Report]
    unseen: tuple[str, ...] = ()


class CheckReader:
    def __init__(self, api: GitHubApi, repository: Repository, own_workflows: Collection[str]) -> None:
        self._api, self._repository, self._own_workflows = api, repository, own_workflows
        self._runs = RunReader(api, repository, own_workflows)

    def read(self, status: PullStatus, pull: Checked, errors: Collection[QueryError]) -> tuple[PullStatus, bool]:
        """The status with its checks, and whether they may change with nothing to show for it in a poll."""
        if not all(map(is_withheld, errors)) or (pull.head and pull.head.oid != status.head):
            raise BadReply("GitHub did not list the newest commit's checks.")
        hidden = {error.path[2] for error in errors if not is_about_rules(error)}
        head = None if "commits" in hidden else pull.head
        listing = self._list(status, head) if head else self._list_by_rest(status, pull.head)
        reports = standing(self._checks_among(listing.reports), self._checks_among(listing.runs))
        reports = self._compared_with_base(reports, status, None if "baseRef" in hidden else pull.base)
        required = self._runs.required(status.base) if pull.required is None else pull.required
        checks = (*with_required(reports, required), *self._absent(reports, status, pull))
        # With its suite withheld, nothing in the summary moves when a run ends after its last job.
        blind = head is None and pull.head is not None and any(_is_between_jobs(each) for each in reports)
        unseen = (*status.unseen, *listing.unseen)
        return replace(status, checks=checks, unseen=unseen, lacks_signatures=pull.lacks_signatures), blind

    def _checks_among(self, reports: Iterable[Report]) -> list[Report]:
        return [each for each in reports if not is_an_agents(each.workflow, each.event, self._own_workflows)]

    def _ask(self, query: str, **variables: Any) -> CommitRead:
        kind = QueryResult[CommitRead]
        return ask(self._api, self._repository, kind, query, variables, "commit", lambda _: False).found

    def _page(self, status: PullStatus, commit: Commit, **cursor: str) -> Commit:
        found = self._ask(MORE_CHECKS_QUERY, number=status.number, oid=commit.oid, runs="suites" in cursor, **cursor)
        if found.object is None:
            raise BadReply("GitHub did not list all of a commit's checks.")
        return found.object

    def _list(self, status: PullStatus, commit: Commit) -> _Listing:
        reports, more_reports, runs, more_runs = commit.reports, commit.more_reports, commit.runs, commit.more_runs
        for _ in range(MAX_PAGES - 1):
            if more_reports:
                page = self._page(status, commit, contexts=more_reports)
                reports, more_reports = reports + page.reports, page.more_reports
            if more_runs:
                page = self._page(status, commit, suites=more_runs)
                runs, more_runs = runs + page.runs, page.more_runs
        return _Listing(reports, runs, (_TOO_MANY,) if more_reports or more_runs else ())

    def _list_by_rest(self, status: PullStatus, partly_withheld: Commit | None) -> _Listing:
        runs = self._runs.newest_of_commit(status.head)
        visible = [each for each in partly_withheld.reports if each.app != ACTIONS] if partly_withheld else []
        reports = [*self._runs.jobs(runs), *self._runs.statuses(status.head), *visible]
        return _Listing(reports, [run.to_report() for run in runs], (_WITHHELD,))

    def _compared_with_base(self, reports: list[Report], status: PullStatus, tip: Tip | None) -> list[Report]:
        failures = [each for each in reports if each.check.state == "failed"]
        if not failures:
            return reports
        history: list[BaseCommit] = []
        for commit in self._history(status, tip) if tip else self._history_by_rest(status, failures):
            history.append(commit)
            if all(base_checks.is_enough(each, history, status.committed_at) for each in failures):
                break

        def compared(failure: Report) -> Report:
            on_base = base_checks.on_base(failure, history, status.committed_at)
            return replace(failure, check=replace(failure.check, on_base=on_base))

        return [compared(each) if each.check.state == "failed" else each for each in reports]

    def _history(self, status: PullStatus, tip: Tip) -> Iterator[BaseCommit]:
        """Newest first, and read only as far as it is asked for."""
        yield BaseCommit(tip.committed_date or status.committed_at, self._list(status, tip).reports)
        found = None if tip.was_always_green else self._ask(HISTORY_QUERY, oid=tip.oid).object
        for commit in found.history.items[1:] if found else ():
            yield BaseCommit(commit.committed_date or status.committed_at, self._list(status, commit).reports)

    def _history_by_rest(self, status: PullStatus, failures: list[Report]) -> Iterator[BaseCommit]:
        if not all(each.app for each in failures):
            yield BaseCommit(status.committed_at, self._runs.statuses(status.base))
        if workflows := {each.workflow for each in failures if each.workflow}:
            runs = [run for run in self._runs.recent(branch=status.base) if run.file in workflows]
            ended = [run for run in runs if run.state in ("passed", "failed") and run.event != "pull_request"]
            for _, same in groupby(ended[: _BASE_RUNS * len(workflows)], key=lambda run: run.head_sha):
                of_commit = list(same)
                yield BaseCommit(of_commit[-1].created_at, self._runs.jobs(of_commit))

    def _absent(self, reports: list[Report], status: PullStatus, pull: Checked) -> list[Check]:
        """The repository's CI that left no trace on the head. The base and the recent runs show what it has."""
        base, present = self._checks_among(pull.base.reports if pull.base else ()), {x.workflow for x in reports}
        by_workflow_token = pull.opener is not None and pull.opener.login == ACTIONS
        no_push_run = by_workflow_token and not any(each.event == "push" for each in reports)
        unpushed = {each.workflow for each in base if each.event == "push"} - present if no_push_run else set()
        has_started = base_checks.has_ci_started(reports, base)
        if has_started and not unpushed:
            return []
        runs = [run for run in self._runs.recent() if run.file not in present]
        if has_started:  # Then one that runs on the base alone is taken for a deployment.
            runs = [run for run in runs if run.file in unpushed]
            expected = [run for run in runs if run.event == "push" and run.head_branch != status.base]
        else:
            expected = [run for run in runs if run.tests_changes_to(status.base)]
        for_pulls = {run.file for run in runs if run.event == "pull_request"}
        states: dict[str, CheckState] = {
            run.title: "not_started" if no_push_run and run.file not in for_pulls else "absent" for run in expected
        }
        if not has_started:
            states |= {each.check.name: "absent" for each in base if not each.workflow}
        return [Check(name, state) for name, state in states.items()]


def _is_between_jobs(report: Report) -> bool:
    return report.check.state == "running" and report.id == report.check.run_id
