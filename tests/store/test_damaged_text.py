"""One damaged byte in a SQLite file, so that a document is no longer JSON."""

import json
import sqlite3
from contextlib import closing

import pytest

from agent_dispatch.store import damage
from agent_dispatch.store.port import Query
from agent_dispatch.store.sqlite import SqliteStore

#: What is overwritten, and by what.
BYTES = {"a colon": (b'": ', b'"? '), "not UTF-8": (b'": ', b'"\xff '), "a brace": (b"{", b"\0")}


def overwrite(path, collection, old, new):
    """As a disk would: behind SQLite's back. Returns the document's id."""
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        key, body = db.execute("SELECT key, body FROM documents WHERE collection = ?", [collection]).fetchone()
    start = body.encode()[:150]
    path.write_bytes(path.read_bytes().replace(start, start.replace(old, new, 1)))
    return key


def damaged(world, collection, how="a colon"):
    """Moves the world to a damaged copy of its store, which no connection has seen."""
    copy = world.folder / "damaged.db"
    with closing(sqlite3.connect(world.env["AGENT_DISPATCH_STORE"].removeprefix("sqlite:///"))) as source:
        source.execute("VACUUM INTO ?", [str(copy)])
    key = overwrite(copy, collection, *BYTES[how])
    world.env["AGENT_DISPATCH_STORE"] = f"sqlite:///{copy}"
    return f"{collection}/{key}"


def listed(world):
    problems = world.cli("status", "--json").json["problems"]
    return [problem["subject"] for problem in problems if problem["reason"] == "record_unreadable"]


@pytest.mark.parametrize("how", BYTES)
def test_a_damaged_issue_is_listed_keeps_its_slot_and_the_rest_go_on(world, how):
    world.configure(max_in_flight=2)
    issue, _ = world.started()
    assert world.cli("backup", world.folder / "copy").code == 0
    name = damaged(world, "issues", how)
    assert listed(world) == [name] and f"{name} is damaged" in world.cli("doctor").out

    world.restart()
    second, _ = world.approved(), world.approved()
    world.sweep(), world.reconcile()
    assert world.starts == [issue.number, second.number]
    assert listed(world) == [name]
    assert world.cli("backup", world.folder / "later").code == 0
    assert world.cli("restore", "--replace", world.folder / "copy").code == 0
    assert listed(world) == []


@pytest.mark.parametrize("collection", ["repositories", "attempts", "spend", "heartbeats", "actions", "pauses"])
def test_no_command_fails_with_a_traceback_and_doctor_names_the_document(world, collection):
    world.started()
    world.cli("pause", "--by", "ada")
    name = damaged(world, collection)
    examined = world.cli("doctor")
    assert examined.code == 1 and name in examined.out
    for command in (["status"], ["stats"], ["log"], ["report", "--out", "-"], ["sweep"], ["reconcile"]):
        assert world.cli(*command).code in (0, 1), command


def test_a_store_with_a_damaged_text_takes_a_new_index_and_loses_no_byte(tmp_path):
    path = tmp_path / "store.db"
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("CREATE TABLE documents (collection TEXT, key TEXT, body TEXT, PRIMARY KEY (collection, key))")
        db.execute("INSERT INTO documents VALUES ('spend', 'a', ?)", ['{"format": 2, "x"? 1, "amount": 7}'])
    for writable in (False, True):
        with closing(SqliteStore(path, prepare=writable)) as store:
            assert store.sum(Query("spend", summed="amount")) == 7
            assert store.get("spend", ["a"])["a"]["damaged_text"] == '{"format": 2, "x"? 1, "amount": 7}'


def test_a_document_that_no_longer_agrees_with_an_index_can_be_written(tmp_path):
    path = tmp_path / "store.db"
    with closing(SqliteStore(path)) as store:
        store.insert("issues", "a", {"branch": "main", "repository_id": 1})
    overwrite(path, "issues", b"main", b"mail")
    with closing(SqliteStore(path)) as store:
        store.transaction(lambda transaction: transaction.delete("issues", "a"))
        assert store.count(Query("issues", (("repository_id", "==", 1), ("branch", "==", "main")))) == 0


def test_only_the_damaged_field_is_missing_from_the_stand_in():
    text = json.dumps({"a": 1, "b": {"c": 2, "d": 3}, "e": [{"f": 4, "g": 5}]}).replace('"c":', '"c"?')
    assert damage.stand_in(text.encode()) == {
        "a": 1,
        "e": [{"f": 4, "g": 5}],
        "format": "damaged",
        "damaged_text": text,
    }
