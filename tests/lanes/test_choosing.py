"""Which lane gets an issue: tiers, pins, failover, spend, and lanes that are renamed or removed."""

from datetime import timedelta

import pytest

from agent_dispatch.base.errors import ConfigError
from tests.lanes.catalogue import LANES, refuse
from tests.lanes.driver import capabilities, having
from tests.support import jules
from tests.support.world import reasons

HARD = ("Fix the race condition in the scheduler", "Two workers deadlock; the concurrency design needs rethinking.")


def lanes(world, **by_provider):
    world.configure(lanes=[LANES[provider] | keys for provider, keys in by_provider.items()], max_in_flight=20)


def ran_on(world, issue):
    return [session.provider for session in world.sessions(issue)]


def go_on(world, minutes=0):
    world.wait(minutes=minutes)
    world.reconcile()
    return world.sweep()


def another(provider):
    return "cursor" if provider == "devin" else "devin"


@jules.under_its_policy
def test_the_tier_picks_the_lane_and_the_model(world):
    lanes(
        world,
        copilot={"tiers": ["T1", "T2"], "models": {"T2": "medium"}},
        cursor={"tiers": ["t3", "t4"], "models": {"T3": "large", "T4": "large"}},
    )
    easy, hard = world.issue(), world.approved(*HARD)
    world.sweep()
    assert world.record(easy).grounds.tier == "T1"
    assert [(s.provider, s.model) for issue in (easy, hard) for s in world.sessions(issue)] == [
        ("copilot", None),
        ("cursor", "large"),
    ]


def test_approved_work_of_a_tier_that_no_lane_takes_goes_to_the_first(world):
    lanes(world, cursor={"tiers": ["T1"]}, devin={"tiers": ["T2"]})
    issue = world.approved(*HARD)
    world.sweep()
    assert ran_on(world, issue) == ["cursor"]


@pytest.mark.parametrize("limit", ["max_concurrent_tasks", "max_daily_tasks"])
def test_work_moves_from_a_full_lane_to_a_free_one(world, limit):
    lanes(world, copilot={limit: 1}, cursor={})
    first, second = world.issue(), world.issue()
    world.sweep()
    assert (ran_on(world, first), ran_on(world, second)) == (["copilot"], ["cursor"])


def test_a_full_lane_does_not_hold_up_another_tier(world):
    lanes(world, devin={"tiers": ["T3", "T4"], "max_concurrent_tasks": 0}, cursor={"tiers": ["T1", "T2"]})
    hard, easy = world.approved(*HARD), world.issue()
    world.sweep()
    assert (ran_on(world, hard), ran_on(world, easy)) == ([], ["cursor"])


def test_a_lane_with_no_key_is_passed_over(world):
    del world.env["CURSOR_API_KEY"]
    lanes(world, cursor={}, devin={})
    issue = world.issue()
    assert "lane_bad_key" in reasons(world.sweep())
    assert ran_on(world, issue) == ["devin"]


def test_a_prompt_too_long_for_one_lane_goes_to_the_next(world):
    lanes(world, actions={}, cursor={})
    issue = world.approved("A long report", "word " * 13_000)
    world.sweep()
    assert ran_on(world, issue) == ["cursor"]


@pytest.mark.parametrize(("keys", "label"), [({}, "lane:devin"), ({}, "Lane:Devin"), ({"label": "big"}, "big")])
def test_a_maintainers_label_pins_an_issue_whatever_its_tier(world, keys, label):
    lanes(world, cursor={}, devin={"tiers": ["T4"], **keys})
    issue = world.issue()
    issue.label(label, by="maintainer")
    world.sweep()
    assert ran_on(world, issue) == ["devin"]


def test_a_pin_from_an_issue_template_is_ignored(world):
    lanes(world, cursor={}, devin={})
    issue = world.approved(labels=["lane:devin"])
    world.sweep()
    assert ran_on(world, issue) == ["cursor"]


def test_a_pin_is_no_approval(world):
    lanes(world, cursor={}, devin={})
    world.issue(author="stranger").label("lane:devin", by="maintainer")
    world.sweep()
    assert world.starts == []


def test_a_pinned_issue_waits_for_its_lane_until_the_pin_is_removed(world):
    lanes(world, cursor={}, devin={})
    issue = world.issue()
    issue.label("lane:devin", by="maintainer")
    refuse(world.sandbox, "devin", times=None)
    world.sweep()
    go_on(world, minutes=6)
    assert world.starts == []
    issue.unlabel("lane:devin", by="maintainer")
    go_on(world, minutes=6)
    assert ran_on(world, issue) == ["cursor"]


def test_a_retry_can_name_a_lane(world):
    lanes(world, cursor={}, devin={})
    issue, session = world.started()
    session.fail()
    issue.comment("/agent retry devin", by="maintainer")
    go_on(world, minutes=1)
    assert ran_on(world, issue) == ["cursor", "devin"]


def test_failover_waits_for_the_cool_down_and_then_prefers_another_lane(world, provider):
    lanes(world, **{provider: {}, another(provider): {}})
    refuse(world.sandbox, provider)
    issue = world.issue()
    world.sweep()
    go_on(world, minutes=4)
    assert world.starts == [] and f"Lane {provider} refused it, but may have" in world.status_comment(issue)
    go_on(world, minutes=2)
    assert ran_on(world, issue) == [another(provider)]


def test_while_one_issue_cools_down_the_next_takes_the_other_lane(world):
    lanes(world, cursor={}, devin={})
    refuse(world.sandbox, "cursor")
    refused, following = world.issue(), world.issue()
    world.sweep()
    assert (ran_on(world, refused), ran_on(world, following)) == ([], ["devin"])


@jules.under_its_policy
def test_there_is_no_failover_when_the_refusal_made_a_session(world, provider):
    lanes(world, **{provider: {}, another(provider): {}})
    world.sandbox.agents[provider].listing_lag = timedelta(minutes=4)
    refuse(world.sandbox, provider, after_effect=True)
    issue = world.issue()
    for _ in range(4):
        go_on(world, minutes=3)
    assert ran_on(world, issue) == [provider]


@jules.under_its_policy
def test_there_is_no_failover_after_an_unknown_outcome(world, provider):
    lanes(world, **{provider: {}, another(provider): {}})
    world.sandbox.fail(*world.sandbox.agents[provider].create_call, status=503, times=None)
    issue = world.issue()
    for _ in range(4):
        go_on(world, minutes=40)
    assert world.starts == [] and world.state(issue) == ("needs_attention", "session_missing")


def test_there_is_no_failover_while_the_refusing_lane_cannot_be_read(world):
    lanes(world, cursor={}, devin={})
    refuse(world.sandbox, "cursor")
    issue = world.issue()
    world.sweep()
    world.sandbox.fail("cursor", "GET", "", status=503, times=None)
    go_on(world, minutes=60)
    assert world.state(issue) == ("waiting", "cooling_down") and world.starts == []
    world.sandbox.heal()
    go_on(world, minutes=1)
    assert ran_on(world, issue) == ["devin"]


def test_a_retry_on_another_lane_waits_while_the_first_session_is_alive(world):
    lanes(world, copilot={}, devin={})
    issue, _ = world.started()
    issue.comment("/agent retry devin", by="maintainer")
    go_on(world, minutes=1)
    assert ran_on(world, issue) == ["copilot"]
    assert "Its session is still alive, and its lane cannot cancel it." in world.status_comment(issue)


@jules.under_its_policy
def test_a_lane_that_keeps_refusing_is_paused_probed_and_recovers(world):
    lanes(world, cursor={})
    world.sandbox.cursor.spend_cap_reached = True
    issue = world.issue()

    def creates():
        return len(world.calls("cursor", "POST"))

    for _ in range(10):
        report = go_on(world, minutes=6)
    assert creates() == 5 and "lane_refusing" in reasons(report)
    assert any("Lane cursor is paused: it refused 5 starts in a row." in event.message for event in report.events)
    for _ in range(10):
        go_on(world, minutes=6)
    assert creates() == 6 and jules.ATTN not in issue.labels

    world.sandbox.cursor.spend_cap_reached = False
    go_on(world, minutes=60)
    later = world.issue()
    go_on(world, minutes=1)
    assert world.starts == [issue.number, later.number]


@pytest.mark.parametrize("provider", having("cost_unit"))
def test_spend_is_recorded_and_a_cap_closes_the_lane_for_a_day(world, provider):
    lanes(world, **{provider: {"max_daily_spend": 10}})
    for amount in (4, 6):
        issue, session = world.started()
        session.charge(amount)
        session.deliver()
        world.reconcile()
        (entry,) = world.record(issue).spend
        assert (entry.amount, entry.unit) == (amount, capabilities(provider).cost_unit)
    waiting = world.issue()
    report = world.sweep()
    ten = {"copilot": "10 AI credits", "devin": "10 ACUs"}.get(provider, "$10")
    said = f"Lane {provider} has spent {ten} in 24 hours, and its limit is {ten}."
    assert said in [event.message for event in report.events]
    assert ran_on(world, waiting) == []
    go_on(world, minutes=24 * 60)
    assert ran_on(world, waiting) == [provider]


def test_devin_is_told_the_limit_of_one_session_in_whole_units(world):
    lanes(world, devin={"max_task_spend": 7.5})
    world.started()
    assert world.calls("devin", "POST")[0].json["max_acu_limit"] == 7


@pytest.mark.parametrize("provider", ["copilot", "cursor", "devin"])  # A workflow reports its cost when it ends.
def test_what_a_running_session_has_cost_counts_and_sends_work_to_the_next_lane(world, provider):
    lanes(world, **{provider: {"max_daily_spend": 10}}, actions={})
    _, session = world.started()
    session.work()
    session.charge(11)
    issue = world.issue()
    go_on(world)
    assert ran_on(world, issue) == ["actions"]


@pytest.mark.parametrize("provider", having("cost_unit"))
def test_unknown_spend_is_not_zero(world, provider):
    lanes(world, **{provider: {"max_daily_spend": 10}})
    world.sandbox.agents[provider].reports_spend = False
    issue, session = world.started()
    session.deliver()
    waiting = world.issue()
    assert "spend_unknown" in reasons(go_on(world))
    assert world.spent(issue) is None and ran_on(world, waiting) == []


@jules.on_its_lane
@pytest.mark.parametrize(
    ("lane", "said"),
    [
        (LANES["jules"] | {"max_daily_spend": 5}, '"max_daily_spend", which Jules does not support'),
        (LANES["devin"] | {"models": {"T1": "x"}}, '"models", which Devin does not support'),
        (LANES["copilot"] | {"require_plan_approval": True}, '"require_plan_approval", which Copilot does not support'),
        ({"name": "d", "provider": "devin"}, 'needs "organization"'),
        ({"name": "c", "provider": "codex"}, "Use one of actions, copilot, cursor, devin, jules"),
    ],
)
def test_a_policy_cannot_ask_for_what_the_provider_lacks(world, lane, said):
    with pytest.raises(ConfigError, match=said):
        world.configure(lanes=[lane])


@jules.under_its_policy
def test_a_renamed_lane_keeps_its_attempts_and_its_budgets(world, provider):
    lanes(world, **{provider: {"max_daily_tasks": 1}})
    issue, session = world.started()
    lanes(world, **{provider: {"max_daily_tasks": 1, "name": "renamed"}})
    world.issue()
    session.deliver()
    assert "daily_limit" in reasons(go_on(world))
    assert world.state(issue) == ("in_review", "in_review") and world.starts == [issue.number]


@jules.under_its_policy
def test_a_removed_lanes_attempt_is_followed_to_its_end(world, provider):
    lanes(world, **{provider: {}})
    issue, session = world.started()
    lanes(world, **{another(provider): {}})
    go_on(world, minutes=90)
    assert world.state(issue) == ("running", "started") and jules.DISP in issue.labels
    session.deliver()
    go_on(world)
    assert world.state(issue) == ("in_review", "in_review") and ran_on(world, issue) == [provider]


def test_a_removed_lanes_unconfirmed_start_is_still_found(world, provider):
    lanes(world, **{provider: {}})
    world.sandbox.fail(*world.sandbox.agents[provider].create_call, drop=True, after_effect=True, times=None)
    issue = world.issue()
    world.sweep()
    lanes(world, **{another(provider): {}})
    go_on(world, minutes=1)
    assert world.state(issue) == ("running", "adopted") and ran_on(world, issue) == [provider]


def test_a_lanes_name_given_to_another_provider_does_not_take_its_attempts(world):
    lanes(world, cursor={"name": "agent"})
    issue, session = world.started()
    lanes(world, devin={"name": "agent"})
    issue.close()
    go_on(world)
    assert not session.alive and ran_on(world, issue) == ["cursor"]


def test_a_removed_lane_whose_key_is_gone_too_is_flagged_and_starts_nothing(world):
    lanes(world, cursor={})
    issue, _ = world.started()
    del world.env["CURSOR_API_KEY"]
    lanes(world, devin={})
    go_on(world)
    go_on(world, minutes=61)
    assert world.state(issue) == ("needs_attention", "lane_unreadable")
    assert "CURSOR_API_KEY is not set" in world.status_comment(issue) and ran_on(world, issue) == ["cursor"]


def test_two_lanes_of_one_provider_use_their_own_keys(world):
    world.env["SECOND_KEY"] = world.env["CURSOR_API_KEY"]
    world.env["CURSOR_API_KEY"] = "revoked"
    world.configure(lanes=[LANES["cursor"], LANES["cursor"] | {"name": "second", "api_key_env": "SECOND_KEY"}])
    issue = world.issue()
    world.sweep()
    assert "- Lane: second" in world.status_comment(issue)
