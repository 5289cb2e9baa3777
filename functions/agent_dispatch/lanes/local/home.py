"""Where the local lane keeps its sessions, and its copies of repositories."""

import os
import re
from pathlib import Path

from platformdirs import user_data_path

from agent_dispatch.base.settings import Settings
from agent_dispatch.runner.local.order import SESSIONS
from agent_dispatch.store.opening import store_file, store_name, store_url

_SECRET_FILE = re.compile(r"(AGENT_DISPATCH_\w+|\w+_(TOKEN|KEY|SECRET))_FILE")


def lane_home(settings: Settings) -> Path:
    """Beside the store, if that is a file."""
    url = store_url(settings)
    file = store_file(url)
    return (file.parent if file else user_data_path("agent-dispatch") / store_name(url)) / "local-lane"


def sessions_home(settings: Settings) -> Path:
    return lane_home(settings) / SESSIONS


def private_paths(settings: Settings, folder: Path | None) -> tuple[str, ...]:
    """The sessions, the store, every file that holds one of our secrets, and the clone that `folder` is in."""
    paths = [lane_home(settings), *_clone_around(folder, settings)]
    if file := store_file(store_url(settings)):
        paths += [file.with_name(file.name + ending) for ending in ("", "-wal", "-shm")]
    for name in settings.environment:
        if _SECRET_FILE.fullmatch(name) and (path := settings.get(name)):
            paths.append(Path(path).expanduser().resolve())
    return tuple(map(str, paths))


def _clone_around(folder: Path | None, settings: Settings) -> list[Path]:
    """A home folder that is a clone of its dotfiles is hidden anyway, apart from its toolchains."""
    home = Path(settings.get("HOME") or "/").resolve()
    around = (folder.resolve(), *folder.resolve().parents) if folder else ()
    clone = next((each for each in around if (each / ".git").exists()), None)
    clones = [clone, *_main_clone_of(clone)] if clone else []
    return [each for each in clones if not home.is_relative_to(each)]


def _main_clone_of(worktree: Path) -> list[Path]:
    """A linked worktree's `.git` is a file, which names a folder in the clone that it was made from."""
    if not (worktree / ".git").is_file():
        return []
    own_folder = (worktree / os.fsdecode((worktree / ".git").read_bytes()).removeprefix("gitdir:").strip()).resolve()
    if own_folder.parent.name != "worktrees":
        return []
    shared = own_folder.parents[1]
    return [shared.parent if shared.name == ".git" else shared]
