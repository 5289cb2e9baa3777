"""Builds the three function bundles. The same sources and policies give the same bytes on any machine."""

import argparse
import json
import sys
import zipfile
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path, PurePosixPath
from typing import Any

from agent_dispatch.base.errors import ConfigError
from agent_dispatch.guard.extending import written_out
from agent_dispatch.guard.files import (
    PROVIDERS,
    SHIPPED_POLICIES,
    SHIPPED_ROUTING,
    check_files,
    check_shipped,
    refuse_local_lanes,
)
from agent_dispatch.guard.findings import read_json, refuse
from agent_dispatch.guard.policy import SCHEMA
from agent_dispatch.guard.shapes import OTHERS, misfits
from agent_dispatch.guard.wiring import WIRING

ROOT = Path(__file__).resolve().parents[1]
_PACKAGE = ROOT / "functions" / "agent_dispatch"

#: The public function carries these modules and no others.
_WEBHOOK = {
    *("__init__", "base", "queue", "webhook"),
    *("guard/__init__", "guard/findings", "guard/shapes", "guard/wiring"),
}
_NOT_DEPLOYED = {
    "app_setup",
    "cli",
    "demo",
    "doctor",
    "hosts/local",
    "hosts/pages",
    "hosts/reloading",
    "lanes/local",
    "onboarding",
    "operations",
    "runner",
    "sandbox",
    "toolbox",
    "views",
    "workflows",
}
_LEFT_OUT = {
    "sweep": {*_NOT_DEPLOYED, "guard/__main__", "webhook", "reconcile"},
    # Without these it has no way to create a session.
    "reconcile": {*_NOT_DEPLOYED, "guard/__main__", "webhook", "sweep", "lanes/launch"},
}
#: Those of infra/variables.tf. Terraform only warns of a misspelt one, and goes on with the default.
VARIABLES = {
    **dict.fromkeys(("project?", "region?", "policy_file?", "routing_file?", "state_bucket?", "bundles?"), str),
    **{name: [str] for name in ("repositories?", "alert_emails?", "notification_channels?")},
    **dict.fromkeys(("polling_only?", "delete_protection?"), bool),
    "waiting_alert_minutes?": int,
    "service_urls?": {OTHERS: str},
}
VARIABLES_FILE = ROOT / "infra" / "terraform.tfvars.json"
_TIMESTAMP = (2020, 1, 1, 0, 0, 0)


def read_variables(path: Path) -> dict[str, Any]:
    variables: dict[str, Any] = read_json(path, "Variables") if path.exists() else {}
    if misfit := next(misfits(variables, VARIABLES), None):
        raise ConfigError(f"{path}: {misfit}")
    return variables


def policy_files(variables: dict[str, Any]) -> tuple[Path, Path]:
    """As in Terraform, a relative path starts at the top of the checkout."""
    policy, routing = variables.get("policy_file"), variables.get("routing_file")
    return ROOT / (policy or SHIPPED_POLICIES[0]), ROOT / (routing or SHIPPED_ROUTING)


def _deployed_policies(policy_file: Path, routing_file: Path, repositories: list[str]) -> dict[str, bytes]:
    """The two policies, validated, with the repositories of the variables file added."""
    from agent_dispatch.base.settings import Settings
    from agent_dispatch.bootstrap.policies import (
        build_policies,
        load_policies,  # `--check` runs with nothing installed.
    )

    files = {"AGENT_DISPATCH_POLICY": str(policy_file), "AGENT_DISPATCH_ROUTING": str(routing_file)}
    refuse_local_lanes(read_json(policy_file))
    routing = load_policies(Settings(files)).routing
    # Terraform reads the lanes, and a bundle has no shipped policy to extend.
    policy = written_out(read_json(policy_file), str(policy_file))
    served = policy.setdefault("repositories", {})
    for name in map(str.strip, repositories):
        if name.lower() not in (known.strip().lower() for known in served):
            served[name] = {}
    build_policies(policy, routing, "The variables file")
    return {"dispatch.json": _json(policy), "routing.json": _json(read_json(routing_file))}


def _json(data: object) -> bytes:
    return json.dumps(data, indent=2).encode() + b"\n"


def _source(path: Path) -> bytes:
    """Whatever line ends the checkout has."""
    return path.read_text(encoding="utf-8-sig").encode()


def _modules(function: str) -> Iterator[tuple[str, bytes]]:
    for path in _PACKAGE.rglob("*.py"):
        relative = PurePosixPath(path.relative_to(_PACKAGE).as_posix())
        names = {str(relative.with_suffix("")), *map(str, relative.parents)}
        if names & _WEBHOOK if function == "webhook" else not names & _LEFT_OUT[function]:
            yield f"agent_dispatch/{relative}", _source(path)


def _contents(function: str, policies: dict[str, bytes]) -> dict[str, bytes]:
    files = dict(_modules(function))
    files["main.py"] = _source(ROOT / "functions" / function / "main.py")
    files["agent_dispatch/config/wiring.json"] = _source(WIRING)
    if function == "webhook":
        return files | {"requirements.txt": _source(ROOT / "requirements" / "webhook.txt")}
    files["agent_dispatch/config/providers.json"] = _source(PROVIDERS)
    files["agent_dispatch/config/dispatch.schema.json"] = _source(SCHEMA)
    files["requirements.txt"] = _source(ROOT / "requirements" / "worker.txt")
    return files | {f"policy/{name}": content for name, content in policies.items()}


def _write_zip(path: Path, files: dict[str, bytes]) -> None:
    """Not compressed, since two builds of zlib can compress the same bytes differently."""
    with zipfile.ZipFile(path, "w") as archive:
        for name in sorted(files):
            entry = zipfile.ZipInfo(name, _TIMESTAMP)
            entry.create_system, entry.external_attr = 3, 0o100644 << 16  # A plain Unix file.
            archive.writestr(entry, files[name])


def package(variables: dict[str, Any], out: Path) -> list[Path]:
    policy_file, routing_file = policy_files(variables)
    repositories = variables.get("repositories") or []
    refuse(check_shipped())
    policies = _deployed_policies(policy_file, routing_file, repositories)
    out.mkdir(parents=True, exist_ok=True)
    # Written last: Terraform refuses bundles whose record is missing or does not match its own inputs.
    record = out / "inputs.json"
    record.unlink(missing_ok=True)
    for name, content in policies.items():
        (out / name).write_bytes(content)
    bundles = [out / f"{function}.zip" for function in ("webhook", "sweep", "reconcile")]
    for bundle in bundles:
        _write_zip(bundle, _contents(bundle.stem, policies))
    inputs = {"policy": policy_file, "routing": routing_file, "wiring": WIRING, "providers": PROVIDERS}
    digests = {name: sha256(path.read_bytes()).hexdigest() for name, path in inputs.items()}
    record.write_bytes(_json(digests | {"repositories": repositories}))
    return bundles


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--variables", type=Path, default=VARIABLES_FILE)
    parser.add_argument("--out", type=Path, help="default: the variable `bundles`, or dist")
    parser.add_argument("--check", action="store_true", help="only run the contract guard on the deployment's policies")
    arguments = parser.parse_args()
    try:
        variables = read_variables(arguments.variables)
        if arguments.check:
            refuse(check_files(*policy_files(variables)))
        else:
            for bundle in package(variables, arguments.out or ROOT / (variables.get("bundles") or "dist")):
                print(f"{sha256(bundle.read_bytes()).hexdigest()}  {bundle}")
    except ConfigError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main()
