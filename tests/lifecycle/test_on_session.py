"""What a read of its session and pull requests does to an attempt."""

from dataclasses import replace

import pytest

from agent_dispatch.core.model.result import AgentResult
from agent_dispatch.core.session.on_session import apply_observation
from tests.support.builders import (
    NOW,
    PULL,
    actor,
    ago,
    attempt,
    facts_of,
    issue,
    lane,
    later,
    linked,
    policy,
    pull,
    record,
    seen,
    session_ref,
)

OPEN, VETOED = issue(), issue(["veto"])
STUCK, WORKING = "needs_attention", ("running", "started", "Because.")
PATCH = {"patch_help": "Get the patch."}
FAILED = (STUCK, "session_failed", "Its session failed.")
ASKS = (STUCK, "awaiting_reply", "The agent waits for an answer.")
MISSING = (
    STUCK,
    "session_missing",
    "No session can be found 60 minutes after the attempt began. Check the provider before you retry.",
)
HOUR = ago(minutes=60)


def follow(before, read, issue=OPEN, **keys):
    return apply_observation(record(before), issue, read, policy(**keys), NOW).attempt


def verdict(after):
    return after.state.shown, after.why.reason, after.why.message


def ended(state="COMPLETED", **result):
    return seen(state, ending="e1", result=AgentResult(**result), **PATCH)


@pytest.mark.parametrize(
    ("read", "then"),
    [
        (seen(), WORKING),
        (seen("FAILED"), FAILED),
        (seen("PAUSED", **PATCH), (STUCK, "session_paused", "Its session is paused. Get the patch.")),
        (seen("AWAITING_USER_FEEDBACK"), ASKS),
        (
            seen("STATE_UNSPECIFIED"),
            (STUCK, "session_state_unusable", "Its session is in the state STATE_UNSPECIFIED."),
        ),
        (seen("FAILED", cancelled=True), (STUCK, "cancelled", "Someone cancelled its session.")),
        (seen("COMPLETED", updated_at=ago(seconds=299)), WORKING),
        (
            seen("COMPLETED", updated_at=ago(seconds=300)),
            (STUCK, "no_pull_request", "Its session finished without a pull request."),
        ),
        (
            seen("COMPLETED", updated_at=HOUR, **PATCH),
            (STUCK, "no_pull_request", "Its session finished without a pull request. Get the patch."),
        ),
        (seen("FAILED", ending="unread", updated_at=ago(seconds=299)), WORKING),
        (seen("FAILED", ending="unread", updated_at=ago(seconds=300)), FAILED),
        (seen("FAILED", ending="e1", result=AgentResult(outcome="failed")), FAILED),
        (seen("COMPLETED", note="Question: which?"), ASKS),
        (ended(outcome="changed"), WORKING),
        (ended(outcome="declined"), (STUCK, "declined", "The agent declined it, and changed nothing.")),
        (ended("FAILED", outcome="declined"), (STUCK, "session_failed", "Its session failed. Get the patch.")),
        (
            ended(outcome="failed", fault="overloaded"),
            (STUCK, "session_failed", "Its session failed, because the model was overloaded. Get the patch."),
        ),
        (
            ended(outcome="failed", fault="no_credit"),
            (STUCK, "session_failed", "Its session failed, because the model's account has no credit."),
        ),
        (seen(created_at=ago(days=2), updated_at=ago(minutes=359)), WORKING),
        (
            seen(updated_at=ago(minutes=360)),
            (STUCK, "session_stalled", "Its session is IN_PROGRESS and has shown no progress for 360 minutes."),
        ),
        (
            seen(able=False, created_at=ago(minutes=360), updated_at=NOW),
            (STUCK, "session_stalled", "Its session is IN_PROGRESS and is older than 360 minutes."),
        ),
        (
            replace(seen(), lane=lane(stale_session_minutes={"IN_PROGRESS": 10})),
            (STUCK, "session_stalled", "Its session is IN_PROGRESS and has shown no progress for 10 minutes."),
        ),
    ],
)
def test_a_session_that_asks_fails_or_stalls_needs_a_person(read, then):
    after = follow(attempt(), read)
    assert (verdict(after), after.timeline[-1].at) == (then, NOW)


@pytest.mark.parametrize(
    ("before", "then"),
    [
        (attempt(reason="imported"), ("running", "adopted", "Its session was found, and is followed.")),
        (attempt(STUCK), ("running", "resumed", "Its session has resumed.")),
        (attempt("held"), ("running", "resumed", "Its session has resumed.")),
        (attempt("held", session=session_ref()), (STUCK, "cancelled", "Because.")),
        (attempt("held", "flagged"), (STUCK, "flagged", "Because.")),
        (attempt("done"), ("done", "completed", "Because.")),
        (attempt("reserved"), ("reserved", "starting", "Because.")),
    ],
)
def test_a_working_session_ends_a_quarantine_and_only_a_revived_one_ends_a_hold(before, then):
    assert verdict(follow(before, seen())) == then


@pytest.mark.parametrize(("ending", "revived"), [(None, False), ("e1", False), ("e0", True)])
def test_a_cancelled_session_that_has_run_and_ended_again_is_judged_again(ending, revived):
    after = follow(attempt("held", ending=ending), ended(outcome="declined"))
    assert after.why.reason == ("declined" if revived else "cancelled")
    assert [step.at for step in after.timeline] == [NOW, NOW] * revived


@pytest.mark.parametrize(
    "before", [attempt(resumed_at=HOUR), attempt(revived_at=HOUR), attempt(session=session_ref("FAILED"))]
)
def test_a_stall_is_timed_from_when_the_session_went_on(before):
    assert verdict(follow(before, seen(updated_at=ago(days=2)))) == WORKING


@pytest.mark.parametrize(
    ("before", "problem", "then", "phase"),
    [
        (attempt(began_at=ago(seconds=3599)), None, WORKING, "working"),
        (attempt(began_at=HOUR), None, MISSING, "ended"),
        (attempt("starting"), None, ("starting", "starting", "Because."), "sought"),
        (attempt("starting", began_at=HOUR), "Down.", MISSING, "lost"),
        (attempt(began_at=HOUR), "Down.", WORKING, "working"),
        (attempt(unreadable_since=ago(seconds=3599)), "Down.", WORKING, "working"),
        (attempt(session_phase="silent"), "Down.", WORKING, "silent"),
        (
            attempt(unreadable_since=ago(days=1)),
            "Down.",
            (STUCK, "lane_unreadable", "Its session could not be read for 60 minutes. Down."),
            "working",
        ),
        (
            attempt(STUCK, "declined", session=session_ref(), unreadable_since=ago(days=1, seconds=1)),
            "Down.",
            (STUCK, "declined", "Because."),
            "silent",
        ),
    ],
)
def test_a_session_that_is_missing_is_told_from_one_that_cannot_be_read(before, problem, then, phase):
    after = follow(before, seen(None, problem=problem))
    assert (verdict(after), after.tracking.phase) == (then, phase)


@pytest.mark.parametrize(
    ("states", "label", "then"),
    [
        (["closed", "merged", "open"], "completed", ("in_review", "in_review")),
        (["closed", "merged"], "completed", ("done", "completed")),
        (["merged"], None, ("in_review", "in_review")),
        (["closed"], "completed", (STUCK, "pull_request_closed")),
    ],
)
def test_a_pull_request_outranks_the_session(states, label, then):
    assert verdict(follow(attempt(), seen("FAILED", pulls=map(pull, states)), completion_label=label))[:2] == then


@pytest.mark.parametrize(
    ("was", "now", "resumed_at", "read", "reason"),
    [
        ("closed", "closed", NOW, {}, "resumed"),
        ("closed", "closed", None, {}, "pull_request_closed"),
        ("open", "closed", NOW, {}, "pull_request_closed"),
        ("open", "open", NOW, {}, "in_review"),
        ("closed", "closed", NOW, {"state": "COMPLETED"}, "pull_request_closed"),
        ("closed", "closed", NOW, {"state": "AWAITING_USER_FEEDBACK"}, "pull_request_closed"),
        ("closed", "closed", NOW, {"state": "AWAITING_USER_FEEDBACK", "note": "Which?"}, "awaiting_reply"),
    ],
)
def test_an_agent_that_was_asked_to_go_on_after_the_closing_is_followed(was, now, resumed_at, read, reason):
    before = attempt(STUCK, pull_requests=(pull(was),), resumed_at=resumed_at)
    assert follow(before, seen(pulls=[pull(now)], **read)).why.reason == reason


def test_a_persons_veto_cancels_a_working_session():
    after = follow(attempt(), seen(), VETOED)
    assert verdict(after) == (STUCK, "cancelled", "Its session was cancelled because maintainer added `veto`.")
    assert (after.is_stopping, after.timeline[-1].at) == (True, NOW)
    assert verdict(follow(attempt(), seen(able=False), VETOED)) == WORKING


@pytest.mark.parametrize(
    ("read", "then"), [(seen(pulls=[pull()]), "in_review"), (seen(pull_request_urls=(PULL,)), "running")]
)
def test_a_veto_does_not_cancel_delivered_work(read, then):
    after = follow(attempt(), read, VETOED)
    assert (after.state, after.is_stopping) == (then, False)


AGENTS = {"branch": "fix", "author": actor("agent[bot]"), "created_at": ago(minutes=10)}


@pytest.mark.parametrize(
    ("facts", "branch", "taken"),
    [
        ({}, None, True),
        ({"author": actor("stranger")}, "fix", True),
        ({}, "another", False),
        ({"author": actor("stranger")}, None, False),
        ({"branch": None}, None, False),
        ({"created_at": None}, None, False),
        ({"created_at": ago(minutes=10, seconds=1)}, None, False),
    ],
)
def test_a_pull_request_that_the_session_never_named_counts_if_it_can_be_the_agents(facts, branch, taken):
    shown = issue(linked_pulls=(linked("closed", "old", **AGENTS), linked(**AGENTS | facts)))
    before = attempt(began_at=ago(seconds=599, microseconds=1))
    after = follow(before, seen("COMPLETED", updated_at=HOUR, branch=branch), shown)
    assert (after.state, after.pull_requests) == (("in_review", (pull(ours=False),)) if taken else (STUCK, ()))
    assert after.why.message.endswith(f"says that it closes it: {PULL}") is not taken


@pytest.mark.parametrize(
    ("before", "read", "expected"),
    [
        (
            {},
            seen("PLANNING", url=None, note="Hm."),
            {"session": session_ref("PLANNING"), "note": "Hm.", "takes_replies": True, "failed": False},
        ),
        ({"session": None}, seen(able=False, url="new"), {"session": session_ref(url="new"), "takes_replies": False}),
        (
            {"finished_at": HOUR, "unreadable_since": HOUR, "failed": True},
            seen(),
            {"finished_at": None, "unreadable_since": None, "failed": True},
        ),
        ({"finished_at": HOUR}, seen("FAILED"), {"finished_at": HOUR, "failed": True}),
        ({}, seen("FAILED", updated_at=later(hours=1)), {"finished_at": NOW}),
        ({}, seen(updated_at=ago(days=1)), {"phase": "working"}),
        ({}, seen(updated_at=ago(days=1, seconds=1)), {"phase": "silent"}),
        ({"session_phase": "stopping"}, seen(), {"phase": "stopping"}),
        ({"session_phase": "stopping"}, seen("FAILED"), {"phase": "ended"}),
        ({"session_phase": "stopping"}, seen(able=False), {"phase": "working"}),
        ({"session_phase": "stopping"}, seen(updated_at=ago(days=2)), {"phase": "unresponsive"}),
        ({"session_phase": "ended"}, seen(), {"phase": "working", "revived_at": NOW}),
        ({"session_phase": "ended", "unreadable_since": ago(days=2)}, seen(None, problem="Down."), {"phase": "ended"}),
        (
            {},
            ended(summary="Done.", outcome="changed", fault="limit"),
            {"note": "Done.", "outcome": "changed", "fault": None, "ending": "e1"},
        ),
        ({"ending": "e1", "note": "Kept."}, ended(summary="New."), {"note": "Kept."}),
    ],
)
def test_the_attempt_keeps_what_was_read(before, read, expected):
    assert facts_of(follow(attempt(**before), read), expected) == expected
