"""No sandbox, for an operator who has turned it off on a machine that is thrown away."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from agent_dispatch.runner.sandbox import Folders, Sandbox
from agent_dispatch.runner.workspace import Workspace, behind

_AT_THE_PLACE = 'ln -sfn "$1" "$2" && cd "$2" && exec "${@:3}"'


@dataclass(frozen=True)
class Unconfined(Sandbox):
    variables: Mapping[str, str]
    #: What the agent can reach, as the reviewer is told.
    exposed: str
    #: Where commands find the tree, if not where it is: a link, made anew for each. What was there must be `set_aside`.
    place: Path | None = None

    def enter(self, folders: Folders) -> Workspace:
        words = ["bash", "--norc", "-c", _AT_THE_PLACE, "agent-dispatch", str(folders.tree), str(self.place)]
        env = {**self.variables, "HOME": str(folders.home)}
        return Workspace(folders.tree, folders.scratch, env, behind(words if self.place else ()))

    def remarks(self) -> list[str]:
        return [f"The sandbox was turned off, so the agent could reach {self.exposed}."]


@contextmanager
def set_aside(place: Path) -> Iterator[None]:
    aside = place.rename(place.with_name(f"{place.name}.set-aside"))
    try:
        yield
    finally:
        place.unlink(missing_ok=True)
        aside.rename(place)
