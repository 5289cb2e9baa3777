"""Who is told what, and when."""

import pytest

from tests.rounds.story import Story


def told(story):
    return [mention.split("\n")[1].partition(",")[0] for mention in story.mentions]


def ready(story):
    story.pull.check("test", "success")
    story.settle()


def serve_events(story):
    story.world.serve(minutes=3, step_seconds=10)


def test_whoever_asked_is_told_each_time_that_it_is_ready_again(on_each_lane):
    story = on_each_lane
    ready(story)
    for by in ("owner", "maintainer", "owner"):
        story.command("/agent revise Shorter.", by=by)
        story.revise()
    story.settle(minutes=60)
    assert told(story) == ["@maintainer", "@owner", "@maintainer", "@owner"]


def test_its_approver_is_told_when_an_automatic_round_has_made_it_ready_again(story):
    ready(story)
    story.pull.conflicts = True
    story.settle()
    story.revise()
    assert told(story) == ["@maintainer", "@maintainer"]


def test_a_review_bot_is_never_mentioned(world):
    story = Story(world, follow_up={"review_bots": ["rabbit[bot]"]})
    story.pull.review("CHANGES_REQUESTED", "No.", by="rabbit[bot]")
    story.settle()
    story.revise()
    assert story.mentions and not any("@rabbit" in mention for mention in story.mentions)


def test_nobody_is_told_of_their_own_pushes(story):
    for _ in range(3):
        story.pull.push()
        story.fail()
    story.pull.push()
    ready(story)
    assert story.reason == "ready_for_review" and not story.mentions


def test_its_approver_is_told_once_another_has_finished_it(story):
    story.pull.push(by="owner")
    ready(story)
    assert told(story) == ["@maintainer"]


def test_base_merges_do_not_repeat_that_it_is_stuck(world):
    story = Story(world, follow_up={"max_rounds": 0})
    for _ in range(3):
        story.pull.update_branch(by="updater[bot]")
        story.fail()
    assert len(story.mentions) == 1


@pytest.mark.parametrize("provider", ["actions", "devin", "jules"])
def test_a_question_during_a_round_is_told_as_one_and_can_be_answered(world, provider):
    story = Story(world, provider)
    story.fail()
    story.session.ask("Which database?")
    story.settle()
    assert story.reason == "awaiting_reply" and "Which database?" in story.comment
    assert ["has a question" in mention and "/agent reply" in mention for mention in story.mentions] == [True]
    story.command("/agent reply Postgres.")
    story.revise()
    assert story.reason == "ready_for_review"


def test_a_failure_during_a_round_is_told_as_one(on_each_lane):
    story = on_each_lane
    story.fail()
    story.session.fail()
    story.settle()
    assert story.reason == "round_failed" and "changed nothing" not in story.comment
    assert ["Its session failed" in mention for mention in story.mentions] == [True]


def test_running_out_of_credit_during_a_round_is_told_to_whoever_asked(story):
    story.command("/agent revise Shorter.", by="owner")
    story.session.fail("Credit balance is too low", "no_credit")
    story.settle()
    assert "@owner" in story.mentions[-1] and "has no credit" in story.mentions[-1]


@pytest.mark.parametrize(("words", "asks"), [("Shall I drop the old table?", True), ("All done.", False)])
@pytest.mark.parametrize("minutes", [0, 180])
def test_devin_can_ask_once_its_pull_request_is_open(world, words, asks, minutes):
    story = Story(world, "devin")
    ready(story)
    story.session.ask(words)
    story.settle(minutes)
    assert story.reason == ("awaiting_reply" if asks else "ready_for_review")
    assert sum("has a question for you" in comment.body for comment in story.issue.comments) == asks


def test_once_approved_it_waits_for_a_merge(story):
    ready(story)
    story.pull.review("APPROVED", by="stranger")
    story.settle()
    assert story.reason == "ready_for_review"
    story.pull.review("APPROVED")
    story.settle()
    assert story.reason == "ready_to_merge" and len(story.mentions) == 1
    story.settle(minutes=48 * 60)
    assert "still waits for a merge" in story.mentions[-1]


def test_each_drop_by_the_merge_queue_is_news_on_its_event(story):
    ready(story)
    for drops in (1, 2):
        story.pull.enqueue()
        story.settle()
        assert story.reason == "in_merge_queue"
        story.pull.dequeue()
        serve_events(story)
        assert story.reason == "merge_queue_dropped" and story.needs_a_person
        assert sum("`failed checks`" in mention for mention in story.mentions) == drops
    story.pull.update_branch()
    ready(story)
    assert story.reason == "ready_for_review"


def test_a_person_who_takes_it_out_of_the_queue_is_not_told(story):
    ready(story)
    story.pull.enqueue()
    story.pull.dequeue("manual", by="maintainer")
    story.settle()
    assert story.reason == "ready_for_review" and len(story.mentions) == 1


@pytest.mark.parametrize("seen_closed", [True, False])
@pytest.mark.parametrize("webhooks", [True, False])
def test_a_replacement_from_the_same_branch_is_followed(on_each_lane, seen_closed, webhooks):
    story, world = on_each_lane, on_each_lane.world
    if not webhooks:
        del world.env["GITHUB_WEBHOOK_SECRET"]
        world.restart()
    story.pull.close()
    if seen_closed:
        story.settle()
        serve_events(story)
    story.pull = world.repo.open_pull_request(head=story.pull.head)
    story.pull.check("test", "success")
    world.serve(minutes=3 if webhooks else 20, step_seconds=20)
    assert story.reason == "ready_for_review" and story.pull.url in story.mentions[-1]


def test_a_changed_base_is_noticed_on_that_event(story):
    ready(story)
    serve_events(story)
    story.pull.conflicts = True
    story.pull.change_base("release")
    serve_events(story)
    assert "conflicts with release" in story.rounds[0]
