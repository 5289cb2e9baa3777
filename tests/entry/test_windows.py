"""Native Windows, as far as it can be played here: the modules that it lacks are hidden."""

import json
import subprocess
import sys

from tests.support.processes import bare_shell
from tests.support.shared import ROOT

WITHOUT_POSIX = """
import sys
sys.modules.update(fcntl=None, pwd=None)

import json, pkgutil
from importlib import import_module
from typer.testing import CliRunner
from agent_dispatch import cli
from agent_dispatch.cli.app import app
from agent_dispatch.cli.options import CliContext
from agent_dispatch.core.policy.dispatch import LanePolicy
from agent_dispatch.lanes.errors import NotConnected
from agent_dispatch.lanes.registry import open_lane

for module in pkgutil.walk_packages(cli.__path__, "agent_dispatch.cli."):
    import_module(module.name)
for name in ("demo", "doctor.lanes", "toolbox.opening", "runner.local.worker"):
    import_module(f"agent_dispatch.{name}")

commands = (["run", "1"], ["prove"], ["demo"])
said = [str(CliRunner().invoke(app, words, obj=CliContext()).exception) for words in commands]
try:
    open_lane(LanePolicy(name="local", provider="local", command=["true"]), CliContext().connect()).ready()
except NotConnected as refusal:
    said.append(str(refusal))
print(json.dumps(said))
"""


def test_every_command_loads_and_those_that_cannot_work_say_what_they_need(tmp_path):
    env = bare_shell(tmp_path) | {"PYTHONPATH": str(ROOT / "functions"), "GITHUB_TOKEN": "made-up"}

    done = subprocess.run([sys.executable, "-c", WITHOUT_POSIX], env=env, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    needs = "needs Linux, macOS or WSL. On Windows, run `wsl --install` and work in there."
    assert json.loads(done.stdout) == [f"{what} {needs}" for what in ("`run`", "`prove`", "The demo", "The local lane")]
