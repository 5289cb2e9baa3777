"""The emulator runs any query without an index, and Firestore does not. So each query is tied to a declared one."""

import ast
import inspect
import itertools
import json
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from types import NoneType, UnionType
from typing import get_args, get_type_hints

import pytest

import agent_dispatch
from agent_dispatch.core.spend.record import LaunchKind
from agent_dispatch.store import queries
from agent_dispatch.store.port import Query
from agent_dispatch.store.tables import TABLES
from tests.support.shared import ROOT

DECLARED = json.loads((ROOT / "infra/indexes.json").read_bytes())
_SAMPLES = {
    int: [1],
    str: ["a"],
    bool: [False, True],
    Sequence[str]: [["a", "b"]],
    datetime: [datetime(2030, 1, 1, tzinfo=UTC)],
    LaunchKind: list(LaunchKind),
    NoneType: [None],
}


def _samples(kind):
    return [s for each in get_args(kind) for s in _samples(each)] if isinstance(kind, UnionType) else _SAMPLES[kind]


def every_query():
    """Each public function of the module, with and without each optional argument."""
    for name, function in inspect.getmembers(queries, inspect.isfunction):
        if function.__module__ == queries.__name__ and not name.startswith("_"):
            kinds = {key: kind for key, kind in get_type_hints(function).items() if key != "return"}
            for values in itertools.product(*map(_samples, kinds.values())):
                yield name, function(**dict(zip(kinds, values, strict=True)))


def needed(query):
    """The fields that must lead an index in any order, and those that must follow. None if automatic ones serve."""
    ranges = sorted(field for field, operator, _ in query.where if operator not in ("==", "in"))
    ordered = list(dict.fromkeys([*query.order_by, *ranges, *filter(None, [query.summed])]))
    equal = {field for field, _, _ in query.where} - set(ordered)
    return None if not ordered or len(equal) + len(ordered) == 1 else (equal, ordered)


def indexes_for(query):
    equal, ordered = needed(query)
    return [
        index
        for index in DECLARED["composite"]
        if index["collection"] == query.collection
        and (set(index["fields"][: len(equal)]), index["fields"][len(equal) :]) == (equal, ordered)
    ]


@pytest.mark.parametrize(("name", "query"), list(every_query()))
def test_each_query_has_its_index(name, query):
    assert needed(query) is None or indexes_for(query), f"infra/indexes.json has no index for {name}: {needed(query)}"
    assert DECLARED["ttl"].get(query.collection) not in {*query.order_by, *(field for field, _, _ in query.where)}


@pytest.mark.parametrize("query", [pytest.param(q, id=name) for name, q in every_query()])
def test_no_query_orders_by_a_field_that_it_fixes(query):
    """Firestore has refused that, and the emulator does not (googleapis/python-firestore#703)."""
    assert {field for field, operator, _ in query.where if operator in ("==", "in")}.isdisjoint(query.order_by)


def test_a_query_with_no_index_is_noticed():
    for where, order_by in (
        ((("repository_id", "==", 1), ("queued_at", ">", 1)), ()),
        ((("repository_id", "==", 1),), ("rank",)),
        ((("repository_id", "==", 1), ("rank", "==", 1)), ("queue",)),
        ((), ("rank", "number")),
    ):
        assert indexes_for(Query("issues", where, order_by)) == []


def test_no_index_is_paid_for_and_unused():
    used = [index for _, query in every_query() if needed(query) for index in indexes_for(query)]
    assert [index for index in DECLARED["composite"] if index not in used] == []


def test_a_query_built_anywhere_else_has_one_filter_at_most_and_no_order():
    package = Path(agent_dispatch.__file__).parent
    for path in set(package.rglob("*.py")) - {Path(queries.__file__)}:
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Call) and getattr(node.func, "id", None) == "Query":
                where = node.args[1] if len(node.args) > 1 else ast.Tuple([])
                simple = isinstance(where, ast.Tuple) and len(where.elts) <= 1 and len(node.args) <= 2
                assert simple and {k.arg for k in node.keywords} <= {"limit"}, f"Move it to store/queries.py: {path}"


def test_the_documents_that_expire_are_history_and_carry_the_field(world):
    world.started()
    assert DECLARED["ttl"] == {"actions": "expire_at", "attempts": "expire_at", "spend": "expire_at"}
    stored = {table.name: list(world.store.scan(table.name)) for table in TABLES}
    expiring = {name for name, documents in stored.items() if any("expire_at" in d for d in documents)}
    assert expiring == {name for name in DECLARED["ttl"] if stored[name]} != set()
