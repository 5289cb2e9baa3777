"""Never faster than CI, reviewers and the lanes can absorb."""

from datetime import timedelta

import pytest

from tests.support import jules
from tests.support.world import ACTIONS_LANE, DISP, JULES_LANE, READY, reasons


def label_writes(world):
    return [call for call in world.writes if "/issues/" in call.path and "/labels" in call.path]


@pytest.fixture(autouse=True)
def only_approved_work(world):
    """The router writes no label here, so any label that is written comes from a start."""
    world.configure(routing_labels=False, automatic_tiers=[])


@jules.on_its_lane
def test_two_held_slots_leave_two_and_each_list_is_read_once(world):
    world.issue(labels=[DISP]), world.issue(labels=["jules"])
    world.approved(), world.approved()
    world.sweep()
    assert world.starts == [3, 4]
    assert len([call for call in world.calls("github", "GET") if call.path.endswith("/issues")]) == 1
    assert len([call for call in world.calls("jules", "GET") if call.path.endswith("/sessions")]) == 1


@jules.on_its_lane
@pytest.mark.parametrize("label", [DISP, "jules"])
def test_four_held_slots_close_the_review_gate(world, label):
    for _ in range(4):
        world.issue(labels=[label])
    world.approved()
    assert "review_full" in reasons(world.sweep())
    assert not world.starts and not label_writes(world)


def test_with_more_held_than_allowed_the_reason_says_how_many_must_close(world):
    for _ in range(6):
        world.issue(labels=[DISP])
    world.approved()
    (message,) = {event.message for event in world.sweep().events if event.reason == "review_full"}
    assert message == "6 of 4 review slots (`max_in_flight`) are taken. Nothing starts until 3 of their issues close."


@jules.on_its_lane
def test_other_peoples_sessions_fill_the_lane(world):
    for state in ("QUEUED", "PLANNING", "IN_PROGRESS"):
        world.jules.add_session(state=state)
    world.approved()
    assert "lane_full" in reasons(world.sweep())
    assert not world.starts and not label_writes(world)


@jules.on_its_lane
@pytest.mark.parametrize(
    ("state", "counts"), [("SOMETHING_NEW", True), (None, True), ("PAUSED", True), ("FAILED", False)]
)
def test_only_an_ended_session_holds_no_slot(world, state, counts):
    for _ in range(3):
        world.jules.add_session(state=state, age=timedelta(hours=1))
    world.approved()
    world.sweep()
    assert world.starts == ([] if counts else [1])


@jules.on_its_lane
def test_a_session_silent_past_the_policys_limit_holds_no_slot(world):
    world.configure(idle_session_minutes=1440)
    for _ in range(3):
        world.jules.add_session(age=timedelta(hours=25))
    world.approved()
    world.sweep()
    assert world.starts == [1]


@jules.on_its_lane
def test_a_slot_comes_back_when_a_strangers_session_ends_or_is_deleted(world):
    sessions = [world.jules.add_session(age=timedelta(hours=1)) for _ in range(3)]
    world.approved(), world.approved()
    world.sweep()
    sessions[0].finish()
    sessions[1].delete()
    world.sweep()
    assert world.starts == [1, 2]


@jules.on_its_lane
def test_finished_sessions_hold_review_slots_and_no_lane_slots(world):
    for number in (1, 2, 3):
        world.issue(labels=[DISP])
        world.jules.add_session(title=f"[idkmesh acme/app#{number}] Old work", state="COMPLETED")
    world.approved(), world.approved()
    assert "review_full" in reasons(world.sweep())
    assert world.starts == [4]


def test_a_sweep_makes_no_more_than_its_limit_and_asks_for_the_next(world):
    for _ in range(3):
        world.approved()
    assert "sweep_limit" in reasons(world.sweep()) and world.starts == [1, 2]
    world.wait(minutes=2)
    assert world.queue.take().function == "sweep"


@pytest.mark.parametrize(("queued", "running", "starts"), [(13, 0, False), (0, 9, False), (12, 8, True)])
def test_the_ci_gate_closes_above_its_ceilings(world, queued, running, starts):
    world.repo.add_runs(queued, "queued")
    world.repo.add_runs(running, "in_progress")
    world.approved()
    report = world.sweep()
    assert ("ci_busy" not in reasons(report)) == bool(world.starts) == bool(label_writes(world)) == starts
    assert not report.needs_look


def test_ghost_runs_and_our_lanes_own_runs_are_not_ci_load(world):
    world.configure(lanes=[ACTIONS_LANE | {"max_concurrent_tasks": 20}])
    world.repo.add_runs(18, "queued", age=timedelta(days=11))
    for _ in range(13):
        world.repo.add_run("queued", workflow="agent.yml")
    world.approved()
    world.sweep()
    assert world.starts == [1]


def test_a_ci_count_that_cannot_be_read_closes_the_gate_unless_that_is_disabled(world):
    world.sandbox.fail("github", "GET", "/actions/runs$", status=403, times=None)
    world.approved()
    result = world.cli("sweep")
    assert result.code == 1 and "ci_unreadable" in result.out and not label_writes(world)
    world.configure(ci_backpressure={"enabled": False})
    world.forget_calls()
    assert world.cli("sweep").code == 0
    assert world.starts == [1] and not world.calls(path="/actions/runs")


@jules.on_its_lane
def test_the_daily_limit_counts_the_last_24_hours(world):
    world.configure(lanes=[JULES_LANE | {"max_daily_tasks": 1}])
    first, session = world.started()
    session.deliver().merge()
    world.approved()
    world.wait(hours=23)
    assert "daily_limit" in reasons(world.sweep()) and first.state == "closed"
    world.wait(hours=1)
    world.sweep()
    assert world.starts == [1, 3]


def test_failures_in_a_row_pause_the_lane_but_for_an_occasional_probe(world):
    world.configure(lanes=[ACTIONS_LANE | {"max_consecutive_failures": 2}])
    for _ in range(2):
        world.started()[1].fail()
        world.reconcile()
    waiting = [world.approved() for _ in range(3)]
    assert "lane_failing" in reasons(world.sweep()) and world.starts == [1, 2]
    world.wait(minutes=61)
    world.sweep()
    assert world.starts == [1, 2, 3]
    world.sessions(waiting[0])[0].deliver()
    world.reconcile()
    world.sweep()
    assert world.starts == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("status", [403, 429])
@pytest.mark.parametrize("limit", ["exhaust", "throttle"])
def test_githubs_rate_limit_defers_the_run_until_the_stated_time(world, limit, status):
    world.sweep()
    world.approved()
    world.github.limits.status = status
    getattr(world.github.limits, limit)()
    result = world.cli("sweep")
    assert result.code == 0 and "github_quota" in result.out and not world.starts
    world.forget_calls()
    world.sweep()
    assert not world.calls()
    world.wait(minutes=31)
    world.sweep()
    assert world.starts == [1]


@jules.on_its_lane
def test_a_scan_past_its_pages_starts_nothing_and_the_next_runs_finish_it(world):
    for age in range(2500):
        world.jules.add_session(state="COMPLETED", age=timedelta(hours=1 + age))
    world.approved()
    assert "scan_incomplete" in reasons(world.sweep()) and not world.starts
    assert len(world.calls("jules", "GET", "/sessions")) == 10
    world.sweep()
    world.sweep()
    assert world.starts == [1]


@jules.on_its_lane
def test_the_newest_page_is_read_again_before_a_create(world):
    for age in range(1500):
        world.jules.add_session(state="COMPLETED", age=timedelta(hours=1 + age))
    issue = world.approved()
    world.sweep()
    world.wait(minutes=1)
    world.jules.add_session(title="[idkmesh acme/app#1] Started meanwhile")
    world.sweep()
    assert not world.starts and world.state(issue) == ("running", "adopted")


@jules.on_its_lane
def test_repositories_that_share_a_lane_take_turns(world):
    docs = world.add_repository("acme/docs")
    world.configure(repositories={"acme/app": {}, "acme/docs": {}}, lanes=[JULES_LANE | {"max_concurrent_tasks": 1}])
    busy = world.jules.add_session()
    for repo in (world.repo, docs):
        for _ in range(3):
            world.issue(repo=repo, labels=[READY])
    world.serve(minutes=1)
    busy.finish()
    world.serve(minutes=6)
    for _ in range(5):
        world.sandbox.sessions[-1].deliver()
        world.serve(minutes=1)
    assert [session.repository for session in world.sandbox.sessions[1:]] == ["acme/app", "acme/docs"] * 3


@jules.on_its_lane
def test_a_free_slot_belongs_to_the_repository_that_has_waited_longest(world):
    docs = world.add_repository("acme/docs")
    world.configure(repositories={"acme/app": {}, "acme/docs": {}}, lanes=[JULES_LANE | {"max_concurrent_tasks": 1}])
    busy = world.jules.add_session()
    world.approved(repo=docs)
    world.sweep(repo=docs)
    busy.finish()
    world.approved()
    assert "waiting_turn" in reasons(world.sweep()) and not world.starts
    world.wait(minutes=4)
    world.sweep()
    assert world.sandbox.sessions[-1].repository == "acme/app", "one that is called and stays away loses its place"


def test_a_lane_closes_at_its_daily_spend(world):
    world.configure(lanes=[{"name": "devin", "provider": "devin", "organization": "org-sandbox", "max_daily_spend": 0}])
    world.approved()
    assert "spend_limit" in reasons(world.sweep()) and not world.starts
