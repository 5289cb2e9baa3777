"""What a session's process does: fetch, work, wait for consent if it must, publish, and say how it ended."""

import errno
import os
import shutil
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from agent_dispatch.base.errors import ConfigError, DispatchError
from agent_dispatch.base.logs import printable
from agent_dispatch.core.model.result import Fault
from agent_dispatch.core.model.runner_settings import RunnerSettings
from agent_dispatch.runner import checkouts
from agent_dispatch.runner.errors import Cancelled, RunFailed
from agent_dispatch.runner.git import Git
from agent_dispatch.runner.github import GitHub
from agent_dispatch.runner.handover import Result
from agent_dispatch.runner.job import Job
from agent_dispatch.runner.local import expiry, keeper
from agent_dispatch.runner.local.cache import Cache, git_environment
from agent_dispatch.runner.local.folder import ENDED_AS, PUBLISHED, WAITS, SessionFolder
from agent_dispatch.runner.local.order import REPOSITORIES, Handout, Order, without_paths
from agent_dispatch.runner.local.work import salvage, work
from agent_dispatch.runner.publish import publish
from agent_dispatch.runner.publish.remote import Remote
from agent_dispatch.runner.task import Task

_RUN_SECONDS = 60 * 60
_CANCELLED = "The session was cancelled."
_KILLED = "Its process was stopped before the work was finished, by a kill or a restart of the machine."
_KEPT = f"The work is kept for {expiry.KEPT_DAYS} days, on the machine that ran it."
_DISK_IS_FULL = "The disk that holds the sessions is full. Free some space."


@dataclass
class Worker:
    folder: SessionFolder
    handout: Handout
    #: `setup` and `test` as a commit's own files suggest them.
    detect: Callable[[Git, str], RunnerSettings]

    def run(self) -> None:
        """Wherever it is stopped, it can be run again with the errand `finish`."""
        folder = self.folder
        with suppress(Cancelled):
            if (result := folder.checkpoint()) is None:
                result = self._told(self._work() if self.handout.errand == "work" else self._recover())
                folder.save_checkpoint(result)
            if result.outcome != "changed":
                self._end(result)
            elif folder.waits_for_consent():
                folder.report(WAITS)
                checkouts.remove(folder.clone)
            elif not folder.is_cancelled:
                self._end(self._told(self._publish(result)))
        if folder.is_cancelled and folder.ending() is None:
            self._end(_failed(_CANCELLED, folder.checkpoint() or folder.kept_result()))

    @cached_property
    def _order(self) -> Order:
        return self.folder.order()

    @cached_property
    def _env(self) -> dict[str, str]:
        return {**self.handout.environment, keeper.MARK: str(self.folder.path)}

    @cached_property
    def _cache(self) -> Cache:
        path = self._home / REPOSITORIES / f"{self._order.repository_id}.git"
        return Cache(path, self._order.clone_url, git_environment(self._env) | {keeper.MARK: str(self.folder.path)})

    @property
    def _home(self) -> Path:
        return self.folder.path.parent.parent

    @property
    def _private(self) -> list[Path]:
        return list(map(Path, self._order.private))

    def _github(self) -> GitHub:
        return GitHub(self._order.api_url, self._order.repository, self.handout.token())

    def _work(self) -> Result:
        folder, order = self.folder, self._order
        try:
            folder.report(f"Fetching {order.repository}.")
            git = self._cache.fresh_clone(folder.clone, self.handout.token())
            task = folder.begin(self._default_commit(git))
            Remote.of(git, self.handout.token()).fetch(task.start)
            job = Job(
                task,
                self._github(),
                folder.kept,
                deadline=time.monotonic() + _RUN_SECONDS,
                progress=folder.report,
                earlier=folder.path.with_name(order.resume_from) / folder.kept.name if order.resume_from else None,
                fallback=self.detect(git, task.default_commit),
                screenshots=order.screenshots,
                site=order.site_url,
            )
        except (DispatchError, OSError) as error:
            return _failed(f"The agent did not start. {error}")
        result = work(job, order.choice, self._env, folder.clone, folder.scratch, self._private)
        # It may have been stopped after the proof, while it cleared up.
        return self._finished() or result

    def _default_commit(self, git: Git) -> str:
        ref = f"refs/remotes/origin/{self._order.default_branch}"
        if not git.succeeds("show-ref", "--quiet", "--verify", ref):
            raise RunFailed(f"The repository has no branch {self._order.default_branch}. Push a first commit.")
        return git.line("rev-parse", ref)

    def _finished(self) -> Result | None:
        return self.folder.kept_result() if self.folder.work() else None

    def _recover(self) -> Result:
        """What a process that was killed had come to."""
        folder = self.folder
        keeper.end_processes(folder.path)
        if finished := self._finished():
            checkouts.remove(folder.scratch)
            return finished
        paid = folder.kept_result()
        if (task := folder.task()) and folder.scratch.exists():
            folder.report("Keeping the work that the agent left.")
            try:
                salvage(task, self._order.choice, self._env, folder.clone, folder.scratch, folder.kept, self._private)
            except OSError as error:
                folder.report(f"Its workspace could not be read, and is left as it is. {error}")
        return _failed(_CANCELLED if folder.is_cancelled else _KILLED, paid)

    def _publish(self, finished: Result) -> Result:
        folder = self.folder
        folder.report(f"Pushing {self._order.branch}.")
        try:
            task = folder.task()
            if task is None:
                return _failed("The session's record of its first commit is gone, so nothing was pushed.", finished)
            git, github = self._clone_for(task), self._github()
            return publish(task, folder.kept, git, github, pr_token=None, run_url=None, kept_at=_KEPT)
        except (RunFailed, ConfigError, OSError) as error:
            retry = "Once that is mended, comment `/agent retry` on the issue: it pays for no new run."
            return _failed(f"The agent finished, but publishing failed. {error} {retry}", finished, "not_published")

    def _clone_for(self, task: Task) -> Git:
        """The clone of a process that was killed may hold one of git's locks."""
        if self.handout.errand == "work":
            return Git(self.folder.clone, self._cache.env)
        return self._cache.clone_with(task.default_commit, self.folder.clone, self.handout.token())

    def _told(self, result: Result) -> Result:
        """A failure's words may reach the issue, whose readers have no use for this machine's paths."""
        if result.outcome != "failed":
            return result
        summary = without_paths(result.summary, self._home, self._env)
        if summary == str(Cancelled()) and not self.folder.is_cancelled:
            summary = _KILLED
        if os.strerror(errno.ENOSPC) in summary or not shutil.disk_usage(self.folder.path).free:
            summary = f"{_DISK_IS_FULL} {summary}"
            if self.folder.work():  # Git takes a full disk for a damaged patch.
                result = result.model_copy(update={"fault": "not_published"})
        return result.model_copy(update={"summary": printable(summary)})

    def _end(self, result: Result) -> None:
        folder = self.folder
        folder.report(PUBLISHED if result.outcome == "changed" else f"{ENDED_AS} {result.outcome}: {result.summary}")
        if not folder.scratch.exists():  # Otherwise it holds work that could not be kept, and needs the clone.
            checkouts.remove(folder.clone)
        folder.end(result)
        expiry.expire(self._home)


def run_logged(worker: Worker) -> None:
    """After an unexpected failure the session counts as interrupted, and its log says why."""
    try:
        worker.run()
    except Exception:
        worker.folder.report(f"The session's process failed.\n{traceback.format_exc()}")


def _failed(summary: str, paid: Result | None = None, fault: Fault | None = None) -> Result:
    cost = paid.model_dump(include={"cost_usd", "tokens"}) if paid else {}
    return Result(outcome="failed", summary=summary, fault=fault, **cost)
