"""The tables of a session, a pull request and a round: every move, and every mix that cannot be written."""

import pytest

from agent_dispatch.core.attempt.record import AttemptState
from agent_dispatch.core.attempt.transitions import ATTEMPT_TABLE, WAITING, Trigger
from agent_dispatch.core.pull_request.record import FollowUp, PullState, RoundState
from agent_dispatch.core.pull_request.transitions import (
    PULL_TABLE,
    ROUND_TABLE,
    PullTrigger,
    RoundTrigger,
    can_move_round,
    move_pull,
    move_round,
)
from agent_dispatch.core.session.record import SessionPhase, SessionTracking
from agent_dispatch.core.session.transitions import (
    SESSION_TABLE,
    SessionTrigger,
    move_session,
    stop_if_alive,
    with_session,
    withdraw_stop,
)
from agent_dispatch.core.state_table import IllegalTransition
from tests.support.builders import NOW, attempt, session_ref
from tests.support.pull_builders import in_review, round_


def in_phase(phase):
    return attempt(session_phase=phase, session=None if phase in ("sought", "lost") else session_ref())


@pytest.mark.parametrize(
    ("table", "first", "states", "triggers"),
    [
        (ATTEMPT_TABLE, WAITING, {WAITING, *AttemptState}, Trigger),
        (SESSION_TABLE, SessionPhase.SOUGHT, SessionPhase, SessionTrigger),
        (PULL_TABLE, PullState.NOT_IN_REVIEW, PullState, PullTrigger),
        (ROUND_TABLE, RoundState.SENDING, RoundState, RoundTrigger),
    ],
    ids=["attempt", "session", "pull request", "round"],
)
def test_a_table_reaches_every_state_uses_every_trigger_and_never_says_two_things(table, first, states, triggers):
    reached = {first}
    for _ in states:
        reached |= {target for (source, _), target in table.targets.items() if source in reached}
    assert reached == set(states)
    assert {trigger for _, trigger in table.targets} == set(triggers)
    assert len(table.targets) == sum(len(sources) for sources, _, _ in table.rows)


@pytest.mark.parametrize(
    ("phase", "alive", "stopping", "stopped", "withdrawn", "found"),
    [
        ("sought", False, False, "sought", "sought", "working"),
        ("lost", False, False, "lost", "lost", "working"),
        ("working", True, False, "stopping", "working", "working"),
        ("silent", True, False, "unresponsive", "silent", "silent"),
        ("stopping", True, True, "stopping", "working", "stopping"),
        ("unresponsive", True, True, "unresponsive", "silent", "unresponsive"),
        ("ended", False, False, "ended", "ended", "ended"),
    ],
)
def test_each_phase_of_a_session(phase, alive, stopping, stopped, withdrawn, found):
    before, another = in_phase(phase), session_ref(id="s2")
    assert (before.is_alive, before.is_stopping) == (alive, stopping)
    assert (stop_if_alive(before).tracking.phase, withdraw_stop(before).tracking.phase) == (stopped, withdrawn)
    assert with_session(before, another).tracking == SessionTracking(SessionPhase(found), another)


@pytest.mark.parametrize(
    ("phase", "trigger", "then"),
    [
        ("lost", SessionTrigger.NOT_FOUND_YET, "sought"),
        ("silent", SessionTrigger.SIGN_OF_LIFE, "working"),
        ("unresponsive", SessionTrigger.SIGN_OF_LIFE, "stopping"),
        ("stopping", SessionTrigger.FELL_SILENT, "unresponsive"),
        ("unresponsive", SessionTrigger.ENDED, "ended"),
    ],
)
def test_only_its_end_or_a_withdrawal_forgets_that_a_session_was_told_to_stop(phase, trigger, then):
    after = move_session(in_phase(phase), trigger, resumed_at=NOW).tracking
    assert (after.phase, after.resumed_at) == (then, NOW)


@pytest.mark.parametrize(
    ("phase", "trigger"),
    [
        ("ended", SessionTrigger.STOP),
        ("ended", SessionTrigger.FELL_SILENT),
        ("sought", SessionTrigger.ENDED),
        ("working", SessionTrigger.FOUND),
        ("working", SessionTrigger.NOT_FOUND_IN_TIME),
    ],
)
def test_a_session_makes_no_other_move(phase, trigger):
    with pytest.raises(IllegalTransition, match=f"The session has no way from {phase} on '{trigger}'"):
        move_session(in_phase(phase), trigger)


@pytest.mark.parametrize("state", ["pushed", "unchanged", "answered", "cancelled", "limited"])
def test_a_round_that_has_ended_stays_so(state):
    assert [trigger for trigger in RoundTrigger if can_move_round(in_review(round_(state)), trigger)] == []
    with pytest.raises(IllegalTransition, match=f"The round has no way from {state}"):
        move_round(in_review(round_(state)), RoundTrigger.ARRIVED)


def test_only_the_last_round_moves_and_its_cool_down_ends_with_the_refusal():
    first = round_("pushed", id="round-0-a")
    refused = move_round(in_review(first, round_("sending")), RoundTrigger.REFUSED, until=NOW)
    assert refused.follow_up.rounds == (first, round_("refused", until=NOW))
    assert move_round(refused, RoundTrigger.UNCONFIRMED).follow_up.rounds == (first, round_("lost"))
    assert can_move_round(refused, RoundTrigger.ARRIVED) and not can_move_round(in_review(), RoundTrigger.ARRIVED)


@pytest.mark.parametrize(("state", "then"), [("revising", "waiting"), ("not_in_review", "not_in_review")])
def test_a_pull_request_whose_round_is_given_back_is_read_again_soon(state, then):
    assert move_pull(in_review(pull_state=state), PullTrigger.ROUND_GIVEN_BACK).followed_pull.state == then
    with pytest.raises(IllegalTransition, match="The pull request has no way from ready"):
        move_pull(in_review(pull_state="ready"), PullTrigger.ROUND_GIVEN_BACK)


@pytest.mark.parametrize(
    "mix",
    [
        pytest.param(lambda: SessionTracking(SessionPhase.STOPPING), id="stopping no session"),
        pytest.param(lambda: SessionTracking(SessionPhase.LOST, session_ref()), id="a lost session that is known"),
        pytest.param(lambda: round_("running", until=NOW), id="a cool-down with no refusal"),
        pytest.param(lambda: FollowUp(due_at=NOW), id="due with no cause"),
    ],
)
def test_an_impossible_mix_cannot_be_written(mix):
    with pytest.raises(ValueError):
        mix()
