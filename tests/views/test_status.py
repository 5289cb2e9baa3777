from dataclasses import replace

import pytest

from agent_dispatch.lanes.registry import adapter_of
from agent_dispatch.store.tables import PAUSES, SPEND
from agent_dispatch.views import status as surveying
from agent_dispatch.views.issues import issue_url
from tests.support import jules
from tests.support.world import JULES_LANE
from tests.views.stories import busy_days, everything_stored, pause, without_credentials


@jules.on_its_lane
def test_every_view_of_a_busy_store_needs_no_credentials_and_changes_nothing(world_on_each_store):
    world = world_on_each_store
    busy_days(world)
    without_credentials(world)
    before = everything_stored(world)
    world.forget_calls()

    found = world.cli("status", "--json").json
    assert [issue["reason"] for issue in found["attention"]] == ["awaiting_reply", "session_failed"]
    jules = found["lanes"][0]
    assert (jules["sessions"], jules["closed"]["reason"]) == ({"used": 2, "limit": 2}, "lane_full")
    assert jules["spend"] is None
    app, docs = found["repositories"]
    assert [(issue["place"], issue["reason"]) for issue in app["queue"]] == [(1, "lane_full"), (2, "lane_full")]
    assert (docs["review"], docs["under_way"][0]["state"]) == ({"used": 1, "limit": 2}, "in_review")
    assert [issue["reason"] for issue in found["held_back"]] == ["vetoed"]
    assert found["remarks"] == []

    total = world.cli("stats", "--json").json["total"]
    assert (total["merged"], total["unmerged"], total["open"], total["merge_rate"]) == (3, 1, 3, 0.75)
    assert "Which one?" in world.cli("report", "--out", "-").out
    assert (everything_stored(world), world.calls()) == (before, [])


def test_the_text_puts_people_first_and_gives_the_numbers(world):
    world.configure(max_in_flight=1)
    _, session = world.started()
    session.ask("Which one?")
    world.wait(minutes=1)
    world.reconcile()
    world.started()
    world.issue("Fix typo in docs/a.md")
    world.sweep()
    world.wait(minutes=10)
    lines = [" ".join(line.split()) for line in world.cli("status").out.splitlines()]
    assert lines[1:3] == ["Needs attention", "acme/app#1 Fix typo in README.md (awaiting_reply, for 11 min)"]
    assert "> Which one?" in lines
    assert any(line.startswith("acme/app 1 of 1 1 1 of 1 review slots") for line in lines)
    assert "1. acme/app#3 10 min review_full Fix typo in docs/a.md" in lines


def test_a_missing_store_is_explained_and_not_created(world):
    world.env["AGENT_DISPATCH_STORE"] = f"sqlite:///{world.folder}/missing.db"
    assert "No sweep is in this store yet" in world.cli("status").out
    assert world.cli("stats").out.startswith("No attempt has begun since")
    assert not (world.folder / "missing.db").exists()


def test_a_repository_that_the_policy_does_not_name_is_covered(world):
    world.started()
    world.configure(repositories={})
    (repository,) = surveying.status(world.runtime).repositories
    assert (repository.name, len(repository.under_way)) == ("acme/app", 1)


def test_another_policy_than_the_sweeps_is_pointed_out(world):
    world.sweep()
    world.configure(max_in_flight=9)
    assert "ran under another policy" in world.cli("status").out


@jules.on_its_lane
@pytest.mark.parametrize("scope", ["all", "lane:jules:JULES_API_KEY"])
def test_a_pause_shows_and_ends_without_waiting_for_a_sweep(world, scope):
    world.issue()
    pause(world, scope, "it")
    world.sweep()
    found = surveying.status(world.runtime)
    assert (found.problems[0].reason, found.lanes[0].closed.reason) == ("paused", "paused")
    assert found.repositories[0].queue[0].reason == "paused"
    (stored,) = PAUSES.scan(world.store)
    world.store.transaction(lambda transaction: PAUSES.delete(transaction, stored))
    found = surveying.status(world.runtime)
    assert (found.problems, found.lanes[0].closed, found.repositories[0].queue[0].reason) == ((), None, "queued")


@jules.on_its_lane
def test_a_bad_key_needs_a_person_and_a_rest_does_not(world):
    world.issue()
    world.sandbox.fail(*world.jules.create_call, status=429)
    world.sweep()
    found = surveying.status(world.runtime)
    assert (found.problems, found.lanes[0].closed.reason) == ((), "lane_resting")
    world.wait(minutes=10)
    world.issue()
    world.env["JULES_API_KEY"] = "not-the-key"
    world.restart()
    world.sweep()
    found = surveying.status(world.runtime)
    assert [(problem.subject, problem.reason) for problem in found.problems] == [("lane jules", "lane_bad_key")]
    assert found.lanes[0].closed.reason == "lane_bad_key"


def test_an_approval_that_an_edit_voided_needs_a_person(world):
    issue = world.approved()
    world.wait(seconds=5)
    issue.edit(body="Something else.", by="stranger")
    world.sweep()
    assert [issue.reason for issue in surveying.status(world.runtime).attention] == ["edited_after_approval"]


@jules.on_its_lane
def test_a_lanes_unknown_spend_is_not_shown_as_zero(world, monkeypatch):
    adapter = adapter_of(world.runtime.policies.dispatch.lanes[0])
    monkeypatch.setattr(adapter, "capabilities", replace(adapter.capabilities, cost_unit="ACU"))
    world.started()
    world.started()
    world.configure(lanes=[JULES_LANE | {"max_daily_spend": 10}])  # With no cost known, it lets only one start.
    assert "unknown of 10 ACU" in world.cli("status").out
    record = next(SPEND.scan(world.store))
    SPEND.save(world.store, replace(record, entry=replace(record.entry, amount=2.5)))
    assert "2.5 ACU of 10 ACU, 1 unknown" in world.cli("status").out


@jules.on_its_lane
def test_a_long_queue_is_cut_and_counted_whole(world, monkeypatch):
    monkeypatch.setattr(surveying, "LISTED", 2)
    world.configure(lanes=[JULES_LANE | {"max_concurrent_tasks": 0}])
    for _ in range(5):
        world.issue()
    world.sweep()
    (repository,) = surveying.status(world.runtime).repositories
    assert (len(repository.queue), repository.queued) == (2, 5)
    assert "And 3 more." in world.cli("status").out


@pytest.mark.parametrize(
    ("api", "site"),
    [
        ("", "https://github.com"),
        ("https://api.acme.example/api/v3/", "https://api.acme.example"),
        ("https://api.acme.ghe.com", "https://acme.ghe.com"),
    ],
)
def test_links_go_to_the_site_that_the_api_belongs_to(world, api, site):
    world.env["GITHUB_API_URL"] = api
    world.restart()
    assert issue_url(world.runtime, "acme/app", 7) == f"{site}/acme/app/issues/7"


@jules.on_its_lane
def test_a_full_budget_says_what_fills_it_and_held_up_by_is_never_blank(world):
    world.configure(lanes=[JULES_LANE | {"max_concurrent_tasks": 2}], max_in_flight=3)
    assert surveying.status(world.runtime).repositories[0].held_up_by == "No sweep has run yet."
    _, delivering = world.started()
    delivering.deliver()
    world.reconcile()
    _, working = world.started()
    working.work()
    world.reconcile()
    found = surveying.status(world.runtime)
    assert (found.lanes[0].filled_by, found.repositories[0].filled_by) == ((), ())
    assert found.repositories[0].held_up_by == "Nothing. No issue is queued."
    world.started()
    out = " ".join(world.cli("status").out.split())
    assert "Lane jules is filled by acme/app#3, acme/app#4." in out
    assert "of acme/app is filled by acme/app#1 (in review), acme/app#3 (running), acme/app#4 (running)." in out
    assert "acme/app#3 running, " in out and "acme/app#4 session queued, " in out
    world.configure(max_in_flight=9)
    world.approved()
    world.sweep()
    assert surveying.status(world.runtime).repositories[0].held_up_by == "Lane jules has 2 of 2 sessions running."


@jules.on_its_lane
def test_a_lane_that_is_paused_in_one_repository_is_not_open(world):
    world.configure(lanes=[JULES_LANE | {"max_consecutive_failures": 1}])
    world.started()[1].fail()
    world.reconcile()
    for _ in range(2):  # The second time, its probe is due.
        closed = surveying.status(world.runtime).lanes[0].closed
        assert closed.reason == "lane_failing" and closed.message.startswith("In acme/app: Lane jules is paused")
        world.wait(days=1)


def test_polling_records_why_a_new_issue_was_declined_and_reads_it_once(world):
    world.configure(base="dispatch")
    old = world.issue("Rotate the signing key", "Replace the key in `auth/keys.py`.")
    world.wait(minutes=1)
    world.sweep()
    world.wait(minutes=1)
    new = world.issue(old.title, old.body)
    world.sweep()
    assert (world.record(old), world.state(new)) == (None, ("waiting", "not_eligible"))
    world.wait(minutes=1)
    world.forget_calls()
    world.sweep()
    assert world.calls(path="graphql") == world.writes == []
