"""Turns the kept patch into a tree, and refuses what only a person may push.

The patch goes into an index and never into the working tree, so nothing in it can run here.
"""

import re
from dataclasses import dataclass
from pathlib import Path

from agent_dispatch.runner import handover
from agent_dispatch.runner.errors import RunFailed
from agent_dispatch.runner.git import Git, GitFailed
from agent_dispatch.runner.publish.job import Job

_SUBMODULE = "160000"
#: A pushed workflow would run with the repository's secrets before anyone had read it.
_PROTECTED = re.compile(r"\.github(/(workflows|actions)(/.*)?)?", re.IGNORECASE | re.DOTALL)
_CONFLICT_MARKER = re.compile(rb"^(?:<{7,} .*|>{7,} .*|={7}[ \t\r]?)$", re.MULTILINE)


@dataclass(frozen=True)
class Patched:
    tree: str
    #: In a merge: the base's commit that the agent merged, and the base's latest.
    base: str | None = None
    latest_base: str | None = None


def checked(job: Job) -> Patched:
    git, start = job.git, job.reader.fetch(job.task.start)
    try:
        tree = applied(job, start)
    except GitFailed:
        raise RunFailed(
            "Git refused the patch: it is damaged, or names a path in .git or outside the repository."
        ) from None
    if not job.task.head and tree == job.tree_of(start):
        raise RunFailed("The patch changes nothing.")
    base, latest = _merged_base(job)
    # The agent's own changes are those since this tree.
    before = git("merge-tree", "--write-tree", start, base, ok=(0, 1)).partition("\n")[0] if base else start
    own = _changes(git, before, tree)
    if any(map(_PROTECTED.fullmatch, own)):
        raise RunFailed("The patch changes .github/workflows or .github/actions, which only a person may push.")
    unlike_base = _changes(git, base, tree) if base else own
    if any(mode == _SUBMODULE and path in unlike_base for path, mode in own.items()):
        raise RunFailed("The patch adds or moves a submodule or nested repository, whose files it does not carry.")
    if base:
        for path in unlike_base:
            _check_for_markers(git, path, tree, start, base)
    return Patched(tree, base, latest)


def applied(job: Job, commit: str, *options: str) -> str:
    """The commit's tree with the patch. Raises `GitFailed`."""
    patch = job.kept / handover.PATCH
    job.git("read-tree", commit)
    if patch.stat().st_size:
        job.git("apply", "--cached", "--whitespace=nowarn", *options, str(patch))
    return job.git.line("write-tree")


def base_commit(kept: Path) -> str | None:
    """Empty if the file holds anything but a commit's id."""
    try:
        content = (kept / handover.BASE_COMMIT).read_text(errors="replace").strip()
    except OSError:
        return None
    return content if re.fullmatch("[0-9a-f]{40}", content) else ""


def _merged_base(job: Job) -> tuple[str | None, str | None]:
    branch, base = job.task.merge_base, base_commit(job.kept)
    if not branch or base is None:
        return None, None
    latest = job.reader.latest(branch)
    if not (base and latest and job.git.succeeds("merge-base", "--is-ancestor", base, latest)):
        raise RunFailed(
            f"The commit that was merged is not on {branch}, which may have been rewritten during the round."
        )
    is_merged_already = job.git.succeeds("merge-base", "--is-ancestor", base, job.task.start)
    return (None, None) if is_merged_already else (base, latest)


def _changes(git: Git, before: str, after: str) -> dict[str, str]:
    """Each changed path, with its new mode."""
    fields = git.paths("diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", before, after, "--")
    return {path: entry.split()[1] for entry, path in zip(fields[::2], fields[1::2], strict=True)}


def _check_for_markers(git: Git, path: str, tree: str, *sides: str) -> None:
    """A line that either side already had, such as a heading's underline, is no conflict marker."""

    def markers(commit: str) -> set[bytes]:
        return set(_CONFLICT_MARKER.findall(git.file(commit, path) or b""))

    if (found := markers(tree)) and found.difference(*map(markers, sides)):
        raise RunFailed(f"The agent left conflict markers in {path[:200]!r}, so nothing was pushed.")
