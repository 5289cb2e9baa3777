"""npm, pnpm, Yarn and Bun."""

import json
import re
from dataclasses import replace
from typing import Any

import yaml

from agent_dispatch.onboarding.project.findings import Findings, Toolchain
from agent_dispatch.onboarding.project.folder import Folder, at, texts_at
from agent_dispatch.onboarding.project.node_scripts import Package

_DEFAULT_VERSION = "22"
_LOCKS = {
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "package-lock.json": "npm",
    "npm-shrinkwrap.json": "npm",
}
#: What shows the tool where no lock file is committed.
_SETTINGS = {"pnpm-workspace.yaml": "pnpm", "bunfig.toml": "bun", ".yarnrc.yml": "yarn"}
#: By the major version of the lock file's format, where pnpm 10 does not read it.
_PNPM_FOR_LOCK = {"5": "7", "6": "8"}


def find(folder: Folder) -> Findings | None:
    if not folder.has("package.json"):
        return None
    manifest = folder.data("package.json", json.loads)
    manager = _manager(folder, manifest)
    found = Findings([_node(folder, manifest)])
    if manager.name != "npm":
        found.toolchains.append(manager)
    lock = folder.first(*(file for file, tool in _LOCKS.items() if tool == manager.name))
    found.setup.append(folder.command(_install(manager, locked=lock is not None), lock or "package.json"))
    if manifest is None:
        found.unknown.append(f"{folder.path('package.json')} is not valid JSON, so its scripts are not known.")

    members = tuple(Package(each, manager.name) for each in _members(folder, manifest))
    own = Package(folder, manager.name, members).findings()
    found.include(own)
    if not own.suites:
        for member in members:
            found.include(replace(member.findings(), checks=[]))
    return found


def _manager(folder: Folder, manifest: Any) -> Toolchain:
    if declared := re.match(r"(npm|pnpm|yarn|bun)@([0-9]+(?:\.[0-9]+)*)", str(at(manifest, "packageManager"))):
        return Toolchain(declared[1], declared[2], folder.path("package.json"))
    file = folder.first(*_LOCKS, *_SETTINGS)
    if file is None:
        return Toolchain("npm")
    name, version = (_LOCKS | _SETTINGS)[file], ""
    if name == "bun":
        return folder.pinned(name, [".bun-version"], r"\d+(?:\.\d+)*", name) or Toolchain(name)
    if name == "pnpm":
        lock = re.search(r"lockfileVersion: ['\"]?([0-9]+)", folder.text(file))
        version = _PNPM_FOR_LOCK.get(lock[1] if lock else "", "10")
    if name == "yarn":
        is_modern = folder.has(".yarnrc.yml") or "\n__metadata:" in folder.text(file)
        version = "berry" if is_modern else "1"
    return Toolchain(name, version, folder.path(file))


def _install(manager: Toolchain, locked: bool) -> str:
    if manager.name == "npm":
        return "npm ci" if locked else "npm install --no-package-lock"
    if not locked:
        return f"{manager.name} install"
    if manager.name == "yarn" and not is_classic_yarn(manager):
        return "yarn install --immutable"
    return f"{manager.name} install --frozen-lockfile"


def is_classic_yarn(yarn: Toolchain) -> bool:
    return yarn.version.partition(".")[0] == "1"


def _node(folder: Folder, manifest: Any) -> Toolchain:
    if pinned := folder.pinned("Node.js", [".nvmrc", ".node-version"], r"\d+(?:\.\d+)*|lts/[\w*-]+", "nodejs"):
        return pinned
    for key in ("volta", "engines"):
        stated = at(manifest, key, "node")
        if isinstance(stated, str) and re.fullmatch(r"[ <>=^~v]*\d[\d .x*<>=^~|v-]*", stated):
            return Toolchain("Node.js", stated.strip(), folder.path("package.json"), follows_source=True)
    return Toolchain("Node.js", _DEFAULT_VERSION)


def _members(folder: Folder, manifest: Any) -> list[Folder]:
    patterns = texts_at(manifest, "workspaces") or texts_at(manifest, "workspaces", "packages")
    patterns += texts_at(folder.data("pnpm-workspace.yaml", _yaml), "packages")
    return folder.members(patterns, "package.json")


def _yaml(text: str) -> Any:
    try:
        return yaml.safe_load(text)
    except yaml.YAMLError:
        return None
