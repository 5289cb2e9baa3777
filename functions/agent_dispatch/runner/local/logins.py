"""Finds the user's key or subscription for an agent."""

from collections.abc import Mapping

from agent_dispatch.runner.agents.catalogue import Agent
from agent_dispatch.runner.agents.login import Login, key_for
from agent_dispatch.runner.errors import RunFailed


def find(agent: Agent, env: Mapping[str, str], model: str | None) -> Login:
    if login := key_for(agent, env, "variable"):
        return login
    raise RunFailed(f"{agent.title} has no key. Run `export {agent.secrets[0]}=...`.", "bad_key")
