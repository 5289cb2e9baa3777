"""The dispatcher's half of a campaign: canaries go first, and a step with nothing to change is closed."""

import pytest

from agent_dispatch.core.parent import campaign
from tests.plans.parents import EPIC, approve, family, mentions, merge, poll, prompt, repositories, rows, started
from tests.support.world import ACTIONS_LANE, ATTN

pytestmark = pytest.mark.policy(lanes=[ACTIONS_LANE | {"max_concurrent_tasks": 10}])
NOTHING = "Nothing to change: it has no billing."


def begun(world, canaries, body=None):
    text = body or f"{EPIC[1]}\n\n{campaign.line(canaries)}"
    parent, steps = family(world, *repositories(world, "a", "b", "c", "d"), body=text)
    approve(world, parent)
    poll(world)
    return parent, steps


def test_the_rest_wait_until_the_canaries_have_merged(world):
    _, steps = begun(world, 2)
    assert "DECLINED: Nothing to change" in prompt(world, steps[0])
    merge(world, steps[0])
    assert started(world, steps) == [1, 2]
    merge(world, steps[1])
    assert started(world, steps) == [1, 2, 3, 4]


def test_a_failed_canary_holds_the_rest_until_a_person_sees_to_it(world):
    parent, steps = begun(world, 1)
    world.sessions(steps[0])[0].decline("It is too risky for me.")
    poll(world, 5)
    assert (started(world, steps), steps[0].state) == ([1], "open")
    (told,) = mentions(parent)
    assert "A canary has failed, and holds the rest." in told
    steps[0].comment("/agent retry", by="maintainer")
    poll(world)
    merge(world, steps[0])
    assert started(world, steps) == [1, 2, 3, 4]


def test_a_canary_with_nothing_to_change_is_closed_and_another_takes_its_place(world):
    parent, steps = begun(world, 1)
    world.sessions(steps[0])[0].decline(f"{NOTHING} | @everyone <b>`x`\n| a | row |")
    poll(world)
    assert (started(world, steps), steps[0].state, ATTN in steps[0].labels) == ([1, 2], "closed", False)
    assert mentions(parent) == mentions(steps[0]) == []
    assert rows(world, parent)[0][1].replace("\N{FULLWIDTH VERTICAL LINE}", "!") == (
        f"Nothing to change: `{NOTHING} ! @everyone <b>'x' ! a ! row !`"
    )


def test_a_step_that_a_person_reopens_is_not_closed_again(world):
    _, steps = begun(world, 0)
    world.sessions(steps[0])[0].decline(NOTHING)
    poll(world)
    steps[0].reopen()
    poll(world)
    assert steps[0].state == "open"


def test_only_a_campaign_closes_a_step(world):
    _, steps = begun(world, None, body=EPIC[1])
    world.sessions(steps[0])[0].decline(NOTHING)
    poll(world)
    assert (steps[0].state, world.state(steps[0])) == ("open", ("needs_attention", "declined"))


def test_a_step_that_cannot_be_closed_is_flagged_and_closed_later(world):
    parent, steps = begun(world, 1)
    world.sandbox.fail("github", "PATCH", r"/acme/a/issues/1$", status=502, times=None)
    world.sessions(steps[0])[0].decline(NOTHING)
    poll(world)
    assert (started(world, steps), ATTN in steps[0].labels) == ([1], True)
    world.sandbox.heal()
    poll(world, 6)
    assert (started(world, steps), world.state(parent)[1]) == ([1, 2], "steps_under_way")
