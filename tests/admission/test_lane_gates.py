"""What is asked about a lane, in which order, and when the asking stops."""

import pytest

from agent_dispatch.core.admission.gates import LaneUsage
from agent_dispatch.core.admission.lane_gates import lane_gate
from agent_dispatch.core.admission.steps import LaneProbe, RecordUnreadable, StepFailed
from agent_dispatch.core.lane.lookup import lane_of
from agent_dispatch.core.lane.record import AccountRecord, Health
from agent_dispatch.core.spend.budgets import Spend
from tests.support.builders import CURSOR, JULES, NOW, ago, lane, later, policy, why
from tests.support.planning import carry_out, failure, in_turn, line_of, pause

LANE = lane(max_concurrent_tasks=2)
HEALTH = ["ReadHealth jules"]
LIMITS = [*HEALTH, "ReadRepositoryLimits jules"]
PROBED = [*LIMITS, "ProbeLane jules False"]
WELL = [*PROBED, "RecordProbe jules well"]
USAGE = [*WELL, "ReadUsage jules"]
FULL = [*USAGE, "IsWatcher jules", "RecheckSessions jules 2 None"]


def ask(policy_=LANE, pauses=(), had_turn=False, **answers):
    return carry_out(lane_gate(policy_, 1, list(pauses), had_turn=had_turn), answers)


def health(**here):
    return AccountRecord("jules"), Health(**here)


def fault(reason, **facts):
    return LaneProbe(NOW, why(reason), **facts)


@pytest.mark.parametrize(
    ("given", "reason", "steps"),
    [
        ({}, None, [*USAGE, "ReadLine jules 3"]),
        ({"pauses": [pause("lane:cursor")]}, None, [*USAGE, "ReadLine jules 3"]),
        ({"pauses": [pause("lane:jules")]}, "paused", HEALTH),
        ({"ReadHealth": (AccountRecord("jules", retired=True), Health())}, "lane_retired", HEALTH),
        ({"ReadHealth": health(pause=why("lane_failing", until=later(seconds=1)))}, "lane_failing", HEALTH),
        ({"ReadRepositoryLimits": why("lane_not_allowed")}, "lane_not_allowed", LIMITS),
        ({"ProbeLane": LaneProbe(NOW, complete=False)}, "scan_incomplete", WELL),
        (
            {"ProbeLane": fault("lane_bad_key", said="Expired.")},
            "lane_bad_key",
            [*PROBED, "RecordProbe jules lane_bad_key", "ReportFault lane_bad_key jules Expired."],
        ),
        (
            {"ProbeLane": fault("lane_not_connected")},
            "lane_not_connected",
            [*PROBED, "RecordProbe jules lane_not_connected", "ReportFault lane_not_connected jules None"],
        ),
        (
            {"ProbeLane": fault("lane_unreadable")},
            "lane_unreadable",
            [*PROBED, "ReportFault lane_unreadable jules None"],
        ),
        ({"ProbeLane": fault("lane_unreadable", backpressure=True)}, "lane_unreadable", PROBED),
        ({"ReadUsage": LaneUsage(1)}, None, [*USAGE, "ReadLine jules 2"]),
        ({"ReadUsage": LaneUsage(2)}, "lane_full", FULL),
        (
            {"ReadUsage": LaneUsage(2), "IsWatcher": False},
            "lane_full",
            [*USAGE, "IsWatcher jules", "RecheckSessions jules 2 21600s"],
        ),
        (
            {"ReadUsage": in_turn(LaneUsage(2), LaneUsage(1)), "RecheckSessions": True},
            None,
            [*FULL, "ReadUsage jules", "ReadLine jules 2"],
        ),
        (
            {"policy_": lane(max_concurrent_tasks=2, idle_session_minutes=60), "IsWatcher": False},
            None,
            [*USAGE, "RecheckSessions jules 0 None", "ReadLine jules 3"],
        ),
        (
            {"policy_": lane(max_monthly_spend=5), "ReadUsage": LaneUsage(0, month=Spend(5))},
            "monthly_spend_limit",
            USAGE,
        ),
        ({"ReadUsage": failure(RecordUnreadable)}, "record_unreadable", [*USAGE, "ReportFailure It broke. None"]),
    ],
)
def test_the_first_closed_gate_ends_the_asking(given, reason, steps):
    run = ask(**given)
    assert (run.result and run.result.reason, run.lines()) == (reason, steps)


@pytest.mark.parametrize(
    ("checked_at", "check"), [(None, True), (ago(days=1), True), (ago(hours=23, minutes=59), False)]
)
def test_the_connection_is_checked_once_a_day(checked_at, check):
    assert ask(ReadHealth=health(checked_at=checked_at)).lines("ProbeLane") == [f"ProbeLane jules {check}"]


@pytest.mark.parametrize(
    ("line", "had_turn", "waits"),
    [
        ((2,), False, False),
        ((2, 3), False, True),
        ((2, 1, 3), False, False),
        ((2, 1, 3), True, True),
        ((1, 2), True, False),
    ],
)
def test_free_slots_belong_to_the_head_of_the_line(line, had_turn, waits):
    found = ask(had_turn=had_turn, ReadLine=line_of(*line)).result
    assert (found and found.reason) == ("waiting_turn" if waits else None)


def test_its_messages_name_the_lane():
    assert ask(ReadHealth=failure(RecordUnreadable)).result.message == "Lane jules starts nothing. It broke."
    assert ask(ProbeLane=LaneProbe(NOW, complete=False)).result.message == (
        "Lane jules has more sessions than one run reads (`session_scan_max_pages`). The next run reads on."
    )


def test_any_other_failure_is_left_to_the_issue_that_met_it():
    with pytest.raises(StepFailed):
        ask(ReadUsage=failure())


@pytest.mark.parametrize(
    ("names", "found"), [(("other", "jules"), "jules"), (("renamed", "other"), "renamed"), ((), "jules")]
)
def test_a_records_lane_is_found_by_account_and_then_by_name(names, found):
    lanes = (lane(CURSOR.name), *(lane(name, provider="jules") for name in names))
    chosen = lane_of(JULES, policy(lanes=lanes))
    assert (chosen.name, chosen.provider) == (found, "jules")
