"""The guard as CI runs it, and `agent-dispatch check`."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from agent_dispatch.guard.files import check_shipped
from tests.guard import drifts
from tests.support import jules
from tests.support.shared import ROOT, shared


@pytest.mark.parametrize("drift", drifts.POLICY + drifts.SHIPPED + drifts.WIRING, ids=str)
def test_each_drift_is_found_and_explained(config, drift):
    assert check_shipped() == []
    drift.make(config)
    assert any(found.rule == drift.rule and drift.words in str(found) for found in check_shipped())


@pytest.mark.parametrize("name", ["wiring", "providers", "dispatch", "routing"])
@pytest.mark.parametrize("text", ["", "[]", '{"a": 1, "a": 2}', "[" * 100_000], ids=lambda text: text[:20])
def test_an_unreadable_file_fails_the_guard(config, name, text):
    (config / f"{name}.json").write_text(text)
    assert {found.rule for found in check_shipped()} == {"shape"}


def _places(data):
    for key, value in data.items() if isinstance(data, dict) else enumerate(data):
        yield data, key
        if isinstance(value, dict | list):
            yield from _places(value)


@pytest.mark.parametrize("name", ["wiring", "providers", "dispatch", "jules"])
def test_a_value_of_any_type_anywhere_gives_findings_and_never_a_crash(config, name):
    file = config / f"{name}.json"
    data, refused = json.loads(file.read_bytes()), 0
    for holder, key in list(_places(data)):
        kept = holder[key]
        for holder[key] in (None, 7, "x", [{}], {"x": []}):
            file.write_text(json.dumps(data))
            refused += bool(check_shipped())
        holder[key] = kept
    assert refused > 10


def test_files_saved_on_windows_pass(config):
    for file in config.glob("*.json"):
        file.write_text(file.read_text(encoding="utf-8"), encoding="utf-8-sig", newline="\r\n")
    assert check_shipped() == []


@pytest.fixture
def checkout(tmp_path):
    for folder in ("functions", "config", "tools", ".ci"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__", "sandbox"))
    shutil.copy(ROOT / "Makefile", tmp_path)
    return tmp_path


def _run(checkout, *command):
    environment = {"PATH": os.environ["PATH"], "PYTHON": sys.executable}
    return subprocess.run(command, cwd=checkout, env=environment, capture_output=True, text=True)


def test_the_guard_passes_with_no_package_installed(checkout):
    done = _run(checkout, "make", "check")
    assert (done.returncode, done.stderr) == (0, "")
    assert " -S -m agent_dispatch.guard" in done.stdout


def test_ci_stops_at_a_drift_before_it_installs_anything(checkout):
    drifts.WIRING[0].make(checkout / "config")
    (checkout / ".ci/run").write_text((ROOT / ".ci/run").read_text().replace("micromamba", "exit 99;"))
    done = _run(checkout, ".ci/run")
    assert done.returncode == 2
    assert drifts.WIRING[0].words in done.stderr
    assert not (checkout / ".venv").exists()


def test_the_gate_covers_the_policy_that_the_variables_file_names(checkout):
    shutil.copytree(checkout / "config", checkout / "infra")
    (checkout / "infra/terraform.tfvars.json").write_text('{"policy_file": "infra/dispatch.json"}')
    drifts.Drift("dispatch", "dispatch_label", "jules", "", "").make(checkout / "infra")
    done = _run(checkout, "make", "check")
    assert done.returncode == 2
    assert 'infra/dispatch.json: dispatch_label is "jules"' in done.stderr


def test_check_passes_offline_with_no_credentials(world):
    world.env = {}
    result = world.cli("check")
    assert result.code == 0
    assert "are valid, and agree with each other and with the wiring" in result.out
    assert world.calls() == []


def test_the_originals_files_pass_unchanged(world):
    folder = shared("data/idkmesh")
    files = ("--policy", folder / "jules-dispatch.json", "--routing", folder / "llm-routing-policy.json")
    assert world.cli("check", *files, "--json").json["findings"] == []


def test_check_lists_every_finding_once(world, config):
    for drift in (drifts.WIRING[0], drifts.SHIPPED[0], drifts.Drift("dispatch", "blocked_labels", [], "", "")):
        drift.make(config)
    result = world.cli("check", "--policy", config / "dispatch.json", "--json")
    assert (result.code, result.json["ok"]) == (2, False)
    assert [found["rule"] for found in result.json["findings"]] == ["attention_veto", "limit_source", "role"]


def test_check_validates_what_the_guard_does_not_read(world, tmp_path):
    (tmp_path / "typo.json").write_text(json.dumps(world.policy | {"max_in_fligth": 3}))
    result = world.cli("check", "--policy", tmp_path / "typo.json")
    assert (result.code, result.out) == (2, "")
    assert 'did you mean "max_in_flight"?' in result.err


@jules.on_its_lane
def test_a_users_own_limits_need_no_source(world):
    world.configure(lanes=[{"name": "mine", "provider": "jules", "max_concurrent_tasks": 9}])
    assert world.cli("check").code == 0
