"""Reads a workspace's files as git trees. Git runs inside the sandbox, since the agent could write its settings."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass

from agent_dispatch.runner.errors import RunFailed
from agent_dispatch.runner.git import Git, GitFailed
from agent_dispatch.runner.workspace import Workspace

#: A path, and its new mode and blob.
Changes = dict[str, str]
_COPY_INDEX = 'cp -p "$(git -C "$1" rev-parse --path-format=absolute --git-path index)" "$2"'


@dataclass(frozen=True)
class Merge:
    base: str
    #: As git left it, markers and all.
    tree: str
    conflicts: tuple[str, ...]


@dataclass(frozen=True)
class Snapshot:
    tree: str
    #: False if git could not add some file.
    whole: bool


@dataclass(frozen=True)
class Beginning:
    """The workspace as the agent found it. None of that is its work."""

    start: str
    merge: Merge | None
    #: What the install steps and `setup` changed.
    installed: Changes
    ignored: frozenset[str]
    #: The tree of each submodule, by its folder.
    submodules: Mapping[str, str]

    @property
    def before(self) -> str:
        return self.merge.tree if self.merge else self.start


def take_beginning(workspace: Workspace, start: str, merge: Merge | None) -> Beginning:
    installed = changes(workspace.git, merge.tree if merge else start, snapshot(workspace).tree)
    submodules = {folder: snapshot(workspace, folder).tree for folder in _submodules(workspace)}
    return Beginning(start, merge, installed, frozenset(ignored_files(workspace.git)), submodules)


def own_index(workspace: Workspace, folder: str = ".") -> Git:
    """Git with a copy of the index, since an agent that was stopped can leave the real one locked."""
    index = str(workspace.scratch / f"index-{uuid.uuid4().hex}")
    copied = workspace.run(["sh", "-c", _COPY_INDEX, "sh", folder, index], seconds=60)
    if not copied.ok:
        raise RunFailed(f"Git's index cannot be read: {copied.output.strip()[:300]}")
    return workspace.git.with_env(GIT_INDEX_FILE=index)


def snapshot(workspace: Workspace, folder: str = ".") -> Snapshot:
    """A working tree as it stands, committed or not."""
    git, whole = own_index(workspace, folder), True
    try:
        git("-C", folder, "add", "--all", "--ignore-errors")
    except GitFailed:
        whole = False
    return Snapshot(git.line("-C", folder, "write-tree"), whole)


def changes(git: Git, old: str, new: str) -> Changes:
    fields = git.paths("diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", old, new, "--")
    return {path: " ".join(raw.split()[1:4:2]) for raw, path in zip(fields[::2], fields[1::2], strict=False)}


def ignored_files(git: Git) -> list[str]:
    """Those that a pattern names. What lies in an ignored folder, such as `node_modules`, was built or installed."""
    status = ("--no-optional-locks", "status", "-z", "--no-renames", "--ignore-submodules")
    entries = git.paths(*status, "--ignored=matching", "--untracked-files=all")
    return [entry[3:] for entry in entries if entry.startswith("!! ") and not entry.endswith("/")]


def _submodules(workspace: Workspace) -> list[str]:
    if not (workspace.tree / ".gitmodules").exists():
        return []
    each = 'printf "%s\\0" "$displaypath"'
    return workspace.git.paths("submodule", "--quiet", "foreach", "--recursive", each, ok=(0, 128))
