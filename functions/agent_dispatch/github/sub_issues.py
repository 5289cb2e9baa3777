"""Issues that we make. GitHub takes no idempotency key, so each begins with a hidden key by which we find it."""

from dataclasses import dataclass

from pydantic import Field

from agent_dispatch.base.errors import QuotaSpent, ServiceError
from agent_dispatch.base.logs import redact
from agent_dispatch.core.parent.new_issue import key_of
from agent_dispatch.github.api import GitHubApi, checked
from agent_dispatch.github.auth import Repository
from agent_dispatch.github.issue_query import Connection, Count, QueryError, QueryResult
from agent_dispatch.github.queries import ask, is_rate_limit
from agent_dispatch.github.quota import quota_resets
from agent_dispatch.transport.client import Reply
from agent_dispatch.transport.models import CamelWire, parse

#: Closed ones count.
MAX_SUB_ISSUES = 100
_REFUSALS = ("FORBIDDEN", "NOT_FOUND", "UNPROCESSABLE", "VALIDATION", "INSUFFICIENT_SCOPES")

_MADE = "fragment Made on Issue { number url body state viewerDidAuthor repository { nameWithOwner } }"
#: The timeline still names a sub-issue that somebody has since taken out, which must not be made again.
PARENT_QUERY = f"""
query($owner: String!, $name: String!, $number: Int!) {{
  repository(owner: $owner, name: $name) {{
    id databaseId
    issue(number: $number) {{
      id subIssuesSummary {{ total }}
      subIssues(first: {MAX_SUB_ISSUES}) {{ nodes {{ ...Made }} }}
      removals: timelineItems(last: 100, itemTypes: [SUB_ISSUE_REMOVED_EVENT]) {{
        nodes {{ ... on SubIssueRemovedEvent {{ subIssue {{ ...Made }} }} }}
      }}
    }}
  }}
}}
{_MADE}"""
HOME_QUERY = "query($owner: String!, $name: String!) { repository(owner: $owner, name: $name) { id databaseId } }"
CREATE_MUTATION = (
    f"mutation($input: CreateIssueInput!) {{ createIssue(input: $input) {{ issue {{ ...Made }} }} }} {_MADE}"
)


class IssueRefused(ServiceError):
    permanent = True


@dataclass(frozen=True)
class MadeIssue:
    repository: str
    number: int
    url: str


class _Named(CamelWire):
    name_with_owner: str


class _Issue(CamelWire):
    number: int
    url: str
    body: str
    state: str
    viewer_did_author: bool
    repository: _Named

    @property
    def key(self) -> str | None:
        return key_of(self.body) if self.viewer_did_author else None

    def to_made(self) -> MadeIssue:
        return MadeIssue(self.repository.name_with_owner, self.number, self.url)


class _Removal(CamelWire):
    sub_issue: _Issue | None = None


class Parent(CamelWire):
    id: str
    summary: Count = Field(alias="subIssuesSummary")
    sub_issues: Connection[_Issue]
    removals: Connection[_Removal]

    @property
    def made(self) -> dict[str, MadeIssue]:
        """The first with each key, in the parent's order."""
        removed = [each.sub_issue for each in self.removals.items if each.sub_issue]
        first = dict[str, MadeIssue]()
        for each in (*self.sub_issues.items, *removed):
            if each.key:
                first.setdefault(each.key, each.to_made())
        return first

    @property
    def open_repeats(self) -> list[MadeIssue]:
        made = self.made
        keyed = [(each.key, each.to_made()) for each in self.sub_issues.items if each.key and each.state == "OPEN"]
        return [issue for key, issue in keyed if issue != made[key]]


class _Home(CamelWire):
    id: str
    database_id: int
    issue: Parent | None = None


class _Payload(CamelWire):
    issue: _Issue | None = None


class _Mutated(CamelWire):
    create_issue: _Payload | None = None


class _Outcome(CamelWire):
    data: _Mutated | None = None
    errors: list[QueryError] = []


def _is_withheld(error: QueryError) -> bool:
    """A sub-issue that we may not read. It is not in a repository where we could have made it."""
    return error.type == "FORBIDDEN" and error.path[2:4] in (["subIssues", "nodes"], ["removals", "nodes"])


def _read(api: GitHubApi, repository: Repository, query: str, **variables: int) -> _Home:
    found = ask(api, repository, QueryResult[_Home], query, variables, "issue", _is_withheld, "read_across").found
    if repository.id not in (None, found.database_id):
        raise ServiceError(f"The name {repository.name} has passed to another repository, so no issue was made there.")
    return found


def node_id_of(api: GitHubApi, repository: Repository) -> str:
    return _read(api, repository, HOME_QUERY).id


def read_parent(api: GitHubApi, repository: Repository, number: int) -> Parent:
    parent = _read(api, repository, PARENT_QUERY, number=number).issue
    if parent is None:
        raise IssueRefused(f"GitHub shows no issue {repository.name}#{number}, so it can have no sub-issues.")
    return parent


def check_room(parent: Parent, named: str, home: Repository) -> None:
    """Before the request, since it is not known whether GitHub keeps an issue whose link it refuses."""
    if named.partition("/")[0].lower() != home.name.partition("/")[0].lower():
        raise IssueRefused(f"{named} cannot have a sub-issue in {home.name}: GitHub wants both to have one owner.")
    if parent.summary.total >= MAX_SUB_ISSUES:
        raise IssueRefused(
            f"{named} has {MAX_SUB_ISSUES} sub-issues, closed ones included, and GitHub allows no more. "
            "Remove some, or use a second parent."
        )


def created(reply: Reply, home: Repository) -> MadeIssue:
    outcome = parse(_Outcome, checked(reply, f"making an issue in {home.name}"))
    if any(map(is_rate_limit, outcome.errors)):
        raise QuotaSpent(quota_resets(reply, reply.at))
    issue = outcome.data.create_issue.issue if outcome.data and outcome.data.create_issue else None
    if issue and not outcome.errors:
        return issue.to_made()
    problem = outcome.errors[0] if outcome.errors else QueryError(message="no data")
    said = " ".join(redact(problem.message).split())[:200]
    if issue:
        raise IssueRefused(f"GitHub made {issue.url}, but with an error ({said}). Check that it has its parent.")
    if problem.type in _REFUSALS:
        raise IssueRefused(f"GitHub refused to make an issue in {home.name} ({said}).")
    raise ServiceError(f"GitHub did not say whether it made an issue in {home.name} ({said}).")
