"""Each agent's real program, from an issue to a pull request that is ready to merge."""

import json

import pytest

from agent_dispatch.workflows import AGENTS
from tests.agents.model import say, shell

FOLLOW_UP = {"on": ["ci", "review", "conflict"], "max_rounds": 3, "quiet_minutes": 1}
ERROR = "AssertionError: app.txt says two, and must say three"
LOG = f"Run pytest\ncollected 1 item\n{ERROR}\n##[error]Process completed with exit code 1.\nCleaning up\n"
#: What the programs take for references and commands. It is near the lane's limit, with many lines and a long one.
AWKWARD = "Pin lodash@4.17.21, see @property and @app.txt, !{id} {{args}} $(id).\n" + "行\n" * 2100 + "𠮷" * 3_600


def heard(finished):
    return json.dumps(finished.requests[0])


@pytest.mark.parametrize("agent", AGENTS)
def test_an_issue_goes_through_a_failed_check_and_a_conflict_to_a_green_pull_request(project, world, agent):
    project = project(agent)
    world.configure(follow_up=FOLLOW_UP)
    finished = project.solve(shell("echo two > app.txt"), say("Corrected the spelling."), body=AWKWARD)

    pull, inputs, results = project.pull, project.session.run.inputs, [project.result]
    assert finished.ok and project.state[0] == "in_review"
    assert project.changes(pull.head) == ["M app.txt"] and project.published("app.txt") == "two"
    assert project.result["summary"] == "Corrected the spelling." and project.result["tokens"] == 21_000
    priced = agent in ("claude", "opencode")
    assert ("cost_usd" in project.result) == priced
    cost = f"${project.result['cost_usd']:.2f}" if priced else "21,000 tokens"
    for text in (project.comment, project.pulls[0]["body"]):
        assert "Corrected the spelling." in text and cost in text and "$0.00" not in text
    assert AWKWARD in inputs["prompt"] and len(json.dumps(inputs["prompt"])) > 60_000
    assert json.dumps(inputs["prompt"])[1:-1] in heard(finished) and "How to deliver" in heard(finished)

    # A check fails. The edit works only on the pull request's own file.
    first = pull.sha
    pull.check("test", "failure", log=LOG)
    finished = project.revise(shell("sed -i s/two/three/ app.txt"), say("Made the test pass."))
    results.append(project.result)
    assert finished.ok and ERROR in heard(finished)
    assert project.parents(pull.head) == [first] and project.published("app.txt") == "three"

    # It passes, but the base has changed the same line, and a workflow. The edit keeps both sides of the conflict.
    second = pull.sha
    pull.check("test", "success")
    project.push("echo uno > app.txt; echo 'name: Tests' > .github/workflows/ci.yml")
    assert pull.conflicts
    finished = project.revise(shell("sed -i '/^[<=>]/d' app.txt"), say("Kept both lines."))
    results.append(project.result)
    assert finished.ok and r"files that conflict:\n\n    app.txt" in heard(finished)
    assert project.parents(pull.head) == [second, project.git("rev-parse main")] and not pull.conflicts
    assert project.changes(pull.head) == ["M app.txt"] and project.published("app.txt") == "three\nuno"

    pull.check("test", "success")
    project.settle()
    assert project.state == ("in_review", "ready_for_review")
    assert len(project.runs) == 3 and len(project.pulls) == 1
    # Every place where the branch has ever been. Each is the first parent of the next, so no push was forced.
    assert project.git(f"reflog --format=%H {pull.head}").split() == [pull.sha, second, first]
    assert [result["tokens"] for result in results] == [21_000] * 3
    total = f"${round(sum(result['cost_usd'] for result in results), 6):.2f}" if priced else "63,000 tokens"
    assert total in project.comment


def test_a_question_is_answered_with_a_reply_and_becomes_a_pull_request(project, world):
    project = project("claude")
    world.configure(follow_up=FOLLOW_UP)
    project.solve(say("QUESTION: Which word should it be?"))
    assert project.state == ("needs_attention", "awaiting_reply") and "/agent reply" in project.comment

    project.issue.comment("/agent reply Make it zwei.", by="maintainer")
    finished = project.revise(shell("echo zwei > app.txt"), say("It says zwei now."))
    assert all(words in heard(finished) for words in ("'pakage'", "Which word should it be?", "Make it zwei."))
    assert finished.ok and project.state[0] == "in_review" and project.published("app.txt") == "zwei"
    assert project.parents(project.pull.head) == [project.git("rev-parse main")] and len(project.runs) == 2
