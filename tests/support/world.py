"""One world for the stories: the sandbox, a virtual clock, and the real dispatcher on a store of its own."""

import io
import json
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass, replace
from unittest import mock

import httpx

from agent_dispatch.base.settings import Settings
from agent_dispatch.base.shipped import CONFIG
from agent_dispatch.bootstrap.runtime import connect, open_runtime
from agent_dispatch.cli.app import main
from agent_dispatch.cli.options import CliContext
from agent_dispatch.controller.events import Report
from agent_dispatch.core.claim.rules import LABEL as CLAIM_LABEL
from agent_dispatch.core.render.comment import STATUS_MARK
from agent_dispatch.core.spend.record import Cost
from agent_dispatch.hosts.local import HANDLERS, LocalDispatcher
from agent_dispatch.queue.local import LocalQueue
from agent_dispatch.queue.request import Job, Request
from agent_dispatch.sandbox import Sandbox, VirtualClock
from agent_dispatch.store.tables import ISSUES, SPEND

# The labels of the shipped policy.
READY = "agent-ready"
ELIG = "agent:eligible"
DISP = "agent:dispatched"
ATTN = "agent:needs-attention"

#: Most stories open the same issue many times, and are not about the wait before an automatic start.
AT_ONCE = {"automatic_delay_minutes": 0, "automatic_skip_duplicates": False}
SIMPLE = ("Fix typo in README.md", "The install section says 'pakage' instead of 'package'.")
ACTIONS_LANE = {"name": "claude", "provider": "actions", "workflow": "agent.yml"}
JULES_LANE = {"name": "jules", "provider": "jules"}


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class World:
    """Serves acme/app under the shipped policy, with every agent connected. `policy` is as for `configure`."""

    def __init__(self, folder, store=None, base="dispatch", **policy):
        self.folder = folder
        self.clock = VirtualClock()
        self.sandbox = Sandbox(self.clock)
        self.github, self.jules = self.sandbox.github, self.sandbox.jules
        self.client = httpx.Client(transport=self.sandbox.transport())
        self.repo = self.add_repository("acme/app")
        self.env = self.sandbox.env | {
            "AGENT_DISPATCH_STORE": store or f"sqlite:///{folder}/store.db",
            "AGENT_DISPATCH_POLICY": str(folder / "policy.json"),
            "GITHUB_WEBHOOK_SECRET": self.github.webhooks.secret,
        }
        self.configure(base, **policy)

    def add_repository(self, name):
        repo = self.github.add_repository(name)
        for agent in self.sandbox.agents.values():
            agent.connect(repo)
        return repo

    def configure(self, base=None, *, as_shipped=False, **keys):
        """Changes keys of the policy, after going back to a shipped one if `base` names it, and restarts."""
        if base:
            self.policy = json.loads((CONFIG / f"{base}.json").read_bytes()) | {"repositories": {"acme/app": {}}}
            if base == "dispatch" and not as_shipped:
                self.policy |= AT_ONCE
        self.policy |= keys
        (self.folder / "policy.json").write_text(json.dumps(self.policy))
        self.restart()

    def restart(self):
        """A new process: what was only in memory is gone, and `env` is read again."""
        self.queue = LocalQueue(self.clock)
        self.runtime = open_runtime(connect(Settings(self.env), self.client, self.clock), (), self.queue)
        self.store = self.runtime.store
        self._dispatcher = None

    def lose_store(self):
        """The new one has another address, so its operator deletes the label that names the old one."""
        for repo in self.github.repositories.values():
            repo.labels.pop(CLAIM_LABEL, None)
        self.env["AGENT_DISPATCH_STORE"] = f"sqlite:///{self.folder}/store-{self.sandbox.world.serial()}.db"
        self.restart()

    def issue(self, title=SIMPLE[0], body=SIMPLE[1], *, repo=None, **how):
        """By default the owner's, and simple enough for the automatic route."""
        return (repo or self.repo).open_issue(title, body, **how)

    def approved(self, *args, author="stranger", **how):
        """A stranger's issue that a maintainer has approved."""
        issue = self.issue(*args, author=author, **how)
        self.wait(seconds=2)
        issue.label(READY, by="maintainer")
        return issue

    def started(self, *args, **how):
        """An approved issue and its session, a minute after the sweep that started it."""
        issue = self.approved(*args, **how)
        self.sweep(repo=issue.repo)
        self.wait(minutes=1)
        (session,) = self.sessions(issue)
        return issue, session

    def wait(self, **duration):
        """Time passes, and the dispatcher does not run."""
        self.clock.advance(**duration)

    def sweep(self, issue=None, *, repo=None, bootstrap_labels=False):
        number = issue.number if issue else None
        request = Request(issue_number=number, fill_capacity=issue is None, bootstrap_labels=bootstrap_labels)
        return self._handle("sweep", request, issue.repo if issue else repo)

    def reconcile(self, *, repo=None, depth="resting"):
        request = Request(issue_number=None, fill_capacity=True, bootstrap_labels=False, job=Job(depth))
        return self._handle("reconcile", request, repo)

    def _handle(self, function, request, repo):
        report, repo = Report(), repo or self.repo
        HANDLERS[function](self.runtime, replace(request, repository=repo.full_name, repository_id=repo.id), report)
        return report

    def serve(self, *, minutes=1, step_seconds=3):
        """Time passes with `serve` running: webhooks arrive, and timers and tasks fall due."""
        self._dispatcher = self._dispatcher or LocalDispatcher(self.runtime)
        web = self._dispatcher.app.test_client()
        for _ in range(round(minutes * 60 / step_seconds)):
            self.github.webhooks.drain(lambda d: web.post("/webhook", data=d.body, headers=d.headers).status_code)
            self._dispatcher.run_due()
            self.wait(seconds=step_seconds)

    def cli(self, *arguments, stdin=b"", cwd=None):
        """`env` has no PATH and `cwd` is none, so this machine's logins and this project's remote are out of reach."""
        out, err, code = io.TextIOWrapper(io.BytesIO(), "utf-8", newline=""), io.StringIO(), 0
        typed = io.TextIOWrapper(io.BytesIO(stdin.encode() if isinstance(stdin, str) else stdin))
        with redirect_stdout(out), redirect_stderr(err), mock.patch("sys.stdin", typed):
            try:
                main([str(argument) for argument in arguments], CliContext(self.env, self.client, self.clock, cwd))
            except SystemExit as stopped:
                code = stopped.code
        out.flush()
        return Result(code, out.buffer.getvalue().decode(), err.getvalue())

    def sessions(self, issue):
        """By the agents' own records."""
        return [s for s in self.sandbox.sessions if s.issue_number == issue.number and s.repo is issue.repo]

    @property
    def starts(self):
        """The issue of every session that carries a marker, in the order of their making."""
        return [s.issue_number for s in self.sandbox.sessions if s.text.startswith("[agent-dispatch ")]

    def record(self, issue):
        return ISSUES.get(self.store, issue.repo.id, issue.number)

    def state(self, issue):
        """The attempt's state and the reason's code."""
        record = self.record(issue)
        return (record.current_attempt.state.shown if record.current_attempt else "waiting"), record.why.reason

    def spent(self, issue):
        """By the ledger, over all its attempts."""
        entries = (
            x.entry for x in SPEND.scan(self.store) if (x.repository_id, x.number) == (issue.repo.id, issue.number)
        )
        return Cost.of(entries).amount

    def status_comment(self, issue):
        (comment,) = [c for c in issue.comments if c.body.startswith(STATUS_MARK)]
        return comment.body

    def calls(self, service=None, method=None, path=""):
        """Since the last `forget_calls`."""
        calls = self.sandbox.calls
        return [c for c in calls if service in (None, c.service) and method in (None, c.method) and path in c.path]

    @property
    def writes(self):
        return [call for call in self.sandbox.calls if call.writes]

    def forget_calls(self):
        self.sandbox.calls.clear()


def reasons(report):
    return [event.reason for event in report.events]
