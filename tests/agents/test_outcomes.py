"""Each agent's real program, from an issue to each way in which its run can end without a pull request."""

from datetime import UTC, datetime, timedelta

import pytest

from agent_dispatch.workflows import AGENTS
from tests.agents.model import KEY, no_credit, say, shell, weekly_limit
from tests.support.world import reasons

each_agent = pytest.mark.parametrize("agent", AGENTS)
#: Claude Code and Codex put the model's error in their own words.
EMPTY = {
    "claude": "Credit balance is too low",
    "codex": "Quota exceeded",
    "gemini": "credits are depleted",
    "opencode": "credit balance is too low",
}
EDIT = shell("echo two > app.txt")


@each_agent
def test_a_question_is_shown_and_stray_files_are_not_published(project, agent):
    project = project(agent)
    assert project.solve(shell("touch notes.txt"), say("QUESTION: Which README do you mean?")).ok
    assert project.state == ("needs_attention", "awaiting_reply")
    assert "Which README do you mean?" in project.comment and "QUESTION" not in project.comment
    assert project.pulls == [] and project.branches() == ["main"]


@each_agent
def test_a_refusal_is_shown(project, agent):
    project = project(agent)
    assert project.solve(say("DECLINED: The spelling is right.")).ok
    assert project.state == ("needs_attention", "declined")
    assert "The spelling is right." in project.comment and project.pulls == []


def why_the_next_issue_waits(world):
    issue = world.approved("Fix typo in CONTRIBUTING.md", "It says 'teh' instead of 'the'.")
    report = world.sweep()
    assert world.sessions(issue) == []
    return reasons(report)


@each_agent
def test_a_401_is_shown_and_pauses_the_lane(project, world, agent):
    project = project(agent)
    project.secrets = dict.fromkeys(project.secrets, "a-revoked-model-key")
    assert not project.solve(EDIT).ok
    assert project.state == ("needs_attention", "session_failed") and "Unknown key" in project.comment
    assert "lane_bad_key" in why_the_next_issue_waits(world)


@each_agent
def test_an_empty_account_is_shown_and_pauses_the_lane(project, world, agent):
    project = project(agent)
    assert not project.solve(EDIT, no_credit()).ok
    assert project.state == ("needs_attention", "session_failed")
    assert EMPTY[agent] in project.comment
    assert project.result["tokens"] == 10_500 and "+two" in project.kept
    assert "lane_no_credit" in why_the_next_issue_waits(world)


@pytest.mark.parametrize("agent", ["claude", "opencode"])
def test_a_spent_budget_stops_the_run(project, agent):
    project = project(agent, max_task_spend=0.5)
    finished = project.solve(
        shell("echo two > app.txt", tokens=50_000), *[shell(f"echo {n}", tokens=50_000) for n in range(20)]
    )
    assert not finished.ok and project.state == ("needs_attention", "session_failed")
    assert project.result["fault"] == "limit" and 0.5 <= project.result["cost_usd"] < 0.8
    assert len(finished.requests) <= 5 and "$0.5" in project.comment
    assert project.pulls == [] and "+two" in project.kept


def test_codex_stops_at_its_budget_of_tokens(project):
    project = project("codex", max_task_spend=0.5)
    assert not project.solve(shell("true", tokens=150_000)).ok
    assert project.state == ("needs_attention", "session_failed") and "limit of tokens" in project.comment
    assert (project.result["fault"], project.result["tokens"]) == ("limit", 7 * 150_500)


def test_gemini_stops_at_its_limit_of_turns(project):
    project = project("gemini")
    assert not project.solve(*(shell(f"echo {number}") for number in range(101))).ok
    assert project.state == ("needs_attention", "session_failed") and "max session turns" in project.comment
    assert (project.result["fault"], project.result["tokens"]) == ("limit", 100 * 10_500)


@pytest.mark.parametrize("form", ["standalone", "caller"])
def test_after_a_subscriptions_limit_the_issue_goes_on_by_itself_from_the_kept_work(project, world, tmp_path, form):
    caller = world.cli("template", "claude", "--caller", "acme/ci").out
    project = project("claude", workflow=caller if form == "caller" else None)
    project.serve_central(tmp_path / "central")
    project.secrets = {"CLAUDE_CODE_OAUTH_TOKEN": KEY}
    # The program reads the real clock, and the dispatcher the sandbox's.
    resets_at = (datetime.now(UTC) + timedelta(days=2)).replace(minute=0, second=0, microsecond=0)
    world.wait(seconds=(resets_at - timedelta(days=2) - world.clock.now()).total_seconds())
    assert not project.solve(EDIT, weekly_limit(resets_at)).ok
    assert (project.result["fault"], datetime.fromisoformat(project.result["resets_at"])) == ("usage_limit", resets_at)
    project.settle()
    assert len(project.runs) == 1 and project.state[1] == "usage_limit"

    world.wait(days=2)
    assert project.revise(shell("echo more >> app.txt"), say("Finished.")).ok
    assert project.state[0] == "in_review" and project.published("app.txt") == "two\nmore"
