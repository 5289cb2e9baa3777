"""Two dispatchers with separate stores never both spend on one repository."""

import copy

import pytest

from agent_dispatch.core.claim.rules import LABEL
from tests.rounds.story import Story
from tests.support.world import reasons


def another(world, store="other.db"):
    """A second dispatcher, on the same GitHub and the same clock."""
    other = copy.copy(world)
    other.env = world.env | {"AGENT_DISPATCH_STORE": f"sqlite:///{world.folder}/{store}"}
    other.restart()
    return other


def poll(*dispatchers, minutes):
    for _ in range(minutes // 2):
        for each in dispatchers:
            each.sweep()
            each.reconcile()
        dispatchers[0].wait(minutes=2)


def problems(world):
    return [each["reason"] for each in world.cli("status", "--json").json["problems"]]


@pytest.mark.parametrize("newer_is_quicker", [False, True])
def test_one_command_starts_one_run_and_the_newer_says_why(world, newer_is_quicker):
    story, newer = Story(world), another(world)
    newer.sweep()
    world.wait(seconds=5)
    story.issue.comment("/agent revise Use the helper.", by="maintainer")
    poll(*((newer, world) if newer_is_quicker else (world, newer)), minutes=14)
    assert len(story.rounds) == 1
    assert (problems(world), problems(newer)) == ([], ["other_dispatcher"])
    assert "this one has stood down" in newer.cli("status").out

    issue = world.approved()
    world.forget_calls()
    assert "other_dispatcher" in reasons(newer.sweep()) and world.writes == []
    world.sweep()
    assert len(world.sessions(issue)) == 1


def test_an_idle_dispatcher_answers_on_the_webhook_of_the_question(world):
    Story(world)
    world.github.webhooks.outbox.clear()
    world.serve(minutes=0.1)
    newer = another(world)
    newer.sweep()
    assert "asks to take over" in world.repo.labels[LABEL].description
    world.serve(minutes=0.2)
    assert "asks to take over" not in world.repo.labels[LABEL].description


def test_one_that_is_not_answered_takes_over_and_the_old_one_stands_down_if_it_returns(world):
    world.started()
    newer, issue = another(world), world.approved()
    poll(newer, minutes=10)
    assert world.sessions(issue) == []
    newer.sweep()
    assert len(world.sessions(issue)) == 1 and problems(newer) == []
    later = world.approved()
    assert "other_dispatcher" in reasons(world.sweep()) and world.sessions(later) == []


def test_deleting_the_label_hands_over_without_the_commands_of_the_others_time(world):
    story, newer = Story(world), another(world)
    poll(newer, world, minutes=4)
    story.command("/agent revise Use the helper.")
    story.revise()
    del world.repo.labels[LABEL]
    issue = world.approved()
    poll(newer, minutes=6)
    assert len(world.sessions(issue)) == 1 and len(story.rounds) == 1 and problems(newer) == []


def test_a_store_that_is_lost_where_it_stood_waits_for_nobody(world):
    world.started()
    for file in world.folder.glob("store.db*"):
        file.unlink()
    world.restart()
    issue = world.approved()
    world.sweep()
    assert len(world.sessions(issue)) == 1


def test_a_moved_store_takes_over_at_once_from_the_one_that_it_was_copied_from(world):
    world.started()
    assert world.cli("backup", f"sqlite:///{world.folder}/moved.db").code == 0
    moved, issue = another(world, "moved.db"), world.approved()
    moved.sweep()
    assert len(world.sessions(issue)) == 1
    later = world.approved()
    assert "other_dispatcher" in reasons(world.sweep()) and world.sessions(later) == []
