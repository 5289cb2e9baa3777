"""`pause` and `resume`."""

import pytest

from agent_dispatch.store.tables import REPOSITORIES
from tests.operations.stories import failed, history, on_both, providers, second_repository, settle
from tests.support import jules
from tests.support.world import JULES_LANE, reasons


def test_a_pause_stops_starts_and_not_the_following_of_attempts(world_on_each_store):
    world = world_on_each_store
    running, session = world.started()
    assert world.cli("pause", "--by", "ada", "--note", "release\nday").code == 0
    waiting = world.approved()
    session.deliver()
    world.reconcile()
    (event,) = [event for event in world.sweep().events if event.reason == "paused"]
    (problem,) = world.cli("status", "--json").json["problems"]
    assert event.message.startswith("An operator has paused this work.")
    assert problem["message"].startswith("ada paused everything at ") and "(release day)" in problem["message"]
    assert (world.sessions(waiting), world.state(running)[0]) == ([], "in_review")

    result = world.cli("resume", "--by", "bob")
    assert (result.code, result.out) == (0, "Resumed everything. Work starts with the next sweep.\n")
    assert REPOSITORIES.get(world.store, world.repo.id).admission.waits == {}
    world.sweep()
    assert len(world.sessions(waiting)) == 1
    assert history(world) == [("ada", "pause", "everything"), ("bob", "resume", "everything")]


@jules.on_its_lane
def test_a_paused_repository_holds_up_no_other_and_stays_paused_under_a_new_name(world):
    docs = second_repository(world)
    assert world.cli("pause", "ACME/App", "--json").json["paused"]["subject"] == "acme/app"
    assert list(REPOSITORIES.scan(world.store)) == []
    world.sweep()
    world.repo.rename("web")
    here, there = world.approved(), world.approved(repo=docs)
    settle(world, 1)
    assert (providers(world, here), providers(world, there)) == ([], ["jules"])
    world.cli("resume", "acme/web")
    settle(world, 1)
    assert providers(world, here) == ["jules"]


@jules.on_its_lane
def test_work_goes_round_a_paused_lane(world):
    on_both(world)
    world.cli("pause", "Jules")
    first, _ = world.started()
    world.cli("resume", "jules")
    second, _ = world.started()
    assert (providers(world, first), providers(world, second)) == (["actions"], ["jules"])


@jules.on_its_lane
def test_what_the_store_knows_needs_no_policy_entry_and_no_credentials(world):
    world.started()
    world.configure(repositories={})
    del world.env["GITHUB_TOKEN"], world.env["JULES_API_KEY"]
    world.forget_calls()
    assert [world.cli(verb, "acme/app").code for verb in ("pause", "resume")] == [0, 0]
    assert world.calls() == []


@jules.on_its_lane
def test_a_narrow_resume_says_what_is_still_paused(world):
    world.cli("pause", "--by", "ada"), world.cli("pause", "jules")
    assert "Still paused: everything, by ada" in world.cli("resume", "jules").out
    world.approved()
    assert "paused" in reasons(world.sweep())


@jules.on_its_lane
def test_ending_several_pauses_asks_first(world):
    world.cli("pause", "acme/app"), world.cli("pause", "jules")
    declined = world.cli("resume", "--json", stdin="n\n")
    assert "lane jules" in declined.err and len(declined.json["still_paused"]) == 2
    accepted = world.cli("resume", "--json", "--yes").json
    assert (len(accepted["ended"]["pauses"]), accepted["still_paused"]) == (2, [])
    assert world.cli("resume").out == "There is no pause of everything to end.\n"


@jules.on_its_lane
@pytest.mark.parametrize("target", [[], ["jules"], ["acme/app"]])
def test_resume_ends_the_pause_of_a_failing_lane_and_forgets_its_strikes(world, target):
    world.configure(lanes=[JULES_LANE | {"max_consecutive_failures": 2}])
    failed(world), failed(world)
    issue = world.approved()
    assert "lane_failing" in reasons(world.sweep())
    assert "2 attempts in a row gave no pull request" in world.cli("resume", *target).err
    world.sweep()
    world.wait(minutes=1)
    world.sessions(issue)[0].fail()
    world.reconcile()
    assert world.started()[1].alive


@jules.on_its_lane
def test_resume_ends_the_pause_of_a_lane_that_kept_refusing(world):
    world.sandbox.fail(*world.jules.create_call, status=429, times=5)
    world.approved()
    settle(world, 6)
    assert "lane_refusing" in reasons(world.sweep())
    world.cli("resume", "jules")
    world.sweep()
    assert world.starts == [1]


@jules.on_its_lane
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere"], "The lanes are jules."),
        (["acme/none"], "GitHub shows no repository"),
        (["a/b/c"], "OWNER/NAME"),
        (["acme/app#1"], "A veto label"),
        (["--note", "x" * 501], "at most 500"),
    ],
)
def test_a_pause_that_would_miss_its_mark_exits_2(world, arguments, message):
    result = world.cli("pause", *arguments)
    assert (result.code, history(world)) == (2, [])
    assert message in result.err


def test_a_repository_can_be_named_by_its_url(world):
    assert world.cli("pause", "https://github.com/acme/app.git", "--json").json["paused"]["subject"] == "acme/app"
