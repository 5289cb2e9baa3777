"""Whose commit ends the rounds, and what becomes of a flaky check."""

import pytest

from tests.rounds.story import Story

PERSON = "A person has pushed to its branch."
NOT_A_PERSONS = {
    "update branch": lambda pull: pull.update_branch(),
    "formatter": lambda pull: pull.push(by="autofix-ci[bot]"),
    "both": lambda pull: (pull.push(by="autofix-ci[bot]"), pull.update_branch()),
}


@pytest.mark.parametrize("push", NOT_A_PERSONS)
def test_rounds_go_on_after_a_base_merge_or_a_bots_commit(on_each_lane, push):
    story = on_each_lane
    NOT_A_PERSONS[push](story.pull)
    story.fail()
    assert len(story.rounds) == 1 and PERSON not in story.comment


@pytest.mark.parametrize("push", NOT_A_PERSONS)
def test_neither_hides_a_persons_commit_before_it(story, push):
    story.pull.push()
    NOT_A_PERSONS[push](story.pull)
    story.fail()
    assert not story.rounds and PERSON in story.comment


@pytest.mark.parametrize("seconds", [0, 45])
@pytest.mark.parametrize(("by", "rounds"), [("maintainer", 1), ("autofix-ci[bot]", 2)])
def test_a_round_has_pushed_though_another_pushes_just_after(on_each_lane, seconds, by, rounds):
    story = on_each_lane
    story.fail()
    story.session.revise()
    story.world.wait(seconds=seconds)
    story.pull.push(by=by)
    story.fail()
    assert "Round 1, for failed checks: pushed a commit" in story.comment
    assert len(story.rounds) == rounds


def test_a_base_merge_that_keeps_a_rounds_work_out_ends_nothing(story):
    story.fail()
    story.pull.update_branch()
    story.session.revise()
    story.fail()
    assert "not pushed, because the branch moved" in story.comment and len(story.rounds) == 2


def test_a_base_merge_is_not_taken_for_the_work_of_a_round(world):
    story = Story(world, "cursor")
    story.fail()
    story.pull.update_branch()
    story.session.finish()
    story.settle()
    assert "Round 1, for failed checks: changed nothing" in story.comment and PERSON not in story.comment


def reruns(story):
    return story.world.calls("github", "POST", "/rerun-failed-jobs")


def after_a_round_that_changed_nothing(story):
    story.fail()
    story.session.finish()
    story.settle()
    return story.pull.commits[-1].checks[-1]


def test_a_flake_passes_when_it_is_run_again_and_later_causes_get_their_rounds(on_each_lane):
    story = on_each_lane
    again = after_a_round_that_changed_nothing(story)
    assert story.reason == "checks_running" and not story.mentions
    again.complete("success")
    story.settle()
    assert story.reason == "ready_for_review"
    story.pull.conflicts = True
    story.settle()
    assert len(story.rounds) == 2 and len(reruns(story)) == 1


def test_a_check_that_fails_again_goes_to_a_person(story):
    after_a_round_that_changed_nothing(story).complete("failure")
    story.settle(minutes=10)
    assert (len(story.rounds), len(reruns(story))) == (1, 1)
    assert ["Round 1 changed nothing." in mention for mention in story.mentions] == [True]


@pytest.mark.parametrize("status", [403, 500])
def test_a_rerun_that_github_refuses_is_not_asked_for_again(story, status):
    story.world.sandbox.fail("github", "POST", "/rerun-failed-jobs", status=status)
    after_a_round_that_changed_nothing(story)
    story.settle(minutes=10)
    assert story.reason == "checks_failing" and len(reruns(story)) == len(story.mentions) == 1


def test_only_a_run_that_began_and_failed_is_run_again(story):
    story.pull.check("deploy", "action_required", workflow="held.yml")
    story.pull.check("coverage", "failure", app="codecov")
    run = after_a_round_that_changed_nothing(story).suite.run
    assert [call.path.split("/")[-2] for call in reruns(story)] == [str(run.id)]


def test_a_failure_is_told_when_the_agent_has_pushed_on_top_of_a_persons_commit(world):
    story = Story(world, "cursor")
    story.fail()
    story.pull.push(by="maintainer")
    story.session.revise()
    story.fail()
    assert len(story.rounds) == 1 and PERSON in story.comment
    assert "These checks fail" in story.mentions[-1]
