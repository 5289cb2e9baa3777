"""`prompt`. It changes nothing."""

import sys
from typing import Annotated

import typer

from agent_dispatch.base.logs import printable
from agent_dispatch.cli.options import AsJson, GivenContext, issue_reference
from agent_dispatch.cli.output import print_json, tell
from agent_dispatch.views.prompt import preview


def prompt(
    cli: GivenContext,
    issue: Annotated[str, typer.Argument(metavar="OWNER/REPO#N", help="The issue, or its address.")],
    lane: Annotated[str | None, typer.Option(help="For this lane, and not the first that takes the issue.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print what an agent would be sent, and say why a comment or picture is left out."""
    found = preview(cli.runtime(dry_run=True), *issue_reference(issue), lane)
    if as_json:
        return print_json(found)
    print(printable(found.prompt) if sys.stdout.isatty() else found.prompt, end="", flush=True)
    tell(f"For lane {found.lane}, with {len(found.screenshots)} screenshot(s).")
    for each in found.comments_left_out:
        tell(f"Left out: comment {each.id} by {each.author}, because {each.why}.")
    for remark in found.remarks:
        tell(remark)
    return None
