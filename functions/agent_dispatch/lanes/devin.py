"""Devin, API v3."""

import re
from dataclasses import replace
from typing import Any

from agent_dispatch.core.issue.screenshot import Screenshot
from agent_dispatch.core.pull_request.observed import Cause
from agent_dispatch.core.session.marker import Marker, find_marker, find_round, mentions_marker
from agent_dispatch.core.session.observed import Capabilities, Session, SessionState, is_question
from agent_dispatch.github.api import checked
from agent_dispatch.github.auth import Repository
from agent_dispatch.lanes.bearer import BearerAdapter, Id, segment
from agent_dispatch.lanes.errors import BadKey, Broken, LaneError, by_status
from agent_dispatch.lanes.port import RoundWork, SessionPage, Work
from agent_dispatch.transport.client import Reply
from agent_dispatch.transport.models import Time, Wire, parse, parse_listing

#: By status and detail, and failing that by status alone.
_STATES: dict[tuple[str, str | None], SessionState] = {
    ("new", None): SessionState.QUEUED,
    ("claimed", None): SessionState.QUEUED,
    ("resuming", None): SessionState.IN_PROGRESS,
    ("running", None): SessionState.IN_PROGRESS,
    ("running", "waiting_for_user"): SessionState.AWAITING_USER_FEEDBACK,
    # This is about one action, and only the session's own page can allow it.
    ("running", "waiting_for_approval"): SessionState.PAUSED,
    ("running", "finished"): SessionState.COMPLETED,
    ("suspended", None): SessionState.PAUSED,
    # A session that waits falls asleep within minutes, and a message wakes it.
    ("suspended", "inactivity"): SessionState.AWAITING_USER_FEEDBACK,
    ("suspended", "error"): SessionState.FAILED,
    ("exit", None): SessionState.COMPLETED,
    ("error", None): SessionState.FAILED,
}
_WORKING = (SessionState.QUEUED, SessionState.IN_PROGRESS)
_RESTING = (SessionState.COMPLETED, SessionState.AWAITING_USER_FEEDBACK)
_ISSUE_TAG, _ATTEMPT_TAG = "agent-dispatch-issue:", "agent-dispatch-attempt:"
#: Paths and filters need it, and replies may lack it.
_UPLOAD_TIMEOUT_SECONDS = 15
_ID_PREFIX = "devin-"
_PAGE_SIZE = 200
_MESSAGE_PAGES = 10
_LINKS_CHECKED = 3


class _PullRequest(Wire):
    pr_url: str


class _Session(Wire):
    session_id: Id
    status: str
    status_detail: str | None = None
    created_at: Time
    updated_at: Time | None = None
    url: str | None = None
    title: str | None = None
    tags: list[str] = []
    is_archived: bool | None = None
    acus_consumed: float | None = None
    pull_requests: list[_PullRequest] = []

    def _tag(self, prefix: str) -> str | None:
        return next((tag.removeprefix(prefix) for tag in self.tags if tag.startswith(prefix)), None)

    @property
    def marker(self) -> Marker | None:
        """People can change the title, and an enterprise can restrict tags, so both carry it."""
        issue, attempt = self._tag(_ISSUE_TAG), self._tag(_ATTEMPT_TAG)
        return find_marker(self.title, f"[agent-dispatch {issue} {attempt}]" if issue and attempt else None)

    def to_session(self, *, by_id: bool = False) -> Session:
        state = _STATES.get((self.status, self.status_detail)) or _STATES.get((self.status, None))
        marker, alive = self.marker, state not in (SessionState.COMPLETED, SessionState.FAILED)
        if self.status == "suspended":
            # Most sessions end by sleeping for ever, so in a listing they would fill the lane. But an attempt's own
            # session could be woken beside the next attempt: to those who follow it, it is alive and must be ended.
            alive = by_id and marker is not None and not self.is_archived
        stopped = state in (SessionState.PAUSED, SessionState.FAILED)
        return Session(
            self.session_id,
            state or SessionState.STATE_UNSPECIFIED,
            alive=alive,
            url=self.url,
            marker=marker,
            created_at=self.created_at,
            updated_at=self.updated_at,
            pull_request_urls=tuple(pull.pr_url for pull in self.pull_requests),
            note=f"Devin reports: {self.status_detail or self.status}" if stopped else None,
            spend=self.acus_consumed or None,  # Plans that are not billed in ACUs always read 0.
            title=self.title or "",
        )


class _Page(Wire):
    has_next_page: bool = False
    end_cursor: str | None = None

    @property
    def after(self) -> str | None:
        return (self.end_cursor or None) if self.has_next_page else None


class _Sessions(_Page):
    items: list[_Session]


class _Message(Wire):
    source: str
    message: str
    created_at: Time

    @property
    def round(self) -> str | None:
        return find_round(self.message) if self.source == "user" else None


class _Messages(_Page):
    items: list[_Message]


class _Pull(Wire):
    html_url: str
    body: str | None = None
    created_at: Time


def _prefixed(session_id: str) -> str:
    return _ID_PREFIX + session_id.removeprefix(_ID_PREFIX)


class _Attachment(Wire):
    url: str


class DevinLane(BearerAdapter):
    capabilities = Capabilities(
        idles_as_waiting=True,
        cancel=True,
        message=True,
        progress=True,
        cost_unit="ACUs",
        newest_first=False,
        screenshots="content",
    )

    def spellings(self, session_id: str) -> tuple[str, ...]:
        return _prefixed(session_id), session_id.removeprefix(_ID_PREFIX)

    def _path(self, session_id: str | None = None, *below: str) -> str:
        below = below if session_id is None else (_prefixed(session_id), *below)
        return "/".join(("/v3/organizations", *map(segment, (self.policy.organization or "", "sessions", *below))))

    def failure(self, repository: Repository, reply: Reply) -> LaneError:
        body = reply.error_body()
        return by_status(reply, self.key_env, str(body.get("detail") or body.get("title") or ""))

    def _for_organization(self, repository: Repository, reply: Reply) -> Reply:
        """For a request that names no session, so that only the organization can be missing."""
        if reply.status not in (403, 404):
            return self.checked(repository, reply)
        raise BadKey(
            f"Devin answered {reply.status} for the organization {self.policy.organization}. Check the lane's "
            f'"organization", and that the key in {self.key_env} has ManageOrgSessions and ViewOrgSessions there.',
            self.failure(repository, reply).said,
        )

    def _list(self, repository: Repository, **query: Any) -> Reply:
        # Flat keys: the description shows one object named `qs`, which may be ignored.
        return self._for_organization(repository, self.read(self._path(), **{"first": _PAGE_SIZE, **query}))

    def _filtered(self, repository: Repository, **query: str) -> list[_Session]:
        """With archived sessions. Callers check each row, since filters are looser than documented."""
        pages = (parse(_Sessions, self._list(repository, **query, is_archived=kind)) for kind in (None, True))
        return list({row.session_id: row for page in pages for row in page.items}.values())

    def check(self, repository: Repository) -> None:
        """The key and the organization. Devin has no way to ask whether it can reach a repository."""
        parse(_Sessions, self._list(repository, first=1))

    def page(self, repository: Repository, cursor: str | None) -> SessionPage:
        """The default list and then the archived one, so that a session archived meanwhile is in one of them."""
        which, _, after = (cursor or "current ").partition(" ")
        reply = self._list(repository, after=after or None, is_archived=True if which == "archived" else None)
        listed = parse_listing(_Sessions, reply, "items", mentions_marker)
        sessions = [row.to_session() for row in listed.items]
        if listed.after or which == "archived":
            return SessionPage(sessions, listed.after and f"{which} {listed.after}", reply.at)
        archived = self.page(repository, "archived ")
        both = {session.id: session for session in (*sessions, *archived.sessions)}
        return SessionPage(list(both.values()), archived.next_cursor, reply.at)

    def find(self, repository: Repository, marker: Marker) -> list[Session]:
        tag = f"{_ATTEMPT_TAG}{marker.attempt_id}"  # One tag, because several are not ANDed.
        return [row.to_session() for row in self._filtered(repository, tags=tag) if tag in row.tags]

    def _session(self, repository: Repository, session_id: str) -> _Session | None:
        reply = self.read(self._path(session_id))
        if reply.status not in (403, 404):
            return parse(_Session, self.checked(repository, reply))
        # The list can have a session that a read by id denies, and it tells a wrong key from a missing session.
        rows = self._filtered(repository, session_ids=_prefixed(session_id))
        found = next((row for row in rows if row.session_id in self.spellings(session_id)), None)
        if found is None and reply.status == 403:
            raise self.failure(repository, reply)
        return found

    def get(self, repository: Repository, session_id: str) -> Session | None:
        row = self._session(repository, session_id)
        session = replace(row.to_session(by_id=True), id=session_id) if row else None
        if session is None:
            return None
        log = [each for each in self._messages(repository, session_id) or () if each.source == "devin" or each.round]
        if not log:
            return session
        last = log[-1]
        session = replace(session, updated_at=max(filter(None, (session.updated_at, last.created_at))))
        can_wake = session.state in _RESTING and row is not None and row.status != "exit"
        if last.round and can_wake:
            return replace(session, state=SessionState.IN_PROGRESS, alive=True)  # The status lags behind the round.
        if session.state in _WORKING:
            return session
        urls = session.pull_request_urls or self._announced(repository, session, [m for m in log if not m.round])
        session = replace(session, pull_request_urls=urls)
        has_only_delivered = urls and not any(each.round for each in log)
        asks = is_question(last.message) and not any(url in last.message for url in urls)
        if last.round or (has_only_delivered and not asks):
            return session
        return replace(session, note="\n\n".join(filter(None, (session.note, last.message))))

    def has_round(self, repository: Repository, session_id: str, name: str, turn_before: str | None) -> bool:
        log = self._messages(repository, session_id)
        if log is None and self._session(repository, session_id):
            raise Broken("Devin does not show the session's latest messages.")
        return any(each.round == name for each in log or ())

    def answers_itself(self, repository: Repository, pull_number: int) -> frozenset[Cause]:
        return frozenset(("ci", "review", "threads"))

    def _messages(self, repository: Repository, session_id: str) -> list[_Message] | None:
        """Oldest first. None if the end is out of reach: the last one is what counts."""
        log: list[_Message] = []
        after = None
        for _ in range(_MESSAGE_PAGES):
            reply = self.read(self._path(session_id, "messages"), first=_PAGE_SIZE, after=after)
            if reply.status in (403, 404):
                break
            page = parse(_Messages, self.checked(repository, reply))
            log += page.items
            if not (after := page.after):
                return log
        return None

    def _announced(self, repository: Repository, session: Session, said: list[_Message]) -> tuple[str, ...]:
        """A pull request may be linked only in a message. Devin links others' too, so GitHub must bear it out."""
        if session.marker is None or session.created_at is None:
            return ()
        link = re.compile(rf"/{re.escape(repository.name)}/pull/([0-9]{{1,10}})\b", re.IGNORECASE)
        numbers = dict.fromkeys(number for each in reversed(said) for number in link.findall(each.message))
        for number in list(numbers)[:_LINKS_CHECKED]:
            reply = self.connections.github.get(repository, f"/repos/{repository.name}/pulls/{number}")
            if reply.status == 404:
                continue
            pull = parse(_Pull, checked(reply, "reading a pull request that Devin linked"))
            if pull.created_at >= session.created_at and re.search(rf"#{session.marker.number}\b", pull.body or ""):
                return (pull.html_url,)
        return ()

    def upload(self, repository: Repository, screenshot: Screenshot) -> Screenshot:
        path = f"/v3/organizations/{segment(self.policy.organization or '')}/attachments"
        file = f"{screenshot.id}.{screenshot.media_type.partition('/')[2]}", screenshot.content, screenshot.media_type
        reply = self.send("POST", path, files={"file": file}, timeout_seconds=_UPLOAD_TIMEOUT_SECONDS)
        if reply.status == 403:
            raise BadKey(f"Devin refused the upload. Give the key in {self.key_env} UseDevinSessions.")
        return replace(screenshot, url=parse(_Attachment, self.checked(repository, reply)).url)

    def create(self, work: Work) -> Session:
        # There is no field for the base branch or for opening a pull request. The prompt says both.
        marker, repository = work.marker, work.repository
        tags = [f"{_ATTEMPT_TAG}{marker.attempt_id}"]
        if find_marker(work.title):  # A session that is started by hand claims no issue.
            tags.append(f"{_ISSUE_TAG}{marker.repository}#{marker.number}")
        body: dict[str, Any] = {"prompt": work.prompt, "title": work.title, "tags": tags, "repos": [repository.name]}
        if work.screenshots:
            body["attachment_urls"] = [each.url for each in work.screenshots]
        if self.policy.max_task_spend:  # Whole ACUs only.
            body["max_acu_limit"] = max(int(self.policy.max_task_spend), 1)
        reply = self._for_organization(repository, self.send_create(self._path(), body))
        return replace(parse(_Session, reply).to_session(), marker=marker)

    def cancel(self, repository: Repository, session_id: str) -> None:
        reply = self.send("DELETE", self._path(session_id), params={"archive": False})
        if reply.status in (400, 404):  # Ending a session that has ended is a 400.
            row = self._session(repository, session_id)
            if row is None or not row.to_session(by_id=True).alive:
                return
        self.checked(repository, reply)

    def message(self, repository: Repository, session_id: str, text: str) -> None:
        reply = self.send("POST", self._path(session_id, "messages"), body={"message": text})
        self.checked(repository, reply).require_acknowledgement()

    def send_round(self, round_: RoundWork) -> Session:
        self.message(round_.work.repository, round_.session_id, round_.work.prompt)
        return round_.resumed()
