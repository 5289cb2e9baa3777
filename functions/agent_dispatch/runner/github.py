"""Calls GitHub's API about one repository, on github.com or on Enterprise Server."""

import ssl
import time
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Literal
from urllib.parse import urlencode

import httpx

from agent_dispatch.runner.errors import RunFailed

_TIMEOUT_SECONDS = 30
#: Only a read is repeated: a write whose reply was lost may have been carried out.
_PAUSES_SECONDS = (0.2, 1.0)


class GitHubFailed(RunFailed):
    def __init__(self, status: int | None, said: str) -> None:
        what = f"GitHub answered {status}" if status else "GitHub could not be reached"
        super().__init__(f"{what}: {said[:300].rstrip('.')}.")
        self.status, self.said = status, said

    @property
    def is_outage(self) -> bool:
        """Whether it says nothing of the request, which may well succeed later."""
        return self.status is None or self.status >= 500 or self.status == 429 or "rate limit" in self.said.lower()


@dataclass(frozen=True)
class PullRequest:
    number: int
    state: Literal["open", "closed"]
    title: str
    body: str
    #: The branch that it merges into.
    base: str
    draft: bool
    url: str
    #: Its head commit.
    head: str


@dataclass(frozen=True)
class GitHub:
    """Every call raises `GitHubFailed` unless it succeeds."""

    api_url: str
    #: As OWNER/NAME.
    repository: str
    token: str = field(repr=False)

    def __post_init__(self) -> None:
        # A secret is often pasted with its line's end.
        object.__setattr__(self, "token", "".join(self.token.split()))

    def with_token(self, token: str) -> "GitHub":
        return replace(self, token=token)

    def get(self, path: str, accept: str | None = None) -> Any:
        """`path` is under the repository, such as "issues/12"."""
        return self._read(self._under_repository(path), accept)

    def send(self, method: str, path: str, content: dict[str, Any]) -> Any:
        return self._request(method, self._under_repository(path), content)

    def graphql(self, query: str, **variables: object) -> Any:
        """The data, in which a field that the token may not read is null."""
        url = self.api_url.rstrip("/").removesuffix("/v3") + "/graphql"
        reply = self._request("POST", url, {"query": query, "variables": variables})
        data = reply.get("data") or {}
        if not any(data.values()):
            raise GitHubFailed(200, _complaint(reply))
        return data

    def about_repository(self, fields: str) -> Any:
        owner, name = self.repository.split("/")
        query = "query($owner: String!, $name: String!) { repository(owner: $owner, name: $name) { " + fields + " } }"
        return self.graphql(query, owner=owner, name=name)["repository"]

    def person(self) -> dict[str, Any] | None:
        """The token's owner. A workflow's or an App's token has none."""
        try:
            user: dict[str, Any] = self._read(f"{self.api_url.rstrip('/')}/user")
        except GitHubFailed as error:
            if error.status == 403 and not error.is_outage:
                return None
            raise
        return user

    def pull_request(self, branch: str) -> PullRequest | None:
        """The branch's open pull request, or else its newest."""
        owner = self.repository.split("/")[0]
        found = self.get("pulls?" + urlencode({"state": "all", "head": f"{owner}:{branch}", "per_page": 100}))
        if not found:
            return None
        pull = next((each for each in found if each["state"] == "open"), found[0])
        return PullRequest(
            number=pull["number"],
            state=pull["state"],
            title=pull["title"],
            body=pull["body"] or "",
            base=pull["base"]["ref"],
            draft=pull.get("draft", False),
            url=pull["html_url"],
            head=pull["head"]["sha"],
        )

    def _under_repository(self, path: str) -> str:
        return f"{self.api_url.rstrip('/')}/repos/{self.repository}/{path.lstrip('/')}".rstrip("/")

    def _read(self, url: str, accept: str | None = None) -> Any:
        for pause in _PAUSES_SECONDS:
            try:
                return self._request("GET", url, accept=accept)
            except GitHubFailed as error:
                if error.status and error.status < 500:
                    raise
            time.sleep(pause)
        return self._request("GET", url, accept=accept)

    def _request(self, method: str, url: str, content: object = None, accept: str | None = None) -> Any:
        if not (self.token.isascii() and self.token.isprintable() and self.token):
            raise GitHubFailed(401, "the token is empty, or holds a character that no token has")
        headers = {
            "Authorization": f"Bearer {self.token}",
            "Accept": accept or "application/vnd.github+json",
            "User-Agent": "agent-dispatch",
        }
        try:
            with httpx.Client(verify=authorities(), timeout=_TIMEOUT_SECONDS, follow_redirects=True) as client:
                reply = client.request(method, url, json=content, headers=headers)
        except httpx.HTTPError as error:
            raise GitHubFailed(None, str(error) or type(error).__name__) from None
        try:
            answer = reply.json()
        except ValueError:
            raise GitHubFailed(reply.status_code if reply.is_error else None, "the reply was not JSON") from None
        if reply.is_error:
            raise GitHubFailed(reply.status_code, _complaint(answer))
        return answer


@cache
def authorities() -> ssl.SSLContext:
    """The machine's own too, one of which has often signed the certificate of a company's server."""
    context = httpx.create_ssl_context()
    context.load_default_certs()
    return context


def _complaint(reply: Any) -> str:
    """A refusal's real cause is often under `errors`, beneath "Validation Failed"."""
    parts = [reply, *reply.get("errors", [])] if isinstance(reply, dict) else []
    said = [part.get("message") if isinstance(part, dict) else part for part in parts]
    return ": ".join(str(each) for each in said if each) or "it gave no reason"
