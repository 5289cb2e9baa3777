"""What `run` adds to an agent's work, what a second start fetches, and what eight sessions cost `serve`."""

import os
import statistics
import subprocess
import time
from functools import partial

import psutil

from tests.benchmarks.figures import Figure
from tests.local import machine
from tests.local.desk import FIX, TEST, Desk, on_a_new_machine, project
from tests.support.emulator import free_port
from tests.support.processes import eventually

_RATIO, _MEMORY_RATIO = 1.3, 1.2
#: A fetch of one commit, against a clone.
_LARGEST_SHARE = 0.05
#: Clones, runs the agent, runs the tests as often as `run` did, and pushes.
_BARE = """
git clone -q "$1" . && git switch -qc "$2"
echo "Say two." | CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 claude --print --allowedTools Bash
for _ in $(seq "$3"); do bash -c "$4"; done
git add --all && git -c user.name=bot -c user.email=bot@example.com commit -qm "Say two"
git push -q origin HEAD
"""


def figures(suite_seconds=10, pairs=3, files=50_000, sessions=8):
    if why := machine.missing():
        yield Figure("the local lane", f"not measured: {why}", "all three figures", met=False)
        return
    ours, bare, runs = on_a_new_machine("claude", overhead, suite_seconds, pairs)
    measured = f"{ours / bare:.2f} times ({ours:.1f} s against {bare:.1f} s, with {runs} runs of the suite)"
    name = "`run` to the pull request, against a bare script"
    yield Figure(name, measured, f"at most {_RATIO} times", ours <= _RATIO * bare)

    (first, first_seconds), (second, second_seconds) = on_a_new_machine("claude", two_starts, files)
    measured = f"{second:,} bytes fetched, in {second_seconds:.0f} s, against {first:,} in {first_seconds:.0f} s"
    yield Figure(f"a second start with {files:,} files", measured, "no second clone", second < _LARGEST_SHARE * first)

    at_once, published, idle, routing, peak = on_a_new_machine("claude", side_by_side, sessions)
    measured = f"{at_once} ran at once, and {published} were published"
    yield Figure(f"{sessions} sessions", measured, "all", at_once == published == sessions)
    measured = f"{peak / idle:.2f} times ({peak / 2**20:.0f} MiB against {idle / 2**20:.0f} MiB)"
    name = "the peak memory of `serve` meanwhile, against idle"
    yield Figure(name, measured, f"at most {_MEMORY_RATIO} times", peak <= _MEMORY_RATIO * idle)
    measured = f"{peak / routing:.2f} times ({routing / 2**20:.0f} MiB)"
    yield Figure("the same, against idle once the router has built its index for a first issue", measured)


def overhead(folder, suite_seconds, pairs):
    """Each pair has a new store and no policy, so `run` clones too."""
    test, timed = f"sleep {suite_seconds}; {TEST}", []
    for pair in range(pairs):
        with Desk(folder / f"pair-{pair}", os.environ, project(test)) as desk:
            ours = _seconds_to_pull_request(desk)
            proof = desk.sessions[0].work().proof
            assert proof.verdict == "proved"
            runs = sum(run.key == "test" for run in proof.runs)
            timed.append((ours, _seconds_of_bare_script(desk, runs, test)))
    return *map(statistics.median, zip(*timed, strict=True)), runs


def _seconds_to_pull_request(desk):
    issue, opened = desk.issue(), []
    desk.sandbox.after("github", "POST", "/pulls$", lambda: opened.append(time.monotonic()))
    began = time.monotonic()
    desk.run("run", issue.number, "--agent", "claude", "--yes")
    return opened[0] - began


def _seconds_of_bare_script(desk, runs, test):
    url = desk.repo.clone_url.replace("://", f"://x-access-token:{desk.env['GITHUB_TOKEN']}@")
    (folder := desk.folder / "bare").mkdir()
    began = time.monotonic()
    subprocess.run(["bash", "-ec", _BARE, "bare", url, "bare", str(runs), test], cwd=folder, env=desk.env, check=True)
    took = time.monotonic() - began
    assert len(desk.git.bare.changes("main", "bare")) == 2
    return took


def _scripted(script, **keys):
    return [{"name": "local", "provider": "local", "command": ["sh", "-c", script], **keys}]


def two_starts(folder, files):
    """What the remote sent for each, by its own count. The default branch moves in between."""
    many = {f"src/{number // 100}/{number}.txt": f"text {number % 97}\n" for number in range(files)}
    starts = []
    with Desk(folder / "desk", os.environ, project() | many, lanes=_scripted(FIX)) as desk:
        for _ in range(2):
            desk.git.downloads.clear()
            began = time.monotonic()
            desk.run("run", desk.issue().number, "--yes")
            starts.append((sum(desk.git.downloads), time.monotonic() - began))
            desk.git.commit({"notes.txt": "More.\n"})
    return starts


def side_by_side(folder, sessions):
    """Idle is after the first sweep of an empty repository. Each agent takes long enough for the last to have begun."""
    limits = {"max_in_flight": sessions, "max_dispatch_per_sweep": sessions}
    lanes = _scripted(f"sleep {3 * sessions}; {FIX}", max_concurrent_tasks=sessions)
    with Desk(folder / "desk", os.environ, lanes=lanes, **limits) as desk:
        webhooks, port = desk.sandbox.github.webhooks, free_port()
        desk.env["GITHUB_WEBHOOK_SECRET"] = webhooks.secret
        serve = psutil.Process(desk.start("serve", "--port", port, stdout=subprocess.DEVNULL).pid)
        deliver = partial(webhooks.drain, f"http://127.0.0.1:{port}/webhook")
        eventually(lambda: "agent:completed" in desk.repo.labels)
        idle = serve.memory_info().rss
        unstarted = desk.issue(labels=["agent-ready", "do-not-automate"])
        eventually(lambda: unstarted.comments, deliver)
        routing = serve.memory_info().rss
        issues, samples = [desk.issue(labels=["agent-ready"]) for _ in range(sessions)], []

        def meanwhile():
            deliver()
            samples.append((len(desk.working), serve.memory_info().rss))

        def is_settled(issue):
            return "agent:needs-attention" in issue.labels or any("In review" in each.body for each in issue.comments)

        eventually(lambda: all(map(is_settled, issues)), meanwhile, seconds=500)
        at_once, peak = map(max, zip(*samples, strict=True))
        return at_once, sum(bool(issue.closed_by) for issue in issues), idle, routing, peak
