"""A run's proof reaches everyone who decides about its pull request."""

import pytest

from agent_dispatch.core.render import news
from tests.onboarding.machine import WORKFLOW
from tests.rounds.story import Story

GUTTED = "tests/test_a.py::test_sum was deleted."


def delivered(world, **proof):
    story = Story(world, deliver=False)
    story.first.proof = proof or None
    story.pull = story.first.deliver()
    story.pull.check("test", "success")
    story.settle()
    return story


def explained(story, *options):
    return story.world.cli("explain", f"{story.issue.repo.full_name}#{story.issue.number}", *options)


def test_the_verdict_and_what_was_weakened_are_shown_everywhere(world):
    story = delivered(world, verdict="passes", weakened=[GUTTED], summary="No test changed.")
    page = world.cli("report", "--out", "-").out
    chat = news.pull_request(world.record(story.issue).attempt, "", {}).summary
    for text in (story.comment, story.mentions[0], chat, explained(story).out, world.cli("status").out, page):
        assert "Proof:" in text and "passes" in text and f"Weakened: {GUTTED}" in text
    proof = explained(story, "--json").json["proof"]
    assert (proof["verdict"], proof["weakened"], proof["commit"]) == ("passes", [GUTTED], story.pull.sha)
    assert story.reason == "ready_for_review"


def test_its_words_stay_text_and_a_long_list_says_that_it_is_cut(world):
    hostile = "```\n@everyone <img src=x> " + "x" * 5000
    story = delivered(world, verdict="proved", weakened=[hostile] * 12)
    for text in (story.comment, story.mentions[0]):
        outside = text.split("````")[::2]
        assert len(outside) == 2 and "everyone" not in "".join(outside) and "and 7 more" in text and len(text) < 3000
    assert "<img src=x>" not in world.cli("report", "--out", "-").out


@pytest.mark.parametrize("proof", [{}, {"verdict": "splendid"}, {"verdict": 3, "weakened": "all"}])
def test_a_run_with_no_proof_is_shown_as_having_none_and_is_ready(world, proof):
    story = delivered(world, **proof)
    assert story.reason == "ready_for_review" and "**Proof:** none" in story.mentions[0]


def test_a_failing_proof_is_never_ready_until_a_round_mends_it(world):
    story = delivered(world, verdict="fails", summary="2 of 140 tests fail.")
    assert story.reason == "proof_fails" and story.needs_a_person
    assert len(story.mentions) == 1 and "2 of 140 tests fail." in story.mentions[0]
    story.command("/agent revise mend the tests")
    story.session.ask("Which?")
    story.settle(minutes=2)
    assert story.reason == "awaiting_reply" and "tests or checks failed" in story.comment
    story.command("/agent revise both")
    story.revise()
    assert story.reason == "ready_for_review" and "`proved`" in story.mentions[-1]


def test_failed_checks_send_a_round_to_the_draft(world):
    story = delivered(world, verdict="fails")
    story.fail("lint")
    assert story.pull.draft and len(story.rounds) == 1


def test_a_draft_is_not_called_ready_before_its_run_has_reported(world):
    story = Story(world, deliver=False)
    story.first.work()
    story.pull = story.issue.repo.open_pull_request(
        "Fix", closes=story.issue, head=story.first.run.inputs["branch"], draft=True
    )
    story.pull.check("test", "success")
    story.settle()
    assert story.reason == "checks_running" and not story.mentions
    story.first.end("success", outcome="changed", proof={"verdict": "fails"})
    story.settle()
    assert story.reason == "proof_fails"


def test_on_another_head_it_is_outdated_and_blocks_nothing(world):
    story = delivered(world, verdict="fails", commit=None)
    story.pull.draft = False
    story.pull.push(by="maintainer")
    story.pull.check("test", "success")
    story.settle()
    assert story.reason == "ready_for_review" and "**Proof:** outdated" in story.comment


def test_a_round_that_pushes_with_no_proof_has_none(story):
    story.fail()
    story.session.proof = None
    story.revise()
    assert "**Proof:** none" in story.comment


def cautions(world):
    return [x["message"] for x in world.cli("status", "--json").json["problems"] if x["reason"] == "workflow_unsafe"]


def test_status_names_an_older_workflow_until_it_is_updated(world):
    world.repo.files[WORKFLOW] = "# agent-dispatch workflow: claude, version 2\n"
    delivered(world)
    (message,) = cautions(world)
    assert "model's key" in message and "`agent-dispatch init`" in message
    assert "model's key" in world.cli("doctor").out
    world.repo.files[WORKFLOW] = "# agent-dispatch workflow: claude, version 3\n"
    world.reconcile(depth="review")
    assert not cautions(world)


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("# agent-dispatch workflow: codex, version 2\n", 1),
        ("\ufeff# agent-dispatch workflow: gemini, version 2\n", 1),
        ("# agent-dispatch workflow: opencode, version 2, caller\r\n", 1),
        ("name: Ours\n", 0),
    ],
    ids=["codex", "gemini", "caller", "own"],
)
def test_the_daily_pass_finds_an_older_workflow_with_no_run(world, text, count):
    world.repo.files[WORKFLOW] = text
    Story(world, deliver=False).settle(minutes=25 * 60)
    assert len(cautions(world)) == count


def test_the_prompts_say_where_the_work_belongs_and_leave_delivery_to_the_workflow(story):
    story.fail()
    assert f"Closes #{story.issue.number}" in story.first.text
    for prompt in (story.first.text, story.rounds[0]):
        assert "only if you are given no other instructions on delivery" in prompt
        assert "push" not in prompt and "open a" not in prompt.lower()
