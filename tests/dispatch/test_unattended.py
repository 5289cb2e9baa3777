"""What holds back an issue that the router takes, under the default policy and after an upgrade."""

import pytest

from agent_dispatch.core.routing.router import Route
from agent_dispatch.store.tables import REPOSITORIES
from tests.support import jules
from tests.support.world import READY, SIMPLE


@pytest.fixture
def shipped(world):
    world.configure(base="dispatch", as_shipped=True)
    world.serve(minutes=1)
    return world


def approve(world, issue):
    world.wait(seconds=2)
    issue.label(READY, by="maintainer")
    world.serve(minutes=1)


@pytest.mark.parametrize("woken_by", ["webhooks", "polls", "a restart"])
def test_it_starts_ten_minutes_after_its_text_last_changed(shipped, woken_by):
    world = shipped
    if woken_by == "polls":
        del world.env["GITHUB_WEBHOOK_SECRET"]
        world.restart()
    issue = world.issue()
    world.serve(minutes=6, step_seconds=10)
    issue.edit(body="The install section says 'recieve' twice.", by="owner")
    world.serve(minutes=9, step_seconds=10)
    assert (world.starts, world.state(issue), "agent:eligible" in issue.labels) == ([], ("waiting", "delayed"), True)
    if woken_by == "a restart":
        world.wait(minutes=1)
        world.restart()
    world.serve(minutes=2, step_seconds=10)
    assert world.starts == [issue.number]


def test_an_issue_is_not_read_again_during_its_delay(shipped):
    shipped.issue()
    shipped.serve(minutes=2)
    shipped.forget_calls()
    shipped.sweep()
    assert [call for call in shipped.sandbox.calls if "graphql" in call.path] == []


def test_approval_ends_the_delay_and_taking_the_label_off_prevents_the_start(shipped):
    approved, withdrawn = shipped.issue(), shipped.issue("Fix typo in NEWS.md")
    shipped.serve(minutes=1)
    withdrawn.unlabel("agent:eligible", by="maintainer")
    approve(shipped, approved)
    assert shipped.starts == [approved.number]
    shipped.serve(minutes=12, step_seconds=30)
    assert shipped.starts == [approved.number]


def test_a_good_first_issue_is_left_for_people_unless_approved(shipped):
    issue = shipped.issue(labels=["Good First Issue"])
    shipped.serve(minutes=12, step_seconds=30)
    explained = shipped.cli("explain", "acme/app#1", "--json").json
    assert (shipped.starts, explained["reason"], "agent:eligible" in issue.labels) == ([], "left_for_people", False)
    approve(shipped, issue)
    assert shipped.starts == [issue.number]


@pytest.mark.parametrize("labels", [[], ["priority:p0"]])
@pytest.mark.parametrize("delay", [0, 10])
def test_of_two_issues_with_one_text_the_second_waits_and_names_the_first(shipped, labels, delay):
    shipped.configure(automatic_delay_minutes=delay)
    first, second = shipped.issue(), shipped.issue(SIMPLE[0].upper(), f"{SIMPLE[1]}\r\n", labels=labels)
    shipped.serve(minutes=12, step_seconds=30)
    assert shipped.starts == [first.number]
    first.close()
    second.comment("Any news?")
    shipped.serve(minutes=2, step_seconds=10)
    assert (shipped.starts, shipped.state(second)[1]) == ([first.number], "duplicate_issue")
    assert "same title and body as #1." in shipped.record(second).why.message
    approve(shipped, second)
    assert shipped.starts == [first.number, second.number]


def test_a_duplicate_goes_on_once_its_text_differs_and_a_closed_issue_has_none(shipped):
    shipped.configure(automatic_delay_minutes=0)
    first, second = shipped.issue(), shipped.issue()
    shipped.serve(minutes=1)
    second.edit(body="The usage section says 'teh'.", by="owner")
    first.close()
    shipped.serve(minutes=1)
    shipped.issue()
    shipped.serve(minutes=1)
    assert shipped.starts == [1, 2, 3]


@jules.under_its_policy
def test_the_original_policy_has_none_of_these(world):
    world.issue(labels=["good first issue"]), world.issue()
    world.sweep()
    assert world.starts == [1, 2]


@pytest.mark.parametrize("opened", ["before the first sweep", "since"])
@pytest.mark.parametrize("restored", [False, True])
def test_an_upgrade_starts_nothing_that_the_last_router_declined(world, monkeypatch, opened, restored):
    world.configure(max_dispatch_per_sweep=9)
    if opened == "since":
        world.sweep()
    world.wait(minutes=1)
    declined = world.issue()
    with monkeypatch.context() as patch:
        patch.setattr(
            "agent_dispatch.core.routing.router.route", lambda *_, **__: Route("T1", "agent-candidate", False, "No.")
        )
        world.sweep()
    name = str(world.repo.id)
    stored = world.store.get(REPOSITORIES.name, [name])[name]
    kept = ("id", "name", "served_as", "default_branch", "first_seen_at", "commands_since", "scan")
    released = {field: stored[field] for field in kept} | {"format": 1, "backfilled": opened == "since"}
    world.store.transaction(lambda each: each.put(REPOSITORIES.name, name, released | {"fingerprint": "released"}))
    world.wait(minutes=1)
    if restored:
        world.cli("backup", world.folder / "backup.jsonl")
        world.lose_store()
        world.cli("restore", world.folder / "backup.jsonl")
        world.sweep()
    new = world.issue()
    world.sweep()
    declined.comment("Any news?")
    world.wait(days=2)
    world.sweep()
    assert world.starts == [new.number]
    assert "It was not taken before the last upgrade." in world.cli("explain", "acme/app#1", "--json").json["message"]
    assert world.cli("sweep", "--backfill", "--yes").code == 0
    world.serve(minutes=1)
    assert world.starts == [new.number, declined.number]
