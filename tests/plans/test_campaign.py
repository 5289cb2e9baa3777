"""One campaign through 40 repositories, by the fakes' records and as its lead sees it."""

import shutil
from collections import Counter
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from agent_dispatch.views.page import page
from tests.plans.campaigns import TITLE, Killed, Platform, kill
from tests.support.world import ACTIONS_LANE, World
from tools import picture

PARENT = "acme/platform#1"
#: By place among the steps. The second is a canary.
UNCHANGED = (1, 6, 13, 22, 39)
NOTHING = "Nothing to change: it has no <b>oldlog</b> import."
LANE = ACTIONS_LANE | {"max_concurrent_tasks": 12, "max_daily_tasks": 100}


def settle(world):
    world.serve(minutes=1, step_seconds=6)


def at_work(world):
    return [session for session in world.sandbox.sessions if session.alive]


def look(world):
    return SimpleNamespace(
        started=[session.repo.name for session in world.sandbox.sessions],
        parent=world.cli("status", PARENT, "--json").json,
        table=world.cli("status", PARENT).out,
        status=world.cli("status").out,
        data=world.cli("status", "--json").json,
        page=page(world.runtime),
    )


def finish(platform, sessions):
    """Returns their pull requests."""
    pulls = []
    for session in sessions:
        session.cost = 0.5
        if platform.repos.index(session.repo) in UNCHANGED:
            session.decline(NOTHING)
        else:
            pulls.append(session.deliver())
    settle(platform.world)
    return pulls


def merge(world, pulls):
    world.wait(minutes=4)
    for pull in pulls:
        pull.merge()
    settle(world)


@pytest.fixture(scope="module")
def told(tmp_path_factory):
    world = World(tmp_path_factory.mktemp("campaign"))
    platform = Platform(world, 40, lanes=[LANE])
    told = SimpleNamespace(world=world, platform=platform)
    settle(world)
    other, session = world.started("Rotate the signing key", "Replace the key in `auth/keys.py`.")
    session.cost = 100
    session.ask("Which key store should hold the new key?")
    told.other = other

    platform.kill_after(20)
    with pytest.raises(Killed):
        platform.run("--canary", 2, "--yes")
    settle(world)
    told.half_made = (len(platform.parent.sub_issues), len(at_work(world)))
    assert platform.run("--canary", 2, "--yes").code == 0
    settle(world)

    failing, unchanged = at_work(world)
    failing.cost = 0.25
    failing.fail("The tests need a database.")
    finish(platform, [unchanged])
    merge(world, finish(platform, at_work(world)))
    told.held = look(world)

    platform.parent.sub_issues[0].comment("/agent retry", by="maintainer")
    settle(world)
    merge(world, finish(platform, at_work(world)))
    pulls = finish(platform, at_work(world))
    merge(world, pulls[3:])
    told.halfway = look(world)

    # The dispatcher dies too, just as GitHub has taken a start.
    world.sandbox.after("github", "POST", "/dispatches", kill)
    with pytest.raises(Killed):
        finish(platform, at_work(world))
    world.restart()
    for _ in range(8):
        finish(platform, at_work(world))
        merge(world, [pull for repo in platform.repos for pull in repo.pull_requests if pull.state == "open"])
    told.done = look(world)
    return told


def test_a_half_made_campaign_starts_nothing_and_its_second_run_makes_nothing_twice(told):
    assert told.half_made == (19, 0)
    assert told.platform.parent.number == 1
    assert [step.repo for step in told.platform.parent.sub_issues] == told.platform.repos


def test_a_failed_canary_holds_the_rest_and_one_with_nothing_to_change_gives_up_its_place(told):
    assert told.held.started == ["app", "svc-01", "svc-02", "svc-03"]
    assert told.held.parent["reason"] == "steps_stuck"
    assert told.held.parent["counts"] == {"merged": 1, "unchanged": 1, "waiting": 37, "needs_person": 1}


def test_waiting_steps_do_not_drown_what_needs_a_person(told):
    needs = {f"{each['repository']}#{each['number']}" for each in told.held.data["attention"]}
    assert needs == {"acme/app#1", "acme/svc-01#1", PARENT}
    assert (told.held.data["held_back"], told.held.data["held_back_total"]) == ([], 0)
    assert "2 of 40 steps are done" in told.held.status and "svc-30" not in told.held.status
    assert told.held.table.partition("Detail\n")[2].startswith("acme/svc-01#1  waiting for a person")


def test_the_rest_go_side_by_side_within_the_lanes_limit_once_the_canaries_have_merged(told):
    assert told.halfway.parent["counts"] == {"merged": 9, "unchanged": 3, "in_review": 3, "running": 12, "queued": 13}
    assert "acme/svc-40#1" not in told.halfway.status


def test_every_repository_ran_once_but_for_the_retry_and_every_step_is_closed(told):
    expected = Counter(["app", "svc-01", *(repo.name for repo in told.platform.repos)])
    assert Counter(told.done.started) == expected
    assert {step.state for step in told.platform.parent.sub_issues} == {"closed"}
    unchanged = [place for place, step in enumerate(told.done.parent["steps"]) if step["note"] == NOTHING]
    assert (told.done.parent["counts"], unchanged) == ({"merged": 35, "unchanged": 5}, list(UNCHANGED))


def test_its_lead_can_say_what_it_cost_long_after_it_is_closed(told):
    world = told.world
    told.platform.parent.close()
    settle(world)
    world.wait(days=90)
    total = world.cli("stats", PARENT, "--json").json["total"]
    assert (total["merged"], total["spend"]) == (35, [{"unit": "USD", "amount": 20.25, "attempts": 41}])
    assert (total["unchanged"], total["merge_rate"]) == (5, 35 / 36)
    assert "Cost: $20.25" in world.cli("status", "https://github.com/ACME/platform/issues/1").out
    assert len(world.cli("stats", PARENT, "--by", "repository", "--json").json["groups"]) == 40
    assert world.cli("stats", PARENT, "--days", 7).out.startswith("No attempt")


@pytest.mark.parametrize("command", ["status", "stats"])
@pytest.mark.parametrize(
    ("given", "said"),
    [(["acme/app#1"], "knows no sub-issues"), (["1"], "OWNER/REPO#N"), ([PARENT, "--repo", "acme/app"], "Choose one")],
)
def test_what_is_no_parent_gives_no_figures(told, command, given, said):
    result = told.world.cli(command, *given)
    assert (result.code, result.out) == (2, "") and said in result.err


@pytest.mark.parametrize("width", [1200, 375])
def test_the_page_shows_its_progress_and_folds_its_steps(told, width):
    with (
        picture.chromium(shutil.which("chromium") or pytest.skip("chromium is not on PATH")) as browser,
        browser.new_page(viewport={"width": width, "height": 800}) as tab,
    ):
        tab.set_content(told.held.page)
        card = tab.locator("#parents article")
        expect(card).to_contain_text(TITLE)
        expect(card.get_by_role("img")).to_have_attribute("aria-label", "2 of 40 steps are done")
        expect(card.locator(".number:visible")).to_have_text([PARENT, "acme/svc-01#1"])
        card.get_by_text("39 more steps").click()
        expect(card.locator(".number:visible")).to_have_count(41)
        expect(card.locator("blockquote")).to_have_text(NOTHING)
        assert tab.evaluate("document.documentElement.scrollWidth") == width
        tab.fill("#query", "svc-30#1")
        expect(tab.locator("#results")).to_contain_text("It waits until")
