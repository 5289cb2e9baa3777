"""Proof before each push, and what goes back to the agent."""

import pytest

from tests.runner.job.run import BRANCH, MODEL_KEY, Turn

TEST = "mkdir -p tests; echo 'grep -x two app.txt || { echo expected two; exit 1; }' > tests/test_two.sh"
WRONG, RIGHT = "echo zwei > app.txt", "echo two > app.txt"
ACCOUNT = "TITLE: fix(app): say two\nCOMMIT MESSAGE:\nfix(app): say two\n\nOne was wrong.\nDESCRIPTION:\nIt says two."


@pytest.fixture
def run(run):
    run.push("mkdir tests; echo 'test -s app.txt' > tests/test_app.sh")
    run.settings(test='for each in tests/*.sh; do sh "$each"; done')
    return run


def test_a_fix_with_a_test_is_proved_on_the_commit_that_is_pushed(run):
    assert run.both(f"{TEST}; {RIGHT}", says=ACCOUNT).ok
    proof, [pull] = run.result["proof"], run.pulls
    assert (proof["verdict"], proof["weakened"], proof["commit"]) == ("proved", [], run.tip())
    assert (pull["title"], pull["draft"], run.result["summary"]) == ("fix(app): say two", False, "It says two.")
    assert len(run.heard) == 1 and "tests/*.sh" in run.heard[0] and "TITLE:" in run.heard[0]


def test_a_failure_goes_back_to_the_same_session_with_what_is_left_of_the_budget(run):
    run.variables["MAX_TASK_SPEND"] = "1"
    repair = f"[[ $ARGUMENTS == *'--max-budget-usd 0.58'*'--resume one-session'* ]]; {RIGHT}"
    assert run.both(f"{TEST}; {WRONG}", Turn(repair, "Mended.", {"total_cost_usd": 0.6}), says=ACCOUNT).ok
    assert "expected two" in run.heard[1] and run.result["proof"]["verdict"] == "proved"
    assert run.pulls[0]["title"] == "fix(app): say two" and run.result["cost_usd"] == 0.6


def test_after_two_repairs_it_opens_as_a_draft_which_a_round_that_passes_lifts(run):
    assert run.both(f"{TEST}; {WRONG}", Turn("echo more >> app.txt")).ok
    assert len(run.heard) == 3 and run.result["proof"]["verdict"] == "fails" and run.pulls[0]["draft"]
    run.variables["HEAD_SHA"] = run.tip()
    assert run.both(RIGHT).ok
    # The whole pull request is judged, and its test is from the first commit.
    assert run.result["proof"]["verdict"] == "proved" and not run.pulls[0]["draft"]


@pytest.mark.parametrize(
    "repair",
    [
        Turn("true", "The test is wrong."),
        Turn("echo half > app.txt", "DECLINED: The test is wrong."),
        Turn("echo half > app.txt; exit 1"),
        Turn("echo half > app.txt", "Overloaded", {"is_error": True, "api_error_status": 529}),
    ],
)
def test_a_repair_that_comes_to_nothing_leaves_the_work_that_was_tested(run, repair):
    assert run.both(f"{TEST}; {WRONG}", repair).ok
    assert len(run.heard) == 2 and run.pulls[0]["draft"] and "asked to mend the failure" in run.body
    assert run.git(f"show {BRANCH}:app.txt") == "zwei" and run.result["proof"]["commit"] == run.tip()


def test_a_spent_budget_allows_no_repair(run):
    run.variables["MAX_TASK_SPEND"] = "0.4"
    assert run.both(f"{TEST}; {WRONG}").ok
    assert len(run.heard) == 1 and run.pulls[0]["draft"] and "no money left" in run.body


def test_a_subscriptions_limit_during_a_repair_is_a_wait(run):
    limit = Turn("echo half > app.txt", "You've hit your session limit · resets 3pm (UTC)", {"is_error": True})
    assert not run.agent(f"{TEST}; {WRONG}", limit).ok
    assert run.result["fault"] == "usage_limit" and "+half" in run.patch.read_text()


def test_the_settings_are_the_default_branchs_whatever_the_agent_writes(run):
    assert run.both(f"{TEST}; {WRONG}; echo 'test: \"true\"' > .github/agent-dispatch.yml").ok
    assert run.result["proof"]["verdict"] == "fails"
    run.variables["HEAD_SHA"] = run.tip()
    assert run.both("echo drei > app.txt").ok and run.result["proof"]["verdict"] == "fails"


def test_nothing_passes_thanks_to_what_the_agent_left_outside_the_patch(run):
    needs = "echo 'test -e ~/helper -o -e /tmp/helper -o -e .git/helper' > tests/test_helper.sh"
    assert run.both(f"{needs}; touch ~/helper /tmp/helper .git/helper; {RIGHT}").ok
    assert run.result["proof"]["verdict"] == "fails"


def test_the_tests_run_where_the_install_steps_did(run):
    """As an editable install needs, which names the project's folder."""
    run.install = "ln -s $PWD/app.txt installed"
    assert run.both(f"echo 'grep -x two installed' > tests/test_two.sh; {RIGHT}").ok
    assert run.result["proof"]["verdict"] == "proved"


def test_without_a_test_command_it_is_published_and_the_verdict_is_unknown(run):
    run.settings()
    assert run.both(RIGHT).ok and run.result["proof"]["verdict"] == "unknown" and not run.pulls[0]["draft"]


def until_it_is(name):
    """A process that has just been forked still has its parent's name."""
    return f"until grep -qx {name} /proc/$!/comm; do :; done"


def test_processes_that_are_left_running_are_stopped_and_named(run):
    setup, test = f"setsid tail -f /dev/null & {until_it_is('tail')}", f"(env -i sleep 1000 & {until_it_is('sleep')})"
    run.settings(setup=setup, test=test)
    assert run.both(f"{RIGHT}; nohup cat /dev/zero > /dev/null 2>&1 & {until_it_is('cat')}").ok
    assert all(name in run.body for name in ("left tail running", "left cat running", "sleep"))
    assert MODEL_KEY not in run.body
