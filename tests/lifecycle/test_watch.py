"""How often reconciliation visits an issue."""

import pytest

from agent_dispatch.core.issue.watch import watch_of
from tests.support.builders import NOW, attempt, backoff, command, other, record, search, session_ref, view
from tests.support.pull_builders import in_review, round_

REFUSAL, KNOWN = search(refused=True, bars_until=NOW), ("jules/s1",)


def flagged(session_phase):
    return attempt("needs_attention", session=session_ref(), session_phase=session_phase)


@pytest.mark.parametrize(
    ("stored", "watch"),
    [
        (record(), None),
        (record(queue="T1"), None),
        (record(view=view(pending=True)), "active"),
        (record(command=command("status")), "active"),
        (record(attempt("done", session=None), searches=(search(),)), "active"),
        (record(attempt("done", session=None, session_phase="lost"), searches=(search(),)), "review"),
        (record(searches=(REFUSAL,), queue="T1"), "active"),
        (record(searches=(REFUSAL,)), "review"),
        (record(others=(other().ref,), open=False), "active"),
        (record(in_review(), others=(other().ref,)), "review"),
        (record(attempt("reserved")), "active"),
        (record(attempt()), "active"),
        (record(attempt(reason="usage_limit")), "review"),
        (record(in_review(pull_state="ready")), "review"),
        (record(in_review(pull_state="waiting")), "active"),
        (record(in_review(round_())), "active"),
        (record(in_review(phase="done", pull_state="waiting")), None),
        (record(flagged("working")), "active"),
        (record(flagged("stopping")), "active"),
        (record(flagged("silent")), "resting"),
        (record(flagged("unresponsive")), "resting"),
        (record(attempt("held")), "resting"),
        (record(attempt("done"), known=KNOWN), None),
        (record(attempt("done", session_phase="stopping"), open=False), "active"),
        (record(known=KNOWN), "resting"),
        (record(known=KNOWN, open=False), None),
        (record(backoffs={"Read": backoff()}), "resting"),
        (record(held_by_label=True), "resting"),
    ],
)
def test_an_issue_is_visited_as_often_as_something_can_happen_to_it(stored, watch):
    assert watch_of(stored) == watch
