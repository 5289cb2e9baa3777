"""Limits on starts and spend, for lanes and for repositories."""

import json
from unittest import mock

import pytest

from agent_dispatch.controller.capacity import lane_usage
from agent_dispatch.controller.spending import repository_gate, unit_of
from agent_dispatch.core.admission import plan
from agent_dispatch.core.policy.dispatch import LanePolicy, Policy
from agent_dispatch.store.tables import REPOSITORIES, TURNS
from tests.benchmarks.meter import MeteredStore
from tests.lanes.catalogue import LANES
from tests.rounds.story import Story
from tests.spending.stories import burst, finish, lane, next_month, spend, team, wait_of
from tests.support import jules

CAPS = {
    "spend_limit": ({"max_daily_spend": 40}, {}),
    "monthly_spend_limit": ({"max_monthly_spend": 40}, {}),
    "repository_spend_limit": ({}, {"max_monthly_spend": {"usd": 40}}),
}
MONTHLY = list(CAPS)[1:]


def capped(world, reason, provider="cursor", **keys):
    on_lane, app = CAPS[reason]
    return team(world, lane(provider, **on_lane, **keys), app=app)


@pytest.mark.parametrize("reason", CAPS)
def test_a_burst_stops_at_the_cap_and_goes_on_when_work_ends_cheaply(world_on_each_store, reason):
    world = world_on_each_store
    capped(world, reason, max_task_spend=10)
    issues = burst(world, 6)
    assert world.starts == [1, 2, 3, 4]
    found, message = wait_of(world, issues[4])
    assert found == reason
    assert "work with no final cost counts as $40 more, and its limit is $40." in message

    finish(world, issues[0], 10)
    world.sweep()
    assert len(world.starts) == 4
    finish(world, issues[1], 2.5)
    world.sweep()
    assert world.starts == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("reason", CAPS)
def test_the_reserving_transaction_holds_the_cap_by_itself(world, reason):
    capped(world, reason, max_task_spend=10)
    with mock.patch.object(plan, "lane_gate", return_value=()):
        burst(world, 6)
    assert world.starts == [1, 2, 3, 4]


@pytest.mark.parametrize("reason", MONTHLY)
def test_with_no_estimate_one_task_runs_and_its_figure_becomes_the_usual_cost(world_on_each_store, reason):
    world = world_on_each_store
    capped(world, reason)
    issues = burst(world, 6)
    assert world.starts == [1]
    assert "1 task(s) whose cost is not known" in wait_of(world, issues[1])[1]
    finish(world, issues[0], 10)
    world.sweep()
    assert world.starts == [1, 2, 3, 4]


def test_the_usual_cost_follows_the_latest_figures(world):
    team(world, lane())
    for cost in (500, *[1] * 5, *[3] * 5):
        spend(world, cost)
    world.configure(lanes=[lane(max_monthly_spend=526)])
    burst(world, 5)
    assert len(world.starts) == 11 + 3


def test_a_session_counts_as_what_it_has_reported_once_that_passes_the_estimate(world):
    team(world, lane("devin", max_monthly_spend=20, max_task_spend=5))
    first, second = burst(world, 2)
    world.sessions(first)[0].charge(16)
    world.sessions(second)[0].charge(1)
    world.reconcile()
    (third,) = burst(world, 1)
    said = "Lane devin has spent 17 ACUs this month, work with no final cost counts as 4 ACUs more, and its limit is 20"
    assert said in wait_of(world, third)[1]


@pytest.mark.parametrize("reason", MONTHLY)
def test_an_attempt_that_ends_with_no_figure_counts_as_the_estimate_all_month(world_on_each_store, reason):
    world = world_on_each_store
    capped(world, reason, "actions", max_task_spend=20)
    for _ in range(2):
        spend(world, None)
    world.wait(days=5)
    (third,) = burst(world, 1)
    assert wait_of(world, third)[0] == reason
    next_month(world)
    world.sweep()
    assert world.starts[-1] == third.number


@pytest.mark.parametrize("reason", MONTHLY)
def test_spend_counts_in_the_month_in_which_it_was_incurred(world_on_each_store, reason):
    world = world_on_each_store
    on_lane = {"max_monthly_spend": 40} if reason == MONTHLY[0] else {}
    app = {} if on_lane else {"max_monthly_spend": {"ACUs": 40}}
    team(world, lane("devin", max_task_spend=5, **on_lane), app=app)
    next_month(world, hours=-1)
    (issue,) = burst(world, 1)
    world.sessions(issue)[0].charge(45)
    world.reconcile()
    (second,) = burst(world, 1)
    assert wait_of(world, second)[0] == reason

    world.wait(hours=2)
    finish(world, issue, 52)
    found = world.cli("status", "--json").json
    month = found["lanes"][0]["month"] if on_lane else found["repositories"][0]["month"][0]
    assert month == {"used": 7, "limit": 40, "unit": "ACUs", "expected": 0, "unpriced": 0}
    world.sweep()
    assert world.starts[-1] == second.number


def test_a_repository_that_has_spent_its_budget_holds_up_no_other(world):
    docs = team(world, lane(max_task_spend=10, max_concurrent_tasks=1), app={"max_monthly_spend": {"USD": 40}})
    spend(world, 200)
    (held,) = burst(world, 1)
    assert "acme/app has spent $200 this month, and its limit is $40." in wait_of(world, held)[1]
    assert list(TURNS.scan(world.store)) == []
    (urgent,) = burst(world, 1, docs)
    assert world.sessions(urgent) and not world.sessions(held)
    assert "$200 of $40" in world.cli("status").out


def test_a_limit_in_one_unit_leaves_the_other_lanes_open_and_outlasts_a_lane(world):
    team(world, lane(), lane("devin"), app={"max_monthly_spend": {"USD": 40}})
    spend(world, 40)
    world.configure(lanes=[lane("actions"), lane("devin")])
    (issue,) = burst(world, 1)
    assert world.record(issue).attempt.lane.name == "devin"


def test_two_lanes_on_one_account_have_a_month_each_and_a_new_name_changes_nothing(world_on_each_store):
    world, keys = world_on_each_store, {"max_monthly_spend": 20, "max_task_spend": 10}
    team(world, lane(name="a", **keys), lane(name="b", **keys))
    spend(world, 20)
    assert world.record(spend(world, 5)).attempt.lane.name == "b"
    assert [each["month"]["used"] for each in world.cli("status", "--json").json["lanes"]] == [20, 5]
    world.configure(lanes=[lane(name="c", **keys)])
    assert "Lane c has spent $25 this month" in wait_of(world, burst(world, 1)[0])[1]


def test_each_repository_has_its_own_daily_starts_on_all_lanes(world_on_each_store):
    world = world_on_each_store
    docs = team(world, lane(max_concurrent_tasks=1), lane("devin"), max_daily_tasks=2)
    issues = burst(world, 3)
    assert wait_of(world, issues[2])[0] == "repository_daily_limit"
    assert "acme/app has made 2 of 2 starts in 24 hours." in wait_of(world, issues[2])[1]
    burst(world, 3, docs)
    assert len(world.starts) == 4
    world.wait(days=1)
    world.sweep()
    assert world.sessions(issues[2])


def test_work_that_ends_cheaply_starts_the_next_without_waiting_for_the_schedule(world):
    capped(world, "repository_spend_limit", max_task_spend=40)
    first, second = burst(world, 2)
    world.serve(minutes=1)
    world.sessions(first)[0].charge(1)
    world.sessions(first)[0].deliver()
    world.serve(minutes=2)
    assert world.sessions(second)


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"max_daily_tasks": 2}, "repository_daily_limit"),
        ({"max_monthly_spend": {"USD": 8}}, "repository_spend_limit"),
        ({"lane": {"max_monthly_spend": 8}}, "monthly_spend_limit"),
    ],
)
def test_rounds_count_and_wait(world, keys, reason):
    """Neither the first run nor the round reports a figure, so each counts as $4."""
    story = Story(world, **keys | {"lane": keys.get("lane", {}) | {"max_task_spend": 4}})
    story.fail()
    assert len(story.rounds) == 1
    assert wait_of(world, burst(world, 1)[0])[0] == reason
    story.revise("failure")
    assert len(story.rounds) == 1
    assert REPOSITORIES.get(world.store, world.repo.id).admission.waits["rounds"].reason == reason
    next_month(world, days=1)
    story.settle()
    assert len(story.rounds) == 2


@pytest.mark.parametrize("reason", CAPS)
def test_a_session_with_no_figure_keeps_its_estimate_when_a_round_reports_one(world, reason):
    on_lane, keys = CAPS[reason]
    story = Story(world, lane=on_lane | {"max_task_spend": 30}, **keys)
    story.fail()
    story.session.charge(10)
    story.revise()
    assert world.spent(story.issue) == 10
    assert wait_of(world, burst(world, 1)[0])[0] == reason


def test_a_repository_uses_only_its_allowed_lanes(world):
    docs = team(world, lane(), lane("devin", tiers=["T1", "T2"]), app={"allowed_lanes": ["Devin"]})
    simple, pinned = world.approved(), world.approved()
    hard = world.approved("Redesign the OAuth login", "Rework authentication and migrate the database schema.")
    pinned.label("lane:cursor", by="maintainer")
    (other,) = burst(world, 1, docs)
    world.sweep()
    assert [world.record(x).attempt.lane.name for x in (simple, hard, other)] == ["devin", "devin", "cursor"]
    refusal = "This repository may not use lane cursor. Its `allowed_lanes` are Devin."
    assert wait_of(world, pinned) == ("lane_not_allowed", f"{refusal} Remove the label `lane:cursor`.")

    simple.comment("/agent retry cursor", by="maintainer")
    world.sweep(simple)
    assert refusal in world.status_comment(simple)
    assert world.state(simple)[0] == "running"


def test_doctor_does_not_ask_that_a_lane_be_connected_where_it_is_not_allowed(world):
    team(world, lane(), lane("actions"), app={"allowed_lanes": ["cursor"]})
    found = world.cli("doctor", "--json").json["findings"]
    checked = {(each["repository"], each["lane"]) for each in found if each["repository"] and each["lane"]}
    assert checked == {("acme/app", "cursor"), ("acme/docs", "cursor"), ("acme/docs", "actions")}


def test_a_round_waits_once_its_lane_is_no_longer_allowed(world):
    story = Story(world)
    world.configure(lanes=[LANES["actions"], LANES["cursor"]], allowed_lanes=["cursor"])
    story.fail()
    assert story.rounds == []
    assert REPOSITORIES.get(world.store, world.repo.id).admission.waits["rounds"].reason == "lane_not_allowed"


def reads_of_the_gates(world):
    store, policy, now = MeteredStore(world.store), world.runtime.policies.for_repository("acme/app"), world.clock.now()
    repository = REPOSITORIES.get(world.store, world.repo.id)
    assert repository_gate(store, repository, policy, policy.lanes[0], now) is None
    lane_usage(store, policy.lanes[0], policy.lanes, now)
    return store.tally["reads", "spend"]


def test_the_gates_read_no_history_without_a_budget_and_no_more_for_a_busy_month(world):
    team(world, lane())
    for _ in range(10):
        spend(world, 1)
    assert reads_of_the_gates(world) == 0
    world.configure(lanes=[lane(max_monthly_spend=900)], max_monthly_spend={"USD": 900}, max_daily_tasks=90)
    few = reads_of_the_gates(world)
    for _ in range(10):
        spend(world, 1)
    assert reads_of_the_gates(world) == few == 19


@jules.on_its_lane
@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"max_monthly_spend": 200}, 'name the unit, as in {"USD": 200}'),
        ({"max_monthly_spend": {"EUR": 200}}, "'USD', 'AI credits' or 'ACUs'"),
        ({"max_monthly_spend": {"ACUs": 200}}, "is in ACUs, in which no lane reports its cost. Use USD."),
        ({"max_monthly_spend": {"USD": -1}}, "greater than or equal to 0"),
        ({"max_monthly_spend": {"USD": True}}, "write a number"),
        ({"allowed_lanes": []}, "at least 1 item"),
        ({"repositories": {"acme/app": {"allowed_lanes": ["devin"]}}}, '"devin", which is no lane'),
        ({"lanes": [lane("jules", max_monthly_spend=5)]}, '"max_monthly_spend", which Jules does not support'),
        ({"lanes": [lane(), lane("devin", tiers=["T4"])], "allowed_lanes": ["devin"]}, "No lane in allowed_lanes"),
    ],
)
def test_a_budget_that_could_not_work_is_refused(world, keys, said):
    (world.folder / "policy.json").write_text(json.dumps(world.policy | {"lanes": [lane()]} | keys))
    result = world.cli("check")
    assert result.code == 2 and said in " ".join((result.out + result.err).split())


def test_a_repository_can_be_limited_in_every_providers_unit(world):
    units = {unit: 1 for keys in LANES.values() if (unit := unit_of(LanePolicy(**keys)))}
    assert Policy.model_validate(world.policy | {"max_monthly_spend": units}).max_monthly_spend == units
