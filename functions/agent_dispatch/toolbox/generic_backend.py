"""The backend of any other lane: all that the lane port and its capabilities allow."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime

from agent_dispatch.base.errors import ConfigError
from agent_dispatch.core.session.observed import Session
from agent_dispatch.github.auth import Repository
from agent_dispatch.github.client import identify
from agent_dispatch.lanes.port import SessionPage, Work
from agent_dispatch.toolbox.backend import (
    ArchiveFilter,
    CreateRequest,
    SessionBackend,
    SessionFiles,
    Snapshot,
    json_file,
)
from agent_dispatch.toolbox.markers import ToolboxMarker, first_line, marker_in, unmarked
from agent_dispatch.toolbox.results import SessionRow
from agent_dispatch.toolbox.session_state import report_of


class GenericBackend(SessionBackend):
    @property
    def _place(self) -> Repository:
        """Where the lane's sessions are looked up. An account's sessions need none."""
        if self.lane.capabilities.lists_per_repository:
            return self._named()
        return Repository(self.repository or "")

    def _named(self) -> Repository:
        if not self.repository:
            raise ConfigError(f"Lane {self.name} ({self.title}) needs a repository for this. Name one as OWNER/REPO.")
        return Repository(self.repository)

    def _row(self, session: Session) -> SessionRow:
        title, for_issue = session.title, session.marker and not isinstance(session.marker, ToolboxMarker)
        known_place = self.repository if self.lane.capabilities.lists_per_repository else None
        return SessionRow(
            id=session.id,
            lane=self.name,
            state=session.state,
            title=unmarked(title) or title or str(session.marker or ""),
            repository=known_place or (session.marker.repository if session.marker and for_issue else ""),
            url=session.url or "",
            marker=marker_in(title) or str(session.marker or ""),
            created_at=session.created_at,
            updated_at=session.updated_at,
            pull_request_urls=list(session.pull_request_urls),
        )

    def _page(self, cursor: str | None) -> SessionPage:
        return self.lane.page(self._place, cursor)

    def _pages(self) -> Iterator[SessionPage]:
        page = self._page(None)
        yield page
        while page.next_cursor:
            page = self._page(page.next_cursor)
            yield page

    def pages(self, which: ArchiveFilter, size: int = 100) -> Iterator[list[SessionRow]]:
        if which == "archived":
            raise self.cannot("tell archived sessions from the others")
        for page in self.advancing(self._pages(), lambda page: page.next_cursor):
            yield list(map(self._row, page.sessions))

    def id_from_address(self, last_part: str) -> str:
        """A provider's addresses may spell the id otherwise than its API does."""
        if self.lane.get(self._place, last_part):
            return last_part
        rows = (row for page in self.pages("both") for row in page)
        return next((row.id for row in rows if row.url.endswith(f"/{last_part}")), last_part)

    def marked(self, marker: ToolboxMarker, since: datetime) -> SessionRow | None:
        """By id or tag where the provider can. Else among recent sessions, reading those whose row cannot tell."""
        if found := self.lane.find(self._place, marker):
            return self._row(found[0])
        for page in self.advancing(self._pages(), lambda page: page.next_cursor):
            recent = [session for session in page.sessions if (session.created_at or since) >= since]
            for listed in recent:
                session = self.lane.get(self._place, listed.id) if listed.marker_unknown else listed
                if session and session.title.startswith(str(marker)):
                    return self._row(session)
            if self.lane.capabilities.newest_first and len(recent) < len(page.sessions):
                break
        return None

    def read(self, session_id: str, earlier: Snapshot | None = None) -> Snapshot:
        def read() -> Session:
            if session := self.lane.get(self._place, session_id):
                return session
            raise self.missing(session_id)

        session, unit = self.retry_not_found(read), self.lane.capabilities.cost_unit
        return Snapshot(
            self._row(session),
            self.clock.now(),
            note=session.note or "",
            patch_help=session.patch_help or "",
            spend="" if session.spend is None else f"{session.spend:g} {unit}",
        )

    def prepare(self, request: CreateRequest, marker: ToolboxMarker) -> Callable[[], SessionRow]:
        lane, repository = self.lane, self._named()
        if request.automatic_pull_request is False:
            raise self.cannot("work without opening a pull request")
        if lane.policy.workflow and not request.issue:
            raise ConfigError(f"Lane {self.name} runs a workflow whose pull request closes an issue. Name the issue.")
        if request.issue and not lane.policy.workflow:
            raise self.cannot("take an issue number", "Name the issue in the prompt.")
        if request.require_plan_approval is not None:
            policy = lane.policy.model_copy(update={"require_plan_approval": request.require_plan_approval})
            lane = type(lane)(policy, lane.provider, lane.connections)
        lane.prepare(repository)
        repository = replace(repository, default_branch=request.branch or self._default_branch(repository))
        title = f"{marker} {first_line(request.title or request.prompt)}"
        # Some providers have no field for the branch or the pull request, and some keep nothing but the prompt.
        ask = f"Start from the branch {repository.default_branch}, and open a pull request against it. Never merge it."
        work = Work(repository, marker, title, f"{title}\n\n{request.prompt}\n\n{ask}")
        return lambda: self._row(lane.create(work)).model_copy(update={"branch": repository.default_branch})

    def _default_branch(self, repository: Repository) -> str:
        try:
            return identify(self.lane.connections.github, repository.name)[0].default_branch
        except ConfigError as error:
            if not self.lane.provider.key_env:
                raise
            raise ConfigError(f"Name the branch to start from, or let GitHub be asked for it: {error}") from None

    def send_message(self, session_id: str, text: str) -> None:
        self.lane.message(self._place, session_id, text)

    def send_approval(self, session_id: str) -> None:
        self.lane.approve(self._place, session_id)

    def export(self, session_id: str) -> SessionFiles:
        report = report_of(self.read(session_id))
        return SessionFiles({"session.json": json_file(report.model_dump(exclude={"unchanged_seconds"}))})
