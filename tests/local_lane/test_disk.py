"""What the lane keeps, for how long, and what a full disk does to it."""

import os
import shutil
import time

import pytest

from agent_dispatch.lanes.errors import CannotPublish
from tests.local_lane.world import FIX


def age(session, days):
    then = time.time() - days * 86_400
    for file in session.folder.path.iterdir():
        os.utime(file, (then, then))


def test_work_is_kept_for_30_days_and_an_ending_for_longer(world):
    world.sandbox.fail("github", "POST", "/pulls$", status=503)
    _, session = world.started()
    session.ends_with(FIX)
    age(session, 29)
    world.go_on(minutes=25 * 60)
    assert "+fixed" in session.folder.patch()

    age(session, 31)
    world.go_on(minutes=25 * 60)
    assert session.folder.patch() is None and world.lane.get(None, session.id).state == "FAILED"
    with pytest.raises(CannotPublish):
        world.lane.publish_again(None, session.id)

    (copy,) = (world.folder / "local-lane/repositories").glob("*.git")
    os.utime(copy.with_suffix(".lock"), (0, 0))
    age(session, 401)
    world.lane.tidy()
    assert world.puppets == [] and not copy.exists()


def test_a_session_at_work_is_never_removed(world):
    _, session = world.started()
    session.work()
    age(session, 401)
    world.lane.tidy()
    assert session.deliver()


def test_on_a_full_disk_the_issue_waits_and_says_why(world, monkeypatch):
    usage = shutil.disk_usage(world.folder)
    issue = world.approved()
    with monkeypatch.context() as patch:
        patch.setattr("shutil.disk_usage", lambda path: usage._replace(free=2**20))
        world.sweep()
        assert world.puppets == [] and "has 1 MiB free" in " ".join(
            world.cli("explain", f"acme/app#{issue.number}").out.split()
        )
    world.go_on(minutes=6)
    assert world.starts == [issue.number]
