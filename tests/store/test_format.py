"""What an earlier release stored must open, whole."""

import json

from agent_dispatch.store.opening import open_unmigrated
from agent_dispatch.store.tables import TABLES
from tests.support.shared import ROOT

DOCUMENTS = ROOT / "tests/data/store-format-1.jsonl"


def test_format_1_opens_whole(world):
    rows = [json.loads(line) for line in DOCUMENTS.read_text(encoding="utf-8").splitlines()]
    tables = {table.name: table for table in TABLES}
    beneath = open_unmigrated(world.env["AGENT_DISPATCH_STORE"])
    beneath.transaction(lambda t: [t.put(row["collection"], row["key"], row["document"]) for row in rows])
    for row in rows:
        table, name = tables[row["collection"]], row["key"]
        record = table.decode(world.store.get(table.name, [name])[name])
        left_over = {field for each in record.unknown_fields for field in each.fields}
        assert table.key_of(record) == name and not left_over
    assert {row["collection"] for row in rows} >= {"repositories", "issues", "sessions", "attempts", "pauses", "turns"}
    assert "Fix typo in README.md" in world.cli("status", "--json").out
