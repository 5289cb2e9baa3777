"""What the workflow templates promise, read from their YAML, and the two linters."""

import copy
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.workflows.runner import AGENTS, TEMPLATES, load

each_agent = pytest.mark.parametrize("agent", AGENTS)
FILES = [str(TEMPLATES / f"{agent}.yml") for agent in AGENTS]


def program(name):
    found = shutil.which(name) or shutil.which(name, path=Path(sys.executable).parent)
    return found or pytest.skip(f"{name} is not on PATH or beside {Path(sys.executable).name}")


def steps(agent, *jobs):
    return [step for job in jobs or ("agent", "publish") for step in load(agent)["jobs"][job]["steps"]]


def named(agent, name):
    return next(step for step in steps(agent) if step["name"] == name)


def test_every_template_is_tested():
    assert sorted(path.stem for path in TEMPLATES.iterdir()) == AGENTS


def test_actionlint_with_shellcheck_finds_nothing():
    command = [program("actionlint"), "-shellcheck", program("shellcheck"), *FILES]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_zizmor_finds_nothing():
    command = [program("zizmor"), "--offline", "--no-config", "--strict-collection", "--persona=pedantic", *FILES]
    done = subprocess.run(command, capture_output=True, text=True, env={"PATH": os.environ["PATH"]})
    assert done.returncode == 0, done.stdout + done.stderr


@each_agent
def test_no_finding_is_suppressed(agent):
    assert not re.search(r"zizmor: *ignore|shellcheck +disable", (TEMPLATES / f"{agent}.yml").read_text())


@each_agent
def test_it_takes_the_dispatchers_call(agent):
    triggers = load(agent)[True]  # YAML 1.1 reads the key `on` as a boolean.
    assert list(triggers) == ["workflow_dispatch"]
    inputs = triggers["workflow_dispatch"]["inputs"]
    assert {name: (spec["type"], spec["required"]) for name, spec in inputs.items()} == {
        **dict.fromkeys(["marker", "issue_number", "branch", "prompt"], ("string", True)),
        "model": ("string", False),
    }
    assert load(agent)["run-name"].startswith("${{ inputs.marker }}")
    assert "inputs.model" in json.dumps(named(agent, "Run the agent")["with"])


@each_agent
def test_only_the_publishing_job_can_write(agent):
    workflow = load(agent)
    assert workflow["permissions"] == {}
    assert workflow["jobs"]["agent"]["permissions"] == {"contents": "read"}
    assert "AGENT_PR_TOKEN" not in json.dumps([workflow["env"], workflow["jobs"]["agent"]])
    checkouts = [step["with"] for step in steps(agent) if step.get("uses", "").startswith("actions/checkout@")]
    assert checkouts == [{"ref": "${{ github.sha }}", "persist-credentials": False}] * 2


@each_agent
def test_publishing_follows_only_a_finished_agent_and_holds_no_model_key(agent):
    publish = load(agent)["jobs"]["publish"]
    # With no status function in the condition, GitHub also requires that the agent's job succeeded.
    assert (publish["needs"], publish["if"]) == ("agent", "${{ needs.agent.outputs.changed == 'true' }}")
    assert re.findall(r"secrets\.(\w+)", json.dumps(publish)) == ["AGENT_PR_TOKEN"]
    actions = [step["uses"].partition("@")[0] for step in publish["steps"] if "uses" in step]
    assert actions == ["actions/checkout", "actions/download-artifact"]
    assert {named(agent, name)["with"]["name"] for name in ("Keep the patch", "Fetch the patch")} == {"agent-patch"}


@each_agent
def test_scripts_hold_no_expression_and_never_merge_or_force(agent):
    scripts = "\n".join(step.get("run", "") for step in steps(agent))
    assert "${{" not in scripts
    assert not re.search(r"pr (merge|review)|/merge|--auto|--force", scripts)


@each_agent
def test_the_prompt_goes_only_to_the_agent_with_how_to_deliver(agent):
    assert json.dumps(load(agent)).count("inputs.prompt") == 1
    assert named(agent, "Run the agent")["with"]["prompt"] == "${{ inputs.prompt }}\n\n${{ env.INSTRUCTIONS }}\n"
    assert "only edit files in the working tree" in load(agent)["env"]["INSTRUCTIONS"]
    assert "this workflow opens the pull request" in load(agent)["env"]["INSTRUCTIONS"]


@each_agent
def test_actions_are_pinned_to_commits(agent):
    assert all(re.fullmatch(r"[\w/-]+@[0-9a-f]{40}", step["uses"]) for step in steps(agent) if "uses" in step)


@each_agent
def test_the_agent_is_stopped_in_time_to_keep_its_patch(agent):
    jobs = load(agent)["jobs"]
    assert named(agent, "Run the agent")["timeout-minutes"] < jobs["agent"]["timeout-minutes"] <= 60
    assert jobs["publish"]["timeout-minutes"] <= 10


def test_turns_or_tokens_are_limited():
    claude, codex, gemini = (named(agent, "Run the agent")["with"] for agent in AGENTS)
    assert "--max-turns 100 " in claude["claude_args"]
    assert codex["codex-home"] == "${{ runner.temp }}/codex-home"
    assert json.loads(gemini["settings"])["model"]["maxSessionTurns"] == 100


def test_the_actions_that_check_the_actor_accept_the_dispatchers_bot():
    claude, codex = (named(agent, "Run the agent")["with"] for agent in ("claude", "codex"))
    assert claude["allowed_bots"] == codex["allow-bot-users"] == "${{ github.actor }}"
    assert claude["github_token"] == "${{ github.token }}"


def shared_part(agent):
    workflow = copy.deepcopy(load(agent))
    del workflow["name"]
    job = workflow["jobs"]["agent"]
    job["steps"] = [step for step in job["steps"] if step["name"] not in ("Run the agent", "Limit the agent's tokens")]
    for step in job["steps"]:
        if step["name"] in ("Check the model's secret", "Collect the patch"):
            step["env"] = sorted(step["env"])
    return workflow


@pytest.mark.parametrize("agent", ["codex", "gemini"])
def test_the_shared_parts_are_identical(agent):
    assert shared_part(agent) == shared_part("claude")
