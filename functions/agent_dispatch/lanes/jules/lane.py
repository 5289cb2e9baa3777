"""Jules as a lane."""

from collections import deque
from collections.abc import Sequence
from itertools import islice

from agent_dispatch.core.pull_request.observed import Cause
from agent_dispatch.core.session.marker import find_round, mentions_marker
from agent_dispatch.core.session.observed import Capabilities, Session
from agent_dispatch.github.auth import Repository
from agent_dispatch.lanes.errors import Broken, NotFound
from agent_dispatch.lanes.jules.client import (
    ALL_SESSIONS,
    LISTING_TIMEOUT_SECONDS,
    JulesClient,
    not_connected,
    session_path,
    source_context,
)
from agent_dispatch.lanes.jules.models import Activity, JulesSession, Sessions
from agent_dispatch.lanes.jules.reading import to_session
from agent_dispatch.lanes.port import Adapter, RoundWork, SessionPage, Work
from agent_dispatch.transport.models import parse_listing

#: Rows carry whole patches, and listings have taken three minutes without this mask.
_ROW_FIELDS = "sessions(name,title,prompt,state,url,createTime,updateTime,outputs/pullRequest),nextPageToken"
_ACTIVITY_PAGES = 30
_ACTIVITIES_KEPT = 100


class JulesLane(Adapter):
    capabilities = Capabilities(message=True, plan_approval=True, progress=True)

    @property
    def client(self) -> JulesClient:
        return JulesClient(self.service, self.key, self.key_env)

    def _session(self, session: JulesSession, log: Sequence[Activity] = ()) -> Session:
        return to_session(session, log, self.policy.terminal_session_states, self.connections.clock.now())

    def check(self, repository: Repository) -> None:
        self.client.source(repository.name)

    def page(self, repository: Repository, cursor: str | None) -> SessionPage:
        params = {"pageSize": 100, "filter": ALL_SESSIONS, "pageToken": cursor}
        reply = self.client.read_narrowed("/sessions", params, {"fields": _ROW_FIELDS}, LISTING_TIMEOUT_SECONDS)
        page = parse_listing(Sessions, reply, "sessions", mentions_marker)
        return SessionPage([self._session(row) for row in page.sessions], page.next_page_token or None, reply.at)

    def get(self, repository: Repository, session_id: str) -> Session | None:
        try:
            session = self.client.session(session_id)
        except NotFound:
            return None
        # With a pull request too: only the log shows a round that the state lags behind, and the answer to it.
        return self._session(session, self._newest_activities(session_id))

    def _newest_activities(self, session_id: str) -> list[Activity]:
        newest: deque[Activity] = deque(maxlen=_ACTIVITIES_KEPT)
        try:
            for page, _ in islice(self.client.activity_pages(session_id), _ACTIVITY_PAGES):
                newest.extend(page.activities)
                if not page.next_page_token:
                    return list(newest)
        except NotFound:
            pass  # The log 404s for a while after create.
        return []  # A log without its end would pass an old question or an old ending for the latest.

    def create(self, work: Work) -> Session:
        context = source_context(f"sources/github/{work.repository.name}", work.repository.default_branch)
        body = {
            "title": work.title,
            "prompt": work.prompt,
            "sourceContext": context,
            "requirePlanApproval": self.policy.require_plan_approval,
            **self.provider.create,
        }
        if work.purpose == "plan":  # Its own plan would only say how it goes about writing ours.
            body["requirePlanApproval"] = False
            del body["automationMode"]
        try:
            return self._session(self.client.create(body))
        except NotFound as error:
            raise not_connected(work.repository.name, error.said) from None

    def message(self, repository: Repository, session_id: str, text: str) -> None:
        self.client.write("POST", f"{session_path(session_id)}:sendMessage", {"prompt": text})

    def send_round(self, round_: RoundWork) -> Session:
        self.message(round_.work.repository, round_.session_id, round_.work.prompt)
        return round_.resumed()

    def has_round(self, repository: Repository, session_id: str, name: str, turn_before: str | None) -> bool:
        try:
            for page, _ in islice(self.client.activity_pages(session_id), _ACTIVITY_PAGES):
                if any(a.user_messaged and find_round(a.user_messaged.user_message) == name for a in page.activities):
                    return True
                if not page.next_page_token:
                    return False
        except NotFound:
            return False
        raise Broken("The session's log at Jules is too long to read to its end.")

    def answers_itself(self, repository: Repository, pull_number: int) -> frozenset[Cause]:
        return frozenset(("ci", "review", "threads"))

    def approve(self, repository: Repository, session_id: str) -> None:
        self.client.write("POST", f"{session_path(session_id)}:approvePlan", {})
