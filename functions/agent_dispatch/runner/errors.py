"""How a step of the runner fails."""

from agent_dispatch.base.errors import DispatchError
from agent_dispatch.core.model.result import Fault


class RunFailed(DispatchError):
    """The run cannot go on. The message is shown to the maintainer, with the cause and the fix."""

    def __init__(self, message: str, fault: Fault | None = None) -> None:
        super().__init__(message)
        self.fault = fault


class Cancelled(BaseException):
    """The process was told to stop. There are a few seconds left in which to keep the work."""

    def __init__(self) -> None:
        super().__init__("The run was cancelled.")
