"""One contract for every back end."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from agent_dispatch.base.errors import ConfigError
from agent_dispatch.core.model.control_records import Pause
from agent_dispatch.store.opening import open_store
from agent_dispatch.store.overlay import OverlayStore
from agent_dispatch.store.port import Query
from agent_dispatch.store.tables import PAUSES, TABLES, key
from tests.support import jules

NOON = datetime(2026, 10, 1, 12, tzinfo=UTC)


@pytest.fixture(params=["direct", "overlaid"])
def store(request, store_url):
    return open_store(store_url, read_only=request.param == "overlaid")


def put(store, **documents):
    store.transaction(lambda t: [t.put("things", name, document) for name, document in documents.items()])


def keys(store, *where, **how):
    return list(store.query(Query("things", where, **how)))


def test_documents_are_replaced_whole_and_deleted(store):
    put(store, a={"n": 1, "old": True}, b={"n": 2})
    put(store, a={"n": 3, "nested": {"dotted.key": ["é😀", None, -(2**62), 0.5]}})
    store.transaction(lambda t: [t.delete("things", name) for name in ("b", "never")])
    assert store.get("things", ["a", "b"]) == {"a": {"n": 3, "nested": {"dotted.key": ["é😀", None, -(2**62), 0.5]}}}
    assert store.get("others", ["a"]) == store.get("things", []) == {}


def test_a_merge_sets_whole_top_level_fields_and_keeps_the_others(store):
    put(store, a={"n": 1, "other": True, "nested": {"old": 1}})
    store.transaction(lambda t: [t.merge("things", name, {"n": None, "nested": {"new": 2}}) for name in "ab"])
    merged = {"n": None, "nested": {"new": 2}}
    assert store.get("things", ["a", "b"]) == {"a": merged | {"other": True}, "b": merged}


def test_queries_filter_order_limit_and_count(store):
    put(store, a={"n": 10, "k": "x", "on": True}, b={"n": 9, "k": "y", "on": False}, c={"n": -1, "k": "x", "on": True})
    put(store, d={"n": None, "k": None, "on": False})
    assert keys(store, ("k", "in", ["x", "y"]), order_by=("n",)) == ["c", "b", "a"]
    assert keys(store, ("k", "in", ["x", "y"]), order_by=("k", "n"), limit=2) == ["c", "a"]
    assert keys(store, ("n", ">", -1), order_by=("n",)) == ["b", "a"]
    assert keys(store, ("n", ">=", -1), ("on", "==", True), order_by=("n",)) == ["c", "a"]
    assert store.count(Query("things", (("k", "==", "x"),))) == 2
    assert store.count(Query("others")) == 0


def test_a_sum_takes_the_numbers_of_a_nested_field(store):
    figures = {"a": 1.5, "b": 2, "c": None, "d": "7"}
    put(store, **{name: {"at": NOON, "in": {"k": "x", "n": n}} for name, n in figures.items()})
    put(store, e={"at": NOON, "in": {"k": "y", "n": 40}}, f={"at": None, "in": {"k": "x", "n": 40}})
    query = Query("things", (("in.k", "==", "x"), ("at", ">=", NOON)), summed="in.n")
    assert store.sum(query) == store.transaction(lambda t: t.sum(query)) == 3.5
    assert store.sum(Query("others", summed="n")) == 0


def test_a_sum_sees_a_dry_runs_writes_in_place_of_what_they_replace(store):
    put(store, a={"n": 1}, b={"n": 2}, c={"n": 4})
    dry = OverlayStore(store)
    put(dry, a={"n": 10}, d={"n": 20})
    dry.transaction(lambda t: t.delete("things", "b"))
    assert [each.sum(Query("things", summed="n")) for each in (store, dry)] == [7, 34]


def test_ties_are_broken_by_key_whatever_was_written_last(store):
    for name in ("b", "c", "a", "b"):
        put(store, **{name: {"n": 1}})
    assert keys(store, order_by=("n",), limit=2) == ["a", "b"]


def test_times_compare_as_times(store):
    put(store, a={"at": NOON}, b={"at": NOON + timedelta(microseconds=1)}, c={"at": NOON + timedelta(seconds=1)})
    assert keys(store, ("at", ">", NOON), order_by=("at",)) == ["b", "c"]


def test_a_transaction_that_raises_writes_nothing(store):
    def work(transaction):
        transaction.put("things", "a", {"n": 1})
        raise ValueError("ours")

    with pytest.raises(ValueError, match="ours"):
        store.transaction(work)
    assert keys(store) == []


def test_concurrent_transactions_lose_no_update(store):
    def increment(transaction):
        transaction.put("things", "a", {"n": transaction.get("things", ["a"])["a"]["n"] + 1})

    put(store, a={"n": 0})
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: store.transaction(increment), range(8)))
    assert store.get("things", ["a"]) == {"a": {"n": 8}}


def test_one_of_many_inserts_wins(store_url):
    store = open_store(store_url)
    with ThreadPoolExecutor(8) as pool:
        inserted = list(pool.map(lambda who: store.insert("things", "a", {"by": who}), range(8)))
    assert sum(inserted) == 1 and store.get("things", ["a"]) == {"a": {"by": inserted.index(True)}}


def test_a_patch_replaces_whole_fields_keeps_the_others_and_creates_nothing(store_url):
    store = open_store(store_url)
    assert not store.patch("things", "a", {"n": 1}) and store.get("things", ["a"]) == {}
    store.insert("things", "a", {"n": 1, "inner": {"old": 1}})
    assert store.patch("things", "a", {"inner": {"12": "new"}})
    assert store.get("things", ["a"]) == {"a": {"n": 1, "inner": {"12": "new"}}}


def test_one_of_many_swaps_wins(store_url):
    store = open_store(store_url)

    def claim(who):
        return store.swap("things", "a", lambda held: None if held else {"by": who})

    with ThreadPoolExecutor(16) as pool:
        won = [who for who, success in enumerate(pool.map(claim, range(16))) if success]
    assert store.get("things", ["a"]) == {"a": {"by": won[0]}} and len(won) == 1
    assert store.swap("things", "a", lambda held: {"other": held["by"]})
    assert store.get("things", ["a"]) == {"a": {"other": won[0]}}


def test_a_scan_reads_past_its_pages(store):
    for batch in range(3):
        put(store, **{f"k{batch}-{n}": {"n": batch * 400 + n} for n in range(400)})
    assert sorted(document["n"] for document in store.scan("things")) == list(range(1200))


def test_any_name_makes_a_usable_key(store):
    pauses = [Pause(scope, "it", "owner", NOON) for scope in ("a/b", "a%2Fb", "lane:é ~", "it's")]
    PAUSES.save(store, *pauses)
    assert [PAUSES.get(store, pause.scope) for pause in pauses] == pauses


def test_an_overlay_leaves_the_store_beneath_alone(store_url):
    base = open_store(store_url)
    put(base, a={"n": 1}, b={"n": 2}, c={"n": 3})
    overlay = OverlayStore(base)
    put(overlay, a={"n": 9})
    overlay.transaction(lambda t: t.delete("things", "b"))
    assert keys(overlay, order_by=("n",), limit=1) == ["c"]
    assert keys(base, order_by=("n",)) == ["a", "b", "c"]


@jules.under_its_policy
def test_the_whole_job_runs_on_each_store_and_its_documents_read_back(world_on_each_store):
    world = world_on_each_store
    issue, session = world.started()
    session.deliver()
    world.reconcile()
    document = world.store.get("issues", [key(world.repo.id, 1)]).popitem()[1]
    assert (document["format"], document["state"], document["link"]) == (2, "in_review", issue.url)
    assert document["message"] == "Its pull request waits for review."
    assert {table.name for table in TABLES if list(table.scan(world.store))} >= {"attempts", "issues", "sessions"}


def test_opening_read_only_leaves_an_empty_file_empty(tmp_path):
    (tmp_path / "store.db").touch()
    assert keys(open_store(f"sqlite:///{tmp_path}/store.db", read_only=True)) == []
    assert (tmp_path / "store.db").stat().st_size == 0


def test_a_file_that_is_no_database_is_named_and_left_alone(tmp_path):
    notes = tmp_path / "notes.txt"
    notes.write_text("Not a database. " * 100)
    with pytest.raises(ConfigError, match=r"notes\.txt"):
        open_store(f"sqlite:///{notes}")
    assert notes.read_text() == "Not a database. " * 100
