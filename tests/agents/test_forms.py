"""The central workflow with its caller, a user's own, the runs' isolation, and failures outside the agent."""

import json
from pathlib import Path

from agent_dispatch.workflows import render
from tests.agents.model import say, shell

EDIT = shell("echo two > app.txt")


def test_a_caller_runs_the_central_workflow_on_its_own_repository(project, world, tmp_path):
    caller = world.cli("template", "claude", "--caller", "acme/ci").out
    project = project("claude", workflow=caller.replace('install: ""', "install: echo v2 > deps.lock"))
    project.variables = ["AGENT_RUNNER=ours"]
    project.serve_central(tmp_path / "central")

    finished = project.solve(shell("cp deps.lock app.txt"), say("Copied the version."))
    assert project.state == ("in_review", "in_review") and "Copied the version." in project.comment
    assert project.changes(project.pulls[0]["head"]) == ["M app.txt"] and project.published("app.txt") == "v2"
    assert "'pakage'" in json.dumps(finished.requests[0]["messages"][0])


def test_a_workflow_of_the_users_own_is_followed_and_shows_no_proof(project):
    project = project("claude", workflow=(Path(__file__).parent / "own-workflow.yml").read_text())
    assert project.solve().ok
    assert project.state == ("in_review", "in_review") and project.published("app.txt") == "two"
    assert "no proof" in project.comment.lower() and "agent-dispatch init" not in project.world.cli("status").out


def test_a_run_has_only_loopback_and_nothing_of_this_machines_environment(project, monkeypatch):
    monkeypatch.setenv("THIS_MACHINES_LOGIN", "present")
    project = project("claude")
    look = "tail -n +3 /proc/net/dev | cut -d: -f1; echo ${THIS_MACHINES_LOGIN:-absent}"
    project.solve(shell(f"({look}) > seen.txt"), say("Done."))
    assert project.published("seen.txt").split() == ["lo", "absent"]


def test_a_refused_pull_request_is_explained_with_the_cost(project):
    project = project("claude")
    project.github(actions_may_open=False)
    assert not project.solve(EDIT, say("Done.")).ok
    assert project.state == ("needs_attention", "not_published")
    assert (
        "Allow GitHub Actions to create" in project.comment and f"${project.result['cost_usd']:.2f}" in project.comment
    )


def test_a_failed_install_step_is_explained_and_the_model_is_not_called(project):
    project = project("claude", workflow=render("claude", "- run: exit 1\n"))
    finished = project.solve(EDIT)
    assert not finished.ok and finished.requests == []
    assert project.state == ("needs_attention", "session_failed") and "An install step failed" in project.comment
