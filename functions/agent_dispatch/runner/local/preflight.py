"""Checks that a session could run on this machine, before anything is claimed or paid."""

from collections.abc import Mapping
from dataclasses import dataclass

from agent_dispatch.runner.agents.catalogue import AGENTS, Agent
from agent_dispatch.runner.agents.install import Installed
from agent_dispatch.runner.agents.login import Login
from agent_dispatch.runner.errors import RunFailed
from agent_dispatch.runner.local import logins, programs
from agent_dispatch.runner.local.choice import Choice
from agent_dispatch.runner.sandbox.srt.install import Runtime, working_runtime


@dataclass(frozen=True)
class Ready:
    title: str
    installed: Installed
    #: None with the sandbox off.
    runtime: Runtime | None
    #: Both are None for a `command`.
    agent: str | None = None
    login: Login | None = None

    @property
    def summary(self) -> str:
        paid = f", with your {'API key' if self.login.kind == 'key' else 'subscription'}" if self.login else ""
        return f"{self.title}{paid}, {'in the sandbox' if self.runtime else 'with no sandbox'}"


def preflight(choice: Choice, env: Mapping[str, str], model: str | None = None) -> Ready:
    """Fetches the sandbox if need be. Raises `RunFailed` with the one command that mends what is missing."""
    for name in ("HOME", "PATH"):
        if not env.get(name):
            raise RunFailed(f"The variable {name} is not set, so the agent cannot be found. Set it and try again.")
    if choice.command:
        installed = _command(choice, env)
        return Ready(choice.command[0].rpartition("/")[2], installed, runtime_for(choice, env))
    agent, installed, login = _agent(choice, env, model)
    return Ready(agent.title, installed, runtime_for(choice, env), agent.name, login)


def runtime_for(choice: Choice, env: Mapping[str, str]) -> Runtime | None:
    return working_runtime(env) if choice.sandbox else None


def _command(choice: Choice, env: Mapping[str, str]) -> Installed:
    program = choice.command[0]
    if unset := [name for name in choice.expose if name not in env]:
        raise RunFailed(f"The lane's `expose` names {unset[0]}, which is not set. Run `export {unset[0]}=...`.")
    if "/" in program and not program.startswith("/"):
        return Installed(choice.command, ())  # It is one of the project's own files.
    if installed := programs.find(choice.command, env["PATH"]):
        return installed
    raise RunFailed(
        f"The lane's `command` starts with {program}, which is no program here. Install it, or correct that."
    )


def _agent(choice: Choice, env: Mapping[str, str], model: str | None) -> tuple[Agent, Installed, Login]:
    """Unless one was chosen, the first that is installed and has a login."""
    if choice.agent and choice.agent not in AGENTS:
        raise RunFailed(f"There is no agent {choice.agent}. Use one of {', '.join(AGENTS)}.")
    wanted = [AGENTS[choice.agent]] if choice.agent else list(AGENTS.values())
    problems = []
    for agent in wanted:
        if installed := programs.find([agent.name], env["PATH"]):
            try:
                return agent, installed, logins.find(agent, installed, env, model)
            except RunFailed as problem:
                problems.append(problem)
    if problems:
        raise problems[0]
    missing = f"{wanted[0].title} is not" if choice.agent else f"None of {', '.join(AGENTS)} is"
    raise RunFailed(f"{missing} on the PATH. Run `npm install --global {wanted[0].users_package}`.")
