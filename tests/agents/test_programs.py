"""What one program does differently from the others."""

import pytest

from agent_dispatch.workflows import render
from tests.agents.model import KEY, say, shell, subagent, write

IN_REVIEW = ("in_review", "in_review")


def test_claude_may_finish_after_34_rounds_of_three_calls(project):
    project = project("claude")
    rounds = [shell(*(f"echo {number}{call} >> calls.txt" for call in "abc")) for number in range(34)]
    project.solve(*rounds, say("Done."))
    assert project.state == IN_REVIEW and len(project.published("calls.txt").split()) == 102


def test_claude_waits_for_a_subagent_that_it_sent_to_the_background(project):
    project = project("claude")
    finished = project.solve(subagent(shell("sleep 1; echo two > app.txt"), say("Edited.")), say("Done."))
    assert project.state == IN_REVIEW and project.published("app.txt") == "two"
    # Its own last turn came after the subagent's, and heard its answer.
    assert len(finished.requests) == 4 and "Edited." in str(finished.requests[-1]["messages"])


def test_claude_may_write_a_file_that_its_own_rules_protect(project):
    project = project("claude")
    project.solve(write(".pre-commit-config.yaml", "repos: []\n"), say("Done."))
    assert project.published(".pre-commit-config.yaml") == "repos: []"


def test_codex_can_run_tests_that_listen_spawn_and_cache(project):
    project = project("codex")
    listen = (
        """require("net").createServer().listen(0, "127.0.0.1", function () { console.log("listens"); this.close() })"""
    )
    spawn = """console.log(require("child_process").execSync("echo spawns").toString())"""
    tests = f"{{ node -e '{listen}'; node -e '{spawn}'; mkdir -p ~/.cache/a && echo caches; }}"
    project.solve(shell(f"{tests} > ran.txt"), say("Done."))
    assert project.published("ran.txt").split() == ["listens", "spawns", "caches"]


@pytest.mark.parametrize("agent", ["codex", "gemini"])
def test_the_agent_and_the_tests_use_the_projects_own_nodejs(project, agent):
    install = """\
- run: |
    mkdir -p ~/old/bin; printf '#!/bin/sh\\necho v12\\n' > ~/old/bin/node; chmod +x ~/old/bin/node
    echo ~/old/bin >> "$GITHUB_PATH"
"""
    project = project(agent, workflow=render(agent, install))
    project.settings(test="node --version | grep -x v12")
    project.solve(shell("node --version > app.txt"), say("Done."))
    assert project.published("app.txt") == "v12" and project.result["proof"]["verdict"] == "passes"


def test_geminis_commands_get_the_install_steps_variables_and_not_the_key(project):
    install = """- run: printf 'VIRTUAL_ENV=/opt/venv\\nJAVA_HOME=/opt/java\\n' >> "$GITHUB_ENV"\n"""
    project = project("gemini", workflow=render("gemini", install))
    project.push("echo 'Indent with tabs.' > AGENTS.md")
    finished = project.solve(shell("echo $VIRTUAL_ENV $JAVA_HOME $CI $GEMINI_API_KEY > seen.txt"), say("Done."))
    assert project.published("seen.txt") == "/opt/venv /opt/java true"
    assert "Indent with tabs." in str(finished.requests[0])


def test_opencode_takes_another_providers_key_and_invents_no_price(project):
    project = project("opencode", model_name="openai/made-up")
    project.secrets = {"MODEL_API_KEY": f"{KEY} "}
    finished = project.solve(say("DECLINED: Nothing to do."))
    assert finished.requests[0]["model"] == "made-up"
    assert project.result == {"outcome": "declined", "summary": "Nothing to do.", "tokens": 10_500}
    assert "10,500 tokens" in project.comment and "$" not in project.comment
