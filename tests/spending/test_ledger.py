"""No cost is dropped, whatever becomes of its attempt."""

from tests.rounds.story import Story
from tests.spending.stories import burst, lane, team, wait_of


def logged(world):
    rows = world.cli("log", "--json").json["entries"]
    return [(row["action"], row["spend"]) for row in rows if row["attempt"]]


def test_a_retry_that_arrives_before_the_runs_end_is_recorded_loses_no_cost(world):
    team(world, lane("actions", max_monthly_spend=50, max_consecutive_failures=None), max_consecutive_failures=None)
    (issue,) = burst(world, 1)
    for _ in range(4):
        if (session := world.sessions(issue)[-1]).alive:
            session.charge(20)
            session.fail()
        issue.comment("/agent retry", by="maintainer")
        world.wait(minutes=1)
        world.sweep()
        world.wait(minutes=1)
    assert len(world.sessions(issue)) == 3 and wait_of(world, issue)[0] == "monthly_spend_limit"
    assert world.spent(issue) == 60 and logged(world) == [("start", 20)] * 3
    assert world.cli("stats", "--json").json["total"]["spend"] == [{"unit": "USD", "amount": 60, "attempts": 3}]


def test_a_round_with_no_reported_cost_is_said_to_be_left_out(world):
    story = Story(world, deliver=False)
    story.first.charge(1)
    story.pull = story.first.deliver()
    story.fail()
    story.revise()
    assert "- Cost: At least $1, with one run unpriced" in story.comment


def test_each_round_has_its_row_when_its_attempt_no_longer_lists_it(world, monkeypatch):
    monkeypatch.setattr("agent_dispatch.core.pull_request.on_round._ROUNDS_KEPT", 1)
    story = Story(world, deliver=False)
    story.first.charge(1)
    story.pull = story.first.deliver()
    story.fail()
    for cost, conclusion in ((2, "failure"), (4, "failure"), (8, "success")):
        story.session.charge(cost)
        story.revise(conclusion)
    assert logged(world) == [("start", 1), ("round", 2), ("round", 4), ("round", 8)]
    assert "- Cost: $15" in story.comment
