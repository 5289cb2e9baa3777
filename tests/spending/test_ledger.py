"""No cost is dropped, whatever becomes of its attempt."""

import csv

from tests.rounds.story import Story
from tests.spending.stories import burst, finish, lane, team, wait_of


def logged(world):
    rows = world.cli("log", "--json").json["entries"]
    return [(row["action"], row["spend"]) for row in rows if row["attempt"]]


def exported(world):
    (row,) = csv.DictReader(world.cli("stats", "--by", "lane", "--csv").out.splitlines())
    return row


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
    story.pull.merge()
    story.settle()
    assert "$1, 1 run unpriced" in world.cli("stats").out
    assert "at least $1" in world.cli("stats", "--by", "lane").out
    assert exported(world)["unpriced_runs"] == "1"


def test_the_export_has_the_tables_tokens_and_its_count_of_unknowns(world):
    team(world, lane("actions"))
    with_tokens, silent = burst(world, 2)
    world.sessions(with_tokens)[0].end("failure", outcome="failed", tokens=1200)
    world.sessions(silent)[0].fail()
    world.reconcile()
    assert "1,200 tokens, 1 unknown" in world.cli("stats", "--by", "lane").out
    assert exported(world).items() >= {"tokens": "1200", "unknown_spend": "1"}.items()


def test_a_month_with_nothing_to_estimate_by_says_what_it_leaves_out(world):
    team(world, lane("actions", max_monthly_spend=50))
    finish(world, *burst(world, 1), None)
    assert "$0 of $50, with 1 run unpriced" in world.cli("status").out


def test_a_daily_limit_with_no_other_key_holds_in_a_burst(world):
    team(world, lane("actions", max_daily_spend=50))
    first, second, *_ = burst(world, 10)
    assert len(world.starts) == 1 and "whose cost is not known" in wait_of(world, second)[1]
    finish(world, first, 20)
    world.sweep()
    assert len(world.starts) == 3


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
