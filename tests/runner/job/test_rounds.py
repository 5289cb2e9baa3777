"""A round: one more commit on an open pull request, with or without a merge of its base."""

import pytest
from markdown_it import MarkdownIt

from tests.runner.job.run import BRANCH

EDIT = "echo three > app.txt"
CONFLICT = "echo uno > app.txt; echo new > base.txt"
RESOLVE = "echo dos > app.txt"
WORKFLOW = "echo 'name: Tests' > .github/workflows/ci.yml"


def conflicted(run, base=CONFLICT):
    run.push(base)
    run.variables["MERGE_BASE"] = "main"
    return run


@pytest.fixture
def run(run):
    return run.in_review()


def is_a_merge(run):
    return run.parents(BRANCH) == [run.head, run.tip("main")]


def follow_the_summary(run, job):
    *_, commands = [token.content for token in MarkdownIt().parse(job.summary) if token.type == "code_block"]
    run.shell(commands)


def test_a_round_adds_one_commit_whatever_the_agent_committed_and_the_base_did(run):
    run.push(WORKFLOW)
    job = run.both(f"grep -q two app.txt; {EDIT}; git commit -qam a; echo 'exit 1' > gh; git add gh; git commit -qm b")
    assert job.ok, job.log
    assert run.parents(BRANCH) == [run.head] and run.changes() == ["M app.txt", "A gh"]
    assert run.git(f"show {BRANCH}:app.txt") == "three" and len(run.pulls) == 1
    assert (run.result["outcome"], run.result["summary"], run.result["cost_usd"]) == (
        "changed",
        "Changed a word.",
        0.42,
    )
    heard = run.heard[0]
    assert "one more commit" in heard and "conflict" not in heard
    # Neither the branch nor the patch is in the publishing job's working tree.
    assert (run.project / "app.txt").read_text() == "one\n" and not (run.project / "gh").exists()


@pytest.mark.parametrize("merges", [False, True])
@pytest.mark.parametrize(("says", "outcome"), [("It is flaky.", "declined"), ("Which is right?", "question")])
def test_a_round_that_changes_nothing_ends_green_with_the_agents_words(run, merges, says, outcome):
    if merges:
        conflicted(run)
    assert run.agent("true", says=says).ok and not run.publishes
    assert (run.result["outcome"], run.result["summary"]) == (outcome, says)


def test_the_printed_commands_put_kept_work_beside_a_persons_commit(run):
    run.agent(EDIT)
    run.push_to(BRANCH, "echo theirs > old.txt")
    follow_the_summary(run, run.publish())
    assert run.git(f"show {BRANCH}:app.txt {BRANCH}:old.txt").split() == ["three", "theirs"]


@pytest.mark.parametrize(
    "work",
    [
        RESOLVE,
        f"{RESOLVE}; git commit -qam merged",
        f"{RESOLVE}; git add -A; git stash -q; git stash pop -q",
        f"git worktree add -q /tmp/ours HEAD; git worktree add -q /tmp/theirs origin/main; {RESOLVE}",
        f"git merge --abort; git rebase origin/main || true; {RESOLVE}; git commit -qam rebased",
    ],
)
def test_a_conflict_is_resolved_in_one_merge_commit(run, work):
    job = conflicted(run).both(f"grep -q '^<<<<<<< ' app.txt; test -f .git/MERGE_HEAD; {work}")
    assert job.ok, job.log
    assert is_a_merge(run) and run.changes() == ["M app.txt"] and run.git(f"show {BRANCH}:app.txt") == "dos"
    assert run.heard[0].endswith("The files that conflict:\n\n    app.txt\n")


def test_keeping_the_branchs_side_is_a_resolution(run):
    assert conflicted(run, "echo uno > app.txt").both("git checkout --ours app.txt").ok
    assert is_a_merge(run) and run.git(f"show {BRANCH}:app.txt") == "two"


@pytest.mark.parametrize(("base", "changes"), [("echo new > base.txt", ["M app.txt"]), ("rm app.txt", ["A app.txt"])])
def test_a_merge_that_needs_no_edit_is_published_unless_the_agent_objects(run, base, changes):
    conflicted(run, base)
    for says in ("Should it stay?", "I looked.\nDeclined: it is obsolete."):
        assert run.agent("true", says=says).ok and not run.publishes
    assert run.both("true", says="It is right as it stands.").ok
    assert is_a_merge(run) and run.changes() == changes


def test_a_base_that_is_already_merged_makes_an_ordinary_round(run):
    run.variables["MERGE_BASE"] = "main"
    assert run.both(EDIT).ok and run.parents(BRANCH) == [run.head]


def test_an_abandoned_merge_does_not_undo_the_base(run):
    assert not conflicted(run).agent(f"git merge --abort; {RESOLVE}").ok and not run.publishes
    assert "abandoned the merge" in run.result["summary"] and "+dos" in run.patch.read_text()
    assert run.agent("git merge --abort", says="DECLINED: The base made this obsolete.").ok
    assert run.result["outcome"] == "declined"


def test_workflows_actions_and_submodules_that_come_from_the_base_are_not_the_agents(run):
    action = "mkdir -p .github/actions/a; echo x > .github/actions/a/action.yml"
    submodule = f"mkdir lib; git update-index --add --cacheinfo 160000,{run.head},lib"
    job = conflicted(run, f"{CONFLICT}; {WORKFLOW}; {action}; {submodule}").both(RESOLVE)
    assert job.ok, job.log
    assert is_a_merge(run) and run.changes() == ["M app.txt"]


def test_installing_sees_no_markers_and_neither_blocks_the_merge_nor_enters_it(run):
    run.install = "test $(cat app.txt) = uno; echo mine | tee app.txt deps.lock base.txt vendored"
    run.settings(setup="! grep -q '<<<' app.txt; echo ours | tee deps.lock base.txt built")
    conflicted(run, f"{CONFLICT}; echo v2 > deps.lock")
    assert run.both(f"test -f vendored -a -f built; {RESOLVE}").ok
    assert is_a_merge(run) and run.changes() == ["M app.txt"]


@pytest.mark.parametrize("base", ["gone", "--help", "$(id)"])
def test_a_missing_base_is_named_and_the_agent_does_not_start(run, base):
    run.variables["MERGE_BASE"] = base
    assert not run.agent(EDIT).ok and not run.heard and "names no branch" in run.result["summary"]


def test_a_round_can_change_the_title_alone(run):
    run.github(pulls=[])
    run.git(f"branch -D {BRANCH}")
    run.variables["HEAD_SHA"] = ""
    assert run.both(EDIT, says="TITLE: Say three").ok
    run.variables["HEAD_SHA"] = first = run.tip()
    assert run.agent("true", says="TITLE: Say three\nIt is right.").ok and not run.publishes
    assert run.both("true", says="TITLE: fix(app): say three").ok
    assert run.pulls[0]["title"] == "fix(app): say three" and run.parents(BRANCH) == [first]


def test_a_setup_that_the_branch_broke_is_the_agents_to_mend(run):
    run.settings(setup="echo cannot resolve; ! grep -q two app.txt", test="true")
    assert run.both(EDIT).ok and "cannot resolve" in run.heard[0]
    assert run.result["proof"]["verdict"] == "passes"


def test_a_merge_that_a_limit_stopped_goes_on_from_its_resolution(run):
    conflicted(run).agent(RESOLVE, says="You've hit your session limit · resets 3pm (UTC)", is_error=True)
    run.resumes = True
    assert run.both("grep -qx dos app.txt").ok
    assert is_a_merge(run) and run.git(f"show {BRANCH}:app.txt {BRANCH}:base.txt").split() == ["dos", "new"]
