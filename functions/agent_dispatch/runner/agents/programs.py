"""The class that runs each agent of the catalogue."""

from agent_dispatch.runner.agents.claude import Claude
from agent_dispatch.runner.agents.codex import Codex
from agent_dispatch.runner.agents.gemini import Gemini
from agent_dispatch.runner.agents.makers import MakersProgram, Options
from agent_dispatch.runner.agents.opencode import OpenCode
from agent_dispatch.runner.workspace import Workspace

_PROGRAMS: dict[str, type[MakersProgram]] = {"claude": Claude, "codex": Codex, "gemini": Gemini, "opencode": OpenCode}


def start(options: Options, workspace: Workspace) -> MakersProgram:
    return _PROGRAMS[options.agent.name](options, workspace)
