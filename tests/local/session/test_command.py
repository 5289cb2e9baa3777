"""Any program as the agent."""

import pytest

from tests.local.session.sessions import FIX


@pytest.mark.parametrize("sandbox", [True, False])
def test_a_command_gets_the_task_and_its_work_is_proved(sessions, sandbox):
    result = sessions.command(f"grep -q 'Say two.' && {FIX}; echo It says two.; echo noise >&2", sandbox=sandbox)
    assert result == {"outcome": "changed", "summary": "It says two."}
    assert sessions.work["proof"]["verdict"] == "proved" and sessions.changed == ["app.txt", "tests/test_two.sh"]
    off = ["The sandbox was turned off, so the agent could reach all that the user can."]
    assert sessions.work["notes"] == ([] if sandbox else off)
    assert not sessions.scratch.exists()


def test_a_command_that_fails_is_reported_and_its_work_kept(sessions):
    result = sessions.command(f"{FIX}; echo No credit >&2; exit 3", sandbox=False)
    assert result["outcome"] == "failed" and result["summary"].startswith("bash exited with 3.\n\nNo credit")
    assert sessions.changed == ["app.txt", "tests/test_two.sh"]


def test_a_failure_goes_back_with_the_task_after_setup_has_installed_the_new_dependency(sessions):
    sessions.settings["setup"] = "cp deps.lock installed.log"
    first = "echo v2 > deps.lock; echo 'grep two app.txt' > tests/test_two.sh"
    second = "[[ $task == 'Say two.'* ]] && echo two $(cat installed.log) > app.txt"
    sessions.command(f"task=$(cat); if [[ $task == *'change fails'* ]]; then {second}; else {first}; fi", sandbox=False)
    assert "+two v2\n" in sessions.patch and sessions.work["repairs"] == 1
    assert sessions.work["proof"]["verdict"] == "proved"


def test_a_script_in_the_home_folder_runs_and_its_neighbours_stay_hidden(sessions):
    sessions.machine.write("tools/agent.sh", "ls /var/tmp/tools")
    sessions.machine.write("tools/notes.txt", "private")
    assert sessions.run(command=["sh", "/var/tmp/tools/agent.sh"])["summary"] == "agent.sh"


def test_the_commands_are_shown_and_the_repositorys_own_win(sessions):
    sessions.settings = {"setup": "true", "test": "make test"}
    sessions.command("echo No.", sandbox=False)
    assert "worked out from the project" in sessions.log and "Setup: true\nTest: make test\n" in sessions.log
    sessions.push("echo 'test: make check' > .github/agent-dispatch.yml")
    sessions.command("echo No.", sandbox=False)
    assert sessions.log.startswith("Test: make check\n")
