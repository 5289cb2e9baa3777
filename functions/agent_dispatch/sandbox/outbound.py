"""Requests that the fakes send: webhooks and tasks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol, TypeVar

import httpx


class Message(Protocol):
    @property
    def headers(self) -> dict[str, str]: ...

    @property
    def body(self) -> bytes: ...


_Message = TypeVar("_Message", bound=Message)
NO_ANSWER = 0


@contextmanager
def loopback_client() -> Iterator[httpx.Client]:
    # Plain HTTP only, so loading the certificate store would be wasted time.
    with httpx.Client(trust_env=False, verify=False) as client:
        yield client


def send(client: httpx.Client, method: str, url: str, message: Message, timeout_seconds: float) -> int:
    """The receiver's status, or `NO_ANSWER`."""
    address = httpx.URL(url)
    if address.scheme != "http" or address.host not in ("127.0.0.1", "localhost", "::1"):
        raise ValueError(f"the sandbox delivers only to http:// addresses on loopback, not to {url}")
    try:
        answer = client.request(method, url, headers=message.headers, content=message.body, timeout=timeout_seconds)
    except httpx.TransportError:
        return NO_ANSWER
    return answer.status_code


def hand_to(receiver: Callable[[_Message], int | None], message: _Message) -> int:
    """The receiver's status; returning nothing counts as 200."""
    status = receiver(message)
    return 200 if status is None else status
