"""Reads JUnit XML that unreviewed code left behind."""

import os
import stat
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Literal
from xml.parsers import expat

_MAX_BYTES = 64 * 2**20
_MAX_FILES = 20_000
_MAX_DEPTH = 50
_MAX_NAME = 1000
_MAX_DETAIL = 4000
#: What pytest, Node.js and Mocha write where they have nothing to say.
_FILLERS = {"", "pytest", "test", "Root Suite", "Mocha Tests"}


class BadReport(ValueError):
    """The message completes "The JUnit XML ..."."""


@dataclass
class Case:
    #: Without its class or suite, so that it stays the same when the test is moved.
    short_name: str
    status: Literal["passed", "failed", "skipped"] = "passed"
    #: The start of the failure's message and text.
    detail: str = ""


#: By each test's full name.
Report = dict[str, Case]


def read_report(path: Path, tree: Path) -> Report | None:
    """Of one file or a folder of them, or None if there is none. Names lose `tree`, which differs from run to run."""
    reader, room, found = _Reader(f"{tree}/"), _MAX_BYTES, False
    try:
        for name, folder in _files(path):
            content = _content(name, folder, room)
            room, found = room - len(content), True
            reader.read(content, "" if folder is None else f"in {name[:100]} ")
    except OSError as error:
        raise BadReport(f"cannot be opened ({error.strerror})") from None
    except RecursionError:
        raise BadReport("is in folders that are nested too deeply") from None
    return reader.report if found else None


def _files(path: Path) -> Iterator[tuple[str, int | None]]:
    """Each with its open folder, so that no link on the way to it is followed."""
    if not os.path.lexists(path):
        return
    if not stat.S_ISDIR(path.lstat().st_mode):
        yield str(path), None
        return
    entries = 0
    for _, folders, names, folder in os.fwalk(path):
        folders.sort()
        entries += len(folders) + len(names)
        if entries > _MAX_FILES:
            raise BadReport(f"is among more than {_MAX_FILES:,} files")
        yield from ((name, folder) for name in sorted(names) if name.lower().endswith(".xml"))


def _content(name: str, folder: int | None, room: int) -> bytes:
    if not stat.S_ISREG(os.lstat(name, dir_fd=folder).st_mode):
        raise BadReport("is a link or a pipe, not a plain file")
    with os.fdopen(os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder), "rb") as file:
        if (size := os.fstat(file.fileno()).st_size) > room:
            raise BadReport(f"is larger than {_MAX_BYTES // 2**20} MiB")
        return file.read(size)


class _Reader:
    def __init__(self, prefix: str) -> None:
        self.report: Report = {}
        self._prefix = prefix
        self._seen: Counter[str] = Counter()
        #: The tag and name of each open element.
        self._open: list[tuple[str, str]] = []
        self._case = Case("")

    def read(self, content: bytes, where: str) -> None:
        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.EntityDeclHandler = parser.AttlistDeclHandler = self._refuse_declaration
        parser.StartElementHandler = self._start
        parser.EndElementHandler = lambda _: self._open.pop()
        parser.CharacterDataHandler = self._text
        try:
            parser.Parse(content.lstrip(), True)
        except BadReport as error:
            raise BadReport(f"{where}{error}") from None
        except (expat.ExpatError, LookupError, ValueError) as error:  # The last two are for an unknown encoding.
            raise BadReport(f"{where}is malformed ({str(error)[:100]})") from None

    def _refuse_declaration(self, *_: object) -> None:
        raise BadReport("declares entities or attributes, which are not read")

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        if not self._open and tag not in ("testsuites", "testsuite"):
            raise BadReport(f"is malformed (it starts with <{tag[:50]}>, not <testsuites> or <testsuite>)")
        if len(self._open) > _MAX_DEPTH:
            raise BadReport("is nested too deeply")
        name, in_case = self._name(attributes, "name"), bool(self._open) and self._open[-1][0] == "testcase"
        if tag == "testcase":
            self._add(name, self._name(attributes, "classname"))
        elif in_case and tag in ("failure", "error") and self._case.status != "skipped":
            self._case.status = "failed"
            self._case.detail = attributes.get("message", "")[: _MAX_DETAIL // 4] + "\n"
        elif in_case and tag == "skipped" and self._case.status == "passed":
            self._case.status = "skipped"
        self._open.append((tag, name))

    def _text(self, text: str) -> None:
        if self._open[-1][0] in ("failure", "error"):
            self._case.detail += text[: _MAX_DETAIL - len(self._case.detail)]

    def _name(self, attributes: dict[str, str], key: str) -> str:
        return attributes.get(key, "").replace(self._prefix, "").strip()[:_MAX_NAME]

    def _add(self, name: str, classname: str) -> None:
        suites = (suite for tag, suite in self._open if tag == "testsuite" and suite not in classname)
        groups = (group for group in (*suites, classname) if group not in _FILLERS and group != name)
        full = "::".join([*islice(groups, 8), name])[-_MAX_NAME:]
        self._seen[full] += 1
        self._case = Case(name)
        self.report[full if self._seen[full] == 1 else f"{full} ({self._seen[full]})"] = self._case
