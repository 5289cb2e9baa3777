"""`template`: the shipped files, for those who installed the package and have no checkout."""

import sys
from typing import Annotated

import typer

from agent_dispatch.errors import ConfigError
from agent_dispatch.shipped import CONFIG

_FILES = {
    **{name: f"workflows/{name}.yml" for name in ("claude", "codex", "gemini")},
    **{name: f"{name}.json" for name in ("dispatch", "jules", "routing", "dispatch.schema", "routing.schema")},
}


def template(name: Annotated[str, typer.Argument(help=f"One of {', '.join(_FILES)}.")]) -> None:
    """Print an agent workflow or a policy to start from."""
    known = name.lower().removesuffix(".json").removesuffix(".yml")
    if known not in _FILES:
        raise ConfigError(f"There is no such template. Use one of {', '.join(_FILES)}.")
    sys.stdout.write((CONFIG / _FILES[known]).read_text(encoding="utf-8"))


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel="Set up")(template)
