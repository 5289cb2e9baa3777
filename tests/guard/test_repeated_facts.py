"""The guard may import no model. These hold what it knows to the originals."""

import ast
import subprocess
import sys
from pathlib import Path

from agent_dispatch import guard
from agent_dispatch.base.shipped import CONFIG
from agent_dispatch.bootstrap.runtime import RUN_TIME
from agent_dispatch.core.policy.dispatch import LanePolicy, Policy
from agent_dispatch.github.auth import OPTIONAL_PERMISSIONS, PERMISSIONS
from agent_dispatch.guard import policy
from agent_dispatch.guard.files import SHIPPED_POLICIES
from agent_dispatch.guard.wiring import checked_wiring
from agent_dispatch.lanes.port import CREATE_TIMEOUT_SECONDS


def test_the_guard_imports_only_the_standard_library_and_packages_that_do_the_same():
    ours = {f"agent_dispatch.{name}" for name in ("base", "queue", "guard", "core")}
    imported = set()
    for path in Path(guard.__file__).parent.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [node.module] if isinstance(node, ast.ImportFrom) else [alias.name for alias in node.names]
                imported |= {".".join(name.split(".")[:2]) for name in names}
    assert {name for name in imported if name.partition(".")[0] not in sys.stdlib_module_names} == ours
    bare = [sys.executable, "-S", "-m", "agent_dispatch.guard"]
    subprocess.run(bare, env={"PYTHONPATH": str(Path(guard.__file__).parents[2])}, check=True)


def test_defaults_are_the_models():
    keys = ("automatic_tiers", "trusted_author_associations", "routing_labels")
    defaults = {key: Policy.model_fields[key].default for key in keys}
    assert {key: list(v) if isinstance(v, tuple) else v for key, v in defaults.items()} == {
        key: policy._defaults()[key] for key in keys
    }
    assert list(LanePolicy.model_fields["tiers"].default) == policy._defaults("LanePolicy")["tiers"]


def test_each_tier_has_its_label():
    assert policy._CANDIDATE in policy.ROUTER_LABELS
    assert all(label.startswith(f"model:{tier.lower()}-") for tier, label in policy.MODEL_LABELS.items() if tier)


def test_every_shipped_policy_is_checked():
    others = {"providers.json", "routing.json", "wiring.json"}
    found = {path for path in CONFIG.glob("*.json") if path.name not in others and ".schema." not in path.name}
    assert found == set(SHIPPED_POLICIES)


def test_no_token_asks_for_more_than_the_app_is_given():
    app = checked_wiring()["github_app"]
    for use, wanted in PERMISSIONS.items():
        given = app["permissions"] | (app["permissions_with_actions_lane"] if use == "run_workflows" else {})
        given |= app["optional_permissions"] if use == "write_pulls" else {}
        assert all(given.get(name) in (level, "write") for name, level in wanted.items()), use
    assert app["optional_permissions"] == OPTIONAL_PERMISSIONS | {"pull_requests": "write"}


def test_a_create_begun_at_a_runs_deadline_ends_before_the_function_does():
    timeout = checked_wiring()["functions"]["sweep"]["timeout_seconds"]
    assert RUN_TIME.total_seconds() + CREATE_TIMEOUT_SECONDS < timeout
