"""No session that we started is assumed to stay ended, and none that is alive goes uncounted."""

from datetime import timedelta
from unittest import mock

import pytest

from agent_dispatch.core.issue.watch import watch_of
from tests.lanes.catalogue import LANES
from tests.support import jules
from tests.support.world import reasons


def on(world, provider, **keys):
    world.configure(base="dispatch", lanes=[LANES[provider] | keys])
    return world


def command(world, issue, text):
    issue.comment(text, by="maintainer")
    world.sweep(issue)


def retried(world):
    """An issue, its first session, which failed, and its second."""
    issue, first = world.started()
    first.fail()
    world.reconcile()
    command(world, issue, "/agent retry")
    world.wait(minutes=1)
    return issue, *world.sessions(issue)


@pytest.mark.parametrize("provider", ["actions", "cursor", "jules"])
def test_an_earlier_session_that_wakes_beside_a_retry_is_flagged(world, provider):
    issue, first, _ = retried(on(world, provider))
    first.work() if provider == "actions" else first.message("Go on.")
    world.wait(minutes=1)
    world.reconcile(depth="active")
    assert world.state(issue) == ("needs_attention", "duplicate_session")
    assert first.id in world.status_comment(issue)


def test_an_earlier_session_that_wakes_beside_an_unchanged_pull_request_is_flagged(world):
    issue, first, second = retried(on(world, "cursor"))
    second.deliver().check("test", "success")
    world.reconcile()
    first.message("Go on.")
    world.wait(minutes=1)
    world.reconcile()
    assert world.state(issue) == ("needs_attention", "duplicate_session")


def test_closing_the_issue_stops_both(world):
    issue, first, second = retried(on(world, "actions"))
    first.work()
    issue.close()
    world.sweep(issue)
    assert (first.alive, second.alive) == (False, False)
    world.reconcile()
    assert watch_of(world.record(issue)) is None


def test_an_earlier_session_that_wakes_and_delivers_between_two_looks_is_flagged(world):
    issue, first, second = retried(on(world, "actions"))
    second.deliver()
    first.work()
    first.deliver()
    world.reconcile()
    assert world.state(issue) == ("needs_attention", "duplicate_session")


def test_a_duplicate_that_a_person_has_accepted_is_not_flagged_again(world):
    issue, first, _ = retried(on(world, "actions"))
    first.work()
    world.reconcile()
    world.wait(minutes=1)
    issue.unlabel("agent:needs-attention", by="maintainer")
    world.sweep(issue)
    world.reconcile()
    assert world.state(issue)[0] == "running"


def test_a_session_that_wakes_while_its_issue_waits_in_the_queue_is_followed_and_nothing_starts(world):
    issue, first = on(world, "actions").started()
    first.fail()
    world.reconcile()
    world.cli("pause")
    command(world, issue, "/agent retry")
    first.work()
    world.cli("resume")
    world.sweep()
    assert world.sessions(issue) == [first] and world.state(issue) == ("running", "adopted")


def test_a_session_that_wakes_while_its_retried_issue_is_vetoed_is_found_by_the_daily_pass(world):
    issue, first = on(world, "copilot").started()
    first.fail()
    world.reconcile()
    issue.label("blocked")
    command(world, issue, "/agent retry")
    world.wait(hours=25)
    first.follow_up("Go on.")
    world.github.webhooks.outbox.clear()
    world.reconcile(depth="daily")
    assert world.state(issue) == ("running", "adopted")


def test_an_earlier_session_that_only_falls_asleep_is_no_duplicate_and_takes_no_slot(world):
    issue, first = on(world, "devin").started()
    first.finish()
    world.wait(minutes=6)
    world.reconcile()
    command(world, issue, "/agent retry")
    first.sleep()
    for _ in range(2):
        world.wait(minutes=1)
        world.reconcile()
    assert world.state(issue) == ("running", "started")
    assert world.cli("status", "--json").json["lanes"][0]["sessions"]["used"] == 1


@jules.on_its_lane
def test_a_retry_is_refused_while_a_reply_has_not_yet_shown_in_the_sessions_state(world):
    issue, session = world.started()
    session.finish()
    world.wait(minutes=6)
    world.reconcile()
    world.sandbox.fail("jules", "POST", ":sendMessage", status=200, json={})  # Accepted, and nothing shows it yet.
    command(world, issue, "/agent reply Go on.")
    world.wait(minutes=1)
    command(world, issue, "/agent retry")
    assert world.starts == [issue.number] and "Its session is still alive" in world.status_comment(issue)
    world.wait(minutes=15)
    command(world, issue, "/agent retry")
    assert world.starts == [issue.number] * 2


@pytest.mark.parametrize("provider", ["cursor", "devin", "jules"])
@pytest.mark.parametrize("how", ["reply", "by hand"])
def test_a_session_that_is_woken_on_its_open_pull_request_holds_its_slot(world, provider, how):
    issue, session = on(world, provider, max_concurrent_tasks=1).started()
    session.deliver()
    world.reconcile()
    world.wait(minutes=1)
    if how == "reply":
        command(world, issue, "/agent reply Add a test.")
    else:
        session.message("Add a test.")
        world.wait(minutes=1)
        world.reconcile()
    waiting = world.approved()
    assert "lane_full" in reasons(world.sweep()) and world.sessions(waiting) == []
    world.wait(minutes=5)
    session.finish()
    world.wait(minutes=1)
    world.reconcile()
    world.sweep()
    assert len(world.sessions(waiting)) == 1


@pytest.mark.parametrize("labels_travel", [True, False])
def test_a_transferred_issue_is_not_started_beside_the_session_that_it_left_behind(world, labels_travel):
    other = world.add_repository("acme/docs")
    on(world, "copilot").configure(repositories={"acme/app": {}, "acme/docs": {}})
    if labels_travel:
        world.sweep(repo=other)
    issue, session = world.started()
    moved = issue.transfer(other)
    world.wait(minutes=1)
    moved.label("agent-ready", by="maintainer")
    world.sweep()
    world.sweep(repo=other)
    world.reconcile(repo=other)
    assert world.state(moved) == ("needs_attention", "transferred")
    command(world, moved, "/agent retry")
    assert world.sandbox.sessions == [session]
    assert "in acme/app, from which the issue was transferred" in world.status_comment(moved)
    session.fail()
    command(world, moved, "/agent retry")
    assert len(world.sessions(moved)) == 1


def test_a_session_that_is_woken_after_its_issue_was_closed_holds_its_slot(world):
    _, session = on(world, "jules", max_concurrent_tasks=1).started()
    session.deliver().merge()
    world.reconcile()
    world.wait(minutes=10)
    session.message("One more thing.")
    waiting = world.approved()
    assert "lane_full" in reasons(world.sweep()) and world.sessions(waiting) == []


def test_a_transferred_issue_is_not_started_beside_a_session_that_was_found_by_its_marker(world):
    other = world.add_repository("acme/docs")
    on(world, "jules").configure(repositories={"acme/app": {}, "acme/docs": {}})
    issue = world.approved()
    world.sandbox.fail(*world.jules.create_call, status=503, after_effect=True)
    world.sweep()
    world.reconcile()
    moved = issue.transfer(other)
    world.wait(minutes=1)
    moved.label("agent-ready", by="maintainer")
    world.sweep(repo=other)
    assert len(world.sandbox.sessions) == 1 and world.state(moved) == ("needs_attention", "transferred")


def test_a_command_from_before_a_transfer_is_not_carried_out_again(world):
    other = world.add_repository("acme/docs")
    on(world, "copilot").configure(repositories={"acme/app": {}, "acme/docs": {}})
    world.sweep(repo=other)
    issue, first = world.started()
    first.fail()
    world.reconcile()
    command(world, issue, "/agent retry --force")
    world.wait(minutes=1)
    moved = issue.transfer(other)
    for _ in range(2):
        world.wait(minutes=1)
        world.sweep(repo=other)
        world.reconcile(repo=other)
    assert len(world.sandbox.sessions) == 2 and world.state(moved) == ("needs_attention", "transferred")


@pytest.mark.parametrize("lag_seconds", [0, 4])
def test_an_automatic_label_that_a_transfer_dropped_was_not_declined(world, lag_seconds):
    other = world.add_repository("acme/docs")
    on(world, "copilot").configure(repositories={"acme/app": {}, "acme/docs": {}}, automatic_scope="all")
    world.cli("pause")
    issue = world.repo.open_issue("Fix typo in README.md", "It says 'pakage' instead of 'package'.")
    world.sweep()
    world.wait(minutes=1)
    world.github.timeline_lag = timedelta(seconds=lag_seconds)
    moved = issue.transfer(other)
    assert (issue.labels, moved.labels) == (["agent:eligible"], [])
    world.cli("resume")
    world.sweep(repo=other)
    assert len(world.sessions(moved)) == 1


@pytest.mark.parametrize(
    ("acts", "sessions"),
    [("veto", 1), ("risky simple", 1), ("refuse", 0), ("simple refuse", 0), ("refuse simple", 0), ("refuse veto", 0)],
)
@pytest.mark.parametrize("lag", [0, 4])
def test_after_a_transfer_a_persons_removal_of_the_automatic_label_stands_and_ours_does_not(world, acts, sessions, lag):
    other = world.add_repository("acme/docs")
    on(world, "copilot").configure(repositories={"acme/app": {}, "acme/docs": {}}, automatic_scope="all")
    world.cli("pause")
    issue = world.repo.open_issue("Fix typo in README.md", "It says 'pakage' instead of 'package'.")
    world.sweep()
    steps = {
        "veto": lambda: issue.label("blocked"),
        "risky": lambda: issue.edit(title="Rotate the leaked production password"),
        "simple": lambda: issue.edit(title="Fix a typo in README.md"),
        "refuse": lambda: issue.unlabel("agent:eligible"),
    }
    for act in acts.split():
        world.wait(minutes=1)
        steps[act]()
        if act != "simple":
            world.sweep(issue)
    assert "agent:eligible" not in issue.labels
    world.wait(minutes=1)
    world.github.timeline_lag = timedelta(seconds=lag)
    moved = issue.transfer(other)
    world.cli("resume")
    world.sweep(repo=other)
    assert len(world.sessions(moved)) == sessions


@jules.on_its_lane
def test_a_refused_creates_session_that_is_listed_late_is_found_after_a_rename(world):
    world.jules.listing_lag = timedelta(minutes=80)
    issue = world.approved()
    world.sandbox.fail(*world.jules.create_call, status=429, after_effect=True)
    world.sweep()
    world.cli("pause")
    (session,) = world.sessions(issue)
    session.fail()
    world.repo.rename("web")
    for _ in range(4):
        world.wait(minutes=25)
        world.jules.add_session().finish()
        world.reconcile()
    assert world.record(issue).attempt.session.id == session.id


def test_spend_counts_when_it_is_incurred(world):
    issue, session = on(world, "cursor", max_daily_spend=40).started()
    session.charge(2)
    session.finish(result="Which one?")
    world.reconcile()
    world.wait(hours=25)
    command(world, issue, "/agent reply That one.")
    session.charge(90)
    world.reconcile()
    world.approved()
    assert "Lane cursor has spent $88 in 24 hours, and its limit is $40." in [e.message for e in world.sweep().events]
    session.deliver()
    world.reconcile()
    world.wait(hours=24, seconds=1)
    world.sweep()
    assert len(world.starts) == 2


def test_a_run_that_a_person_cancelled_is_no_failure_and_is_followed_if_it_is_run_again(world):
    on(world, "actions", max_consecutive_failures=3)
    for _ in range(3):
        issue, session = world.started()
        session.run.complete("cancelled")
        world.reconcile()
        assert world.state(issue) == ("needs_attention", "cancelled")
    assert world.cli("status", "--json").json["problems"] == []
    world.wait(hours=7)
    session.work()
    world.reconcile()
    assert world.state(issue) == ("running", "resumed")


@pytest.mark.parametrize("provider", ["actions", "copilot"])
def test_a_sweep_that_lists_a_woken_session_has_its_issue_followed(world, provider):
    issue, session = on(world, provider).started()
    session.fail()
    world.reconcile()
    world.serve()
    world.wait(minutes=1)
    session.work() if provider == "actions" else session.follow_up("Go on.")
    world.github.webhooks.outbox.clear()
    world.approved()
    world.serve()
    assert world.state(issue) == ("running", "resumed")


def test_the_comment_that_a_transfer_brings_along_is_rewritten_even_if_the_first_run_dies(world):
    other = world.add_repository("acme/docs")
    world.configure(base="dispatch", lanes=[LANES["cursor"]], repositories={"acme/app": {}, "acme/docs": {}})
    issue, session = world.started()
    session.fail()
    world.reconcile()
    moved = issue.transfer(other)
    with mock.patch("agent_dispatch.controller.sync.perform", side_effect=SystemExit), pytest.raises(SystemExit):
        world.sweep(moved)
    world.wait(minutes=6)
    world.reconcile(repo=other)
    assert "Waiting** (`not_queued`)" in world.status_comment(moved)


@pytest.mark.parametrize(("listed_after", "answer"), [(10, "The reply was sent"), (45, "has not been found")])
def test_a_reply_waits_for_a_session_whose_start_is_not_confirmed_yet(world, listed_after, answer):
    agent = on(world, "devin").sandbox.agents["devin"]
    agent.listing_lag = timedelta(minutes=listed_after)
    world.sandbox.fail(*agent.create_call, drop=True, after_effect=True)
    issue, session = world.started()
    command(world, issue, "/agent reply Use the helper.")
    world.wait(minutes=31)
    world.reconcile()
    assert answer in world.status_comment(issue) and len(session.messages) == (listed_after < 30)


@pytest.mark.parametrize(("made", "answer"), [(True, "The reply was sent"), (False, "no session under way")])
def test_a_reply_waits_for_the_session_that_a_refused_start_may_have_made(world, made, answer):
    agent = on(world, "devin").sandbox.agents["devin"]
    agent.listing_lag = timedelta(minutes=3)
    world.sandbox.fail(*agent.create_call, status=429, after_effect=made)
    issue = world.approved()
    world.sweep()
    command(world, issue, "/agent reply Use the helper.")
    assert "which is under way" in world.status_comment(issue)
    for _ in range(2):
        world.wait(minutes=6)
        world.reconcile()
    assert answer in world.status_comment(issue)
    assert sum(len(session.messages) for session in world.sessions(issue)) == made
