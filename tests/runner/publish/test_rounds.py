"""A round: one more commit on an open pull request, with or without a merge of its base."""

import pytest

from agent_dispatch.runner.publish.remote import Remote
from tests.runner.origin import executable
from tests.runner.publish.run import BRANCH, account

EDIT = "echo three > app.txt"
CONFLICT = "echo uno > app.txt; echo new > base.txt"
RESOLVE = "echo dos > app.txt"
WORKFLOW = "echo 'name: Tests' > .github/workflows/ci.yml"


@pytest.fixture
def run(run):
    run.git(f"branch {BRANCH} main")
    run.push_to(BRANCH, "echo two > app.txt")
    run.github(pulls=[{"head": BRANCH, "state": "open"}])
    run.head = run.tip()
    return run


def conflicted(run, base=CONFLICT):
    run.push(base)
    run.merge_base = "main"
    return run


def is_a_merge(run):
    return run.parents(BRANCH) == [run.head, run.tip("main")]


def submodule_at(digit):
    return f"mkdir -p lib; git update-index --add --cacheinfo 160000,{digit * 40},lib"


def test_a_round_adds_one_commit_whatever_the_base_did(run):
    run.push(WORKFLOW)
    result = run.both(f"{EDIT}; echo 'exit 1' > gh")
    assert (result.outcome, result.cost_usd, result.proof.commit) == ("changed", 0.42, run.tip())
    assert run.parents(BRANCH) == [run.head] and run.changes(BRANCH) == ["M app.txt", "A gh"]
    assert run.message == "Revise the work on issue #12" and len(run.pulls) == 1
    assert (run.work / "app.txt").read_text() == "one\n" and not (run.work / "gh").exists()


MOVES = {
    "pushed": (f"update-ref refs/heads/{BRANCH} theirs", "moved from"),
    "rewound": (f"update-ref refs/heads/{BRANCH} main", "moved from"),
    "deleted": (f"update-ref -d refs/heads/{BRANCH}", "was deleted"),
}


@pytest.mark.parametrize("when", ["while the agent works", "after the last look", "during the push"])
@pytest.mark.parametrize("move", MOVES)
def test_a_branch_that_moved_is_left_as_it_is(run, move, when, monkeypatch):
    run.git(f"branch theirs {BRANCH}")
    run.push_to("theirs", "echo theirs > old.txt")
    expected = {"pushed": run.tip("theirs"), "rewound": run.tip("main"), "deleted": ""}[move]
    run.agent(EDIT, says=account())
    command, cause = MOVES[move]
    if when == "while the agent works":
        run.git(command)
    elif when == "after the last look":
        push = Remote.push
        monkeypatch.setattr(Remote, "push", lambda *words, **named: run.git(command) or push(*words, **named))
    else:
        executable(run.path / "hooks/pre-receive", f"#!/bin/sh\nenv -i git -C {run.path} {command}\n")
    result = run.publish()
    assert run.tip() == expected and (result.outcome, result.cost_usd, result.fault) == ("failed", 0.42, None)
    assert cause in result.summary and "agent-patch" in result.summary
    assert run.pull.get("title", "Fix the typo") == "Fix the typo" and not run.pull.get("body")


def test_the_printed_commands_put_kept_work_beside_a_persons_commit(run):
    run.agent(EDIT)
    run.push_to(BRANCH, "echo theirs > old.txt")
    assert run.publish().outcome == "failed"
    run.recover()
    assert run.git(f"show {BRANCH}:app.txt {BRANCH}:old.txt").split() == ["three", "theirs"]


def test_a_rerun_publishes_only_while_the_pull_request_is_open_and_only_once(run, caplog):
    executable(run.path / "hooks/update", "#!/bin/sh\nexit 1\n")
    result = run.both(EDIT)
    assert "Could not push" in result.summary and result.fault == "not_published"
    (run.path / "hooks/update").unlink()
    run.edit_pull(state="closed")
    result = run.publish()
    assert "no longer open" in result.summary and result.fault is None and run.tip() == run.head
    run.edit_pull(state="open")
    assert run.publish().outcome == "changed" and run.parents(BRANCH) == [run.head]
    pushed, pull = run.tip(), run.pull
    assert run.publish().proof.commit == pushed and "already has this round's commit" in caplog.text
    assert "moved from" in run.both("echo four > app.txt").summary
    assert (run.tip(), run.pull) == (pushed, pull)


def test_a_conflict_is_resolved_in_one_merge_commit(run):
    assert conflicted(run).both(RESOLVE).proof.commit == run.tip()
    assert is_a_merge(run) and run.changes(BRANCH) == ["M app.txt"] and run.git(f"show {BRANCH}:app.txt") == "dos"
    assert run.message == f"Merge main into {BRANCH}"


def test_keeping_the_branchs_side_is_a_resolution(run):
    assert conflicted(run, "echo uno > app.txt").both("git checkout --ours app.txt").outcome == "changed"
    assert run.patch.read_text() == "" and is_a_merge(run) and run.git(f"show {BRANCH}:app.txt") == "two"


@pytest.mark.parametrize(("base", "changes"), [("echo new > base.txt", ["M app.txt"]), ("rm app.txt", ["A app.txt"])])
def test_a_merge_that_needs_no_edit_is_published(run, base, changes):
    assert conflicted(run, base).both("true").outcome == "changed"
    assert is_a_merge(run) and run.changes(BRANCH) == changes


def test_a_base_that_is_already_merged_makes_an_ordinary_round(run):
    run.merge_base = "main"
    run.agent(EDIT)
    assert run.publish().outcome == "changed" and run.parents(BRANCH) == [run.head]


@pytest.mark.parametrize("work", ["echo more > old.txt", "mv app.txt 'b c.txt'", "sed -i '/^[<>]/d' app.txt"])
def test_conflict_markers_are_not_published(run, work):
    result = conflicted(run, f"{CONFLICT}; echo '*.txt -diff' > .gitattributes").both(work)
    assert "left conflict markers in" in result.summary and run.tip() == run.head


def test_lines_that_only_look_like_markers_are(run):
    conflicted(run, r"printf 'Install\n=======\n<<<<<<< HEAD\n' > app.txt")
    assert run.both("git checkout --theirs app.txt; echo two >> app.txt").outcome == "changed" and is_a_merge(run)


def test_workflows_actions_and_submodules_that_come_from_the_base_are_not_the_agents(run):
    action = "mkdir -p .github/actions/a; echo x > .github/actions/a/action.yml"
    assert conflicted(run, f"{CONFLICT}; {WORKFLOW}; {action}; {submodule_at('1')}").both(RESOLVE).outcome == "changed"
    assert is_a_merge(run) and run.changes(BRANCH) == ["M app.txt"]


@pytest.mark.parametrize(
    ("work", "is_published"), [("true", True), (submodule_at("1"), False), (submodule_at("3"), False)]
)
def test_a_submodule_that_the_base_moved_is_published_only_as_the_base_has_it(run, work, is_published):
    conflicted(run, f"{CONFLICT}; {submodule_at('1')}").both(RESOLVE)
    run.push(f"echo eins > app.txt; {submodule_at('2')}")
    result = run.round(f"{RESOLVE}; {work}")
    assert ("moves a submodule" not in result.summary) == is_published
    assert run.git(f"rev-parse {BRANCH}:lib") == ("2" if is_published else "1") * 40


@pytest.mark.parametrize(
    "work",
    [
        "echo 'on: push' >> .github/workflows/ci.yml",
        "git checkout HEAD -- .github",
        "mkdir .github/actions; echo x > .github/actions/action.yml",
    ],
)
def test_the_agents_own_change_to_a_workflow_is_refused_in_a_merge_too(run, work):
    result = conflicted(run, f"{CONFLICT}; {WORKFLOW}").both(f"{RESOLVE}; {work}")
    assert "only a person may push" in result.summary and run.tip() == run.head


@pytest.mark.parametrize("forged", ["other", "--help; touch canary"])
def test_only_a_commit_of_the_base_counts_as_the_base(run, forged):
    run.git("branch other main")
    run.push_to("other", WORKFLOW)
    conflicted(run).agent(f"{RESOLVE}; {WORKFLOW}")
    (run.folder / "base-commit").write_text(run.tip("other") if forged == "other" else forged)
    assert "is not on main" in run.publish().summary and run.tip() == run.head


def test_a_workflow_that_changes_again_during_the_round_is_merged_too(run, caplog):
    conflicted(run, f"{CONFLICT}; {WORKFLOW}").agent(RESOLVE)
    run.push("echo 'name: Newer' > .github/workflows/ci.yml")
    assert run.publish().proof.commit != run.tip() and is_a_merge(run) and run.changes(BRANCH) == ["M app.txt"]
    assert run.publish().outcome == "changed" and "already has this round's commit" in caplog.text


def test_other_changes_during_the_round_leave_the_merge_as_it_was_tested(run):
    conflicted(run).agent(RESOLVE)
    run.push("echo newer > base.txt")
    assert run.publish().proof.commit == run.tip() and run.parents(BRANCH) == [run.head, run.git("rev-parse main^")]


@pytest.mark.parametrize("why", ["GitHub refuses any change", "the newer base conflicts again"])
def test_a_merge_that_the_token_may_not_push_is_kept_and_the_printed_commands_push_it(run, why):
    conflicted(run, f"{CONFLICT}; {WORKFLOW}").agent(RESOLVE)
    merged = run.tip("main")
    if why == "GitHub refuses any change":
        (run.path / "strict").touch()
    else:
        run.push("echo 'name: Newer' > .github/workflows/ci.yml; echo eins > app.txt")
    result = run.publish()
    assert "a person must push it" in result.summary and result.fault is None and run.tip() == run.head
    run.recover()
    assert run.parents(BRANCH) == [run.head, merged] and run.git(f"show {BRANCH}:app.txt") == "dos"
