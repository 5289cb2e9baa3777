"""Whether a store's disk has room. A full one can still be read, so nothing else shows it to a reader."""

import shutil
from contextlib import suppress
from pathlib import Path

_SQLITE = "sqlite:///"
#: A few transactions.
_LEAST_FREE_BYTES = 2**18


def full_disk(url: str) -> Path | None:
    """The store's file, if its disk is full."""
    if url.lower().startswith(_SQLITE):
        path = Path(url[len(_SQLITE) :]).expanduser()
        with suppress(OSError):
            return path if shutil.disk_usage(path).free < _LEAST_FREE_BYTES else None
    return None
