"""Generates a workflow from the files in source/."""

import re
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from agent_dispatch.base.errors import ConfigError
from agent_dispatch.runner.actions.machine import FIRST_PATH, JOB_MINUTES
from agent_dispatch.runner.agents.catalogue import AGENTS
from agent_dispatch.workflows import bundle
from agent_dispatch.workflows.identity import VERSION, Form, Identity

INSTALL_START = "# >>> your install steps"
INSTALL_END = "# <<< your install steps"

_CENTRAL = re.compile(r"(?P<repository>[A-Za-z0-9][\w-]*/[\w.-]+)(?:@(?P<ref>\w[\w./-]*))?", re.ASCII)


def render(agent: str, install: str = "") -> str:
    """The standalone workflow. `install` is the YAML of zero or more steps, unindented."""
    return _generate("workflow.yml.j2", agent, "standalone", install=install.splitlines())


def render_reusable(agent: str) -> str:
    """The central workflow, which other repositories call."""
    return _generate("workflow.yml.j2", agent, "reusable", install=[])


def render_caller(agent: str, central: str) -> str:
    """The short file that calls the central workflow of `central`: OWNER/REPO, or OWNER/REPO@REF."""
    found = _CENTRAL.fullmatch(central.strip())
    if not found:
        raise ConfigError("Name the central workflow's repository as OWNER/REPO or OWNER/REPO@REF, such as acme/ci@v1.")
    return _generate("caller.yml.j2", agent, "caller", central=found["repository"], ref=found["ref"] or "main")


def _generate(source: str, agent: str, form: Form, **values: object) -> str:
    if agent not in AGENTS:
        raise ConfigError(f"There is no such agent. Use one of {', '.join(AGENTS)}.")
    heading = Identity(agent, VERSION, form).heading
    if form != "caller":
        values["agents_runner"] = bundle.packed(bundle.for_the_agent(AGENTS[agent]))
        values["publishing_runner"] = bundle.packed(bundle.for_publishing())
    return _sources().get_template(source).render(agent=AGENTS[agent], form=form, heading=heading, **values)


@cache
def _sources() -> Environment:
    # Jinja's own `{{` and `{#` are GitHub's and bash's too.
    sources = Environment(
        loader=PackageLoader(__package__, "source"),
        variable_start_string="<{",
        variable_end_string="}>",
        comment_start_string="<#",
        comment_end_string="#>",
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    sources.globals |= {
        "install_start": INSTALL_START,
        "install_end": INSTALL_END,
        "first_path": FIRST_PATH,
        "job_minutes": JOB_MINUTES,
    }
    return sources
