"""What the generated workflows promise, read from their YAML, and the two linters."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
from datetime import timedelta
from functools import cache
from pathlib import Path

import pytest
import yaml

import agent_dispatch
from agent_dispatch.lanes import run_cancellation
from agent_dispatch.workflows import AGENTS, VERSION, Identity, bundle, identify, render, render_caller, render_reusable

each_agent = pytest.mark.parametrize("agent", AGENTS)
ON = True  # YAML 1.1 reads the key `on` as a boolean.
#: Of all the text that each version generates. A released version's line never changes.
DIGESTS = {2: "4cf52ca6ec6a0c8e", 3: "de19e0b535db6fe3"}


@cache
def load(agent):
    return yaml.safe_load(render(agent))


def forms(agent):
    caller = render_caller(agent, f"acme/ci@{'1a' * 20}")
    return {"standalone": render(agent), "reusable": render_reusable(agent), "caller": caller}


@pytest.fixture
def files(tmp_path):
    for agent in AGENTS:
        for form, text in forms(agent).items():
            (tmp_path / f"{agent}-{form}.yml").write_text(text)
    return list(tmp_path.iterdir())


def program(name):
    found = shutil.which(name) or shutil.which(name, path=Path(sys.executable).parent)
    return found or pytest.skip(f"{name} is not on PATH or beside {Path(sys.executable).name}")


def steps(agent, *jobs):
    return [step for job in jobs or ("agent", "publish") for step in load(agent)["jobs"][job]["steps"]]


def test_actionlint_with_shellcheck_finds_nothing(files):
    command = [program("actionlint"), "-shellcheck", program("shellcheck"), *files]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr


def test_zizmor_finds_nothing(files):
    command = [program("zizmor"), "--offline", "--no-config", "--strict-collection", "--persona=pedantic", *files]
    done = subprocess.run(command, capture_output=True, text=True, env={"PATH": os.environ["PATH"]})
    assert done.returncode == 0, done.stdout + done.stderr
    assert not any(re.search(r"zizmor: *ignore|shellcheck +disable", file.read_text()) for file in files)


def test_the_generated_text_changes_only_with_its_version(monkeypatch):
    monkeypatch.setattr(bundle, "packed", lambda files: [json.dumps(files)])  # Builds of zlib differ.
    digest = hashlib.sha256("".join(text for agent in AGENTS for text in forms(agent).values()).encode()).hexdigest()
    assert max(DIGESTS) == VERSION
    assert digest[:16] == DIGESTS[VERSION], "Raise VERSION and add its digest, or `init` will not update users' copies."


@each_agent
def test_each_form_says_what_it_is_however_it_was_saved(agent):
    for form, text in forms(agent).items():
        suffix = "" if form == "standalone" else f", {form}"
        assert text.startswith(f"# agent-dispatch workflow: {agent}, version {VERSION}{suffix}\n")
        assert identify(text) == identify("\ufeff" + text.replace("\n", "\r\n")) == Identity(agent, VERSION, form)


@pytest.mark.parametrize(
    "text", ["", "name: CI\n", "name: Agent (Claude Code)\n", "# agent-dispatch workflow: other, version 2\n"]
)
def test_another_workflow_is_not_ours(text):
    assert identify(text) is None


def test_install_steps_go_between_the_marks_as_written():
    install = "# Ours.\n- run: |\n    echo '<{ x }> {% y %} ${{ github.sha }}'\n\n    make\n- run: npm ci\n"
    text = render("claude", install)
    between = text[text.index("# >>> your install steps\n") : text.index("      # <<< your install steps\n")]
    assert [line[6:] for line in between.splitlines()[1:]] == install.splitlines()
    names = [step.get("name") for step in yaml.safe_load(text)["jobs"]["agent"]["steps"]]
    assert names[1:5] == ["Check out the default branch", None, None, "Fetch the work of the earlier run"]


@each_agent
@pytest.mark.parametrize("form", ["standalone", "caller"])
def test_it_takes_the_dispatchers_call(agent, form):
    workflow = yaml.safe_load(forms(agent)[form])
    assert list(workflow[ON]) == ["workflow_dispatch"]
    inputs = workflow[ON]["workflow_dispatch"]["inputs"]
    assert {name: (spec["type"], spec["required"]) for name, spec in inputs.items()} == {
        **dict.fromkeys(["marker", "issue_number", "branch", "prompt"], ("string", True)),
        **dict.fromkeys(
            ["model", "max_task_spend", "head_sha", "merge_base", "screenshots", "resume_run"], ("string", False)
        ),
    }
    assert workflow["run-name"].startswith("${{ inputs.marker }}")


@each_agent
def test_a_caller_gives_the_central_workflow_all_that_it_asks_for(agent):
    central, caller = (yaml.safe_load(forms(agent)[form]) for form in ("reusable", "caller"))
    job, asked = caller["jobs"]["central"], central[ON]["workflow_call"]
    assert job["with"].keys() == asked["inputs"].keys()
    assert job["secrets"].keys() == asked["secrets"].keys() == set(re.findall(r"secrets\.(\w+)", json.dumps(central)))
    assert job["permissions"] == central["jobs"]["publish"]["permissions"]
    assert "concurrency" not in central  # With the caller's group, it would wait for its own caller.
    # GitHub refuses to start a central workflow that asks for more, and copies of the caller are in use.
    assert central["jobs"]["agent"]["permissions"].keys() == {"contents", "issues", "pull-requests"}
    assert central["jobs"]["publish"] == load(agent)["jobs"]["publish"]
    assert central["jobs"]["agent"]["steps"][-4:] == load(agent)["jobs"]["agent"]["steps"][-4:]


@each_agent
def test_only_the_publishing_job_can_write(agent):
    workflow = load(agent)
    assert workflow["permissions"] == {}
    assert set(workflow["jobs"]["agent"]["permissions"].values()) == {"read"}
    assert "AGENT_PR_TOKEN" not in json.dumps(workflow["jobs"]["agent"]) and "env" not in workflow
    checkouts = [step["with"] for step in steps(agent) if step.get("uses", "").startswith("actions/checkout@")]
    assert [given["ref"] for given in checkouts] == ["${{ github.sha }}"] * 2
    assert [given["persist-credentials"] for given in checkouts] == [False, False]


@each_agent
def test_publishing_follows_only_a_finished_agent_and_holds_no_model_key(agent):
    publish = load(agent)["jobs"]["publish"]
    # With no status function in the condition, GitHub also requires that the agent's job succeeded.
    assert (publish["needs"], publish["if"]) == ("agent", "${{ needs.agent.outputs.outcome == 'changed' }}")
    assert re.findall(r"secrets\.(\w+)", json.dumps(publish)) == ["AGENT_PR_TOKEN"]
    actions = [step["uses"].partition("@")[0] for step in publish["steps"] if "uses" in step]
    assert actions == ["actions/checkout", "actions/download-artifact", "actions/upload-artifact"]


@each_agent
def test_scripts_hold_no_expression_and_the_runner_never_merges_or_forces(agent):
    assert "${{" not in "\n".join(step.get("run", "") for step in steps(agent))
    source = "\n".join(bundle.for_publishing().values())
    assert not re.search(r"/merges?\b|mergePullRequest|AutoMerge|/reviews|addPullRequestReview", source)
    # A lease is on the parent of the commit that it pushes, so it overwrites nothing.
    assert set(re.findall(r"--force[\w-]*", source)) == {"--force-with-lease"}


@each_agent
def test_the_runner_and_the_actions_are_pinned(agent):
    assert {job["runs-on"] for job in load(agent)["jobs"].values()} == {"${{ vars.AGENT_RUNNER || 'ubuntu-24.04' }}"}
    assert all(re.fullmatch(r"[\w/-]+@[0-9a-f]{40}", step["uses"]) for step in steps(agent) if "uses" in step)


def test_the_dispatcher_knows_the_jobs_names_and_time_limits():
    agent, publish = load("claude")["jobs"].values()
    assert timedelta(minutes=agent["timeout-minutes"]) == run_cancellation.AGENT_LIMIT
    assert timedelta(minutes=publish["timeout-minutes"]) == run_cancellation.PUBLISH_LIMIT


@each_agent
def test_what_a_user_reads_fits_two_screens_and_the_file_is_well_within_githubs_limit(agent):
    for text in forms(agent).values():
        assert text.partition("# ---- The rest is generated")[0].count("\n") <= 90
        assert len(text.encode()) < 300_000


def test_the_command_in_the_file_unpacks_the_runner_as_it_is_here(tmp_path):
    (tmp_path / "FILE").write_text(text := render("codex"))
    command = re.search("# To read the runner: (.*)", text)[1]
    subprocess.run(["bash", "-eo", "pipefail", "-c", command], cwd=tmp_path, check=True, capture_output=True)
    unpacked = {path.relative_to(tmp_path): path.read_text() for path in tmp_path.glob("agent_dispatch/**/*.py")}
    assert Path("agent_dispatch/runner/session.py") in unpacked
    assert unpacked == {path: (Path(agent_dispatch.__file__).parents[1] / path).read_text() for path in unpacked}


def test_the_publishing_job_carries_nothing_that_runs_a_projects_commands():
    assert not [path for path in bundle.for_publishing() if re.search("process|workspace|sandbox|agents", path)]


def test_the_command_prints_each_form(world):
    assert world.cli("template", "OpenCode").out == render("opencode")
    assert world.cli("template", "codex", "--reusable").out == render_reusable("codex")
    for central, ref in (("acme/ci", "main"), (" acme/ci@v1", "v1")):
        uses = f"uses: acme/ci/.github/workflows/agent-codex.yml@{ref}\n"
        assert uses in world.cli("template", "codex", "--caller", central).out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["claude", "--caller", "acme"], "OWNER/REPO"),
        (["claude", "--caller", "acme/ci\nname: x"], "OWNER/REPO"),
        (["claude", "--caller", "acme/ci", "--reusable"], "not both"),
        (["dispatch", "--reusable"], "for an agent's workflow"),
    ],
)
def test_the_command_refuses_a_form_that_does_not_exist(world, arguments, message):
    result = world.cli("template", *arguments)
    assert (result.code, result.out) == (2, "") and message in " ".join(result.err.split())
