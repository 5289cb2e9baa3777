"""The adapter. It only makes and reads folders: whatever takes time or memory is done by a session's own process."""

import errno
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from pydantic import ValidationError

from agent_dispatch.base.errors import ConfigError, DispatchError
from agent_dispatch.base.files import make_private_folder
from agent_dispatch.base.posix import require_posix
from agent_dispatch.core.model.result import AgentResult
from agent_dispatch.core.session.marker import Marker
from agent_dispatch.core.session.observed import Session
from agent_dispatch.github.api import checked
from agent_dispatch.github.auth import Repository
from agent_dispatch.lanes import agent_result
from agent_dispatch.lanes.errors import Backpressure, BadKey, Broken, CannotPublish, LaneError, NotConnected, Refusal
from agent_dispatch.lanes.local import access
from agent_dispatch.lanes.local.home import lane_home, private_paths, sessions_home
from agent_dispatch.lanes.local.reading import activity_of, to_session
from agent_dispatch.lanes.local.starting import start_process
from agent_dispatch.lanes.machines import LOCAL_CAPABILITIES
from agent_dispatch.lanes.port import Adapter, RoundWork, SessionPage, Work
from agent_dispatch.runner.errors import RunFailed
from agent_dispatch.runner.handover import Result
from agent_dispatch.runner.local import expiry
from agent_dispatch.runner.local.choice import Choice
from agent_dispatch.runner.local.folder import SessionFolder, Stage, sessions_in
from agent_dispatch.runner.local.order import Errand, Handout, Order, without_paths
from agent_dispatch.runner.local.preflight import Ready, preflight
from agent_dispatch.transport.client import NotSent
from agent_dispatch.transport.models import Wire, parse

_ID = re.compile(r"[0-9]{1,10}-[\w-]{1,100}", re.ASCII)
_PAGE = 100
_LEAST_FREE_BYTES = 256 * 2**20
#: A process that keeps dying is not started for ever.
_MOST_RECOVERIES = 5
#: How long a cancel waits, so that a retry can usually start in the same run.
_STOP_SECONDS = 5
#: How long a process that has written its last file may take to let go of the lock.
_EXIT_SECONDS = 30


class _Addresses(Wire):
    id: int
    clone_url: str
    html_url: str


class LocalLane(Adapter):
    capabilities = LOCAL_CAPABILITIES

    @property
    def choice(self) -> Choice:
        lane = self.policy
        return Choice(lane.agent, lane.command, lane.allowed_hosts, lane.sandbox, lane.expose)

    @property
    def _sessions(self) -> Path:
        return sessions_home(self.connections.settings)

    def folder(self, session_id: str) -> SessionFolder | None:
        path = self._sessions / session_id
        return SessionFolder(path) if _ID.fullmatch(session_id) and path.is_dir() else None

    def ready(self, model: str | None = None) -> Ready:
        """Raises a `Refusal` that says what this machine lacks."""
        settings = self.connections.settings
        try:
            require_posix("The local lane")
        except ConfigError as error:
            raise NotConnected(str(error)) from None
        self._check_disk()
        try:
            return preflight(self.choice, access.without_credentials(settings), model)
        except RunFailed as error:
            message = without_paths(str(error), lane_home(settings), settings.environment)
            raise (BadKey if error.fault == "bad_key" else NotConnected)(message) from None

    def describe(self) -> Ready:
        """As `ready`, for each model that the lane may ask for."""
        first, *_ = [self.ready(model) for model in dict.fromkeys(self.policy.models.values()) or [None]]
        return first

    def _check_disk(self) -> None:
        nearest = next(folder for folder in (self._sessions, *self._sessions.parents) if folder.exists())
        if (free := shutil.disk_usage(nearest).free) < _LEAST_FREE_BYTES:
            raise Backpressure(
                f"The disk that holds the sessions of lane {self.policy.name} has {free // 2**20} MiB free, and a "
                f"session needs {_LEAST_FREE_BYTES // 2**20}. Free some space."
            )

    def check(self, repository: Repository) -> None:
        self.describe()
        self._pushable(repository)

    def _pushable(self, repository: Repository) -> _Addresses:
        reply = self.connections.github.get(repository, f"/repos/{repository.name}")
        addresses = parse(_Addresses, checked(reply, f"reading {repository.name}"))
        access.check_push(self.connections, repository, addresses.clone_url)
        return addresses

    def caution(self, repository: Repository) -> str | None:
        if self.policy.sandbox:
            return None
        return (
            f"Lane {self.policy.name} has no sandbox, so its agent can read and change all that your account can. "
            'Remove "sandbox": false, unless this machine is thrown away after use.'
        )

    def page(self, repository: Repository, cursor: str | None) -> SessionPage:
        return self.page_of_machine(cursor, self.policy.account)

    def page_of_machine(self, cursor: str | None, account: str | None = None) -> SessionPage:
        """With no account, the sessions of every agent."""
        now, first = self.connections.clock.now(), int(cursor or 0)
        with self._disk():
            folders = sessions_in(self._sessions)
            found = [self._read(folder, account) for folder in folders[first : first + _PAGE]]
        return SessionPage(list(filter(None, found)), str(first + _PAGE) if folders[first + _PAGE :] else None, now)

    def get(self, repository: Repository, session_id: str) -> Session | None:
        with self._disk():
            return self._read(folder) if (folder := self.folder(session_id)) else None

    def find(self, repository: Repository, marker: Marker) -> list[Session]:
        folders = map(SessionFolder, sorted(self._sessions.glob(f"{_id_of(marker)}*")))
        with self._disk():
            found = [self._read(folder, self.policy.account) for folder in folders]
        return [session for session in found if session and session.marker == marker]

    def _read(self, folder: SessionFolder, account: str | None = None) -> Session | None:
        """None for another account's, and for a folder that is being removed or was tampered with."""
        with suppress(FileNotFoundError, ValidationError):
            order = folder.order()
            if account in (None, order.account):
                return to_session(folder, order, self.connections.clock.now())
        return None

    def result(self, repository: Repository, session: Session) -> AgentResult:
        with self._disk():
            ending = folder.ending() if (folder := self.folder(session.id)) else None
        return agent_result.read(ending.result.as_json().encode()) if ending else AgentResult()

    def activity(self, session_id: str) -> str | None:
        with suppress(OSError, ValidationError):
            return activity_of(folder, folder.stage()) if (folder := self.folder(session_id)) else None
        return None

    def has_kept_work(self, repository: Repository, session_id: str) -> bool:
        folder = self.folder(session_id)
        return folder is not None and folder.has_patch

    def prepare(self, repository: Repository) -> None:
        """What this machine lacks is a refusal of the create, which pauses the lane and lets another take the issue."""

    def create(self, work: Work) -> Session:
        return self._make(_id_of(work.marker), work, self._order(work))

    def send_round(self, round_: RoundWork) -> Session:
        order, target = self._order(round_.work), round_.target
        changes: dict[str, object] = {"resume_from": round_.resume_from}
        if target:
            merge_base = target.base if target.merge_base else None
            changes |= {"branch": target.branch, "head": target.head, "merge_base": merge_base}
        with self._disk(NotSent):
            if (earlier := self.folder(round_.session_id)) and earlier.order().asks_before_push:
                changes["asks_before_push"] = True
        return self._make(f"{_id_of(round_.work.marker)}-{round_.name}", round_.work, order.model_copy(update=changes))

    def _order(self, work: Work) -> Order:
        """All that can refuse a session, before any of it exists."""
        links, repository = self.connections, work.repository
        self.ready(work.model)
        try:
            addresses = self._pushable(repository)
        except Refusal:
            raise
        except DispatchError as error:
            raise NotSent(str(error)) from None
        return Order(
            title=work.title,
            account=self.policy.account,
            created_at=links.clock.now(),
            choice=self.choice,
            asks_before_push=links.asks_before_push,
            private=private_paths(links.settings, links.folder),
            api_url=links.github.rest.base_url,
            site_url=addresses.html_url.rsplit("/", 2)[0],
            clone_url=addresses.clone_url,
            repository=repository.name,
            repository_id=addresses.id,
            default_branch=repository.default_branch,
            issue=work.marker.number,
            branch=work.marker.branch,
            model=work.model,
            max_spend=self.policy.max_task_spend,
            screenshots=" ".join(f"{each.comment_id or 'issue'}:{each.id}" for each in work.screenshots),
        )

    def _make(self, session_id: str, work: Work, order: Order) -> Session:
        folder = SessionFolder(self._sessions / session_id)
        try:
            make_private_folder(lane_home(self.connections.settings))
            with suppress(FileExistsError), SessionFolder.create(folder.path, order, work.prompt) as lock:
                self._start(folder, lock, "work")
        except OSError as error:
            if not folder.path.exists():
                refusal = Backpressure if error.errno in (errno.ENOSPC, errno.EDQUOT) else NotConnected
                raise refusal(self._about_disk(error)) from None
            folder.report(f"Its process could not be started ({error.strerror}).")
        with self._disk():
            return to_session(folder, folder.order(), self.connections.clock.now())

    def _start(self, folder: SessionFolder, lock: IO[bytes], errand: Errand) -> None:
        """With no token it can still keep the work, and says that it could not push."""
        credentials = {}
        with suppress(BadKey):
            credentials = access.push_credentials(self.connections, Repository(folder.order().repository))
        start_process(folder, lock, Handout(errand, access.without_credentials(self.connections.settings), credentials))

    def recover(self, repository: Repository, session_id: str) -> None:
        if (folder := self.folder(session_id)) is None:
            return
        with self._disk(), folder.locked() as lock:
            if lock is None or folder.ending() or folder.waits_for_consent():
                return
            if folder.count_recovery() <= _MOST_RECOVERIES:
                self._start(folder, lock, "finish")
                return
            command = f"agent-dispatch sessions activities {folder.id}"
            summary = f"Its process stopped again and again. On its machine, `{command}` says why."
            folder.end(Result(outcome="failed", summary=summary, fault="not_published" if folder.work() else None))

    def cancel(self, repository: Repository, session_id: str) -> None:
        folder = self.folder(session_id)
        with self._disk():
            if folder is None or folder.ending():
                return
            deadline = 0 if folder.is_cancelled else time.monotonic() + _STOP_SECONDS
            folder.ask_to_stop()
            self.recover(repository, session_id)
            while folder.stage() is Stage.WORKING and time.monotonic() < deadline:
                time.sleep(0.02)

    def push(self, session_id: str) -> None:
        """A person agrees to the push of this session's work. They may do so before it is finished."""
        if (folder := self.folder(session_id)) is None:
            raise CannotPublish("The session's folder is gone.")
        with self._disk():
            folder.consent()
            if folder.checkpoint():
                self._publish(folder)

    def publish_again(self, repository: Repository, session_id: str) -> None:
        folder = self.folder(session_id)
        with self._disk():
            if folder is None or folder.work() is None:
                raise CannotPublish(f"Its work is kept for {expiry.KEPT_DAYS} days, and is gone.")
            self._publish(folder)

    def _publish(self, folder: SessionFolder) -> None:
        """A process that is at work sees the consent, or leaves the session interrupted, to be recovered."""
        is_leaving = folder.ending() is not None
        with folder.locked(_EXIT_SECONDS if is_leaving else 1) as lock:
            ending = folder.ending()
            if lock is None or folder.work() is None or (ending and ending.result.outcome == "changed"):
                return
            folder.reopen()
            self._start(folder, lock, "finish")

    def tidy(self) -> None:
        expiry.expire(lane_home(self.connections.settings))

    @contextmanager
    def _disk(self, failure: type[LaneError | NotSent] = Broken) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise failure(self._about_disk(error)) from None

    def _about_disk(self, error: OSError) -> str:
        return (
            f"Lane {self.policy.name} cannot use the folder local-lane, beside the store ({error.strerror}). "
            "Free some space there, or check who owns it."
        )


def _id_of(marker: Marker) -> str:
    return f"{marker.number}-{marker.attempt_id}"
