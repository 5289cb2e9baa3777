"""GraphQL: sub-issues, blockers, and making an issue.

An issue that the token may not see is left out of a list and is null as a parent, but the summaries count it.
"""

from collections.abc import Callable, Iterable
from typing import Any

from agent_dispatch.sandbox.github import render
from agent_dispatch.sandbox.github.graphql_values import Asker, Connection, FieldError, Resolvers, node
from agent_dispatch.sandbox.github.issues import Issue
from agent_dispatch.sandbox.github.links import LinkRefused
from agent_dispatch.sandbox.github.repository import Repository
from agent_dispatch.sandbox.wire import Json

_LONGEST_TITLE, _LONGEST_BODY = 256, 65_536


def if_seen(issue: Issue | None, asker: Asker) -> Issue | None:
    while issue and issue.moved_to:
        issue = issue.moved_to
    return issue if issue and not issue.deleted and asker.github.visible(issue.repo, asker.token) else None


def _listing(linked: Callable[[Issue], Iterable[Issue]]) -> Callable[..., Connection]:
    def resolve(issue: Issue, asker: Asker, **page: Any) -> Connection:
        return Connection([each for each in linked(issue) if if_seen(each, asker)], **page)

    return resolve


def _check_writable(repo: Repository, asker: Asker) -> None:
    token = asker.token
    is_outside = token.installation_id and not asker.github.apps.covers(token, repo)
    if is_outside or not token.allows("issues", "write"):
        holder = "integration" if token.installation_id else "personal access token"
        raise FieldError("FORBIDDEN", f"Resource not accessible by {holder}")
    if repo.archived:
        raise FieldError("FORBIDDEN", "Repository was archived so is read-only")


def create_issue(_: None, asker: Asker, input: Json) -> Issue:
    title, body, author = input["title"], input.get("body") or "", asker.token.person.login
    home = node(asker, input["repositoryId"], Repository)
    _check_writable(home, asker)
    if not home.has_issues:
        raise FieldError("FORBIDDEN", "Issues has been disabled in this repository.")
    if not title.strip():
        raise FieldError("UNPROCESSABLE", "Title can't be blank")
    for name, text, longest in (("Title", title, _LONGEST_TITLE), ("Body", body, _LONGEST_BODY)):
        if len(text) > longest:
            raise FieldError("UNPROCESSABLE", f"{name} is too long (maximum is {longest} characters)")
    if not input.get("parentIssueId"):
        return home.open_issue(title, body, author=author)
    parent = node(asker, input["parentIssueId"], Issue)
    _check_writable(asker.github.repositories[parent.repo.id], asker)
    try:
        return parent.open_sub_issue(title, body, repo=home, author=author, by=author)
    except LinkRefused as refusal:
        raise FieldError("VALIDATION", str(refusal)) from None


ISSUE: Resolvers = {
    "parent": lambda issue, asker: if_seen(issue.parent, asker),
    "subIssues": _listing(lambda issue: issue.sub_issues),
    "subIssuesSummary": lambda issue, _: render.sub_issues(issue),
    "blockedBy": _listing(lambda issue: reversed(issue.blockers)),  # the newest link first
    "blocking": _listing(lambda issue: reversed(issue.blocking)),
    "issueDependenciesSummary": lambda issue, _: render.dependencies(issue),
}
EVENT: Resolvers = dict.fromkeys(
    ("subIssue", "parent", "blockingIssue", "blockedIssue"), lambda change, asker: if_seen(change.detail, asker)
)
RESOLVERS: dict[str, Resolvers] = {
    "CreateIssuePayload": {"issue": lambda issue, _: issue},
    "SubIssuesSummary": {
        "total": lambda counts, _: counts["total"],
        "completed": lambda counts, _: counts["completed"],
        "percentCompleted": lambda counts, _: counts["percent_completed"],
    },
    "IssueDependenciesSummary": {
        "blockedBy": lambda counts, _: counts["blocked_by"],
        "totalBlockedBy": lambda counts, _: counts["total_blocked_by"],
        "blocking": lambda counts, _: counts["blocking"],
        "totalBlocking": lambda counts, _: counts["total_blocking"],
    },
}
