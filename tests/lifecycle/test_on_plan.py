"""A planning attempt: what its answer comes to, and which commands end it."""

from dataclasses import replace

import pytest

from agent_dispatch.core.issue import approval
from agent_dispatch.core.issue.next_start import Approval, ApprovedPlan, Ending, StartInstruction
from agent_dispatch.core.issue.record import OtherSession
from agent_dispatch.core.plan import on_plan, rules
from agent_dispatch.core.plan.reading import read
from agent_dispatch.core.render import news
from agent_dispatch.core.session.observed import Capabilities
from tests.support.builders import (
    JULES,
    NOW,
    actor,
    added,
    ago,
    attempt,
    command,
    comment,
    edit,
    having,
    issue,
    lane,
    other,
    policy,
    pull,
    record,
    seen,
    session,
    session_ref,
)

PLAN = "STEP 1: Do it\nEND OF PLAN"
PLANNED = attempt("needs_attention", "awaiting_plan_approval", purpose="plan", note=PLAN)
IDLE = attempt(
    "needs_attention",
    "awaiting_plan_approval",
    purpose="plan",
    note=PLAN,
    session=session_ref("AWAITING_USER_FEEDBACK"),
)
SHOWN = replace(comment(news.plan(PLANNED, read(PLAN), None).text, id=4), ours=True)
ENDED, WRITTEN_AT = seen("COMPLETED"), ago(minutes=1)


def carry_out(stored, verb, read=ENDED, *, by="maintainer", shown=SHOWN, argument="", **facts):
    asked = command(verb, by=by, comment_id=5, argument=argument)
    written = (shown, comment(f"/agent {verb}", by=by, id=5))
    return on_plan.carry_out(record(stored, command=asked), issue((), comments=written, **facts), read, policy(), NOW)


@pytest.mark.parametrize(
    ("note", "outcome", "state", "reason"),
    [
        (PLAN, "planned", "COMPLETED", "awaiting_plan_approval"),
        (PLAN, "question", "COMPLETED", "awaiting_plan_approval"),
        (PLAN, None, "AWAITING_USER_FEEDBACK", "awaiting_plan_approval"),
        (PLAN, None, "IN_PROGRESS", None),
        (PLAN, None, "FAILED", None),
        (PLAN, "failed", "COMPLETED", None),
        ("FINDING: Fixed.", None, "AWAITING_USER_FEEDBACK", "finding"),
        ("Which?", "question", "COMPLETED", None),
        ("Which?", None, "AWAITING_USER_FEEDBACK", None),
        ("STEP 1: Cut", None, "AWAITING_USER_FEEDBACK", "plan_unreadable"),
        ("Done.", "changed", "COMPLETED", "plan_unreadable"),
        (None, None, "COMPLETED", "plan_unreadable"),
    ],
)
def test_what_an_answer_comes_to(note, outcome, state, reason):
    found = rules.by_answer(attempt(purpose="plan", note=note, outcome=outcome), session(state))
    assert (found and found.reason) == reason
    assert rules.by_answer(attempt(note=note, outcome=outcome), session(state)) is None


@pytest.mark.parametrize(
    ("stored", "required", "has_its_own", "purpose"),
    [
        (record(), False, False, "change"),
        (record(purpose="plan"), False, False, "plan"),
        (record(), True, False, "plan"),
        (record(), True, True, "change"),
        (record(purpose="plan"), True, True, "plan"),
        (record(plan=ApprovedPlan(Approval(actor("maintainer"), NOW), PLAN)), True, False, "change"),
        (record(attempt()), True, False, "change"),
        (record(PLANNED), False, False, "plan"),
    ],
)
def test_what_a_lane_is_asked_for(stored, required, has_its_own, purpose):
    can = Capabilities(plan_approval=has_its_own)
    assert rules.purpose_on(lane(require_plan_approval=required), can, stored, issue()) == purpose


@pytest.mark.parametrize(
    ("written", "labelled", "purpose"),
    [
        ("/agent plan", (), "plan"),
        ("/agent reply Smaller.", (), "plan"),
        ("/agent plan", (added("ready", at=ago(minutes=2)),), "plan"),
        ("/agent plan", (added("ready", at=WRITTEN_AT),), "plan"),
        ("/agent plan", (added("ready", at=NOW),), "change"),
        ("/agent plan", (added("ready", by="stranger", at=NOW),), "plan"),
        ("Never mind.", (added("ready", at=ago(minutes=2)),), "change"),
    ],
)
def test_a_request_for_a_plan_holds_until_a_later_label(written, labelled, purpose):
    shown = issue([each.label for each in labelled], label_events=labelled, comments=(comment(written),))
    assert approval.purpose_of(shown, policy(), Approval(actor("maintainer"), WRITTEN_AT, 1, verb="plan")) == purpose


def test_a_request_for_a_plan_approves_no_edit_for_an_attempt_that_began_before_it():
    shown = issue((), comments=(comment("/agent plan"),), edits=(edit(at=ago(minutes=1, seconds=10)),))
    asked = Approval(actor("maintainer"), WRITTEN_AT, 1, verb="plan")
    assert approval.is_unchanged_since(shown, ago(seconds=30), policy(), asked)
    assert not approval.is_unchanged_since(shown, ago(minutes=10), policy(), asked)


def test_an_approval_ends_the_attempt_and_keeps_the_plan():
    after, given = carry_out(PLANNED, "approve"), Approval(actor("maintainer"), WRITTEN_AT, 5, verb="approve")
    assert after.attempt is None and after.inbox.answers[-1].done
    assert (after.next_start.approval, after.next_start.plan) == (given, ApprovedPlan(given, PLAN))
    assert after.next_start.last_ending is None


def test_a_reply_approves_one_more_planning_on_the_same_lane():
    after = carry_out(PLANNED, "reply", argument="Smaller.").next_start
    assert after.approval == Approval(actor("maintainer"), WRITTEN_AT, 5, verb="plan")
    assert after.instructions == (StartInstruction("maintainer", "Smaller.", 5),)
    assert (after.last_ending, after.retry_lane, after.plan) == (Ending("Because.", PLAN), "jules", None)


@pytest.mark.parametrize(
    ("stored", "verb", "facts", "words"),
    [
        (attempt(purpose="plan"), "approve", {}, "No plan is waiting"),
        (PLANNED, "approve", {"shown": replace(SHOWN, id=6)}, "was not shown above"),
        (PLANNED, "approve", {"shown": replace(SHOWN, ours=False)}, "was not shown above"),
        (PLANNED, "approve", {"shown": replace(SHOWN, edited=True)}, "was not shown above"),
        (having(PLANNED, note=PLAN.replace("it", "more")), "approve", {}, "was not shown above"),
        (PLANNED, "approve", {"edits": (edit(at=ago(minutes=5)),)}, "someone has edited"),
        (PLANNED, "approve", {"sub_issue_count": 1}, "sub-issues that are not in the plan"),
        (PLANNED, "reply", {}, "Write the answer"),
        (PLANNED, "reply", {"argument": "x" * 20_001}, "passes 20,000"),
        (PLANNED, "reply", {"argument": "x", "edits": (edit(at=ago(minutes=5)),)}, "someone has edited"),
        (having(PLANNED, pull_requests=(pull(),)), "revise", {"argument": "x"}, "Close its pull request"),
    ],
)
def test_what_is_refused_is_said_and_ends_nothing(stored, verb, facts, words):
    after = carry_out(stored, verb, **facts)
    assert after.attempt == stored and after.next_start.approval is None
    assert words in after.inbox.answers[-1].text and not after.inbox.answers[-1].done


@pytest.mark.parametrize("read", [seen(None, problem="Down."), seen("COMPLETED", others=[other()])])
def test_an_approval_waits_while_a_session_may_be_at_work(read):
    after = carry_out(PLANNED, "approve", read)
    assert after.attempt == PLANNED and after.inbox.command


@pytest.mark.parametrize("verb", ["approve", "reply", "plan", "start"])
def test_an_idle_session_is_stopped_first_or_else_known_as_no_duplicate(verb):
    waiting = carry_out(IDLE, verb, seen("AWAITING_USER_FEEDBACK"), argument="x")
    assert waiting.attempt.is_stopping and waiting.inbox.command
    ended = carry_out(IDLE, verb, seen("AWAITING_USER_FEEDBACK", able=False), argument="x")
    assert ended.attempt is None and ended.sessions.others == (OtherSession(JULES, "s1"),)


@pytest.mark.parametrize(
    ("stored", "verb", "by", "ends_it"),
    [
        (PLANNED, "plan", "triager", True),
        (PLANNED, "start", "triager", True),
        (PLANNED, "retry", "maintainer", False),
        (attempt(purpose="plan"), "reply", "maintainer", False),
        (attempt("needs_attention"), "plan", "maintainer", True),
        (attempt("done"), "plan", "maintainer", True),
        (attempt("needs_attention"), "plan", "triager", False),
        (attempt("needs_attention"), "start", "maintainer", False),
        (attempt("needs_attention"), "approve", "maintainer", False),
        (attempt("needs_attention", session=session_ref("PAUSED")), "plan", "maintainer", False),
        (attempt("held", pull_requests=(pull(),)), "plan", "maintainer", False),
    ],
)
def test_which_other_commands_end_an_attempt(stored, verb, by, ends_it):
    after = carry_out(stored, verb, by=by)
    assert after.attempt is None if ends_it else after is None
