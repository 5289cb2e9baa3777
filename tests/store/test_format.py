"""What an earlier release stored must open, whole."""

import json

from agent_dispatch.store.tables import TABLES
from tests.support.shared import ROOT

DOCUMENTS = ROOT / "tests/data/store-format-1.jsonl"


def keeps(new, old):
    """A later release may add fields, and must lose or change none."""
    if isinstance(old, dict):
        return all(name in new and keeps(new[name], value) for name, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(keeps, new, old))
    return new == old


def test_format_1_opens_whole(world):
    rows = [json.loads(line) for line in DOCUMENTS.read_text(encoding="utf-8").splitlines()]
    tables = {table.name: table for table in TABLES}
    for row in rows:
        table, name = tables[row["collection"]], row["key"]
        record = table.decode(row["document"])
        assert table.key_of(record) == name
        table.save(world.store, record)
        assert keeps(world.store.get(table.name, [name])[name], row["document"]), name
    assert {row["collection"] for row in rows} >= {"repositories", "issues", "sessions", "attempts", "pauses", "turns"}
    assert "Fix typo in README.md" in world.cli("status", "--json").out
