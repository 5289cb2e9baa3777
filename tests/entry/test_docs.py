"""The manual names what exists, and all of it."""

import json
import re
from typing import get_args

import jsonschema
import pytest
import typer
from markdown_it import MarkdownIt

from agent_dispatch.cli.app import app
from agent_dispatch.core.issue.record import Verb
from agent_dispatch.core.model import settings_file
from agent_dispatch.core.model.repository_record import RepoConfigFile
from agent_dispatch.core.policy import repo_config
from agent_dispatch.core.policy.dispatch import LanePolicy, Policy
from agent_dispatch.core.policy.overrides import narrow
from agent_dispatch.core.reasons import Reason
from agent_dispatch.core.routing.policy import RoutingPolicy
from agent_dispatch.queue.request import Function
from tests.support.shared import ROOT
from tools import lifecycle
from tools.package import read_variables

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
REFERENCE = "docs/configuration.md"
CLI = typer.main.get_command(app)
#: They say where a limit comes from, and have no effect.
NOTES = ("plan", "source", "checked_at")


def text(page):
    return (ROOT / page).read_text(encoding="utf-8")


def first_cells(page, heading, until="\n##"):
    """The first word of each span of code, in the first column of the tables under that heading."""
    section = text(page).partition(heading)[2]
    if until:
        section = section.partition(until)[0]
    cells = re.findall(r"(?m)^\| (.*?) \|", section)
    return {span.split()[0] for cell in cells for span in re.findall("`(.+?)`", cell)}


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
    documented = first_cells("docs/start.md", "## Your project's commands")
    documented |= first_cells(REFERENCE, "## A repository's own file")
    assert documented == set(repo_config.OwnRules.model_fields) - {"json_schema"}


def test_the_readme_lists_every_page():
    assert all(f"(docs/{page.name})" in text("README.md") for page in PAGES[2:])


def test_each_page_that_the_product_names_exists():
    sources = [*(ROOT / "functions").rglob("*.py"), *(ROOT / "infra").glob("*.tf"), *(ROOT / "infra").glob("*.py")]
    ours = [
        source for source in sources if "runner" not in source.parts
    ]  # The runner names files of the user's project.
    named = {name for source in ours for name in re.findall(r"\bdocs/[a-z-]+\.md", text(source))}
    assert named and {name for name in named if not (ROOT / name).exists()} == set()


def test_each_reason_has_its_line():
    assert first_cells("docs/why-it-waits.md", "## The issue itself", until=None) == set(Reason)


def test_each_command_has_its_line():
    assert first_cells(REFERENCE, "## Commands") == set(CLI.commands)
    by_hand = set(re.findall(r"`sessions (\w+)", text("docs/sessions.md")))
    assert by_hand == set(CLI.commands["sessions"].commands) - {"reply"}


def test_each_comment_command_has_its_line():
    verbs = {verb for page in PAGES for verb in re.findall(r"/agent ([a-z]+)", text(page))}
    in_the_table = set(re.findall(r"(?m)^\| `/agent ([a-z]+)", text("docs/daily-use.md")))
    assert verbs == in_the_table == set(get_args(Verb)) - {"release", "help"}


def code_in(page):
    """Each line of a block of code, and each span."""
    for block in MarkdownIt().enable("table").parse(text(page)):
        if block.type == "fence" and block.info in ("sh", "console"):
            yield from (line.partition("  #")[0] for line in block.content.splitlines())
        yield from (child.content for child in block.children or () if child.type == "code_inline")


def commands_in(page):
    """The words after `agent-dispatch`, or those of a span such as `sweep --backfill`."""
    for code in code_in(page):
        called = re.search(r"(?:^|\s|bin/)agent-dispatch ([^|>]+)", code)
        words = (called[1] if called else code).split()
        if called or (words and words[0] in CLI.commands):
            yield words


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_exists_with_its_options(page):
    for name, *rest in commands_in(page):
        command = CLI.commands[name]
        if name == "sessions" and rest:
            command = command.commands[rest[0]]
        options = {spelling for parameter in command.params for spelling in parameter.opts}
        assert {word for word in rest if word.startswith("--")} <= options, f"{name} {rest}"
    targets = {code.split()[1] for code in code_in(page) if re.fullmatch(r"make \w+ *", code)}
    assert targets <= set(re.findall(r"(?m)^(\w+):", text("Makefile")))


def test_every_variable_is_one_that_the_product_knows():
    files = [*(ROOT / "functions").rglob("*.py"), *(ROOT / "infra").glob("*.tf"), *(ROOT / "config").glob("*.json")]
    known = "".join(map(text, files)) + "".join(
        map(text, (ROOT / "functions/agent_dispatch/workflows/source").iterdir())
    )
    known += " ".join(f"AGENT_DISPATCH_{function.upper()}_URL" for function in get_args(Function))
    named = {name for page in PAGES for name in re.findall(r"\b(?:AGENT|GITHUB)_[A-Z_]+", text(page))}
    assert len(named) > 15 and {name for name in named if name not in known} == set()


def defaults_in(heading):
    """Each key of a table, with its default. A row of several keys has one word for all, or a value for each."""
    table = text(REFERENCE).partition(f"| {heading} | Default | Meaning |\n|---|---|---|\n")[2].partition("\n\n")[0]
    for row in table.splitlines():
        keys, values = (cell.strip() for cell in row.split("|")[1:3])
        keys, each = re.findall("`(.+?)`", keys), re.findall("`(.+?)`", values)
        yield from zip(keys, each or [values] * len(keys), strict=True)


def assert_is_the_default(said, value, key):
    if said == "none":
        assert not value, key
    elif said == "listed":
        assert value, key
    elif said:
        assert json.loads(said) == value, key


def test_the_policys_table_has_every_key_with_its_shipped_default():
    shipped = Policy.model_validate_json(text("config/dispatch.json")).model_dump(mode="json", by_alias=True)
    for group in ("follow_up", "ci_backpressure"):
        shipped |= {f"{group}.{key}": value for key, value in shipped.pop(group).items() if key not in NOTES}
    said = dict(defaults_in("Key"))
    assert said.keys() == shipped.keys()
    for key, value in shipped.items():
        assert_is_the_default(said[key], value, key)


def test_the_lanes_table_has_every_key_with_its_default():
    lane = LanePolicy(name="any", provider="cursor").model_dump(mode="json", by_alias=True)
    said = dict(defaults_in("Lane key"))
    assert said.keys() == lane.keys()
    for key, value in lane.items():
        assert_is_the_default(said[key], value, key)


def test_the_lifecycles_diagram_is_that_of_the_transition_table():
    assert text(lifecycle.PAGE) == lifecycle.page(text(lifecycle.PAGE)), "Run `make schemas`."


def test_each_file_that_the_developers_guide_names_exists():
    named = set(re.findall(r"[\w/]+\.py\b", text("docs/development.md")))
    files = [path.as_posix() for folder in ("functions", "tests") for path in (ROOT / folder).rglob("*.py")]
    assert len(named) > 8 and {name for name in named if not any(f.endswith(f"/{name}") for f in files)} == set()
