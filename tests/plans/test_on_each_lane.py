"""From `/agent plan` to work, on every lane that passes on what its agent says."""

import pytest

from tests.lanes.catalogue import LANES
from tests.plans.story import WAITING, Story
from tests.support.world import READY


def test_a_plan_of_one_step_starts_with_it_once_approved(on_each_lane):
    story = on_each_lane
    planner = story.planning("Look at the cursor.")
    assert planner.is_planning
    assert "Look at the cursor." in planner.text and "Closes #" not in planner.text

    planner.answer_with_plan("Page by key")
    story.settle()
    assert story.state == WAITING
    (shown,) = story.plan_comments
    assert story.mentions == [shown.body]
    assert "STEP 1: Page by key\nThe details of step 1.\nEND OF PLAN" in shown.body
    assert story.sessions == [planner]

    story.say("/agent approve")
    _, worker = story.sessions
    assert not worker.is_planning and "STEP 1: Page by key" in worker.text
    assert not planner.alive
    worker.deliver()
    story.settle()
    assert story.state[0] == "in_review"


def test_a_plan_of_several_steps_becomes_sub_issues_in_order(on_each_lane):
    story = on_each_lane
    planner = story.planned("Add the index", "Page by key", "Drop the offset")
    story.say("/agent approve")
    assert story.steps == ["Add the index", "Page by key", "Drop the offset"]
    assert "The details of step 2." in story.issue.sub_issues[1].body
    assert story.sessions == [planner]


def test_a_reply_corrects_the_plan_and_only_the_new_one_is_approved(on_each_lane):
    story = on_each_lane
    story.planned("Rewrite it all")
    story.say("/agent reply Keep the format.")
    _, again = story.sessions
    assert again.is_planning
    assert "STEP 1: Rewrite it all" in again.text and again.text.count("Keep the format.") == 1

    again.answer_with_plan("Mend the loop")
    story.settle()
    story.say("/agent approve")
    assert "Mend the loop" in story.session.text and "Rewrite it all" not in story.session.text


def test_a_finding_is_told_once_and_cannot_be_approved(on_each_lane):
    story = on_each_lane
    story.answered("FINDING: This is already fixed, by commit abc123.")
    assert story.state == ("needs_attention", "finding")
    assert "already fixed, by commit abc123" in story.status
    assert len(story.mentions) == 1
    story.say("/agent approve")
    assert story.last_answer.startswith("No plan is waiting")
    assert len(story.sessions) == 1


def test_a_question_is_answered_and_the_agent_still_only_plans(on_each_lane):
    story = on_each_lane
    story.planning().answer("QUESTION: Which export?")
    story.settle()
    assert story.state == ("needs_attention", "awaiting_reply")
    story.say("/agent reply The CSV one.")
    assert story.session.is_planning
    assert "Which export?" in story.session.text and "The CSV one." in story.session.text


def test_an_answer_that_is_no_plan_starts_nothing(on_each_lane):
    story = on_each_lane
    story.answered("PLAN: Two things.\nSTEP 1: One\nDo it.\nSTEP 2: Tw")
    assert story.state == ("needs_attention", "plan_unreadable")
    assert "may have been cut short" in story.mentions[0]
    story.say("/agent approve")
    assert (len(story.sessions), story.steps) == (1, [])


def test_a_long_plan_is_shown_whole(on_each_lane):
    story = on_each_lane
    lines = [f"Line {number} says what to do, and THREAD 12: is no answer to a review." for number in range(400)]
    story.answered("\n".join(["STEP 1: Much", "THREAD 12: nor this", *lines, "END OF PLAN"]))
    assert "\n".join(["THREAD 12: nor this", *lines]) in story.plan_comments[0].body


def test_a_failed_planning_is_planned_again_by_a_retry(on_each_lane):
    story = on_each_lane
    story.planning().fail()
    story.settle()
    assert story.state == ("needs_attention", "session_failed")
    story.say("/agent retry")
    assert [each.is_planning for each in story.sessions] == [True, True]


@pytest.mark.parametrize("provider", ["actions", "cursor", "devin"])
def test_a_lane_that_requires_approval_plans_first_and_only_once(world, provider):
    story = Story(world, provider, require_plan_approval=True)
    story.issue.label(READY, by="maintainer")
    story.settle()
    assert story.session.is_planning
    story.session.answer_with_plan("Page by key")
    story.settle()
    story.say("/agent approve")
    story.session.fail()
    story.settle()
    story.say("/agent retry")
    assert [each.is_planning for each in story.sessions] == [True, False, False]
    assert "Page by key" in story.session.text


def test_jules_keeps_its_own_plan_approval(world):
    story = Story(world, "jules", require_plan_approval=True)
    story.say("/agent start")
    assert not story.session.is_planning and story.session.given["requirePlanApproval"]


@pytest.mark.parametrize("provider", ["cursor", "jules"])
def test_a_provider_that_can_be_asked_opens_no_pull_request(on_each_lane):
    assert on_each_lane.planning().deliver() is None


@pytest.mark.parametrize("provider", ["actions", "devin"])
def test_a_pull_request_that_appears_anyway_goes_to_a_person_and_gets_no_round(on_each_lane):
    story = on_each_lane
    pull = story.planning().deliver()
    story.settle()
    assert story.state == ("needs_attention", "unasked_pull_request")
    assert "Nobody approved that work" in story.mentions[0]
    story.say("/agent revise Go on.")
    assert "Close its pull request first" in story.last_answer
    assert len(story.sessions) == 1 and not story.session.rounds

    pull.close()
    story.say("/agent plan")
    assert [each.is_planning for each in story.sessions] == [True, True]


@pytest.mark.parametrize("provider", ["devin", "jules"])
def test_a_session_that_stays_open_after_its_plan_is_no_duplicate(on_each_lane):
    story = on_each_lane
    story.planning().ask("STEP 1: Page by key\nEND OF PLAN\nShall I?")
    story.settle()
    assert story.state == WAITING and len(story.mentions) == 1
    story.say("/agent approve")
    story.settle()
    assert story.state[0] == "running" and len(story.sessions) == 2


def test_a_workflow_is_sent_no_input_but_the_four_documented_ones(story):
    assert set(story.planning().run.inputs) == {"marker", "issue_number", "branch", "prompt"}


def test_a_workflow_of_the_users_own_may_call_a_plan_declined(story):
    story.planning().decline("STEP 1: Page by key\nEND OF PLAN")
    story.settle()
    assert story.state == WAITING


def test_a_lane_that_cannot_plan_is_passed_over(world):
    story = Story(world, "copilot")
    world.configure(lanes=[LANES["copilot"], LANES["cursor"]])
    assert story.planning().provider == "cursor"


def test_a_plan_that_waits_for_the_only_lane_that_can_give_one_says_so(world):
    story = Story(world, "copilot")
    world.configure(lanes=[LANES["copilot"], LANES["cursor"] | {"max_concurrent_tasks": 0}])
    story.say("/agent plan")
    assert world.cli("explain", f"acme/app#{story.issue.number}", "--json").json["reason"] == "lane_full"
    assert "lane_full" in world.cli("status").out


def test_with_no_other_lane_it_is_named(world):
    story = Story(world, "copilot")
    story.say("/agent plan")
    assert story.state == ("needs_attention", "cannot_plan")
    assert "Lane copilot cannot give a plan" in story.mentions[0]
    assert story.sessions == []
    story.say("/agent start")
    assert not story.session.is_planning
