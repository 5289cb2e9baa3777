"""How a step of the runner fails."""

from agent_dispatch.base.errors import DispatchError
from agent_dispatch.core.model.result import Fault


class RunFailed(DispatchError):
    """The run cannot go on. The message is shown to the maintainer, with the cause and the fix."""

    def __init__(self, message: str, fault: Fault | None = None) -> None:
        super().__init__(message)
        self.fault = fault
