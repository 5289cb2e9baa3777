"""REST: check runs, commit statuses, jobs' logs, a branch's rules and a pull request's files."""

from urllib.parse import quote

from agent_dispatch.sandbox.github import render, render_checks
from agent_dispatch.sandbox.github.checks import Commit
from agent_dispatch.sandbox.github.errors import error, not_found
from agent_dispatch.sandbox.github.issues import PullRequest
from agent_dispatch.sandbox.github.rest import RestCall, endpoint
from agent_dispatch.sandbox.wire import HttpReply, Json, reply


def _commit(call: RestCall, ref: str) -> Commit:
    commit = call.repo.tip if ref == call.repo.default_branch else call.repo.commits.get(ref)
    if commit is None:
        raise not_found()
    return commit


@endpoint("GET", "/commits/{ref}/check-runs", "checks")
def list_check_runs(call: RestCall, ref: str) -> HttpReply:
    every = _commit(call, ref).checks
    page, headers = call.page(every, backwards=True)
    listed = [render_checks.check_run(check, None) | {"check_suite": {"id": check.suite.id}} for check in page]
    return reply({"total_count": len(every), "check_runs": listed}, headers=headers)


@endpoint("GET", "/commits/{ref}/status", "statuses")
def combined_status(call: RestCall, ref: str) -> HttpReply:
    commit = _commit(call, ref)
    states = {status.state for status in commit.statuses.values()}
    page, headers = call.page(list(commit.statuses.values()))
    url = f"{render.api_url(call.repo)}/commits/{commit.sha}"
    body = {
        # With no statuses at all it is pending too.
        "state": "failure" if states & {"failure", "error"} else "success" if states == {"success"} else "pending",
        "sha": commit.sha,
        "total_count": len(commit.statuses),
        "statuses": [render_checks.status(commit, status) for status in page],
        "repository": render.minimal_repository(call.repo),
        "commit_url": url,
        "url": f"{url}/status",
    }
    return reply(body, headers=headers)


@endpoint("GET", "/actions/jobs/{id}/logs", "actions")
def download_log(call: RestCall, id: str) -> HttpReply:
    check = call.repo.checks.get(int(id))
    if check is None or not (check.suite.run and check.started_at and check.conclusion):
        raise not_found()
    if check.log is None:
        raise error(410, "Gone")
    return call.github.storage.redirect(render_checks.log(check))


@endpoint("GET", "/rules/branches/{branch}", "metadata")
def branch_rules(call: RestCall, branch: str) -> HttpReply:
    required = [{"context": name} for name in sorted(call.repo.required_checks) if not call.repo.classic_protection]
    rule = {
        "type": "required_status_checks",
        "parameters": {"required_status_checks": required, "strict_required_status_checks_policy": False},
        "ruleset_source_type": "Repository",
        "ruleset_source": call.repo.full_name,
        "ruleset_id": 1,
    }
    return reply([rule] if required and branch == call.repo.default_branch else [])


@endpoint("GET", "/pulls/{number}/files", "pull_requests")
def list_files(call: RestCall, number: str) -> HttpReply:
    pull = call.repo.issues.get(int(number))
    if not isinstance(pull, PullRequest):
        raise not_found()
    page, headers = call.page(pull.files[:3000])
    return reply([_file(pull, path) for path in page], headers=headers)


@endpoint("GET", "/pulls/{number}/commits", "pull_requests")
def list_commits(call: RestCall, number: str) -> HttpReply:
    pull = call.repo.issues.get(int(number))
    if not isinstance(pull, PullRequest):
        raise not_found()
    page, headers = call.page(pull.commits[:250])
    return reply([_listed_commit(call, commit) for commit in page], headers=headers)


def _listed_commit(call: RestCall, commit: Commit) -> Json:
    """GitHub itself is the committer of a merge that its button made."""
    date, account = render.time(commit.time), render.user(call.github.url, call.github.actor(commit.by))
    author = {"name": account["login"], "email": f"{account['login']}@users.noreply.github.com", "date": date}
    by_button = len(commit.parents) > 1
    committer = {"name": "GitHub", "email": "noreply@github.com", "date": date} if by_button else author
    return {
        "sha": commit.sha,
        "commit": {"author": author, "committer": committer, "message": "A change"},
        "author": account,
        "committer": account | {"login": "web-flow", "type": "User"} if by_button else account,
        "parents": [{"sha": parent.sha} for parent in commit.parents],
    }


def _file(pull: PullRequest, path: str) -> Json:
    moved = {"status": "renamed", "previous_filename": pull.renamed[path]} if path in pull.renamed else {}
    return {
        "sha": pull.sha,
        "filename": path,
        "status": "modified",
        **dict.fromkeys(("additions", "changes"), pull.lines // len(pull.files)),
        "deletions": 0,
        **dict.fromkeys(("blob_url", "raw_url", "contents_url"), f"{pull.repo.url}/blob/{pull.sha}/{quote(path)}"),
        **moved,
    }
