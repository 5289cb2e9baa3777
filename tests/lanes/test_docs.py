"""docs/lanes.md says what the adapters declare, and its policies load."""

import json
import re
from pkgutil import resolve_name

import pytest

from agent_dispatch.lanes.registry import providers
from tests.support.shared import ROOT

PAGE = (ROOT / "docs/lanes.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("provider", providers())
def test_the_table_agrees_with_the_declared_capabilities(provider):
    table = PAGE.partition("## The providers\n\n")[2].partition("\n\n")[0]
    header, _, *rows = ([cell.strip(" `") for cell in line.split("|")[1:-1]] for line in table.splitlines())
    said = {row[0]: row[header.index(provider)] for row in rows}
    entry = providers()[provider]
    can = resolve_name(entry.adapter).capabilities
    assert said["Key"] == entry.key_env if entry.key_env else not said["Key"].isupper()
    assert said["Policy must name"] == ", ".join(entry.requires)
    offered = [said[row] == "yes" for row in ("Proof", "Cancel", "Plans", "models", "Screenshots")]
    assert offered == [can.publishes_work, can.cancel, can.last_words, can.model, bool(can.screenshots)]
    assert (said["/agent reply"] != "as a round") is can.message
    assert said["A stall is judged by"] == ("silence" if can.progress else "age")
    assert said["Spend"] == (can.cost_unit or "not reported")
    assert said["Longest prompt"].startswith(f"{can.max_prompt_bytes or can.max_prompt_characters:,}")


def test_the_example_of_several_lanes_starts_work_on_its_first(world):
    keys = json.loads(re.search(r"```json\n(.*?)```", PAGE, re.DOTALL)[1])
    world.configure(base="dispatch", **keys)
    _, session = world.started()
    assert session.provider == keys["lanes"][0]["provider"]
