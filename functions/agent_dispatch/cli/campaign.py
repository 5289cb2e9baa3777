"""`campaign`: one change in many repositories."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from agent_dispatch.base.errors import ServiceError
from agent_dispatch.base.settings import read_text
from agent_dispatch.bootstrap.runtime import Runtime
from agent_dispatch.cli.in_bulk import as_a_person, patiently
from agent_dispatch.cli.options import AsJson, DryRun, GivenContext, Yes
from agent_dispatch.cli.output import confirm, print_json, say, tell
from agent_dispatch.github.sub_issues import MadeIssue
from agent_dispatch.operations.campaign import (
    Campaign,
    Made,
    begin,
    carry_out,
    look,
    parent_issue,
    plan,
    yield_to_an_earlier,
)
from agent_dispatch.views.words import count

#: GitHub ends a request after this long. By then, a write of a run that was killed before this one began has landed.
_SETTLING_SECONDS = 10
_FILE_HELP = "The change, in Markdown. Its first line is the title."
_REPO_HELP = "Where to make it: a repository, or a pattern such as 'acme/*'. Repeat it for more, the canaries first."
_CANARY_HELP = "Hold the rest until this many have merged."


def campaign(
    cli: GivenContext,
    file: Annotated[Path, typer.Argument(metavar="FILE", help=_FILE_HELP)],
    repo: Annotated[list[str], typer.Option(metavar="PATTERN", help=_REPO_HELP)],
    home: Annotated[str, typer.Option("--in", metavar="OWNER/REPO", help="The repository for the parent issue.")],
    canary: Annotated[int, typer.Option(min=0, metavar="N", help=_CANARY_HELP)] = 0,
    dry_run: DryRun = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Make one change in many repositories: open a parent issue and a sub-issue in each, and approve them."""
    issue = parent_issue(read_text(file.expanduser(), "The campaign", 2**20), canary, str(file))
    runtime, show = cli.runtime_in_force(dry_run=True), tell if as_json else say
    runtime = replace(runtime, connections=replace(runtime.connections, github=as_a_person(cli)))
    settled_at = runtime.clock.monotonic() + _SETTLING_SECONDS
    planned = plan(runtime, issue, cli.selection(home), [cli.selection(each) for each in repo], canary)
    made = look(runtime, planned)
    _show(planned, made, canary, show)
    question = _question(planned, made)
    if question and (dry_run or not confirm(question, yes=yes)):
        tell("Nothing was made.")
    elif question:
        runtime.clock.sleep(max(settled_at - runtime.clock.monotonic(), 0))
        before, made = made, _carry_out(runtime, planned, made, show)
        show(_ending(planned, before, made))
    else:
        show(_ending(planned, made, made))
    if as_json:
        steps = [{"repository": each.full_name, "issue": made.steps.get(each.id)} for each in planned.targets]
        print_json({"parent": made.parent, "approved": made.is_approved, "steps": steps, "left_out": planned.left_out})


def _show(planned: Campaign, made: Made, canaries: int, show: Callable[[str], None]) -> None:
    show(f"Parent, {made.parent.url if made.parent else f'in {planned.home.full_name}'}: {planned.issue.title}")
    for line in planned.issue.body.splitlines():
        show(f"  > {line}".rstrip())
    show(f"\n{count(len(planned.targets), 'step')}:")
    names = [f"{step.repository}#{step.number}, made already" for step in made.steps.values()]
    for place, name in enumerate([*names, *(target.full_name for target in made.missing(planned))]):
        show(f"  {name} (canary)" if place < canaries else f"  {name}")
    if planned.left_out:
        show("\nLeft out:")
    for name, why in planned.left_out.items():
        show(f"  {name}: {why}")
    show("")


def _question(planned: Campaign, made: Made) -> str | None:
    """None where nothing is left to do."""
    missing = len(made.missing(planned))
    steps = count(missing, "sub-issue")
    if made.was_approved:
        return f"Add {steps}?" if missing else None
    approve = f"approve the work as {planned.login}?"
    if made.parent is None:
        return f"Make the parent and {steps}, and {approve}"
    return f"Make {steps} more, and {approve}" if missing else f"Every step exists. Now {approve}"


def _carry_out(runtime: Runtime, planned: Campaign, shown: Made, show: Callable[[str], None]) -> Made:
    def announce(new: MadeIssue) -> None:
        show(f"Made {new.url}")

    try:
        parent = patiently(runtime.clock, partial(begin, runtime, planned, shown))
        if shown.parent is None:
            announce(parent)
            patiently(runtime.clock, partial(yield_to_an_earlier, runtime, planned, parent))
        return patiently(runtime.clock, partial(carry_out, runtime, planned, parent, announce))
    except ServiceError as error:
        raise ServiceError(f"{error}\nThe campaign is not finished. Run this again: nothing is made twice.") from None


def _ending(planned: Campaign, before: Made, after: Made) -> str:
    assert after.parent is not None
    name = f"{after.parent.repository}#{after.parent.number}"
    if not after.is_approved:
        standing = f"The approval of {name} was withdrawn. To go on, add the label `{planned.label}` to it."
    elif before.was_approved and before.missing(planned):
        standing = (
            f"{name} was approved before these steps were added, so they wait. "
            f"To approve them, remove its label `{planned.label}` and add it again."
        )
    else:
        standing = f"{name} is approved, with {count(len(after.steps), 'step')}."
    left_out = f" Left out, as said above: {len(planned.left_out)}." if planned.left_out else ""
    return f"{standing}{left_out}\nFollow it with `agent-dispatch status {name}`, or at {after.parent.url}"
