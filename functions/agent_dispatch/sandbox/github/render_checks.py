"""The JSON of checks, statuses, pushes and reviews, and the text of a job's log."""

import zlib

from agent_dispatch.sandbox.github import render
from agent_dispatch.sandbox.github.checks import Check, Commit, CommitStatus, Suite
from agent_dispatch.sandbox.github.issues import PullRequest
from agent_dispatch.sandbox.github.render import api_url, time
from agent_dispatch.sandbox.github.reviews import Remark, Review
from agent_dispatch.sandbox.wire import Json

_SET_UP = ("Current runner version: '2.330.0'", "##[group]Run make test", "\x1b[36;1mmake test\x1b[0m", "##[endgroup]")
_CLEAN_UP = (
    "Post job cleanup.",
    *(f"[command]/usr/bin/git config --local --unset-all includeif.gitdir:/work/{n}.path" for n in range(100)),
    "Cleaning up orphan processes",
)


def log(check: Check) -> bytes:
    failed = ["##[error]Process completed with exit code 1."] if check.conclusion == "failure" else []
    stamp = f"{check.created_at:%Y-%m-%dT%H:%M:%S}.1234567Z"
    lines = (*_SET_UP, *(check.log or "").split("\n"), *failed, *_CLEAN_UP)
    return "".join(f"{stamp} {line}\n" for line in lines).encode("utf-8-sig")


def check_url(check: Check) -> str:
    run, repo = check.suite.run, check.suite.commit.repo
    return f"{repo.url}/actions/runs/{run.id}/job/{check.id}" if run else f"{repo.url}/runs/{check.id}"


def status_url(status: CommitStatus) -> str:
    return f"https://ci.example/builds/{status.id}"


def _app(suite: Suite) -> Json:
    repo, url = suite.commit.repo, f"https://github.com/apps/{suite.app}"
    return {
        "id": zlib.crc32(suite.app.encode()),
        "node_id": f"A_{suite.app}",
        "slug": suite.app,
        "name": suite.app,
        "description": None,
        "owner": render.organization(repo.github.url, suite.app),
        "permissions": {"checks": "write"},
        "events": [],
        **dict.fromkeys(("external_url", "html_url"), url),
        **dict.fromkeys(("created_at", "updated_at"), time(repo.created_at)),
    }


def suite(suite: Suite, conclusion: str | None) -> Json:
    commit = suite.commit
    return {
        "id": suite.id,
        "node_id": f"CS_kw{suite.id}",
        "url": f"{api_url(commit.repo)}/check-suites/{suite.id}",
        "head_branch": None if commit.from_fork else commit.branch,
        "head_sha": commit.sha,
        "before": None,
        "after": commit.sha,
        "status": "completed" if conclusion else "in_progress",
        "conclusion": conclusion,
        "pull_requests": render.pulls_of(commit),
        "app": _app(suite),
        **dict.fromkeys(("created_at", "updated_at"), time(commit.time)),
    }


def check_run(check: Check, suite_conclusion: str | None) -> Json:
    commit = check.suite.commit
    url = f"{api_url(commit.repo)}/check-runs/{check.id}"
    annotated = {"annotations_count": len(check.annotations), "annotations_url": f"{url}/annotations"}
    return {
        "id": check.id,
        "node_id": f"CR_kw{check.id}",
        "name": check.name,
        "head_sha": commit.sha,
        "external_id": "",
        "url": url,
        **dict.fromkeys(("html_url", "details_url"), check_url(check)),
        "status": check.status,
        "conclusion": check.conclusion,
        "started_at": time(check.created_at),
        "completed_at": time(check.completed_at),
        "output": {"title": None, "summary": check.summary, "text": None, **annotated},
        "check_suite": suite(check.suite, suite_conclusion),
        "app": _app(check.suite),
        "pull_requests": render.pulls_of(commit),
    }


def status(commit: Commit, status: CommitStatus) -> Json:
    return {
        "id": status.id,
        "node_id": f"SC_kw{status.id}",
        "url": f"{api_url(commit.repo)}/statuses/{commit.sha}",
        "context": status.context,
        "state": status.state,
        "description": status.description,
        "target_url": status_url(status),
        "avatar_url": None,
        **dict.fromkeys(("created_at", "updated_at"), time(status.time)),
    }


def status_event(commit: Commit, reported: CommitStatus) -> Json:
    at = {"sha": commit.sha, "url": f"{api_url(commit.repo)}/commits/{commit.sha}"}
    branches = [] if commit.from_fork else [{"name": commit.branch, "commit": at, "protected": False}]
    fields = {key: value for key, value in status(commit, reported).items() if key not in ("node_id", "url")}
    return fields | {"sha": commit.sha, "name": commit.repo.full_name, "commit": at, "branches": branches}


def push_event(before: Commit, after: Commit) -> Json:
    commit = {"id": after.sha, "message": "A change", "timestamp": time(after.time), "distinct": True}
    return {
        "ref": f"refs/heads/{after.branch}",
        "before": before.sha,
        "after": after.sha,
        "base_ref": None,
        "compare": f"{after.repo.url}/compare/{before.sha[:12]}...{after.sha[:12]}",
        "commits": [commit],
        "head_commit": commit,
        "pusher": {"name": after.by, "email": None},
        **dict.fromkeys(("created", "deleted", "forced"), False),
    }


def review(pull: PullRequest, review: Review, state: str) -> Json:
    """As a webhook has it, with the state in lower case."""
    url, pull_url = f"{pull.url}#pullrequestreview-{review.id}", f"{api_url(pull.repo)}/pulls/{pull.number}"
    return {
        "id": review.id,
        "node_id": f"PRR_kw{review.id}",
        "user": render.user(pull.repo.github.url, review.person),
        "body": review.body or None,
        "commit_id": review.commit.sha,
        "submitted_at": time(review.time),
        "state": state.lower(),
        "html_url": url,
        "pull_request_url": pull_url,
        "author_association": pull.repo.association(review.person),
        "_links": {"html": {"href": url}, "pull_request": {"href": pull_url}},
    }


def remark(pull: PullRequest, remark: Remark) -> Json:
    thread, review, pull_url = remark.thread, remark.review, f"{api_url(pull.repo)}/pulls/{pull.number}"
    url, html_url = f"{api_url(pull.repo)}/pulls/comments/{remark.id}", f"{pull.url}#discussion_r{remark.id}"
    return {
        "id": remark.id,
        "node_id": f"PRRC_kw{remark.id}",
        "url": url,
        "html_url": html_url,
        "pull_request_url": pull_url,
        "pull_request_review_id": review.id,
        "user": render.user(pull.repo.github.url, remark.person),
        "author_association": pull.repo.association(remark.person),
        "body": remark.body,
        "path": thread.path,
        "diff_hunk": thread.hunk,
        "commit_id": pull.sha,
        "original_commit_id": review.commit.sha,
        "created_at": time(remark.created_at),
        "updated_at": time(remark.edited_at or remark.created_at),
        "_links": {"self": {"href": url}, "html": {"href": html_url}, "pull_request": {"href": pull_url}},
    }
