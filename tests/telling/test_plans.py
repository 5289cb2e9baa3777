from tests.plans.story import Story


def test_a_chat_hears_once_of_a_plan_and_is_not_pinged_by_it(world, chat):
    story = Story(world, "actions")
    story.planned("Ask @channel", "Page by key")
    world.serve()
    (heard,) = [each for each in chat.heard() if "plan" in each]
    assert "The agent's plan has 2 steps" in heard and "STEP 2: Page by key" in heard and "`/agent approve`" in heard
    assert "@channel" not in heard
