"""What the agent is told of a repository's conventions."""

import pytest

from agent_dispatch.core.model.runner_settings import RunnerSettings
from agent_dispatch.runner.conventions import briefing
from agent_dispatch.runner.errors import RunFailed
from agent_dispatch.runner.github import GitHub
from tests.runner.publish.run import account


def told(run, api="", pull=None):
    task = run.new_task()
    github = GitHub(run.url + api, "acme/app", run.token)
    return briefing(task, run.check_out(), github, RunnerSettings(), pull)


def add(run, path, text="## Why"):
    run.push(f"mkdir -p $(dirname {path}); printf '{text}' > {path}")


def test_recent_subjects_come_from_github_since_the_checkout_has_one_commit(run):
    run.shell("git commit -q --allow-empty -m 'feat(ui): add a button (#7)' -m Why; git push -q origin main")
    assert "TITLE:" in told(run) and "```\nfeat(ui): add a button\nfirst\n```" in told(run)


@pytest.mark.parametrize(
    "path",
    [
        "PULL_REQUEST_TEMPLATE.md",
        "pull_request_template.txt",
        "docs/Pull_Request_Template.md",
        ".github/PULL_REQUEST_TEMPLATE",
        ".github/pull_request_template.md",
        ".github/PULL_REQUEST_TEMPLATE/bug.md",
    ],
)
def test_the_template_is_found_wherever_github_looks(run, path):
    add(run, path, r"\357\273\277## Why\r\n```\r\nlog\r\n```\r\n")
    assert "this template" in told(run) and "````\n## Why\n```\nlog\n```\n````" in told(run)


def test_the_nearest_template_wins(run):
    add(run, "vendor/lib/pull_request_template.md")
    assert "template" not in told(run)
    run.github(owners_template="## Owner")
    assert "## Owner" in told(run)
    add(run, "docs/pull_request_template.md", "## Docs")
    add(run, ".github/pull_request_template.md", "## Ours")
    assert [word for word in ("## Owner", "## Docs", "## Ours") if word in told(run)] == ["## Ours"]


def test_a_round_is_told_the_present_title_and_description(run):
    run.both("echo two > app.txt", says=account())
    run.head = run.tip()
    said = told(run, pull=GitHub(run.url, "acme/app", run.token).pull_request(run.new_task().branch))
    assert "````\nfix(app): say two\n````" in said and said.endswith("````\nIt says **two**.\n````")


@pytest.mark.parametrize("api", ["", "/api/v3"])
@pytest.mark.parametrize("rule", ["ruleset", "classic"])
def test_a_signature_that_we_cannot_give_stops_the_run_before_the_model_is_paid(run, rule, api):
    run.github(signatures={"main": rule})
    assert "TITLE:" in told(run, api)
    run.token = "user-token"
    with pytest.raises(RunFailed, match="main requires signed commits"):
        told(run, api)


def test_an_unreadable_github_costs_only_its_details(run):
    add(run, "pull_request_template.md")
    run.head = run.tip("main")
    run.github(down=".")
    assert "## Why" in (text := told(run)) and "```\nmore\n```" in text
