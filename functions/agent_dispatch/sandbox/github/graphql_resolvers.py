"""Where each GraphQL field gets its value. A resolver takes the parent and the `Asker`, then the field's arguments."""

from collections.abc import Callable
from typing import Any

from agent_dispatch.sandbox.github import graphql_links, graphql_pulls, render
from agent_dispatch.sandbox.github.checks import Check, Commit
from agent_dispatch.sandbox.github.graphql_values import (
    Asker,
    Connection,
    FieldError,
    Resolvers,
    actor,
    node,
    permitted,
)
from agent_dispatch.sandbox.github.history import Change
from agent_dispatch.sandbox.github.issues import Issue, PullRequest
from agent_dispatch.sandbox.github.links import FAR_ENDS
from agent_dispatch.sandbox.github.people import Person
from agent_dispatch.sandbox.github.render import time
from agent_dispatch.sandbox.github.repository import Blob, Repository
from agent_dispatch.sandbox.github.rest_issues import timeline
from agent_dispatch.sandbox.wire import parse_time, to_cursor

_ONLY_MEMBER = {"RuleParameters": "RequiredStatusChecksParameters", "GitSignature": "GpgSignature"}
_EVENTS = {
    "labeled": ("LabeledEvent", "LABELED_EVENT"),
    "unlabeled": ("UnlabeledEvent", "UNLABELED_EVENT"),
    "renamed": ("RenamedTitleEvent", "RENAMED_TITLE_EVENT"),
    "closed": ("ClosedEvent", "CLOSED_EVENT"),
    "reopened": ("ReopenedEvent", "REOPENED_EVENT"),
    "assigned": ("AssignedEvent", "ASSIGNED_EVENT"),
    "unassigned": ("UnassignedEvent", "UNASSIGNED_EVENT"),
    "transferred": ("TransferredEvent", "TRANSFERRED_EVENT"),
    **{kind: (f"{kind.title().replace('_', '')}Event", f"{kind.upper()}_EVENT") for kind in FAR_ENDS},
}


def type_name(declared: str, value: object) -> str:
    """The concrete type of a value in a field whose type is an interface or a union."""
    if declared in _ONLY_MEMBER and not isinstance(value, Blob):
        return _ONLY_MEMBER[declared]
    if declared == "StatusCheckRollupContext":
        return "CheckRun" if isinstance(value, Check) else "StatusContext"
    if isinstance(value, Person):
        return "Bot" if value.is_bot else "User"
    return _EVENTS[value.kind][0] if isinstance(value, Change) else type(value).__name__


def _object(repo: Repository, asker: Asker, expression: str = "", oid: str = "") -> Blob | Commit | None:
    """Only commits, and files of the default branch."""
    if oid:
        graphql_pulls.ref(repo, oid, asker)
        return repo.commits.get(oid)
    if not asker.token.allows("contents", "read"):
        raise FieldError("FORBIDDEN", "Resource not accessible by integration")
    revision, _, path = expression.partition(":")
    return repo.blob(path) if revision in ("HEAD", repo.default_branch) else None


def _repository(_: None, asker: Asker, owner: str, name: str, followRenames: bool = True) -> Repository:
    asked = f"{owner}/{name}"
    repo = asker.github.find(asked)
    if repo and asker.github.visible(repo, asker.token) and (followRenames or repo.full_name.lower() == asked.lower()):
        return repo
    raise FieldError("NOT_FOUND", f"Could not resolve to a Repository with the name '{asked}'.")


def _node_or_error(asker: Asker, id: str) -> object:
    try:
        return node(asker, id, object)
    except FieldError as problem:
        return problem


def _branch(repo: Repository, asker: Asker, qualifiedName: str) -> object:
    name = qualifiedName.removeprefix("refs/heads/")
    return graphql_pulls.ref(repo, name, asker) if name in repo.branches else None


def _mark_ready(_: None, asker: Asker, input: dict[str, str]) -> PullRequest:
    pull = node(asker, input["pullRequestId"], object)
    if not (isinstance(pull, PullRequest) and asker.token.allows("pull_requests", "write")):
        raise FieldError("FORBIDDEN", "Resource not accessible by integration")
    pull.draft = False
    pull.announce("ready_for_review", asker.token.person)
    return pull


def _numbered(described: str, *kinds: type) -> Callable[..., Issue]:
    def resolve(repo: Repository, asker: Asker, number: int) -> Issue:
        item = repo.issues.get(number)
        if item is None or item.gone or type(item) not in kinds:
            raise FieldError("NOT_FOUND", f"Could not resolve to {described} with the number of {number}.")
        return permitted(item, asker)

    return resolve


def _last_edit(issue: Issue) -> Change | None:
    return next((change for change in reversed(issue.history) if change.kind == "edited"), None)


def _edits(issue: Issue, _: Asker, **page: Any) -> Connection:
    """Newest first. Once there is an edit, the original text counts as the oldest one."""
    edits = [change for change in reversed(issue.history) if change.kind in ("opened", "edited")]
    return Connection(edits if len(edits) > 1 else [], **page)


def _timeline(issue: Issue, _: Asker, itemTypes: Any = None, since: str | None = None, **page: Any) -> Connection:
    start = parse_time(since) if since else None
    changes = [change for change in timeline(issue) if not itemTypes or _EVENTS[change.kind][1] in itemTypes]
    return Connection([change for change in changes if not start or change.time >= start], **page)


def _closers(issue: Issue, asker: Asker, includeClosedPrs: bool = False, **page: Any) -> Connection:
    pulls = [pull for pull in issue.closed_by if includeClosedPrs or pull.state == "open" or pull.merged]
    readable = not issue.repo.private or asker.token.allows("pull_requests", "read")
    hidden = FieldError("FORBIDDEN", "Resource not accessible by integration")
    return Connection([hidden if pull.hidden else pull for pull in pulls] if readable else [], **page)


_ACCOUNT: Resolvers = {
    "id": lambda person, _: f"U_kg{person.id}",
    "databaseId": lambda person, _: person.id,
    "login": lambda person, _: person.login,
}
_ISSUE_OR_PULL: Resolvers = {
    "id": lambda item, _: render.node_id(item),
    "fullDatabaseId": lambda item, _: str(item.id),
    "number": lambda item, _: item.number,
    "url": lambda item, _: item.url,
    "repository": lambda item, _: item.repo,
    "author": lambda item, _: actor(item.person),
    "title": lambda item, _: item.title,
    "body": lambda item, _: item.body or "",
    "state": lambda item, _: "MERGED" if item.now.merged else item.state.upper(),
    "createdAt": lambda item, _: time(item.created_at),
    "updatedAt": lambda item, _: time(item.updated_at),
    "closedAt": lambda item, _: time(item.now.closed_at),
}
_EVENT: Resolvers = {
    "id": lambda change, _: render.event_node_id(change),
    "createdAt": lambda change, _: time(change.time),
    "actor": lambda change, _: actor(change.actor),
    "label": lambda change, _: change.label,
    "previousTitle": lambda change, _: change.detail,
    "fromRepository": lambda change, asker: change.detail if asker.github.visible(change.detail, asker.token) else None,
    "currentTitle": lambda change, _: change.after.title,
    "stateReason": lambda change, _: change.after.state_reason and change.after.state_reason.upper(),
    **graphql_links.EVENT,
}
_RESOLVERS: dict[str, Resolvers] = {
    "Query": {
        "viewer": lambda _, asker: asker.token.person,
        "repository": _repository,
        "node": lambda _, asker, id: node(asker, id, object),
        "nodes": lambda _, asker, ids: [_node_or_error(asker, id) for id in ids],
        "rateLimit": lambda _, asker: asker.budget,
    },
    "Mutation": {"createIssue": graphql_links.create_issue, "markPullRequestReadyForReview": _mark_ready},
    "MarkPullRequestReadyForReviewPayload": {"clientMutationId": lambda *_: None},
    "RateLimit": {
        "cost": lambda budget, _: 1,
        "limit": lambda budget, _: budget.limit,
        "remaining": lambda budget, _: budget.remaining,
        "used": lambda budget, _: budget.used,
        "resetAt": lambda budget, _: time(budget.reset_at),
    },
    "Connection": {
        "totalCount": lambda page, _: len(page.items),
        "nodes": lambda page, _: page.nodes(),
        "pageInfo": lambda page, _: page,
    },
    "PageInfo": {
        "hasNextPage": lambda page, _: page.end < len(page.items),
        "hasPreviousPage": lambda page, _: page.start > 0,
        "startCursor": lambda page, _: to_cursor(page.start) if page.start < page.end else None,
        "endCursor": lambda page, _: to_cursor(page.end - 1) if page.start < page.end else None,
    },
    "User": _ACCOUNT,  # an App's `viewer` is a User, and keeps its `[bot]`
    "Bot": {**_ACCOUNT, "login": lambda person, _: person.login.removesuffix("[bot]")},
    **graphql_pulls.RESOLVERS,
    "Label": {
        "id": lambda label, _: f"LA_kw{label.id}",
        "name": lambda label, _: label.name,
        "color": lambda label, _: label.color,
        "description": lambda label, _: label.description,
    },
    "Blob": {"oid": lambda blob, _: blob.sha},
    "Repository": {
        "id": lambda repo, _: f"R_kg{repo.id}",
        "databaseId": lambda repo, _: repo.id,
        "name": lambda repo, _: repo.name,
        "nameWithOwner": lambda repo, _: repo.full_name,
        "url": lambda repo, _: repo.url,
        "isArchived": lambda repo, _: repo.archived,
        "isPrivate": lambda repo, _: repo.private,
        "defaultBranchRef": lambda repo, asker: graphql_pulls.ref(repo, repo.default_branch, asker),
        "object": _object,
        "ref": _branch,
        "label": lambda repo, _, name: repo.labels.get(name.casefold()),
        "issue": _numbered("an Issue", Issue),
        "pullRequest": _numbered("a PullRequest", PullRequest),
        "issueOrPullRequest": _numbered("an issue or pull request", Issue, PullRequest),
    },
    "Issue": {
        **_ISSUE_OR_PULL,
        **graphql_links.ISSUE,
        "databaseId": lambda issue, _: issue.id,
        "stateReason": lambda issue, _: issue.now.state_reason and issue.now.state_reason.upper(),
        "authorAssociation": lambda issue, _: issue.repo.association(issue.person),
        "lastEditedAt": lambda issue, _: (edit := _last_edit(issue)) and time(edit.time),
        "editor": lambda issue, _: (edit := _last_edit(issue)) and actor(edit.actor),
        "viewerDidAuthor": lambda issue, asker: issue.person is asker.token.person,
        "labels": lambda issue, _, **page: Connection(issue.now.labels, **page),
        "assignees": lambda issue, _, **page: Connection(issue.now.assignees, **page),
        "comments": lambda issue, _, **page: Connection(issue.comments, **page),
        "userContentEdits": _edits,
        "closedByPullRequestsReferences": _closers,
        "timelineItems": _timeline,
    },
    "PullRequest": {
        **_ISSUE_OR_PULL,
        **graphql_pulls.PULL_REQUEST,
        "merged": lambda pull, _: pull.merged,
        "mergedAt": lambda pull, _: time(pull.now.closed_at) if pull.merged else None,
        "isDraft": lambda pull, _: pull.draft,
        "isCrossRepository": lambda pull, _: pull.from_fork,
        "headRefName": lambda pull, _: pull.head,
        "baseRefName": lambda pull, _: pull.base,
    },
    "IssueComment": {
        "id": lambda comment, _: f"IC_kw{comment.id}",
        "databaseId": lambda comment, _: comment.id,
        "fullDatabaseId": lambda comment, _: str(comment.id),
        "url": lambda comment, _: f"{comment.issue.url}#issuecomment-{comment.id}",
        "body": lambda comment, _: comment.body,
        "isMinimized": lambda comment, _: comment.minimized,
        "viewerDidAuthor": lambda comment, asker: comment.person is asker.token.person,
        "createdAt": lambda comment, _: time(comment.created_at),
        "updatedAt": lambda comment, _: time(comment.edited_at or comment.created_at),
        "lastEditedAt": lambda comment, _: time(comment.edited_at),
        "author": lambda comment, _: actor(comment.person),
        "authorAssociation": lambda comment, _: comment.issue.repo.association(comment.person),
        "editor": lambda comment, _: actor(comment.editor),
    },
    **graphql_links.RESOLVERS,
    "UserContentEdit": {
        "editedAt": lambda change, _: time(change.time),
        "deletedAt": lambda change, _: None,
        "editor": lambda change, _: actor(change.actor),
    },
    **{name: _EVENT for name, _ in _EVENTS.values()},
}


def resolver(type_name: str, field: str) -> Callable[..., Any]:
    paging = type_name.endswith("Connection") and field in _RESOLVERS["Connection"]
    return _RESOLVERS["Connection" if paging else type_name][field]
