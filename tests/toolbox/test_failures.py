"""Retries, typed errors and settings."""

from datetime import timedelta

import pytest

from agent_dispatch.base.errors import ConfigError
from agent_dispatch.base.settings import Settings
from agent_dispatch.bootstrap.runtime import connect
from agent_dispatch.lanes.errors import Backpressure, BadKey, Broken, NotFound, Refusal
from agent_dispatch.toolbox.limits import Limits, load_limits, variable
from agent_dispatch.toolbox.opening import Toolbox
from agent_dispatch.transport.client import BadReply, NoReply, NotSent, TimedOut
from tests.support.shared import ROOT
from tests.toolbox.support import run, running, seconds_of, setting

SOURCES = ("jules", "GET", "/sources$")


@pytest.mark.parametrize("status", [429, 500, 503])
def test_a_read_is_tried_four_times_with_doubling_pauses(world, status):
    world.sandbox.fail(*SOURCES, status=status, times=3)
    assert world.cli("sources").code == 0
    assert seconds_of(world.calls()) == [0, 1, 3, 7]
    world.forget_calls()
    world.sandbox.fail(*SOURCES, status=status, times=None)
    assert (world.cli("sources").code, len(world.calls())) == (1, 4)


def test_the_pauses_stop_growing_at_thirty_seconds(world):
    setting(world, retry_max_attempts=8)
    world.sandbox.fail(*SOURCES, status=503, times=None)
    world.cli("sources")
    assert seconds_of(world.calls()) == [0, 1, 3, 7, 15, 31, 61, 91]


@pytest.mark.parametrize(("asked", "code", "times"), [("12", 0, [0, 12]), ("600", 1, [0])])
def test_a_read_never_comes_back_before_retry_after(world, asked, code, times):
    world.sandbox.fail(*SOURCES, status=429, headers={"Retry-After": asked})
    assert (world.cli("sources").code, seconds_of(world.calls())) == (code, times)


@pytest.mark.parametrize("status", [400, 401, 403])
def test_a_refusal_is_not_retried(world, status):
    world.sandbox.fail(*SOURCES, status=status)
    assert (world.cli("sources").code, len(world.calls())) == (1, 1)


def test_a_404_just_after_create_is_retried(world):
    world.jules.session_lag, world.jules.activities_lag = timedelta(seconds=2), timedelta(seconds=9)
    shown = run(world, "show", run(world, "create", "Fix it")["id"])
    assert (shown["state"], shown["log"]) == ("QUEUED", "read")
    assert [call.status for call in world.calls(method="GET")] == [404, 404, 200, 404, 404, 404, 200]


def test_a_session_that_never_appears_is_reported(world):
    result = world.cli("sessions", "show", "123")
    assert (result.code, result.err) == (
        1,
        "Error: Lane jules (Jules) has no session 123. Check the id and the lane.\n",
    )


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        ({"refuse": True}, NotSent),
        ({"drop": True}, NoReply),
        ({"drop": "timeout"}, TimedOut),
        ({"status": 400}, Refusal),
        ({"status": 401}, BadKey),
        ({"status": 403}, BadKey),
        ({"status": 404}, NotFound),
        ({"status": 429}, Backpressure),
        ({"status": 502, "json": b"<html>"}, Broken),
        ({"status": 200, "json": b"<html>Sign in</html>"}, BadReply),
        ({"status": 200, "json": {"sources": 7}}, BadReply),
    ],
)
def test_each_failure_has_its_own_type(world, fault, kind):
    world.sandbox.fail(*SOURCES, **fault, times=None)
    with pytest.raises(kind) as raised:
        Toolbox(connect(Settings(world.env), world.client, world.clock)).backend().sources()
    assert type(raised.value) is kind


@pytest.mark.parametrize("command", [["archive"], ["delete", "--yes"], ["message", "Hello"], ["approve"]])
def test_a_sign_in_page_does_not_pass_for_a_write(world, command):
    session = running(world)
    for method in ("POST", "DELETE"):
        world.sandbox.fail("jules", method, "", status=200, json=b"<html>Sign in</html>")
    result = world.cli("sessions", command[0], session.id, *command[1:])
    assert (result.code, "something that is not JSON" in result.err) == (1, True)


def test_a_missing_key_is_named_before_any_request(world):
    del world.env["JULES_API_KEY"]
    result = world.cli("sessions", "create", "Fix it", "--lane", "jules")
    assert (result.code, "JULES_API_KEY is not set" in result.err, world.calls()) == (2, True, [])


def test_the_defaults():
    assert load_limits(Settings({})).model_dump() == {
        "default_source": None,
        "request_timeout_seconds": 30,
        "default_page_size": 30,
        "max_page_size": 100,
        "max_patch_bytes": 200_000,
        "max_activity_pages": 10,
        "poll_interval_seconds": 5,
        "wait_default_seconds": 120,
        "wait_max_seconds": 300,
        "enable_watch": True,
        "watch_poll_interval_seconds": 15,
        "watch_default_seconds": 1800,
        "watch_max_seconds": 7200,
        "watch_settle_on_message": True,
        "watch_folder": None,
        "retry_max_attempts": 4,
        "retry_base_delay_seconds": 1,
        "retry_max_delay_seconds": 30,
    }


def test_the_manual_has_every_setting():
    manual = (ROOT / "docs/sessions.md").read_text()
    assert [name for name in Limits.model_fields if f"`{name.upper()}`" not in manual] == []


def test_the_request_timeout_reaches_the_request(world):
    timeouts = []
    world.client.event_hooks["request"] = [lambda request: timeouts.append(request.extensions["timeout"]["read"])]
    world.cli("sources")
    setting(world, request_timeout_seconds=" 7.5\n")
    world.cli("sources")
    assert timeouts == [30, 7.5]


@pytest.mark.parametrize("command", [["sources"], ["mcp"]])
@pytest.mark.parametrize(
    ("name", "value", "named"),
    [
        ("default_page_size", 101, "max_page_size"),
        ("wait_default_seconds", 301, "wait_max_seconds"),
        ("watch_max_seconds", 60, "watch_default_seconds"),
        ("retry_base_delay_seconds", 31, "retry_max_delay_seconds"),
        ("poll_interval_seconds", 0, "poll_interval_seconds"),
        ("wait_max_seconds", "nan", "wait_max_seconds"),
        ("default_source", "app", "default_source"),
        ("wait_max_second", 5, "wait_max_seconds"),
    ],
)
def test_wrong_or_contradictory_settings_fail_at_load(world, command, name, value, named):
    setting(world, **{name: value})
    result = world.cli(*command)
    assert (result.code, world.calls()) == (2, [])
    assert variable(name) in result.err and variable(named) in result.err


def test_a_base_url_that_is_not_absolute_fails_at_load():
    with pytest.raises(ConfigError, match="JULES_API_URL must be an absolute"):
        Toolbox(connect(Settings({"JULES_API_URL": "/v1alpha"})))


@pytest.mark.parametrize(
    "arguments",
    [
        ["list", "--limit", 101],
        ["list", "--limit", 0],
        ["wait", 1, "--timeout", 301],
        ["wait", 1, "--timeout", "nan"],
        ["watch", 1, "--timeout", 7201],
    ],
)
def test_a_request_past_a_ceiling_is_refused_at_once(world, arguments):
    result = world.cli("sessions", *arguments)
    assert (result.code, "sets that ceiling" in result.err, world.calls()) == (2, True, [])
