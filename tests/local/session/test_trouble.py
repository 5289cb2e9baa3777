"""Whatever ends a session, the agent's work is kept."""

import shlex

import pytest

from tests.local.session.sessions import FIX, SESSION
from tests.runner.origin import executable

FIXED = ["app.txt", "tests/test_two.sh"]
HANG = f"{FIX}; touch $HOME/hangs; sleep 1000"
#: The commands' clock jumps past the agent's time once the agent hangs, however long it took to get there.
TIME_FLIES = """
import os, time, types
from agent_dispatch.runner import process, session

def monotonic():
    hangs = os.path.exists("disk/scratch/agents-home/hangs")
    return time.monotonic() + (session.AGENT_MINUTES * 60 if hangs else 0)

process.time = types.SimpleNamespace(sleep=time.sleep, monotonic=monotonic)
"""
#: Starts the session, and sends it a signal once the agent hangs.
SIGNAL = SESSION + " & until test -e disk/scratch/agents-home/hangs; do kill -0 $!; sleep 0.05; done; kill -{} $!; wait"
#: The namespace has no processes but the test's. It fails if one of the session's is still there after a minute.
AWAIT_NONE_LEFT = """
    any_left() { grep -qszxE '(/\\S*/)?(node|socat|bwrap|sleep)' /proc/[0-9]*/cmdline; }
    for _ in $(seq 600); do any_left || break; sleep 0.1; done
    any_left && exit 1
"""


def on_a_small_disk(megabytes):
    script = (
        f"mount -t tmpfs -o size={megabytes}m small disk; {SESSION}; cp -r disk after; umount disk; cp -r after/. disk"
    )
    return f"unshare --map-root-user --mount bash -ec {shlex.quote(script)}"


def test_an_agent_that_hangs_is_stopped(sessions):
    sessions.prelude = TIME_FLIES
    result = sessions.command(f"{FIX}; touch $HOME/hangs; while sleep 0.1; do echo Thinking.; done")
    assert result == {"outcome": "failed", "summary": "The agent ran out of time.", "fault": "limit"}
    assert sessions.changed == FIXED


def test_a_cancel_keeps_the_work(sessions):
    result = sessions.command(HANG, shell=SIGNAL.format("TERM"))
    assert result == {"outcome": "failed", "summary": "The run was cancelled."}
    assert sessions.changed == FIXED and not sessions.scratch.exists()


@pytest.mark.parametrize("sandbox", [True, False])
def test_a_kill_leaves_no_process_and_a_later_session_goes_on_from_the_salvaged_work(sessions, sandbox):
    sessions.command(HANG, sandbox=sandbox, shell=f"{SIGNAL.format('KILL')}; {AWAIT_NONE_LEFT} {SESSION} salvage")
    assert sessions.log.endswith("True\n") and sessions.changed == FIXED and not sessions.scratch.exists()
    sessions.keeps.rename(sessions.root / "earlier")
    sessions.command("grep -q 'go on from them' && echo Done.", sandbox=False)
    assert sessions.work["proof"]["verdict"] == "proved"


def test_a_disk_that_the_agent_fills(sessions):
    result = sessions.command(f"{FIX}; cat /dev/zero > ~/big; echo Done.", shell=on_a_small_disk(20))
    assert result["outcome"] == "failed" and result["summary"] == (
        f"The disk of {sessions.root}/disk is full. Make room, and try again.\n\n"
        f"The agent's work is kept in {sessions.keeps}/agent.patch."
    )
    assert sessions.changed == FIXED


def test_work_too_large_for_the_disk_is_kept_as_files_without_its_git_folder(sessions):
    result = sessions.command(f"{FIX}; cat /dev/urandom > big; echo Done.", shell=on_a_small_disk(20))
    assert "is full" in result["summary"] and result["summary"].endswith(f"kept in {sessions.keeps}/files.")
    assert (sessions.keeps / "files/app.txt").read_text() == "two\n" and not (sessions.keeps / "files/.git").exists()


def test_a_disk_with_no_room_starts_no_agent(sessions):
    result = sessions.command("echo Started.", shell=on_a_small_disk(2))
    assert result["summary"] == f"The disk of {sessions.root}/disk is full. Make room, and try again."
    assert "is working" not in sessions.log


def test_a_host_that_srt_cannot_read_starts_no_agent(sessions):
    result = sessions.command("echo Started.", allowed_hosts=["https://example.com/"])
    assert result["outcome"] == "failed" and "The sandbox cannot start: Invalid domain" in result["summary"]
    assert "is working" not in sessions.log


def test_a_machine_too_busy_for_srts_own_time_limits(sessions):
    slow_at_first = f'mkdir {sessions.root}/asked-$1 2>/dev/null && exec sleep 60; command -v "$1"'
    executable(sessions.machine.bin / "which", f"#!/bin/sh\n{slow_at_first}\n")
    assert sessions.command("echo Started.")["summary"] == "Started." and (sessions.root / "asked-bash").exists()
