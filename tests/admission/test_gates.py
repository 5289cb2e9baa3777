"""Each gate, on both sides of its limit."""

from dataclasses import replace

import pytest

from agent_dispatch.core.admission import gates
from agent_dispatch.core.admission.gates import CiLoad, LaneUsage
from agent_dispatch.core.lane.record import AccountRecord, Health, LaneQueueEntry
from agent_dispatch.core.model.control_records import Pause
from agent_dispatch.core.policy.dispatch import CiBackpressure
from agent_dispatch.core.spend.budgets import Spend
from agent_dispatch.core.spend.record import Charge
from tests.support.builders import CURSOR, NOW, ago, attempt, backoff, entry, lane, later, policy, repository, why

SOON = later(seconds=1)


def pause(**facts):
    return replace(Pause(scope="all", subject="everything", by="operator", at=NOW), **facts)


def turn(repository_id=1, **facts):
    return LaneQueueEntry(
        account="jules", repository_id=repository_id, repository="acme/app", since=ago(hours=1), **facts
    )


@pytest.mark.parametrize(
    ("pauses", "words"),
    [
        ([], None),
        ([pause(scope="repository:2")], None),
        ([pause()], "operator paused everything at 2026-10-01 12:00 UTC. `agent-dispatch resume` ends it."),
        (
            [pause(scope="repository:2"), pause(scope="repository:1", subject="acme/app", note="release")],
            "operator paused acme/app at 2026-10-01 12:00 UTC (release). `agent-dispatch resume` ends it.",
        ),
        (
            [pause(), pause(scope="restore", restoring=True)],
            "The store holds part of a restore, so nothing starts and records may be missing. "
            "Run `agent-dispatch restore` again to finish it.",
        ),
    ],
)
def test_a_pause_closes_its_scope_and_an_unfinished_restore_closes_all(pauses, words):
    assert gates.pause_gate(pauses, "all", "repository:1") == (words and why("paused", words))


@pytest.mark.parametrize(
    ("queued", "running", "words"),
    [
        (12, 8, None),
        (13, 8, "CI has 13 queued workflow runs, above the limit of 12."),
        (12, 9, "CI has 9 running workflow runs, above the limit of 8."),
    ],
)
def test_ci_closes_above_either_ceiling(queued, running, words):
    limits = CiBackpressure(max_queued_runs=12, max_in_progress_runs=8)
    assert gates.ci_gate(CiLoad(queued=queued, running=running), limits) == (words and why("ci_busy", words))


@pytest.mark.parametrize(
    ("held", "words"),
    [
        (3, None),
        (4, "4 of 4 review slots (`max_in_flight`) are taken. One frees when its issue closes."),
        (5, "5 of 4 review slots (`max_in_flight`) are taken. Nothing starts until 2 of their issues close."),
    ],
)
def test_review_closes_at_its_limit(held, words):
    assert gates.review_gate(held, policy(max_in_flight=4)) == (words and why("review_full", words))


@pytest.mark.parametrize("where", ["account", "repository"])
@pytest.mark.parametrize(("until", "closed"), [(SOON, True), (NOW, False), (None, False)])
def test_a_paused_lane_is_closed_until_its_probe_is_due(where, until, closed):
    paused = Health(pause=why("lane_resting", until=until))
    account, here = (paused, Health()) if where == "account" else (Health(), paused)
    found = gates.health_gate(lane(), AccountRecord(account="jules", health=account), here, NOW)
    assert found == (paused.pause if closed else None)


def test_a_retired_lane_is_closed():
    found = gates.health_gate(lane(), AccountRecord(account="jules", retired=True), Health(), NOW)
    assert found == why("lane_retired", "Lane jules is retired. Give its tiers to another lane in the policy.")


@pytest.mark.parametrize(
    ("limits", "used", "closed", "free"),
    [
        ({}, {"occupied": 2}, None, 1),
        ({}, {"occupied": 3}, why("lane_full", "Lane jules has 3 of 3 sessions running."), 0),
        ({}, {"starts": 99, "spend": 99, "unknown_spend": 1}, None, 3),
        ({"max_daily_tasks": 5}, {"starts": 1}, None, 3),
        ({"max_daily_tasks": 5}, {"starts": 4}, None, 1),
        (
            {"max_daily_tasks": 5},
            {"starts": 5},
            why("daily_limit", "Lane jules has made 5 of 5 starts in 24 hours."),
            0,
        ),
        ({"max_daily_spend": 40}, {"spend": 39.99}, None, 1),
        (
            {"max_daily_spend": 40},
            {"spend": 40, "spend_unit": "USD"},
            why("spend_limit", "Lane jules has spent $40 in 24 hours, and its limit is $40."),
            0,
        ),
        (
            {"max_daily_spend": 40},
            {"unknown_spend": 1},
            why(
                "spend_unknown",
                "Lane jules reported no spend for 1 attempt(s) of the last 24 hours, so `max_daily_spend` "
                "cannot be checked. Set `max_task_spend`, which then counts in its place.",
            ),
            0,
        ),
    ],
)
def test_a_lane_closes_at_its_sessions_its_starts_or_its_spend(limits, used, closed, free):
    limited, usage = lane(max_concurrent_tasks=3, **limits), LaneUsage(**{"occupied": 0} | used)
    assert (gates.capacity_gate(limited, usage, NOW), gates.free_slots(limited, usage, NOW)) == (closed, free)


@pytest.mark.parametrize(
    ("entries", "stand_in", "spend", "unknown"),
    [
        ([entry(state="at_work", amount=1.5), entry(amount=2)], None, 3.5, 0),
        ([entry(state="at_work")], None, 0, 0),
        ([entry(), entry("round-1-a")], None, 0, 2),
        ([entry(), entry(), entry(amount=1)], 5, 11, 0),
    ],
)
def test_an_ended_entry_with_no_figure_is_unknown_unless_a_cap_stands_in(entries, stand_in, spend, unknown):
    assert gates.usage_of(lane(max_task_spend=stand_in), 2, entries, "USD", NOW) == LaneUsage(
        occupied=2, starts=len(entries), spend=spend, spend_unit="USD", unknown_spend=unknown
    )


@pytest.mark.parametrize(("called_at", "lapsed"), [(None, False), (ago(seconds=180), False), (ago(seconds=181), True)])
def test_a_turn_lapses_three_minutes_after_its_call(called_at, lapsed):
    assert gates.has_lapsed(turn(called_at=called_at), NOW) is lapsed


@pytest.mark.parametrize(
    ("line", "free", "waits"),
    [([], 1, False), ([1, 2], 1, False), ([2, 1], 1, True), ([2, 1], 2, False), ([2], 1, True), ([2], 2, False)],
)
def test_free_slots_go_to_the_repositories_at_the_head_of_the_line(line, free, waits):
    waiting = why("waiting_turn", "Lane jules has room, but other repositories have waited for it longer.")
    assert gates.turn_gate(lane(), [turn(id) for id in line], 1, free) == (waiting if waits else None)


@pytest.mark.parametrize(
    ("started_at", "starts", "spend"), [(ago(seconds=86_399), 1, 7), (ago(days=1), 0, 2), (None, 0, 2)]
)
def test_an_older_entry_counts_only_with_what_it_has_cost_within_the_day(started_at, starts, spend):
    charges = (Charge(at=ago(days=1), amount=5), Charge(at=ago(seconds=86_399), amount=2))
    usage = gates.usage_of(lane(), 0, [entry(started_at=started_at, amount=7, charges=charges)], None, NOW)
    assert (usage.starts, usage.spend) == (starts, spend)


def test_lanes_on_one_account_count_their_own_attempts_and_those_of_lanes_that_are_gone():
    lanes = [lane(), lane("second", provider="jules"), lane("cursor")]
    entries = [entry(attempt_id=name, lane=replace(CURSOR, name=name)) for name in ("jules", "second", "gone")]
    assert gates.shares_account(lane(), lanes) == {"second"}
    assert [each.attempt_id for each in gates.own_entries(lane(), lanes, entries)] == ["jules", "gone"]


@pytest.mark.parametrize(("seconds", "holds"), [(3359, True), (3360, False)])
def test_an_unconfirmed_start_holds_its_slot_for_56_minutes(seconds, holds):
    assert gates.still_holds(attempt(began_at=ago(seconds=seconds)), NOW) is holds


@pytest.mark.parametrize(
    ("backoffs", "closed"),
    [
        ({"Read": backoff()}, None),
        ({"Start": backoff(until=NOW)}, None),
        ({"Start": backoff(until=SOON)}, why("repository_unavailable", "Nothing can start here. No.", SOON)),
    ],
)
def test_a_repository_that_refuses_writes_is_closed_until_its_next_try(backoffs, closed):
    assert gates.write_gate(repository(backoffs=backoffs), NOW) == closed


def test_a_paused_pattern_holds_the_repositories_that_it_matches():
    pauses = [pause(scope=scope) for scope in ("repositories:acme/*", "repositories:other/*", "lane:acme/*")]
    assert gates.scopes_of(repository(), pauses) == ["repository:1", "repositories:acme/*"]


def test_a_pause_with_an_end_says_when():
    closed = gates.pause_gate([pause(until=later(hours=1))], "all")
    assert closed.until == later(hours=1)
    assert closed.message.endswith(". It ends at 2026-10-01 13:00 UTC, or on `agent-dispatch resume`.")


@pytest.mark.parametrize(("spent", "estimate", "free"), [(4, 3, 2), (3.9, 3, 3), (4, None, 1), (10, 3, 0)])
def test_a_months_budget_leaves_room_for_as_many_tasks_as_it_is_likely_to_pay(spent, estimate, free):
    budgeted = lane(max_monthly_spend=10, max_concurrent_tasks=9)
    usage = LaneUsage(0, spend_unit="USD", month=Spend(spent), estimate=estimate)
    assert gates.free_slots(budgeted, usage, NOW) == free
    if not free:
        closed = gates.capacity_gate(budgeted, usage, NOW)
        assert closed.reason == "monthly_spend_limit" and closed.message.startswith("Lane jules has spent $10")
