"""The releases that wrote store format 1: their real code from git's history, and recordings of it."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from datetime import datetime
from multiprocessing import Pipe
from pathlib import Path

import httpx

from agent_dispatch.store.opening import open_unmigrated
from agent_dispatch.store.port import Query
from agent_dispatch.store.tables import TABLES
from tests.support.shared import ROOT
from tests.support.world import Result

FIRST, SECOND = RELEASES = ("348609d", "a20f3a7")
RECORDINGS = ROOT / "tests/data/format-1"
_GIT = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}\+00:00")


def unpack(release, folder):
    """False where the checkout lacks that commit."""
    command = ["git", "-c", f"safe.directory={ROOT}", "archive", "--output", folder / "code.tar", release]
    if subprocess.run([*command, "functions", "config"], cwd=ROOT, env=_GIT, capture_output=True).returncode:
        return False
    shutil.unpack_archive(folder / "code.tar", folder, filter="data")
    return True


@contextmanager
def running(release, folder):
    ours, theirs = Pipe()
    command = [sys.executable, "-P", Path(__file__).with_name("old_process.py"), str(theirs.fileno())]
    env = {"PYTHONPATH": str(folder / "functions"), "HOME": str(folder)}
    with subprocess.Popen(
        command, env=env, cwd=folder, stdin=subprocess.DEVNULL, pass_fds=[theirs.fileno()]
    ) as process:
        theirs.close()
        try:
            yield OldRelease(release, ours)
        finally:
            process.kill()


def _send(world, method, url, headers, body):
    """The answer, or the name of the error."""
    try:
        answer = world.client.request(method, url, headers=headers, content=body)
    except httpx.TransportError as error:
        return type(error).__name__
    return answer.status_code, answer.headers.multi_items(), answer.content


class OldRelease:
    """It works in a world's sandbox and on its store, so the sandbox's hooks can act in the middle of its runs."""

    def __init__(self, release, process):
        self.release, self._process = release, process
        #: For each command: the calls that changed something, and when it ended.
        self.recording = []

    def run(self, world, *arguments):
        emulator = os.environ.get("FIRESTORE_EMULATOR_HOST", "")
        self._process.send(([str(each) for each in arguments], world.env, emulator))
        writes = []
        while True:
            match self._process.recv():
                case ("now",):
                    self._process.send(world.clock.now())
                case ("sleep", seconds):
                    self._process.send(world.clock.sleep(seconds))
                case ("call", method, url, headers, body):
                    at = world.clock.now().isoformat()
                    self._process.send(_send(world, method, url, headers, body))
                    call = world.sandbox.calls[-1]
                    if call.writes or call.status == 302:  # A link to a download uses up one of the sandbox's ids.
                        writes.append(
                            {"at": at, "method": method, "url": url, "body": body.decode(), "status": call.status}
                        )
                case ("done", *result):
                    self.recording.append({"writes": writes, "until": world.clock.now().isoformat()})
                    return Result(*result)


class Recording:
    """Repeats what a release did to the sandbox, command by command, and leaves the store alone."""

    def __init__(self, release):
        self.release, self.folder = release, RECORDINGS / release
        self.shown = json.loads((self.folder / "shown.json").read_bytes())
        self._commands = iter(_lines(self.folder / "calls.jsonl"))

    def run(self, world, *arguments):
        command = next(self._commands)
        for call in command["writes"]:
            _wait_until(world, call["at"])
            cursor = call["url"].startswith(world.sandbox.cursor.url)
            token = world.env["CURSOR_API_KEY" if cursor else "GITHUB_TOKEN"]
            headers = {"authorization": f"Bearer {token}", "content-type": "application/json"}
            _send(world, call["method"], call["url"], headers, call["body"].encode())
            assert world.sandbox.calls[-1].status == call["status"], f"Run `python -m tests.upgrade.record`: {call}"
        _wait_until(world, command["until"])

    def fill(self, url):
        """Firestore held as times what SQLite held as text."""

        def with_times(fields):
            is_time = {name for name, value in fields.items() if isinstance(value, str) and _TIME.fullmatch(value)}
            return fields | {name: datetime.fromisoformat(fields[name]) for name in is_time}

        rows = _lines(self.folder / "store.jsonl", object_hook=with_times)
        open_unmigrated(url).transaction(lambda t: [t.put(x["collection"], x["key"], x["document"]) for x in rows])


def _lines(path, **how):
    return [json.loads(line, **how) for line in path.read_text(encoding="utf-8").splitlines()]


def _wait_until(world, moment):
    world.wait(seconds=(datetime.fromisoformat(moment) - world.clock.now()).total_seconds())


def documents(world):
    """As they stand, by collection and key."""
    store = open_unmigrated(world.env["AGENT_DISPATCH_STORE"])
    return {(table.name, key): each for table in TABLES for key, each in store.query(Query(table.name)).items()}
