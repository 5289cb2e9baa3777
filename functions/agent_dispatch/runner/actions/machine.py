"""The job's machine: its sandbox, and how it was before the install steps."""

import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from agent_dispatch.runner.actions.step import Step
from agent_dispatch.runner.errors import RunFailed
from agent_dispatch.runner.sandbox import Sandbox, bubblewrap, reach, unconfined

JOB_MINUTES = 60
#: The job's first step writes its PATH here.
FIRST_PATH = "agent-first-path"
#: For uploading the artifacts, and for what came before the first step.
_MARGIN_SECONDS = 180


def seconds_left(step: Step) -> float:
    began = (step.temp / FIRST_PATH).stat().st_mtime
    return began + JOB_MINUTES * 60 - _MARGIN_SECONDS - time.time()


def own_variables(step: Step) -> dict[str, str]:
    """For the runner's own tools, which must not be those that the project chose."""
    path = (step.temp / FIRST_PATH).read_text(encoding="utf-8").strip()
    return reach.variables(step.env) | {"PATH": path}


def _is_unconfined(step: Step) -> bool:
    chosen = step.env.get("AGENT_SANDBOX", "").strip().lower()
    if chosen not in ("", "on", "off"):
        raise RunFailed("The variable AGENT_SANDBOX must be on or off.")
    return chosen == "off"


@contextmanager
def sandbox(step: Step, readable: Sequence[Path]) -> Iterator[Sandbox]:
    variables = reach.variables(step.env)
    if _is_unconfined(step):
        with unconfined.set_aside(step.project):
            yield unconfined.Unconfined(variables, "the job's secrets", step.project)
        return
    # The runner's own folder, two above this one, has the login with which the machine takes jobs.
    private = [Path(step.env["HOME"]), step.temp.parent.parent, step.temp.parent, step.temp]
    toolchains = [*reach.toolchains(step.env, private), *reach.downloads(Path(step.env["HOME"]))]
    yield bubblewrap.Bubblewrap(_bubblewrap(step), step.project, variables, [*toolchains, *readable], private)


def _bubblewrap(step: Step) -> str:
    """Only GitHub's own machines, which are thrown away, are changed to get it."""
    env = own_variables(step)
    if step.env.get("RUNNER_ENVIRONMENT") == "github-hosted":
        for command in (bubblewrap.ALLOW_NAMESPACES, bubblewrap.INSTALL, ("apt-get", "update"), bubblewrap.INSTALL):
            with suppress(RunFailed):
                return bubblewrap.working_program(env["PATH"])
            subprocess.run(["sudo", "--non-interactive", *command], env=env, stdin=subprocess.DEVNULL, check=False)
    return bubblewrap.working_program(env["PATH"])
