"""Works out how a project is installed and tested from its own files. It runs nothing, and does no I/O."""

from agent_dispatch.onboarding.project.detect import Project, detect
from agent_dispatch.onboarding.project.findings import Command, Toolchain

__all__ = ["Command", "Project", "Toolchain", "detect"]
