"""All that stands between a pull request and its merge, and who acts next on each."""

from dataclasses import astuple, replace

import pytest

from agent_dispatch.core.policy.dispatch import FollowUpPolicy
from agent_dispatch.core.pull_request import check_blockers, checks
from agent_dispatch.core.pull_request.blockers import blockers
from agent_dispatch.core.pull_request.next_round import Reading
from agent_dispatch.core.pull_request.observed import Merging, QueueDrop
from agent_dispatch.core.pull_request.record import Rerun
from agent_dispatch.core.session.observed import Capabilities
from tests.lifecycle.thread_builders import remark, thread
from tests.support.builders import NOW, ago, issue, later, record, why
from tests.support.pull_builders import ASKED, check, following, in_review, round_, shown, status

PATIENCE, PASSED, RED = later(minutes=55), check(name="lint"), status(check("failed"))
FAILS, MISSING = "These checks fail: `test`.", "These required checks have not reported: `test`."
JUST_PUSHED = in_review(head_at=ago(seconds=299))


def listed(pull, attempt=None, *session, **facts):
    attempt = attempt or in_review()
    reading = Reading(record(attempt), issue(), shown(pull, *session, **facts), following(), NOW)
    return [astuple(each) for each in blockers(attempt, pull, reading)]


def persons(reason, message):
    return reason, message, "person", None


def agents(reason, message, until=None):
    return reason, message, "agent", until


def githubs(message, until, reason="checks_running"):
    return reason, message, "github", until


@pytest.mark.parametrize(
    ("found", "message"),
    [
        ([check("billing_stop")], "GitHub did not run `test`, because of the account's billing."),
        *(
            (
                [check("failed", on_base="fails", workflow=workflow)],
                "These checks fail on the base branch too: `test`. Mend them there.",
            )
            for workflow in ("ci", None)
        ),
        (
            [check("failed", workflow=None)],
            "These checks fail: `test`. They are neither required nor from Actions, so the agent is not sent back. "
            "If they do not matter, add them to `follow_up.ignore_checks`.",
        ),
        ([check("action_required")], "`test` asks for action. See its page."),
        ([check("action_required", notes=("a", "b" * 301, "c"))], f"`test` asks for action: `a`, `{'b' * 300}`."),
        ([check("cancelled")], "These checks were cancelled: `test`. Run them again."),
    ],
)
def test_failures_that_no_agent_can_mend(found, message):
    assert listed(status(*found)) == [persons("checks_failing", message)]
    assert listed(status(*(replace(each, ignored=True) for each in found))) == []


@pytest.mark.parametrize(("failed_run", "cancelled_run", "named"), [(1, 1, False), (1, 2, True), (None, None, True)])
def test_a_job_that_a_failure_cancelled_is_not_named(failed_run, cancelled_run, named):
    pull = status(check("failed", run_id=failed_run), check("cancelled", "docs", run_id=cancelled_run))
    cancelled = persons("checks_failing", "These checks were cancelled: `docs`. Run them again.")
    assert listed(pull)[1:] == ([cancelled] if named else [])


NO_CI_YET = [githubs("No CI has reported on its pull request yet.", later(seconds=1))]
NOTHING_PASSED = (
    "CI did not run: no check has passed, and `test` did not start or was skipped. Run it, or test by hand."
)
NOT_STARTED = (
    "CI did not run: `test` cannot start on a push made with the workflow's own token. Push a commit to start it, and "
    "set the secret `AGENT_PR_TOKEN` for next time. If that is no CI, add it to `follow_up.ignore_checks`."
)


@pytest.mark.parametrize(
    ("found", "at_first", "later_on"),
    [
        ((), NO_CI_YET, None),
        ((check("failed", ignored=True),), NO_CI_YET, None),
        ((check("skipped"),), NO_CI_YET, NOTHING_PASSED),
        ((check("absent"), replace(PASSED, ignored=True)), NO_CI_YET, NOTHING_PASSED),
        ((check("skipped"), PASSED), [], None),
        ((check("absent"), PASSED), NO_CI_YET, None),
        ((check("not_started"), PASSED), NO_CI_YET, NOT_STARTED),
    ],
)
def test_ci_has_five_minutes_to_begin(found, at_first, later_on):
    assert listed(status(checks=found), JUST_PUSHED) == at_first
    assert listed(status(checks=found)) == ([persons("checks_not_run", later_on)] if later_on else [])


def test_a_conflict_explains_why_ci_did_not_run():
    assert [reason for reason, *_ in listed(status(check("not_started"), conflicts=True))] == ["conflicted"]


def test_a_required_check_has_an_hour_to_report():
    pull = status(check("missing"), PASSED)
    overdue = f"{MISSING} See whether their workflows run for this branch and these paths."
    assert listed(pull, in_review(changed_at=ago(minutes=59))) == [githubs(MISSING, later(minutes=1))]
    assert listed(pull, in_review(changed_at=ago(minutes=60))) == [persons("checks_not_run", overdue)]


def test_a_required_check_may_be_among_what_is_not_seen():
    pull = status(check("missing"), PASSED, unseen=("check runs", "rules"))
    said = (
        "The visible checks pass. Not seen: check runs; rules; the required `test`. Look at those on the pull request."
    )
    assert listed(pull) == [persons("partly_seen", said)]
    assert listed(pull, JUST_PUSHED) == [githubs(MISSING, later(seconds=1)), persons("partly_seen", said)]


@pytest.mark.parametrize(
    ("found", "opening"),
    [
        ((PASSED, check("skipped"), check("absent"), check("failed", ignored=True)), "The visible checks pass. "),
        ((PASSED, check("running")), ""),
        ((check("skipped"),), ""),
        (None, ""),
    ],
)
def test_a_partial_view_says_that_checks_pass_only_if_they_do(found, opening):
    said = f"{opening}Not seen: check runs. Look at those on the pull request."
    assert listed(status(checks=found, unseen=("check runs",)))[-1] == persons("partly_seen", said)


@pytest.mark.parametrize(
    ("found", "verdict", "notes"),
    [
        ((), "No checks ran. The repository shows no CI.", []),
        ((check(ignored=True),), "No checks ran but ignored ones.", []),
        ((PASSED, check(ignored=True)), "Its checks pass.", []),
        ((PASSED, check("skipped", ignored=True)), "Its checks pass, apart from ignored ones.", []),
        (
            (PASSED, check("failed", ignored=True)),
            "Its checks pass, apart from ignored ones.",
            ["Ignored, and not passing: `test`."],
        ),
        (
            (PASSED, check("skipped"), check("absent", "docs")),
            "Its checks pass.",
            ["Skipped or not started: `test`, `docs`."],
        ),
    ],
)
def test_what_stands_in_no_way_is_a_note(found, verdict, notes):
    pull = status(checks=found)
    assert (check_blockers.verdict(pull), list(check_blockers.notes(pull))) == (verdict, notes)


@pytest.mark.parametrize(
    ("pattern", "found", "ignored"),
    [
        ("TEST", check(name="Test"), True),
        ("ci", check(), True),
        ("ci / test", check(), True),
        ("te*", check(workflow=None), True),
        ("tes", check(), False),
        ("none*", check(workflow=None), False),
        ("test [a]", check(name="test [a]"), True),
        ("tes[t]", check(), False),
        ("tes?", check(), False),
        ("ok?", check(name="ok?"), True),
    ],
)
def test_a_check_is_ignored_by_its_name_or_its_workflows(pattern, found, ignored):
    rules = FollowUpPolicy(ignore_checks=("other", pattern))
    assert checks.with_ignored(status(found), rules) == status(replace(found, ignored=ignored))
    assert checks.with_ignored(status(checks=None), rules) == status(checks=None)


DROPPED = "The merge queue dropped its pull request."
IN_APPROVAL = "Comments in an approval send no round. Resolve them, or comment `/agent revise`."


@pytest.mark.parametrize(
    ("pull", "entry"),
    [
        (
            status(lacks_signatures=True),
            persons(
                "unsigned_commits",
                "`main` takes only signed commits, and not all of these are. Sign them, and push again.",
            ),
        ),
        (
            status(behind=True),
            persons(
                "behind_base", "It is behind `main`, which takes only branches that are up to date. Update the branch."
            ),
        ),
        (
            status(unread_discussion=("threads", "reviews")),
            persons("partly_seen", "Its discussion is too long to read whole. Not seen: threads, reviews."),
        ),
        (
            status(threads=(thread(remark(verdict="approved")), thread(remark(2), resolved=True))),
            persons("changes_requested", f"A review thread is open: `a.py:3`. {IN_APPROVAL}"),
        ),
        (
            status(threads=(thread(remark(objection="No.")), thread(remark(2, objection="No."), path="b.py"))),
            persons(
                "changes_requested",
                "2 review threads are open: `a.py:3`, `b.py:3`. No. "
                "To send the agent back, an approver can comment `/agent revise TEXT`.",
            ),
        ),
        (
            status(merging=Merging(in_queue=True)),
            githubs("Its pull request is in the merge queue.", PATIENCE, "in_merge_queue"),
        ),
        (status(merging=Merging(dropped=QueueDrop(ago(minutes=5), ""))), persons("merge_queue_dropped", DROPPED)),
        (
            status(committed_at=later(hours=1), merging=Merging(dropped=QueueDrop(NOW, "CI failed"))),
            persons("merge_queue_dropped", f"{DROPPED} GitHub's reason: `CI failed`."),
        ),
        (status(merging=Merging(dropped=QueueDrop(ago(seconds=301), ""))), None),
    ],
)
def test_what_the_pull_request_itself_shows(pull, entry):
    assert listed(pull) == ([entry] if entry else [])


@pytest.mark.parametrize(
    ("gate", "then"),
    [
        (None, "The agent is being sent back."),
        (why("paused"), "A round is due, but waits. Because. It is sent as soon as that changes."),
        (
            why("paused", until=later(hours=1)),
            "A round is due, but waits. Because. It waits until 2026-10-01 13:00 UTC.",
        ),
    ],
)
def test_a_round_that_waits_says_for_what_and_until_when(gate, then):
    for_checks = in_review(due=("ci:h1",), due_at=NOW, held_by=gate)
    for_a_command = in_review(due=(ASKED.id,), due_at=NOW, held_by=gate, instructions=(ASKED,))
    assert listed(RED, for_checks) == [agents("checks_failing", f"{FAILS} {then}")]
    assert listed(status(), for_a_command) == [agents("revising", then)]


def test_a_mended_base_is_to_be_merged_in():
    said = "These checks failed on `main` too, which is now mended and must be merged in: `test`."
    found = listed(status(check("failed", on_base="mended")), in_review(due=("base:h1",), due_at=NOW))
    assert found == [agents("checks_failing", f"{said} The agent is being sent back.")]


@pytest.mark.parametrize(
    ("attempt", "said"),
    [
        (in_review(round_("unchanged")), "Round 1 changed nothing."),
        (in_review(round_("overtaken")), "The branch moved during round 1, so its work was not pushed."),
        (in_review(round_("pushed")), "The agent has been sent back for that already."),
        (in_review(round_("unchanged"), agents_head="h2"), "The agent has been sent back for that already."),
        (in_review(round_("unchanged"), taken_over_by="ann"), "The agent has been sent back for that already."),
    ],
)
def test_a_cause_that_was_sent_goes_to_a_person_with_the_rounds_end(attempt, said):
    assert listed(RED, attempt) == [persons("checks_failing", f"{FAILS} {said}")]


@pytest.mark.parametrize(
    ("attempt", "entry"),
    [
        (in_review(round_("failed")), persons("round_failed", "Round 1 pushed nothing. Its session failed.")),
        (
            in_review(round_("failed"), facts={"fault": "overloaded"}),
            persons("round_failed", "Round 1 pushed nothing. Its session failed, because the model was overloaded."),
        ),
        (in_review(round_("failed", head="h0")), None),
        (in_review(round_("unchanged")), None),
        (
            in_review(round_("asked"), facts={"outcome": "question"}),
            persons("awaiting_reply", "The agent has a question."),
        ),
        (
            in_review(round_("unchanged", causes=(ASKED.id,))),
            persons("changes_requested", "What was asked for is not done. Round 1 changed nothing."),
        ),
        *(
            (
                in_review(*rounds, instructions=(ASKED,)),
                persons(
                    "changes_requested",
                    f"What maintainer asked for {fate}. `/agent revise` sends it again, and `/agent cancel` drops it.",
                ),
            )
            for rounds, fate in [
                ([], "could not be sent to the agent"),
                ([round_("lost", causes=(ASKED.id,))], "is not done"),
            ]
        ),
    ],
)
def test_what_the_last_round_left_open(attempt, entry):
    assert listed(status(), attempt) == ([entry] if entry else [])


def test_instructions_wait_for_the_live_round():
    given = (ASKED, replace(ASKED, id="command:6", by="ann"), replace(ASKED, id="command:7"))
    assert listed(status(), in_review(round_(), instructions=given)) == [
        agents("revising", "The agent is revising its pull request, in round 1."),
        agents("changes_requested", "What maintainer and ann asked for waits for this round's end."),
    ]


@pytest.mark.parametrize(
    ("seconds_ago", "facts", "awaited"),
    [
        (119, {"run_id": 1}, True),
        (119, {"run_id": 1, "ended_at": ago(seconds=119)}, True),
        (119, {"run_id": 1, "ended_at": ago(seconds=118)}, False),
        (119, {"run_id": 2}, False),
        (120, {"run_id": 1}, False),
    ],
)
def test_checks_that_are_run_again_have_two_minutes_to_show_it(seconds_ago, facts, awaited):
    attempt = in_review(round_("unchanged"), rerun=Rerun((1,), ago(seconds=seconds_ago)))
    again = githubs("The agent changed nothing, so these checks are run again, once: `test`.", later(seconds=1))
    assert listed(status(check("failed", **facts)), attempt)[:-1] == ([again] if awaited else [])


@pytest.mark.parametrize(
    ("state", "ending", "draft", "finished_at", "awaited"),
    [
        ("IN_PROGRESS", None, False, None, True),
        ("COMPLETED", None, True, None, False),
        ("COMPLETED", "1", False, ago(minutes=4), True),
        ("COMPLETED", "1", False, ago(minutes=5), False),
        ("COMPLETED", "1", True, ago(minutes=5), True),
        (None, None, False, None, False),
    ],
)
def test_a_run_that_opened_the_pull_request_is_awaited_until_its_result_is_read(
    state, ending, draft, finished_at, awaited
):
    attempt, on_actions = (
        in_review(facts={"finished_at": finished_at}),
        {"capabilities": Capabilities(publishes_work=True)},
    )
    found = listed(status(draft=draft), attempt, state, ending=ending, also=on_actions)
    wait = agents("checks_running", "The run that made it has not reported its result.", PATIENCE)
    assert [each for each in found if each[0] != "draft"] == ([wait] if awaited else [])
