"""What `init` does to .github/workflows/agent.yml."""

import subprocess
from textwrap import indent

import pytest
import yaml

from agent_dispatch.onboarding import existing
from agent_dispatch.workflows import (
    AGENTS,
    INSTALL_END,
    INSTALL_START,
    VERSION,
    identify,
    render,
    render_caller,
    render_reusable,
)
from tests.onboarding.machine import WORKFLOW
from tests.support.shared import ROOT

OWN = "# Our tools\n- uses: acme/setup@v1\n  with:\n    level: 3\n\n- run: |\n    # é\n    make deps\n\n      true"
#: As the `init` of version 2 wrote them.
OLD_NPM = "- name: Install dependencies (npm)\n  run: |\n    npm install --no-package-lock"
OLD_PIP = """\
- name: Install dependencies (pip, api)
  working-directory: "api"
  run: |
    python3 -m venv "$RUNNER_TEMP/venv"
    "$RUNNER_TEMP/venv/bin/pip" install -e '.[dev,test]'
    echo "VIRTUAL_ENV=$RUNNER_TEMP/venv" >> "$GITHUB_ENV"
    echo "$RUNNER_TEMP/venv/bin" >> "$GITHUB_PATH\""""


def version_2(install):
    """Its heading and marks, without the hundreds of lines around them."""
    steps = indent("\n".join(filter(None, (INSTALL_START, install, INSTALL_END))), "    ")
    return f"# agent-dispatch workflow: codex, version 2\njobs:\n  agent:\n    steps:\n{steps}\n"


@pytest.fixture(autouse=True)
def _short_version_2(monkeypatch):
    monkeypatch.setitem(existing._UNEDITED, ("codex", 2), existing._digest(version_2("").split("\n")))


def steps(machine):
    text = machine.workflow.read_text()
    return yaml.safe_load(existing.take_apart(text, identify(text)).install)


def files(machine):
    return {path.name: path.read_bytes() for path in machine.workflow.parent.iterdir()}


@pytest.mark.parametrize("agent", AGENTS)
def test_it_writes_the_workflow_from_a_subfolder_and_a_repeat_changes_nothing(machine, agent):
    machine.write("package.json", "{}"), machine.write("package-lock.json"), machine.write("src/a.js")
    assert machine.run("init", agent.upper(), cwd=machine.clone / "src").code == 0
    first = files(machine)
    assert identify(machine.workflow.read_text()).agent == agent
    assert [step["with"] for step in steps(machine)] == [{"node-version": "22", "package-manager-cache": False}]
    assert "is up to date" in machine.run("init").out
    assert files(machine) == first


@pytest.mark.skipif(not (ROOT / ".tools/bin/actionlint").exists(), reason="actionlint is not in .tools")
def test_the_steps_for_every_language_are_valid(machine):
    for name in ("package.json", "bun.lock", "uv.lock", "go.mod", "pom.xml", "Cargo.toml", "rust-toolchain"):
        machine.write(name)
    machine.write(".nvmrc", "20\n"), machine.write(".python-version", "# Ours\n3.10\n")
    machine.run("init")
    python = next(step["with"] for step in steps(machine) if "Python" in step["name"])
    assert python == {"python-version": "3.10"} and steps(machine)[0]["with"]["node-version-file"] == ".nvmrc"
    assert len(steps(machine)) == 7
    subprocess.run([ROOT / ".tools/bin/actionlint", "-shellcheck=", "-pyflakes=", machine.workflow], check=True)


@pytest.mark.parametrize(("start", "ending"), [("", "\n"), ("\ufeff", "\r\n")])
def test_an_older_workflow_keeps_its_agent_and_install_steps(machine, start, ending):
    machine.write(WORKFLOW, start + version_2(OWN).replace("\n", ending))
    assert "with your install steps" in machine.run("init").out
    assert files(machine) == {"agent.yml": render("codex", OWN).replace("\n", ending).encode()}


BUN = ["package.json", "bun.lock"]
OWN_NODE = "- name: Ours\n  uses: actions/setup-node@v4"


@pytest.mark.parametrize(
    ("project", "before", "after"),
    [
        (BUN, OLD_NPM, ["Set up Node.js", "Install bun"]),
        (BUN, f"{OWN_NODE}\n{OLD_NPM}", ["Ours", "Install bun"]),
        (["api/setup.py"], OLD_PIP, ["Set up Python"]),
        (["api/setup.py"], OLD_PIP.replace("dev,", "gpu,"), ["Set up Python", "Install dependencies (pip, api)"]),
        (["go.mod"], OLD_PIP, ["Set up Go", "Install dependencies (pip, api)"]),
        (
            ["package.json"],
            f"{OLD_NPM}\n- name: Build\n  run: npm run build",
            ["Set up Node.js", "Install dependencies (npm)", "Build"],
        ),
    ],
    ids=["replaced", "own toolchain", "a folder down", "edited", "not replaced", "needed by a later step"],
)
def test_setup_replaces_the_steps_that_an_earlier_init_wrote(machine, project, before, after):
    for name in project:
        machine.write(name)
    machine.write(WORKFLOW, version_2(before))
    machine.run("init")
    assert [step["name"] for step in steps(machine)] == after and list(files(machine)) == ["agent.yml"]


def test_they_stay_while_the_settings_are_invalid(machine):
    machine.write("package.json"), machine.write(".github/agent-dispatch.yml", "[")
    machine.write(WORKFLOW, version_2(OLD_NPM))
    machine.run("init")
    assert steps(machine)[-1]["name"] == "Install dependencies (npm)"


def test_any_other_edit_is_kept_in_a_copy_that_is_named(machine):
    before = version_2(OWN).replace("    steps:", "    timeout-minutes: 90\n    steps:")
    machine.write(WORKFLOW, before), machine.write(f"{WORKFLOW}.old", "an earlier copy")
    assert f"kept as {WORKFLOW}.old2" in machine.run("init").out
    assert files(machine) == {
        "agent.yml": render("codex", OWN).encode(),
        "agent.yml.old": b"an earlier copy",
        "agent.yml.old2": before.encode(),
    }


def test_a_current_workflow_gains_toolchains_with_the_first_setup_and_keeps_its_edits(machine):
    machine.write("go.mod"), machine.write(WORKFLOW, edited := render("claude") + "# Ours\n")
    machine.run("init")
    assert steps(machine)[0]["name"] == "Set up Go" and machine.workflow.read_text().endswith("# Ours\n")
    machine.write(WORKFLOW, edited)
    machine.run("init")
    assert files(machine) == {"agent.yml": edited.encode()}


def test_the_owner_of_a_caller_is_told_what_setup_needs(machine):
    machine.write("uv.lock"), machine.write(WORKFLOW, render_caller("codex", "acme/ci"))
    assert "installs what `setup` needs: Python 3.12, uv." in machine.run("init").out


def test_another_agent_gets_the_same_install_steps(machine):
    machine.write(WORKFLOW, render("claude", OWN))
    machine.run("init", "gemini")
    assert files(machine) == {"agent.yml": render("gemini", OWN).encode()}
    machine.write(WORKFLOW, edited := render("gemini", OWN) + "# Ours\n")
    machine.run("init", "codex")
    assert files(machine) == {"agent.yml": render("codex", OWN).encode(), "agent.yml.old": edited.encode()}


NEWER = render("codex").replace(f"version {VERSION}", f"version {VERSION + 1}", 1)


@pytest.mark.parametrize(
    ("text", "arguments", "code", "said"),
    [
        ("name: Ours\non: push\n", ["claude"], 2, "a workflow of your own"),
        (render_reusable("claude"), [], 2, "a central workflow"),
        (render_caller("codex", "acme/ci"), [], 0, "calls a central workflow"),
        (render_caller("codex", "acme/ci"), ["claude"], 2, "template claude --caller"),
        (NEWER, [], 0, "newer release"),
        (NEWER, ["claude"], 2, "Upgrade agent-dispatch"),
        (render("codex") + "# Ours\n", [], 0, "up to date"),
        (render("codex", OWN).replace(INSTALL_END, ""), ["claude"], 2, "cannot be told from the rest"),
        (version_2(OWN), ["cluade"], 2, "claude, codex"),
    ],
    ids=range(9),
)
def test_these_are_left_as_they_are(machine, text, arguments, code, said):
    machine.write(WORKFLOW, text)
    result = machine.run("init", *arguments, "--yes")
    assert (result.code, files(machine)) == (code, {"agent.yml": text.encode()})
    assert said in result.out + result.err
    assert code == 0 or machine.world.writes == []


def test_it_does_not_write_through_a_link(machine):
    (machine.clone / ".github").symlink_to(machine.home)
    assert machine.run("init").code == 2 and list(machine.home.iterdir()) == []


def test_outside_a_clone_it_says_so(machine):
    result = machine.run("init", "--repo", "acme/app", cwd=machine.home)
    assert result.code == 2 and "not in a git clone" in result.err and list(machine.home.iterdir()) == []
