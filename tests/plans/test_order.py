"""Whose turn it is: the parent's order, blockers and circles."""

from itertools import pairwise

import pytest

from tests.plans.parents import EPIC, approve, family, mentions, merge, poll, prompt, rows, started, under_way
from tests.support.world import ACTIONS_LANE

pytestmark = pytest.mark.policy(lanes=[ACTIONS_LANE | {"max_concurrent_tasks": 10}])


def test_the_blocker_of_a_closed_step_does_not_jump_the_steps_between_them(world):
    parent, steps = family(world, *[world.repo] * 3)
    steps[0].block_on(steps[2])
    steps[0].close(reason="not_planned")
    approve(world, parent)
    poll(world)
    assert started(world, steps) == []


def test_a_step_that_is_moved_ahead_still_waits_for_the_one_under_way(world):
    parent, steps = under_way(world)
    parent.move_sub_issue(steps[2], 0)
    poll(world)
    assert started(world, steps) == [1]
    merge(world, steps[0])
    assert started(world, steps) == [1, 3]


def test_blockers_decide_and_one_that_is_not_planned_holds_for_a_person(world):
    parent, steps = family(world, *[world.repo] * 3)
    outside = world.issue("Sign the contract", "For legal.")
    steps[0].block_on(steps[2])
    steps[1].block_on(steps[2])
    steps[2].block_on(outside)
    approve(world, parent)
    poll(world)
    assert (world.starts, mentions(parent)) == ([], [])
    outside.close(reason="not_planned")
    poll(world)
    assert (world.starts, world.state(steps[2])[1], len(mentions(parent))) == ([], "blocker_dropped", 1)
    steps[2].unblock(outside)
    poll(world)
    merge(world, steps[2])
    assert started(world, steps) == [1, 2, 3]


def test_a_circle_is_told_once(world):
    parent, steps = family(world, world.repo, world.repo)
    steps[0].block_on(steps[1])
    steps[1].block_on(steps[0])
    approve(world, parent)
    poll(world, 6)
    assert (world.starts, len(mentions(parent))) == ([], 1)
    assert "It and its blocker, acme/app#3, wait for each other." in rows(world, parent)[0][1]


def test_steps_with_their_own_approvals_keep_the_order_of_a_parent_that_has_none(world):
    _, steps = family(world, world.repo, world.repo)
    for step in reversed(steps):
        approve(world, step)
    poll(world)
    assert started(world, steps) == [1]
    assert EPIC[1] not in prompt(world, steps[0])
    merge(world, steps[0])
    assert started(world, steps) == [1, 2]


def test_a_nested_parent_needs_its_own_approval_and_keeps_its_turn(world):
    parent, (first, nested, last) = family(world, *[world.repo] * 3)
    inner = nested.open_sub_issue("Inner step", "See the parent.")
    approve(world, parent)
    poll(world)
    merge(world, first)
    assert (world.starts, world.state(parent)[1]) == ([first.number], "steps_stuck")
    approve(world, nested)
    poll(world)
    merge(world, inner)
    nested.close()
    poll(world)
    assert world.starts == [first.number, inner.number, last.number]


def test_the_steps_of_an_approved_nested_parent_wait_for_its_turn(world):
    _, (first, nested) = family(world, world.repo, world.repo)
    inner = nested.open_sub_issue("Inner step", "See the parent.")
    approve(world, nested)
    poll(world)
    assert world.starts == []
    first.close()
    poll(world)
    assert world.starts == [inner.number]


@pytest.mark.parametrize(("outsiders", "through"), [(2, "step"), (3, "step"), (1, "parent"), (2, "another issue")])
def test_a_circle_through_outside_issues_is_told_and_a_mere_chain_is_not(world, outsiders, through):
    parent, (step,) = family(world, world.repo)
    chain = [step, *(world.issue(f"Sign contract {place}", "For legal.") for place in range(outsiders))]
    for blocked, blocker in pairwise(chain):
        blocked.block_on(blocker)
    if through == "another issue":
        world.issue("Announce it", "For sales.").block_on(step)
    else:
        chain[-1].block_on(step if through == "step" else parent)
    approve(world, parent)
    poll(world)
    is_circle = through != "another issue"
    assert (world.starts, len(mentions(parent))) == ([], is_circle)
    assert ("wait for each other" in rows(world, parent)[0][1]) == is_circle


def test_a_closed_parent_that_blocked_a_step_does_not_let_the_next_go_first(world):
    parent, (first, second) = family(world, world.repo, world.repo)
    first.block_on(parent)
    parent.close()
    approve(world, second)
    poll(world)
    assert started(world, [first, second]) == [] and world.state(second) == ("waiting", "awaits_step")
