"""The command line in a process of its own, forked from a server that has already imported it."""

import multiprocessing
import os
import sys
from datetime import timedelta

import httpx

from agent_dispatch.base.clock import SystemClock
from agent_dispatch.cli.app import main
from agent_dispatch.cli.options import CliContext

processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload([__name__, "agent_dispatch.store.firestore"])


class LaterClock(SystemClock):
    """The real clock, set forward so that a test need not wait for a lease or a reservation to run out."""

    def __init__(self, minutes=0):
        self.minutes = minutes

    def now(self):
        return super().now() + timedelta(minutes=self.minutes)


def _command(arguments, env, log, minutes, barrier):
    os.environ.update(env)
    with log.open("a") as sys.stdout:
        sys.stderr = sys.stdout
        if barrier:
            barrier.wait()
        main(arguments, CliContext(env, httpx.Client(trust_env=False, verify=False), LaterClock(minutes)))


def start(live, *arguments, barrier=None):
    minutes, log = live.sandbox.clock.minutes, live.folder / "children.log"
    child = processes.Process(target=_command, args=(arguments, live.env, log, minutes, barrier))
    child.start()
    live.callback(child.kill)
    return child


def finish(child):
    child.join(600)
    return child.exitcode
