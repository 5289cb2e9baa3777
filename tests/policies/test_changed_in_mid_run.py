"""A run that finds the repository's own file changed starts again, and decides nothing under the old policy."""

from dataclasses import replace

import pytest

from agent_dispatch.base.errors import Busy
from agent_dispatch.controller.context import operating
from agent_dispatch.controller.events import Report
from agent_dispatch.core.model.repository_record import RepoConfigFile
from agent_dispatch.core.model.settings_file import PATH
from agent_dispatch.queue.request import Job


@pytest.fixture
def issue(world):
    """Queued, and read a minute ago."""
    world.configure(base="dispatch")
    world.cli("pause", "--by", "ann")
    queued = world.approved(labels=["needs-design"])
    world.sweep()
    world.cli("resume", "--by", "ann")
    world.wait(minutes=1)
    return queued


def test_the_same_command_starts_the_issue_under_the_new_policy(world, issue):
    world.repo.files[PATH] = "instructions: Run the linter."
    assert world.cli("sweep").code == 0
    (session,) = world.sessions(issue)
    assert "Run the linter." in session.text


def test_explain_and_prompt_answer_by_the_new_policy(world, issue):
    world.repo.files[PATH] = "blocked_labels: [needs-design]\ninstructions: Run the linter."
    subject = f"acme/app#{issue.number}"
    assert world.cli("explain", subject, "--json").json["reason"] == "vetoed"
    assert "Run the linter." in world.cli("prompt", subject).out


def test_a_cancellation_is_carried_out_once(world, issue):
    world.sweep()
    world.wait(minutes=1)
    world.repo.files[PATH] = "max_in_flight: 1"
    assert world.cli("cancel", f"acme/app#{issue.number}", "--by", "ann", "--yes").code == 0
    assert world.state(issue)[1] == "cancelled"
    assert len(world.calls("github", "POST", "/cancel")) == 1


def test_a_policy_that_never_holds_still_ends_the_run(world, issue):
    limits = []

    def steps(ctx):
        limits.append(ctx.policy.max_in_flight)
        ctx.repository = replace(ctx.repository, repo_config=RepoConfigFile("", f"max_in_flight: {len(limits)}"))
        assert ctx.policy.max_in_flight == limits[-1]
        ctx.require_same_policy()

    with operating(world.runtime, "acme/app", Report()) as ctx, pytest.raises(Busy, match="keeps changing"):
        ctx.run(steps)
    assert limits[1:] == [1, 2]


def test_a_listings_news_of_a_resting_issue_is_not_lost(world):
    world.configure(base="dispatch")
    resting, session = world.started()
    session.fail()
    world.serve(minutes=2, step_seconds=30)
    world.restart()
    world.repo.open_pull_request(closes=resting)
    world.issue("One")
    world.issue("Two")
    world.repo.files[PATH] = "max_in_flight: 1"
    world.sweep()
    world.wait(minutes=1)
    asked = [(task.request.job, task.request.issue_number) for task in iter(world.queue.take, None)]
    assert (Job.FOLLOW_ISSUE, resting.number) in asked
