"""From a trusted repository to a session that is ready to run, on Actions and on the user's machine alike."""

import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from agent_dispatch.core.model import runner_settings, settings_file
from agent_dispatch.core.model.runner_settings import RunnerSettings
from agent_dispatch.runner import conventions, handover, prepare, prompts, screenshots
from agent_dispatch.runner.agents.program import Program
from agent_dispatch.runner.checkouts import Checkouts
from agent_dispatch.runner.collect import Collector
from agent_dispatch.runner.errors import RunFailed
from agent_dispatch.runner.git import Git
from agent_dispatch.runner.github import GitHub, GitHubFailed, PullRequest
from agent_dispatch.runner.proof import Proof
from agent_dispatch.runner.prove import prove
from agent_dispatch.runner.session import Session
from agent_dispatch.runner.snapshots import Beginning
from agent_dispatch.runner.task import Task
from agent_dispatch.runner.workspace import Workspace

_SETUP_SECONDS = 20 * 60


@dataclass(frozen=True)
class Job:
    task: Task
    #: It is only read.
    github: GitHub
    #: The folder in which the work is left.
    kept: Path
    #: When the run must have ended, by `time.monotonic`.
    deadline: float
    progress: Callable[[str], None]
    #: What an earlier run left in its `kept`, to go on from.
    earlier: Path | None = None
    #: For a repository that has no settings file.
    fallback: RunnerSettings = field(default_factory=RunnerSettings)
    #: Those that the dispatcher chose, and the address of GitHub's pages.
    screenshots: str = ""
    site: str = "https://github.com"
    #: What messages call `kept`, if not by its path.
    kept_name: str | None = None


@dataclass(frozen=True)
class Places:
    """The folders that a job has besides its checkouts."""

    root: Path

    @property
    def attachments(self) -> Path:
        """Files that the prompt refers to. Commands must be able to read it."""
        return self.root / "attachments"

    @property
    def agents_home(self) -> Path:
        return self.root / "agents-home"

    @property
    def tests_home(self) -> Path:
        """Apart from the agent's, so that nothing passes thanks to what the agent put there."""
        return self.root / "tests-home"


@contextmanager
def open_session(job: Job, copies: Checkouts, start: Callable[[Workspace], Program]) -> Iterator[Session]:
    """Raises `RunFailed` only before the model is paid. The agent's workspace is removed on leaving."""
    task, git, places = job.task, copies.source.git, Places(copies.folder)
    settings, pull = _settings(job, git), _pull_request(job)
    base = prepare.base_to_merge(task, git)
    for line in _commands_in_words(settings, is_detected=settings is job.fallback):
        job.progress(line)
    places.attachments.mkdir()
    extras = [
        copies.sandbox.briefing,
        "" if task.is_planning else conventions.briefing(task, git, job.github, settings, pull),
        screenshots.fetch(job.screenshots, task.issue, job.github, job.site, places.attachments, job.progress),
    ]

    def judge(commit: str, seconds: float) -> Proof:
        clean = partial(copies.open, home=places.tests_home)
        return prove(git, _merge_base(task, git, pull, commit), commit, settings, clean, seconds, job.progress)

    def setup_seconds() -> float:
        return min(_SETUP_SECONDS, job.deadline - time.monotonic())

    with copies.open(task.start, places.agents_home) as workspace:
        job.progress("Preparing the agent's copy of the project.")
        try:
            prepared = prepare.prepare(task, workspace, settings.setup, base, setup_seconds())
        except RunFailed as error:  # The sandbox may have refused a host that `setup` needs.
            raise RunFailed("\n\n".join([str(error), *copies.sandbox.remarks()]), error.fault) from None
        program, beginning = start(workspace), prepared.beginning
        extras.append(_resume(job.earlier, workspace, beginning, places.attachments))

        def install_again() -> None:
            if settings.setup and prepare.changes_dependencies(workspace, beginning):
                job.progress("The dependencies have changed, so `setup` runs again.")
                workspace.for_setup.shell(settings.setup, setup_seconds())

        if job.earlier:
            install_again()
        yield Session(
            task=task,
            prompt=prompts.first(task, settings, prepared, extras),
            program=program,
            collector=Collector(
                workspace, beginning, program.leaves_behind, copies.source.install_steps_own(beginning.installed)
            ),
            git=git,
            prove=judge,
            before_repair=install_again,
            sandbox=copies.sandbox,
            kept=job.kept,
            kept_name=job.kept_name or str(job.kept),
            deadline=job.deadline,
            progress=job.progress,
            title=pull.title if pull else None,
            notes=list(prepared.notes),
        )


def _settings(job: Job, git: Git) -> RunnerSettings:
    content = git.file(job.task.default_commit, settings_file.PATH)
    try:
        return job.fallback if content is None else runner_settings.parse(content)
    except settings_file.InvalidFile as error:
        raise RunFailed(f"The agent did not start. {error}") from None


def _commands_in_words(settings: RunnerSettings, is_detected: bool) -> Iterator[str]:
    if is_detected and (settings.setup or settings.test):
        yield f"These commands were worked out from the project. To choose others, put them in {settings_file.PATH}."
    if settings.setup:
        yield f"Setup: {settings.setup}"
    yield f"Test: {settings.test or f'none, so nothing can be proved. Add `test` to {settings_file.PATH}.'}"
    yield from (f"Check: {check}" for check in settings.checks)


def _pull_request(job: Job) -> PullRequest | None:
    with suppress(GitHubFailed):
        return job.github.pull_request(job.task.branch) if job.task.head else None
    return None


def _merge_base(task: Task, git: Git, pull: PullRequest | None, commit: str) -> str:
    """Where the whole pull request leaves its base."""
    if task.head is None:
        return task.default_commit
    base = task.merge_base or (pull.base if pull else task.default_branch)
    return git.line("merge-base", f"refs/remotes/origin/{base}", commit)


def _resume(earlier: Path | None, workspace: Workspace, beginning: Beginning, attachments: Path) -> str:
    """Brings back what an earlier run kept, and returns what to tell the agent."""
    if earlier is None or not (earlier / handover.PATCH).is_file():
        return ""
    if prepare.restore(workspace, beginning, earlier):
        return prompts.RESTORED
    return prompts.not_restored(str(shutil.copyfile(earlier / handover.PATCH, attachments / "earlier.patch")))
