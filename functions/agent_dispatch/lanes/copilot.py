"""GitHub's Copilot cloud agent, through the agent tasks API. A task is a session."""

from dataclasses import replace
from datetime import datetime
from typing import Any

from agent_dispatch.core.pull_request.observed import Cause
from agent_dispatch.core.session.marker import find_marker, find_round, mentions_marker
from agent_dispatch.core.session.observed import Capabilities, Session, SessionState
from agent_dispatch.github.api import checked
from agent_dispatch.github.auth import HEADERS, Repository
from agent_dispatch.github.quota import is_rate_limited
from agent_dispatch.lanes.bearer import BearerAdapter, Id, segment
from agent_dispatch.lanes.errors import Backpressure, BadKey, LaneError, NotConnected, by_status
from agent_dispatch.lanes.port import CREATE_TIMEOUT_SECONDS, RoundWork, SessionPage, Work
from agent_dispatch.transport.client import Reply
from agent_dispatch.transport.models import Time, Wire, parse, parse_listing

_STATES = {
    "queued": SessionState.QUEUED,
    "in_progress": SessionState.IN_PROGRESS,
    "waiting_for_user": SessionState.AWAITING_USER_FEEDBACK,
    "idle": SessionState.PAUSED,
    "completed": SessionState.COMPLETED,
    "failed": SessionState.FAILED,
    "timed_out": SessionState.FAILED,
    "cancelled": SessionState.FAILED,
}
_PULL_REQUEST = "query($id: ID!) { node(id: $id) { ... on PullRequest { url } } }"
_INSTALLATION_TOKEN = "ghs_"
_AGENT_MERGE: dict[str, Cause] = {"fix_ci": "ci", "resolve_merge_conflicts": "conflict"}


class _Usage(Wire):
    type: str
    amount: float


class _Error(Wire):
    message: str | None = None


class _Turn(Wire):
    """What GitHub calls a session: one prompt of a task, and the work on it."""

    created_at: Time
    prompt: str | None = None
    head_ref: str | None = None
    usage: _Usage | None = None
    error: _Error | None = None


class _ArtifactData(Wire):
    #: A pull request's id in GitHub's database, which is not its number.
    id: int | None = None
    global_id: str | None = None
    head_ref: str | None = None


class _Artifact(Wire):
    type: str
    data: _ArtifactData


class _Task(Wire):
    id: Id
    state: str
    created_at: Time
    updated_at: Time | None = None
    name: str | None = None
    html_url: str | None = None
    artifacts: list[_Artifact] | None = None
    #: Only a read by id has them, and a new task has none yet.
    sessions: list[_Turn] | None = None

    @property
    def turns(self) -> list[_Turn]:
        return sorted(self.sessions or (), key=lambda turn: turn.created_at)

    @property
    def pulls(self) -> list[_ArtifactData]:
        return [artifact.data for artifact in self.artifacts or () if artifact.type == "pull"]

    @property
    def branch(self) -> str | None:
        named = [artifact.data.head_ref for artifact in self.artifacts or ()] + [t.head_ref for t in self.turns]
        return next(filter(None, named), None)

    @property
    def prompt(self) -> str:
        """Where a marker is: the task's name is rewritten, and later prompts are other people's."""
        return (self.turns[0].prompt or "") if self.turns else ""

    @property
    def credits(self) -> float | None:
        """Reported in billionths. Unknown unless every turn reports them; premium requests are another unit."""
        amounts = [turn.usage.amount for turn in self.turns if turn.usage and turn.usage.type == "ai_credits"]
        return sum(amounts) / 1e9 if amounts and len(amounts) == len(self.turns) else None

    def to_session(self) -> Session:
        state = _STATES.get(self.state, SessionState.STATE_UNSPECIFIED)
        if self.state == "idle" and self.pulls:
            state = SessionState.COMPLETED
        error = self.turns[-1].error if self.turns else None
        said = error.message if error else None
        return Session(
            self.id,
            state,
            alive=state not in (SessionState.COMPLETED, SessionState.FAILED),
            url=self.html_url,
            marker=find_marker(self.prompt),
            marker_unknown=not self.turns,
            round=find_round(self.prompt),
            created_at=self.created_at,
            updated_at=self.updated_at,
            note=(said or f"The task ended as: {self.state}") if state is SessionState.FAILED else None,
            spend=self.credits,
            cancelled=self.state == "cancelled",
            title=self.prompt.partition("\n")[0] or self.name or "",
        )


class _Tasks(Wire):
    tasks: list[_Task]
    total_archived_count: int | None = None


class _AgentMerge(Wire):
    allowed_actions: list[str] = []


class _Pull(Wire):
    id: int
    html_url: str


class _Node(Wire):
    url: str | None = None


class _NodeData(Wire):
    node: _Node | None = None


class _NodeReply(Wire):
    data: _NodeData | None = None


class CopilotLane(BearerAdapter):
    capabilities = Capabilities(
        last_words=False, cost_unit="AI credits", model=True, lists_per_repository=True, session_per_round=True
    )
    headers = HEADERS

    def key(self) -> str:
        key = super().key()
        if key.startswith(_INSTALLATION_TOKEN):
            raise self._needs_user_token()
        return key

    def _needs_user_token(self, said: str | None = None) -> BadKey:
        return BadKey(
            f"{self.key_env} holds an App's or a workflow's token, and Copilot takes only a user's. Use a personal "
            "token with read and write access to Agent tasks.",
            said,
        )

    def failure(self, repository: Repository, reply: Reply) -> LaneError:
        said = str(reply.error_body().get("message", ""))
        if is_rate_limited(reply):
            return Backpressure(f"The rate limit of the token in {self.key_env} is reached.", said)
        if reply.status == 403 and "by integration" in said:
            return self._needs_user_token(said)
        if reply.status in (403, 404):  # Either can be true of one repository alone, so the others go on.
            return NotConnected(
                f"Copilot cannot work in {repository.name} with the token in {self.key_env}. Enable the cloud agent "
                "there, and use the token of a user with a paid Copilot plan and write access, with read and write "
                "access to Agent tasks.",
                said,
            )
        return by_status(reply, self.key_env, said)

    def send(self, method: str, path: str, **request: Any) -> Reply:
        reply = super().send(method, path, **request)
        renamed = reply.status == 307 or (reply.status == 301 and method == "GET")
        if renamed and "location" in reply.headers:  # Nothing was done at the old address.
            return super().send(method, reply.headers["location"], **request)
        return reply

    def _tasks(self, repository: Repository) -> str:
        return f"/agents/repos/{repository.name}/tasks"

    def check(self, repository: Repository) -> None:
        parse(_Tasks, self.checked(repository, self.read(self._tasks(repository), per_page=1)))

    def page(self, repository: Repository, cursor: str | None) -> SessionPage:
        """Archived tasks are a list of their own. The two are merged, so that a scan can stop at its watermark.

        The cursor holds the page to read of each (0 for an empty archive) and the time down to which both are known.
        """
        *pages, known_to = cursor.split(" ") if cursor else ("1", "1", "")
        numbers, tasks, times = [int(page) for page in pages], dict[str, _Task](), []
        #: For each list with a further page, the time below which it is still unread.
        unread_below: dict[int, datetime] = {}
        for archived in (False, True):  # In this order, a task that is archived meanwhile is in one of them.
            if not numbers[archived]:
                continue
            query = {"sort": "created_at", "direction": "desc", "per_page": 100, "page": numbers[archived]}
            reply = self.checked(repository, self.read(self._tasks(repository), **query, is_archived=archived))
            listed = parse_listing(_Tasks, reply, "tasks", mentions_marker)
            tasks |= {task.id: task for task in listed.tasks}
            times.append(reply.at)
            if listed.total_archived_count == 0:
                numbers[True] = 0
            if reply.next_url and listed.tasks:
                unread_below[archived] = min(task.created_at for task in listed.tasks)
        floor = max(unread_below.values(), default=None)
        ceiling = datetime.fromisoformat(known_to) if known_to else None
        shown = [t for t in tasks.values() if (floor or t.created_at) <= t.created_at <= (ceiling or t.created_at)]
        sessions = [task.to_session() for task in sorted(shown, key=lambda task: task.created_at, reverse=True)]
        if floor is None:
            return SessionPage(sessions, None, times[0])
        following = (number + (unread_below.get(which) == floor) for which, number in enumerate(numbers))
        return SessionPage(sessions, f"{' '.join(map(str, following))} {floor.isoformat()}", times[0])

    def get(self, repository: Repository, session_id: str) -> Session | None:
        reply = self.read(f"{self._tasks(repository)}/{segment(session_id)}")
        if reply.status == 404:
            self.check(repository)  # A token that has lost the repository gets a 404 as well.
            return None
        task = parse(_Task, self.checked(repository, reply))
        session = task.to_session()
        # A scan reads every stranger's task too, and has no use for its pull request. Our prompts open with a marker.
        strangers = task.prompt and not task.prompt.startswith("[")
        # Copilot may open a draft as soon as it begins, so a pull request is a delivery only once the task is complete.
        if session.state is not SessionState.COMPLETED or strangers:
            return session
        urls = tuple(filter(None, (self._address(repository, pull, task.branch) for pull in task.pulls)))
        return replace(session, pull_request_urls=urls, branch=None if task.pulls else task.branch)

    def _address(self, repository: Repository, pull: _ArtifactData, branch: str | None) -> str | None:
        """Asked with the dispatcher's own credentials: the lane's token need not be able to read pull requests."""
        github, doing = self.connections.github, "looking for Copilot's pull request"
        if pull.global_id:
            found = parse(_NodeReply, checked(github.graphql(repository, _PULL_REQUEST, {"id": pull.global_id}), doing))
            if found.data and found.data.node and found.data.node.url:
                return found.data.node.url
        query: dict[str, Any] = {"state": "all", "per_page": 100}
        if branch:
            query["head"] = f"{repository.name.partition('/')[0]}:{branch}"
        newest = parse(list[_Pull], checked(github.get(repository, f"/repos/{repository.name}/pulls", query), doing))
        return next((each.html_url for each in newest if each.id == pull.id), None)

    def answers_itself(self, repository: Repository, pull_number: int) -> frozenset[Cause]:
        reply = self.read(f"/agents/repos/{repository.name}/pulls/{pull_number}/agent-merge")
        if reply.status in (403, 404) and not is_rate_limited(reply):  # Agent Merge is off, or hidden from this token.
            return frozenset()
        allowed = parse(_AgentMerge, self.checked(repository, reply)).allowed_actions
        return frozenset(cause for action, cause in _AGENT_MERGE.items() if action in allowed)

    def create(self, work: Work) -> Session:
        return self._new_task(work)

    def send_round(self, round_: RoundWork) -> Session:
        fields: dict[str, Any] = {}
        if target := round_.target:
            # If the pull request has just been closed, `head_ref` is ignored. The task must not open another then.
            fields = {"head_ref": target.branch, "base_ref": target.base, "create_pull_request": False}
        return replace(self._new_task(round_.work, **fields), round=round_.name)

    def _new_task(self, work: Work, **fields: Any) -> Session:
        repository = work.repository
        body = {"prompt": work.prompt, "base_ref": repository.default_branch, **self.provider.create, **fields}
        if work.model:
            body["model"] = work.model
        reply = self.send("POST", self._tasks(repository), body=body, timeout_seconds=CREATE_TIMEOUT_SECONDS)
        task = parse(_Task, self.checked(repository, reply))
        return replace(task.to_session(), marker=work.marker, marker_unknown=False, title=work.title)
