"""Checks out commits of the user's clone somewhere else, and writes nothing to the clone."""

import shutil
import tempfile
from pathlib import Path

from agent_dispatch.runner.errors import RunFailed
from agent_dispatch.runner.git import Git

_SUBMODULE = "160000 commit "
#: The first would write beside the clone's index, and the others would leave files out.
_SETTINGS = ("core.splitIndex", "core.sparseCheckout", "index.sparse")


def read_only(git: Git, temporary: Path) -> Git:
    """The same repository, with its filters and remotes. New objects go to a folder in `temporary`."""
    objects = Path(tempfile.mkdtemp(dir=temporary))
    (objects / "info").mkdir()
    (objects / "info/alternates").write_text(f"{_path_in(git, 'objects')}\n", errors="surrogateescape")
    count = int(git.env.get("GIT_CONFIG_COUNT") or 0)
    variables = {"GIT_OBJECT_DIRECTORY": str(objects), "GIT_CONFIG_COUNT": str(count + len(_SETTINGS))}
    for number, key in enumerate(_SETTINGS, count):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": "false"}
    return git.with_env(**variables)


def check_out(source: Git, plain: Git, commit: str, tree: Path, temporary: Path) -> list[str]:
    """`source` is `plain` made read-only. Returns the submodules that stay empty, as they are in the clone."""
    tree.mkdir(parents=True, exist_ok=True)
    own = Git(tree, _anywhere(plain))
    own("init", "--quiet", "--template=", f"--object-format={source.line('rev-parse', '--show-object-format')}")
    alternates = tree / ".git/objects/info/alternates"
    alternates.write_text(f"{source.env['GIT_OBJECT_DIRECTORY']}\n", errors="surrogateescape")
    if (shallow := _path_in(source, "shallow")).exists():
        shutil.copy(shallow, tree / ".git")
    # Builds take their version from the tags.
    (tree / ".git/packed-refs").write_text(
        source("for-each-ref", "--format=%(objectname) %(refname)", "refs/tags"), errors="surrogateescape"
    )
    (tree / ".git/HEAD").write_text(f"{commit}\n")
    writer = source.with_env(GIT_INDEX_FILE=str(tree / ".git/index"), GIT_WORK_TREE=str(tree), GIT_LFS_SKIP_SMUDGE="0")
    writer("read-tree", "-u", "--reset", "--no-recurse-submodules", commit)

    empty = []
    for entry in source.paths("ls-tree", "-r", "-d", "-z", "--full-tree", commit):
        if entry.startswith(_SUBMODULE):
            wanted, _, path = entry.removeprefix(_SUBMODULE).partition("\t")
            inner = _submodule(plain, path, tree / path)
            if inner is None:
                empty.append(path)
                continue
            view = read_only(inner, temporary)
            if not view.succeeds("cat-file", "-e", wanted):
                raise RunFailed(f"the submodule {path} lacks the commit {wanted[:7]}; run `git fetch` in it")
            empty += [f"{path}/{name}" for name in check_out(view, inner, wanted, tree / path, temporary)]
    return empty


def _submodule(outer: Git, path: str, destination: Path) -> Git | None:
    """One that the change removes has no folder in the clone, but git has kept its repository."""
    env = _anywhere(outer)
    if (outer.folder / path / ".git").exists():
        return Git(outer.folder / path, env)
    if (kept := _path_in(outer, f"modules/{path}")).is_dir():
        return Git(destination, env).with_env(GIT_DIR=str(kept), GIT_WORK_TREE=str(destination))
    return None


def _path_in(git: Git, name: str) -> Path:
    return git.folder / git("rev-parse", "--git-path", name).removesuffix("\n")


def _anywhere(git: Git) -> dict[str, str]:
    return {name: value for name, value in git.env.items() if name not in ("GIT_DIR", "GIT_WORK_TREE")}
