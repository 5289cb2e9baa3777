import json
import os
import re
import shutil
import subprocess
import sys
import zipfile

import pytest

from agent_dispatch.base.errors import ConfigError
from agent_dispatch.base.shipped import CONFIG
from tests.support.shared import ROOT, shared
from tools.package import VARIABLES, package, read_variables


def contents(variables, folder):
    found = {}
    for bundle in package(variables, folder):
        with zipfile.ZipFile(bundle) as archive:
            found[bundle.stem] = {name: archive.read(name) for name in archive.namelist()}
    return found


def test_another_checkout_with_other_times_and_line_ends_gives_the_same_bytes(tmp_path):
    def build(name, change):
        checkout = tmp_path / name
        for folder in ("functions", "config", "tools", "requirements"):
            shutil.copytree((ROOT if name == "first" else tmp_path / "first") / folder, checkout / folder)
        for path in checkout.rglob("*"):
            if path.suffix in (".py", ".json", ".txt"):
                change(path)
        environment = {"PYTHONPATH": "functions", "TZ": f"UTC+{len(name)}"}
        subprocess.run([sys.executable, "tools/package.py"], cwd=checkout, env=environment, check=True)
        return {path.name: path.read_bytes() for path in (checkout / "dist").glob("*.zip")}

    def as_on_windows(path):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
        os.utime(path, (10**9, 10**9))
        path.chmod(0o755)

    first = build("first", lambda path: None)
    assert len(first) == 3
    assert build("second", as_on_windows) == first


def test_each_bundle_has_what_it_needs_and_no_more(tmp_path):
    bundles = contents({}, tmp_path)
    parts = {
        function: {name.split("/")[1].removesuffix(".py") for name in files if name.startswith("agent_dispatch/")}
        for function, files in bundles.items()
    }
    never = {"sandbox", "demo", "cli", "toolbox", "views", "operations", "doctor", "app_setup"}
    assert parts["sweep"].isdisjoint(never) and {"sweep", "lanes", "guard"} <= parts["sweep"]
    assert parts["reconcile"].isdisjoint({*never, "sweep"})
    assert "agent_dispatch/lanes/launch.py" in bundles["sweep"].keys() - bundles["reconcile"].keys()
    assert parts["webhook"].isdisjoint({*never, "core", "github", "lanes", "store", "bootstrap"})
    assert not any("agent_dispatch/hosts/local.py" in files for files in bundles.values())
    for files in bundles.values():
        requirements = files["requirements.txt"].decode().replace("\\\n", "").splitlines()
        assert all(re.match(r"[\w.-]+==\S+ .*--hash=sha256:", line) for line in requirements)


def test_the_users_policies_and_repositories_reach_the_workers(tmp_path):
    policy = json.loads((CONFIG / "jules.json").read_bytes()) | {"repositories": {"Acme/App": {"max_in_flight": 9}}}
    (tmp_path / "mine.json").write_text(json.dumps(policy), encoding="utf-8-sig")
    variables = {"policy_file": str(tmp_path / "mine.json"), "repositories": ["acme/app", " acme/docs"]}
    bundles = contents(variables, tmp_path / "dist")
    expected = policy | {"repositories": {"Acme/App": {"max_in_flight": 9}, "acme/docs": {}}}
    assert [json.loads(bundles[worker]["policy/dispatch.json"]) for worker in ("sweep", "reconcile")] == [expected] * 2
    assert bundles["webhook"] == contents({}, tmp_path / "plain")["webhook"]


def test_the_originals_policies_can_be_deployed(tmp_path):
    folder = shared("data/idkmesh")
    files = {"policy_file": folder / "jules-dispatch.json", "routing_file": folder / "llm-routing-policy.json"}
    bundled = contents(files | {"repositories": ["acme/app"]}, tmp_path)["sweep"]["policy/routing.json"]
    assert json.loads(bundled) == json.loads(files["routing_file"].read_bytes())


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"repositories": ["https://github.com/acme/app"]}, "write it as OWNER/NAME"),
        ({"policy_file": "config/missing.json"}, "cannot read"),
        ({"policy_file": "config/routing.json"}, "unknown key"),
        ({"polling_onyl": True}, "polling_onyl is not a known key"),
        ({"repositories": "acme/app"}, "repositories must be a list"),
    ],
)
def test_bad_variables_build_nothing(tmp_path, variables, words):
    (tmp_path / "variables.json").write_text(json.dumps(variables))
    with pytest.raises(ConfigError, match=words):
        package(read_variables(tmp_path / "variables.json"), tmp_path / "dist")
    assert not (tmp_path / "dist").exists()


def test_the_variables_are_terraforms_and_each_is_documented():
    declared = set(re.findall(r'^variable "(\w+)"', (ROOT / "infra/variables.tf").read_text(), re.MULTILINE))
    assert {name.removesuffix("?") for name in VARIABLES} == declared
    assert {name for name in declared if f"| `{name}` |" not in (ROOT / "docs/cloud.md").read_text()} == set()
    assert read_variables(ROOT / "infra/terraform.tfvars.json.example")["project"]
