"""REST: workflows, dispatches, runs, their jobs and artifacts."""

import operator
import re
from collections import defaultdict
from collections.abc import Callable
from datetime import datetime, timedelta

from agent_dispatch.sandbox.github import render
from agent_dispatch.sandbox.github.errors import error, invalid, not_found
from agent_dispatch.sandbox.github.rest import RestCall, body_of, endpoint
from agent_dispatch.sandbox.github.runs import UNFINISHED, Annotation, Artifact, Job, Run, Workflow
from agent_dispatch.sandbox.wire import HttpReply, Json, encode, parse_time, reply

_COMPARISONS = {">=": operator.ge, ">": operator.gt, "<=": operator.le, "<": operator.lt, "": operator.eq}
_FILTERS = ("status", "created", "event", "branch", "actor", "head_sha")


def _workflow(call: RestCall, name: str) -> Workflow:
    for flow in call.repo.workflows.values():
        if name in (flow.file, str(flow.id)):
            return flow
    raise not_found()


def _run(call: RestCall, id: str) -> Run:
    if int(id) not in call.repo.runs_by_id:
        raise not_found()
    return call.repo.runs_by_id[int(id)]


@endpoint("GET", "/actions/workflows", "actions")
def list_workflows(call: RestCall) -> HttpReply:
    flows, headers = call.page(list(call.repo.workflows.values()))
    listed = [render.workflow(call.repo, flow) for flow in flows]
    return reply({"total_count": len(call.repo.workflows), "workflows": listed}, headers=headers)


@endpoint("GET", "/actions/workflows/{workflow}", "actions")
def get_workflow(call: RestCall, name: str) -> HttpReply:
    return reply(render.workflow(call.repo, _workflow(call, name)))


def _inputs(flow: Workflow, body: Json) -> dict[str, str]:
    given = body.get("inputs", {})
    if flow.inputs is None:
        raise error(422, "Workflow does not have 'workflow_dispatch' trigger")
    if flow.state != "active":
        raise error(422, "Cannot trigger a 'workflow_dispatch' on a disabled workflow")
    if not isinstance(given, dict):
        raise error(422, "Invalid request.\n\nFor 'properties/inputs', the value is not an object.")
    if len(given) > 25:
        raise error(422, f"Invalid request.\n\nNo more than 25 properties are allowed; {len(given)} were supplied.")
    if unexpected := [name for name in given if name not in flow.inputs]:
        raise error(422, f"Unexpected inputs provided: {encode(unexpected)}")
    for name in flow.required:
        if given.get(name) in (None, ""):
            raise error(422, f"Required input '{name}' not provided")
    for name, value in given.items():
        if not isinstance(value, str):
            raise error(422, f"Invalid value for input '{name}'")
    if sum(len(name) + len(value) for name, value in given.items()) > 65_535:
        raise error(422, "inputs are too large.")
    return given


@endpoint("POST", "/actions/workflows/{workflow}/dispatches", "actions", "write")
def dispatch(call: RestCall, name: str) -> HttpReply:
    repo, flow, body = call.repo, _workflow(call, name), body_of(call.request)
    if not isinstance(body.get("ref"), str):
        raise error(422, 'Invalid request.\n\n"ref" wasn\'t supplied.')
    if "return_run_details" in body and call.github.is_older_than(3, 21):
        raise error(400, 'Invalid request.\n\n"return_run_details" is not a permitted key.')  # the words are a guess
    branch = body["ref"].removeprefix("refs/heads/")
    if branch not in repo.branches:
        raise error(422, f"No ref found for: {body['ref']}")
    inputs = _inputs(flow, body)
    title = flow.run_name.format_map(defaultdict(str, inputs)).strip()
    run = repo.add_run(workflow=flow.file, event="workflow_dispatch", title=title, branch=branch, by=call.login)
    run.inputs = inputs
    for listener in call.github.on_dispatch:
        listener(run)
    if call.api == render.OLD_API and not body.get("return_run_details"):
        return HttpReply(204)
    below = f"/actions/runs/{run.id}"
    return reply({"workflow_run_id": run.id, "run_url": render.api_url(repo) + below, "html_url": repo.url + below})


def _created_test(text: str) -> Callable[[datetime], bool]:
    """Search syntax: `>=T`, `<T`, `T` or `A..B`, where a bare date means the whole day."""
    if ".." in text:
        ends = [
            _created_test(sign + end) for sign, end in zip((">=", "<="), text.split(".."), strict=False) if end != "*"
        ]
        return lambda time: all(test(time) for test in ends)
    sign, value = re.findall(r"([<>]=?|)(.*)", text)[0]
    compare, bound = _COMPARISONS[sign], parse_time(value)
    if bound is None:
        raise invalid("WorkflowRun", "created")
    if "T" in value:
        return lambda time: compare(time, bound)
    return lambda time: compare(time.date(), bound.date())


def _search(call: RestCall, runs: list[Run], flow: Workflow | None) -> list[Run]:
    status, created, event, branch, actor, sha = map(call.query.get, _FILTERS)
    if status in UNFINISHED:
        runs = sorted(call.repo.unfinished_runs.values(), key=lambda run: (run.created_at, run.id))
    in_time = _created_test(created) if created else None
    indexed = call.repo.world.clock.now() - call.github.run_search_lag
    return [
        run
        for run in runs
        if flow in (None, run.workflow)
        and run.created_at <= indexed
        and (not status or status in (run.status, run.conclusion))
        and (not in_time or in_time(run.created_at))
        and event in (None, run.event)
        and branch in (None, run.branch)
        and sha in (None, run.sha)
        and actor in (None, run.actor.login)
    ]


@endpoint("GET", "/actions/runs", "actions")
@endpoint("GET", "/actions/workflows/{workflow}/runs", "actions")
def list_runs(call: RestCall, name: str | None = None) -> HttpReply:
    flow = _workflow(call, name) if name else None
    runs, filtered = (flow or call.repo).runs, any(key in call.query for key in _FILTERS)
    if filtered:
        runs = _search(call, runs, flow)
    if lag := call.github.dispatched_run_lag:
        seen = call.repo.world.clock.now() - lag
        runs = [run for run in runs if run.event != "workflow_dispatch" or run.created_at <= seen]
    page, headers = call.page(runs[-1000:] if filtered else runs, backwards=True)
    total, listed = min(len(runs), 2500) if filtered else len(runs), ",".join(map(render.run_text, page))
    return HttpReply(200, f'{{"total_count":{total},"workflow_runs":[{listed}]}}'.encode(), headers)


@endpoint("GET", "/actions/runs/{id}", "actions")
def get_run(call: RestCall, id: str) -> HttpReply:
    return HttpReply(200, render.run_text(_run(call, id)).encode())


@endpoint("GET", "/actions/runs/{id}/jobs", "actions")
def list_jobs(call: RestCall, id: str) -> HttpReply:
    """Those of the latest attempt."""
    run = _run(call, id)
    page, headers = call.page(run.jobs)
    return reply({"total_count": len(run.jobs), "jobs": [_job(call, run, job) for job in page]}, headers=headers)


def _job(call: RestCall, run: Run, job: Job) -> Json:
    """One that no runner has taken has no steps, and a `started_at` all the same."""
    api, taken = render.api_url(call.repo), job.started_at is not None
    progress = {
        "status": job.status,
        "conclusion": job.conclusion,
        "started_at": render.time(job.started_at or job.created_at),
        "completed_at": job.completed_at and render.time(job.completed_at),
    }
    return progress | {
        "id": job.id,
        "node_id": f"CR_kw{job.id}",
        "name": job.name,
        "run_id": run.id,
        "run_attempt": run.attempt,
        "run_url": f"{api}/actions/runs/{run.id}",
        "url": f"{api}/actions/jobs/{job.id}",
        "html_url": f"{call.repo.url}/actions/runs/{run.id}/job/{job.id}",
        "check_run_url": f"{api}/check-runs/{job.id}",
        "workflow_name": run.workflow.name,
        "head_branch": run.branch,
        "head_sha": run.sha or render.SHA,
        "created_at": render.time(job.created_at),
        "steps": [progress | {"name": job.name, "number": 1}] if taken else [],
        "labels": ["ubuntu-latest"],
        "runner_id": 1 if taken else None,
        "runner_name": "GitHub Actions 1" if taken else None,
        "runner_group_id": 0 if taken else None,
        "runner_group_name": "GitHub Actions" if taken else None,
    }


@endpoint("GET", "/check-runs/{id}/annotations", "checks")
def list_annotations(call: RestCall, id: str) -> HttpReply:
    jobs = (job for run in reversed(call.repo.runs) for job in run.jobs if job.id == int(id))
    job = call.repo.checks.get(int(id)) or next(jobs, None)
    if job is None:
        raise not_found()
    page, headers = call.page(job.annotations)
    shared = {
        "blob_href": f"{call.repo.url}/blob/{render.SHA}/.github",
        "annotation_level": "failure",
        "title": "",
        "raw_details": "",
        **dict.fromkeys(("start_column", "end_column")),
    }
    listed = [
        shared | {"path": path, "start_line": line, "end_line": line, "message": message}
        for path, line, message in map(Annotation.of, page)
    ]
    return reply(listed, headers=headers)


@endpoint("GET", "/actions/runs/{id}/artifacts", "actions")
def list_artifacts(call: RestCall, id: str) -> HttpReply:
    named = [each for each in _run(call, id).artifacts if call.query.get("name") in (None, each.name)]
    page, headers = call.page(named)
    return reply({"total_count": len(named), "artifacts": [_artifact(call, each) for each in page]}, headers=headers)


def _artifact(call: RestCall, artifact: Artifact) -> Json:
    url = f"{render.api_url(call.repo)}/actions/artifacts/{artifact.id}"
    return {
        "id": artifact.id,
        "node_id": f"A_kw{artifact.id}",
        "name": artifact.name,
        "size_in_bytes": len(artifact.content),
        "url": url,
        "archive_download_url": f"{url}/zip",
        "expired": artifact.expired,
        "created_at": render.time(artifact.created_at),
        "updated_at": render.time(artifact.created_at),
        "expires_at": render.time(artifact.created_at + timedelta(days=30)),
    }


@endpoint("GET", "/actions/artifacts/{id}/zip", "actions")
def download_artifact(call: RestCall, id: str) -> HttpReply:
    every = (artifact for run in reversed(call.repo.runs) for artifact in run.artifacts)
    artifact = next((each for each in every if each.id == int(id)), None)
    if artifact is None:
        raise not_found()
    if artifact.expired:
        raise error(410, "Artifact has expired")
    return call.github.storage.redirect(artifact.content)


@endpoint("POST", "/actions/runs/{id}/rerun-failed-jobs", "actions", "write")
def rerun_failed_jobs(call: RestCall, id: str) -> HttpReply:
    """GitHub documents the 30 days. The refusals' words are a guess."""
    run = _run(call, id)
    if run.status != "completed":
        raise error(403, "This workflow is already running")
    if run.conclusion == "success":
        raise error(403, "This workflow run cannot be retried")
    if call.repo.world.clock.now() - run.created_at > timedelta(days=30):
        raise error(403, "Unable to retry this workflow run because it was created over a month ago")
    commit = call.repo.commits.get(run.sha)
    if suite := next((each for each in commit.suites if each.run is run and each.checks), None) if commit else None:
        suite.run_failed_jobs_again()
    else:
        run.start()
    return reply({}, 201)


@endpoint("POST", "/actions/runs/{id}/(cancel|force-cancel)", "actions", "write")
def cancel_run(call: RestCall, id: str, verb: str) -> HttpReply:
    run = _run(call, id)
    if run.status == "completed" or run.ghost:
        raise error(409, f"Cannot cancel a workflow run that is {'not in progress' if run.ghost else 'completed'}.")
    if verb == "force-cancel" or not run.ignores_cancel:
        run.cancel(call.login)
    return reply({}, 202)
