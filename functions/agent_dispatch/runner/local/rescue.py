"""Keeps the agent's work where its session could not: after a kill, a reboot or a full disk."""

import pickle
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from agent_dispatch.runner import checkouts, handover
from agent_dispatch.runner.collect import Collector
from agent_dispatch.runner.errors import RunFailed
from agent_dispatch.runner.sandbox import Folders
from agent_dispatch.runner.snapshots import Beginning

#: In `kept`: the agent's files as they are, where no patch could be made of them.
FILES = "files"
_BEGUN, _RESERVE = "begun.pickle", "reserve"
#: Given up when the disk is full, to make room for the patch.
_RESERVE_BYTES = 8 * 2**20


@dataclass(frozen=True)
class Begun:
    """What it takes to collect the work without the session's process."""

    folders: Folders
    beginning: Beginning
    leaves_behind: Sequence[str]


def note(begun: Begun, scratch: Path) -> None:
    """No command can write `scratch` itself."""
    (scratch / _RESERVE).write_bytes(bytes(_RESERVE_BYTES))
    (scratch / _BEGUN).write_bytes(pickle.dumps(begun))


def noted(scratch: Path) -> Begun | None:
    """None if the agent never started, or its work is safe."""
    with suppress(OSError, EOFError, pickle.UnpicklingError):
        begun: Begun = pickle.loads((scratch / _BEGUN).read_bytes())
        return begun
    return None


def forget(scratch: Path) -> None:
    """Before the workspace is removed: half of one would look like an agent's deletions."""
    (scratch / _BEGUN).unlink(missing_ok=True)


def keep(collector: Collector, scratch: Path, kept: Path) -> Path | None:
    """Where the work is now, if there was any."""
    (scratch / _RESERVE).unlink(missing_ok=True)
    with suppress(RunFailed, OSError):
        collected = collector.collect()
        if collected.is_whole and collected.patch is None and not collected.files:
            return None
        if collected.is_whole:
            handover.keep(kept, collector.files_of(collected))
            return kept if collected.patch is None else kept / handover.PATCH
    return keep_files(collector.workspace.tree, kept)


def keep_files(tree: Path, kept: Path) -> Path:
    """Moving them needs no room and no sandbox. Their git folder goes, since git would run what it names."""
    checkouts.remove(tree / ".git")
    checkouts.remove(kept / FILES)
    kept.mkdir(parents=True, exist_ok=True)
    return Path(shutil.move(tree, kept / FILES))
