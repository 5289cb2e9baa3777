import logging

import pytest
from pydantic import TypeAdapter

from agent_dispatch.views.explain import Explanation, explain
from agent_dispatch.views.status import Status
from tests.support import jules
from tests.support.world import ACTIONS_LANE, JULES_LANE, SIMPLE
from tests.views.stories import everything_stored, pause, without_credentials


def ask(world, issue):
    result = world.cli("explain", f"{issue.repo.full_name}#{issue.number}", "--json")
    assert (result.code, result.err) == (0, "")
    return result.json


@pytest.mark.parametrize("kind", [Explanation, Status])
def test_the_answers_have_a_json_schema(kind):
    assert TypeAdapter(kind).json_schema()["required"]


@jules.on_its_lane
def test_an_issue_with_no_record_is_rehearsed_and_nothing_changes(world_on_each_store, caplog):
    world = world_on_each_store
    world.sweep()
    world.wait(minutes=1)
    issue = world.issue()
    before = everything_stored(world)
    world.forget_calls()
    with caplog.at_level(logging.DEBUG, "agent_dispatch"):
        found = explain(world.runtime, "acme/app", issue.number)
    assert (found.state, found.reason, found.place, found.source) == ("waiting", "queued", 1, "github")
    assert found.next == "The next sweep starts it on lane jules."
    assert (everything_stored(world), world.writes, caplog.records) == (before, [], [])
    world.sweep()
    assert world.starts == [issue.number]


def test_a_repository_named_only_in_the_argument(world):
    issue = world.issue(repo=world.add_repository("acme/other"))
    world.env["AGENT_DISPATCH_STORE"] = f"sqlite:///{world.folder}/missing.db"
    found = ask(world, issue)
    assert found["reason"] == "queued"
    assert "The policy does not name it" in found["remarks"][0]
    assert not (world.folder / "missing.db").exists()


def test_a_renamed_repository_keeps_its_policy_and_records(world):
    issue, _ = world.started()
    world.repo.rename("web")
    world.reconcile()
    assert ask(world, issue)["state"] == "running"


def edited(world):
    issue = world.approved()
    world.wait(seconds=5)
    issue.edit(body="Something else.", by="stranger")
    return issue


def busy_ci(world):
    world.repo.add_runs(13, "queued")
    return world.issue()


def unreadable_ci(world):
    world.sandbox.fail("github", "GET", "/actions/runs", status=500, times=None)
    return world.issue()


def after_a_start(**policy):
    def arrange(world):
        world.configure(**policy)
        world.started()
        return world.issue()

    return arrange


def paused(world):
    pause(world, "all", "everything")
    return world.issue()


def wrong_key(world):
    world.env["JULES_API_KEY"] = "not-the-key"
    world.restart()
    return world.issue()


@jules.under_its_policy
@pytest.mark.parametrize(
    ("arrange", "reason", "words", "remedy"),
    [
        (lambda world: world.approved(labels=["blocked"]), "vetoed", "veto label `blocked`", None),
        (
            lambda world: world.issue(author="stranger"),
            "untrusted_author",
            "Its author, stranger, is not a collaborator",
            None,
        ),
        (edited, "edited_after_approval", "stranger edited the body", None),
        (busy_ci, "ci_busy", "13 queued workflow runs, above the limit of 12", "ci_backpressure"),
        (unreadable_ci, "ci_unreadable", "GitHub answered 500", "doctor"),
        (after_a_start(max_in_flight=1), "review_full", "1 of 1 review slots", "max_in_flight"),
        (after_a_start(lanes=[JULES_LANE | {"max_concurrent_tasks": 1}]), "lane_full", "1 of 1", "max_concurrent"),
        (after_a_start(lanes=[JULES_LANE | {"max_daily_tasks": 1}]), "daily_limit", "1 of 1 starts", "max_daily"),
        (paused, "paused", "ada paused everything", None),
        (wrong_key, "lane_bad_key", "Lane jules is paused", "key"),
    ],
)
def test_the_reason_is_the_one_that_a_sweep_then_acts_on(world, arrange, reason, words, remedy):
    issue = arrange(world)
    found = ask(world, issue)
    assert (found["state"], found["reason"]) == ("waiting", reason)
    assert words in found["message"]
    assert remedy in found["next"] if remedy else found["next"] is None
    world.sweep()
    assert not world.sessions(issue)
    without_credentials(world)
    recalled = ask(world, issue)
    assert (recalled["source"], recalled["reason"], recalled["message"]) == ("store", reason, found["message"])
    assert "GITHUB_TOKEN is not set" in recalled["remarks"][0]


def test_the_issues_own_reason_comes_before_a_gate(world):
    world.repo.add_runs(13, "queued")
    assert ask(world, world.approved(labels=["blocked"]))["reason"] == "vetoed"


def test_the_place_counts_weights_and_issues_that_no_sweep_has_seen(world):
    issues = [world.issue(), world.issue(), world.issue(labels=["priority:p0"])]
    answers = [ask(world, issue) for issue in issues]
    assert [(found["place"], found["queue_length"]) for found in answers] == [(2, 3), (3, 3), (1, 3)]
    assert answers[1]["message"].endswith("It is number 3 of 3 in the queue.")
    assert answers[1]["next"].endswith("The 2 ahead of it go first.")


def test_an_issue_that_the_last_sweep_had_no_start_left_for(world):
    issues = [world.issue() for _ in range(3)]
    world.sweep()
    assert ask(world, issues[2])["reason"] == "sweep_limit"


@jules.on_its_lane
def test_a_gate_that_has_opened_since_the_last_sweep_is_not_blamed(world):
    world.configure(max_in_flight=1)
    first, session = world.started()
    second = world.issue()
    world.sweep()
    world.wait(minutes=1)
    session.deliver().merge()
    assert first.state == "closed"
    assert ask(world, second)["next"] == "The next sweep starts it on lane jules."


@jules.on_its_lane
def test_a_full_lane_is_no_reason_while_another_has_room(world):
    world.configure(lanes=[JULES_LANE | {"max_concurrent_tasks": 0}, ACTIONS_LANE])
    assert ask(world, world.issue())["next"] == "The next sweep starts it on lane claude."


@jules.on_its_lane
def test_a_session_that_the_store_does_not_know_is_found(world):
    issue = world.issue()
    world.jules.add_session(f"[agent-dispatch acme/app#{issue.number} 0123456789] {SIMPLE[0]}", repo=world.repo)
    found = ask(world, issue)
    assert (found["state"], found["reason"], found["place"]) == ("running", "adopted", None)


@jules.on_its_lane
def test_a_refusal_gives_the_cool_down_and_its_end(world):
    issue = world.issue()
    world.sandbox.fail(*world.jules.create_call, status=429)
    world.sweep()
    found = ask(world, issue)
    assert (found["state"], found["reason"]) == ("waiting", "cooling_down")
    assert found["until"] and "Last attempt:" in found["message"]


def test_a_question_is_shown_before_any_run_has_seen_it(world):
    issue, session = world.started()
    session.ask("Which \x1b[31mone?")
    world.wait(minutes=1)
    out = world.cli("explain", f"https://github.com/ACME/app/issues/{issue.number}").out
    assert "needs_attention (awaiting_reply): The agent waits for an answer.\n  > Which �[31mone?\n" in out
    assert "Next: Answer with `/agent reply TEXT`" in out
    assert "Note: The store still has it as running." in out
    assert world.state(issue)[0] == "running"


@pytest.mark.parametrize("command", ["reply Use the first.", "retry", "cancel"])
def test_a_waiting_command_is_named_and_not_carried_out(world, command):
    issue, session = world.started()
    session.ask("Which one?")
    world.wait(minutes=1)
    world.reconcile()
    issue.comment(f"/agent {command}", by="maintainer")
    world.forget_calls()
    assert (
        f"maintainer asked for `{command.split()[0]}`, which no run has finished yet." in ask(world, issue)["remarks"]
    )
    assert world.writes == []


@jules.on_its_lane
def test_a_key_that_only_the_operator_lacks_is_not_blamed_on_the_lane(world):
    world.configure(lanes=[JULES_LANE | {"max_concurrent_tasks": 1}])
    running, _ = world.started()
    queued = world.issue()
    world.sweep()
    del world.env["JULES_API_KEY"]
    for issue, reason in ((running, "started"), (queued, "lane_full")):
        found = ask(world, issue)
        (remark,) = found["remarks"]
        assert found["reason"] == reason
        assert remark.startswith("Lane jules was not read")


def test_without_github_it_answers_from_the_store(world):
    issue, _ = world.started()
    unseen = world.issue()
    for method in ("GET", "POST"):
        world.sandbox.fail("github", method, "", refuse=True, times=None)
    found = ask(world, issue)
    assert (found["state"], found["source"]) == ("running", "store")
    assert found["remarks"][0].startswith("GitHub was not read")
    assert ask(world, unseen)["message"].startswith("The store has no record of it")


def test_a_spent_quota_is_the_reason(world):
    issue = busy_ci(world)
    world.sweep()
    world.github.limits.exhaust(minutes=30)
    found = ask(world, issue)
    assert (found["reason"], found["source"]) == ("github_quota", "store")
    assert found["until"]


@pytest.mark.parametrize(
    ("argument", "words"),
    [
        ("12", "write it as OWNER/REPO#N"),
        ("acme/app#0", "0 is not an issue's number"),
        ("acme/a$p#1", "is not a repository"),
        ("acme/nowhere#1", "GitHub shows no repository acme/nowhere"),
    ],
)
def test_a_bad_argument_is_a_usage_error(world, argument, words):
    result = world.cli("explain", argument)
    assert (result.code, result.out) == (2, "")
    assert words in result.err
