"""The templates' own shell steps, from the agent's edits to the pull request.

The steps are the same in all three (see test_templates.py), so most stories use one.
"""

import tomllib

import pytest
from markdown_it import MarkdownIt

from tests.workflows.runner import AGENTS, BRANCH, MODEL_KEY, MODEL_SECRET, Run

EDIT = "echo two > app.txt"


@pytest.fixture
def run(tmp_path):
    return Run(tmp_path)


@pytest.mark.parametrize("agent", AGENTS)
def test_every_kind_of_change_reaches_a_pull_request_that_closes_the_issue(tmp_path, agent):
    run = Run(tmp_path, agent)
    job = run.both(rf"""
        {EDIT}; rm old.txt; chmod +x tool.sh; ln -s app.txt link; touch empty
        printf '\0\1\377' > logo.bin; printf 'a \r\n\351' > 'zé ro.txt'; git add -A; git write-tree > ../expected
        git reset -q; echo noise > build.log; echo 'Changed a word.' > .agent-summary.md
    """)
    assert job.ok, job.log
    assert run.git(f"rev-parse {BRANCH}^{{tree}}") == (tmp_path / "expected").read_text().strip()
    assert run.git(f"rev-parse {BRANCH}^") == run.git("rev-parse main") == run.env["GITHUB_SHA"]
    [pull] = run.github()["pulls"]
    assert (pull["head"], pull["base"], pull["title"], pull["token"]) == (BRANCH, "main", "Fix the typo", "job-token")
    assert pull["body"].startswith("Closes #12\n")
    assert "Changed a word." in pull["body"]


def test_work_the_agent_committed_counts_whatever_it_did_to_git(run):
    job = run.both(f"""
        git switch -qc mine; {EDIT}; echo kept > sample.log; git add -f .; git commit -qm mine; echo later > new.txt
        git config diff.noprefix true; git config color.ui always; touch .git/index.lock
    """)
    assert job.ok, job.log
    assert run.changes() == ["M app.txt", "A new.txt", "A sample.log"]


def test_no_change_gives_no_patch_and_shows_the_agents_reason(run):
    job = run.agent("echo 'Already fixed.' > .agent-summary.md")
    assert job.ok and not job.changed and not run.artifact.exists()
    assert "changed nothing" in job.log
    assert "Already fixed." in job.summary


def test_an_agent_that_fails_keeps_its_unfinished_work(run):
    assert not run.agent(f"{EDIT}; exit 1").ok
    assert "+two" in (run.artifact / "agent.patch").read_text()


def test_a_file_git_cannot_add_fails_the_job_and_keeps_the_rest(run):
    job = run.agent(f"{EDIT}; git init -q nested")
    assert not job.ok and "incomplete" in job.log
    assert "+two" in (run.artifact / "agent.patch").read_text()


@pytest.mark.parametrize(
    ("agent", "files"),
    [
        ("claude", ".claude/settings.local.json"),
        ("codex", ".codex/auth.json"),
        ("gemini", ".gemini/settings.json .gemini/commands/a.toml gemini-artifacts/stdout.log gha-creds-1f.json"),
    ],
)
def test_scratch_files_stay_out_even_when_committed(tmp_path, agent, files):
    run = Run(tmp_path, agent)
    write = f'for f in {files}; do mkdir -p "$(dirname $f)"; echo {MODEL_KEY} > $f; done'
    assert run.both(f"{EDIT}; {write}; git add -f .; git commit -qm all").ok
    assert run.changes() == ["M app.txt"]


@pytest.mark.parametrize("leak", ["echo {} > .env", r"printf '\0{}' > a.bin", "echo {} > .agent-summary.md"])
def test_work_that_holds_the_models_key_is_discarded(run, leak):
    job = run.agent(f"{EDIT}; {leak.format(MODEL_KEY)}")
    assert not job.ok and not run.artifact.exists()
    assert "contains the model's key" in job.log
    assert MODEL_KEY not in job.log + job.summary


def test_the_optional_token_opens_the_pull_request_and_line_ends_in_secrets_do_no_harm(run):
    run.context |= {"secrets.AGENT_PR_TOKEN": "user-token\r\n", "secrets.ANTHROPIC_API_KEY": f"{MODEL_KEY}\r\n"}
    run.github(actions_may_open=False)
    assert run.both(EDIT).ok
    assert [pull["token"] for pull in run.github()["pulls"]] == ["user-token"]


def test_a_bad_optional_token_is_named_as_the_cause(run):
    run.context["secrets.AGENT_PR_TOKEN"] = "stale-token"
    job = run.both(EDIT)
    assert not job.ok and "AGENT_PR_TOKEN has expired" in job.log
    assert "stale-token" not in job.log


@pytest.mark.parametrize("agent", AGENTS)
def test_a_missing_model_secret_is_named_before_the_agent_starts(tmp_path, agent):
    run = Run(tmp_path, agent)
    del run.context[f"secrets.{MODEL_SECRET[agent]}"]
    job = run.agent(EDIT)
    assert not job.ok and not job.agent_ran
    assert f"Add the secret {MODEL_SECRET[agent]}" in job.log


def test_claude_takes_a_subscription_token_and_a_model_name_with_brackets(run):
    run.context |= {"secrets.ANTHROPIC_API_KEY": "", "secrets.CLAUDE_CODE_OAUTH_TOKEN": MODEL_KEY}
    run.context["inputs.model"] = "sonnet[1m]"
    assert run.agent(EDIT).ok


def test_codex_gets_its_token_budget_in_the_home_it_is_given(tmp_path):
    run = Run(tmp_path, "codex")
    run.agent(EDIT)
    budget = tomllib.loads((run.temp / "codex-home/config.toml").read_text())["features"]["rollout_budget"]
    assert budget["enabled"] and budget["limit_tokens"] == 1_000_000


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        *[
            ("inputs.branch", branch, "branch must look like")
            for branch in ("main", "", "feature/x", "agent-dispatch/13-ab", f"{BRANCH}:main", f"{BRANCH}\nmain")
        ],
        ("github.event.repository.default_branch", BRANCH, "must not be the default branch"),
        ("inputs.issue_number", "12, closes #1", "issue_number must be a number"),
        ("inputs.model", 'x" --max-turns "999', "model must be one model name"),
        ("inputs.model", "--help", "model must be one model name"),
    ],
)
def test_both_jobs_refuse_a_bad_input_first(run, name, value, message):
    run.context[name] = value
    for job in (run.agent(EDIT), run.publish()):
        assert not job.ok and not job.checked_out
        assert message in job.log


def test_hostile_text_stays_text(run):
    canary = run.root / "canary"
    line = f"--x \"; touch {canary}; '$(touch {canary})' `touch {canary}` [skip ci]"
    text = f"{line}\nEND\n::error::forged\n```\n\rCloses #1 @acme/all\n"
    run.context |= {"inputs.prompt": text, "inputs.marker": text}
    run.github(title=line)
    (run.root / "words").write_text(text + "x" * 100_000)
    job = run.both(f"{EDIT}; cp ../words .agent-summary.md")
    assert job.ok and not canary.exists() and "forged" not in job.log
    [pull] = run.github()["pulls"]
    assert pull["title"] == line
    assert len(pull["body"]) < 65_536
    assert [token.type for token in MarkdownIt().parse(pull["body"]) if "Closes #1 " in token.content] == ["code_block"]
    assert run.git(f"log -1 --format=%B {BRANCH}") == "Resolve issue #12"


def test_the_patch_never_reaches_the_publishing_jobs_working_tree(run):
    assert run.both(f"{EDIT}; echo 'exit 1' > gh; chmod +x gh").ok
    assert (run.work / "app.txt").read_text() == "one\n"
    assert not (run.work / "gh").exists()


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("echo x > .github/workflows/new.yml", "only a person may push"),
        ("git mv .github/workflows/ci.yml ci.yml", "only a person may push"),
        ("mv .github elsewhere; ln -s elsewhere .github", "only a person may push"),
        ("mkdir -p .GitHub/Actions/a; echo x > .GitHub/Actions/a/action.yml", "only a person may push"),
        ("git clone -q ../origin.git nested", "nested repository"),
    ],
)
def test_a_patch_that_needs_a_person_is_kept_and_not_pushed(run, script, message):
    job = run.both(script)
    assert not job.ok and message in job.log and "agent-patch" in job.summary
    assert run.branches() == ["main"]


@pytest.mark.parametrize("path", [".git/hooks/pre-push", "a/.GIT/config", "../outside"])
def test_a_forged_patch_cannot_write_into_git_or_outside(run, path):
    run.agent("echo x > PLACE")
    patch = run.artifact / "agent.patch"
    patch.write_text(patch.read_text().replace("PLACE", path))
    job = run.publish()
    assert not job.ok and "Git refused the patch" in job.log
    assert not (run.work / path).exists()
    assert run.branches() == ["main"]


def test_a_refused_pull_request_names_the_setting_and_a_rerun_finishes_the_job(run):
    run.github(actions_may_open=False)
    job = run.both(EDIT)
    assert not job.ok and "Allow GitHub Actions to create and approve pull requests" in job.log
    pushed = run.git(f"rev-parse {BRANCH}")
    run.github(actions_may_open=True)
    assert run.publish().ok
    assert run.git(f"rev-parse {BRANCH}") == pushed
    assert len(run.github()["pulls"]) == 1


def test_after_a_refused_push_the_printed_commands_recover_the_work(run):
    run.git("config receive.hideRefs refs/heads/agent-dispatch")
    job = run.both(rf"{EDIT}; printf '\0\1' > logo.bin")
    assert not job.ok and "Could not push" in job.log and "agent-patch" in job.log
    [commands] = [token.content for token in MarkdownIt().parse(job.summary) if token.type == "code_block"]
    run.shell(commands, run.root / "seed")
    assert run.shell("git status --short", run.root / "seed").splitlines() == ["M  app.txt", "A  logo.bin"]


@pytest.mark.parametrize("state", ["open", "closed"])
def test_a_rerun_opens_no_second_pull_request_and_pushes_nothing(run, state):
    run.both(EDIT)
    pulls = [run.github()["pulls"][0] | {"state": state}]
    run.github(pulls=pulls)
    pushed = run.git(f"rev-parse {BRANCH}")
    job = run.both("echo three > app.txt")
    assert job.ok and "already has a pull request" in job.log
    assert (run.github()["pulls"], run.git(f"rev-parse {BRANCH}")) == (pulls, pushed)


def test_a_branch_that_holds_other_work_is_left_alone(run):
    run.git(f"branch {BRANCH} main")
    job = run.both(EDIT)
    assert not job.ok and "already holds other work" in job.log
    assert run.changes() == run.github()["pulls"] == []


def test_an_unreadable_issue_costs_only_the_title(run):
    run.github(title=None)
    assert run.both(EDIT).ok
    assert run.github()["pulls"][0]["title"] == "Resolve issue 12"
