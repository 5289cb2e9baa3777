"""Finds again an issue that a person's command made, when it has no parent to be found under."""

from collections.abc import Iterator
from itertools import count

from agent_dispatch.base.errors import ConfigError
from agent_dispatch.core.parent.new_issue import key_of
from agent_dispatch.github.api import GitHubApi, checked
from agent_dispatch.github.auth import Repository
from agent_dispatch.github.issue_query import INSIDERS
from agent_dispatch.github.sub_issues import MadeIssue
from agent_dispatch.transport.client import Reply
from agent_dispatch.transport.models import Wire, parse

#: Discussions share the numbers of issues, and answer as if absent. So many absent in a row are taken for the end.
_GAP = 5


class _User(Wire):
    login: str


class _Issue(Wire):
    number: int
    html_url: str
    state: str
    body: str | None = None
    user: _User | None = None
    author_association: str = "NONE"


def viewer(api: GitHubApi, repository: Repository) -> str:
    reply = api.get(repository, "/user", use="identify")
    if reply.status == 403:
        raise ConfigError("This takes a person's token, and GITHUB_TOKEN is an App's or a workflow's.")
    return parse(_User, checked(reply, "asking whose token this is")).login


def open_with_key(api: GitHubApi, repository: Repository, key: str, login: str) -> Iterator[MadeIssue]:
    """By this person or another insider. An outsider can copy a key, and must not be able to stand in the way."""
    for issue in _open_issues(api, repository):
        is_insiders = issue.author_association in INSIDERS or (issue.user and issue.user.login == login)
        if issue.state == "open" and is_insiders and key_of(issue.body or "") == key:
            yield MadeIssue(repository.name, issue.number, issue.html_url)


def _open_issues(api: GitHubApi, repository: Repository) -> Iterator[_Issue]:
    """A listing can lag behind a new issue, so the numbers after its newest are asked for one by one."""
    path = f"/repos/{repository.name}/issues"
    newest = _listed(api.get(repository, path, {"state": "all", "per_page": 100}))
    yield from newest
    yield from _after(api, repository, max((issue.number for issue in newest), default=0))
    reply: Reply | None = api.get(repository, path, {"state": "open", "per_page": 100})
    while reply:
        yield from _listed(reply)
        reply = api.get(repository, reply.next_url) if reply.next_url else None


def _listed(reply: Reply) -> list[_Issue]:
    return parse(list[_Issue], checked(reply, "listing issues"))


def _after(api: GitHubApi, repository: Repository, last: int) -> Iterator[_Issue]:
    for number in count(last + 1):
        if number > last + _GAP:
            return
        reply = api.get(repository, f"/repos/{repository.name}/issues/{number}")
        if reply.status != 404:
            last = number
        if reply.status not in (404, 410):
            yield parse(_Issue, checked(reply, "reading an issue"))
