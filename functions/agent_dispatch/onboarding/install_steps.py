"""The workflow's install steps, which put a project's toolchains on the runner."""

import json
import re
import shlex
from collections.abc import Sequence

from agent_dispatch.onboarding.project import Toolchain
from agent_dispatch.onboarding.project.node import is_classic_yarn

#: For each language: its action, the stem of that action's inputs for the version, and the other inputs.
#: Caches are off, since an action saves its cache when the job ends, after the agent has run.
_ACTIONS = {
    "Python": ("actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0", "python", ()),
    "Node.js": (
        "actions/setup-node@820762786026740c76f36085b0efc47a31fe5020 # v7.0.0",
        "node",
        ("package-manager-cache: false",),
    ),
    "Go": ("actions/setup-go@b7ad1dad31e06c5925ef5d2fc7ad053ef454303e # v7.0.0", "go", ("cache: false",)),
    "Java": (
        "actions/setup-java@b6effb05e454b25005698d916606bdc6ffcbf961 # v5.7.0",
        "java",
        ("distribution: temurin",),
    ),
}
#: What shows that the user's steps already install it. For any other tool, its name does.
_SIGNS = {
    "Python": r"setup-python@|setup-(mini)?conda@|setup-micromamba@",
    "Node.js": r"setup-node@|volta-cli/action@",
    "Go": r"setup-go@",
    "Java": r"setup-java@|setup-graalvm@",
    "Rust": r"rustup|rust-toolchain|setup-rust",
}
_VERSION_MANAGERS = r"mise-action@|asdf-vm/actions"


def missing(toolchains: Sequence[Toolchain], install: str) -> list[Toolchain]:
    steps = re.sub(r"(?m)^\s*#.*", "", install)

    def is_installed(name: str) -> bool:
        sign = f"{_SIGNS[name]}|{_VERSION_MANAGERS}" if name in _SIGNS else rf"\b{name}\b"
        return re.search(sign, steps) is not None

    return [each for each in toolchains if not is_installed(each.name)]


def with_toolchains(install: str, toolchains: Sequence[Toolchain]) -> str:
    """Languages go before the user's steps, which may use them. Tools go after, onto whichever language is there."""
    languages = [_action(each) for each in toolchains if each.name in _ACTIONS]
    tools = [_tool(each) for each in toolchains if each.name not in _ACTIONS]
    return "\n".join(filter(None, (*languages, install, *tools)))


def _action(language: Toolchain) -> str:
    action, stem, others = _ACTIONS[language.name]
    if language.follows_source:
        version = f"{stem}-version-file: {json.dumps(language.source)}"
    else:
        version = f"{stem}-version: {json.dumps(language.version)}"
    inputs = (f"    {line}" for line in (version, *others))
    return "\n".join([f"- name: Set up {language.name}", f"  uses: {action}", "  with:", *inputs])


def _tool(tool: Toolchain) -> str:
    return "\n".join([f"- name: Install {tool.name}", "  run: |", *(f"    {line}" for line in _commands(tool))])


def _commands(tool: Toolchain) -> list[str]:
    if tool.name == "Rust":
        folder = (tool.source or "").rpartition("/")[0]
        return [*([f"cd {shlex.quote(folder)}"] if folder else []), "rustup toolchain install"]
    if tool.name in ("uv", "poetry"):
        exactly = "==" if tool.version[:1].isdigit() else ""
        return [f"python -m pip install {shlex.quote(tool.name + exactly + tool.version)}"]
    if tool.name == "yarn" and tool.version == "berry":
        return ["npm install --global @yarnpkg/cli-dist@4"]
    if tool.name == "yarn" and not is_classic_yarn(tool):
        return ["command -v corepack || npm install --global corepack", "corepack enable"]
    return [f"npm install --global {tool.name}@{tool.version or 'latest'}"]
