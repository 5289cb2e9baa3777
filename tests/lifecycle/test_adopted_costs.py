"""An attempt that adopts a session counts only what it costs from then on."""

from dataclasses import replace

from agent_dispatch.core.spend import other_sessions
from agent_dispatch.core.spend.other_sessions import CostReading
from tests.support.builders import NOW, attempt, entry, record, session, session_record

OWN = entry(state="at_work")


def noted(*earlier):
    reading = CostReading(session_record(), (*earlier, OWN), session(spend=9))
    return other_sessions.note(record(attempt(), spend=(*earlier, OWN)), [reading], NOW).spend


def test_what_earlier_attempts_counted_is_carried():
    first = entry(attempt_id="a0", amount=2, carried=0.5, last_figures="2 None")
    unpriced = entry("round-1-a", attempt_id="a0")
    last = entry("round-2-b", "beside", attempt_id="a0", amount=3, last_figures="3 None")
    ended = entry("round-2-b", attempt_id="a0", amount=3, last_figures="3 None")
    assert noted(first, unpriced, last) == (first, unpriced, ended, replace(OWN, carried=5.5, last_figures="3 None"))


def test_a_session_that_was_always_its_own_carries_nothing():
    assert noted() == (OWN,)
