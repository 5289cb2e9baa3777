"""A cause is sent at most once, and an attempt has at most one live round."""

from datetime import timedelta

import pytest

from tests.lanes.catalogue import BACKPRESSURE, LANES
from tests.rounds.story import Story
from tests.support.world import World


def refuse(story, **how):
    fault = BACKPRESSURE[story.agent.provider]
    story.world.sandbox.fail(*story.agent.round_call, status=fault.status, json=fault.json, **how)


def test_a_round_whose_reply_is_lost_is_found_and_not_sent_again(on_each_lane):
    story = on_each_lane
    story.world.sandbox.fail(*story.agent.round_call, drop=True, after_effect=True)
    story.fail()
    story.settle(minutes=10)
    story.revise()
    assert (story.reason, len(story.rounds)) == ("ready_for_review", 1)


def test_a_round_that_is_unconfirmed_for_an_hour_stays_spent_and_goes_to_a_person(on_each_lane):
    story = on_each_lane
    story.world.sandbox.fail(*story.agent.round_call, status=502)
    story.fail()
    story.settle(minutes=60)
    story.settle()
    assert not story.rounds and "may not have reached the agent" in story.mentions[0] and story.needs_a_person


def test_a_refused_round_gives_its_causes_back_after_the_cool_down(on_each_lane):
    story = on_each_lane
    refuse(story)
    story.fail()
    assert not story.rounds
    story.settle(minutes=6)
    story.settle()
    assert len(story.rounds) == 1 and "round-1-" in story.rounds[0]


def test_a_refused_round_that_arrived_all_the_same_is_followed(on_each_lane):
    story = on_each_lane
    refuse(story, after_effect=True)
    story.fail()
    story.settle(minutes=6)
    story.settle()
    assert (story.reason, len(story.rounds)) == ("revising", 1)


@pytest.mark.parametrize(("ended", "state"), [(True, "in_review"), (False, "needs_attention")])
def test_a_refused_round_that_is_listed_after_the_next_one_was_sent_is_still_found(world, ended, state):
    story = Story(world, "copilot")
    story.agent.listing_lag = timedelta(minutes=80)
    refuse(story, after_effect=True)
    story.fail()
    late = story.session
    if ended:
        late.finish()
    story.settle(minutes=6)
    story.settle()
    assert len(story.rounds) == 2
    story.settle(minutes=80)
    record = world.record(story.issue)
    assert any(late.id in known for known in record.sessions.known) and not record.sessions.searches
    assert world.state(story.issue)[0] == state


def test_a_pull_request_that_was_seen_before_its_session_gets_rounds(world):
    world.configure(base="dispatch", lanes=[LANES["actions"]])
    world.sandbox.actions.listing_lag = timedelta(minutes=80)
    world.sandbox.fail(*world.sandbox.actions.create_call, status=502, after_effect=True)
    issue = world.approved()
    world.sweep()
    world.sessions(issue)[0].deliver().check("test", "failure")
    for minutes in (61, 20, 2, 2):
        world.wait(minutes=minutes)
        world.reconcile()
        world.sweep()
    assert world.state(issue)[0] == "in_review" and "none is sent unasked" not in world.status_comment(issue)
    assert len(world.sessions(issue)[-1].rounds) == 1


def test_three_refusals_go_to_a_person(world):
    story = Story(world, "cursor")
    refuse(story, times=None)
    story.fail()
    for _ in range(6):
        story.settle(minutes=30)
    assert len(world.calls("cursor", "POST", "/runs")) == 3 and "refused 3 rounds" in story.mentions[0]


def test_sessions_that_can_take_no_more_rounds_do_not_pause_their_lane(world):
    story = Story(world, "devin")
    _, second = world.started()
    for session, pull in ((story.first, story.pull), (second, second.deliver())):
        session.fail()
        pull.check("test", "failure")
    for _ in range(4):
        story.settle(minutes=6)
    assert len(world.calls("devin", "POST", "/messages")) == 6
    waiting = world.approved()
    world.sweep()
    assert len(world.sessions(waiting)) == 1


def test_a_sweep_that_overtakes_another_sends_no_second_round(tmp_path, store_url):
    story = Story(world := World(tmp_path, store_url))
    story.pull.check("test", "failure")
    world.reconcile()
    world.wait(minutes=2)
    overtaken = []

    def overtake():
        world.wait(minutes=20)  # The first sweep's lease runs out.
        overtaken.append(world.sweep())

    world.sandbox.before("github", "GET", "/logs$", overtake)
    world.sweep()
    story.settle()
    assert overtaken and len(story.rounds) == 1


def test_reconciliation_sends_nothing(story):
    story.pull.check("test", "failure")
    for _ in range(3):
        story.world.wait(minutes=2)
        story.world.reconcile()
    assert (story.reason, story.rounds) == ("checks_failing", [])


def test_the_sweep_reads_the_pull_request_afresh(story):
    story.pull.check("test", "failure")
    story.world.reconcile()
    story.world.wait(minutes=2)
    story.pull.check("test", "success")
    story.world.sweep()
    assert (story.reason, story.rounds) == ("ready_for_review", [])


@pytest.mark.parametrize("how", ["close", "merge"])
def test_closing_or_merging_the_pull_request_cancels_its_round(story, how):
    story.fail()
    assert story.session.alive
    getattr(story.pull, how)()
    story.settle()
    assert not story.session.alive and len(story.rounds) == 1


@pytest.mark.parametrize("how", ["lost", "restored", "began without"])
def test_an_attempt_that_has_forgotten_its_rounds_gets_none_until_a_command(world, tmp_path, how):
    story = Story(world, **({"follow_up": None} if how == "began without" else {}))
    if how == "restored":
        assert world.cli("backup", tmp_path / "backup.jsonl").code == 0
    if how == "began without":
        world.configure(base="dispatch", lanes=world.policy["lanes"])
    else:
        world.lose_store()
    if how == "restored":
        assert world.cli("restore", tmp_path / "backup.jsonl").code == 0
    story.settle()
    story.fail()
    assert not story.rounds and "none is sent unasked" in story.comment
    story.command("/agent revise Mend the test.")
    (prompt,) = story.rounds
    assert "This check failed" in prompt


def test_without_follow_up_nothing_is_sent_but_on_a_command(world):
    story = Story(world, follow_up=None)
    story.fail()
    assert (story.reason, story.rounds, story.mentions) == ("in_review", [], [])
    story.command("/agent revise Mend the test.")
    assert (story.reason, len(story.rounds)) == ("in_review", 1)


def test_a_round_is_never_sent_to_a_busy_session(world):
    story = Story(world, "cursor")
    story.first.message("One more thing.")
    story.fail()
    assert not story.rounds and "once its session is idle" in story.comment
    story.first.finish()
    story.settle()
    assert len(story.rounds) == 1


def test_a_round_that_is_due_waits_for_a_session_that_a_reply_has_just_woken(world):
    story = Story(world, "devin", lane={}, follow_up=None)
    story.pull.comment("/agent revise Rename it.")
    world.reconcile()
    story.command("/agent reply Use the helper.")
    assert not story.rounds and "The reply was sent" in story.comment
    story.revise()
    assert len(story.rounds) == 1 and "Rename it." in story.rounds[0]


def test_a_second_pull_request_of_the_same_attempt_is_announced_with_no_reminder(world):
    story = Story(world, "devin", review_reminder_hours=24)
    story.settle(minutes=6)
    story.pull.close()
    story.settle(minutes=24 * 60)
    story.first.message("Try again.")
    second = story.first.deliver()
    second.check("test", "success")
    story.settle()
    (told,) = [each for each in story.mentions if second.url in each]
    assert "is ready for review" in told and "still" not in told


@pytest.mark.parametrize("lag", [0, 80])
def test_a_round_is_not_sent_beside_an_earlier_session_that_has_woken(world, lag):
    story = Story(world, "copilot")
    story.agent.listing_lag = timedelta(minutes=lag)
    story.fail()
    story.revise()
    story.first.follow_up("Go on.")
    story.command("/agent revise Rename it.")
    assert len(story.rounds) == 1 and world.state(story.issue) == ("needs_attention", "duplicate_session")


def test_the_run_for_which_cursor_refuses_a_round_is_not_taken_for_that_round(world):
    story = Story(world, "cursor")
    world.sandbox.before("cursor", "POST", "/runs$", lambda: story.session.message("A person's own words."))
    story.command("/agent revise Rename the flag.")
    story.session.finish()
    story.settle(minutes=30)
    story.settle()
    assert len(story.rounds) == 1 and "Rename the flag." in story.rounds[0]
