import pytest

from agent_dispatch.core.issue.record import PendingCreate
from agent_dispatch.core.pull_request import on_round
from tests.support.builders import (
    JULES,
    NOW,
    attempt,
    facts_of,
    having,
    lane,
    later,
    pull,
    record,
    search,
    session_record,
    session_ref,
    why,
)
from tests.support.pull_builders import NAME, in_review, round_

OTHER_SEARCH = search(attempt_id="a0")
REVISING = why("revising", "The agent is revising its pull request, in round 1.")


def sending(state="sending", *, facts=None, **more):
    return record(in_review(round_(state), facts=facts), searches=(OTHER_SEARCH, search(round=NAME)), **more)


@pytest.mark.parametrize(("due", "automatic"), [(("ci:h1",), 1), (("command:5", "ci:h1"), 0)])
def test_reserving_spends_what_is_due(due, automatic):
    before = in_review(due=due, due_at=NOW, pull_state="stuck", spent=("review:1",))
    after = on_round.reserve(record(before, todo="round"), NAME, "t1", NOW, own_session=False)
    made = round_("sending", causes=due, began_at=NOW, turn_before="t1")
    assert after.attempt.follow_up == in_review(made, spent=("review:1", *due), automatic_sent=automatic).follow_up
    assert (after.todo, after.sessions.searches, after.attempt.why, after.holds_lane) == (None, (), REVISING, "jules")
    assert after.attempt.followed_pull.state == "revising"
    assert after.attempt.timeline[-1].at == NOW and on_round.next_name(after.attempt, "b") == "round-2-b"


def test_a_round_with_a_session_of_its_own_is_looked_for():
    before = record(in_review(due=("ci:h1",)), searches=(earlier := search(round="round-0-a"),))
    after = on_round.reserve(before, NAME, None, NOW, own_session=True)
    assert after.sessions.searches == (earlier, PendingCreate(JULES, "a1", NOW, later(days=1), round=NAME))


def test_an_answer_before_any_pull_request_goes_back_to_running():
    asked = attempt("needs_attention", due=("command:5",), head="h0")
    after = on_round.reserve(record(asked), NAME, None, NOW, own_session=True).attempt
    assert (after.state, after.why) == ("running", why("resumed", "The agent has the answer, and goes on."))
    assert (after.follow_up.live.head, after.timeline[-1].at) == (None, NOW)


@pytest.mark.parametrize("before", [in_review(), in_review(round_(), due=("review:1",))])
def test_nothing_is_reserved_beside_a_live_round_or_with_nothing_due(before):
    with pytest.raises(AssertionError):
        on_round.reserve(record(before), "round-2-b", None, NOW, own_session=False)


@pytest.mark.parametrize("state", ["sending", "refused", "lost"])
@pytest.mark.parametrize("session", [None, session_record("s1")])
def test_a_round_that_arrives_wakes_its_session(state, session):
    old = {"note": "Done.", "outcome": "failed", "fault": "limit", "finished_at": NOW}
    before = record(
        in_review(
            round_(state, until=NOW if state == "refused" else None), pull_state="revising", refusals=2, facts=old
        )
    )
    before = having(before, searches=(OTHER_SEARCH, search(round=NAME)))
    after = on_round.arrived(before, NAME, session, NOW)
    assert after.attempt == in_review(round_(), facts={"session": session_ref(), "resumed_at": NOW})
    assert (after.sessions.searches, after.sessions.known) == ((OTHER_SEARCH,), ())


def test_a_new_session_becomes_the_attempts_and_its_cost_starts_afresh():
    before = sending(facts={"ending": "1"}, known=("jules/s1",))
    after = on_round.arrived(before, NAME, session_record("s2"), NOW)
    expected = {"ending": None}
    assert facts_of(after.attempt, expected) == expected and after.sessions.known == ("jules/s1", "jules/s2")
    assert after.attempt.session == session_ref(id="s2", url="https://agent.test/s2")


@pytest.mark.parametrize(
    ("before", "stopped"),
    [
        (sending(open=False), True),
        (sending(facts={"pull_requests": (pull("closed"),)}), True),
        (sending(facts={"pull_requests": ()}), False),
    ],
)
def test_a_round_that_arrives_too_late_is_stopped(before, stopped):
    assert on_round.arrived(before, NAME, None, NOW).attempt.is_stopping is stopped


@pytest.mark.parametrize("before", [record(), record(in_review()), sending("running"), sending("pushed")])
def test_a_late_outcome_changes_no_round(before):
    assert on_round.arrived(before, NAME, None, NOW) == before.mark_dirty()
    assert on_round.refused(before, NAME, lane(), None, NOW) == on_round.never_sent(before, NAME) == before
    assert on_round.never_sent(sending(), "round-1-b") == sending()


@pytest.mark.parametrize(("said", "note"), [("Full.", "Full."), (None, "Done.")])
def test_a_refusal_keeps_the_causes_spent_through_the_cool_down(said, note):
    after = on_round.refused(sending(facts={"note": "Done."}), NAME, lane(), said, NOW)
    assert after.attempt == in_review(round_("refused", until=later(minutes=5)), refusals=1, facts={"note": note})
    assert after.sessions.searches == (OTHER_SEARCH, search(bars_until=later(minutes=5), refused=True, round=NAME))


def test_a_round_that_was_never_sent_gives_only_its_own_causes_back():
    earlier = round_("pushed", id="round-0-a", causes=("review:1",))
    after = on_round.never_sent(record(in_review(earlier, round_("sending")), searches=(search(round=NAME),)), NAME)
    expected = in_review(earlier, fingerprint=None, pull_state="waiting", facts={"why": why("in_review")})
    assert (after.attempt, after.sessions.searches) == (expected, ())


@pytest.mark.parametrize("state", ["sending", "refused", "lost"])
def test_a_session_that_carries_the_rounds_name_is_the_round(state):
    after = on_round.take_found(sending(state), [session_record("s2", round=NAME)], NOW).attempt
    assert (after.session.id, after.follow_up.live.state, after.tracking.resumed_at) == ("s2", "running", NOW)
    assert after.follow_up.automatic


@pytest.mark.parametrize(
    ("before", "found"),
    [
        (record(), session_record("s2", round=NAME)),
        (record(attempt("starting")), session_record("s2", round=NAME)),
        (sending(), session_record("s2")),
        (sending(), session_record("s2", round=NAME, attempt_id="a0")),
        (sending(), session_record("s2", round="round-1-b")),
        (sending(known=("jules/s2",)), session_record("s2", round=NAME)),
        (record(attempt("running")), session_record("s2", round=NAME)),
    ],
)
def test_no_other_session_is(before, found):
    assert on_round.take_found(before, [found], NOW) == before


def test_forgotten_rounds_are_followed_and_end_the_automatic_ones():
    found = [session_record("s3", round="round-2-b", created_at=NOW), session_record("s2", round=NAME)]
    after = on_round.take_found(record(in_review()), found, NOW)
    assert (after.attempt.session.id, after.sessions.known) == ("s3", ("jules/s2", "jules/s3"))
    assert (after.attempt.follow_up.automatic, after.attempt.tracking.resumed_at) == (False, NOW)
