"""Installs an agent's program at its pinned version and hash, without running any script of its package."""

import json
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

from agent_dispatch.runner import process
from agent_dispatch.runner.agents.catalogue import Agent
from agent_dispatch.runner.errors import RunFailed

LOCK = "package-lock.json"
_SECONDS = 600


@dataclass(frozen=True)
class Installed:
    command: tuple[str, ...]
    #: What a sandbox must let it read.
    paths: tuple[Path, ...]


def lock_for(agent: Agent) -> dict[str, Any]:
    """The part of our lock file that has this agent's packages, without their optional dependencies."""
    pinned = json.loads(files(__package__).joinpath(LOCK).read_bytes())["packages"]
    packages, wanted = {}, {}
    for name in agent.packages:
        entry = pinned[f"node_modules/{name}"]
        kept = ("name", "version", "cpu", "optional", "integrity")
        packages[f"node_modules/{name}"] = {key: entry[key] for key in kept if key in entry}
        wanted[name] = f"npm:{entry['name']}@{entry['version']}" if "name" in entry else entry["version"]
    return {"lockfileVersion": 3, "packages": {"": {"optionalDependencies": wanted}, **packages}}


def install(agent: Agent, folder: Path, env: Mapping[str, str]) -> Installed:
    """`env` is the machine's own: the project may have chosen a Node.js that is too old for the program."""
    lock = lock_for(agent)
    folder.mkdir(parents=True)
    (folder / LOCK).write_text(json.dumps(lock), encoding="utf-8")
    (folder / "package.json").write_text(json.dumps(lock["packages"][""]), encoding="utf-8")
    npm = ["npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund", "--cache", str(folder / "cache")]
    ran = process.run(npm, cwd=folder, env=env, seconds=_SECONDS)
    for name in agent.packages:
        package = (folder / "node_modules" / name).resolve()
        for program in package.glob(agent.program):
            if program.suffix != ".js":
                return Installed((str(program),), (package,))
            node = Path(shutil.which("node", path=env["PATH"]) or "node").resolve()
            return Installed((str(node), str(program)), (package, node, node.parents[1] / "lib"))
    raise RunFailed(f"npm could not install {agent.title}.\n\n{ran.output.strip()[-1000:]}".strip())
