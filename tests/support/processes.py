"""The product as real processes, against the sandbox over HTTP and the real clock."""

import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

from agent_dispatch.base.shipped import CONFIG
from agent_dispatch.sandbox import Sandbox
from tests.support.child import LaterClock
from tests.support.emulator import free_port, stop, wait_for_port
from tests.support.shared import ROOT

BIN = Path(sys.executable).parent


def bare_shell(home):
    """An environment with none of this machine's logins or git settings."""
    return {"PATH": os.defpath, "HOME": str(home), "GIT_CONFIG_NOSYSTEM": "1"}


def eventually(condition, meanwhile=lambda: None, seconds=120):
    give_up = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < give_up, "it never happened"
        meanwhile()
        time.sleep(0.02)


class Live(ExitStack):
    """Serves acme/app under config/jules.json with the given keys changed. Leaving it stops every process."""

    def __init__(self, folder, store=None, **keys):
        super().__init__()
        self.folder = folder
        self.sandbox = self.enter_context(Sandbox(LaterClock()).serve())
        self.repo = self.sandbox.github.add_repository("acme/app")
        for agent in self.sandbox.agents.values():
            agent.connect(self.repo)
        policy = json.loads((CONFIG / "jules.json").read_bytes()) | {"repositories": {"acme/app": {}}} | keys
        (folder / "policy.json").write_text(json.dumps(policy))
        self.env = self.sandbox.env | {
            **{name: os.environ[name] for name in ("PATH", "FIRESTORE_EMULATOR_HOST") if name in os.environ},
            "HOME": str(folder),  # With `cwd`, it keeps out this machine's logins and this project's remote.
            "AGENT_DISPATCH_POLICY": str(folder / "policy.json"),
            "AGENT_DISPATCH_STORE": store or f"sqlite:///{folder}/store.db",
            "AGENT_DISPATCH_QUEUE": self.sandbox.tasks.queue,
            "GITHUB_WEBHOOK_SECRET": self.sandbox.github.webhooks.secret,
        }

    def run(self, *arguments):
        return subprocess.run(
            [BIN / "agent-dispatch", *arguments], env=self.env, cwd=self.folder, capture_output=True, text=True
        )

    def start(self, name, *command):
        with (self.folder / f"{name}.log").open("ab") as log:
            process = subprocess.Popen(
                [str(part) for part in command],
                env=self.env,
                cwd=self.folder,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.callback(stop, process)
        return process

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def start_function(self, name, port, source=None):
        source = source or ROOT / "functions" / name / "main.py"
        options = ("--source", source, "--target", name, "--host", "127.0.0.1", "--port", port)
        return self.start(name, BIN / "functions-framework", *options)

    def start_functions(self):
        ports = {name: free_port() for name in ("webhook", "sweep", "reconcile")}
        urls = {name: f"http://127.0.0.1:{port}" for name, port in ports.items()}
        self.env |= {"AGENT_DISPATCH_SWEEP_URL": urls["sweep"], "AGENT_DISPATCH_RECONCILE_URL": urls["reconcile"]}
        processes = {name: self.start_function(name, port) for name, port in ports.items()}
        for name, process in processes.items():
            wait_for_port(ports[name], process, self.folder / f"{name}.log")
        return urls

    def start_serve(self):
        port = free_port()
        process = self.start("serve", BIN / "agent-dispatch", "serve", "--port", port)
        wait_for_port(port, process, self.folder / "serve.log")
        return process, f"http://127.0.0.1:{port}"
