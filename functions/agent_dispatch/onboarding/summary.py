"""What `init` chose and from which file, as lines for a person and as data."""

from collections.abc import Iterator, Sequence
from typing import Any

from agent_dispatch.core.model.settings_file import PATH
from agent_dispatch.onboarding.project import Project, Toolchain
from agent_dispatch.onboarding.settings_plan import KEYS, SettingsPlan


def of_commands(project: Project, settings: SettingsPlan) -> Iterator[str]:
    for key in KEYS:
        if key in settings.kept:
            yield f"  {key}: kept as the file has it"
        elif value := settings.added.get(key):
            yield f"  {key}, from {', '.join(_sources(project, key))}:"
            yield from (f"    {line}" for line in (value.splitlines() if isinstance(value, str) else value))
        elif not project.evidence[key] and (settings.added or settings.kept):
            yield f"  {key}: none found"
    if len(settings.kept) < len(KEYS):
        yield from (f"  {sentence}" for sentence in project.unknown)


def of_toolchains(toolchains: Sequence[Toolchain]) -> Iterator[str]:
    for each in toolchains:
        why = f"from {each.source}" if each.source else "since no version was found in the project's files"
        yield f"  It installs {each.name} {each.version or 'at its latest'}, {why}."


def as_data(project: Project, settings: SettingsPlan) -> dict[str, Any]:
    commands: dict[str, Any] = dict.fromkeys(KEYS)
    for key, value in settings.kept.items():
        commands[key] = {"value": value, "from": [PATH], "added": False}
    for key, value in settings.added.items():
        commands[key] = {"value": value, "from": _sources(project, key), "added": True}
    toolchains = [{"name": each.name, "version": each.version, "from": each.source} for each in project.toolchains]
    return {**commands, "toolchains": toolchains, "unknown": project.unknown}


def _sources(project: Project, key: str) -> list[str]:
    return list(dict.fromkeys(command.source for command in project.evidence[key]))
