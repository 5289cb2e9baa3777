"""An Actions job's log as plain lines, read a piece at a time."""

import re
from collections.abc import Iterable, Iterator

_LONGEST_LINE = 500
#: Of a line that has not ended, no more is held.
_HELD_BYTES = 2**16
_TIMESTAMP = re.compile(r"^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ?")
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x07\x1b]*+(?:\x07|\x1b\\)|\([A-Z0-9])")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_KEY_BEGINS = re.compile(r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----")
_KEY_GOES_ON = re.compile(r"[A-Za-z0-9+/=]{40}|[A-Za-z0-9+/]{2}=$|^\W*+[A-Za-z0-9+/]++$|^(?:Proc-Type|DEK-Info):")


def plain_lines(pieces: Iterable[bytes]) -> Iterator[str]:
    """Without times, colours and empty lines. A private key goes here, since a part of one is not recognised later."""
    in_key = False
    for raw in _split(pieces):
        line = _plain(raw.decode(errors="replace"))
        if not line or line == "##[endgroup]":
            continue
        if key := _KEY_BEGINS.search(line):
            in_key = True
            yield _shortened(f"{line[: key.start()]}[redacted]")
        elif not (in_key and _KEY_GOES_ON.search(line)):
            in_key = False
            yield _shortened(line)


def _split(pieces: Iterable[bytes]) -> Iterator[bytes]:
    unended = b""
    for piece in pieces:
        *lines, unended = (unended + piece).split(b"\n")
        yield from lines
        if len(unended) > _HELD_BYTES:
            unended = unended[: _HELD_BYTES // 4] + b" " + unended[-_HELD_BYTES // 4 :]
    yield unended


def _plain(line: str) -> str:
    # A progress bar redraws its line after each carriage return.
    drawn = _TIMESTAMP.sub("", line).rstrip("\r").rpartition("\r")[2]
    return (drawn if drawn.isprintable() else _CONTROLS.sub("", _ESCAPES.sub("", drawn))).rstrip()


def _shortened(line: str) -> str:
    """Cut between words, since half a secret would no longer be recognised as one. An error may follow a long text."""
    if len(line) <= _LONGEST_LINE:
        return line
    start, end = line[: _LONGEST_LINE * 2 // 3], line[-_LONGEST_LINE // 3 :]
    _, marker, error = end.partition("##[error]")
    return f"{start.rpartition(' ')[0]} [...] {marker + error or end.partition(' ')[2]}".strip()
