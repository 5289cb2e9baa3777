"""Asks GraphQL about one repository, and tells the errors that are answers from those that are failures."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic, TypeVar

from tenacity import retry_if_result, wait_fixed

from agent_dispatch.base.errors import QuotaSpent, ServiceError
from agent_dispatch.base.logs import redact
from agent_dispatch.github.api import GitHubApi, checked
from agent_dispatch.github.auth import Repository, Use
from agent_dispatch.github.issue_query import QueryError, QueryResult
from agent_dispatch.github.quota import quota_resets
from agent_dispatch.transport.models import parse
from agent_dispatch.transport.retry import retry

#: GraphQL's Int.
LARGEST_NUMBER = 2**31 - 1
T = TypeVar("T")


@dataclass(frozen=True)
class Answer(Generic[T]):
    found: T
    at: datetime
    #: Those in the optional parts.
    errors: list[QueryError]


def is_rate_limit(error: QueryError) -> bool:
    return error.type in ("RATE_LIMITED", "RATE_LIMIT")


def ask(
    api: GitHubApi,
    repository: Repository,
    kind: type[QueryResult[T]],
    query: str,
    variables: Mapping[str, Any],
    subject: str,
    is_optional: Callable[[QueryError], bool],
    use: Use = "read",
) -> Answer[T]:
    """An error in an optional part is usual, so it neither fails the query nor casts doubt on a new token."""
    owner, name = repository.name.split("/")

    def send() -> tuple[QueryResult[T], datetime]:
        reply = api.graphql(repository, query, {"owner": owner, "name": name, **variables}, use)
        result = parse(kind, checked(reply, f"reading {'an' if subject == 'issue' else 'a'} {subject}"))
        if any(map(is_rate_limit, result.errors)):
            raise QuotaSpent(quota_resets(reply, api.clock.now()))
        return result, reply.at

    doubted = retry_if_result(
        lambda got: not all(map(is_optional, got[0].errors)) and api.token_is_new(repository, use)
    )
    result, at = retry(send, api.clock, when=doubted, wait=wait_fixed(3), tries=None)
    problems = [error for error in result.errors if not error.is_an_answer and not is_optional(error)]
    if problems or result.data is None or result.data.repository is None:
        said = " ".join(redact(problems[0].message).split())[:200] if problems else "no data"
        raise ServiceError(f"GitHub could not read the {subject} ({said}). Check access with `agent-dispatch doctor`.")
    return Answer(result.data.repository, at, list(filter(is_optional, result.errors)))
