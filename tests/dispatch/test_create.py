"""An attempt sends create at most once, and an issue has at most one live attempt."""

import sys
from datetime import timedelta

import pytest

from agent_dispatch.sandbox.google import error_body
from agent_dispatch.store.tables import LEASES
from tests.support import jules
from tests.support.world import ACTIONS_LANE, ATTN, DISP, JULES_LANE, READY, reasons

CREATE = ("jules", "POST", "/sessions$")
AT_ITS_CAP = {"status": 400, "json": {"error": {"code": 400, "status": "FAILED_PRECONDITION", "message": "No."}}}
UNKNOWN = [{"status": s} for s in (408, 499, 500, 503)] + [
    {"drop": True},
    {"drop": "timeout"},
    {"status": 200, "json": b"<html>"},
]


def creates(world):
    return len(world.calls("jules", "POST", "/sessions"))


@jules.on_its_lane
@pytest.mark.parametrize("marker", ["[idkmesh acme/app#1]", "[agent-dispatch Acme/App#1 0123456789]"])
@pytest.mark.parametrize("archived", [False, True])
def test_a_session_with_the_marker_is_adopted(world, marker, archived):
    session = world.jules.add_session(title=f"{marker} An older title", archived=archived)
    issue = world.approved()
    world.sweep()
    assert creates(world) == 0 and world.state(issue) == ("running", "adopted")
    assert DISP in issue.labels and session.id in world.status_comment(issue)


@jules.on_its_lane
def test_the_marker_of_issue_12_is_not_that_of_issue_1(world):
    world.jules.add_session(title="[idkmesh acme/app#12] Other work")
    world.approved()
    world.sweep()
    assert world.starts == [1]


@jules.on_its_lane
@pytest.mark.parametrize("fault", [AT_ITS_CAP, {"status": 429}, {"refuse": True}])
def test_backpressure_rolls_back_and_rests_the_lane(world, fault):
    world.sandbox.fail(*CREATE, **fault)
    first, _ = world.approved(), world.approved()
    assert world.cli("sweep").code == 0
    assert creates(world) == 1 and DISP not in first.labels and READY in first.labels
    world.wait(minutes=4)
    world.sweep()
    assert creates(world) == 1
    world.wait(minutes=2)
    world.sweep()
    assert world.starts == [1, 2]


@jules.on_its_lane
def test_a_refusal_that_made_a_session_is_adopted_and_not_sent_to_another_lane(world):
    world.configure(lanes=[JULES_LANE, ACTIONS_LANE])
    world.jules.listing_lag = timedelta(minutes=4)
    world.sandbox.fail(*CREATE, **AT_ITS_CAP, after_effect=True)
    issue = world.approved()
    world.serve(minutes=15)
    assert world.starts == [1] and world.state(issue) == ("running", "adopted")


@jules.on_its_lane
def test_any_other_refusal_fails_visibly_and_three_quarantine_the_issue(world):
    world.sandbox.fail(*CREATE, status=400, json=error_body(400, "Bad prompt"), times=3)
    issue = world.approved()
    for attempt in (1, 2, 3):
        result = world.cli("sweep")
        assert result.code == 1 and "Bad prompt" in result.out and "create_refused" in result.out
        assert DISP not in issue.labels and creates(world) == attempt
        world.wait(minutes=6)
    assert world.state(issue) == ("needs_attention", "refused_repeatedly") and ATTN in issue.labels
    world.approved()
    world.sweep()
    assert world.starts == [2]


@jules.on_its_lane
@pytest.mark.parametrize(("status", "reason"), [(401, "lane_bad_key"), (404, "lane_not_connected")])
def test_a_bad_key_or_a_missing_source_pauses_the_lane_and_blames_no_issue(world, status, reason):
    world.sandbox.fail(*CREATE, status=status, times=4)
    issue = world.approved()
    for _ in range(4):
        report = world.sweep()
        assert report.needs_look and reason in reasons(report)
        world.wait(minutes=61)
    assert ATTN not in issue.labels
    world.sweep()
    assert world.starts == [1]


@jules.on_its_lane
@pytest.mark.parametrize("fault", UNKNOWN)
def test_an_unknown_outcome_keeps_its_slot_and_is_never_sent_again(world, fault):
    world.sandbox.fail(*CREATE, **fault)
    issue = world.approved()
    assert world.cli("sweep").code == 1
    assert DISP in issue.labels and "outcome is unknown" in world.status_comment(issue)
    world.wait(minutes=59)
    world.reconcile(), world.sweep()
    assert world.state(issue) == ("starting", "create_unconfirmed")
    world.wait(minutes=2)
    world.reconcile(), world.sweep()
    assert world.state(issue) == ("needs_attention", "session_missing") and creates(world) == 1


@jules.on_its_lane
@pytest.mark.parametrize("provider", ["jules", "actions"])
def test_a_500_that_started_the_work_is_settled_by_its_marker(world, provider):
    world.configure(lanes=[JULES_LANE if provider == "jules" else ACTIONS_LANE])
    world.sandbox.fail(*world.sandbox.agents[provider].create_call, after_effect=True)
    issue = world.approved()
    world.serve(minutes=1)
    assert world.starts == [1] and world.state(issue) == ("running", "adopted")


@jules.on_its_lane
def test_a_session_that_shows_up_after_its_quarantine_is_followed(world):
    world.jules.listing_lag = timedelta(minutes=90)
    world.sandbox.fail(*CREATE, drop=True, after_effect=True)
    issue = world.approved()
    world.sweep()
    world.wait(minutes=61)
    world.reconcile()
    assert ATTN in issue.labels
    world.wait(minutes=30)
    world.reconcile()
    assert world.state(issue)[0] == "running" and ATTN not in issue.labels and world.starts == [1]


def test_a_session_that_is_listed_late_finished_and_without_its_marker_is_still_found(world):
    world.configure(lanes=[{"name": "copilot", "provider": "copilot"}])
    copilot = world.sandbox.agents["copilot"]
    copilot.listing_lag = timedelta(minutes=80)
    world.sweep(world.approved())
    world.wait(minutes=10)
    world.sandbox.fail(*copilot.create_call, drop=True, after_effect=True)
    issue = world.approved()
    world.sweep()
    world.sessions(issue)[0].fail()
    for minutes in (75, 10):
        world.wait(minutes=minutes)
        world.reconcile()
    assert world.state(issue) == ("needs_attention", "session_failed")


@jules.on_its_lane
def test_a_retry_beside_an_invisible_session_gives_twins_and_they_are_flagged(world):
    world.jules.listing_lag = timedelta(minutes=90)
    world.sandbox.fail(*CREATE, drop=True, after_effect=True)
    issue = world.approved()
    world.serve(minutes=70, step_seconds=30)
    issue.unlabel(ATTN)
    world.serve(minutes=30, step_seconds=30)
    assert world.starts == [1, 1] and world.state(issue) == ("needs_attention", "duplicate_session")


@jules.on_its_lane
@pytest.mark.parametrize(("seconds", "sent"), [(60, 1), (61, 0)])
def test_a_worker_frozen_before_create_sends_nothing(world, monkeypatch, seconds, sent):
    """It freezes just after it has committed `starting`, where no call is made, and well within its reservation."""
    issue, transaction, frozen = world.approved(), world.store.transaction, []

    def then_freeze(work):
        result = transaction(work)
        if not frozen and world.record(issue) and world.state(issue)[0] == "starting":
            frozen.append(seconds)
            world.wait(seconds=seconds)
        return result

    monkeypatch.setattr(world.store, "transaction", then_freeze)
    report = world.sweep()
    assert frozen and (creates(world), DISP in issue.labels) == (sent, bool(sent))
    assert ("never_sent" in reasons(report)) == (not sent)
    world.sweep()
    assert world.starts == [1]


@jules.on_its_lane
def test_a_veto_that_another_run_recorded_after_the_read_stops_the_reservation(world):
    issue = world.approved()

    def veto_meanwhile():
        # The lease would keep the other run out, and safety must not rest on it.
        lease = LEASES.get(world.store, world.repo.id)
        world.store.transaction(lambda transaction: LEASES.delete(transaction, lease))
        issue.label("do-not-automate")
        world.sweep(issue)

    world.sandbox.after("github", "GET", "/actions/runs$", veto_meanwhile)
    world.sweep()
    assert creates(world) == 0 and world.state(issue) == ("waiting", "vetoed")


@jules.on_its_lane
def test_a_worker_frozen_past_its_reservation_sends_nothing(world):
    issue = world.approved()
    world.configure(routing_labels=False, automatic_tiers=[])
    world.sandbox.after("github", "POST", "/issues/1/labels$", lambda: world.wait(minutes=6))
    assert "never_sent" in reasons(world.sweep())
    assert creates(world) == 0 and DISP not in issue.labels
    world.sweep()
    assert world.starts == [1]


def test_a_reservation_that_a_crash_left_expires_and_its_approval_still_counts(world):
    world.configure(routing_labels=False, automatic_tiers=[])
    issue = world.approved()
    world.sandbox.before("github", "POST", "/issues/1/labels$", sys.exit)
    with pytest.raises(SystemExit):
        world.sweep()
    world.wait(minutes=5)
    world.reconcile()
    assert world.state(issue) == ("waiting", "queued")


def test_closing_an_issue_does_not_free_the_lane_slot_of_its_unconfirmed_start(world):
    world.configure(lanes=[ACTIONS_LANE | {"max_concurrent_tasks": 1}])
    world.sandbox.actions.listing_lag = timedelta(minutes=3)
    world.sandbox.fail(*world.sandbox.actions.create_call, drop=True, after_effect=True)
    issue, _ = world.approved(), world.approved()
    world.serve(minutes=1)
    issue.close()
    world.serve(minutes=1)
    assert world.starts == [1]
    world.serve(minutes=10)
    assert world.starts == [1, 2] and not world.sessions(issue)[0].alive


@jules.on_its_lane
def test_a_late_reply_records_its_session_without_changing_the_state(world):
    issue = world.approved()

    def close_meanwhile():
        issue.close()
        world.wait(seconds=70)
        world.sweep(issue)

    world.jules.listing_lag = timedelta(minutes=4)
    world.sandbox.after(*CREATE, close_meanwhile)
    world.sweep()
    assert world.state(issue) == ("done", "issue_closed")
    assert world.record(issue).attempt.session.id == world.sessions(issue)[0].id


@pytest.mark.parametrize("also_unlabelled", [False, True])
def test_a_lost_store_starts_nothing_twice(world, also_unlabelled):
    issue, _ = world.started()
    if also_unlabelled:
        issue.unlabel(DISP)
    world.lose_store()
    world.sweep(), world.reconcile()
    assert world.starts == [1] and world.state(issue) == ("running", "adopted")
    assert DISP in issue.labels and len(issue.comments) == 1


@jules.under_its_policy
def test_a_rename_changes_nothing(world):
    issue, session = world.started()
    world.repo.rename("web")
    world.approved()
    world.serve(minutes=1)
    session.deliver()
    world.serve(minutes=1)
    assert world.starts == [1, 2] and world.state(issue) == ("in_review", "in_review")


def test_eleven_events_for_a_new_issue_are_judged_on_a_fresh_read(world):
    world.serve(minutes=1)
    extra = [f"area:{number}" for number in range(9)]
    vetoed, plain = world.issue(labels=[*extra, "do-not-automate"]), world.issue(labels=[*extra, "bug"])
    world.serve(minutes=1)
    assert world.starts == [plain.number] and len(plain.comments) == 1 and not vetoed.comments


def test_a_webhook_that_never_arrives_is_made_up_for_by_the_next_sweep(world):
    world.serve(minutes=1)
    world.approved()
    world.github.webhooks.take()
    world.serve(minutes=25, step_seconds=30)
    assert not world.starts
    world.serve(minutes=6, step_seconds=30)
    assert world.starts == [1]


def test_a_link_with_a_cursor_is_followed_to_the_end_of_the_list(world):
    world.configure(routing_labels=False, automatic_tiers=[])
    world.github.max_numbered_items = 100
    oldest = world.issue(labels=[READY], age=timedelta(days=9))
    for _ in range(350):
        world.issue(age=timedelta(days=2))
    world.sweep()
    assert world.starts == [oldest.number]
