"""No sandbox, for an operator who has turned it off on a machine that is thrown away."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from agent_dispatch.runner.sandbox import Folders
from agent_dispatch.runner.workspace import Workspace

_AT_THE_PLACE = 'ln -sfn "$1" "$2" && cd "$2" && exec "${@:3}"'


@dataclass(frozen=True)
class Unconfined:
    #: Where commands find the tree: a link, made anew for each. The folder that was there must be `set_aside`.
    place: Path
    variables: Mapping[str, str]

    def enter(self, folders: Folders) -> Workspace:
        words = ["bash", "--norc", "-c", _AT_THE_PLACE, "agent-dispatch", str(folders.tree), str(self.place)]
        return Workspace(folders.tree, folders.scratch, {**self.variables, "HOME": str(folders.home)}, words)


@contextmanager
def set_aside(place: Path) -> Iterator[None]:
    aside = place.rename(place.with_name(f"{place.name}.set-aside"))
    try:
        yield
    finally:
        place.unlink(missing_ok=True)
        aside.rename(place)
