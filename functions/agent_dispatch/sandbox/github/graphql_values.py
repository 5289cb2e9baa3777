"""What every GraphQL resolver works with: who asks, a field's error, a page of a list, and the node of an id."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from agent_dispatch.sandbox.github import render
from agent_dispatch.sandbox.github.issues import Issue, PullRequest
from agent_dispatch.sandbox.github.limits import RateBudget
from agent_dispatch.sandbox.github.people import Person, Token
from agent_dispatch.sandbox.github.repository import Repository
from agent_dispatch.sandbox.github.site import GitHub
from agent_dispatch.sandbox.wire import from_cursor

Resolvers = dict[str, Callable[..., Any]]
_Kind = TypeVar("_Kind")


@dataclass(slots=True)
class Asker:
    github: GitHub
    token: Token
    budget: RateBudget


class FieldError(Exception):
    """Makes a field null and adds an entry to `errors`. Only nullable fields may raise it."""

    def __init__(self, type: str, message: str) -> None:
        self.type, self.message = type, message


class Connection:
    def __init__(
        self,
        items: Sequence[Any],
        first: int | None = None,
        last: int | None = None,
        after: str | None = None,
        before: str | None = None,
    ) -> None:
        self.items, self._sizes = items, [size for size in (first, last) if size is not None]
        lower, upper = from_cursor(after or "", 1), from_cursor(before or "", 1)
        self.start, self.end = lower[0] + 1 if lower else 0, upper[0] if upper else len(items)
        if first is not None:
            self.end = min(self.end, self.start + first)
        if last is not None:
            self.start = max(self.start, self.end - last)

    def nodes(self) -> Sequence[Any]:
        if len(self._sizes) != 1:
            raise FieldError("MISSING_PAGINATION_BOUNDARIES", "You must provide a `first` or `last` value to paginate.")
        if not 0 <= self._sizes[0] <= 100:
            raise FieldError("EXCESSIVE_PAGINATION", f"Requesting {self._sizes[0]} records exceeds the limit of 100.")
        return self.items[self.start : self.end]


def actor(person: Person | None) -> Person | None:
    return None if person is None or person.deleted else person


def permitted(item: Issue, asker: Asker) -> Issue:
    if not asker.token.allows("pull_requests" if isinstance(item, PullRequest) else "issues", "read"):
        raise FieldError("FORBIDDEN", "Resource not accessible by integration")
    return item


def _find(asker: Asker, id: str) -> Issue | Repository | None:
    github, digits = asker.github, id.partition("_k")[2][1:]
    number = int(digits) if digits.isdecimal() else 0
    if repo := github.repositories.get(number):
        return repo if id == f"R_kg{repo.id}" and github.visible(repo, asker.token) else None
    item = github.issue_by_id(number)
    if item is None or item.gone or render.node_id(item) != id:
        return None
    return permitted(item, asker) if github.visible(item.repo, asker.token) else None


def node(asker: Asker, id: str, kind: type[_Kind]) -> _Kind:
    found = _find(asker, str(id))
    if found is None or not isinstance(found, kind):
        raise FieldError("NOT_FOUND", f"Could not resolve to a node with the global id of '{id}'")
    return found
