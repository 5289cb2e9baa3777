"""Calls to GitHub: credentials, redirects, rate limits and the pace of writes."""

import re
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import httpx
from tenacity import retry_if_result, wait_exponential

from agent_dispatch.base.clock import Clock
from agent_dispatch.base.errors import CredentialsRefused, QuotaSpent, ServiceError
from agent_dispatch.base.logs import redact
from agent_dispatch.base.settings import Settings
from agent_dispatch.github.addresses import api_url
from agent_dispatch.github.auth import HEADERS, Repository, Use, choose_auth
from agent_dispatch.github.quota import is_rate_limited, quota_resets
from agent_dispatch.transport.client import BadReply, Reply, RetryPolicy, Service
from agent_dispatch.transport.retry import retry

_RETRY_POLICY = RetryPolicy(timeout_seconds=20)
#: GitHub allows 80 content-creating requests a minute.
_WRITES_A_MINUTE = 70
_REFUSALS = (401, 403, 404)
_REPOSITORY_WIDE = ("archived", "not accessible by", "suspended", "access blocked", "saml")
_VERSION_HEADER = "x-github-enterprise-version"


class GitHubError(ServiceError):
    def __init__(self, reply: Reply, doing: str) -> None:
        said = " ".join(redact(str(reply.error_body().get("message", ""))).split())[:200]
        fix = " Check the token's permissions with `agent-dispatch doctor`." if reply.status in _REFUSALS else ""
        super().__init__(f"GitHub answered {reply.status}{f' ({said})' if said else ''} when {doing}.{fix}")
        self.status = reply.status
        #: Every issue of the repository would get the same answer.
        self.spans_repository = reply.status == 403 and any(word in said.lower() for word in _REPOSITORY_WIDE)
        self.permanent = httpx.codes.is_client_error(reply.status) and reply.status not in (408, 409)


def checked(reply: Reply, doing: str) -> Reply:
    if not reply.ok:
        raise GitHubError(reply, doing)
    return reply


class GitHubApi:
    """Shared by every run in a process, so that tokens, ETags and the pace of writes outlive a run."""

    def __init__(self, settings: Settings, client: httpx.Client, clock: Clock) -> None:
        base = api_url(settings)
        # GitHub Enterprise Server has /api/v3 beside /api/graphql.
        graphql = settings.url("GITHUB_GRAPHQL_URL", f"{base.removesuffix('/v3')}/graphql")
        self.rest = Service("GitHub", base, "GITHUB_API_URL", client, clock, _RETRY_POLICY)
        self._graphql = Service("GitHub", graphql, "GITHUB_GRAPHQL_URL", client, clock, _RETRY_POLICY)
        self.auth = choose_auth(settings, self.rest)
        self.clock = clock
        #: By run id and attempt: whether somebody stopped a run that concluded `cancelled`.
        self.stopped_runs: dict[tuple[str, int], bool] = {}
        #: Of GitHub Enterprise Server, once a reply has named it.
        self.server_version: tuple[int, int] | None = None
        self._writes: deque[float] = deque(maxlen=_WRITES_A_MINUTE)

    def get(
        self,
        repository: Repository,
        path: str,
        params: Mapping[str, Any] | None = None,
        *,
        use: Use = "read",
        etag: str | None = None,
        accept: str | None = None,
    ) -> Reply:
        headers = {name: value for name, value in (("If-None-Match", etag), ("Accept", accept)) if value}
        return self.rest.repeat(
            lambda: self._call(self.rest, repository, use, "GET", path, headers, params), _is_broken
        )

    def get_optional(self, repository: Repository, path: str, **params: Any) -> Reply:
        """With a permission that we may lack. A refusal is usual here, so it is not waited out."""
        headers = self.headers(repository, "read")
        return self.rest.repeat(lambda: self.rest.send("GET", path, headers, params=params), _is_broken)

    def download(self, repository: Repository, path: str, max_bytes: int) -> Reply:
        return self._from_storage(repository, path, replace(self.rest, max_reply_bytes=max_bytes))

    def download_condensed(
        self, repository: Repository, path: str, condense: Callable[[Iterator[bytes]], bytes]
    ) -> Reply:
        return self._from_storage(repository, path, replace(self.rest, condense=condense))

    def _from_storage(self, repository: Repository, path: str, service: Service) -> Reply:
        """GitHub redirects to a signed address on a storage host, which must never see our credentials."""
        reply = self.get(repository, path)
        if reply.status != 302:
            return reply
        address = reply.headers.get("location", "")
        if not address.startswith(("https://", self.rest.base_url.partition("//")[0] + "//")):
            raise BadReply("GitHub pointed to a download that is not encrypted, so it was not fetched.")
        storage = replace(service, name="GitHub's storage", base_url=address)
        return storage.repeat(lambda: storage.send("GET", "", {}))

    def graphql(self, repository: Repository, query: str, variables: Mapping[str, Any], use: Use = "read") -> Reply:
        body = {"query": query, "variables": variables}
        return self._graphql.repeat(
            lambda: self._call(self._graphql, repository, use, "POST", "", body=body), _is_broken
        )

    def write(
        self, repository: Repository, method: str, path: str, body: Any = None, use: Use = "write_issues"
    ) -> Reply:
        """Not repeated: the next sync sees whether it worked."""
        self._pace_write()
        return self._call(self.rest, repository, use, method, path, body=body)

    def mutate(self, repository: Repository, mutation: str, variables: Mapping[str, Any], use: Use) -> Reply:
        """A write through GraphQL, which is not repeated either."""
        self._pace_write()
        return self._call(self._graphql, repository, use, "POST", "", body={"query": mutation, "variables": variables})

    def _pace_write(self) -> None:
        if len(self._writes) == _WRITES_A_MINUTE:
            self.clock.sleep(max(0, self._writes[0] + 60 - self.clock.monotonic()))
        self._writes.append(self.clock.monotonic())

    def headers(self, repository: Repository, use: Use) -> dict[str, str]:
        return HEADERS | {"Authorization": f"Bearer {self.auth.token(repository, use).value}"}

    def token_is_new(self, repository: Repository, use: Use) -> bool:
        doubtful_until = self.auth.token(repository, use).doubtful_until
        return doubtful_until is not None and self.clock.now() < doubtful_until

    def _call(
        self,
        service: Service,
        repository: Repository,
        use: Use,
        method: str,
        path: str,
        headers: Mapping[str, str] | None = None,
        params: Mapping[str, Any] | None = None,
        body: Any = None,
    ) -> Reply:
        def send() -> Reply:
            sent = self.headers(repository, use) | dict(headers or {})
            reply = service.send(method, path, sent, params=params, body=body)
            if reply.status in (301, 307) and "location" in reply.headers:  # The repository was renamed.
                reply = service.send(method, reply.headers["location"], sent, body=body)
            if version := re.search(r"([0-9]{1,3})\.([0-9]{1,3})", reply.headers.get(_VERSION_HEADER, "")):
                self.server_version = int(version[1]), int(version[2])
            if is_rate_limited(reply):
                raise QuotaSpent(quota_resets(reply, self.clock.now()))
            return reply

        reply = self._retry_new_token(send, repository, use)
        if reply.status == 401 and self.auth.forget(repository):  # A 401 had no effect, so a write may go again too.
            reply = self._retry_new_token(send, repository, use)
        if reply.status == 401:
            raise CredentialsRefused(
                "GitHub refused our credentials. Renew GITHUB_TOKEN, or check the App's installation."
            )
        return reply

    def _retry_new_token(self, send: Callable[[], Reply], repository: Repository, use: Use) -> Reply:
        """Waits out the seconds in which GitHub may refuse a new token."""
        doubted = retry_if_result(
            lambda reply: (
                reply.status in _REFUSALS and not is_missing_label(reply) and self.token_is_new(repository, use)
            )
        )
        return retry(send, self.clock, when=doubted, wait=wait_exponential(), tries=5)


def is_missing_label(reply: Reply) -> bool:
    return reply.status == 404 and b"Label does not exist" in reply.content


def _is_broken(reply: Reply) -> bool:
    return httpx.codes.is_server_error(reply.status)
