"""The two ways in: an httpx transport, and an HTTP server on loopback."""

import re
import socket
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any
from urllib.parse import parse_qsl

import httpx

from agent_dispatch.sandbox.faults import Fault
from agent_dispatch.sandbox.wire import FakeService, HttpReply, HttpRequest

# A `Fault` in place of a reply means that the connection failed.
Exchange = Callable[[FakeService, HttpRequest], HttpReply | Fault]
LOOPBACK = "127.0.0.1"


def _request(method: str, target: str, headers: Iterable[tuple[str, str]], body: bytes) -> HttpRequest:
    path, _, query = target.partition("?")
    fields = dict(parse_qsl(query, keep_blank_values=True)) if query else {}
    return HttpRequest(method, path, fields, {name.lower(): value for name, value in headers}, body)


class InProcess(httpx.BaseTransport):
    """Opens no socket: an address that is not one of the fakes' refuses the connection."""

    def __init__(self, services: dict[str, FakeService], exchange: Exchange) -> None:
        self._services, self._exchange = services, exchange

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        url = request.url
        service = self._services.get(f"{url.scheme}://{url.netloc.decode()}")
        if service is None:
            raise httpx.ConnectError(f"nothing in the sandbox listens at {url.netloc.decode()}", request=request)
        headers = request.headers.multi_items()
        outcome = self._exchange(service, _request(request.method, url.raw_path.decode(), headers, request.read()))
        if isinstance(outcome, HttpReply):
            return httpx.Response(outcome.status, headers=outcome.headers, stream=httpx.ByteStream(outcome.body))
        if outcome.refuse:
            raise httpx.ConnectError("Connection refused", request=request)
        if outcome.drop == "timeout":
            raise httpx.ReadTimeout("The read operation timed out", request=request)
        raise httpx.ReadError("Connection reset by peer", request=request)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "Listener"

    def _answer(self) -> None:
        target = re.sub("^http://[^/]*", "", self.path)  # A client that takes this for its proxy names the host.
        request = _request(self.command, target, self.headers.items(), self._body())
        outcome = self.server.exchange(self.server.service, request)
        if isinstance(outcome, Fault):
            self.close_connection = True
            return
        self.send_response_only(outcome.status)
        for name, value in outcome.headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(outcome.body)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _answer

    def _body(self) -> bytes:
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:size]
        self.rfile.readline()
        return body

    def handle(self) -> None:
        with suppress(ConnectionError):  # a client that is killed mid-call is an expected event
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        """`Sandbox.calls` is the log."""


class Listener(ThreadingTCPServer):
    """One service on a free port, with a thread for each connection."""

    daemon_threads = True
    request_queue_size = 1024

    def __init__(self, service: FakeService, exchange: Exchange) -> None:
        super().__init__((LOOPBACK, 0), _Handler)
        self.service, self.exchange = service, exchange
        self.url = f"http://{LOOPBACK}:{self.server_address[1]}"
        self._open: set[socket.socket] = set()
        threading.Thread(target=self.serve_forever, args=(0.02,), name=f"sandbox-{service.name}", daemon=True).start()

    def process_request(self, request: Any, client_address: Any) -> None:
        self._open.add(request)
        super().process_request(request, client_address)

    def shutdown_request(self, request: Any) -> None:
        self._open.discard(request)
        super().shutdown_request(request)

    def close(self) -> None:
        self.shutdown()
        self.server_close()
        for connection in list(self._open):  # kept-alive connections would go on being answered
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
