"""Answers on a pull request, each of which is posted once."""

from dataclasses import replace

import pytest

from agent_dispatch.core.issue.record import Reply
from agent_dispatch.core.pull_request import replies
from agent_dispatch.core.pull_request.record import CAUSES_KEPT
from tests.lifecycle.thread_builders import answer, remark, thread
from tests.support.builders import NOW, PULL, ago, attempt, command, issue, record
from tests.support.pull_builders import in_review, round_, status

LIVE, DISCUSSED = record(in_review(round_())), status(threads=(thread(),))
OWED = Reply("answer 1", 9, 1, "Done.", "On it:")
OLDER = Reply("command 4", 9, None, "No.")
LINK, WORDS = f"On `a.py:3` ({PULL}#discussion_r1):", "and answers:\n\n```text\nRenamed.\n```"


def ended(state="pushed", causes=("threads:1",), words="Renamed.", **follow_up):
    facts = {"answers": {"1": words} if words else {}}
    return record(in_review(round_(state, causes=causes, commit="h2"), facts=facts, **follow_up), replies=(OLDER,))


@pytest.mark.parametrize(
    ("state", "words", "text"),
    [
        ("pushed", "Renamed.", f"The agent pushed h2 in round 1, {WORDS}"),
        ("pushed", None, "The agent pushed h2 in round 1. It wrote no answer to this thread."),
        ("unchanged", "Renamed.", f"The agent changed nothing on h1 in round 1, {WORDS}"),
        ("asked", "Renamed.", f"The agent changed nothing on h1 in round 1, {WORDS}"),
    ],
)
def test_a_thread_gets_the_agents_answer_with_the_commit(state, words, text):
    answered = ended(state, words=words, answered=("threads:1",))
    expected = replace(answered, replies=(OLDER, Reply("answer 1", 9, 1, text, LINK))).mark_dirty()
    assert replies.after_round(LIVE, ended(state, words=words), DISCUSSED) == expected


@pytest.mark.parametrize(
    ("before", "after", "pull"),
    [
        *((LIVE, ended(state), DISCUSSED) for state in ("running", "failed", "overtaken", "lost", "unpublished")),
        (LIVE, ended("unchanged", words=None), DISCUSSED),
        (LIVE, ended(causes=("threads:2",)), DISCUSSED),
        (LIVE, ended(answered=("threads:1",)), DISCUSSED),
        (LIVE, ended(), None),
        (LIVE, record(), DISCUSSED),
        (ended(), ended(), DISCUSSED),
        (record(), ended(), DISCUSSED),
    ],
)
def test_no_other_ending_is_answered(before, after, pull):
    assert replies.after_round(before, after, pull) == after


def test_each_thread_has_one_answer_which_names_the_last_comment_that_was_sent():
    threads = (thread(remark(1), remark(2, at=NOW), remark(3), remark(4, at=NOW)), thread(remark(5), remark(6)))
    causes = ("threads:1", "threads:2", "threads:3", "threads:5", "command:6")
    old = tuple(f"threads:{id}" for id in range(10, 10 + CAUSES_KEPT))
    after = replies.after_round(LIVE, ended(causes=causes, answered=old), status(threads=threads))
    assert [(each.key, each.thread_id) for each in after.replies[1:]] == [("answer 2", 1), ("answer 6", 5)]
    assert after.attempt.follow_up.answered == (*old[5:], *(f"threads:{id}" for id in (1, 2, 3, 5, 6)))


@pytest.mark.parametrize(
    ("verb", "typed_in", "done", "is_answered"),
    [
        ("revise", "issue", False, False),
        ("revise", "thread", True, False),
        ("revise", "thread", False, True),
        ("revise", "review", True, True),
        ("status", "thread", True, True),
    ],
)
def test_a_command_is_answered_where_a_reaction_is_not_enough(verb, typed_in, done, is_answered):
    given, before = command(verb, comment_id=5, typed_in=typed_in, thread_id=1), ended()
    reply = Reply("command 5", 9, 1, f"maintainer asked for `{verb}`: See &lt;b>.")
    expected = replace(before, replies=(OLDER, reply)) if is_answered else before
    assert replies.to_command(before, given, "See <b>.", done=done) == expected


@pytest.mark.parametrize("before", [record(), record(attempt())])
def test_no_command_is_answered_without_a_pull_request(before):
    assert replies.to_command(before, command("status", typed_in="thread"), "No.", done=False) == before


POSTED = answer(2, to=1)


@pytest.mark.parametrize(
    ("claimed_at", "of", "pull", "then"),
    [
        (None, issue(), DISCUSSED, "claimed"),
        (None, None, None, "claimed"),
        (None, issue(comments=(replace(POSTED, ours=False),)), None, "claimed"),
        (None, issue(comments=(replace(POSTED, body=f"First.\r\n{OWED.mark}\r\nDone."),)), None, "dropped"),
        (NOW, None, status(comments=(POSTED,)), "dropped"),
        (NOW, None, status(threads=(thread(remark(), POSTED),)), "dropped"),
        (ago(minutes=15, seconds=59), None, DISCUSSED, "kept"),
        (ago(minutes=16), None, DISCUSSED, "claimed"),
        (ago(minutes=16), issue(), None, "dropped"),
        (ago(minutes=16), issue(), status(number=10), "dropped"),
    ],
)
def test_a_reply_is_claimed_again_only_if_a_much_later_reading_lacks_it(claimed_at, of, pull, then):
    owed, claimed = replace(OWED, claimed_at=claimed_at), replace(OWED, claimed_at=NOW)
    stored, to_post = {"claimed": ((claimed,), (claimed,)), "kept": ((owed,), ()), "dropped": ((), ())}[then]
    assert replies.claim(record(replies=(owed,)), of, pull, ago(minutes=1), NOW) == (record(replies=stored), to_post)


HEADING = "<!-- agent-dispatch:answer 1 -->\nOn it:\n\n"


def of_length(characters):
    return replace(OWED, text="x" * (characters - len(HEADING)))


def test_replies_share_a_comment_on_the_issue():
    other = replace(OWED, text="Not done.")
    assert replies.for_the_issue([]) == []
    assert replies.for_the_issue([OWED, other]) == [([OWED, other], f"{HEADING}Done.\n\n{HEADING}Not done.")]


@pytest.mark.parametrize(
    ("lengths", "comments"),
    [
        ([30_000, 29_999], [(2, 60_001)]),
        ([30_000, 30_000], [(1, 30_000), (1, 30_000)]),
        ([59_950, 59_950, 100, 200], [(1, 59_950), (1, 59_950), (2, 302)]),
    ],
)
def test_a_full_comment_is_followed_by_another(lengths, comments):
    batches = replies.for_the_issue([of_length(each) for each in lengths])
    assert [(len(held), len(text)) for held, text in batches] == comments
