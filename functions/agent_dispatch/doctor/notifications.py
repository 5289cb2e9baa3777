"""The checks of how people hear that they are needed."""

from agent_dispatch.base.settings import Settings
from agent_dispatch.doctor.findings import Check
from agent_dispatch.transport.destinations import SETTING, read_destinations

_TEST = "agent-dispatch: a test", "`agent-dispatch doctor` sent this. Whatever needs attention will arrive here too."


def check_notifications(check: Check, settings: Settings, token_owner: str | None, *, send: bool) -> None:
    with check.trying(f"Check {SETTING}."):
        destinations = read_destinations(settings)
        if token_owner:
            chat = "watch the chat" if destinations else f"set {SETTING}"
            check.warn(
                f"GitHub never notifies {token_owner} of mentions that are written with {token_owner}'s own token.",
                f"`serve` shows each on its terminal and desktop. Away from those: {chat}, or use a GitHub App "
                "(`agent-dispatch setup`) or another account's token.",
            )
        if send and not destinations:
            check.fail(f"{SETTING} is not set, so no test was sent.", "Set it; docs/daily-use.md has the forms.")
        for destination in destinations:
            with check.trying("Check the URL, and that its service is up."):
                named = f"URL {destination.place} of {SETTING} ({destination.service()})"
                if send:
                    destination.send(*_TEST)
                    check.ok(f"{named} took a test message.")
                else:
                    check.cannot_verify(f"{named} is well formed. `doctor --notify` sends it a test.")
