"""The job that runs the agent and proves its work. Its token can only read."""

import os
import shutil
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import mkdtemp
from typing import NoReturn

from agent_dispatch.base.logs import remember_secret
from agent_dispatch.core.model import runner_settings, settings_file
from agent_dispatch.core.model.runner_settings import RunnerSettings
from agent_dispatch.runner import checkouts, conventions, handover, prepare, prompts
from agent_dispatch.runner.actions import machine, screenshots
from agent_dispatch.runner.actions.inputs import read_task
from agent_dispatch.runner.actions.step import Step
from agent_dispatch.runner.agents.catalogue import AGENTS, Agent
from agent_dispatch.runner.agents.claude import Claude
from agent_dispatch.runner.agents.codex import Codex
from agent_dispatch.runner.agents.gemini import Gemini
from agent_dispatch.runner.agents.install import install
from agent_dispatch.runner.agents.model_proxy import SHORTEST_KEY
from agent_dispatch.runner.agents.opencode import OpenCode
from agent_dispatch.runner.agents.program import Options, Program
from agent_dispatch.runner.collect import Collector
from agent_dispatch.runner.errors import Cancelled, RunFailed
from agent_dispatch.runner.git import Git
from agent_dispatch.runner.github import GitHubFailed, PullRequest
from agent_dispatch.runner.handover import Result
from agent_dispatch.runner.proof import Proof
from agent_dispatch.runner.prove import prove
from agent_dispatch.runner.sandbox import reach
from agent_dispatch.runner.session import Session
from agent_dispatch.runner.snapshots import Beginning
from agent_dispatch.runner.task import Task
from agent_dispatch.runner.workspace import Workspace

_PROGRAMS: dict[str, type[Program]] = {"claude": Claude, "codex": Codex, "gemini": Gemini, "opencode": OpenCode}
_SETUP_SECONDS = 20 * 60


def main() -> int:
    step = Step(dict(os.environ))
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _cancel)
    try:
        result = run(step)
    except RunFailed as error:
        result = Result(outcome="failed", summary=str(error), fault=error.fault)
    except Cancelled as cancelled:
        result = Result(outcome="failed", summary=str(cancelled))
    return step.report(result)


def _cancel(*_: object) -> NoReturn:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    raise Cancelled


def run(step: Step) -> Result:
    """Raises `RunFailed` only before the model is paid."""
    task, agent = read_task(step.env, step.event), AGENTS[step.env["AGENT"]]
    secret, key = _key(step, agent)
    env, deadline = machine.own_variables(step), time.monotonic() + machine.seconds_left(step)
    _check_the_job(step, task, agent, Git(step.project, env))
    with _folder(step) as folder:
        original = checkouts.copy_original(step.project, task.default_commit, folder / "original", env)
        git, attachments = original.git, folder / "attachments"
        settings, pull = _settings(task, git), _pull_request(step, task)
        base = prepare.base_to_merge(task, git)
        attachments.mkdir()
        extras = [conventions.briefing(task, git, step.github, settings), _screenshots(step, task, attachments)]
        installed = install(agent, folder / "program", env)
        # The tests get a home folder of their own, so that nothing passes thanks to what the agent put in its.
        agents_home, tests_home = folder / "agents-home", folder / "tests-home"
        for home in (agents_home, tests_home):
            reach.furnish(home, Path(step.env["HOME"]))
        with machine.sandbox(step, [original.objects, attachments, *installed.paths]) as sandbox:
            copies = checkouts.Checkouts(original, sandbox, folder)

            def judge(commit: str, seconds: float) -> Proof:
                clean = partial(copies.open, home=tests_home)
                return prove(git, _merge_base(task, git, pull, commit), commit, settings, clean, seconds, step.log)

            with copies.open(task.start, agents_home) as workspace:
                step.log("Preparing the agent's copy of the project.")
                seconds = min(_SETUP_SECONDS, machine.seconds_left(step))
                prepared = prepare.prepare(task, workspace, settings.setup, base, seconds)
                extras.append(_resume(step, workspace, prepared.beginning, attachments))
                withheld = original.install_steps_own(prepared.beginning.installed)
                session = Session(
                    task=task,
                    agent_title=agent.title,
                    program=_PROGRAMS[agent.name](
                        installed, workspace, Options(task.model, task.max_spend, secret, attachments)
                    ),
                    key=key,
                    collector=Collector(workspace, prepared.beginning, agent.scratch, withheld),
                    git=git,
                    prove=judge,
                    kept=step.kept,
                    deadline=deadline,
                    progress=step.log,
                    title=pull.title if pull else None,
                    notes=[*prepared.notes, *_notes(step)],
                )
                result = session.run(prompts.first(task, settings, prepared, extras))
                step.save(result)  # Removing the copies can take longer than a cancelled job has.
    return result


def _key(step: Step, agent: Agent) -> tuple[str, str]:
    """The secret's name and its value."""
    keys = {name: "".join(step.env.get(name, "").split()) for name in agent.secrets}
    for value in (*keys.values(), step.env["JOB_TOKEN"]):
        if len(value) >= SHORTEST_KEY:
            remember_secret(value)
    for name, key in keys.items():
        if not (key.isascii() and key.isprintable()):
            raise RunFailed(f"The secret {name} has a character that no key has. Paste the key again.", "bad_key")
        if key:
            return name, key
    where = "Settings > Secrets and variables > Actions"
    raise RunFailed(f"Add the secret {' or '.join(agent.secrets)} in {where}.", "bad_key")


def _check_the_job(step: Step, task: Task, agent: Agent, git: Git) -> None:
    if agent.name == "opencode" and not all((task.model or "").partition("/")):
        raise RunFailed(
            "OpenCode needs a model, as provider/model. Name it in the dispatch policy or the variable AGENT_MODEL."
        )
    if step.env["JOB_STATUS"] == "cancelled":
        if machine.seconds_left(step) < 0:
            raise RunFailed(f"The job reached its limit of {machine.JOB_MINUTES} minutes.", "limit")
        raise Cancelled
    if not git.succeeds("merge-base", "--is-ancestor", task.default_commit, "HEAD"):
        raise RunFailed("The repository could not be checked out. The run's log says why.")
    if step.env["JOB_STATUS"] != "success":
        raise RunFailed("An install step failed, so the agent did not start. The run's log says why.")
    if not git.succeeds("cat-file", "-e", task.start):
        raise RunFailed(f"{task.branch} no longer has the commit {task.start[:7]}, so the agent did not start.")


@contextmanager
def _folder(step: Step) -> Iterator[Path]:
    folder = Path(mkdtemp(prefix="agent-", dir=step.temp))
    try:
        yield folder
    finally:
        checkouts.remove(folder)


def _settings(task: Task, git: Git) -> RunnerSettings:
    try:
        return runner_settings.parse(git.file(task.default_commit, settings_file.PATH) or b"")
    except settings_file.InvalidFile as error:
        raise RunFailed(f"The agent did not start. {error}") from None


def _pull_request(step: Step, task: Task) -> PullRequest | None:
    with suppress(GitHubFailed):
        return step.github.pull_request(task.branch) if task.head else None
    return None


def _merge_base(task: Task, git: Git, pull: PullRequest | None, commit: str) -> str:
    """Where the whole pull request leaves its base."""
    if task.head is None:
        return task.default_commit
    base = task.merge_base or (pull.base if pull else task.default_branch)
    return git.line("merge-base", f"refs/remotes/origin/{base}", commit)


def _screenshots(step: Step, task: Task, folder: Path) -> str:
    wanted = step.event["inputs"].get("screenshots") or ""
    return screenshots.fetch(wanted, task.issue, step.github, step.env["GITHUB_SERVER_URL"], folder)


def _resume(step: Step, workspace: Workspace, beginning: Beginning, attachments: Path) -> str:
    """Brings back what an earlier run kept, and returns what to tell the agent."""
    earlier = step.temp / "agent-earlier"
    if not (earlier / handover.PATCH).is_file():
        return ""
    if prepare.restore(workspace, beginning, earlier):
        return prompts.RESTORED
    return prompts.not_restored(str(shutil.copyfile(earlier / handover.PATCH, attachments / "earlier.patch")))


def _notes(step: Step) -> list[str]:
    step.log(f"These variables are kept from the agent and the tests: {', '.join(reach.secret_variables(step.env))}")
    return (
        ["The sandbox was turned off, so the agent could reach the job's secrets."]
        if machine.is_unconfined(step)
        else []
    )
