"""The proxy that holds the model's key, in front of a server of the test's own."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from agent_dispatch.runner.agents.model_proxy import serving

KEY = "made-up-key-of-the-proxy"


class Service(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.seen.append((self.path, dict(self.headers), body))
        self.send_response(401 if body == b"refuse" else 200)
        self.send_header("X-Echo", self.headers["authorization"] or "")
        self.end_headers()
        self.wfile.write(f"Unknown key {KEY}".encode() if body == b"refuse" else b"first")
        if body == b"stream":
            self.server.may_go_on.wait(30)
            self.wfile.write(b" second")

    def log_message(self, *_):
        pass


@pytest.fixture
def service():
    with ThreadingHTTPServer(("127.0.0.1", 0), Service) as server:
        server.seen, server.may_go_on = [], threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def agent(service):
    with serving(f"http://127.0.0.1:{service.server_port}/gateway/", lambda: KEY) as access:
        headers = {"Authorization": f"Bearer {access.stand_in}", "X-Note": access.stand_in}
        with httpx.Client(base_url=access.url, headers=headers) as client:
            yield client


def test_the_key_takes_the_stand_ins_place_only_where_a_key_belongs(agent, service):
    stand_in = agent.headers["X-Note"]
    assert agent.post("/v1/messages?beta=true", content=stand_in).text == "first"
    [(path, headers, body)] = service.seen
    assert (path, headers["authorization"]) == ("/gateway/v1/messages?beta=true", f"Bearer {KEY}")
    assert headers["x-note"] == body.decode() == stand_in != KEY


def test_a_reply_is_passed_on_as_it_comes(agent, service):
    with agent.stream("POST", "/responses", content="stream") as reply:
        chunks = reply.iter_bytes()
        assert next(chunks) == b"first"
        service.may_go_on.set()
        assert b"".join(chunks) == b" second"


def test_a_refusal_that_repeats_the_key_is_blanked(agent):
    reply = agent.post("/v1/messages", content="refuse")
    assert (reply.status_code, reply.text, reply.headers["X-Echo"]) == (
        401,
        "Unknown key [redacted]",
        "Bearer [redacted]",
    )


@pytest.mark.parametrize(
    "path", ["/api/oauth/create_api_key", "/v1/files", "/v1/messages/batches", "/v1/%2e%2e/messages"]
)
def test_nothing_but_a_request_to_the_model_is_passed_on(agent, service, path):
    assert agent.post(path, content="x").status_code == 404 and service.seen == []


def test_another_program_on_the_machine_cannot_use_it(agent, service):
    assert agent.post("/v1/messages", content="x", headers={"Authorization": "Bearer guess"}).status_code == 401
    assert service.seen == []


def test_a_service_that_is_down_is_a_bad_gateway(agent, service):
    service.shutdown()
    service.server_close()
    assert agent.post("/v1/messages", content="x").status_code == 502


def test_a_chunked_request_is_passed_on_whole(agent, service):
    assert agent.post("/v1/messages", content=iter([b"one\r\n", b"two" * 100])).status_code == 200
    assert service.seen[0][2] == b"one\r\n" + b"two" * 100
