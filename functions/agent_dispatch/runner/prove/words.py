"""Phrases of bounded length."""

from collections.abc import Collection

_MAX_NAME = 200


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def short(name: str) -> str:
    """On one line, and fit for JSON even if it is a path that is not UTF-8."""
    line = " ".join(name.encode(errors="replace").decode().split())
    return line if len(line) <= _MAX_NAME else f"{line[: _MAX_NAME // 2]}…{line[-_MAX_NAME // 2 :]}"


def some(names: Collection[str], limit: int = 3) -> str:
    shown = ", ".join(short(name) for name in sorted(names)[:limit])
    return f"{shown} and {len(names) - limit:,} more" if len(names) > limit else shown
