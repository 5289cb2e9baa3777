"""The workflows of the Actions lane: one source, generated for each agent, and how to recognize a copy."""

from agent_dispatch.runner.agents.catalogue import AGENTS, Agent
from agent_dispatch.workflows.generate import INSTALL_END, INSTALL_START, render, render_caller, render_reusable
from agent_dispatch.workflows.identity import VERSION, Identity, identify

__all__ = [
    "AGENTS",
    "INSTALL_END",
    "INSTALL_START",
    "VERSION",
    "Agent",
    "Identity",
    "identify",
    "render",
    "render_caller",
    "render_reusable",
]
