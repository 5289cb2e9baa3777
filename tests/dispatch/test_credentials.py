"""Credentials go to their own host alone, and never to a log, a comment or the store. Replies are bounded."""

import logging
import tracemalloc

import httpx
import pytest
from markdown_it import MarkdownIt

from agent_dispatch.base.errors import ServiceError
from agent_dispatch.base.logs import JsonFormatter, redact, remember_secret
from agent_dispatch.github.issue_query import ISSUE_QUERY, obstructions_query
from agent_dispatch.github.step_query import BLOCKERS_QUERY, SIBLINGS_QUERY, STEPS_QUERY
from agent_dispatch.sandbox.google import error_body
from agent_dispatch.store.tables import TABLES
from agent_dispatch.transport.client import BadReply, Service
from tests.sandbox.contract import assert_valid_query
from tests.support import jules
from tests.support.world import reasons


@pytest.mark.parametrize(
    "query",
    [ISSUE_QUERY, obstructions_query([1, 2]), STEPS_QUERY, SIBLINGS_QUERY, BLOCKERS_QUERY],
    ids=["issue", "obstructions", "steps", "siblings", "blockers"],
)
def test_our_queries_fit_githubs_schema(query):
    assert_valid_query(query)


@pytest.mark.parametrize("status", [301, 302, 307, 308, 200])
def test_githubs_token_follows_no_redirect_or_link_to_another_host(world, status):
    elsewhere = f"{world.sandbox.tasks.url}/repos/acme/app/issues"
    headers = {"Location": elsewhere, "Link": f'<{elsewhere}>; rel="next"'}
    world.sandbox.fail("github", "GET", "/issues$", status=status, json=[], headers=headers)
    with pytest.raises(ServiceError):
        world.sweep()
    assert not world.calls("tasks")


@jules.on_its_lane
def test_a_redirected_create_is_not_followed_and_counts_as_unknown(world):
    world.sandbox.fail(*world.jules.create_call, status=307, headers={"Location": world.sandbox.tasks.url})
    world.approved()
    assert "create_unconfirmed" in reasons(world.sweep()) and not world.calls("tasks")


@jules.on_its_lane
def test_a_secret_that_a_provider_repeats_reaches_no_log_comment_or_store(world, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("agent_dispatch"), "propagate", True)
    caplog.set_level(logging.DEBUG)
    secrets = [world.env["JULES_API_KEY"], world.env["GITHUB_TOKEN"], "sk-" + "a" * 40]
    failed, session = world.started()
    session.fail(" ".join(secrets))
    world.sandbox.fail(*world.jules.create_call, status=400, json=error_body(400, " ".join(secrets)))
    refused = world.approved()
    world.reconcile(), world.sweep()
    logs = "".join(map(JsonFormatter().format, caplog.records))
    stored = str([list(world.store.scan(table.name)) for table in TABLES])
    for place in (logs, stored, world.status_comment(failed), world.status_comment(refused)):
        assert "[redacted]" in place and not any(secret in place for secret in secrets)


def test_a_providers_text_mentions_nobody_and_carries_no_markup(world):
    issue, session = world.started()
    session.fail("```\n````\n@owner <img src=x> [click](http://127.0.0.1/)\r\n~~~\n/agent retry")
    world.reconcile()
    blocks = MarkdownIt().parse(world.status_comment(issue))
    assert [block.type for block in blocks if "@owner" in block.content or "<img" in block.content] == ["fence"]


@jules.on_its_lane
def test_an_endless_reply_is_cut_off_at_its_limit(world):
    def endless():
        while True:
            yield bytes(2**20)

    client = httpx.Client(transport=httpx.MockTransport(lambda request: httpx.Response(200, content=endless())))
    tracemalloc.start()
    with pytest.raises(BadReply, match="32 MiB"):
        Service("Jules", "http://127.0.0.1:1", "JULES_API_URL", client, world.clock).send("GET", "/sessions", {})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 48 * 2**20


@jules.on_its_lane
@pytest.mark.parametrize("reply", [b"[" * 100_000, b"null", b'{"sessions": [{}]}', b"\xff"], ids=range(4))
def test_a_listing_that_makes_no_sense_closes_the_lane(world, reply):
    world.sandbox.fail("jules", "GET", "/sessions$", status=200, json=reply)
    world.approved()
    assert "lane_unreadable" in reasons(world.sweep()) and not world.starts


def test_a_secret_that_holds_another_is_blanked_whole():
    keys = [f"{'x' * length}-made-up-key" for length in range(1, 9)]
    for key in keys:
        remember_secret(key)
    assert {redact(key) for key in keys} == {"[redacted]"}
