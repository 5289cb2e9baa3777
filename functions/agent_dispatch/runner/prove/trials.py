"""Runs the commands that the verdict asks for, each tree in a clean workspace, within one budget of time."""

import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from agent_dispatch.core.model.runner_settings import JUNIT_FILE, RunnerSettings
from agent_dispatch.runner.errors import RunFailed
from agent_dispatch.runner.git import Git
from agent_dispatch.runner.proof import CommandRun, Proof, Tree
from agent_dispatch.runner.prove.junit import BadReport, read_report
from agent_dispatch.runner.prove.outcome import Command, Outcome, Request, Trial, outcome_of, outcome_of_tests
from agent_dispatch.runner.prove.trees import commit_of, read_change
from agent_dispatch.runner.prove.verdict import Finding, judge
from agent_dispatch.runner.prove.words import short
from agent_dispatch.runner.workspace import Checkout, Workspace

TREE_IN_WORDS: dict[Tree, str] = {
    "change": "the change",
    "base": "the base",
    "new_tests_on_base": "the new tests without the change",
    "old_tests_on_change": "the old tests with the change",
}
_MAX_PROVING_TESTS = 50
_MAX_REMARKS = 3
#: Tests may hang without the fix, and must leave time for the other trees. They get this many times as long as they
#: took with the change, and no less than the seconds below.
_PATIENCE, _LEAST_SECONDS = 10, 120


def prove(
    git: Git,
    base: str,
    head: str,
    settings: RunnerSettings,
    checkout: Checkout,
    seconds: float,
    progress: Callable[[str], None] = lambda _: None,
) -> Proof:
    """Judges `head` against the merge base `base`. It adds objects to `git`, and changes nothing else there."""
    deadline = time.monotonic() + seconds
    base, head = git("rev-parse", f"{base}^{{commit}}", f"{head}^{{commit}}").split()
    change = read_change(git, base, head, settings.test_paths)
    trials = _Trials(Command("setup", settings.setup), checkout, deadline, progress)
    commits: dict[Tree, str] = {}
    steps = judge(change, settings)
    try:
        request = next(steps)
        while True:
            if request.tree not in commits:
                commits[request.tree] = commit_of(request.tree, git, base, head, change)
            request = steps.send(trials.run(request, commits[request.tree]))
    except StopIteration as end:
        finding: Finding = end.value
    return Proof(
        verdict=finding.verdict,
        summary=" ".join([finding.summary, *list(trials.remarks)[:_MAX_REMARKS]]),
        commit=head,
        weakened=finding.weakened,
        proving_tests=tuple(map(short, finding.proving_tests[:_MAX_PROVING_TESTS])),
        runs=tuple(_marked_if_flaky(run, finding) for run in trials.runs),
        failure=finding.failure,
    )


def _marked_if_flaky(run: CommandRun, finding: Finding) -> CommandRun:
    is_flaky = run.ending == "failed" and (run.tree, Command(run.key, run.command)) in finding.flaky
    return run.model_copy(update={"ending": "flaky"}) if is_flaky else run


@dataclass
class _Trials:
    setup: Command
    checkout: Checkout
    deadline: float
    progress: Callable[[str], None]
    runs: list[CommandRun] = field(default_factory=list)
    #: Sentences, in order and each once.
    remarks: dict[str, None] = field(default_factory=dict)

    def run(self, request: Request, commit: str) -> Trial:
        if time.monotonic() >= self.deadline:
            return dict.fromkeys(request.commands, Outcome("stopped", "ran out of time"))
        try:
            with self.checkout(commit) as workspace:
                return self._run_in(workspace, request)
        except RunFailed as error:
            return dict.fromkeys(request.commands, Outcome("stopped", f"could not run ({short(str(error))})"))

    def _run_in(self, workspace: Workspace, request: Request) -> Trial:
        trial: dict[Command, Outcome] = {}
        if self.setup.script.strip():
            setup = trial[self.setup] = self._command(workspace.for_setup, request.tree, self.setup)
            if setup.ending != "passed":
                return dict.fromkeys(request.commands, _after_failed(setup)) | trial
        return trial | {c: self._command(workspace, request.tree, c) for c in request.commands if c != self.setup}

    def _command(self, workspace: Workspace, tree: Tree, command: Command) -> Outcome:
        if (seconds := self._seconds_for(tree, command)) <= 0:
            return Outcome("stopped", "ran out of time")
        self.progress(f"Running `{short(command.script)}` on {TREE_IN_WORDS[tree]}")
        # No earlier command can have left anything under this name.
        junit = workspace.scratch / f"junit-{uuid.uuid4().hex}.xml"
        ran = workspace.shell(command.script, seconds, {JUNIT_FILE: str(junit)})
        if command.key == "test":
            try:
                outcome = outcome_of_tests(ran, read_report(junit, workspace.tree))
            except BadReport as error:
                outcome = outcome_of_tests(ran, None, str(error))
        else:
            outcome = outcome_of(ran)
        self.remarks |= {f"`{command.key}` {remark}.": None for remark in outcome.remarks}
        notes = [note for note in (outcome.what, *outcome.remarks) if note != "passed"]
        self.runs.append(
            CommandRun(
                key=command.key,
                command=command.script,
                tree=tree,
                ending=outcome.ending,
                seconds=round(ran.seconds, 2),
                note="; ".join(notes),
            )
        )
        return outcome

    def _seconds_for(self, tree: Tree, command: Command) -> float:
        left = self.deadline - time.monotonic()
        passed = [run.seconds for run in self.runs if run.key == "test" and run.ending == "passed"]
        if command.key == "test" and tree != "change" and passed:
            return min(left, max(_LEAST_SECONDS, _PATIENCE * passed[0]))
        return left


def _after_failed(setup: Outcome) -> Outcome:
    """Such a run says nothing of the command, for better or worse."""
    return replace(setup, ending="stopped", what=f"could not run, since `setup` {setup.what}")
