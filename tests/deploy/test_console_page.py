import re
from dataclasses import fields

import pytest

from agent_dispatch.core.attempt.record import Attempt
from agent_dispatch.store.tables import ISSUES, REPOSITORIES, TABLES
from tests.support.shared import ROOT

PAGE = (ROOT / "docs/cloud.md").read_text(encoding="utf-8")


def test_the_manual_names_each_collection():
    console = PAGE.partition("## The Firestore console")[2]
    assert [table.name for table in TABLES if f"`{table.name}`" not in console] == []


@pytest.mark.parametrize("table", [ISSUES, REPOSITORIES], ids=lambda table: table.name)
def test_the_manual_explains_each_field_that_an_operator_reads(world, table):
    world.started()
    section = re.search(rf"^### `{table.name}`\n(.*?)(?:^##|\Z)", PAGE, re.MULTILINE | re.DOTALL)[1]
    names = set(table._adapter.json_schema()["properties"]).union(*world.store.scan(table.name)) - {"format", "unknown"}
    if table.name == "issues":
        names |= {field.name for field in fields(Attempt)}
    assert {name for name in names if f"`{name}`" not in section} == set()
