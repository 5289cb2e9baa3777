"""Finds a program that the user has installed, and what a sandbox must let it read."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from agent_dispatch.runner.agents.install import Installed


def find(words: Sequence[str], path: str) -> Installed | None:
    """`words` are the program and its arguments."""
    found = shutil.which(words[0], path=path)
    if found is None:
        return None
    program = Path(found).absolute()
    readable = [*_installation(program), *_script(words[1:])]
    interpreter = _interpreter(program, path)
    if interpreter:
        readable += _installation(interpreter)
    # The project may choose a Node.js that is too old for it, by a file that a version manager reads.
    if interpreter and interpreter.name == "node":
        return Installed((str(interpreter), str(program.resolve()), *words[1:]), tuple(readable))
    return Installed((str(program), *words[1:]), tuple(readable))


def linked_into(homes: Sequence[Path], path: str) -> Iterator[Path]:
    """The installations in these folders to which a link on the PATH leads."""
    for folder in set(path.split(os.pathsep)):
        with suppress(OSError), os.scandir(folder) as entries:
            for link in (Path(entry) for entry in entries if entry.is_symlink()):
                is_a_program = os.access(link, os.X_OK) and link.is_file()
                if is_a_program and any(map(link.resolve().is_relative_to, homes)):
                    yield from _installation(link.resolve())


def _installation(program: Path) -> Iterator[Path]:
    real = program.resolve()
    yield from (program, real)
    # npm puts a package's parts and dependencies beside it.
    yield from [folder for folder in real.parents if folder.name == "node_modules"][-1:]
    for prefix in (program.parent.parent, real.parent.parent):
        if (prefix / "pyvenv.cfg").is_file():
            yield prefix
    if real.parent.name == "bin":
        yield from (real.parent, real.parent.with_name("lib"))


def _interpreter(program: Path, path: str) -> Path | None:
    with program.open("rb") as file:
        first = file.readline(500).decode(errors="replace")
    words = first.removeprefix("#!").split() if first.startswith("#!") else []
    name = next((word for word in words if not word.startswith("-") and Path(word).name != "env"), None)
    found = shutil.which(name, path=path) if name else None
    return Path(found) if found else None


def _script(arguments: Sequence[str]) -> list[Path]:
    """As in `python /home/me/agent.py`."""
    first = Path(next((word for word in arguments if not word.startswith("-")), ""))
    with suppress(OSError):  # It may be a whole script, too long for a name.
        if first.is_absolute() and first.is_file():
            return [first]
    return []
