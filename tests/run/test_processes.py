"""The command as a process: Ctrl-C, a second one, kills, and the user's own agent with no policy."""

import os
import signal
from functools import partial

import pytest

from tests.local import kills, machine
from tests.local.desk import FIX, Desk, lane_of, on_a_new_machine
from tests.support.processes import bare_shell, eventually

needs_the_programs = pytest.mark.skipif(bool(machine.missing()), reason="the pinned programs cannot run here")


def test_ctrl_c_leaves_the_work_running_and_the_same_command_returns_to_it(tmp_path):
    starts, go = tmp_path / "starts", tmp_path / "go"
    agent = f"echo >> {starts}; until [ -e {go} ]; do sleep 0.05; done; {FIX}"
    lane = {"name": "local", "provider": "local", "command": ["sh", "-c", agent], "sandbox": False}
    with Desk(tmp_path, bare_shell(tmp_path), lanes=[lane]) as desk:
        issue = desk.issue()
        # A suite that was started in the background ignores SIGINT, and so would its children.
        heeds_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
        first = desk.start("run", issue.number, "--yes", start_new_session=True, preexec_fn=heeds_ctrl_c)
        eventually(starts.exists)
        assert "Another `agent-dispatch run` on this machine has" in desk.start("run", 1, "--yes").communicate()[0]

        os.killpg(first.pid, signal.SIGINT)
        assert "The work goes on" in first.communicate(timeout=120)[0] and first.returncode == 130
        go.touch()
        eventually(lambda: not desk.working)
        assert desk.git.pushes == []
        assert "ready for review" in desk.run("run", issue.number, "--yes")
        assert (starts.read_text(), len(issue.closed_by)) == ("\n", 1)


def with_no_policy_and_no_settings(folder):
    files = {"app.txt": "one\n", "tests/test_one.sh": "true\n", "Makefile": "test:\n\tsh tests/test_one.sh\n"}
    with Desk(folder / "desk", os.environ, files) as desk:
        return desk.run("run", desk.issue().number, "--yes")


@needs_the_programs
def test_it_finds_the_agent_and_the_test_command():
    printed = on_a_new_machine("claude", with_no_policy_and_no_settings)
    assert "Agent: Claude Code, with your API key, in the sandbox" in printed
    assert printed.index("Test: make test") < printed.index("Claude Code is working") and "ready for review" in printed


def with_the_lanes_model(folder):
    with Desk(folder / "desk", os.environ, lanes=[lane_of("opencode")]) as desk:
        return desk.start("run", desk.issue().number).communicate()[0]


@needs_the_programs
def test_an_agent_that_needs_a_model_gets_that_of_its_lane():
    printed = on_a_new_machine("opencode", with_the_lanes_model)
    assert "Agent: OpenCode" in printed and "There is no terminal" in printed


@needs_the_programs
def test_a_sample_of_kills():
    ((_, tally, faults),) = kills.batches(6)
    assert not faults, "\n".join(faults)
    assert sum(count for what, count in tally.items() if what.startswith("kills")) == 6
