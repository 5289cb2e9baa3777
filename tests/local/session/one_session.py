"""Runs `work` once in a process of its own, in the loopback-only namespace, beside a second server of the test's."""

import json
import os
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from agent_dispatch.core.model.runner_settings import RunnerSettings
from agent_dispatch.runner.errors import cancel_on_signals
from agent_dispatch.runner.github import GitHub
from agent_dispatch.runner.job import Job
from agent_dispatch.runner.local import work
from agent_dispatch.runner.local.choice import Choice
from agent_dispatch.runner.task import Task

SERVER_PORT = 8125


class SecondServer(BaseHTTPRequestHandler):
    def do_GET(self):
        with Path("visits").open("a") as visits:
            print(self.path, file=visits)
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


def main():
    root, order = Path.cwd(), json.loads(Path("order.json").read_text())
    exec(order["prelude"], {})
    task, choice, kept = Task(**order["task"]), Choice(**order["choice"]), root / "disk/kept"
    folders = {
        "clone": root / "store/clone",
        "scratch": root / "disk/scratch",
        "private": [root / "store", root / "clone"],
    }
    if sys.argv[1:] == ["salvage"]:
        return print(work.salvage(task, choice, os.environ, kept=kept, **folders))
    server = ThreadingHTTPServer(("", SERVER_PORT), SecondServer)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    cancel_on_signals()
    job = Job(
        task,
        GitHub(order["github"], "acme/app", "job-token"),
        kept,
        time.monotonic() + 3600,
        lambda line: print(line, flush=True),
        earlier=root / "earlier" if (root / "earlier").exists() else None,
        fallback=RunnerSettings(**order["settings"]),
    )
    return Path("result.json").write_text(work.work(job, choice, os.environ, **folders).as_json())


if __name__ == "__main__":
    main()
