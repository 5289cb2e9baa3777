import re
from dataclasses import fields

import pytest

from agent_dispatch.core.attempt.record import Attempt
from agent_dispatch.store.tables import TABLES
from tests.support.shared import ROOT


@pytest.mark.parametrize("table", TABLES, ids=lambda table: table.name)
def test_the_operators_page_explains_each_field_in_the_console(world, table):
    world.started()
    page = (ROOT / "docs/operate.md").read_text()
    section = re.search(rf"^### `{table.name}`\n(.*?)(?:^##|\Z)", page, re.MULTILINE | re.DOTALL)[1]
    names = set(table._adapter.json_schema()["properties"]).union(*world.store.scan(table.name)) - {"format", "unknown"}
    if table.name == "issues":
        names |= {field.name for field in fields(Attempt)}
    assert {name for name in names if f"`{name}`" not in section} == set()
