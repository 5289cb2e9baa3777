"""Reviewers write in threads, and the agent answers there."""

import re

import pytest

from tests.app.helpers import OPTIONAL, TO_REPLY, WITH_ACTIONS_LANE, use_app
from tests.rounds.story import Story

REPLY = ("github", "POST", "/replies")
SUGGESTION = "<span>Simpler:</span>\n```suggestion\n    return a < b\n```"


def green(story):
    story.pull.check("test", "success")
    return story


def comment_on(story, *texts, by="owner", state="COMMENTED", body=""):
    story.pull.review(state, body, by, [("app.py", line, text) for line, text in enumerate(texts, 1)])
    story.settle()


def answer(story):
    """The agent answers each thread that its prompt numbers, and pushes."""
    numbers = re.findall("^THREAD ([0-9]+),", story.rounds[-1], re.MULTILINE)
    story.session.last_words = "Done.\n\n" + "\n".join(f"THREAD {each}: Mended {each}, @all." for each in numbers)
    story.revise()


def answers_in(thread):
    return [each.body for each in thread.remarks if each.body.startswith("<!-- agent-dispatch:answer")]


def test_inline_comments_make_one_round_and_each_gets_one_answer_with_the_commit(on_each_lane):
    story = green(on_each_lane)
    comment_on(story, "Rename this.", "And this.", body="Nearly there.")
    (prompt,) = story.rounds
    assert all(text in prompt for text in ("Rename this.", "And this.", "Nearly there.", "+line 2 of app.py"))
    answer(story)
    story.settle(minutes=30)
    for thread in story.pull.threads:
        (said,) = answers_in(thread)
        words = "no answer" if story.agent.provider == "copilot" else f"```text\nMended {thread.remarks[0].id}, @all."
        assert story.pull.sha in said and words in said and not thread.resolved
    assert (story.reason, len(story.rounds)) == ("ready_for_review", 1) and "Mended" not in story.comment


def test_a_reply_to_an_answer_is_sent_with_it_and_only_that_thread_is_answered_again(story):
    comment_on(green(story), "Rename this.", "And this.")
    answer(story)
    first, second = story.pull.threads
    first.reply("Not like that.", by="owner")
    story.settle()
    assert "Not like that." in story.rounds[1] and f"Mended {first.remarks[0].id}" in story.rounds[1]
    answer(story)
    assert [len(answers_in(each)) for each in (first, second)] == [2, 1] and story.reason == "ready_for_review"


def test_the_agent_may_answer_instead_of_obeying_and_silence_leaves_a_thread_open(story):
    comment_on(green(story), "Why?", "Rename this.")
    first, second = story.pull.threads
    story.session.last_words = f"THREAD {first.remarks[0].id}: For speed."
    story.session.finish()
    story.settle()
    assert "changed nothing" in answers_in(first)[0] and "For speed." in answers_in(first)[0]
    assert not answers_in(second) and "A review thread is open: `app.py:2`" in story.comment
    story.command("/agent revise", on=story.pull)
    assert re.findall("THREAD ([0-9]+),", story.rounds[1]) == [str(second.remarks[0].id)]


def test_a_suggestion_keeps_its_range_and_an_outdated_thread_is_marked(story):
    story.pull.review("COMMENTED", comments=[("app.py", (10, 14), SUGGESTION), ("old.py", 2, "Gone?")])
    story.pull.threads[1].outdated = True
    story.settle()
    (prompt,) = story.rounds
    assert "a replacement for lines 10 to 14" in prompt and "```suggestion\n    return a < b\n```" in prompt
    assert "+line 10 of app.py" in prompt and "+line 1 of app.py" not in prompt and prompt.count("outdated") == 1


def test_a_named_bots_comments_count_and_another_bots_hide_nothing(world):
    story = Story(world, follow_up={"review_bots": ["Rabbit[bot]"]})
    story.pull.review("COMMENTED", comments=[("app.py", 1, "Mine.")])
    story.pull.review("COMMENTED", by="rabbit[bot]", comments=[("app.py", 2, "Unused import.")])
    comment_on(story, *["Noise."] * 100, by="noisy[bot]")
    (prompt,) = story.rounds
    assert "Mine." in prompt and "Unused import." in prompt and "Noise." not in prompt


NO_CAUSES = {
    "a stranger's": lambda pull: pull.review("COMMENTED", by="stranger", comments=[("a.py", 1, "No.")]),
    "a draft's": lambda pull: pull.review("PENDING", by="dispatcher", comments=[("a.py", 1, "No.")]),
    "a dismissed review's": lambda pull: pull.review(comments=[("a.py", 1, "No.")]).dismiss(),
    "a resolved one": lambda pull: (pull.review("COMMENTED", comments=[("a.py", 1, "No.")]), pull.threads[0].resolve()),
}


@pytest.mark.parametrize("whose", NO_CAUSES)
def test_these_threads_are_no_causes(story, whose):
    NO_CAUSES[whose](green(story).pull)
    story.settle()
    assert (story.reason, story.rounds) == ("ready_for_review", [])


def test_comments_in_an_approval_are_shown_as_open_and_a_command_sends_them(story):
    comment_on(green(story), "A nit.", state="APPROVED")
    assert not story.rounds and "Comments in an approval send no round." in story.comment
    story.command("/agent revise")
    assert "A nit." in story.rounds[0]


def test_comments_in_an_approval_go_with_a_round_that_another_review_causes(story):
    comment_on(green(story), "A nit.", state="APPROVED")
    comment_on(story, "A fault.")
    (sent,) = story.rounds
    assert "A fault." in sent and "A nit." in sent


def test_approvers_bind_threads(world):
    story = green(Story(world, approvers=["maintainer"]))
    comment_on(story, "Spend more.")
    assert not story.rounds and story.reason == "changes_requested"
    story.command("/agent revise Tidy up.")
    assert "Spend more." not in story.rounds[0] and "Not sent: the reviews of `owner`" in story.comment


def test_two_requests_by_one_person_are_both_sent(story):
    story.pull.review(body="First point.")
    story.pull.review(body="Second point.")
    story.settle()
    assert "First point." in story.rounds[0] and "Second point." in story.rounds[0]


def test_what_is_cut_is_said_to_both_and_what_does_not_fit_gets_the_next_round(story):
    comment_on(green(story), *(f"Point {n}. " + "word " * 5000 for n in range(4)))
    assert "[The rest is left out.]" in story.rounds[0] and "left out for length" in story.rounds[0]
    assert "after its first 20,000 characters" in story.comment and "for length" in story.comment
    answer(story)
    answer(story)
    assert [len(answers_in(each)) for each in story.pull.threads] == [1] * 4 and story.reason == "ready_for_review"


def test_without_follow_up_a_command_sends_the_threads(world):
    story = Story(world, follow_up=None)
    comment_on(story, "Rename this.")
    assert not story.rounds
    story.command("/agent revise address my comments", on=story.pull)
    answer(story)
    assert "Rename this." in story.rounds[0] and len(answers_in(story.pull.threads[0])) == 1


@pytest.mark.parametrize("granted", [{}, TO_REPLY], ids=["read", "write"])
def test_answers_go_to_the_issue_without_the_right_to_reply_and_nothing_is_approved(world, granted):
    use_app(world, WITH_ACTIONS_LANE | OPTIONAL | granted)
    story = green(Story(world))
    comment_on(story, "Rename this.", "And this.")
    answer(story)
    story.settle(minutes=30)
    on_the_issue = [each.body.count("Mended") for each in story.issue.comments if "Mended" in each.body]
    in_threads = [len(answers_in(each)) for each in story.pull.threads]
    assert (on_the_issue, in_threads) == (([], [1, 1]) if granted else ([2], [0, 0]))
    assert story.reason == "ready_for_review" and {each.state for each in story.pull.reviews} == {"COMMENTED"}
    assert 422 not in [call.status for call in world.calls()]


def test_an_answer_goes_to_the_issue_while_the_tokens_owner_drafts_a_review(story):
    comment_on(green(story), "Rename this.")
    story.pull.review("PENDING", by="dispatcher")
    answer(story)
    assert sum("Mended" in each.body for each in story.issue.comments) == 1


def test_an_answer_that_github_refuses_everywhere_is_posted_once_it_may_be(story):
    comment_on(green(story), "Rename this.")
    for path in (REPLY[2], r"/issues/\d+/comments$"):
        story.world.sandbox.fail("github", "POST", path, status=403, times=1)
    answer(story)
    assert not answers_in(story.pull.threads[0])
    story.settle(minutes=20)
    assert len(answers_in(story.pull.threads[0])) == 1


@pytest.mark.parametrize("arrives", [True, False])
def test_an_answer_whose_call_failed_is_posted_once(story, arrives):
    comment_on(green(story), "Rename this.", "And this.")
    story.world.sandbox.fail(*REPLY, status=502, after_effect=arrives)
    answer(story)
    story.settle(minutes=20)
    assert [len(answers_in(each)) for each in story.pull.threads] == [1, 1]
