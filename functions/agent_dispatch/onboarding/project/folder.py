"""One folder of a project, as a list of paths and a way to read them."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pathspec import GitIgnoreSpec

from agent_dispatch.onboarding.project.findings import Command, Toolchain

_ROUTINES = ("Makefile", "GNUmakefile", "justfile", "tox.ini", "noxfile.py", ".pre-commit-config.yaml")
_WORKFLOW = re.compile(r"\.github/workflows/(?!agent\.yml)[^/]+\.ya?ml")
#: No other name is written into a command, a workflow or a message.
_ORDINARY_PATH = re.compile(r"[\w@][\w@ ./+-]*")


@dataclass(frozen=True)
class Folder:
    #: Of all files in and below it, from here.
    paths: frozenset[str]
    #: Takes a path from the top of the tree.
    read: Callable[[str], str]
    name: str = ""
    parent: "Folder | None" = None

    def below(self, name: str) -> "Folder":
        inside = (path.removeprefix(f"{name}/") for path in self.paths if path.startswith(f"{name}/"))
        return Folder(frozenset(inside), self.read, self.path(name), self)

    def path(self, file: str) -> str:
        return f"{self.name}/{file}" if self.name else file

    def command(self, line: str, file: str) -> Command:
        return Command(line, self.path(file), self.name)

    def first(self, *files: str) -> str | None:
        return next((file for file in files if file in self.paths), None)

    def has(self, *files: str) -> bool:
        return self.first(*files) is not None

    def matching(self, pattern: str) -> list[str]:
        return sorted(filter(re.compile(pattern).fullmatch, self.paths))

    @cached_property
    def subfolders(self) -> set[str]:
        return {path.partition("/")[0] for path in self.paths if "/" in path}

    def text(self, file: str) -> str:
        return self.read(self.path(file)).removeprefix("\ufeff").replace("\r\n", "\n") if self.has(file) else ""

    def data(self, file: str, parse: Callable[[str], Any]) -> Any:
        """None for a file that is absent or broken."""
        try:
            return parse(self.text(file)) if self.has(file) else None
        except (ValueError, RecursionError):
            return None

    def members(self, patterns: Iterable[str], manifest: str) -> list["Folder"]:
        """The packages of a workspace, whose folders the patterns name."""
        lines = (re.sub(r"^(!?)(\./)?(.*?)/?$", rf"\1/\3/{manifest}", pattern) for pattern in patterns)
        try:
            spec = GitIgnoreSpec.from_lines(lines)
        except ValueError:
            return []
        manifests = filter(spec.match_file, self.matching(f".+/{re.escape(manifest)}"))
        names = (path.rpartition("/")[0] for path in manifests)
        return [self.below(name) for name in names if _ORDINARY_PATH.fullmatch(name)]

    def routine_with(self, pattern: str) -> str | None:
        """The path of the first Makefile, tox file, hook or CI workflow in which the project itself runs this."""
        for file in (*_ROUTINES, *self._workflows):
            if re.search(rf"(?m)^[^#\n]*(?:{pattern})", self.text(file)):
                return self.path(file)
        return self.parent.routine_with(pattern) if self.parent else None

    @cached_property
    def _workflows(self) -> list[str]:
        return self.matching(_WORKFLOW.pattern)

    def pinned(self, tool: str, files: Iterable[str], version: str, asdf_name: str) -> Toolchain | None:
        """From a version manager's file, here or further up. `version` is the pattern of a usable one."""
        for file in files:
            if found := re.match(rf"\s*v?({version})\s*\Z", self.text(file)):
                return Toolchain(tool, found[1], self.path(file), follows_source=True)
            if found := re.search(rf"(?m)^[ \t]*v?({version})[ \t]*(#.*)?$", self.text(file)):
                return Toolchain(tool, found[1], self.path(file))
        if found := re.search(rf"(?m)^{asdf_name}[ \t]+(?:[a-z]+-)?({version})", self.text(".tool-versions")):
            return Toolchain(tool, found[1], self.path(".tool-versions"))
        return self.parent.pinned(tool, files, version, asdf_name) if self.parent else None


def at(data: Any, *keys: str) -> Any:
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data


def table_at(data: Any, *keys: str) -> dict[str, Any]:
    found = at(data, *keys)
    return found if isinstance(found, dict) else {}


def texts_at(data: Any, *keys: str) -> list[str]:
    found = at(data, *keys)
    return [each for each in found if isinstance(each, str)] if isinstance(found, list) else []
