"""The toolbox on the lanes that are not Jules."""

import json
from datetime import timedelta

import pytest

from agent_dispatch.github.auth import Repository
from agent_dispatch.lanes.registry import open_lane
from tests.support.world import ACTIONS_LANE
from tests.toolbox.support import later, run, seconds_of

LANES = ["actions", "copilot", "cursor", "devin"]


@pytest.fixture
def world(world):
    others = [{"name": name, "provider": name} for name in ("copilot", "cursor")]
    devin = {"name": "helper", "provider": "devin", "organization": world.sandbox.devin.organization}
    world.env = world.full_env
    world.configure(lanes=[ACTIONS_LANE, *others, devin])
    world.an_issue = world.issue("A large redesign", "", author="stranger")
    return world


def on(lane):
    return ["--lane", lane, "--repo", "acme/app"]


def create(world, lane, *more, code=0):
    issue = ["--issue", world.an_issue.number] if lane == "actions" else []
    return run(world, "create", "Fix the login page", *on(lane), *issue, *more, code=code)


def test_with_no_lane_named_it_is_the_policys_first_unless_the_jules_key_is_set(world):
    arguments = ("create", "Fix the login page", "--repo", "acme/app")
    assert run(world, *arguments)["lane"] == "jules"
    del world.env["JULES_API_KEY"]
    assert run(world, *arguments, "--issue", world.an_issue.number)["lane"] == "claude"


@pytest.mark.parametrize("lane", LANES)
def test_create_list_show_wait_and_export(world, lane, tmp_path):
    created = create(world, lane)
    (session,) = world.sandbox.sessions
    assert (created["id"], session.provider, session.repository) == (session.id, lane, "acme/app")
    assert "Fix the login page\n\nStart from the branch main, and open a pull request against it." in session.text
    session.work()
    assert run(world, "show", created["url"], *on(lane))["state"] == "IN_PROGRESS"
    assert [row["id"] for row in run(world, "list", *on(lane))["sessions"]] == [session.id]
    later(world, 30, session.deliver)
    assert run(world, "watch", session.id, *on(lane))["ended"] == "completed"
    waited = run(world, "wait", session.id, *on(lane))
    links = [] if lane == "actions" else [session.pull_requests[0].url]  # A run does not name its pull request.
    assert (waited["waited_seconds"], waited["session"]["pull_request_urls"]) == (0, links)
    assert run(world, "export", tmp_path / "out", *on(lane))["saved"] == 1
    assert json.loads((tmp_path / "out" / session.id / "session.json").read_bytes())["state"] == "COMPLETED"


@pytest.mark.parametrize("lane", LANES)
def test_a_lost_reply_is_settled_by_looking(world, lane):
    agent = world.sandbox.agents[lane]
    create(world, lane)
    agent.listing_lag = timedelta(seconds=4)
    world.sandbox.fail(*agent.create_call, drop=True, after_effect=True)
    world.sandbox.after(*agent.create_call, lambda: agent.add_session(repo=world.repo))
    created = create(world, lane)
    assert (created["id"], created["recovered"], len(world.writes)) == (world.sandbox.sessions[1].id, True, 2)


@pytest.mark.parametrize("lane", LANES)
def test_no_adapter_reads_an_issues_marker_in_a_toolbox_session(world, lane):
    copied = "[agent-dispatch acme/app#1 0123456789] Fix it"
    issue = ["--issue", 1] if lane == "actions" else []
    created = run(world, "create", copied, "--title", copied, *on(lane), *issue)
    world.wait(minutes=1)
    (policy,) = [each for each in world.runtime.policies.dispatch.lanes if each.provider == lane]
    adapter, repository = open_lane(policy, world.runtime.connections), Repository("acme/app")
    seen = [adapter.get(repository, created["id"]), *adapter.page(repository, None).sessions]
    assert [session.marker for session in seen] == [None, None]


def test_a_workflow_gets_inputs_that_the_templates_accept(world):
    marker = create(world, "actions")["marker"]
    inputs = world.sandbox.sessions[0].run.inputs
    assert (inputs["marker"], inputs["issue_number"]) == (marker, "1")
    assert inputs["branch"] == f"agent-dispatch/1-{marker[-11:-1]}"


@pytest.mark.parametrize("lane", ["cursor", "devin"])
def test_a_question_is_shown_and_answered(world, lane):
    session_id = create(world, lane)["id"]
    (session,) = world.sandbox.sessions
    session.ask("Which?") if lane == "devin" else session.finish(result="Which?")
    assert run(world, "show", session_id, "--lane", lane)["last_message"] == "Which?"
    assert run(world, "message", session_id, "Both", "--lane", lane)["outcome"] == "confirmed"
    assert session.messages == ["Both"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["sources"], "list its repositories"),
        (["sessions", "activities", "1"], "show an activity log"),
        (["sessions", "patch", "1"], "hand over a patch"),
        (["sessions", "approve", "1"], "approve a plan"),
        (["sessions", "message", "1", "Hello"], "take a message"),
        (["sessions", "archive", "1"], "archive or unarchive a session"),
        (["sessions", "delete", "1"], "delete a session"),
        (["sessions", "list", "--archived"], "tell archived sessions from the others"),
        (["sessions", "create", "Fix it", "--plan-approval"], "wait for a plan's approval"),
        (["sessions", "create", "Fix it", "--no-auto-pr"], "work without opening a pull request"),
    ],
)
def test_what_a_lane_cannot_do_is_said_before_any_request(world, arguments, words):
    world.env["GITHUB_REPOSITORY"] = "acme/app"
    result = world.cli(*arguments, "--lane", "Claude")
    assert result.err.startswith(f"Error: Lane claude (GitHub Actions) cannot {words}.")
    assert (result.code, world.calls()) == (1, [])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [(["list", "--lane", "actions"], "needs a repository"), (["create", "Fix it", *on("actions")], "Name the issue")],
)
def test_what_a_lane_needs_is_asked_for(world, arguments, words):
    result = world.cli("sessions", *arguments)
    assert (result.code, words in result.err, world.calls()) == (2, True, [])


def test_a_runs_address_names_its_repository(world):
    created = create(world, "actions")
    assert run(world, "show", created["url"], "--lane", "actions")["repository"] == "acme/app"


def test_a_provider_needs_only_its_key_unless_its_lanes_need_more(world):
    del world.env["AGENT_DISPATCH_POLICY"], world.env["GITHUB_TOKEN"]
    assert "Name the branch to start from" in world.cli("sessions", "create", "Fix it", *on("cursor")).err
    assert create(world, "cursor", "--branch", "main")["lane"] == "cursor"
    result = world.cli("sessions", "list", "--lane", "devin")
    assert (result.code, 'needs "organization", so it must be in the policy' in result.err) == (2, True)


def test_a_lane_of_the_policy_uses_its_own_key_and_plan_approval(world):
    world.configure(lanes=[{"name": "work", "provider": "jules", "api_key_env": "WORK", "require_plan_approval": True}])
    world.env["WORK"] = world.env.pop("JULES_API_KEY")
    assert run(world, "create", "Fix it")["lane"] == "work"
    run(world, "create", "Fix it", "--lane", "work", "--no-plan-approval")
    assert [session.given["requirePlanApproval"] for session in world.sandbox.sessions] == [True, False]


@pytest.mark.parametrize(("lane", "service"), [("actions", "github"), ("cursor", "cursor")])
def test_reads_are_retried_at_the_toolboxs_pace(world, lane, service):
    world.sandbox.fail(service, "GET", "", status=503, times=3)
    run(world, "list", *on(lane))
    assert seconds_of(world.calls()) == [0, 1, 3, 7]
