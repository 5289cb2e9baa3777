"""One issue or session that is cut, huge or misshapen never makes a listing unreadable."""

import json
from datetime import UTC, datetime

import httpx
import pytest

from agent_dispatch.core.session.marker import mentions_marker
from agent_dispatch.github.client import _smaller_page
from agent_dispatch.lanes.jules.models import Sessions
from agent_dispatch.transport.client import BadReply, Reply
from agent_dispatch.transport.models import parse, parse_listing
from tests.lanes.catalogue import LANES


def reply(content):
    content = content if isinstance(content, bytes) else json.dumps(content).encode()
    return Reply("Jules", 200, httpx.Headers(), content, datetime(2026, 1, 1, tzinfo=UTC))


@pytest.mark.parametrize(
    ("sent", "read"),
    [
        (rb'"a\ud83d"', "a\ufffd"),
        (rb'"\uDE00\uD83Da"', "\ufffd\ufffda"),
        (rb'"\ud83d\ud83d\ude00"', "\ufffd\N{GRINNING FACE}"),
        (rb'"\\ud83d \\\ud83d"', "\\ud83d \\\ufffd"),
        (b'"a\xf0\x9f"', "a\ufffd"),
    ],
)
def test_half_a_character_is_replaced(sent, read):
    assert parse(str, reply(sent)) == reply(sent).json() == read


def test_half_a_character_in_a_title_stops_neither_its_issue_nor_another(world):
    world.approved("Fix typo \ud83d", "In README.md \ude00"), world.approved()
    world.sweep()
    assert world.starts == [1, 2]


@pytest.mark.parametrize("provider", ["jules", "copilot", "cursor", "devin"])
def test_nor_does_it_in_the_session_of_someone_else(world, provider):
    world.configure(base="dispatch", lanes=[LANES[provider]])
    world.sandbox.agents[provider].add_session("Half \ud83d", repo=world.repo).finish()
    issue = world.approved()
    world.sweep()
    assert world.state(issue)[0] == "running"


def test_a_misshapen_issue_is_left_out(world):
    world.issue(None, "")
    issue = world.approved()
    world.sweep()
    assert world.starts == [issue.number]


def test_a_misshapen_session_is_left_out_with_a_warning(caplog):
    page = {"sessions": [{"name": "a"}, {"name": "b", "createTime": "soon"}, None], "nextPageToken": "more"}
    listed = parse_listing(Sessions, reply(page), "sessions", mentions_marker)
    assert ([row.name for row in listed.sessions], listed.next_page_token) == (["a"], "more")
    assert "2 row(s) that cannot be read" in caplog.text


@pytest.mark.parametrize(
    "page",
    [
        {"sessions": [{"name": "a"}, {"title": "[agent-dispatch acme/app#1 a1] Ours"}]},
        {"sessions": [{"id": "a"}, {"id": "b"}]},
        {"sessions": [{"name": "a"}], "nextPageToken": []},
        {"sessions": 7},
        [],
    ],
    ids=["ours", "all", "outside the rows", "no list", "no object"],
)
def test_but_not_where_that_could_hide_a_session_of_ours(page):
    with pytest.raises(BadReply):
        parse_listing(Sessions, reply(page), "sessions", mentions_marker)


def test_sixty_of_the_largest_issues_hide_no_approved_one(world):
    issue = world.approved()
    for _ in range(60):
        world.issue("Log", "\x1b[0m" * 65_535, author="stranger")
    world.sweep()
    assert world.starts == [issue.number]


def test_a_smaller_page_begins_at_the_same_row():
    assert _smaller_page({"page": "3", "per_page": "100"}) == {"page": 21, "per_page": 10}
    assert _smaller_page({"page": "3", "per_page": "100", "after": "x"}) == {"page": "3", "per_page": 10, "after": "x"}
