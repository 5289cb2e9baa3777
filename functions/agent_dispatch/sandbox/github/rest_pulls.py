"""REST: opening and editing a pull request, and a branch's history."""

import re

from agent_dispatch.sandbox.github import render
from agent_dispatch.sandbox.github.errors import error_body, invalid, not_found
from agent_dispatch.sandbox.github.issues import Issue, PullRequest
from agent_dispatch.sandbox.github.rest import RestCall, body_of, endpoint, paging
from agent_dispatch.sandbox.wire import HttpError, HttpReply, Json, reply

_CLOSES = re.compile(r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? +#([0-9]+)\b", re.IGNORECASE)


def _refused(message: str) -> HttpError:
    problems = [{"resource": "PullRequest", "code": "custom", "message": message}]
    return HttpError(422, {**error_body(422, "Validation Failed"), "errors": problems})


def _checked_text(call: RestCall) -> Json:
    content = body_of(call.request)
    if len(content.get("body") or "") > 65_536:
        raise _refused("body is too long (maximum is 65536 characters)")
    if not 0 < len(content.get("title", "unchanged").strip()) <= 256:
        raise invalid("PullRequest", "title")
    return content


def _closed_by(call: RestCall, body: str) -> Issue | None:
    found = _CLOSES.search(body)
    return call.repo.issues.get(int(found[1])) if found else None


@endpoint("POST", "/pulls", "pull_requests")
def create_pull(call: RestCall) -> HttpReply:
    repo, content = call.repo, _checked_text(call)
    head, base, body = content.get("head", "").rpartition(":")[2], content.get("base"), content.get("body") or ""
    for field, branch in (("head", head), ("base", base)):
        if branch not in repo.branches:
            raise invalid("PullRequest", field)
    if "title" not in content:
        raise invalid("PullRequest", "title", "missing_field")
    if any((pull.head, pull.base, pull.state) == (head, base, "open") for pull in repo.pull_requests):
        raise _refused(f"A pull request already exists for {repo.owner}:{head}.")
    if repo.bare and not repo.bare.line("rev-list", "-1", f"{base}..{head}"):
        raise _refused(f"No commits between {base} and {head}")
    closes = _closed_by(call, body) if base == repo.default_branch else None
    draft = bool(content.get("draft"))
    pull = repo.open_pull_request(content["title"], closes=closes, head=head, author=call.login, draft=draft)
    pull.base = content["base"]
    pull.revise(body=body or None)
    pull.measure()
    return reply(render.pull_request(pull, api=call.api), 201)


@endpoint("PATCH", "/pulls/{number}", "pull_requests", "write")
def update_pull(call: RestCall, number: str) -> HttpReply:
    """It takes no `draft`."""
    pull, content = call.repo.issues.get(int(number)), _checked_text(call)
    if not isinstance(pull, PullRequest):
        raise not_found()
    pull.edit(title=content.get("title"), body=content.get("body"), by=call.login)
    if content.get("state") == "closed":
        pull.close(by=call.login)
    return reply(render.pull_request(pull, api=call.api))


@endpoint("GET", "/commits", "contents")
def list_history(call: RestCall) -> HttpReply:
    """Only the first page, and only where there is a real repository."""
    start, size = call.query.get("sha", call.repo.default_branch), paging(call.request)[1]
    if call.repo.bare is None:
        raise not_found()
    log = call.repo.bare.run("log", "-z", f"-{size}", "--format=%H %P%n%B", "--end-of-options", start, "--")
    if log.returncode:
        raise not_found()
    return reply([_logged(entry) for entry in log.stdout.decode(errors="replace").split("\0") if entry])


def _logged(entry: str) -> Json:
    commits, _, message = entry.partition("\n")
    sha, *parents = commits.split()
    return {"sha": sha, "parents": [{"sha": each} for each in parents], "commit": {"message": message.strip()}}
