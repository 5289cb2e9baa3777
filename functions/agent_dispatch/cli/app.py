"""The `agent-dispatch` command."""

import sys
from collections.abc import Callable, Sequence
from importlib.metadata import version
from io import TextIOWrapper
from pathlib import Path
from typing import Annotated

import typer

from agent_dispatch.base.errors import ConfigError, DispatchError, in_words
from agent_dispatch.cli import (
    backup,
    campaign,
    checking,
    dashboard,
    demo,
    dispatching,
    doctor,
    init,
    log,
    mcp,
    operating,
    prompt,
    prove,
    routing,
    run,
    serving,
    sessions,
    setup,
    stats,
    templates,
    viewing,
)
from agent_dispatch.cli.options import CliContext, PolicyFile, RoutingFile, cli_context
from agent_dispatch.cli.output import say, tell
from agent_dispatch.cli.repeats import RefusingRepeats
from agent_dispatch.cli.shared_options import with_shared_options
from agent_dispatch.cli.variables import refuse_misspelt

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _add(panel: str, *commands: Callable[..., None]) -> None:
    for command in commands:
        app.command(cls=RefusingRepeats, rich_help_panel=panel)(with_shared_options(command))


# In the order of the help page.
_add("Dispatch", run.run, demo.demo, serving.serve, dispatching.sweep, dispatching.reconcile)
_add("Dispatch", campaign.campaign, routing.route, prove.prove)
_add("Set up", init.init)
templates.register(app)
_add("Set up", checking.check, setup.setup, doctor.doctor)
_add("See", viewing.explain, prompt.prompt, viewing.status, stats.stats, log.log, viewing.report, dashboard.dashboard)
_add("Operate", operating.retry, operating.cancel, operating.pause, operating.resume, operating.retire)
_add("Operate", backup.backup, backup.restore)
_add("Sessions", sessions.sources, mcp.mcp)
app.add_typer(sessions.sessions, name="sessions", rich_help_panel="Sessions")


def _print_version(asked: bool) -> None:
    if asked:
        say(f"agent-dispatch {version('agent-dispatch')}")
        raise typer.Exit


@app.callback()
def _common(
    context: typer.Context,
    policy: PolicyFile = None,
    routing: RoutingFile = None,
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Hands GitHub issues to coding agents: never twice, and never faster than CI and reviewers can absorb."""
    context.obj = cli_context(context, policy, routing)
    refuse_misspelt(context.obj.environment)


def main(arguments: Sequence[str] | None = None, cli: CliContext | None = None) -> None:
    """Exits 0 when done or safely deferred, 1 when something needs a look, and 2 for usage or configuration."""
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # An issue's title may have characters that the locale lacks.
    try:
        app(arguments, prog_name="agent-dispatch", obj=cli or CliContext(folder=Path()))
    except DispatchError as error:
        tell(f"Error: {in_words(error)}")
        sys.exit(2 if isinstance(error, ConfigError) else 1)
    except OSError as error:  # Such as a full disk behind standard output.
        tell(f"Error: {error}")
        sys.exit(1)
