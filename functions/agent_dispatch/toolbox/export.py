"""Saving every session to a folder. A second run fetches only what is missing or may have changed."""

from collections.abc import Callable, Iterable
from errno import EEXIST
from pathlib import Path
from urllib.parse import quote

from agent_dispatch.base.errors import ConfigError, DispatchError, QuotaSpent, ServiceError, in_words
from agent_dispatch.base.files import make_private_folder, write_whole
from agent_dispatch.core.session.observed import SessionState as State
from agent_dispatch.lanes.errors import Backpressure, BadKey
from agent_dispatch.lanes.jules.state import AWAITING, OVER
from agent_dispatch.toolbox.backend import SessionBackend, json_file
from agent_dispatch.toolbox.results import Exported, SessionRow
from agent_dispatch.transport.client import NotSent

#: Written last, so that it also says that the folder is whole.
_SUMMARY = "summary.json"
#: Written first, so that it says whose the folder is.
_SESSION = "session.json"
#: A working session's update time can miss real work, so such a session is always fetched again.
_RESTING = (*OVER, *AWAITING, State.PAUSED)
#: Every further session would meet the same.
_HOPELESS = (BadKey, Backpressure, NotSent, QuotaSpent)


def export(backend: SessionBackend, folder: Path, on_progress: Callable[[int, int], object]) -> Exported:
    """`on_progress` is given the sessions done and those known so far."""
    saved, unchanged, stopped = 0, 0, ""
    failed: dict[str, str] = {}
    seen: set[str] = set()
    try:
        # Page by page, so that a listing which breaks off loses nothing that came before.
        for page in backend.pages("both"):
            make_private_folder(folder)
            rows = {row.id: row for row in page if row.id not in seen}
            seen |= rows.keys()
            for row in rows.values():
                place = folder / quote(row.id, safe="").replace(".", "%2E")
                try:
                    if _is_current(row, place):
                        unchanged += 1
                    else:
                        _save(backend, row, place)
                        saved += 1
                except _HOPELESS:
                    raise
                except ServiceError as error:
                    failed[row.id] = in_words(error)
                on_progress(saved + unchanged + len(failed), len(seen))
    except (ServiceError, QuotaSpent) as error:
        if not seen:
            raise
        stopped = in_words(error)
    except OSError as error:
        kind = DispatchError if saved else ConfigError
        raise kind(f"Cannot write to {folder} ({error.strerror}). Mend that and run the export again.") from None
    return Exported(folder=str(folder), saved=saved, unchanged=unchanged, failed=failed, stopped=stopped)


def _is_current(row: SessionRow, place: Path) -> bool:
    summary = place / _SUMMARY
    return row.state in _RESTING and summary.is_file() and summary.read_bytes() == json_file(row)


def _refuse_to_replace(place: Path, names: Iterable[str], session_id: str) -> None:
    session = place / _SESSION
    is_an_export = session.is_file() and session_id.encode() in session.read_bytes()
    if not is_an_export and (taken := [name for name in names if (place / name).exists()]):
        raise FileExistsError(EEXIST, f"{place.name}/{taken[0]} is not from an export, and was left as it is")


def _save(backend: SessionBackend, row: SessionRow, place: Path) -> None:
    copy = backend.export(row.id)
    _refuse_to_replace(place, [*copy.files, _SUMMARY], row.id)
    make_private_folder(place)
    (place / _SUMMARY).unlink(missing_ok=True)
    for name, content in copy.files.items():
        if not (copy.failure and (place / name).exists()):  # What an earlier, whole reading saved is worth more.
            write_whole(place / name, content)
    if copy.failure:
        raise copy.failure
    write_whole(place / _SUMMARY, json_file(row))
