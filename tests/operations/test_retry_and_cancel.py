"""The operator's `retry` and `cancel`."""

import getpass
from datetime import timedelta

import pytest

from agent_dispatch.core.model.control_records import Lease
from agent_dispatch.store.tables import ISSUES, LEASES
from tests.operations.stories import failed, history, named, on_actions, on_both, providers, second_repository, settle
from tests.support import jules
from tests.support.world import ATTN


def outcomes(result):
    return [(each["repository"], each["issue"], each["outcome"]) for each in result.json["results"]]


@jules.on_its_lane
def test_a_retry_queues_the_issue_and_is_recorded(world_on_each_store):
    world = world_on_each_store
    on_both(world)
    issue, _ = failed(world)
    result = world.cli("retry", named(issue), "--lane", "Claude", "--by", "ada")
    assert (result.code, result.out) == (
        0,
        "acme/app#1: done. The earlier attempt has ended, and the issue may start again. "
        "It is queued: maintainer approved it.\n",
    )
    assert ATTN not in issue.labels and "an operator asked for `retry`" in world.status_comment(issue)
    settle(world, 1)
    assert (providers(world, issue), history(world)) == (["jules", "actions"], [("ada", "retry", "acme/app#1")])


def test_it_takes_the_issues_address_and_records_the_os_user(world):
    issue, _ = failed(world)
    assert world.cli("retry", issue.url).code == 0
    assert history(world) == [(getpass.getuser(), "retry", "acme/app#1")]


@jules.on_its_lane
def test_a_refused_retry_exits_1_and_force_overrules_it(world):
    issue, _ = world.started()
    refused = world.cli("retry", named(issue))
    assert refused.code == 1
    assert "refused. Its session is still alive, and its lane cannot cancel it. `retry --force`" in refused.out
    settle(world, 1)
    assert world.starts == [1]
    forced = world.cli("retry", named(issue), "--force")
    assert forced.code == 0 and "An earlier session may still be running" in forced.out
    settle(world, 1)
    assert world.starts == [1, 1]


def test_a_retry_stays_to_see_a_slow_session_stop(world):
    on_actions(world)
    issue, session = world.started()
    session.run.ignores_cancel, stops_at = True, world.clock.now() + timedelta(seconds=20)

    def stop_in_time():
        if world.clock.now() >= stops_at and session.alive:
            session.run.complete("cancelled")

    world.sandbox.before("github", "GET", "/actions/runs/", stop_in_time, times=None)
    result = world.cli("retry", named(issue), "--json")
    assert (result.code, outcomes(result), session.alive) == (0, [("acme/app", 1, "done")], False)


def test_the_dispatcher_finishes_a_retry_that_the_command_could_not_wait_for(world):
    on_actions(world)
    issue, session = world.started()
    session.run.ignores_cancel = True
    result = world.cli("retry", named(issue))
    assert result.code == 0 and "pending. Its session was told to stop, and has not yet." in result.out
    settle(world, 1)
    assert world.starts == [1]
    session.run.complete("cancelled")
    settle(world)
    assert (world.starts, len(history(world))) == ([1, 1], 1)


@jules.on_its_lane
def test_without_the_lanes_key_the_request_is_left_to_a_dispatcher_that_has_it(world):
    issue, _ = failed(world)
    world.env = {name: value for name, value in world.env.items() if name != "JULES_API_KEY"}
    result = world.cli("retry", named(issue))
    assert result.code == 1 and "JULES_API_KEY is not set" in result.out and "is saved" in result.out
    settle(world)
    assert world.starts == [1, 1]


def test_it_waits_for_a_run_that_holds_the_repository(world):
    issue, _ = failed(world)
    LEASES.save(world.store, Lease(world.repo.id, "another", world.clock.now() + timedelta(seconds=40)))
    assert world.cli("retry", named(issue)).code == 0
    assert len(history(world)) == 1


def test_a_repository_needs_no_policy_entry_and_may_have_been_renamed(world):
    issue, _ = failed(world)
    world.repo.rename("web")
    world.reconcile()
    world.configure(repositories={})
    assert outcomes(world.cli("retry", named(issue), "--json")) == [("acme/web", 1, "done")]


def test_an_issue_known_only_by_its_label_can_be_retried(world):
    issue, _ = failed(world)
    world.lose_store()
    world.configure(repositories={})
    assert world.cli("retry", named(issue)).code == 0
    world.configure(repositories={"acme/app": {}})
    settle(world)
    assert world.starts == [1, 1]


def test_an_issue_that_does_not_exist_is_refused_and_gets_no_record(world):
    result = world.cli("retry", "acme/app#77")
    assert (result.code, result.out) == (1, "acme/app#77: refused. There is no such open issue.\n")
    assert list(ISSUES.scan(world.store)) == []


@jules.on_its_lane
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["retry"], "or else pass --all"),
        (["retry", "acme/app", "--all"], "or else pass --all"),
        (["retry", "", "--yes"], "There is no lane ''"),
        (["retry", "acme/app#one"], "write it as OWNER/REPO#N"),
        (["retry", "acme/app#1", "--lane", "x"], "The lanes are jules."),
        (["retry", "acme/app#1", "--by", " "], "--by NAME"),
        (["retry", "acme/none#1"], "GitHub shows no repository acme/none"),
        (["cancel", "acme/none"], "The store knows no repository acme/none"),
        (["retry", "acme/app"], "Pass --yes"),
    ],
)
def test_bad_usage_exits_2_and_changes_nothing(world, arguments, message):
    failed(world)
    world.forget_calls()
    result = world.cli(*arguments)
    assert (result.code, world.writes, history(world)) == (2, [], [])
    assert message in result.err


@jules.on_its_lane
@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("ACME/app", [("acme/app", 1), ("acme/app", 2)]),
        ("claude", [("acme/app", 2)]),
        ("jules", [("acme/app", 1), ("acme/docs", 1)]),
        ("--all", [("acme/app", 1), ("acme/app", 2), ("acme/docs", 1)]),
    ],
)
def test_a_bulk_retry_takes_what_needs_attention_and_asks_once(world, target, expected):
    on_both(world)
    docs = second_repository(world)
    failed(world)
    pinned = world.approved()
    pinned.label("lane:claude")
    world.sweep()
    world.sessions(pinned)[0].fail()
    failed(world, repo=docs)
    world.started()
    world.reconcile()
    result = world.cli("retry", target, "--json", stdin="y\n")
    assert (result.code, outcomes(result)) == (0, [(*issue, "done") for issue in expected])
    assert result.err.count("session_failed") == len(expected) and result.err.count("issue(s)?") == 1


def test_answering_no_changes_nothing(world):
    issue, _ = failed(world)
    result = world.cli("retry", "--all", stdin="n\n")
    assert (result.code, ATTN in issue.labels, history(world)) == (0, True, [])


def test_a_bulk_retry_leaves_alone_an_attempt_that_began_while_it_asked(world, monkeypatch):
    on_actions(world)
    issue, _ = failed(world)

    def meanwhile(*_, **__):
        issue.comment("/agent retry")
        world.sweep(issue)
        return True

    monkeypatch.setattr("typer.confirm", meanwhile)
    result = world.cli("retry", "--all")
    assert result.code == 1 and "since it was listed" in result.out
    assert [session.alive for session in world.sessions(issue)] == [False, True]


def test_one_issue_that_cannot_be_read_does_not_stop_the_rest(world):
    failed(world), failed(world)
    world.sandbox.fail("github", "POST", "graphql", status=400)
    result = world.cli("retry", "--all", "--yes", "--json")
    assert (result.code, outcomes(result)) == (1, [("acme/app", 1, "failed"), ("acme/app", 2, "done")])


def test_a_bulk_cancel_stops_live_sessions_and_spares_delivered_work(world_on_each_store):
    world = world_on_each_store
    on_actions(world)
    (running, session), (delivered, other) = world.started(), world.started()
    other.deliver()
    world.reconcile()
    result = world.cli("cancel", "claude", "--yes", "--by", "ada")
    assert (result.code, result.out) == (0, "acme/app#1: done. Its session has stopped.\n")
    assert (session.alive, world.state(running)[1], world.state(delivered)[0]) == (False, "cancelled", "in_review")
    assert history(world) == [("ada", "cancel", "acme/app#1")]


@jules.on_its_lane
def test_a_cancel_that_the_lane_cannot_do_or_refuses_exits_1(world):
    issue, _ = world.started()
    result = world.cli("cancel", named(issue))
    assert result.code == 1 and "Lane jules cannot cancel a session." in result.out

    on_actions(world)
    issue, session = world.started()
    world.sandbox.fail("github", "POST", "/cancel$", status=500, times=None)
    assert outcomes(world.cli("cancel", named(issue), "--json")) == [("acme/app", 2, "failed")]
    world.sandbox.heal()
    world.reconcile()
    assert not session.alive
