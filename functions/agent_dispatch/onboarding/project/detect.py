"""Asks each ecosystem, and joins their answers into one `setup`, one `test` and the `checks`."""

import re
import shlex
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from agent_dispatch.onboarding.project import go, java, node, python, rust
from agent_dispatch.onboarding.project.findings import REPORT, Command, Findings, Suite, Toolchain
from agent_dispatch.onboarding.project.folder import Folder

_ECOSYSTEMS = (node.find, python.find, go.find, rust.find, java.find)
_JUNIT = "$AGENT_DISPATCH_JUNIT"
_PLAIN_FOLDER = re.compile(r"[A-Za-z][\w.-]*", re.ASCII)
_NOT_THE_PROJECT = re.compile(
    r"docs?|examples?|samples?|tests?|testdata|fixtures|vendor|third_party|node_modules|e2e|bench(es|marks?)?|fuzz",
    re.I,
)


@dataclass(frozen=True)
class Project:
    """Each command is for `bash -eo pipefail` at the top of the tree. What is not known is empty."""

    setup: str
    test: str
    checks: tuple[str, ...]
    toolchains: tuple[Toolchain, ...]
    #: For `setup`, `test` and `checks`: the commands that each was made of, with their files.
    evidence: dict[str, tuple[Command, ...]]
    #: Sentences about what could not be settled.
    unknown: tuple[str, ...]


def detect(paths: Collection[str], read: Callable[[str], str]) -> Project:
    """`paths` are those of the tree's files, with forward slashes. `read` gives the text of one."""
    top = Folder(frozenset(paths), read)
    found = _findings(top)
    if not found.suites:
        found.suites += _make_test(top)
    toolchains, conflicts = _one_of_each(found.toolchains)
    return Project(
        setup="\n".join(_in_folder(command.line, command.folder) for command in found.setup),
        test=_test(found.suites),
        checks=tuple(_in_folder(command.line, command.folder) for command in found.checks),
        toolchains=toolchains,
        evidence={
            "setup": tuple(found.setup),
            "test": tuple(suite.command for suite in found.suites),
            "checks": tuple(found.checks),
        },
        unknown=(*found.unknown, *conflicts),
    )


def _findings(top: Folder) -> Findings:
    """Beside a project at the top, one a folder down counts only if it brings its ecosystem's first tests."""
    names = (name for name in sorted(top.subfolders) if _PLAIN_FOLDER.fullmatch(name))
    below = [top.below(name) for name in names if not _NOT_THE_PROJECT.fullmatch(name)]
    at_top = {find: found for find in _ECOSYSTEMS if (found := find(top))}
    everything = Findings()
    for find in _ECOSYSTEMS:
        own = at_top.get(find, Findings())
        everything.include(own)
        if own.suites:
            continue
        for found in filter(None, map(find, below)):
            if found.suites or not at_top:
                everything.include(found)
    return everything


def _make_test(top: Folder) -> list[Suite]:
    for target in ("test", "check"):
        if re.search(rf"(?m)^{target}[ \t]*:(?!=)", top.text("Makefile")):
            return [Suite(top.command(f"make {target}", "Makefile"))]
    return []


def _one_of_each(toolchains: Sequence[Toolchain]) -> tuple[tuple[Toolchain, ...], list[str]]:
    chosen: dict[str, Toolchain] = {}
    conflicts = []
    for each in toolchains:
        earlier = chosen.setdefault(each.name, each)
        if each.source and not earlier.source:
            chosen[each.name] = each
        elif each.source and each.version != earlier.version:
            conflicts.append(
                f"{each.source} asks for {each.name} {each.version}, and {earlier.source} for {earlier.version}. "
                f"Only {earlier.version} is installed."
            )
    return tuple(chosen.values()), conflicts


def _in_folder(line: str, folder: str) -> str:
    return f"(cd {shlex.quote(folder)} && {line})" if folder else line


def _test(suites: Sequence[Suite]) -> str:
    """Every suite runs, even after one has failed. All report or none, since a part would pass for the whole."""
    if not suites:
        return ""
    reports = all(suite.has_reports for suite in suites)
    patterns = dict.fromkeys(suite.own_reports for suite in suites if reports and suite.own_reports)
    if len(suites) == 1 and not patterns:
        return _run(suites[0], _JUNIT)
    lines = [f'mkdir -p "{_JUNIT}"'] if reports else []
    lines.append("status=0")
    for number, suite in enumerate(suites, 1):
        lines.append(f"{_run(suite, f'{_JUNIT}/{number}.xml' if reports else None)} || status=$?")
    for pattern in patterns:
        # Moved, so that no later run finds them. Named by their paths, since modules can have classes of one name.
        lines.append(f"find . -path '{pattern}' | while read -r file; do")
        lines += [f'  mv "$file" "{_JUNIT}/report${{file//\\//-}}"', "done"]
    return "\n".join([*lines, 'exit "$status"'])


def _run(suite: Suite, report: str | None) -> str:
    line = suite.reporting.replace(REPORT, report) if suite.reporting and report else suite.command.line
    return _in_folder(line, suite.command.folder)
