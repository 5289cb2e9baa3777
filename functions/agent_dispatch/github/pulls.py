"""Reads pull requests: one in full, many for whether they changed, and the log of a failed job."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from agent_dispatch.base.errors import ServiceError
from agent_dispatch.core.pull_request.observed import PullStatus
from agent_dispatch.github.api import GitHubApi, GitHubError, checked
from agent_dispatch.github.auth import Repository
from agent_dispatch.github.issue_query import QueryError, QueryResult
from agent_dispatch.github.log_excerpt import excerpt
from agent_dispatch.github.pull_checks import Report, judge, latest, unexplained
from agent_dispatch.github.pull_discussion import EarlierPage, with_discussion
from agent_dispatch.github.pull_fingerprint import Summary, fingerprint, needs_runs
from agent_dispatch.github.pull_query import (
    MORE_CHECKS_QUERY,
    STATUS_QUERY,
    Commit,
    MoreChecks,
    Pull,
    StatusRead,
    is_about_checks,
    is_withheld,
    poll_query,
)
from agent_dispatch.github.pull_runs import MAX_PAGES, Run, RunReader, is_refusal, pages
from agent_dispatch.github.queries import LARGEST_NUMBER, Answer, ask
from agent_dispatch.transport.client import BadReply
from agent_dispatch.transport.models import Wire

_POLLED_AT_ONCE = 100
#: After a push to the base, a read only starts GitHub working out what conflicts. To wait spares reading each in full.
_MERGEABILITY_WAITS_SECONDS = (3, 6)
#: For each log. A round must be sent within a minute of reading its pull request.
_LOG_SECONDS = 10
#: Added to the fingerprint of a status that may change with nothing to show for it, so that the next poll differs.
_UNSETTLED = "?"
T = TypeVar("T")


class _File(Wire):
    filename: str
    previous_filename: str | None = None


class PullReader:
    def __init__(self, api: GitHubApi, repository: Repository, own_workflows: Collection[str]) -> None:
        """`own_workflows` are the file names of the lanes' workflows."""
        self._api, self._repository, self._own_workflows = api, repository, own_workflows
        self._runs = RunReader(api, repository, own_workflows)

    def _ask(self, kind: type[QueryResult[T]], query: str, **variables: Any) -> Answer[T]:
        return ask(self._api, self._repository, kind, query, variables, "pull request", is_about_checks)

    def status(self, number: int, *, checks: bool, files: bool) -> PullStatus | None:
        if not 0 < number <= LARGEST_NUMBER:
            return None
        answer = self._ask(QueryResult[StatusRead], STATUS_QUERY, number=number, checks=checks, files=files)
        pull, summary = answer.found.pull_request, answer.found.summary
        if pull is None or summary is None:
            return None
        # The fingerprint is read first, so that a change during the later calls shows in the next poll.
        status = replace(pull.to_status(), fingerprint=fingerprint(summary, self._recent_runs([summary])))
        status = self._with_discussion(status, pull)
        if files:
            status = self._with_files(status, pull)
        if not checks:
            return status
        try:
            return self._with_checks(status, pull, [x for x in answer.errors if x.path[1] == "pullRequest"])
        except ServiceError as error:
            return status if isinstance(error, GitHubError) and is_refusal(error) else _unsettled(status)

    def fingerprints(self, pulls: Mapping[int, int]) -> dict[int, str]:
        """`pulls` maps each number to its issue's. One that is gone, or whose issue is not open, is left out."""
        summaries = self._summaries(pulls)
        for seconds in _MERGEABILITY_WAITS_SECONDS:
            unknown = [n for n, it in summaries.items() if (it["state"], it["mergeable"]) == ("OPEN", "UNKNOWN")]
            if unknown:
                self._api.clock.sleep(seconds)
                summaries |= self._summaries({number: pulls[number] for number in unknown})
        runs = self._recent_runs(summaries.values())
        return {number: fingerprint(summary, runs) for number, summary in summaries.items()}

    def _summaries(self, pulls: Mapping[int, int]) -> dict[int, Summary]:
        asked = [pair for pair in sorted(pulls.items()) if all(0 < number <= LARGEST_NUMBER for number in pair)]
        summaries: dict[int, Summary] = {}
        for start in range(0, len(asked), _POLLED_AT_ONCE):
            some = dict(asked[start : start + _POLLED_AT_ONCE])
            found = self._ask(QueryResult[dict[str, dict[str, Any] | None]], poll_query(some)).found
            summaries |= {n: it for n in some if (it := found.get(f"p{n}")) and found.get(f"i{n}") == {"state": "OPEN"}}
        return summaries

    def log_excerpt(self, job_id: int) -> str | None:
        """Untrusted, and not redacted. None if the log is gone or forbidden."""
        path = f"/repos/{self._repository.name}/actions/jobs/{job_id:d}/logs"
        clock = self._api.clock
        until = clock.monotonic() + _LOG_SECONDS
        reply = self._api.download_condensed(
            self._repository, path, lambda pieces: excerpt(pieces, lambda: clock.monotonic() > until).encode()
        )
        if reply.status in (403, 404, 410):
            return None
        return checked(reply, "reading a job's log").content.decode(errors="replace") or None

    def _recent_runs(self, summaries: Collection[Summary]) -> list[Run]:
        try:
            return self._runs.recent() if any(map(needs_runs, summaries)) else []
        except ServiceError:
            return []

    def _with_discussion(self, status: PullStatus, pull: Pull) -> PullStatus:
        def earlier(query: str, before: str | None) -> EarlierPage:
            return self._ask(QueryResult[EarlierPage], query, number=pull.number, before=before).found

        return with_discussion(status, pull, earlier)

    def _with_files(self, status: PullStatus, pull: Pull) -> PullStatus:
        """Only REST tells what a renamed file was called. It lists at most 3,000."""
        first = pull.files.items if pull.files else []
        if len(first) >= pull.changed_files and all(file.change_type != "RENAMED" for file in first):
            return replace(status, files=tuple(file.path for file in first))
        path, doing = f"/pulls/{pull.number}/files", "listing a pull request's files"
        try:
            listed = [file for page in pages(self._api, self._repository, list[_File], path, doing) for file in page]
        except GitHubError as error:
            if not error.permanent:
                raise
            return replace(status, files=tuple(file.path for file in first), files_partial=True)
        paths = dict.fromkeys(name for file in listed for name in (file.filename, file.previous_filename) if name)
        return replace(status, files=tuple(paths), files_partial=len(listed) < pull.changed_files)

    def _with_checks(self, status: PullStatus, pull: Pull, errors: list[QueryError]) -> PullStatus:
        if not all(map(is_withheld, errors)):
            return _unsettled(status)
        # The base's errors matter only where a failure is to be compared with it.
        hidden = {error.path[2] for error in errors if not {"rules", "refUpdateRule"}.intersection(error.path)}
        head = None if "commits" in hidden else pull.head
        if head and head.oid != status.head:
            return _unsettled(status)
        if head:
            reports, runs = self._all_reports(pull.number, head, on_head=True), head.runs
        else:
            listed = self._runs.of_commit(status.head)
            reports = self._runs.jobs(listed) + self._runs.statuses(status.head) + _visible(pull.head)
            runs = [run.to_report() for run in listed]
        standing, runs = latest(reports, self._own_workflows), unexplained(runs, reports, self._own_workflows)
        failed = [each for each in (*standing, *runs) if each.check.state == "failed"]
        base = self._base_reports(pull, failed, "baseRef" in hidden) if failed else []
        required = self._runs.required(status.base) if pull.required is None else pull.required
        checks = judge(standing, runs, required, latest(base, self._own_workflows))
        status = replace(status, checks=checks, checks_partial=head is None)
        # With its suite withheld, nothing in the summary moves when a run ends after its last job.
        blind = head is None and pull.head is not None and any(run.check.state == "running" for run in runs)
        return _unsettled(status) if blind else status

    def _all_reports(self, number: int, commit: Commit, *, on_head: bool) -> list[Report]:
        reports = commit.reports
        for _ in range(MAX_PAGES):
            if commit.next_page is None:
                return reports
            cursor = {"head" if on_head else "base": commit.next_page}
            answer = self._ask(QueryResult[MoreChecks], MORE_CHECKS_QUERY, number=number, onHead=on_head, **cursor)
            pull = answer.found.pull_request
            more = None if pull is None or answer.errors else pull.head if on_head else pull.base
            if more is None or more.oid != commit.oid:
                break
            commit, reports = more, reports + more.reports
        raise BadReply("GitHub did not list all of a commit's checks.")

    def _base_reports(self, pull: Pull, failed: list[Report], hidden: bool) -> list[Report]:
        if not hidden:
            return self._all_reports(pull.number, pull.base, on_head=False) if pull.base else []
        reports, workflows = _visible(pull.base), {each.workflow for each in failed if each.run_id}
        if workflows:
            runs = self._runs.of_commit(pull.base.oid) if pull.base else self._runs.recent(branch=pull.base_ref_name)
            reports += self._runs.jobs([x for x in runs if x.head_sha == runs[0].head_sha and x.file in workflows])
        if not all(each.app for each in failed):
            reports += self._runs.statuses(pull.base_ref_name)
        return reports


def _visible(commit: Commit | None) -> list[Report]:
    """What a partly withheld rollup shows, but for Actions' jobs, which REST gives."""
    return [each for each in commit.reports if each.app != "github-actions"] if commit else []


def _unsettled(status: PullStatus) -> PullStatus:
    return replace(status, fingerprint=status.fingerprint + _UNSETTLED)
