from dataclasses import replace

import pytest

from agent_dispatch.core.policy.dispatch import FollowUpPolicy
from agent_dispatch.core.pull_request import next_round, on_review
from agent_dispatch.core.pull_request.record import PullState
from agent_dispatch.core.reasons import clock_time
from agent_dispatch.core.session.observed import Capabilities
from tests.support.builders import (
    NOW,
    ago,
    attempt,
    backoff,
    command,
    edit,
    issue,
    lane,
    later,
    other,
    policy,
    pull,
    record,
    search,
    session_ref,
    view,
)
from tests.support.pull_builders import ASKED, check, following, in_review, review, round_, shown, status

RED, REVIEWED = status(check("failed")), status(reviews=(review(),))
FAILS, BACK = "These checks fail: `test`.", "The agent is being sent back."
READY, IDLE = "Its pull request is ready for review.", "The agent is sent back once its session is idle."
PATIENCE, PROVIDERS = later(minutes=55), {"answers_itself": frozenset(["ci", "review"])}


def judged(before=None, read=None, rules=None, of=None, **facts):
    stored = record(before or in_review(), **facts)
    return on_review.review(stored, of or issue(), read or shown(), rules or following(), NOW).attempt


def standing(after):
    """The reason, the sentence, and `stuck` or else when something is expected to have happened."""
    assert after.followed_pull.poll_soon is (after.followed_pull.look_at is not None)
    return after.why.reason, after.why.message, "stuck" if after.followed_pull.is_stuck else after.followed_pull.look_at


@pytest.mark.parametrize(
    ("pull_status", "then"),
    [
        (status(), ("ready_for_review", f"{READY} Its checks pass.", None)),
        (status(checks=()), ("ready_for_review", f"{READY} No checks ran. The repository shows no CI.", None)),
        (status(draft=True), ("draft", "Its pull request is a draft. Mark it as ready for review.", None)),
        (status(check("running")), ("checks_running", "These checks are running: `test`.", PATIENCE)),
        (
            status(checks=None),
            (
                "in_review",
                "Its pull request's checks cannot be read. `agent-dispatch doctor` names the permission.",
                "stuck",
            ),
        ),
        (
            status(conflicts=None),
            ("in_review", "GitHub is working out whether its pull request conflicts.", later(minutes=1)),
        ),
        (
            status(check("failed", on_base="fails")),
            ("checks_failing", "These checks fail on the base branch too: `test`. Mend them there.", "stuck"),
        ),
        (
            status(check("needs_approval")),
            ("checks_need_approval", "These wait for someone to approve them on the pull request: `test`.", "stuck"),
        ),
        (
            status(check("failed"), check("running", "slow")),
            ("checks_running", f"{FAILS} The other checks are awaited until {clock_time(PATIENCE)}.", PATIENCE),
        ),
        (RED, ("checks_failing", f"{FAILS} {BACK}", None)),
        (
            status(reviews=(review(), review(2, "owner"))),
            ("changes_requested", f"maintainer and owner requested changes. {BACK}", None),
        ),
        (
            status(check("failed"), check("failed", "lint"), conflicts=True),
            ("conflicted", f"Its pull request conflicts with `main`. {BACK}", None),
        ),
    ],
)
def test_what_a_pull_request_waits_for(pull_status, then):
    after = judged(read=shown(pull_status))
    assert standing(after) == then and after.timeline[-1].at == NOW


@pytest.mark.parametrize(
    ("before", "read", "then"),
    [
        (
            in_review(head_at=ago(seconds=299)),
            shown(status(checks=())),
            ("checks_running", "No CI has reported on its pull request yet.", later(seconds=1)),
        ),
        (
            in_review(changed_at=ago(hours=1)),
            shown(status(check("running"))),
            ("checks_running", "These checks are running: `test`. Nothing has moved for an hour.", "stuck"),
        ),
        (
            in_review(facts={"reason": "ready_for_review"}),
            shown(status(conflicts=None)),
            ("ready_for_review", "Because.", later(minutes=1)),
        ),
        (
            in_review(facts={"reason": "ready_for_review"}, head_at=NOW),
            shown(status(conflicts=None)),
            ("in_review", "GitHub is working out whether its pull request conflicts.", later(minutes=1)),
        ),
        (in_review(), shown(RED, "IN_PROGRESS"), ("checks_failing", f"{FAILS} {IDLE}", PATIENCE)),
        (in_review(), shown(RED, others=[other()]), ("checks_failing", f"{FAILS} {IDLE}", PATIENCE)),
        (in_review(instructions=(ASKED,)), shown(), ("revising", BACK, None)),
        (in_review(instructions=(ASKED,)), shown(None, None), ("revising", IDLE, PATIENCE)),
        (in_review(round_()), shown(RED), ("revising", "The agent is revising its pull request, in round 1.", None)),
        (
            in_review(round_("refused")),
            shown(RED),
            ("revising", "Its lane refused the round. If it has not arrived, it is tried again shortly.", None),
        ),
        (
            in_review(),
            shown(RED, also=PROVIDERS),
            ("checks_failing", f"{FAILS} Its provider sees to that by itself.", PATIENCE),
        ),
        (in_review(stopped="No."), shown(RED, also=PROVIDERS), ("checks_failing", f"{FAILS} No.", "stuck")),
        (
            in_review(),
            shown(replace(REVIEWED, committed_at=ago(minutes=1)), also=PROVIDERS),
            ("ready_for_review", f"{READY} Its checks pass.", None),
        ),
        (
            in_review(round_("pushed", causes=("review:1",))),
            shown(REVIEWED),
            ("ready_for_review", f"{READY} Its checks pass.", None),
        ),
        (
            in_review(round_("unchanged", causes=(ASKED.id,)), stopped="Nothing."),
            shown(),
            ("changes_requested", "What was asked for is not done. Round 1 changed nothing.", "stuck"),
        ),
        (
            in_review(round_("unchanged", head="h0"), stopped="Nothing."),
            shown(),
            ("ready_for_review", f"{READY} Its checks pass.", None),
        ),
        (
            in_review(instructions=(ASKED,), refusals=3),
            shown(),
            (
                "changes_requested",
                "What maintainer asked for could not be sent to the agent. "
                "`/agent revise` sends it again, and `/agent cancel` drops it.",
                "stuck",
            ),
        ),
    ],
)
def test_what_it_waits_for_depends_on_what_went_before(before, read, then):
    assert standing(judged(before, read)) == then


@pytest.mark.parametrize(
    ("change", "bound"),
    [
        ({"before": in_review(stopped="Stopped.")}, "Stopped."),
        ({"before": in_review(refusals=3)}, "Its lane has refused 3 rounds."),
        ({"before": in_review(automatic_sent=3)}, "It has had its 3 automatic rounds."),
        ({"before": in_review(round_("lost"))}, "The agent has been sent back for that already."),
        (
            {"before": in_review(automatic=False)},
            "Its attempt began without rounds, or was restored or imported, so none is sent unasked.",
        ),
        ({"read": shown(replace(RED, from_fork=True))}, "Its lane cannot be sent back to it."),
        ({"read": shown(RED, also={"lane": lane("devin")})}, "Its lane cannot be sent back to it."),
        ({"of": issue(["veto"])}, "It was given the label `veto`."),
        ({"rules": following(follow_up=FollowUpPolicy(on=("review",)))}, "`follow_up` sends no round for that."),
    ],
)
def test_why_no_round_is_sent_is_said(change, bound):
    after = judged(**{"read": shown(RED)} | change)
    assert standing(after) == ("checks_failing", f"{FAILS} {bound}", "stuck") and not after.follow_up.due


OWN = lane(follow_up=FollowUpPolicy(quiet_minutes=2))
LARGE = {"read": shown(replace(RED, changed_lines=2)), "rules": following(max_changed_lines=1)}


@pytest.mark.parametrize(
    ("change", "due", "at"),
    [
        ({}, ("ci:h1",), later(minutes=1)),
        ({"before": in_review(refusals=2, automatic_sent=2)}, ("ci:h1",), later(minutes=1)),
        ({"before": in_review(due=("ci:h1",), due_at=NOW)}, ("ci:h1",), NOW),
        ({"before": in_review(due=("review:1",), due_at=NOW)}, ("ci:h1",), later(minutes=1)),
        ({"before": in_review(instructions=(ASKED,), automatic_sent=3)}, ("command:5", "ci:h1"), NOW),
        ({"before": in_review(instructions=(ASKED,)), "rules": policy()}, ("command:5",), NOW),
        ({"before": in_review(round_(causes=("review:1",)), instructions=(ASKED,))}, (), None),
        ({"read": shown(RED, "IN_PROGRESS")}, ("ci:h1",), None),
        ({"read": shown(RED, also=PROVIDERS)}, (), None),
        (
            {"read": shown(RED, also=PROVIDERS | {"lane": OWN}), "rules": policy(lanes=(OWN,))},
            ("ci:h1",),
            later(minutes=2),
        ),
        (LARGE, (), None),
        (LARGE | {"before": in_review(facts={"approved": True})}, ("ci:h1",), later(minutes=1)),
        ({"rules": policy()}, (), None),
        ({"open": False}, (), None),
    ],
)
def test_what_is_due_and_from_when(change, due, at):
    after = judged(**{"read": shown(RED)} | change).follow_up
    assert (after.due, after.due_at) == (due, at)


@pytest.mark.parametrize(
    ("change", "state"),
    [
        ({}, "ready"),
        ({"rules": policy()}, "unchecked"),
        ({"read": shown(RED)}, "revising"),
        ({"before": in_review(round_())}, "revising"),
        ({"read": shown(status(check("running")))}, "waiting"),
        ({"read": shown(status(check("cancelled")))}, "stuck"),
        ({"open": False}, "not_in_review"),
    ],
)
def test_whose_turn_it_is_does_not_depend_on_whose_it_was(change, state):
    before = change.get("before", in_review())
    for was in PullState:
        assert judged(**change | {"before": before.with_followed_pull(state=was)}).followed_pull.state == state


def test_a_large_change_needs_a_close_review_with_or_without_follow_up():
    large = "Its pull request changes 2 lines, and nobody approved more than 1. Read it closely."
    for rules in (LARGE["rules"], policy(max_changed_lines=1)):
        assert standing(judged(read=LARGE["read"], rules=rules)) == ("needs_close_review", large, "stuck")


@pytest.mark.parametrize("before", [in_review(), in_review(round_())])
def test_without_follow_up_the_reason_is_the_released_one(before):
    assert judged(before, shown(RED), policy()).why.reason == "in_review"


@pytest.mark.parametrize(
    ("of", "own_session", "due"),
    [
        (issue(), True, ("command:5",)),
        (issue(), False, ()),
        (issue(open=False), True, ()),
        (issue(edits=(edit(at=ago(minutes=5)),)), True, ()),
    ],
)
def test_an_answer_is_due_only_with_the_text_that_was_approved(of, own_session, due):
    asked = attempt("needs_attention", instructions=(ASKED,), look_at=NOW).with_followed_pull(state="stuck")
    read = shown(also={"pull": None, "capabilities": Capabilities(session_per_round=own_session)})
    after = judged(asked, read, of=of)
    assert (after.follow_up.due, after.follow_up.due_at) == (due, NOW if due else None)
    assert standing(after) == ("session_failed", "Because.", None)


@pytest.mark.parametrize(
    ("before", "can"),
    [
        (in_review(phase="held"), True),
        (in_review(phase="held", facts={"reason": "duplicate_session"}), False),
        (in_review(phase="done"), False),
        (in_review(facts={"session": None}), False),
        (in_review(facts={"pull_requests": (pull(ours=False),)}), False),
    ],
)
def test_only_the_attempts_own_work_takes_a_round(before, can):
    assert next_round.can_take_round(before, shown(), following()) is can


@pytest.mark.parametrize(
    ("known", "pull_status", "green", "ready_at"),
    [
        ({}, status(), True, NOW),
        ({}, status(checks=()), None, NOW),
        ({}, status(check("running")), None, None),
        ({}, RED, False, None),
        ({"green_at_once": False, "ready_at": ago(hours=1)}, status(), False, ago(hours=1)),
    ],
)
def test_the_first_verdict_and_the_first_readiness_are_kept(known, pull_status, green, ready_at):
    after = judged(in_review(**known), shown(replace(pull_status, fingerprint="f2"))).followed_pull
    assert (after.green_at_once, after.ready_at, after.fingerprint) == (green, ready_at, "f2")


@pytest.mark.parametrize(("hours", "look_at"), [(47, later(hours=1)), (48, None)])
def test_a_ready_pull_request_is_looked_at_again_for_its_reminder(hours, look_at):
    after = judged(in_review(ready_at=ago(hours=hours)), rules=following(review_reminder_hours=48)).followed_pull
    assert (after.look_at, after.poll_soon) == (look_at, False)


@pytest.mark.parametrize(
    ("stored", "waits"),
    [
        (record(in_review(look_at=later(seconds=1))), True),
        (record(in_review(due=("ci:h1",), due_at=NOW)), True),
        (record(in_review(facts={"session": session_ref("AWAITING_USER_FEEDBACK")})), True),
        (record(), False),
        (record(in_review(phase="needs_attention")), False),
        (record(in_review(facts={"pull_requests": ()})), False),
        (record(in_review(facts={"session": session_ref()})), False),
        (record(in_review(look_at=NOW)), False),
        (record(in_review(fingerprint=None)), False),
        (record(in_review(round_())), False),
        (record(in_review(due=("ci:h1",))), False),
        (record(in_review(), view=view(pending=True)), False),
        (record(in_review(), command=command("status")), False),
        (record(in_review(), searches=(search(),)), False),
        (record(in_review(), backoffs={"Read": backoff()}), False),
        (record(in_review(), retried_at=NOW), False),
        (record(in_review(), others=(other().ref,)), False),
    ],
)
def test_a_poll_may_pass_over_only_what_nothing_else_can_change(stored, waits):
    assert on_review.only_waits(stored, following(), NOW) is waits
    assert not on_review.only_waits(stored, policy(), NOW)
