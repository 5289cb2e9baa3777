"""The backup format: JSON Lines with a heading, one line for each record, and an end line with their checksum."""

import json
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import partial
from hashlib import sha256
from typing import IO, Any, NamedTuple

from agent_dispatch.base.errors import ConfigError
from agent_dispatch.store.migrations import format1
from agent_dispatch.store.port import Document
from agent_dispatch.store.tables import HEARTBEATS, LEASES, NOTIFICATIONS, TABLES, Table

VERSION = 2
#: The lines are alike in both. A release that reads only the first is told to upgrade, and not that they are damaged.
_READABLE = (1, VERSION)
#: These belong to running processes, which do not travel with a backup. A notification would be sent again.
CARRIED = {table.name: table for table in TABLES if table not in (LEASES, HEARTBEATS, NOTIFICATIONS)}
_HEADING = "agent_dispatch_backup"
#: Firestore holds no document above 1 MiB, and escaping makes text at most six times longer.
_LINE_BYTES = 8 * 2**20


class Line(NamedTuple):
    """A document as it stood in the store, in any format."""

    table: Table[Any]
    document: Document
    #: Given only for one that cannot be read. Left out, it would be absent, and what it governs could start again.
    key: str | None = None


class Row(NamedTuple):
    line: Line
    #: None if it cannot be read.
    record: Any


def record_in(line: Line, now: datetime) -> Any:
    """None if it cannot be read."""
    records, _ = line.table.decode_valid({"": format1.converted(line.table.name, line.document, now)})
    return records[0] if records else None


def _line(data: object) -> bytes:
    return json.dumps(data, default=datetime.isoformat, separators=(",", ":")).encode()


def write(file: IO[bytes], lines: Iterable[Line], now: datetime) -> None:
    heading = _line({_HEADING: VERSION, "made_at": now})
    checksum = sha256(heading)
    file.write(heading + b"\n")
    for table, document, key in lines:
        named = {} if key is None else {"key": key}
        line = _line({"collection": table.name, **named, "document": document})
        checksum.update(line)
        file.write(line + b"\n")
    file.write(_line({"sha256": checksum.hexdigest()}) + b"\n")


def _parsed(line: bytes) -> dict[str, Any]:
    try:
        data = json.loads(line)
    except (ValueError, RecursionError):
        return {}
    return data if isinstance(data, dict) else {}


def begins_a_backup(head: bytes) -> bool:
    return _HEADING in _parsed(head.removeprefix(BOM_UTF8).partition(b"\n")[0])


def read(file: IO[bytes], name: str, now: datetime) -> Iterator[Row]:
    """The rows can be trusted only once the last has been taken without a `ConfigError`."""
    # Line ends are outside the checksum, so a copy that converted them is as good as the original.
    lines = (line.strip() for line in iter(partial(file.readline, _LINE_BYTES), b""))
    heading = next(lines, b"").removeprefix(BOM_UTF8)
    version = _parsed(heading).get(_HEADING)
    if version is None:
        raise ConfigError(f"{name} is not a backup. Name a file that `agent-dispatch backup` wrote, uncompressed.")
    if version not in _READABLE:
        raise ConfigError(f"{name} has backup format {version!r:.20}, and this release reads {VERSION}. Upgrade it.")
    checksum = sha256(heading)
    for number, line in enumerate(lines, 2):
        data = _parsed(line)
        if "sha256" in data:
            if data["sha256"] != checksum.hexdigest() or any(lines):
                raise ConfigError(f"{name} is damaged: its checksum does not match. Use another copy.")
            return
        checksum.update(line)
        yield _row(data, now, f"{name} is damaged or cut short at line {number}. Use another copy.")
    raise ConfigError(f"{name} is cut short: it has no end line. Use another copy.")


def _row(data: dict[str, Any], now: datetime, complaint: str) -> Row:
    table, document = CARRIED.get(str(data.get("collection"))), data.get("document")
    if table is None or not isinstance(document, dict):
        raise ConfigError(complaint)
    line = Line(table, document, str(data["key"]) if "key" in data else None)
    record = record_in(line, now)
    if record is None and line.key is None:
        raise ConfigError(complaint)
    return Row(line, record)
