"""What is done about a session of the issue that is not its attempt's own."""

import pytest

from agent_dispatch.core.attempt.record import AttemptState, Transition
from agent_dispatch.core.issue.observed import Origin
from agent_dispatch.core.issue.record import OtherSession
from agent_dispatch.core.session.on_other_sessions import apply_others
from tests.support.builders import JULES, NOW, PULL, ago, attempt, issue, linked, other, record, session, state, why

OPEN, REF = issue(), OtherSession(lane=JULES, id="s2")
MOVED = issue(
    transferred_from=(Origin(id=3, name="acme/first"), Origin(id=4, name="acme/next"), Origin(id=2, name="acme/old"))
)
RUNNING, DUPLICATE = ("running", "started"), ("needs_attention", "duplicate_session")


def apply(stored, *others, issue=OPEN):
    return apply_others(stored, issue, others, "new", NOW)


@pytest.mark.parametrize(
    ("stored", "found", "then", "listed"),
    [
        (record(attempt()), other(), DUPLICATE, True),
        (record(attempt()), other(live=False), DUPLICATE, True),
        (record(attempt()), other("PAUSED", live=False), RUNNING, False),
        (record(attempt()), other(None, problem="Down."), DUPLICATE, True),
        (record(attempt(), others=(REF,)), other(), RUNNING, True),
        (record(attempt(), others=(REF,)), other("FAILED"), RUNNING, False),
        (record(attempt("starting")), other(), ("starting", "starting"), False),
        (record(attempt("held")), other(), DUPLICATE, True),
        (record(attempt("held", session=None)), other(), ("needs_attention", "cancelled"), True),
    ],
)
def test_a_second_session_at_work_is_flagged_once(stored, found, then, listed):
    after = apply(stored, found)
    assert (state(after), after.sessions.others) == (then, (REF,) * listed)
    assert [step.at for step in after.attempt.timeline] == [NOW] * (then == DUPLICATE)


def test_with_no_attempt_a_session_that_has_come_to_life_is_followed():
    after = apply(record(known=("jules/s2", "jules/s0")), other())
    assert (state(after), after.attempt.id, after.attempt.began_at) == (("running", "adopted"), "new", NOW)
    assert after.sessions.known == ("jules/s0", "jules/s2")


@pytest.mark.parametrize(
    ("facts", "link", "then"),
    [
        ({"pull_request_urls": (PULL,)}, linked(), DUPLICATE),
        ({"pull_request_urls": (PULL,)}, linked("closed"), RUNNING),
        ({"branch": "fix"}, linked(branch="fix"), DUPLICATE),
        ({"branch": "fix"}, linked(branch="another"), RUNNING),
        ({}, linked(), RUNNING),
    ],
)
def test_an_ended_session_with_an_open_pull_request_is_a_duplicate_too(facts, link, then):
    found, shown = other(session=session("COMPLETED", **facts)), issue(linked_pulls=(link,))
    assert state(apply(record(attempt()), found, issue=shown)) == then
    assert apply(record(), found, issue=shown).attempt is None


@pytest.mark.parametrize(
    ("found", "closed_seconds", "kept"),
    [
        (other(), 86_400, True),
        (other(can_cancel=False), 0, False),
        (other("FAILED"), 0, False),
        (other(None, problem="Down."), 86_399, True),
        (other(None, problem="Down."), 86_400, False),
    ],
)
def test_a_closed_issue_keeps_the_sessions_that_it_can_still_stop(found, closed_seconds, kept):
    steps = tuple(Transition(state=AttemptState.DONE, at=ago(seconds=s)) for s in (10**6, 10**6, closed_seconds))
    after = apply(record(attempt("done", timeline=steps), open=False), found)
    assert (state(after), after.sessions.others) == (("done", "completed"), (REF,) * kept)


@pytest.mark.parametrize(
    ("before", "others", "id", "ending"),
    [
        (None, [other(left_behind=True)], "new", ", which is still at work: https://agent.test/s2"),
        (attempt(reason="imported", lane=None, session=None), [], "a1", "."),
    ],
)
def test_an_issue_that_an_agent_had_before_its_transfer_is_held(before, others, id, ending):
    held = apply(record(before), *others, issue=MOVED).attempt
    assert held.why == why("transferred", f"It was transferred from acme/old while an agent had it there{ending}")
    assert (held.id, held.state, held.timeline[-1].at) == (id, "held", NOW)


@pytest.mark.parametrize(
    ("before", "found", "then"),
    [(attempt(), other(left_behind=True), DUPLICATE), (None, other(), ("running", "adopted"))],
)
def test_a_transfer_does_not_hold_work_that_began_here(before, found, then):
    assert state(apply(record(before), found, issue=MOVED)) == then
