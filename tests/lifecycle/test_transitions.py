"""The state machine refuses what its table lacks, and keeps the attempt's timeline."""

import pytest

from agent_dispatch.core.attempt.record import Attempt, AttemptState, Grounds, Transition
from agent_dispatch.core.attempt.transitions import (
    Trigger,
    move,
    new_attempt,
    noted,
    without_attempt,
)
from agent_dispatch.core.state_table import IllegalTransition
from tests.support.builders import NOW, PHASES, ago, attempt, record, session_ref, view, why


def step(state, at=NOW, session_state=None):
    return Transition(state=AttemptState(state), at=at, session_state=session_state)


def test_a_hold_is_shown_as_needing_attention_and_is_no_new_step_for_people():
    assert {state: state.shown for state in AttemptState if state.shown is not state} == {"held": "needs_attention"}
    flagged = record(noted(attempt("needs_attention"), ago(hours=1)), view=view(flagged_at=NOW))
    held = flagged.with_attempt(move(flagged.attempt, Trigger.CANCELLED, why("cancelled"), NOW))
    assert (held.attempt.state, held.attempt.timeline, held.view.flagged_at) == ("held", flagged.attempt.timeline, NOW)


@pytest.mark.parametrize(
    ("phase", "trigger", "reason"),
    [
        pytest.param("starting", Trigger.SENDING, "starting", id="create is sent once"),
        pytest.param("rejected", Trigger.SENDING, "starting", id="nor after a refusal"),
        pytest.param("running", Trigger.NOT_SENT, "never_sent", id="a session is not rolled back"),
        pytest.param("held", Trigger.SESSION_WORKS, "resumed", id="a session does not end a hold"),
        pytest.param("held", Trigger.PULL_REQUEST, "in_review", id="nor does a pull request"),
        pytest.param("done", Trigger.SESSION_WORKS, "resumed", id="what is done is not followed"),
    ],
)
def test_a_move_that_the_table_lacks_is_refused(phase, trigger, reason):
    with pytest.raises(IllegalTransition, match=f"no way from {phase} on '{trigger}'"):
        move(attempt(phase), trigger, why(reason), NOW)


def test_a_way_to_waiting_leaves_no_attempt_to_move():
    with pytest.raises(IllegalTransition, match="leaves no attempt on 'retried'"):
        move(attempt(), Trigger.RETRIED, why("queued"), NOW)


@pytest.mark.parametrize("phase", [phase for phase in PHASES if phase != "rejected"])
def test_no_attempt_is_admitted_beside_another(phase):
    with pytest.raises(IllegalTransition):
        new_attempt(record(attempt(phase)), "a2", Trigger.ADMITTED, why("starting"), NOW)


def test_a_new_attempt_keeps_the_grounds_of_its_admission():
    grounds = {"tier": "T1", "approver": "maintainer", "queued_at": ago(hours=1)}
    made = new_attempt(record(attempt("rejected"), **grounds), "a2", Trigger.ADMITTED, why("starting"), NOW)
    assert made == Attempt(
        id="a2",
        state=AttemptState.RESERVED,
        why=why("starting"),
        began_at=NOW,
        timeline=(step("reserved"),),
        grounds=Grounds(**grounds),
    )


@pytest.mark.parametrize(
    ("phase", "trigger", "words"),
    [
        ("reserved", Trigger.RETRIED, "no way from reserved"),
        ("starting", Trigger.RETRIED, "no way from starting"),
        ("running", Trigger.CANCELLED, "ends no attempt"),
    ],
)
def test_an_attempt_is_dropped_only_on_a_way_to_waiting(phase, trigger, words):
    with pytest.raises(IllegalTransition, match=words):
        without_attempt(record(attempt(phase)), trigger)


@pytest.mark.parametrize(
    ("phase", "session_state", "news"),
    [
        ("running", "IN_PROGRESS", ()),
        ("running", "PLANNING", (step("running", session_state="PLANNING"),)),
        ("in_review", "IN_PROGRESS", (step("in_review"),)),
    ],
)
def test_the_timeline_gains_a_step_when_the_state_or_a_running_sessions_changes(phase, session_state, news):
    past = (step("starting", ago(hours=2)), step("running", ago(hours=1), "IN_PROGRESS"))
    assert noted(attempt(phase, session=session_ref(session_state), timeline=past), NOW).timeline == (*past, *news)


def test_the_timeline_keeps_the_newest_fifty_steps():
    past = tuple(step("starting", ago(minutes=minutes)) for minutes in range(50, 0, -1))
    assert noted(attempt("done", timeline=past), NOW).timeline == (*past[1:], step("done"))
