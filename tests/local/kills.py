"""Kills `run`, `serve` and sessions with -9 at random moments, and checks what the model, GitHub and the system saw.

The agents are the four pinned programs, in the sandbox, against the scripted model. Each issue is either given to `run`
or labelled for `serve`, which runs throughout on the same store. A kill comes a random time after a random call to
GitHub or entry in the session's log, so that every stage is hit however slow the machine is. A command that was killed
is started again. The clock is set forward, so that nobody waits for a poll, a lease or a reservation.
"""

import argparse
import json
import os
import random
import signal
import sys
import time
from collections import Counter
from contextlib import suppress
from datetime import timedelta

import httpx
import psutil

from agent_dispatch.base.clock import SystemClock
from agent_dispatch.cli.app import main as command
from agent_dispatch.cli.options import CliContext
from agent_dispatch.lanes.local.starting import MODULE
from tests.local import machine
from tests.local.desk import Desk, lane_of, on_a_new_machine
from tests.support.child import processes

#: On one machine with one program.
_KILLS_A_BATCH = 25
#: The chance that each is followed by the kill of a command. That makes several in one issue's life.
_AFTER_A_READ, _AFTER_A_WRITE, _AFTER_AN_ENTRY = 0.01, 0.2, 0.15
#: A whole session writes about ten, so some are spared. Most kills fall in the middle, where there is work to lose.
_MOST_ENTRIES = 11
_IDLE_SECONDS, _LONGEST_LIFE_SECONDS, _LINGER_SECONDS = 2, 900, 60
#: Past a poll; past a lease and a reservation; and a third of the search for a session that was never made.
_POLL_SECONDS, _RESERVATION_SECONDS, _SEARCH_SECONDS = 61, 301, 1200
_POLICY = {"repositories": {"acme/app": {}}, "max_in_flight": 100, "max_consecutive_failures": 100}
_POLICY |= {"automatic_tiers": [], "review_reminder_hours": None}


class SharedClock(SystemClock):
    """The real clock, set forward for all processes at once."""

    def __init__(self):
        self.ahead = processes.RawValue("d")

    def now(self):
        return super().now() + timedelta(seconds=self.ahead.value)

    def monotonic(self):
        return super().monotonic() + self.ahead.value


def _as_a_process(arguments, env, clock, log):
    os.environ.update(env)
    with log.open("a", buffering=1) as sys.stdout:
        sys.stderr = sys.stdout
        command(arguments, CliContext(env, httpx.Client(trust_env=False), clock))


class Batch:
    def __init__(self, desk, requests, rng, kills):
        self.desk, self.requests, self.rng, self.kills_left = desk, requests, rng, kills
        self.tally, self.faults, self.commands = Counter(), [], {}
        self.calls_seen, self.quiet_since = 0, time.monotonic()
        self.calls_judged = self.entries_judged = 0
        self.start("serve", "--port", "0")
        #: This process, its parents, and the helpers of `multiprocessing`.
        self.bystanders = set(psutil.pids())

    def start(self, name, *arguments):
        desk = self.desk
        given = ([name, *arguments], desk.env, desk.sandbox.clock, desk.folder / "commands.log")
        self.commands[name] = processes.Process(target=_as_a_process, args=given)
        self.commands[name].start()
        desk.callback(self.commands[name].kill)

    def entries(self, issue):
        """How many the log of its session has."""
        return sum(len(each.entries()) for each in self.desk.sessions[:1] if each.order().issue == issue.number)

    def live_through(self, issue, driver):
        """Until the issue has a pull request or needs a person, and nothing works on it. Returns what was killed."""
        rng, killed, began = self.rng, [], time.monotonic()
        at_entry, self.entries_judged = round(rng.triangular(0, _MOST_ENTRIES)), 0
        while not self.is_settled(issue):
            if time.monotonic() - began > _LONGEST_LIFE_SECONDS:
                self.faults.append(f"#{issue.number} was never settled")
                break
            self.restart(issue, driver)
            time.sleep(0.02)
            if self.kills_left and self.desk.working and self.entries(issue) >= at_entry:
                time.sleep(rng.choice([0.1, 1, 3]) * rng.random())
                killed += self.kill_session()
                at_entry += rng.randint(0, 3)  # The process that finishes its work may be next.
            elif self.kills_left and self.is_time_for_a_command(issue):
                time.sleep(rng.choice([0, 0.02, 0.3]) * rng.random())
                killed += self.kill_command(rng.choice([driver, driver, driver, "serve"]))
            elif driver == "serve":
                self.skip_waiting(issue)
        return killed

    def is_time_for_a_command(self, issue):
        calls, entries = self.desk.sandbox.calls[self.calls_judged :], self.entries(issue)
        chances = [_AFTER_A_WRITE if call.writes else _AFTER_A_READ for call in calls]
        chances += [_AFTER_AN_ENTRY] * (entries - self.entries_judged)
        self.calls_judged, self.entries_judged = self.calls_judged + len(calls), entries
        return any(self.rng.random() < chance for chance in chances)

    def skip_waiting(self, issue):
        calls = len(self.desk.sandbox.calls)
        if calls != self.calls_seen or self.desk.working:
            self.calls_seen, self.quiet_since = calls, time.monotonic()
        elif time.monotonic() - self.quiet_since > _IDLE_SECONDS:
            is_sought = any("Starting" in each.body for each in issue.comments) and not self.entries(issue)
            self.desk.sandbox.clock.ahead.value += _SEARCH_SECONDS if is_sought else _POLL_SECONDS
            self.quiet_since = time.monotonic()

    def restart(self, issue, driver):
        if not self.commands["serve"].is_alive():
            self.start("serve", "--port", "0")
        if driver == "run" and not ("run" in self.commands and self.commands["run"].is_alive()):
            self.start("run", f"acme/app#{issue.number}", "--yes")

    def is_settled(self, issue):
        is_shown = "agent:needs-attention" in issue.labels or any("In review" in each.body for each in issue.comments)
        return is_shown and not self.desk.working

    def kill_session(self):
        """Its keeper, its worker, or both."""
        both = [each for each in psutil.process_iter(["cmdline"]) if MODULE in (each.info["cmdline"] or ())]
        hit = [each for each in self.rng.choice([both[:1], both[-1:], both]) if _killed(each.pid)]
        self.kills_left -= bool(hit)
        return ["session"] if hit else []

    def kill_command(self, name):
        process = self.commands[name]
        process.kill()
        process.join()
        if process.exitcode != -signal.SIGKILL:
            return []
        if name == "serve":
            self.desk.sandbox.clock.ahead.value += _RESERVATION_SECONDS
        self.kills_left -= 1
        return [name]

    def left_behind(self):
        ours = self.bystanders | {each.pid for each in self.commands.values()}
        deadline = time.monotonic() + _LINGER_SECONDS
        while True:
            every = psutil.process_iter(["status", "cmdline"])
            left = [x for x in every if x.pid not in ours and x.info["status"] != psutil.STATUS_ZOMBIE]
            if not left or time.monotonic() > deadline:
                self.bystanders |= {each.pid for each in left}
                return [" ".join(each.info["cmdline"] or ())[:200] for each in left]
            time.sleep(0.1)

    def judge(self, issue, killed):
        """The model's first request for an issue begins an agent, and its second shows that the edit was made."""
        asked = [line for line in self.requests.read_text().splitlines() if f"acme/app#{issue.number} " in line]
        turns = [line for line in asked if _is_a_turn(json.loads(line))]
        edited = [line for line in turns if "tests/test_two.sh" in line]
        agents, pulls = len(turns) - len(edited), issue.closed_by
        is_published = any(self.desk.git.bare.read(pull.sha, "app.txt") == b"two\n" for pull in pulls)
        sessions = [each for each in self.desk.sessions if each.order().issue == issue.number]
        is_kept = any("+two" in (each.patch() or "") for each in sessions)
        was_spared = agents and "session" not in killed
        faults = {
            f"had {agents} agents": agents > 1,
            f"has {len(pulls)} pull requests": len(pulls) > 1,
            "lost its work": edited and not (is_published or is_kept),
            "was published, and no request to the model was found": is_published and not agents,
            "was not published, though its session was not killed": was_spared and not is_published,
        }
        faults |= {f"left a process behind: {each}": True for each in self.left_behind()}
        log = "\n".join(each.log.read_text() for each in sessions)
        self.faults += [f"#{issue.number} {what}, after {killed}\n{log}" for what, found in faults.items() if found]
        outcome = "published" if is_published else "kept" if is_kept else "stopped before any edit"
        self.tally.update([*(f"kills of {name}" for name in killed), "issues", f"issues {outcome}"])


def _is_a_turn(request):
    """Without tools it only asks for a title. Codex sends no such request, and has its tools among its input."""
    return bool(request.get("tools")) or "input" in request


def _killed(pid):
    with suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)
        return True
    return False


def run_batch(folder, agent, kills, seed):
    rng, requests = random.Random(seed), folder / "requests.jsonl"
    requests.touch()
    with Desk(folder / "desk", os.environ, clock=SharedClock(), lanes=[lane_of(agent)], **_POLICY) as desk:
        batch, drivers = Batch(desk, requests, rng, kills), rng.sample(["run", "serve"], 2)
        while batch.kills_left and not batch.faults:
            driver = drivers[batch.tally["issues"] % 2]
            issue = desk.issue(labels=["agent-ready"] if driver == "serve" else [])
            killed = batch.live_through(issue, driver)
            if finished := batch.commands.pop("run", None):
                finished.join(_LINGER_SECONDS)
            batch.judge(issue, killed)
        log = (desk.folder / "commands.log").read_text()
    if "Traceback" in log:
        batch.faults.append("a command failed unexpectedly")
    return batch.tally, [*batch.faults, log[-6000:]] if batch.faults else []


def batches(count, seed=0):
    """For each batch: its agent, what happened, and its faults."""
    for number, done in enumerate(range(0, count, _KILLS_A_BATCH), seed):
        agent = list(machine.PROGRAMS)[number % len(machine.PROGRAMS)]
        yield agent, *on_a_new_machine(agent, run_batch, agent, min(_KILLS_A_BATCH, count - done), number)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.local.kills", description=__doc__)
    parser.add_argument("--count", type=int, default=200, help="how many kills; by default 200")
    parser.add_argument("--seed", type=int, default=0, help="that of the first batch")
    options = parser.parse_args()
    if why := machine.missing():
        parser.error(why)
    total, failed = Counter(), 0
    for agent, tally, faults in batches(options.count, options.seed):
        total.update(tally)
        failed += bool(faults)
        print(f"{agent}: {_in_words(tally)}", *faults, sep="\n", flush=True)
    print(f"In all: {_in_words(total)}. Batches with a fault: {failed}.")
    return 1 if failed else 0


def _in_words(tally):
    return ", ".join(f"{count} {what}" for what, count in sorted(tally.items()))


if __name__ == "__main__":
    sys.exit(main())
