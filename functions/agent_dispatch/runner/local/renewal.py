"""Keeps a subscription's token fresh. The maker's own program renews it, outside the sandbox and with no task."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory

from agent_dispatch.base import posix
from agent_dispatch.runner import process
from agent_dispatch.runner.agents.model_proxy import remembered
from agent_dispatch.runner.errors import RunFailed

_SECONDS = 120


@dataclass(frozen=True)
class Token:
    value: str = field(repr=False)
    #: In seconds since 1970.
    expires: float


@dataclass(frozen=True)
class Subscription:
    #: From where the program keeps it. None if the user has logged out.
    read: Callable[[], Token | None]
    #: Makes the program renew it. It is given an address to use as its model's, which refuses every request.
    renewal: Callable[[str], tuple[Sequence[str], Mapping[str, str]]]
    #: The program's own folder. A refresh token works once, so sessions take turns by a lock on that.
    folder: Path
    #: What to tell the user if it cannot be renewed.
    expired: str
    #: The program renews no token that has longer to live.
    early_seconds: float = 120

    def token(self) -> str:
        if self._is_due():
            with _locked(self.folder):
                if self._is_due():
                    self._renew()
        token = self.read()
        if token is None or token.expires <= time.time():
            raise RunFailed(self.expired, "bad_key")
        return remembered(token.value)

    def _is_due(self) -> bool:
        token = self.read()
        return token is not None and token.expires - time.time() < self.early_seconds

    def _renew(self) -> None:
        with _no_model() as address, TemporaryDirectory(prefix="agent-dispatch-") as empty:
            command, env = self.renewal(address)
            process.run(command, cwd=Path(empty), env=env, seconds=_SECONDS)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        posix.lock(descriptor)
        yield
    finally:
        os.close(descriptor)


class _Refuses(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_error(400)

    def log_message(self, format: str, *arguments: object) -> None:
        """It has nothing to tell."""


@contextmanager
def _no_model() -> Iterator[str]:
    """A program renews its login on the way to its model. With this as the model, that costs nothing."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Refuses) as server:
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
