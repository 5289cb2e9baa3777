"""Installs a Python project into `.venv`, with uv, Poetry or pip."""

import re
import shlex
import tomllib
from collections.abc import Iterable, Mapping
from configparser import ConfigParser
from configparser import Error as InvalidIni
from dataclasses import dataclass, field
from typing import Any

from packaging.utils import canonicalize_name

from agent_dispatch.onboarding.project.findings import Command, Toolchain
from agent_dispatch.onboarding.project.folder import Folder, at, table_at, texts_at

_FOR_DEVELOPMENT = ("dev", "develop", "development", "test", "tests", "testing", "lint", "linting", "typing")
_KINDS = "|".join(_FOR_DEVELOPMENT)
_REQUIREMENTS = (
    rf"requirements([-_.]({_KINDS}))?\.txt|({_KINDS})[-_]requirements\.txt"
    rf"|requirements/(base|common|{_KINDS})\.txt|tests?/requirements\.txt"
)
_NAME = re.compile(r"[A-Za-z0-9][\w.-]*", re.ASCII)
#: Folders that setuptools passes over when it looks for the one package to build.
_NOT_PACKAGES = re.compile(
    r"ci|bin|debian|docs?|documentation|manpages|news|newsfragments|changelog|(unit_?)?tests?|examples?|scripts|tools"
    r"|utils?|python|build|dist|venv|env|requirements|tasks|fabfile|site_scons|benchmarks?|exercises?|htmlcov|[._].*"
)
#: Keys under `[tool]` that tell a build backend where the code is.
_LAYOUTS = (
    "setuptools.packages",
    "setuptools.py-modules",
    "setuptools.package-dir",
    "hatch.build",
    "flit.module",
    "pdm.build",
    "poetry.packages",
    "maturin",
    "scikit-build",
    "meson-python",
)

#: The packages of each dependency group, or of each extra.
_Groups = dict[str, set[str]]


@dataclass(frozen=True)
class Environment:
    setup: list[Command]
    #: What goes before a program's name to run it there.
    prefix: str
    #: What goes before a package's name to add it.
    install: str
    #: The names of the packages that are asked for directly, and the file that asks for each.
    packages: dict[str, str]
    toolchains: list[Toolchain] = field(default_factory=list)
    members: list[Folder] = field(default_factory=list)


def environment_of(folder: Folder, manifest: Any) -> Environment | None:
    if folder.has("uv.lock"):
        return _uv(folder, manifest)
    if folder.has("poetry.lock") or at(manifest, "tool", "poetry"):
        return _poetry(folder, manifest)
    if at(manifest, "tool", "uv") is not None and at(manifest, "project"):
        return _uv(folder, manifest)
    return _pip(folder, manifest)


def _uv(folder: Folder, manifest: Any) -> Environment:
    workspace = table_at(manifest, "tool", "uv", "workspace")
    patterns = [*texts_at(workspace, "members"), *(f"!{each}" for each in texts_at(workspace, "exclude"))]
    members = folder.members(patterns, "pyproject.toml")
    options = ["--frozen"] if folder.has("uv.lock") else []
    if members:
        options.append("--all-packages")
    packages: dict[str, str] = {}
    for place in (*members, folder):
        declared = place.data("pyproject.toml", tomllib.loads)
        groups, extras = _wanted(_groups(declared), _extras(declared))
        options += [*(f"--group {name}" for name in groups), *(f"--extra {name}" for name in extras)]
        packages |= _declared(place, declared, groups, extras)
    required = str(at(manifest, "tool", "uv", "required-version")).replace(" ", "")
    is_stated = re.fullmatch(r"[\d<>=!~.,*]+", required)
    uv = Toolchain("uv", required, folder.path("pyproject.toml")) if is_stated else Toolchain("uv")
    sync = " ".join(["uv sync", *dict.fromkeys(options)])
    setup = [folder.command(sync, folder.first("uv.lock") or "pyproject.toml")]
    return Environment(setup, "uv run --no-sync ", "uv pip install", packages, [uv], members)


def _poetry(folder: Folder, manifest: Any) -> Environment:
    poetry = table_at(manifest, "tool", "poetry")
    every_group = _groups(manifest) | {
        name: _names(table_at(group, "dependencies")) for name, group in table_at(poetry, "group").items()
    }
    old_extras = {name: _names(texts_at(poetry, "extras", name)) for name in table_at(poetry, "extras")}
    optional = {name: names for name, names in every_group.items() if at(poetry, "group", name, "optional")}
    always = {name: names for name, names in every_group.items() if name not in optional}
    always["main"] = _names([*table_at(poetry, "dependencies"), *table_at(poetry, "dev-dependencies")])
    groups, extras = _wanted(optional, _extras(manifest) | old_extras)
    options = [*(f"--with {name}" for name in groups), *(f"--extras {name}" for name in extras)]
    if not (at(poetry, "packages") or _has_own_package(folder, manifest)):
        options.append("--no-root")
    # In the tree, so that each copy of the tree has an environment of its own.
    install = " ".join(["POETRY_VIRTUALENVS_IN_PROJECT=true poetry install --no-interaction", *options])
    setup = [folder.command(install, folder.first("poetry.lock") or "pyproject.toml")]
    packages = _declared(folder, manifest, always, groups, extras)
    return Environment(setup, "poetry run ", "poetry run pip install", packages, [Toolchain("poetry")])


def _pip(folder: Folder, manifest: Any) -> Environment | None:
    pip = ".venv/bin/pip install"
    groups, extras = _wanted(_groups(manifest), _extras(manifest) | _setuptools_extras(folder))
    packages = _declared(folder, manifest, groups, extras)
    setup = []
    for file in folder.matching(_REQUIREMENTS):
        # One call each: pip refuses to mix a file that has hashes with anything that has none.
        setup.append(folder.command(f"{pip} -r {file}", file))
        packages |= dict.fromkeys(_names(folder.text(file).splitlines()), folder.path(file))
    if _is_library(folder, manifest):
        target = f"'.[{','.join(extras)}]'" if extras else "."
        setup.append(folder.command(f"{pip} -e {target}", folder.first("setup.py") or "pyproject.toml"))
    elif at(manifest, "project", "dependencies") or extras:
        # pip cannot install a project's dependencies without building the project.
        options = "".join(f" --extra {name}" for name in extras)
        alone = f".venv/bin/uv pip install --python .venv/bin/python -r pyproject.toml{options}"
        setup += [folder.command(line, "pyproject.toml") for line in (f"{pip} uv", alone)]
    if groups:
        options = " ".join(f"--group {name}" for name in groups)
        setup += [folder.command(line, "pyproject.toml") for line in (f"{pip} 'pip>=25.1'", f"{pip} {options}")]
    if not setup and not at(manifest, "project"):
        return None
    if "pytest" not in packages and (needed := _tox_dependencies(folder)):
        setup.append(folder.command(f"{pip} {shlex.join(needed)}", "tox.ini"))
        packages |= dict.fromkeys(_names(needed), folder.path("tox.ini"))
    source = setup[0].source if setup else folder.path("pyproject.toml")
    return Environment([Command("python3 -m venv .venv", source, folder.name), *setup], ".venv/bin/", pip, packages)


def _is_library(folder: Folder, manifest: Any) -> bool:
    """Whether its build backend can tell what to build. For an application's `app/` and `config/` it cannot."""
    if folder.has("setup.py"):
        return True
    if not (at(manifest, "project") or at(manifest, "build-system")):
        return False
    if any(at(manifest, "tool", *key.split(".")) is not None for key in _LAYOUTS):
        return True
    if _ini(folder, "setup.cfg").has_section("options"):
        return True
    if not str(at(manifest, "build-system", "build-backend") or "setuptools").startswith("setuptools"):
        return _has_own_package(folder, manifest) or folder.has("meson.build", "CMakeLists.txt", "Cargo.toml")
    packages = [name for name in folder.subfolders if name.isidentifier() and not _NOT_PACKAGES.fullmatch(name)]
    return "src" in packages or len(packages) == 1


def _has_own_package(folder: Folder, manifest: Any) -> bool:
    name = str(at(manifest, "project", "name") or at(manifest, "tool", "poetry", "name"))
    module = re.escape(canonicalize_name(name).replace("-", "_"))
    return bool(folder.matching(rf"(?i)(src/)?{module}(/.+)?\.py"))


def _wanted(groups: _Groups, extras: _Groups) -> tuple[_Groups, _Groups]:
    """Those with a usual name for development, and if none of them has pytest, the first that has."""
    chosen = [{name: each[name] for name in _FOR_DEVELOPMENT if name in each} for each in (groups, extras)]
    for offered, taken in zip((groups, extras), chosen, strict=True):
        for name, packages in offered.items():
            has_pytest = any("pytest" in names for each in chosen for names in each.values())
            if "pytest" in packages and _NAME.fullmatch(name) and not has_pytest:
                taken[name] = packages
    return chosen[0], chosen[1]


def _declared(folder: Folder, manifest: Any, *chosen: Mapping[str, set[str]]) -> dict[str, str]:
    names = _names(texts_at(manifest, "project", "dependencies"))
    names |= _names(texts_at(manifest, "tool", "uv", "dev-dependencies"))
    names = names.union(*(packages for groups in chosen for packages in groups.values()))
    return dict.fromkeys(names, folder.path(folder.first("pyproject.toml", "setup.cfg") or "setup.py"))


def _groups(manifest: Any) -> _Groups:
    return _lists_in(table_at(manifest, "dependency-groups"))


def _extras(manifest: Any) -> _Groups:
    return _lists_in(table_at(manifest, "project", "optional-dependencies"))


def _lists_in(table: dict[str, Any]) -> _Groups:
    return {name: _names(texts_at(table, name)) for name in table}


def _setuptools_extras(folder: Folder) -> _Groups:
    """setup.py is a program, so only its extras' names are looked for."""
    code = folder.text("setup.py")
    named = re.findall(rf"""["']({_KINDS})["'] *:""", code) if "extras_require" in code else []
    extras: _Groups = {name: set() for name in named}
    settings = _ini(folder, "setup.cfg")
    if settings.has_section("options.extras_require"):
        extras |= {name: _names(text.splitlines()) for name, text in settings.items("options.extras_require")}
    return extras


def _tox_dependencies(folder: Folder) -> list[str]:
    """Those of every environment. A line with a condition or a substitution is left out."""
    lines = _ini(folder, "tox.ini").get("testenv", "deps", fallback="").splitlines()
    return [line for line in lines if re.fullmatch(r"[A-Za-z0-9][\w.,<>=!~*\[\] -]*", line, re.ASCII)]


def _ini(folder: Folder, file: str) -> ConfigParser:
    parser = ConfigParser(interpolation=None, strict=False, inline_comment_prefixes=["#"])
    try:
        parser.read_string(folder.text(file))
    except InvalidIni:
        return ConfigParser()
    return parser


def _names(requirements: Iterable[str]) -> set[str]:
    found = (_NAME.match(requirement.strip()) for requirement in requirements)
    return {canonicalize_name(name[0]) for name in found if name}
