"""The page that `serve` shows, and the file that `report` writes."""

from collections import Counter
from copy import deepcopy

import httpx
import pytest

from agent_dispatch.base.errors import StoreError
from agent_dispatch.hosts import local
from agent_dispatch.hosts.local import LocalDispatcher, listening


@pytest.fixture
def app(world):
    world.started("Fix typo in private.md")
    return LocalDispatcher(world.runtime).app


@pytest.mark.parametrize(
    ("peer", "host"),
    [
        ("127.0.0.1", "127.0.0.1:8080"),
        ("127.0.0.1", "LocalHost"),
        ("::1", "[::1]:8080"),
        ("::ffff:127.0.0.1", "localhost:8080"),
    ],
)
def test_this_machine_gets_the_page(app, peer, host):
    reply = app.test_client().get("/", headers={"Host": host}, environ_base={"REMOTE_ADDR": peer})
    assert (reply.status_code, reply.content_type) == (200, "text/html; charset=utf-8")
    assert "private.md" in reply.text
    assert reply.headers["Cache-Control"] == "no-store"


@pytest.mark.parametrize(
    ("peer", "host", "protocol"),
    [
        ("192.0.2.7", "localhost:8080", "HTTP/1.1"),
        ("127.0.0.1", "tunnel.example", "HTTP/1.1"),
        ("127.0.0.1", "localhost.example:8080", "HTTP/1.1"),
        ("127.0.0.1", "127.0.0.1.example", "HTTP/1.1"),
        ("127.0.0.1", "", "HTTP/1.1"),
        ("127.0.0.1", "127.0.0.1:8080", "HTTP/1.0"),
    ],
)
def test_nobody_else_does(app, peer, host, protocol):
    environ = {"REMOTE_ADDR": peer, "HTTP_HOST": host, "SERVER_PROTOCOL": protocol}
    reply = app.test_client().get("/", environ_overrides=environ)
    assert reply.status_code == 403
    assert "private.md" not in reply.text


def test_a_proxy_that_rewrites_the_host_is_refused_by_the_real_server(app):
    with listening(app, "127.0.0.1", 0) as address, httpx.Client(trust_env=False) as client:
        assert client.get(address).status_code == 200
        for name in ("X-Forwarded-For", "X-Forwarded-Host", "Forwarded", "Via", "X-Real-IP", "CF-Connecting-IP"):
            assert client.get(address, headers={name: "127.0.0.1"}).status_code == 403, name
        # Webhooks still come through a proxy, and are judged by their signature.
        proxied = client.post(f"{address}/webhook", json={}, headers={"X-Forwarded-For": "192.0.2.7"})
        assert proxied.status_code == client.post(f"{address}/webhook", json={}).status_code == 401


def test_a_store_that_fails_gives_its_message(app, world, monkeypatch):
    def fail(collection):
        raise StoreError("The store failed: <disk> is full.")

    monkeypatch.setattr(world.store, "scan", fail)
    reply = app.test_client().get("/")
    assert (reply.status_code, reply.mimetype, reply.text) == (503, "text/plain", "The store failed: <disk> is full.\n")


def test_report_writes_the_file_or_says_why_not(world):
    world.started("Fix typo in naïve.md")
    out = world.folder / "page.html"
    assert world.cli("report", "--out", out, "--json").json == {"out": str(out), "bytes": out.stat().st_size}
    assert "naïve.md" in out.read_text(encoding="utf-8")
    refused = world.cli("report", "--out", world.folder / "no" / "page.html")
    assert (refused.code, "Choose another --out" in refused.err) == (2, True)
    assert world.cli("report", "--out", "-", "--json").code == 2


@pytest.mark.parametrize(("webhooks", "runs"), [(True, [3, 12, 1]), (False, [60, 60, 6])])
def test_the_timers_are_the_wirings_and_without_webhooks_run_every_minute(world, monkeypatch, webhooks, runs):
    wiring, seen = deepcopy(local.checked_wiring()), Counter()
    wiring["schedules"]["sweep"]["every_minutes"] = 20
    monkeypatch.setattr(local, "checked_wiring", lambda: wiring)
    monkeypatch.setitem(local.HANDLERS, "sweep", lambda *_: seen.update(["sweep"]))
    monkeypatch.setitem(local.HANDLERS, "reconcile", lambda _, request, __: seen.update([request.job]))
    if not webhooks:
        del world.env["GITHUB_WEBHOOK_SECRET"]
    world.serve(minutes=60, step_seconds=30)
    assert [seen["sweep"], seen["active"], seen["resting"]] == runs
