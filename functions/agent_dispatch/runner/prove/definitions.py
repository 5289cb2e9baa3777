"""Finds the tests in a file's text, by the usual forms of each language. It parses nothing, so it can miss some."""

import re
from dataclasses import dataclass

_MAX_LINE = 500
_BY_NAME = re.compile(
    r"\s*(?:(?:async )?def (test\w*)|func (?:\([^)]*\) )?((?:Test|Example|Fuzz|test)\w*)\("
    r"|(?:(?:public|static) )*(?:void|function) (test\w*)\(|TEST(?:_[FP])?\((\w+, *\w+)\)"
    r"|(?:await )?(?:t\.|Deno\.)?(?:[xf]?it|x?test|specify|Run|TEST_CASE|@test)(?:\.\w+)*[( ] *"
    r"""(?:'((?:\\.|[^'\\])+)'|"((?:\\.|[^"\\])+)"|`([^`]+)`))"""
)
_TEST_ATTRIBUTE = re.compile(
    r"\s*(?:#\[(?:\w+::)?test\b|@(?:Parameterized)?Test\b|\[(?:Fact|Theory|Test|TestMethod)\b)"
)
_FUNCTION = re.compile(r"\b(?:fn|void|fun|func|Task) +(\w+|`[^`]+`)")
_DECORATORS = ("@", "#[", "[")
_SKIP = re.compile(
    r"\bmark\.(?:skip|xfail)|\bpytest\.(?:skip|xfail|importorskip)\(|@(?:unittest\.)?(?:skip|expectedFailure)"
    r"|\bskipTest\(|\bSkipTest\b|\b(?:it|test|describe|suite|context|t|this)\.(?:skip|todo|failing|fixme)"
    r"|\bx(?:it|test|describe)[( ]|\b(?:skip|todo): *(?:true|['\"])|\b[tb]\.Skip(?:f|Now)?\(|^//go:build |#\[ignore"
    r"|@(?:Disabled|Ignore)|\bDISABLED_|GTEST_SKIP|markTestSkipped|\(Skip *=",
    re.MULTILINE,
)
_ONLY = re.compile(r"\b(?:(?:it|test|describe|suite|context)\.only|fit|fdescribe)[( ] *['\"`]")
_INLINE_START = re.compile(r"^[ \t]*(?:#\[cfg\(test\)\]|#\[test\]|test \"|if \(import\.meta\.vitest\))", re.MULTILINE)
_DOCTEST = re.compile(r"^[ \t]*(?:>>>|iex>) .*(?:\n[ \t]*(?!\"\"\"|'''|```)\S.*)*", re.MULTILINE)
_RUST_DOCTEST = re.compile(r"^[ \t]*//[/!].*\bassert.*", re.MULTILINE)


@dataclass(frozen=True)
class Definition:
    name: str
    #: Without the name and the layout, so that it stays the same when the test is renamed or moved.
    body: str
    skips: int


def definitions(text: str) -> list[Definition]:
    lines, found, marked = text.splitlines(), [], False
    for number, whole_line in enumerate(lines):
        line = whole_line[:_MAX_LINE]
        marked = marked or bool(_TEST_ATTRIBUTE.match(line))
        if match := _FUNCTION.search(line) if marked else _BY_NAME.match(line):
            name, marked = next(filter(None, match.groups())), False
            source = "\n".join(lines[_start(lines, number) : _end(lines, number)])
            found.append(Definition(name, "".join(source.replace(name, "", 1).split()), skips_in(source)))
    return found


def skips_in(text: str) -> int:
    return len(_SKIP.findall(text))


def focuses_in(text: str) -> int:
    """Marks such as `.only`, which skip every other test."""
    return len(_ONLY.findall(text))


def inline_tests(path: str, text: str) -> str:
    """The tests in a file of code."""
    parts = []
    if path.endswith((".py", ".ex", ".rst", ".md", ".txt")):
        parts += _DOCTEST.findall(text)
    if path.endswith(".rs"):
        parts += _RUST_DOCTEST.findall(text)
    lines, end = text.splitlines(), 0
    for number, line in enumerate(lines):
        if number >= end and _INLINE_START.match(line):
            item = next((n for n in range(number, len(lines)) if not lines[n].lstrip().startswith("#[")), number)
            end = _end(lines, item)
            parts += lines[number:end]
    return "\n".join(parts)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _start(lines: list[str], number: int) -> int:
    """The first of the decorators above a definition."""
    start, depth = number, _indent(lines[number])
    for above in range(number - 1, max(number - 200, -1), -1):
        line = lines[above].strip()
        if line.startswith(_DECORATORS) and _indent(lines[above]) == depth:
            start = above
        elif not line or (_indent(lines[above]) <= depth and not line.startswith((")", "]"))):
            break
    return start


def _end(lines: list[str], number: int) -> int:
    depth = _indent(lines[number])
    for below in range(number + 1, len(lines)):
        line = lines[below].strip()
        if line and _indent(lines[below]) <= depth and not line.startswith((")", "{")):
            return below
    return len(lines)
