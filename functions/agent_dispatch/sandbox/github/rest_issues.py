"""REST: a repository, its people, issues, labels, comments and pull requests."""

import base64
import json
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice

from agent_dispatch.sandbox.github import render
from agent_dispatch.sandbox.github.errors import error, invalid, moved, not_found
from agent_dispatch.sandbox.github.history import Change, Version
from agent_dispatch.sandbox.github.issues import Comment, Issue, Key, PullRequest
from agent_dispatch.sandbox.github.people import ROLES
from agent_dispatch.sandbox.github.repository import Repository
from agent_dispatch.sandbox.github.rest import RestCall, body_of, endpoint, paging
from agent_dispatch.sandbox.github.reviews import Remark
from agent_dispatch.sandbox.wire import HttpReply, Json, from_cursor, parse_time, reply, to_cursor

_REACTIONS = ("+1", "-1", "laugh", "confused", "heart", "hooray", "rocket", "eyes")
_NOT_IN_TIMELINE = ("opened", "edited", "reordered")
_NO_NUMBERED_PAGES = (
    "Pagination with the page parameter is not supported for large datasets, "
    "please use cursor based pagination (after/before)"
)


def _rights(role: str) -> Json:
    least = {"admin": "admin", "maintain": "maintain", "push": "write", "triage": "triage", "pull": "read"}
    return {name: ROLES.index(role) >= ROLES.index(needed) for name, needed in least.items()}


@endpoint("GET", "", "metadata")
def get_repository(call: RestCall) -> HttpReply:
    return reply({**render.repository(call.repo), "permissions": _rights(call.repo.role(call.token.person))})


@endpoint("GET", "/collaborators", "metadata", "write")
def list_collaborators(call: RestCall) -> HttpReply:
    people = [each for each in call.github.people.values() if not (each.deleted or each.is_bot)]
    right = call.query.get("permission", "triage")
    page, headers = call.page([each for each in people if _rights(call.repo.role(each)).get(right)])
    return reply([render.user(call.github.url, each) for each in page], headers=headers)


@endpoint("GET", "/collaborators/{login}/permission", "metadata")
def get_permission(call: RestCall, login: str) -> HttpReply:
    github = call.github
    person = github.people.get(login.casefold())
    if person is None or person.deleted:
        raise error(404, f"{login} is not a user")
    role = call.repo.role(person)
    role_name = "" if role == "none" else role
    user = {**render.user(github.url, person), "permissions": _rights(role), "role_name": role_name}
    permission = {"maintain": "write", "triage": "read"}.get(role, role)
    return reply({"permission": permission, "role_name": role_name, "user": user})


@endpoint("GET", "/contents/(.+)", "contents")
def get_file(call: RestCall, path: str) -> HttpReply:
    if (blob := call.repo.blob(path)) is None:
        raise not_found()
    content, url = blob.content, f"{render.api_url(call.repo)}/contents/{path}"
    return reply(
        {
            "type": "file",
            "encoding": "base64" if len(content) <= 2**20 else "none",
            "content": base64.encodebytes(content).decode() if len(content) <= 2**20 else "",
            "size": len(content),
            "name": path.rpartition("/")[2],
            "path": path,
            "sha": blob.sha,
            "url": url,
            **dict.fromkeys(("git_url", "html_url", "download_url")),
            "_links": {"self": url, "git": None, "html": None},
        }
    )


def _since(call: RestCall) -> datetime | None:
    since = parse_time(call.query.get("since"))
    if since is None and "since" in call.query:
        raise invalid("Issue", "since")
    return since


def _in_order(repo: Repository, sort: str, since: datetime | None) -> tuple[list[Key], dict[int, Version]]:
    """Keys in rising order, and the versions that a lagging list shows in place of the present ones."""
    if repo.github.listing_lag:
        seen = repo.world.clock.now() - repo.github.listing_lag
        old = {}
        for _, number in repo.by_created:
            versions = repo.issues[number].versions
            if known := bisect_right(versions, seen, key=lambda version: version.updated_at):
                old[number] = versions[known - 1]
        if sort == "updated":
            return sorted((version.updated_at, number) for number, version in old.items()), old
        return [key for key in repo.by_created if key[1] in old], old
    unchanged = bisect_left(repo.by_updated, (since, 0)) if since else 0
    if sort == "updated":
        return repo.by_updated[unchanged:] if unchanged else repo.by_updated, {}
    if unchanged and len(repo.by_updated) - unchanged <= 500:  # sorting a few beats scanning all
        return sorted((repo.issues[number].created_at, number) for _, number in repo.by_updated[unchanged:]), {}
    return repo.by_created, {}


def _matching(call: RestCall) -> Iterator[tuple[Key, Issue, Version]]:
    query, since = call.query, _since(call)
    state, sort, direction = query.get("state", "open"), query.get("sort", "created"), query.get("direction", "desc")
    for name, value, allowed in (
        ("state", state, ("open", "closed", "all")),
        ("sort", sort, ("created", "updated")),
        ("direction", direction, ("asc", "desc")),
    ):
        if value not in allowed:
            raise invalid("Issue", name)
    keys, old = _in_order(call.repo, sort, since)
    places = range(len(keys)) if direction == "asc" else range(len(keys) - 1, -1, -1)
    if "after" in query:
        cursor = from_cursor(query["after"], 2)
        if cursor is None:
            raise invalid("Issue", "after")
        after = (datetime.fromtimestamp(cursor[0], UTC), cursor[1])
        rising = direction == "asc"
        places = range(bisect_right(keys, after), len(keys)) if rising else range(bisect_left(keys, after) - 1, -1, -1)
    wanted = {name.strip().casefold() for name in query.get("labels", "").split(",") if name.strip()}
    for place in places:
        issue = call.repo.issues[keys[place][1]]
        version = old.get(issue.number, issue.now)
        if state not in ("all", version.state) or (since and version.updated_at < since):
            continue
        if not wanted or wanted <= {label.name.casefold() for label in version.labels}:
            yield keys[place], issue, version


@endpoint("GET", "/issues", "issues")
def list_issues(call: RestCall) -> HttpReply:
    number, size = paging(call.request)
    skipped = 0 if "after" in call.query else (number - 1) * size
    if skipped >= call.github.max_numbered_items:
        raise error(422, _NO_NUMBERED_PAGES)
    rows = list(islice(_matching(call), skipped, skipped + size + 1))
    headers = {}
    if len(rows) > size:
        time, last = rows[size - 1][0]
        headers["link"] = f'<{call.link(after=to_cursor(int(time.timestamp()), last), page=number + 1)}>; rel="next"'
    listed = ",".join(render.issue_text(issue, version, call.api) for _, issue, version in rows[:size])
    return HttpReply(200, f"[{listed}]".encode(), headers)


def _issue(call: RestCall, number: str) -> Issue:
    issue = call.repo.issues.get(int(number))
    if issue is None:
        raise not_found()
    while issue.moved_to:
        issue = issue.moved_to
    if not call.github.visible(issue.repo, call.token):
        raise not_found()
    if issue.deleted:
        raise error(410, "This issue was deleted")
    if issue is not call.repo.issues[int(number)]:
        below = call.path.removeprefix(f"/issues/{number}")
        url = f"{issue.repo.github.url}/repositories/{issue.repo.id}/issues/{issue.number}{below}"
        raise moved(call.request.method, url)
    return issue


@endpoint("GET", "/issues/{number}", "issues")
def get_issue(call: RestCall, number: str) -> HttpReply:
    issue = _issue(call, number)
    return reply(_as_accepted(call, json.loads(render.issue_text(issue, issue.now, call.api))))


@endpoint("PATCH", "/issues/{number}", "issues", "triage")
def close_issue(call: RestCall, number: str) -> HttpReply:
    """Of all that GitHub changes here, only closing is faked."""
    issue, body = _issue(call, number), body_of(call.request)
    reason = body.get("state_reason") or "completed"
    if body.get("state") != "closed" or reason not in ("completed", "not_planned", "duplicate"):
        raise invalid("Issue", "state")
    issue.close(by=call.login, reason=reason)
    return reply(render.issue(issue, api=call.api))


def _as_accepted(call: RestCall, found: Json) -> Json:
    if "vnd.github.full" not in call.request.headers.get("accept", ""):
        return found
    return {**found, "body_html": call.github.attachments.render(found["body"], call.github.url)}


def timeline(issue: Issue) -> list[Change]:
    """The events that GitHub shows. Edits of the body and new orders of sub-issues are not among them."""
    seen = issue.world.clock.now() - issue.repo.github.timeline_lag
    return [change for change in issue.history if change.kind not in _NOT_IN_TIMELINE and change.time <= seen]


@endpoint("GET", "/issues/{number}/events", "issues")
def list_events(call: RestCall, number: str) -> HttpReply:
    changes, headers = call.page(timeline(_issue(call, number)))
    return reply([render.event(call.repo, change) for change in changes], headers=headers)


@endpoint("GET", "/issues/{number}/dependencies/blocked_by", "issues")
def list_blockers(call: RestCall, number: str) -> HttpReply:
    seen = [each for each in _issue(call, number).blockers if call.github.visible(each.repo, call.token)]
    blockers, headers = call.page(seen)
    return reply([render.issue(each, api=call.api) for each in blockers], headers=headers)


def _label_name(name: object) -> str:
    if not isinstance(name, str) or not name.strip() or len(name) > 50:
        raise invalid("Label", "name")
    return name


def _labels_of(issue: Issue) -> HttpReply:
    return reply([render.label(issue.repo, label) for label in issue.now.labels])


@endpoint("GET", "/issues/{number}/labels", "issues")
def list_issue_labels(call: RestCall, number: str) -> HttpReply:
    labels, headers = call.page(_issue(call, number).now.labels)
    return reply([render.label(call.repo, label) for label in labels], headers=headers)


@endpoint("PUT", "/issues/{number}/labels", "issues", "triage")
@endpoint("POST", "/issues/{number}/labels", "issues", "triage")
def add_labels(call: RestCall, number: str) -> HttpReply:
    issue, given = _issue(call, number), call.request.json()
    given = given if isinstance(given, list) else body_of(call.request).get("labels")
    replaces = call.request.method == "PUT"
    if not isinstance(given, list) or not (given or replaces):
        raise invalid("Label", "labels")
    names = [_label_name(each.get("name") if isinstance(each, dict) else each) for each in given]
    if not replaces and len({name.casefold() for name in (*issue.labels, *names)}) > 100:
        raise error(422, "Issues cannot have more than 100 labels")
    for name in issue.labels if replaces else ():
        if name.casefold() not in map(str.casefold, names):
            issue.unlabel(name, by=call.login)
    for name in names:
        issue.label(name, by=call.login)
    return _labels_of(issue)


@endpoint("DELETE", "/issues/{number}/labels/{name}", "issues", "triage")
def remove_label(call: RestCall, number: str, name: str) -> HttpReply:
    issue = _issue(call, number)
    if not issue.find_label(name):
        raise error(404, "Label does not exist")
    issue.unlabel(name, by=call.login)
    return _labels_of(issue)


@endpoint("GET", "/labels", "issues")
def list_labels(call: RestCall) -> HttpReply:
    names, headers = call.page(sorted(call.repo.labels))
    return reply([render.label(call.repo, call.repo.labels[name]) for name in names], headers=headers)


@endpoint("PATCH", "/labels/{name}", "issues", "write")
def describe_label(call: RestCall, name: str) -> HttpReply:
    label, description = call.repo.labels.get(name.casefold()), body_of(call.request).get("description")
    if label is None:
        raise error(404, "Not Found")
    if not isinstance(description, str) or len(description) > 100:
        raise invalid("Label", "description")
    label = call.repo.labels[name.casefold()] = label._replace(description=description)
    return reply(render.label(call.repo, label))


@endpoint("POST", "/labels", "issues", "write")
def create_label(call: RestCall) -> HttpReply:
    body = body_of(call.request)
    name, color, description = _label_name(body.get("name")), body.get("color", "ededed"), body.get("description")
    if name.casefold() in call.repo.labels:
        raise invalid("Label", "name", "already_exists")
    if not re.fullmatch(r"[0-9a-fA-F]{6}", str(color)):
        raise invalid("Label", "color")
    if len(description or "") > 100:
        raise invalid("Label", "description")
    return reply(render.label(call.repo, call.repo.add_label(name, color, description)), 201)


def comment_text(call: RestCall) -> str:
    text = body_of(call.request).get("body")
    if not isinstance(text, str) or not text.strip() or len(text) > 65_536:
        raise invalid("IssueComment", "body", "unprocessable")
    return text


def _comment(call: RestCall, id: str) -> Comment:
    comment = call.repo.comments.get(int(id))
    if comment is None or comment.issue.gone:
        raise not_found()
    return comment


def _comment_to_change(call: RestCall, id: str) -> Comment:
    comment, token = _comment(call, id), call.token
    if not (comment.person is token.person or token.installation_id or _rights(call.repo.role(token.person))["push"]):
        raise error(403, "Must have push access to repository")
    return comment


@endpoint("GET", "/issues/{number}/comments", "issues")
def list_comments(call: RestCall, number: str) -> HttpReply:
    since, every = _since(call), _issue(call, number).comments
    comments, headers = call.page([each for each in every if not since or (each.edited_at or each.created_at) >= since])
    return reply([render.comment(each) for each in comments], headers=headers)


def _unlocked(issue: Issue) -> Issue:
    if issue.locked:
        raise error(403, "Unable to create comment because issue is locked.")
    return issue


@endpoint("POST", "/issues/{number}/comments", "issues")
def create_comment(call: RestCall, number: str) -> HttpReply:
    return reply(render.comment(_unlocked(_issue(call, number)).comment(comment_text(call), by=call.login)), 201)


@endpoint("GET", "/issues/comments/{id}", "issues")
def get_comment(call: RestCall, id: str) -> HttpReply:
    return reply(_as_accepted(call, render.comment(_comment(call, id))))


@endpoint("PATCH", "/issues/comments/{id}", "issues")
def update_comment(call: RestCall, id: str) -> HttpReply:
    comment = _comment_to_change(call, id)
    _unlocked(comment.issue)
    comment.edit(comment_text(call), by=call.login)
    return reply(render.comment(comment))


@endpoint("DELETE", "/issues/comments/{id}", "issues")
def delete_comment(call: RestCall, id: str) -> HttpReply:
    _comment_to_change(call, id).delete(by=call.login)
    return HttpReply(204)


def _reaction(call: RestCall, comment: Comment | Remark, key: tuple[str, str]) -> Json:
    (login, content), (id, time), github = key, comment.reactions[key], call.github
    user = render.user(github.url, github.person(login))
    return {"id": id, "node_id": f"REA_l{id}", "user": user, "content": content, "created_at": render.time(time)}


@endpoint("GET", "/issues/comments/{id}/reactions", "issues")
def list_reactions(call: RestCall, id: str) -> HttpReply:
    comment = _comment(call, id)
    keys, headers = call.page([key for key in comment.reactions if call.query.get("content") in (None, key[1])])
    return reply([_reaction(call, comment, key) for key in keys], headers=headers)


@endpoint("POST", "/issues/comments/{id}/reactions", "issues")
def react(call: RestCall, id: str) -> HttpReply:
    return add_reaction(call, _comment(call, id))


def add_reaction(call: RestCall, comment: Comment | Remark) -> HttpReply:
    content = body_of(call.request).get("content")
    if content not in _REACTIONS:
        raise invalid("Reaction", "content")
    key = (call.login, content)
    status = 200 if key in comment.reactions else 201
    comment.reactions.setdefault(key, (comment.world.serial(), comment.world.second()))
    return reply(_reaction(call, comment, key), status)


@endpoint("GET", "/pulls/{number}", "pull_requests")
def get_pull(call: RestCall, number: str) -> HttpReply:
    pull = call.repo.issues.get(int(number))
    if not isinstance(pull, PullRequest):
        raise not_found()
    return reply(render.pull_request(pull, api=call.api))


@endpoint("GET", "/pulls", "pull_requests")
def list_pulls(call: RestCall) -> HttpReply:
    state, (owner, qualified, head) = call.query.get("state", "open"), call.query.get("head", "").partition(":")
    found = [pull for pull in call.repo.pull_requests if state in ("all", pull.state)]
    if qualified:  # a bare branch name filters nothing
        found = [pull for pull in found if pull.head == head and owner.casefold() == call.repo.owner.casefold()]
    pulls, headers = call.page(found, backwards=call.query.get("direction") != "asc")
    return reply([render.pull_request(pull, api=call.api, full=False) for pull in pulls], headers=headers)
