"""`make deploy`: finds or makes the bucket for Terraform's state, applies, and says what comes next."""

import json
import shlex
import shutil
import subprocess
import sys
from codecs import BOM_UTF8
from pathlib import Path
from typing import Any

from agent_dispatch.base.errors import ConfigError, DispatchError
from tools.package import ROOT, VARIABLES_FILE, read_variables

_TERRAFORM = ("terraform", f"-chdir={ROOT / 'infra'}")
#: Terraform needs these to read the project and to switch on the other APIs.
_FIRST_APIS = ("cloudresourcemanager.googleapis.com", "serviceusage.googleapis.com", "storage.googleapis.com")
_WAIT = "A new API or role can take minutes to apply; `make deploy` is safe to repeat."
_NOTHING_PUBLIC = (
    'If that names allUsers, an organization policy or a "permitted customer", your organization forbids the public '
    'webhook and waiting will not help: set "polling_only": true in {}, and run `make deploy` again. Other causes '
    "may pass."
)


def _run(*command: str, capture: bool = False, fix: str = "") -> str:
    if shutil.which(command[0]) is None:
        raise ConfigError(f"{command[0]} is not installed. docs/cloud.md says what is needed.")
    done = subprocess.run(command, stdout=subprocess.PIPE if capture else None, text=True, check=False)
    if done.returncode:
        raise DispatchError(f"`{' '.join(command)}` failed, for the reason above. {fix}".strip())
    return done.stdout or ""


def _state_bucket(variables: dict[str, Any]) -> str:
    if given := variables.get("state_bucket"):
        return str(given).removeprefix("gs://").rstrip("/")
    bucket, project = f"{variables['project']}-agent-dispatch-state", f"--project={variables['project']}"
    buckets = ("gcloud", "storage", "buckets")
    # Among the project's own: names are global, and a stranger's bucket must never get the state.
    if bucket not in _run(*buckets, "list", project, "--format=value(name)", capture=True).split():
        location = f"--location={variables.get('region') or 'us-central1'}"
        private = ("--uniform-bucket-level-access", "--public-access-prevention")
        _run(*buckets, "create", f"gs://{bucket}", project, location, *private, fix='Or set "state_bucket".')
        _run(*buckets, "update", f"gs://{bucket}", project, "--versioning")
    return bucket


def deploy(variables_file: Path) -> None:
    variables = read_variables(variables_file)
    if not variables.get("project"):
        raise ConfigError(f'No "project" is set. Copy {variables_file}.example to {variables_file} and edit it.')
    if variables_file.read_bytes().startswith(BOM_UTF8):
        raise ConfigError(f"{variables_file} starts with a byte-order mark, which Terraform refuses. Save it without.")
    project = variables["project"]
    _run(*_TERRAFORM, "version", capture=True)
    sign_in = "Check the project's id and its billing, and run `gcloud auth login --update-adc`."
    _run("gcloud", "services", "enable", *_FIRST_APIS, f"--project={project}", fix=sign_in)
    _run(*_TERRAFORM, "init", "-reconfigure", f"-backend-config=bucket={_state_bucket(variables)}")
    fix = _WAIT if variables.get("polling_only") else f"{_NOTHING_PUBLIC.format(variables_file)} {_WAIT}"
    _run(*_TERRAFORM, "apply", fix=fix)
    outputs = json.loads(_run(*_TERRAFORM, "output", "-json", capture=True))
    webhook = f" --webhook-url {outputs['webhook_url']['value']}" if "webhook_url" in outputs else ""
    print("\nDeployed. If there is no GitHub App yet, create it with this (add --org LOGIN for an organization):\n")
    policy = Path(variables.get("bundles") or "dist", "dispatch.json")
    print(f"  .venv/bin/agent-dispatch setup --policy {shlex.quote(str(policy))} --project {project}{webhook}")
    print("\nTo use `doctor`, `status` and the other commands on this deployment:\n")
    print(f"  export AGENT_DISPATCH_STORE={outputs['store']['value']}")
    for name, file in (("POLICY", policy), ("ROUTING", policy.with_name("routing.json"))):
        print(f"  export AGENT_DISPATCH_{name}={shlex.quote(str(ROOT / file))}")


def main(variables_file: Path = VARIABLES_FILE) -> None:
    try:
        deploy(variables_file)
    except DispatchError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, ConfigError) else 1)


if __name__ == "__main__":
    main()
