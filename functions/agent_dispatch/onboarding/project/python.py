"""A Python project's version, tests and checks."""

import re
import tomllib
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from agent_dispatch.onboarding.project.findings import REPORT, Command, Findings, Suite, Toolchain
from agent_dispatch.onboarding.project.folder import Folder, at
from agent_dispatch.onboarding.project.python_install import Environment, environment_of

#: Where a project allows several: first the one that has wheels for most, then the nearest to it.
_VERSIONS = ("3.12", "3.13", "3.14", "3.11", "3.10", "3.9", "3.8", "3.15")
_TEST_FILE = r"(.*/)?(test_[^/]*|[^/]*_test|tests)\.py"
#: The files that can configure each tool, beside its table in pyproject.toml and its section in setup.cfg or tox.ini.
_SETTINGS = {
    "pytest": ("pytest.ini", "pytest.toml", "conftest.py", "tests/conftest.py"),
    "ruff": ("ruff.toml", ".ruff.toml"),
    "flake8": (".flake8",),
    "mypy": ("mypy.ini", ".mypy.ini"),
    "black": (),
}


def find(folder: Folder) -> Findings | None:
    manifest = folder.data("pyproject.toml", tomllib.loads)
    environment = environment_of(folder, manifest)
    if environment is None:
        return None
    found = Findings([_version(folder, manifest), *environment.toolchains], list(environment.setup))
    if folder.has("pyproject.toml") and manifest is None:
        found.unknown.append(f"{folder.path('pyproject.toml')} is not valid TOML, so it was not used.")
    # A workspace's members are tested one by one, unless its top has tests or says how to find them.
    tests_itself = _settings_of("pytest", folder) or "tests" in folder.subfolders
    places = [folder] if tests_itself or not environment.members else environment.members
    found.suites += filter(None, (_suite(place, environment) for place in places))
    if any(suite.reporting for suite in found.suites) and "pytest" not in environment.packages:
        found.setup.append(Command(f"{environment.install} pytest", found.suites[0].command.source, folder.name))
    for place in (folder, *environment.members):
        found.checks += _checks(place, environment)
    return found


def _suite(folder: Folder, environment: Environment) -> Suite | None:
    tests, python = folder.matching(_TEST_FILE), f"{environment.prefix}python"
    source = _settings_of("pytest", folder) or environment.packages.get("pytest")
    if not tests and not _settings_of("pytest", folder):
        return None
    if source is None and folder.has("manage.py"):
        return Suite(folder.command(f"{python} manage.py test --noinput", "manage.py"))
    if source is None and (routine := folder.routine_with("-m unittest")):
        # Discovery enters only packages.
        is_loose = "tests" in folder.subfolders and not folder.has("tests/__init__.py")
        return Suite(Command(f"{python} -m unittest{' discover -s tests' if is_loose else ''}", routine, folder.name))
    # With -m, an application that is not installed can be imported. One file that cannot be must not stop the others.
    line = f"{python} -m pytest --continue-on-collection-errors"
    return Suite(Command(line, source or folder.path(tests[0]), folder.name), f'{line} --junitxml="{REPORT}"')


def _checks(folder: Folder, environment: Environment) -> list[Command]:
    """Only tools that `setup` installs, so that each is the project's own version."""

    def used(tool: str) -> str | None:
        return _settings_of(tool, folder) if tool in environment.packages else None

    formatted = used("ruff") and folder.routine_with("ruff[ -]format")
    candidates = (
        ("ruff check --no-fix .", used("ruff")),
        ("ruff format --check .", formatted),
        ("black --check .", used("black")),
        ("flake8 --extend-exclude .venv", used("flake8")),
        (_mypy(folder), used("mypy") if _runs_mypy(folder) else None),
    )
    return [Command(environment.prefix + line, source, folder.name) for line, source in candidates if source]


def _runs_mypy(folder: Folder) -> bool:
    """Some projects configure it only for their editors, and do not pass it."""
    tools = at(folder.data("pyproject.toml", tomllib.loads), "tool")
    tasks = (at(tools, name) for name in ("tox", "poe", "hatch", "pdm", "taskipy"))
    return any("mypy" in str(each) for each in tasks) or folder.routine_with("mypy") is not None


def _mypy(folder: Folder) -> str:
    source = _settings_of("mypy", folder)
    if source and re.search(r"(?ms)^\[(tool\.)?mypy\]((?!^\[).)*^(files|packages|modules) *=", folder.read(source)):
        return "mypy"
    return "mypy src" if "src" in folder.subfolders else "mypy ."


def _settings_of(tool: str, folder: Folder) -> str | None:
    section = re.compile(rf"(?m)^\[(tool[.:])?{tool}[].]")
    shared = (file for file in ("pyproject.toml", "setup.cfg", "tox.ini") if section.search(folder.text(file)))
    file = next(shared, None) or folder.first(*_SETTINGS[tool])
    return folder.path(file) if file else None


def _version(folder: Folder, manifest: Any) -> Toolchain:
    if pinned := folder.pinned("Python", [".python-version"], r"3\.\d+(?:\.\d+)?", "python"):
        return pinned
    stated = {
        "pyproject.toml": at(manifest, "project", "requires-python")
        or at(manifest, "tool", "poetry", "dependencies", "python")
    }
    for file in ("setup.cfg", "setup.py"):
        if found := re.search(r"""python_requires *= *["']?([<>=!~][\d<>=!~.*, ]+)""", folder.text(file)):
            stated[file] = found[1]
    for file, requirement in stated.items():
        if isinstance(requirement, str) and (version := _allowed_by(requirement)):
            return Toolchain("Python", version, folder.path(file))
    return Toolchain("Python", _VERSIONS[0])


def _allowed_by(requirement: str) -> str | None:
    try:
        choices = [SpecifierSet(_from_poetry(each.strip())) for each in re.split(r"\|\|?", requirement)]
    except InvalidSpecifier:
        return None
    # A minor version is installed at its latest patch, so that must be allowed. Failing that, one that is named.
    candidates = {version: f"{version}.99" for version in _VERSIONS}
    candidates |= {version: version for version in re.findall(r"3\.\d+\.\d+", requirement)}
    candidates |= {f"{version}.0": version for version in re.findall(r"3\.\d+", requirement)}
    return next((name for name, version in candidates.items() if any(version in each for each in choices)), None)


def _from_poetry(requirement: str) -> str:
    """Poetry's own forms, in the standard's."""
    requirement = re.sub(r"\^(\d)([\d.]*)", r">=\1\2,==\1.*", requirement)
    requirement = re.sub(r"~(\d\.\d+)([\d.]*)", r">=\1\2,==\1.*", requirement)
    requirement = re.sub(r"^(\d\.\d+)$", r"\1.*", requirement)
    return re.sub(r"^(?=\d)", "==", re.sub(r"(?<=\d) +(?=[<>!])", ",", requirement))
