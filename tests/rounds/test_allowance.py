"""New starts cannot use up the allowance for rounds, and a round that waits says so."""

from datetime import timedelta

import pytest

from agent_dispatch.core.reasons import clock_time
from tests.lanes.catalogue import LANES
from tests.rounds.story import Story

DAY = timedelta(hours=24)
#: The second counts from the entries themselves, and not by a query.
COUNTED = pytest.mark.parametrize("more", [{}, {"max_daily_spend": 1000, "max_task_spend": 1}])


def test_the_default_policy_sends_rounds_after_the_days_last_start(world):
    world.configure(base="dispatch", max_in_flight=9)
    issues = []
    for number in range(5):
        issue, session = world.started(f"Fix typo {number} in README")
        issues.append((issue, session.deliver()))
        world.reconcile()
    sixth = world.approved("Fix typo in LICENSE")
    for issue, pull in issues[:4]:
        pull.check()
        world.serve(minutes=3, step_seconds=20)
        world.sessions(issue)[-1].revise()
    assert [len(world.sessions(issue)) for issue, _ in issues] == [2, 2, 2, 2, 1] and not world.sessions(sixth)


@COUNTED
@pytest.mark.parametrize("provider", LANES)
def test_rounds_have_their_own_allowance_and_one_that_waits_says_until_when(world, provider, more):
    more = more if provider == "actions" else {}
    limits = {"max_daily_tasks": 2, "max_daily_rounds": 1, "follow_up": {}}
    story = Story(world, provider, limits | more)
    story.fail()
    sent_at = world.record(story.issue).attempt.follow_up.last.began_at
    story.revise("failure")
    assert len(story.rounds) == 1 and "You need do nothing" not in story.comment
    assert f"1 of 1 rounds in 24 hours. It waits until {clock_time(sent_at + DAY)}." in story.comment
    world.started("Fix typo in LICENSE")
    story.settle(minutes=24 * 60)
    assert len(story.rounds) == 2 and "waits until" not in story.comment


@COUNTED
def test_without_it_rounds_count_as_starts(world, more):
    story = Story(world, "actions", {"max_daily_tasks": 1} | more)
    story.fail()
    assert not story.rounds and "1 of 1 starts in 24 hours. It waits until " in story.comment


def test_a_repositorys_starts_leave_it_its_rounds(world):
    story = Story(world, "actions", {"max_daily_rounds": 10}, max_daily_tasks=1)
    story.fail()
    story.revise("failure")
    assert len(story.rounds) == 1 and "acme/app has made 1 of 1 rounds in 24 hours. It waits until" in story.comment


def test_a_round_that_goes_on_waiting_costs_no_more_writes(story):
    story.world.cli("pause")
    story.fail()
    assert "A round is due, but waits." in story.comment and "paused" in story.comment
    story.world.forget_calls()
    story.settle(minutes=30)
    assert not story.world.calls("github", "PATCH")
