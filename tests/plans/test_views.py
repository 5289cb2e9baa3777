"""Where a plan that waits shows, and what planning counts as."""

from tests.plans.story import WAITING


def test_explain_status_and_prompt_show_the_plan_that_waits(story, world):
    story.planned("Page by key")
    for command in (["explain", "acme/app#1"], ["status"]):
        shown = world.cli(*command).out
        assert "STEP 1: Page by key" in shown and "`/agent approve` starts it" in shown
    preview = world.cli("prompt", "acme/app#1", "--json").json
    assert "`/agent approve` would send" in preview["remarks"][0]
    assert story.state == WAITING

    story.say("/agent approve")
    assert story.session.run.inputs["prompt"].split("\n")[1:] == preview["prompt"].split("\n")[1:]


def test_prompt_shows_a_plan_of_several_steps_as_a_reply_would_send_it(story, world):
    story.planned("One", "Two")
    preview = world.cli("prompt", "acme/app#1", "--json").json
    assert "Plan only" in preview["prompt"] and "STEP 2: Two" in preview["prompt"]


def test_planning_costs_once_and_is_no_failed_work(story, world):
    for answer, command in (("FINDING: Fixed.", "reply No."), ("Hm.", "reply Again."), ("STEP 1: Do\nEND OF PLAN", "")):
        session = story.session if story.sessions else story.planning()
        session.charge(0.5)
        session.answer(answer)
        story.settle()
        story.say(f"/agent {command or 'approve'}")
    story.session.charge(2)
    story.session.deliver().merge()
    story.settle()

    total = world.cli("stats", "--by", "lane", "--json").json["total"]
    assert (total["planned"], total["merged"], total["unmerged"], total["merge_rate"]) == (3, 1, 0, 1)
    assert total["cost_per_merge"] == {"USD": 3.5} and world.spent(story.issue) == 3.5
    assert (
        "4 started, of which 1 merged, 0 ended unmerged and 0 open. 3 asked only for a plan." in world.cli("stats").out
    )


def test_answers_that_are_no_pull_request_do_not_pause_the_lane(story, world):
    world.configure(lanes=[world.policy["lanes"][0] | {"max_consecutive_failures": 1}])
    story.answered("Hm.")
    story.say("/agent reply Again.")
    assert len(story.sessions) == 2


def test_a_long_finding_is_shown_whole(story):
    finding = "\n".join(["FINDING: It is the cursor.", *(f"Evidence, line {number}." for number in range(1000))])
    story.answered(finding)
    assert finding in story.status
