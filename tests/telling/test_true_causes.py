"""Whatever stops work is shown first, by its true cause, and a person hears of it."""

import json
import logging
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import suppress

import httpx
import pytest

from agent_dispatch.base.errors import CredentialsRefused, StoreError
from agent_dispatch.base.settings import Settings
from agent_dispatch.cli.desktop import telling_this_machine
from agent_dispatch.cli.login import CliLogin
from agent_dispatch.core.render.news import News
from agent_dispatch.transport.client import Service, TimedOut
from tests.rounds.story import Story
from tests.support.world import READY
from tests.telling.test_liveness import doctor, health, problems


def held_up_by(world):
    return world.cli("status", "--json").json["repositories"][0]["held_up_by"]


def test_a_round_leaves_the_queues_reason(world):
    story = Story(world, max_in_flight=1)
    world.approved()
    story.settle()
    before = held_up_by(world)
    story.fail()
    story.settle(minutes=2)
    assert story.rounds and held_up_by(world) == before and "review" in before


def test_a_refused_token_is_still_the_only_problem_five_hours_on(world):
    world.serve()
    world.github.token.revoked = True
    world.serve(minutes=300, step_seconds=900)
    assert problems(world) == [("the dispatcher", "credentials_refused")] and "refused" in held_up_by(world)
    assert health(world) == (503, ["credentials_refused"])
    world.wait(hours=2)
    assert [reason for _, reason in problems(world)] == ["credentials_refused", "dispatcher_stopped"]


def test_a_login_that_the_github_cli_has_lost_is_a_matter_of_credentials():
    with pytest.raises(CredentialsRefused, match="gh auth login"):
        CliLogin(Settings({})).require()


def test_a_long_rate_limit_is_not_a_stopped_dispatcher(world):
    del world.env["GITHUB_WEBHOOK_SECRET"]
    world.serve()
    world.github.limits.exhaust(minutes=55)
    world.serve(minutes=45, step_seconds=300)
    assert problems(world) == [("the dispatcher", "github_quota")]


def test_a_store_that_takes_no_write_is_named_at_once_and_until_it_takes_one(world, monkeypatch):
    def refuse(*_):
        raise StoreError("database or disk is full")

    world.serve()
    issue = world.approved()
    with monkeypatch.context() as patch:
        for method in ("transaction", "swap", "insert", "patch"):
            patch.setattr(type(world.store), method, refuse)
        for minutes in (0.2, 4):
            world.serve(minutes=minutes, step_seconds=6)
            assert health(world) == (503, ["store_unavailable"])
    world.serve(minutes=6, step_seconds=30)
    assert health(world) == (200, []) and world.sessions(issue)


def test_a_full_disk_comes_first_for_every_reader(world, monkeypatch):
    world.serve()
    world.wait(hours=2)
    usage = shutil.disk_usage(world.folder)._replace(free=0)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    assert problems(world)[0] == ("the store", "store_unavailable") and health(world)[0] == 503


def test_sweeps_with_no_reconciliation_are_a_problem(world, chat):
    world.approved()
    for _ in range(7):
        world.wait(hours=1)
        world.cli("sweep")
    assert problems(world) == [("the dispatcher", "reconcile_stopped")] and "failure" in doctor(world)
    (heard,) = chat.heard()
    assert "`agent-dispatch reconcile`" in heard
    world.cli("reconcile")
    assert problems(world) == []


def test_serve_reconciles_in_time(world):
    for _ in range(10):
        world.serve(minutes=60, step_seconds=900)
        assert health(world)[1] == []


@pytest.mark.parametrize("reason", ["vetoed", "blocked"])
def test_an_approved_issue_that_is_held_back_says_why(world, reason):
    approved, unapproved, blocker = world.approved(), world.issue(), world.issue(author="stranger")
    for issue in (approved, unapproved):
        if reason == "vetoed":
            issue.label("do-not-automate", by="maintainer")
        else:
            issue.block_on(blocker)
    world.wait(seconds=10)
    world.sweep()
    assert f"`{reason}`" in world.status_comment(approved) and not unapproved.comments


@pytest.mark.parametrize(
    ("approvers", "told"), [(None, "@owner, "), (["acme/platform", "maintainer"], "@maintainer, ")]
)
def test_a_person_hears_of_an_issue_that_a_bot_wrote_and_approved(world, approvers, told):
    world.configure(trusted_bots=["helper"], approvers=approvers)
    issue = world.issue(author="helper[bot]")
    world.wait(seconds=2)
    issue.label(READY, by="helper[bot]")
    world.sweep()
    world.wait(minutes=1)
    world.sessions(issue)[0].fail()
    world.reconcile()
    assert told in issue.comments[-1].body


def test_an_address_keeps_its_case():
    assert News("mark", {"key": None}, "https://example.com needs you.", "", "").text.startswith("mark\nhttps://")


@pytest.mark.skipif(sys.platform != "linux", reason="The desktop is notify-send's.")
def test_on_a_persons_token_serve_tells_its_terminal_and_desktop(world, tmp_path, caplog):
    caplog.set_level(logging.INFO, "agent_dispatch")
    program = tmp_path / "notify-send"
    program.write_text(f'#!/bin/sh\nprintf "%s\\n" "$@" >> {tmp_path}/shown\n')
    program.chmod(0o700)
    world.env["PATH"] = str(tmp_path)
    world.restart()
    world.runtime = telling_this_machine(world.runtime)
    world.started("Fix $(typo) in README.md")[1].fail()
    world.serve()
    assert (tmp_path / "shown").read_text().count("--\nacme/app#1 Fix $(typo) in README.md\nIts session failed.") == 1
    assert "README.md: Its session failed." in caplog.text


def test_with_an_app_it_does_not(world):
    world.env |= world.github.apps.add().env
    world.restart()
    assert telling_this_machine(world.runtime) is world.runtime


def test_a_chat_that_trickles_its_reply_does_not_keep_the_process_alive():
    over = threading.Event()

    def trickle(server):
        with server.accept()[0] as connection, suppress(OSError):
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 100000\r\n\r\n")
            while not over.wait(0.2):
                connection.sendall(b".")

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=trickle, args=[server], daemon=True).start()
        code = (
            "from agent_dispatch.transport import destinations as d; d._TIMEOUT_SECONDS = 2;"
            f"d.Destination(1, 'json://127.0.0.1:{server.getsockname()[1]}').send('a', 'b')"
        )
        try:
            env = {"PYTHONPATH": ":".join(sys.path)}
            ended = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, timeout=120)
        finally:
            over.set()
    assert b"did not take a message" in ended.stderr


def test_nor_does_a_service_that_trickles_hold_a_run(world):
    def trickle():
        while True:
            world.wait(seconds=30)
            yield b" "

    client = httpx.Client(transport=httpx.MockTransport(lambda _: httpx.Response(200, content=trickle())))
    with pytest.raises(TimedOut):
        Service("GitHub", "http://127.0.0.1", "GITHUB_API_URL", client, world.clock).send("GET", "/", {})


@pytest.mark.parametrize("letter", ["行", "𠮷", '"'])
def test_the_longest_prompt_fits_githubs_limit_even_as_it_is_sent(world, letter):
    room = 60_000 // (len(json.dumps(letter)) - 2)
    fitting, long = world.approved("Fix typo", letter * room), world.approved("Fix typos", letter * (room * 11 // 10))
    world.sweep()
    (session,) = world.sessions(fitting)
    assert 60_000 < len(json.dumps(session.run.inputs)) <= 65_535 and world.state(long)[1] == "prompt_too_long"
