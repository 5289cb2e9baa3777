"""Each effect of a decision fails by itself and backs off. A word to a person is retried."""

import pytest

from tests.operations.stories import asking, on_actions, say
from tests.support import jules
from tests.support.world import ATTN, DISP

LABELS = ("github", "POST", "/issues/1/labels$")
STATUS = ("github", "PATCH", "/comments/")
NOTICE = ("github", "POST", "/issues/1/comments$")


def notices(issue):
    return [comment.body for comment in issue.comments if "agent-dispatch:notice" in comment.body]


def shown(world, issue):
    return {
        LABELS: ATTN in issue.labels,
        STATUS: "Which one?" in world.status_comment(issue),
        NOTICE: len(notices(issue)) == 1,
    }


def minutes_of_tries(world, fault, minutes, step=1):
    """The minutes at which a reconciliation makes the call that fails."""
    tried = []
    for minute in range(0, minutes + 1, step):
        before = fault.hits
        world.reconcile()
        tried += [minute] if fault.hits > before else []
        world.wait(minutes=step)
    return tried


@pytest.mark.parametrize("call", [LABELS, STATUS, NOTICE], ids=["labels", "status comment", "notice"])
def test_an_effect_that_fails_holds_up_no_other_and_is_made_up_for(world, call):
    issue, session = world.started()
    session.ask("Which one?")
    world.sandbox.fail(*call, status=422, times=None)
    assert world.reconcile().needs_look
    assert shown(world, issue) == {LABELS: True, STATUS: True, NOTICE: True} | {call: False}
    world.sandbox.heal()
    world.reconcile(depth="active")
    assert shown(world, issue) == {LABELS: True, STATUS: True, NOTICE: True}
    assert (world.record(issue).backoffs, world.record(issue).outbox) == ({}, ())


def test_a_cancel_that_fails_is_still_shown_and_is_tried_again(world):
    on_actions(world)
    issue, session = world.started()
    world.sandbox.fail("github", "POST", "/cancel$", status=502, times=None)
    say(world, issue, "/agent cancel")
    assert session.alive and "maintainer cancelled its session." in world.status_comment(issue)
    world.sandbox.heal()
    world.wait(minutes=1)
    world.reconcile(depth="active")
    assert not session.alive


@jules.on_its_lane
def test_a_reaction_that_fails_stops_nothing_and_is_not_tried_again(world):
    issue, session = asking(world)
    world.sandbox.fail("github", "POST", "/reactions$", status=422)
    comment = say(world, issue, "/agent reply The top one.")
    assert session.messages == ["The top one."] and "The reply was sent" in world.status_comment(issue)
    assert world.record(issue).backoffs == {}
    world.reconcile()
    assert not comment.reactions


def test_a_passing_failure_is_tried_again_at_once_and_then_ever_later(world):
    _, session = world.started()
    session.ask("Which one?")
    fault = world.sandbox.fail(*NOTICE, status=409, times=None)
    assert minutes_of_tries(world, fault, 46) == [0, 1, 2, 4, 8, 16, 31, 46]


def test_a_permanent_refusal_waits_longer_and_is_then_left_to_the_thorough_runs(world):
    issue, session = world.started()
    session.fail()
    fault = world.sandbox.fail(*LABELS, status=422, times=None)
    assert minutes_of_tries(world, fault, 90, step=15) == [0, 15, 30, 90]
    world.sandbox.heal()
    world.wait(hours=4)
    world.reconcile(depth="active")
    assert ATTN not in issue.labels
    world.reconcile()
    assert ATTN in issue.labels and DISP not in issue.labels


def test_an_effect_that_has_something_new_to_write_does_not_wait(world):
    issue, session = world.started()
    session.ask("Which one?")
    world.sandbox.fail(*STATUS, status=422, times=2)
    for _ in range(3):
        world.reconcile()
    assert "Which one?" not in world.status_comment(issue)
    session.deliver()
    world.reconcile()
    assert "In review" in world.status_comment(issue)


@jules.on_its_lane
def test_a_notice_is_retried_and_a_message_to_the_agent_is_not(world):
    issue, session = world.started()
    session.ask("Which one?")
    notice = world.sandbox.fail(*NOTICE, status=502)
    message = world.sandbox.fail("jules", "POST", ":sendMessage", status=502)
    world.reconcile()
    assert notices(issue) == []
    say(world, issue, "/agent reply The top one.")
    for _ in range(8):
        world.wait(minutes=1)
        world.reconcile()
    assert (notice.hits, len(notices(issue))) == (1, 1)
    assert (message.hits, session.messages, world.record(issue).outbox) == (1, [], ())


@jules.on_its_lane
def test_notices_that_cannot_be_posted_do_not_pile_up(world):
    issue, session = world.started()
    world.sandbox.fail(*NOTICE, status=409, times=None)
    for number in range(12):
        session.ask(f"Question {number}?")
        world.wait(minutes=1)
        world.reconcile()
        assert len(world.record(issue).outbox) == 1
    world.sandbox.heal()
    world.wait(minutes=15)
    world.reconcile()
    assert len(notices(issue)) == 1 and "Question 11?" in world.status_comment(issue)
