"""The first job's result: what it makes of the agent's words, and of every way to fail."""

import signal
import time
from datetime import UTC, datetime, timedelta

import pytest

from agent_dispatch.workflows import AGENTS
from tests.runner.job.run import BRANCH, MODEL_KEY, USAGE, Turn
from tests.runner.origin import executable

EDIT = "echo two > app.txt"


@pytest.mark.parametrize(
    ("work", "says", "outcome", "summary"),
    [
        ("true", "QUESTION: Which file?", "question", "Which file?"),
        (EDIT, "\nQUESTION: Which file?\nA or B.", "question", "Which file?\nA or B."),
        (EDIT, "**DECLINED:** It is by design.", "declined", "It is by design."),
        ("true", "I looked.\n\nQuestion: name the file.", "question", "I looked.\n\nname the file."),
        ("true", "Did you mean README.md?", "question", "Did you mean README.md?"),
        ("true", "Already fixed.", "declined", "Already fixed."),
        ("true", "", "declined", "The agent changed nothing, and did not say why."),
        (EDIT, "Fixed.\nQUESTION: Also in docs?", "changed", "Fixed.\nQUESTION: Also in docs?"),
        (EDIT, "Fixed the 401 and the rate limit.", "changed", "Fixed the 401 and the rate limit."),
    ],
)
def test_the_final_message_and_the_changes_decide_the_outcome(run, work, says, outcome, summary):
    job = run.agent(work, says=says)
    assert job.ok, job.log
    assert run.result == {"outcome": outcome, "summary": summary, "cost_usd": 0.42, "tokens": 12_345}
    assert run.publishes == (outcome == "changed")
    assert summary.splitlines()[0] in job.summary


def test_a_models_error_is_shown_and_named_and_the_work_is_kept(run):
    assert not run.agent(EDIT, says="Payment required", is_error=True, api_error_status=402).ok
    assert (run.result["outcome"], run.result["summary"]) == ("failed", "Payment required")
    assert run.result["fault"] == "no_credit" and not run.publishes and "+two" in run.patch.read_text()


def test_after_a_subscriptions_limit_a_later_run_goes_on_from_the_kept_work(run):
    day = (datetime.now(UTC) + timedelta(days=3)).replace(hour=17, minute=0, second=0, microsecond=0)
    limit = f"You've hit your weekly limit · resets {day:%b} {day.day}, 5pm (UTC)"
    assert not run.agent(f"{EDIT}; rm old.txt; echo a > new.txt", says=limit, is_error=True, api_error_status=429).ok
    assert (run.result["fault"], datetime.fromisoformat(run.result["resets_at"])) == ("usage_limit", day)
    run.resumes = True
    run.push("echo later > other.txt")
    assert run.both("echo b >> new.txt").ok and "go on from them" in run.heard[0]
    assert run.changes() == ["M app.txt", "A new.txt", "D old.txt"] and run.git(f"show {BRANCH}:new.txt") == "a\nb"


def test_kept_work_that_no_longer_applies_is_given_as_a_file(run):
    run.agent(EDIT, says="You've hit your session limit", is_error=True)
    assert run.result["fault"] == "usage_limit" and "resets_at" not in run.result
    run.resumes = True
    run.push("echo uno > app.txt")
    assert run.both(r"""grep -h '^+two' $(grep -o '/[^ ]*earlier.patch' "$AGENT_DISPATCH_PROMPT") >> app.txt""").ok
    assert run.git(f"show {BRANCH}:app.txt") == "uno\n+two"


def test_an_edit_that_the_program_denied_is_told_to_the_reviewer(run):
    denial = {"tool_name": "Write", "tool_input": {"file_path": "secrets.yaml"}}
    assert run.both(EDIT, permission_denials=[denial]).ok and "denied it Write secrets.yaml" in run.body


def test_a_price_that_claude_guessed_is_left_out(run):
    run.agent(EDIT, modelUsage={"made-up": USAGE | {"costBasis": "unknown"}})
    assert run.result == {"outcome": "changed", "summary": "Changed a word.", "tokens": 12_345}


def test_the_largest_result_fits_the_dispatchers_limit(run):
    assert run.both(EDIT, says="\ud83d" + "\N{PILE OF POO}" * 9000).ok
    assert len(run.result["summary"]) == 8000
    assert (run.artifacts / "agent-result/result.json").stat().st_size < 256 * 1024
    assert "$0.42" in run.body


def test_the_key_is_blanked_in_the_agents_words(run):
    first = run.agent(EDIT, says=f"I used {MODEL_KEY} and\nsk-{'a' * 40}.")
    second = run.publish()
    assert run.result["summary"] == "I used [redacted] and\n[redacted]."
    assert MODEL_KEY not in run.kept + first.log + first.summary + second.log + run.body


def test_a_program_that_crashes_is_quoted_and_its_work_is_kept(run):
    assert not run.agent(f"{EDIT}; echo out of memory, $ANTHROPIC_API_KEY; exit 1").ok
    summary = "The agent's program stopped without a result.\n\nout of memory, [redacted]"
    assert run.result == {"outcome": "failed", "summary": summary}
    assert "+two" in run.patch.read_text()


def test_an_agent_that_hangs_is_stopped_and_its_work_is_kept(run):
    run.prelude = "from agent_dispatch.runner import session; session.AGENT_MINUTES = 0.05"
    assert not run.agent(f"{EDIT}; sleep 1000").ok
    assert run.result == {"outcome": "failed", "summary": "The agent ran out of time.", "fault": "limit"}
    assert "+two" in run.patch.read_text()


def test_an_agent_that_prints_without_end_is_stopped_and_its_work_is_kept(run):
    assert not run.agent(f"{EDIT}; yes").ok
    assert "printed more than 256 MiB" in run.result["summary"] and "+two" in run.patch.read_text()


@pytest.mark.parametrize("during", ["the agent's work", "the tests"])
def test_a_cancelled_run_keeps_the_work(run, during):
    wait = "touch $HOME/waiting; sleep 1000"
    run.settings(test=wait)
    process = run.start_agent(Turn(EDIT if during == "the tests" else f"{EDIT}; {wait}"))
    while process.poll() is None and not list(run.temp.glob("agent-*/*-home/waiting")):
        time.sleep(0.05)
    process.send_signal(signal.SIGINT)
    assert not run.finish(process).ok
    assert run.result["summary"] == "The run was cancelled." and "+two" in run.patch.read_text()


@pytest.mark.parametrize(
    ("status", "minutes", "summary", "fault"),
    [
        ("cancelled", 60, "The job reached its limit of 60 minutes.", "limit"),
        ("cancelled", 5, "The run was cancelled.", None),
        ("failure", 5, "An install step failed, so the agent did not start. The run's log says why.", None),
    ],
)
def test_a_job_that_ends_in_an_install_step_leaves_a_result(run, status, minutes, summary, fault):
    run.install = f"touch -d '{minutes} minutes ago' ../../_temp/agent-first-path"
    run.variables["JOB_STATUS"] = status
    assert not run.agent(EDIT).ok and not run.heard
    assert (run.result["outcome"], run.result["summary"], run.result.get("fault")) == ("failed", summary, fault)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("setup: echo no such package; exit 3", "where it exited with 3:\n\nno such package"),
        ("test: ok\nchecks: [a", "agent-dispatch.yml, line 2: it is not valid YAML"),
        ("tests: make test", 'line 1: unknown key "tests"; did you mean "test"?'),
        ("test: pytest \N{LEFT DOUBLE QUOTATION MARK}a b\N{RIGHT DOUBLE QUOTATION MARK}", "curly quote"),
    ],
)
def test_bad_settings_are_named_before_the_model_is_paid(run, text, message):
    (run.clone / ".github/agent-dispatch.yml").write_text(text)
    run.push("true")
    assert not run.agent(EDIT).ok and not run.heard and message in run.result["summary"]


def test_settings_as_windows_saves_them_and_with_the_dispatchers_keys_are_obeyed(run):
    text = "\ufeffmax_in_flight: 2\r\nsetup: |\r\n  touch a\r\n  touch b\r\ntest: test -f a -a -f b\r\n"
    (run.clone / ".github/agent-dispatch.yml").write_bytes(text.encode())
    run.push("true")
    assert run.agent(EDIT).ok and run.work["proof"]["verdict"] == "passes"


def test_a_program_that_cannot_be_installed_is_named(run):
    executable(run.bin / "npm", "#!/bin/sh\necho offline; exit 1\n")
    assert not run.agent(EDIT).ok
    assert run.result == {"outcome": "failed", "summary": "npm could not install Claude Code.\n\noffline"}


@pytest.mark.parametrize("agent", AGENTS)
def test_a_missing_secret_is_a_bad_key(run, agent):
    run.agents_variables |= {"AGENT": agent, "ANTHROPIC_API_KEY": " "}
    assert not run.agent(EDIT).ok and not run.heard
    assert (run.result["outcome"], run.result["fault"]) == ("failed", "bad_key")
    assert run.result["summary"].startswith(f"Add the secret {AGENTS[agent].secrets[0]}")


def test_claude_takes_a_subscription_token_and_a_model_name_with_brackets(run):
    run.agents_variables |= {"ANTHROPIC_API_KEY": "", "CLAUDE_CODE_OAUTH_TOKEN": f"{MODEL_KEY}\r\n"}
    run.variables["AGENT_MODEL"] = "sonnet[1m]"
    assert run.agent("[[ $CLAUDE_CODE_OAUTH_TOKEN && -z $ANTHROPIC_API_KEY && $ARGUMENTS == *'sonnet[1m]'* ]]").ok


def test_opencode_needs_a_model(run):
    run.agents_variables |= {"AGENT": "opencode", "MODEL_API_KEY": MODEL_KEY}
    assert not run.agent(EDIT).ok and run.result["summary"].startswith("OpenCode needs a model")


def test_a_patch_that_cannot_be_fetched_still_leaves_the_cost(run):
    run.agent(EDIT)
    run.variables["JOB_STATUS"] = "failure"
    assert not run.publish().ok and (run.result["fault"], run.result["cost_usd"]) == ("not_published", 0.42)


def test_the_agents_words_are_no_workflow_commands(run):
    lines = run.agent("true", says="::add-mask::x").log.splitlines()
    at = lines.index("::add-mask::x")
    assert lines[at - 1] == f"::stop-commands{lines[at + 1][:-2]}"


def test_both_jobs_refuse_a_bad_input_first(run):
    run.variables["BRANCH"] = "main"
    assert not run.agent(EDIT).ok and not run.heard and "branch must look like" in run.result["summary"]
    assert not run.publish().ok and "branch must look like" in run.result["summary"]
