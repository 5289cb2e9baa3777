"""What `init` does to .github/agent-dispatch.yml, and what it says of its choices."""

import pytest

from agent_dispatch.core.model.runner_settings import parse
from agent_dispatch.core.model.settings_file import PATH
from tests.onboarding.machine import WORKFLOW

ADDED = "setup: go mod download\ntest: go test -count=1 ./...\nchecks:\n  - go vet ./...\n"


@pytest.fixture
def settings(machine):
    machine.write("go.mod", "go 1.23\n"), machine.write("a_test.go")
    return machine.clone / PATH


def test_it_shows_each_choice_with_its_file(machine, settings):
    out = machine.run("init").out
    assert "test, from go.mod:\n    go test -count=1 ./...\n" in out and "It installs Go 1.23, from go.mod." in out
    assert f"Commit {WORKFLOW} and {PATH}, and push them" in out and "`claude setup-token`" in out
    assert settings.read_text().endswith(ADDED)


def test_as_json(machine, settings):
    machine.write(PATH, "checks: []\n")
    assert machine.run("init", "--json").json["project"] == {
        "setup": {"value": "go mod download", "from": ["go.mod"], "added": True},
        "test": {"value": "go test -count=1 ./...", "from": ["go.mod"], "added": True},
        "checks": {"value": [], "from": [PATH], "added": False},
        "toolchains": [{"name": "Go", "version": "1.23", "from": "go.mod"}],
        "unknown": [],
    }


@pytest.mark.parametrize(
    ("before", "added"),
    [
        ("# Ours\n", ADDED),
        ("\ufeff# é\r\nmax_in_flight: 2 # few", ("\n" + ADDED).replace("\n", "\r\n")),
        ("---\n  test: make   # ours\n  checks:\n", "  setup: go mod download\n"),
        ("instructions: |\n  Be brief.\n", ADDED),
        ("setup: ''\ntest:\nchecks: []\n", ""),
    ],
)
def test_only_missing_keys_are_added_and_only_once(machine, settings, before, added):
    machine.write(PATH, before)
    for _ in range(2):
        assert machine.run("init").code == 0 and settings.read_bytes() == (before + added).encode()


@pytest.mark.parametrize(
    ("before", "said"),
    [
        ("max_in_flight: 2\ntest: [a\n", f"{PATH}, line 2: it is not valid YAML"),
        ("max_in_flight: 2\n\ntset: a\n", f"{PATH}, line 3"),
        ("{max_in_flight: 2}\n", "Add it yourself:\n   setup: go mod download"),
    ],
)
def test_a_file_that_cannot_be_added_to_is_named_and_left_alone(machine, settings, before, said):
    machine.write(PATH, before)
    assert said in machine.run("init").out and settings.read_text() == before


def test_it_does_not_write_through_a_link(machine, settings):
    settings.parent.mkdir(), settings.symlink_to(machine.home / "elsewhere")
    assert machine.run("init").code == 2 and list(machine.home.iterdir()) == []


def test_with_no_project_it_says_what_it_does_not_know(machine):
    out = machine.run("init").out
    assert "add `setup: COMMAND`" in out and "so no fix can be proved" in out and not (machine.clone / PATH).exists()


def test_a_lock_file_that_git_ignores_is_not_relied_on(machine):
    machine.write("Cargo.toml"), machine.write("Cargo.lock"), machine.write(".gitignore", "Cargo.lock")
    machine.run("init")
    assert parse((machine.clone / PATH).read_bytes()).setup == "cargo fetch"
