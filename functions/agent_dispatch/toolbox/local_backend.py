"""The backend of a local lane, whose sessions have a log and a patch on this machine."""

from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime

from agent_dispatch.base.errors import ConfigError
from agent_dispatch.lanes.local.lane import LocalLane
from agent_dispatch.lanes.port import SessionPage
from agent_dispatch.runner import account
from agent_dispatch.runner.local.expiry import KEPT_DAYS
from agent_dispatch.runner.local.folder import SessionFolder
from agent_dispatch.toolbox.backend import CreateRequest, SessionFiles, Snapshot
from agent_dispatch.toolbox.generic_backend import GenericBackend
from agent_dispatch.toolbox.markers import ToolboxMarker
from agent_dispatch.toolbox.patches import Diff, files_of
from agent_dispatch.toolbox.results import EventList, LogEntry, SessionRow


class LocalBackend(GenericBackend):
    lane: LocalLane

    def _folder(self, session_id: str) -> SessionFolder:
        if folder := self.lane.folder(session_id):
            return folder
        raise self.missing(session_id)

    def _page(self, cursor: str | None) -> SessionPage:
        return self.lane.page_of_machine(cursor)

    def read(self, session_id: str, earlier: Snapshot | None = None) -> Snapshot:
        folder = self._folder(session_id)
        snapshot, ending = super().read(session_id), folder.ending()
        cost = ending.result.cost_usd if ending else None
        return replace(
            snapshot,
            log="partial",
            events=_events(folder),
            prompt=folder.prompt(),
            note=ending.result.summary if ending else "",
            files=files_of(_text(folder.patch() or "")),
            spend="" if cost is None else f"{cost:g} USD",
        )

    def activities(self, session_id: str, since: datetime | None, limit: int | None) -> EventList:
        events = _events(self._folder(session_id))
        if since:
            events = [each for each in events if each.time and each.time > since.replace(tzinfo=since.tzinfo or UTC)]
        shown = events[-limit:] if limit else events
        return EventList(warning="", activities=shown, earlier=len(events) - len(shown))

    def change(self, session_id: str) -> Diff:
        folder = self._folder(session_id)
        patch, task, work = folder.patch(), folder.task(), folder.work()
        if not patch:
            raise ConfigError(
                f"Session {session_id} has no patch. One is kept once its agent has stopped, for {KEPT_DAYS} days."
            )
        warnings = [] if work else ["This work is unfinished, and was not proved."]
        if _text(patch) != patch:
            warnings.append(f"Bytes that are not UTF-8 were replaced. The exact patch is in {folder.kept}.")
        message = account.parse(work.message).commit_message if work else None
        return Diff(_text(patch), task.start if task else "", message or "", " ".join(warnings))

    def export(self, session_id: str) -> SessionFiles:
        folder, files = self._folder(session_id), super().export(session_id).files
        files["log.txt"] = "".join(f"{entry}\n" for entry in folder.entries()).encode()
        if patch := folder.patch():
            files["changes.patch"] = patch.encode(errors="surrogateescape")
        return SessionFiles(files)

    def prepare(self, request: CreateRequest, marker: ToolboxMarker) -> Callable[[], SessionRow]:
        raise self.cannot("start a session without an issue", "Open one, and use `agent-dispatch run NUMBER`.")


def _events(folder: SessionFolder) -> list[LogEntry]:
    return [
        LogEntry(id=str(number), time=entry.time, kind="progress", originator="system", text=entry.text)
        for number, entry in enumerate(folder.entries(), 1)
    ]


def _text(patch: str) -> str:
    return patch.encode(errors="surrogateescape").decode(errors="replace")
