"""A user's machine: a new home folder, the pinned sandbox in its cache, and the pinned programs if a test asks."""

import os
import shutil
from importlib.resources import files
from pathlib import Path

from agent_dispatch.runner.agents.catalogue import AGENTS
from agent_dispatch.runner.sandbox.srt.install import folder_for
from tests.agents import isolated
from tests.agents.model import KEY

TOOLS = (Path(__file__).parents[2] / ".tools").resolve()
#: As `npm install --global` would link them.
PROGRAMS = {
    "claude": "@anthropic-ai/claude-code-linux-*/claude",
    "codex": "@openai/codex/bin/codex.js",
    "gemini": "@google/gemini-cli/bundle/gemini.js",
    "opencode": "opencode-linux-*/bin/opencode",
}
#: With these the programs ask the scripted model for nothing else.
MODELS = {"gemini": "gemini-2.5-pro", "opencode": "anthropic/claude-sonnet-4-5"}
MODEL_URL = f"http://127.0.0.1:{isolated.MODEL_PORT}"


def missing():
    """Why a session cannot run in the sandbox here, if it cannot."""
    for name, package in {"srt": "sandbox.srt", "agents": "agents"}.items():
        pinned, installed = (
            files(f"agent_dispatch.runner.{package}") / "package-lock.json",
            TOOLS / name / "installed.json",
        )
        if not (installed.exists() and installed.read_bytes() == pinned.read_bytes()):
            return "`make agents` has not installed the pinned sandbox and programs"
    if absent := [name for name in ("bwrap", "curl", "rg", "socat") if not shutil.which(name, path=os.defpath)]:
        return f"{' and '.join(absent)} must be installed"
    return isolated.missing()


class Machine:
    def __init__(self, root):
        self.home, self.bin = root / "home", root / "bin"
        for folder in (self.home, self.bin):
            folder.mkdir(parents=True, exist_ok=True)
        (self.bin / "node").symlink_to(TOOLS / "bin/node")
        #: The user's shell. The system's folders may have an agent of this machine's own, so name the one to run.
        self.env = {
            "HOME": str(self.home),
            "PATH": f"{self.bin}{os.pathsep}{os.defpath}",
            "XDG_CACHE_HOME": str(root / "cache"),
            "AGENT_READABLE": str(TOOLS),
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        self.srt = folder_for(self.env)
        self.srt.parent.mkdir(parents=True)
        self.srt.symlink_to(TOOLS / "srt")

    def install(self, agent):
        (self.bin / agent).symlink_to(next((TOOLS / "agents/node_modules").glob(PROGRAMS[agent])))
        return self

    def use_key(self, agent, url=MODEL_URL):
        """`url` is the scripted model's."""
        about = AGENTS[agent]
        self.env |= {about.secrets[0]: KEY, about.address: f"{url}/v1" if agent in ("codex", "opencode") else url}
        return self
