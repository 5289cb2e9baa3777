"""The record of what people asked for."""

from agent_dispatch.core.accounts import Action
from agent_dispatch.runtime import Runtime
from agent_dispatch.store.tables import ACTIONS


def record_action(runtime: Runtime, by: str, verb: str, subject: str, outcome: str) -> None:
    now = runtime.clock.now()
    ACTIONS.save(runtime.store, Action(f"{now:%Y%m%dT%H%M%S}-{runtime.new_id()}", now, by, verb, subject, outcome))
