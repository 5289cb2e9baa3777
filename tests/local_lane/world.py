"""A machine with a local lane: real sessions, real git, the fake GitHub over HTTP, and an agent that a test steers."""

import shlex
import signal
from contextlib import contextmanager

import psutil

from agent_dispatch.base.settings import Settings
from agent_dispatch.lanes.local.home import sessions_home
from agent_dispatch.lanes.local.starting import MODULE
from agent_dispatch.lanes.registry import open_lane
from agent_dispatch.runner.local.folder import Stage, sessions_in
from agent_dispatch.runner.local.keeper import MARK
from agent_dispatch.sandbox import HostedGit
from tests.support.processes import bare_shell, eventually
from tests.support.world import World

FILES = {
    "app.txt": "broken\n",
    "tests/run.sh": "true\n",
    ".github/agent-dispatch.yml": "test: sh tests/run.sh\n",
}
FIX = "echo fixed > app.txt; echo 'grep -q fixed app.txt' > tests/run.sh; echo 'TITLE: Fix the app'"
#: It notes that it began, and runs each script that it is given until one exits.
PUPPET = """
at="$1/${AGENT_DISPATCH_SESSION##*/}"
cat > "$at.reading" && mv "$at.reading" "$at.prompt"
echo "${at##*/}" >> "$1/starts"
while :; do
  if [ -e "$at.next" ]; then mv "$at.next" "$at.now"; . "$at.now"; rm "$at.now"; else sleep 0.05; fi
done
"""


class Puppet:
    """One session, with the verbs of the sandbox's fake agents."""

    can_ask = can_plan = False
    bot = "dispatcher"

    def __init__(self, world, folder):
        self.world, self.folder, self.id, self.order = world, folder, folder.id, folder.order()
        self.repo = world.github.repositories[self.order.repository_id]
        self.issue_number, self.created_at, self.model = self.order.issue, self.order.created_at, self.order.model
        self.text = folder.prompt()
        self.rounds = [self.text] if "-round-" in self.id else []

    def _file(self, ending):
        return self.world.strings / f"{self.id}.{ending}"

    @property
    def alive(self):
        return self.folder.stage() is not Stage.ENDED

    @property
    def prompt(self):
        """As the agent read it."""
        self.work()
        return self._file("prompt").read_text()

    def work(self):
        eventually(lambda: self._file("prompt").exists() or self.folder.stage() is not Stage.WORKING)
        assert self._file("prompt").exists(), self.folder.log.read_text()

    def _give(self, script):
        self._file("draft").write_text(script)
        self._file("draft").rename(self._file("next"))

    def does(self, script):
        """And goes on waiting."""
        self.work()
        self._give(script)
        eventually(lambda: not self._file("next").exists() and not self._file("now").exists())

    def goes_on_to(self, script, code=0):
        """Its last act, which the test does not wait for."""
        self._give(f"{script}\nexit {code}")

    def ends_with(self, script, code=0):
        self.goes_on_to(script, code)
        self.settles()

    def settles(self):
        eventually(lambda: self.folder.stage() is not Stage.WORKING)

    def deliver(self):
        self.ends_with(FIX)
        assert self.folder.ending().result.outcome == "changed", self.folder.log.read_text()
        return next(pull for pull in self.repo.pull_requests if pull.head == self.order.branch)

    def revise(self):
        self.ends_with("echo more >> notes.txt; echo Revised.")

    def finish(self):
        self.ends_with("echo 'DECLINED: There is nothing to do.'")

    def fail(self, reason="The agent ran into an error."):
        self.ends_with(f"echo {shlex.quote(reason)} >&2", code=1)

    def processes(self):
        """The keeper, and then the worker."""
        found = [p for p in psutil.process_iter(["cmdline"]) if (p.info["cmdline"] or [])[-2:] == self._command]
        return sorted(found, key=lambda process: process.parent() in found)

    @property
    def _command(self):
        return [MODULE, str(self.folder.path)]

    def commands(self):
        """Whatever runs that the session started."""
        running = psutil.process_iter(["cmdline", "environ"])
        return [each for each in running if (each.info["environ"] or {}).get(MARK) == str(self.folder.path)]

    def kill(self, which=(0, 1)):
        """Both at once, by default: neither gets to tidy up."""
        chosen = [self.processes()[index] for index in which]
        for number in (signal.SIGSTOP, signal.SIGKILL):
            for process in chosen:
                process.send_signal(number)
        self.settles()


class LocalWorld(World):
    def set_up(self, files=FILES, **lane):
        """Needs the sandbox to be served."""
        self.strings, home = self.folder / "strings", self.folder / "home"
        for folder in (self.strings, home):
            folder.mkdir()
        self.git = HostedGit(self.repo, self.folder / "origin.git", files)
        self.env |= self.sandbox.env | bare_shell(home)
        command = ["sh", "-c", PUPPET, "puppet", str(self.strings)]
        self.local = {"name": "local", "provider": "local", "command": command, "sandbox": False} | lane
        self.configure(lanes=[self.local])

    @property
    def lane(self):
        return open_lane(self.runtime.policies.dispatch.lane_named("local"), self.runtime.connections)

    @property
    def puppets(self):
        """Oldest first."""
        return [Puppet(self, folder) for folder in reversed(sessions_in(sessions_home(Settings(self.env))))]

    def sessions(self, issue):
        return [*(each for each in self.puppets if each.issue_number == issue.number), *super().sessions(issue)]

    @property
    def starts(self):
        return [each.issue_number for each in self.puppets]

    @property
    def agents_run(self):
        """By the agent's own record."""
        file = self.strings / "starts"
        return file.read_text().split() if file.exists() else []

    def go_on(self, minutes=0):
        self.wait(minutes=minutes)
        self.reconcile()
        self.sweep()

    def settle(self):
        """The dispatcher looks, waits for what that began, and looks again."""
        self.reconcile()
        for puppet in self.puppets:
            puppet.settles()
        self.reconcile()


@contextmanager
def local_world(folder, **policy):
    world = LocalWorld(folder, **policy)
    with world.sandbox.serve():
        world.set_up()
        try:
            yield world
        finally:
            for puppet in world.puppets:
                puppet.folder.ask_to_stop()
            for puppet in world.puppets:
                puppet.settles()
