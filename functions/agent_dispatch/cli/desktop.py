"""GitHub tells nobody of a mention that their own token wrote, so `serve` tells the person at its machine."""

import html
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

from agent_dispatch.base.errors import ConfigError
from agent_dispatch.base.logs import emit
from agent_dispatch.base.settings import Settings
from agent_dispatch.bootstrap.runtime import Runtime
from agent_dispatch.cli.programs import output_of
from agent_dispatch.github.auth import App
from agent_dispatch.transport.destinations import Chat, read_destinations

#: The words come as arguments, so that none is read as AppleScript.
_APPLESCRIPT = "on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run"


@dataclass(frozen=True)
class ThisMachine:
    """Its terminal, and its desktop if it has one."""

    environment: Mapping[str, str] = field(repr=False)
    place: int = 0

    def send(self, title: str, body: str) -> None:
        emit("notification", f"{title}: {' '.join(body.split())}")
        with suppress(ConfigError):
            output_of(*_command(title, body), environment=self.environment)


def _command(title: str, body: str) -> list[str]:
    if sys.platform == "darwin":
        return ["osascript", "-e", _APPLESCRIPT, "--", title, body]
    # notify-send reads the body as markup, and takes a backslash there for an escape.
    return ["notify-send", "--app-name=agent-dispatch", "--", title, html.escape(body.replace("\\", "\\\\"), False)]


def telling_this_machine(runtime: Runtime) -> Runtime:
    """An App's mentions do notify, so with one nothing is added."""

    def chats(settings: Settings) -> list[Chat]:
        return [ThisMachine(settings.environment), *read_destinations(settings)]

    if isinstance(runtime.github.auth, App):
        return runtime
    return replace(runtime, outlets=replace(runtime.outlets, chats=chats))
