"""What `show` concludes, and how `approve` and `message` end."""

import json

import pytest

from agent_dispatch.cli.options import CliContext
from agent_dispatch.github.auth import Repository
from agent_dispatch.toolbox.opening import Toolbox
from tests.support.shared import shared
from tests.toolbox.support import LOG, ONE_SESSION, PATCH, later, run, running, setting


def states(world, session):
    shown = run(world, "show", session.id)
    return shown["state"], shown["reported_state"]


def test_the_log_wins_over_a_state_that_is_stuck(world):
    session = running(world)
    session.deliver(stuck=True)
    session.say("All done.")
    assert states(world, session) == ("COMPLETED", "IN_PROGRESS")
    assert "COMPLETED by its log; the state field says IN_PROGRESS" in world.cli("sessions", "show", session.id).out


@pytest.mark.parametrize(
    ("story", "reported", "true"),
    [
        (lambda s: s.fail(), "IN_PROGRESS", "FAILED"),
        (lambda s: (s.finish(), s.message("More")), "COMPLETED", "IN_PROGRESS"),
        (lambda s: (s.ask("Which?"), s.message("Both")), "AWAITING_USER_FEEDBACK", "IN_PROGRESS"),
        (lambda s: s.propose_plan(["Read"], wait=False), "AWAITING_PLAN_APPROVAL", "IN_PROGRESS"),
        (lambda s: (s.finish(), s.message("More"), s.work()), "IN_PROGRESS", "IN_PROGRESS"),
        (lambda s: (s.finish(), s.say("Anything else?")), "AWAITING_USER_FEEDBACK", "AWAITING_USER_FEEDBACK"),
        (lambda s: s.work(), "COMPLETED", "COMPLETED"),
        (lambda s: s.work(), "SOMETHING_NEW", "STATE_UNSPECIFIED"),
    ],
)
def test_the_state_follows_the_end_of_the_log(world, story, reported, true):
    session = running(world)
    story(session)
    session.set_state(reported)
    assert states(world, session)[0] == true
    lane = Toolbox(CliContext(world.env, world.client, world.clock).connect()).backend().lane
    assert lane.get(Repository(world.repo.full_name), session.id).state == true, "the dispatcher reads the same"


def test_work_after_a_message_outdates_an_older_final_state(world):
    session = running(world)
    session.finish()
    finished_at = session.updated_at
    world.wait(minutes=1)
    session.message("More")
    session.work()
    session.state, session.updated_at = "COMPLETED", finished_at
    assert states(world, session) == ("IN_PROGRESS", "COMPLETED")


def test_a_log_without_its_end_is_not_trusted(world):
    session = running(world)
    for _ in range(99):
        session.work()
    session.finish()
    session.message("More")
    setting(world, max_activity_pages=1)
    shown = run(world, "show", session.id)
    assert (shown["state"], shown["log"], "newest part was not read" in shown["warning"]) == (
        "IN_PROGRESS",
        "partial",
        True,
    )


def test_empty_progress_falls_back_to_the_latest_command(world):
    session = running(world)
    session.work("Installing", command="npm install")
    assert run(world, "show", session.id)["progress"] == "Installing"
    session.work("", command="npm test")
    session.work("")
    assert "Progress                npm test\n" in world.cli("sessions", "show", session.id).out


@pytest.mark.parametrize(
    ("story", "required", "approved"),
    [
        (lambda s, w: s.work(), "unknown", "unknown"),
        (lambda s, w: s.propose_plan(["Read"]), "yes", "no"),
        (lambda s, w: (s.propose_plan(["Read"]), w.wait(minutes=3), s.approve_plan()), "yes", "yes"),
        (lambda s, w: s.propose_plan(["Read"], wait=False), "unknown", "yes"),
        (lambda s, w: (s.propose_plan(["Read"], wait=False), s.propose_plan(["Write"])), "yes", "no"),
        (lambda s, w: s.finish(PATCH), "no", "unknown"),
    ],
)
def test_plan_approval_is_yes_no_or_unknown(world, story, required, approved):
    session = running(world)
    story(session, world)
    shown = run(world, "show", session.id)
    assert (shown["plan_approval_required"], shown["plan_approved"]) == (required, approved)


@pytest.mark.parametrize(
    ("story", "answer"),
    [
        (lambda s, w: s.work(), "unknown"),
        (lambda s, w: s.deliver(), "yes"),
        (lambda s, w: s.finish(PATCH), "unknown"),
        (lambda s, w: (s.finish(PATCH), w.wait(minutes=5)), "no"),
        (lambda s, w: (s.finish(), w.wait(minutes=5)), "unknown"),
    ],
)
def test_the_automatic_pull_request_is_yes_no_or_unknown(world, story, answer):
    session = running(world)
    story(session, world)
    assert run(world, "show", session.id)["automatic_pull_request"] == answer


def test_an_unreadable_log_is_said_first(world):
    session = running(world)
    session.propose_plan(["Read"], wait=False)
    world.sandbox.fail(*LOG, status=500, times=None)
    shown = run(world, "show", session.id)
    assert (shown["log"], shown["plan_approved"], shown["state"]) == ("unreadable", "unknown", "IN_PROGRESS")
    assert world.cli("sessions", "show", session.id).out.startswith("Warning: The activity log could not be read")


def test_it_says_how_long_nothing_has_changed(world):
    session = running(world)
    world.wait(hours=3)
    session.work(quietly=True)  # The update time misses this.
    world.wait(minutes=7)
    assert run(world, "show", session.id)["unchanged_seconds"] == 420
    assert "Unchanged for           7 min\n" in world.cli("sessions", "show", session.id).out


def test_googles_own_samples_are_read(world):
    for call, name in ((ONE_SESSION, "session-awaiting-feedback"), (LOG, "activities-list")):
        world.sandbox.fail(*call, status=200, json=json.loads(shared(f"data/jules/{name}.json").read_bytes()))
    shown = run(world, "show", "1")
    assert {key: shown[key] for key in ("repository", "branch", "plan", "latest_command", "progress", "state")} == {
        "repository": "example-owner/example-repo",
        "branch": "main",
        "plan": "1. Step one\n2. Step two",
        "latest_command": "npm install",
        "progress": "Frontend verification - Example",
        "state": "COMPLETED",
    }


APPROVE = ("jules", "POST", ":approvePlan$")


@pytest.fixture
def planned(world):
    session = running(world)
    session.propose_plan(["Old"], wait=False)  # Its approval proves nothing about the next.
    session.propose_plan(["New"])
    return session


def test_an_approval_is_confirmed_by_its_event_even_when_that_is_late(world, planned):
    world.sandbox.fail(*APPROVE, status=200, json={})
    later(world, 3, lambda: (planned.approve_plan(), planned.set_state("AWAITING_PLAN_APPROVAL")))
    assert (run(world, "approve", planned.id)["outcome"], len(world.writes)) == ("confirmed", 1)


def test_an_approval_that_does_not_show_is_not_yet_visible(world, planned):
    world.sandbox.fail(*APPROVE, status=200, json={})
    assert (run(world, "approve", planned.id)["outcome"], len(world.writes)) == ("not_yet_visible", 1)


def test_an_approval_with_no_readable_log_is_unverifiable(world, planned):
    world.sandbox.fail(*LOG, status=500, times=None)
    assert (run(world, "approve", planned.id)["outcome"], planned.state) == ("unverifiable", "IN_PROGRESS")


def test_approving_with_no_plan_says_so(world):
    result = world.cli("sessions", "approve", running(world).id)
    assert (result.code, "has no plan that waits for approval: it is IN_PROGRESS" in result.err) == (1, True)


@pytest.mark.parametrize("command", ["message", "reply"])
def test_a_message_is_sent_as_typed(world, command):
    session = running(world)
    assert run(world, command, session.id, 'Use "both"\n')["outcome"] == "confirmed"
    assert session.messages == ['Use "both"\n']


@pytest.mark.parametrize(("arrived", "code", "words"), [(True, 0, "Confirmed"), (False, 1, "may have arrived")])
def test_a_message_whose_reply_is_lost_is_not_sent_again(world, arrived, code, words):
    session = running(world)
    world.sandbox.fail("jules", "POST", ":sendMessage$", drop=True, after_effect=arrived)
    result = world.cli("sessions", "message", session.id, "Both")
    assert (result.code, words in result.out + result.err, len(world.writes)) == (code, True, 1)


def test_an_empty_message_is_refused(world):
    assert (world.cli("sessions", "message", running(world).id, " ").code, world.calls()) == (2, [])
