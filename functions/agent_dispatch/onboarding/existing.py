"""Takes an existing workflow apart into the user's install steps and the rest."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from hashlib import sha256
from textwrap import indent

from agent_dispatch.workflows import INSTALL_END, INSTALL_START, VERSION, Identity, render

#: The `_digest` of all but the install steps in each earlier version, which this release can no longer generate.
_UNEDITED = {
    ("claude", 2): "a5cf9a9a023fa856",
    ("codex", 2): "aee9823d2f525f8d",
    ("gemini", 2): "4e633b9bf23c0275",
    ("opencode", 2): "44f335afe2e99c65",
}
#: A step as `init` wrote it for version 2, whose workflow installed the dependencies, and its possible commands.
_OLD_STEP = re.compile(
    r"- name: Install dependencies \((?:npm|pnpm|yarn|uv|pip|Go|Cargo)(?:, (?P<folder>[\w.-]+))?\)\n"
    r'(?(folder)  working-directory: "(?P=folder)"\n)  run: \|\n(?P<commands>(?:    .+\n)+)\n*'
)
_FOR_TESTS = "(dev|test|tests|testing)"
_OLD_COMMAND = re.compile(
    r"npm ci|npm install --no-package-lock|npm install --global pnpm@[\d.]+|corepack enable"
    r"|(pnpm|yarn) install( --frozen-lockfile| --immutable)?|go mod download|cargo fetch( --locked)?"
    rf"|pipx install uv|uv sync( --frozen)?( --(group|extra) {_FOR_TESTS})*"
    r'|python3 -m venv "\$RUNNER_TEMP/venv"'
    r'|"\$RUNNER_TEMP/venv/bin/pip" install (-r requirements([-_](dev|tests?))?\.txt|-r (dev|test)[-_]requirements\.txt'
    rf"|-e \.|-e '\.\[({_FOR_TESTS},?)+\]'|--upgrade pip|(--group {_FOR_TESTS} ?)+)"
    r'|echo "VIRTUAL_ENV=(\$PWD/\.|\$RUNNER_TEMP/)venv" >> "\$GITHUB_ENV"'
    r'|echo "(\$PWD/\.|\$RUNNER_TEMP/)venv/bin" >> "\$GITHUB_PATH"'
)


@dataclass(frozen=True)
class Parts:
    #: Unindented, as `render` takes them.
    install: str
    #: False only if the rest is known to be as it was generated.
    edited: bool


def take_apart(text: str, identity: Identity) -> Parts | None:
    """None if the install steps cannot be told from the rest. `text` has plain line ends."""
    lines = text.split("\n")
    span = _between_marks(lines)
    if span is None:
        return None
    own = lines[span]
    depth = min((_depth(line) for line in own if not _is_remark(line)), default=len(text))
    install = "\n".join(line[min(depth, _depth(line)) :] for line in own).strip("\n")
    if identity.version == VERSION:
        unedited: str | None = _digest(render(identity.agent, "").split("\n"))
    else:
        unedited = _UNEDITED.get((identity.agent, identity.version))
    return Parts(install, _digest([*lines[: span.start], *lines[span.stop :]]) != unedited)


def with_install(text: str, install: str) -> str:
    """Changes only what is between the marks, which `text` must have."""
    lines = text.split("\n")
    span = _between_marks(lines)
    assert span
    lines[span] = indent(install, " " * _depth(lines[span.stop])).split("\n")
    return "\n".join(lines)


def without_old_steps(install: str, folders: Collection[str]) -> str:
    """Drops what an earlier `init` wrote for these folders, unless it was edited or a command of the user's follows it.

    Such a command may need the dependencies, and `setup` installs them only later.
    """
    steps = re.split(r"(?m)^(?=[-#])", install + "\n")
    for index in reversed(range(len(steps))):
        if _is_old_step(steps[index], folders):
            del steps[index]
        elif steps[index].startswith("-") and re.search(r"(?m)^[- ] run:", steps[index]):
            break
    return "".join(steps).strip("\n")


def _is_old_step(step: str, folders: Collection[str]) -> bool:
    found = _OLD_STEP.fullmatch(step)
    if found is None or (found["folder"] or "") not in folders:
        return False
    return all(_OLD_COMMAND.fullmatch(line.strip()) for line in found["commands"].splitlines())


def _between_marks(lines: list[str]) -> slice | None:
    starts, ends = (
        [n for n, line in enumerate(lines) if line.strip() == mark] for mark in (INSTALL_START, INSTALL_END)
    )
    return slice(starts[0] + 1, ends[0]) if len(starts) == len(ends) == 1 and starts < ends else None


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip(" "))


def _is_remark(line: str) -> bool:
    return line.strip()[:1] in ("", "#")


def _digest(lines: list[str]) -> str:
    return sha256("\n".join(filter(None, map(str.rstrip, lines))).encode()).hexdigest()[:16]
