"""To which entry the cost of a session beside the attempt belongs."""

from dataclasses import replace

import pytest

from agent_dispatch.core.model.result import AgentResult
from agent_dispatch.core.spend import other_sessions
from agent_dispatch.core.spend.other_sessions import CostReading
from tests.support.builders import NOW, ago, attempt, entry, record, session, session_record

STORED = session_record("s0", attempt_id="a0", ending="2")
OWN = entry(state="at_work")
ISSUE = record(attempt(), spend=(OWN,))


def earlier(**facts):
    return entry(**{"attempt_id": "a0", "session_id": "s0"} | facts)


def changes(reading):
    noted = other_sessions.note(ISSUE, [reading], NOW)
    return [(each.attempt_id, each.round, each.state, each.amount) for each in noted.spend if each != OWN]


def ended(spend):
    return session("FAILED", id="s0", ending="2"), AgentResult(spend=spend), "USD"


@pytest.mark.parametrize(
    ("entries", "read", "expected"),
    [
        ([earlier()], ended(20), [("a0", None, "ended", 20)]),
        ([earlier(amount=1, last_figures="1 None")], ended(20), [("a0", None, "ended", 21)]),
        ([earlier(amount=20, last_figures="20 None")], ended(20), [("a0", None, "ended", 20)]),
        ([earlier(amount=20)], ended(20), [("a0", None, "ended", 20)]),
        ([earlier(amount=1)], ended(20), [("a0", None, "ended", 21)]),
        ([], ended(20), [("a1", "session-s0", "ended", 20)]),
        ([earlier(amount=2)], [session(id="s0", spend=5)], [("a0", None, "beside", 5)]),
        ([earlier(amount=1, carried=2)], [session(id="s0", spend=5)], [("a0", None, "beside", 3)]),
        ([earlier(state="beside")], [session(id="s0", updated_at=ago(days=3))], [("a0", None, "ended", None)]),
        ([earlier(state="beside")], [None], []),
        ([earlier(state="beside", began_at=ago(days=3))], [None], [("a0", None, "ended", None)]),
    ],
)
def test_a_reading_is_entered_once(entries, read, expected):
    assert changes(CostReading(STORED, tuple(entries), *read)) == expected


def test_a_session_has_the_entries_of_its_last_attempt_or_the_one_that_asked_for_it():
    adopted, unconfirmed = earlier(attempt_id="a2", began_at=NOW), earlier(session_id=None)
    assert other_sessions.entries_for(STORED, ISSUE, [adopted, earlier(), OWN]) == (adopted,)
    assert other_sessions.entries_for(STORED, ISSUE, [unconfirmed, OWN]) == (unconfirmed,)
    knowing = ISSUE.with_sessions(known=(session_record("s9").reference,))
    assert other_sessions.entries_for(STORED, knowing, [earlier(session_id="s9")]) == ()


@pytest.mark.parametrize(
    ("facts", "owed"),
    [
        ({}, False),
        ({"open": False}, True),
        ({"spend": (earlier(ending="2"),)}, False),
        ({"spend": (earlier(ending="1"),)}, True),
        ({"spend": (earlier(ending="2", state="beside"),)}, True),
        ({"attempt": attempt(id="a0")}, True),
    ],
)
def test_it_is_read_again_only_if_it_may_have_cost_more(facts, owed):
    assert other_sessions.is_owed_a_look(STORED, replace(ISSUE, **facts)) is owed
