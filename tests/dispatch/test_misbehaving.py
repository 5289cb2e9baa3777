"""A failure backs off, stops only what it belongs to, and is listed with its fix."""

from datetime import timedelta
from types import SimpleNamespace

import pytest

from agent_dispatch.base.settings import Settings
from agent_dispatch.bootstrap.runtime import connect, open_runtime
from agent_dispatch.queue.local import LocalQueue
from agent_dispatch.queue.port import task_for
from agent_dispatch.queue.request import Request
from agent_dispatch.sandbox import Fault
from tests.lanes.catalogue import LANES
from tests.support import jules
from tests.support.world import ACTIONS_LANE, reasons

BOTH = {"acme/app": {}, "acme/docs": {}}


def problems(world):
    listed = world.cli("status", "--json").json["problems"]
    assert all(problem["next"] for problem in listed)
    return {(problem["subject"], problem["reason"]) for problem in listed}


def polling(world, **keys):
    del world.env["GITHUB_WEBHOOK_SECRET"]
    world.configure(base="dispatch", **keys)


def an_hour(world):
    world.forget_calls()
    world.serve(minutes=60, step_seconds=30)


def test_an_issue_that_refuses_a_label_gets_a_reason_and_the_others_start(world):
    polling(world)
    full = world.approved(labels=[f"label {n}" for n in range(99)])
    others = [world.approved(), world.approved()]
    world.sweep()
    assert world.starts == [issue.number for issue in others] and world.state(full) == ("waiting", "call_failing")
    assert "more than 100 labels" in world.status_comment(full) and problems(world) == {("acme/app#1", "call_failing")}
    an_hour(world)
    assert len(world.calls("github", "POST", "/issues/1/labels")) <= 2
    full.unlabel("label 0")
    world.serve(minutes=2, step_seconds=30)
    assert len(world.sessions(full)) == 1 and problems(world) == set()


def test_a_locked_issues_comment_backs_off_and_says_so_and_its_retry_works(world):
    polling(world)
    issue, session = world.started()
    issue.locked = True
    session.fail()
    an_hour(world)
    assert len(world.calls("github", "PATCH")) <= 4 and problems(world) == {("acme/app#1", "call_failing")}
    assert "locked" in world.cli("explain", "acme/app#1").out
    issue.unlabel("agent:needs-attention")
    world.serve(minutes=2, step_seconds=30)
    assert world.starts == [issue.number] * 2
    issue.locked = False
    world.sessions(issue)[1].deliver()
    world.reconcile()
    assert "In review" in world.status_comment(issue) and problems(world) == set()


def test_an_issue_that_cannot_be_read_backs_off_and_stops_no_other(world):
    polling(world)
    unreadable, other = world.approved(), world.approved()

    @world.sandbox.around
    def break_one(call):
        if call.path == "/graphql" and call.json["variables"].get("number") == unreadable.number:
            call.fault = Fault(200, {"errors": [{"type": "INTERNAL", "message": "Something went wrong"}]})
        yield

    an_hour(world)
    assert world.starts == [other.number] and problems(world) == {("acme/app#1", "call_failing")}
    assert sum(call.fault is not None for call in world.calls()) <= 10
    world.sandbox.hooks.clear()
    world.serve(minutes=16, step_seconds=30)
    assert len(world.sessions(unreadable)) == 1 and problems(world) == set()


def test_an_archived_repository_is_one_problem_and_few_calls(world):
    polling(world)
    issues = [world.approved() for _ in range(5)]
    world.repo.archived = True
    an_hour(world)
    assert ("acme/app", "repository_unavailable") in problems(world)
    assert len(world.calls("github", "POST", "/issues/1/labels")) <= 8 and not world.calls(
        "github", "POST", "/issues/3/"
    )
    world.repo.archived = False
    world.serve(minutes=17, step_seconds=30)
    assert len(world.sessions(issues[0])) == 1 and problems(world) == set()


@pytest.mark.parametrize("may_read_contents", [True, False])
def test_the_next_start_uses_the_new_default_branch(world, may_read_contents):
    world.configure(base="dispatch")
    world.repo.private = True
    if not may_read_contents:
        rights = {"metadata": "read", "issues": "write", "pull_requests": "read", "actions": "write"}
        world.env["GITHUB_TOKEN"] = world.github.add_token("dispatcher", permissions=rights).value
        world.restart()
    world.started()
    world.repo.default_branch, world.repo.branches = "trunk", {"trunk"}
    _, session = world.started()
    assert session.run.branch == "trunk" and "against trunk" in session.text


@pytest.mark.parametrize("fate", ["dropped", "deleted"])
def test_an_unconfirmed_start_in_a_lost_repository_frees_its_slot_within_the_hour(world, fate):
    other = world.add_repository("acme/docs")
    polling(world, lanes=[LANES["jules"] | {"max_concurrent_tasks": 1}], repositories=BOTH)
    world.approved()
    world.sandbox.fail(*world.jules.create_call, status=502)
    world.sweep()
    waiting = world.approved(repo=other)
    if fate == "dropped":
        world.configure(repositories={"acme/docs": {}})
    else:
        del world.github.repositories[world.repo.id], world.github.names["acme/app"]
    an_hour(world)
    assert len(world.sessions(waiting)) == 1


def test_a_repository_that_answers_403_frees_its_slots_within_the_hour_and_is_listed(world):
    other = world.add_repository("acme/docs")
    polling(world, repositories=BOTH)
    for _ in range(3):
        world.started()
    waiting = world.approved(repo=other)
    world.sandbox.fail("github", "*", "/repos/acme/app", status=403, times=None)
    an_hour(world)
    assert len(world.sessions(waiting)) == 1 and ("acme/app", "repository_unavailable") in problems(world)
    assert len(world.calls("github", "GET", "/repos/acme/app/issues")) <= 10
    world.sandbox.heal()
    world.serve(minutes=16, step_seconds=30)
    assert problems(world) == set() and world.cli("status", "--json").json["lanes"][0]["sessions"]["used"] == 4


@pytest.mark.parametrize("left", [{"acme/docs": {}}, {}])
def test_a_dropped_repositorys_attempts_say_that_it_is_no_longer_served(world, left):
    world.add_repository("acme/docs")
    world.started()
    world.configure(repositories=left)
    if not left:  # The policy at hand may not be the one in use, so only a run can tell.
        world.serve()
    assert "no longer served" in world.cli("status").out and problems(world) == {("acme/app", "not_served")}
    assert "running" not in world.cli("status").out
    world.configure(repositories=BOTH)
    world.sweep()
    assert problems(world) == set()


def test_a_prompt_is_measured_in_bytes_too(world):
    world.configure(base="dispatch")
    issue = world.approved("Fix typo", "あ" * 47_000)
    world.sweep()
    assert world.state(issue) == ("needs_attention", "prompt_too_long") and " bytes " in world.status_comment(issue)


def test_two_lanes_on_one_workflow_count_their_own_starts(world):
    lanes = [
        ACTIONS_LANE | {"name": n, "max_daily_tasks": 2, "max_concurrent_tasks": 9, "models": {"T1": n}} for n in "ab"
    ]
    world.configure(base="dispatch", lanes=lanes, max_in_flight=9, max_dispatch_per_sweep=9)
    for _ in range(5):
        world.approved()
    assert "daily_limit" in reasons(world.sweep())
    assert [session.model for session in world.sandbox.sessions] == ["a", "a", "b", "b"]
    assert [lane["starts"]["used"] for lane in world.cli("status", "--json").json["lanes"]] == [2, 2]


@jules.on_its_lane
def test_a_lane_that_cannot_be_reached_says_so(world):
    world.approved()
    world.sandbox.fail(*world.jules.create_call, refuse=True)
    world.sweep()
    assert "Lane jules cannot be reached" in world.cli("explain", "acme/app#1").out


def test_resting_issues_are_read_only_by_a_bounded_daily_pass_that_comes_round_to_all(world, monkeypatch):
    monkeypatch.setattr("agent_dispatch.reconcile._RESTING_A_DAY", 2)
    polling(world, lanes=[LANES["jules"]])
    pairs = [world.started() for _ in range(3)]
    for _, session in pairs:
        session.fail()
    world.serve(minutes=2, step_seconds=30)
    for _, session in pairs:
        session.work()
    an_hour(world)
    assert {call.path for call in world.calls()} == {"/repos/acme/app/issues"}
    for followed in (2, 3):
        world.wait(days=1)
        for _, session in pairs:
            session.work()
        world.serve(minutes=1, step_seconds=30)
        assert sum(world.state(issue)[0] == "running" for issue, _ in pairs) == followed


def test_polls_and_queued_tasks_keep_their_pace_when_the_machines_time_is_set_back(world):
    polling(world)
    setting = SimpleNamespace(back=timedelta())
    clock = SimpleNamespace(
        now=lambda: world.clock.now() - setting.back, monotonic=world.clock.monotonic, sleep=world.clock.sleep
    )
    world.runtime = open_runtime(connect(Settings(world.env), world.client, clock), (), queue := LocalQueue(clock))
    world.serve(minutes=1)
    queue.add(
        task := task_for("sweep", Request(issue_number=None, fill_capacity=True, bootstrap_labels=False), clock.now())
    )
    setting.back = timedelta(hours=2)
    issue = world.approved()
    world.serve(minutes=2)
    assert (world.starts, queue.take()) == ([issue.number], task)
