"""What goes into the patch: all of the agent's work, wherever it left it, and nothing else."""

import shutil

import pytest

from tests.runner.job.run import BRANCH, MODEL_KEY, Turn

EDIT = "echo two > app.txt"
INSTALL = "echo v2 > deps.lock; mkdir vendor; echo lib > vendor/lib; rm old.txt"
SIDE_BRANCH = f"git switch -qc side; {EDIT}; git commit -qm mine app.txt; git switch -q main"


def test_work_the_agent_committed_counts_whatever_it_did_to_git(run):
    job = run.both(f"""
        git switch -qc mine; {EDIT}; echo kept > sample.log; git add -f .; git commit -qm mine; echo later > new.txt
        git config diff.noprefix true; git config color.ui always; touch .git/index.lock
    """)
    assert job.ok, job.log
    assert run.changes() == ["M app.txt", "A new.txt", "A sample.log"]


@pytest.mark.parametrize("work", ["true", "git add -A; git commit -qm all", "git checkout -q .; git clean -qdf"])
def test_what_the_install_steps_changed_is_no_work(run, work):
    run.install = INSTALL
    assert run.agent(work, says="Already fixed.").ok
    assert run.result["outcome"] == "declined" and not run.publishes and not run.patch.exists()


@pytest.mark.parametrize(
    ("work", "changes"), [(EDIT, ["M app.txt"]), (f"{EDIT}; echo v3 >> deps.lock", ["M app.txt", "M deps.lock"])]
)
def test_what_setup_changed_stays_out_unless_the_agent_changed_the_same_file(run, work, changes):
    run.settings(setup=INSTALL)
    assert run.both(f"test -f vendor/lib; {work}").ok
    assert run.changes() == changes


def test_a_file_that_an_install_step_and_the_agent_both_changed_is_withheld(run):
    run.install = INSTALL
    assert run.both(f"{EDIT}; echo v3 >> deps.lock").ok and run.changes() == ["M app.txt"]
    assert run.work["withheld"] == [{"path": "deps.lock", "why": "install_step"}]


def test_a_file_of_the_same_size_that_was_installed_in_the_second_of_the_checkout_stays_out(run):
    checked_out = "git config core.trustctime false; touch -d 2020-01-01 deps.lock; git update-index --refresh"
    installed = "echo v2 > deps.lock; touch -d 2020-01-01 deps.lock .git/index"
    run.install = f"{checked_out}; {installed}"
    assert run.both(EDIT).ok
    assert run.changes() == ["M app.txt"]


@pytest.mark.parametrize(
    "work",
    [
        SIDE_BRANCH,
        f"{SIDE_BRANCH}; git checkout -q side -- app.txt",
        f"git worktree add -q /tmp/elsewhere; cd /tmp/elsewhere; {EDIT}",
        f"git worktree add -q .claude/worktrees/a; cd .claude/worktrees/a; {EDIT}; git commit -qam mine",
        f"git worktree add -q inner; cd inner; echo draft > app.txt; git commit -qam draft; {EDIT}",
        f"git worktree add -q inner; cd inner; {EDIT}; git commit -qam mine; cd ..; rm -rf inner",
        f"{EDIT}; git stash -q",
        f"echo draft > app.txt; git stash -q; {EDIT}",
    ],
)
def test_work_left_on_a_side_branch_in_a_worktree_or_in_the_stash_is_published(run, work):
    run.install = INSTALL
    assert run.both(work).ok
    assert run.changes() == ["M app.txt"]
    assert run.git("show agent-dispatch/12-ab12cd34:app.txt") == "two"


def test_different_work_in_two_places_fails_and_both_are_kept(run):
    assert not run.agent(f"{SIDE_BRANCH}; echo other > new.txt").ok
    assert "different work in the working tree and in the branch side" in run.result["summary"]
    assert "+two" in run.kept and "+other" in run.kept and not run.publishes


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="git-lfs is not on PATH")
def test_a_changed_lfs_file_fails_and_its_content_is_kept(run):
    (run.bin / "git-lfs").symlink_to(shutil.which("git-lfs"))
    run.shell("git lfs install --skip-repo --skip-smudge")
    run.push("git lfs track '*.psd'; echo first > logo.psd")
    assert run.agent(EDIT).ok
    assert not run.agent(f"{EDIT}; echo second > logo.psd").ok
    assert "logo.psd, a Git LFS file" in run.result["summary"] and not run.publishes
    assert (run.patch.parent / "lfs/logo.psd").read_text() == "second\n"


def test_a_file_git_cannot_add_fails_the_job_and_keeps_the_rest(run):
    assert not run.agent(f"{EDIT}; git init -q nested").ok
    assert "incomplete" in run.result["summary"]
    assert "+two" in run.patch.read_text()


def test_a_repository_that_the_agent_destroyed_still_leaves_the_cost(run):
    assert not run.agent("rm -rf .git").ok
    assert "could not be collected" in run.result["summary"] and run.result["cost_usd"] == 0.42


def test_scratch_files_stay_out_even_when_committed(run):
    write = f"mkdir .claude; echo {MODEL_KEY} > .claude/settings.local.json"
    assert run.both(f"{EDIT}; {write}; git add -f .; git commit -qm all").ok
    assert run.changes() == ["M app.txt"]


@pytest.mark.parametrize(
    ("leak", "path"),
    [
        (f"echo A={MODEL_KEY} > .env", ".env"),
        ("env > env.txt", "env.txt"),
        (rf"printf '\0{MODEL_KEY}' > a.bin", "a.bin"),
        (f"ln -s {MODEL_KEY} link", "link"),
        (f"touch {MODEL_KEY}", "[redacted]"),
    ],
)
def test_only_the_file_that_holds_something_like_the_key_is_withheld(run, leak, path):
    first = run.agent(f"{EDIT}; {leak}")
    assert run.work["withheld"] == [{"path": path, "why": "secret"}]
    assert run.publish().ok and run.changes() == ["M app.txt"] and path in run.body
    assert MODEL_KEY not in first.log + first.summary + run.kept + run.body
    assert len(list((run.patch.parent / "withheld").iterdir())) == 1


def test_a_key_on_a_side_branch_is_in_no_kept_patch(run):
    side = (
        f"git switch -qc side; echo {MODEL_KEY} > a; echo fine > b; git add a b; git commit -qm a; git switch -q main"
    )
    assert not run.agent(f"{side}; {EDIT}").ok
    assert "+two" in run.kept and "+fine" in run.kept and MODEL_KEY not in run.kept


def test_an_example_key_in_a_test_is_published(run):
    assert run.both(f"echo sk-{'a' * 40} > example.txt").ok and run.changes() == ["A example.txt"]


@pytest.mark.parametrize("committed", [False, True])
def test_an_install_steps_token_is_out_of_reach_and_its_file_is_withheld(run, committed):
    if committed:
        run.push("echo fund=false > .npmrc")
    run.install = "echo //packages.example/:_authToken=s3cr3t-of-no-known-shape >> .npmrc"
    assert run.both(f"{EDIT}; echo audit=false >> .npmrc; base64 .npmrc > copy.txt").ok
    assert run.changes() == ["M app.txt", "A copy.txt"] and ".npmrc" in run.body
    assert "s3cr3t" not in run.kept + run.git(f"show {BRANCH}:copy.txt | base64 -d")
    assert "audit=false" in (run.patch.parent / "withheld/.npmrc").read_text()


def test_a_file_that_git_ignores_is_kept_and_named_and_what_was_built_is_not(run):
    run.push("printf '*.log\\n*.pyc\\nbuild/\\n' > .gitignore")
    run.settings(setup="echo installed > setup.log")
    ignored = "mkdir tests build; echo sample > tests/sample.log; touch a.pyc build/out 'odd:\"name.log'"
    assert run.both(f"{EDIT}; {ignored}").ok and run.changes() == ["M app.txt"]
    assert [each["path"] for each in run.work["withheld"]] == ['odd:"name.log', "tests/sample.log"]
    assert "tests/sample.log" in run.body
    kept = run.patch.parent / "withheld"
    assert (kept / "tests/sample.log").read_text() == "sample\n" and (kept / "odd%3A%22name.log").exists()


def test_a_test_that_needs_an_ignored_file_fails_until_the_agent_adds_it(run):
    run.settings(test="! grep -q two app.txt || test -f sample.log")
    assert run.both(f"{EDIT}; echo sample > sample.log", Turn("git add --force sample.log")).ok
    assert "sample.log (ignored)" in run.heard[1]
    assert run.changes() == ["M app.txt", "A sample.log"] and run.result["proof"]["verdict"] == "passes"


def test_work_past_the_size_limit_is_named_and_the_rest_is_kept(run):
    run.prelude = "from agent_dispatch.runner import collect; collect.MAX_WORK_BYTES = 2**20"
    assert not run.agent(f"{EDIT}; head -c 2M /dev/zero > dump.bin").ok
    assert "dump.bin is left out" in run.result["summary"] and "+two" in run.kept and "b/dump.bin" not in run.kept


def with_a_submodule(run):
    run.shell("git init -q -b main ../lib; cd ../lib; echo v1 > lib.txt; git add .; git commit -qm first")
    run.push(f"git -c protocol.file.allow=always submodule --quiet add {run.root}/lib lib")


def test_the_agent_and_the_tests_have_the_submodules(run):
    with_a_submodule(run)
    run.settings(test="test -f lib/lib.txt")
    assert run.both("cp lib/lib.txt app.txt").ok
    assert run.changes() == ["M app.txt"] and run.result["proof"]["verdict"] == "passes"


@pytest.mark.parametrize(
    "inside", ["echo v2 > lib/lib.txt", "echo v2 > lib/new.txt", "cd lib; echo v2 > lib.txt; git commit -qam a"]
)
def test_an_edit_inside_a_submodule_is_kept_and_nothing_is_published_in_part(run, inside):
    with_a_submodule(run)
    assert not run.agent(f"{EDIT}; {inside}").ok and not run.publishes
    assert "edited the submodule lib" in run.result["summary"]
    assert "+two" in run.patch.read_text() and "+v2" in (run.patch.parent / "submodule-1.patch").read_text()


@pytest.mark.parametrize("fetchable", [True, False])
def test_a_conflict_round_is_published_after_the_base_moved_a_submodule(run, fetchable):
    with_a_submodule(run)
    run.in_review()
    run.shell("cd ../lib; echo v2 > lib.txt; git commit -qam second")
    run.push("git -C lib pull -q origin main; echo uno > app.txt")
    run.variables["MERGE_BASE"] = "main"
    if not fetchable:
        run.install = "rm -rf .git/modules/lib lib; git clone -q --depth 1 file://$PWD/../../../../lib lib"
    assert run.both("echo dos > app.txt").ok
    assert run.parents(BRANCH) == [run.head, run.tip("main")] and run.changes() == ["M app.txt"]
