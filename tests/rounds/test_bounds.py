"""What ends the automatic rounds, what they count against, and what people are shown."""

from agent_dispatch.sandbox.github.runs import AGENT_INPUTS
from tests.rounds.story import Story


def test_max_rounds_binds_the_automatic_ones_and_no_command(world):
    story = Story(world, follow_up={"max_rounds": 2})
    story.fail()
    story.revise("failure")
    story.revise("failure")
    assert (story.reason, len(story.rounds)) == ("checks_failing", 2) and story.needs_a_person
    assert "It has had its 2 automatic rounds." in story.mentions[0]
    story.command("/agent revise Look at the fixture.")
    story.revise("failure")
    assert len(story.rounds) == 3


def test_a_round_that_changes_nothing_ends_them_for_its_cause_and_shows_the_agents_words(story):
    story.world.repo.required_checks.add("test")
    story.fail(app="circleci")
    story.session.decline("The test itself is wrong.")
    story.settle(minutes=10)
    assert len(story.rounds) == 1 and "Round 1 changed nothing." in story.mentions[0]
    assert "The test itself is wrong." in story.comment
    story.pull.review("CHANGES_REQUESTED", "No.")
    story.settle()
    assert len(story.rounds) == 2


def test_a_persons_push_ends_them_whatever_login_the_agent_pushes_under(on_each_lane):
    story = on_each_lane
    story.fail()
    story.pull.push(by="maintainer")  # As `AGENT_PR_TOKEN` does.
    story.session.finish() if story.agent.provider != "actions" else story.session.end("success", outcome="changed")
    story.settle()
    story.fail()
    assert len(story.rounds) == 2
    story.revise()
    story.pull.push(by="maintainer")
    story.fail()
    assert len(story.rounds) == 2 and "A person has pushed to its branch." in story.comment


def test_a_veto_label_ends_them(story):
    story.issue.label("do-not-automate", by="maintainer")
    story.fail()
    assert not story.rounds and "`do-not-automate`" in story.comment


def test_a_round_waits_behind_a_pause_and_says_so(story):
    story.world.cli("pause")
    story.fail()
    assert not story.rounds and "pause" in story.world.cli("explain", f"acme/app#{story.issue.number}").out.lower()
    story.world.cli("resume")
    story.settle()
    assert len(story.rounds) == 1


def test_a_round_counts_against_the_daily_limit_and_goes_before_a_new_issue(world):
    story = Story(world, lane={"max_daily_tasks": 2})
    story.pull.check("test", "failure")
    world.reconcile()
    world.wait(minutes=2)
    newer = world.approved("Fix typo in LICENSE")
    story.settle()
    assert len(story.rounds) == 1 and not world.sessions(newer)
    story.revise("failure")
    assert len(story.rounds) == 1
    story.settle(minutes=24 * 60)
    assert len(story.rounds) == 2


def test_a_round_takes_a_slot_on_its_lane_and_keeps_its_review_slot(world):
    story = Story(world, lane={"max_concurrent_tasks": 1}, max_in_flight=2)
    _, other = world.started("Fix typo in LICENSE")
    story.fail()
    assert not story.rounds
    other.deliver()
    story.settle()
    assert len(story.rounds) == 1


def test_each_rounds_cost_is_shown_and_counts_against_the_spend_cap(world):
    story = Story(world, lane={"max_daily_spend": 5, "max_task_spend": 1})
    story.fail()
    story.session.charge(6)
    story.revise("failure")
    assert "Round 1, for failed checks: pushed a commit, $6" in story.comment and len(story.rounds) == 1


def test_a_protected_path_needs_a_close_review_and_gets_no_automatic_round(story):
    story.pull.push(by=story.first.bot, files=["app/Migrations/0002.py"])
    story.fail()
    assert (story.reason, story.rounds) == ("needs_close_review", [])
    assert "`app/Migrations/0002.py`" in story.mentions[0]


def test_only_an_unapproved_change_is_judged_by_its_size(world):
    story = Story(world)
    unapproved = world.issue("Fix typo in LICENSE")
    story.settle(minutes=15)
    story.settle(minutes=15)
    pull = world.sessions(unapproved)[0].deliver()
    pull.lines = story.pull.lines = 401
    story.settle()
    assert world.state(unapproved) == ("in_review", "needs_close_review") and story.reason != "needs_close_review"
    assert "401 lines" in world.status_comment(unapproved)


def test_a_workflow_that_cannot_take_a_round_names_the_input_and_still_takes_starts(story):
    world = story.world
    world.repo.add_workflow("agent.yml", inputs=AGENT_INPUTS)
    story.fail()
    for _ in range(4):
        story.settle(minutes=10)
    assert "`head_sha`" in story.comment and "agent-dispatch init" in story.comment
    assert "refused 3 rounds" in story.mentions[0]
    newer, _ = world.started("Fix typo in LICENSE")
    assert world.state(newer)[0] == "running" and len(world.calls("github", "POST", "/dispatches")) == 5
    world.repo.add_workflow("agent.yml", inputs=(*AGENT_INPUTS, "head_sha", "merge_base"))
    story.issue.comment("/agent revise Mend the checks.", by="maintainer")
    story.settle(minutes=60)
    assert len(story.rounds) == 1


def test_a_ready_pull_request_is_told_once_and_then_once_more(story):
    story.pull.check("test", "success")
    for hours in (0, 1, 48, 48):
        story.settle(minutes=hours * 60)
    assert ["still waits" in mention for mention in story.mentions] == [False, True]


def test_an_unreviewed_pull_request_needs_a_person_once_the_queue_waits_for_its_slot(world):
    story = Story(world, max_in_flight=1)
    story.pull.check("test", "success")
    story.settle()
    assert not story.needs_a_person
    world.approved("Fix typo in LICENSE")
    story.settle()
    assert story.needs_a_person


def test_stats_and_explain_show_the_way_to_a_merge(story):
    story.fail()
    story.revise()
    assert "Round 1, for failed checks" in story.world.cli("explain", f"acme/app#{story.issue.number}").out
    story.pull.merge()
    story.settle()
    delivery = story.world.cli("stats", "--json").json["delivery"]
    assert (delivery["rounds_per_merge"], delivery["green_at_once"]) == (1, 0)
    assert 0 < delivery["to_ready"]["median_seconds"] < delivery["to_merge"]["median_seconds"]


def test_polling_alone_carries_it_from_red_to_ready(story):
    del story.world.env["GITHUB_WEBHOOK_SECRET"]
    story.world.restart()
    story.pull.check("test", "failure")
    story.world.serve(minutes=4, step_seconds=10)
    story.session.revise()
    story.pull.check("test", "success")
    story.world.serve(minutes=3, step_seconds=10)
    assert (story.reason, len(story.rounds)) == ("ready_for_review", 1)
