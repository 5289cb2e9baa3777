"""The MCP server, through the SDK's own client."""

import sys
import threading
from contextlib import contextmanager
from datetime import timedelta

import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client

from agent_dispatch.base.logs import log
from agent_dispatch.cli.options import CliContext
from agent_dispatch.sandbox import Sandbox
from agent_dispatch.toolbox.opening import Toolbox
from agent_dispatch.toolbox.server import build_server
from tests.toolbox.support import PATCH, later, running, setting

TEN = ["sources", "create", "list", "status", "activities", "approve_plan", "send_message", "watch", "wait", "patch"]


class Model:
    """What a client's model can do. The client checks every result against the tool's output schema."""

    def __init__(self, portal, client):
        self.portal, self.client = portal, client

    def tools(self):
        return {tool.name: tool for tool in self.portal.call(self.client.list_tools).tools}

    def call(self, name, **arguments):
        result = self.portal.call(self.client.call_tool, name, arguments)
        assert not result.is_error, result.content
        return result.structured_content

    def error(self, name, **arguments):
        result = self.portal.call(self.client.call_tool, name, arguments)
        assert result.is_error
        return result.content[0].text

    def outcome(self, started):
        (watch,) = self.call("jules_watch_result", watch_id=started["watch"]["watch_id"], wait_seconds=30)["watches"]
        return watch


@contextmanager
def connected(server, **how):
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(Client(server, **how)) as client:
        yield Model(portal, client)


class HeldClock:
    """The world's clock, on which a watch sleeps until the test lets it go on."""

    def __init__(self, clock):
        self.clock, self.now, self.released = clock, clock.now, threading.Event()
        self.monotonic = clock.monotonic

    def sleep(self, seconds):
        if threading.current_thread().name == "watch":
            self.released.wait()
        self.clock.sleep(seconds)


@contextmanager
def serving(world):
    held = HeldClock(world.clock)
    outside = CliContext(world.env, world.client, held)
    try:
        with connected(build_server(Toolbox(outside.connect()), lambda: outside.runtime(dry_run=True))) as model:
            model.let_watches_run = held.released.set
            yield model
    finally:
        held.released.set()
        for thread in threading.enumerate():
            if thread.name == "watch":
                thread.join()


@pytest.fixture
def model(world):
    with serving(world) as model:
        yield model


def test_the_tools_have_output_schemas_and_hints(model):
    tools = model.tools()
    assert tools.keys() == {*(f"jules_{name}" for name in TEN), "jules_watch_result", "status", "explain"}
    assert all(tool.description and tool.output_schema["properties"] for tool in tools.values())
    writing = {
        name: tool.annotations.destructive_hint for name, tool in tools.items() if not tool.annotations.read_only_hint
    }
    assert writing == {"jules_create": False, "jules_approve_plan": True, "jules_send_message": True}
    assert model.client.instructions.startswith("Do not poll.")


def test_a_job_from_start_to_patch(world, model):
    source = model.call("jules_sources")["sources"][0]["name"]
    created = model.call(
        "jules_create", prompt="Fix it", source=source, require_plan_approval=True, auto_create_pr=True
    )
    (session,), id = world.sandbox.sessions, created["url"]
    later(world, 30, lambda: session.propose_plan(["Read"]))
    assert model.call("jules_wait", id=id)["session"]["plan"] == "1. Read"
    assert model.call("jules_approve_plan", id=id)["outcome"] == "confirmed"
    assert model.call("jules_send_message", id=id, message='["a", "list"]')["outcome"] == "confirmed"
    assert session.messages == ['["a", "list"]']
    pull = session.deliver()
    assert model.call("jules_status", id=id)["automatic_pull_request"] == "yes"
    assert model.call("jules_list")["sessions"][0]["pull_request_urls"] == [pull.url]
    assert [each["kind"] for each in model.call("jules_activities", id=id, limit=1)["activities"]] == ["completed"]
    assert model.call("jules_patch", id=id)["files"] == ["CHANGES.txt"]


def test_a_large_patch_comes_in_pieces_of_200000_bytes_with_every_file(world, model):
    session, diff = running(world), PATCH.replace("one", "é" * 220_000) + PATCH.replace("a.txt", "b.txt")
    session.finish(diff)
    pieces, offset = [], 0
    while offset is not None:
        pieces.append(model.call("jules_patch", id=session.id, offset=offset))
        offset = pieces[-1]["next_offset"]
    assert "".join(each["diff"] for each in pieces) == diff
    assert [199_999 <= len(each["diff"].encode()) <= 200_000 for each in pieces] == [True, True, False]
    assert all(each["files"] == ["a.txt", "b.txt"] for each in pieces)


def test_asking_twice_for_the_same_status_is_discouraged(world, model):
    session = running(world)
    assert model.call("jules_status", id=session.id)["notice"] == ""
    world.wait(seconds=45)
    again = model.call("jules_status", id=f"sessions/{session.id}")
    assert (again["same_for_seconds"], again["state"]) == (45, "IN_PROGRESS")
    assert again["notice"].startswith("Nothing has changed since you asked 45 s ago. Do not poll")
    session.work(quietly=True)
    assert model.call("jules_status", id=session.id)["notice"] == ""


def test_errors_carry_their_type(world, model):
    assert model.error("jules_status", id="1").startswith("NotFound: ")
    assert model.error("jules_wait", id="1", timeout_seconds=301).startswith("ConfigError: ")
    assert model.error("jules_sources", lane="actions").startswith("Unsupported: ")
    world.sandbox.fail("jules", "GET", "", status=200, json=b"<html>")
    assert model.error("jules_list") == "BadReply: Jules answered 200 with something that is not JSON."


def test_a_misspelt_argument_starts_nothing(world, model):
    assert "require_plan_approval" in model.error("jules_create", prompt="Fix it", requirePlanApproval=True)
    assert world.calls() == []


def test_a_key_is_read_at_each_call(world, tmp_path):
    key = world.env.pop("JULES_API_KEY")
    world.env["JULES_API_KEY_FILE"] = str(tmp_path / "key")
    (tmp_path / "key").write_text("revoked-key")
    with serving(world) as model:
        assert model.error("jules_sources").startswith("BadKey: ")
        (tmp_path / "key").write_text(f"{key}\n")
        assert len(model.call("jules_sources")["sources"]) == 1


def test_a_watch_returns_at_once_and_its_result_is_read_later(world, model):
    session = running(world)
    session.say("Old words")
    started = model.call("jules_watch", id=session.id)
    assert model.call("jules_watch", id=session.id)["watch"] == started["watch"]
    listed = model.call("jules_watch_result")
    assert ([watch["status"] for watch in listed["watches"]], "Do not poll" in listed["notice"]) == (["running"], True)
    later(world, 60, lambda: session.ask("Which?"))
    model.let_watches_run()
    result = model.outcome(started)["result"]
    assert (result["ended"], result["waited_seconds"], result["session"]["last_message"]) == ("question", 60, "Which?")
    with serving(world) as restarted:
        assert restarted.call("jules_watch_result")["watches"] == []


def test_a_watch_that_fails_says_why(world, model):
    session = running(world)
    started = model.call("jules_watch", id=session.id)
    session.delete()
    model.let_watches_run()
    assert model.outcome(started)["error"].startswith("NotFound: ")


def test_a_watch_cut_off_by_a_restart_is_listed_until_it_expires(world):
    short, long = running(world), running(world)
    with serving(world) as model:
        model.call("jules_watch", id=short.id, timeout_seconds=600)
        model.call("jules_watch", id=long.id)

    def cut_off(model):
        return {
            watch["session_id"] for watch in model.call("jules_watch_result")["watches"] if watch["status"] == "cut_off"
        }

    with serving(world) as model:
        assert short.id in model.client.instructions and long.id in model.client.instructions
        assert cut_off(model) == {short.id, long.id}
        world.wait(minutes=10)
        assert cut_off(model) == {long.id}
        model.call("jules_watch", id=long.id)
        assert cut_off(model) == set()
    assert len(list((world.folder / "watches").iterdir())) == 1


def test_a_failure_to_record_a_watch_never_ends_it(world, monkeypatch, caplog):
    monkeypatch.setattr(log, "handlers", [caplog.handler])
    (world.folder / "watches").write_text("A file where the folder should be")
    session = running(world)
    with serving(world) as model:
        started = model.call("jules_watch", id=session.id)
        session.finish()
        model.let_watches_run()
        assert model.outcome(started)["result"]["ended"] == "completed"
    assert "The record of watches" in caplog.text


def test_a_damaged_record_hides_no_other(world):
    session = running(world)
    with serving(world) as model:
        model.call("jules_watch", id=session.id)
    (world.folder / "watches" / "watch-0.json").write_text('{"watch_id": ')
    with serving(world) as model:
        assert [watch["session_id"] for watch in model.call("jules_watch_result")["watches"]] == [session.id]


def test_watching_can_be_turned_off(world):
    setting(world, enable_watch="false")
    with serving(world) as model:
        assert [name for name in model.tools() if "watch" in name] == []
        assert "jules_watch" not in model.client.instructions


def test_the_dispatchers_status_and_explain(world):
    world.env = world.full_env | world.env
    issue, _ = world.started()
    with serving(world) as model:
        assert model.call("status")["lanes"][0]["sessions"]["used"] == 1
        explained = model.call("explain", repository="acme/app", number=issue.number)
    assert explained == world.cli("explain", f"acme/app#{issue.number}", "--json").json


def test_the_store_is_opened_only_when_the_dispatcher_is_asked_about(world):
    world.env["AGENT_DISPATCH_STORE"] = "nonsense"
    with serving(world) as model:
        assert model.call("jules_list") == {"sessions": [], "more": False}
        assert "AGENT_DISPATCH_STORE must be" in model.error("status")


def test_a_missing_extra_gives_the_fix(world, monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp.server.mcpserver", None)
    result = world.cli("mcp")
    assert (result.code, result.out, len(result.err.splitlines())) == (2, "", 1)
    assert "pip install '.[mcp]'" in result.err


def test_over_stdio_with_only_a_jules_key(tmp_path):
    """Two real processes, the second of which speaks the protocol of older clients."""
    sandbox = Sandbox()
    sandbox.jules.activities_lag = timedelta()
    sandbox.jules.connect(sandbox.github.add_repository("acme/app"))
    with sandbox.serve(), (tmp_path / "stderr").open("w") as stderr:
        env = sandbox.jules.env() | {
            "AGENT_DISPATCH_TOOLBOX_WATCH_FOLDER": str(tmp_path / "watches"),
            "AGENT_DISPATCH_TOOLBOX_WATCH_POLL_INTERVAL_SECONDS": "0.05",
        }
        program = ["-c", "from agent_dispatch.cli.app import main; main()", "mcp"]
        server = StdioServerParameters(command=sys.executable, args=program, env=env)
        with connected(stdio_client(server, stderr)) as model:
            id = model.call("jules_create", prompt="Fix it", source="acme/app")["id"]
            model.call("jules_watch", id=id)
        with connected(stdio_client(server, stderr), mode="legacy") as model:
            assert f"cut off the watches on these sessions: {id} " in model.client.instructions
            started = model.call("jules_watch", id=id)
            sandbox.sessions[0].finish(PATCH)
            assert model.outcome(started)["result"]["ended"] == "completed"
            assert model.call("jules_patch", id=id)["diff"] == PATCH
    assert (tmp_path / "stderr").read_text() == ""
