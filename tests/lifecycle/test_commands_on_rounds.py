"""Commands that are typed in reviews, and those that repeat, publish or drop what a round left undone."""

from dataclasses import replace

import pytest

from agent_dispatch.core.issue import command_intake, on_command
from agent_dispatch.core.pull_request import on_round
from tests.lifecycle.thread_builders import remark, thread
from tests.support.builders import NOW, ago, command, having, issue, message, other, record, why
from tests.support.pull_builders import ASKED, following, in_review, round_, shown, status

UNDONE = in_review(round_("failed", causes=(ASKED.id,)), instructions=(ASKED,))
KEPT = in_review(round_("unpublished"), facts={"fault": "not_published"})


def carry_out(attempt, asked, read=None):
    return on_command.carry_out(record(attempt, command=asked), read or shown(), None, following(), NOW)


def answers(after):
    return [(each.text, each.done) for each in after.inbox.answers]


def test_commands_in_reviews_are_taken_once_each_by_time_whatever_their_ids():
    def written(id, minutes, by="maintainer"):
        return remark(id, "/agent status", by, at=ago(minutes=minutes))

    discussed = thread(remark(1), written(7, 3), written(8, 3, "stranger"), written(2, 1))
    pull = status(review_bodies=(written(9, 3), written(6, 61)), threads=(discussed,))
    stored, taken = record(in_review()), []
    for _ in range(4):
        stored = command_intake.accept_on_pull_request(stored, issue(), pull, following(), ago(hours=1), NOW)
        taken.append(stored.inbox.command)
        stored = stored.with_inbox(command=None)
    assert taken == [
        command("status", comment_id=9, typed_in="review"),
        command("status", comment_id=7, typed_in="thread", thread_id=1),
        command("status", comment_id=2, typed_in="thread", thread_id=1),
        None,
    ]
    followed = stored.attempt.followed_pull
    assert (followed.review_commands_at, followed.review_command_ids) == (ago(minutes=1), (2,))


def test_a_plain_retry_sends_again_what_was_asked_and_not_done():
    retried, revised = (carry_out(UNDONE, command(verb, comment_id=6)) for verb in ("retry", "revise"))
    assert retried.attempt == revised.attempt
    assert [each.id for each in retried.attempt.follow_up.open_instructions] == [ASKED.id, "command:6"]


def test_a_cancel_drops_it():
    after = carry_out(UNDONE, command("cancel"))
    assert after.attempt == having(UNDONE, instructions=())
    assert answers(after) == [("What was asked of the agent is dropped.", True)]


def test_a_bare_revise_with_nothing_open_asks_for_text():
    after = carry_out(in_review(), command("revise"))
    said = "No review thread is open. Write what to change after the command: `/agent revise TEXT`."
    assert (after.attempt, answers(after)) == (in_review(), [(said, False)])


def test_a_command_with_an_objection_is_only_answered():
    after = carry_out(UNDONE, command("cancel", objection="No."))
    assert (after.attempt, answers(after)) == (UNDONE, [("No.", False)])


def test_a_retry_publishes_kept_work():
    after = carry_out(KEPT, command("retry"))
    assert (after.attempt, after.sending, answers(after)) == (KEPT, message("publish", text=""), [])


@pytest.mark.parametrize("read", [shown(None, None), replace(shown(), problem="Down."), shown(others=[other()])])
def test_nothing_is_published_while_a_session_may_be_at_work(read):
    assert carry_out(KEPT, command("retry"), read).sending is None


def test_on_a_branch_that_has_moved_the_round_is_repeated_instead():
    after = carry_out(having(KEPT, head="h2"), command("retry"))
    assert answers(after) == [("The kept work is given up, and the agent will be sent back.", True)]
    assert (after.sending, after.attempt.follow_up.spent, after.attempt.follow_up.automatic_sent) == (None, (), 0)


def test_only_a_round_that_is_due_is_held_at_a_gate():
    due, gate = {"due": ("ci:h1",), "due_at": NOW}, why("paused")
    assert on_round.held(record(in_review(**due)), gate) == record(in_review(**due, held_by=gate)).mark_dirty()
    for before in (record(), record(in_review(due=("ci:h1",)))):
        assert on_round.held(before, gate) == before
