"""Jules's backend, which has every operation."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

from agent_dispatch.base.errors import ConfigError, ServiceError, in_words
from agent_dispatch.core.session.marker import find_marker
from agent_dispatch.lanes.errors import NotFound
from agent_dispatch.lanes.jules import models
from agent_dispatch.lanes.jules.client import (
    ALL_SESSIONS,
    LISTING_TIMEOUT_SECONDS,
    JulesClient,
    session_path,
    source_context,
)
from agent_dispatch.toolbox.backend import (
    ArchiveFilter,
    CreateRequest,
    SessionBackend,
    SessionFiles,
    Snapshot,
    created,
    json_file,
)
from agent_dispatch.toolbox.jules_reading import newest_change, to_event, to_row, to_source
from agent_dispatch.toolbox.limits import variable
from agent_dispatch.toolbox.markers import ToolboxMarker, unmarked
from agent_dispatch.toolbox.patches import Diff, files_of
from agent_dispatch.toolbox.results import EventList, LogEntry, SessionRow, SourceRow
from agent_dispatch.transport.client import Reply
from agent_dispatch.transport.models import parse

_FILTERS: dict[ArchiveFilter, str | None] = {"active": None, "archived": "archived = true", "both": ALL_SESSIONS}
#: Without a mask, rows carry whole patches and a listing has taken three minutes.
_ROWS = {
    "fields": "sessions(name,title,prompt,state,url,archived,createTime,updateTime,sourceContext,outputs/pullRequest),"
    "nextPageToken"
}
#: For this long after create, a log that is not found may still come.
_YOUNG = timedelta(minutes=5)
#: The filter is strict, and an activity may appear after one that is stamped later.
_OVERLAP = timedelta(seconds=30)


class JulesBackend(SessionBackend):
    @property
    def _client(self) -> JulesClient:
        return JulesClient(self.lane.service, self.lane.key, self.lane.key_env)

    def _row(self, session: models.JulesSession) -> SessionRow:
        return to_row(session, self.name, self.clock.now())

    def _session(self, session_id: str) -> tuple[models.JulesSession, Reply]:
        try:
            reply = self.retry_not_found(partial(self._client.read, session_path(session_id)))
        except NotFound:
            raise self.missing(session_id) from None
        return parse(models.JulesSession, reply), reply

    def _log(
        self, session: models.JulesSession, now: datetime, after: datetime | None = None
    ) -> Iterator[tuple[models.Activities, Reply]]:
        def opened() -> tuple[tuple[models.Activities, Reply], Iterator[tuple[models.Activities, Reply]]]:
            pages = self.advancing(self._client.activity_pages(session.id, after), lambda p: p[0].next_page_token)
            return next(pages), pages

        first, rest = self.retry_not_found(opened) if now - (session.create_time or now) < _YOUNG else opened()
        yield first
        yield from rest

    def _events(
        self, session: models.JulesSession, now: datetime, after: datetime | None
    ) -> tuple[list[LogEntry], str]:
        """With a warning if the log goes on past the page limit."""
        events: list[LogEntry] = []
        for number, (page, _) in enumerate(self._log(session, now, after), 1):
            events += map(to_event, page.activities)
            if page.next_page_token and number == self.limits.max_activity_pages:
                return events, (
                    f"The activity log is longer than {number} page(s), and its newest part was not read. "
                    f"Raise {variable('max_activity_pages')}."
                )
        return events, ""

    def sources(self) -> list[SourceRow]:
        pages = (page for page, _ in self._client.pages(models.Sources, "/sources", {"pageSize": 100}))
        return [to_source(s) for page in self.advancing(pages, lambda p: p.next_page_token) for s in page.sources]

    def pages(self, which: ArchiveFilter, size: int = 100) -> Iterator[list[SessionRow]]:
        params = {"pageSize": min(size, 100), "filter": _FILTERS[which]}
        timeout_seconds = max(LISTING_TIMEOUT_SECONDS, self.limits.request_timeout_seconds)
        pages = (page for page, _ in self._client.pages(models.Sessions, "/sessions", params, _ROWS, timeout_seconds))
        for page in self.advancing(pages, lambda page: page.next_page_token):
            yield list(map(self._row, page.sessions))

    def read(self, session_id: str, earlier: Snapshot | None = None) -> Snapshot:
        session, reply = self._session(session_id)
        known, change = earlier.events if earlier else [], newest_change(session, [])
        files = files_of(change.diff) if change else []
        snapshot = Snapshot(
            self._row(session), reply.at, "unreadable", known, prompt=unmarked(session.prompt), files=files
        )
        latest = max((event.time for event in known if event.time), default=None)
        try:
            events, cut = self._events(session, reply.at, latest - _OVERLAP if latest else None)
        except ServiceError as error:
            warning = f"The activity log could not be read, so a plan or a question may be waiting. {in_words(error)}"
            return replace(snapshot, warning=warning)
        merged = {event.id: event for event in (*known, *events)}
        return replace(snapshot, log="partial" if cut else "read", events=list(merged.values()), warning=cut)

    def activities(self, session_id: str, since: datetime | None, limit: int | None) -> EventList:
        session, reply = self._session(session_id)
        since = since and (since.astimezone(UTC) if since.tzinfo else since.replace(tzinfo=UTC))
        events, cut = self._events(session, reply.at, since)
        events = [event for event in events if not (since and event.time and event.time <= since)]
        shown = events[-limit:] if limit else events
        return EventList(warning=cut, activities=shown, earlier=len(events) - len(shown))

    def change(self, session_id: str) -> Diff:
        """Reads the log to its end whatever the page limit, since an earlier patch would pass for the latest."""
        session, reply = self._session(session_id)
        try:
            change = newest_change(session, (a for page, _ in self._log(session, reply.at) for a in page.activities))
        except ServiceError as error:
            if not (change := newest_change(session, [])):
                raise
            warning = f"The activity log could not be read, so there may be a later patch. {in_words(error)}"
            return replace(change, warning=warning)
        if change is None:
            raise NotFound(f"Session {session_id} has no patch: the agent has changed no file so far.")
        return change

    def prepare(self, request: CreateRequest, marker: ToolboxMarker) -> Callable[[], SessionRow]:
        if request.issue:
            raise self.cannot("take an issue number", "Name the issue in the prompt.")
        self.lane.key()
        approval = request.require_plan_approval
        body: dict[str, Any] = {
            "prompt": f"{marker}\n\n{request.prompt}",
            "requirePlanApproval": self.lane.policy.require_plan_approval if approval is None else approval,
        }
        if request.title:
            # A title that was copied from one of the dispatcher's sessions would claim that session's issue.
            body["title"] = f"{marker} {request.title}" if find_marker(request.title) else request.title
        if self.repository:
            body["sourceContext"] = self._source_context(self.repository, request.branch)
        elif request.branch or request.automatic_pull_request:
            raise ConfigError("A branch or an automatic pull request needs a repository. Name one.")
        if request.automatic_pull_request:
            body["automationMode"] = "AUTO_CREATE_PR"
        return lambda: self._row(self._client.create(body))

    def _source_context(self, repository: str, branch: str | None) -> dict[str, Any]:
        source = parse(models.Source, self._client.source(repository))
        if not (branch := branch or source.github_repo.default_branch.display_name):
            raise ConfigError(f"Jules names no default branch for {repository}. Name the branch to start from.")
        return source_context(source.name, branch)

    def marked(self, marker: ToolboxMarker, since: datetime) -> SessionRow | None:
        def enough(rows: list[SessionRow]) -> bool:
            return any(row.marker == str(marker) or created(row) < since for row in rows)

        return next((row for row in self.newest("both", enough) if row.marker == str(marker)), None)

    def _post(self, session_id: str, verb: str, body: dict[str, str]) -> None:
        reply = self._client.write("POST", f"{session_path(session_id)}:{verb}", body)
        if reply.content:
            reply.json()  # A proxy's sign-in page is a 200 too.

    def send_message(self, session_id: str, text: str) -> None:
        self._post(session_id, "sendMessage", {"prompt": text})

    def send_approval(self, session_id: str) -> None:
        self._post(session_id, "approvePlan", {})

    def set_archived(self, session_id: str, *, archived: bool) -> SessionRow:
        row = self._row(self._session(session_id)[0])
        self._post(session_id, "archive" if archived else "unarchive", {})
        with suppress(ServiceError):  # It is done; this only fetches the state that it led to.
            row = self._row(self._client.session(session_id))
        return row.model_copy(update={"archived": archived})

    def removal(self, session_id: str) -> tuple[SessionRow, Callable[[], object]]:
        def delete() -> object:
            reply = self._client.write("DELETE", session_path(session_id))
            return reply.content and reply.json()

        return self._row(self._session(session_id)[0]), delete

    def export(self, session_id: str) -> SessionFiles:
        """Jules's own JSON, with the fields that we have no use for."""
        session, reply = self._session(session_id)
        files, failure = {"session.json": json_file(reply.json())}, None
        try:
            pages = list(self._log(session, reply.at))
            files["activities.json"] = json_file([a for _, raw in pages for a in raw.json().get("activities", [])])
        except ServiceError as error:
            pages, failure = [], error
        if change := newest_change(session, (activity for page, _ in pages for activity in page.activities)):
            files["changes.patch"] = change.content
        return SessionFiles(files, failure)
