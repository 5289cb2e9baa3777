"""A workflow with few inputs, under a policy that does or does not need more."""

import pytest

from agent_dispatch.sandbox.github.runs import AGENT_INPUTS
from tests.lanes.catalogue import LANES
from tests.support.world import ACTIONS_LANE

FEW_INPUTS = (*AGENT_INPUTS, "model")


def dispatches(world):
    return world.calls("github", "POST", "/dispatches")


@pytest.fixture
def waiting(world):
    world.configure(base="dispatch", lanes=[ACTIONS_LANE | {"max_task_spend": 2.5}])
    world.repo.add_workflow(inputs=FEW_INPUTS)
    issue = world.approved()
    assert world.sweep().needs_look
    return issue


def test_such_a_workflow_is_sent_no_new_input_and_needs_no_result(world):
    world.configure(base="dispatch")
    world.repo.add_workflow(inputs=FEW_INPUTS)
    issue, session = world.started()
    session.deliver()
    session.run.artifacts.clear()
    world.reconcile()
    assert world.state(issue) == ("in_review", "checks_running")


def test_the_limit_is_sent_as_a_plain_decimal(world):
    world.configure(base="dispatch", lanes=[ACTIONS_LANE | {"max_task_spend": 10}])
    assert world.started()[1].run.inputs["max_task_spend"] == "10"


def test_it_names_the_command_and_asks_again_only_as_a_probe(world, waiting):
    world.approved()
    for _ in range(8):
        world.wait(minutes=30)
        world.sweep()
    explained = world.cli("explain", "acme/app#1", "--json").json
    assert (explained["state"], explained["reason"]) == ("waiting", "workflow_outdated")
    assert "`max_task_spend`" in explained["message"] and "`agent-dispatch init`" in world.status_comment(waiting)
    assert len(dispatches(world)) == 5 and set(waiting.labels) == {"agent-ready"}
    status = world.cli("status", "--json").json
    assert status["lanes"][0]["closed"]["reason"] == "workflow_outdated" and status["lanes"][0]["starts"]["used"] == 0
    assert {problem["reason"] for problem in status["problems"]} == {"workflow_outdated"}


def test_the_next_probe_starts_it_once_the_workflow_has_changed(world, waiting):
    world.wait(minutes=6)
    world.repo.add_workflow(inputs=(*FEW_INPUTS, "max_task_spend"))
    world.sweep()
    assert world.sessions(waiting)[0].run.inputs["max_task_spend"] == "2.5"
    assert world.cli("status", "--json").json["problems"] == []


def test_resume_starts_it_once_the_policy_no_longer_needs_the_input(world, waiting):
    world.configure(lanes=[ACTIONS_LANE])
    world.sweep()
    assert world.starts == []
    world.cli("resume")
    world.sweep()
    assert world.starts == [waiting.number]


def test_another_lane_takes_the_issue_at_once(world):
    world.configure(base="dispatch", lanes=[ACTIONS_LANE | {"max_task_spend": 1}, LANES["cursor"]])
    world.repo.add_workflow(inputs=FEW_INPUTS)
    assert world.started()[1].provider == "cursor"
