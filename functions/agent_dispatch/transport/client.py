"""Requests to one remote service: bounded, never redirected elsewhere, and clear about whether they were sent."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

import httpx
from tenacity import RetryCallState, retry_if_exception, retry_if_result

from agent_dispatch.base.clock import Clock
from agent_dispatch.base.errors import ServiceError
from agent_dispatch.transport.retry import retry

#: Above ten issues at GitHub's largest body, with every character escaped.
MAX_REPLY_BYTES = 32 * 2**20
_PIECE_BYTES = 2**16
_LONGEST_REPLY_SECONDS = 100
USER_AGENT = "agent-dispatch"


class NotSent(ServiceError):
    """No connection was made, so the request had no effect."""


class NoReply(ServiceError):
    """The request may have had its effect."""


class TimedOut(NoReply):
    """No reply came in time."""


class BadReply(NoReply):
    """The reply is too large, is not JSON, or is not shaped as documented."""


class TooLarge(BadReply):
    """The reply passed its limit, and was not read to its end."""


@dataclass(frozen=True)
class Reply:
    service: str
    status: int
    headers: httpx.Headers
    content: bytes
    #: By the server's clock where it says, else by ours.
    at: datetime

    @property
    def ok(self) -> bool:
        return httpx.codes.is_success(self.status)

    @property
    def json_text(self) -> str:
        """Services cut people's text in the middle of a character, which no strict parser or store would take."""
        try:
            text = json.dumps(json.loads(self.content.decode("utf-8-sig", "replace")), ensure_ascii=False)
        except (ValueError, RecursionError):
            raise BadReply(f"{self.service} answered {self.status} with something that is not JSON.") from None
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")

    def json(self) -> Any:
        return json.loads(self.json_text)

    def require_acknowledgement(self) -> None:
        """For a write whose reply says nothing more. A proxy's page has a 200 too, and shows no delivery."""
        if self.content.strip():
            self.json()

    def error_body(self) -> dict[str, Any]:
        """An error's JSON object. Proxies send errors that have none."""
        try:
            body = self.json()
        except BadReply:
            return {}
        return body if isinstance(body, dict) else {}

    @property
    def next_url(self) -> str | None:
        return httpx.Response(200, headers=self.headers).links.get("next", {}).get("url")

    @property
    def retry_after_seconds(self) -> float | None:
        value = self.headers.get("retry-after", "")
        if value.isdecimal():
            return float(value[:9])
        moment = _http_date(value)
        return max(0, (moment - self.at).total_seconds()) if moment else None


def _http_date(text: str) -> datetime | None:
    try:
        return parsedate_to_datetime(text).replace(tzinfo=UTC)
    except ValueError:
        return None


@dataclass(frozen=True)
class RetryPolicy:
    """How long a call waits, and how a read is repeated. A write is never repeated here."""

    timeout_seconds: float = 60
    tries: int = 3
    first_delay_seconds: float = 0.5
    longest_delay_seconds: float = 5

    def delay_seconds(self, state: RetryCallState) -> float:
        """What the last reply asked for, or else a step that doubles."""
        reply: Reply | None = state.outcome.result() if state.outcome and not state.outcome.failed else None
        asked = reply.retry_after_seconds if reply else None
        doubled = self.first_delay_seconds * 2.0 ** (state.attempt_number - 1)
        return min(doubled if asked is None else asked, self.longest_delay_seconds)


def _is_passing(error: BaseException) -> bool:
    """A timeout would only take as long again, and a bad reply would be the same."""
    return isinstance(error, NotSent | NoReply) and not isinstance(error, TimedOut | BadReply)


def _is_transient(reply: Reply) -> bool:
    return reply.status == httpx.codes.TOO_MANY_REQUESTS or httpx.codes.is_server_error(reply.status)


class _TimedStream(httpx.SyncByteStream):
    """httpx times each read by itself, so a reply that trickles would hold a run for ever."""

    def __init__(self, stream: httpx.SyncByteStream, clock: Clock) -> None:
        self._stream, self._clock = stream, clock

    def __iter__(self) -> Iterator[bytes]:
        deadline = self._clock.monotonic() + _LONGEST_REPLY_SECONDS
        for piece in self._stream:
            if self._clock.monotonic() > deadline:
                raise httpx.ReadTimeout("The reply took too long.")
            yield piece

    def close(self) -> None:
        self._stream.close()


@dataclass(frozen=True)
class Service:
    name: str
    base_url: str
    #: The setting that holds `base_url`, for messages.
    url_setting: str
    client: httpx.Client
    clock: Clock
    retry_policy: RetryPolicy = RetryPolicy()
    max_reply_bytes: int = MAX_REPLY_BYTES
    #: Makes a good reply's content from its pieces as they arrive, for one that is too large to hold.
    condense: Callable[[Iterator[bytes]], bytes] | None = None

    def send(
        self,
        method: str,
        path: str,
        headers: Mapping[str, str],
        *,
        params: Mapping[str, Any] | None = None,
        body: Any = None,
        files: Mapping[str, tuple[str, bytes, str]] | None = None,
        timeout_seconds: float | None = None,
    ) -> Reply:
        """One request. `path` may be an address that the service gave, which must be the service's own."""
        try:
            request = self.client.build_request(
                method,
                self.base_url + path if path.startswith("/") or not path else self._own(path),
                headers={"User-Agent": USER_AGENT, **headers},
                params=params,
                content=None if body is None else json.dumps(body),
                files=files,
                timeout=httpx.Timeout(timeout_seconds or self.retry_policy.timeout_seconds, connect=10),
            )
            if body is not None:
                request.headers["Content-Type"] = "application/json"
            return self._receive(self.client.send(request, stream=True, follow_redirects=False))
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError, httpx.InvalidURL):
            where = httpx.URL(self.base_url).netloc.decode()
            raise NotSent(
                f"{self.name} could not be reached at {where}. Check the network and {self.url_setting}."
            ) from None
        except httpx.TimeoutException:
            raise TimedOut(f"{self.name} did not answer in time.") from None
        except httpx.HTTPError as error:
            raise NoReply(f"The connection to {self.name} broke before its reply ({type(error).__name__}).") from None

    def _own(self, address: str) -> httpx.URL:
        url, base = httpx.URL(address), httpx.URL(self.base_url)
        if (url.scheme, url.netloc) != (base.scheme, base.netloc) or url.userinfo:
            raise BadReply(f"{self.name} pointed to another host. It was not followed, so no credential went there.")
        return url

    def _receive(self, response: httpx.Response) -> Reply:
        read = self.condense if self.condense and response.is_success else self._whole
        assert isinstance(response.stream, httpx.SyncByteStream)
        response.stream = _TimedStream(response.stream, self.clock)
        try:
            content = read(response.iter_bytes(_PIECE_BYTES))
        finally:
            response.close()
        at = _http_date(response.headers.get("date", "")) or self.clock.now()
        return Reply(self.name, response.status_code, response.headers, content, at)

    def _whole(self, pieces: Iterator[bytes]) -> bytes:
        content = bytearray()
        for piece in pieces:
            content += piece
            if len(content) > self.max_reply_bytes:
                limit = self.max_reply_bytes / 2**20
                raise TooLarge(f"{self.name} sent a reply larger than the limit of {limit:g} MiB.")
        return bytes(content)

    def repeat(self, send: Callable[[], Reply], worth_repeating: Callable[[Reply], bool] = _is_transient) -> Reply:
        """For requests that are safe to repeat. Gives up rather than come back sooner than it was asked to."""
        policy = self.retry_policy
        when = retry_if_exception(_is_passing) | retry_if_result(
            lambda reply: worth_repeating(reply) and (reply.retry_after_seconds or 0) <= policy.longest_delay_seconds
        )
        return retry(send, self.clock, when=when, wait=policy.delay_seconds, tries=policy.tries)
