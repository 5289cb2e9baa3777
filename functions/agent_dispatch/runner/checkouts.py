"""Copies of the project as its install steps left it. Unreviewed code never touches the original."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from tempfile import mkdtemp
from typing import Protocol

from agent_dispatch.base.logs import redact
from agent_dispatch.runner.errors import RunFailed
from agent_dispatch.runner.git import Git
from agent_dispatch.runner.sandbox import Folders, Sandbox
from agent_dispatch.runner.workspace import Workspace

#: Where package managers and clouds' actions keep a login.
_LOGIN_FILES = (
    *(".npmrc", ".yarnrc", ".yarnrc.yml", "bunfig.toml", ".pypirc", "pip.conf", ".netrc", ".git-credentials"),
    *("auth.json", "credentials.toml", "gradle.properties", "nuget.config", "gha-creds-*.json"),
)
_LOGIN_IN_GIT_CONFIG = re.compile(r"(?im)^\s*extraheader\s*=.*$|(?<=://)[^/@\s]+@")
_LARGEST_SETTINGS_BYTES = 2**16
_SUBMODULE_SECONDS = 600


class Source(Protocol):
    """The trusted repository from which checkouts are made."""

    @property
    def git(self) -> Git: ...

    def check_out(self, commit: str, tree: Path) -> None:
        """Makes a repository of its own at `tree`, which only reads this one's objects."""

    def install_steps_own(self, still_changed: Iterable[str]) -> frozenset[str]: ...


@dataclass(frozen=True)
class Original:
    """A copy of the installed project without the install steps' secrets. Only trusted code writes it."""

    git: Git
    commit: str
    #: The files that the install steps added, changed or deleted, apart from those that git ignores.
    installed: frozenset[str]
    #: The files from which a secret was taken out.
    had_secrets: frozenset[str]

    def install_steps_own(self, still_changed: Iterable[str]) -> frozenset[str]:
        """The files that must not be published from a checkout, which may have replaced some of the others."""
        return self.installed.intersection(still_changed) | self.had_secrets

    @property
    def objects(self) -> Path:
        return self.git.folder / ".git/objects"

    def check_out(self, commit: str, tree: Path) -> None:
        """What the install steps changed stays, unless the commit changes the same file."""
        _copy_without(self.git.folder, tree, ".git")
        _copy_without(self.git.folder / ".git", tree / ".git", "objects")
        borrow_objects(tree, self.objects)
        git = Git(tree, self.git.env)
        changed = git.paths("diff-tree", "-r", "-z", "--name-only", "--no-renames", self.commit, commit)
        for path in self.installed.intersection(changed):
            (tree / path).unlink(missing_ok=True)
        git("checkout", "--quiet", "--detach", commit)


def borrow_objects(tree: Path, objects: Path) -> None:
    (tree / ".git/objects/info").mkdir(parents=True, exist_ok=True)
    (tree / ".git/objects/info/alternates").write_bytes(os.fsencode(objects))


def copy_original(project: Path, commit: str, to: Path, env: Mapping[str, str]) -> Original:
    _copy(project, to)
    git = Git(to, env)
    git("update-index", "-q", "--refresh", ok=(0, 1))
    changed = git.paths("diff-index", "-z", "--name-only", "--ignore-submodules", commit, "--")
    added = git.paths("ls-files", "-z", "--others", "--exclude-standard")
    ignored = git.paths("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    had_secrets = [path for path in (*changed, *added, *ignored) if _remove_secrets(git, commit, path)]
    for config in (to / ".git/config", *to.glob(".git/modules/**/config"), *to.glob("*/.git/config")):
        if config.is_file():
            config.write_bytes(os.fsencode(_LOGIN_IN_GIT_CONFIG.sub("", os.fsdecode(config.read_bytes()))))
    return Original(git, commit, frozenset({*changed, *added}), frozenset(had_secrets))


def _remove_secrets(git: Git, commit: str, path: str) -> bool:
    """Whether the file had any."""
    file = git.folder / path
    if file.is_symlink() or not file.is_file() or file.stat().st_size > _LARGEST_SETTINGS_BYTES:
        return False
    content, mode = file.read_bytes(), file.stat().st_mode
    is_a_login = any(fnmatch(file.name.lower(), name) for name in _LOGIN_FILES)
    harmless = git.file(commit, path) if is_a_login else os.fsencode(redact(os.fsdecode(content)))
    if harmless == content:
        return False
    file.unlink()
    if harmless is not None:
        file.write_bytes(harmless)
        file.chmod(mode)
    return True


def _copy(source: Path, to: Path) -> None:
    done = subprocess.run(["cp", "-Rp", source, to], capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise RunFailed(f"The project could not be copied for the sandbox: {done.stderr.strip()[-500:]}")


def _copy_without(source: Path, to: Path, name: str) -> None:
    to.mkdir()
    for entry in source.iterdir():
        if entry.name != name:
            _copy(entry, to / entry.name)


def remove(folder: Path) -> None:
    """Also what a tool made read-only, as Go does. A link is removed, and never followed."""
    if folder.is_symlink() or folder.is_file():
        folder.unlink()
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        subprocess.run(["chmod", "-R", "u+rwX", folder], capture_output=True)
        shutil.rmtree(folder, ignore_errors=True)


@dataclass(frozen=True)
class Checkouts:
    source: Source
    sandbox: Sandbox
    #: Where they are made.
    folder: Path

    @contextmanager
    def open(self, commit: str, home: Path) -> Iterator[Workspace]:
        root = Path(mkdtemp(prefix="checkout-", dir=self.folder))
        try:
            folders = Folders(root / "tree", home, root / "scratch")
            folders.scratch.mkdir()
            self.source.check_out(commit, folders.tree)
            workspace = self.sandbox.enter(folders)
            update_submodules(workspace)
            yield workspace
        finally:
            remove(root)


def update_submodules(workspace: Workspace) -> None:
    """One that cannot be fetched stays as it is, and a build that needs it says so."""
    if (workspace.tree / ".gitmodules").exists():
        command = ["git", "submodule", "update", "--init", "--recursive"]
        workspace.for_setup.run(command, _SUBMODULE_SECONDS, {"GIT_TERMINAL_PROMPT": "0"})
