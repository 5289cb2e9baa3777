"""Runs a workflow file with `act` and the project's own pinned programs. Nothing is taken from PATH."""

import json
import os
import re
import shutil
import sys
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from tests.agents import isolated
from tests.runner.origin import executable

HERE = Path(__file__).parent
TOOLS = (HERE.parents[1] / ".tools").resolve()
PROGRAMS, PACKAGES = TOOLS / "agents", TOOLS / "packages"
MODEL_URL = f"http://127.0.0.1:{isolated.MODEL_PORT}"
#: The runner's own variables: where the model is, and that there is nothing else to reach or wait for.
RUNNER = {
    "PINNED_PROGRAMS": str(PROGRAMS),
    "OPENAI_BASE_URL": f"{MODEL_URL}/v1",
    "PIP_NO_INDEX": "1",
    "PIP_FIND_LINKS": str(PACKAGES),
    "PIP_CONFIG_FILE": "/dev/null",
    "ANTHROPIC_BASE_URL": MODEL_URL,
    "CLAUDE_CODE_MAX_RETRIES": "0",
    "GOOGLE_GEMINI_BASE_URL": MODEL_URL,
    "OPENCODE_DISABLE_MODELS_FETCH": "1",
    "npm_config_offline": "true",
}


def missing():
    lock = files("agent_dispatch.runner.agents").joinpath("package-lock.json").read_bytes()
    installed = PROGRAMS / "installed.json"
    if not ((TOOLS / "bin/act").exists() and installed.exists() and installed.read_bytes() == lock):
        return "`make agents` has not installed act and the pinned programs"
    if not (PACKAGES / "downloaded.stamp").exists():
        return "`make agents` has not downloaded the runner's libraries"
    if not shutil.which("bwrap", path=os.defpath):
        return "bubblewrap is not installed"
    return isolated.missing()


@dataclass
class Finished:
    ok: bool
    log: str
    requests: list


def run(origin, inputs, script, *, secrets, central=None, variables=()):
    """Dispatches the origin's agent.yml. `central` is the folder that stands for acme/ci@main."""
    root = origin.root
    shutil.copy(HERE / "npm.sh", origin.bin / "npm")
    executable(origin.bin / "python3", f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    shutil.rmtree(root / "earlier-artifacts", ignore_errors=True)
    origin.artifacts.rename(root / "earlier-artifacts")
    origin.artifacts.mkdir()
    if not (origin.bin / "node").exists():
        (origin.bin / "node").symlink_to(TOOLS / "bin/node")
    (root / "tmp").mkdir(exist_ok=True)
    (root / "requests.jsonl").write_text("")
    event = {"inputs": inputs, "ref": "refs/heads/main", "repository": {"default_branch": "main"}}
    (root / "event.json").write_text(json.dumps(event))

    command = [TOOLS / "bin/act", "workflow_dispatch", "-C", origin.clone, "-W", ".github/workflows/agent.yml"]
    command += ["-e", root / "event.json", "-a", "dispatcher[bot]", "--container-daemon-socket", "-"]
    command += ["--no-cache-server", "--action-offline-mode", "--no-skip-checkout"]
    command += ["--artifact-server-addr", "127.0.0.1", "--cache-server-addr", "127.0.0.1"]
    command += ["-P", "ubuntu-24.04=-self-hosted", "-P", "ours=-self-hosted"]
    command += ["--env", "GITHUB_REPOSITORY=acme/app", "--env", "GITHUB_REPOSITORY_OWNER=acme"]
    command += ["--env", f"GITHUB_API_URL=http://127.0.0.1:{isolated.GITHUB_PORT}"]
    for variable in (f"MODEL_BASE_URL={MODEL_URL}/v1", *variables):
        command += ["--var", variable]
    for name, value in (secrets | {"GITHUB_TOKEN": "job-token"}).items():
        command += ["-s", f"{name}={value}"]
    workflows = [path for folder in (origin.clone, central) if folder for path in folder.glob(".github/workflows/*")]
    for action, ref in set(re.findall(r"uses: ([\w-]+/[\w-]+)@(\w+)", "".join(map(Path.read_text, workflows)))):
        command += ["--local-repository", f"{action}@{ref}={HERE / 'actions' / action.partition('/')[2]}"]
    if central:
        command += ["--local-repository", f"acme/ci@main={central}"]

    env = origin.env | RUNNER | {"TMPDIR": str(root / "tmp"), "FAKE_GITHUB": str(root)}
    env["AGENT_READABLE"] = os.pathsep.join([sys.prefix, sys.base_prefix, str(TOOLS)])
    done = isolated.run(command, script, root, env)
    requests = [json.loads(line) for line in (root / "requests.jsonl").read_text().splitlines()]
    return Finished(done.returncode == 0, done.stdout, requests)
