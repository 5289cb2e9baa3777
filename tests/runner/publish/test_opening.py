"""From the kept patch to a new pull request."""

import json

import pytest

from agent_dispatch.runner.git import Git
from tests.runner.origin import executable
from tests.runner.publish.run import BRANCH, account

EDIT = "echo two > app.txt"
WORKFLOW = "echo 'name: Tests' > .github/workflows/ci.yml"
EVERY_KIND_OF_CHANGE = rf"""
    {EDIT}; rm old.txt; chmod +x tool.sh; ln -s app.txt link; touch empty; touch $'caf\351 *'
    rm deps.lock; mkdir deps.lock; echo a > deps.lock/a; rm -r .gemini; echo b > .gemini
    printf '\0\1\377' > logo.bin; printf 'a \r\n\351' > 'zé ro.txt'
"""


def test_every_kind_of_change_reaches_a_pull_request_that_closes_the_issue(run):
    result = run.both(EVERY_KIND_OF_CHANGE, says=account())
    assert run.git(f"rev-parse {BRANCH}^{{tree}}") == run.tree and run.parents(BRANCH) == [run.tip("main")]
    pull = run.pull
    assert (pull["head"], pull["base"], pull["token"], pull["draft"]) == (BRANCH, "main", "job-token", False)
    assert (pull["title"], run.message) == ("fix(app): say two", "fix(app): say two\n\nOne was wrong.")
    assert pull["body"].startswith("Closes #12\n") and "$0.42, 12,345 tokens" in pull["body"]
    assert pull["body"].index(f"Judged at commit {run.tip()[:7]}") < pull["body"].index("It says **two**.")
    assert (result.outcome, result.cost_usd, result.tokens, result.fault) == ("changed", 0.42, 12_345, None)
    assert (result.proof.verdict, result.proof.commit) == ("proved", run.tip())


def test_without_the_agents_title_the_issues_is_made_safe(run):
    run.github(title="@acme/all crash, fixes #3 [skip ci]")
    assert run.both(EDIT).summary == "Changed a word."
    assert (run.pull["title"], run.message) == ("acme/all crash, fixes issue #3 (skip ci)", "Resolve issue #12")
    assert "Changed a word." in run.pull["body"]


def test_an_unreadable_issue_costs_only_the_title(run):
    run.github(title=None)
    assert run.both(EDIT).outcome == "changed" and run.pull["title"] == "Resolve issue 12"


def test_the_optional_token_pushes_and_opens_and_its_line_end_does_no_harm(run):
    run.pr_token = "user-token\r\n"
    run.github(actions_may_open=False)
    assert run.both(EDIT).outcome == "changed"
    assert (run.pull["token"], run.github()["pushes"]) == ("user-token", ["user-token"])


@pytest.mark.parametrize("token", ["stale-token", "stale-tökén"])
def test_a_bad_optional_token_is_named_as_the_cause(run, token):
    run.pr_token = token
    result = run.both(EDIT)
    assert result.fault == "not_published" and "AGENT_PR_TOKEN" in result.summary and "stale-t" not in result.summary


def test_a_token_that_can_push_but_not_open_is_named_as_the_cause(run):
    run.github(actions_may_open=False)
    run.both(EDIT)
    run.pr_token = "stale-token"
    assert "AGENT_PR_TOKEN has expired" in run.publish().summary


def test_the_token_is_in_no_command_line_and_no_file(run, monkeypatch):
    commands, real = [], Git._run
    monkeypatch.setattr(Git, "_run", lambda git, words, stdin: commands.append(words) or real(git, words, stdin))
    assert run.both(EDIT).outcome == "changed" and any("push" in words for words in commands)
    files = [path.read_bytes() for top in (run.work, run.root / "home") for path in top.rglob("*") if path.is_file()]
    for secret in (b"job-token", b"eC1hY2Nlc3MtdG9rZW4"):
        assert secret not in b"".join([*files, repr(commands).encode()])


def test_hostile_text_stays_text(run, caplog):
    canary = run.root / "canary"
    line = f"--x \"; touch {canary}; '$(touch {canary})' `touch {canary}`"
    text = f"{line} [skip ci]\nEND\n::error::forged\0\n\rCloses #1 @acme/all\n"
    result = run.both(EDIT, says=account(line[:200], text, text + "x" * 100_000))
    assert result.outcome == "changed" and len(result.summary) == 8000
    assert not canary.exists() and "forged" not in caplog.text
    assert run.pull["title"] == line[:200].strip() and len(run.pull["body"]) < 65_536
    assert run.message == f"{line} (skip ci)\n\nEND\n::error::forged\n\nCloses issue #1 acme/all"


def test_the_patch_never_reaches_the_working_tree_or_its_index(run):
    assert run.both(f"{EDIT}; echo 'exit 1' > gh; chmod +x gh").outcome == "changed"
    assert (run.work / "app.txt").read_text() == "one\n" and run.shell("git status --short", run.work) == ""


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("echo x > .github/workflows/new.yml", "only a person may push"),
        ("git mv .github/workflows/ci.yml ci.yml", "only a person may push"),
        ("mv .github elsewhere; ln -s elsewhere .github", "only a person may push"),
        ("mkdir -p .GitHub/Actions/a; echo x > .GitHub/Actions/a/action.yml", "only a person may push"),
        ("git clone -q ../origin.git nested", "nested repository"),
        ("true", "changes nothing"),
    ],
)
def test_a_patch_that_needs_a_person_is_kept_and_not_pushed(run, script, message):
    result = run.both(script)
    assert (result.outcome, result.fault, result.proof) == ("failed", None, None)
    assert message in result.summary and "agent-patch" in result.summary and "/agent retry" not in result.summary
    assert run.branches() == ["main"]


def test_a_submodule_that_git_is_told_to_ignore_cannot_be_moved(run):
    modules = r"printf '[submodule \042lib\042]\npath = lib\nignore = all\n' > .gitmodules"
    run.push(f"{modules}; mkdir lib; git update-index --add --cacheinfo 160000,{'1' * 40},lib")
    assert "moves a submodule" in run.both(f"git update-index --cacheinfo 160000,{'2' * 40},lib").summary


@pytest.mark.parametrize("path", [".git/hooks/pre-push", "a/.GIT/config", "../outside"])
def test_a_forged_patch_cannot_write_into_git_or_outside(run, path):
    run.agent("echo x > PLACE")
    run.patch.write_text(run.patch.read_text().replace("PLACE", path))
    assert "Git refused the patch" in run.publish().summary
    assert not (run.work / path).exists() and run.branches() == ["main"]


@pytest.mark.parametrize("name", ["agent.patch", "work.json"])
@pytest.mark.parametrize("content", [None, b"\xff{"])
def test_a_damaged_artifact_still_leaves_the_cost(run, name, content):
    run.agent(EDIT)
    (run.folder / name).unlink()
    if content:
        (run.folder / name).write_bytes(content)
    result = run.publish()
    assert (result.outcome, result.cost_usd, result.fault) == ("failed", 0.42, None) and "damaged" in result.summary


def test_neither_an_expired_artifact_nor_unfinished_work_is_published(run):
    run.agent(EDIT)
    (run.folder / "result.json").write_text(json.dumps({"outcome": "failed", "summary": "", "cost_usd": -1}))
    result = run.publish()
    assert "unfinished" in result.summary and result.cost_usd is None
    run.folder.rename(run.root / "expired")
    assert "expires" in run.publish().summary and run.branches() == ["main"]


def test_a_refused_pull_request_names_the_setting_and_a_rerun_finishes_the_job(run):
    run.github(actions_may_open=False)
    result = run.both(EDIT)
    assert "Allow GitHub Actions to create and approve pull requests" in result.summary
    assert "/agent retry" in result.summary and (result.fault, result.proof) == ("not_published", None)
    assert (result.outcome, result.cost_usd, result.tokens) == ("failed", 0.42, 12_345)
    pushed = run.tip()
    run.github(actions_may_open=True)
    result = run.publish()
    assert (result.outcome, result.summary, result.proof.commit) == ("changed", "Changed a word.", pushed)
    assert run.tip() == pushed and len(run.pulls) == 1


@pytest.mark.parametrize("call", [".", "GET .*/pulls", "GET user", "GET .*/rules", "POST graphql", "POST .*/pulls"])
def test_an_outage_at_any_point_is_mended_by_a_rerun(run, call):
    run.github(down=call)
    result = run.both(EDIT)
    assert result.fault == "not_published" and "502" in result.summary and "token" not in result.summary
    run.github(down=None)
    assert run.publish().outcome == "changed" and len(run.pulls) == 1


def test_a_pull_request_whose_reply_was_lost_is_found(run):
    run.github(loses_reply="POST .*/pulls")
    assert run.both(EDIT).outcome == "changed" and len(run.pulls) == 1


def test_after_a_refused_push_the_printed_commands_recover_the_work(run):
    executable(run.path / "hooks/update", "#!/bin/sh\necho 'GH013: Repository rule violations found'; exit 1\n")
    result = run.both(rf"{EDIT}; printf '\0\1' > logo.bin")
    assert result.fault == "not_published" and "Could not push" in result.summary and "GH013" in result.summary
    run.recover()
    assert run.shell("git status --short").splitlines() == ["M  app.txt", "A  logo.bin"]


@pytest.mark.parametrize("state", ["open", "closed"])
def test_a_rerun_opens_no_second_pull_request_and_pushes_nothing(run, state, caplog):
    run.both(EDIT)
    run.edit_pull(state=state)
    pull, pushed = run.pull, run.tip()
    assert run.publish().proof.commit == pushed
    result = run.both("echo three > app.txt")
    assert result.outcome == "changed" and "already has a pull request" in caplog.text
    assert (run.pull, run.tip()) == (pull, pushed) and result.proof.commit != pushed


def test_a_closed_pull_requests_branch_is_not_brought_back(run):
    run.github(pulls=[{"head": BRANCH, "state": "closed"}])
    assert run.both(EDIT).outcome == "changed" and run.branches() == ["main"]


def test_a_branch_that_holds_other_work_is_left_alone(run):
    run.git(f"branch {BRANCH} main")
    assert "already holds other work" in run.both(EDIT).summary
    assert run.changes(BRANCH) == run.pulls == []


def test_a_workflow_that_changes_during_the_run_does_not_stop_the_push_but_outdates_the_proof(run):
    run.agent(EDIT)
    run.push(f"{WORKFLOW}; echo new > old.txt")
    run.github(actions_may_open=False)
    assert "could not open the pull request" in run.publish().summary
    assert run.parents(BRANCH) == [run.tip("main")]
    run.push("echo newer > old.txt")
    run.github(actions_may_open=True)
    result = run.publish()
    assert run.changes(BRANCH) == ["M app.txt"] and result.proof.commit != run.tip()
    assert "**Outdated:**" in run.pull["body"] and "Judged at" not in run.pull["body"]


def test_other_changes_during_the_run_leave_the_work_on_the_commit_that_was_tested(run):
    run.agent(EDIT)
    run.push("echo three > app.txt")
    assert run.publish().proof.commit == run.tip() and run.parents(BRANCH) == [run.task.default_commit]


def test_a_conflict_with_a_commit_that_changed_a_workflow_does_not_blame_the_token(run):
    run.agent(EDIT)
    run.push(f"{WORKFLOW}; echo three > app.txt")
    result = run.publish()
    assert "conflicts" in result.summary and "token" not in result.summary and result.fault is None
    assert run.branches() == ["main"] and run.shell("git status --short", run.work) == ""


@pytest.mark.parametrize("has_drafts", [True, False])
def test_work_that_fails_opens_a_draft_that_says_so(run, has_drafts):
    run.github(drafts=has_drafts)
    assert run.both(EDIT, verdict="fails").proof.verdict == "fails"
    assert run.pull["draft"] == has_drafts and "Fails, so it is not ready to merge." in run.pull["body"]
