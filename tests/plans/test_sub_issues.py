"""An approved plan of several steps: each is made once, in order, and only while the approval stands."""

import pytest

from agent_dispatch.controller import plan_steps
from agent_dispatch.core.plan import making
from tests.plans import parents
from tests.plans.story import WAITING, Story

STEPS = ["One", "Two", "Three"]


class Killed(BaseException):
    pass


def fail_creates(world, **how):
    return world.sandbox.fail("github", "POST", "/graphql", writes=True, **how)


def a_while_later(story, minutes=3):
    story.world.wait(minutes=minutes)
    story.settle()


@pytest.mark.parametrize("how", [{"drop": True, "after_effect": True}, {"drop": True}, {"status": 502}])
def test_a_lost_request_or_reply_makes_none_twice(world_on_each_store, how):
    story = Story(world_on_each_store, "actions")
    story.planned(*STEPS)
    fail_creates(story.world, **how)
    story.say("/agent approve")
    assert story.state == ("waiting", "making_steps") and len(story.steps) <= 1
    a_while_later(story)
    assert story.steps == STEPS and len(story.world.repo.issues) == 4


@pytest.mark.parametrize("made", [1, 2, 3])
def test_a_worker_that_dies_before_it_has_noted_one_makes_none_twice(story, world, monkeypatch, made):
    story.planned(*STEPS)
    note = making.made

    def die(record, **what):
        if len(story.steps) == made:
            raise Killed
        return note(record, **what)

    with monkeypatch.context() as patched, pytest.raises(Killed):
        patched.setattr(making, "made", die)
        story.say("/agent approve")
    world.restart()
    a_while_later(story, minutes=15)
    assert story.steps == STEPS
    assert world.record(story.issue).next_start.planned_steps == tuple(x.number for x in story.issue.sub_issues)


def test_a_worker_that_stalls_leaves_the_rest_to_the_next(story, world, monkeypatch):
    story.planned(*STEPS)
    make = plan_steps.make

    def stall(*arguments):
        monkeypatch.undo()
        a_while_later(story, minutes=15)
        assert story.steps == STEPS
        world.forget_calls()
        make(*arguments)
        assert world.calls("github") == []

    monkeypatch.setattr(plan_steps, "make", stall)
    story.say("/agent approve")
    assert story.steps == STEPS


def test_a_worker_that_freezes_between_its_look_and_its_request_is_not_overtaken(story, world):
    story.planned(*STEPS)
    frozen = []

    @world.sandbox.around
    def freeze_once(call):
        if call.writes and call.path == "/graphql" and not frozen:
            frozen.append(call)
            a_while_later(story, minutes=10)
        yield

    story.say("/agent approve")
    a_while_later(story)
    assert frozen and story.steps == STEPS


def test_a_second_approval_makes_nothing_more(story):
    story.planned(*STEPS)
    story.issue.comment("/agent approve")
    story.say("/agent approve", by="owner")
    assert story.steps == STEPS


def test_a_refusal_is_told_and_a_new_approval_goes_on(story, world):
    story.planned(*STEPS)
    fail_creates(world, status=403, json={"message": "Resource not accessible by integration"})
    story.say("/agent approve")
    a_while_later(story)
    assert story.state == ("waiting", "steps_not_made") and story.steps == []
    assert "Only 0 of the plan's 3 sub-issues" in story.mentions[-1]
    story.say("/agent approve")
    assert story.steps == STEPS


@pytest.mark.parametrize(
    "stop",
    [
        lambda issue: issue.comment("/agent cancel"),
        lambda issue: issue.label("do-not-automate", by="maintainer"),
        lambda issue: issue.edit(body="Something else."),
        lambda issue: issue.close(),
    ],
    ids=["cancel", "veto", "edit", "close"],
)
def test_no_more_are_made_once_the_approval_is_gone(story, world, stop):
    story.planned(*STEPS)
    fail_creates(world, drop=True, after_effect=True)
    story.say("/agent approve")
    stop(story.issue)
    a_while_later(story)
    assert story.steps == ["One"] and world.starts == [story.issue.number]


def test_a_hundred_steps_are_made_and_one_more_is_refused(story):
    titles = [f"Part {number}" for number in range(101)]
    story.planning().answer_with_plan(*titles)
    story.settle()
    assert story.state == ("needs_attention", "plan_unreadable") and "more than 100 steps" in story.mentions[0]
    story.say("/agent reply Fewer.")
    story.session.answer_with_plan(*titles[:100])
    story.settle()
    assert story.state == WAITING
    story.say("/agent approve")
    assert story.steps == titles[:100]


def test_the_issue_itself_does_not_start_when_its_sub_issues_are_taken_away(story, world):
    story.planned("One", "Two")
    world.cli("pause")
    story.say("/agent approve")
    for step in list(story.issue.sub_issues):
        story.issue.remove_sub_issue(step)
    world.cli("resume")
    story.say("/agent status")
    assert world.starts == [story.issue.number] and story.steps == []


def test_the_steps_run_in_order_on_that_one_approval_and_are_not_planned_again(world):
    story = Story(world, "actions", require_plan_approval=True)
    story.planned("One", "Two")
    story.say("/agent approve")
    steps = story.issue.sub_issues
    parents.poll(world)
    assert parents.started(world, steps) == [1]
    (first,) = world.sessions(steps[0])
    assert not first.is_planning
    assert all(text in first.text for text in ("details of step 1", "This is the approach", "Large exports are short"))
    parents.merge(world, steps[0])
    assert parents.started(world, steps) == [1, 2]
    parents.merge(world, steps[1])
    assert story.state == ("waiting", "steps_done") and len(story.sessions) == 1


def test_with_webhooks_the_first_step_starts_within_two_minutes(story, world):
    story.planned(*STEPS)
    story.issue.comment("/agent approve")
    world.serve(minutes=2, step_seconds=10)
    assert parents.started(world, story.issue.sub_issues) == [1]


def test_a_parent_is_not_planned_and_its_steps_are_not_approved_by_asking(story, world):
    step = story.issue.open_sub_issue("Fix typo in README.md", "It says 'pakage'.")
    story.say("/agent plan")
    assert "it has sub-issues" in story.last_answer
    parents.poll(world, 2)
    assert story.sessions == world.sessions(step) == []


def test_sub_issues_that_were_added_meanwhile_are_not_approved_with_a_plan(story, world):
    story.planned("One", "Two")
    story.issue.open_sub_issue("Fix typo in README.md", "It says 'pakage'.")
    story.say("/agent approve")
    assert "sub-issues that are not in the plan" in story.last_answer
    parents.poll(world, 2)
    assert len(story.steps) == 1 and world.starts == [story.issue.number]


def test_approving_again_after_a_cancel_says_how_to_go_on(story, world):
    story.planned(*STEPS)
    story.say("/agent approve")
    story.say("/agent cancel")
    story.say("/agent approve")
    assert story.last_answer.startswith("No plan is waiting") and "`/agent start`" in story.last_answer
    story.say("/agent start")
    assert (story.last_answer, story.steps) == ("It is approved.", STEPS)
