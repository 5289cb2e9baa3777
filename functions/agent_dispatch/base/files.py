"""Files that a command writes: whole, readable by their owner alone, and never in the place of someone else's."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from stat import S_IROTH, S_IRWXU
from tempfile import NamedTemporaryFile
from typing import IO

#: Enough of a file's start to tell whether we wrote it.
HEAD_BYTES = 1024


def make_private_folder(folder: Path) -> None:
    """One that exists is left as it is."""
    folder.mkdir(S_IRWXU, parents=True, exist_ok=True)


def close_to_others(path: Path) -> None:
    """Only if everyone can read it. What its owner has shared with a group stays shared."""
    with suppress(FileNotFoundError, PermissionError):
        if (mode := path.stat().st_mode) & S_IROTH:
            path.chmod(mode & S_IRWXU)


def head_of(path: Path) -> bytes:
    """Empty where there is nothing to lose."""
    if not path.exists():
        return b""
    with path.open("rb") as file:
        return file.read(HEAD_BYTES)


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A failure or a kill leaves the old file or the new one."""
    draft = NamedTemporaryFile(dir=path.parent, prefix=".agent-dispatch-", delete=False)  # noqa: SIM115
    try:
        with draft:
            yield draft
            draft.flush()
            os.fsync(draft.fileno())
        Path(draft.name).replace(path)
    finally:
        Path(draft.name).unlink(missing_ok=True)


def write_whole(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)
