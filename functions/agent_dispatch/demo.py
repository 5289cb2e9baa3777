"""The demo's story. People and agents act in the sandbox; every event shown is what the dispatcher reported.

All calls are real HTTP on loopback. Only the clock is played, so that minutes pass at once.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx

from agent_dispatch.base.settings import Settings
from agent_dispatch.base.shipped import CONFIG
from agent_dispatch.bootstrap.runtime import Runtime, connect, open_runtime
from agent_dispatch.controller.events import Event
from agent_dispatch.hosts.local import LocalDispatcher, listening
from agent_dispatch.sandbox import AgentSession, Issue, Sandbox, VirtualClock

_REPOSITORY = "acme/app"
_POLICY = {
    "repositories": {_REPOSITORY: {}},
    "max_in_flight": 3,
    "automatic_delay_minutes": 0,
    "lanes": [
        {"name": "claude", "provider": "actions", "workflow": "agent.yml", "max_concurrent_tasks": 2},
        {"name": "devin", "provider": "devin", "organization": "org-sandbox", "max_concurrent_tasks": 2},
    ],
}


@dataclass(frozen=True)
class Scene:
    story: str
    webhooks: int
    events: list[Event]


class Stage:
    def __init__(self, sandbox: Sandbox, clock: VirtualClock, runtime: Runtime) -> None:
        self.sandbox, self.runtime, self._clock = sandbox, runtime, clock
        self.repo = sandbox.github.add_repository(_REPOSITORY)
        for agent in sandbox.agents.values():
            agent.connect(self.repo)
        self._events: list[Event] = []
        self.dispatcher = LocalDispatcher(runtime, lambda report: self._events.extend(report.events))
        self.address = ""

    def session(self, issue: Issue) -> AgentSession:
        return [session for session in self.sandbox.sessions if session.issue_number == issue.number][-1]

    def scene(self, story: str, minutes: float = 1) -> Scene:
        """Lets time pass, while GitHub delivers its webhooks and the dispatcher runs what falls due."""
        statuses = []
        for _ in range(int(minutes * 20)):
            statuses += self.sandbox.github.webhooks.drain(f"{self.address}/webhook")
            self.dispatcher.run_due()
            self._clock.advance(seconds=3)
        events, self._events = list(dict.fromkeys(self._events)), []
        return Scene(story, statuses.count(httpx.codes.ACCEPTED), events)


@contextmanager
def open_stage() -> Iterator[Stage]:
    clock = VirtualClock(datetime.now(UTC).replace(microsecond=0))
    with Sandbox(clock).serve() as sandbox, TemporaryDirectory() as folder, httpx.Client(trust_env=False) as client:
        policy = Path(folder, "policy.json")
        policy.write_text(json.dumps(json.loads((CONFIG / "dispatch.json").read_bytes()) | _POLICY))
        ours = {
            "AGENT_DISPATCH_POLICY": str(policy),
            "AGENT_DISPATCH_STORE": "sqlite:///:memory:",
            "GITHUB_WEBHOOK_SECRET": sandbox.github.webhooks.secret or "",
        }
        stage = Stage(sandbox, clock, open_runtime(connect(Settings(sandbox.env | ours), client, clock)))
        with listening(stage.dispatcher.app, "127.0.0.1", 0) as stage.address:
            yield stage


def play() -> Iterator[Scene]:
    with open_stage() as stage:
        yield from story(stage)


def story(stage: Stage) -> Iterator[Scene]:
    repo, sandbox = stage.repo, stage.sandbox
    yield stage.scene(
        f"The dispatcher serves {_REPOSITORY}, with two lanes (agents) of two sessions each. "
        "At most three issues may be with an agent or in review: those are its review slots."
    )

    typo = repo.open_issue("Fix typo in README", "The install section says 'pakage' instead of 'package'.")
    repo.open_issue("Rotate the API signing key", "Replace the key in `auth/keys.py` and revoke the old one.")
    guest = repo.open_issue("Fix broken link in docs/usage.md", "The link to the FAQ gives 404.", author="stranger")
    yield stage.scene("Three issues arrive: a typo, a change of keys, and a stranger's broken link.")

    sandbox.fail(*sandbox.actions.create_call, drop=True, after_effect=True)
    tests = repo.open_issue("Add a unit test for parse_date", "`parse_date` in dates.py has no test for leap years.")
    yield stage.scene("Another issue arrives. Its workflow run starts, but the reply to our request is lost.")

    guest.label("agent-ready", by="maintainer")
    yield stage.scene("A maintainer approves the stranger's issue. The first lane is full, so it goes to the second.")

    flag = repo.open_issue("Add a --quiet flag to the CLI", "In cli.py, `--quiet` should hide the progress bar.")
    repo.open_issue("Fix typo in the help text", "`cli.py` prints 'recieve' instead of 'receive'.")
    yield stage.scene("Two more arrive, and every review slot is taken.")

    stage.session(tests).fail()
    yield stage.scene("One session fails. Its issue needs attention, and its slot goes to the next issue.")

    stage.session(guest).ask("The FAQ has two copies, docs/faq.md and the wiki. Which should the link go to?")
    yield stage.scene("An agent asks a question. It appears on the issue, and the approver is mentioned.", minutes=6)

    guest.comment("/agent reply Link to docs/faq.md.", by="maintainer")
    yield stage.scene("The maintainer answers from the issue: /agent reply Link to docs/faq.md.")

    pulls = [stage.session(issue).deliver() for issue in (typo, guest, flag)]
    repo.open_issue("Fix typo in CONTRIBUTING.md", "It says 'teh' instead of 'the' in the first paragraph.")
    yield stage.scene("Three agents open their pull requests, and one more issue arrives.")

    first, second, third = filter(None, pulls)
    for pull in (second, third):
        pull.check("test", "success")
    first.check("test", "failure", log="##[error]tests/test_readme.py: 'pakage' is still in docs/install.md")
    yield stage.scene("CI fails on the first. The agent is sent back, with the log.", minutes=2)

    stage.session(typo).revise()
    first.check("test", "success")
    yield stage.scene("It pushes a commit, and CI passes. The issue's author is told, with the run's proof.", minutes=2)

    first.review("CHANGES_REQUESTED", "Please mend the changelog too.")
    yield stage.scene("A maintainer requests changes. The agent is sent back, with the review.", minutes=2)

    stage.session(typo).revise()
    first.check("test", "success")
    yield stage.scene("It pushes again, and CI passes. The reviewer is told that it is ready.", minutes=2)

    for pull in (first, second):
        pull.merge()
    yield stage.scene("Two are merged. Their issues close, and a freed slot is refilled.")

    started = [session.issue_number for session in sandbox.sessions if session.target is None]
    rounds = sum(len(session.rounds) for session in sandbox.sessions)
    yield Scene(
        f"By the agents' own records: {len(started)} starts for {len(set(started))} issues, and {rounds} rounds.", 0, []
    )
