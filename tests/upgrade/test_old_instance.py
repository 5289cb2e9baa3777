"""The real code of an old release is in the middle of a run when this release first meets the store."""

import itertools
import uuid
from contextlib import suppress

import pytest

from agent_dispatch.base.errors import Busy
from agent_dispatch.store.port import Query
from tests.support.world import World
from tests.upgrade.releases import Recording, documents
from tests.upgrade.story import left_by


def with_much_to_do(world, old):
    """Costs to record, a failure to tell of, a retry to carry out and an issue to start."""
    story = left_by(Recording(old.release), world)
    story.agents_finish()
    world.sessions(story.commanded)[0].fail()
    world.configure(max_in_flight=20)
    world.wait(minutes=3)
    return story


def run_both(world, old):
    return [old.run(world, command) for command in ("reconcile", "sweep")]


def interrupt(world, place, *, frozen):
    """At that call that changes something, this release migrates and runs. The list says whether the call came."""
    writes, came = itertools.count(), []

    def take_over():
        came.append(True)
        for run in (world.reconcile, world.sweep):
            with suppress(Busy):
                run()

    @world.sandbox.around
    def hook(call):
        chosen = not came and call.writes and next(writes) == place
        if chosen and frozen:
            world.wait(seconds=61)
            take_over()
        yield
        if chosen and not frozen:
            take_over()

    return came


@pytest.mark.parametrize("frozen", [False, True], ids=["before a write is answered", "frozen until its lease lapses"])
def test_whichever_writes_last_nothing_happens_twice(old_release, store_url, tmp_path, frozen):
    on_firestore = store_url.startswith("firestore")
    for place in itertools.count(step=5 if on_firestore else 1):  # The emulator is several times slower.
        (folder := tmp_path / str(place)).mkdir()
        world = World(folder, f"firestore://test-{uuid.uuid4().hex[:12]}/(default)" if on_firestore else None)
        story = with_much_to_do(world, old_release)
        came = interrupt(world, place, frozen=frozen)
        run_both(world, old_release)
        if not came:
            break
        story.finish()
        story.check_starts_and_costs()
        if not frozen:  # A worker of any release that thaws with a comment in its hand still posts that.
            story.check_comments()
    assert place >= 8


def test_an_old_release_starts_and_changes_nothing_once_the_store_is_migrated(world_on_each_store, old_release):
    world = world_on_each_store
    story = with_much_to_do(world, old_release)
    world.store.query(Query("repositories"))
    before = documents(world)
    world.forget_calls()
    for result in run_both(world, old_release):
        assert result.code != 0 and "Upgrade agent-dispatch" in result.out + result.err
    assert world.writes == []
    after = documents(world)
    assert {name[0] for name in after if after[name] != before.get(name)} <= {"heartbeats", "policies"}
    story.finish()
    story.check_the_end()


def test_a_cost_that_an_old_run_records_after_the_migration_is_counted_once(world_on_each_store, old_release):
    """It adopts a session for an issue that had no record, so nothing fences it off."""
    world = world_on_each_store
    left_by(Recording(old_release.release), world)
    issue = world.issue("The issue of a lost store", labels=["agent:dispatched"])
    session = world.sandbox.cursor.add_session(f"[agent-dispatch acme/app#{issue.number} 0123456789]", repo=world.repo)
    session.charge(100)
    session.fail()
    world.wait(minutes=3)

    def spent():
        return sum(each["amount"] for each in world.cli("stats", "--json").json["total"]["spend"])

    def migrate_once_it_is_read():
        if world.sandbox.calls[-1].json["variables"].get("number") == issue.number:
            world.store.query(Query("repositories"))

    earlier, name = spent(), ("issues", f"{world.repo.id}~{issue.number}")
    world.sandbox.after("github", "POST", "/graphql", migrate_once_it_is_read, times=None)
    old_release.run(world, "sweep", "--issue", issue.number)
    stored = documents(world)
    assert (stored["repositories", str(world.repo.id)]["format"], stored[name]["format"]) == (2, 1)
    assert stored[name]["attempt"]
    issue.close()
    world.wait(minutes=3)
    world.sweep(issue)
    assert spent() == earlier + 100 and len(world.sessions(issue)) == 1
