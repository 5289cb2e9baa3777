"""Documents that a later release wrote, or that someone damaged."""

import pytest

from agent_dispatch.store.migrations import format1_records
from agent_dispatch.store.port import Query
from tests.lanes.catalogue import LANES
from tests.support import jules
from tests.support.world import JULES_LANE


def documents(world, collection):
    return world.store.query(Query(collection))


def edit(world, collection, change, name=None):
    """Changes one document, by default the first. Returns its id and what is stored."""
    found = documents(world, collection)
    name = name or min(found)
    document = change if isinstance(change, dict) else change(found[name]) or found[name]
    world.store.transaction(lambda t: t.put(collection, name, document))
    return name, documents(world, collection)[name]


def problems(world):
    listed = world.cli("status", "--json").json["problems"]
    return [problem["subject"] for problem in listed if problem["reason"] == "record_unreadable"]


def add_fields(document):
    document["later"] = {"a": [1]}
    if attempt := document.get("attempt"):
        attempt["rounds"] = attempt["tracking"]["session"]["rounds"] = attempt["timeline"][0]["rounds"] = 3


@pytest.mark.parametrize("collection", ["issues", "attempts", "repositories", "accounts", "sessions"])
def test_an_unknown_field_is_kept_through_a_rewrite(world_on_each_store, collection):
    world = world_on_each_store
    _, session = world.started()
    name, before = edit(world, collection, add_fields)
    session.deliver()
    world.reconcile()
    world.started()
    after = documents(world, collection)[name]
    assert after != before and after["later"] == {"a": [1]}
    if collection == "issues":
        copies = documents(world, "attempts")
        for attempt in (after["attempt"], copies[min(copies)]["attempt"]):
            assert (attempt["rounds"], attempt["tracking"]["session"]["rounds"]) == (3, 3)
            assert [step.get("rounds") for step in attempt["timeline"]] == [3, None, None, None]


def test_an_attempts_unknown_fields_survive_a_backup_and_do_not_pass_to_the_next_attempt(world):
    issue, session = world.started()
    name, _ = edit(world, "issues", add_fields)
    assert world.cli("backup", world.folder / "copy").code == 0
    world.lose_store()
    assert world.cli("restore", world.folder / "copy").code == 0
    assert documents(world, "issues")[name]["attempt"]["rounds"] == 3
    session.fail()
    world.cli("retry", "acme/app#1")
    world.sweep()
    after = documents(world, "issues")[name]
    assert world.starts == [issue.number] * 2 and "later" in after and "rounds" not in after["attempt"]


@jules.under_its_policy
def test_an_unknown_reason_is_shown_and_its_attempt_is_followed(world):
    issue, session = world.started()
    why = {"reason": "from_the_future", "message": "Something new.", "until": None}
    edit(world, "issues", lambda document: document["attempt"].update(why=why))
    world.reconcile()
    assert "(`from_the_future`)" in world.status_comment(issue)
    assert world.cli("explain", "acme/app#1", "--json").json["reason"] == "from_the_future"
    assert "Something new." in world.cli("report", "--out", "-").out
    session.deliver()
    world.reconcile()
    assert world.state(issue) == ("in_review", "in_review")


DAMAGE = {
    "a field": lambda document: document.update(revision="seven"),
    "a newer format": lambda document: document.update(format=3),
    "everything": {"nothing": "left"},
}


@jules.under_its_policy
@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("running", [False, True])
def test_an_unreadable_issue_starts_nothing_is_listed_and_the_rest_go_on(world_on_each_store, damage, running):
    world = world_on_each_store
    world.configure(max_dispatch_per_sweep=int(running))
    damaged = world.approved()
    world.sweep()
    name, stored = edit(world, "issues", DAMAGE[damage])
    world.configure(max_dispatch_per_sweep=2)
    other, session = world.started()
    damaged.comment("/agent retry --force", by="maintainer")
    session.deliver()
    assert world.sweep(damaged).needs_look
    world.reconcile()
    assert len(world.sessions(damaged)) == running and world.state(other) == ("in_review", "in_review")
    assert documents(world, "issues")[name] == stored and problems(world) == [f"issues/{name}"]
    assert [world.cli(*command).code for command in (["stats"], ["report", "--out", "-"])] == [0, 0]


@jules.on_its_lane
@pytest.mark.parametrize("collection", ["accounts", "sessions", "session_scans"])
def test_an_unreadable_record_of_a_lane_closes_that_lane_alone(world, collection):
    world.configure(lanes=[JULES_LANE, LANES["cursor"]])
    world.started()
    key = next(name for name in documents(world, collection) if name.startswith("jules"))
    name, stored = edit(world, collection, DAMAGE["a newer format"], key)
    assert world.started()[1].provider == "cursor"
    world.reconcile()
    assert documents(world, collection)[name] == stored and problems(world) == [f"{collection}/{name}"]


def test_an_unreadable_repository_starts_nothing_and_the_others_go_on(world):
    other = world.add_repository("acme/docs")
    world.configure(repositories={"acme/app": {}, "acme/docs": {}})
    world.started()
    name, stored = edit(world, "repositories", DAMAGE["a newer format"])
    waiting, elsewhere = world.approved(), world.approved(repo=other)
    swept = world.cli("sweep")
    assert swept.code == 1 and "Upgrade agent-dispatch" in swept.out
    assert (len(world.sessions(waiting)), len(world.sessions(elsewhere))) == (0, 1)
    assert documents(world, "repositories")[name] == stored and problems(world) == [f"repositories/{name}"]


def test_an_unreadable_entry_of_the_ledger_closes_a_lane_with_a_budget(world):
    world.configure(lanes=[LANES["cursor"] | {"max_daily_spend": 50}])
    world.started()
    name, _ = edit(world, "spend", lambda document: document["entry"].update(amount="much"))
    waiting = world.approved()
    world.sweep()
    assert world.sessions(waiting) == [] and problems(world) == [f"spend/{name}"]


def test_an_unreadable_pause_still_pauses(world):
    world.cli("pause", "acme/app")
    name, stored = edit(world, "pauses", DAMAGE["everything"])
    assert "Still paused" in world.cli("resume", "--yes").out and world.cli("pause", "acme/app").code == 1
    world.approved()
    world.sweep()
    assert world.starts == [] and documents(world, "pauses")[name] == stored and problems(world) == [f"pauses/{name}"]


def test_a_backup_carries_an_unreadable_document_and_a_mended_one_is_no_longer_listed(world):
    issue, _ = world.started()
    name, stored = edit(world, "issues", DAMAGE["a newer format"])
    assert world.cli("backup", world.folder / "copy").code == 0
    world.lose_store()
    assert world.cli("restore", world.folder / "copy").code == 0
    world.sweep()
    assert documents(world, "issues")[name] == stored and world.starts == [issue.number]
    edit(world, "issues", lambda document: document.update(format=2))
    assert problems(world) == []


@jules.on_its_lane
def test_a_reply_that_the_first_release_had_marked_as_sent_is_not_sent_again(world):
    issue, session = world.started()
    now = world.clock.now()
    command = {"verb": "reply", "by": "maintainer", "at": now, "argument": "Yes.", "sent_at": now}
    outbox = format1_records.issue({"command": command}, now)["outbox"]
    edit(world, "issues", lambda document: document.update(outbox=outbox))
    for _ in range(2):
        world.reconcile()
        world.wait(minutes=6)
    assert session.messages == [] and "It is not sent again." in world.status_comment(issue)
