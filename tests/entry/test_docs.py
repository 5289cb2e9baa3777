"""The manual names what exists, and all of it."""

import json
import re

import jsonschema
import pytest
from markdown_it import MarkdownIt

from agent_dispatch.cli.app import app
from agent_dispatch.core.model import settings_file
from agent_dispatch.core.model.repository_record import RepoConfigFile
from agent_dispatch.core.policy import repo_config
from agent_dispatch.core.policy.dispatch import LanePolicy, Policy
from agent_dispatch.core.policy.overrides import narrow
from agent_dispatch.core.reasons import Reason
from agent_dispatch.core.routing.policy import RoutingPolicy
from tests.support.shared import ROOT
from tools import lifecycle
from tools.package import read_variables

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def text(page):
    return (ROOT / page).read_text(encoding="utf-8")


def first_cells(page):
    """The names in code in the first column of the page's tables."""
    return {name for cell in re.findall(r"(?m)^\| (.*?) \|", text(page)) for name in re.findall(r"`([^` ]+)", cell)}


def anchors(page):
    return {
        re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in re.findall(r"(?m)^#+ (.*)", text(page))
    }


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_within_the_project_leads_somewhere(page):
    inline = (child for block in MarkdownIt().enable("table").parse(text(page)) for child in block.children or ())
    for link in filter(None, (token.attrGet("href") or token.attrGet("src") for token in inline)):
        path, _, anchor = link.partition("#")
        if "://" not in link:
            target = page.parent / path if path else page
            assert target.exists() and (not anchor or anchor in anchors(target)), link


def examples(*languages):
    for page in PAGES:
        for block in MarkdownIt().parse(text(page)):
            if block.type == "fence" and block.info.strip() in languages:
                yield pytest.param(block.content, id=f"{page.name}:{block.map[0] + 1}")


@pytest.mark.parametrize("example", list(examples("json")))
def test_every_policy_example_is_whole_valid_and_cautious(example, world):
    data = json.loads(example)
    keys = set(data) - {"$schema"}
    (file := world.folder / "example.json").write_text(example)
    if "project" in keys:
        assert read_variables(file)
    elif keys <= set(RoutingPolicy.model_fields):
        assert world.cli("check", "--routing", file).code == 0
    elif "extends" in keys or keys & {*Policy.model_fields, *LanePolicy.model_fields}:
        assert data.get("extends") == "default", 'Write a whole policy, with "extends": "default".'
        jsonschema.validate(data, json.loads(text("config/dispatch.schema.json")))
        result = world.cli("check", "--policy", file, "--json").json
        assert (result["findings"], result["warnings"]) == ([], [])


@pytest.mark.parametrize("example", [each for each in examples("yaml") if settings_file.PATH in each.values[0]])
def test_every_example_of_a_repositorys_own_file_is_valid_under_the_default(example, world):
    world.configure(base="dispatch")
    narrowed = narrow(world.runtime.policies.dispatch, RepoConfigFile("", example))
    assert (narrowed.fault, narrowed.overruled) == (None, ())


def test_each_key_of_a_repositorys_own_file_has_its_line():
    assert set(repo_config.OwnRules.model_fields) - {"json_schema"} <= first_cells("docs/repositories.md")


def test_the_readme_lists_every_page():
    assert all(f"(docs/{page.name})" in text("README.md") for page in PAGES[2:])


def test_each_reason_has_its_line():
    assert first_cells("docs/reasons.md") == set(Reason)


def test_each_command_and_policy_key_has_its_line():
    commands = {command.name or command.callback.__name__ for command in app.registered_commands}
    keys = {field.alias or name for model in (Policy, LanePolicy) for name, field in model.model_fields.items()}
    assert commands | keys <= first_cells("docs/configuration.md")


def test_the_lifecycles_page_is_that_of_the_transition_table():
    assert text("docs/lifecycle.md") == lifecycle.page(text("docs/lifecycle.md")), "Run `make schemas`."


def test_each_file_that_the_developers_guide_names_exists():
    named = set(re.findall(r"[\w/]+\.py\b", text("docs/development.md")))
    files = [path.as_posix() for folder in ("functions", "tests") for path in (ROOT / folder).rglob("*.py")]
    assert len(named) > 15 and {name for name in named if not any(f.endswith(f"/{name}") for f in files)} == set()
