"""Any command-line agent, run as a GitHub Actions workflow. A run is a session."""

import re
from contextlib import suppress
from dataclasses import replace

from agent_dispatch.base.errors import DispatchError
from agent_dispatch.core.model.result import AgentResult
from agent_dispatch.core.session.marker import find_marker, find_round, mentions_marker
from agent_dispatch.core.session.observed import Capabilities, Session, SessionState
from agent_dispatch.github.api import checked
from agent_dispatch.github.auth import Repository
from agent_dispatch.github.contents import read_blob
from agent_dispatch.github.quota import is_rate_limited
from agent_dispatch.lanes import agent_result, older_workflow
from agent_dispatch.lanes.bearer import segment
from agent_dispatch.lanes.errors import (
    Backpressure,
    Broken,
    CannotPublish,
    LaneError,
    NoScreenshots,
    NotConnected,
    Outdated,
    by_status,
)
from agent_dispatch.lanes.port import CREATE_TIMEOUT_SECONDS, Adapter, RoundWork, SessionPage, Target, Work
from agent_dispatch.lanes.run_cancellation import was_stopped
from agent_dispatch.transport.client import Reply, TooLarge
from agent_dispatch.transport.models import Time, Wire, parse, parse_listing

_WAITING = ("requested", "queued", "pending", "waiting")
_GONE = (404, 410)
_PATCH = "agent-patch"
#: A 422 that blames the workflow or its branch, and not the issue.
_WORKFLOW_FAULTS = ("workflow_dispatch", "no ref found", "unexpected inputs", "required input", "disabled", "parse")
#: Earlier Enterprise Servers refuse `return_run_details`, and answer a dispatch with an empty 204.
_NAMES_RUNS_FROM = (3, 21)
#: The pauses before each look for such a run.
_LOOK_AFTER_SECONDS = (1, 2, 4)


class _Run(Wire):
    id: str
    status: str | None = None
    conclusion: str | None = None
    display_title: str = ""
    html_url: str | None = None
    created_at: Time
    updated_at: Time | None = None
    run_started_at: Time | None = None
    run_attempt: int = 1

    @property
    def state(self) -> SessionState:
        if self.status == "completed":
            return SessionState.COMPLETED if self.conclusion == "success" else SessionState.FAILED
        if self.status in _WAITING:
            return SessionState.QUEUED
        return SessionState.IN_PROGRESS if self.status == "in_progress" else SessionState.STATE_UNSPECIFIED

    def to_session(self) -> Session:
        marker, failed = find_marker(self.display_title), self.state is SessionState.FAILED
        patch = f"If it left a patch, `gh run download {self.id} --name agent-patch` fetches it."
        return Session(
            self.id,
            self.state,
            alive=self.status != "completed",
            url=self.html_url,
            marker=marker,
            created_at=self.created_at,
            updated_at=self.updated_at,
            branch=marker.branch if marker and marker.attempt_id else None,
            note=f"The workflow run ended as: {self.conclusion}" if failed else None,
            patch_help=patch if self.status == "completed" else None,
            title=self.display_title,
            round=find_round(self.display_title),
            rerun=self.run_attempt > 1,
            ending=str(self.run_attempt) if self.status == "completed" else None,
        )


class _Runs(Wire):
    workflow_runs: list[_Run]


class _Workflow(Wire):
    state: str


class _Artifact(Wire):
    id: int
    name: str
    size_in_bytes: int
    expired: bool = False


class _Artifacts(Wire):
    artifacts: list[_Artifact]


class _Dispatched(Wire):
    workflow_run_id: str
    html_url: str | None = None


class ActionsLane(Adapter):
    # GitHub allows 65,535 for all inputs together, and does not say how it counts. They fit even as they are sent.
    capabilities = Capabilities(
        cancel=True,
        cost_unit="USD",
        model=True,
        lists_per_repository=True,
        lists_in_full=True,
        session_per_round=True,
        publishes_work=True,
        screenshots="ids",
        max_prompt_characters=64_000,
        max_prompt_bytes=64_000,
    )

    def _workflow(self, repository: Repository) -> str:
        return f"/repos/{repository.name}/actions/workflows/{self.policy.workflow}"

    def _run(self, repository: Repository, run_id: str) -> str:
        return f"/repos/{repository.name}/actions/runs/{segment(run_id)}"

    def _not_connected(self, repository: Repository, said: str | None = None) -> NotConnected:
        return NotConnected(
            f"Lane {self.policy.name} cannot run .github/workflows/{self.policy.workflow} in {repository.name}. Put an "
            "agent workflow there on the default branch (`agent-dispatch init` writes one), enable it, and give "
            "the token write access to Actions.",
            said,
        )

    def _failure(self, repository: Repository, reply: Reply) -> LaneError:
        said = str(reply.error_body().get("message", ""))
        if is_rate_limited(reply):
            return Backpressure("GitHub's rate limit is reached.", said)
        blames_workflow = reply.status == 422 and any(fault in said.lower() for fault in _WORKFLOW_FAULTS)
        if blames_workflow or reply.status in (403, 404):
            return self._not_connected(repository, said)
        return by_status(reply, self.key_env, said)

    def _checked(self, repository: Repository, reply: Reply) -> Reply:
        if not reply.ok:
            raise self._failure(repository, reply)
        return reply

    def check(self, repository: Repository) -> None:
        reply = self.connections.github.get(repository, self._workflow(repository))
        if parse(_Workflow, self._checked(repository, reply)).state != "active":
            raise self._not_connected(repository)

    def page(self, repository: Repository, cursor: str | None) -> SessionPage:
        # Unfiltered, because filtered lists come from a search index that has been stale for days.
        params = None if cursor else {"per_page": 100}
        reply = self.connections.github.get(repository, cursor or f"{self._workflow(repository)}/runs", params)
        runs = parse_listing(_Runs, self._checked(repository, reply), "workflow_runs", mentions_marker).workflow_runs
        return SessionPage([run.to_session() for run in runs], reply.next_url, reply.at)

    def get(self, repository: Repository, session_id: str) -> Session | None:
        reply = self.connections.github.get(repository, self._run(repository, session_id))
        if reply.status == 404:
            return None
        run = parse(_Run, self._checked(repository, reply))
        if (run.status, run.conclusion) != ("completed", "cancelled"):
            return run.to_session()
        github, ending = self.connections.github, (run.id, run.run_attempt)
        if ending not in github.stopped_runs:
            lasted = (run.updated_at or run.created_at) - (run.run_started_at or run.created_at)
            github.stopped_runs[ending] = was_stopped(github, repository, segment(run.id), lasted)
        if github.stopped_runs[ending]:
            return replace(run.to_session(), cancelled=True)
        return replace(run.to_session(), note="GitHub stopped the workflow run, as it does at a job's time limit.")

    def _artifact(self, repository: Repository, run_id: str, name: str) -> _Artifact | None:
        reply = self.connections.github.get(repository, f"{self._run(repository, run_id)}/artifacts", {"name": name})
        listed = [] if reply.status in _GONE else parse(_Artifacts, self._checked(repository, reply)).artifacts
        return max((each for each in listed if each.name == name), key=lambda each: each.id, default=None)

    def has_kept_work(self, repository: Repository, session_id: str) -> bool:
        patch = self._artifact(repository, session_id, _PATCH)
        return patch is not None and not patch.expired

    def publish_again(self, repository: Repository, session_id: str) -> None:
        if (patch := self._artifact(repository, session_id, _PATCH)) and patch.expired:
            raise CannotPublish("The run's patch has expired.")
        self.prepare(repository)
        reply = self._post(repository, f"{self._run(repository, session_id)}/rerun-failed-jobs")
        if reply.status in (403, 409, 422, *_GONE) and not is_rate_limited(reply):
            raise CannotPublish("GitHub does not run it again.")
        self._checked(repository, reply)

    def caution(self, repository: Repository) -> str | None:
        file = self.policy.workflow or ""
        blob = read_blob(self.connections.github, repository, f".github/workflows/{file}", patient=False)
        danger = older_workflow.danger(blob.content.decode(errors="replace"), file) if blob else None
        return " ".join(danger) if danger else None

    def result(self, repository: Repository, session: Session) -> AgentResult:
        github, newest = self.connections.github, self._artifact(repository, session.id, agent_result.NAME)
        if newest is None or newest.expired or newest.size_in_bytes > agent_result.MAX_BYTES:
            return AgentResult()
        path = f"/repos/{repository.name}/actions/artifacts/{newest.id}/zip"
        try:
            reply = github.download(repository, path, agent_result.MAX_BYTES)
        except TooLarge:
            return AgentResult()
        return (
            AgentResult() if reply.status in _GONE else agent_result.unpack(checked(reply, "fetching a result").content)
        )

    def prepare(self, repository: Repository) -> None:
        """A new installation token can be refused for some seconds, and create gets no second try."""
        github = self.connections.github
        if github.token_is_new(repository, "run_workflows"):
            self._checked(repository, github.get(repository, self._workflow(repository), use="run_workflows"))

    def _post(self, repository: Repository, path: str, body: object = None) -> Reply:
        github = self.connections.github
        headers = github.headers(repository, "run_workflows")
        reply = github.rest.send("POST", path, headers, body=body, timeout_seconds=CREATE_TIMEOUT_SECONDS)
        if reply.status == 307 and "location" in reply.headers:  # Renamed: nothing was done at the old address.
            reply = github.rest.send("POST", reply.headers["location"], headers, body=body)
        if reply.status == 401:
            github.auth.forget(repository)
        return reply

    def _optional(self, model: str | None, target: Target | None) -> dict[str, str]:
        inputs = self.policy.optional_inputs(model)
        if target:
            inputs["head_sha"] = target.head
            if target.merge_base:
                inputs["merge_base"] = target.base
        return inputs

    def create(self, work: Work) -> Session:
        return self._dispatch(work, None, None)

    def send_round(self, round_: RoundWork) -> Session:
        return self._dispatch(round_.work, round_.name, round_.target, round_.resume_from)

    def _dispatch(
        self, work: Work, round_name: str | None, target: Target | None, resume_run: str | None = None
    ) -> Session:
        marker, repository = work.marker, work.repository
        title = f"{marker} {round_name}" if round_name else str(marker)
        inputs = {
            "marker": title,
            "issue_number": str(marker.number),
            "branch": target.branch if target else marker.branch,
            "prompt": work.prompt,
        }
        optional = self._optional(work.model, target)
        if work.screenshots:
            optional["screenshots"] = " ".join(f"{each.comment_id or 'issue'}:{each.id}" for each in work.screenshots)
        if resume_run:
            optional["resume_run"] = resume_run
        details = {"return_run_details": True} if self._names_runs else {}
        body = {"ref": repository.default_branch, "inputs": inputs | optional, **details}
        reply = self._post(repository, f"{self._workflow(repository)}/dispatches", body)
        said = str(reply.error_body().get("message", "")) if reply.status == 422 else ""
        lacking = tuple(re.findall(r"\w+", said.lower().partition("unexpected inputs provided")[2]))
        if lacking == ("screenshots",) and work.screenshots:
            raise NoScreenshots(f"{self.policy.workflow} is too old for screenshots; `agent-dispatch init` updates it")
        lacking = tuple(name for name in lacking if name != "screenshots")
        if lacking and optional.keys() >= set(lacking):
            raise Outdated(
                f".github/workflows/{self.policy.workflow} in {repository.name} lacks the input "
                f"{' and '.join(f'`{name}`' for name in lacking)}, which lane {self.policy.name} needs. "
                "Run `agent-dispatch init` in a clone to update it, and push.",
                said,
            )
        if reply.status == 204:
            return self._dispatched(work, round_name)
        run = parse(_Dispatched, self._checked(repository, reply))
        return Session(
            run.workflow_run_id,
            SessionState.QUEUED,
            alive=True,
            url=run.html_url,
            marker=marker,
            title=title,
            round=round_name,
        )

    @property
    def _names_runs(self) -> bool:
        github = self.connections.github
        if github.server_version is None:  # A proxy may hide it.
            return not github.rest.base_url.endswith("/api/v3")
        return github.server_version >= _NAMES_RUNS_FROM

    def _dispatched(self, work: Work, round_name: str | None) -> Session:
        """The run exists. Whatever a read says now, this must not pass for a refusal."""
        with suppress(DispatchError):
            for seconds in _LOOK_AFTER_SECONDS:
                self.connections.clock.sleep(seconds)
                for session in self.page(work.repository, None).sessions:
                    if (session.marker, session.round) == (work.marker, round_name):
                        return session
        raise Broken("GitHub accepted the run, and does not list it yet.")

    def cancel(self, repository: Repository, session_id: str) -> None:
        self.prepare(repository)
        reply = self._post(repository, f"{self._run(repository, session_id)}/cancel")
        if reply.status not in (404, 409):
            self._checked(repository, reply)
