"""The job that publishes. It runs on a fresh machine, and is the only one that can write."""

import json
import os

from agent_dispatch.base.logs import remember_secret
from agent_dispatch.runner.actions.inputs import read_task
from agent_dispatch.runner.actions.step import Step
from agent_dispatch.runner.errors import RunFailed
from agent_dispatch.runner.git import Git
from agent_dispatch.runner.handover import Result
from agent_dispatch.runner.publish import publish, recovery_commands

_TOKENS = ("JOB_TOKEN", "AGENT_PR_TOKEN")


def main() -> int:
    return run(Step(dict(os.environ)))


def run(step: Step) -> int:
    env, run_id = step.env, step.env["GITHUB_RUN_ID"]
    for name in _TOKENS:
        remember_secret(env[name].strip())
    try:
        task = read_task(env, step.event)
        if env["JOB_STATUS"] != "success":
            raise RunFailed(
                "The agent finished, but the repository or the kept work could not be fetched for publishing. "
                "To try that again, comment `/agent retry` on the issue.",
                "not_published",
            )
    except RunFailed as error:
        usage = json.loads(env["USAGE"] or "{}")
        return step.report(Result(outcome="failed", summary=str(error), fault=error.fault, **usage))
    git = Git(step.project, {name: value for name, value in env.items() if name not in _TOKENS})
    run_url = f"{env['GITHUB_SERVER_URL']}/{task.repository}/actions/runs/{run_id}"
    result = publish(task, step.kept, git, step.github, pr_token=env["AGENT_PR_TOKEN"], run_url=run_url)
    return step.report(result, recovery_commands(task, step.kept, run_id) if result.outcome == "failed" else ())
