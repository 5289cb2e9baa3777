"""`init`: make a repository ready for the Actions lane, or this machine for the local one."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from agent_dispatch.base.errors import ConfigError, DispatchError
from agent_dispatch.base.logs import printable, redact
from agent_dispatch.bootstrap.policies import load_policies
from agent_dispatch.cli.in_bulk import as_a_person
from agent_dispatch.cli.init_local import set_up_local_lane
from agent_dispatch.cli.init_pull_requests import set_up_by_pull_request
from agent_dispatch.cli.options import AsJson, CliContext, GivenContext, Yes
from agent_dispatch.cli.output import print_json, say, tell
from agent_dispatch.core.model import settings_file
from agent_dispatch.core.model.patterns import is_pattern, matching
from agent_dispatch.core.policy.dispatch import Policy
from agent_dispatch.github.addresses import api_url, site_url
from agent_dispatch.onboarding import files, settings_plan, summary, workflow_file
from agent_dispatch.onboarding.checklist import Checklist
from agent_dispatch.onboarding.project import detect
from agent_dispatch.onboarding.repository_settings import RepositorySettings
from agent_dispatch.workflows import AGENTS, Agent

_AGENT_HELP = f"One of {', '.join(AGENTS)}. Default: that of the existing workflow, or else claude."
_LOCAL_HELP = "Instead of a workflow: write a policy under which `serve` runs the agent on this machine."
_PULL_REQUEST_HELP = "With no clone: open a set-up pull request in each repository that --repo matches, as in 'acme/*'."


@dataclass(frozen=True)
class _Terminal:
    """Without a terminal nobody is asked, and only `--yes` agrees."""

    yes: bool
    present: bool

    def agrees(self, question: str) -> bool:
        return self.yes or (self.present and typer.confirm(printable(question), err=True))

    def secret(self, question: str) -> str:
        if not self.present:
            return ""
        return str(typer.prompt(printable(question), default="", show_default=False, hide_input=True, err=True))


def init(
    cli: GivenContext,
    agent: Annotated[str | None, typer.Argument(metavar="[AGENT]", help=_AGENT_HELP)] = None,
    repo: Annotated[
        str | None, typer.Option(metavar="OWNER/NAME", help="Or its URL. Default: the clone's remote.")
    ] = None,
    pull_request: Annotated[bool, typer.Option("--pull-request", help=_PULL_REQUEST_HELP)] = False,
    local: Annotated[bool, typer.Option("--local", help=_LOCAL_HELP)] = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """In a clone: write the agent's workflow and its settings, offer to set up GitHub, and say what is left.

    It runs none of the project's code. An older workflow is replaced and keeps your install steps. If you edited
    anything else in it, the old file is kept as agent.yml.old.

    It offers to add the model's secret, and to let Actions open pull requests. For those it acts as you, never as the
    App, and a fine-grained token needs write access to Secrets and to Administration.
    """
    asked, api = None if agent is None else workflow_file.agent_named(agent), api_url(cli.settings)
    user = _Terminal(yes, sys.stdin is not None and sys.stdin.isatty())
    if local and pull_request:
        raise ConfigError("The local lane needs no file in a repository. Leave out --local or --pull-request.")
    if local:
        set_up_local_lane(cli, asked, repo, user.agrees, as_json=as_json)
        return
    if pull_request:
        set_up_by_pull_request(cli, repo, asked, yes=yes, as_json=as_json)
        return
    if repo and is_pattern(repo):
        raise ConfigError("A pattern needs --pull-request, which opens a set-up pull request in each repository.")
    clone, dispatch = cli.clone(), load_policies(cli.settings).dispatch
    if clone is None:
        raise ConfigError("This folder is not in a git clone, or git is not installed. Run init in your repository.")
    # The file goes into this clone, so its remote comes before a GITHUB_REPOSITORY that may be meant for another.
    remote = clone.repository(api)
    name = cli.repository(repo) if repo is not None else remote or next(iter(cli.named([])), None)
    project = detect(clone.files(), clone.read)
    settings = settings_plan.plan(files.content_of(clone.root, settings_file.PATH), project)
    planned = workflow_file.plan(workflow_file.read(clone.root), asked, project, settings)

    done: list[str] = []
    show = tell if as_json else say

    def announce(message: str) -> None:
        done.append(message)
        show(message)

    checklist = Checklist(user, announce, site_url(api), name)
    _write_settings(clone.root, settings, checklist)
    for line in summary.of_commands(project, settings):
        show(line)
    _write_workflow(clone.root, planned, checklist)
    for line in summary.of_toolchains(planned.toolchains):
        show(line)
    if name and remote and name.lower() != remote.lower():
        tell(f"This is a clone of {remote}, and the settings are those of {name}.")
    _connect(cli, checklist)
    checklist.go_through(planned.agent, cli.settings, _to_commit(planned, settings))
    left = [redact(task) for task in (*checklist.left, *_to_run(cli, dispatch, planned.agent, name, remote))]
    if as_json:
        chosen = summary.as_data(project, settings)
        print_json({"repository": name, "agent": planned.agent.name, "done": done, "left": left, "project": chosen})
    else:
        say("\nLeft to do:", "bold")
        for number, task in enumerate(left, 1):
            say(f"{number}. " + task.replace("\n", "\n   "))
    if checklist.github and not (user.yes or user.present):
        tell("There is no terminal to ask in, so nothing was changed on GitHub. --yes agrees beforehand.")
    raise typer.Exit(1 if checklist.failed else 0)


def _write_settings(root: Path, planned: settings_plan.SettingsPlan, checklist: Checklist) -> None:
    if planned.added:
        files.write(root, settings_file.PATH, planned.content)
        checklist.announce(f"Wrote {', '.join(f'`{key}`' for key in planned.added)} to {settings_file.PATH}.")
    elif planned.kept:
        checklist.announce(f"{settings_file.PATH} is left as it is.")
    checklist.left += planned.left


def _write_workflow(root: Path, planned: workflow_file.WorkflowPlan, checklist: Checklist) -> None:
    copy = workflow_file.write(root, planned) if planned.writes else None
    checklist.announce(planned.message)
    if copy:
        checklist.left.append(
            f"Only the install steps were carried over, and no other edit. The old workflow is kept as {copy}: "
            "copy what you still need, and delete it."
        )
    checklist.left += planned.left


def _to_commit(workflow: workflow_file.WorkflowPlan, settings: settings_plan.SettingsPlan) -> dict[str, str]:
    texts = {workflow_file.PATH: workflow.text, settings_file.PATH: settings.content.decode(errors="replace")}
    return {path: text for path, text in texts.items() if text}


def _connect(cli: CliContext, checklist: Checklist) -> None:
    """As a person: the dispatcher's App has no right to secrets or settings."""
    if checklist.name is None:
        tell(f"No remote names one repository on {checklist.site}, so GitHub was not asked. Pass --repo OWNER/NAME.")
        return
    try:
        checklist.github = RepositorySettings.of(as_a_person(cli), checklist.name)
    except DispatchError as error:
        checklist.left.append(f"Let init reach GitHub and run it again, or do the rest by hand.\n{error}")


def _to_run(cli: CliContext, policy: Policy, agent: Agent, name: str | None, remote: str | None) -> list[str]:
    tasks = []
    lanes = [lane for lane in policy.lanes if lane.workflow == workflow_file.FILE]
    if agent.name == "opencode" and not any(lane.models for lane in lanes):
        tasks.append("OpenCode needs a model. If it has none yet: `gh variable set AGENT_MODEL --body PROVIDER/MODEL`")
    if not lanes:
        lane = f'{{"name": "agent", "provider": "actions", "workflow": "{workflow_file.FILE}"}}'
        tasks.append(f'No lane of your policy runs this workflow. Add {lane} to its "lanes".')
    served = [*policy.repositories, *cli.named([])] or [remote or ""]
    option = "" if name and matching(served, name) else f" --repo {name or 'OWNER/NAME'}"
    return [*tasks, f"Start the dispatcher: `agent-dispatch serve{option}`"]
