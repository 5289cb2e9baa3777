"""A session's folder. What stage the session is at follows from its lock and its files alone."""

import errno
import os
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from tempfile import mkdtemp
from typing import IO, TypeVar

from pydantic import BaseModel, ValidationError

from agent_dispatch.base import posix
from agent_dispatch.base.files import make_private_folder, write_whole
from agent_dispatch.base.logs import printable
from agent_dispatch.runner import handover
from agent_dispatch.runner.handover import Result, Work
from agent_dispatch.runner.local.keeper import CANCEL
from agent_dispatch.runner.local.order import Order
from agent_dispatch.runner.task import Task

M = TypeVar("M", bound=BaseModel)
DRAFT = ".draft-"
#: How the entries begin that only say where the session has got to.
WAITS = "The work is finished, and waits for `agent-dispatch run` to push it."
PUBLISHED, ENDED_AS = "Published.", "Ended as"
#: Given back on a full disk, so that the session can still say how it ended.
_RESERVE_BYTES = 256 * 1024
_ACTIVITY_CHARACTERS = 200
_ENTRY_BEGINS = re.compile(r"^(?=\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ )", re.MULTILINE)


class Stage(StrEnum):
    #: A process holds its lock.
    WORKING = "working"
    #: Its work is finished, and waits for a person to agree to the push.
    HELD = "held"
    #: Its process was killed, or never began. Another must finish it.
    INTERRUPTED = "interrupted"
    ENDED = "ended"


class Ending(BaseModel):
    result: Result
    cancelled: bool = False
    #: A session that is published again ends again, under another name.
    name: str


@dataclass(frozen=True)
class Entry:
    """Of the log. What Python itself printed there before any entry has no time."""

    time: datetime | None
    text: str

    def __str__(self) -> str:
        text = self.text.replace("\n", "\n    ")
        return f"{self.time:%Y-%m-%dT%H:%M:%SZ} {text}" if self.time else text

    @classmethod
    def parse(cls, written: str) -> "Entry":
        if not _ENTRY_BEGINS.match(written):
            return cls(None, written.strip())
        time, _, text = written.partition(" ")
        return cls(datetime.fromisoformat(time), text.replace("\n    ", "\n").strip())


class _Start(BaseModel):
    default_commit: str


@dataclass(frozen=True)
class SessionFolder:
    path: Path

    @classmethod
    @contextmanager
    def create(cls, path: Path, order: Order, prompt: str) -> Iterator[IO[bytes]]:
        """Gives its lock. Raises `FileExistsError` if the session was made before.

        The folder is filled and locked under another name, so nobody sees it unlocked before its process has begun.
        """
        make_private_folder(path.parent)
        draft = cls(Path(mkdtemp(prefix=DRAFT, dir=path.parent)))
        try:
            with draft._lock_file.open("wb") as lock:
                posix.lock(lock)
                write_whole(draft._order_file, order.model_dump_json().encode())
                draft._prompt_file.write_bytes(prompt.encode(errors="replace"))
                draft._reserve.write_bytes(os.urandom(_RESERVE_BYTES))
                draft.log.touch()
                _rename_once(draft.path, path)
                yield lock
        finally:
            shutil.rmtree(draft.path, ignore_errors=True)

    @property
    def id(self) -> str:
        return self.path.name

    @property
    def log(self) -> Path:
        return self.path / "log"

    @property
    def kept(self) -> Path:
        return self.path / "kept"

    @property
    def clone(self) -> Path:
        return self.path / "clone"

    @property
    def scratch(self) -> Path:
        return self.path / "workspace"

    @property
    def _lock_file(self) -> Path:
        return self.path / "lock"

    @property
    def _order_file(self) -> Path:
        return self.path / "order.json"

    @property
    def _prompt_file(self) -> Path:
        return self.path / "prompt.md"

    @property
    def _ending_file(self) -> Path:
        return self.path / "ending.json"

    @property
    def _reserve(self) -> Path:
        return self.path / "reserve"

    def stage(self) -> Stage:
        """The lock is tried first: a process writes its ending before it lets go."""
        if self._is_locked():
            return Stage.WORKING
        if self.ending():
            return Stage.ENDED
        return Stage.HELD if self.waits_for_consent() else Stage.INTERRUPTED

    def _is_locked(self) -> bool:
        with self._lock_file.open("rb") as lock:
            return not posix.try_lock(lock, shared=True)

    @contextmanager
    def locked(self, patience_seconds: float = 0.2) -> Iterator[IO[bytes] | None]:
        """None if a process has the lock. Whoever only looks at it holds it for a moment, which is waited out."""
        deadline = time.monotonic() + patience_seconds
        with self._lock_file.open("rb") as lock:
            while not (is_ours := posix.try_lock(lock)) and time.monotonic() < deadline:
                time.sleep(0.01)
            yield lock if is_ours else None

    def order(self) -> Order:
        return Order.model_validate_json(self._order_file.read_bytes())

    def prompt(self) -> str:
        with suppress(FileNotFoundError):
            return self._prompt_file.read_bytes().decode(errors="replace")
        return ""

    def begin(self, default_commit: str) -> Task:
        write_whole(self.path / "start.json", _Start(default_commit=default_commit).model_dump_json().encode())
        return self._task(default_commit)

    def task(self) -> Task | None:
        """None until the repository has been fetched."""
        start = _read(_Start, self.path / "start.json")
        return self._task(start.default_commit) if start else None

    def _task(self, default_commit: str) -> Task:
        order = self.order()
        return Task(
            repository=order.repository,
            issue=order.issue,
            branch=order.branch,
            default_branch=order.default_branch,
            default_commit=default_commit,
            prompt=self.prompt(),
            model=order.model,
            max_spend=order.max_spend,
            head=order.head,
            merge_base=order.merge_base,
        )

    def patch(self) -> str | None:
        with suppress(FileNotFoundError):
            return os.fsdecode((self.kept / handover.PATCH).read_bytes())
        return None

    @property
    def has_patch(self) -> bool:
        return (self.kept / handover.PATCH).is_file()

    def work(self) -> Work | None:
        """None unless the work is finished, and so can be published."""
        return _read(Work, self.kept / handover.WORK)

    def kept_result(self) -> Result | None:
        return _read(Result, self.kept / handover.RESULT)

    def checkpoint(self) -> Result | None:
        """What the agent's part came to, before any publishing."""
        return _read(Result, self.path / "checkpoint.json")

    def save_checkpoint(self, result: Result) -> None:
        """The kept work is on the disk first, so that a power cut cannot leave the one without the other."""
        for file in filter(Path.is_file, self.kept.rglob("*")):
            with file.open("rb") as opened:
                os.fsync(opened)
        self._save(self.path / "checkpoint.json", result)

    def ending(self) -> Ending | None:
        return _read(Ending, self._ending_file)

    def end(self, result: Result) -> None:
        is_cancelled = self.is_cancelled and result.outcome == "failed"
        self._save(self._ending_file, Ending(result=result, cancelled=is_cancelled, name=os.urandom(4).hex()))
        self._reserve.unlink(missing_ok=True)

    def reopen(self) -> None:
        """For whoever holds the lock, to publish after an ending."""
        for name in (CANCEL, "recoveries", self._ending_file.name):
            (self.path / name).unlink(missing_ok=True)

    def _save(self, file: Path, content: BaseModel) -> None:
        try:
            write_whole(file, content.model_dump_json().encode())
        except OSError:
            self._reserve.unlink(missing_ok=True)
            write_whole(file, content.model_dump_json().encode())

    @property
    def is_cancelled(self) -> bool:
        return (self.path / CANCEL).exists()

    def ask_to_stop(self) -> None:
        if not self.is_cancelled:
            (self.path / CANCEL).touch()

    def consent(self) -> None:
        (self.path / "consent").touch()

    @property
    def may_push(self) -> bool:
        return (self.path / "consent").exists() or not self.order().asks_before_push

    def waits_for_consent(self) -> bool:
        checkpoint = self.checkpoint()
        is_finished = checkpoint is not None and checkpoint.outcome == "changed"
        return is_finished and not self.may_push and not self.is_cancelled

    def count_recovery(self) -> int:
        """The count is the file's length, which takes no room on a full disk."""
        with (self.path / "recoveries").open("ab") as file:
            return file.truncate(file.tell() + 1)

    def report(self, activity: str) -> None:
        """Adds to the log. A full disk is for the work itself to notice."""
        entry = Entry(datetime.now(UTC), printable(activity).strip())
        with suppress(OSError), self.log.open("a", encoding="utf-8") as log:
            log.write(f"{entry}\n")

    def entries(self) -> list[Entry]:
        with suppress(FileNotFoundError):
            parts = _ENTRY_BEGINS.split(printable(self.log.read_bytes().decode(errors="replace")))
            return [Entry.parse(part) for part in parts if part.strip()]
        return []

    def progress(self) -> list[str]:
        """What it has done, for a reader who learns its stage and its ending otherwise."""
        return [entry.text for entry in self.entries() if not entry.text.startswith((WAITS, PUBLISHED, ENDED_AS))]

    def activity(self) -> str:
        entries = self.entries()
        return entries[-1].text.partition("\n")[0][:_ACTIVITY_CHARACTERS] if entries else "Starting."

    @property
    def created_ns(self) -> int:
        return self._order_file.stat().st_mtime_ns

    @property
    def changed_ns(self) -> int:
        """When it last reported, was let go on, or ended."""
        times = [self.created_ns]
        for file in (self.log, self.path / "consent", self._ending_file):
            with suppress(FileNotFoundError):
                times.append(file.stat().st_mtime_ns)
        return max(times)

    def forget_work(self) -> None:
        """What is left says only what it was and how it ended."""
        shutil.rmtree(self.kept, ignore_errors=True)
        for file in (self.log, self._prompt_file):
            file.unlink(missing_ok=True)


def sessions_in(root: Path) -> list[SessionFolder]:
    """Newest first."""
    dated = []
    for folder in map(SessionFolder, root.glob("[0-9]*")):
        with suppress(FileNotFoundError, NotADirectoryError):
            dated.append((folder.created_ns, folder.id, folder))
    return [folder for *_, folder in sorted(dated, reverse=True)]


def _rename_once(draft: Path, path: Path) -> None:
    try:
        draft.rename(path)
    except OSError as error:
        if error.errno == errno.ENOTEMPTY:
            raise FileExistsError(path) from None
        raise


def _read(model: type[M], file: Path) -> M | None:
    """None too for a file that a kill has cut short."""
    with suppress(FileNotFoundError, ValidationError):
        return model.model_validate_json(file.read_bytes())
    return None
