"""`template`: a workflow or a shipped policy, for those who installed the package and have no checkout."""

import sys
from typing import Annotated

import typer

from agent_dispatch import workflows
from agent_dispatch.base.errors import ConfigError
from agent_dispatch.base.shipped import CONFIG

_POLICIES = ("dispatch", "jules", "routing", "dispatch.schema", "routing.schema", "repository.schema")
_NAMES = ", ".join((*workflows.AGENTS, *_POLICIES))


def template(
    name: Annotated[str, typer.Argument(help=f"One of {_NAMES}.")],
    reusable: Annotated[
        bool, typer.Option("--reusable", help="Print the agent's workflow as a central one, for others to call.")
    ] = False,
    caller: Annotated[
        str | None,
        typer.Option(metavar="OWNER/REPO[@REF]", help="Print the short file that calls the central workflow there."),
    ] = None,
) -> None:
    """Print an agent workflow or a policy to start from.

    For completion in an editor, save a schema beside its file. Name it as "$schema" in a policy, and start
    .github/agent-dispatch.yml with `# yaml-language-server: $schema=FILE`.
    """
    sys.stdout.write(_text(name.lower().removesuffix(".json").removesuffix(".yml"), reusable, caller))


def _text(name: str, reusable: bool, caller: str | None) -> str:
    if name in _POLICIES:
        if reusable or caller is not None:
            raise ConfigError(f"--reusable and --caller are for an agent's workflow: {', '.join(workflows.AGENTS)}.")
        return (CONFIG / f"{name}.json").read_text(encoding="utf-8")
    if name not in workflows.AGENTS:
        raise ConfigError(f"There is no such template. Use one of {_NAMES}.")
    if caller is None:
        return workflows.render_reusable(name) if reusable else workflows.render(name)
    if reusable:
        raise ConfigError("Use --reusable for the central repository's file, or --caller for the others', not both.")
    return workflows.render_caller(name, caller)


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel="Set up")(template)
