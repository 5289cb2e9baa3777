"""How a step of the runner fails."""

import signal
from typing import NoReturn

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


def cancel_on_signals() -> None:
    """The first SIGINT or SIGTERM raises `Cancelled`. Later ones are ignored, so that the work can be kept."""
    signals = (signal.SIGINT, signal.SIGTERM)

    def cancel(*_: object) -> NoReturn:
        for number in signals:
            signal.signal(number, signal.SIG_IGN)
        raise Cancelled

    for number in signals:
        signal.signal(number, cancel)
