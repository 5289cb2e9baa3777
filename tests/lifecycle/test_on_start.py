"""The steps of a start. Create is sent at most once, and any session that it made is found."""

import pytest

from agent_dispatch.core.attempt import on_start
from agent_dispatch.core.attempt.on_start import SessionSearch
from tests.support.builders import (
    CURSOR,
    JULES,
    NOW,
    ago,
    attempt,
    facts_of,
    lane,
    later,
    record,
    search,
    session_record,
    session_ref,
    state,
    why,
)

NOT_OURS = [record(), record(attempt("starting", id="a2")), record(attempt("running"))]
EARLIER = search(attempt_id="a0", lane=CURSOR)


def starting(**facts):
    return record(attempt("starting"), **{"searches": (search(),)} | facts)


def refuse(stored, reason="create_refused"):
    return on_start.refused(stored, "a1", lane(cooldown_minutes=5), why(reason), "Bad prompt", NOW)


def adopt(stored, *marked):
    return on_start.adopt(stored, list(marked), "new", NOW)


def test_a_reservation_takes_the_issue_out_of_the_queue_and_counts_as_a_start():
    after = on_start.reserve(record(queue="T1"), "a1", lane(), NOW)
    expected = {"id": "a1", "state": "reserved", "lane": JULES, "began_at": NOW, "started_at": NOW}
    assert (facts_of(after.attempt, expected), after.queue) == (expected, None)
    assert after.why == why("starting", "It is being started on lane jules.")


def test_an_issue_that_no_lane_can_take_is_held_and_counts_as_no_start():
    expected = {"id": "a1", "state": "held", "began_at": NOW, "started_at": None}
    assert facts_of(on_start.unstartable(record(), "a1", why("prompt_too_long"), NOW).attempt, expected) == expected


def test_the_search_for_a_session_is_stored_before_create_is_sent():
    after = on_start.begin(record(attempt("reserved", began_at=ago(seconds=299)), searches=(EARLIER,)), "a1", NOW)
    assert (state(after), after.attempt.started_at, after.attempt.timeline[-1].at) == (("starting",) * 2, NOW, NOW)
    assert after.sessions.searches == (EARLIER, search(sent_at=NOW, until=later(days=7)))


@pytest.mark.parametrize(
    "held", [None, attempt("reserved", id="a2"), attempt("reserved", began_at=ago(seconds=300)), attempt("starting")]
)
def test_a_reservation_that_was_lost_or_used_begins_nothing(held):
    assert on_start.begin(record(held), "a1", NOW) == record(held)


@pytest.mark.parametrize(
    ("stored", "send_by", "may"),
    [(starting(), NOW, True), (starting(), ago(seconds=1), False), *((other, NOW, False) for other in NOT_OURS)],
)
def test_create_is_sent_only_by_its_attempt_and_within_its_window(stored, send_by, may):
    assert on_start.may_create(stored, "a1", send_by, NOW) is may


@pytest.mark.parametrize("phase", ["reserved", "starting"])
def test_what_was_never_sent_is_rolled_back_and_not_searched_for(phase):
    after = on_start.never_sent(record(attempt(phase), searches=(EARLIER, search())), "a1", why("never_sent"), NOW)
    assert (state(after), after.attempt.started_at, after.sessions.searches) == (
        ("rejected", "never_sent"),
        None,
        (EARLIER,),
    )
    assert after.attempt.timeline[-1].at == NOW


def test_what_was_never_sent_uses_no_start_even_if_its_issue_has_closed_meanwhile():
    after = on_start.never_sent(record(attempt("done", session=None), open=False), "a1", why("never_sent"), NOW)
    assert (after.attempt.state, after.attempt.started_at) == ("done", None)


@pytest.mark.parametrize(("other", "clears"), [(None, True), (attempt("rejected"), True), (attempt(id="a2"), False)])
def test_a_lost_reservation_has_its_label_cleared_unless_another_attempt_needs_it(other, clears):
    after = on_start.never_sent(record(other), "a1", why("never_sent"), NOW)
    assert (after.attempt, after.view.clearing) == (other, clears)


def test_a_refusal_is_rolled_back_and_the_issue_cools_down():
    unconfirmed, here, there = (
        search(attempt_id="a0"),
        search(attempt_id="a0", refused=True),
        search(attempt_id="a0", refused=True, lane=CURSOR),
    )
    after = refuse(starting(searches=(unconfirmed, here, there, search()), refused_by=("jules", "cursor")))
    assert after.sessions.searches == (
        unconfirmed,
        there,
        search(until=later(days=1), bars_until=later(minutes=5), refused=True),
    )
    assert (after.next_start.refused_by, after.attempt.started_at, after.attempt.report.note) == (
        ("cursor", "jules"),
        None,
        "Bad prompt",
    )


@pytest.mark.parametrize(
    ("before", "reason", "refusals", "stored_as", "then"),
    [
        (1, "create_refused", 2, "rejected", why("create_refused")),
        (2, "backpressure", 2, "rejected", why("backpressure")),
        (
            2,
            "create_refused",
            3,
            "needs_attention",
            why("refused_repeatedly", "Starting it was refused 3 times. Because."),
        ),
    ],
)
def test_the_third_refusal_that_is_the_issues_fault_quarantines_it(before, reason, refusals, stored_as, then):
    after = refuse(starting(refusals=before), reason)
    assert (after.next_start.refusals, after.attempt.state, after.attempt.why) == (refusals, stored_as, then)
    assert after.attempt.timeline[-1].at == NOW


def test_an_unknown_outcome_keeps_the_slot_and_the_search():
    after = on_start.unconfirmed(starting(), "a1", why("create_unconfirmed"), NOW)
    assert (state(after), after.sessions.searches) == (("starting", "create_unconfirmed"), (search(),))
    assert after.attempt.timeline[-1].at == NOW


@pytest.mark.parametrize("stored", NOT_OURS)
def test_a_late_outcome_changes_nothing_once_the_record_has_moved_on(stored):
    assert refuse(stored) == stored
    assert on_start.unconfirmed(stored, "a1", why("create_unconfirmed"), NOW) == stored


def test_a_confirmed_session_ends_the_search_the_cool_down_and_the_count_of_refusals():
    stored = record(
        attempt("starting", note="Refused.", session_phase="lost", lane=None),
        searches=(search(attempt_id="a0", bars_until=NOW), search()),
        known=("jules/s0",),
        refusals=2,
        refused_by=("cursor",),
        retry_lane="jules",
    )
    after = on_start.created(stored, "a1", session_record(), NOW)
    expected = {"state": "running", "lane": JULES, "session": session_ref(), "note": None, "phase": "working"}
    assert facts_of(after.attempt, expected) == expected
    assert after.why == why("started", "It was handed to an agent on lane jules.")
    assert (after.sessions.searches, after.sessions.known) == ((search(attempt_id="a0"),), ("jules/s0", "jules/s1"))
    assert (
        after.next_start.refusals,
        after.next_start.refused_by,
        after.next_start.retry_lane,
        after.attempt.timeline[-1].at,
    ) == (0, (), None, NOW)


@pytest.mark.parametrize(("ours", "counted"), [(None, ago(minutes=10)), (ago(hours=1), ago(minutes=10)), (NOW, NOW)])
def test_a_start_counts_from_the_later_of_our_time_and_the_providers(ours, counted):
    after = on_start.created(record(attempt("starting", started_at=ours)), "a1", session_record(), NOW)
    assert after.attempt.started_at == counted


@pytest.mark.parametrize("stored", NOT_OURS)
def test_a_reply_that_was_overtaken_only_asks_for_another_sync(stored):
    after = on_start.created(stored, "a1", session_record("s2"), NOW)
    assert (after.attempt, after.sessions.known, after.view.pending) == (stored.attempt, (), True)


def test_a_session_of_an_issue_that_has_closed_is_to_be_stopped():
    closed = record(attempt("starting"), open=False, standing=why("issue_closed"))
    after = on_start.created(closed, "a1", session_record(), NOW)
    assert (state(after), after.attempt.is_stopping) == (("done", "issue_closed"), True)
    assert after.attempt.timeline[-1].at == NOW


@pytest.mark.parametrize(
    ("before", "id", "then"),
    [
        (None, "new", ("running", "adopted")),
        (attempt("reserved"), "a1", ("running", "adopted")),
        (attempt("starting"), "a1", ("running", "adopted")),
        (attempt("rejected"), "a1", ("running", "adopted")),
        (attempt("held", session=None), "a1", ("needs_attention", "cancelled")),
    ],
)
def test_a_session_with_the_marker_is_adopted_and_a_hold_stays(before, id, then):
    after = adopt(record(before), session_record())
    assert (after.attempt.id, state(after), after.attempt.session) == (id, then, session_ref())
    assert after.sessions.known == ("jules/s1",)


def test_a_session_that_an_attempt_has_had_is_never_adopted_again():
    assert adopt(record(known=("jules/s1",)), session_record()) == record(known=("jules/s1",))


@pytest.mark.parametrize(
    ("before", "best", "other"),
    [
        pytest.param(attempt("starting"), {"live": False, "attempt_id": "a1"}, {"attempt_id": "a0"}, id="its own"),
        pytest.param(None, {"created_at": ago(days=1)}, {"live": False, "attempt_id": None}, id="a live one"),
        pytest.param(None, {"created_at": NOW}, {}, id="the newest"),
    ],
)
def test_of_several_sessions_the_likeliest_is_adopted(before, best, other):
    assert adopt(record(before), session_record("s1", **other), session_record("s2", **best)).attempt.session.id == "s2"


@pytest.mark.parametrize(
    ("stored", "live", "then"),
    [
        (record(), False, ("running", "adopted")),
        (record(), True, ("needs_attention", "duplicate_session")),
        (record(known=("jules/s0",)), False, ("needs_attention", "duplicate_session")),
        (starting(), False, ("needs_attention", "duplicate_session")),
        (record(attempt("done"), open=False), True, ("done", "duplicate_session")),
    ],
)
def test_a_second_session_is_flagged_unless_it_is_an_earlier_attempt_of_a_lost_store(stored, live, then):
    after = adopt(stored, session_record(created_at=NOW), session_record("s2", live=live))
    assert (state(after), after.sessions.known[-2:]) == (then, ("jules/s1", "jules/s2"))
    assert {step.at for step in after.attempt.timeline} == {NOW}


def test_at_most_five_duplicates_are_named():
    found = [session_record("c0", CURSOR), *(session_record(f"s{n}", url=None) for n in range(2, 7))]
    assert adopt(record(attempt()), *found).why.message == (
        "It has more than one session: also https://agent.test/c0 on lane cursor, s2 on lane jules, "
        "s3 on lane jules, s4 on lane jules, s5 on lane jules. Stop all but one."
    )


@pytest.mark.parametrize(("doubts", "cooling"), [({}, False), ({"cursor": "Down."}, False), ({"jules": "Down."}, True)])
def test_a_cool_down_ends_with_a_search_of_its_lane_that_leaves_no_doubt(doubts, cooling):
    stored = record(searches=(search(bars_until=NOW),))
    after = on_start.after_search(stored, SessionSearch(marked=[], doubts=doubts), "new", NOW)
    assert after.sessions.searches == (search(bars_until=NOW if cooling else None),)


def test_a_search_adopts_what_it_finds():
    found = on_start.after_search(record(), SessionSearch(marked=[session_record()], doubts={}), "new", NOW).attempt
    assert (found.id, found.began_at) == ("new", NOW)
    assert found.why == why("adopted", "Its session was found on lane jules, and is followed.")
