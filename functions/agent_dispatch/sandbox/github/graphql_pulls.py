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
        self.checks = [check for check in commit.checks if check.suite.in_rollup]
        self.statuses = list(commit.statuses.values())
        shown = [*_each_needs("checks", self.checks, asker), *_each_needs("statuses", self.statuses, asker)]
        super().__init__([(commit, each) if isinstance(each, CommitStatus) else each for each in shown], **page)


def _can_push(review: Review, _: Asker) -> bool:
    return review.person is not None and ROLES.index(review.commit.repo.role(review.person)) >= ROLES.index("write")


def _required(commit: Commit, name: str) -> bool:
    return name in commit.repo.required_checks


def _required_names(repo: CheckRunner, _: Asker) -> list[str]:
    return sorted(repo.required_checks)


def _is_admin(repo: CheckRunner, asker: Asker) -> bool:
    return not asker.token.installation_id and repo.role(asker.token.person) == "admin"


def _protection(repo: CheckRunner) -> CheckRunner | None:
    return repo if repo.classic_protection else None


def _protection_rule(ref: tuple[CheckRunner, str], asker: Asker) -> CheckRunner | None:
    if ref[0].classic_protection and not (_is_admin(ref[0], asker) and asker.token.allows("administration", "read")):
        raise _forbidden(asker)
    return _protection(ref[0])


def _rules(ref: tuple[CheckRunner, str], _: Asker, **page: Any) -> Connection:
    repo = ref[0]
    rules: list[tuple[str, CheckRunner | None]] = [("REQUIRED_STATUS_CHECKS", repo)] if repo.required_checks else []
    if repo.requires_signatures:
        rules.append(("REQUIRED_SIGNATURES", None))
    return Connection([] if repo.classic_protection else rules, **page)


def _overall(commit: Commit, _: Asker) -> str:
    states = {check.conclusion for check in commit.checks} | {status.state for status in commit.statuses.values()}
    if states - {"success", "neutral", "skipped", "pending", None}:
        return "FAILURE"
    return "PENDING" if states & {"pending", None} else "SUCCESS"


def _history(commit: Commit, _: Asker, **page: Any) -> Connection:
    """Only of the base branch."""
    return Connection([each for each in reversed(commit.repo.base_commits) if each.serial <= commit.serial], **page)


def _merge_state(pull: PullRequest, _: Asker) -> str:
    """Checks and reviews are left out of it. Any push counts as bringing the branch up to date."""
    if pull.conflicts is not False:
        return "DIRTY" if pull.conflicts else "UNKNOWN"
    return "BEHIND" if pull.repo.requires_up_to_date and pull.repo.tip.serial > pull.commits[-1].serial else "CLEAN"


def _timeline(pull: PullRequest, _: Asker, itemTypes: Sequence[str], **page: Any) -> Connection:
    """Nobody here converts a pull request to a draft."""
    return Connection(pull.queue_removals if "REMOVED_FROM_MERGE_QUEUE_EVENT" in itemTypes else [], **page)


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
    "mergeStateStatus": _merge_state,
    "additions": lambda pull, _: pull.lines - pull.lines // 4,
    "deletions": lambda pull, _: pull.lines // 4,
    "changedFiles": lambda pull, _: len(pull.files),
    "files": lambda pull, _, **page: Connection([(path, path in pull.renamed) for path in pull.files[:3000]], **page),
    "reviewDecision": lambda pull, _: None,  # as where no review is required
    "isInMergeQueue": lambda pull, _: pull.in_merge_queue,
    "timelineItems": _timeline,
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
        "refUpdateRule": lambda ref, asker: None if _is_admin(ref[0], asker) else _protection(ref[0]),
        "branchProtectionRule": _protection_rule,
        "rules": _rules,
    },
    "RepositoryRule": {"type": lambda rule, _: rule[0], "parameters": lambda rule, _: rule[1]},
    "RequiredStatusChecksParameters": {"requiredStatusChecks": _required_names},
    "StatusCheckConfiguration": {"context": _same},
    "RefUpdateRule": {
        "requiredStatusCheckContexts": _required_names,
        "requiresSignatures": lambda repo, _: repo.requires_signatures,
    },
    "BranchProtectionRule": {
        "requiredStatusCheckContexts": _required_names,
        "requiresCommitSignatures": lambda repo, _: repo.requires_signatures,
    },
    "GpgSignature": {"isValid": _same},
    "PullRequestChangedFile": {
        "path": lambda file, _: file[0],
        "changeType": lambda file, _: "RENAMED" if file[1] else "MODIFIED",
    },
    "RemovedFromMergeQueueEvent": {
        "createdAt": lambda removal, _: time(removal.time),
        "reason": lambda removal, _: removal.reason,
    },
    "PullRequestCommit": {"commit": _same},
    "Commit": {
        "oid": lambda commit, _: commit.sha,
        "committedDate": lambda commit, _: time(commit.time),
        "signature": lambda commit, _: commit.signed or None,
        "history": _history,
        "statusCheckRollup": lambda commit, _: commit if commit.statuses or commit.checks else None,
        "checkSuites": lambda commit, asker, **page: Connection(_each_needs("checks", commit.suites, asker), **page),
        "status": lambda commit, asker: _needs("statuses", commit if commit.statuses else None, asker),
    },
    "Status": {"contexts": lambda commit, _: [(commit, status) for status in commit.statuses.values()]},
    "StatusCheckRollup": {"state": _overall, "contexts": _Contexts},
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
        "createdAt": lambda pair, _: time(pair[1].time),
        "isRequired": lambda pair, _, **pull: _required(pair[0], pair[1].context),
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
        "detailsUrl": lambda check, _: render_checks.check_url(check),
        "startedAt": lambda check, _: time(check.started_at or check.created_at),
        "completedAt": lambda check, _: time(check.completed_at),
        "isRequired": lambda check, _, **pull: _required(check.suite.commit, check.name),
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
        "event": lambda run, _: run.event,
        "updatedAt": lambda run, _: time(run.updated_at),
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
