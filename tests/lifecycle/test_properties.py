"""No sequence of observations makes `decide` raise."""

from dataclasses import replace
from datetime import timedelta

from hypothesis import given, settings
from hypothesis import strategies as st

from agent_dispatch.core.attempt import on_start
from agent_dispatch.core.attempt.on_start import SessionSearch
from agent_dispatch.core.issue.decide import decide, needs_sessions, take_in
from agent_dispatch.core.issue.effects import SendToAgent
from agent_dispatch.core.issue.observed import Origin
from agent_dispatch.core.model.result import AgentResult
from agent_dispatch.core.session.observed import SessionState
from agent_dispatch.core.session.on_session import SessionObservation
from tests.support.builders import (
    NOW,
    PHASES,
    actor,
    added,
    attempt,
    comment,
    having,
    issue,
    linked,
    observation,
    other,
    policy,
    pull,
    record,
    removed,
    seen,
    session_record,
    view,
)

POLICIES = [policy(), policy(completion_label=None)]
LABELS = ("ready", "dispatched", "attention", "completed", "veto")
VERBS = ("status", "approve", "reply Go on.", "retry", "retry --force", "retry cursor", "cancel", "dance")
one_of, maybe = st.sampled_from, st.booleans()

records = one_of([record(), *(record(attempt(phase), view=view(flagged_at=NOW)) for phase in PHASES)])
news = st.fixed_dictionaries(
    {
        "minutes": one_of([0, 1, 6, 61, 1500]),
        "issue": one_of(["open", "open", "open", "transferred", "closed", "gone"]),
        "labels": st.lists(one_of(LABELS), unique=True, max_size=2),
        "command": st.none() | one_of(VERBS),
        "linked": maybe,
        "follow": maybe,
        "marked": st.lists(st.builds(session_record, one_of(["s1", "s2", "s3"]), live=maybe), max_size=2),
        "read": st.builds(
            seen,
            st.none() | one_of(SessionState),
            able=maybe,
            cancelled=maybe,
            ending=one_of([None, "e1", "e2"]),
            result=st.none() | st.builds(AgentResult, outcome=one_of(["changed", "question", "declined", "failed"])),
            pulls=st.lists(st.builds(pull, one_of(["open", "merged", "closed"])), max_size=1),
        ),
        "problem": one_of([None, "Down."]),
        "others": st.lists(st.builds(other, one_of(["IN_PROGRESS", "FAILED", None]), left_behind=maybe), max_size=1),
    }
)


def issue_of(step, number, now):
    if step["issue"] == "gone":
        return None
    events = ((added if label in step["labels"] else removed)(label, at=now, id=f"{label}{number}") for label in LABELS)
    return issue(
        step["labels"],
        open=step["issue"] != "closed",
        label_events=tuple(events),
        comments=(comment(f"/agent {step['command']}", id=number, at=now),) if step["command"] else (),
        linked_pulls=(linked(branch="fix", author=actor("agent[bot]"), created_at=now),) * step["linked"],
        transferred_from=(Origin(id=2, name="acme/old"),) * (step["issue"] == "transferred"),
        read_at=now,
    )


def observe(stored, step, number, rules, now):
    """As in controller/observe.py, a session is read only for an attempt that knows one."""
    found = observation(issue_of(step, number, now), at=now, spare_id=f"spare{number}")
    taken = take_in(stored, found, rules)
    if not step["follow"] and not needs_sessions(stored, taken, found.issue, rules):
        return found
    search = SessionSearch(marked=step["marked"], doubts={})
    current = on_start.after_search(taken, search, found.spare_id, now).current_attempt
    read = step["read"] if current and current.session else SessionObservation()
    read = having(read, problem=None if read.session else step["problem"], others=tuple(step["others"]))
    return replace(found, search=search, session=read)


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(records, st.lists(news, min_size=2, max_size=8), one_of(POLICIES))
def test_no_sequence_of_observations_makes_decide_raise(stored, steps, rules):
    now = NOW
    for number, step in enumerate(steps, 1):
        now += timedelta(minutes=step["minutes"])
        after, effects = decide(stored, observe(stored, step, number, rules, now), rules, now)
        if SendToAgent() in effects:
            assert after.current_attempt.session and after.sending and not stored.sending
        assert not (after.queue and after.current_attempt)
        stored = after
