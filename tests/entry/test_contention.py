"""Real processes on each store: many sweeps over one queue, and workers killed at each step of a start."""

import os
import signal
from datetime import timedelta

import pytest

from tests.support import child
from tests.support.jules import ATTN, DISP
from tests.support.processes import Live
from tests.support.world import JULES_LANE, READY, SIMPLE

ROOMY = {"max_in_flight": 99, "automatic_tiers": [], "routing_labels": False, "label_definitions": {}}


def approved(live):
    return live.repo.open_issue(*SIMPLE, labels=[READY], age=timedelta(minutes=1))


def started(live):
    return sorted(session.issue_number for session in live.sandbox.sessions)


def test_64_sweeps_at_once_start_each_issue_once_and_keep_to_the_lanes_limit(tmp_path, store_url):
    with Live(tmp_path, store_url, **ROOMY, lanes=[JULES_LANE | {"max_concurrent_tasks": 10}]) as live:
        issues = [approved(live) for _ in range(12)]
        barrier = child.processes.Barrier(64)
        sweeps = [child.start(live, "sweep", barrier=barrier) for _ in range(64)]
        assert [child.finish(sweep) for sweep in sweeps] == [0] * 64, live.log("children")
        assert started(live) == list(range(1, 11))
        for session in live.sandbox.sessions:
            session.deliver()
        assert child.finish(child.start(live, "sweep")) == 0
        assert started(live) == list(range(1, 13))
        assert all(DISP in issue.labels and len(issue.comments) == 1 for issue in issues)


#: Each commit of a start lies between two of these calls, so these are all the states that a kill can leave.
STEPS = [
    ("after", "jules", "GET", "/sessions$"),
    ("before", "github", "POST", "/issues/[0-9]+/labels$"),
    ("after", "github", "POST", "/issues/[0-9]+/labels$"),
    ("before", "jules", "POST", "/sessions$"),
    ("after", "jules", "POST", "/sessions$"),
    ("before", "github", "POST", "/comments$"),
    ("after", "github", "POST", "/comments$"),
]


@pytest.mark.parametrize("step", STEPS, ids=lambda step: f"{step[0]}-{step[2]}-{step[3].rpartition('/')[2][:-1]}")
def test_a_worker_killed_at_a_step_of_a_start_causes_no_second_session(tmp_path, store_url, step):
    when, *call = step
    with Live(tmp_path, store_url, **ROOMY) as live:
        issue, victims = approved(live), []
        getattr(live.sandbox, when)(*call, lambda: os.kill(victims[0].pid, signal.SIGKILL))
        if when == "before":
            live.sandbox.fail(*call, drop=True)  # The request dies with its sender.
        victims.append(child.start(live, "sweep"))
        assert child.finish(victims[0]) == -signal.SIGKILL

        def recover(minutes):
            live.sandbox.clock.minutes += minutes
            codes = [child.finish(child.start(live, command)) for command in ("reconcile", "sweep")]
            assert codes == [0, 0], live.log("children")

        recover(minutes=6)
        if step == ("before", "jules", "POST", "/sessions$"):
            # Nobody can know that this create was never sent, so only a maintainer may ask for another.
            recover(minutes=60)
            assert ATTN in issue.labels and not started(live)
            issue.unlabel(ATTN)
            recover(minutes=1)
            assert "this issue needs you" in issue.comments.pop().body
        assert started(live) == [1] and DISP in issue.labels and len(issue.comments) == 1
