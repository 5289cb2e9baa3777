"""With real sessions and real git, and an agent that edits although it is asked only for a plan."""

import pytest

from tests.local_lane.world import FIX, local_world
from tests.plans.story import PLAN_MARK, WAITING


@pytest.fixture
def world(tmp_path):
    with local_world(tmp_path) as world:
        yield world


def say(world, issue, text):
    world.wait(seconds=2)
    issue.comment(text)
    world.go_on(minutes=1)
    return world.sessions(issue)[-1]


@pytest.fixture
def issue(world):
    world.sweep()
    return world.issue("The app is broken", "It says so.", author="stranger")


def test_only_the_plan_leaves_the_machine_and_the_work_then_begins_from_a_clean_tree(world, issue):
    planner = say(world, issue, "/agent plan")
    assert "thrown away" in planner.prompt
    planner.ends_with("echo stray > stray.txt; echo 'STEP 1: Fix it'; seq -f 'Line %g.' 2000; echo 'END OF PLAN'")
    world.go_on(minutes=1)
    assert world.state(issue) == WAITING
    (shown,) = [each.body for each in issue.comments if each.body.startswith(PLAN_MARK)]
    assert "\n".join(f"Line {number}." for number in range(1, 2001)) in shown
    assert (planner.folder.patch(), world.repo.pull_requests) == (None, [])
    assert [push for push in world.git.pushes if push.branch != "main"] == []

    worker = say(world, issue, "/agent approve")
    assert "STEP 1: Fix it" in worker.prompt
    worker.does("test ! -e stray.txt || exit 1")
    pull = worker.deliver()
    assert world.git.bare.read(pull.head, "app.txt") == b"fixed\n"


def test_the_edits_of_a_planning_session_that_is_killed_are_not_kept(world, issue):
    planner = say(world, issue, "/agent plan")
    planner.does(FIX)
    planner.kill()
    world.settle()
    assert world.state(issue) == ("needs_attention", "session_failed")
    assert planner.folder.patch() is None and not planner.folder.scratch.exists()
