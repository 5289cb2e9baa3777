"""Verbs for the toolbox's stories."""

import subprocess
from datetime import timedelta

PATCH = "diff --git a/a.txt b/a.txt\nnew file mode 100644\n--- /dev/null\n+++ b/a.txt\n@@ -0,0 +1 @@\n+one\n"
LOG = ("jules", "GET", "/activities$")
ONE_SESSION = ("jules", "GET", r"/sessions/\d+$")


def running(world, prompt="Fix the login page", **how):
    """A session in acme/app that is old enough for its log to be there."""
    return world.jules.add_session(prompt, **{"repo": world.repo, "age": timedelta(minutes=10)} | how)


def run(world, *arguments, code=0):
    """The JSON of `sessions ...`."""
    result = world.cli("sessions", *arguments, "--json")
    assert result.code == code, result.err
    return result.json


def setting(world, **values):
    world.env |= {f"AGENT_DISPATCH_TOOLBOX_{name.upper()}": str(value) for name, value in values.items()}


def later(world, seconds, act):
    """Acts before the first call that is made this long from now."""
    due = [world.clock.now() + timedelta(seconds=seconds)]

    @world.sandbox.around
    def hook(call):
        if due and world.clock.now() >= due[0]:
            due.clear()
            act()
        yield


def seconds_of(calls):
    """When each call was made, counted from the first."""
    return [(call.time - calls[0].time).total_seconds() for call in calls]


def git(folder, *arguments, stdin=None):
    alone = ["-c", "core.autocrlf=false", "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    return subprocess.run(["git", *alone, *arguments], cwd=folder, input=stdin, capture_output=True, check=True).stdout
