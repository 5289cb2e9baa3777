"""Workspaces on the user's machine. They may use what the user has installed, but never the clone's own code."""

import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from agent_dispatch.base.errors import ConfigError
from agent_dispatch.cli.proving import sitecustomize
from agent_dispatch.cli.proving.checkouts import check_out, read_only
from agent_dispatch.core.model.runner_settings import RunnerSettings
from agent_dispatch.runner.errors import RunFailed
from agent_dispatch.runner.git import Git
from agent_dispatch.runner.workspace import Workspace

_VENV_SECONDS = 120
_PIP = re.compile(r"\bpip3? +install\b|setup\.py +(install|develop)")
_PYTHON_INSTALLER = re.compile(r"\b(uv|poetry|pdm|pipenv|hatch)\b")
#: These may call pip.
_OTHER_SCRIPT = re.compile(r"\b(make|just|flit)\b|\.sh\b|(^|\s)(\./|scripts?/|bin/)")
_PYTHON_PROJECT = ("pyproject.toml", "setup.py", "requirements.txt")


class Workspaces:
    def __init__(self, clone: Git, settings: RunnerSettings, temporary: Path, tell: Callable[[str], None]) -> None:
        self.git = read_only(clone, temporary)
        self._clone, self._root, self._temporary, self._tell = clone, clone.folder, temporary, tell
        self._setup = settings.setup.strip()
        self._commands = "\n".join([settings.setup, settings.test, *settings.checks])
        self._venvs = [file.parent for file in sorted(self._root.glob("*/pyvenv.cfg"))]
        self._refuse_paths_into_clone()
        self._node_modules = [] if self._setup else self._copy_node_modules()

    @contextmanager
    def checkout(self, commit: str) -> Iterator[Workspace]:
        with tempfile.TemporaryDirectory(dir=self._temporary, ignore_cleanup_errors=True) as folder:
            # Some tests expect the folder to have the project's name.
            tree, scratch = Path(folder, "tree", self._root.name), Path(folder, "scratch")
            scratch.mkdir()
            for path in check_out(self.git, self._clone, commit, tree, self._temporary):
                self._tell(f"The submodule {path} is empty, as in your clone. To fill it: git submodule update --init")
            workspace = Workspace(tree, scratch, _pointed_at(tree, self._root, self._clone.env))
            with self._lent_node_modules(tree):
                yield _importing_from_tree(self._with_python(workspace), self._root)

    def _refuse_paths_into_clone(self) -> None:
        commands = self._commands
        for venv in self._venvs:
            commands = commands.replace(f"{venv}/", "")
        if re.search(rf"(?<![\w./-]){re.escape(str(self._root))}(?![\w.-])", commands):
            raise ConfigError(
                f"A command names {self._root}, so it would test your clone and not a clean checkout. "
                "Write the path from the repository's root, as in tests/."
            )

    def _copy_node_modules(self) -> list[str]:
        """A link would not do: tools write there, and its own links to the project's packages would lead home."""
        untracked = self._clone.paths("ls-files", "-z", "--others", "--directory")
        paths = [path.rstrip("/") for path in untracked if Path(path).name == "node_modules"]
        if paths:
            self._tell("There is no `setup` command, so each checkout gets a copy of your node_modules.")
        for number, path in enumerate(paths):
            shutil.copytree(self._root / path, self._temporary / f"node_modules-{number}", symlinks=True)
        return paths

    @contextmanager
    def _lent_node_modules(self, tree: Path) -> Iterator[None]:
        lent = {}
        try:
            for number, path in enumerate(self._node_modules):
                copy, place = self._temporary / f"node_modules-{number}", tree / path
                if copy.exists() and place.parent.is_dir() and not os.path.lexists(place):
                    lent[copy] = copy.rename(place)
                    _relink(place, self._root / path, self._root)
            yield
        finally:
            for copy, place in lent.items():
                if place.is_dir():
                    place.rename(copy)

    def _with_python(self, workspace: Workspace) -> Workspace:
        is_python = any((workspace.tree / name).exists() for name in _PYTHON_PROJECT)
        if _PIP.search(self._commands) or (is_python and _OTHER_SCRIPT.search(self._setup)):
            return _with_new_venv(_without_venv(workspace))
        if _PYTHON_INSTALLER.search(self._setup):
            return _without_venv(workspace)
        return self._with_users_python(workspace)

    def _with_users_python(self, workspace: Workspace) -> Workspace:
        env = dict(workspace.env)
        for venv in self._venvs:
            if f"{venv.name}/bin/" in self._commands and not self._setup:
                (workspace.tree / venv.name).symlink_to(venv)
        if self._venvs and "VIRTUAL_ENV" not in env:
            self._tell(f"Python's packages come from your {self._venvs[0].name}.")
            env["PATH"] = _joined(self._venvs[0] / "bin", env.get("PATH"))
        return Workspace(workspace.tree, workspace.scratch, env)


def _importing_from_tree(workspace: Workspace, root: Path) -> Workspace:
    start = workspace.scratch / "python"
    start.mkdir()
    shutil.copy(sitecustomize.__file__, start)
    variables = {
        "PYTHONPATH": _joined(start, workspace.env.get("PYTHONPATH")),
        "PYTHONDONTWRITEBYTECODE": "1",  # The user's environment may be inside the clone.
        "AGENT_DISPATCH_CLONE": str(root),
        "AGENT_DISPATCH_TREE": str(workspace.tree),
        "AGENT_DISPATCH_SCRATCH": str(workspace.scratch),
    }
    return Workspace(workspace.tree, workspace.scratch, {**workspace.env, **variables})


def _pointed_at(tree: Path, root: Path, environment: Mapping[str, str]) -> dict[str, str]:
    """Variables such as PATH and PYTHONPATH lead to the checkout wherever they led to the project's own files."""

    def moved(entry: str) -> str:
        if not entry.startswith("/") or not (real := Path(os.path.realpath(entry))).is_relative_to(root):
            return entry
        place = tree / real.relative_to(root)
        return str(place) if os.path.lexists(place) or "node_modules" in place.parts else entry

    return {
        name: value if name == "HOME" else os.pathsep.join(map(moved, value.split(os.pathsep)))
        for name, value in environment.items()
    }


def _relink(copy: Path, original: Path, root: Path) -> None:
    """A link to one of the project's packages leads into the checkout, and any other to where it led."""
    for link in (*copy.glob("*"), *copy.glob("@*/*")):
        if link.is_symlink() and (source := original / link.relative_to(copy)).is_symlink():
            target = Path(os.path.realpath(source))
            link.unlink()
            link.symlink_to(os.path.relpath(target, source.parent) if target.is_relative_to(root) else target)


def _without_venv(workspace: Workspace) -> Workspace:
    """Installing into the user's environment would leave it pointing at a checkout that is gone."""
    env = dict(workspace.env)
    for name in ("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT", "CONDA_PREFIX"):
        env.pop(name, None)
    # Its programs stay within reach, since the installer may be one of them.
    env["POETRY_VIRTUALENVS_IN_PROJECT"] = env["PIPENV_VENV_IN_PROJECT"] = "true"
    return Workspace(workspace.tree, workspace.scratch, env)


def _with_new_venv(workspace: Workspace) -> Workspace:
    venv = workspace.scratch / "venv"
    made = workspace.run(["python3", "-I", "-m", "venv", str(venv)], _VENV_SECONDS)
    if not made.ok:
        raise RunFailed(f"pip needs an environment of its own, but `python3 -m venv` failed: {made.output[:120]}")
    env = {**workspace.env, "VIRTUAL_ENV": str(venv), "PATH": _joined(venv / "bin", workspace.env.get("PATH"))}
    return Workspace(workspace.tree, workspace.scratch, env)


def _joined(first: Path, rest: str | None) -> str:
    return f"{first}{os.pathsep}{rest}" if rest else str(first)
