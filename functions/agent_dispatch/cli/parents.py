"""Parents on the terminal."""

from collections.abc import Sequence
from typing import Annotated

import typer

from agent_dispatch.base.errors import ConfigError
from agent_dispatch.bootstrap.runtime import Runtime
from agent_dispatch.cli.options import issue_reference
from agent_dispatch.cli.output import print_table, say
from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.parent.record import StepState
from agent_dispatch.views.parents import ParentView, StepView, parent_named

ParentName = Annotated[
    str | None,
    typer.Argument(metavar="[OWNER/REPO#N]", help="Only this parent issue and its steps, such as a campaign."),
]


def given_parent(runtime: Runtime, text: str, repo: str | None) -> IssueRecord:
    if repo is not None:
        raise ConfigError("A parent and --repo both say what to cover. Choose one.")
    return parent_named(runtime, *issue_reference(text))


def print_parents(parents: Sequence[ParentView]) -> None:
    """Two lines for each, however many steps it has."""
    if parents:
        say("\nParents (`status OWNER/REPO#N` lists the steps)", "bold")
    for parent in parents:
        say(f"{_name(parent)} {parent.title}")
        say(f"  {parent.message}{f' Cost: {parent.cost}.' if parent.cost else ''}")


def print_parent(parent: ParentView) -> None:
    """The steps that need a person come first."""
    say(f"{_name(parent)} {parent.title}", "bold")
    say(f"{parent.reason}: {parent.message}")
    for label, text in (("Canaries", parent.canaries), ("Cost", parent.cost), ("Next", parent.next)):
        if text:
            say(f"{label}: {text}")
    steps = sorted(parent.steps, key=lambda step: step.state is not StepState.NEEDS_PERSON)
    if steps:
        say()
        rows = ((_name(step), step.state_in_words, step.cost, _about(step, parent)) for step in steps)
        print_table(("Step", "State", "Cost", "Detail"), rows)


def _name(issue: ParentView | StepView) -> str:
    return f"{issue.repository}#{issue.number}"


def _about(step: StepView, parent: ParentView) -> str:
    title = None if step.title == parent.title else step.title
    note = step.note and f"> {' '.join(step.note.split())}"
    return "\n".join(filter(None, (title, step.message, note, step.pull_request)))
