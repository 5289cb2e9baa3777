"""The check of the store, and what the other checks need from it."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from agent_dispatch.base.clock import SystemClock
from agent_dispatch.base.settings import Settings
from agent_dispatch.core.lane.record import AccountRecord
from agent_dispatch.core.model.control_records import Pause
from agent_dispatch.core.model.repository_record import RepositoryRecord
from agent_dispatch.core.monitoring.record import Heartbeat
from agent_dispatch.doctor.findings import Check, cause_and_fix
from agent_dispatch.operations.backup import require_whole
from agent_dispatch.store.opening import open_store, store_url
from agent_dispatch.store.port import Store
from agent_dispatch.store.tables import ACCOUNTS, PAUSES, REPOSITORIES
from agent_dispatch.views.liveness import read_heartbeat
from agent_dispatch.views.unreadable import all_unreadable, unreadable

_SQLITE = "sqlite:///"
_DAMAGED_SHOWN = 20


@dataclass(frozen=True)
class StoredState:
    repositories: dict[int, RepositoryRecord] = field(default_factory=dict)
    accounts: dict[str, AccountRecord] = field(default_factory=dict)
    pauses: list[Pause] = field(default_factory=list)
    #: None if the store cannot be read.
    heartbeat: Heartbeat | None = None


def check_store(check: Check, settings: Settings) -> StoredState:
    url = store_url(settings)
    with check.trying("Check AGENT_DISPATCH_STORE."):
        store = open_store(url, read_only=True)
        require_whole(store)
        _check_documents(check, store, is_file=url.lower().startswith(_SQLITE))
        stored = StoredState(
            {record.id: record for record in REPOSITORIES.scan(store)},
            {record.account: record for record in ACCOUNTS.scan(store)},
            list(PAUSES.scan(store)),
            read_heartbeat(store),
        )
        known = f"{len(stored.repositories)} repository record(s)"
        if url.lower().startswith(_SQLITE):
            _check_file(check, url[len(_SQLITE) :], known)
        else:
            check.ok(f"{url} can be read, and has {known}.")
            check.cannot_verify("Whether it can be written, and has its indexes, shows only in a sweep.")
        return stored
    check.skip("Without the store, pauses and retired lanes are not known.")
    return StoredState()


def _check_documents(check: Check, store: Store, *, is_file: bool) -> None:
    """Firestore bills each read, so only what is in use is read there."""
    damaged = (
        all_unreadable(store) if is_file else unreadable(store, list(REPOSITORIES.scan(store)), SystemClock().now())
    )
    for error in damaged[:_DAMAGED_SHOWN]:
        check.fail(*cause_and_fix(error, "Mend it by hand."))
    if more := damaged[_DAMAGED_SHOWN:]:
        check.fail(f"{len(more)} more stored document(s) cannot be read.", "Mend these, and run doctor again.")


def _check_file(check: Check, name: str, known: str) -> None:
    if name == ":memory:":
        return check.warn("The store is in memory, and is lost at every exit.", "Give AGENT_DISPATCH_STORE a file.")
    path = Path(name).expanduser().absolute()
    # SQLite also writes its log beside the file, and a missing folder is made in the nearest that exists.
    folder = next(parent for parent in path.parents if parent.exists())
    folder_is_writable = folder.is_dir() and os.access(folder, os.W_OK)
    file_is_read_only = path.exists() and not os.access(path, os.W_OK)
    if file_is_read_only or not folder_is_writable:
        return check.fail(f"{path} cannot be written.", f"Check the rights to {folder}, or set AGENT_DISPATCH_STORE.")
    return check.ok(f"{path} has {known}." if path.exists() else f"{path} will be created by the first sweep.")
