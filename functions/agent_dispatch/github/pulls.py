"""Reads pull requests: one in full, many for whether they changed, and the log of a failed job."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from agent_dispatch.base.errors import ServiceError
from agent_dispatch.core.pull_request.observed import PullCommit, PullStatus
from agent_dispatch.github.api import GitHubApi, GitHubError, checked
from agent_dispatch.github.auth import Repository
from agent_dispatch.github.check_query import is_about_checks
from agent_dispatch.github.check_reader import CheckReader
from agent_dispatch.github.issue_query import QueryResult
from agent_dispatch.github.log_excerpt import excerpt
from agent_dispatch.github.pull_commits import read_commits
from agent_dispatch.github.pull_discussion import EarlierPage, with_discussion
from agent_dispatch.github.pull_fingerprint import Summary, fingerprint, needs_runs
from agent_dispatch.github.pull_merging import WireMerging
from agent_dispatch.github.pull_query import (
    STATUS_QUERY,
    Pull,
    StatusRead,
    poll_query,
)
from agent_dispatch.github.pull_runs import Run, RunReader, is_refusal, pages
from agent_dispatch.github.queries import LARGEST_NUMBER, Answer, ask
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
        self._api, self._repository = api, repository
        self._runs = RunReader(api, repository, own_workflows)
        self._checks = CheckReader(api, repository, own_workflows)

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
        status = replace(status, merging=WireMerging.model_validate(summary).to_merging())
        if files:
            status = self._with_files(status, pull)
        if not checks:
            return status
        try:
            status, blind = self._checks.read(status, pull, [x for x in answer.errors if x.path[1] == "pullRequest"])
        except ServiceError as error:
            return status if isinstance(error, GitHubError) and is_refusal(error) else _unsettled(status)
        return _unsettled(status) if blind else status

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

    def commits(self, number: int) -> tuple[PullCommit, ...]:
        try:
            return read_commits(self._api, self._repository, number)
        except GitHubError as error:
            if error.permanent:
                return ()
            raise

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


def _unsettled(status: PullStatus) -> PullStatus:
    return replace(status, fingerprint=status.fingerprint + _UNSETTLED)
