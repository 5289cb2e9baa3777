"""Decides what becomes of `.github/workflows/agent.yml`, and writes it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from agent_dispatch.base.errors import ConfigError
from agent_dispatch.base.settings import read_text
from agent_dispatch.onboarding import files
from agent_dispatch.onboarding.existing import take_apart, with_install, without_old_steps
from agent_dispatch.onboarding.install_steps import missing, with_toolchains
from agent_dispatch.onboarding.project import Project, Toolchain
from agent_dispatch.onboarding.settings_plan import SettingsPlan
from agent_dispatch.workflows import AGENTS, VERSION, Agent, Identity, identify, render

FILE = "agent.yml"
PATH = f".github/workflows/{FILE}"
_DEFAULT_AGENT = "claude"
_START_OVER = "Move it away, run init again, and copy over what you need."


@dataclass(frozen=True)
class WorkflowPlan:
    agent: Agent
    #: What the file holds afterwards, with plain line ends.
    text: str
    message: str
    writes: bool = False
    keeps_copy: bool = False
    #: What the user must still do to the file.
    left: tuple[str, ...] = ()
    #: Those for which it gains a step.
    toolchains: Sequence[Toolchain] = ()


def agent_named(text: str) -> str:
    if (name := text.strip().lower()) not in AGENTS:
        raise ConfigError(f"There is no such agent. Use one of {', '.join(AGENTS)}.")
    return name


def plan(existing: str, asked: str | None, project: Project, settings: SettingsPlan) -> WorkflowPlan:
    """`existing` is empty where there is no file. Raises `ConfigError` rather than lose what it holds."""
    if not existing.strip():
        agent = AGENTS[asked or _DEFAULT_AGENT]
        text = render(agent.name, with_toolchains("", project.toolchains))
        return WorkflowPlan(agent, text, f"Wrote {PATH} for {agent.title}.", True, toolchains=project.toolchains)
    identity = identify(existing)
    if identity is None:
        raise ConfigError(
            f"{PATH} is a workflow of your own, so nothing was changed. Rename it and run init again, or save "
            '`agent-dispatch template AGENT` under another name and give that as the lane\'s "workflow" in the policy.'
        )
    if identity.form == "reusable":
        raise ConfigError(
            f"{PATH} is a central workflow, which the dispatcher cannot start, so nothing was changed. "
            "Rename it and run init again."
        )
    agent = AGENTS[asked or identity.agent]
    # Toolchains come with a new `setup`. After that, a step that the user has removed stays away.
    needed = project.toolchains if "setup" in settings.added else ()
    if identity.form == "caller" or identity.version > VERSION:
        return _leave(existing, identity, agent, needed)
    if (identity.agent, identity.version) == (agent.name, VERSION):
        return _complete(existing, identity, needed)
    return _update(existing, identity, agent, project, settings)


def _leave(existing: str, identity: Identity, agent: Agent, needed: Sequence[Toolchain]) -> WorkflowPlan:
    if identity.version > VERSION:
        what, fix = "is from a newer release", "Upgrade agent-dispatch, and run init again."
    else:
        what = "calls a central workflow"
        fix = f"Replace it with the output of `agent-dispatch template {agent.name} --caller OWNER/REPO`."
    if agent.name != identity.agent:
        raise ConfigError(f"{PATH} runs {AGENTS[identity.agent].title} and {what}, so nothing was changed. {fix}")
    left = (f"{PATH} is out of date. {fix}",) if identity.version < VERSION else ()
    return WorkflowPlan(agent, existing, f"{PATH} {what}, so it is left as it is.", left=(*left, *_by_hand(needed)))


def _complete(existing: str, identity: Identity, needed: Sequence[Toolchain]) -> WorkflowPlan:
    agent, parts = AGENTS[identity.agent], take_apart(existing, identity)
    if parts and (absent := missing(needed, parts.install)):
        text = with_install(existing, with_toolchains(parts.install, absent))
        return WorkflowPlan(agent, text, f"Added install steps to {PATH}.", True, toolchains=absent)
    left = () if parts else _by_hand(needed)
    return WorkflowPlan(agent, existing, f"{PATH} is up to date, and runs {agent.title}.", left=left)


def _by_hand(needed: Sequence[Toolchain]) -> tuple[str, ...]:
    names = ", ".join(f"{each.name} {each.version}".strip() for each in needed)
    return (f"See that {PATH} installs what `setup` needs: {names}.",) if needed else ()


def _update(existing: str, identity: Identity, agent: Agent, project: Project, settings: SettingsPlan) -> WorkflowPlan:
    parts = take_apart(existing, identity)
    if parts is None:
        raise ConfigError(
            f"Your install steps cannot be told from the rest of {PATH}, so it is unchanged. {_START_OVER}"
        )
    replaced = {command.folder for command in project.evidence["setup"]} if settings.has_setup else set()
    own = without_old_steps(parts.install, replaced)
    absent = missing(project.toolchains, own) if identity.version < VERSION or "setup" in settings.added else []
    was = f"version {identity.version}" if agent.name == identity.agent else AGENTS[identity.agent].title
    message = f"Updated {PATH} from {was} to version {VERSION} for {agent.title}"
    message += ", with your install steps." if own else "."
    if own != parts.install:
        message += " `setup` replaces the steps that installed the dependencies."
    text = render(agent.name, with_toolchains(own, absent))
    return WorkflowPlan(agent, text, message, True, parts.edited, toolchains=absent)


def read(root: Path) -> str:
    path = files.ordinary(root, PATH)
    return read_text(path, "The workflow").replace("\r\n", "\n") if path.exists() else ""


def write(root: Path, planned: WorkflowPlan) -> str | None:
    """Returns the copy's path, if it kept one."""
    ending = "\r\n" if b"\r\n" in files.content_of(root, PATH) else "\n"
    copy = files.keep_copy(root, PATH) if planned.keeps_copy else None
    files.write(root, PATH, planned.text.replace("\n", ending).encode())
    return copy
