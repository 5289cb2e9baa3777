"""The GraphQL resolvers of a pull request's commits, checks, files and reviews."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from agent_dispatch.sandbox.github import render_checks
from agent_dispatch.sandbox.github.checks import Check, CheckRunner, Commit, CommitStatus
from agent_dispatch.sandbox.github.graphql_values import Asker, Connection, FieldError, Resolvers, actor
from agent_dispatch.sandbox.github.issues import PullRequest
from agent_dispatch.sandbox.github.people import ROLES
from agent_dispatch.sandbox.github.render import time
from agent_dispatch.sandbox.github.reviews import Review
from agent_dispatch.sandbox.github.runs import Annotation


def _forbidden(asker: Asker) -> FieldError:
    holder = "integration" if asker.token.installation_id else "personal access token"
    return FieldError("FORBIDDEN", f"Resource not accessible by {holder}")


def _needs(scope: str, value: Any, asker: Asker) -> Any:
    if value and not asker.token.allows(scope, "read"):
        raise _forbidden(asker)
    return value


def _each_needs(scope: str, items: Sequence[Any], asker: Asker) -> Sequence[Any]:
    return items if asker.token.allows(scope, "read") else [_forbidden(asker)] * len(items)


def _commits(pull: PullRequest, asker: Asker, **page: Any) -> Connection:
    return Connection(_each_needs("contents", pull.commits, asker) if pull.repo.private else pull.commits, **page)


def ref(repo: CheckRunner, name: str, asker: Asker) -> tuple[CheckRunner, str]:
    if repo.private and not asker.token.allows("contents", "read"):
        raise _forbidden(asker)
    return repo, name


class _Contexts(Connection):
    def __init__(self, commit: Commit, asker: Asker, **page: Any) -> None:
        self.checks, self.statuses = commit.checks, list(commit.statuses.values())
        shown = [*_each_needs("checks", self.checks, asker), *_each_needs("statuses", self.statuses, asker)]
        super().__init__([(commit, each) if isinstance(each, CommitStatus) else each for each in shown], **page)


def _can_push(review: Review, _: Asker) -> bool:
    return review.person is not None and ROLES.index(review.commit.repo.role(review.person)) >= ROLES.index("write")


def _required(commit: Commit, name: str) -> bool:
    return name in commit.repo.required_checks


def _steps(check: Check, _: Asker, **page: Any) -> Connection:
    return Connection([check] if check.suite.run and check.started_at else [], **page)


def _same(value: Any, _: Asker) -> Any:
    return value


def _shown(review: Review, asker: Asker) -> bool:
    return review.state != "PENDING" or review.person is asker.token.person


_WRITTEN: Resolvers = {
    "fullDatabaseId": lambda written, _: str(written.id),
    "body": lambda written, _: written.body,
    "author": lambda written, _: actor(written.person),
    "editor": lambda written, _: actor(written.editor),
    "viewerDidAuthor": lambda written, asker: written.person is asker.token.person,
    "createdAt": lambda written, _: time(written.created_at),
    "lastEditedAt": lambda written, _: time(written.edited_at),
    "isMinimized": lambda written, _: written.minimized,
}
PULL_REQUEST: Resolvers = {
    "headRefOid": lambda pull, _: pull.sha,
    "baseRef": lambda pull, asker: ref(pull.repo, pull.base, asker),
    "mergeable": lambda pull, _: {True: "CONFLICTING", False: "MERGEABLE", None: "UNKNOWN"}[pull.conflicts],
    "additions": lambda pull, _: pull.lines - pull.lines // 4,
    "deletions": lambda pull, _: pull.lines // 4,
    "changedFiles": lambda pull, _: len(pull.files),
    "files": lambda pull, _, **page: Connection([(path, path in pull.renamed) for path in pull.files[:3000]], **page),
    "commits": _commits,
    "comments": lambda pull, _, **page: Connection(pull.comments, **page),
    "reviews": lambda pull, asker, **page: Connection([each for each in pull.reviews if _shown(each, asker)], **page),
    "latestOpinionatedReviews": lambda pull, _, **page: Connection(pull.verdicts, **page),
    "reviewThreads": lambda pull, asker, **page: Connection(
        [thread for thread in pull.threads if _shown(thread.remarks[0].review, asker)], **page
    ),
}
RESOLVERS: dict[str, Resolvers] = {
    "Ref": {
        "name": lambda ref, _: ref[1],
        "target": lambda ref, _: ref[0].tip,
        "refUpdateRule": lambda ref, _: None,
        "rules": lambda ref, _, **page: Connection([ref[0]] if ref[0].required_checks else [], **page),
    },
    "RepositoryRule": {"parameters": _same},
    "RequiredStatusChecksParameters": {"requiredStatusChecks": lambda repo, _: sorted(repo.required_checks)},
    "StatusCheckConfiguration": {"context": _same},
    "RefUpdateRule": {"requiredStatusCheckContexts": _same},
    "PullRequestChangedFile": {
        "path": lambda file, _: file[0],
        "changeType": lambda file, _: "RENAMED" if file[1] else "MODIFIED",
    },
    "PullRequestCommit": {"commit": _same},
    "Commit": {
        "oid": lambda commit, _: commit.sha,
        "committedDate": lambda commit, _: time(commit.time),
        "statusCheckRollup": lambda commit, _: commit if commit.statuses or commit.checks else None,
        "checkSuites": lambda commit, asker, **page: Connection(_each_needs("checks", commit.suites, asker), **page),
        "status": lambda commit, asker: _needs("statuses", commit if commit.statuses else None, asker),
    },
    "Status": {"contexts": lambda commit, _: [(commit, status) for status in commit.statuses.values()]},
    "StatusCheckRollup": {"contexts": _Contexts},
    "StatusCheckRollupContextConnection": {
        "checkRunCountsByState": lambda page, _: Counter(c.conclusion or c.status for c in page.checks).items(),
        "statusContextCountsByState": lambda page, _: Counter(status.state for status in page.statuses).items(),
    },
    **{
        name: {"state": lambda pair, _: pair[0].upper(), "count": lambda pair, _: pair[1]}
        for name in ("CheckRunStateCount", "StatusContextStateCount")
    },
    "StatusContext": {
        "context": lambda pair, _: pair[1].context,
        "state": lambda pair, _: pair[1].state.upper(),
        "description": lambda pair, _: pair[1].description,
        "targetUrl": lambda pair, _: render_checks.status_url(pair[1]),
        "isRequired": lambda pair, _, pullRequestNumber: _required(pair[0], pair[1].context),
    },
    "CheckRun": {
        "databaseId": lambda check, _: check.id,
        "name": lambda check, _: check.name,
        "status": lambda check, _: check.status.upper(),
        "conclusion": lambda check, _: check.conclusion and check.conclusion.upper(),
        "permalink": lambda check, _: render_checks.check_url(check),
        "title": lambda check, _: None,
        "summary": lambda check, _: check.summary,
        "checkSuite": lambda check, _: check.suite,
        "isRequired": lambda check, _, pullRequestNumber: _required(check.suite.commit, check.name),
        "steps": _steps,
        "annotations": lambda check, _, **page: Connection(list(map(Annotation.of, check.annotations)), **page),
    },
    "CheckStep": {"name": lambda check, _: check.name},
    "CheckAnnotation": {
        "path": lambda note, _: note.path,
        "message": lambda note, _: note.message,
        "annotationLevel": lambda note, _: "FAILURE",
        "location": _same,
    },
    "CheckAnnotationSpan": {"start": _same},
    "CheckAnnotationPosition": {"line": lambda note, _: note.line},
    "CheckSuite": {
        "status": lambda suite, _: suite.status.upper(),
        "conclusion": lambda suite, _: suite.conclusion and suite.conclusion.upper(),
        "app": lambda suite, _: suite.app,
        "workflowRun": lambda suite, asker: _needs("actions", suite.run, asker),
    },
    "App": {"slug": _same},
    "WorkflowRun": {
        "databaseId": lambda run, _: run.id,
        "url": lambda run, _: f"{run.repo.url}/actions/runs/{run.id}",
        "workflow": _same,
    },
    "Workflow": {
        "name": lambda run, _: run.workflow.name,
        "resourcePath": lambda run, _: f"/{run.repo.full_name}/actions/workflows/{run.workflow.file}",
    },
    "PullRequestReview": {
        **_WRITTEN,
        "state": lambda review, _: review.state,
        "authorCanPushToRepository": _can_push,
        "submittedAt": lambda review, _: None if review.state == "PENDING" else time(review.time),
    },
    "PullRequestReviewThread": {
        "path": lambda thread, _: thread.path,
        "line": lambda thread, _: None if thread.outdated else thread.line,
        "startLine": lambda thread, _: None if thread.outdated else thread.start_line or thread.line,
        "originalLine": lambda thread, _: thread.line,
        "originalStartLine": lambda thread, _: thread.start_line,
        "diffSide": lambda thread, _: "RIGHT",
        "isResolved": lambda thread, _: thread.resolved,
        "isOutdated": lambda thread, _: thread.outdated,
        "comments": lambda thread, _, **page: Connection(thread.remarks, **page),
    },
    "PullRequestReviewComment": {
        **_WRITTEN,
        "diffHunk": lambda remark, _: remark.thread.hunk,
        "pullRequestReview": lambda remark, _: remark.review,
    },
}
