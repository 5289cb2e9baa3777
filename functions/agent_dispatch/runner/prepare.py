"""Makes the agent's workspace ready: `setup`, the merge of a conflict, and work that an earlier run left."""

import os
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from agent_dispatch.runner import handover
from agent_dispatch.runner.checkouts import update_submodules
from agent_dispatch.runner.errors import RunFailed
from agent_dispatch.runner.git import NOBODY, Git, GitFailed
from agent_dispatch.runner.process import Ran
from agent_dispatch.runner.snapshots import Beginning, Merge, changes, own_index, snapshot, take_beginning
from agent_dispatch.runner.task import Task
from agent_dispatch.runner.workspace import Workspace

_SHOWN_CHARACTERS = 3000
#: The files in which package managers list a project's dependencies.
_MANIFESTS = (
    *("*.lock", "*.lockb", "*-lock.*", "*.lock.json", "package.json", "pnpm-workspace.yaml", "deno.json*"),
    *("pyproject.toml", "setup.py", "setup.cfg", "*requirements*", "Pipfile", "environment.y*ml"),
    *("go.mod", "go.sum", "Cargo.toml", "Gemfile", "*.gemspec", "composer.json", "mix.exs", "pubspec.yaml"),
    *("pom.xml", "*.gradle", "*.gradle.kts", "*.versions.toml", "*.sbt", "*.[cf]sproj", "*.props", "Package.swift"),
)


@dataclass(frozen=True)
class Prepared:
    beginning: Beginning
    #: In a round, the end of what a failed `setup` printed. The agent may be able to mend that.
    setup_failure: str | None
    #: For the reviewer.
    notes: tuple[str, ...]


def base_to_merge(task: Task, git: Git) -> str | None:
    """The base branch's commit, unless the pull request has it already."""
    if task.merge_base is None:
        return None
    ref = f"refs/remotes/origin/{task.merge_base}"
    if not git.succeeds("show-ref", "--quiet", "--verify", ref):
        raise RunFailed("merge_base names no branch of this repository.")
    return None if git.succeeds("merge-base", "--is-ancestor", ref, task.start) else git.line("rev-parse", ref)


def prepare(task: Task, workspace: Workspace, setup: str, base: str | None, seconds: float) -> Prepared:
    # Before the merge, since a conflict in a lock file would stop it.
    ran = workspace.for_setup.shell(setup, seconds) if setup else None
    failure = _setup_failure(ran) if ran and not ran.ok else None
    if failure and task.head is None:
        raise RunFailed(
            f"The agent did not start. Correct `setup` in .github/agent-dispatch.yml on {task.default_branch}, "
            f"where it {failure}"
        )
    merge = _merge(task, workspace, base) if base else None
    notes = (
        (f"`setup` left {', '.join(ran.left_behind)} running, which was stopped.",) if ran and ran.left_behind else ()
    )
    return Prepared(take_beginning(workspace, task.start, merge), failure, notes)


def _setup_failure(ran: Ran) -> str:
    how = ran.stopped or f"exited with {ran.exit_code}"
    return f"{how}:\n\n{ran.output.strip()[-_SHOWN_CHARACTERS:]}".removesuffix(":\n\n")


def _merge(task: Task, workspace: Workspace, base: str) -> Merge:
    git = workspace.git.with_env(**NOBODY)
    # There and back, which clears whatever was installed in the merge's way.
    git("reset", "--quiet", "--hard", base)
    git("reset", "--quiet", "--hard", task.start)
    git("merge", "--no-commit", "--no-ff", f"refs/remotes/origin/{task.merge_base}", ok=(0, 1))
    if not git.succeeds("rev-parse", "--quiet", "--verify", "MERGE_HEAD"):
        raise RunFailed(f"Git could not merge {task.merge_base} into {task.branch}.")
    conflicts = git.paths("diff", "-z", "--name-only", "--diff-filter=U")
    update_submodules(workspace)
    ours = own_index(workspace)
    ours("add", "--update")
    _keep_gitlinks(git, ours)
    return Merge(base, ours.line("write-tree"), tuple(conflicts))


def _keep_gitlinks(git: Git, ours: Git) -> None:
    """A submodule that could not be fetched is still at its old commit, which `add` has just put back."""
    entries = [entry for entry in git.paths("ls-files", "-z", "--stage") if entry.startswith("160000 ")]
    merged = "".join(f"{entry}\0" for entry in entries if entry.partition("\t")[0].endswith(" 0"))
    ours("update-index", "-z", "--index-info", stdin=merged)


def changes_dependencies(workspace: Workspace, beginning: Beginning) -> bool:
    changed = changes(workspace.git, beginning.before, snapshot(workspace).tree)
    paths = [f"/{path}" for path, entry in changed.items() if beginning.installed.get(path) != entry]
    return any(fnmatch(path, f"*/{name}") for path in paths for name in _MANIFESTS)


def restore(workspace: Workspace, beginning: Beginning, kept: Path) -> bool:
    """Puts an earlier run's patch into the working tree. False if it no longer fits."""
    git, patch = workspace.git, os.fsdecode((kept / handover.PATCH).read_bytes())
    base_file = kept / handover.BASE_COMMIT
    kept_base = base_file.read_text(encoding="utf-8").strip() if base_file.exists() else None
    if kept_base != (beginning.merge.base if beginning.merge else None):
        return False
    ours = own_index(workspace)
    try:
        ours("read-tree", beginning.start)
        ours("apply", "--cached", "--3way", "--allow-empty", "--whitespace=nowarn", stdin=patch)
        tree = ours.line("write-tree")
    except GitFailed:
        return False
    changed = git("diff-tree", "-r", "-z", "--name-only", "--no-renames", beginning.before, tree)
    if changed:
        files = ("--pathspec-from-file=-", "--pathspec-file-nul")
        git("--literal-pathspecs", "restore", f"--source={tree}", "--staged", "--worktree", *files, stdin=changed)
    return True
