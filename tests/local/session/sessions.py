"""One local session at a time in acme/app, on a new machine, from its trusted clone to its kept work."""

import json
import os
import re
import shlex
import sys
from pathlib import Path

import pytest

from tests.agents import isolated
from tests.local import machine
from tests.runner.origin import Origin

SESSION = shlex.join([sys.executable, str(Path(__file__).with_name("one_session.py"))])
#: The project's tests are the scripts in tests/. The fix brings one that fails without it.
TEST = 'for each in tests/*.sh; do sh "$each"; done'
FIX = "echo two > app.txt; echo 'grep two app.txt' > tests/test_two.sh"


class Sessions(Origin):
    def __init__(self, root):
        if why := machine.missing():
            pytest.skip(f"The sandbox cannot run here: {why}")
        super().__init__(root)
        self.machine, self.keeps, self.scratch = machine.Machine(root), root / "disk/kept", root / "disk/scratch"
        self.push("mkdir tests; echo 'test -s app.txt' > tests/test_one.sh")
        (root / "disk").mkdir()
        #: The settings that were worked out, and Python to run in the session's process first.
        self.settings, self.prelude = {"test": TEST}, ""

    def command(self, script, **choice):
        return self.run(command=["bash", "-c", script], **choice)

    def agent(self, name, *turns, model=None, **choice):
        return self.run(turns, model=model or machine.MODELS.get(name), agent=name, **choice)

    def run(self, turns=(), model=None, shell=SESSION, **choice):
        """The result. `shell` starts the session, in the namespace where the scripted model plays these turns."""
        self.shell("rm -rf store/clone; git clone -q --no-checkout origin.git store/clone", self.root)
        task = {"repository": "acme/app", "issue": 12, "branch": "agent-dispatch/12-ab12cd34", "prompt": "Say two."}
        task |= {"default_branch": "main", "default_commit": self.git("rev-parse main"), "model": model}
        order = {"task": task, "choice": choice, "settings": self.settings, "prelude": self.prelude}
        (self.root / "order.json").write_text(
            json.dumps(order | {"github": f"http://127.0.0.1:{isolated.GITHUB_PORT}"})
        )
        env = self.machine.env | {name: os.environ[name] for name in ("PYTHONPATH",) if name in os.environ}
        done = isolated.run(["bash", "-ec", shell], turns, self.root, env)
        self.log, result = done.stdout, self.root / "result.json"
        assert done.returncode == 0, self.log
        return json.loads(result.read_text()) if result.exists() else None

    @property
    def work(self):
        return json.loads((self.keeps / "work.json").read_text())

    @property
    def patch(self):
        return (self.keeps / "agent.patch").read_text()

    @property
    def changed(self):
        return re.findall(r"(?m)^diff --git a/(\S+)", self.patch)

    @property
    def visits(self):
        """The paths that the second server was asked for."""
        file = self.root / "visits"
        return file.read_text().split() if file.exists() else []

    @property
    def requests(self):
        return [json.loads(line) for line in (self.root / "requests.jsonl").read_text().splitlines()]
