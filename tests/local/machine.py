"""A user's machine: a new home folder, the pinned sandbox in its cache, and the pinned programs if a test asks."""

import json
import os
import shutil
import subprocess
import time
from importlib.resources import files
from pathlib import Path

from agent_dispatch.runner.agents.catalogue import AGENTS
from agent_dispatch.runner.sandbox.srt.install import folder_for
from tests.agents import isolated
from tests.agents.model import HOSTS, KEY, web_token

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
REFRESH_TOKEN = "made-up-refresh-token"


def logins(token, expires):
    """The file in which each program keeps a subscription, in the home folder, and its content."""
    milliseconds, account = int(expires * 1000), "made-up-account"
    claudes = {"accessToken": token, "refreshToken": REFRESH_TOKEN, "expiresAt": milliseconds}
    claudes |= {"scopes": ["user:inference", "user:profile"], "subscriptionType": "max"}
    codexes = {"id_token": token, "access_token": token, "refresh_token": REFRESH_TOKEN, "account_id": account}
    opencodes = {"type": "oauth", "access": token, "refresh": REFRESH_TOKEN, "expires": milliseconds}
    return {
        "claude": (".claude/.credentials.json", {"claudeAiOauth": claudes}),
        "codex": (
            ".codex/auth.json",
            {"OPENAI_API_KEY": None, "tokens": codexes, "last_refresh": "2026-01-01T00:00:00Z"},
        ),
        "gemini": (
            ".gemini/oauth_creds.json",
            {"access_token": token, "refresh_token": REFRESH_TOKEN, "expiry_date": milliseconds},
        ),
        "opencode": (".local/share/opencode/auth.json", {"openai": opencodes | {"accountId": account}}),
    }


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
        self.root, self.home, self.bin = root, root / "home", root / "bin"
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

    def write(self, path, text):
        """A file in the home folder."""
        (self.home / path).parent.mkdir(parents=True, exist_ok=True)
        (self.home / path).write_text(text)
        return self.home / path

    def subscribe(self, agent, seconds_left=3600):
        """The model refuses a token that has expired. Returns the login's file."""
        expires = time.time() + seconds_left
        path, content = logins(web_token(expires, KEY if seconds_left > 0 else "expired"), expires)[agent]
        return self.write(path, json.dumps(content))

    def trust_the_makers(self):
        """`isolated.run` then serves their hosts, with a certificate from an authority that this machine trusts."""
        new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
        names = ",".join(f"DNS:{host}" for host in HOSTS)
        script = f"""
            {new} -subj /CN=authority -keyout authority.key -out authority.pem -addext keyUsage=keyCertSign
            {new} -subj /CN=makers -keyout makers.key -out makers.crt -CA authority.pem -CAkey authority.key \
                -addext basicConstraints=CA:FALSE -addext subjectAltName={names}
            cat makers.key makers.crt > makers.pem
        """
        path = f"{TOOLS}/bin{os.pathsep}{os.defpath}"
        subprocess.run(["sh", "-ec", script], cwd=self.root, env={"PATH": path}, check=True, capture_output=True)
        self.env |= dict.fromkeys(("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"), str(self.root / "authority.pem"))
