"""Reads and writes the two files that `init` keeps in a clone."""

from itertools import count
from pathlib import Path
from shutil import copymode
from tempfile import TemporaryDirectory

from agent_dispatch.base.errors import ConfigError


def ordinary(root: Path, name: str) -> Path:
    path = root / name
    if path.resolve() != root.resolve() / name:
        raise ConfigError(f"{name} is behind a symbolic link, so nothing was changed. Make it an ordinary file.")
    return path


def content_of(root: Path, name: str) -> bytes:
    """Empty where there is no file."""
    path = ordinary(root, name)
    return path.read_bytes() if path.exists() else b""


def keep_copy(root: Path, name: str) -> str:
    """Returns the copy's path. GitHub runs no workflow whose name ends as the copy's does."""
    names = (f"{name}.old{n if n > 1 else ''}" for n in count(1))
    copy = next(each for each in names if not ((root / each).exists() or (root / each).is_symlink()))
    (root / copy).write_bytes(content_of(root, name))
    return copy


def write(root: Path, name: str, content: bytes) -> None:
    path = ordinary(root, name)
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent) as folder:  # A full disk must not leave half a file.
        draft = Path(folder, path.name)
        draft.write_bytes(content)
        if path.exists():
            copymode(path, draft)
        draft.replace(path)
