"""The exact targets, at modest sizes and with no clock. `make bench` has the full sizes."""

from datetime import UTC, datetime, timedelta
from functools import cache

import pytest

from agent_dispatch.core.lane.record import LaneQueueEntry
from agent_dispatch.store.opening import open_store
from agent_dispatch.store.port import Query
from agent_dispatch.store.tables import SESSIONS, TURNS
from tests.benchmarks import counts, fairness, first_run, parts, quarantine, reviews
from tests.benchmarks.deployment import MEMORY, Cost, Deployment
from tests.benchmarks.meter import MeteredStore

measured = cache(counts.measure)
SMALL, LARGER = (60, 120), (450, 1250)


def missed(figures):
    figures = list(figures)
    assert figures
    return [str(figure) for figure in figures if not figure.met]


@pytest.mark.parametrize("lane", counts.LANES)
def test_sweeps_starts_and_bursts_meet_their_targets_and_cost_the_same_at_any_size(lane):
    assert missed(parts.count_figures(lane, [measured(lane, SMALL), measured(lane, LARGER)])) == []


def test_a_sweep_that_finds_nothing_to_do_writes_nothing():
    costs = measured("actions", SMALL)
    assert costs["idle"] == Cost(calls=1, reads=2, writes=0, deletes=0)
    calls = {"paused": 1, "review_full": 1, "ci_busy": 4, "lane_full": 3, "daily_limit": 3}
    assert {gate: costs[gate].calls for gate in calls} == calls
    assert not any(costs[gate].writes or costs[gate].deletes for gate in calls)


def test_a_start_costs_what_it_did():
    costs = measured("actions", SMALL)
    assert [(costs[route].calls, costs[route].reads) for route in ("manual", "automatic")] == [(10, 28), (10, 30)]


def test_a_parent_of_a_hundred_steps_costs_no_more_to_wait_on_than_one_of_three():
    runs = [counts.parent_waiting(steps) for steps in counts.STEPS]
    assert missed(parts.count_figures("actions", runs)) == []
    assert runs[0] == {"parent idle": Cost(1, 2, 0, 0), "parent poll": Cost(5, 6, 0, 0)}


def test_pull_requests_in_review_meet_their_targets_and_cost_the_same_at_any_size():
    runs = [reviews.measure(size, polled=4) for size in (SMALL, LARGER)]
    assert missed(parts.review_figures(runs)) == []
    costs = runs[0]
    assert (costs["poll of one"], costs["poll of many"]) == (Cost(1, 2, 0, 0), Cost(1, 5, 0, 0))
    assert (costs["round"].calls, costs["many checks"].tasks) == (14, 12)
    assert costs["passing"].cost == costs["default branch"].cost == Cost(0, 0, 0, 0)
    assert costs["other branch"].cost == Cost(calls=1, reads=2, writes=0, deletes=0)


def test_quarantined_issues_cost_nothing_but_a_bounded_daily_pass():
    runs = {size: quarantine.measure(size) for size in (0, 12, 120)}
    assert missed(parts.quarantine_figures(runs)) == []
    assert [run.read_afresh for run in runs.values()] == [0, 12, 100]


def test_a_cost_that_grows_or_passes_its_target_is_a_miss():
    cheap, dearer, dear = ({"idle": Cost(calls, 2, 0, 0)} for calls in (1, 2, 3))
    assert missed(parts.count_figures("jules", [cheap, dearer]))
    assert missed(parts.count_figures("jules", [dear, dear]))


def test_operations_are_counted_as_firestore_bills_them():
    store, things = MeteredStore(open_store(MEMORY)), Query("things")
    for operation, reads in (
        (lambda: store.query(things), 1),
        (lambda: store.count(things), 1),
        (lambda: store.get("things", ["missing", "also missing"]), 2),
        (lambda: store.transaction(lambda t: [t.put("things", str(n), {}) for n in range(1001)]), 0),
        (lambda: store.count(things), 2),
        (lambda: store.query(Query("things", limit=7)), 7),
        (lambda: store.swap("things", "0", lambda held: None), 1),
        (lambda: (store.insert("others", "0", {}), store.patch("others", "0", {"n": 1})), 0),
        (lambda: store.transaction(lambda t: (t.count(things), t.delete("things", "0"))), 2),
    ):
        before = store.total("reads")
        operation()
        assert store.total("reads") - before == reads
    assert (store.total("writes"), store.total("deletes")) == (1003, 1)


def test_a_first_run_keeps_to_the_write_limits_while_approved_issues_start():
    assert missed(parts.first_run_figures(first_run.measure(130, 1100))) == []


@pytest.mark.parametrize("lane", counts.LANES)
def test_repositories_take_turns_and_keep_the_lane_full(lane):
    assert missed(parts.fairness_figures(lane, fairness.measure(lane, 12, 3), 3)) == []


def _third_in_line():
    """Behind two that are no longer served, for a lane that another repository's sessions fill."""
    site = Deployment("actions", 2, max_dispatch_per_sweep=3)
    site.tick("sweep")
    site.run(minutes=1)
    for repo in (site.repos[1],) * 3:
        site.issue(repo)
    site.run(minutes=1)
    (account,) = {session.account for session in SESSIONS.scan(site.store)}
    TURNS.save(
        site.store, *(LaneQueueEntry(account, n, f"acme/gone{n}", datetime(2020, 1, 1, tzinfo=UTC)) for n in (1, 2))
    )
    site.issue()
    site.run(minutes=1)
    return site


def test_a_repository_far_back_in_line_leaves_the_reading_of_sessions_to_those_ahead():
    assert counts.idle(_third_in_line()).calls == 2  # Its issues, and its own workflow's runs.


def test_a_repository_whose_turn_comes_while_its_ci_is_busy_passes_it_on():
    site = Deployment("actions", 2, limits={"max_concurrent_tasks": 1})
    site.tick("sweep")
    for repo in (site.repo, site.repo, site.repos[1]):
        site.run(minutes=1)
        site.issue(repo)
    site.run(minutes=1)
    site.repo.add_runs(13, "queued")
    site.agent.sessions[0].deliver()
    site.run(minutes=1)
    assert [session.repo for session in site.agent.sessions] == site.repos


def test_a_repository_far_back_in_line_still_starts_if_those_ahead_never_come():
    site = _third_in_line()
    site.github.webhooks.enabled = False
    for session in site.agent.sessions:
        session.finish()
    site.every(timedelta(minutes=30), lambda: counts.sweep(site))
    site.run(hours=8)
    assert site.agent.sessions[-1].repo is site.repo
