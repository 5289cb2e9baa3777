"""Which entries an attempt has, which is at work, and to which a figure belongs."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from agent_dispatch.core.model.result import AgentResult
from agent_dispatch.core.render.amounts import cost
from agent_dispatch.core.spend import ledger
from agent_dispatch.core.spend.record import Charge, Cost
from tests.support.builders import CURSOR, NOW, ago, attempt, entry, record, session, session_ref
from tests.support.pull_builders import NAME, in_review, round_

IDLE = session_ref("AWAITING_USER_FEEDBACK")
HOUR = ago(hours=1)
START = entry(state="at_work")
UNSENT = entry(NAME, "at_work", session_id=None)
PRICED = entry(amount=2)
SECOND_SESSION = {"session": session_ref(id="s2")}


@pytest.mark.parametrize(
    ("work", "before", "after"),
    [
        (None, [START], [START]),
        (attempt(lane=None), [], []),
        (attempt("needs_attention", session=None, started_at=None), [], []),
        (attempt("reserved"), [], [entry(state="at_work", began_at=ago(minutes=1), session_id=None)]),
        (attempt("starting", started_at=NOW), [], [entry(state="at_work", started_at=NOW, session_id=None)]),
        (attempt(session=None), [], [replace(START, session_id=None)]),
        (attempt(), [replace(START, session_id=None)], [START]),
        (attempt(lane=CURSOR), [START], [replace(START, lane=CURSOR)]),
        (attempt("rejected", started_at=None), [START], [entry(started_at=None)]),
        (attempt("starting", started_at=None), [START], [entry(started_at=None)]),
        (attempt("needs_attention", session=None), [], [entry(session_id=None)]),
        (attempt(), [entry(attempt_id="a0")], [entry(attempt_id="a0"), START]),
        (attempt(session=IDLE), [PRICED], [entry(state="at_work", amount=2)]),
        (attempt("in_review"), [START], [entry()]),
        (attempt("in_review", session=IDLE), [START], [START]),
        (attempt("in_review", session=IDLE), [entry(state="at_work", amount=0)], [entry(amount=0)]),
        (attempt("in_review", session=session_ref()), [PRICED], [entry(state="at_work", amount=2)]),
        (attempt(**SECOND_SESSION), [START], [entry()]),
    ],
)
def test_a_start_has_an_entry_that_is_at_work_while_it_may_cost_more(work, before, after):
    assert ledger.keep_up(record(work, spend=tuple(before))).spend == tuple(after)


@pytest.mark.parametrize(
    ("work", "before", "after"),
    [
        (in_review(round_("sending")), None, UNSENT),
        (in_review(round_("refused")), UNSENT, replace(UNSENT, started_at=None)),
        (in_review(), UNSENT, entry(NAME, session_id=None, started_at=None)),
        (in_review(round_("lost")), replace(UNSENT, started_at=None), entry(NAME, session_id=None)),
        (in_review(round_()), UNSENT, entry(NAME, "at_work")),
        (in_review(round_(), facts=SECOND_SESSION), UNSENT, entry(NAME, "at_work", session_id="s2")),
        (in_review(round_(), facts=SECOND_SESSION), entry(NAME), entry(NAME, "at_work")),
        (in_review(round_("pushed")), entry(NAME, "at_work"), entry(NAME)),
        (in_review(round_("pushed"), facts={"session": session_ref()}), entry(NAME), entry(NAME, "at_work")),
        (in_review(round_("pushed", id="round-30-b")), entry(NAME, session_id=None), entry(NAME, session_id=None)),
        (in_review(), entry(NAME, "at_work"), entry(NAME)),
    ],
)
def test_a_round_counts_from_when_it_is_sent_unless_it_did_not_happen(work, before, after):
    spend = (PRICED, before) if before else (PRICED,)
    assert ledger.keep_up(record(work, spend=spend)).spend == (PRICED, after)


def noted(entries, read, result=None, work=None):
    return ledger.note_figures(record(work or attempt(), spend=tuple(entries)), read, result, "USD", NOW)


def charged(amount, *, rise=None, at=NOW, of=START, **facts):
    return replace(of, amount=amount, unit="USD", charges=(Charge(at, rise or amount),), **facts)


@pytest.mark.parametrize(
    ("before", "read", "result", "after"),
    [
        ({}, session(), None, START),
        ({}, session(), AgentResult(summary="Done."), START),
        ({}, session(spend=0), None, replace(START, amount=0, unit="USD")),
        ({}, session(spend=0.5, updated_at=HOUR), None, charged(0.5)),
        ({}, session("FAILED", spend=1, updated_at=HOUR), None, charged(1, at=HOUR)),
        ({}, session("FAILED", spend=1, updated_at=None), None, charged(1)),
        ({}, session("FAILED", spend=1, updated_at=NOW + timedelta(hours=1)), None, charged(1)),
        ({"amount": 2}, session(spend=3), None, charged(3, rise=1)),
        ({"amount": 2}, session(spend=1), None, replace(START, amount=1, unit="USD")),
        ({"amount": 2}, session(spend=2), None, replace(START, amount=2)),
        ({}, session(), AgentResult(spend=2, tokens=5), charged(2, tokens=5, last_figures="2 5")),
        (
            {"amount": 3, "tokens": 4},
            session(),
            AgentResult(spend=2),
            charged(5, rise=2, tokens=4, last_figures="2 None"),
        ),
        (
            {"amount": 3, "tokens": 4},
            session(),
            AgentResult(tokens=5),
            replace(START, amount=3, unit="USD", tokens=9, last_figures="None 5"),
        ),
        (
            {"amount": 2, "last_figures": "2 5"},
            session(),
            AgentResult(spend=2, tokens=5),
            replace(START, amount=2, last_figures="2 5"),
        ),
    ],
)
def test_each_cost_is_entered_once_and_dated(before, read, result, after):
    found = noted([replace(START, **before)], read, result)
    assert found.spend == (after,)
    assert found.view.pending == (after != replace(START, **before))


@pytest.mark.parametrize(
    ("first", "second", "total", "amounts"),
    [
        (2, None, 5, [2, 3]),
        (2, None, 2.5, [2, 0.5]),
        (0.1, None, 0.3, [0.1, 0.2]),
        (2, None, 2, [2, None]),
        (2, 3, 2, [2, 0]),
        (2, 3, 1, [2, 0]),
        (None, None, 5, [0, 5]),
        (None, None, None, [None, None]),
    ],
)
def test_a_round_in_the_same_session_costs_what_the_total_has_risen_by(first, second, total, amounts):
    entries = [entry(amount=first), entry(NAME, amount=second)]
    found = noted(entries, session(spend=total), work=in_review(round_())).spend
    assert [each.amount for each in found] == amounts
    assert found[0].unit == ("USD" if amounts[0] != first else None)


def test_a_result_prices_only_its_own_entry():
    found = noted([entry(), entry(NAME)], session(), AgentResult(spend=2), in_review(round_())).spend
    assert [each.amount for each in found] == [None, 2]


def test_a_round_with_a_session_of_its_own_leaves_an_unpriced_start_unpriced():
    found = noted([entry(), UNSENT], session(id="s2", spend=5), work=in_review(round_(), facts=SECOND_SESSION)).spend
    assert [each.amount for each in found] == [None, 5] and Cost.of(found).unpriced == 1


def test_a_figure_read_while_a_round_is_on_its_way_is_the_earlier_entrys():
    found = noted([PRICED], session(spend=3), work=in_review(round_("sending"))).spend
    assert [(each.round, each.amount) for each in found] == [(None, 3), (NAME, None)]


@pytest.mark.parametrize(
    ("known", "read", "added"),
    [
        ([], {"round": NAME, "created_at": HOUR}, entry(NAME, "at_work", began_at=HOUR, session_id="s2")),
        ([], {"created_at": None}, entry("s2", "at_work", began_at=NOW, session_id="s2")),
        ([entry(NAME, session_id=None)], {"round": NAME, "created_at": HOUR}, entry(NAME, session_id="s2")),
    ],
)
def test_a_session_whose_round_was_forgotten_gets_an_entry(known, read, added):
    work = in_review(facts=SECOND_SESSION)
    assert noted([PRICED, *known], session(id="s2", **read), work=work).spend == (PRICED, added)


@pytest.mark.parametrize("work", [None, attempt(lane=None), attempt("rejected", started_at=None)])
def test_nothing_is_entered_without_an_attempt_on_a_lane(work):
    assert ledger.note_figures(record(work), session(spend=1), None, "USD", NOW).spend == ()


def day(month, day, hour=0, minute=0):
    return datetime(2026, month, day, hour, minute, tzinfo=UTC)


@pytest.mark.parametrize(
    ("earlier", "at", "charges"),
    [
        ([day(9, 9, 8, 0)], day(9, 9, 8, 59), [(day(9, 9, 8, 59), 2)]),
        ([day(9, 9, 7, 59)], day(9, 9, 8), [(day(9, 9, 7, 59), 1), (day(9, 9, 8), 1)]),
        ([day(9, 8, 8)], day(9, 9, 8), [(day(9, 8, 8), 1), (day(9, 9, 8), 1)]),
        ([day(9, 9, 8)], day(9, 9, 5), [(day(9, 9, 8), 2)]),
        ([day(9, 1), day(9, 7)], day(9, 9), [(day(9, 7), 2), (day(9, 9), 1)]),
        ([day(9, 1), day(9, 7, 0, 1)], day(9, 9), [(day(9, 1), 1), (day(9, 7, 0, 1), 1), (day(9, 9), 1)]),
        ([day(8, 31), day(9, 1)], day(9, 9), [(day(8, 31), 1), (day(9, 1), 1), (day(9, 9), 1)]),
    ],
)
def test_charges_are_kept_by_the_hour_and_after_two_days_by_the_month(earlier, at, charges):
    before = replace(START, amount=len(earlier), charges=tuple(Charge(each, 1) for each in earlier))
    (after,) = noted([before], session("FAILED", spend=len(earlier) + 1, updated_at=at)).spend
    assert after.charges == tuple(Charge(*each) for each in charges)


def test_a_write_copies_what_changed_and_keeps_only_the_latest_attempts_entries():
    replaced, void = entry(attempt_id="a0", amount=20), entry(NAME, started_at=None)
    before, after = record(attempt(), spend=(START,)), record(attempt(), spend=(replaced, START, void))
    assert ledger.to_copy(before, after) == [replaced, void]
    assert ledger.without_copied(after) == before


@pytest.mark.parametrize(
    ("of", "unpriced", "ended_unpriced", "void", "at_work_since"),
    [
        (entry(), True, True, False, None),
        (entry(state="at_work", started_at=NOW), True, False, False, NOW),
        (entry(amount=0), False, False, False, None),
        (entry(started_at=None), False, False, True, None),
        (entry(started_at=None, amount=1), False, False, False, None),
        (entry(state="at_work", started_at=None), False, False, False, ago(minutes=10)),
    ],
)
def test_what_is_unpriced(of, unpriced, ended_unpriced, void, at_work_since):
    assert (of.is_unpriced, of.ended_unpriced) == (unpriced, ended_unpriced)
    assert (of.is_void, of.at_work_since) == (void, at_work_since)


def test_spend_belongs_to_the_month_in_which_it_was_incurred():
    charges = (Charge(day(8, 31, 23, 59), 1), Charge(day(9, 1), 2), Charge(day(9, 30), 4))
    charged = entry(began_at=day(7, 5), amount=7, charges=charges)
    assert [charged.spent_in(day(month, 1)) for month in (7, 8, 9)] == [0, 1, 6]
    assert (charged.charged_month, entry(began_at=day(7, 5)).charged_month) == (day(9, 1), day(7, 1))


@pytest.mark.parametrize(
    ("entries", "words"),
    [
        ([], None),
        ([entry()], None),
        ([entry(tokens=1000), entry(tokens=500)], "1,500 tokens"),
        ([entry(amount=1, unit="USD", tokens=9), entry(amount=0.5), START], "$1.50"),
        ([entry(), entry(amount=1, unit="USD")], "At least $1, with one run unpriced"),
        ([entry(amount=1, unit="ACUs"), entry(), entry()], "At least 1 ACUs, with 2 runs unpriced"),
    ],
)
def test_a_cost_in_words_says_what_it_leaves_out(entries, words):
    assert cost(Cost.of(entries)) == words
