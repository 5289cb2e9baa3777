"""Work that met a subscription's limit, or could not be published, goes on without being done again."""

from datetime import timedelta

import pytest

from agent_dispatch.sandbox.github.runs import AGENT_INPUTS
from tests.lanes.catalogue import LANES
from tests.rounds.story import Story

RERUN = ("github", "POST", r"/rerun-failed-jobs$")


@pytest.fixture
def started(world):
    return Story(world, deliver=False)


def reach_limit(story, hours=5, **how):
    story.session.reach_limit(story.world.clock.now() + timedelta(hours=hours), **how)
    story.settle()


def told(issue):
    return [each.body for each in issue.comments if each.body.startswith("<!-- agent-dispatch:attention")]


def test_eight_issues_wait_for_the_reset_and_none_needs_a_retry(world):
    lane = LANES["actions"] | {"max_concurrent_tasks": 5}
    world.configure(base="dispatch", lanes=[lane], max_in_flight=8, max_dispatch_per_sweep=8)
    issues = [world.approved(f"Fix typo {number} in README", f"Line {number} is wrong.") for number in range(8)]
    world.serve(minutes=3)
    stopped = list(world.sandbox.sessions)
    for session in stopped:
        session.reach_limit(world.clock.now() + timedelta(hours=2))
    world.serve(minutes=115, step_seconds=60)
    status = world.cli("status", "--json").json
    assert len(stopped) == len(world.sandbox.sessions) == 5 and not status["attention"] and not status["problems"]
    assert status["lanes"][0]["closed"]["reason"] == "lane_usage_limit"
    for _ in range(3):
        world.serve(minutes=10, step_seconds=20)
        for session in [each for each in world.sandbox.sessions if each.alive]:
            session.deliver()
    world.serve(minutes=2)
    assert [world.state(issue)[0] for issue in issues] == ["in_review"] * 8 and not any(map(told, issues))
    resumed = [each.run.inputs["resume_run"] for each in world.sandbox.sessions if "resume_run" in each.run.inputs]
    assert sorted(resumed) == sorted(each.id for each in stopped) and len(world.sandbox.sessions) == 13


def test_it_goes_on_three_times_from_the_newest_kept_work_and_then_a_person_is_told(started):
    for _ in range(3):
        reach_limit(started, with_work=started.session is started.first)
        assert started.world.state(started.issue) == ("running", "usage_limit")
        started.settle(minutes=300)
        assert started.session.run.inputs["resume_run"] == started.first.id
    reach_limit(started)
    started.settle(minutes=300)
    assert len(started.rounds) == 3 and "subscription's limit" in told(started.issue)[0]


@pytest.mark.parametrize("hours", [None, -1, 8 * 24 + 1])
def test_with_no_believable_time_a_person_is_told(started, hours):
    started.first.reach_limit(hours and started.world.clock.now() + timedelta(hours=hours))
    started.settle()
    assert "Its end is not known" in told(started.issue)[0] and not started.world.record(started.issue).attempt.failed


def test_a_dispatcher_that_slept_through_the_wait_goes_on(started):
    started.first.reach_limit(started.world.clock.now() + timedelta(hours=1), with_work=False)
    started.settle(minutes=600)
    assert len(started.rounds) == 1 and "resume_run" not in started.session.run.inputs


def test_a_round_is_sent_again_with_its_causes_and_its_instruction(story):
    story.pull.check("unit", "failure")
    story.command("/agent revise keep the header row")
    reach_limit(story)
    assert (story.reason, len(story.rounds), story.mentions) == ("usage_limit", 1, [])
    story.settle(minutes=300)
    assert story.rounds[1].count("keep the header row") == 1 and "Check: unit" in story.rounds[1]
    story.revise()
    assert (story.reason, len(story.rounds)) == ("ready_for_review", 2)


def test_a_refusal_of_that_round_loses_neither(story):
    story.pull.check("unit", "failure")
    story.command("/agent revise keep the header row")
    reach_limit(story)
    story.world.sandbox.fail(*story.agent.round_call, status=422)
    story.settle(minutes=300)
    story.settle(minutes=10)
    assert len(story.rounds) == 2 and "keep the header row" in story.rounds[1] and "Check: unit" in story.rounds[1]


def test_a_refusal_does_not_make_a_failed_rounds_instruction_new(story):
    story.command("/agent revise Use a set.")
    story.session.fail()
    story.settle()
    story.world.sandbox.fail(*story.agent.round_call, status=422)
    story.command("/agent revise Add a test.")
    story.settle(minutes=10)
    assert len(story.rounds) == 2 and "Use a set." in story.rounds[1] and story.rounds[1].count(" wrote:") == 1


def test_a_workflow_that_lacks_the_input_is_told_its_name(started):
    started.issue.repo.workflows["agent.yml"].inputs = AGENT_INPUTS
    reach_limit(started)
    started.settle(minutes=300)
    assert started.rounds == [] and "`resume_run`" in started.comment


def test_a_lost_reply_does_not_resume_it_twice(started):
    reach_limit(started)
    started.world.sandbox.fail(*started.agent.round_call, drop=True, after_effect=True)
    started.settle(minutes=300)
    started.settle(minutes=20)
    assert len(started.rounds) == 1 and started.world.state(started.issue)[0] == "running"


@pytest.mark.parametrize(
    "stop",
    [
        lambda story: story.command("/agent cancel"),
        lambda story: story.issue.label("do-not-automate", by="maintainer"),
        lambda story: story.issue.close(),
    ],
    ids=["cancel", "veto", "close"],
)
def test_a_person_can_keep_it_from_going_on(started, stop):
    reach_limit(started)
    stop(started)
    started.settle(minutes=300)
    assert not started.rounds and started.world.state(started.issue)[0] != "running"


def unpublished(story):
    story.session.charge(4)
    story.session.fail_to_publish()
    story.settle()


def by_comment(story):
    story.command("/agent retry")


def by_label(story):
    story.issue.unlabel(story.world.runtime.policies.dispatch.attention_label, by="maintainer")
    story.settle()


def by_terminal(story):
    assert story.world.cli("retry", f"{story.issue.repo.full_name}#{story.issue.number}").code == 0
    story.settle()


@pytest.mark.parametrize("retry", [by_comment, by_label, by_terminal])
def test_a_retry_publishes_the_kept_work_and_its_cost_counts_once(started, retry):
    unpublished(started)
    assert "without paying again" in told(started.issue)[0]
    retry(started)
    assert started.first.run.attempt == 2 and started.world.state(started.issue)[0] == "running"
    started.first.deliver()
    started.settle()
    attempt = started.world.record(started.issue).attempt
    assert (attempt.state, started.world.spent(started.issue), attempt.report.proof.verdict) == (
        "in_review",
        4,
        "proved",
    )
    assert started.session is started.first


def test_publishing_that_fails_again_is_told_again(started):
    unpublished(started)
    by_comment(started)
    unpublished(started)
    assert len(told(started.issue)) == 2 and started.world.spent(started.issue) == 4


@pytest.mark.parametrize("arrived", [True, False])
def test_a_request_with_no_reply_is_not_repeated_and_loses_nothing(started, arrived):
    unpublished(started)
    started.world.sandbox.fail(*RERUN, drop=True, after_effect=arrived)
    by_comment(started)
    started.settle(minutes=20)
    assert started.world.state(started.issue)[1] == ("resumed" if arrived else "not_published")
    assert started.session is started.first and started.first.run.attempt == 1 + arrived


@pytest.mark.parametrize("why", ["new text", "too old", "expired"])
@pytest.mark.parametrize("in_round", [False, True])
def test_it_starts_afresh_with_new_text_or_when_the_run_cannot_be_repeated(world, why, in_round):
    story = Story(world, deliver=in_round)
    if in_round:
        story.command("/agent revise keep the header row")
    unpublished(story)
    stopped = story.session
    world.wait(days=31 if why == "too old" else 0)
    for artifact in stopped.run.artifacts:
        artifact.expired = why == "expired"
    story.command("/agent retry\nUse the parser." if why == "new text" else "/agent retry")
    assert stopped.run.attempt == 1 and story.session is not stopped
    assert ("Use the parser." in story.session.text) == (why == "new text")
    assert ("keep the header row" in story.session.text) == in_round


def test_a_retry_publishes_a_rounds_work(story):
    story.fail()
    unpublished(story)
    assert story.reason == "not_published" and "/agent retry" in story.mentions[0]
    by_comment(story)
    assert story.reason == "revising"
    story.revise()
    attempt = story.world.record(story.issue).attempt
    assert (story.reason, len(story.rounds), story.world.spent(story.issue)) == ("ready_for_review", 1, 4)
    assert attempt.follow_up.rounds[-1].state == "pushed"
