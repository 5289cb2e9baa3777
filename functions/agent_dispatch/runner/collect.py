"""Finds all of the agent's work, wherever it left it, and tells what may be published from what must be withheld."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatch

from agent_dispatch.base.logs import has_secret, printable, redact
from agent_dispatch.runner import handover
from agent_dispatch.runner.handover import WhyWithheld, Withheld
from agent_dispatch.runner.snapshots import Beginning, Changes, changes, ignored_files, own_index, snapshot
from agent_dispatch.runner.workspace import Workspace

#: GitHub refuses a larger file, and the patch is held in memory.
MAX_WORK_BYTES = 100 * 2**20
_MAX_IGNORED_FILES = 100
#: Ignored files that running tests leaves, and which nobody means to publish.
_BY_PRODUCTS = ("*.py[co]", "*.[oa]", "*.so", "*.class", "*.tsbuildinfo", ".coverage*", ".eslintcache", ".DS_Store")
_WORKING_TREE = "the working tree"


@dataclass
class Collected:
    #: Against the commit that the run began from. None if there is no work.
    patch: str | None = None
    #: The agent changed nothing, and the patch is git's own merge.
    merge_only: bool = False
    withheld: list[Withheld] = field(default_factory=list)
    #: What is kept beside the patch, by its name in the artifact.
    files: dict[str, str] = field(default_factory=dict)
    #: Why the patch must not be published.
    problems: list[str] = field(default_factory=list)
    #: False if git could not read all of the work.
    is_whole: bool = True


@dataclass(frozen=True)
class Collector:
    workspace: Workspace
    beginning: Beginning
    #: Patterns of the files that the agent's program leaves for itself.
    scratch: Sequence[str]
    #: The files that the install steps changed. Those steps may have had secrets.
    from_install_steps: Collection[str]

    def collect(self) -> Collected:
        collected = Collected()
        places = self._places(collected)
        self._check_submodules(collected)
        self._keep_ignored(collected)
        if not places:
            if self.beginning.merge and self._merged_cleanly():
                collected.patch, collected.merge_only = self._patch({}), True
            return collected
        place, *others = sorted(places, key=lambda each: -len(places[each]))
        publishable = self._screen(places[place], collected)
        if publishable or self.beginning.merge:
            collected.patch = self._patch(publishable)
        self._check_merge(places[place], collected)
        for number, other in enumerate(others, 1):
            if not places[other].items() <= places[place].items():
                collected.problems.append(f"The agent left different work in {place} and in {other}. Each is kept.")
                collected.files[f"other-{number}.patch"] = self._patch(self._screen(places[other], collected))
        return collected

    def files_of(self, collected: Collected) -> dict[str, str]:
        """What is kept of it, by each file's name."""
        files = dict(collected.files)
        if collected.patch is not None:
            files[handover.PATCH] = collected.patch
            if self.beginning.merge:
                files[handover.BASE_COMMIT] = self.beginning.merge.base
        return files

    def _places(self, collected: Collected) -> dict[str, Changes]:
        """It may have worked in another worktree, on a branch that it then left, or have stashed its work."""
        git = self.workspace.git
        git("worktree", "prune")
        listed = git("worktree", "list", "--porcelain").splitlines()
        top, *worktrees = [line.removeprefix("worktree ") for line in listed if line.startswith("worktree ")]
        snapshots = {_WORKING_TREE: snapshot(self.workspace)}
        for folder in worktrees:
            if self._descends("HEAD", folder):
                snapshots[f"the worktree {folder.rpartition('/')[2]}"] = snapshot(self.workspace, folder)
        if not all(each.whole for each in snapshots.values()):
            collected.problems.append("Git could not add some of the agent's files, so the patch is incomplete.")
            collected.is_whole = False
        trees = {place: each.tree for place, each in snapshots.items()}
        for ref in self._refs("--no-merged", "HEAD", "refs/heads"):
            if f"branch {ref}" not in listed:
                trees[f"the branch {ref.removeprefix('refs/heads/')}"] = ref
        left_out = [*self.scratch, *(os.path.relpath(folder, top) for folder in worktrees)]
        found = {place: work for place, tree in trees.items() if (work := self._agents_work(tree, left_out))}
        if not found and self._refs("refs/stash") and (stashed := self._agents_work("refs/stash", left_out)):
            return {"the stash": stashed}
        return found

    def _agents_work(self, tree: str, left_out: Sequence[str]) -> Changes:
        return {
            path: entry
            for path, entry in changes(self.workspace.git, self.beginning.before, tree).items()
            if self.beginning.installed.get(path) != entry and not any(fnmatch(path, name) for name in left_out)
        }

    def _descends(self, commit: str, folder: str = ".") -> bool:
        """Whether it holds all that the agent began with."""
        begun = [self.beginning.start, *([self.beginning.merge.base] if self.beginning.merge else [])]
        return not self.workspace.git("-C", folder, "rev-list", "-1", *begun, "--not", commit, "--")

    def _refs(self, *which: str) -> list[str]:
        refs = self.workspace.git("for-each-ref", "--format=%(refname)", *which).split()
        return [ref for ref in refs if self._descends(ref)]

    def _merged_cleanly(self) -> bool:
        merge = self.workspace.git("diff-tree", "-p", "--text", self.beginning.start, self.beginning.before)
        return "+>>>>>>> refs/remotes/origin/" not in merge

    def _check_merge(self, work: Changes, collected: Collected) -> None:
        """Committed as a merge, the files of an abandoned one would quietly undo what the base did."""
        git, beginning = self.workspace.git, self.beginning
        if beginning.merge is None or git.succeeds("rev-parse", "--verify", "MERGE_HEAD") or self._descends("HEAD"):
            return
        if work.items() & changes(git, beginning.before, beginning.start).items():
            collected.problems.append("The agent abandoned the merge, so its work is kept and not pushed.")

    def _check_submodules(self, collected: Collected) -> None:
        for number, (folder, before) in enumerate(self.beginning.submodules.items(), 1):
            if not (self.workspace.tree / folder / ".git").exists():
                continue
            after = snapshot(self.workspace, folder).tree
            if after != before:
                name, patch = f"submodule-{number}.patch", ("diff-tree", "-p", "--binary", before, after)
                collected.files[name] = redact(self.workspace.git("-C", folder, *patch))
                collected.problems.append(
                    f"The agent edited the submodule {folder}, which a pull request here cannot carry. "
                    f"So nothing was pushed, and that edit is kept as {name}."
                )

    def _keep_ignored(self, collected: Collected) -> None:
        git = own_index(self.workspace)
        paths = [path for path in ignored_files(git) if self._is_agents_ignored_file(path)][:_MAX_IGNORED_FILES]
        if not paths:
            return
        git("read-tree", "--empty")
        nothing = git.line("write-tree")
        git("update-index", "--add", "-z", "--stdin", stdin="".join(f"{path}\0" for path in paths))
        contents = self._contents(changes(git, nothing, git.line("write-tree")))
        for path in paths:
            _withhold(collected, path, "ignored", contents.get(path))

    def _is_agents_ignored_file(self, path: str) -> bool:
        if path in self.beginning.ignored or any(fnmatch(path, name) for name in self.scratch):
            return False
        return not any(fnmatch(path.rpartition("/")[2], name) for name in _BY_PRODUCTS)

    def _screen(self, work: Changes, collected: Collected) -> Changes:
        """The part that may go into a patch. GitHub masks secrets in logs, but not in artifacts or pull requests."""
        contents = self._contents(work)
        files = "".join(f"{path}\0" for path, entry in work.items() if entry.startswith("100"))
        attributes = self.workspace.git.paths("check-attr", "-z", "--stdin", "filter", stdin=files)
        in_lfs = {path for path, value in zip(attributes[::3], attributes[2::3], strict=False) if value == "lfs"}
        publishable = {}
        for path, entry in work.items():
            content = contents.get(path, "")
            if _is_file(entry) and path not in contents:
                collected.problems.append(f"{path} is left out: the work may have {MAX_WORK_BYTES // 2**20} MiB.")
            elif has_secret(path) or has_secret(content):
                _withhold(collected, path, "secret", content)
            elif path in self.from_install_steps and _is_file(entry):
                _withhold(collected, path, "install_step", content)
            elif path in in_lfs:
                collected.problems.append(f"The agent changed {path}, a Git LFS file, which cannot be pushed.")
                collected.files[f"lfs/{path}"] = self._lfs_content(path)
            else:
                publishable[path] = entry
        return publishable

    def _lfs_content(self, path: str) -> str:
        git = self.workspace.git
        return redact(git("cat-file", "blob", git.line("hash-object", "-w", "--no-filters", "--", path)))

    def _contents(self, work: Changes) -> dict[str, str]:
        """Of as many files as fit the limit, the smallest first."""
        git = self.workspace.git
        blobs = {path: entry.split()[1] for path, entry in work.items() if _is_file(entry)}
        listed = git("cat-file", "--batch-check=%(objectsize)", stdin="".join(f"{blob}\n" for blob in blobs.values()))
        sizes = dict(zip(blobs, map(int, listed.split()), strict=True))
        fitting, room = [], MAX_WORK_BYTES
        for path in sorted(sizes, key=sizes.__getitem__):
            room -= sizes[path]
            if room >= 0:
                fitting.append(path)
        asked = "".join(f"{blobs[path]}\n" for path in fitting)
        stream = os.fsencode(git("cat-file", "--batch=", stdin=asked))
        contents, position = {}, 0
        for path in fitting:  # Each comes between two line ends.
            contents[path] = os.fsdecode(stream[position + 1 : position + 1 + sizes[path]])
            position += sizes[path] + 2
        return contents

    def _patch(self, work: Changes) -> str:
        git = own_index(self.workspace)
        git("read-tree", self.beginning.before)
        git("update-index", "-z", "--index-info", stdin="".join(f"{entry}\t{path}\0" for path, entry in work.items()))
        return git("diff-index", "--cached", "--patch", "--binary", "--ignore-submodules=none", self.beginning.start)


def _is_file(entry: str) -> bool:
    """Or a link, and neither a deletion nor a submodule."""
    return entry.startswith(("100", "120"))


def _withhold(collected: Collected, path: str, why: WhyWithheld, content: str | None) -> None:
    collected.withheld.append(Withheld(path=printable(path), why=why))
    if content is not None:
        collected.files[f"{handover.WITHHELD}/{redact(path)}"] = redact(content)
