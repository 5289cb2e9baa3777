"""Opens the store that a URL names."""

import re
from hashlib import sha256
from pathlib import Path
from socket import gethostname

from agent_dispatch.base.clock import Clock, SystemClock
from agent_dispatch.base.errors import ConfigError, StoreError
from agent_dispatch.base.settings import Settings
from agent_dispatch.store.migrations.migrating_store import MigratingStore
from agent_dispatch.store.migrations.rewriting import has_history_to_rewrite
from agent_dispatch.store.overlay import OverlayStore
from agent_dispatch.store.port import Store
from agent_dispatch.store.sqlite import SqliteStore
from agent_dispatch.store.tables import REPOSITORIES


def store_url(settings: Settings) -> str:
    if url := settings.get("AGENT_DISPATCH_STORE"):
        return url
    from platformdirs import user_data_path  # Not in the function bundles, which always name their store.

    return f"sqlite:///{user_data_path('agent-dispatch') / 'store.db'}"


def store_file(url: str) -> Path | None:
    """None for a store that machines can share."""
    match = re.fullmatch(r"sqlite:///(.+)", url, re.IGNORECASE)
    return Path(match[1]).expanduser().resolve() if match else None


def store_name(url: str) -> str:
    """The same for all that use the store, even after it is lost. It is public, so it shows nothing of the address."""
    if file := store_file(url):
        url = f"{gethostname()} {file}"
    return sha256(url.removesuffix("/").removesuffix("/(default)").encode(errors="replace")).hexdigest()[:10]


def open_store(url: str, *, read_only: bool = False, clock: Clock | None = None) -> Store:
    """A read-only store accepts writes and forgets them, and is not created if it is missing."""
    return MigratingStore(open_unmigrated(url, read_only=read_only), (clock or SystemClock()).now)


def is_ready(url: str) -> bool:
    """Whether it holds a repository and needs no migration. Until then, a read-only store would not see changes."""
    store = open_unmigrated(url, read_only=True)
    return any(REPOSITORIES.scan(store)) and not has_history_to_rewrite(store)


def _path_in(text: str) -> Path:
    """A slip here would make a new, empty store, which knows no pause and no spend."""
    path = Path(text).expanduser()
    if path.exists():
        return path
    if "?" in text:
        raise ConfigError("A sqlite:/// address takes no options. Remove the ? and what follows it.")
    if not path.parent.exists() and (absolute := Path("/", path)).parent.is_dir():
        raise ConfigError(f"sqlite:///{text} is relative to this folder. For {absolute}, write sqlite:///{absolute}")
    return path


def open_unmigrated(url: str, *, read_only: bool = False) -> Store:
    """Its documents as they stand, in any format."""
    store: Store
    if match := re.fullmatch(r"sqlite:///(.+)", url, re.IGNORECASE):
        path = _path_in(match[1])
        in_memory = match[1] == ":memory:" or (read_only and not (path.exists() and path.stat().st_size))
        try:
            store = SqliteStore(None if in_memory else path, prepare=in_memory or not read_only)
        except StoreError as error:  # A file that cannot even be opened is a wrong setting.
            raise ConfigError(str(error)) from None
    elif match := re.fullmatch(r"firestore://([^/]+)(?:/([^/]*))?/?", url, re.IGNORECASE):
        from agent_dispatch.store.firestore import FirestoreStore  # Half a second that SQLite's users need not spend.

        store = FirestoreStore(match[1], match[2] or "(default)")
    else:
        raise ConfigError("AGENT_DISPATCH_STORE must be sqlite:///PATH or firestore://PROJECT/DATABASE.")
    return OverlayStore(store) if read_only else store
