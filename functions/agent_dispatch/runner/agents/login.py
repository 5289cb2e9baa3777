"""What a model's service is paid with. Only the proxy ever sends it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from agent_dispatch.runner.agents.catalogue import Agent
from agent_dispatch.runner.agents.model_proxy import remembered
from agent_dispatch.runner.errors import RunFailed


@dataclass(frozen=True)
class Login:
    kind: Literal["key", "subscription"]
    #: Asked for each request, since a subscription's token runs out. Raises `RunFailed` if there is none any more.
    secret: Callable[[], str] = field(repr=False)
    #: The variable in which the program takes a key, where it has several.
    variable: str = ""
    #: Of the model's service, if not the usual one.
    address: str | None = None
    #: The model that the user's own settings name, for a program that has no default.
    model: str | None = None
    #: The workspace or project that a subscription belongs to. It is no secret.
    account: str | None = None


def key_for(agent: Agent, env: Mapping[str, str], called: str, names: Sequence[str] = ()) -> Login | None:
    """From the first of these variables that is set, by default the agent's. `called` is the user's word for them."""
    keys = {name: remembered("".join(env.get(name, "").split())) for name in names or agent.secrets}
    name = next((name for name, key in keys.items() if key), None)
    if name is None:
        return None
    if not (keys[name].isascii() and keys[name].isprintable()):
        raise RunFailed(f"The {called} {name} has a character that no key has. Paste the key again.", "bad_key")
    return Login("key", lambda: keys[name], name, env.get(agent.address))
