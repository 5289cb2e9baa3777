"""Stores and backups that the old releases really wrote, with work in flight."""

import itertools

import pytest

from agent_dispatch.cli.dashboard import dashboard_app
from agent_dispatch.cli.options import CliContext
from agent_dispatch.store.migrations import format1, rewriting
from agent_dispatch.store.migrations.migrating_store import MigratingStore
from agent_dispatch.store.opening import open_unmigrated
from agent_dispatch.store.port import Query
from agent_dispatch.store.tables import TABLES
from tests.upgrade.releases import documents
from tests.upgrade.story import Story, left_by, totals


def migrate(world):
    world.store.query(Query("repositories"))


def unmigrated(world):
    return [name for name, document in documents(world).items() if format1.must_be_rewritten(name[0], document)]


def test_the_recording_has_work_of_every_kind(world, recording):
    story = left_by(recording, world)
    assert {document["format"] for document in documents(world).values()} == {1}
    assert world.state(story.unconfirmed) == ("starting", "create_unconfirmed")
    assert world.state(story.held) == ("needs_attention", "cancelled")
    assert world.state(story.quarantined) == ("needs_attention", "session_failed")
    assert [world.state(issue)[0] for issue in (story.done, story.in_review)] == ["done", "in_review"]
    assert world.record(story.commanded).request == ("maintainer", "retry")
    assert world.record(story.queued).queue
    assert (world.state(story.revising)[1] == "revising") == story.has_rounds


def test_every_document_opens_whole(world_on_each_store, recording):
    world = world_on_each_store
    left_by(recording, world)
    for table in TABLES:
        records, set_aside = table.decode_valid(world.store.query(Query(table.name)))
        left_over = {field for record in records for each in record.unknown_fields for field in each.fields}
        assert set_aside == [] and left_over <= {"notice_digest"}  # Which a20f3a7 no longer knew.
    assert unmigrated(world) == []


def test_the_totals_are_those_that_the_old_release_showed(world_on_each_store, recording):
    world = world_on_each_store
    story = left_by(recording, world)
    assert totals(world.cli, has_rounds=story.has_rounds) == recording.shown
    migrate(world)
    assert unmigrated(world) == []
    assert totals(world.cli, has_rounds=story.has_rounds) == recording.shown


def test_commands_that_only_read_leave_the_store_as_it_was(world_on_each_store, recording):
    world = world_on_each_store
    story = left_by(recording, world)
    before = documents(world)
    world.forget_calls()
    issue = f"acme/app#{story.quarantined.number}"
    assert "$0.75" in world.cli("explain", issue).out and "$0.75" in world.cli("report", "--out", "-").out
    for command in (["status"], ["sweep", "--dry-run"], ["reconcile", "--dry-run"], ["backup", world.folder / "copy"]):
        result = world.cli(*command)
        assert result.code == 0, result
    assert documents(world) == before and world.writes == []


def test_the_work_in_flight_is_carried_to_its_end(world_on_each_store, recording):
    story = left_by(recording, world_on_each_store)
    story.agents_finish()
    story.finish()
    story.check_the_end()


def test_a_dashboard_that_was_opened_before_the_migration_shows_what_happens_after_it(world, recording):
    story = left_by(recording, world)
    web = dashboard_app(CliContext(world.env, world.client, world.clock)).test_client()
    assert "$32" not in web.get("/").text
    story.agents_finish()
    story.carry_on()
    assert "$32" in web.get("/").text


@pytest.mark.parametrize("made_by", ["the old release", "this release, before migrating", "this release"])
def test_a_backup_restores_whole(world_on_each_store, recording, made_by):
    world, backup = world_on_each_store, recording.folder / "backup.jsonl"
    story = Story(world, recording)
    if made_by != "the old release":
        backup, source = world.folder / "copy", f"sqlite:///{world.folder}/source.db"
        recording.fill(source)
        target, world.env["AGENT_DISPATCH_STORE"] = world.env["AGENT_DISPATCH_STORE"], source
        world.restart()
        if made_by == "this release":
            migrate(world)
        assert world.cli("backup", backup).code == 0
        world.env["AGENT_DISPATCH_STORE"] = target
        world.restart()
    assert world.cli("restore", backup).code == 0 and unmigrated(world) == []
    assert totals(world.cli, has_rounds=story.has_rounds) == recording.shown
    story.agents_finish()
    story.finish()
    story.check_the_end(retried=False)  # A restore drops a command that waits.


class Killed(BaseException):
    pass


class Dying:
    """Its process is killed at one write. With `committed`, that is just after the write's transaction."""

    def __init__(self, store, fatal_write, committed):
        self._store, self._writes_left, self._committed = store, fatal_write, committed
        self.get, self.query = store.get, store.query

    def transaction(self, work):
        result = self._store.transaction(lambda transaction: work(_Counting(transaction, self._write)))
        if self._writes_left < 0:
            raise Killed
        return result

    def _write(self):
        self._writes_left -= 1
        if self._writes_left < 0 and not self._committed:
            raise Killed


class _Counting:
    def __init__(self, transaction, count):
        self._transaction, self._count, self.get = transaction, count, transaction.get

    def put(self, *what):
        self._count()
        self._transaction.put(*what)

    def delete(self, *what):
        self._count()
        self._transaction.delete(*what)


def empty(world):
    names = list(documents(world))
    open_unmigrated(world.env["AGENT_DISPATCH_STORE"]).transaction(lambda t: [t.delete(*name) for name in names])


@pytest.mark.parametrize("committed", [False, True])
def test_a_kill_at_any_write_changes_nothing_in_the_end(world_on_each_store, recording, committed, monkeypatch):
    monkeypatch.setattr(rewriting, "BATCH", 2)
    world, url = world_on_each_store, world_on_each_store.env["AGENT_DISPATCH_STORE"]
    left_by(recording, world)
    migrate(world)
    whole, beneath = documents(world), open_unmigrated(url)
    for fatal_write in itertools.count():
        empty(world)
        recording.fill(url)
        try:
            MigratingStore(Dying(beneath, fatal_write, committed), world.clock.now).query(Query("repositories"))
            break
        except Killed:
            # The next process only begins a transaction, as a reservation does, and must find all of it done.
            MigratingStore(beneath, world.clock.now).transaction(lambda transaction: None)
        assert documents(world) == whole, fatal_write
    assert fatal_write >= 18  # The accounts and the repository, and each attempt with its issue.


@pytest.mark.parametrize("collection", ["issues", "attempts", "repositories"])
def test_a_damaged_document_is_left_for_a_person_and_the_rest_is_migrated(world, recording, collection, monkeypatch):
    monkeypatch.setattr(rewriting, "BATCH", 1)
    story = left_by(recording, world)
    beneath, stored = open_unmigrated(world.env["AGENT_DISPATCH_STORE"]), documents(world)
    prefix = str(world.repo.id) if collection == "repositories" else f"{world.repo.id}~{story.revising.number}"
    name = min(name for name in stored if name[0] == collection and name[1].startswith(prefix))
    damaged = stored[name] | {"name" if collection == "repositories" else "number": None}
    beneath.transaction(lambda t: t.put(*name, damaged))
    migrate(world)
    assert unmigrated(world) == [name] and documents(world)[name] == damaged
    assert f"{collection}/{name[1]}" in [each["subject"] for each in world.cli("status", "--json").json["problems"]]
    beneath.transaction(lambda t: t.put(*name, stored[name]))
    world.store.get(collection, [name[1]])
    assert unmigrated(world) == [] and totals(world.cli, has_rounds=story.has_rounds) == recording.shown
