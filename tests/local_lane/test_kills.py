"""Whatever is killed, there is one agent, no process is left, and no work is lost."""

import os
import subprocess
import sys
import threading
import time

import psutil
import pytest

from agent_dispatch.runner.local.folder import Stage
from tests.local_lane.world import FIX
from tests.support.processes import eventually

#: A sweep that is killed when it calls a function for the first time, or when that returns.
DYING_SWEEP = """
import os, pkgutil, sys
from agent_dispatch.cli.app import main
owner, name, when = sys.argv[1:]
owner = pkgutil.resolve_name(owner)
real = getattr(owner, name)
def dying(*arguments, **keys):
    if when == "after":
        real(*arguments, **keys)
    os.kill(os.getpid(), 9)
setattr(owner, name, dying)
main(["sweep"])
"""


@pytest.mark.parametrize("which", [[0], [1], [0, 1]], ids=["keeper", "worker", "both"])
def test_a_killed_session_has_failed_leaves_no_process_and_keeps_the_work(world, which):
    issue, session = world.started()
    session.does("echo half > app.txt; setsid sleep 600 > /dev/null 2>&1 &")
    session.kill(which)
    if len(which) == 1:
        assert session.commands() == []

    world.settle()
    assert world.state(issue) == ("needs_attention", "session_failed")
    assert session.commands() == session.processes() == [] and not session.folder.scratch.exists()
    assert "+half" in session.folder.patch() and len(world.agents_run) == 1 and world.git.pushes == []


def test_a_process_that_hides_from_its_session_dies_with_the_worker(world):
    _, session = world.started()
    session.does(f"(env -i setsid sh -c 'echo $$ > {world.folder}/pid; exec sleep 600' > /dev/null 2>&1 &)")
    pid = world.folder / "pid"
    eventually(lambda: pid.exists() and pid.read_text())
    hidden = psutil.Process(int(pid.read_text()))
    session.kill([1])
    eventually(lambda: not hidden.is_running() or hidden.status() == psutil.STATUS_ZOMBIE)


@pytest.mark.parametrize(("when", "path"), [("before", "receive-pack$"), ("before", "/pulls$"), ("after", "/pulls$")])
def test_finished_work_is_published_once_after_a_kill(world, when, path):
    issue, session = world.started()
    reached, killed = threading.Event(), threading.Event()
    getattr(world.sandbox, when)("github", "POST", path, lambda: (reached.set(), killed.wait(120)))
    session.goes_on_to(FIX)
    assert reached.wait(120)
    session.kill()
    killed.set()

    world.settle()
    assert world.state(issue)[0] == "in_review" and session.folder.ending().result.outcome == "changed"
    assert (len(world.agents_run), len(world.git.pushes), len(world.repo.pull_requests)) == (1, 1, 1)


@pytest.mark.parametrize(
    ("moment", "state", "agents"),
    [
        (("agent_dispatch.runner.local.folder", "_rename_once", "before"), ("needs_attention", "session_missing"), 0),
        (("agent_dispatch.runner.local.folder", "_rename_once", "after"), ("needs_attention", "session_failed"), 0),
        (("agent_dispatch.lanes.local.lane", "start_process", "after"), ("running", "adopted"), 1),
    ],
    ids=["before the folder", "before the process", "before the record"],
)
def test_a_killed_creator_leaves_one_agent_at_most_and_nothing_hanging(world, moment, state, agents):
    world.clock.advance(seconds=max(0, time.time() - world.clock.now().timestamp() - 60))
    issue = world.approved()
    env = world.env | {"PYTHONPATH": os.pathsep.join(sys.path)}
    assert subprocess.run([sys.executable, "-c", DYING_SWEEP, *moment], env=env, timeout=120).returncode == -9

    for minutes in (10, 61):
        world.go_on(minutes)
        for session in world.puppets:
            session.work() if agents else session.settles()
    world.go_on()
    assert (world.state(issue), len(world.agents_run)) == (state, agents)


def test_a_dry_run_does_not_publish_what_a_killed_session_left(world):
    _, session = world.started()
    session.work()
    session.kill()
    assert world.cli("reconcile", "--dry-run").code == 0
    assert session.folder.stage() is Stage.INTERRUPTED and "process was stopped" in world.cli("status").out


def test_a_process_that_cannot_start_is_not_tried_for_ever(world, monkeypatch):
    monkeypatch.setattr("agent_dispatch.lanes.local.starting.MODULE", "no_such_module")
    issue, session = world.started()
    for _ in range(7):
        world.reconcile()
    assert world.state(issue) == ("needs_attention", "session_failed")
    assert "no_such_module" in world.cli("sessions", "activities", session.id, "--lane", "local").out


@pytest.mark.parametrize("damage", ["locks", "objects"])
def test_the_copy_of_the_repository_survives_a_kill_and_a_power_cut(world, damage):
    world.started()[1].finish()
    (copy,) = (world.folder / "local-lane/repositories").glob("*.git")
    if damage == "locks":
        for name in ("config.lock", "refs/heads/main.lock"):
            (copy / name).touch()
    else:
        for file in filter(lambda path: path.is_file(), (copy / "objects").rglob("*")):
            file.unlink()
            file.touch()
    world.git.commit({"new.txt": "new\n"})
    _, session = world.started()
    session.does("test -e new.txt || exit 1")
    assert session.alive and (len(world.git.downloads) == 2 or damage == "objects")
