"""A user at their machine, with real processes and the real clock: a clone of acme/app, which the fake GitHub hosts."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from agent_dispatch.base.settings import Settings
from agent_dispatch.lanes.local.home import sessions_home
from agent_dispatch.runner.local.folder import Stage, sessions_in
from agent_dispatch.sandbox import HostedGit, Sandbox
from tests.agents import isolated, model
from tests.local import machine
from tests.support.processes import BIN, eventually
from tests.support.shared import ROOT

PYTHONPATH = os.pathsep.join([str(ROOT / "functions"), str(ROOT)])
TEST = 'for each in tests/*.sh; do sh "$each" || exit; done'
FIX = "echo two > app.txt; echo 'grep -x two app.txt' > tests/test_two.sh"
#: What the scripted model has a real program do.
SCRIPT = [model.shell(FIX), model.say("TITLE: Say two")]


def project(test=TEST):
    return {"app.txt": "one\n", "tests/test_one.sh": "true\n", ".github/agent-dispatch.yml": json.dumps({"test": test})}


def lane_of(agent):
    models = dict.fromkeys(("T0", "T1", "T2", "T3", "T4"), machine.MODELS[agent]) if agent in machine.MODELS else {}
    return {"name": "local", "provider": "local", "agent": agent, "models": models}


class Desk(ExitStack):
    """With no `policy` keys there is no policy. CI passes whatever is opened. Leaving it stops every process."""

    def __init__(self, folder, env, files=None, clock=None, **policy):
        super().__init__()
        folder.mkdir(exist_ok=True)
        self.folder, self.sandbox = folder, self.enter_context(Sandbox(clock).serve())
        self.repo = self.sandbox.github.add_repository("acme/app")
        self.git = HostedGit(self.repo, folder / "app.git", files or project())
        self.clone = self.git.clone(folder / "app")
        github = {name: value for name, value in self.sandbox.env.items() if name.startswith("GITHUB_")}
        self.env = {**env, **github, "AGENT_DISPATCH_STORE": f"sqlite:///{folder}/data/store.db"}
        self.env["PYTHONPATH"] = PYTHONPATH
        if policy:
            (folder / "policy.json").write_text(json.dumps({"extends": "default"} | policy))
            self.env["AGENT_DISPATCH_POLICY"] = str(folder / "policy.json")
        self.sandbox.after("github", "POST", "/pulls$", self._pass_ci, times=None)
        self.callback(self._stop_sessions)

    def _pass_ci(self):
        for pull in self.repo.pull_requests:
            if not pull.commits[-1].checks:
                pull.check("test", "success")

    def issue(self, **how):
        return self.repo.open_issue("Say two", "app.txt says one, and should say two.", **how)

    def start(self, *arguments, **how):
        how = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT} | how
        command = [BIN / "agent-dispatch", *map(str, arguments)]
        process = self.enter_context(subprocess.Popen(command, env=self.env, cwd=self.clone, text=True, **how))
        self.callback(process.kill)
        return process

    def run(self, *arguments):
        """What it printed. It must succeed."""
        process = self.start(*arguments)
        printed = process.communicate(timeout=500)[0]
        assert process.returncode == 0, printed
        return printed

    @property
    def sessions(self):
        return sessions_in(sessions_home(Settings(self.env)))

    @property
    def working(self):
        return [session for session in self.sessions if session.stage() is Stage.WORKING]

    def _stop_sessions(self):
        for session in self.working:
            session.ask_to_stop()
        eventually(lambda: not self.working)


def on_a_new_machine(agent, function, *arguments):
    """Calls the function where only loopback exists, with the agent's pinned program and the scripted model.

    It is given a folder and the arguments. They and its result travel as JSON.
    """
    with TemporaryDirectory() as name:
        folder = Path(name)
        env = machine.Machine(folder).install(agent).use_key(agent).env
        env["PYTHONPATH"] = PYTHONPATH
        module = sys.modules[function.__module__].__spec__.name
        call = [sys.executable, "-m", __name__, f"{module}:{function.__name__}", json.dumps(arguments)]
        done = isolated.run(call, SCRIPT, folder, env, seconds=3600)
        assert done.returncode == 0, done.stdout
        return json.loads((folder / "result.json").read_text())


if __name__ == "__main__":
    from pkgutil import resolve_name

    Path("result.json").write_text(json.dumps(resolve_name(sys.argv[1])(Path.cwd(), *json.loads(sys.argv[2]))))
