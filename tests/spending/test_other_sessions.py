"""A session that its issue's attempt does not follow is counted too, and once."""

import pytest

from tests.rounds.story import Story
from tests.spending.stories import burst, lane, team
from tests.spending.test_ledger import logged


def after_a_round(world):
    story = Story(world, deliver=False)
    story.first.charge(1)
    story.pull = story.first.deliver()
    story.fail()
    story.session.charge(2)
    story.revise()
    world.wait(hours=1)
    world.github.webhooks.outbox.clear()
    return story


def look(world, times=2):
    for _ in range(times):
        world.wait(minutes=1)
        world.reconcile()


def retry(world, issue, how=""):
    issue.comment(f"/agent retry {how}", by="maintainer")
    world.wait(minutes=1)
    world.sweep()


@pytest.mark.parametrize("found_by", ["its webhook", "the next start", "the merge"])
def test_the_first_run_is_run_again_after_a_round(world, found_by):
    story = after_a_round(world)
    story.first.run.start()
    story.first.charge(20)
    story.first.fail()
    if found_by != "its webhook":
        world.github.webhooks.outbox.clear()
    if found_by == "the merge":
        story.pull.merge()
    if found_by == "the next start":
        world.approved()
    world.serve(minutes=0.5)
    assert world.spent(story.issue) == 23
    look(world)
    assert logged(world)[:2] == [("start", 21), ("round", 2)]


@pytest.mark.parametrize("closed", [False, True])
def test_a_session_that_a_forced_retry_overtook_is_counted_at_its_end(world, closed):
    team(world, lane("copilot"))
    (issue,) = burst(world, 1)
    retry(world, issue, "--force")
    first, second = world.sessions(issue)
    second.charge(2)
    second.fail()
    if closed:
        issue.close()
    look(world)
    first.charge(20)
    first.fail()
    look(world)
    assert world.spent(issue) == 22 and logged(world) == [("start", 20), ("start", 2)]
    assert not any(entry.is_at_work for entry in world.record(issue).spend)


def test_a_session_that_outlives_its_issue_is_counted_at_its_end(world):
    team(world, lane("copilot"))
    (issue,) = burst(world, 1)
    issue.close()
    look(world)
    world.sessions(issue)[0].charge(20)
    world.sessions(issue)[0].fail()
    look(world)
    assert world.spent(issue) == 20


def test_a_session_that_wakes_after_a_retry_and_is_adopted_is_not_counted_twice(world):
    team(world, lane("cursor"))
    (issue,) = burst(world, 1)
    (session,) = world.sessions(issue)
    session.charge(2)
    session.fail()
    look(world, 1)
    world.cli("pause")
    retry(world, issue)
    session.message("Go on.")
    look(world)
    session.charge(5)
    session.fail()
    look(world)
    assert world.spent(issue) == 5 and sorted(logged(world)) == [("start", 2), ("start", 3)]


def test_a_duplicate_has_a_row_of_its_own(world):
    team(world, lane("actions"))
    (issue,) = burst(world, 1)
    (first,) = world.sessions(issue)
    duplicate = world.sandbox.agents["actions"].add_session(first.run.display_title, repo=issue.repo)
    burst(world, 1)
    look(world, 1)
    for session, cost in ((first, 1), (duplicate, 20)):
        session.charge(cost)
        session.fail()
    look(world)
    assert world.spent(issue) == 21 and ("start", 20) in logged(world)
