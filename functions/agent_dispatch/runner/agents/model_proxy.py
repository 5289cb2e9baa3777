"""Holds the model's key outside the sandbox. The agent gets a stand-in, which works only here and only for this run."""

import re
import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

from agent_dispatch.base.logs import redact, remember_secret
from agent_dispatch.runner.errors import RunFailed
from agent_dispatch.runner.github import authorities

#: Asking the model, and no more: other routes of these services manage files and make new keys.
_ROUTES = re.compile(
    r"(/v\d\w*)?(/messages(/count_tokens)?|/responses(/compact)?|/chat(/completions)?|/language-model"
    r"|(/models/\w[\w.-]*)?:(streamGenerateContent|generateContent|countTokens)"
    # With a subscription, Gemini CLI first asks which project it has.
    r"|:loadCodeAssist)(\?[\w=&.-]*)?",
    re.ASCII,
)
_KEY_HEADERS = ("authorization", "x-api-key", "x-goog-api-key", "api-key")
_OF_ONE_CONNECTION = ("host", "connection", "keep-alive", "content-length", "transfer-encoding", "accept-encoding")
#: Anything shorter is a placeholder, and blanking it would damage ordinary text.
_SHORTEST_KEY = 12
_MAX_REQUEST_BYTES = 64 * 2**20
_TIMEOUT = httpx.Timeout(900, connect=30)


@dataclass(frozen=True)
class ModelAccess:
    port: int
    stand_in: str = field(repr=False)

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"


class _Proxy(ThreadingHTTPServer):
    def __init__(self, client: httpx.Client, upstream: str, key: Callable[[], str], stand_in: str) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.client, self.upstream, self.key, self.stand_in = client, upstream.rstrip("/"), key, stand_in


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: _Proxy

    def do_POST(self) -> None:
        self.close_connection = True
        body = self._body()
        if body is None:
            return self._refuse(413, "The request must state its length, of at most 64 MiB.")
        try:
            headers = self._with_the_key()
        except RunFailed as error:
            return self._refuse(401, str(error))
        if headers is None:
            return self._refuse(401, "This is not the key that the run was given.")
        if not _ROUTES.fullmatch(self.path):
            return self._refuse(404, "Only requests to the model are passed on.")
        with suppress(OSError):  # The agent has gone.
            self._pass_on(headers, body)
        return None

    def _body(self) -> bytes | None:
        if self.headers.get("Transfer-Encoding", "").lower() == "chunked":
            return self._chunks()
        length = self.headers.get("Content-Length", "")
        return self.rfile.read(int(length)) if length.isdecimal() and int(length) <= _MAX_REQUEST_BYTES else None

    def _chunks(self) -> bytes | None:
        """srt's proxy passes every request on in this form."""
        body = bytearray()
        while heading := re.fullmatch(rb"([0-9A-Fa-f]+)\r\n", self.rfile.readline(20)):
            size = int(heading[1], 16)
            if len(body) + size > _MAX_REQUEST_BYTES:
                break
            body += self.rfile.read(size + len(b"\r\n"))[:size]
            if size == 0:
                return bytes(body)
        return None

    def _with_the_key(self) -> dict[str, str] | None:
        proxy = self.server
        headers = {
            name.lower(): value for name, value in self.headers.items() if name.lower() not in _OF_ONE_CONNECTION
        }
        holders = [name for name in _KEY_HEADERS if headers.get(name, "").removeprefix("Bearer ") == proxy.stand_in]
        for name in holders:
            headers[name] = headers[name].replace(proxy.stand_in, remembered(proxy.key()))
        return headers if holders else None

    def _pass_on(self, headers: dict[str, str], body: bytes) -> None:
        client = self.server.client
        request = client.build_request("POST", self.server.upstream + self.path, headers=headers, content=body)
        try:
            reply = client.send(request, stream=True)
        except httpx.HTTPError as error:
            self._refuse(502, f"The model's service could not be reached ({type(error).__name__}).")
            return
        try:
            self._answer(reply)
        except httpx.HTTPError:
            return  # Without its last chunk, the agent knows that the reply was cut.
        finally:
            reply.close()

    def _answer(self, reply: httpx.Response) -> None:
        self.send_response_only(reply.status_code)
        for name, value in reply.headers.items():
            if name not in (*_OF_ONE_CONNECTION, "content-encoding", "set-cookie"):
                self.send_header(name, redact(value))
        self.send_header("Transfer-Encoding", "chunked")
        self.send_header("Connection", "close")
        self.end_headers()
        # A refusal may repeat the key.
        chunks = reply.iter_bytes() if reply.is_success else [redact(reply.read().decode(errors="replace")).encode()]
        for chunk in filter(None, chunks):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")

    def _refuse(self, status: int, message: str) -> None:
        error = {"type": "error", "error": {"type": "api_error", "code": status, "message": message}}
        self._answer(httpx.Response(status, json=error))

    def log_message(self, format: str, *arguments: object) -> None:
        """Paths come from the agent."""


def remembered(key: str) -> str:
    """The key, which from now on is blanked wherever it appears."""
    if len(key) >= _SHORTEST_KEY:
        remember_secret(key)
    return key


@contextmanager
def serving(upstream: str, key: Callable[[], str]) -> Iterator[ModelAccess]:
    stand_in = f"agent-dispatch-{secrets.token_hex(16)}"
    remember_secret(stand_in)
    with (
        httpx.Client(verify=authorities(), timeout=_TIMEOUT) as client,
        _Proxy(client, upstream, key, stand_in) as proxy,
    ):
        threading.Thread(target=proxy.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()
        try:
            yield ModelAccess(proxy.server_port, stand_in)
        finally:
            proxy.shutdown()
