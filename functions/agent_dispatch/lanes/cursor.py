"""Cursor's cloud agents, API v1. An agent is a session, and its state is that of its latest run."""

import re
import uuid
from base64 import b64encode
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

from agent_dispatch.base.errors import ServiceError
from agent_dispatch.core.session.marker import Marker, find_marker, mentions_marker
from agent_dispatch.core.session.observed import OVER, Capabilities, Session, SessionState
from agent_dispatch.github.auth import Repository
from agent_dispatch.lanes.bearer import BearerAdapter, Id, segment
from agent_dispatch.lanes.errors import Backpressure, BadKey, Broken, Busy, LaneError, NotConnected, Refusal, by_status
from agent_dispatch.lanes.port import CREATE_TIMEOUT_SECONDS, RoundWork, SessionPage, Work
from agent_dispatch.transport.client import Reply
from agent_dispatch.transport.models import CamelWire, Time, parse, parse_listing

_RUN_STATES = {
    "CREATING": SessionState.QUEUED,
    "RUNNING": SessionState.IN_PROGRESS,
    "FINISHED": SessionState.COMPLETED,
    "ERROR": SessionState.FAILED,
    "CANCELLED": SessionState.FAILED,
    "EXPIRED": SessionState.FAILED,
}
#: All that a listing tells. An idle agent's run may have failed.
_AGENT_STATES = {"ACTIVE": SessionState.IN_PROGRESS, "IDLE": SessionState.COMPLETED, "ARCHIVED": SessionState.COMPLETED}
_QUOTAS = ("usage_limit_exceeded", "rate_limit_exceeded", "resource_exhausted")
#: The marker is kept in the agent's name. Where OWNER/REPO has over about 65 characters it does not fit, and the
#: session is found only by its id, which is lost with the store.
_NAME_LENGTH = 100
#: An agent can stay ACTIVE after its run. Those unchanged for this long are checked, within 20 requests a minute.
_SUSPECT_AFTER = timedelta(hours=1)
_SUSPECTS_A_PAGE = 10


class _Branch(CamelWire):
    branch: str | None = None
    pr_url: str | None = None


class _Git(CamelWire):
    branches: list[_Branch] = []


class _Run(CamelWire):
    id: Id
    status: str
    updated_at: Time | None = None
    result: str | None = None
    git: _Git | None = None


class _Agent(CamelWire):
    id: Id
    status: str
    created_at: Time
    updated_at: Time | None = None
    name: str | None = None
    url: str | None = None
    latest_run_id: str | None = None

    def to_session(self, run: _Run | None = None) -> Session:
        state = _RUN_STATES.get(run.status) if run else _AGENT_STATES.get(self.status)
        session = Session(
            self.id,
            state or SessionState.STATE_UNSPECIFIED,
            alive=state not in OVER,
            url=self.url,
            marker=find_marker(self.name),
            created_at=self.created_at,
            updated_at=max(filter(None, (self.created_at, self.updated_at, run.updated_at if run else None))),
            title=self.name or "",
            cancelled=run is not None and run.status == "CANCELLED",
            turn=run.id if run else self.latest_run_id,
        )
        return _with_outcome(session, run) if run else session


def _with_outcome(session: Session, run: _Run) -> Session:
    pushed = run.git.branches if run.git else []
    urls = tuple(each.pr_url for each in pushed if each.pr_url)
    if session.alive:
        return replace(session, pull_request_urls=urls)
    # There is no state for a question: it is the result of a finished run, and a message answers it.
    note = run.result or (f"The run ended as: {run.status}" if session.state is SessionState.FAILED else None)
    if urls:
        return replace(session, pull_request_urls=urls, note=note)
    branch = next((each.branch for each in pushed if each.branch), None)
    plain = branch and re.fullmatch(r"[\w./-]{1,200}", branch)
    return replace(session, branch=branch, note=note, patch_help=f"It pushed the branch `{branch}`." if plain else None)


class _Agents(CamelWire):
    items: list[_Agent]
    next_cursor: str | None = None


class _Created(CamelWire):
    agent: _Agent
    run: _Run | None = None


class _Continued(CamelWire):
    run: _Run


class _Cost(CamelWire):
    charged_cents: float | None = None


class _Usage(CamelWire):
    cost: _Cost | None = None


class _Source(CamelWire):
    url: str


class _Sources(CamelWire):
    items: list[_Source]


def _agent_id(repository: Repository, marker: Marker) -> str:
    """The same for one attempt, also after a rename. The attempt's id is random, so nobody can take this one first."""
    name = f"agent-dispatch:{repository.id or marker.repository.lower()}#{marker.number}:{marker.attempt_id}"
    return f"bc-{uuid.uuid5(uuid.NAMESPACE_URL, name)}"


def _path(agent_id: str, *below: str) -> str:
    return "/".join(("/v1/agents", *map(segment, (agent_id, *below))))


def _error(reply: Reply) -> tuple[str, str]:
    """The code and the message, from any of the three shapes that errors have."""
    body = reply.error_body()
    error = body.get("error", body)
    if isinstance(error, dict):
        return str(error.get("code", "")), str(error.get("message", ""))
    return "", str(body.get("message", error))


class CursorLane(BearerAdapter):
    # `updatedAt` stands still while a run works, and listings have been seen out of order.
    capabilities = Capabilities(
        cancel=True,
        message=True,
        deduplicated_create=True,
        cost_unit="USD",
        model=True,
        newest_first=False,
        screenshots="content",
    )

    def _not_connected(self, repository: Repository, said: str | None = None) -> NotConnected:
        return NotConnected(
            f"Cursor cannot reach {repository.name}. Connect GitHub in Cursor's dashboard, and give Cursor's GitHub "
            "App access to the repository.",
            said,
        )

    def failure(self, repository: Repository, reply: Reply) -> LaneError:
        code, said = _error(reply)
        usual = by_status(reply, self.key_env, said)
        if not isinstance(usual, Refusal):
            return usual
        if code in _QUOTAS:  # The spend cap comes as a 400.
            return Backpressure(f"Cursor answered {reply.status} {code}: it is at a limit.", said)
        if "failed to verify existence of branch" in said.lower():  # Said now and then of a branch that exists.
            return Backpressure("Cursor could not confirm the default branch with GitHub.", said)
        if code in ("integration_not_connected", "repository_access"):
            return self._not_connected(repository, said)
        if code == "plan_required":
            fix = "Move it to a plan that has them, or use another account's key."
            return BadKey(f"The plan of the Cursor account of {self.key_env} has no cloud agents. {fix}", said)
        if code == "agent_busy":
            return Busy("Cursor takes no message while the agent works. Send it when the run has ended.", said)
        return usual

    def check(self, repository: Repository) -> None:
        self.checked(repository, self.read("/v1/me"))
        try:  # This list may be read once a minute and is slow. Without it, create gives the answer.
            reply = self.checked(repository, self.send("GET", "/v1/repositories", timeout_seconds=30))
            sources = parse(_Sources, reply).items
        except ServiceError:
            return
        addresses = (source.url.lower().removesuffix("/").removesuffix(".git") for source in sources)
        if not any(address.endswith(f"/{repository.name.lower()}") for address in addresses):
            raise self._not_connected(repository)

    def page(self, repository: Repository, cursor: str | None) -> SessionPage:
        reply = self.checked(repository, self.read("/v1/agents", limit=100, cursor=cursor))
        listed = parse_listing(_Agents, reply, "items", mentions_marker)
        sessions = {agent.id: agent.to_session() for agent in listed.items}
        silent = (a for a in listed.items if (a.updated_at or a.created_at) < reply.at - _SUSPECT_AFTER)
        with suppress(ServiceError):  # They then stay counted.
            for agent in [agent for agent in silent if sessions[agent.id].alive][:_SUSPECTS_A_PAGE]:
                sessions[agent.id] = agent.to_session(self._latest_run(repository, agent))
        return SessionPage(list(sessions.values()), listed.next_cursor or None, reply.at)

    def _agent(self, repository: Repository, agent_id: str) -> _Agent | None:
        reply = self.read(_path(agent_id))
        return None if reply.status == 404 else parse(_Agent, self.checked(repository, reply))

    def _latest_run(self, repository: Repository, agent: _Agent) -> _Run | None:
        if not agent.latest_run_id:
            return None
        return parse(_Run, self.checked(repository, self.read(_path(agent.id, "runs", agent.latest_run_id))))

    def get(self, repository: Repository, session_id: str) -> Session | None:
        agent = self._agent(repository, session_id)
        if agent is None:
            return None
        session = agent.to_session(self._latest_run(repository, agent))
        # Requests are scarce, and only a cap has a use for the figure before the end.
        wanted = not session.holds_slot or self.policy.has_spend_limit
        return replace(session, spend=self._dollars(repository, agent)) if wanted else session

    def _dollars(self, repository: Repository, agent: _Agent) -> float | None:
        """Not every account is told, and following a session does not depend on it."""
        try:
            cost = parse(_Usage, self.checked(repository, self.read(_path(agent.id, "usage")))).cost
        except ServiceError:
            return None
        return None if cost is None or cost.charged_cents is None else cost.charged_cents / 100

    def find(self, repository: Repository, marker: Marker) -> list[Session]:
        session = self.get(repository, _agent_id(repository, marker))
        return [replace(session, marker=marker)] if session else []

    def create(self, work: Work) -> Session:
        repository, agent_id = work.repository, _agent_id(work.repository, work.marker)
        images = [{"data": b64encode(x.content).decode(), "mimeType": x.media_type} for x in work.screenshots]
        body: dict[str, object] = {
            "agentId": agent_id,
            # The limit may count UTF-16 units, of which an emoji has two.
            "name": work.title.encode("utf-16-le", "replace")[: 2 * _NAME_LENGTH].decode("utf-16-le", "ignore"),
            "prompt": {"text": work.prompt, **({"images": images} if images else {})},
            "repos": [{"url": f"https://github.com/{repository.name}", "startingRef": repository.default_branch}],
            **({"model": {"id": work.model}} if work.model else {}),
        }
        if work.purpose == "plan":
            body["autoCreatePR"] = False
        reply = self.send_create("/v1/agents", body)
        if reply.status == 409 and _error(reply)[0] in ("agent_id_conflict", ""):
            return self._made_earlier(work)
        created = parse(_Created, self.checked(repository, reply))
        return replace(created.agent.to_session(created.run), marker=work.marker)

    def _made_earlier(self, work: Work) -> Session:
        """The id is taken, so the agent exists. Whatever a read says now, this must not pass for a refusal."""
        with suppress(ServiceError):
            if found := self.find(work.repository, work.marker):
                return found[0]
        raise Broken("Cursor has this attempt's agent already, and does not show it yet.")

    def cancel(self, repository: Repository, session_id: str) -> None:
        """The run is stopped and the agent kept: deleting it might free its id for a second create."""
        agent = self._agent(repository, session_id)
        if agent and agent.latest_run_id:
            reply = self.send("POST", _path(agent.id, "runs", agent.latest_run_id, "cancel"))
            if _error(reply)[0] != "run_not_cancellable":
                self.checked(repository, reply)

    def message(self, repository: Repository, session_id: str, text: str) -> None:
        self._new_run(repository, session_id, text).require_acknowledgement()

    def send_round(self, round_: RoundWork) -> Session:
        reply = self._new_run(round_.work.repository, round_.session_id, round_.work.prompt, CREATE_TIMEOUT_SECONDS)
        return round_.resumed(turn=parse(_Continued, reply).run.id)

    def _new_run(self, repository: Repository, agent_id: str, text: str, timeout_seconds: float | None = None) -> Reply:
        body = {"prompt": {"text": text}}
        reply = self.send("POST", _path(agent_id, "runs"), body=body, timeout_seconds=timeout_seconds)
        return self.checked(repository, reply)

    def has_round(self, repository: Repository, session_id: str, name: str, turn_before: str | None) -> bool:
        """A run does not show its prompt, so any new one is taken for the round."""
        agent = self._agent(repository, session_id)
        return bool(agent and turn_before and agent.latest_run_id not in (None, turn_before))
