"""One repository on GitHub. Nothing here merges, approves or pushes."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, TypeVar
from urllib.parse import quote

import httpx

from agent_dispatch.base.errors import ConfigError
from agent_dispatch.base.references import issue_of_pull_request
from agent_dispatch.core.admission.gates import CiLoad
from agent_dispatch.core.issue.observed import Issue, IssueSummary, Labels, PullRequest, Rights
from agent_dispatch.github.api import GitHubApi, checked
from agent_dispatch.github.auth import Repository
from agent_dispatch.github.earlier_comments import with_earlier_commands
from agent_dispatch.github.issue_query import (
    ISSUE_QUERY,
    Obstructions,
    QueryError,
    QueryResult,
    RepositoryWithIssue,
    obstructions_query,
)
from agent_dispatch.github.queries import LARGEST_NUMBER, ask
from agent_dispatch.transport.client import Reply, TooLarge
from agent_dispatch.transport.models import Time, Wire, parse, parse_listing

#: Runs can stay queued or in progress for ever, and must not stop dispatch for good.
_GHOST_RUN_AGE = timedelta(days=1)
#: So many of GitHub's largest issues fit in a reply.
_SMALL_PAGE = 10
T = TypeVar("T")


class _Owner(Wire):
    type: str = ""


class RepositoryInfo(Wire):
    id: int
    full_name: str
    default_branch: str
    archived: bool = False
    has_issues: bool = True
    owner: _Owner = _Owner()

    @property
    def repository(self) -> Repository:
        return Repository(self.full_name, self.id, self.default_branch)


class _Collaborator(Wire):
    login: str
    type: str = "User"


class _Named(Wire):
    name: str


class _Dependencies(Wire):
    blocked_by: int = 0


class _Listed(Wire):
    number: int
    title: str
    body: str | None = None
    state: str
    labels: list[_Named | str] = []
    created_at: Time
    updated_at: Time
    assignees: list[Wire] | None = None
    comments: int = 0
    issue_dependencies_summary: _Dependencies | None = None
    pull_request: Wire | None = None

    def to_listed(self) -> IssueSummary:
        labels = Labels(label if isinstance(label, str) else label.name for label in self.labels)
        blockers = self.issue_dependencies_summary.blocked_by if self.issue_dependencies_summary else 0
        return IssueSummary(
            self.number,
            self.title,
            self.body or "",
            self.state == "open",
            labels,
            self.created_at,
            self.updated_at,
            bool(self.assignees),
            blockers,
            self.comments,
        )


class _User(Wire):
    permissions: dict[str, bool] = {}


class _Permission(Wire):
    permission: str
    role_name: str = ""
    user: _User | None = None


class _Pull(Wire):
    html_url: str
    state: str
    merged_at: Time | None = None

    def to_pull_request(self) -> PullRequest:
        if self.merged_at:
            return PullRequest(self.html_url, "merged", merged_at=self.merged_at)
        return PullRequest(self.html_url, "open" if self.state == "open" else "closed")


class _Run(Wire):
    path: str = ""
    created_at: Time


class _Runs(Wire):
    total_count: int
    workflow_runs: list[_Run]


@dataclass(frozen=True)
class ListedPull:
    number: int
    state: str
    #: The issue that it says that it closes.
    issue: int | None


@dataclass(frozen=True)
class IssuePage:
    issues: list[IssueSummary]
    #: Pull requests included.
    size: int
    next_url: str | None
    etag: str | None
    read_at: datetime
    pulls: tuple[ListedPull, ...] = ()


@dataclass(frozen=True)
class IssueRead:
    #: None if it was deleted or transferred, or is a pull request.
    issue: Issue | None
    repository_id: int
    repository_name: str
    default_branch: str | None
    #: None if the repository has no file of its own, or does not show it.
    repo_config_sha: str | None
    shows_repo_config: bool
    #: The description of the label that says which dispatcher serves the repository. None if there is no such label.
    claim: str | None


def describe(api: GitHubApi, name: str) -> tuple[RepositoryInfo, datetime]:
    """The repository that a name stands for now, and GitHub's time."""
    reply = api.get(Repository(name), f"/repos/{name}", use="identify")
    if reply.status == 404:
        raise ConfigError(f"GitHub shows no repository {name}. Check the name, and that the token may read it.")
    return parse(RepositoryInfo, checked(reply, f"reading {name}")), reply.at


def identify(api: GitHubApi, name: str) -> tuple[Repository, datetime]:
    found, at = describe(api, name)
    return found.repository, at


def _are_contents_withheld(error: QueryError) -> bool:
    return error.type == "FORBIDDEN" and error.path[1:2] in (["defaultBranchRef"], ["ownFile"], ["misnamedFile"])


def _smaller_page(params: Mapping[str, Any]) -> dict[str, Any]:
    """From the same row on. Where there is an `after` cursor, the page's number is only a label."""
    smaller = {**params, "per_page": _SMALL_PAGE}
    if "page" in params and "after" not in params:
        smaller["page"] = (int(params["page"]) - 1) * int(params["per_page"]) // _SMALL_PAGE + 1
    return smaller


class GitHubReader:
    def __init__(self, api: GitHubApi, repository: Repository) -> None:
        self._api = api
        self._repository = repository
        self._path = f"/repos/{repository.name}"

    def _get(self, path: str, **params: Any) -> Reply:
        return self._api.get(self._repository, self._path + path, params or None)

    def list_issues(self, cursor: str | None, *, etag: str | None = None, **filters: Any) -> IssuePage | None:
        """None if the page is unchanged since `etag`. A cursor is a `Link` address, followed as it is."""
        params = None if cursor else filters | {"per_page": 100}
        address = cursor or f"{self._path}/issues"
        try:
            reply = self._api.get(self._repository, address, params, etag=etag)
        except TooLarge:
            reply = self._api.get(self._repository, address, _smaller_page(params or httpx.URL(address).params))
        if reply.status == 304:
            return None
        rows = parse_listing(list[_Listed], checked(reply, "listing issues"))
        issues = [row.to_listed() for row in rows if row.pull_request is None]
        pulls = (ListedPull(x.number, x.state, issue_of_pull_request("", x.body or "")) for x in rows if x.pull_request)
        return IssuePage(issues, len(rows), reply.next_url, reply.headers.get("etag"), reply.at, tuple(pulls))

    def open_issues(self, **filters: Any) -> Iterator[list[IssueSummary]]:
        cursor = None
        while page := self.list_issues(cursor, state="open", **filters):
            yield page.issues
            if not (cursor := page.next_url):
                return

    def _query(self, kind: type[QueryResult[T]], query: str, **variables: Any) -> tuple[T, datetime]:
        answer = ask(self._api, self._repository, kind, query, variables, "issue", _are_contents_withheld)
        return answer.found, answer.at

    def read_issue(self, number: int) -> IssueRead:
        kind, variables = QueryResult[RepositoryWithIssue], {"number": min(number, LARGEST_NUMBER)}
        answer = ask(self._api, self._repository, kind, ISSUE_QUERY, variables, "issue", _are_contents_withheld)
        found, at = answer.found, answer.at
        issue = found.issue.to_issue(at) if found.issue and found.issue.number == number else None
        issue = issue and with_earlier_commands(self._api, self._repository, issue)
        branch = found.default_branch_ref.name if found.default_branch_ref else None
        sha = found.file_version
        claim = (found.claim.description or "") if found.claim else None
        return IssueRead(issue, found.database_id, found.name_with_owner, branch, sha, not answer.errors, claim)

    def unobstructed(self, numbers: list[int]) -> list[int]:
        """Those that no longer have an open blocker or an open pull request, in one call."""
        found, _ = self._query(QueryResult[dict[str, Obstructions | None]], obstructions_query(numbers))
        still = {k for k, i in found.items() if i and i.is_obstructed}
        return [number for number in numbers if f"i{number}" not in still]

    def rights(self, login: str) -> Rights:
        reply = self._get(f"/collaborators/{quote(login, safe='')}/permission")
        if reply.status == 404:
            return Rights.NONE
        found = parse(_Permission, checked(reply, "reading a person's rights"))
        if found.permission in ("admin", "write"):
            return Rights.WRITE
        # `permission` calls triage "read", and a custom role has its own name.
        triage = found.role_name == "triage" or (found.user and found.user.permissions.get("triage"))
        return Rights.TRIAGE if triage else Rights.NONE

    def administrators(self) -> list[str]:
        reply = checked(self._get("/collaborators", permission="admin"), "listing administrators")
        return [each.login for each in parse(list[_Collaborator], reply) if each.type == "User"]

    def ci_load(self, own_workflows: Collection[str]) -> CiLoad:
        since = self._api.clock.now() - _GHOST_RUN_AGE

        def count(status: str) -> int:
            reply = self._get("/actions/runs", status=status, created=f">={since:%Y-%m-%dT%H:%M:%SZ}", per_page=100)
            runs = parse(_Runs, checked(reply, "counting workflow runs"))
            files = ((run, run.path.partition("@")[0].rpartition("/")[2]) for run in runs.workflow_runs)
            uncounted = sum(file in own_workflows or run.created_at < since for run, file in files)
            return max(runs.total_count, len(runs.workflow_runs)) - uncounted

        return CiLoad(count("queued"), count("in_progress"))

    def pull_request(self, url: str, names: Sequence[str]) -> PullRequest | None:
        """None unless the address is that of a pull request in this repository, under any of its names."""
        match = re.fullmatch(r"https?://[^/]+/([^/]+/[^/]+)/pull/([0-9]{1,10})/?", url)
        if match is None or match[1].lower() not in map(str.lower, names):
            return None
        reply = self._get(f"/pulls/{match[2]}")
        if reply.status == 404:
            return None
        return parse(_Pull, checked(reply, "reading a pull request")).to_pull_request()

    def pull_requests_from(self, branch: str) -> list[PullRequest]:
        owner = self._repository.name.partition("/")[0]
        reply = checked(self._get("/pulls", head=f"{owner}:{branch}", state="all"), "looking for a pull request")
        return [pull.to_pull_request() for pull in parse(list[_Pull], reply)]

    def label_names(self) -> Labels:
        names: list[str] = []
        reply: Reply | None = self._get("/labels", per_page=100)
        while reply:
            names += (label.name for label in parse(list[_Named], checked(reply, "listing labels")))
            reply = self._api.get(self._repository, reply.next_url) if reply.next_url else None
        return Labels(names)
