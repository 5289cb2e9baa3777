"""What needs an operator, and how it comes to one message."""

from dataclasses import replace

import pytest

from agent_dispatch.core.issue.record import START
from agent_dispatch.core.lane.record import AccountRecord, Health
from agent_dispatch.core.model.repository_record import ROUNDS, WHOLE_QUEUE
from agent_dispatch.core.monitoring import incidents
from agent_dispatch.core.monitoring.record import Heartbeat, Incident
from agent_dispatch.core.reasons import Reason
from tests.support.builders import NOW, ago, backoff, lane, later, policy, repository, why

PAUSED, RESTING = Health(pause=why("lane_bad_key")), Health(pause=why("lane_resting"))


def trouble(scope="a", reason="ci_unreadable", **since):
    return Incident(scope, scope, Reason(reason), "Because.", ago(**since))


def told(each):
    return replace(each, told=True)


@pytest.mark.parametrize(
    ("facts", "found"),
    [
        ({}, []),
        ({"lanes": {"jules": PAUSED}}, [("lane first in acme/app", "lane_bad_key", "Because.")]),
        ({"lanes": {"jules": RESTING, "cursor": Health(), "devin": PAUSED}}, []),
        ({"waits": {WHOLE_QUEUE: why("spend_unknown")}}, [("acme/app", "spend_unknown", "Because.")]),
        ({"waits": {ROUNDS: why("ci_unreadable")}}, [("acme/app", "ci_unreadable", "Because.")]),
        ({"waits": {ROUNDS: why("lane_full"), WHOLE_QUEUE: why("repository_daily_limit")}}, []),
        ({"backoffs": {START: backoff()}}, [("acme/app", "repository_unavailable", "Nothing starts in it. No.")]),
    ],
)
def test_a_repository_is_in_trouble_for_what_is_broken_and_not_for_what_is_full(facts, found):
    lanes = (lane("first", provider="jules"), lane("second", provider="jules"), lane("cursor"))
    assert list(incidents.of_repository(repository(**facts), policy(lanes=lanes), NOW)) == [
        Incident("repository:1", subject, Reason(reason), message, NOW) for subject, reason, message in found
    ]


@pytest.mark.parametrize(
    ("health", "retired", "found"),
    [
        (PAUSED, False, [Incident("lane:jules", "lane main", Reason.LANE_BAD_KEY, "Because.", NOW)]),
        (PAUSED, True, []),
        (RESTING, False, []),
        (Health(), False, []),
    ],
)
def test_a_lane_in_use_is_in_trouble_while_a_fault_pauses_it(health, retired, found):
    account = AccountRecord(account="jules", health=health, retired=retired)
    assert list(incidents.of_account(account, lane("main", provider="jules"), NOW)) == found


def test_unread_sessions_are_due_at_once_and_stand_for_a_day():
    message = "Lane main does not show its sessions. No."
    assert incidents.unread_sessions(lane("main", provider="jules"), "No.", NOW) == Incident(
        "lane:jules", "lane main", Reason.LANE_UNREADABLE, message, ago(minutes=15), lapses_at=later(days=1)
    )


@pytest.mark.parametrize(
    "waiting", [trouble(minutes=14, seconds=59), trouble("b", hours=1), told(trouble(reason="lane_bad_key"))]
)
def test_nothing_is_said_of_a_short_outage_or_another_scope_or_twice(waiting):
    beat = Heartbeat(incidents=(waiting,))
    assert incidents.next_message(beat, ["a"], NOW) == (beat, [])


@pytest.mark.parametrize(
    ("first", "other", "together"),
    [
        (trouble(minutes=15), trouble("b"), True),
        (trouble(minutes=15), trouble("b", hours=3, minutes=14), True),
        (trouble(minutes=15), trouble("b", hours=3, minutes=15), False),
        (trouble(minutes=15), trouble("b", "lane_unreadable"), False),
        (trouble("a", "lane_bad_key"), trouble("b", "lane_bad_key"), False),
    ],
)
def test_one_outage_is_one_message_whether_the_rest_of_it_was_told_or_not(first, other, together):
    assert incidents.next_message(Heartbeat(incidents=(other, first)), ["a"], NOW) == (
        Heartbeat(incidents=(told(other) if together else other, told(first))),
        [first, other] if together else [first],
    )
    assert incidents.next_message(Heartbeat(incidents=(told(other), first)), ["a"], NOW) == (
        Heartbeat(incidents=(told(other), told(first))),
        [] if together else [first],
    )


@pytest.mark.parametrize(
    ("scope", "lapses_at", "said"), [("a", later(days=1), False), ("b", later(days=1), True), ("a", None, True)]
)
def test_unread_sessions_add_nothing_to_what_was_told_of_their_lane(scope, lapses_at, said):
    known, new = told(trouble(scope, "lane_bad_key")), replace(trouble(minutes=15), lapses_at=lapses_at)
    assert incidents.next_message(Heartbeat(incidents=(known, new)), ["a"], NOW) == (
        Heartbeat(incidents=(known, told(new))),
        [new] if said else [],
    )
