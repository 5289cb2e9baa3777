"""When a lane rests, is paused, is probed, and recovers."""

import pytest

from agent_dispatch.core.attempt.record import AttemptState, Transition
from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.lane import health
from agent_dispatch.core.lane.record import Health
from agent_dispatch.core.reasons import Reason
from tests.support.builders import CURSOR, NOW, ago, attempt, lane, later, pull, why

LANE = lane(cooldown_minutes=5, probe_minutes=60, max_consecutive_failures=3)


def paused(reason, minutes=0, **facts):
    return Health(pause=why(reason, until=later(minutes=minutes)), **facts)


def failed(**facts):
    return attempt("needs_attention", failed=True, **facts)


@pytest.mark.parametrize(
    ("strikes", "backpressure", "pause"),
    [
        (3, False, None),
        (3, True, why("lane_resting", "Lane jules asked us to slow down, and rests for 5 minutes.", later(minutes=5))),
        (
            4,
            True,
            why(
                "lane_refusing",
                "Lane jules is paused: it refused 5 starts in a row. "
                "It tries one issue every 60 minutes, or at once after `agent-dispatch resume`.",
                later(minutes=60),
            ),
        ),
    ],
)
def test_backpressure_rests_a_lane_and_the_fifth_refusal_pauses_it(strikes, backpressure, pause):
    after = health.after_refusal(Health(strikes=strikes), LANE, NOW, backpressure=backpressure)
    assert after == Health(strikes=strikes + 1, pause=pause)


@pytest.mark.parametrize(
    ("before", "minutes"), [(Health(), 5), (paused("lane_resting"), 5), (paused("lane_bad_key"), 60)]
)
def test_the_first_pause_for_a_bad_key_is_short(before, minutes):
    assert health.misconfigured(before, why("lane_bad_key"), LANE, NOW) == paused("lane_bad_key", minutes)


@pytest.mark.parametrize(
    ("before", "fault", "after"),
    [
        (Health(), why("lane_bad_key"), Health(pause=why("lane_bad_key"))),
        (Health(), None, Health()),
        (Health(pause=why("lane_bad_key")), None, Health()),
        (Health(pause=why("lane_not_connected")), None, Health(pause=why("lane_not_connected"))),
        (paused("lane_bad_key"), None, paused("lane_bad_key")),
    ],
)
def test_a_good_read_ends_only_the_pause_that_a_read_began(before, fault, after):
    assert health.after_read(before, Reason.LANE_BAD_KEY, fault) == after


@pytest.mark.parametrize(
    ("reason", "strikes", "probes", "minutes", "probes_after"),
    [
        ("lane_resting", 1, 0, 0, 0),
        ("lane_bad_key", 0, 0, 0, 0),
        ("lane_refusing", 5, 0, 60, 0),
        ("lane_bad_key", 1, 0, 240, 1),
        ("lane_no_credit", 1, 0, 240, 1),
        ("lane_failing", 3, 1, 960, 2),
        ("lane_failing", 3, 3, 10_080, 4),
        ("lane_failing", 3, 9999, 10_080, 10_000),
    ],
)
def test_probes_that_cost_an_attempt_come_ever_later_up_to_a_week(reason, strikes, probes, minutes, probes_after):
    after = health.probing(paused(reason, strikes=strikes, probes=probes), LANE, NOW)
    assert after == paused(reason, minutes, strikes=strikes, probes=probes_after)


def test_a_start_on_a_lane_that_is_not_paused_is_no_probe():
    assert health.probing(Health(strikes=2), LANE, NOW) == Health(strikes=2)


@pytest.mark.parametrize(
    ("ended", "counts"),
    [
        *(
            (failed(reason=r), True)
            for r in ("session_failed", "no_pull_request", "session_stalled", "session_missing")
        ),
        *((failed(reason=r), False) for r in ("awaiting_reply", "declined", "cancelled", "lane_unreadable")),
        (failed(started_at=None), False),
        (attempt("done", "session_failed"), False),
    ],
)
def test_only_a_started_attempt_that_came_to_nothing_counts_against_its_lane(ended, counts):
    assert health.counts_as_failure(ended) is counts


@pytest.mark.parametrize(
    ("before", "after", "telling"),
    [
        (attempt(), attempt(), False),
        (attempt(), attempt("in_review"), True),
        (attempt("in_review"), attempt("in_review"), False),
        (attempt(), failed(), True),
        (failed(), failed(), False),
    ],
)
def test_a_first_pull_request_or_a_failure_tells_about_the_lane(before, after, telling):
    assert health.is_telling(before, after) is telling


ASKED = attempt("needs_attention", "awaiting_reply", outcome="question")


@pytest.mark.parametrize(
    ("pause", "before", "after", "strikes", "recovers"),
    [
        ("lane_failing", attempt(), attempt(pull_requests=(pull(),)), 0, True),
        ("lane_no_credit", attempt(), attempt(pull_requests=(pull(),)), 0, True),
        ("lane_not_connected", attempt(), attempt(pull_requests=(pull(),)), 0, False),
        ("lane_failing", attempt("in_review"), attempt("in_review"), 3, False),
        ("lane_bad_key", attempt(), ASKED, 3, True),
        ("lane_bad_key", attempt(), attempt("needs_attention", "declined", outcome="declined"), 3, True),
        ("lane_bad_key", ASKED, ASKED, 3, False),
        ("lane_bad_key", attempt(), attempt(outcome="changed"), 3, False),
        ("lane_failing", attempt(), ASKED, 3, False),
    ],
)
def test_a_pull_request_clears_a_lane_and_any_answer_clears_its_key(pause, before, after, strikes, recovers):
    judged = health.after_attempt(paused(pause, strikes=3, probes=2), LANE, before, after, NOW)
    assert judged == (Health(strikes=strikes) if recovers else paused(pause, strikes=strikes, probes=2))


@pytest.mark.parametrize(
    ("limit", "before", "after", "strikes", "reason"),
    [
        (3, attempt(), failed(), 2, None),
        (2, attempt(), failed(), 2, "lane_failing"),
        (None, attempt(), failed(), 2, None),
        (1, failed(), failed(), 1, None),
        (None, attempt(), failed(fault="overloaded"), 2, None),
        (None, attempt(fault="bad_key"), failed(fault="bad_key"), 2, "lane_bad_key"),
        (None, failed(), failed(fault="no_credit"), 1, "lane_no_credit"),
        (None, failed(fault="bad_key"), failed(fault="bad_key"), 1, None),
        (None, attempt(), attempt(fault="bad_key"), 1, None),
    ],
)
def test_a_failure_counts_once_and_a_bad_key_pauses_at_once(limit, before, after, strikes, reason):
    judged = health.after_attempt(Health(strikes=1), lane(max_consecutive_failures=limit), before, after, NOW)
    assert (judged.strikes, judged.pause and judged.pause.reason) == (strikes, reason)


def test_the_pause_for_failures_says_how_to_end_it():
    assert health.after_attempt(Health(strikes=2), LANE, attempt(), failed(), NOW).pause == why(
        "lane_failing",
        "Lane jules is paused for this repository: 3 attempts in a row gave no pull request. Mend the cause, "
        "then run `agent-dispatch resume`. Until then it tries one issue now and then.",
        later(minutes=60),
    )


@pytest.mark.parametrize(
    ("jules", "lost"),
    [
        (Health(strikes=2), [1]),
        (paused("lane_refusing", strikes=2), [1]),
        (paused("lane_failing", strikes=1), [1, 3]),
        (paused("lane_failing", strikes=2), [1, 3, 4]),
    ],
)
def test_issues_are_lost_to_a_bad_key_or_to_the_latest_run_of_failures(jules, lost):
    steps = tuple(Transition(state=AttemptState.RUNNING, at=ago(hours=hours)) for hours in (9, 8, 1))
    attempts = {
        4: failed(began_at=ago(hours=2)),
        2: failed(began_at=ago(hours=3)),
        3: failed(began_at=ago(hours=9), timeline=steps),
        1: failed(began_at=ago(hours=10), fault="bad_key"),
        5: failed(lane=CURSOR),
        6: attempt(),
        7: None,
    }
    records = [IssueRecord(repository_id=1, repository="acme/app", number=n, attempt=a) for n, a in attempts.items()]
    assert [each.number for each in health.lost_to_lanes(records, {"jules": jules})] == lost


@pytest.mark.parametrize(("reason", "fault"), [("lane_resting", False), ("lane_refusing", True)])
def test_any_pause_but_a_rest_is_a_fault(reason, fault):
    assert health.is_fault(why(reason)) is fault


@pytest.mark.parametrize(
    ("strikes", "words"), [(0, "jules cannot be reached,"), (4, ": it could not be reached for 5")]
)
def test_a_lane_that_was_not_reached_is_not_said_to_have_refused(strikes, words):
    after = health.after_refusal(Health(strikes=strikes), LANE, NOW, backpressure=True, reached=False)
    assert words in after.pause.message
