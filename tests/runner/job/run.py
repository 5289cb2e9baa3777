"""Both jobs' real runner, in the real sandbox, with a shell script in place of Claude Code.

What a workflow's other steps do is done here: the checkout, the install steps and the artifacts. tests/agents runs the
workflow itself, with the real programs.
"""

import json
import os
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.runner import github_server
from tests.runner.origin import Origin, executable

MODEL_KEY = "model-key-for-tests"
BRANCH = "agent-dispatch/12-ab12cd34"
NPM = """#!/bin/sh
package=node_modules/@anthropic-ai/claude-code-linux-x64
mkdir -p $package && cp {program} $package/claude
"""
#: It sends its prompt to the model, which answers with the number of the turn to play.
PROGRAM = """#!/bin/bash
set -e
export GIT_AUTHOR_NAME=a GIT_AUTHOR_EMAIL=a GIT_COMMITTER_NAME=a GIT_COMMITTER_EMAIL=a ARGUMENTS="$*"
key="x-api-key: ${{ANTHROPIC_API_KEY:-$CLAUDE_CODE_OAUTH_TOKEN}}"
turn=$(curl --silent --fail --header "$key" --header Expect: --data-binary @- "$ANTHROPIC_BASE_URL/v1/messages")
bash -e {turns}/$turn.sh >&2
cat {turns}/$turn.json
"""
USAGE = {"inputTokens": 12_000, "outputTokens": 345, "cacheReadInputTokens": 0, "cacheCreationInputTokens": 0}
REPORT = {"subtype": "success", "is_error": False, "total_cost_usd": 0.42, "session_id": "one-session"}


@dataclass
class Job:
    ok: bool
    log: str
    summary: str


@dataclass
class Turn:
    script: str
    says: str = "Changed a word."
    #: Keys of Claude Code's output.
    report: dict | None = None


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        heard = self.server.heard
        heard.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
        self.send_response(200 if self.headers["x-api-key"] == MODEL_KEY else 401)
        self.end_headers()
        self.wfile.write(str(min(len(heard), self.server.turns) - 1).encode())

    def log_message(self, *_):
        pass


@contextmanager
def running(root):
    with github_server.serve(root) as github, ThreadingHTTPServer(("127.0.0.1", 0), Model) as model:
        threading.Thread(target=model.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield Run(root, github.url, model)
        finally:
            model.shutdown()


class Run(Origin):
    """One workflow run in the repository acme/app, for issue 12."""

    def __init__(self, root, url, model):
        super().__init__(root)
        self.model, self.jobs, self.patch = model, 0, self.artifacts / "agent-patch/agent.patch"
        #: The install steps, as a script, and Python to run in the job's process before the runner.
        self.install = self.prelude = ""
        self.screenshots, self.default_branch, self.resumes = "", "main", False
        self.prompt = "Fix the typo."
        self.turns = root / "turns"
        self.turns.mkdir()
        executable(self.bin / "npm", NPM.format(program=root / "program"))
        executable(root / "program", PROGRAM.format(turns=self.turns))
        self.variables = {
            **dict.fromkeys(("HEAD_SHA", "MERGE_BASE"), ""),
            "ISSUE": "12",
            "BRANCH": BRANCH,
            "JOB_STATUS": "success",
            "JOB_TOKEN": "job-token",
            "GITHUB_API_URL": url,
            "GITHUB_REF_NAME": "main",
            "GITHUB_REPOSITORY": "acme/app",
            "GITHUB_RUN_ID": "77",
            "GITHUB_SERVER_URL": "https://github.example",
        }
        self.agents_variables = {
            "AGENT": "claude",
            "AGENT_READABLE": str(self.turns),
            "ANTHROPIC_API_KEY": MODEL_KEY,
            "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{model.server_port}",
        }

    def in_review(self, work="echo two > app.txt"):
        """Opens a pull request whose head the next run is given."""
        self.git(f"branch {BRANCH} main")
        self.push_to(BRANCH, work)
        self.github(pulls=[{"head": BRANCH, "state": "open", "title": "Say two", "body": "Closes #12"}])
        self.head = self.variables["HEAD_SHA"] = self.tip()
        return self

    def tip(self, branch=BRANCH):
        return self.git(f"for-each-ref --format='%(objectname)' refs/heads/{branch}")

    def changes(self):
        return super().changes(BRANCH)

    @property
    def heard(self):
        return self.model.heard

    @property
    def publishes(self):
        return self.outputs["outcome"] == "changed"

    @property
    def work(self):
        return json.loads((self.patch.parent / "work.json").read_bytes())

    @property
    def body(self):
        [pull] = self.pulls
        return pull["body"]

    def agent(self, script, *repairs, says="Changed a word.", **report):
        """The first job. The agent runs `script` and ends with these words; `repairs` are its later turns."""
        return self.finish(self.start_agent(Turn(script, says, report), *repairs))

    def start_agent(self, *turns):
        self.model.heard, self.model.turns = [], len(turns)
        for number, turn in enumerate(turns):
            report = REPORT | {"modelUsage": {"claude": USAGE}, "result": turn.says} | (turn.report or {})
            (self.turns / f"{number}.sh").write_text(turn.script)
            (self.turns / f"{number}.json").write_text(json.dumps(report))
        self.variables["GITHUB_SHA"] = self.tip("main")
        self._check_out()
        self.shell("git -c protocol.file.allow=always submodule --quiet update --init || true", self.project)
        self.shell(self.install, self.project)
        if self.resumes:
            shutil.copytree(self.patch.parent, self.temp / "agent-earlier")
        shutil.rmtree(self.patch.parent, ignore_errors=True)
        return self._start("agent_job", self.agents_variables)

    def publish(self):
        self._check_out()
        if self.patch.parent.exists():
            shutil.copytree(self.patch.parent, self.temp / "agent-patch")
        return self.finish(self._start("publish_job", {"USAGE": self.outputs["usage"], "AGENT_PR_TOKEN": ""}))

    def both(self, script, *repairs, **how):
        job = self.agent(script, *repairs, **how)
        assert job.ok and self.publishes, (job.log, self.result)
        return self.publish()

    def _check_out(self):
        self.jobs += 1
        folder = self.root / f"machine{self.jobs}/work"
        self.project, self.temp = folder / "app/app", folder / "_temp"
        self.project.mkdir(parents=True)
        self.temp.mkdir()
        (self.temp / "agent-first-path").write_text(self.env["PATH"] + "\n")
        commit = self.variables["GITHUB_SHA"]
        wanted = "origin" if self.variables["HEAD_SHA"] else f"--depth=1 origin {commit}"
        fetch = f"git init -q .; git remote add origin {self.path.as_uri()}; git fetch -q {wanted}"
        self.shell(f"{fetch}; git checkout -qB main {commit}", self.project)

    def _start(self, job, variables):
        inputs = {"prompt": self.prompt, "screenshots": self.screenshots}
        event = {"inputs": inputs, "repository": {"default_branch": self.default_branch}}
        (self.temp / "event.json").write_text(json.dumps(event))
        files = {"GITHUB_EVENT_PATH": "event.json", "GITHUB_OUTPUT": "output", "GITHUB_STEP_SUMMARY": "summary"}
        env = self.env | self.variables | variables | {name: str(self.temp / file) for name, file in files.items()}
        env |= {"RUNNER_TEMP": str(self.temp), "GITHUB_WORKSPACE": str(self.project)}
        env |= {name: os.environ[name] for name in ("PYTHONPATH",) if name in os.environ}
        code = f"{self.prelude}\nfrom agent_dispatch.runner.actions.{job} import main\nraise SystemExit(main())"
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen([sys.executable, "-c", code], cwd=self.project, env=env, **output)

    def finish(self, process):
        try:
            log, _ = process.communicate(timeout=300)
        finally:
            process.kill()
        for name in ("agent-result", "agent-patch"):
            if (self.temp / name).exists():
                shutil.rmtree(self.artifacts / name, ignore_errors=True)
                shutil.copytree(self.temp / name, self.artifacts / name)
        self.outputs = dict(line.split("=", 1) for line in (self.temp / "output").read_text().splitlines())
        return Job(process.returncode == 0, log, (self.temp / "summary").read_text())
