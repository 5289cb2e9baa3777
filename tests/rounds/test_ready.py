"""A pull request is called ready only when it is, and the right failure is sent."""

import pytest

from agent_dispatch.cli.dashboard import dashboard_app
from agent_dispatch.cli.options import CliContext
from tests.rounds.story import Story

FINE_GRAINED = {"issues": "write", "pull_requests": "read", "actions": "write", "statuses": "read", "contents": "read"}


def listed(story):
    """As `explain` gives it."""
    found = story.world.cli("explain", f"{story.world.repo.full_name}#{story.issue.number}", "--json").json
    return [(each["reason"], each["acts_next"]) for each in found["blockers"]]


@pytest.mark.parametrize("twin", ["success", "skipped"])
def test_a_twin_run_does_not_stand_for_one_that_failed(story, twin):
    story.pull.check("test", "failure", log="FAILED test_sum", event="push")
    story.pull.check("test", twin, event="pull_request")
    story.settle()
    (prompt,) = story.rounds
    assert "FAILED test_sum" in prompt


def test_two_jobs_of_one_run_do_not_stand_for_each_other(story):
    run = story.pull.commits[-1].new_suite()
    run.add("test", "failure")
    run.add("test", "success")
    story.settle()
    assert len(story.rounds) == 1


@pytest.mark.parametrize("required", ["success", "skipped", "cancelled", "failure"])
def test_a_job_that_is_not_required_is_sent_whatever_became_of_the_required_one(story, required):
    story.world.repo.required_checks = {"all-green"}
    story.pull.check("unit", "failure", log="FAILED test_sum")
    story.pull.check("all-green", required)
    story.settle()
    (prompt,) = story.rounds
    assert "FAILED test_sum" in prompt and "Run them again" not in story.comment


def test_a_job_that_passes_its_time_limit_has_failed(story):
    story.pull.check("test", "cancelled", annotations=["The job has exceeded the maximum execution time of 6m0s"])
    story.settle()
    assert "maximum execution time" in story.rounds[0]


def test_ci_that_cannot_start_on_our_push_is_said_not_to_have_run(story):
    story.world.repo.base_check("test", "success")
    story.pull.status("license/cla", "success")
    story.settle()
    assert story.reason == "checks_running"
    story.settle(minutes=5)
    assert story.reason == "checks_not_run" and "AGENT_PR_TOKEN" in story.mentions[0]


@pytest.mark.parametrize(("on_branches", "reason"), [(True, "checks_not_run"), (False, "ready_for_review")])
def test_ci_for_pushes_is_missed_beside_other_ci_and_a_deployment_is_not(story, on_branches, reason):
    story.world.repo.base_check("test", "success")
    if on_branches:
        story.world.repo.add_run("success", branch="someones-work")
    story.pull.check("lint", "success", workflow="lint.yml")
    story.settle(minutes=6)
    assert story.reason == reason


def test_ci_that_its_paths_skip_is_a_note_if_something_else_passed(world):
    story = Story(world, "cursor")
    story.pull.draft = False
    world.repo.base_check("test", "success")
    story.settle(minutes=6)
    assert story.reason == "checks_not_run"
    story.pull.status("docs/build", "success")
    story.settle()
    assert story.reason == "ready_for_review" and "Skipped or not started: `ci`." in story.comment


def test_ci_that_a_conflict_keeps_from_starting_is_not_left_to_a_person(story):
    story.world.repo.base_check("test", "success")
    story.pull.conflicts = True
    story.settle(minutes=6)
    assert listed(story) == [("revising", "agent"), ("conflicted", "agent")]


@pytest.mark.parametrize(("mended", "words"), [(False, "fail on the base branch too"), (True, "a mended base")])
def test_the_base_is_compared_for_a_token_that_cannot_read_checks(story, mended, words):
    repo = story.world.repo
    story.world.github.token.permissions = FINE_GRAINED
    repo.base_check("unit", "failure")
    story.fail("unit")
    repo.push()
    repo.base_check("unit", "success" if mended else None)
    story.settle()
    story.settle()
    assert words in story.comment and len(story.rounds) == mended


def test_skipped_checks_alone_do_not_pass(story):
    story.pull.check("test", "skipped")
    story.settle(minutes=6)
    assert story.reason == "checks_not_run"


def test_a_required_check_that_never_reports_goes_to_a_person(story):
    story.world.repo.required_checks = {"unit"}
    story.pull.check("lint", "success")
    story.settle()
    story.settle(minutes=60)
    assert story.reason == "checks_not_run" and "have not reported: `unit`" in story.mentions[0]


@pytest.mark.parametrize("role", ["admin", "write"])
def test_classic_protection_is_read_by_an_administrator_too(story, role):
    repo = story.world.repo
    repo.grant(story.world.github.token.person.login, role)
    repo.classic_protection, repo.required_checks = True, {"test"}
    story.pull.status("license/cla", "success")
    story.pull.check("test", "action_required")
    story.settle()
    assert story.reason == "checks_need_approval" and "have not reported: `test`" in story.comment


def test_a_partial_view_is_not_called_passing_and_is_told_once(story):
    story.world.github.token.permissions = FINE_GRAINED
    story.world.repo.required_checks = {"scan"}
    story.pull.check("test", "success")
    story.pull.check("scan", "failure", app="scanner")
    story.settle(minutes=6)
    story.settle(minutes=120)
    (mention,) = story.mentions
    assert story.reason == "partly_seen" and "The visible checks pass. Not seen: checks from outside" in mention
    assert "the required `scan`" in mention


def test_every_workflow_is_read(story):
    story.pull.check("test", "action_required", workflow="first.yml")
    for number in range(110):
        story.pull.check("test", "success", workflow=f"{number}.yml")
    story.settle()
    assert story.reason == "checks_need_approval"


def test_a_status_that_stays_pending_delays_a_round_by_an_hour(story):
    story.pull.status("deploy/preview", "pending")
    story.fail("unit")
    assert not story.rounds
    story.settle(minutes=60)
    assert len(story.rounds) == 1 and "These checks are running: `deploy/preview`." in story.comment


def test_a_newer_run_replaces_the_older_one_whole(story):
    story.pull.check("test (${{ matrix.os }})", "cancelled")
    story.pull.commits[-1].new_suite().add("test (linux)", "success")
    story.settle()
    assert story.reason == "ready_for_review"


def test_an_app_that_asks_for_action_is_quoted(story):
    story.pull.check("DCO", "action_required", app="dco").summary = "Sign off your commits, @everyone."
    story.pull.check("test", "success")
    story.settle()
    (mention,) = story.mentions
    assert "`DCO` asks for action: `Sign off your commits" in mention
    assert "approve" not in mention and "@everyone" not in mention and not story.rounds


def test_copilots_review_is_no_check(story):
    story.pull.check("test", "success")
    story.fail("Autovalidate", workflow="copilot-pull-request-reviewer", event="dynamic")
    assert (story.reason, story.rounds) == ("ready_for_review", [])


def test_a_red_base_excuses_until_it_is_mended_and_is_then_merged_in(on_each_lane):
    story, repo = on_each_lane, on_each_lane.world.repo
    repo.base_check("unit", "failure")
    story.fail("unit", log="FAILED test_old")
    repo.push()
    fix = repo.base_check("unit", None)
    story.settle()
    assert not story.rounds and "fail on the base branch too" in story.comment
    fix.complete("success")
    story.settle()
    (prompt,) = story.rounds
    assert "Merge main into the branch" in prompt and "test_old" not in prompt
    story.session.revise()
    story.fail("unit", log="FAILED test_new")
    assert "test_new" in story.rounds[1]


def test_another_workflows_job_of_that_name_is_no_excuse(story):
    story.world.repo.tip.check("build", "failure", workflow="docs.yml")
    story.fail("build")
    assert len(story.rounds) == 1


def test_an_outside_check_that_is_not_required_blocks_and_sends_no_round(story):
    story.pull.check("test", "success")
    story.pull.status("codecov/patch", "failure")
    story.settle()
    assert (story.reason, story.rounds) == ("checks_failing", []) and "ignore_checks" in story.mentions[0]


def test_ignored_checks_are_only_notes(world):
    story = Story(world, follow_up={"ignore_checks": [" Codecov/* ", "e2e [slow]", "nightly"]})
    story.pull.check("test", "success")
    story.pull.check("e2e [slow]", None)
    story.pull.status("codecov/patch", "failure")
    story.fail("soak", workflow="nightly.yml")
    assert (story.reason, story.rounds) == ("ready_for_review", [])
    assert "apart from ignored ones" in story.comment and "`codecov/patch`" in story.mentions[0]


@pytest.mark.parametrize("classic", [True, False])
def test_a_rule_of_the_branch_stands_in_the_way(story, classic):
    repo = story.world.repo
    repo.classic_protection, repo.requires_signatures, repo.requires_up_to_date = classic, True, True
    repo.push()
    story.pull.check("test", "success")
    story.settle()
    assert listed(story) == [("unsigned_commits", "person"), ("behind_base", "person")]
    story.pull.commits[0].signed = story.pull.push().signed = True
    story.pull.check("test", "success")
    story.settle()
    assert (story.reason, listed(story)) == ("ready_for_review", [])


def test_a_close_review_hides_nothing(story):
    story.pull.files = [".github/workflows/ci.yml"]
    story.fail()
    assert (story.reason, story.rounds) == ("needs_close_review", [])
    assert "These checks fail: `test`." in story.mentions[-1] and "protected files" in story.comment


def test_every_view_shows_the_same_list(story):
    world = story.world
    story.pull.draft = True
    story.pull.check("lint", "cancelled", workflow="lint.yml")
    story.pull.check("test", None)
    story.settle()
    assert listed(story) == [("checks_failing", "person"), ("checks_running", "github"), ("draft", "person")]
    page = dashboard_app(CliContext(world.env, world.client, world.clock, None)).test_client()
    views = {
        "comment": story.comment,
        "mention": story.mentions[0],
        "explain": world.cli("explain", f"{world.repo.full_name}#{story.issue.number}").out,
        "status": world.cli("status").out,
        "page": page.get("/", base_url="http://127.0.0.1").text,
    }
    for name, text in views.items():
        for line in ("A person: These checks were cancelled", "GitHub: These checks are running", "A person: Its pull"):
            assert line in " ".join(text.split()), name
    (repository,) = world.cli("status", "--json").json["repositories"]
    assert [(x["reason"], x["acts_next"]) for x in repository["under_way"][0]["blockers"]] == listed(story)
