"""The kind of table that holds every move of an attempt, a session, a round or a pull request."""

from typing import Generic, TypeVar

State = TypeVar("State", bound=str)
Trigger = TypeVar("Trigger", bound=str)


class IllegalTransition(Exception):
    """A bug. The issue's record is left as it was."""


class StateTable(Generic[State, Trigger]):
    def __init__(self, subject: str, *rows: tuple[tuple[State, ...], Trigger, State]) -> None:
        """A row reads: from any of these states, on this trigger, to that state."""
        self.subject = subject
        self.rows = rows
        self.targets = {(source, trigger): target for sources, trigger, target in rows for source in sources}

    def allows(self, state: State, trigger: Trigger) -> bool:
        return (state, trigger) in self.targets

    def target(self, state: State, trigger: Trigger) -> State:
        if not self.allows(state, trigger):
            raise IllegalTransition(f"The {self.subject} has no way from {state} on '{trigger}'. This is a bug.")
        return self.targets[state, trigger]
