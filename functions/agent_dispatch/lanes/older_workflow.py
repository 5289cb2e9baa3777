"""Recognizes the workflows that ran the agent outside a sandbox. A deployed dispatcher has no `workflows` package."""

import re

_HEADING = re.compile(r"^# agent-dispatch workflow: (\w+), version (\d{1,6})(?:, (reusable|caller))?[ \t]*$", re.M)
_LAST_UNSAFE_VERSION = 2


def danger(text: str, file: str) -> tuple[str, str] | None:
    """What is wrong with such a workflow, and how to mend it. None for a later one, or the user's own."""
    heading = _HEADING.search("\n".join(text.removeprefix("\ufeff").splitlines()))
    if heading is None or int(heading[2]) > _LAST_UNSAFE_VERSION:
        return None
    agent, version, form = heading[1], heading[2], heading[3] or "standalone"
    why = f"version {version} gives the agent's commands the model's key, and its pull requests bring no proof"
    return f"{file} is out of date: {why}.", how_to_update(agent, form, file)


def how_to_update(agent: str, form: str, file: str) -> str:
    if form == "standalone" and file == "agent.yml":
        return "In a clone, run `agent-dispatch init`, which keeps your install steps. Then commit and push."
    option = {"standalone": "", "reusable": " --reusable", "caller": " --caller OWNER/REPO"}[form]
    return f"Replace it with the output of `agent-dispatch template {agent}{option}`, and carry over your edits."
