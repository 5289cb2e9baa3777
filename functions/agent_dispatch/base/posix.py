"""What native Windows lacks. Each module is imported where it is used, so that every other command starts there."""

from importlib.util import find_spec
from typing import IO

from agent_dispatch.base.errors import ConfigError


def require_posix(what: str) -> None:
    if find_spec("fcntl") is None:
        raise ConfigError(f"{what} needs Linux, macOS or WSL. On Windows, run `wsl --install` and work in there.")


def lock(file: IO[bytes] | int) -> None:
    """Waits for it. It is held until every process that has this open file has closed it."""
    import fcntl

    fcntl.flock(file, fcntl.LOCK_EX)


def try_lock(file: IO[bytes], *, shared: bool = False) -> bool:
    import fcntl

    try:
        fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def try_lock_byte(file: IO[bytes], offset: int) -> bool:
    """No child inherits this kind of lock."""
    import fcntl

    try:
        fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, offset)
    except (BlockingIOError, PermissionError):
        return False
    return True
