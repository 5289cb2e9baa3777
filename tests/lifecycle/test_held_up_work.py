"""A proof, a subscription's limit, unpublished work and an objection, each as it bears on a pull request."""

from dataclasses import replace

import pytest

from agent_dispatch.core.attempt import on_limit, on_unpublished
from agent_dispatch.core.model.result import ReportedProof
from agent_dispatch.core.pull_request import on_review
from agent_dispatch.core.pull_request.on_progress import track
from agent_dispatch.core.pull_request.record import Resumption
from agent_dispatch.core.session.observed import Capabilities
from tests.support.builders import (
    NOW,
    ago,
    attempt,
    command,
    having,
    issue,
    later,
    message,
    policy,
    record,
    session_ref,
    why,
)
from tests.support.pull_builders import ASKED, check, following, in_review, review, round_, shown, status

READY = ("ready", "ready_for_review", "Its pull request is ready for review. Its checks pass.")
UNREPORTED = ("waiting", "checks_running", "The run that made it has not reported its result.")
PROOF_FAILS = (
    "stuck",
    "proof_fails",
    "Its pull request is not ready: the project's tests or checks failed on it in the agent's run.",
)
FAILS, PASSES = ReportedProof("fails", "h1"), ReportedProof("passes", "h1")
RESET = later(hours=2)
LIMITED = {"fault": "usage_limit", "resumption": Resumption(RESET, ("s1",), ("ci:h1",))}
GIVEN_UP = "The agent reached its subscription's limit. Its end is not known, and the work does not go on by itself."


def judged(before, read=None, rules=None, of=None, **facts):
    return on_review.review(record(before, **facts), of or issue(), read or shown(), rules or following(), NOW).attempt


def standing(after):
    return after.followed_pull.state, after.why.reason, after.why.message


def by_a_runner(pull_status=None, state="COMPLETED", **facts):
    capabilities = Capabilities(publishes_work=True, session_per_round=True)
    return shown(pull_status, state, also={"capabilities": capabilities}, **facts)


@pytest.mark.parametrize(
    ("facts", "read", "then"),
    [
        ({"proof": FAILS}, shown(), PROOF_FAILS),
        ({"proof": FAILS}, shown(status(conflicts=None)), PROOF_FAILS),
        ({"proof": FAILS}, shown(status(check("running"))), ("waiting", "checks_running")),
        ({"proof": replace(FAILS, commit="h0")}, shown(), READY),
        ({"proof": PASSES}, shown(), READY),
        ({}, shown(None, "IN_PROGRESS"), READY),
        ({}, by_a_runner(None, None), READY),
        ({}, by_a_runner(None, "IN_PROGRESS"), UNREPORTED),
        ({}, by_a_runner(status(conflicts=None), "IN_PROGRESS"), UNREPORTED),
        ({"proof": PASSES}, by_a_runner(None, "IN_PROGRESS"), READY),
        ({"proof": PASSES}, by_a_runner(status(draft=True), "IN_PROGRESS"), UNREPORTED),
        ({}, by_a_runner(ending="e1"), UNREPORTED),
        ({"finished_at": ago(hours=1)}, by_a_runner(ending="e1"), READY),
        ({"finished_at": ago(hours=1)}, by_a_runner(status(draft=True), ending="e1"), UNREPORTED),
        ({"ending": "e1"}, by_a_runner(status(draft=True), ending="e1"), ("ready", "draft")),
        ({}, by_a_runner(status(draft=True)), ("ready", "draft")),
    ],
)
def test_it_is_not_ready_while_its_proof_fails_or_may_yet(facts, read, then):
    assert standing(judged(in_review(facts=facts), read))[: len(then)] == then


def test_a_failing_proof_is_said_even_where_rounds_are_off():
    assert standing(judged(in_review(proof=FAILS), rules=policy())) == PROOF_FAILS


@pytest.mark.parametrize(
    ("resets_at", "before", "resumption"),
    [
        (RESET, attempt(), Resumption(RESET, ("s9",))),
        (later(days=8), attempt(), Resumption(later(days=8), ("s9",))),
        (later(days=8, seconds=1), in_review(**LIMITED), None),
        (NOW, in_review(**LIMITED), None),
        (None, in_review(**LIMITED), None),
        (RESET, in_review(round_(), **LIMITED), Resumption(RESET, ("s9",), ("ci:h1",))),
        (
            RESET,
            in_review(round_(causes=("limit:s2", "ci:h1")), resumption=Resumption(NOW, ("s1", "s2"))),
            Resumption(RESET, ("s1", "s2", "s9"), ("ci:h1",)),
        ),
        (RESET, in_review(round_(causes=("limit:s3",)), resumption=Resumption(NOW, ("s1", "s2", "s3"))), None),
    ],
)
def test_a_limit_is_waited_out_if_its_end_can_be_believed_and_three_times_at_most(resets_at, before, resumption):
    assert on_limit.reached(before, "s9", resets_at, NOW).follow_up.resumption == resumption


def test_work_that_a_limit_stopped_goes_on_at_its_reset_with_what_it_was_sent_for():
    after = judged(in_review(instructions=(ASKED,), **LIMITED))
    assert (after.follow_up.due, after.follow_up.due_at) == (("limit:s1", "ci:h1", "command:5"), RESET)
    words = "The agent reached its subscription's limit, and goes on by itself at 2026-10-01 14:00 UTC."
    assert (after.followed_pull.state, after.why) == ("revising", why("usage_limit", words, RESET))
    assert judged(in_review(spent=("limit:s1",), **LIMITED)).follow_up.due == ()
    live = judged(in_review(round_(), stopped="Stopped.", **LIMITED))
    assert (live.why.reason, live.follow_up.resumption) == ("revising", LIMITED["resumption"])


@pytest.mark.parametrize(
    ("facts", "of", "stopped"),
    [
        ({"stopped": "Stopped."}, issue(), "Stopped."),
        ({}, issue(["veto"]), GIVEN_UP),
        ({"refusals": 3}, issue(), GIVEN_UP),
    ],
)
def test_work_that_may_not_go_on_after_a_limit_goes_to_a_person(facts, of, stopped):
    after = judged(attempt(**LIMITED | facts), by_a_runner(), of=of)
    assert (after.state, after.why, after.timeline[-1].at) == ("needs_attention", why("session_failed", GIVEN_UP), NOW)
    assert (after.follow_up.resumption, after.follow_up.stopped, after.follow_up.due) == (None, stopped, ())
    assert judged(in_review(**LIMITED | facts), of=of).state == "in_review"


@pytest.mark.parametrize(
    ("facts", "then"),
    [
        (LIMITED, ("limited", None)),
        ({"fault": "usage_limit"}, ("limited", GIVEN_UP)),
        ({"fault": "not_published"}, ("unpublished", "The work of round 1 was not published.")),
    ],
)
def test_a_round_ends_at_a_limit_or_with_its_work_unpublished(facts, then):
    after = track(record(in_review(round_(), **facts)), shown(None, "FAILED"), policy(), NOW).attempt.follow_up
    assert (after.last.state, after.stopped) == then


KEPT = in_review(round_("unpublished"), fault="not_published", ending="e1", note="No.", stopped="Not published.")
KEPT_AT_FIRST = attempt("needs_attention", "not_published", fault="not_published")


@pytest.mark.parametrize(
    ("before", "kept", "repeatable"),
    [
        (KEPT, True, True),
        (KEPT_AT_FIRST, True, False),
        (attempt("needs_attention", fault="not_published"), False, False),
        (having(KEPT, fault=None), False, True),
        (having(KEPT, head="h2"), False, True),
        (having(KEPT, due=("command:5",)), False, True),
        (having(KEPT, pull_requests=()), False, False),
        (in_review(round_("unpublished"), phase="held", fault="not_published"), False, True),
        (in_review(round_("unpublished"), fault="not_published", facts={"session": session_ref()}), False, False),
        (in_review(round_("pushed"), fault="not_published"), False, False),
        (having(KEPT_AT_FIRST, rounds=(round_(),)), False, False),
    ],
)
def test_kept_work_fits_only_the_commit_that_it_was_given(before, kept, repeatable):
    assert (on_unpublished.has_kept_work(before), on_unpublished.has_round_to_repeat(before)) == (kept, repeatable)


def test_kept_work_waits_for_a_retry_which_publishes_it_or_gives_it_up():
    assert standing(judged(KEPT))[:2] == ("stuck", "not_published")
    assert on_unpublished.under_way(KEPT) == in_review(round_(), pull_state="not_in_review")
    assert on_unpublished.under_way(KEPT_AT_FIRST) == having(KEPT_AT_FIRST, fault=None)
    given_up = in_review(round_("unchanged"), ending="e1", note="No.", spent=(), automatic_sent=0)
    assert on_unpublished.repeat_round(KEPT) == given_up


@pytest.mark.parametrize(("before", "state"), [(KEPT, "in_review"), (KEPT_AT_FIRST, "running")])
def test_a_retry_that_cannot_publish_is_taken_up_again(before, state):
    retry, sending = command("retry", typed=True), message("publish", text="", typed=True)
    asked = on_unpublished.publish(record(before, command=retry), before, retry, NOW)
    assert (asked.attempt.state, asked.inbox.command, asked.outbox) == (state, None, (sending,))
    after = on_unpublished.impossible(asked, sending)
    assert (after.inbox.command, after.outbox, after.attempt.report.fault) == (retry, (), None)
    assert on_unpublished.impossible(asked, message()) == asked


OBJECTED = status(reviews=(review(objection="Not an approver."),))


@pytest.mark.parametrize(
    ("rounds", "met"),
    [
        ((), False),
        ((round_("pushed", causes=("command:5",), began_at=ago(minutes=1)),), True),
        ((round_("pushed", causes=("command:5",), began_at=ago(minutes=2)),), False),
        ((round_("pushed", began_at=ago(minutes=1)),), False),
    ],
)
def test_a_request_from_someone_who_may_not_approve_waits_for_an_approvers_command(rounds, met):
    after = judged(in_review(*rounds), shown(OBJECTED))
    how = "To send the agent back, an approver can comment `/agent revise TEXT`."
    waits = ("stuck", "changes_requested", f"maintainer requested changes. Not an approver. {how}")
    assert (standing(after), after.follow_up.due) == (READY if met else waits, ())


def test_no_round_is_due_while_a_reply_is_on_its_way():
    after = judged(in_review(), shown(status(check("failed"))), outbox=(message(),)).follow_up
    assert (after.due, after.due_at) == (("ci:h1",), None)
