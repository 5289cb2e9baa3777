"""`run`: one issue, on this machine, in the foreground."""

from typing import Annotated

import typer

from agent_dispatch.base.posix import require_posix
from agent_dispatch.cli.options import GivenContext
from agent_dispatch.core.claim.taking import Outlook


def run(
    cli: GivenContext,
    issue: Annotated[str, typer.Argument(help="Its number in this clone's repository, OWNER/REPO#N, or its URL.")],
    agent: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="claude, codex, gemini or opencode. Default: the first that you have."),
    ] = None,
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="Ask neither about an outsider's text nor before a push.")
    ] = False,
) -> None:
    """Take one issue to a proved pull request, with your own agent on this machine.

    It asks before each push, and follows the pull request until that is ready (exit 0) or needs a person (exit 1).
    Ctrl-C leaves the work running, and the same command returns to it.
    """
    require_posix("`run`")
    # These load the runner, which other commands need not wait for.
    from agent_dispatch.cli.running.opening import alone, open_issue
    from agent_dispatch.cli.running.whole_job import carry_through

    job = open_issue(cli, issue, agent)
    with alone(job):
        if carry_through(job, yes=yes) is not Outlook.READY:
            raise typer.Exit(1)
