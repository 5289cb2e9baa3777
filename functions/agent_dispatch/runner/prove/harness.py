"""Finds changes to how the tests are run."""

import json
import re
import tomllib
from collections.abc import Callable, Iterable

from agent_dispatch.core.model import settings_file
from agent_dispatch.core.model.path_patterns import path_matcher
from agent_dispatch.core.model.runner_settings import RunnerSettings
from agent_dispatch.runner.prove.change import Edit, is_named_as_test

_is_test_configuration = path_matcher(
    (
        *("conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".coveragerc", "sitecustomize.py"),
        *("jest.config.*", "jest.setup.*", "vitest.config.*", "vitest.setup.*", "vitest.workspace.*", "setupTests.*"),
        *(".mocharc*", "mocha.opts", "karma.conf.*", "ava.config.*", "playwright.config.*", "cypress.config.*"),
        *(".taprc", ".nycrc*", ".c8rc*", "phpunit.xml*", ".rspec", "spec_helper.rb", "nextest.toml", "*.runsettings"),
    )
)
#: These matter only where a command calls the tool.
_FILE_OF_TOOL = {"tox": "tox.ini", "nox": "noxfile.py"}
_SCRIPT = re.compile(
    r"(?:^|[;&|(]|\b(?:sh|bash|python[\d.]*|node|ruby|perl|source) )[ \t]*(?:\./)?(?=([\w./-]+))", re.M
)
_ABOUT_TESTS = re.compile(r"(?<![a-z])(?:py|c|auto|doc)?test|Test|surefire|\bcheck\b")
_PACKAGE_KEYS = ("jest", "mocha", "ava", "tap", "c8", "nyc")


def harness_changes(edits: Iterable[Edit], settings: RunnerSettings) -> list[str]:
    """The paths of the files."""
    commands = "\n".join([settings.test, *settings.checks])
    words = set(re.findall(r"[\w:-]+", commands))
    called = {path for path in _SCRIPT.findall(commands) if not is_named_as_test(path)}
    called |= {file for tool, file in _FILE_OF_TOOL.items() if tool in words}

    def alters_the_run(edit: Edit) -> bool:
        if any(version.path in called or _is_test_configuration(version.path) for version in edit.versions):
            return True
        part = _PARTS.get("settings" if edit.path == settings_file.PATH else edit.path.rpartition("/")[2].lower())
        if part is None:
            return False
        try:
            return (part(edit.old_text, words) or None) != (part(edit.new_text, words) or None)
        except (ValueError, AttributeError, TypeError, RecursionError):  # It is malformed, so who knows.
            return True

    return [edit.path for edit in edits if alters_the_run(edit)]


def _of_package(text: str, words: set[str]) -> object:
    package = json.loads(text or "{}")
    scripts = package.get("scripts", {})
    used = {name for name in scripts if "test" in name or name in words}
    while more := {word for name in used for word in re.findall(r"[\w:-]+", scripts[name]) if word in scripts} - used:
        used |= more
    return {f"scripts.{n}": scripts[n] for n in used} | {key: package[key] for key in _PACKAGE_KEYS if key in package}


def _of_pyproject(text: str, _: set[str]) -> object:
    return {
        name: table for name, table in tomllib.loads(text).get("tool", {}).items() if name in ("pytest", "coverage")
    }


def _of_ini(text: str, _: set[str]) -> object:
    return [section.split() for section in re.split(r"(?m)^\[", text) if re.match(r"(tool:)?pytest\]", section)]


def _of_settings(text: str, _: set[str]) -> object:
    data = settings_file.read(text[: settings_file.MAX_BYTES])[0]
    return {key: data[key] for key in ("setup", "test", "checks", "test_paths") if key in data}


def _blocks_about_tests(text: str, _: set[str]) -> object:
    """Each line that speaks of tests, with those indented beneath it, such as a rule with its recipe."""
    lines, depth = [], None
    for line in filter(str.strip, text.splitlines()):
        indent = len(line) - len(line.lstrip())
        if depth is None or indent <= depth:
            is_about_tests = _ABOUT_TESTS.search(line) and not line.lstrip().startswith(("#", "//", ".PHONY"))
            depth = indent if is_about_tests else None
        if depth is not None:
            lines.append(line.strip())
    return lines


def _of_pom(text: str, words: set[str]) -> object:
    plugins = [part.partition("</plugin>")[0].split() for part in text.split("<plugin>")[1:]]
    switches = re.findall(r"<(?:skipTests|skipITs|maven\.test\.[\w.]+)>[^<]*", text)
    return [plugin for plugin in plugins if re.search("surefire|failsafe", "".join(plugin))] + switches


def _of_cargo(text: str, _: set[str]) -> object:
    return re.findall(r"(?m)^(?:autotests|test|doctest|harness|default-members) *=.*", text)


#: The part of each file that bears on the tests, given its text and the words of the commands.
_PARTS: dict[str, Callable[[str, set[str]], object]] = {
    "settings": _of_settings,
    "package.json": _of_package,
    "pyproject.toml": _of_pyproject,
    "setup.cfg": _of_ini,
    "tox.ini": _of_ini,
    "pom.xml": _of_pom,
    "cargo.toml": _of_cargo,
    **dict.fromkeys(
        ("makefile", "gnumakefile", "justfile", "rakefile", "cmakelists.txt", "build.gradle", "build.gradle.kts"),
        _blocks_about_tests,
    ),
    **dict.fromkeys(("vite.config.js", "vite.config.ts", "vite.config.mjs", "vite.config.mts"), _blocks_about_tests),
}
