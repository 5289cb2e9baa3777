from tests.plans.parents import approve, family, poll, started


def test_the_blocker_of_a_closed_step_does_not_jump_the_steps_between_them(world):
    parent, steps = family(world, *[world.repo] * 3)
    steps[0].block_on(steps[2])
    steps[0].close(reason="not_planned")
    approve(world, parent)
    poll(world)
    assert started(world, steps) == []
