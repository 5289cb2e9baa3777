"""One entry serves an organization, and the commands take a pattern."""

import json

import pytest

from agent_dispatch.guard.files import SHIPPED_ROUTING, check_files
from tests.app.helpers import use_app
from tests.support import jules

ROOMY = {"max_concurrent_tasks": 50}


@pytest.fixture
def world(world):
    world.configure(repositories={"Acme/*": {}}, provider_concurrency=ROOMY)
    return world


def started_in(world):
    return sorted(session.repo.full_name for session in world.sandbox.sessions)


def approve_in(world, *names):
    repos = [world.github.find(name) or world.add_repository(name) for name in names]
    return [world.approved(repo=repo) for repo in repos]


def status(world, *options):
    return world.cli("status", "--json", *options).json


def listings(world):
    return len(world.calls("github", path="/user/repos"))


def test_a_token_serves_where_it_can_write_and_nothing_else(world):
    approve_in(world, "acme/app", "acme/docs", "acme/old", "acme/theirs", "acme-corp/app")
    world.github.find("acme/old").archived = True
    world.github.find("acme/theirs").grant(world.github.token.person.login, "read")
    assert world.cli("sweep").code == 0
    world.serve()  # The webhooks of all five arrive.
    assert started_in(world) == ["acme/app", "acme/docs"]
    assert [each["name"] for each in status(world)["repositories"]] == ["acme/app", "acme/docs"]


@jules.on_its_lane
def test_an_app_serves_where_it_is_installed_and_hears_of_a_new_repository_at_once(world):
    app = use_app(world)
    app.install(world.add_repository("other/app"))
    approve_in(world, "acme/app", "acme/uninstalled", "other/app")
    world.serve()
    assert started_in(world) == ["acme/app"]
    app.install(world.add_repository("acme/new"))
    approve_in(world, "acme/new")
    world.serve()
    assert started_in(world) == ["acme/app", "acme/new"]


def test_polling_finds_a_new_repository_and_lists_every_five_minutes(world):
    del world.env["GITHUB_WEBHOOK_SECRET"]
    world.restart()
    world.serve()
    approve_in(world, "acme/new")
    world.serve(minutes=6)
    assert started_in(world) == ["acme/new"] and listings(world) == 2


def test_the_listing_is_read_to_its_last_page(world):
    for number in range(100):
        world.github.add_repository(f"aaa/r{number}")
    approve_in(world, "acme/app")
    assert world.cli("sweep").code == 0 and started_in(world) == ["acme/app"] and listings(world) == 2


def test_the_narrowest_entry_wins_and_keeps_what_it_leaves_out(world):
    entries = {"acme/web-app": {"max_in_flight": 3}, "acme/web-*": {"max_in_flight": 2}, "acme/web-old": {}}
    world.configure(repositories=entries | {"acme/*": {"max_in_flight": 1, "max_dispatch_per_sweep": 7}})
    policies = [world.runtime.policies.for_repository(f"ACME/{x}") for x in ("api", "web-x", "web-old", "web-app")]
    assert [(x.max_in_flight, x.max_dispatch_per_sweep) for x in policies] == [(1, 7), (2, 7), (2, 7), (3, 7)]


def test_the_guard_judges_an_entry_together_with_those_above_it(tmp_path):
    entries = {"acme/*": {"queue_label": "go"}, "acme/app": {"dispatch_label": "go"}}
    (file := tmp_path / "p.json").write_text(json.dumps({"extends": "default", "repositories": entries}))
    (finding,) = check_files(file, SHIPPED_ROUTING)
    assert finding.rule == "same_label" and finding.source.endswith("repositories.acme/app")


def test_a_renamed_repository_takes_the_entry_of_its_new_name_and_starts_nothing_twice(world):
    world.configure(repositories={"acme/*": {}, "acme/web-*": {"max_in_flight": 1}})
    world.started()
    world.repo.rename("web-app")
    world.approved()
    world.serve(minutes=2)
    (repository,) = status(world)["repositories"]
    assert (repository["name"], repository["review"], repository["queued"]) == (
        "acme/web-app",
        {"used": 1, "limit": 1},
        1,
    )
    assert len(world.starts) == 1


def test_a_repository_named_by_its_former_name_keeps_that_entry(world):
    world.configure(repositories={"acme/*": {}, "acme/app": {"max_in_flight": 0}})
    world.sweep()
    world.repo.rename("shop")
    world.approved()
    world.restart()
    assert world.cli("sweep").code == 0
    world.serve()
    assert world.starts == []


@pytest.mark.parametrize("leave", [lambda repo: repo.rename("other/app"), lambda repo: setattr(repo, "archived", True)])
def test_one_that_leaves_the_pattern_is_let_go_and_its_attempt_is_listed(world, leave):
    world.add_repository("acme/docs")
    world.started()
    world.approved()
    leave(world.repo)
    world.wait(minutes=6)
    assert world.cli("sweep").code == 0
    world.serve()
    assert len(world.starts) == 1 and [each["reason"] for each in status(world)["problems"]] == ["not_served"]


def test_when_the_listing_fails_the_known_repositories_go_on(world):
    world.cli("sweep")
    world.approved()
    world.sandbox.fail("github", "GET", "/user/repos", status=502, times=99)
    result = world.cli("sweep")
    assert result.code == 1 and "listing the repositories of acme" in result.out + result.err
    assert len(world.starts) == 1


def test_serve_lists_a_pattern_that_finds_nothing_as_a_problem_until_it_does(world):
    world.configure(repositories={"acme/web-*": {}})
    world.serve()
    assert [each["subject"] for each in status(world)["problems"]] == ["acme/web-*"]
    world.add_repository("acme/web-a")
    world.serve(minutes=31, step_seconds=30)
    assert (status(world)["problems"], status(world)["working"]) == ([], True)
    assert world._dispatcher.app.test_client().get("/healthz").status_code == 200


def test_a_pattern_that_matches_nothing_says_so(world):
    world.configure(repositories={"amce/*": {}})
    for command in ("sweep", "doctor"):
        result = world.cli(command, "--json")
        assert result.code == 1 and "amce/* matches no repository" in result.out


@pytest.mark.parametrize(
    "arguments",
    [("sweep", "--issue", "1"), ("status", "--repo", "*/app"), ("pause", "*/*"), ("stats", "--repo", "amce/*")],
)
def test_a_pattern_that_cannot_be_meant_is_refused(world, arguments):
    assert world.cli(*arguments).code == 2


def test_status_and_stats_show_one_repository_or_a_pattern(world):
    for issue in approve_in(world, "acme/app", "acme/web-a", "acme/web-b"):
        world.approved(repo=issue.repo, labels=["do-not-automate"])
    world.cli("sweep")
    world.cli("pause", "acme/app", "--by", "ann")
    web, app = status(world, "--repo", "ACME/web-*"), status(world, "--repo", "https://github.com/acme/app")
    assert [each["name"] for each in web["repositories"]] == ["acme/web-a", "acme/web-b"]
    assert (web["held_back_total"], len(web["held_back"]), web["problems"], web["actions"]) == (2, 2, [], [])
    assert (app["held_back_total"], len(app["problems"]), len(app["actions"])) == (1, 1, 1)
    totals = [world.cli("stats", "--json", "--repo", x).json["total"] for x in ("acme/*", "acme/web-*", "acme/app")]
    assert [total["open"] for total in totals] == [3, 2, 1]


def test_a_paused_pattern_holds_later_repositories_until_it_is_resumed(world):
    world.add_repository("acme/web-a")
    world.cli("sweep")
    assert world.cli("pause", "acme/web-*", "--by", "ann").code == 0
    *_, later = approve_in(world, "acme/app", "acme/web-a", "acme/web-b")
    world.cli("sweep")
    assert "Still paused: acme/web-*" in world.cli("resume", "acme/web-a", "--by", "ann").out
    world.cli("sweep")
    assert started_in(world) == ["acme/app"]
    assert world.cli("explain", f"acme/web-b#{later.number}", "--json").json["reason"] == "paused"
    world.cli("pause", "acme/app", "--by", "ann")
    ended = world.cli("resume", "ACME/WEB-*", "--by", "ann", "--json").json
    assert [each["subject"] for each in ended["still_paused"]] == ["acme/app"]
    world.cli("sweep")
    assert started_in(world) == ["acme/app", "acme/web-a", "acme/web-b"]


def test_doctor_sums_up_forty_repositories_on_one_screen(world):
    repos = [world.add_repository(f"acme/r{number:02}") for number in range(37)]
    for name in ("acme/x", "acme/y"):
        world.github.add_repository(name)  # No agent is connected to these.
    result = world.cli("doctor")
    print(result.out)
    assert result.code == 1 and len(result.out.splitlines()) <= 40
    assert "40 repositories: 38 pass, 2 fail" in result.out and "acme/x, acme/y: " in result.out
    assert repos[5].full_name not in result.out
    assert len({each["repository"] for each in world.cli("doctor", "--json").json["findings"]} - {None}) == 40
    assert "It can be read" in world.cli("doctor", "--repo", "acme/r05").out
