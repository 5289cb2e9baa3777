"""One run of an agent: it works, its work is collected and proved, and what failed goes back to it."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from agent_dispatch.base.logs import printable
from agent_dispatch.core.model.result import split_answers, with_answers
from agent_dispatch.runner import account, handover, prompts
from agent_dispatch.runner.agents.program import Program, Report
from agent_dispatch.runner.collect import Collected, Collector
from agent_dispatch.runner.errors import Cancelled, RunFailed
from agent_dispatch.runner.git import Git
from agent_dispatch.runner.handover import Result, Work
from agent_dispatch.runner.outcome import Change, Ending, judge, judge_plan
from agent_dispatch.runner.proof import Proof
from agent_dispatch.runner.sandbox import Sandbox
from agent_dispatch.runner.task import Task

MAX_REPAIRS = 2
AGENT_MINUTES = 45
#: The agent's time ends this long before the run's, so that its work can still be proved.
_PROOF_RESERVE_SECONDS = 8 * 60
_SHORTEST_REPAIR_SECONDS = 60


@dataclass(frozen=True)
class _Try:
    ending: Ending
    collected: Collected
    #: Once it has been proved.
    work: Work | None = None

    @property
    def failure(self) -> str | None:
        return self.work.proof.failure if self.work and self.work.proof.verdict == "fails" else None


@dataclass
class Session:
    task: Task
    #: The first that the agent is given.
    prompt: str
    program: Program
    collector: Collector
    #: The trusted repository, in which the patch becomes a commit.
    git: Git
    #: Judges that commit, within so many seconds.
    prove: Callable[[str, float], Proof]
    before_repair: Callable[[], None]
    sandbox: Sandbox
    #: The folder in which the work is left, and what messages call it.
    kept: Path
    kept_name: str
    #: When the run must have ended, by `time.monotonic`.
    deadline: float
    progress: Callable[[str], None]
    #: In a round, the pull request's title.
    title: str | None = None
    notes: list[str] = field(default_factory=list)
    has_kept_all: bool = False
    _agent_seconds: float = 0
    #: By review thread, from all of the agent's messages in this run.
    _answers: dict[str, str] = field(default_factory=dict)

    def run(self) -> Result:
        """Whatever the agent has done is in `kept` when this returns, after a failure or a cancellation too."""
        if self.task.is_planning:
            return self._plan()
        best = self._try(self.prompt, None)
        for _ in range(MAX_REPAIRS):
            if best.failure is None or not self._has_room_to_repair():
                break
            self.progress("The failure goes back to the agent.")
            latest = self._try(prompts.repair(best.failure, best.collected.withheld), best)
            if latest.work is None and latest.ending.fault != "usage_limit":
                self.notes.append(
                    f"The agent was asked to mend the failure, and did not: {latest.ending.summary[:500]}"
                )
                break
            best = latest
        return self._keep(best)

    def _plan(self) -> Result:
        """Nothing is collected, so there is nothing that could be proved or published."""
        ending = judge_plan(self._ask(self.prompt, None), datetime.now().astimezone())
        self.has_kept_all = True
        return self._result(ending, printable(ending.summary))

    def _try(self, prompt: str, earlier: _Try | None) -> _Try:
        report = self._ask(prompt, earlier)
        self.notes += [note for note in report.notes if note not in self.notes]
        self._answers |= split_answers(report.message or "")[1]
        collected = self._collect()
        if collected.patch is None and self._gives_a_new_title(report):
            collected.patch = ""
        ending = judge(report, _change(collected), collected.problems, datetime.now().astimezone())
        if ending.outcome != "changed":
            return _Try(ending, collected)
        if earlier and earlier.collected.patch == collected.patch:
            return _Try(Ending("declined", ending.summary), collected)
        try:
            # The job may be killed while the tests run.
            self._keep(_Try(Ending("failed", "The run was stopped while the work was being tested."), collected))
            return _Try(ending, collected, self._proved(ending.summary, collected, earlier.work if earlier else None))
        except RunFailed as error:
            return _Try(Ending("failed", str(error), error.fault), collected)
        except Cancelled as cancelled:
            self.deadline = 0
            return _Try(Ending("failed", str(cancelled)), collected)

    def _ask(self, prompt: str, earlier: _Try | None) -> Report:
        began = time.monotonic()
        try:
            if earlier:
                with suppress(RunFailed):  # The agent can still mend what needs nothing new.
                    self.before_repair()
            self.progress(f"{self.program.title} is working.")
            return self.program.ask(prompt, self._agents_time())
        except Cancelled as cancelled:
            self.deadline = 0
            return Report(error=str(cancelled))
        finally:
            self._agent_seconds += time.monotonic() - began

    def _agents_time(self) -> float:
        left_of_the_run = self.deadline - time.monotonic() - _PROOF_RESERVE_SECONDS
        return min(AGENT_MINUTES * 60 - self._agent_seconds, left_of_the_run)

    def _has_room_to_repair(self) -> bool:
        is_spent = self.task.max_spend is not None and (self.program.cost_usd or 0) >= self.task.max_spend
        if is_spent or self._agents_time() < _SHORTEST_REPAIR_SECONDS:
            self.notes.append(
                f"The run had no {'money' if is_spent else 'time'} left for the agent to mend the failure."
            )
            return False
        return self.program.session is not None

    def _collect(self) -> Collected:
        try:
            return self.collector.collect()
        except RunFailed as error:
            return Collected(problems=[f"The agent's work could not be collected. {error}"], is_whole=False)
        except Cancelled:  # It comes only once.
            self.deadline = 0
            return self._collect()

    def _gives_a_new_title(self, report: Report) -> bool:
        is_plain_round = self.title is not None and self.collector.beginning.merge is None
        return is_plain_round and account.parse(report.message or "").title not in (None, self.title)

    def _proved(self, message: str, collected: Collected, earlier: Work | None) -> Work:
        with TemporaryDirectory() as folder:
            git = self.git.with_env(GIT_INDEX_FILE=f"{folder}/index")
            git("read-tree", self.task.start)
            git("apply", "--cached", "--allow-empty", "--whitespace=nowarn", stdin=collected.patch or "")
            tree = git.line("write-tree")
        merge = self.collector.beginning.merge
        commit = self.git.scratch_commit(tree, self.task.start, *([merge.base] if merge else []))
        if earlier and account.parse(earlier.message).title and not account.parse(message).title:
            message = f"{earlier.message}\n\n{message}"
        proof = self.prove(commit, self.deadline - time.monotonic())
        return Work(
            agent=self.program.title,
            message=printable(message),
            proof=proof,
            tree=tree,
            withheld=tuple(collected.withheld),
            repairs=earlier.repairs + 1 if earlier else 0,
        )

    def _result(self, ending: Ending, summary: str) -> Result:
        return Result(
            outcome=ending.outcome,
            summary=summary,
            cost_usd=None if self.program.cost_usd is None else round(self.program.cost_usd, 6),
            tokens=self.program.tokens,
            fault=ending.fault,
            resets_at=ending.resets_at,
        )

    def _keep(self, latest: _Try) -> Result:
        collected, ending, work = latest.collected, latest.ending, latest.work
        notes = tuple(map(printable, [*self.notes, *self.sandbox.remarks()]))
        withheld = _withheld(collected, self.kept_name)
        summary = _summary(work.message) if work else "\n\n".join([ending.summary, *withheld, *notes])
        result = self._result(ending, account.summary(printable(with_answers(summary, self._answers))))
        files = self.collector.files_of(collected)
        if collected.patch is not None:
            files[handover.RESULT] = result.as_json()
        if work:
            files[handover.WORK] = work.model_copy(update={"notes": notes}).model_dump_json()
        handover.keep(self.kept, files)
        self.has_kept_all = collected.is_whole
        return result


def _change(collected: Collected) -> Change:
    if collected.patch is None:
        return "none"
    return "merge" if collected.merge_only else "edits"


def _summary(message: str) -> str:
    said = account.parse(message)
    return said.description or said.commit_message or said.title or ""


def _withheld(collected: Collected, kept_name: str) -> list[str]:
    paths = ", ".join(each.path for each in collected.withheld[:20])
    return [f"Withheld, and kept in {kept_name}: {paths}"] if paths else []
