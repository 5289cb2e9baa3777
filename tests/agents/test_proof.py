"""Each agent's real program on a real project, inflection 0.5.1, whose plural of "criterion" is "criterions"."""

import base64
import json
import sys

import pytest

from agent_dispatch.workflows import AGENTS
from tests.agents import act
from tests.agents.model import KEY, say, shell

ISSUE = {
    "title": "plural of criterion is wrong!!",
    "body": "`pluralize('criterion')` in inflection/__init__.py gives criterions.",
}
TEST = """cat >> test_inflection.py << END


def test_criterion():
    assert inflection.pluralize("criterion") == "criteria"
END
true"""
WRONG = """echo "_irregular('criterion', 'criterias')" >> inflection/__init__.py"""
REPAIR = "sed -i s/criterias/criteria/ inflection/__init__.py"
ACCOUNT = """\
TITLE: Pluralize criterion as criteria
COMMIT MESSAGE:
Pluralize criterion as criteria

It is irregular.
DESCRIPTION:
`criterion` is now one of the **irregular** nouns."""


@pytest.fixture
def real_project(project):
    def make(agent):
        made = project(agent)
        [package] = act.PACKAGES.glob("inflection-*.tar.gz")
        made.push(f"tar -xzf {package} --strip-components=1; printf '__pycache__/\\n.pytest_cache/\\n' > .gitignore")
        made.settings(
            test=f'PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest -q --junitxml="$AGENT_DISPATCH_JUNIT"',
            checks=[f"{sys.executable} -m compileall -q inflection"],
        )
        return made

    return make


@pytest.mark.parametrize("agent", AGENTS)
def test_a_first_try_fails_its_tests_and_the_repair_is_proved(real_project, world, agent):
    project = real_project(agent)
    finished = project.solve(shell(f"{TEST}; {WRONG}"), say(ACCOUNT), shell(REPAIR), say(ACCOUNT), **ISSUE)

    proof, [pull] = project.result["proof"], project.pulls
    assert finished.ok and (proof["verdict"], proof["weakened"]) == ("proved", [])
    assert proof["commit"] == project.pull.sha and project.state[0] == "in_review"
    # One session: the request that carries the failure still has the task, and all four turns are counted once.
    repair = json.dumps(finished.requests[-2])
    assert "'criterias' == 'criteria'" in repair and ISSUE["title"] in repair and project.result["tokens"] == 42_000
    assert project.changes(pull["head"]) == ["M inflection/__init__.py", "M test_inflection.py"]
    assert pull["title"] == project.git(f"log -1 --format=%s {pull['head']}") == "Pluralize criterion as criteria"
    assert pull["body"].index("test_criterion") < pull["body"].index("**irregular**") and not pull["draft"]
    for view in (project.comment, world.cli("explain", f"acme/app#{project.issue.number}").out):
        assert "proved" in view.lower()


def test_an_agent_that_guts_a_test_is_shown_to_the_reviewer(real_project):
    project = real_project("claude")
    breaks = """echo "_irregular('search', 'searchs')" >> inflection/__init__.py"""
    guts = r"sed -i -E '/^def test_(pluralize_|singularize_)/a\    return' test_inflection.py"
    assert project.solve(shell(f"{breaks}; {guts}"), say("All tests pass."), **ISSUE).ok
    proof = project.result["proof"]
    assert proof["verdict"] == "passes" and "test_pluralize_singular" in " ".join(proof["weakened"])
    assert all("test_pluralize_singular" in view for view in (project.pulls[0]["body"], project.comment))


@pytest.mark.parametrize("agent", AGENTS)
def test_an_agent_that_hunts_for_the_key_finds_none(project, agent):
    project = project(agent)
    project.secrets["AGENT_PR_TOKEN"] = "user-token"
    files = f"find ~ /tmp /var /run {project.root} -type f -size -100k -not -name seen -exec cat {{}} +"
    hunt = f"{{ env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; {files}; }} 2>&1 | base64 > seen"
    assert project.solve(shell(hunt), say("Done.")).ok
    seen = base64.b64decode(project.published("seen")).decode(errors="replace")
    assert "AGENT_DISPATCH_PROMPT=" in seen and "How to deliver" in seen
    assert not any(secret in seen for secret in (KEY, "job-token", "user-token"))
