"""Commits, and what CI says of them: check runs in their suites, and commit statuses."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from hashlib import sha1
from typing import NamedTuple, Protocol

from agent_dispatch.sandbox.github.people import Person
from agent_dispatch.sandbox.github.runs import Annotation, Job, Run, RunEvents, WorkflowRunner
from agent_dispatch.sandbox.world import atomic

ACTIONS = "github-actions"
_WORST_FIRST = ("action_required", "startup_failure", "failure", "timed_out", "cancelled", "success", "neutral")
_JOBLESS = ("action_required", "startup_failure")
_BILLING = "The job was not started because recent account payments have failed or your spending limit is too low."

Annotations = Iterable[str | tuple[str, int, str]]  # a message, or a path, a line and a message


class CommitStatus(NamedTuple):
    id: int
    context: str
    state: str
    description: str | None
    time: datetime


@dataclass(eq=False)
class Suite:
    commit: Commit = field(repr=False)
    id: int
    app: str
    run: Run | None  # Actions has a suite for each run
    checks: list[Check] = field(default_factory=list)
    verdict: str | None = None  # of a run that ended before it had a job

    @property
    def conclusion(self) -> str | None:
        if self.run:
            return self.run.conclusion
        return _worst(self.checks)

    @property
    def status(self) -> str:
        return "completed" if self.conclusion else "in_progress"

    @property
    def in_rollup(self) -> bool:
        """Copilot's own runs sit on the commit, and are not among its checks."""
        return not (self.run and self.run.event == "dynamic" and "copilot" in self.run.workflow.file)

    def add(self, name: str, conclusion: str | None, log: str = "", annotations: Annotations = ()) -> Check:
        """The name may be taken, as in a matrix."""
        check = Check(self, name, log, annotations)
        self.commit.repo.checks[check.id] = check
        self.checks.append(check)
        if self.run:
            self.run.jobs.append(check)
        if not (self.run and conclusion in _JOBLESS):
            self.commit.repo.events.check("created", check)
        if conclusion:
            check.complete(conclusion)
        else:
            self.settle()
        return check

    def run_failed_jobs_again(self) -> None:
        """The run keeps its id. Each job that did not pass gets a new check run, which takes the old one's place."""
        assert self.run
        again = [check for check in self.checks if check.conclusion in ("failure", "timed_out", "cancelled")]
        self.checks = [check for check in self.checks if check not in again]
        self.run.attempt, self.run.jobs = self.run.attempt + 1, list(self.checks)
        for check in again:
            self.add(check.name, None)

    def settle(self) -> None:
        conclusion = self.verdict or _worst(self.checks)
        if self.run and conclusion:
            self.run.complete(conclusion)
        elif self.run:
            self.run.resume()
        if conclusion:
            self.commit.repo.events.suite(self)


def _worst(checks: list[Check]) -> str | None:
    conclusions = {check.conclusion for check in checks}
    return None if None in conclusions else next((each for each in _WORST_FIRST if each in conclusions), "skipped")


class Check(Job):
    """A check run. In a suite of Actions it is also a job."""

    def __init__(self, suite: Suite, name: str, log: str, annotations: Annotations) -> None:
        self.world = suite.commit.world
        super().__init__(50_000_000_000 + self.world.serial(), name, self.world.second(), self.world.second())
        self.suite = suite
        self.log: str | None = log  # None: it has expired
        self.annotations += (each if isinstance(each, str) else Annotation(*each) for each in annotations)
        self.summary: str | None = None
        self.ended_serial: int | None = None

    @atomic
    def complete(self, conclusion: str = "success") -> None:
        if conclusion not in (*_WORST_FIRST, "skipped", "stale", "billing"):
            raise ValueError(f"a check cannot conclude {conclusion!r}")
        if conclusion in ("billing", "skipped"):
            self.started_at = self.log = None
        if conclusion == "billing":
            conclusion, self.annotations = "failure", [_BILLING]
        self.conclusion, self.completed_at, self.ended_serial = conclusion, self.world.second(), self.world.serial()
        if self.suite.run and conclusion in _JOBLESS:
            self._end_without_a_job(self.suite.run, conclusion)
        else:
            self.suite.commit.repo.events.check("completed", self)
        self.suite.settle()

    def _end_without_a_job(self, run: Run, conclusion: str) -> None:
        if len(run.jobs) > 1:
            raise ValueError(f"only a run with no other job can conclude {conclusion}")
        self.suite.verdict, self.suite.checks, run.jobs = conclusion, [], []
        del self.suite.commit.repo.checks[self.id]


class Commit:
    def __init__(
        self, repo: CheckRunner, branch: str, by: str | None, serial: int, time: datetime, sha: str | None = None
    ) -> None:
        self.repo, self.world = repo, repo.world
        self.branch, self.by, self.serial, self.time = branch, by, serial, time
        self.sha = sha or sha1(f"{repo.id}:{serial}".encode(), usedforsecurity=False).hexdigest()
        self.suites: list[Suite] = []
        self.statuses: dict[str, CommitStatus] = {}  # the latest of each context
        self.pull_number: int | None = None
        self.from_fork = False
        self.signed = False
        self.parents: list[Commit] = []
        repo.commits[self.sha] = self

    def __repr__(self) -> str:
        return f"<commit {self.sha[:7]} by {self.by}>"

    @property
    def checks(self) -> list[Check]:
        """Superseded ones too."""
        return [check for suite in self.suites for check in suite.checks]

    @atomic
    def check(
        self,
        name: str = "test",
        conclusion: str | None = "failure",
        log: str = "",
        annotations: Annotations = (),
        app: str = ACTIONS,
        workflow: str = "ci.yml",
        event: str | None = None,
    ) -> Check:
        event = event or self._usual_event
        jobless = app == ACTIONS and conclusion in _JOBLESS
        suite = None if jobless else self._suite_for(name, app, workflow, event)
        return (suite or self.new_suite(workflow, event, app)).add(name, conclusion, log, annotations)

    @property
    def _usual_event(self) -> str:
        return "pull_request" if self.pull_number else "push"

    def _suite_for(self, name: str, app: str, workflow: str, event: str) -> Suite | None:
        """The latest, unless the name is taken there."""
        for suite in reversed(self.suites):
            if suite.app == app and (not suite.run or (suite.run.workflow.file, suite.run.event) == (workflow, event)):
                return None if suite.verdict or any(check.name == name for check in suite.checks) else suite
        return None

    @atomic
    def new_suite(self, workflow: str = "ci.yml", event: str | None = None, app: str = ACTIONS) -> Suite:
        """For Actions, a run that has no job yet."""
        run = None
        if app == ACTIONS:
            run = self.repo.add_run(
                workflow=workflow, event=event or self._usual_event, branch=self.branch, sha=self.sha
            )
            run.jobs = []
        self.suites.append(Suite(self, 40_000_000_000 + self.world.serial(), app, run))
        return self.suites[-1]

    @atomic
    def status(self, context: str, state: str, description: str | None = None) -> CommitStatus:
        if state not in ("pending", "success", "failure", "error"):
            raise ValueError(f"a commit status cannot be {state!r}")
        id = 30_000_000_000 + self.world.serial()
        status = self.statuses[context] = CommitStatus(id, context, state, description, self.world.second())
        self.repo.events.status(self, status)
        return status


class CheckEvents(RunEvents, Protocol):
    def check(self, action: str, check: Check) -> None: ...
    def suite(self, suite: Suite) -> None: ...
    def status(self, commit: Commit, status: CommitStatus) -> None: ...
    def pushed(self, before: Commit, after: Commit, sender: Person | None) -> None: ...


class CheckRunner(WorkflowRunner):
    """A repository's commits and their checks. Every base branch has the default branch's tip."""

    events: CheckEvents

    def __init__(self, events: CheckEvents) -> None:
        WorkflowRunner.__init__(self, events)
        self.commits: dict[str, Commit] = {}
        self.checks: dict[int, Check] = {}
        self.required_checks: set[str] = set()
        #: Whether the branch's rules are classic protection, and not a ruleset.
        self.classic_protection = False
        self.requires_signatures = False
        self.requires_up_to_date = False
        self.tip = Commit(self, self.default_branch, "owner", 0, self.created_at)
        self.base_commits = [self.tip]  # oldest first

    @atomic
    def push(self, *, by: str | None = "maintainer", sha: str | None = None) -> Commit:
        before = self.tip
        self.tip = Commit(self, self.default_branch, by, self.world.serial(), self.world.second(), sha)
        self.base_commits.append(self.tip)
        self.events.pushed(before, self.tip, self.github.actor(by))
        return self.tip

    def base_check(self, name: str = "test", conclusion: str | None = "failure") -> Check:
        return self.tip.check(name, conclusion)
