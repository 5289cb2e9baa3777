"""The job that runs the agent and proves its work. Its token can only read."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import mkdtemp

from agent_dispatch.runner import checkouts
from agent_dispatch.runner.actions import machine
from agent_dispatch.runner.actions.inputs import read_task
from agent_dispatch.runner.actions.step import Step
from agent_dispatch.runner.agents import programs
from agent_dispatch.runner.agents.catalogue import AGENTS, Agent
from agent_dispatch.runner.agents.install import install
from agent_dispatch.runner.agents.login import Login, key_for
from agent_dispatch.runner.agents.makers import Options
from agent_dispatch.runner.agents.model_proxy import remembered
from agent_dispatch.runner.errors import Cancelled, RunFailed, cancel_on_signals
from agent_dispatch.runner.git import Git
from agent_dispatch.runner.handover import Result
from agent_dispatch.runner.job import Job, Places, open_session
from agent_dispatch.runner.sandbox import reach
from agent_dispatch.runner.task import Task


def main() -> int:
    step = Step(dict(os.environ))
    cancel_on_signals()
    try:
        result = run(step)
    except RunFailed as error:
        result = Result(outcome="failed", summary=str(error), fault=error.fault)
    except Cancelled as cancelled:
        result = Result(outcome="failed", summary=str(cancelled))
    return step.report(result)


def run(step: Step) -> Result:
    """Raises `RunFailed` only before the model is paid."""
    task, agent = read_task(step.env, step.event), AGENTS[step.env["AGENT"]]
    login, env = _login(step, agent), machine.own_variables(step)
    _check_the_job(step, task, agent, Git(step.project, env))
    step.log(f"These variables are kept from the agent and the tests: {', '.join(reach.secret_variables(step.env))}")
    with _folder(step) as folder:
        original = checkouts.copy_original(step.project, task.default_commit, folder / "original", env)
        places, installed = Places(folder), install(agent, folder / "program", env)
        for home in (places.agents_home, places.tests_home):
            reach.furnish(home, Path(step.env["HOME"]))
        start = partial(
            programs.start, Options(agent, installed, login, task.model, task.max_spend, places.attachments)
        )
        with (
            machine.sandbox(step, [original.objects, places.attachments, *installed.paths]) as sandbox,
            open_session(_job(step, task), checkouts.Checkouts(original, sandbox, folder), start) as session,
        ):
            result = session.run()
            step.save(result)  # Removing the copies can take longer than a cancelled job has.
    return result


def _job(step: Step, task: Task) -> Job:
    earlier = step.temp / "agent-earlier"
    return Job(
        task,
        step.github,
        step.kept,
        deadline=time.monotonic() + machine.seconds_left(step),
        progress=step.log,
        earlier=earlier if earlier.exists() else None,
        screenshots=step.event["inputs"].get("screenshots") or "",
        site=step.env["GITHUB_SERVER_URL"],
        kept_name="the artifact agent-patch",
    )


def _login(step: Step, agent: Agent) -> Login:
    remembered(step.env["JOB_TOKEN"])
    if login := key_for(agent, step.env, "secret"):
        return login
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
