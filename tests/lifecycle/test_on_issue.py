"""What closing, reopening and labels do to a record."""

import pytest

from agent_dispatch.core.issue.on_issue import note_issue, note_unreadable, personal_veto
from tests.support.builders import (
    NOW,
    PHASES,
    added,
    ago,
    attempt,
    backoff,
    issue,
    later,
    policy,
    record,
    search,
    session_ref,
    state,
    view,
    why,
)


def note(stored, seen, **keys):
    return note_issue(stored, seen, policy(**keys), "new", NOW)


@pytest.mark.parametrize(("labels", "rank", "held"), [([], 7, False), (["Legacy", "bug"], -9_999_999_993, True)])
def test_the_title_the_rank_and_another_dispatchers_label_are_noted(labels, rank, held):
    after = note(record(todo="look", open=False), issue(labels, title="New"), bonus_weights={"bug": 1})
    assert after == record(
        title="New", rank=rank, held_by_label=held, opened_at=issue().created_at, author=issue().author.login
    )


@pytest.mark.parametrize(
    ("phase", "seconds", "then"),
    [
        ("reserved", 299, ("reserved", "starting")),
        ("reserved", 300, ("rejected", "never_sent")),
        ("starting", 300, ("starting", "starting")),
    ],
)
def test_only_a_reservation_expires_and_after_five_minutes(phase, seconds, then):
    stored = record(attempt(phase, began_at=ago(seconds=seconds)))
    unread = note_unreadable(stored, backoff(), NOW)
    assert state(note(stored, issue())) == state(unread) == then and unread.backoffs == {"Read": backoff()}


@pytest.mark.parametrize("seen", [issue(open=False), None], ids=["closed", "gone"])
@pytest.mark.parametrize("phase", PHASES)
def test_closing_ends_any_attempt_and_rolls_back_one_that_sent_nothing(phase, seen):
    after = note(record(attempt(phase), queue="T1", queued_at=NOW), seen)
    unsent = {"reserved": ("rejected", "never_sent"), "rejected": ("rejected", "create_refused")}
    assert state(after) == unsent.get(phase, ("done", "issue_closed"))
    assert (after.open, after.queue, after.grounds.queued_at, after.standing.reason) == (
        False,
        None,
        None,
        "issue_closed",
    )
    assert [step.at for step in after.attempt.timeline] == ([] if phase == "rejected" else [NOW])


@pytest.mark.parametrize(("seen", "words"), [(issue(open=False), "is closed"), (None, "no such issue")])
def test_a_closed_issue_is_told_from_one_that_is_gone(seen, words):
    assert words in note(record(), seen).standing.message


@pytest.mark.parametrize(
    ("stored", "stops"),
    [
        (record(attempt()), True),
        (record(attempt(session=session_ref("FAILED"))), False),
        (record(attempt("done", session=session_ref()), open=False), False),
    ],
)
def test_closing_stops_a_live_session_once(stored, stops):
    assert note(stored, issue(open=False)).attempt.is_stopping is stops


def test_reopening_holds_an_attempt_that_had_ended():
    after = note(record(attempt("done"), open=False), issue())
    assert (state(after), after.open, after.attempt.timeline[-1].at) == (("needs_attention", "reopened"), True, NOW)


@pytest.mark.parametrize(
    ("facts", "is_open", "kept"),
    [
        ({"until": later(seconds=1)}, True, True),
        ({"until": NOW}, True, False),
        ({"until": NOW, "bars_until": ago(days=1)}, True, True),
        ({"until": NOW, "bars_until": ago(days=1)}, False, False),
        ({"until": later(seconds=1)}, False, True),
    ],
)
def test_a_search_ends_with_its_time_unless_it_keeps_an_open_issue_cooling_down(facts, is_open, kept):
    assert note(record(searches=(search(**facts),)), issue(open=is_open)).sessions.searches == (search(**facts),) * kept


@pytest.mark.parametrize(
    ("labels", "stored_as", "reason"),
    [
        (["attention", "dispatched", "completed"], "held", "flagged"),
        (["dispatched", "completed"], "running", "imported"),
        (["completed"], "done", "completed"),
    ],
)
def test_a_state_label_with_no_attempt_is_imported(labels, stored_as, reason):
    made = note(record(), issue(labels)).attempt
    words = f"It carried `{labels[0]}` from an attempt that this store does not know."
    assert (made.id, made.state, made.why, made.timeline[0].at) == ("new", stored_as, why(reason, words), NOW)


@pytest.mark.parametrize("stored", [record(view=view(clearing=True)), record(attempt("in_review"))])
def test_a_label_of_our_own_is_not_imported(stored):
    assert note(stored, issue(["dispatched"])).attempt == stored.attempt


@pytest.mark.parametrize(("at", "began"), [(ago(hours=1), ago(hours=1)), (later(seconds=5), NOW), (None, NOW)])
def test_an_imported_attempt_began_with_its_label_and_not_in_the_future(at, began):
    seen = issue(["dispatched"], label_events=(added("dispatched", at=at),) if at else ())
    assert note(record(), seen).attempt.began_at == began


@pytest.mark.parametrize(
    ("seen", "veto"),
    [
        (issue(["veto"]), "maintainer added `veto`"),
        (issue(["veto"], label_events=(added("veto", by="stale[bot]"),)), None),
        (issue(["veto"], label_events=()), None),
        (issue(["attention"]), None),
    ],
)
def test_only_a_veto_that_a_person_is_seen_to_have_added_is_personal(seen, veto):
    assert personal_veto(seen, policy()) == veto
