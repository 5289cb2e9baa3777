"""The plan of a sweep: given these answers, it takes these steps and says why the rest wait."""

from dataclasses import replace

import pytest

from agent_dispatch.core.admission.gates import CiLoad, LaneUsage
from agent_dispatch.core.admission.plan import Sweep, plan
from agent_dispatch.core.admission.result import AdmissionResult, waiting
from agent_dispatch.core.admission.steps import StepFailed
from agent_dispatch.core.issue import approval, eligibility
from agent_dispatch.core.issue.observed import Origin
from agent_dispatch.core.issue.record import START
from agent_dispatch.core.policy.dispatch import CiBackpressure
from agent_dispatch.core.reasons import Reason
from tests.support.builders import (
    NOW,
    ago,
    attempt,
    backoff,
    issue,
    lane,
    later,
    policy,
    record,
    repository,
    search,
    seen,
    why,
)
from tests.support.planning import by_lane, carry_out, failure, in_turn, line_of, pause, queued, snapshot, taken

LANES = (lane("jules", tiers=("T1", "T2")), lane("cursor", tiers=("T1", "T3")))
POLICY = policy(lanes=LANES, max_in_flight=4, max_dispatch_per_sweep=2)
BUSY_CI, FULL_LANE = CiLoad(99, 0), LaneUsage(99)
UNWRITABLE = repository(backoffs={START: backoff()})
IN_LINE = repository(in_line_for=("jules",))
COOLING = {"searches": (search(bars_until=later(minutes=1)),), "standing": why("backpressure")}
TOO_LONG = (why("prompt_too_long"), AdmissionResult())
#: What happens to issues, without the reading of gates.
ACTS = ("Sync", "TrySync", "Sleep", "StartIssue", "SendRound", "FlagUnstartable", "ReportWait", "ReportFailure")


def sweep(*found, **given):
    """`found` are the records or snapshots that the run has just read. A key in capitals answers that step."""
    answers = {name: given.pop(name) for name in list(given) if name[0].isupper()}
    usual = {
        "repository": repository(),
        "policy": POLICY,
        "config_fault": None,
        "attended": False,
        "deadline": later(seconds=1),
        "first": None,
        "synced": [each if hasattr(each, "record") else snapshot(each) for each in found],
        "rounds": (),
        "whole_queue": False,
    }
    return carry_out(plan(Sweep(**usual | given)), answers)


def waits(run):
    return {queue: each.reason for queue, each in run.result.waits.items()}


def allowing(starts):
    return policy(lanes=LANES, max_dispatch_per_sweep=starts)


def stored(*records):
    """Answers `ReadQueue` as the store does."""

    def read(step):
        later_ones = [each for each in records if step.after is None or each.rank > step.after]
        return [each for each in later_ones if each.queue in step.queues][: step.limit]

    return read


def due(number=7, due_at=NOW, **facts):
    reviewed = attempt("in_review")
    reviewed = reviewed.following(due=("ci:h1",), due_at=due_at)
    return replace(record(reviewed, **facts), number=number)


def followed(stored_record, **facts):
    return snapshot(stored_record, **{"session": seen()} | facts)


def retitled(stored_record):
    """GitHub shows a change that its timeline does not explain yet."""
    return followed(stored_record, issue=issue(updated_at=NOW))


def test_with_nothing_queued_or_due_nothing_is_read():
    run = sweep(queued(queue=None))
    assert (run.lines(), run.result) == ([], AdmissionResult())


def test_a_start_reads_the_cheapest_facts_first():
    found = snapshot(queued())
    run = sweep(found)
    assert run.lines() == [
        "ReadPauses",
        "CountReviewSlots",
        "ReadCi",
        "ReadHealth jules",
        "ReadRepositoryLimits jules",
        "ProbeLane jules False",
        "RecordProbe jules well",
        "ReadUsage jules",
        f"ReadLine jules {LANES[0].max_concurrent_tasks + 1}",
        "FindUnlistedLane",
        "HasUnknownSession #7",
        "StartIssue #7 jules",
    ]
    jules = frozenset(["jules"])
    assert run.result == AdmissionResult(sent=1, used=jules, started=jules, synced=(found,))


@pytest.mark.parametrize(
    ("given", "reason", "reads"),
    [
        ({"ReadPauses": [pause()], "config_fault": why("own_file_invalid")}, "paused", []),
        ({"ReadPauses": [pause("repository:1")]}, "paused", []),
        ({"ReadPauses": [pause("repositories:acme/*")]}, "paused", []),
        ({"config_fault": why("own_file_invalid"), "repository": UNWRITABLE}, "own_file_invalid", []),
        ({"repository": UNWRITABLE}, "repository_unavailable", []),
        ({"CountReviewSlots": 4}, "review_full", ["CountReviewSlots"]),
        ({"ReadCi": BUSY_CI}, "ci_busy", ["CountReviewSlots", "ReadCi"]),
        ({"ReadCi": failure()}, "ci_unreadable", ["CountReviewSlots", "ReadCi", "ReportFault ci_unreadable None None"]),
        ({"deadline": NOW}, "sweep_limit", ["CountReviewSlots", "ReadCi", "CountReviewSlots"]),
    ],
)
def test_a_gate_that_holds_the_whole_queue_ends_the_reading(given, reason, reads):
    run = sweep(queued(), **given)
    assert (waits(run), run.lines()) == ({"all": reason}, ["ReadPauses", *reads])


@pytest.mark.parametrize(
    "given",
    [
        {"ReadPauses": [pause("repository:2")]},
        {"repository": UNWRITABLE, "attended": True},
        {"CountReviewSlots": 3},
        {"policy": policy(lanes=LANES, ci_backpressure=CiBackpressure(enabled=False)), "ReadCi": BUSY_CI},
        {"repository": IN_LINE},
        {"ReadLine": line_of(1, *range(2, 99))},
    ],
)
def test_these_hold_nothing(given):
    run = sweep(queued(), **given)
    assert (waits(run), run.lines(*ACTS)) == ({}, ["StartIssue #7 jules"])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"deadline": NOW}, "The last sweep met its deadline. The next one goes on."),
        ({}, "The last sweep made its 2 starts (`max_dispatch_per_sweep`). The next one goes on."),
        ({"ReadCi": failure()}, "CI's load cannot be read, so nothing starts. It broke."),
    ],
)
def test_the_wait_is_put_in_words(given, message):
    assert sweep(queued(1), queued(2), queued(3), **given).result.waits["all"].message == message


@pytest.mark.parametrize(
    ("issues", "slots", "reasons"), [(2, 2, {}), (3, 2, {"all": "sweep_limit"}), (3, 4, {"all": "review_full"})]
)
def test_a_run_stops_at_its_limit_and_reads_ci_once(issues, slots, reasons):
    run = sweep(*map(queued, range(1, issues + 1)), CountReviewSlots=in_turn(0, slots))
    assert run.lines("ReadCi", *ACTS) == ["ReadCi", "StartIssue #1 jules", "StartIssue #2 jules"]
    assert (waits(run), run.result.sent) == (reasons, 2)


def test_a_repository_in_line_reads_ci_only_once_its_lane_has_room():
    assert sweep(queued(), repository=IN_LINE, ReadUsage=FULL_LANE).lines("ReadCi") == []
    run = sweep(queued(1), queued(2), repository=IN_LINE, ReadCi=BUSY_CI)
    assert (waits(run), run.lines("ReadHealth", "ReadCi", *ACTS)) == (
        {"all": "ci_busy"},
        ["ReadHealth jules", "ReadCi"],
    )


def test_a_sweep_is_asked_for_at_the_end_of_each_pause_within_a_day():
    ends = (None, later(days=1), later(minutes=1), later(minutes=1), later(days=1, seconds=1))
    run = sweep(queued(), ReadPauses=[pause(until=end) for end in ends])
    assert run.lines("ScheduleSweep") == ["ScheduleSweep +60s", "ScheduleSweep +86400s"]


@pytest.mark.parametrize(
    ("given", "order"),
    [
        ({}, [3, 1, 2]),
        ({"first": 2}, [2, 3, 1]),
        ({"whole_queue": True}, [2, 4, 5, 6]),
        ({"whole_queue": True, "first": 2}, [2, 4, 5, 6]),
        ({"whole_queue": True, "first": 1}, [1, 2, 4, 5, 6]),
    ],
)
def test_the_events_issue_goes_first_and_the_rest_by_rank(given, order):
    queue = stored(*map(queued, (2, 4, 5, 6)))
    run = sweep(queued(2), queued(1), queued(3, rank=-3), policy=allowing(9), ReadQueue=queue, **given)
    assert run.lines("StartIssue") == [f"StartIssue #{number} jules" for number in order]


def test_the_queue_is_read_in_batches_that_double():
    run = sweep(whole_queue=True, ReadQueue=stored(*map(queued, range(1, 101))), TrySync=None)
    batches = [(step.after, step.limit) for step in run.steps if hasattr(step, "limit")]
    assert batches == [(None, 1), (1, 2), (3, 4), (7, 8), (15, 16), (31, 32), (63, 32), (95, 32)]


def test_a_queue_whose_lanes_are_closed_is_passed_over_unread():
    queue = stored(*(queued(number, queue=tier) for number, tier in enumerate(("T3", "T2", "T2", "T2", "T3"), 1)))
    run = sweep(whole_queue=True, ReadQueue=queue, ReadUsage=by_lane(LaneUsage(0), jules=FULL_LANE))
    assert run.lines("StartIssue", "ReportWait") == [
        "StartIssue #1 cursor",
        "ReportWait 2 lane_full",
        "StartIssue #5 cursor",
    ]
    assert ["T2" in step.queues for step in run.steps if hasattr(step, "queues")] == [True, True, False]


def test_once_every_queue_is_closed_no_more_is_read():
    closed = AdmissionResult(waits=dict.fromkeys(eligibility.queues(POLICY), why("lane_full")))
    run = sweep(whole_queue=True, ReadQueue=stored(queued(1), queued(2)), StartIssue=(None, closed))
    assert len(run.lines("ReadQueue")) == 1


@pytest.mark.parametrize(
    ("refused_by", "chosen"),
    [((), "jules"), (("jules",), "cursor"), (("cursor", "jules"), "cursor"), (("jules", "cursor"), "jules")],
)
def test_a_lane_that_refused_the_issue_is_tried_last(refused_by, chosen):
    assert sweep(queued(refused_by=refused_by)).lines(*ACTS) == [f"StartIssue #7 {chosen}"]


def test_a_closed_lane_is_asked_once_and_an_open_one_before_each_start():
    run = sweep(queued(1), queued(2), ReadUsage=by_lane(LaneUsage(0), jules=FULL_LANE))
    assert run.lines("ReadUsage", *ACTS) == [
        "ReadUsage jules",
        "ReadUsage cursor",
        "StartIssue #1 cursor",
        "ReadUsage cursor",
        "StartIssue #2 cursor",
    ]
    assert (waits(run), run.result.wanted, run.result.offered) == ({}, set(), set())


def test_when_all_its_lanes_are_closed_a_queue_waits_for_the_first():
    run = sweep(queued(1), queued(2), ReadPauses=[pause("lane:cursor")], ReadUsage=FULL_LANE)
    assert (waits(run), run.lines(*ACTS)) == ({"T1": "lane_full"}, ["ReportWait 1 lane_full"])
    assert (run.result.wanted, run.result.reasons) == ({"jules"}, {"lane_full", "paused"})


def test_after_its_turn_a_repository_leaves_the_lane_to_those_in_line():
    run = sweep(queued(1, queue="T2"), queued(2, queue="T2"), ReadLine=line_of(*range(1, 99)))
    assert run.lines(*ACTS) == ["StartIssue #1 jules", "ReportWait 2 waiting_turn"]
    assert run.result.offered == run.result.wanted == {"jules"}


def test_nothing_starts_until_every_lanes_sessions_have_been_listed():
    run = sweep(queued(queue="T2"), FindUnlistedLane=LANES[1])
    assert waits(run) == {"T2": "scan_incomplete"}
    assert run.result.waits["T2"].message.startswith("Lane cursor ")


def test_a_gate_that_the_reservation_finds_closed_is_final():
    full = why("lane_full")
    lost = (full, AdmissionResult(closed={"jules": full}))
    run = sweep(queued(1), queued(2), StartIssue=by_lane(taken, jules=lost))
    assert run.lines(*ACTS) == ["StartIssue #1 jules", "StartIssue #1 cursor", "StartIssue #2 cursor"]
    run = sweep(queued(1), queued(2), StartIssue=(None, AdmissionResult(waits={"all": why("review_full")})))
    assert (waits(run), run.lines(*ACTS)) == ({"all": "review_full"}, ["StartIssue #1 jules"])


STARTS = "StartIssue #7 jules"
OLD = snapshot(queued(), at=ago(seconds=16))


@pytest.mark.parametrize(
    ("found", "given", "acts", "again"),
    [
        (snapshot(queued(), at=ago(seconds=15)), {}, [STARTS], False),
        (OLD, {}, ["TrySync #7 False", STARTS], False),
        (queued(), {"whole_queue": True, "ReadQueue": stored(queued())}, [STARTS], False),
        (queued(), {"whole_queue": True, "ReadQueue": stored(queued(revision=1))}, ["TrySync #7 False", STARTS], False),
        (queued(known=("s1",)), {}, ["TrySync #7 True", STARTS], False),
        (snapshot(queued(), issue=issue(transferred_from=(Origin(2, "acme/old"),))), {}, ["Sync 7", STARTS], False),
        (OLD, {"TrySync": None}, ["TrySync #7 False"], False),
        (OLD, {"TrySync": snapshot(queued(queue=None), issue=None)}, ["TrySync #7 False"], False),
        (OLD, {"TrySync": snapshot(queued(queue="T2"))}, ["TrySync #7 False"], True),
        (OLD, {"TrySync": snapshot(queued(**COOLING))}, ["TrySync #7 False"], True),
        (queued(**COOLING), {}, ["Sync 7", STARTS], False),
        (queued(**COOLING), {"Sync": snapshot(queued(**COOLING))}, ["Sync 7", "ReportWait 7 backpressure"], False),
        (queued(**COOLING), {"Sync": snapshot(queued(queue=None, **COOLING))}, ["Sync 7"], False),
        (queued(), {"HasUnknownSession": True}, ["Sync 7"], False),
        (queued(), {"HasUnknownSession": True, "ReadUsage": FULL_LANE}, ["Sync 7"], False),
        (queued(queue="T4"), {}, [], False),
    ],
)
def test_only_an_issue_just_read_and_with_no_session_starts(found, given, acts, again):
    run = sweep(found, **given)
    assert (run.lines(*ACTS), run.result.again, waits(run)) == (acts, again, {})


def test_what_was_read_is_handed_on():
    read, adopted = snapshot(queued()), snapshot(queued(queue=None))
    assert sweep(OLD, TrySync=read, HasUnknownSession=True, Sync=adopted).result.synced == (read, adopted)


@pytest.mark.parametrize(
    ("given", "last", "reasons"),
    [
        ({"StartIssue": by_lane(taken, jules=TOO_LONG)}, "StartIssue #7 cursor", set()),
        ({"StartIssue": TOO_LONG}, "FlagUnstartable #7 prompt_too_long", set()),
        (
            {"StartIssue": TOO_LONG, "ReadUsage": by_lane(LaneUsage(0), cursor=FULL_LANE)},
            "ReportWait 7 lane_full",
            {"lane_full"},
        ),
    ],
)
def test_a_prompt_that_is_too_long_holds_up_no_other_issue(given, last, reasons):
    run = sweep(queued(), **given)
    its_own_wait = dict(zip(["#7"], reasons, strict=False))
    assert (run.lines(*ACTS)[-1], waits(run), run.result.reasons) == (last, its_own_wait, reasons)


def test_an_issue_that_changed_as_it_was_flagged_is_looked_at_again():
    assert sweep(queued(queue="T2"), StartIssue=TOO_LONG, FlagUnstartable=AdmissionResult(again=True)).result.again


def test_one_bad_issue_or_round_stops_no_other():
    run = sweep(queued(1), queued(2), rounds=[due(3)], Sync=failure(), StartIssue=in_turn(failure(), taken))
    assert run.lines(*ACTS) == [
        "Sync 3",
        "ReportFailure It broke. 3",
        "StartIssue #1 jules",
        "ReportFailure It broke. 1",
        "StartIssue #2 jules",
    ]


def test_a_failure_that_belongs_to_no_issue_ends_the_run():
    with pytest.raises(StepFailed):
        sweep(queued(), ReadPauses=failure())


SENDS = "SendRound #7 jules"


@pytest.mark.parametrize(
    ("found", "reads", "acts", "again"),
    [
        ([followed(due())], [], [SENDS], False),
        ([], [followed(due())], ["Sync 7", SENDS], False),
        ([followed(due(), at=ago(seconds=16))], [followed(due())], ["Sync 7", SENDS], False),
        ([followed(due(), session=None)], [followed(due())], ["Sync 7", SENDS], False),
        ([], [followed(due(due_at=later(seconds=1)))], ["Sync 7"], False),
        ([], [retitled(due(due_at=None))], ["Sync 7"], False),
        ([retitled(due())], [followed(due())], ["Sleep", "Sync 7", SENDS], False),
        ([retitled(due())], [retitled(due())], ["Sleep", "Sync 7"], True),
    ],
)
def test_a_round_is_sent_only_if_a_fresh_read_shows_it_due(found, reads, acts, again):
    run = sweep(*found, rounds=[due()], Sync=in_turn(*reads))
    lag = f"Sleep {approval.TIMELINE_LAG.total_seconds():g}s"
    assert run.lines(*ACTS) == [lag if each == "Sleep" else each for each in acts]
    assert (run.result.again, run.result.synced, waits(run)) == (again, ((found + reads)[-1],), {})


@pytest.mark.parametrize(("sessions", "acts"), [(("s1",), [SENDS]), (("s1", "s2"), ["Sync 7", SENDS])])
def test_earlier_sessions_are_read_before_a_round(sessions, acts):
    run = sweep(followed(due()), rounds=[due(known=sessions)], Sync=followed(due()))
    assert run.lines(*ACTS) == acts


@pytest.mark.parametrize(
    ("given", "reason", "acts"),
    [
        ({"ReadPauses": [pause()]}, "paused", []),
        ({"deadline": NOW, "CountReviewSlots": 4}, "sweep_limit", []),
        ({"ReadUsage": FULL_LANE, "ReadCi": BUSY_CI}, "lane_full", ["ReportWait 7 lane_full"]),
        ({"ReadLine": line_of(*range(2, 99))}, "waiting_turn", ["ReportWait 7 waiting_turn"]),
        ({"ReadCi": BUSY_CI}, "ci_busy", ["ReportWait 7 ci_busy"]),
        ({"SendRound": (why("lane_full"), AdmissionResult())}, "lane_full", [SENDS, "ReportWait 7 lane_full"]),
    ],
)
def test_a_round_passes_the_gates_of_a_start(given, reason, acts):
    run = sweep(followed(due()), rounds=[due()], **given)
    assert (waits(run), run.result.reasons, run.lines(*ACTS)) == ({"rounds": reason}, {reason}, acts)
    assert run.result.offered == ({"jules"} if reason == "waiting_turn" else set())


@pytest.mark.parametrize(
    "given", [{"CountReviewSlots": 4}, {"config_fault": why("own_file_invalid")}, {"repository": UNWRITABLE}]
)
def test_what_holds_only_new_work_holds_no_round(given):
    assert sweep(followed(due()), queued(1), rounds=[due()], **given).lines(*ACTS) == [SENDS]


def test_rounds_go_first_and_count_against_the_runs_limit():
    rounds = [due(number) for number in (5, 4, 6)]
    run = sweep(queued(1), *map(followed, rounds), rounds=rounds)
    assert run.lines(*ACTS) == ["SendRound #5 jules", "SendRound #4 jules"]
    assert waits(run) == {"rounds": "sweep_limit", "all": "sweep_limit"}


def test_a_wait_says_each_lanes_reason_once():
    first, second = why("paused", "One.", later(hours=1)), why("lane_full", "Two.")
    assert waiting("T1", [(LANES[0], first), (LANES[1], second), (LANES[0], first)]) == AdmissionResult(
        waits={"T1": replace(first, message="One. Two.")},
        wanted=frozenset(["cursor"]),
        reasons=frozenset([Reason.PAUSED, Reason.LANE_FULL]),
    )
