"""Watches that run in the background of one process, and the record that outlives it.

A restart ends a watch and not the session. Nobody would be there to read a resumed watch, so it is only listed.
"""

import logging
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from hashlib import sha256
from pathlib import Path
from typing import Literal

from pydantic import AwareDatetime, Field, ValidationError

from agent_dispatch.base.clock import Clock
from agent_dispatch.base.errors import DispatchError, in_words
from agent_dispatch.base.files import make_private_folder, write_whole
from agent_dispatch.base.logs import emit, log
from agent_dispatch.toolbox.backend import SessionBackend, Snapshot
from agent_dispatch.toolbox.results import Result, Waited
from agent_dispatch.toolbox.waiting import Polling, follow

#: Each is a thread that polls.
MAX_RUNNING = 100
_FINISHED_KEPT = 200


class Watch(Result):
    watch_id: str
    session_id: str
    lane: str
    repository: str
    expires_at: AwareDatetime
    status: Literal["running", "done", "error", "cut_off"] = Field(
        description="cut_off: a restart ended the watch, not the session."
    )
    error: str = ""
    result: Waited | None = None

    @property
    def subject(self) -> tuple[str, str]:
        return self.lane, self.session_id


class Journal:
    """A file for each watched session, so that several servers can share the folder. It never raises."""

    def __init__(self, folder: Path, clock: Clock) -> None:
        self._folder = folder
        self._clock = clock

    @contextmanager
    def _harmlessly(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValidationError) as error:
            why = error.strerror if isinstance(error, OSError) else "a record is damaged"
            words = (
                f"The record of watches in {self._folder} failed ({why}). Watches go on; a restart may not list them."
            )
            emit("watch_journal_failed", words, logging.WARNING)

    def _path(self, watch: Watch) -> Path:
        return self._folder / f"watch-{sha256(repr(watch.subject).encode()).hexdigest()[:20]}.json"

    def add(self, watch: Watch) -> None:
        with self._harmlessly():
            make_private_folder(self._folder)
            write_whole(self._path(watch), watch.model_dump_json().encode())

    def remove(self, watch: Watch) -> None:
        with self._harmlessly():
            self._path(watch).unlink(missing_ok=True)

    def unexpired(self) -> list[Watch]:
        found = []
        with self._harmlessly():
            for path in sorted(self._folder.glob("watch-*.json")):
                with self._harmlessly():
                    watch = Watch.model_validate_json(path.read_bytes())
                    if watch.expires_at > self._clock.now():
                        found.append(watch)
                    else:
                        path.unlink(missing_ok=True)
        return found


@dataclass
class _Job:
    watch: Watch
    finished: threading.Event = field(default_factory=threading.Event)


class Watches:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._jobs: dict[str, _Job] = {}
        self._lock = threading.Lock()
        self._closed = threading.Event()

    def start(self, backend: SessionBackend, start: Snapshot, polling: Polling) -> Watch:
        """A session that is being watched keeps the watch that it has."""
        watch = Watch(
            watch_id=secrets.token_hex(4),
            session_id=start.row.id,
            lane=backend.name,
            repository=start.row.repository,
            expires_at=backend.clock.now() + timedelta(seconds=polling.budget_seconds),
            status="running",
        )
        with self._lock:
            running = {job.watch.subject: job.watch for job in self._jobs.values() if job.watch.status == "running"}
            if watch.subject in running:
                return running[watch.subject]
            if len(running) >= MAX_RUNNING:
                raise DispatchError(f"{MAX_RUNNING} watches are running, which is the limit. Let one end first.")
            for old in [key for key, job in self._jobs.items() if job.finished.is_set()][:-_FINISHED_KEPT]:
                del self._jobs[old]
            job = self._jobs[watch.watch_id] = _Job(watch)
            self._journal.add(watch)
        threading.Thread(target=self._run, args=(job, backend, start, polling), name="watch", daemon=True).start()
        return watch

    def _run(self, job: _Job, backend: SessionBackend, start: Snapshot, polling: Polling) -> None:
        outcome: dict[str, object]
        try:
            outcome = {"status": "done", "result": follow(backend, start, polling, stop=self._closed)}
        except DispatchError as error:
            outcome = {"status": "error", "error": f"{type(error).__name__}: {in_words(error)}"}
        except Exception:
            log.exception("A watch broke.")
            outcome = {"status": "error", "error": "The watch broke. The server's log has the cause."}
        with self._lock:
            if not self._closed.is_set():
                self._journal.remove(job.watch)
                job.watch = job.watch.model_copy(update=outcome)
        job.finished.set()

    def all(self) -> list[Watch]:
        """This process's, and then those that were recorded by another."""
        with self._lock:
            ours = [job.watch for job in self._jobs.values()]
            running = {watch.subject for watch in ours if watch.status == "running"}
            others = [watch for watch in self._journal.unexpired() if watch.subject not in running]
        return ours + [watch.model_copy(update={"status": "cut_off"}) for watch in others]

    def await_end(self, watch_id: str, seconds: float) -> None:
        if job := self._jobs.get(watch_id):
            job.finished.wait(seconds)

    def close(self) -> None:
        """Ends every watch, and leaves the records for the next process."""
        with self._lock:
            self._closed.set()
            for job in self._jobs.values():
                job.finished.set()
