"""A user's machine: a new home folder, a clone, and a PATH with only the programs that a test puts there."""

import json
import shutil
import subprocess

import pytest

from tests.support.shared import ROOT

WORKFLOW = ".github/workflows/agent.yml"


class Machine:
    def __init__(self, world):
        self.world = world
        self.home, self.bin, self.clone = (world.folder / name for name in ("home", "bin", "app"))
        for folder in (self.home, self.bin, self.clone):
            folder.mkdir()
        (self.bin / "git").symlink_to(shutil.which("git"))
        world.configure(base="dispatch", repositories={})
        world.env |= {
            "PATH": str(self.bin),
            "HOME": str(self.home),
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_CEILING_DIRECTORIES": str(world.folder.parent),
            "GITHUB_TOKEN": world.github.add_token("owner").value,
        }
        self.workflow, self.github = self.clone / WORKFLOW, world.repo.actions_settings
        self.git("init", "--quiet")
        self.git("remote", "add", "origin", "git@github.com:acme/app.git")

    def git(self, *arguments):
        subprocess.run(["git", *arguments], cwd=self.clone, env=self.world.env, check=True, capture_output=True)

    def write(self, name, content=""):
        (self.clone / name).parent.mkdir(parents=True, exist_ok=True)
        (self.clone / name).write_bytes(content.encode())

    def run(self, *arguments, **how):
        return self.world.cli(*arguments, **{"cwd": self.clone} | how)

    def install(self, name, script):
        (self.bin / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.bin / name).chmod(0o755)

    def log_in_to_gh(self, tokens):
        """The real GitHub CLI, with these tokens by host. It is only asked for them, which takes no network."""
        if not (self.bin / "gh").exists():
            if not (ROOT / ".tools/bin/gh").exists():
                pytest.skip("The GitHub CLI is not in .tools; .ci/run installs it.")
            (self.bin / "gh").symlink_to(ROOT / ".tools/bin/gh")
        config = self.home / ".config/gh"
        config.mkdir(parents=True, exist_ok=True)
        hosts = {
            host: {"user": "owner", "oauth_token": token, "users": {"owner": {"oauth_token": token}}}
            for host, token in tokens.items()
        }
        (config / "hosts.yml").write_text(json.dumps(hosts))
        (config / "config.yml").write_text('version: "1"\n')
        # The last keeps gh from this machine's keyring.
        self.world.env |= {
            "GH_TELEMETRY": "false",
            "GH_NO_UPDATE_NOTIFIER": "1",
            "DBUS_SESSION_BUS_ADDRESS": f"unix:path={self.home}/no-bus",
        }
