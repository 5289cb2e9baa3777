"""The MCP tools. Their docstrings are what a model reads, and say what each is for."""

import threading
from collections.abc import Callable
from datetime import datetime
from typing import Annotated

from anyio import to_thread
from pydantic import Field

from agent_dispatch.base.errors import ConfigError
from agent_dispatch.bootstrap.runtime import Runtime
from agent_dispatch.toolbox import creating, steering
from agent_dispatch.toolbox.backend import ArchiveFilter, CreateRequest
from agent_dispatch.toolbox.opening import ABOUT_THE_DEFAULT, Toolbox
from agent_dispatch.toolbox.patches import piece
from agent_dispatch.toolbox.references import repository_of
from agent_dispatch.toolbox.results import (
    CreatedSession,
    EventList,
    Patch,
    Receipt,
    Result,
    SessionList,
    SessionReport,
    SourceList,
    Waited,
)
from agent_dispatch.toolbox.session_state import report_of
from agent_dispatch.toolbox.waiting import follow, wait_polling, watch_polling
from agent_dispatch.toolbox.watches import Watch, Watches
from agent_dispatch.views.explain import Explanation, explain
from agent_dispatch.views.status import Status, status

Id = Annotated[str, Field(description="123, sessions/123 or the session's URL, as a string.")]
LaneName = Annotated[str | None, Field(description=f"A lane of the policy, or a provider. {ABOUT_THE_DEFAULT}")]
SourceName = Annotated[str | None, Field(description="owner/repo, github/owner/repo or sources/github/owner/repo.")]
Place = Annotated[str | None, Field(description="owner/repo, for a lane that keeps its sessions by repository.")]
Limit = Annotated[int | None, Field(description="How many at most; usually 30, and up to 100.")]

_REMEMBERED = 1000


class Checked(SessionReport):
    same_for_seconds: int | None = Field(description="How long this tool has been giving the same report.")
    notice: str


class Watching(Result):
    watch: Watch
    session: SessionReport = Field(description="As it is now. What is in its log already will not end the watch.")
    notice: str


class WatchList(Result):
    watches: list[Watch]
    notice: str


class Tools:
    def __init__(self, toolbox: Toolbox, watches: Watches, open_runtime: Callable[[], Runtime]) -> None:
        self._toolbox = toolbox
        self._limits = toolbox.limits
        self._watches = watches
        self._runtime = open_runtime
        #: By lane and session: what was last reported, and since when.
        self._reported: dict[tuple[str, str], tuple[int, datetime]] = {}

    def jules_sources(self, lane: LaneName = None) -> SourceList:
        """Find the repositories that Jules can work in. jules_create takes no other."""
        return SourceList(sources=self._toolbox.backend(lane).sources())

    def jules_create(
        self,
        prompt: str,
        source: SourceName = None,
        branch: Annotated[str | None, Field(description="To start from; also the pull request's base.")] = None,
        title: str | None = None,
        require_plan_approval: Annotated[bool | None, Field(description="No edit before jules_approve_plan.")] = None,
        auto_create_pr: Annotated[bool | None, Field(description="Without this, Jules leaves only a patch.")] = None,
        issue: Annotated[int | None, Field(ge=1, description="For an actions lane: the issue to close.")] = None,
        lane: LaneName = None,
    ) -> CreatedSession:
        """Hand a task to an agent. It returns the session's id at once, and the work goes on in the cloud. With no
        source, and no default one, the session has no repository. Each call starts another session.
        """
        request = CreateRequest(prompt, branch, title, require_plan_approval, auto_create_pr, issue)
        return creating.create(self._toolbox.backend(lane, source or None), request)

    def jules_list(
        self, limit: Limit = None, show: ArchiveFilter = "active", lane: LaneName = None, source: Place = None
    ) -> SessionList:
        """Find a recent session's id, state and pull request. Newest first."""
        return self._toolbox.backend(lane, source or None).sessions(show, self._limits.page_size(limit))

    def jules_status(self, id: Id, lane: LaneName = None, source: Place = None) -> Checked:
        """Confirm where a session stands before you act on it: its plan, question, pull request and files. Call it
        once, after a wait or a watch has ended. It is not for polling.
        """
        backend, session_id = self._toolbox.session(id, lane, source or None)
        snapshot, key, now = backend.read(session_id), (backend.name, session_id), backend.clock.now()
        digest = hash((snapshot.row.model_dump_json(), snapshot.note, snapshot.log, len(snapshot.events)))
        before = self._reported.get(key)
        if before and before[0] == digest and not snapshot.warning:
            same = int((now - before[1]).total_seconds())
            instead = "jules_watch or jules_wait" if self._limits.enable_watch else "jules_wait"
            notice = f"Nothing has changed since you asked {same} s ago. Do not poll: {instead} tells you when it does."
            return Checked(**dict(report_of(snapshot)), same_for_seconds=same, notice=notice)
        if len(self._reported) >= _REMEMBERED:
            self._reported.clear()
        self._reported[key] = digest, now
        return Checked(**dict(report_of(snapshot)), same_for_seconds=None, notice="")

    def jules_activities(
        self,
        id: Id,
        since: Annotated[datetime | None, Field(description="Only later activities.")] = None,
        limit: Limit = None,
        lane: LaneName = None,
    ) -> EventList:
        """Learn how a session got where it is: its newest plans, approvals, messages, commands and results, in their
        order. It is not for polling.
        """
        backend, session_id = self._toolbox.session(id, lane)
        return backend.activities(session_id, since, self._limits.page_size(limit))

    def jules_approve_plan(self, id: Id, lane: LaneName = None, source: Place = None) -> Receipt:
        """Let the agent edit files, once you have read its plan. To change the plan, send a message instead."""
        return steering.approve(*self._toolbox.session(id, lane, source or None))

    def jules_send_message(self, id: Id, message: str, lane: LaneName = None, source: Place = None) -> Receipt:
        """Answer a question, correct a plan or hand over follow-up work. It wakes a session that has finished."""
        return steering.message(*self._toolbox.session(id, lane, source or None), message)

    def jules_watch(
        self,
        id: Id,
        timeout_seconds: Annotated[float | None, Field(description="Usually 1800, and up to 7200.")] = None,
        lane: LaneName = None,
        source: Place = None,
    ) -> Watching:
        """Follow a session in the background instead of polling, until it ends, plans, asks or speaks. It returns at
        once: do other work or end your turn, and read the outcome later with jules_watch_result.
        """
        backend, session_id = self._toolbox.session(id, lane, source or None)
        polling, start = watch_polling(self._limits, timeout_seconds), backend.read(session_id)
        notice = "Do not poll. Do other work or end your turn, and then call jules_watch_result."
        return Watching(watch=self._watches.start(backend, start, polling), session=report_of(start), notice=notice)

    async def jules_watch_result(
        self,
        watch_id: Annotated[str | None, Field(description="Leave it out to list every watch.")] = None,
        wait_seconds: Annotated[float, Field(description="Block until that watch ends; usually up to 300.")] = 0,
    ) -> WatchList:
        """Read what a watch found, or list the watches, with those that a restart cut off. If it is still running
        and you have nothing else to do, give wait_seconds rather than calling again and again.
        """
        if wait_seconds:
            if not watch_id:
                raise ConfigError("wait_seconds needs a watch_id.")
            seconds = self._limits.within(wait_seconds, "wait_max_seconds", "wait_seconds")
            await to_thread.run_sync(self._watches.await_end, watch_id, seconds, abandon_on_cancel=True)
        watches = [watch for watch in self._watches.all() if not watch_id or watch.watch_id == watch_id]
        if watch_id and not watches:
            raise ConfigError(f"There is no watch {watch_id[:50]!r}. Leave out watch_id to list those that there are.")
        notices = {
            "running": "A watch is still running. Do not poll: give wait_seconds, or come back after other work.",
            "cut_off": "A restart cut off a watch, and its session went on. Call jules_watch again if you still care.",
        }
        statuses = {watch.status for watch in watches}
        return WatchList(watches=watches, notice=" ".join(words for key, words in notices.items() if key in statuses))

    async def jules_wait(
        self,
        id: Id,
        timeout_seconds: Annotated[float | None, Field(description="Usually 120, and up to 300.")] = None,
        lane: LaneName = None,
        source: Place = None,
    ) -> Waited:
        """Block until a session ends, plans, asks or speaks, when nothing else can go on meanwhile. What was in its
        log before the call does not end the wait.
        """
        backend, session_id = self._toolbox.session(id, lane, source or None)
        polling, stop = wait_polling(self._limits, timeout_seconds), threading.Event()
        try:
            return await to_thread.run_sync(
                lambda: follow(backend, backend.read(session_id), polling, stop=stop), abandon_on_cancel=True
            )
        finally:
            stop.set()  # A call that the client gave up must not go on polling.

    def jules_patch(
        self,
        id: Id,
        offset: Annotated[int, Field(description="In bytes: 0, or the next_offset of the piece before.")] = 0,
        lane: LaneName = None,
    ) -> Patch:
        """Review or land a session's work: its latest unified diff, for `git apply`, and every file that it touches.
        A large diff comes in pieces, which join as they are.
        """
        backend, session_id = self._toolbox.session(id, lane)
        return piece(session_id, backend.change(session_id), offset, self._limits.max_patch_bytes)

    def status(self) -> Status:
        """See what the dispatcher is doing: every budget, queue and lane, and the issues that need attention."""
        return status(self._runtime())

    def explain(self, repository: Annotated[str, Field(description="owner/repo")], number: int) -> Explanation:
        """Learn why the dispatcher is or is not working on a GitHub issue, and what would change that."""
        return explain(self._runtime(), repository_of(repository), number)
