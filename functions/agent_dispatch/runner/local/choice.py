"""What the operator chose to run, and how far it may reach."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Choice:
    #: With neither this nor `command`, it is the agent that the user has.
    agent: str | None = None
    command: tuple[str, ...] = ()
    allowed_hosts: tuple[str, ...] = ()
    sandbox: bool = True
    #: The operator's consent: the variables that the agent and its commands may read, such as a `command`'s key.
    expose: tuple[str, ...] = ()
