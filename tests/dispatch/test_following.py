"""Reconciliation: from a session to its pull request, or into quarantine and out again."""

from datetime import timedelta
from unittest import mock

import pytest

from agent_dispatch.core.render.comment import STATUS_MARK
from tests.support import jules
from tests.support.world import ACTIONS_LANE, ATTN, DISP, JULES_LANE

DONE = "agent:jules-completed"


def quarantined(world):
    issue, session = world.started()
    session.fail()
    world.reconcile()
    world.wait(minutes=1)
    return issue


@jules.under_its_policy
def test_finished_work_holds_its_slot_until_the_issue_closes(world):
    world.configure(max_in_flight=1)
    issue, session = world.started()
    waiting = world.approved()
    pull = session.deliver()
    world.serve(minutes=1)
    assert world.state(issue) == ("in_review", "in_review") and pull.url in world.status_comment(issue)
    assert world.starts == [1]
    pull.merge()
    world.serve(minutes=1)
    assert world.state(issue) == ("done", "issue_closed") and world.starts == [1, waiting.number]


def test_a_failed_session_is_flagged_before_its_label_goes_and_the_next_issue_takes_the_slot(world):
    world.configure(max_in_flight=1)
    issue, session = world.started()
    world.approved()
    session.fail("The tests could not be run.")
    world.serve(minutes=1)
    assert issue.label_changes[-2:] == [("labeled", ATTN, "dispatcher"), ("unlabeled", DISP, "dispatcher")]
    assert "The tests could not be run." in world.status_comment(issue) and world.starts == [1, 2]


def test_reconciliation_starts_nothing(world):
    world.configure(max_in_flight=1)
    _, session = world.started()
    world.approved()
    world.sweep()
    session.fail()
    assert world.cli("reconcile").code == 0 and world.starts == [1]


@jules.on_its_lane
@pytest.mark.parametrize(
    ("state", "reason"),
    [
        ("PAUSED", "session_paused"),
        ("AWAITING_PLAN_APPROVAL", "awaiting_plan_approval"),
        ("AWAITING_USER_FEEDBACK", "awaiting_reply"),
        ("SOMETHING_NEW", "session_state_unusable"),
        (None, "session_state_unusable"),
    ],
)
def test_states_that_need_a_person_quarantine_until_the_session_goes_on(world, state, reason):
    issue, session = world.started()
    world.wait(minutes=10)
    session.set_state(state)
    world.reconcile()
    assert world.state(issue) == ("needs_attention", reason)
    session.work()
    world.reconcile()
    assert world.state(issue) == ("running", "resumed") and DISP in issue.labels and ATTN not in issue.labels
    world.reconcile(), world.sweep()
    assert world.starts == [1]


@jules.on_its_lane
@pytest.mark.parametrize(("state", "minutes"), [("QUEUED", 120), ("PLANNING", 180), ("IN_PROGRESS", 360)])
def test_a_session_stalls_at_its_threshold_and_not_a_minute_before(world, state, minutes):
    issue, session = world.started()
    session.set_state(state)
    world.wait(minutes=minutes - 1)
    world.reconcile()
    assert world.state(issue)[0] == "running"
    world.wait(minutes=1)
    world.reconcile()
    assert world.state(issue) == ("needs_attention", "session_stalled")


@jules.on_its_lane
def test_activity_counts_as_progress_though_the_update_time_stands_still(world):
    issue, session = world.started()
    world.wait(minutes=100)
    session.work(quietly=True)
    world.wait(minutes=100)
    world.reconcile()
    assert world.state(issue)[0] == "running"


@jules.on_its_lane
def test_a_session_listed_as_completed_and_fetched_as_in_progress_is_in_progress(world):
    issue = world.issue(labels=[DISP])
    session = world.jules.add_session(title="[idkmesh acme/app#1] Work", state="COMPLETED", age=timedelta(hours=1))
    world.sweep()
    world.sandbox.after("jules", "GET", "/sessions$", lambda: session.set_state("IN_PROGRESS"))
    world.reconcile()
    assert world.state(issue)[0] == "running" and world.record(issue).attempt.session.state == "IN_PROGRESS"


@jules.under_its_policy
def test_in_progress_for_ever_with_a_pull_request_is_in_review(world):
    issue, session = world.started()
    session.deliver(stuck=True)
    world.wait(days=2)
    world.reconcile()
    assert world.state(issue) == ("in_review", "in_review")


@jules.on_its_lane
def test_a_404_just_after_create_is_not_a_missing_session(world):
    world.jules.session_lag = timedelta(minutes=3)
    issue, _ = world.started()
    assert not world.reconcile().needs_look and world.state(issue) == ("running", "started")


@jules.on_its_lane
def test_a_deleted_session_is_missing_after_an_hour(world):
    issue, session = world.started()
    session.delete()
    world.wait(minutes=60)
    world.reconcile()
    assert world.state(issue) == ("needs_attention", "session_missing")


@jules.on_its_lane
def test_a_lane_that_cannot_be_read_is_not_taken_for_a_missing_session(world):
    issue, _ = world.started()
    world.wait(minutes=90)
    world.sandbox.fail("jules", "GET", "/sessions", status=503, times=None)
    assert world.reconcile().needs_look and world.state(issue) == ("running", "started")
    world.wait(minutes=61)
    world.reconcile()
    assert world.state(issue) == ("needs_attention", "lane_unreadable")


@jules.on_its_lane
def test_a_session_that_left_only_a_patch_says_how_to_get_it(world):
    issue, session = world.started()
    session.finish("diff --git a/x b/x\n")
    world.reconcile()
    assert world.state(issue)[0] == "running"
    world.wait(minutes=6)
    world.reconcile()
    assert world.state(issue) == ("needs_attention", "no_pull_request")
    assert f"sessions patch {session.id}" in world.status_comment(issue)


def test_a_pull_request_closed_unmerged_quarantines(world):
    issue, session = world.started()
    session.deliver().close()
    world.reconcile()
    assert world.state(issue) == ("needs_attention", "pull_request_closed")


@jules.on_its_lane
def test_a_reply_after_a_closed_pull_request_is_followed(world):
    issue, session = world.started()
    session.deliver().close()
    world.reconcile()
    issue.comment("/agent reply Try a smaller change.")
    world.sweep(issue)
    session.work()
    world.reconcile()
    assert world.state(issue) == ("running", "resumed")


@jules.on_its_lane
def test_another_repositorys_pull_request_is_not_taken_for_ours_of_the_same_number(world):
    issue, session = world.started()
    ours = world.repo.open_pull_request(head="unrelated")
    output = {"pullRequest": {"url": ours.url.replace("acme/app", "acme/other")}}
    named = {"name": f"sessions/{session.id}", "id": session.id, "state": "COMPLETED", "outputs": [output]}
    world.sandbox.fail("jules", "GET", f"/sessions/{session.id}$", status=200, json=named, times=None)
    for _ in range(2):
        world.reconcile()
        world.wait(minutes=6)
    assert world.state(issue) == ("needs_attention", "no_pull_request")
    assert ours.url not in world.status_comment(issue)


@pytest.mark.parametrize("label", [None, DONE])
def test_merged_work_on_an_open_issue_is_released_only_under_a_completion_label(world, label):
    world.configure(completion_label=label, blocked_labels=[ATTN, DONE], max_in_flight=1)
    issue, session = world.started()
    pull = session.deliver()
    pull.closes = None
    pull.merge()
    world.approved()
    world.reconcile(), world.sweep()
    assert world.state(issue) == (("done", "completed") if label else ("in_review", "in_review"))
    assert (DONE in issue.labels, DISP in issue.labels, len(world.starts)) == (
        (True, False, 2) if label else (False, True, 1)
    )


def test_reopening_quarantines(world):
    issue, session = world.started()
    session.deliver().merge()
    world.sweep(issue)
    issue.reopen()
    world.sweep(issue)
    assert world.state(issue) == ("needs_attention", "reopened") and world.starts == [1]


@pytest.mark.parametrize(
    ("act", "cancels"),
    [
        (lambda issue: issue.close(), True),
        (lambda issue: issue.delete(), True),
        (lambda issue: issue.label("do-not-automate"), True),
        (lambda issue: issue.label("do-not-automate", by="stale[bot]"), False),
        (lambda issue: issue.label(ATTN), False),
    ],
)
def test_closing_or_a_persons_veto_cancels_where_the_lane_can(world, act, cancels):
    world.configure(lanes=[ACTIONS_LANE])
    issue, session = world.started()
    act(issue)
    world.sweep(issue), world.reconcile()
    assert session.alive != cancels


def test_a_maintainer_who_removes_the_attention_label_gets_one_more_attempt(world):
    issue = quarantined(world)
    issue.unlabel(ATTN, by="triager")
    world.serve(minutes=10)
    assert world.starts == [1, 1] and world.state(issue) == ("running", "started")
    world.sessions(issue)[1].fail()
    world.serve(minutes=10)
    assert world.starts == [1, 1] and ATTN in issue.labels


@pytest.mark.parametrize("by", ["stale[bot]", "stranger", None])
def test_an_attention_label_that_anyone_else_removed_is_put_back(world, by):
    issue = quarantined(world)
    issue.unlabel(ATTN, by=by)
    world.serve(minutes=1)
    assert world.starts == [1] and ATTN in issue.labels


def test_a_removal_that_the_timeline_shows_late_is_still_a_request(world):
    issue = quarantined(world)
    world.github.timeline_lag = timedelta(seconds=20)
    issue.unlabel(ATTN)
    world.serve(minutes=10)
    assert world.starts == [1, 1]


def test_removing_the_label_beside_a_live_session_resumes_it_and_starts_nothing(world):
    issue, _ = world.started()
    world.wait(minutes=121)
    world.reconcile()
    world.wait(minutes=1)
    issue.unlabel(ATTN)
    world.serve(minutes=10)
    assert world.starts == [1] and world.state(issue) == ("running", "resumed")


def test_a_dispatch_label_that_was_removed_is_put_back(world):
    issue, _ = world.started()
    issue.unlabel(DISP)
    world.sweep(issue)
    assert DISP in issue.labels and world.starts == [1]


def test_a_label_that_is_already_gone_and_another_bots_label_do_no_harm(world):
    issue, session = world.started()
    session.fail()
    world.sandbox.before("github", "POST", "/1/labels$", lambda: issue.label("area:docs", by="labeler[bot]"))
    world.sandbox.before("github", "DELETE", "/labels/", lambda: issue.unlabel(DISP))
    assert not world.reconcile().needs_look
    assert {"area:docs", ATTN} <= set(issue.labels)


def test_one_bad_item_does_not_stop_the_rest(world):
    (first, one), (second, two) = world.started(), world.started()
    one.fail(), two.fail()
    world.sandbox.fail("github", "POST", "/issues/1/labels$", status=502)
    assert world.reconcile().needs_look and ATTN in second.labels
    assert DISP in first.labels
    world.reconcile(depth="active")
    assert ATTN in first.labels and DISP not in first.labels


@jules.under_its_policy
def test_the_status_comment_is_edited_in_place_restored_and_rid_of_twins(world):
    issue, session = world.started()
    (first,) = issue.comments
    issue.comment(f"{STATUS_MARK}\nA twin", by="dispatcher")
    session.deliver()
    world.reconcile()
    assert issue.comments == [first] and "In review" in first.body
    first.delete()
    world.reconcile()
    assert "In review" in world.status_comment(issue)


@jules.on_its_lane
def test_an_idle_run_writes_nothing_but_the_heartbeat(world):
    world.configure(lanes=[JULES_LANE | {"max_concurrent_tasks": 1}])
    world.started()
    world.approved()
    for _ in range(2):
        world.sweep(), world.reconcile()
    world.forget_calls()
    before = world.store._base._db.total_changes
    world.wait(minutes=30)
    world.sweep(), world.reconcile()
    assert not world.writes and world.store._base._db.total_changes == before + 1
    assert world.cli("status", "--json").json["last_sweep"].startswith(f"{world.clock.now():%Y-%m-%dT%H:%M}")


def test_a_label_is_put_back_even_if_the_run_that_found_it_missing_dies(world):
    issue, session = world.started()
    session.fail()
    world.reconcile()
    world.wait(minutes=1)
    issue.unlabel(ATTN, by="stale[bot]")
    world.issue()  # Two changes in one listing are marked, and a sync takes the mark off.
    with mock.patch("agent_dispatch.controller.sync.perform", side_effect=SystemExit), pytest.raises(SystemExit):
        world.sweep(issue)
    world.wait(minutes=6)
    world.reconcile(depth="active")
    assert ATTN in issue.labels
