"""The demo's stage: a small repository with a bug on the fake GitHub, its CI, and a scripted agent.

All else is real: the command is a process of its own, and so are its session, git and the tests. It has a new home
folder and none of this machine's settings, and reaches nothing but loopback.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from agent_dispatch.base.errors import ConfigError
from agent_dispatch.base.settings import Settings
from agent_dispatch.lanes.local.home import sessions_home
from agent_dispatch.runner.local.folder import Stage, sessions_in
from agent_dispatch.sandbox import HostedGit, Sandbox

_TEST = "python -m unittest"
_PROJECT = {
    ".github/agent-dispatch.yml": f"test: {_TEST}\n",
    ".gitignore": "__pycache__/\n",
    "stats.py": """\
def median(values):
    ordered = sorted(values)
    return ordered[len(ordered) // 2]
""",
    "test_stats.py": """\
import unittest

from stats import median


class Median(unittest.TestCase):
    def test_odd_count(self):
        self.assertEqual(median([3, 1, 2]), 2)
""",
}
_ISSUE = ("The median of an even count is too high", "`median([1, 2, 3, 4])` gives 3, and should give 2.5.")
_AGENT = '''
from pathlib import Path

code, tests = Path("stats.py"), Path("test_stats.py")
fix = """middle = len(ordered) // 2
    return (ordered[middle] + ordered[-middle - 1]) / 2"""
code.write_text(code.read_text().replace("return ordered[len(ordered) // 2]", fix))
tests.write_text(tests.read_text() + """
    def test_even_count(self):
        self.assertEqual(median([1, 2, 3, 4]), 2.5)
""")
print("""TITLE: Average the two middle values in `median`
COMMIT MESSAGE:
Average the two middle values in median
DESCRIPTION:
With an even count, `median` gave the upper of the two middle values. It now gives their mean.""")
'''
#: The sandbox needs system packages, and this agent is our own script.
_POLICY = {
    "extends": "default",
    "lanes": [{"name": "local", "provider": "local", "command": ["scripted-agent"], "sandbox": False}],
}
#: What the command needs to draw on this terminal.
_OF_THE_TERMINAL = ("TERM", "COLUMNS", "NO_COLOR", "LANG", "LC_ALL", "LC_CTYPE")
_STOP_SECONDS = 10


class Demo:
    def __init__(self, sandbox: Sandbox, folder: Path) -> None:
        self._folder = folder
        self.env = sandbox.env | _machine(folder)
        self.repo = sandbox.github.add_repository("acme/stats")
        self._git = HostedGit(self.repo, folder / "origin.git", _PROJECT)
        self._clone = self._git.clone(folder / "stats")
        self.issue = self.repo.open_issue(*_ISSUE)
        self.arguments = ["run", str(self.issue.number), "--yes"]
        sandbox.after("github", "POST", "/pulls$", self._run_ci)

    def run(self, *, capture: bool) -> subprocess.CompletedProcess[str]:
        command = [sys.executable, "-P", "-c", "from agent_dispatch.cli.start import start; start()", *self.arguments]
        env = self.env | {"PYTHONPATH": os.pathsep.join(filter(os.path.isabs, sys.path))}
        return subprocess.run(command, cwd=self._clone, env=env, capture_output=capture, text=True)

    def _run_ci(self) -> None:
        pull, checkout = self.repo.pull_requests[-1], self._git.clone(self._folder / "ci")
        self._git.bare.line("-C", str(checkout), "switch", "--quiet", "--detach", pull.sha)
        tested = subprocess.run(shlex.split(_TEST), cwd=checkout, env=self.env, capture_output=True, text=True)
        pull.check("test", "failure" if tested.returncode else "success", log=tested.stderr)

    def stop_sessions(self) -> None:
        """After Ctrl-C one is still at work."""
        deadline = time.monotonic() + _STOP_SECONDS
        for session in sessions_in(sessions_home(Settings(self.env))):
            session.ask_to_stop()
            while session.stage() is Stage.WORKING and time.monotonic() < deadline:
                time.sleep(0.05)


def _machine(folder: Path) -> dict[str, str]:
    """Makes the user's programs and policy, and returns their environment."""
    git, programs = shutil.which("git"), folder / "bin"
    if git is None:
        raise ConfigError("The demo needs git, which is not on the PATH. Install it.")
    programs.mkdir()
    (folder / "home").mkdir()
    (folder / "agent.py").write_text(_AGENT)
    (folder / "policy.json").write_text(json.dumps(_POLICY))
    commands = {"git": [git], "python": [sys.executable], "scripted-agent": [sys.executable, str(folder / "agent.py")]}
    for name, command in commands.items():
        (programs / name).write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
        (programs / name).chmod(0o755)
    return {
        **{name: os.environ[name] for name in _OF_THE_TERMINAL if name in os.environ},
        "PATH": f"{programs}{os.pathsep}{os.defpath}",
        "HOME": str(folder / "home"),
        "GIT_CONFIG_NOSYSTEM": "1",
        "AGENT_DISPATCH_POLICY": str(folder / "policy.json"),
        "AGENT_DISPATCH_STORE": f"sqlite:///{folder}/data/store.db",
    }


@contextmanager
def open_demo() -> Iterator[Demo]:
    with Sandbox().serve() as sandbox, TemporaryDirectory(prefix="agent-dispatch-demo-") as folder:
        demo = Demo(sandbox, Path(folder).resolve())
        try:
            yield demo
        finally:
            demo.stop_sessions()
