"""Chats, mailboxes and phones, through Apprise. Their URLs are secrets, so each is known by its place in the list."""

import logging
import threading
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

from agent_dispatch.base.errors import ConfigError, ServiceError
from agent_dispatch.base.logs import remember_secret
from agent_dispatch.base.settings import Settings

if TYPE_CHECKING:
    from apprise import Apprise

SETTING = "AGENT_DISPATCH_NOTIFY_URLS"
#: Well inside the lease under which it is sent.
_TIMEOUT_SECONDS = 25


class Chat(Protocol):
    @property
    def place(self) -> int: ...

    def send(self, title: str, body: str) -> None: ...


@dataclass(frozen=True)
class Destination:
    #: From 1.
    place: int
    url: str = field(repr=False)

    def service(self) -> str:
        """Its kind, such as Slack. Raises `ConfigError` if the URL is none of Apprise's. It makes no request."""
        return str(self._open()[0].service_name)

    def send(self, title: str, body: str) -> None:
        """Apprise's own time limit leaves a thread behind that keeps the process from ending. This one does not."""
        sender, taken = self._open(), threading.Event()

        def notify() -> None:
            if sender.notify(body, title, body_format="text"):
                taken.set()

        sending = threading.Thread(target=notify, daemon=True)
        sending.start()
        sending.join(_TIMEOUT_SECONDS)
        if not taken.is_set():
            raise ServiceError(f"URL {self.place} of {SETTING} ({sender[0].service_name}) did not take a message.")

    def _open(self) -> "Apprise":
        for name in ("apprise", "urllib3"):  # Both log addresses, some of them as warnings.
            logger = logging.getLogger(name)
            logger.handlers, logger.propagate = [logging.NullHandler()], False
        from apprise import Apprise, AppriseAsset  # It loads every plug-in, which only a run that sends pays for.

        sender = Apprise(asset=AppriseAsset(async_mode=False, service_timeout=0))
        if not sender.add([self.url]):
            raise ConfigError(
                f"URL {self.place} of {SETTING} is not one that Apprise can use. docs/daily-use.md has the forms."
            )
        return sender


def read_destinations(settings: Settings) -> list[Destination]:
    urls = (settings.secret(SETTING) or "").split()
    for url in urls:
        remember_secret(url)
    return [Destination(place, url) for place, url in enumerate(urls, 1)]
